//! Builds the tree that a projection asks for, from text that has been checked already.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use memchr::memchr;

use super::reach::{Projection, Want};
use super::states::{Meaning, States};
use super::tree::{Entry, Kind, Label, NO_PARENT, Order, Tree, Written};
use crate::scan::{BASELINE, Lookout, Scanner};
use crate::xml::decoder::{Aside, Decoder};
use crate::xml::dtd::Dtd;
use crate::xml::fault::{Fault, Parsed};
use crate::xml::loose::{self, Loose};
use crate::xml::name::XMLNS_NAMESPACE;
use crate::xml::scope::Scope;
use crate::xml::syntax::{byte_at, in_name, name_end, skip_space};
use crate::xml::tag::StartTag;

/// A text to read from, and its place in the file.
#[derive(Clone, Copy)]
pub struct Site<'s> {
    pub text: &'s Bytes,
    pub offset: u64,
    /// It is the expansion of the run of text at `offset`.
    pub expanded: bool,
}

impl Site<'_> {
    pub fn order(&self, at: usize) -> Order {
        match self.expanded {
            true => Order { offset: self.offset, expanded: at as u32 + 1, rank: 1 },
            false => Order { offset: self.offset + at as u64, expanded: 0, rank: 1 },
        }
    }
}

/// An open element or document.
struct Frame {
    state: u32,
    entry: u32,
    want: Want,
    /// It is written `<a/>`.
    empty: bool,
}

pub struct Builder {
    pub tree: Tree,
    states: States,
    frames: Vec<Frame>,
    decoder: Decoder,
    tag: StartTag,
    /// The names and the starts of the values in the last start tag.
    attributes: Vec<(Range<usize>, usize)>,
    /// The last entry is a text node that more text would continue.
    in_text: bool,
    /// If the tree outlives the text: the wanted elements' XML, and how many of them are open.
    copy: Option<(Vec<u8>, usize)>,
    /// The last state that was restarted from, and the result.
    restarted: Option<(u32, u32)>,
    /// Finds the names that matter at any depth, in the text at this offset.
    lookout: (Lookout, Option<u64>),
}

impl Builder {
    /// With `lasting`, the tree refers to none of the texts that it is read from.
    pub fn new(projection: Arc<Projection>, lasting: bool) -> Self {
        let (roaming, names) = projection.roaming();
        let lookout = Lookout::new(names);
        Self {
            tree: Tree { labels: vec![Arc::default()], ..Tree::default() },
            lookout: (lookout, None),
            states: States::new(projection, roaming),
            frames: Vec::new(),
            decoder: Decoder::trusting(Arc::default()),
            tag: StartTag::default(),
            attributes: Vec::new(),
            in_text: false,
            copy: lasting.then(Default::default),
            restarted: None,
        }
    }

    pub fn finish(mut self) -> Tree {
        while !self.frames.is_empty() {
            self.end();
        }
        if let Some((copy, _)) = self.copy {
            let copy = Bytes::from(copy);
            self.tree.sources.iter_mut().for_each(|(text, _)| *text = copy.clone());
        }
        self.tree
    }

    pub fn heed(&mut self, dtd: &Arc<Dtd>) {
        self.decoder.dtd = Arc::clone(dtd);
    }

    pub fn dtd(&self) -> &Arc<Dtd> {
        &self.decoder.dtd
    }

    /// What is in force inside the innermost open element.
    pub fn scope(&self) -> &Scope {
        &self.states.all[self.state() as usize].situation.scope
    }

    /// The entries of the open document and elements.
    pub fn open_entries(&self) -> impl Iterator<Item = u32> {
        self.frames.iter().map(|frame| frame.entry)
    }

    /// The label of the innermost open element.
    pub fn open_label(&self) -> &Arc<Label> {
        &self.tree.labels
            [self.frames.last().map_or(0, |frame| self.tree.entries[frame.entry as usize].label) as usize]
    }

    /// Starts the document whose root is at `root`: at the projection's origin, or testing only `branch`.
    pub fn document(&mut self, root: Order, branch: Option<usize>) {
        let (inside, want) = match branch {
            Some(branch) => (self.states.only(branch), Want::Presence),
            None => self.states.origin(None),
        };
        self.open(Kind::Document, Order { rank: 0, ..root }, Meaning { label: 0, want, inside }, false);
    }

