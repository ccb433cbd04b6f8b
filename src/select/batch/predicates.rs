//! Keeps the nodes that pass predicates.

use std::iter::repeat_n;

use super::items::{Item, Sets};
use super::{Batch, Foci};
use crate::xpath::code::Code;
use crate::xpath::{Function, Type};

impl<'s> Batch<'s> {
    /// Each set is that of one of `foci`. Positions count from its last item if `reverse`.
    pub(super) fn filter(
        &self,
        mut sets: Sets,
        predicates: &'s [Code],
        reverse: bool,
        foci: Foci,
    ) -> Option<Sets> {
        for predicate in predicates {
            match predicate {
                Code::Number(position) if position.fract() == 0.0 => {
                    sets = pick(&sets, reverse, (*position as usize).wrapping_sub(1));
                }
                Code::Call(Function::Last, _) => sets = pick(&sets, !reverse, 0),
                _ if predicate.is_positional() || predicate.reads_columns() => {
                    sets = self.set_by_set(&sets, predicate, reverse, foci)?
                }
                _ => sets.retain(&self.scalars(predicate, Foci::on(&sets.items))?),
            }
        }
        Some(sets)
    }

    /// `sets`, which are those of `foci`, with no items shared; and the row of each item.
    pub(super) fn apart(&self, sets: &Sets, foci: Foci) -> Option<(Sets, Vec<u32>)> {
        self.affords(sets.iter().map(<[Item]>::len).sum::<usize>())?;
        let mut apart = Sets::with_room(sets.spans.len());
        for set in sets.iter() {
            let first = apart.items.len();
            apart.items.extend(set);
            apart.close(first);
        }
        let rows =
            sets.spans.iter().zip(foci.rows()).flat_map(|(span, row)| repeat_n(row as u32, span.len()));
        Some((apart, rows.collect()))
    }

    /// For a predicate whose verdict on a node depends on the set that it is in.
    fn set_by_set(&self, sets: &Sets, predicate: &'s Code, reverse: bool, foci: Foci) -> Option<Sets> {
        let ((mut apart, rows), mut places) = (self.apart(sets, foci)?, Vec::new());
        for size in sets.spans.iter().map(|span| span.len() as u32) {
            places.extend((0..size).map(|at| (if reverse { size - at } else { at + 1 }, size)));
        }
        let foci = Foci { items: &apart.items, places: &places, rows: &rows };
        let keeps = match predicate.result() {
            Type::Number => {
                let wanted = self.scalars::<f64>(predicate, foci)?.into_iter().zip(&places);
                wanted.map(|(wanted, &(position, _))| wanted == f64::from(position)).collect()
            }
            _ => self.scalars(predicate, foci)?,
        };
        apart.retain(&keeps);
        Some(apart)
    }
}

/// The item at `index` of each set, counted `from_the_end` or not.
fn pick(sets: &Sets, from_the_end: bool, index: usize) -> Sets {
    let mut picked = Sets::with_room(sets.spans.len());
    for set in sets.iter() {
        let item = if from_the_end { set.iter().nth_back(index) } else { set.get(index) };
        match item {
            Some(_)
                if picked.items.last() == item
                    && picked.spans.last().is_some_and(|last| !last.is_empty()) =>
            {
                picked.repeat_last();
            }
            _ => picked.push(item.copied()),
        }
    }
    picked
}
