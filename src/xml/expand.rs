//! Writes out the entities that hold markup, so that the parsers need not change texts midway.

use std::sync::Arc;

use memchr::memchr3;

use super::decoder::Decoder;
use super::departure::Departure;
use super::dtd::Entity;
use super::fault::{Fault, Parsed};
use super::loose::{self, Loose};
use super::reference::{check_nesting, entity_reference, predefined, unless_cut};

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
        let mut open = 0usize;
        loop {
            let stop = memchr3(b'<', b'&', b'\r', &text[at..]).map_or(text.len(), |found| at + found);
            out.extend_from_slice(&text[at..stop]);
            at = stop + 1;
            match text.get(stop) {
                None if open > 0 => return Err(Fault::Incomplete),
                None => return Ok(stop),
                Some(b'<') if extent == Extent::Text => return Ok(stop),
                Some(b'<') => {
                    let (markup, after) = loose::markup(text, stop)?;
                    out.extend_from_slice(&text[stop..after]);
                    at = after;
                    match markup {
                        Loose::Start(_) => open += 1,
                        Loose::End(_) if open == 0 => {
                            return Err(Fault::invalid(
                                stop,
                                "an entity closes an element that it did not open",
                            ));
                        }
                        Loose::End(_) => open -= 1,
                        Loose::Empty(_) | Loose::Other => {}
                    }
                    if open == 0 && extent == Extent::Element {
                        return Ok(at);
                    }
                }
                // In a replacement text it came from a reference, and must not be read as a line end.
                Some(b'\r') if depth > 0 => out.extend_from_slice(b"&#13;"),
                Some(b'&') => match unless_cut(entity_reference(text, stop), depth)?
                    .map(|(name, end)| (name, dtd.entities.get(name), end))
                {
                    Some((name, Some(Entity::Internal(replacement)), end)) if predefined(name).is_none() => {
                        check_nesting(name, depth, stop)?;
                        self.charge(replacement.len() + 1)?;
                        seal(out);
                        let spliced = self.splice(replacement.as_bytes(), 0, Extent::Entity(depth), out);
                        spliced.map_err(|fault| fault.in_entity(name, stop))?;
                        seal(out);
                        at = end;
                    }
                    // Left as it is, it could start a reference with what follows the entity.
                    None if depth > 0 && !text[at..].starts_with(b"#") => {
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

/// Keeps the text so far from forming `\r\n` or `]]>` with what lies across the edge of an entity.
fn seal(out: &mut Vec<u8>) {
    if let Some(last) = out.pop_if(|last| matches!(last, b'\r' | b']')) {
        out.extend_from_slice(if last == b']' { b"&#93;" } else { b"\n" });
    }
}