    /// The label of the element at `at`, if it were the next child. Its attributes may be broken.
    pub fn label_at(&mut self, text: &[u8], at: usize) -> Parsed<&Arc<Label>> {
        let (state, name) = (self.state(), &text[at + 1..name_end(text, at + 1)?]);
        let meaning = match self.read_tag(state, text, at) {
            Ok((meaning, ..)) => meaning,
            Err(_) => self.states.element(state, name, &mut self.tree.labels),
        };
        Ok(&self.tree.labels[meaning.label as usize])
    }

    /// Whether nothing is wanted of the element at `at`, nor any text beside it, if it were the next child.
    pub fn ignores(&mut self, text: &[u8], at: usize) -> Parsed<bool> {
        let (meaning, ..) = self.read_tag(self.state(), text, at)?;
        let [around, inside] = [self.state(), meaning.inside].map(|state| &self.states.all[state as usize]);
        let wants_more = around.wants_text || inside.wants_content || inside.wants_attributes;
        Ok(meaning.want == Want::Passage && !wants_more && !self.is_copying())
    }

    /// Reads the element at `at` as if its parent were the projection's origin.
    pub fn unit(&mut self, site: Site, at: usize) -> Parsed<()> {
        let around = self.state();
        let known = self.restarted.filter(|(from, _)| *from == around);
        let (_, origin) =
            known.unwrap_or_else(|| *self.restarted.insert((around, self.states.origin(Some(around)).0)));
        self.element_in(origin, site, at)
    }

    /// Reads the element at `at`, as far as anything in it is wanted.
    pub fn element(&mut self, site: Site, at: usize) -> Parsed<()> {
        self.element_in(self.state(), site, at)
    }

    /// Up to where nothing after `at` is wanted in the open element, as far as that is quick to tell.
    pub fn barren(&mut self, site: Site, at: usize) -> usize {
        let dtd = &self.decoder.dtd;
        let is_all_written = dtd.entities.is_empty() && dtd.attributes.is_empty();
        if !(self.states.all[self.state() as usize].roams && is_all_written) || self.is_copying() {
            return at;
        }
        let (lookout, offset) = &mut self.lookout;
        if offset.replace(site.offset) != Some(site.offset) {
            lookout.forget();
        }
        lookout.next(site.text, at, |_, after| !in_name(after))
    }

    /// Forgets every node.
    pub fn clear(&mut self) {
        self.frames.clear();
        self.lookout.1 = None;
        self.forget_from(0);
    }

    /// Closes the innermost element or document, and forgets it.
    pub fn discard(&mut self) {
        if let Some(frame) = self.frames.pop() {
            self.forget_from(frame.entry);
        }
    }

    /// Forgets the entry at `index`, which is closed, and all after it.
    pub fn forget_from(&mut self, index: u32) {
        let tree = &mut self.tree;
        tree.entries.truncate(index as usize);
        tree.written.clear();
        tree.text.clear();
        let attributes = tree.entries.iter().rev().find(|entry| entry.kind == Kind::Attribute);
        tree.asides.truncate(attributes.map_or(0, |entry| entry.value.end));
    }

    fn state(&self) -> u32 {
        self.frames.last().map_or(0, |frame| frame.state)
    }

    fn is_copying(&self) -> bool {
        matches!(self.copy, Some((_, 1..)))
    }

    fn keep_copy(&mut self, markup: &[u8]) {
        if let Some((copy, 1..)) = &mut self.copy {
            copy.extend_from_slice(markup);
        }
    }

    fn is_dead(&self) -> bool {
        !self.states.all[self.state() as usize].wants_content && !self.is_copying()
    }

    fn element_in(&mut self, state: u32, site: Site, at: usize) -> Parsed<()> {
        let depth = self.frames.len();
        let (after, empty) = self.start_in(state, site, at)?;
        if empty || self.is_dead() {
            self.end();
            return Ok(());
        }
        self.content(site, after, depth)
    }

