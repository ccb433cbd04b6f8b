//! Walks a piece from one construct to the next, outside the records.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::context::{Context, Frame, Stage};
use super::element::{STRIDE, Shortcut};
use super::limit::Limit;
use super::outline::{Outline, TOP, UNREPORTED, kind_of};
use super::passage::Passage;
use super::pattern::State;
use super::piece::{Flaw, Piece, Setup};
use super::reap::Reaping;
use super::sift::Sifting;
use super::tools::Tools;
use crate::error::Error;
use crate::limits::{FREE_INPUT_EXPANSION, FREE_RECORD_EXPANSION, LARGEST_CHUNK};
use crate::position::Extent;
use crate::scan::BASELINE;
use crate::select::{Event, Selector};
use crate::xml::decoder::{Aside, Decoder};
use crate::xml::departure::{Departure, Departures};
use crate::xml::dtd::Dtd;
use crate::xml::fault::{Fault, Parsed};
use crate::xml::syntax::{byte_at, skip_space};
use crate::xml::tag::{self, StartTag};

/// Why the record at some place is known to be bad before it is parsed.
#[derive(Clone, Debug)]
pub enum Doom {
    Misfit(Error),
    Unclosed,
}

/// The children of one name that an element has in a piece.
#[derive(Clone, Debug)]
pub struct Siblings {
    pub spelled: Arc<str>,
    pub count: u64,
    pub records: bool,
}

/// What a walk found, apart from the rows.
pub struct Walked {
    /// The rest is the start of a construct that the piece cuts short.
    pub consumed: usize,
    /// The lines of the text that was consumed.
    pub extent: Extent,
    pub end: Context,
    pub flaws: Vec<Flaw>,
    pub departures: Departures,
    /// Each XML declaration and DOCTYPE, with the DTD in force after it.
    pub prologs: Vec<(Range<usize>, Arc<Dtd>)>,
    /// Bytes that entities produced.
    pub expanded: u64,
    /// The children of each frame that was open at the start, and how many of those frames still are.
    pub inherited: Vec<Vec<Siblings>>,
    pub kept: usize,
    /// The children of each frame that was opened and is still open.
    pub opened: Vec<Vec<Siblings>>,
    /// What was passed, if a selection is still to replay it.
    pub log: Option<Vec<Event>>,
}

/// What the walks of one task share.
pub struct Walker<'a> {
    pub setup: &'a Setup,
    pub tools: &'a mut Tools,
    pub outline: Outline,
    /// For each place that [`Self::place`] has given.
    pub(super) notes: Vec<Note>,
    pub limit: Limit,
    /// How many more bytes entities may produce.
    expansion_left: u64,
    /// How many more bytes may be read in vain, in attempts to pass over an element at once.
    pub(super) patience: usize,
    visits: u64,
    pub(super) tag: StartTag,
    scratch: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Note {
    /// The visit in which the place was last seen, and its index in that visit's children.
    seen: (u64, usize),
    pub shortcut: Option<Shortcut>,
    pub passage: Option<Passage>,
    pub sifting: Option<Sifting>,
    pub reaping: Option<Reaping>,
}

/// What settled constructs have added up to.
#[derive(Clone, Copy)]
pub(super) struct Booked {
    departures: Departures,
    pub expanded: u64,
    expansion_left: u64,
}

/// The walk's own record of an open frame.
pub(super) struct Visit {
    place: usize,
    /// The place under which its children are tallied.
    pub inside: usize,
    serial: u64,
    /// Where its bytes in this text start.
    from: usize,
    children: Vec<Siblings>,
}

pub struct Walk<'w, 'a> {
    pub(super) walker: &'w mut Walker<'a>,
    pub(super) piece: &'w Piece,
    pub(super) decoder: Decoder,
    pub(super) walked: Walked,
    pub(super) visits: Vec<Visit>,
    pub(super) doomed: BTreeMap<usize, Doom>,
    /// The first byte that has been found not to be UTF-8, or else the piece's size.
    pub(super) valid: usize,
    /// How far that has been looked for.
    validated: usize,
    /// The end of a record that is being walked again, for the records inside it.
    pub(super) covered: usize,
    /// While the copy of an expanded entity is walked: where the reference is.
    pub(super) copied_from: Option<usize>,
    /// The start of the construct being read, which in a run of records is the last one's.
    pub(super) construct: usize,
    /// The parent's state before the element at that index was counted in it.
    pub(super) undo: Option<(usize, State)>,
    /// The child of the root that is being walked, since it could not be reaped.
    pub(super) walked_child: Option<Range<usize>>,
    pub(super) has_strayed: bool,
}

