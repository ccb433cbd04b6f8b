//! Reads runs of records, and examines whatever the hot loop does not expect.

use super::sprint::{Cursor, Halt, Sprint};
use super::tokens::{Closing, Data, Mark, Meaning, Place};
use super::{Entry, Shredder};
use crate::scan::is_space;
use crate::xml::decoder::{Aside, Decoder};
use crate::xml::fault::{Fault, Parsed};
use crate::xml::name::XMLNS_NAMESPACE;
use crate::xml::reference;
use crate::xml::syntax::{self, byte_at, in_name};
use crate::xml::tag::{self, InTag, too_deep};

/// How far a run of records may go.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// How many elements are open around the records.
    pub depth: usize,
    /// A record that reaches this index is the run's last, and none starts from it on.
    pub horizon: usize,
    pub rows: usize,
    /// The caller has read the first start tag. If not, the run ends before any record whose
    /// tag could change what its name means.
    pub vouched: bool,
}

/// What [`Shredder::run`] did. Only its last record can have passed the horizon or added to the decoder's account.
#[derive(Debug)]
pub struct Run {
    pub rows: usize,
    /// Their total size.
    pub bytes: usize,
    /// The start of the last record that was tried.
    pub last: usize,
    /// The index after the last row, or the fault in the record at `last`, which left no row.
    pub end: Parsed<usize>,
}

/// Why the current record is given up.
enum Setback {
    Fault(Fault),
    /// A start tag of which a part has been stored turns out to need the general parser.
    NeedsCare,
    /// It is not one of the run's.
    Foreign,
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// One run of records.
struct Parse<'a> {
    shredder: &'a mut Shredder,
    decoder: &'a mut Decoder,
    text: &'a [u8],
    cursor: Cursor,
    entry: u32,
    vouched: bool,
    /// How many ancestors within the record are too many.
    room: usize,
    rows_before: usize,
    /// The start of a record in which every start tag goes through the general parser.
    careful: Option<usize>,
}

impl Shredder {
    /// Reads the record at `at`, and those of the same name that follow it directly.
    /// `text` is the one last given to [`Self::read_from`], and the decoder's account is settled.
    pub fn run(
        &mut self,
        decoder: &mut Decoder,
        text: &[u8],
        at: usize,
        entry: Entry,
        bounds: Bounds,
    ) -> Run {
        let (room, rows_before) = (decoder.limits.depth.saturating_sub(bounds.depth), self.rows());
        self.tokens.confine(room);
        let start = if bounds.vouched { Mark::BeforeVouched } else { Mark::BeforePlain };
        let cursor = Cursor {
            at,
            token: self.tokens.mark(entry.0, start, &self.spellings),
            record: at,
            end: at,
            bytes: 0,
            horizon: bounds.horizon,
            most_rows: rows_before.saturating_add(bounds.rows),
            source: self.sources.len() as u32 - 1,
        };
        let (entry, vouched) = (entry.0, bounds.vouched);
        Parse { shredder: self, decoder, text, cursor, entry, vouched, room, rows_before, careful: None }
            .run()
    }
}