    /// Reads on until only `depth` frames are open, or the text ends.
    fn content(&mut self, site: Site, mut at: usize, depth: usize) -> Parsed<()> {
        let (text, start, mut wasted) = (&site.text[..], at, 0);
        while self.frames.len() > depth && at < text.len() {
            at = match text[at..] {
                [b'<', b'/', ..] => {
                    self.end();
                    after(b'>', text, at)?
                }
                [b'<', b'!' | b'?', ..] => self.aside(site, at)?,
                [b'<', ..] => {
                    let (after, empty) = self.start(site, at)?;
                    let end = match () {
                        _ if empty => Some(after),
                        _ if self.is_dead() => Some(end_of_element(text, at, after)?),
                        // Each open element that holds a wanted name is searched in vain.
                        _ if wasted > 4 * (at - start) + (64 << 10) => None,
                        _ => {
                            Some(self.barren(site, at)).filter(|&barren| barren > after).and_then(|barren| {
                                end_of_element(&text[..barren], at, after)
                                    .inspect_err(|_| wasted += barren - after)
                                    .ok()
                            })
                        }
                    };
                    end.inspect(|_| self.end()).unwrap_or(after)
                }
                _ => self.text(site, at)?,
            };
        }
        Ok(())
    }

    /// Opens the element whose start tag is at `at`. Gives the index after the tag, and whether it is empty.
    pub fn start(&mut self, site: Site, at: usize) -> Parsed<(usize, bool)> {
        self.start_in(self.state(), site, at)
    }

    /// Opens an element whose start tag is not at hand.
    pub fn start_named(&mut self, qualified: &str, scope: &Scope, order: Order) {
        let meaning = self.states.scoped_element(self.state(), qualified, scope, &mut self.tree.labels);
        self.open(Kind::Element, order, Meaning { want: meaning.want.without_source(), ..meaning }, false);
        self.keep_copy(format!("<{qualified}>").as_bytes());
    }

    fn start_in(&mut self, state: u32, site: Site, at: usize) -> Parsed<(usize, bool)> {
        let (text, order) = (&site.text[..], site.order(at));
        let (meaning, after, is_plain) = self.read_tag(state, text, at)?;
        let empty = text[after - 2] == b'/';
        if meaning.want.has_source() {
            self.note_written(state, site, at);
        }
        self.keep_copy(&text[at..after]);
        self.open(Kind::Element, order, meaning, empty);
        if self.states.all[meaning.inside as usize].wants_attributes {
            if is_plain { self.plain_attributes(text, order)? } else { self.general_attributes(order) }
        }
        Ok((after, empty))
    }

    /// The element's meaning, the index after its start tag, and whether that was free of namespaces and DTD rules.
    #[inline]
    fn read_tag(&mut self, state: u32, text: &[u8], at: usize) -> Parsed<(Meaning, usize, bool)> {
        let mut next = name_end(text, at + 1)?;
        let (qualified, rules) = (&text[at + 1..next], &self.decoder.dtd.attributes);
        let mut is_plain = rules.is_empty() || !rules.contains_key(&*String::from_utf8_lossy(qualified));
        self.attributes.clear();
        while is_plain {
            let name = skip_space(text, next);
            if let closer @ (b'>' | b'/') = byte_at(text, name)? {
                let meaning = self.states.element(state, qualified, &mut self.tree.labels);
                return Ok((meaning, name + 1 + usize::from(closer == b'/'), true));
            }
            let end = name_end(text, name)?;
            let quote = skip_space(text, skip_space(text, end) + 1);
            next = after(byte_at(text, quote)?, text, quote + 1)?;
            is_plain = !text[name..end].starts_with(b"xmlns");
            self.attributes.push((name..end, quote + 1));
        }
        let after =
            self.tag.read(&mut self.decoder, text, at, &self.states.all[state as usize].situation.scope)?;
        let meaning =
            self.states.scoped_element(state, self.tag.qualified(), &self.tag.scope, &mut self.tree.labels);
        Ok((meaning, after, false))
    }

    fn plain_attributes(&mut self, text: &[u8], element: Order) -> Parsed<()> {
        for index in 0..self.attributes.len() {
            let (name, value) = self.attributes[index].clone();
            let meaning = self.states.attribute(self.state(), &text[name], false, &mut self.tree.labels);
            if meaning.want > Want::Passage {
                let start = self.tree.asides.len();
                self.decoder.value(BASELINE, text, value, text[value - 1], &mut self.tree.asides)?;
                let order = Order { rank: 2 + index as u32, ..element };
                self.push(Kind::Attribute, order, meaning.label, start..self.tree.asides.len());
            }
        }
        Ok(())
    }

