//! Decodes character data: text, attribute values, CDATA sections, and what stands between them.

use std::sync::Arc;

use super::departure::{Departure, Departures};
use super::dtd::Dtd;
use super::fault::{Fault, Parsed};
use super::reference::Place;
use super::syntax::{self, byte_at, looking_at};
use crate::limits::Limits;
use crate::scan::{BASELINE, Scanner, Stop};

/// What the constructs parsed since the last [`Decoder::settle`] have cost.
#[derive(Clone, Copy, Debug, Default)]
pub struct Account {
    pub departures: Departures,
    /// Bytes that entities and attribute defaults have produced.
    pub expanded: u64,
}

/// Markup that is neither a start tag nor an end tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aside<'t> {
    Cdata,
    Comment,
    Instruction(&'t str),
}

#[derive(Clone)]
pub struct Decoder {
    pub strict: bool,
    /// Nothing that is decoded will be used.
    pub checking: bool,
    /// The text is an attribute default, which may use the entities that are hidden from the document.
    pub(super) in_default: bool,
    pub limits: Limits,
    pub dtd: Arc<Dtd>,
    /// The most that entities may produce before the next [`Self::settle`].
    pub allowance: u64,
    /// Boxed and absent when empty, since it is settled after every record.
    account: Option<Box<Account>>,
}

impl Decoder {
    pub fn new(strict: bool, limits: Limits, dtd: Arc<Dtd>) -> Self {
        Self { strict, checking: false, in_default: false, limits, dtd, allowance: u64::MAX, account: None }
    }

    /// For reading again a text that has been checked already.
    pub fn trusting(dtd: Arc<Dtd>) -> Self {
        Self::new(false, Limits { depth: usize::MAX, ..Limits::default() }, dtd)
    }

    #[inline(always)]
    pub fn settle(&mut self) -> Option<Box<Account>> {
        self.account.take()
    }

    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        self.account.is_none()
    }

    /// Puts back an account that [`Self::settle`] took.
    pub fn restore(&mut self, account: Option<Box<Account>>) {
        if let Some(account) = account {
            let total = self.account.get_or_insert_default();
            total.departures.add(&account.departures);
            total.expanded += account.expanded;
        }
    }

    #[cold]
    pub fn depart(&mut self, departure: Departure, at: usize) -> Parsed<()> {
        if self.strict {
            return Err(
                Fault::invalid(at, departure.description()).advise("this is accepted without --strict")
            );
        }
        self.account.get_or_insert_default().departures.count(departure);
        Ok(())
    }

    /// Accounts for `bytes` that were not in the text.
    pub fn charge(&mut self, bytes: usize) -> Parsed<()> {
        let account = self.account.get_or_insert_default();
        account.expanded += bytes as u64;
        if account.expanded > self.allowance { Err(Fault::Overexpanded) } else { Ok(()) }
    }

    /// Appends the decoded text at `at`, and returns the index of the next `<` or of the end.
    #[inline(always)]
    pub fn text<S: Scanner>(
        &mut self,
        scanner: S,
        text: &[u8],
        mut at: usize,
        out: &mut Vec<u8>,
    ) -> Parsed<usize> {
        loop {
            at = scanner.copy(text, at, Stop::Text, out);
            match text.get(at) {
                Some(b'<') | None => return Ok(at),
                Some(_) => at = self.special(text, at, Place::Text, out)?,
            }
        }
    }

    /// Appends the normalised attribute value that starts at `at`, and returns the index after its quote.
    #[inline(always)]
    pub fn value<S: Scanner>(
        &mut self,
        scanner: S,
        text: &[u8],
        mut at: usize,
        quote: u8,
        out: &mut Vec<u8>,
    ) -> Parsed<usize> {
        loop {
            at = scanner.copy(text, at, Stop::Value(quote), out);
            if byte_at(text, at)? == quote {
                return Ok(at + 1);
            }
            at = self.special(text, at, Place::Value, out)?;
        }
    }

    /// Deals with the byte that stopped a copy.
    #[inline(never)]
    pub fn special(&mut self, text: &[u8], at: usize, place: Place, out: &mut Vec<u8>) -> Parsed<usize> {
        let (decoded, length) = match (text[at], place) {
            (b'&', _) => return self.reference(text, at, place, out),
            (b'<', _) => {
                return Err(Fault::invalid(at, "an attribute value holds `<`")
                    .advise("write it as &lt;, or close the quote"));
            }
            (b'>', _) if text[..at].ends_with(b"]]") => {
                self.depart(Departure::StrayCdataEnd, at).map(|()| (b'>', 1))?
            }
            (b'>', _) => (b'>', 1),
            (b'\r', _) => {
                let length = if text.get(at + 1) == Some(&b'\n') { 2 } else { 1 };
                (if place == Place::Value { b' ' } else { b'\n' }, length)
            }
            (b'\n' | b'\t', _) => (b' ', 1),
            (0, _) => {
                let advice =
                    "the file may be damaged or binary; for UTF-16 without a byte-order mark, use --encoding";
                return Err(Fault::invalid(at, "a NUL byte").advise(advice));
            }
            (control, _) => self.depart(Departure::ControlCharacter, at).map(|()| (control, 1))?,
        };
        out.push(decoded);
        Ok(at + length)
    }

    /// Appends `text[at..end]`, in which references mean nothing.
    fn verbatim(&mut self, text: &[u8], mut at: usize, end: usize, out: &mut Vec<u8>) -> Parsed<()> {
        loop {
            at = BASELINE.copy(&text[..end], at, Stop::Verbatim, out);
            if at == end {
                return Ok(());
            }
            at = self.special(&text[..end], at, Place::Text, out)?;
        }
    }

    /// Reads the CDATA section, comment or processing instruction at `at`, and appends its content.
    #[inline(never)]
    pub fn aside<'t>(&mut self, text: &'t [u8], at: usize, out: &mut Vec<u8>) -> Parsed<(Aside<'t>, usize)> {
        let (aside, from, closer, end) = if looking_at(text, at, b"<![CDATA[")? {
            (Aside::Cdata, at + 9, 3, syntax::cdata(text, at)?)
        } else if looking_at(text, at, b"<!--")? {
            (Aside::Comment, at + 4, 3, syntax::comment(text, at)?)
        } else if looking_at(text, at, b"<?")? {
            let (target, end) = syntax::instruction(text, at)?;
            if target.eq_ignore_ascii_case("xml") {
                let advice = "if documents were joined, the one before this is cut short";
                return Err(
                    Fault::invalid(at, "an XML declaration in the middle of a document").advise(advice)
                );
            }
            if target.contains(':') {
                self.depart(Departure::LooseName, at)?;
            }
            (Aside::Instruction(target), syntax::skip_space(text, at + 2 + target.len()), 2, end)
        } else {
            return Err(Fault::invalid(at, "`<!` starts neither a comment nor a CDATA section"));
        };
        self.verbatim(text, from, end - closer, out)?;
        Ok((aside, end))
    }
}
