//! Records and columns whose XPaths stay within a unit, or within an ancestor near it.
//!
//! They are answered from the columns of a shredder that has read those elements whole, so no tree is built.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::batch::{self, Batch, Item, Needs};
use super::xpaths::Tails;
use crate::shred::{Found, Sighting};
use crate::xml::dtd::Dtd;
use crate::xml::scope::Scope;
use crate::xpath::code::Code;

pub struct Nearby {
    /// One for each alternative of the record; none if the units are the records.
    within: Vec<Within>,
    columns: Vec<Code>,
    /// Each record is told its XPath.
    locates: bool,
    /// The local names of the elements whose places it needs.
    pub sought: Vec<Box<str>>,
}

/// How the records are found from a unit.
pub struct Within {
    /// The unit's local name, if only one will do.
    pub name: Option<Box<str>>,
    /// `None` if it may be at any depth, and so inside a unit too.
    pub depth: Option<usize>,
    pub predicates: Vec<Code>,
    pub path: Code,
}

/// The records in a stretch of text, with what their columns select.
#[derive(Debug)]
pub struct Harvest {
    pub records: Vec<Reaped>,
    /// For each record and column, its cells. Siblings may share theirs.
    pub(super) spans: Vec<Range<usize>>,
    pub(super) cells: Vec<Cell>,
    pub(super) text: Vec<u8>,
    pub(super) dtd: Arc<Dtd>,
    /// One for each record, if rows are told their XPath.
    pub(super) tails: Tails,
    /// What is in force around the elements of each spelling that it refers to.
    outers: HashMap<u32, Scope>,
}

#[derive(Debug)]
pub struct Reaped {
    pub at: usize,
    pub spelling: u32,
    /// So many of the next elements on its path are the next records.
    pub leads: u32,
    /// How many were added before it.
    pub index: usize,
}

#[derive(Debug)]
pub(super) enum Cell {
    Text(Range<usize>),
    Element(Sighting),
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
        for (at, Within { name, depth, predicates, path }) in within.iter().enumerate() {
            // A unit's name must tell which alternative it is for, and whether there is another inside it.
            let is_apart =
                |other: &Within| other.depth == *depth && other.name.is_some() && other.name != *name;
            let is_clear = match (name, depth) {
                (Some(_), Some(_)) => within[..at].iter().all(is_apart),
                (None, None) => false,
                _ => within.len() == 1,
            };
            is_clear.then_some(())?;
            predicates.iter().chain([path]).try_for_each(|code| needs.other(code))?;
        }
        Some(Self { within, columns, locates, sought: needs.sought })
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
        let is_own = |within: &&Within| within.name.as_deref().is_none_or(|name| name == local);
        if let Some(Within { predicates, path, .. }) = self.within.iter().find(is_own) {
            records = batch.select(found, records, predicates, path)?;
        }
        batch.evaluate(&records, self.columns.iter().map(Some))?;
        if self.locates {
            for alike in records.chunk_by(|a, b| a.path == b.path) {
                harvest.tails.add(batch.found(alike[0]), alike.iter().map(|record| record.occurrence))?;
                batch.affords(harvest.tails.size() / 16)?;
            }
        }
        harvest.records.reserve(records.len());
        for (row, (record, leads)) in with_leads(&records).enumerate() {
            harvest.add_record(batch.found(record), record.occurrence, leads)?;
            for column in 0..self.columns.len() {
                let (first, above) =
                    (harvest.cells.len(), harvest.spans.len().wrapping_sub(self.columns.len()));
                if batch.repeats(column, row) {
                    harvest.spans.extend_from_within(above..=above);
                } else {
                    batch.cells(column, row, |cell| harvest.add_cell(cell))?;
                    harvest.spans.push(first..harvest.cells.len());
                    // Rows that select overlapping sets could fill any memory.
                    batch.affords((harvest.cells.len() + harvest.text.len() / 16) / self.columns.len())?;
                }
            }
        }
        Some(())
    }
}

/// Each of `records`, with its [`Reaped::leads`].
fn with_leads(records: &[Item]) -> impl Iterator<Item = (Item, u32)> {
    let streaks = records.chunk_by(|a, b| a.path == b.path && a.occurrence + 1 == b.occurrence);
    streaks.flat_map(|streak| streak.iter().copied().zip((0..streak.len() as u32).rev()))
}

impl Harvest {
    pub fn new(top: Found, dtd: &Arc<Dtd>) -> Self {
        let (dtd, tails, outers) = (Arc::clone(dtd), Tails::new(top), HashMap::default());
        Self {
            records: Vec::new(),
            spans: Vec::new(),
            cells: Vec::new(),
            text: Vec::new(),
            dtd,
            tails,
            outers,
        }
    }

    /// What is in force around a record or a cell.
    pub(super) fn outer(&self, spelling: u32) -> &Scope {
        &self.outers[&spelling]
    }

    #[inline]
    fn sighting(&mut self, found: Found, occurrence: u32) -> Option<Sighting> {
        let sighting = found.sighting(occurrence)?;
        if self.records.last().is_none_or(|last| last.spelling != sighting.spelling) {
            let outer = || found.spelling(sighting.spelling).outer().clone();
            self.outers.entry(sighting.spelling).or_insert_with(outer);
        }
        Some(sighting)
    }

    /// Adds records that have no columns.
    pub fn add_records(&mut self, found: Found, occurrences: &[u32]) -> Option<()> {
        let records: Vec<_> = occurrences.iter().map(|&occurrence| Item::new(found, occurrence)).collect();
        with_leads(&records).try_for_each(|(record, leads)| self.add_record(found, record.occurrence, leads))
    }

    #[inline]
    fn add_record(&mut self, found: Found, occurrence: u32, leads: u32) -> Option<()> {
        let Sighting { at, spelling } = self.sighting(found, occurrence)?;
        self.records.push(Reaped { at: at as usize, spelling, leads, index: self.records.len() });
        Some(())
    }

    fn add_cell(&mut self, cell: batch::Cell) -> Option<()> {
        let cell = match cell {
            batch::Cell::Element(found, occurrence) => Cell::Element(self.sighting(found, occurrence)?),
            batch::Cell::Text(text) => {
                self.text.extend_from_slice(&text);
                Cell::Text(self.text.len() - text.len()..self.text.len())
            }
        };
        self.cells.push(cell);
        Some(())
    }
}
