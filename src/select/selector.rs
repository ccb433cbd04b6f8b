//! Gathers one table's selected rows, piece by piece, into a chunk.

use std::sync::Arc;

use super::plain::Ambiguous;
use super::plan::Selection;
use super::replay::{Replay, Stretch};
use super::rows::Rows;
use super::spine::{Mark, Spine};
use super::survey::Survey;
use crate::shred::{self, Shred, ShredSettings, Shredder};
use crate::xml::fault::Parsed;
use crate::xpath::Builder;

pub struct Selector {
    selection: Arc<Selection>,
    spine: Spine,
    rows: Rows,
    /// It evaluates the XPaths, for which it needs the walker's log. Plain ones need that only once they have proved ambiguous.
    pub replays: bool,
    most_keys: usize,
}

impl Selector {
    pub fn new(selection: &Arc<Selection>, settings: ShredSettings, shredder: &mut Shredder) -> Self {
        selection.plain.iter().for_each(|plain| plain.prepare(shredder));
        let rows = Rows::new(selection, settings);
        let (replays, most_keys) = (selection.plain.is_none(), settings.limits.columns);
        Self { selection: Arc::clone(selection), spine: Self::spine(selection), rows, replays, most_keys }
    }

    fn spine(selection: &Selection) -> Spine {
        Spine { builder: Builder::new(Arc::clone(&selection.unit), false), marks: Vec::new() }
    }

    /// Adds the rows of `stretch`. Gives the marks that the next piece needs of the elements that are still open.
    pub fn read(&mut self, stretch: &mut Stretch) -> Parsed<Vec<Mark>> {
        let (selection, unsurveyed) = (&*Arc::clone(&self.selection), Survey::default());
        let survey =
            selection.surveys.get().and_then(|surveys| surveys.get(stretch.file)).unwrap_or(&unsurveyed);
        let read = Replay::run(selection, survey, &mut self.spine, &mut self.rows, stretch);
        let marks = std::mem::take(&mut self.spine.marks);
        self.spine.builder.clear();
        read.map(|()| if selection.reads_spine || selection.needs_survey() { marks } else { Vec::new() })
    }

    /// Ends the chunk of `shredder`, and gives its rows with their columns. `None` if it must be walked again.
    pub fn finish(&mut self, shredder: &mut Shredder) -> Option<Shred> {
        let plain = self.selection.plain.as_ref().filter(|_| !self.replays);
        let computed =
            plain.map_or(Some(()), |plain| plain.compute(shredder.found(), &mut self.rows.columns));
        let mut shred = shredder.finish();
        let is_done = self.add_columns(&mut shred).is_ok() && computed.is_some();
        self.replays |= !is_done;
        self.rows.restart();
        self.spine = Self::spine(&self.selection);
        is_done.then_some(shred)
    }

    fn add_columns(&mut self, shred: &mut Shred) -> Result<(), Ambiguous> {
        let (selection, rows) = (&self.selection, &mut self.rows);
        let plain = selection.plain.as_ref().filter(|_| !self.replays);
        let mut columns = Vec::new();
        // All are taken first, so that no cell is left over if the chunk is to be walked again.
        let gathered: Vec<_> =
            rows.columns.iter_mut().map(|cells| cells.finish(&mut shred.sources)).collect();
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
        for (index, (pairs, cells)) in selection.pairs.iter().zip(&mut rows.pairs).enumerate() {
            let taken = plain.map_or(Ok(None), |plain| plain.pairs(index, pairs, shred, self.most_keys))?;
            pairs.replace_list(taken.unwrap_or_else(|| cells.finish(pairs, &mut shred.sources)), shred);
        }
        Ok(())
    }
}
