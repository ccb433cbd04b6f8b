//! Records and columns whose XPaths stay within a unit, or within an ancestor near it.
//!
//! They are answered from the columns of a shredder that has read those elements whole, so no tree is built.

use super::batch::{Batch, Item, Needs, passes};
use super::harvest::Harvest;
use crate::shred::Found;
use crate::xpath::code::{Code, Test};

pub struct Nearby {
    /// One for each alternative of the record; none if the units are the records.
    within: Vec<Within>,
    columns: Vec<Code>,
    /// Each record is told its XPath.
    pub locates: bool,
    /// The local names of the elements whose places it needs.
    pub sought: Vec<Box<str>>,
}

/// How the records are found from a unit.
pub struct Within {
    /// The unit's name.
    pub test: Test,
    /// `None` if it may be at any depth, and so inside a unit too.
    pub depth: Option<usize>,
    /// Each element of that name inside a unit is one too, and has records of its own.
    pub is_everywhere: bool,
    pub predicates: Vec<Code>,
    pub path: Code,
}

impl Within {
    /// Whether the occurrences of `found` have a unit's name; `None` if only some may.
    pub fn admits(&self, found: Found) -> Option<bool> {
        passes(found, &self.test)
    }
}

impl Nearby {
    /// `None` if a batch cannot evaluate some expression.
    pub fn new<'c>(
        within: Vec<Within>,
        columns: impl Iterator<Item = &'c Code>,
        locates: bool,
    ) -> Option<Self> {
        let mut needs = Needs::default();
        let columns = columns.map(|code| needs.column(code).map(|()| code.clone())).collect::<Option<_>>()?;
        for (at, Within { test, depth, is_everywhere, predicates, path }) in within.iter().enumerate() {
            // A unit's name must tell which alternative it is for, and whether there is another inside it.
            let is_apart = |other: &Within| {
                other.depth == *depth && other.test.local.is_some() && other.test.local != test.local
            };
            let is_clear = match (&test.local, depth) {
                (Some(_), Some(_)) => within[..at].iter().all(is_apart),
                (None, None) if !is_everywhere => false,
                _ => within.len() == 1,
            };
            is_clear.then_some(())?;
            predicates.iter().chain([path]).try_for_each(|code| needs.other(code))?;
        }
        Some(Self { within, columns, locates, sought: needs.sought })
    }

    /// The only alternative, if it [`Within::is_everywhere`].
    pub fn everywhere(&self) -> Option<&Within> {
        self.within.first().filter(|within| within.is_everywhere)
    }

    /// Whether a unit may hold another, which the walker does not look for.
    pub fn units_may_nest(&self) -> bool {
        self.within.iter().any(|within| within.depth.is_none())
    }

    /// Adds the records of the `units`, which are occurrences of `found`. `None` if the columns do not tell.
    pub fn reap<'s>(
        &'s self,
        batch: &mut Batch<'s>,
        found: Found,
        units: &[u32],
        harvest: &mut Harvest,
    ) -> Option<()> {
        let mut records: Vec<_> = units.iter().map(|&unit| Item::new(found, unit)).collect();
        let local = found.first_spelling().local();
        let is_own = |within: &&Within| within.test.local.as_deref().is_none_or(|name| name == local);
        if let Some(Within { predicates, path, .. }) = self.within.iter().find(is_own) {
            records = batch.select(found, records, predicates, path)?;
        }
        batch.evaluate(&records, self.columns.iter().map(Some))?;
        harvest.add_rows(batch, &records, self.columns.len())
    }
}
