//! Decides a document's encoding from its first bytes, as XML 1.0 appendix F describes.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_874, WINDOWS_1252, WINDOWS_1254};

use crate::error::{Error, Result};
use crate::options::Options;

/// A character encoding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Charset {
    #[default]
    Utf8,
    Ascii,
    /// An ISO 8859 part that browsers, and so encoding_rs, read as this Windows code page.
    /// In XML its bytes 0x80 to 0x9F stay control characters.
    Iso(&'static str, &'static Encoding),
    Utf32 {
        big_endian: bool,
    },
    Other(&'static Encoding),
}

impl Charset {
    fn for_label(label: &str) -> Option<Self> {
        let label = label.trim().to_ascii_lowercase();
        let bare = label.replace(['-', '_'], "");
        let usual = match bare.as_str() {
            "ascii" | "usascii" | "ansix3.41968" | "iso646us" | "csascii" => return Some(Self::Ascii),
            "utf32" | "utf32le" | "ucs4" | "iso10646ucs4" => return Some(Self::Utf32 { big_endian: false }),
            "utf32be" => return Some(Self::Utf32 { big_endian: true }),
            "utf16" | "utf16le" | "ucs2" => "utf-16le",
            "utf16be" => "utf-16be",
            "cp932" => "shift_jis",
            "cp936" => "gbk",
            "cp949" => "euc-kr",
            "cp950" => "big5",
            "cp874" => "windows-874",
            "latin9" => "iso-8859-15",
            "macroman" => "macintosh",
            _ => &label,
        };
        let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
        let encoding = find(usual).or_else(|| find(&label.replace('_', "-"))).or_else(|| find(&bare))?;
        let windows = bare.contains("125") || bare.contains("874");
        let parts =
            [("ISO-8859-1", WINDOWS_1252), ("ISO-8859-9", WINDOWS_1254), ("ISO-8859-11", WINDOWS_874)];
        Some(match parts.into_iter().find(|&(_, page)| page == encoding && !windows) {
            Some((name, page)) => Self::Iso(name, page),
            None if encoding == UTF_8 => Self::Utf8,
            None => Self::Other(encoding),
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Ascii => "US-ASCII",
            Self::Iso(name, _) => name,
            Self::Utf32 { .. } => "UTF-32",
            Self::Other(encoding) => encoding.name(),
        }
    }

    /// The bytes that an ASCII character takes.
    fn width(self) -> usize {
        match self {
            Self::Utf32 { .. } => 4,
            Self::Other(encoding) if encoding == UTF_16LE || encoding == UTF_16BE => 2,
            _ => 1,
        }
    }

    /// Whether text in this encoding can truly carry the label `declared`. The byte order is never in doubt.
    fn agrees_with(self, declared: Self) -> bool {
        self == declared || self.width() > 1 && self.width() == declared.width()
    }
}

/// How a document is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub charset: Charset,
    /// The length of the first byte-order mark.
    pub mark: usize,
    pub mislabelled: bool,
    /// The encoding does not depend on what is declared.
    settled: bool,
    /// The encoding of a document that declares none.
    undeclared: Charset,
}

impl Reading {
    /// Fails if a later one of several concatenated documents, with this XML declaration, would be misread.
    pub fn check_later(&self, declaration: &[u8]) -> Result<()> {
        let (label, _) = declared_label(declaration, Charset::Utf8);
        let label = label.as_deref();
        let declared = label.map_or(Some(self.undeclared), Charset::for_label);
        let harmless = |declared: Charset| {
            let utf8 = self.charset == Charset::Utf8;
            self.charset.agrees_with(declared) || declared == Charset::Ascii || utf8 && declared.width() > 1
        };
        if self.settled || declared.is_some_and(harmless) {
            return Ok(());
        }
        let (first, later) = (self.charset.name(), label.unwrap_or(self.undeclared.name()));
        Err(Error::data(format!("this document is in {later}, but the first in the file is in {first}"))
            .advise("split the file, or give the one encoding that is right for all of it in --encoding"))
    }
}

/// The options about encodings.
#[derive(Clone, Copy, Default)]
pub struct Encodings {
    forced: Option<Charset>,
    undeclared: Charset,
    strict: bool,
}

impl Encodings {
    pub fn new(options: &Options) -> Result<Self> {
        let parse = |option: &str, label: &Option<String>| {
            let unknown = |label| {
                Error::usage(format!("{option} names an unknown encoding, \"{label}\""))
                    .advise("give a label such as utf-8, utf-16le, iso-8859-1, windows-1252 or shift_jis")
            };
            label.as_ref().map(|label| Charset::for_label(label).ok_or_else(|| unknown(label))).transpose()
        };
        Ok(Self {
            forced: parse("--encoding", &options.encoding)?,
            undeclared: parse("--default-encoding", &options.default_encoding)?.unwrap_or_default(),
            strict: options.strict,
        })
    }

    /// `--encoding` is about the documents; a DTD may well be in another.
    pub fn for_dtd(self) -> Self {
        Self {
            forced: None,
            undeclared: self.forced.filter(|c| c.width() == 1).unwrap_or(self.undeclared),
            ..self
        }
    }

