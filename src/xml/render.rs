//! An element's content as plain text and as XML.

use std::sync::Arc;

use super::decoder::{Aside, Decoder};
use super::dtd::Dtd;
use super::fault::{Fault, Parsed};
use super::loose;
use super::scope::Scope;
use super::syntax::{byte_at, in_name, name_end, skip_space};
use super::tag::StartTag;
use crate::scan::{BASELINE, Scanner, Stop};

/// Appends `text` so that it reads back unchanged; in an attribute value, between double quotes.
pub fn escape(text: &[u8], in_value: bool, out: &mut Vec<u8>) {
    let reference = |byte: u8| match byte {
        b'&' => Some("&amp;"),
        b'<' => Some("&lt;"),
        b'>' => Some("&gt;"),
        b'\r' => Some("&#13;"),
        0 => Some("&#0;"),
        b'"' if in_value => Some("&quot;"),
        b'\n' if in_value => Some("&#10;"),
        b'\t' if in_value => Some("&#9;"),
        _ => None,
    };
    // Without a branch, this test is vectorised.
    let suspect =
        |any: bool, &byte: &u8| any | (byte == b'&') | (byte | 2 == b'>') | (byte == b'"') | (byte < b' ');
    for stretch in text.chunks(32) {
        if !stretch.iter().fold(false, suspect) {
            out.extend_from_slice(stretch);
            continue;
        }
        for &byte in stretch {
            match reference(byte) {
                Some(reference) => out.extend_from_slice(reference.as_bytes()),
                None => out.push(byte),
            }
        }
    }
}

/// Reads text that has been checked already.
pub struct Renderer {
    decoder: Decoder,
    tag: StartTag,
}

fn put(xml: &mut Vec<u8>, parts: &[&[u8]]) {
    parts.iter().for_each(|part| xml.extend_from_slice(part));
}

impl Renderer {
    pub fn new() -> Self {
        Self { decoder: Decoder::trusting(Arc::default()), tag: StartTag::default() }
    }

    pub fn heed(&mut self, dtd: &Arc<Dtd>) {
        if !Arc::ptr_eq(&self.decoder.dtd, dtd) {
            self.decoder.dtd = Arc::clone(dtd);
        }
    }

    /// Appends all the text inside the element at `at` to `plain`, and its inner XML to `xml`.
    pub fn content(&mut self, text: &[u8], at: usize, plain: &mut Vec<u8>, xml: &mut Vec<u8>) -> Parsed<()> {
        let mut at = self.tag.read(&mut self.decoder, text, at, &Scope::default())?;
        // Most is written just as it is to be rendered, and is copied in long stretches from here.
        let (mut copied, mut open) = (at, usize::from(!self.tag.empty));
        while open > 0 {
            let filled = plain.len();
            let stop = BASELINE.copy(text, at, Stop::Text, plain);
            at = if byte_at(text, stop)? == b'<' && plain.len() - filled == stop - at {
                stop
            } else {
                xml.extend_from_slice(&text[copied..at]);
                copied = self.decoder.text(BASELINE, text, stop, plain)?;
                escape(&plain[filled..], false, xml);
                copied
            };
            let mark = byte_at(text, at + 1)?;
            open -= usize::from(mark == b'/');
            let as_written = match mark {
                _ if open == 0 => break,
                b'!' | b'?' => None,
                b'/' => Some(name_end(text, at + 2)?).filter(|&end| text[end] == b'>'),
                _ if self.decoder.dtd.attributes.is_empty() => usual_tag_end(text, at),
                _ => None,
            };
            at = match as_written {
                Some(end) => end + 1,
                None => {
                    xml.extend_from_slice(&text[copied..at]);
                    copied = self.markup(text, at, plain, xml)?;
                    copied
                }
            };
            open += usize::from(!matches!(mark, b'/' | b'!' | b'?') && text[at - 2] != b'/');
        }
        xml.extend_from_slice(&text[copied..at]);
        Ok(())
    }

    /// Appends only the text of an element that has content, which is quicker.
    pub fn text(&mut self, text: &[u8], mut at: usize, plain: &mut Vec<u8>) -> Parsed<()> {
        let mut open = 0;
        loop {
            match byte_at(text, at + 1)? {
                b'!' | b'?' => at = self.markup(text, at, plain, &mut Vec::new())?,
                b'/' if open == 1 => return Ok(()),
                mark => {
                    at = tag_end(text, at)?;
                    open += if mark == b'/' { -1 } else { i32::from(text[at - 2] != b'/') };
                }
            }
            at = BASELINE.copy(text, at, Stop::Text, plain);
            if byte_at(text, at)? != b'<' {
                at = self.decoder.text(BASELINE, text, at, plain)?;
            }
        }
    }

    /// Renders the markup at `at`, and gives the index after it.
    fn markup(&mut self, text: &[u8], at: usize, plain: &mut Vec<u8>, xml: &mut Vec<u8>) -> Parsed<usize> {
        match text[at + 1] {
            b'/' => {
                let end = name_end(text, at + 2)?;
                put(xml, &[&text[at..end], b">"]);
                Some(skip_space(text, end) + 1).filter(|&after| after <= text.len()).ok_or(Fault::Incomplete)
            }
            b'!' | b'?' => {
                let filled = plain.len();
                let (aside, after) = self.decoder.aside(text, at, plain)?;
                match (aside, &plain[filled..]) {
                    (Aside::Cdata, content) => escape(content, false, xml),
                    (Aside::Comment, content) => put(xml, &[b"<!--", content, b"-->"]),
                    (Aside::Instruction(target), []) => put(xml, &[b"<?", target.as_bytes(), b"?>"]),
                    (Aside::Instruction(target), data) => {
                        put(xml, &[b"<?", target.as_bytes(), b" ", data, b"?>"])
                    }
                }
                plain.truncate(if aside == Aside::Cdata { plain.len() } else { filled });
                Ok(after)
            }
            _ => {
                let after = self.tag.read(&mut self.decoder, text, at, &Scope::default())?;
                put(xml, &[b"<", self.tag.qualified().as_bytes()]);
                for attribute in self.tag.attributes() {
                    put(xml, &[b" ", attribute.name.qualified.as_bytes(), b"=\""]);
                    escape(attribute.value, true, xml);
                    xml.push(b'"');
                }
                xml.extend_from_slice(if self.tag.empty { b"/>" } else { b">" });
                Ok(after)
            }
        }
    }
}

/// The index after the start or end tag at `at`.
#[inline]
fn tag_end(text: &[u8], at: usize) -> Parsed<usize> {
    let after_name = name_end(text, at + 2)?;
    if text[after_name] == b'>' { Ok(after_name + 1) } else { Ok(loose::markup(text, at)?.1) }
}

/// The index of the `>` of the start tag at `at`, if it would be rendered just as it is written.
fn usual_tag_end(text: &[u8], at: usize) -> Option<usize> {
    let mut next = name_end(text, at + 1).ok()?;
    loop {
        match text[next..] {
            [b'>', ..] => return Some(next),
            [b'/', b'>', ..] => return Some(next + 1),
            [b' ', first, ..] if in_name(first) => next = name_end(text, next + 1).ok()?,
            _ => return None,
        }
        let value = text[next..].strip_prefix(b"=\"")?;
        let length = value.iter().position(|byte| matches!(byte, b'"' | b'&' | b'>' | ..b' '))?;
        next += Some(length + 3).filter(|_| value[length] == b'"')?;
    }
}
