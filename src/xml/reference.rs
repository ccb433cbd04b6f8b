//! Character and entity references.

use std::sync::Arc;

use super::decoder::Decoder;
use super::departure::Departure;
use super::dtd::Entity;
use super::fault::{Fault, Parsed};
use super::syntax::{self, is_xml_char, looking_at};

/// Far more than real DTDs use, and little enough to recurse on.
const DEEPEST_ENTITY: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Text,
    Value,
}

/// `EntityRef`, from its `&`: the name and the index after the `;`. `None` if it is no reference.
pub fn entity_reference(text: &[u8], at: usize) -> Parsed<Option<(&str, usize)>> {
    let end = syntax::name_end(text, at + 1)?;
    Ok(if text[end] == b';' { syntax::name(text, at + 1).ok().map(|name| (name, end + 1)) } else { None })
}

/// The text of an entity, at a `depth` above zero, is whole. A reference that its end cuts short is none.
pub fn unless_cut<T>(reference: Parsed<Option<T>>, depth: usize) -> Parsed<Option<T>> {
    reference.or_else(|fault| if depth > 0 && fault == Fault::Incomplete { Ok(None) } else { Err(fault) })
}

pub fn predefined(name: &str) -> Option<u8> {
    match name {
        "lt" => Some(b'<'),
        "gt" => Some(b'>'),
        "amp" => Some(b'&'),
        "quot" => Some(b'"'),
        "apos" => Some(b'\''),
        _ => None,
    }
}

/// Refuses a reference that stands inside `depth` others, if that is too many.
pub fn check_nesting(name: &str, depth: usize, at: usize) -> Parsed<()> {
    if depth < DEEPEST_ENTITY {
        return Ok(());
    }
    Err(Fault::invalid(
        at,
        format!("the entity &{name}; refers to itself, or entities nest {DEEPEST_ENTITY} deep"),
    ))
}

impl Decoder {
    /// Appends what the reference at `at` stands for.
    pub(super) fn reference(
        &mut self,
        text: &[u8],
        at: usize,
        place: Place,
        out: &mut Vec<u8>,
    ) -> Parsed<usize> {
        self.nested_reference(text, at, place, 0, out)
    }

    fn nested_reference(
        &mut self,
        text: &[u8],
        at: usize,
        place: Place,
        depth: usize,
        out: &mut Vec<u8>,
    ) -> Parsed<usize> {
        if text.get(at + 1) == Some(&b'#') {
            if let Some((code, end)) = unless_cut(syntax::character_reference(text, at), depth)? {
                let (character, end) = self.character(text, at, code, end)?;
                out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
                return Ok(end);
            }
        } else if let Some((name, end)) = unless_cut(entity_reference(text, at), depth)? {
            match predefined(name) {
                Some(byte) => out.push(byte),
                None => self.entity(name, at, place, depth, out)?,
            }
            return Ok(end);
        }
        self.depart(Departure::BareAmpersand, at)?;
        out.push(b'&');
        Ok(at + 1)
    }

    fn character(&mut self, text: &[u8], at: usize, code: u32, end: usize) -> Parsed<(char, usize)> {
        if let Some(character) = char::from_u32(code) {
            if !is_xml_char(character) {
                self.depart(Departure::ControlCharacter, at)?;
            }
            return Ok((character, end));
        }
        if (0xD800..0xDC00).contains(&code)
            && looking_at(text, end, b"&#")?
            && let Some((low @ 0xDC00..0xE000, end)) = syntax::character_reference(text, end)?
            && let Some(Ok(character)) = char::decode_utf16([code as u16, low as u16]).next()
        {
            self.depart(Departure::SurrogatePair, at)?;
            return Ok((character, end));
        }
        Err(Fault::invalid(at, format!("{} refers to no character", String::from_utf8_lossy(&text[at..end]))))
    }

    fn entity(&mut self, name: &str, at: usize, place: Place, depth: usize, out: &mut Vec<u8>) -> Parsed<()> {
        if self.dtd.hidden.contains(name) && !self.in_default {
            let cause = format!("a standalone document uses &{name};, which it does not declare itself");
            return Err(Fault::invalid(at, cause).advise("this is accepted without --strict"));
        }
        let replacement = match self.dtd.entities.get(name) {
            Some(Entity::Internal(replacement)) => replacement.as_bytes(),
            Some(_) => {
                let advice = "files that a document names are never read; put the content into the document";
                return Err(Fault::invalid(at, format!("&{name}; is an external entity")).advise(advice));
            }
            None => return self.undeclared(name, at, out),
        };
        // Nearly all entities stand for a letter or a few words.
        if !replacement.iter().any(|byte| matches!(byte, b'&' | b'<' | b']' | ..b' ')) {
            out.extend_from_slice(replacement);
            return self.charge(replacement.len() + 1);
        }
        check_nesting(name, depth, at)?;
        let dtd = Arc::clone(&self.dtd);
        let Some(Entity::Internal(replacement)) = dtd.entities.get(name) else { unreachable!("found above") };
        self.charge(replacement.len())?;
        self.replace(replacement.as_bytes(), place, depth + 1, out).map_err(|fault| fault.in_entity(name, at))
    }

    fn replace(&mut self, text: &[u8], place: Place, depth: usize, out: &mut Vec<u8>) -> Parsed<()> {
        let mut at = 0;
        while let Some(&byte) = text.get(at) {
            match (byte, place) {
                (b'&', _) => {
                    at = self.nested_reference(text, at, place, depth, out)?;
                    continue;
                }
                (b'<', Place::Text) => return Err(Fault::NeedsExpansion),
                (b'<', Place::Value) => {
                    return Err(Fault::invalid(at, "an entity puts `<` into an attribute value"));
                }
                (b'\t' | b'\n' | b'\r', Place::Value) => out.push(b' '),
                (b'>', Place::Text) if text[..at].ends_with(b"]]") => {
                    self.depart(Departure::StrayCdataEnd, at)?;
                    out.push(byte);
                }
                _ => out.push(byte),
            }
            at += 1;
        }
        Ok(())
    }

    #[cold]
    fn undeclared(&mut self, name: &str, at: usize, out: &mut Vec<u8>) -> Parsed<()> {
        // Such a document is well-formed, though it cannot be converted.
        if self.strict && self.checking && self.dtd.open_ended && self.dtd.missing.is_none() {
            return Ok(());
        }
        if let Some(decoded) = htmlize::ENTITIES.get(format!("&{name};").as_bytes()) {
            out.extend_from_slice(decoded);
            return self.depart(Departure::HtmlEntity, at);
        }
        let advice = match &self.dtd.missing {
            Some(id) => format!("put the DTD `{id}` beside the input, or name it with --dtd"),
            None => "name the DTD that declares it with --dtd, or write the `&` as &amp;".to_owned(),
        };
        Err(Fault::invalid(at, format!("unknown entity &{name};")).advise(advice))
    }
}
