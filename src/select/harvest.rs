//! The records in a stretch of text that was read whole, with what their columns select.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::batch::{self, Batch, Item};
use super::xpaths::Tails;
use crate::shred::{Found, Shredder, Sighting};
use crate::xml::dtd::Dtd;
use crate::xml::fault::Parsed;
use crate::xml::name::Key;
use crate::xml::scope::Scope;

#[derive(Debug)]
pub struct Harvest {
    pub records: Vec<Reaped>,
    /// For each record and column, its cells. Siblings may share theirs.
    pub(super) spans: Vec<Range<usize>>,
    pub(super) cells: Vec<Cell>,
    /// For each record that is no element: its name's index in `keys` if it is an attribute, and its value.
    leaves: Vec<(Option<u32>, Range<usize>)>,
    keys: Vec<Key>,
    pub(super) text: Vec<u8>,
    pub(super) dtd: Arc<Dtd>,
    /// Set if rows are told their XPath.
    pub(super) tails: Option<Tails>,
    /// What is in force around the elements of each spelling that it refers to.
    outers: HashMap<u32, Scope>,
}

#[derive(Debug)]
pub struct Reaped {
    pub at: usize,
    /// Only an element has one.
    pub spelling: u32,
    /// So many of the next elements on its path are the next records.
    pub leads: u32,
    /// How many were added before it.
    pub index: usize,
    /// Its index in [`Harvest::leaves`], if it is a text node, or an attribute of the element at `at`.
    leaf: Option<u32>,
}

#[derive(Debug)]
pub(super) enum Cell {
    Text(Range<usize>),
    Element(Sighting),
}

/// Each of `records`, with its [`Reaped::leads`].
fn with_leads(records: &[Item]) -> impl Iterator<Item = (Item, u32)> {
    let streaks = records.chunk_by(|a, b| a.path == b.path && a.occurrence + 1 == b.occurrence);
    streaks.flat_map(|streak| streak.iter().copied().zip((0..streak.len() as u32).rev()))
}

impl Harvest {
    /// With `locates`, rows are told their XPath.
    pub fn new(top: Found, dtd: &Arc<Dtd>, locates: bool) -> Self {
        Self {
            records: Vec::new(),
            spans: Vec::new(),
            cells: Vec::new(),
            leaves: Vec::new(),
            keys: Vec::new(),
            text: Vec::new(),
            dtd: Arc::clone(dtd),
            tails: locates.then(|| Tails::new(top)),
            outers: HashMap::default(),
        }
    }

    /// What is in force around a record or a cell.
    pub(super) fn outer(&self, spelling: u32) -> &Scope {
        &self.outers[&spelling]
    }

    /// Makes a row of the fields of `record`, which was read from `text`, and gives its size if it is an element.
    pub(super) fn shred(&self, record: &Reaped, text: &Bytes, shredder: &mut Shredder) -> Parsed<usize> {
        let Some((key, value)) = record.leaf.map(|index| &self.leaves[index as usize]) else {
            return shredder.push_element(text, record.at, self.outer(record.spelling), &self.dtd);
        };
        shredder.push_leaf(key.map(|index| &self.keys[index as usize]), &self.text[value.clone()]);
        Ok(0)
    }

    /// Adds records that have no columns.
    pub fn add_records(&mut self, found: Found, occurrences: &[u32]) -> Option<()> {
        let records: Vec<_> = occurrences.iter().map(|&occurrence| Item::new(found, occurrence)).collect();
        with_leads(&records).try_for_each(|(record, leads)| self.add_record(found, record, leads))
    }

    /// Adds the `records` for which `batch` has just evaluated so many `columns`.
    pub(super) fn add_rows(&mut self, batch: &Batch, records: &[Item], columns: usize) -> Option<()> {
        if let Some(tails) = &mut self.tails {
            for alike in records.chunk_by(|&a, &b| a.is_like(b)) {
                tails.add(batch.found(alike[0]), alike)?;
                batch.affords(tails.size() / 16)?;
            }
        }
        self.records.reserve(records.len());
        for (row, (record, leads)) in with_leads(records).enumerate() {
            self.add_record(batch.found(record), record, leads)?;
            for column in 0..columns {
                let (first, above) = (self.cells.len(), self.spans.len().wrapping_sub(columns));
                if batch.repeats(column, row) {
                    self.spans.extend_from_within(above..=above);
                } else {
                    batch.cells(column, row, |cell| self.add_cell(cell))?;
                    self.spans.push(first..self.cells.len());
                    // Rows that select overlapping sets could fill any memory.
                    batch.affords((self.cells.len() + self.text.len() / 16) / columns)?;
                }
            }
        }
        Some(())
    }

    /// Sorts the records, and keeps at `most` so many.
    pub fn put_in_order(&mut self, most: usize) {
        self.records.sort_by_key(|record| record.at);
        self.records.truncate(most);
        // A streak ends where another record has come between.
        let mut next = (0, 0);
        for record in self.records.iter_mut().rev() {
            record.leads = if record.leads > 0 && next.0 == record.index + 1 { next.1 + 1 } else { 0 };
            next = (record.index, record.leads);
        }
    }

    #[inline]
    fn sighting(&mut self, found: Found, occurrence: u32) -> Option<Sighting> {
        let sighting = found.sighting(occurrence)?;
        if self.records.last().is_none_or(|last| last.spelling != sighting.spelling) {
            let outer = || found.spelling(sighting.spelling).outer().clone();
            self.outers.entry(sighting.spelling).or_insert_with(outer);
        }
        Some(sighting)
    }

    #[inline]
    fn add_record(&mut self, found: Found, record: Item, leads: u32) -> Option<()> {
        if record.is_text || found.key().attribute {
            return self.add_leaf(found, record);
        }
        let Sighting { at, spelling } = self.sighting(found, record.occurrence)?;
        self.records.push(Reaped { at: at as usize, spelling, leads, index: self.records.len(), leaf: None });
        Some(())
    }

    fn add_leaf(&mut self, found: Found, Item { occurrence, is_text, .. }: Item) -> Option<()> {
        let (at, key) = if is_text {
            (found.text_start(occurrence)?, None)
        } else {
            if self.keys.last() != Some(found.key()) {
                self.keys.push(found.key().clone());
            }
            (found.parent()?.sighting(found.owner(occurrence))?.at as usize, Some(self.keys.len() as u32 - 1))
        };
        let (value, leaf) = (self.add_text(found.leaf_text(occurrence)?), Some(self.leaves.len() as u32));
        self.leaves.push((key, value));
        self.records.push(Reaped { at, spelling: u32::MAX, leads: 0, index: self.records.len(), leaf });
        Some(())
    }

    fn add_cell(&mut self, cell: batch::Cell) -> Option<()> {
        let cell = match cell {
            batch::Cell::Element(found, occurrence) => Cell::Element(self.sighting(found, occurrence)?),
            batch::Cell::Text(text) => Cell::Text(self.add_text(&text)),
        };
        self.cells.push(cell);
        Some(())
    }

    fn add_text(&mut self, text: &[u8]) -> Range<usize> {
        self.text.extend_from_slice(text);
        self.text.len() - text.len()..self.text.len()
    }
}
