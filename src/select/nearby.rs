//! Records and columns whose XPaths stay within a unit, or within an ancestor near it.
//!
//! They are answered from the columns of a shredder that has read those elements whole, so no tree is built.

use super::batch::{Batch, Item, Needs};
use super::harvest::Harvest;
use crate::shred::Found;
use crate::xpath::code::Code;

pub struct Nearby {
    /// One for each alternative of the record; none if the units are the records.
    within: Vec<Within>,
    columns: Vec<Code>,
    /// See [`Within::nests`].
    pub nests: bool,
    /// Each record is told its XPath.
    pub locates: bool,
    pub needs: Needs,
}

/// How the records are found from a unit.
pub struct Within {
    /// The unit's local name, if only one will do.
    pub name: Option<Box<str>>,
    /// `None` if it may be at any depth, and so inside a unit too.
    pub depth: Option<usize>,
    /// The records of a unit inside another are rows too, and are not that one's as well.
    pub nests: bool,
    pub predicates: Vec<Code>,
    pub path: Code,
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
        for (at, Within { name, depth, predicates, path, .. }) in within.iter().enumerate() {
            // A unit's name must tell which alternative it is for.
            let is_apart =
                |other: &Within| other.depth == *depth && other.name.is_some() && other.name != *name;
            let is_clear =
                within.len() == 1 || (name.is_some() && depth.is_some() && within[..at].iter().all(is_apart));
            is_clear.then_some(())?;
            predicates.iter().chain([path]).try_for_each(|code| needs.other(code))?;
            // Positions are counted in the unit's parent.
            needs.height = needs.height.max(predicates.iter().any(Code::is_positional).into());
        }
        let nests = within.iter().all(|within| within.nests);
        Some(Self { within, columns, nests, locates, needs })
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
        let is_own = |within: &&Within| within.name.as_deref().is_none_or(|name| name == local);
        if let Some(Within { predicates, path, .. }) = self.within.iter().find(is_own) {
            records = batch.select(found, records, predicates, path)?;
        }
        batch.evaluate(&records, self.columns.iter().map(Some))?;
        harvest.add_rows(batch, &records, self.columns.len())
    }
}
