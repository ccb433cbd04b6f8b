//! Which files of a folder or archive are read, and in what order.

use std::cmp::Ordering;

use globset::{GlobBuilder, GlobMatcher};
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::options::Options;

const XML_ENDINGS: &[&str] = &[
    "xml", "atom", "gml", "gpx", "graphml", "kml", "marcxml", "mzml", "nxml", "osc", "osh", "osm", "rdf",
    "rss", "tcx", "tei", "tmx", "xbrl", "xes", "xlf", "xliff",
];
const ARCHIVE_ENDINGS: &[&str] = &["zip", "7z", "tar", "tgz", "tbz", "tbz2", "txz", "tzst"];
const COMPRESSED_ENDINGS: &[&str] = &["gz", "gzip", "bz2", "bzip2", "zst", "zstd", "xz"];

/// The part of `path` after its last `/`.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether the last ending that names no compression is one of `endings`.
pub fn has_ending(path: &str, endings: &[&str]) -> bool {
    let among =
        |endings: &[&str], ending: &str| endings.iter().any(|known| known.eq_ignore_ascii_case(ending));
    let Some((_, all)) = file_name(path).split_once('.') else { return false };
    let ending = all.rsplit('.').find(|ending| !among(COMPRESSED_ENDINGS, ending)).unwrap_or_default();
    // Wikipedia numbers the parts of a dump as in `.xml-p1p41242`.
    let part = ending.split_once("-p").filter(|(_, part)| part.starts_with(|c: char| c.is_ascii_digit()));
    among(endings, part.map_or(ending, |(ending, _)| ending))
}

/// `name` without the endings of XML, archives and compression.
pub fn stem(mut name: &str) -> &str {
    let known = || [XML_ENDINGS, ARCHIVE_ENDINGS, COMPRESSED_ENDINGS].into_iter().flatten();
    while let Some((before, ending)) = name.rsplit_once('.')
        && known().any(|known| ending.eq_ignore_ascii_case(known))
    {
        name = before;
    }
    name
}

pub fn names_an_archive(path: &str) -> bool {
    has_ending(path, ARCHIVE_ENDINGS)
}

pub fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part == "__MACOSX" || part.starts_with('.') && !matches!(part, "." | ".."))
}

pub fn is_glob(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// A glob whose `*` stays within one folder.
pub fn glob(pattern: &str) -> Result<GlobMatcher> {
    let built = GlobBuilder::new(pattern).literal_separator(true).build();
    Ok(built.map_err(Error::usage)?.compile_matcher())
}

/// What to do with a file that was found in a folder or archive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    PassOver,
    /// If it is an archive, `--include` and `--match` choose among its members.
    Read,
    /// An archive that `--include` or `--match` asked for, so all its XML is read.
    ReadAll,
}

pub struct Choice {
    globs: Vec<GlobMatcher>,
    expressions: Vec<Regex>,
    /// Of the files that are read by default.
    endings: &'static [&'static str],
}

impl Choice {
    pub fn new(options: &Options) -> Result<Self> {
        let expression = |text: &String| {
            Regex::new(text).map_err(|error| Error::usage(format!("--match is not valid: {error}")))
        };
        Ok(Self {
            endings: if options.from_column.is_some() { super::tabular::ENDINGS } else { XML_ENDINGS },
            globs: options.include.iter().map(|pattern| glob(pattern)).collect::<Result<_>>()?,
            expressions: options.matches.iter().map(expression).collect::<Result<_>>()?,
        })
    }

    pub fn is_default(&self) -> bool {
        self.globs.is_empty() && self.expressions.is_empty()
    }

    /// Only a glob that spells out a leading dot reaches hidden files.
    pub fn reaches_hidden(&self) -> bool {
        self.globs.iter().any(|glob| is_hidden(glob.glob().glob()))
    }

    /// Whether all the XML is read in a folder or archive that was judged `holder`.
    pub fn goes_by_ending(&self, holder: Verdict) -> bool {
        self.is_default() || holder == Verdict::ReadAll
    }

    /// Judges `path`, which is relative to a folder or archive that was itself judged `holder`.
    pub fn judge(&self, path: &str, holder: Verdict) -> Verdict {
        let (hidden, archive) = (is_hidden(path), names_an_archive(path));
        let by_ending = self.goes_by_ending(holder);
        let asks_for = |text: &str| {
            self.globs.iter().any(|glob| glob.is_match(text) && (!hidden || is_hidden(glob.glob().glob())))
                || !hidden && self.expressions.iter().any(|expression| expression.is_match(text))
        };
        if asks_for(path) || asks_for(file_name(path)) {
            if archive { Verdict::ReadAll } else { Verdict::Read }
        } else if !hidden && (archive || by_ending && has_ending(path, self.endings)) {
            holder
        } else {
            Verdict::PassOver
        }
    }
}

/// Compares paths folder by folder, with numbers by value: `part_2` comes before `part_10`.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    fn tokens(text: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|token| {
            match token[0] {
                b'/' => (0, 0, &token[..0]),
                b'0'..=b'9' => {
                    let digits = &token[token.iter().take_while(|&&digit| digit == b'0').count()..];
                    (b'0', digits.len(), digits)
                }
                other => (other, 0, &token[..0]),
            }
        })
    }
    tokens(a).cmp(tokens(b)).then_with(|| a.cmp(b))
}