impl<'a> Walker<'a> {
    pub fn new(setup: &'a Setup, tools: &'a mut Tools, size: usize, limit: Limit) -> Self {
        let allowed = FREE_INPUT_EXPANSION.max(setup.shred.limits.expansion.saturating_mul(size as u64));
        Self {
            setup,
            tools,
            outline: Outline::default(),
            notes: Vec::new(),
            limit,
            expansion_left: allowed.min(LARGEST_CHUNK.saturating_sub(size) as u64),
            patience: 2 * size,
            visits: 0,
            tag: StartTag::default(),
            scratch: Vec::new(),
        }
    }

    pub(super) fn place(&mut self, parent: usize, kind: &str) -> usize {
        let place = self.outline.child(parent, kind);
        self.notes.resize_with(self.notes.len().max(place + 1), Note::default);
        place
    }

    fn visit(&mut self, place: usize, dead: bool, from: usize) -> Visit {
        let inside = if dead { self.place(place, UNREPORTED) } else { place };
        self.visits += 1;
        Visit { place, inside, serial: self.visits, from, children: Vec::new() }
    }
}

impl<'w, 'a> Walk<'w, 'a> {
    pub fn new(walker: &'w mut Walker<'a>, piece: &'w Piece, doomed: BTreeMap<usize, Doom>) -> Self {
        let end = piece.context.clone().expect("only a piece with a context is walked");
        let mut visits = vec![walker.visit(TOP, false, 0)];
        for (parent, frame) in end.frames.iter().zip(&end.frames[1..]) {
            let place = walker.place(visits[visits.len() - 1].inside, &kind_of(&parent.name, &frame.name));
            visits.push(walker.visit(place, frame.state.is_dead(), 0));
        }
        let mut decoder = Decoder::new(walker.setup.strict, walker.setup.shred.limits, end.dtd.clone());
        decoder.checking = walker.setup.tables.is_empty();
        let walked = Walked {
            consumed: 0,
            extent: Extent::default(),
            flaws: Vec::new(),
            departures: Departures::default(),
            prologs: Vec::new(),
            expanded: 0,
            inherited: vec![Vec::new(); visits.len()],
            kept: visits.len(),
            opened: Vec::new(),
            log: walker.tools.selectors.iter().flatten().any(Selector::replays).then(Vec::new),
            end,
        };
        walker.tools.lookout.forget();
        Self {
            walker,
            piece,
            decoder,
            walked,
            visits,
            doomed,
            valid: piece.text.len(),
            validated: 0,
            covered: 0,
            copied_from: None,
            construct: 0,
            undo: None,
            walked_child: None,
            has_strayed: false,
        }
    }

    pub fn run(mut self) -> Walked {
        let text = &self.piece.text;
        let mut at = 0;
        if self.piece.offset == 0 && self.piece.file.mislabelled {
            let accepted = self.decoder.depart(Departure::Mislabelled, 0).and_then(|()| self.settle(0, 0));
            accepted.unwrap_or_else(|fault| self.flaw(fault, None));
        }
        if text.len() > LARGEST_CHUNK {
            self.flaw(self.too_large(), None);
        }
        let ended = loop {
            let overruns = self.overruns_child(at);
            if self.walker.limit.rows == 0
                || self.walked.flaws.last().is_some_and(|flaw| flaw.dropped.is_none())
            {
                break false;
            }
            if at == text.len() || overruns {
                break at == text.len();
            }
            if at > self.walked.consumed + (32 << 10) {
                self.consume(at);
            }
            self.construct = at;
            match self.step(text, at).or_else(|fault| self.recover(fault)) {
                Ok(after) => at = after,
                Err(_) => {
                    at = self.construct;
                    if let Some((_, state)) = self.undo.take().filter(|(counted, _)| *counted == at) {
                        self.walked.end.frames[self.visits.len() - 1].state = state;
                    }
                    break false;
                }
            }
        };
        if ended && self.piece.last {
            self.construct = at;
            self.end_of_file();
        } else {
            self.stop_outside_child();
        }
        self.consume(at);
        for (depth, visit) in self.visits.into_iter().enumerate() {
            self.walker.outline.places[visit.place].bytes += at.saturating_sub(visit.from) as u64;
            match self.walked.inherited[..self.walked.kept].get_mut(depth) {
                Some(children) => *children = visit.children,
                None => self.walked.opened.push(visit.children),
            }
        }
        self.walked
    }

