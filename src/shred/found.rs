//! A look at the rows that a shredder holds, without taking them.

use std::ops::Range;

use super::Shredder;
use super::paths::{Path, ROOT};
use super::spellings::Spelling;
use crate::xml::name::{Key, XMLNS_NAMESPACE};
use crate::xml::scope::Scope;
use crate::xml::syntax::skip_space;

/// The occurrences of one path.
#[derive(Clone, Copy)]
pub struct Found<'s> {
    shredder: &'s Shredder,
    path: &'s Path,
}

/// Where an element with a sought name starts, and how it is spelled.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub at: u32,
    pub spelling: u32,
}

/// An element's name as written, under one lineage and in one scope.
#[derive(Clone, Copy)]
pub struct Spelt<'s> {
    all: &'s [Spelling],
    /// Greater than its parent's, and valid until the chunk ends.
    pub id: u32,
}

impl Shredder {
    /// Has the elements with these local names noted. To be called before any row is added.
    pub fn seek(&mut self, names: Vec<Box<str>>) {
        self.spellings.sought = names;
    }

    pub fn seeks(&self) -> bool {
        !self.spellings.sought.is_empty()
    }

    /// It must hold a row.
    pub fn found(&self) -> Found<'_> {
        Found { shredder: self, path: &self.paths.all[ROOT as usize] }
    }
}

impl<'s> Found<'s> {
    pub fn count(self) -> u64 {
        self.path.count().into()
    }

    /// Some parent has two.
    pub fn repeats(self) -> bool {
        self.path.repeats()
    }

    pub fn key(self) -> &'s Key {
        &self.path.key
    }

    pub fn spelling(self, id: u32) -> Spelt<'s> {
        Spelt { all: &self.shredder.spellings.all, id }
    }

    pub fn first_spelling(self) -> Spelt<'s> {
        self.spelling(self.path.first.0)
    }

    /// One for each occurrence if its name is sought, and else none.
    pub fn sightings(self) -> &'s [Sighting] {
        &self.path.sightings
    }

    /// It has a prefix, for another namespace than its parent's.
    pub fn is_foreign(self) -> bool {
        self.key().namespace.is_some() && self.first_spelling().qualified().len() > self.key().local.len()
    }

    pub fn has_text(self) -> bool {
        skip_space(&self.path.bytes, 0) < self.path.bytes.len()
    }

    /// `None` if the occurrence has children.
    pub fn leaf_text(self, occurrence: u32) -> Option<&'s [u8]> {
        let nested = self.path.nested.binary_search_by_key(&occurrence, |nested| nested.occurrence);
        nested.is_err().then(|| self.path.text(occurrence as usize))
    }

    pub fn has_attributes(self) -> bool {
        self.below()
            .map(Self::key)
            .any(|key| key.attribute && key.namespace.as_deref() != Some(XMLNS_NAMESPACE))
    }

    pub fn parent(self) -> Option<Self> {
        let all = &self.shredder.paths.all;
        (!std::ptr::eq(self.path, &all[ROOT as usize]))
            .then(|| Self { path: &all[self.path.parent as usize], ..self })
    }

    /// Its attributes and children.
    pub fn below(self) -> impl Iterator<Item = Self> {
        self.path.used.iter().map(move |&id| Self { path: &self.shredder.paths.all[id as usize], ..self })
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.below().filter(|found| !found.key().attribute)
    }

    /// The parent's occurrence that holds this one.
    pub fn owner(self, occurrence: u32) -> u32 {
        self.path.owner(occurrence).unwrap_or_default()
    }

    /// The occurrences in the parent's `owners`. They are looked for from `next` on, which is moved past them.
    pub fn owned_by(self, owners: &Range<u32>, next: &mut u32) -> Range<u32> {
        let mut first_from = |owner: u32| {
            while self.path.owner(*next).is_some_and(|own| own < owner) {
                *next += 1;
            }
            *next
        };
        first_from(owners.start)..first_from(owners.end)
    }
}

impl<'s> Spelt<'s> {
    fn own(self) -> &'s Spelling {
        &self.all[self.id as usize]
    }

    pub fn qualified(self) -> &'s str {
        &self.own().qualified
    }

    pub fn local(self) -> &'s str {
        &self.own().local
    }

    /// What is in force inside it.
    pub fn scope(self) -> &'s Scope {
        &self.own().scope
    }

    /// What is in force around it.
    pub fn outer(self) -> &'s Scope {
        &self.all[self.own().parent as usize].scope
    }

    /// `None` for a row's.
    pub fn parent(self) -> Option<Self> {
        (self.own().ancestors > 0).then(|| Self { id: self.own().parent, ..self })
    }
}