impl Parse<'_> {
    fn run(mut self) -> Run {
        let mut kind = None;
        let fault = loop {
            let Shredder { tokens, paths, starts, settings, spellings, .. } = &mut *self.shredder;
            let sprint =
                Sprint { tokens: &tokens.all, paths, starts, text: self.text, cursor: &mut self.cursor };
            let halt = settings.backend.run(sprint);
            // The records of a run have one spelling, which is not the entry's if they declare namespaces.
            if kind.is_none() && starts.len() > self.rows_before {
                kind = Some(spellings.kind_around(tokens.all[self.cursor.token as usize].spelled));
            }
            let examined = match halt {
                Halt::Done => break None,
                Halt::Unexpected => self.examine(),
                Halt::RepeatedAttribute => Err(Setback::NeedsCare),
            };
            match examined {
                Ok(()) if self.decoder.is_settled() => {}
                Ok(()) => self.cursor.horizon = 0,
                Err(Setback::Foreign) => break None,
                Err(Setback::Fault(fault)) => {
                    self.take_back();
                    break Some(fault);
                }
                Err(Setback::NeedsCare) => {
                    self.take_back();
                    self.shredder.tokens.unlink();
                    self.careful = Some(self.cursor.record);
                }
            }
        };
        if let Some(kind) = kind {
            self.shredder.spellings.kinds.extend(kind, self.shredder.starts.len());
        }
        let (Cursor { record, end, bytes, .. }, starts) =
            (self.cursor, &self.shredder.starts[self.rows_before..]);
        let last = starts.last().filter(|_| fault.is_none()).map_or(record, |&start| start as usize);
        Run { rows: starts.len(), bytes, last, end: fault.map_or(Ok(end), Err) }
    }

    /// Forgets the unfinished record, and goes back to its start.
    fn take_back(&mut self) {
        let Shredder { tokens, paths, starts, spellings, .. } = &mut *self.shredder;
        let token = &tokens.all[self.cursor.token as usize];
        if token.place != Place::BetweenRecords {
            paths.close_up_from(token.column, token.attribute);
        }
        paths.truncate(starts.len());
        self.decoder.settle();
        (self.cursor.at, self.cursor.token) =
            (self.cursor.record, tokens.mark(self.entry, Mark::BeforePlain, spellings));
    }

    /// Deals with what stands at the cursor, or teaches it to the tokens.
    fn examine(&mut self) -> Result<(), Setback> {
        let (Shredder { tokens, paths, spellings, .. }, text) = (&mut *self.shredder, self.text);
        let (token, at) = (&mut tokens.all[self.cursor.token as usize], self.cursor.at);
        let (column, spelled) = (&mut paths.all[token.column as usize], token.spelled);
        let parent = match (token.place, token.data) {
            (Place::BetweenRecords, _) => return self.record(spelled),
            (_, Data::Value(quote)) if byte_at(text, at)? != quote => {
                self.cursor.at =
                    self.decoder.special(text, at, reference::Place::Value, &mut column.bytes)?;
                return Ok(());
            }
            (Place::InTag, data) => {
                let known = self.rest_of_tag(at + usize::from(data != Data::Nothing), spelled)?;
                return known.then_some(()).ok_or(Setback::NeedsCare);
            }
            (Place::BeforeChildren, _) => spelled,
            (Place::AfterChild, _) => spellings.all[spelled as usize].parent,
        };
        match (byte_at(text, at)?, token.data) {
            (b'<', _) => match byte_at(text, at + 1)? {
                b'/' => {
                    let is_childless = token.place == Place::BeforeChildren;
                    let closing = if is_childless { Closing::Childless } else { Closing::WithChildren };
                    let end = tag::end_tag(text, at, Some(&spellings.all[parent as usize].qualified))?;
                    self.link(end, Meaning { element: parent, closing, attribute: None });
                }
                b'!' | b'?' => {
                    let (filled, aside) =
                        (column.bytes.len(), self.decoder.aside(text, at, &mut column.bytes)?);
                    self.cursor.at = aside.1;
                    if aside.0 == Aside::Cdata {
                        column.wordy = true;
                    } else {
                        column.bytes.truncate(filled);
                        column.interrupted = true;
                    }
                }
                _ => {
                    let element = self.child(parent)?;
                    self.start_tag(element, true)?;
                }
            },
            (_, Data::Text) => {
                self.cursor.at = self.decoder.special(text, at, reference::Place::Text, &mut column.bytes)?;
            }
            (byte, Data::Nothing) if is_space(byte) => token.data = Data::Space,
            _ => (token.data, column.wordy) = (Data::Text, true),
        }
        Ok(())
    }

    /// Says that the markup from the cursor up to `end` may follow the last token.
    fn link(&mut self, end: usize, meaning: Meaning) {
        let Shredder { tokens, spellings, .. } = &mut *self.shredder;
        tokens.link(self.cursor.token, &self.text[self.cursor.at..end], meaning, spellings);
    }

    /// Starts a record, if one with the meaning of the last, which was spelled `last`, stands at the cursor.
    fn record(&mut self, last: u32) -> Result<(), Setback> {
        let entry = &self.shredder.spellings.all[self.entry as usize];
        let is_first = self.shredder.rows() == self.rows_before;
        let is_named = || {
            let name = self.text[self.cursor.at..].strip_prefix(b"<");
            let after = name.and_then(|name| name.strip_prefix(entry.qualified.as_bytes())?.first());
            after.is_some_and(|&byte| !in_name(byte))
        };
        // The same declarations as on the last record give the name the same meaning.
        let is_alike = || self.known(self.entry).is_some_and(|(spelled, _)| spelled == last);
        if (is_first && self.vouched) || (is_named() && is_alike()) {
            return self.start_tag(self.entry, is_first && self.vouched);
        }
        Err(Setback::Foreign)
    }

    /// The spelling of the element at the cursor, if it declares no namespace.
    fn child(&mut self, parent: u32) -> Parsed<u32> {
        let (text, at) = (self.text, self.cursor.at);
        if let Some(id) =
            self.shredder.spellings.find(parent, false, &text[at + 1..syntax::name_end(text, at + 1)?])
        {
            return Ok(id);
        }
        self.check_paths(at)?;
        Ok(self.shredder.spellings.element(parent, tag::element_name(text, at)?, &mut self.shredder.paths))
    }

    /// If the start tag at the cursor, which has the name `element`, needs no general parser so far:
    /// its spelling in its own scope, and the length of its name and namespace declarations.
    fn known(&self, element: u32) -> Option<(u32, usize)> {
        let spellings = &self.shredder.spellings.all;
        let spelling = &spellings[element as usize];
        match &spelling.declaring {
            _ if self.careful == Some(self.cursor.record) => None,
            _ if !spelling.general => Some((element, 1 + spelling.qualified.len())),
            Some((head, twin)) if !spellings[*twin as usize].general => {
                self.text[self.cursor.at..].starts_with(head).then_some((*twin, head.len()))
            }
            _ => None,
        }
    }

    /// Without `any_meaning`, the tag must not declare more than is known.
    fn start_tag(&mut self, element: u32, any_meaning: bool) -> Result<(), Setback> {
        let at = self.cursor.at;
        if self.shredder.spellings.all[element as usize].ancestors >= self.room {
            return Err(too_deep(at, self.decoder.limits.depth).into());
        }
        match self.known(element) {
            Some((spelled, length)) if self.rest_of_tag(at + length, spelled)? => Ok(()),
            _ if any_meaning => Ok(self.general_tag(element)?),
            _ => Err(Setback::Foreign),
        }
    }

    /// Learns the markup from the cursor to the next value or the tag's end, of which all before `from` is
    /// understood. False if the tag of `element` needs the general parser.
    fn rest_of_tag(&mut self, from: usize, element: u32) -> Parsed<bool> {
        let (end, closing, attribute) = match tag::in_tag(self.text, from)? {
            InTag::End { empty, after } => {
                (after, if empty { Closing::Childless } else { Closing::No }, None)
            }
            InTag::Attribute { name, value, .. } => {
                let spelling = &mut self.shredder.spellings.all[element as usize];
                if !spelling.scope.resolves(name)
                    || spelling.scope.attribute(name).namespace == XMLNS_NAMESPACE
                {
                    spelling.general = true;
                    return Ok(false);
                }
                (value, Closing::No, Some(self.attribute(element, name, from)?))
            }
        };
        self.link(end, Meaning { element, closing, attribute });
        Ok(true)
    }

    fn attribute(&mut self, element: u32, name: &str, at: usize) -> Parsed<u32> {
        if let Some(id) = self.shredder.spellings.find(element, true, name.as_bytes()) {
            return Ok(id);
        }
        self.check_paths(at)?;
        Ok(self.shredder.spellings.add_attribute(element, name, &mut self.shredder.paths))
    }

    /// Reads a start tag with the name `id`, all but its `>` or `/>`.
    fn general_tag(&mut self, id: u32) -> Parsed<()> {
        let (text, at) = (self.text, self.cursor.at);
        self.check_paths(at)?;
        let mut tag = std::mem::take(&mut self.shredder.tag);
        let Shredder { tokens, paths, spellings, settings, .. } = &mut *self.shredder;
        let after = tag.read(self.decoder, text, at, &spellings.all[id as usize].scope)?;
        let (element, keep_xmlns) = (spellings.in_scope(id, &tag.scope, paths), settings.keep_xmlns);
        let reusable = element != id && self.decoder.is_settled() && !keep_xmlns;
        let head = tag.declarations_end(text, at).filter(|_| reusable);
        spellings.all[id as usize].declaring = head.map(|end| (text[at..end].into(), element));
        let path = paths.open(spellings.all[element as usize].path, element);
        path.start = at as u32;
        let owner = path.count();
        self.cursor.token = tokens.mark(element, Mark::AfterAttributes, spellings);
        self.cursor.at = after - 1 - usize::from(tag.empty);
        for attribute in tag.attributes() {
            if attribute.name.namespace == XMLNS_NAMESPACE {
                self.shredder.spellings.all[id as usize].general = true;
                if !keep_xmlns {
                    continue;
                }
            }
            let spelled = self.attribute(element, attribute.name.qualified, at)?;
            let path = self.shredder.spellings.all[spelled as usize].path;
            self.shredder.paths.push(path, spelled, owner, attribute.value);
        }
        self.shredder.tag = tag;
        Ok(())
    }

    fn check_paths(&self, at: usize) -> Parsed<()> {
        let refusal = || self.shredder.settings.limits.too_many_columns();
        match self.shredder.paths.is_full().then(refusal) {
            Some(error) => Err(Fault::invalid(at, error.cause()).advise(error.advice().unwrap_or_default())),
            None => Ok(()),
        }
    }
}
