//! Evaluates an XPath for many rows at once, over the columns that a shredder holds, so that no tree is built.
//!
//! `None` always means that the columns do not tell, or that the work would outgrow them. The caller then
//! goes the general way.

mod items;
mod needs;
mod predicates;
mod scalars;
mod steps;

use std::borrow::Cow;
use std::iter::repeat_n;

pub use items::Item;
use items::Sets;
pub use needs::Needs;

use crate::shred::Found;
use crate::xpath::Type;
use crate::xpath::code::Code;
use crate::xpath::value::Value;

// UTF-8 has neither byte.
const END_OF_NODE: u8 = 0xFE;
const END_OF_VALUE: u8 = 0xFF;

pub struct Batch<'s> {
    top: Found<'s>,
    /// The local names of the elements that are open around the shredder's rows.
    around: &'s [&'s str],
    /// Those that were evaluated last, and their columns.
    rows: Vec<Item>,
    columns: Vec<Values<'s>>,
    /// About the bytes that the shredder holds.
    budget: usize,
}

/// One for each row.
enum Values<'s> {
    Nodes(Sets),
    Scalars(Vec<Value<'s>>),
}

/// One occurrence in a column.
pub enum Cell<'s> {
    Text(Cow<'s, [u8]>),
    /// This occurrence, which must be shredded anew.
    Element(Found<'s>, u32),
}

/// Context nodes. Each has a position and a size in `places`, or else all have 1 and 1.
#[derive(Clone, Copy)]
struct Foci<'f> {
    items: &'f [Item],
    places: &'f [(u32, u32)],
    /// For each, the row whose columns it reads. If it is empty, they are the rows or read none.
    rows: &'f [u32],
}

impl<'f> Foci<'f> {
    fn on(items: &'f [Item]) -> Self {
        Self { items, places: &[], rows: &[] }
    }

    /// Whether `code` gives each focus itself.
    fn are(self, code: &Code) -> bool {
        *code == Code::Context || (self.rows.is_empty() && matches!(code, Code::Column(0, _)))
    }

    fn rows(self) -> impl Iterator<Item = usize> {
        (0..self.items.len()).map(move |at| self.rows.get(at).map_or(at, |&row| row as usize))
    }
}

impl<'s> Batch<'s> {
    pub fn new(top: Found<'s>, around: &'s [&'s str]) -> Self {
        Self { top, around, rows: Vec::new(), columns: Vec::new(), budget: top.weight() + 4096 }
    }

    /// Whether a list of so many `nodes`, or work to match, is in proportion to the input.
    #[inline]
    pub fn affords(&self, nodes: usize) -> Option<()> {
        (nodes <= self.budget).then_some(())
    }

    /// The nodes that `path` leads to from those `units` that pass `predicates`. They are occurrences of `found`.
    pub fn select(
        &self,
        found: Found,
        units: Vec<Item>,
        predicates: &'s [Code],
        path: &'s Code,
    ) -> Option<Vec<Item>> {
        let units = match predicates.iter().any(Code::is_positional) {
            true => found.has_all_siblings().then(|| Sets::by_parent(found, units))?,
            false => Sets::each(units),
        };
        let kept = self.filter(units, predicates, false, Foci::on(&[]))?.items;
        if *path == Code::Context {
            return Some(kept);
        }
        let sets = self.nodes(path, Foci::on(&kept))?;
        Some(sets.iter().flatten().copied().collect())
    }

    /// Evaluates `columns` in order, each a variable for those after it. [`Needs`] has accepted them.
    /// A column that is left out must not be read.
    pub fn evaluate(&mut self, rows: &[Item], columns: impl Iterator<Item = Option<&'s Code>>) -> Option<()> {
        self.evaluate_at(Foci::on(rows), columns)
    }

    /// The same for the items of a `list` as rows, each with its position.
    pub fn evaluate_items(
        &mut self,
        list: Found,
        columns: impl Iterator<Item = Option<&'s Code>>,
    ) -> Option<()> {
        let lists = Sets::by_parent(list, Item::all(list));
        let places: Vec<_> =
            lists.iter().flat_map(|own| (1..).zip(repeat_n(own.len() as u32, own.len()))).collect();
        self.evaluate_at(Foci { places: &places, ..Foci::on(&lists.items) }, columns)
    }

    fn evaluate_at(&mut self, rows: Foci, columns: impl Iterator<Item = Option<&'s Code>>) -> Option<()> {
        self.columns.clear();
        self.rows = rows.items.to_vec();
        for code in columns {
            let values = match code {
                None => Values::Scalars(Vec::new()),
                Some(code) if code.result() == Type::Nodes => Values::Nodes(self.nodes(code, rows)?),
                Some(code) => Values::Scalars(self.scalars(code, rows)?),
            };
            self.columns.push(values);
        }
        Some(())
    }

    /// Whether `row` is sure to have the cells of the row before.
    pub fn repeats(&self, column: usize, row: usize) -> bool {
        matches!(&self.columns[column], Values::Nodes(sets) if row > 0 && sets.spans[row] == sets.spans[row - 1])
    }

    #[inline]
    pub fn cells<'b>(
        &'b self,
        column: usize,
        row: usize,
        mut add: impl FnMut(Cell<'b>) -> Option<()>,
    ) -> Option<()> {
        match &self.columns[column] {
            Values::Scalars(values) => values[row].as_cell().map_or(Some(()), |text| add(Cell::Text(text))),
            Values::Nodes(sets) => sets.get(row).iter().try_for_each(|&item| {
                let found = self.found(item);
                add(match item.is_text || found.below().next().is_none() {
                    true => Cell::Text(self.text(item)?.into()),
                    false => Cell::Element(found, item.occurrence),
                })
            }),
        }
    }

    /// Numbers the rows from 0 by their values in the columns from `first` on. Nodes count by their text.
    pub fn classify(&self, first: usize) -> Option<Vec<u32>> {
        let (mut known, mut joined) = (foldhash::HashMap::<Box<[u8]>, u32>::default(), Vec::new());
        let mut classes = Vec::with_capacity(self.rows.len());
        for row in 0..self.rows.len() {
            let key = match &self.columns[first..] {
                [Values::Nodes(sets)] if let &[only] = sets.get(row) => self.text(only)?,
                all => self.join_values(all, row, &mut joined).map(|()| &joined)?,
            };
            let new = known.len() as u32;
            classes.push(known.get(key).copied().unwrap_or_else(|| *known.entry(key.into()).or_insert(new)));
        }
        Some(classes)
    }

    /// Writes what `row` has in `columns` so that other values give other bytes, and no text gives those.
    fn join_values(&self, columns: &[Values], row: usize, joined: &mut Vec<u8>) -> Option<()> {
        joined.clear();
        for values in columns {
            match values {
                Values::Scalars(all) if let Value::Number(own) = all[row] => joined.extend(own.to_le_bytes()),
                Values::Scalars(all) => joined.extend_from_slice(&all[row].as_cell()?),
                Values::Nodes(sets) => {
                    for &item in sets.get(row) {
                        joined.extend_from_slice(self.text(item)?);
                        joined.push(END_OF_NODE);
                    }
                }
            }
            joined.push(END_OF_VALUE);
        }
        Some(())
    }

    #[inline]
    fn text(&self, leaf: Item) -> Option<&'s [u8]> {
        self.found(leaf).leaf_text(leaf.occurrence)
    }

    pub fn found(&self, item: Item) -> Found<'s> {
        self.top.other(item.path)
    }
}