    fn general_attributes(&mut self, element: Order) {
        let (tag, dtd) = (std::mem::take(&mut self.tag), Arc::clone(&self.decoder.dtd));
        let rules = dtd.attributes.get(tag.qualified()).map_or(&[][..], Vec::as_slice);
        for (attribute, rank) in
            tag.attributes().zip(2..).filter(|(found, _)| found.name.namespace != XMLNS_NAMESPACE)
        {
            let name = attribute.name.qualified;
            let identifies = rules.iter().any(|rule| rule.identifies && rule.name == name);
            let meaning =
                self.states.attribute(self.state(), name.as_bytes(), identifies, &mut self.tree.labels);
            if meaning.want > Want::Passage {
                let start = self.tree.asides.len();
                self.tree.asides.extend_from_slice(attribute.value);
                self.push(
                    Kind::Attribute,
                    Order { rank, ..element },
                    meaning.label,
                    start..self.tree.asides.len(),
                );
            }
        }
        self.tag = tag;
    }

    fn note_written(&mut self, state: u32, site: Site, mut at: usize) {
        if let Some((copy, open)) = &mut self.copy {
            (at, *open) = (copy.len(), *open + 1);
        }
        let (sources, dtd, is_copy) = (&mut self.tree.sources, &self.decoder.dtd, self.copy.is_some());
        let is_current = |(text, known): &(Bytes, Arc<Dtd>)| {
            Arc::ptr_eq(known, dtd) && (is_copy || std::ptr::eq(&text[..], &site.text[..]))
        };
        if !sources.last().is_some_and(is_current) {
            sources.push((if is_copy { Bytes::new() } else { site.text.clone() }, Arc::clone(dtd)));
        }
        let (entry, source) = (self.tree.entries.len() as u32, sources.len() as u32 - 1);
        let scope = self.states.all[state as usize].situation.scope.clone();
        self.tree.written.push(Written { entry, source, at, scope });
    }

    #[inline]
    fn push(&mut self, kind: Kind, order: Order, label: u32, value: Range<usize>) {
        let (parent, end) =
            (self.frames.last().map_or(NO_PARENT, |frame| frame.entry), self.tree.entries.len() as u32 + 1);
        self.tree.entries.push(Entry { order, kind, label, parent, end, value });
    }

    #[inline]
    fn open(&mut self, kind: Kind, order: Order, meaning: Meaning, empty: bool) {
        let (entry, start) = (self.tree.entries.len() as u32, self.tree.text.len());
        self.push(kind, order, meaning.label, start..start);
        self.frames.push(Frame { state: meaning.inside, entry, want: meaning.want, empty });
        self.in_text = false;
    }

    /// Closes the innermost element, or the document.
    #[inline]
    pub fn end(&mut self) {
        let Some(frame) = self.frames.pop() else { return };
        let (tree, index) = (&mut self.tree, frame.entry as usize);
        if let Some((copy, open @ 1..)) = &mut self.copy {
            if !frame.empty {
                let label = &tree.labels[tree.entries[index].label as usize];
                copy.extend(["</", &label.qualified(), ">"].iter().flat_map(|part| part.bytes()));
            }
            *open -= usize::from(frame.want.has_source());
        }
        self.in_text = false;
        if frame.want == Want::Passage && tree.entries.len() == index + 1 {
            tree.entries.pop();
        } else {
            (tree.entries[index].end, tree.entries[index].value.end) =
                (tree.entries.len() as u32, tree.text.len());
        }
    }

    /// Reads the text at `at`, and gives the index after it.
    fn text(&mut self, site: Site, at: usize) -> Parsed<usize> {
        let (text, state) = (&site.text[..], &self.states.all[self.state() as usize]);
        let is_wanted = state.wants_text || state.situation.valued;
        if !is_wanted && self.decoder.dtd.entities.is_empty() {
            let end = after(b'<', text, at).map_or(text.len(), |after| after - 1);
            self.keep_copy(&text[at..end]);
            return Ok(end);
        }
        match self.characters(site, at..text.len()) {
            Err(Fault::NeedsExpansion) => {
                let first = self.characters(site, at..skip_space(text, at))?;
                let (copy, after) = self.decoder.expand(text, first)?;
                let expansion = Site { text: &copy.into(), offset: site.order(first).offset, expanded: true };
                self.content(expansion, 0, 0).map(|()| after)
            }
            read => read,
        }
    }

