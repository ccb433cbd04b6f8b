//! Gathers one table's selected rows, piece by piece, into a chunk.

use std::sync::Arc;

use super::cells::Cells;
use super::plain::{Ambiguous, Plain};
use super::plan::Selection;
use super::replay::{Replay, Stretch};
use super::rows::Rows;
use super::spine::{Mark, Spine};
use super::survey::{Survey, Surveyor};
use crate::shred::{self, Shred, ShredSettings, Shredder};
use crate::xml::fault::Parsed;
use crate::xpath::Builder;

pub struct Selector {
    selection: Arc<Selection>,
    spine: Spine,
    rows: Rows,
    most_keys: usize,
}

impl Selector {
    pub fn new(selection: &Arc<Selection>, settings: ShredSettings, shredder: &mut Shredder) -> Self {
        selection.plain.iter().for_each(|plain| plain.prepare(shredder));
        let rows = Rows::new(selection, settings);
        let most_keys = settings.limits.columns;
        Self { selection: Arc::clone(selection), spine: Self::spine(selection), rows, most_keys }
    }

    /// Whether it needs the walker's log.
    pub fn replays(&self) -> bool {
        let covers_all = |plain: &Plain| (0..self.selection.columns.len()).all(|at| plain.covers(at));
        self.selection.locates || !self.rows.plain(&self.selection).is_some_and(covers_all)
    }

    fn spine(selection: &Selection) -> Spine {
        Spine { builder: Builder::new(Arc::clone(&selection.unit), false), marks: Vec::new() }
    }

    /// Adds the rows of `stretch`. Gives the marks that the next piece needs of the elements that are still open.
    pub fn read(&mut self, stretch: &mut Stretch) -> Parsed<Vec<Mark>> {
        let selection = &*Arc::clone(&self.selection);
        let of_piece = match selection.only_nearby && stretch.has_units() {
            true => {
                Surveyor::new(selection).read_alone(stretch.log, stretch.site, &stretch.open, stretch.dtd)?
            }
            false => Survey::default(),
        };
        let survey =
            selection.surveys.get().and_then(|surveys| surveys.get(stretch.file)).unwrap_or(&of_piece);
        let read = Replay::run(selection, survey, &mut self.spine, &mut self.rows, stretch);
        let mut marks = std::mem::take(&mut self.spine.marks);
        if selection.only_nearby {
            // The root's counts go unread, and would spoil the guess of every context.
            marks.iter_mut().for_each(|mark| mark.counts.fill(0));
        }
        self.spine.builder.clear();
        read.map(|()| if selection.reads_spine || selection.needs_survey() { marks } else { Vec::new() })
    }

    /// Ends the chunk of `shredder`, and gives its rows with their columns. `None` if it must be walked again.
    pub fn finish(&mut self, shredder: &mut Shredder) -> Option<Shred> {
        let plain = self.rows.plain(&self.selection);
        let compute = |plain: &Plain| plain.compute(shredder.found(), &self.selection.pairs, &mut self.rows);
        let computed = plain.map_or(Some(()), compute);
        let mut shred = shredder.finish();
        let is_done = self.add_columns(&mut shred).is_ok() && computed.is_some();
        self.rows.trusts_plain &= is_done;
        self.rows.restart();
        self.spine = Self::spine(&self.selection);
        is_done.then_some(shred)
    }

    fn add_columns(&mut self, shred: &mut Shred) -> Result<(), Ambiguous> {
        let (selection, rows) = (&self.selection, &mut self.rows);
        let plain = rows.plain(selection);
        let mut columns = Vec::new();
        // All are taken first, so that no cell is left over if the chunk is to be walked again.
        let gathered: Vec<_> =
            rows.columns.iter_mut().map(|cells| cells.finish(&mut shred.sources)).collect();
        let finish = |cells: &mut [Cells; 2]| cells.each_mut().map(|cells| cells.finish(&mut shred.sources));
        let of_items: Vec<_> = rows.of_items.iter_mut().map(finish).collect();
        for (index, (column, gathered)) in selection.columns.iter().zip(gathered).enumerate() {
            let node = plain.map_or(Ok(None), |plain| plain.field(index, shred))?.unwrap_or(gathered);
            columns.push(shred::Node {
                key: column.key.clone(),
                derived: Some(Arc::clone(&column.derived)),
                ..node
            });
        }
        if !selection.inferred {
            shred.blank_rows();
        }
        shred.root.children.append(&mut columns);
        for (index, (pairs, computed)) in selection.pairs.iter().zip(of_items).enumerate() {
            let taken =
                plain.map_or(Ok(None), |plain| plain.pairs(index, pairs, shred, computed, self.most_keys))?;
            let cells = &mut rows.pairs[index];
            pairs.replace_list(taken.unwrap_or_else(|| cells.finish(pairs, &mut shred.sources)), shred);
        }
        Ok(())
    }
}
