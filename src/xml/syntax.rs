//! The productions of XML 1.0 that both content and DTDs use.
//!
//! Each function takes a text and the index at which its construct starts, and returns the index after it.

use memchr::memmem;

use super::fault::{Fault, Parsed};
use crate::scan;
pub use crate::scan::{is_space, is_xml_char};

#[inline(always)]
pub fn byte_at(text: &[u8], at: usize) -> Parsed<u8> {
    text.get(at).copied().ok_or(Fault::Incomplete)
}

#[inline(always)]
pub fn skip_space(text: &[u8], mut at: usize) -> usize {
    while text.get(at).is_some_and(|&byte| is_space(byte)) {
        at += 1;
    }
    at
}

/// Whether `word` stands at `at`; incomplete if the text ends within what could be it.
pub fn looking_at(text: &[u8], at: usize, word: &[u8]) -> Parsed<bool> {
    let rest = &text[at.min(text.len())..];
    if rest.len() < word.len() && word.starts_with(rest) {
        Err(Fault::Incomplete)
    } else {
        Ok(rest.starts_with(word))
    }
}

/// `NameStartChar`
pub fn is_name_start(c: char) -> bool {
    matches!(c, ':' | 'A'..='Z' | '_' | 'a'..='z' | '\u{C0}'..='\u{D6}' | '\u{D8}'..='\u{F6}' | '\u{F8}'..='\u{2FF}'
        | '\u{370}'..='\u{37D}' | '\u{37F}'..='\u{1FFF}' | '\u{200C}'..='\u{200D}' | '\u{2070}'..='\u{218F}'
        | '\u{2C00}'..='\u{2FEF}' | '\u{3001}'..='\u{D7FF}' | '\u{F900}'..='\u{FDCF}' | '\u{FDF0}'..='\u{FFFD}'
        | '\u{10000}'..='\u{EFFFF}')
}

/// `NameChar`
pub fn is_name_char(c: char) -> bool {
    is_name_start(c)
        || matches!(c, '-' | '.' | '0'..='9' | '\u{B7}' | '\u{300}'..='\u{36F}' | '\u{203F}'..='\u{2040}')
}

/// Whether `byte` could be part of a name.
#[inline(always)]
pub fn in_name(byte: u8) -> bool {
    static IN_NAME: [bool; 256] = {
        let mut table = [true; 256];
        let mut byte = 0;
        while byte < 128u8 {
            table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b':' | b'_' | b'-' | b'.');
            byte += 1;
        }
        table
    };
    IN_NAME[byte as usize]
}

/// The end of the run of bytes that could be part of a name.
#[inline]
pub fn name_end(text: &[u8], at: usize) -> Parsed<usize> {
    let rest = text.get(at..).unwrap_or_default();
    rest.iter().position(|&byte| !in_name(byte)).map(|length| at + length).ok_or(Fault::Incomplete)
}

/// `Name`
#[inline]
pub fn name(text: &[u8], at: usize) -> Parsed<&str> {
    let run = &text[at..name_end(text, at)?];
    let usual = scan::ascii(run).filter(|_| run.first().is_some_and(u8::is_ascii_alphabetic));
    usual.map_or_else(|| unusual_name(run, at), Ok)
}

fn unusual_name(run: &[u8], at: usize) -> Parsed<&str> {
    match std::str::from_utf8(run) {
        Ok(name) if name.starts_with(is_name_start) && name.chars().all(is_name_char) => Ok(name),
        _ if run.is_empty() => Err(Fault::invalid(at, "a name was expected")),
        _ => Err(Fault::invalid(at, format!("`{}` is not a valid XML name", String::from_utf8_lossy(run)))),
    }
}

/// The index of the first `word` from `from` on.
pub(super) fn find(text: &[u8], from: usize, word: &[u8]) -> Parsed<usize> {
    memmem::find(&text[from..], word).map(|found| from + found).ok_or(Fault::Incomplete)
}

/// `Comment`, from its `<!--`. Its characters are not checked.
pub fn comment(text: &[u8], at: usize) -> Parsed<usize> {
    let dashes = find(text, at + 4, b"--")?;
    match byte_at(text, dashes + 2)? {
        b'>' => Ok(dashes + 3),
        _ => Err(Fault::invalid(dashes, "a comment holds `--`")),
    }
}

/// `CDSect`, from its `<![CDATA[`. Its characters are not checked.
pub fn cdata(text: &[u8], at: usize) -> Parsed<usize> {
    Ok(find(text, at + 9, b"]]>")? + 3)
}

/// `PI` or `XMLDecl`, from its `<?`: the target, and the index after the `?>`.
pub fn instruction(text: &[u8], at: usize) -> Parsed<(&str, usize)> {
    let target = name(text, at + 2)?;
    let after = at + 2 + target.len();
    if !is_space(text[after]) && !looking_at(text, after, b"?>")? {
        return Err(Fault::invalid(after, "white space must follow the target of a processing instruction"));
    }
    Ok((target, find(text, after, b"?>")? + 2))
}

/// `CharRef`, from its `&#`: the code point, which may not be a character. `None` if it is no reference.
pub fn character_reference(text: &[u8], at: usize) -> Parsed<Option<(u32, usize)>> {
    let (code, end) = crate::scan::code_point(text, at);
    let is_closed = byte_at(text, end)? == b';';
    Ok(code.filter(|_| is_closed).map(|code| (code, end + 1)))
}