    /// How to read the text that starts with `head`. `None` if it takes more of it and there is `more`.
    pub fn detect(&self, head: &[u8], more: bool) -> Result<Option<Reading>> {
        if more && head.len() < 4 {
            return Ok(None);
        }
        let (evident, mark) = by_first_bytes(head);
        let reading = |charset, mislabelled, settled| {
            Ok(Some(Reading { charset, mark, mislabelled, settled, undeclared: self.undeclared }))
        };
        if let Some(forced) = self.forced {
            return reading(
                evident.filter(|evident| evident.agrees_with(forced)).unwrap_or(forced),
                false,
                true,
            );
        }
        if head.starts_with(b"\x4C\x6F\xA7\x94") {
            return Err(Error::data("the text is in EBCDIC, which is not supported")
                .advise("convert it to UTF-8 with iconv, and read that with --encoding utf-8"));
        }
        let (label, complete) = declared_label(&head[mark..], evident.unwrap_or_default());
        if more && !complete {
            return Ok(None);
        }
        let Some(label) = label else {
            let charset = evident.unwrap_or(self.undeclared);
            // Only UTF-8, and UTF-16 with a mark, need no label.
            let needs_label = charset.width() > if mark > 0 { 2 } else { 1 };
            let wide = evident.is_some_and(|c| c.width() > 1);
            return reading(charset, needs_label && !charset.agrees_with(self.undeclared), wide);
        };
        match (evident, Charset::for_label(&label)) {
            (Some(evident), declared) => {
                let names_order =
                    ["le", "be"].iter().any(|order| label.to_ascii_lowercase().ends_with(order));
                let agrees = declared.is_some_and(|declared| {
                    evident == declared || !names_order && evident.agrees_with(declared)
                });
                // A label that the mark overrules in one document is overruled in the next.
                reading(evident, !agrees, !agrees || evident.width() > 1)
            }
            (None, Some(declared)) if declared.width() > 1 => {
                reading(Some(self.undeclared).filter(|c| c.width() == 1).unwrap_or_default(), true, false)
            }
            // UTF-8 contains ASCII, and is read without a copy.
            (None, Some(Charset::Ascii)) if !self.strict => reading(Charset::Utf8, false, false),
            (None, Some(declared)) => reading(declared, false, false),
            (None, None) => Err(Error::data(format!("line 1 declares an unknown encoding, \"{label}\""))
                .advise("name the right one with --encoding")),
        }
    }
}

/// The encoding that a byte-order mark or the zeros around a first ASCII character prove, and the mark's length.
fn by_first_bytes(head: &[u8]) -> (Option<Charset>, usize) {
    let (charset, mark) = match head {
        [0xEF, 0xBB, 0xBF, ..] => (Charset::Utf8, 3),
        [0xFF, 0xFE, 0, 0, ..] => (Charset::Utf32 { big_endian: false }, 4),
        [0, 0, 0xFE, 0xFF, ..] => (Charset::Utf32 { big_endian: true }, 4),
        [0xFF, 0xFE, ..] => (Charset::Other(UTF_16LE), 2),
        [0xFE, 0xFF, ..] => (Charset::Other(UTF_16BE), 2),
        [b'<' | b' ' | b'\t' | b'\r' | b'\n', 0, 0, 0, ..] => (Charset::Utf32 { big_endian: false }, 0),
        [0, 0, 0, b'<' | b' ' | b'\t' | b'\r' | b'\n', ..] => (Charset::Utf32 { big_endian: true }, 0),
        [b'<' | b' ' | b'\t' | b'\r' | b'\n', 0, ..] => (Charset::Other(UTF_16LE), 0),
        [0, b'<' | b' ' | b'\t' | b'\r' | b'\n', ..] => (Charset::Other(UTF_16BE), 0),
        _ => return (None, 0),
    };
    (Some(charset), mark)
}

/// The label in the XML declaration, and whether `head` was long enough to be sure of it.
fn declared_label(head: &[u8], family: Charset) -> (Option<String>, bool) {
    let big_endian = family == Charset::Other(UTF_16BE) || family == Charset::Utf32 { big_endian: true };
    let low = if big_endian { family.width() - 1 } else { 0 };
    let narrow = head.chunks_exact(family.width()).map(|unit| unit[low]);
    // Blank lines and further byte-order marks may come first.
    let filler = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, 0xEF | 0xBB | 0xBF | 0xFF);
    let mut text = narrow.skip_while(filler);
    for expected in b"<?xml " {
        match text.next() {
            Some(byte) if byte == *expected || *expected == b' ' && byte.is_ascii_whitespace() => {}
            other => return (None, other.is_some()),
        }
    }
    let mut complete = false;
    let declaration: String = text
        .take_while(|&byte| {
            complete = byte == b'>';
            !complete
        })
        .map(char::from)
        .collect();
    let label = || {
        let value = declaration.split_once("encoding")?.1.trim_start().strip_prefix('=')?.trim_start();
        let quote = value.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
        Some(value[1..].split_once(quote)?.0.chars().take(64).collect::<String>())
    };
    (label().filter(|label| !label.is_empty()), complete)
}
