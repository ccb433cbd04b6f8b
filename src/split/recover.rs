//! Turns faults into errors, and finds where to go on when bad records are skipped.

use std::ops::Range;

use super::context::{Frame, Stage};
use super::outline::kind_of;
use super::piece::Flaw;
use super::walk::{Doom, Walk};
use crate::error::Error;
use crate::select::Event;
use crate::xml::decoder::Decoder;
use crate::xml::fault::{Fault, Parsed};
use crate::xml::loose::{self, Loose};
use crate::xml::tag::StartTag;
use crate::xml::{declaration, syntax};

/// A record that is this long and holds this many others of its name is taken to lack its end tag.
const HOPELESS_SIZE: usize = 16 << 20;
const HOPELESS_COUNT: usize = 4096;

const WAY_OUT: &str = "to pass over bad records and keep the rest, use --on-error skip";

pub(super) enum Ending {
    /// The index after its end tag.
    Closed(usize),
    /// Where the next record inside it starts, or else where an ancestor or the text ends.
    Unclosed(usize),
}

impl Walk<'_, '_> {
    /// Books a fault in the current construct. Returns where to go on, or `Incomplete` to wait for more text.
    pub(super) fn recover(&mut self, fault: Fault) -> Parsed<usize> {
        self.decoder.settle();
        self.validate_to(usize::MAX);
        let (at, text) = (self.construct, &self.piece.text);
        let furthest = at + self.decoder.limits.search_size;
        let waiting = !self.piece.last && text.len() <= furthest;
        let skips = self.walker.setup.skip && self.may_skip(&fault);
        let resumed = if skips { self.resume(&fault) } else { Err(fault.clone()) };
        match resumed {
            // It would not have been found if the input had been cut elsewhere.
            Ok((_, after)) if after > furthest => self.flaw(self.too_large(), None),
            Ok((fault, after)) => {
                self.flaw(fault, Some(at..after));
                if after > self.valid {
                    self.validate_anew(after);
                }
                return Ok(after);
            }
            Err(Fault::Incomplete) if waiting => return Err(Fault::Incomplete),
            Err(Fault::Incomplete) if text.len() > furthest => self.flaw(self.too_large(), None),
            Err(_) => self.flaw(fault, None),
        }
        Ok(at)
    }

    pub(super) fn too_large(&self) -> Fault {
        let cause = format!(
            "a record, text or comment of more than {} bytes starts here",
            self.decoder.limits.record_size
        );
        Fault::invalid(self.construct, cause)
            .advise("it may lack its end tag; if not, choose a deeper --record or raise --max-record-size")
    }

    pub(super) fn flaw(&mut self, fault: Fault, dropped: Option<Range<usize>>) {
        self.validate_to(usize::MAX);
        let (text, start) = (&self.piece.text, self.construct);
        let (at, mut error) = match (self.doomed.remove(&start), fault) {
            (Some(Doom::Misfit(error)), _) => (start, error),
            (_, Fault::Incomplete) if self.piece.failure.is_some() => (text.len(), self.cut_short("")),
            (_, Fault::Incomplete) if self.valid < text.len() && !self.ends_in_a_character() => {
                (self.valid, self.bad_byte())
            }
            (_, Fault::Incomplete) => {
                let name =
                    syntax::name(text, start + 1).map_or("markup".to_owned(), |name| format!("<{name}>"));
                (text.len(), self.cut_short(&name))
            }
            (_, Fault::Invalid(invalid)) if invalid.at >= self.valid && self.valid < text.len() => {
                (self.valid, self.bad_byte())
            }
            (_, Fault::Invalid(invalid)) => {
                let error = Error::data(invalid.cause);
                (invalid.at, invalid.advice.into_iter().fold(error, Error::advise))
            }
            (_, Fault::Overexpanded | Fault::NeedsExpansion) => (start, self.decoder.limits.overexpanded()),
        };
        if error.advice().is_none()
            && !self.walker.setup.skip
            && (self.walked.end.depth() > 0 || self.walked.log.is_some())
        {
            error = error.advise(WAY_OUT);
        }
        self.walked.flaws.push(Flaw { error, at, dropped });
    }

    /// Whether the invalid bytes are only the start of a character that the file's end cuts short.
    fn ends_in_a_character(&self) -> bool {
        let rest = &self.piece.text[self.valid..];
        self.piece.last
            && rest.len() < 4
            && str::from_utf8(rest).is_err_and(|error| error.error_len().is_none())
    }

