//! The columns that XPaths give a chunk's rows.

use super::cells::{Added, Cells, charge};
use super::pairs::PairCells;
use super::plain::Plain;
use super::plan::Selection;
use crate::shred::{ShredSettings, Shredder};
use crate::xml::fault::Parsed;
use crate::xml::name::Key;
use crate::xpath::tree::{Kind, Node, View};
use crate::xpath::value::{Nodes, Value};
use crate::xpath::{Evaluator, Focus};

/// What a row has in each column that is filled row by row.
pub type Model = smallvec::SmallVec<[Added; 2]>;

pub struct Rows {
    pub count: u32,
    /// Of the records' own fields.
    bytes: usize,
    pub columns: Vec<Cells>,
    pub pairs: Vec<PairCells>,
    /// For each map or pivot, the keys and the values that [`Plain`] computes for its items.
    pub of_items: Vec<[Cells; 2]>,
    /// The maps, the pivots and the columns that [`Plain`] covers are left to it, until it proves ambiguous.
    pub trusts_plain: bool,
}

impl Rows {
    pub fn new(selection: &Selection, settings: ShredSettings) -> Self {
        Self {
            count: 0,
            bytes: 0,
            columns: selection.columns.iter().map(|_| Cells::new(settings)).collect(),
            pairs: selection.pairs.iter().map(|_| PairCells::new(settings)).collect(),
            of_items: selection.pairs.iter().map(|_| [(); 2].map(|()| Cells::new(settings))).collect(),
            trusts_plain: selection.plain.is_some(),
        }
    }

    pub fn plain<'s>(&self, selection: &'s Selection) -> Option<&'s Plain> {
        selection.plain.as_ref().filter(|_| self.trusts_plain)
    }

    /// The columns that are filled row by row, each with its index.
    pub fn replayed(&mut self, selection: &Selection) -> impl Iterator<Item = (usize, &mut Cells)> {
        let plain = self.plain(selection);
        self.columns
            .iter_mut()
            .enumerate()
            .filter(move |(at, _)| plain.is_none_or(|plain| !plain.covers(*at)))
    }

    /// Once the cells have been taken.
    pub fn restart(&mut self) {
        (self.count, self.bytes) = (0, 0);
    }

    pub fn charge(&mut self, size: usize) -> Parsed<()> {
        charge(&mut self.bytes, size)
    }

    /// The columns of the last row.
    pub fn last(&mut self, selection: &Selection) -> Model {
        self.replayed(selection).map(|(_, cells)| cells.last()).collect()
    }

    /// Adds a row with the columns of an earlier one.
    pub fn repeat(&mut self, selection: &Selection, model: &Model) -> Parsed<()> {
        let row = self.count;
        self.count += 1;
        self.replayed(selection).zip(model).try_for_each(|((_, cells), added)| cells.repeat(row, added))
    }

    /// Adds a row, and evaluates its columns.
    pub fn fill<'t>(
        &mut self,
        selection: &'t Selection,
        evaluator: &mut Evaluator<'t>,
        record: Node,
    ) -> Parsed<()> {
        let row = self.count;
        self.count += 1;
        evaluator.columns.clear();
        evaluator.columns.push(Value::Nodes(Nodes::one(record)));
        let plain = self.plain(selection);
        for (at, (column, cells)) in selection.columns.iter().zip(&mut self.columns).enumerate() {
            let is_replayed = plain.is_none_or(|plain| !plain.covers(at));
            // Another may still be a variable.
            let is_read = is_replayed || plain.is_some_and(Plain::has_probes);
            let value = is_read.then(|| evaluator.eval(&column.code, Focus::on(record)));
            if let Some(value) = value.as_ref().filter(|_| is_replayed) {
                cells.add(row, value, evaluator.view)?;
            }
            evaluator.columns.push(value.unwrap_or(Value::Boolean(false)));
        }
        let mut pairs = selection.pairs.iter().zip(&mut self.pairs).filter(|_| !self.trusts_plain);
        pairs.try_for_each(|(pairs, cells)| cells.add_row(pairs, evaluator, record, row))
    }
}

/// Makes a row of the fields of `record`, and gives its size if it is an element.
pub fn shred_record(shredder: &mut Shredder, view: View, record: Node) -> Parsed<usize> {
    if let Some((written, (text, dtd))) = view.written(record) {
        return shredder.push_element(text, written.at, &written.scope, dtd);
    }
    let label = view.label(record);
    let key = (view.entry(record).kind == Kind::Attribute).then(|| {
        let namespace = (!label.namespace.is_empty()).then(|| (*label.namespace).into());
        Key { attribute: true, local: (*label.local).into(), namespace }
    });
    shredder.push_leaf(key.as_ref(), view.value(record));
    Ok(0)
}
