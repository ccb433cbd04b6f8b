//! Writes out the entities that hold markup, so that the parsers need not change texts midway.

use std::sync::Arc;

use memchr::memchr3;

use super::decoder::Decoder;
use super::departure::Departure;
use super::dtd::Entity;
use super::fault::{Fault, Parsed};
use super::loose::{self, Loose};
use super::reference::{check_nesting, entity_reference, predefined, unless_cut};
use super::syntax::character_reference;
use super::tag::{element_name, end_tag};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    Element,
    /// Up to the next tag.
    Text,
    /// The whole replacement text of an entity, which stands inside this many others.
    Entity(usize),
}

impl Decoder {
    /// A copy of the element or run of text at `at` with its entities written out, and the index after it.
    pub fn expand(&mut self, text: &[u8], at: usize) -> Parsed<(Vec<u8>, usize)> {
        let mut copy = Vec::new();
        let after =
            self.splice(text, at, if text[at] == b'<' { Extent::Element } else { Extent::Text }, &mut copy)?;
        Ok((copy, after))
    }

    fn splice(&mut self, text: &[u8], mut at: usize, extent: Extent, out: &mut Vec<u8>) -> Parsed<usize> {
        let dtd = Arc::clone(&self.dtd);
        let depth = if let Extent::Entity(depth) = extent { depth + 1 } else { 0 };
        let mut open = Vec::new();
        loop {
            let stop = memchr3(b'<', b'&', b'\r', &text[at..]).map_or(text.len(), |found| at + found);
            out.extend_from_slice(&text[at..stop]);
            at = stop + 1;
            match text.get(stop) {
                None if !open.is_empty() => return Err(Fault::Incomplete),
                None => return Ok(stop),
                Some(b'<') if extent == Extent::Text => return Ok(stop),
                Some(b'<') => {
                    let (markup, after) = loose::markup(text, stop)?;
                    match markup {
                        Loose::Start(_) => open.push(element_name(text, stop)?),
                        Loose::End(_) if open.is_empty() => {
                            return Err(Fault::invalid(
                                stop,
                                "an entity closes an element that it did not open",
                            ));
                        }
                        Loose::End(_) => _ = end_tag(text, stop, open.pop())?,
                        // A stray `<`, which an entity after it could make into markup.
                        Loose::Other if after == at => _ = element_name(text, stop)?,
                        Loose::Empty(_) | Loose::Other => {}
                    }
                    copy_markup(&text[stop..after], depth, out);
                    at = after;
                    if open.is_empty() && extent == Extent::Element {
                        return Ok(at);
                    }
                }
                // In a replacement text it came from a reference, and must not be read as a line end.
                Some(b'\r') if depth > 0 => out.extend_from_slice(b"&#13;"),
                Some(b'&')
                    if text[at..].starts_with(b"#")
                        && unless_cut(character_reference(text, stop), depth)?.is_some() =>
                {
                    out.push(b'&')
                }
                Some(b'&') => match unless_cut(entity_reference(text, stop), depth)?
                    .map(|(name, end)| (name, dtd.entities.get(name), end))
                {
                    Some((name, Some(Entity::Internal(replacement)), end))
                        if predefined(name).is_none() && !dtd.hidden.contains(name) =>
                    {
                        check_nesting(name, depth, stop)?;
                        self.charge(replacement.len() + 1)?;
                        seal(out);
                        let spliced = self.splice(replacement.as_bytes(), 0, Extent::Entity(depth), out);
                        spliced.map_err(|fault| fault.in_entity(name, stop))?;
                        seal(out);
                        at = end;
                    }
                    // Left as it is, it could start a reference with what lies across the edge of an entity.
                    None => {
                        self.depart(Departure::BareAmpersand, stop)?;
                        out.extend_from_slice(b"&amp;");
                    }
                    _ => out.push(b'&'),
                },
                Some(&byte) => out.push(byte),
            }
        }
    }
}

/// In a replacement text a `\r` came from a reference, so it is written in a way that is no line end.
fn copy_markup(markup: &[u8], depth: usize, out: &mut Vec<u8>) {
    let written: &[u8] = match markup {
        _ if depth == 0 => return out.extend_from_slice(markup),
        [_, b'!', b'[', ..] => b"]]>&#13;<![CDATA[",
        // A comment or processing instruction has no such way.
        [_, b'!' | b'?', ..] => b"\r",
        _ => b" ",
    };
    for line in markup.split_inclusive(|&byte| byte == b'\r') {
        out.extend_from_slice(line);
        if out.pop_if(|last| *last == b'\r').is_some() {
            out.extend_from_slice(written);
        }
    }
}

/// Keeps the text so far from forming `\r\n` or `]]>` with what lies across the edge of an entity.
fn seal(out: &mut Vec<u8>) {
    if let Some(last) = out.pop_if(|last| matches!(last, b'\r' | b']')) {
        out.extend_from_slice(if last == b']' { b"&#93;" } else { b"\n" });
    }
}