    /// Counts the lines up to `at`, while they are in the cache.
    fn consume(&mut self, at: usize) {
        let passed = &self.piece.text[std::mem::replace(&mut self.walked.consumed, at)..at];
        self.walked.extent = self.walked.extent.then(Extent::of(passed));
    }

    /// Looks as far as `end` for a byte that is not UTF-8, or that starts a character that `--strict` refuses.
    /// Text is validated soon after it is parsed, when it is in the cache.
    #[inline]
    pub(super) fn validate_to(&mut self, end: usize) {
        if self.validated < end.min(self.valid) {
            let (from, text) = (self.validated, &self.piece.text);
            let end = end.max(from + (8 << 10)).min(text.len());
            let end = end + text[end..].iter().take_while(|&&byte| byte & 0xC0 == 0x80).count();
            let (text, validity) = (&text[from..end], simdutf8::compat::from_utf8(&text[from..end]));
            let mut valid = validity.map_or_else(|error| error.valid_up_to(), str::len);
            if self.decoder.strict {
                let mut suspects = memchr::memmem::find_iter(&text[..valid], b"\xEF\xBF");
                valid = suspects.find(|&at| text[at + 2] >= 0xBE).unwrap_or(valid);
            }
            self.validated = from + valid;
            if self.validated < end {
                self.valid = self.validated;
            }
        }
    }

    /// Forgets any invalid byte before `from`.
    pub(super) fn validate_anew(&mut self, from: usize) {
        (self.valid, self.validated) = (self.piece.text.len(), from);
        // Another is likely to follow soon, and all that is parsed past it is wasted.
        self.validate_to(from + STRIDE);
    }

    /// Reads the construct at `at`, and returns the index after it.
    fn step(&mut self, text: &Bytes, at: usize) -> Parsed<usize> {
        let size = (text.len() - at) as u64;
        let for_record = FREE_RECORD_EXPANSION.max(self.decoder.limits.expansion.saturating_mul(size));
        self.decoder.allowance = for_record.min(self.walker.expansion_left);
        let outermost = self.walked.end.depth() == 0;
        let after = match (text[at], text.get(at + 1)) {
            (b'<', Some(b'/')) => return self.end_tag(text, at),
            (b'<', Some(b'!' | b'?')) if outermost => self.prolog_markup(text, at)?,
            (b'<', Some(b'!' | b'?')) => self.aside(text, at)?.1,
            (b'<', _) => return self.element(text, at),
            _ if outermost => self.prolog_text(text, at)?,
            _ => match self.text(text, at) {
                Err(Fault::NeedsExpansion) => return self.expanded_text(text, at),
                read => read?,
            },
        };
        self.settle(at, after)?;
        if (self.walker.setup.surveying || self.walked_child.is_some()) && !outermost {
            self.log(|| if text[at] == b'<' { Event::Aside(at) } else { Event::Text(at..after) });
        }
        Ok(after)
    }

    /// Checks the encoding, size and expansion of the construct at `at..after`, and books its departures.
    pub(super) fn settle(&mut self, at: usize, after: usize) -> Parsed<()> {
        if self.copied_from.is_some() {
            return Ok(());
        }
        self.validate_to(after);
        if after > self.valid {
            return Err(Fault::invalid(self.valid, "not UTF-8"));
        }
        if after - at > self.decoder.limits.record_size {
            return Err(self.too_large());
        }
        let Some(account) = self.decoder.settle() else { return Ok(()) };
        if account.expanded
            > FREE_RECORD_EXPANSION.max(self.decoder.limits.expansion.saturating_mul((after - at) as u64))
        {
            return Err(Fault::Overexpanded);
        }
        self.walker.expansion_left = self.walker.expansion_left.saturating_sub(account.expanded);
        if at >= self.covered {
            self.walked.departures.add(&account.departures);
            self.walked.expanded += account.expanded;
        }
        Ok(())
    }

    pub(super) fn booked(&self) -> Booked {
        let Walked { departures, expanded, .. } = self.walked;
        Booked { departures, expanded, expansion_left: self.walker.expansion_left }
    }

    /// Forgets what has been settled since, as it will be read again.
    pub(super) fn unbook(&mut self, Booked { departures, expanded, expansion_left }: Booked) {
        (self.walked.departures, self.walked.expanded) = (departures, expanded);
        self.walker.expansion_left = expansion_left;
    }