    fn bad_byte(&self) -> Error {
        let encoding = self.piece.file.origin.encoding();
        match self.piece.text[self.valid..] {
            [0xEF, 0xBF, 0xBE | 0xBF, ..] => Error::data("a character that XML forbids"),
            _ if encoding != "UTF-8" => Error::data(format!("the bytes here are not valid {encoding}"))
                .advise("name the file's true encoding with --encoding"),
            _ => Error::data(format!("the byte 0x{:02X} is not valid UTF-8", self.piece.text[self.valid]))
                .advise("name the file's encoding with --encoding, as in --encoding windows-1252"),
        }
    }

    fn cut_short(&self, inside: &str) -> Error {
        let advice = "it may be cut short; to keep the records before this, use --on-error skip";
        self.piece
            .failure
            .clone()
            .unwrap_or_else(|| Error::data(format!("the file ends inside {inside}")).advise(advice))
    }

    pub(super) fn end_of_file(&mut self) {
        let (context, at) = (&self.walked.end, self.construct);
        let reported = self.walked.flaws.last().is_some_and(|flaw| flaw.at == at);
        let error = match context.stage {
            _ if reported => return,
            _ if context.depth() > 0 || self.piece.failure.is_some() => {
                self.cut_short(&format!("<{}>", context.innermost().name))
            }
            Stage::Rooted => return,
            Stage::Start | Stage::Blank if self.walker.setup.allow_empty_files => return,
            Stage::Start | Stage::Blank => {
                Error::data("the file is empty").advise("to pass over empty files, use --allow-empty=files")
            }
            Stage::Prolog | Stage::AfterDoctype => Error::data("the file ends before its root element"),
        };
        self.walked.flaws.push(Flaw { error, at, dropped: self.walker.setup.skip.then_some(at..at) });
    }

    /// The fault to report and the index to go on from; `Incomplete` if more text is needed to tell.
    fn resume(&mut self, fault: &Fault) -> Parsed<(Fault, usize)> {
        let (text, at) = (&self.piece.text, self.construct);
        let or_end = |found: Parsed<usize>| {
            found.or_else(|fault| if self.piece.last { Ok(text.len()) } else { Err(fault) })
        };
        if text[at] != b'<' {
            let stray_text = self.walked.end.depth() == 0 && self.walked.end.stage != Stage::Rooted;
            let next = memchr::memchr(b'<', &text[at..]).map_or(text.len(), |found| at + found);
            let unfinished = *fault == Fault::Incomplete && !self.piece.last;
            self.walked.end.stage = if stray_text && next == text.len() && self.piece.last {
                Stage::Rooted
            } else if stray_text {
                Stage::Prolog
            } else {
                self.walked.end.stage
            };
            return if unfinished { Err(Fault::Incomplete) } else { Ok((fault.clone(), next)) };
        }
        let (markup, after) = match loose::markup(text, at) {
            Ok(found) => found,
            Err(incomplete) => return or_end(Err(incomplete)).map(|end| (Fault::Incomplete, end)),
        };
        let after = match markup {
            Loose::Start(name) => return self.resume_element(fault, name, after),
            _ if *fault == Fault::Incomplete && !self.piece.last => return Err(Fault::Incomplete),
            Loose::End(name) => {
                let open = self.walked.end.frames.iter().rposition(|frame| frame.name.as_bytes() == name);
                (open.unwrap_or(usize::MAX)..=self.walked.end.depth()).for_each(|_| self.close(after));
                after
            }
            // The document before was cut short.
            Loose::Other if declaration::starts(text, at) && self.walked.end.depth() > 0 => {
                (0..self.walked.end.depth()).for_each(|_| self.close(at));
                at
            }
            Loose::Empty(name) => {
                self.drop_element(name, after);
                after
            }
            Loose::Other => after,
        };
        Ok((fault.clone(), after))
    }

    fn resume_element(&mut self, fault: &Fault, name: &[u8], after_tag: usize) -> Parsed<(Fault, usize)> {
        let (text, at, depth) = (&self.piece.text, self.construct, self.walked.end.depth());
        let (mut tag, scope) = (StartTag::default(), self.walked.end.innermost().scope.clone());
        let readable = self.read_tag(&mut tag, text, at) && after_tag <= self.valid;
        // An ancestor of records is entered whatever is wrong with its attributes.
        if !readable && depth < self.decoder.limits.depth && self.read_bare_tag(&mut tag, name) {
            let state = self.walked.end.innermost().state.clone();
            let (verdict, _) = self.judge(&tag, at);
            if verdict.tables.is_empty() {
                let kind = kind_of(&self.walked.end.innermost().name, tag.qualified());
                let place = self.walker.place(self.visits[depth].inside, &kind);
                let frame = Frame::new(tag.qualified().into(), scope, verdict.inside);
                self.log(|| Event::OpenBroken(at, frame.name.clone(), frame.scope.clone()));
                self.count(place, &frame.name, 1, 0);
                self.open(frame, place, at);
                return Ok((fault.clone(), after_tag));
            }
            self.walked.end.frames[depth].state = state;
        }
        let unclosed = || Fault::invalid(at, format!("<{}> has no end tag", String::from_utf8_lossy(name)));
        let resumed = match self.ending(name, after_tag)? {
            Ending::Closed(_) if *fault == Fault::Incomplete && !self.piece.last => {
                return Err(Fault::Incomplete);
            }
            Ending::Closed(after) if *fault == Fault::Incomplete => {
                (Fault::invalid(at, "a comment, CDATA section or quote in this record never ends"), after)
            }
            Ending::Closed(after) => (fault.clone(), after),
            Ending::Unclosed(next) if next == text.len() => (Fault::Incomplete, next),
            Ending::Unclosed(next) => (unclosed(), next),
        };
        self.drop_element(name, resumed.1);
        if depth == 0 {
            self.walked.end.stage = Stage::Rooted;
        }
        Ok(resumed)
    }