    /// Reads the text that starts `range`, and gives the index after it.
    pub fn characters(&mut self, site: Site, range: Range<usize>) -> Parsed<usize> {
        let start = self.tree.text.len();
        let read = self.decoder.text(BASELINE, &site.text[..range.end], range.start, &mut self.tree.text);
        let end = read.inspect_err(|_| self.tree.text.truncate(start))?;
        self.keep_copy(&site.text[range.start..end]);
        // Left alone, it would pair with a `\n` that an entity starts with.
        if site.text[range.start..end].ends_with(b"\r") {
            self.keep_copy(b"\n");
        }
        self.note_text(site.order(range.start), start);
        Ok(end)
    }

    /// Deals with the character data from `start` on.
    fn note_text(&mut self, order: Order, start: usize) {
        let (state, end) = (&self.states.all[self.state() as usize], self.tree.text.len());
        match self.tree.entries.last_mut() {
            Some(last) if self.in_text => last.value.end = end,
            _ if state.wants_text && end > start => {
                self.push(Kind::Text, order, 0, start..end);
                self.in_text = true;
            }
            _ if state.situation.valued => {}
            _ => self.tree.text.truncate(start),
        }
    }

    /// Reads the CDATA section, comment or processing instruction at `at`, and gives the index after it.
    pub fn aside(&mut self, site: Site, at: usize) -> Parsed<usize> {
        let start = self.tree.text.len();
        let (aside, after) = self.decoder.aside(site.text, at, &mut self.tree.text)?;
        self.keep_copy(&site.text[at..after]);
        let (kind, target) = match aside {
            Aside::Comment => (Kind::Comment, ""),
            Aside::Instruction(target) => (Kind::Instruction, target),
            Aside::Cdata => {
                self.note_text(site.order(at), start);
                return Ok(after);
            }
        };
        let label = Label { local: target.into(), ..Label::default() };
        let meaning = self.states.leaf(self.state(), kind, label, &mut self.tree.labels);
        if meaning.want > Want::Passage {
            let first = self.tree.asides.len();
            self.tree.asides.extend_from_slice(&self.tree.text[start..]);
            self.push(kind, site.order(at), meaning.label, first..self.tree.asides.len());
        }
        self.tree.text.truncate(start);
        self.in_text = false;
        Ok(after)
    }
}

/// The index after the first `byte` from `from` on, which is usually near.
#[inline(always)]
fn after(byte: u8, text: &[u8], from: usize) -> Parsed<usize> {
    const ONES: u64 = u64::MAX / 255;
    let rest = text.get(from..).ok_or(Fault::Incomplete)?;
    for (word, skipped) in rest.as_chunks::<8>().0.iter().take(4).zip((0..).step_by(8)) {
        let differences = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
        let zeros = differences.wrapping_sub(ONES) & !differences & (ONES << 7);
        if zeros != 0 {
            return Ok(from + skipped + zeros.trailing_zeros() as usize / 8 + 1);
        }
    }
    memchr(byte, rest).map(|found| from + found + 1).ok_or(Fault::Incomplete)
}

/// The index after the element that starts at `at`, if one does.
pub fn element_end(text: &[u8], at: usize) -> Option<usize> {
    match loose::markup(text, at).ok().filter(|_| text[at] == b'<')? {
        (Loose::Start(_), after) => end_of_element(text, at, after).ok(),
        (_, after) => Some(after),
    }
}

/// The index after the element that starts at `at`, whose content starts at `next`. Only tags of its name are read.
fn end_of_element(text: &[u8], at: usize, mut next: usize) -> Parsed<usize> {
    let name = &text[at + 1..name_end(text, at + 1)?];
    let is_named = |at: usize| {
        text.get(at + name.len()).is_some_and(|&byte| !in_name(byte))
            && text[at] == name[0]
            && text[at..].starts_with(name)
    };
    let mut open = 1usize;
    while open > 0 {
        next = BASELINE.find_tag(text, next, name).ok_or(Fault::Incomplete)? + 1;
        match byte_at(text, next)? {
            b'/' if is_named(next + 1) => (open, next) = (open - 1, after(b'>', text, next + name.len())?),
            first if matches!(first, b'!' | b'?') || is_named(next) => {
                let (markup, after) = loose::markup(text, next - 1)?;
                (open, next) = (open + usize::from(matches!(markup, Loose::Start(_))), after);
            }
            _ => {}
        }
    }
    Ok(next)
}
