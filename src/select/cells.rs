//! Gathers what an expression selects into a column like those of the shredder.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::batch::{self, Batch};
use super::harvest::{Cell, Harvest};
use crate::limits::LARGEST_CHUNK;
use crate::shred::{self, ShredSettings, Shredder, Sighting, Source};
use crate::xml::dtd::Dtd;
use crate::xml::fault::{Fault, Parsed};
use crate::xml::scope::Scope;
use crate::xpath::tree::View;
use crate::xpath::value::Value;

/// Each occurrence is a row of a shredder of its own.
pub struct Cells {
    shredder: Shredder,
    /// The owner of each occurrence, and its row.
    occurrences: Vec<(u32, u32)>,
    bytes: usize,
    /// The occurrences and the bytes before the last value.
    before_last: (usize, usize),
}

/// One row's value, so that it can be repeated.
pub struct Added {
    occurrences: Range<usize>,
    bytes: usize,
}

/// Refuses to let `total` grow past what one chunk's column holds.
pub fn charge(total: &mut usize, bytes: usize) -> Parsed<()> {
    *total += bytes;
    if *total > LARGEST_CHUNK / 2 {
        return Err(Fault::invalid(0, "what the XPaths select for one chunk of rows passes 1GB")
            .advise("lower --chunk-size"));
    }
    Ok(())
}

impl Cells {
    pub fn new(settings: ShredSettings) -> Self {
        Self { shredder: Shredder::new(settings), occurrences: Vec::new(), bytes: 0, before_last: (0, 0) }
    }

    /// The number of occurrences.
    pub fn len(&self) -> u32 {
        self.occurrences.len() as u32
    }

    fn own_last_row(&mut self, owner: u32) {
        self.occurrences.push((owner, self.shredder.rows() as u32 - 1));
    }

    /// The value that was added last.
    pub fn last(&self) -> Added {
        let (first, bytes) = self.before_last;
        Added { occurrences: first..self.occurrences.len(), bytes: self.bytes - bytes }
    }

    /// Gives `owner` a value that has been `added` in this chunk.
    pub fn repeat(&mut self, owner: u32, added: &Added) -> Parsed<()> {
        self.before_last = (self.occurrences.len(), self.bytes);
        added.occurrences.clone().for_each(|at| self.occurrences.push((owner, self.occurrences[at].1)));
        charge(&mut self.bytes, added.bytes)
    }

    pub fn add_text(&mut self, owner: u32, text: &[u8]) -> Parsed<()> {
        charge(&mut self.bytes, text.len())?;
        self.shredder.push_text(text);
        self.own_last_row(owner);
        Ok(())
    }

    /// Gives `owner` the cells of a harvest from `text`.
    pub fn add_reaped(&mut self, owner: u32, cells: &[Cell], harvest: &Harvest, text: &Bytes) -> Parsed<()> {
        self.before_last = (self.occurrences.len(), self.bytes);
        cells.iter().try_for_each(|cell| match cell {
            Cell::Text(range) => self.add_text(owner, &harvest.text[range.clone()]),
            Cell::Element(Sighting { at, spelling }) => {
                self.add_element(owner, text, *at as usize, harvest.outer(*spelling), &harvest.dtd)
            }
        })
    }

    /// Gives each of the `rows` of a batch its cells in `column`.
    pub fn add_batch(&mut self, batch: &Batch, column: usize, rows: usize) -> Option<()> {
        (0..rows).try_for_each(|row| {
            batch.cells(column, row, |cell| match cell {
                batch::Cell::Text(text) => self.add_text(row as u32, &text).ok(),
                batch::Cell::Element(found, occurrence) => {
                    let (Source { text, dtd }, sighting) =
                        (found.source(occurrence)?, found.sighting(occurrence)?);
                    let outer = found.spelling(sighting.spelling).outer();
                    self.add_element(row as u32, text, sighting.at as usize, outer, dtd).ok()
                }
            })
        })
    }

    /// Gives `owner` the element at `at`, which stands in `outer`.
    fn add_element(
        &mut self,
        owner: u32,
        text: &Bytes,
        at: usize,
        outer: &Scope,
        dtd: &Arc<Dtd>,
    ) -> Parsed<()> {
        let size = self.shredder.push_element(text, at, outer, dtd)?;
        self.own_last_row(owner);
        charge(&mut self.bytes, size)
    }

    pub fn add(&mut self, owner: u32, value: &Value, view: View) -> Parsed<()> {
        self.before_last = (self.occurrences.len(), self.bytes);
        match value {
            Value::Nodes(nodes) => nodes.iter().try_for_each(|&node| match view.written(node) {
                Some((written, (text, dtd))) => {
                    self.add_element(owner, text, written.at, &written.scope, dtd)
                }
                None => self.add_text(owner, view.value(node)),
            }),
            scalar => scalar.as_cell().map_or(Ok(()), |text| self.add_text(owner, &text)),
        }
    }

    /// Takes the column, and adds the texts that it was read from to `sources`.
    pub fn finish(&mut self, sources: &mut Vec<Source>) -> shred::Node {
        let mut shred = self.shredder.finish();
        let mut pending = vec![&mut shred.root];
        while let Some(node) = pending.pop() {
            node.nested.iter_mut().for_each(|nested| nested.source += sources.len() as u32);
            pending.extend(&mut node.children);
        }
        sources.append(&mut shred.sources);
        self.bytes = 0;
        let occurrences = std::mem::take(&mut self.occurrences);
        if occurrences.len() > shred.rows() {
            return shred.root.take(&occurrences);
        }
        shred::Node { owners: occurrences.iter().map(|&(owner, _)| owner).collect(), ..shred.root }
    }
}