    /// Leaves out the element at the current construct. It keeps its position among its siblings.
    fn drop_element(&mut self, name: &[u8], end: usize) {
        let (at, mut tag) = (self.construct, StartTag::default());
        let is_counted = self.undo.as_ref().is_some_and(|(counted, _)| *counted == at);
        if !is_counted
            && (self.read_tag(&mut tag, &self.piece.text, at) || self.read_bare_tag(&mut tag, name))
        {
            self.judge(&tag, at);
        }
        // A survey of the file knows nothing of types, so one of the piece must see a misfit too.
        let is_misfit = matches!(self.doomed.get(&at), Some(Doom::Misfit(_)));
        self.log(|| match is_misfit {
            true => Event::Whole { starts: [at as u32][..].into(), end, table: None },
            false => Event::Dropped(at),
        });
    }

    fn read_tag(&self, tag: &mut StartTag, text: &[u8], at: usize) -> bool {
        let mut decoder = Decoder::trusting(self.decoder.dtd.clone());
        tag.read(&mut decoder, text, at, &self.walked.end.innermost().scope).is_ok()
    }

    fn read_bare_tag(&self, tag: &mut StartTag, name: &[u8]) -> bool {
        self.read_tag(tag, &[b"<", name, b">"].concat(), 0)
    }

    /// Looks for the end tag of the record at the current construct, by counting the tags of its `name`.
    pub(super) fn ending(&mut self, name: &[u8], mut next: usize) -> Parsed<Ending> {
        let (text, start) = (&self.piece.text, self.construct);
        let ancestors = &self.walked.end.frames[1..];
        let is_ancestor = |found: &[u8]| ancestors.iter().any(|frame| frame.name.as_bytes() == found);
        let known_unclosed = matches!(self.doomed.get(&start), Some(Doom::Unclosed));
        // Each with how many of the name had started before it.
        let mut open = vec![(start, 0)];
        let (mut first_inside, mut started, mut namesakes) = (None, 0, Vec::new());
        let (stop, certain) = loop {
            let (at, markup, after) = match loose::next_markup(text, next) {
                // A comment or the like that never ends must not hide the records after it.
                Err(_) if self.piece.last => match memchr::memchr(b'<', &text[next..]) {
                    Some(found) => (next + found, Loose::Other, next + found + 1),
                    None => break (text.len(), true),
                },
                found => found?,
            };
            next = after;
            match markup {
                Loose::Start(found) | Loose::Empty(found) if found == name => {
                    if known_unclosed {
                        return Ok(Ending::Unclosed(at));
                    }
                    first_inside.get_or_insert(at);
                    started += 1;
                    open.extend(matches!(markup, Loose::Start(_)).then_some((at, started)));
                    if started > HOPELESS_COUNT && at - start > HOPELESS_SIZE {
                        break (at, false);
                    }
                }
                Loose::End(found) if found == name => {
                    open.pop();
                    if open.is_empty() {
                        return Ok(Ending::Closed(after));
                    }
                }
                Loose::Start(found) if is_ancestor(found) => namesakes.push(found),
                Loose::End(found) if namesakes.last() == Some(&found) => _ = namesakes.pop(),
                Loose::End(found) if is_ancestor(found) => break (at, true),
                Loose::Other if declaration::starts(text, at) => break (at, true),
                _ => {}
            }
        };
        // Searching again from each of them would take quadratic time.
        let hopeless = open[1..].iter().filter(|(_, before)| certain || started - before > HOPELESS_COUNT);
        self.doomed.extend(hopeless.map(|&(at, _)| (at, Doom::Unclosed)));
        Ok(Ending::Unclosed(first_inside.unwrap_or(stop)))
    }
}