    fn text(&mut self, text: &Bytes, at: usize) -> Parsed<usize> {
        let first = skip_space(text, at);
        if text.get(first).is_none_or(|&byte| byte == b'<') {
            return Ok(first);
        }
        self.walker.scratch.clear();
        self.decoder.text(BASELINE, text, first, &mut self.walker.scratch).inspect(|_| self.note_text())
    }

    fn note_text(&mut self) {
        let place = self.visits[self.visits.len() - 1].inside;
        self.walker.outline.places[place].text |=
            skip_space(&self.walker.scratch, 0) < self.walker.scratch.len();
    }

    /// The fault's words are never shown, since [`Self::flaw`] takes the cause from the doom.
    pub(super) fn refuse_if_doomed(&mut self, at: usize) -> Parsed<()> {
        if self.copied_from.is_none() && self.doomed.contains_key(&at) {
            self.construct = at;
            return Err(Fault::invalid(at, "doomed"));
        }
        Ok(())
    }

    /// Walks a copy of the text at `at` in which the entities are written out; they may hold records.
    fn expanded_text(&mut self, text: &Bytes, space: usize) -> Parsed<usize> {
        let at = skip_space(text, space);
        self.decoder.settle();
        self.refuse_if_doomed(at)?;
        let (copy, after) = self.decoder.expand(text, at)?;
        self.settle(at, after)?;
        let (copy, depth) = (Bytes::from(copy), self.walked.end.depth());
        self.copied_from = Some(at);
        self.log(|| Event::Text(space..at));
        self.log(|| Event::Expansion(at, copy.clone()));
        let mut next = Ok(0);
        while let Ok(inside) = next
            && inside < copy.len()
            && self.walker.limit.rows > 0
        {
            next = self.step(&copy, inside);
        }
        (self.copied_from, self.construct) = (None, at);
        while self.walked.end.depth() > depth {
            self.close(0);
        }
        self.log(|| Event::Resume);
        next.map(|_| after).map_err(|fault| fault.in_entity("…", at))
    }

    pub(super) fn aside<'t>(&mut self, text: &'t [u8], at: usize) -> Parsed<(Aside<'t>, usize)> {
        self.walker.scratch.clear();
        let (aside, after) = self.decoder.aside(text, at, &mut self.walker.scratch)?;
        if aside == Aside::Cdata {
            self.note_text();
        }
        Ok((aside, after))
    }

    fn end_tag(&mut self, text: &[u8], at: usize) -> Parsed<usize> {
        let context = &self.walked.end;
        byte_at(text, at + 2)?;
        let after = tag::end_tag(text, at, (context.depth() > 0).then(|| &*context.innermost().name))?;
        self.close(after);
        Ok(after)
    }

    pub(super) fn open(&mut self, frame: Frame, place: usize, at: usize) {
        self.walker.outline.places[place].entered |= !frame.state.is_dead();
        self.visits.push(self.walker.visit(place, frame.state.is_dead(), at));
        self.walked.end.frames.push(frame);
    }

    pub(super) fn close(&mut self, after: usize) {
        self.walked.end.frames.pop();
        let Some(visit) = self.visits.pop() else { return };
        self.log(|| Event::Close);
        self.walker.outline.places[visit.place].bytes += after.saturating_sub(visit.from) as u64;
        if self.visits.len() < self.walked.kept {
            self.walked.kept = self.visits.len();
            self.walked.inherited[self.walked.kept] = visit.children;
        }
    }

    /// Tallies `count` children of the innermost frame, of which so many are `records`.
    pub(super) fn count(&mut self, place: usize, spelled: &Arc<str>, count: u64, records: u64) {
        let depth = self.visits.len() - 1;
        let (visit, seen) = (&mut self.visits[depth], &mut self.walker.notes[place].seen);
        if seen.0 != visit.serial {
            *seen = (visit.serial, visit.children.len());
            visit.children.push(Siblings { spelled: spelled.clone(), count: 0, records: false });
        }
        let (siblings, place) = (&mut visit.children[seen.1], &mut self.walker.outline.places[place]);
        siblings.count += count;
        siblings.records |= records > 0;
        place.count += count;
        place.records += records;
        place.repeats |= siblings.count > 1;
        if depth == 0 {
            self.walked.end.stage = Stage::Rooted;
        }
    }
}
