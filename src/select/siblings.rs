//! Remembers the columns of earlier children of one parent, for later ones that are sure to have the same.

use super::plan::Selection;
use super::rows::{Model, Rows};
use crate::shred::Shredder;

pub struct Siblings {
    /// Rows may have the columns of an earlier sibling.
    pub may_agree: bool,
    /// The first row of the piece, and the class of each from there on. Without those, all are in one class.
    classes: (u32, Vec<u32>),
    /// Changes whenever the parent may have.
    parent: u64,
    /// For each class, the parent of its last row that was evaluated, and that row's columns.
    models: Vec<(u64, Model)>,
}

impl Siblings {
    /// For the piece whose rows `shredder` has read last.
    pub fn new(selection: &Selection, rows: &Rows, shredder: &Shredder) -> Self {
        let (may_agree, classes) = match rows.plain(selection) {
            Some(plain) if plain.has_probes() && !selection.only_nearby => {
                plain.classify(shredder.found(), rows.count).map_or((false, Vec::new()), |all| (true, all))
            }
            plain => (selection.siblings_agree || plain.is_some_and(|plain| !plain.has_probes()), Vec::new()),
        };
        Self { may_agree, classes: (rows.count, classes), parent: 1, models: Vec::new() }
    }

    pub fn forget(&mut self) {
        self.parent += 1;
    }

    fn class(&self, row: u32) -> usize {
        let (first, all) = &self.classes;
        all.get((row - first) as usize).map_or(0, |&class| class as usize)
    }

    /// The columns of `row`, if they are known.
    #[inline]
    pub fn model(&self, row: u32) -> Option<&Model> {
        self.models.get(self.class(row)).filter(|(parent, _)| *parent == self.parent).map(|(_, model)| model)
    }

    pub fn remember(&mut self, row: u32, model: Model) {
        let class = self.class(row);
        self.models.resize_with(self.models.len().max(class + 1), Default::default);
        self.models[class] = (self.parent, model);
    }
}
