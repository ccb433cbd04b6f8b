//! Rows that are added one at a time, from what XPaths select.

use std::sync::Arc;

use bytes::Bytes;

use super::paths::ROOT;
use super::{Bounds, Found, Kind, Kinds, Node, Run, Shred, Shredder};
use crate::limits::LARGEST_CHUNK;
use crate::xml::decoder::Decoder;
use crate::xml::dtd::Dtd;
use crate::xml::fault::{Fault, Parsed};
use crate::xml::name::Key;
use crate::xml::scope::Scope;
use crate::xml::tag;

/// Keeps an added column apart from a field of the same name.
pub const ADDED_NAMESPACE: &str = "xml2parquet:added";

/// Where a node's occurrences come from, if an XPath selects them.
#[derive(Clone, Debug, PartialEq, serde::Deserialize, serde::Serialize)]
pub struct Derived {
    /// Differs from that of every other field.
    pub xpath: String,
    pub yields: Yield,
    /// It comes after the record's own columns.
    pub added: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub enum Yield {
    Nodes,
    Boolean,
    Number,
    String,
    /// A map's entries, whose fields are a `Key` and a value.
    Map,
    Key,
    /// A struct with a field for each key.
    Pivot,
}

impl Shredder {
    /// Adds the element at `at`, which has been checked and stands in `outer`, and gives its size.
    pub fn push_element(&mut self, text: &Bytes, at: usize, outer: &Scope, dtd: &Arc<Dtd>) -> Parsed<usize> {
        if at > LARGEST_CHUNK {
            return self.push_element(&text.slice(at..), 0, outer, dtd);
        }
        match self.push_elements(text, at, outer, dtd, 1)?.end {
            Err(Fault::NeedsExpansion) => {
                let (copy, _) = Decoder::trusting(Arc::clone(dtd)).expand(text, at)?;
                self.push_element(&copy.into(), 0, outer, dtd)
            }
            end => end.map(|end| end - at),
        }
    }

    /// The same for up to `rows` elements, as far as they have one name, are neighbours, and need no expansion.
    pub fn push_elements(
        &mut self,
        text: &Bytes,
        at: usize,
        outer: &Scope,
        dtd: &Arc<Dtd>,
        rows: usize,
    ) -> Parsed<Run> {
        self.read_from(text, dtd);
        let entry = self.entry(tag::element_name(text, at)?, outer);
        let mut decoder = self
            .trusting
            .take_if(|kept| Arc::ptr_eq(&kept.dtd, dtd))
            .unwrap_or_else(|| Decoder::trusting(Arc::clone(dtd)));
        let run = self.run(
            &mut decoder,
            text,
            at,
            entry,
            Bounds { depth: 0, horizon: usize::MAX, rows, vouched: true },
        );
        decoder.settle();
        self.trusting = Some(decoder);
        Ok(run)
    }

    /// Adds a row that has only `text`.
    pub fn push_text(&mut self, text: &[u8]) {
        self.paths.push(ROOT, 0, self.starts.len() as u32, text);
        self.starts.push(0);
    }

    /// Adds a record that is the attribute `key`, or else a text node.
    pub fn push_leaf(&mut self, key: Option<&Key>, value: &[u8]) {
        self.push_text(if key.is_some() { b"" } else { value });
        let (end, (mark, name)) = (self.starts.len(), key.map_or(("", "text()"), |key| ("@", &key.local)));
        let kinds = &mut self.spellings.kinds;
        let kind = match kinds.last() {
            Some((last, number)) if last.name.strip_prefix(mark) == Some(name) => number,
            _ => kinds.number(Kind::without_namespace([mark, name].concat())),
        };
        kinds.extend(kind, end);
        let Some(key) = key else { return };
        // There is seldom more than one path, which spares looking it up.
        let known = self.found().below().next().filter(|first| first.key() == key).map(Found::id);
        let path = known.unwrap_or_else(|| self.paths.child(ROOT, key.clone(), false));
        self.paths.push(path, 0, end as u32 - 1, value);
    }

    /// Throws away all that is not on or below one of `paths`, in any namespace. To be called before any row is added.
    pub fn keep_only(&mut self, paths: Arc<[Vec<Key>]>) {
        self.paths.wanted = Some(paths);
    }
}

impl Shred {
    /// Leaves the rows with nothing of their own.
    pub fn blank_rows(&mut self) {
        self.root = Node::without_text(self.root.owners.clone());
        self.kinds = Kinds::default();
    }
}
