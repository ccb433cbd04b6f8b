//! Parses records into one column of text for each path, with no schema.

mod found;
mod kinds;
mod node;
mod parse;
mod paths;
mod single;
mod spellings;
mod sprint;
mod tokens;

use std::sync::Arc;

use bytes::Bytes;

use crate::limits::Limits;
use crate::scan::Backend;
use crate::xml::decoder::Decoder;
use crate::xml::dtd::Dtd;
use crate::xml::scope::Scope;
use crate::xml::tag::StartTag;

pub use found::{ANY_NAME, Found, Sighting, Spelt};
pub use kinds::{Kind, Kinds};
pub use node::{Nested, Node};
pub use parse::{Bounds, Run};
use paths::Paths;
pub use single::{ADDED_NAMESPACE, Derived, Yield};
use spellings::Spellings;
use tokens::Tokens;

/// Elements this far below the record keep their children as prose.
pub const DEEPEST_FIELD: usize = 20;

/// The records of one chunk.
pub struct Shred {
    /// Its occurrences are the rows.
    pub root: Node,
    pub kinds: Kinds,
    pub sources: Vec<Source>,
}

/// A text that records were read from.
pub struct Source {
    pub text: Bytes,
    pub dtd: Arc<Dtd>,
}

#[derive(Clone, Copy, Debug)]
pub struct ShredSettings {
    pub backend: Backend,
    pub limits: Limits,
    pub keep_xmlns: bool,
}

/// A record's name in a namespace scope, as the shredder that gave it knows it.
#[derive(Clone, Copy, Debug)]
pub struct Entry(u32);

/// Keeps what it has learnt of names and their order from one chunk to the next.
pub struct Shredder {
    settings: ShredSettings,
    paths: Paths,
    spellings: Spellings,
    tokens: Tokens,
    sources: Vec<Source>,
    /// Where each row's start tag is in its source.
    pub starts: Vec<u32>,
    tag: StartTag,
    /// For rows that are added one at a time.
    trusting: Option<Decoder>,
}

impl Shred {
    pub fn rows(&self) -> usize {
        self.root.owners.len()
    }
}

impl Shredder {
    pub fn new(settings: ShredSettings) -> Self {
        let spellings = Spellings::new();
        Self {
            settings,
            paths: Paths::new(settings.limits),
            tokens: Tokens::new(&spellings),
            spellings,
            sources: Vec::new(),
            starts: Vec::new(),
            tag: StartTag::default(),
            trusting: None,
        }
    }

    pub fn rows(&self) -> usize {
        self.starts.len()
    }

    /// Names the text that the next calls of [`Self::run`] read.
    pub fn read_from(&mut self, text: &Bytes, dtd: &Arc<Dtd>) {
        if !(self.is_reading(text) && self.sources.last().is_some_and(|last| Arc::ptr_eq(&last.dtd, dtd))) {
            if self.spellings.heed(dtd) {
                self.tokens.unlink();
            }
            self.sources.push(Source { text: text.clone(), dtd: dtd.clone() });
        }
    }

    pub fn is_reading(&self, text: &Bytes) -> bool {
        self.sources.last().is_some_and(|last| std::ptr::eq(&last.text[..], &text[..]))
    }

    /// For records named `qualified` that stand in `outer`. Valid until the chunk ends.
    pub fn entry(&mut self, qualified: &str, outer: &Scope) -> Entry {
        let parent = self.spellings.outside(outer);
        Entry(self.spellings.element(parent, qualified, &mut self.paths))
    }

    /// The value of the last row's attribute `local`, which has no prefix.
    pub fn last_attribute(&self, local: &str) -> Option<&[u8]> {
        self.paths.last_attribute(local)
    }

    pub fn last_has_children(&self) -> bool {
        let nested = self.paths.all[paths::ROOT as usize].nested.last();
        nested.is_some_and(|nested| nested.occurrence as usize + 1 == self.rows())
    }

    /// Whether anything inside a record, in this chunk or an earlier one, has had the name `local`.
    pub fn has_met_inside(&self, local: &str) -> bool {
        self.spellings.all.iter().any(|spelling| spelling.ancestors > 0 && *spelling.local == *local)
    }

    /// Forgets all rows but the first `rows`.
    pub fn truncate(&mut self, rows: usize) {
        self.paths.truncate(rows);
        self.starts.truncate(rows);
        self.spellings.kinds.truncate(rows);
    }

    /// Ends the chunk and forgets its rows.
    pub fn clear(&mut self) {
        self.truncate(0);
        self.sources.clear();
        // Prose can spell new paths without end.
        if self.tokens.all.len() + self.spellings.all.len()
            > self.settings.limits.columns.saturating_mul(10).max(2000)
        {
            let old = std::mem::replace(self, Self::new(self.settings));
            (self.paths.wanted, self.spellings.sought) = (old.paths.wanted, old.spellings.sought);
        }
    }

    /// Ends the chunk and gives its rows. Take [`Self::starts`] first.
    pub fn finish(&mut self) -> Shred {
        let (kinds, sources) = (self.spellings.kinds.finish(), std::mem::take(&mut self.sources));
        let shred =
            Shred { root: self.paths.finish(&|spelling| self.spellings.prefix(spelling)), kinds, sources };
        self.clear();
        shred
    }
}
