//! Small elements that hold records, and records that their own fields select.
//!
//! Walking those tag by tag is slow. The skipper reads them whole instead, and notes where the records' names
//! stand; the records are then read from there. A stretch that is unusual in any way is left for the walk.

use bytes::Bytes;
use smallvec::SmallVec;

use super::context::Frame;
use super::element::{Reading, STRIDE, Target};
use super::judge::{Judge, Roles};
use super::outline::local_of;
use super::piece::{Setup, Table};
use super::walk::Walk;
use crate::limits::FREE_RECORD_EXPANSION;
use crate::select::{Event, Harvest, Nearby, Selector};
use crate::shred::{ANY_NAME, Bounds, Found, Shredder};
use crate::xml::decoder::Decoder;
use crate::xml::fault::{Fault, Parsed};

// Costs, as the bytes that the skipper reads in the same time.
const ELEMENT_WALKED: usize = 400;
const RECORD_REPLAYED: usize = 1200;
const ATTEMPT: usize = 1500;
const FIRST_CREDIT: usize = 32 << 10;

/// What is known of reaping the elements at one place in one parent.
pub struct Reaping {
    /// What it has saved so far, or nothing once it has cost more.
    credit: usize,
    roles: Roles,
}

impl Setup {
    /// The names that the skipper is to note; `None` if nothing can be reaped.
    pub(super) fn sought(&self) -> Option<Vec<Box<str>>> {
        (self.reaps && !self.surveying).then_some(())?;
        let nearby = self.selections().filter_map(|(_, selection)| selection.nearby.as_ref());
        let nearby = nearby.flat_map(|nearby| &nearby.needs.sought).cloned();
        Some(self.pattern.last_names().map(|name| name.unwrap_or(ANY_NAME).into()).chain(nearby).collect())
    }

    /// For each table, what is to answer its XPaths if its rows are replayed. `None` if only a tree can.
    fn nearby<'s>(&'s self, selectors: &[Option<Selector>]) -> Option<SmallVec<[Option<&'s Nearby>; 4]>> {
        let of = |(table, selector): (&'s Table, &Option<Selector>)| match &table.selection {
            Some(selection) if selector.as_ref().is_some_and(Selector::replays) => {
                selection.nearby.as_ref().map(Some)
            }
            _ => Some(None),
        };
        self.tables.iter().zip(selectors).map(of).collect()
    }
}

impl Walk<'_, '_> {
    /// Reads the element at `at`, which may hold records, and those like it that follow. `None` if it is to be walked.
    pub(super) fn reap_around(
        &mut self,
        text: &Bytes,
        at: usize,
        own: &Frame,
        place: usize,
    ) -> Parsed<Option<usize>> {
        let depth = self.walked.end.depth();
        // Whether a plan that only reaps will do must not depend on the cuts, or on what else they hold.
        let (must, may) = (self.walker.setup.only_nearby(), self.walker.patience > 0);
        let is_due = if must { depth == 1 } else { may };
        if !(is_due && self.can_reap(place, must)) {
            return Ok(None);
        }
        let doomed = self.doomed.range(at..).next().map_or(usize::MAX, |(&doomed, _)| doomed);
        let end = text.len().min(doomed).min(if must { usize::MAX } else { at + STRIDE + STRIDE / 2 });
        // What lies past a limit must not count.
        let most = if self.walker.limit.rows < u32::MAX as usize { 1 } else { usize::MAX };
        let (of_tag, booked) = (self.decoder.settle(), self.booked());
        let outer = &self.walked.end.innermost().scope;
        let target = Target::skipped(&own.name, place, self.walker.tools.skipper.entry(&own.name, outer));
        let run = self.run_checked(text, &target, Reading { span: at..end, most, vouched: true });
        self.walker.tools.skipper.truncate(run.rows);
        let is_modest = self.walked.expanded - booked.expanded <= FREE_RECORD_EXPANSION;
        let reaped = (run.rows > 0 && is_modest).then(|| self.reap(text, place, run.bytes)).flatten();
        self.walker.tools.skipper.truncate(0);
        if let Some(records) = reaped {
            self.tally(place, &own.name, records, run.rows, run.bytes);
            return Ok(Some(run.end.unwrap_or(run.last)));
        }
        self.unbook(booked);
        self.decoder.restore(of_tag);
        self.construct = at;
        let is_cut_short = run.rows == 0 && run.end == Err(Fault::Incomplete);
        if must {
            return match run.rows {
                0 if is_cut_short && end == text.len() && !self.piece.last => Err(Fault::Incomplete),
                0 => self.walk_child(at).map(|()| None),
                _ => Err(self.stray(at)),
            };
        }
        let wasted = match run.end {
            Err(Fault::Invalid(invalid)) if run.rows == 0 => invalid.at.saturating_sub(at),
            _ if is_cut_short => end - at,
            _ => run.bytes,
        };
        self.walker.patience = self.walker.patience.saturating_sub(wasted);
        self.charge(place, 0, ATTEMPT + wasted);
        Ok(None)
    }

    /// Takes the rows of the units that the skipper holds, if their own fields tell.
    pub(super) fn reap_units(&mut self, text: &Bytes, place: usize) -> Option<()> {
        let is_in_text = self.walker.tools.skipper.is_reading(text) && self.walked.log.is_some();
        (is_in_text && self.can_reap(place, false)).then_some(())?;
        self.reap(text, place, 0).map(drop).or_else(|| {
            self.charge(place, 0, usize::MAX);
            None
        })
    }

    fn can_reap(&mut self, place: usize, must: bool) -> bool {
        let is_possible = self.walker.tools.skipper.seeks()
            && self.copied_from.is_none()
            && self.walked_child.is_none()
            && self.walker.setup.nearby(&self.walker.tools.selectors).is_some()
            && self.walked.end.depth() > 0;
        let (known, parent) = (&mut self.walker.notes[place].reaping, self.walked.end.innermost());
        if !is_possible || (!must && known.as_ref().is_some_and(|known| known.credit == 0)) {
            return false;
        }
        if known.as_ref().is_none_or(|known| known.roles.parent != *parent) {
            let credit = known.as_ref().map_or(FIRST_CREDIT, |known| known.credit);
            *known = Some(Reaping { credit, roles: Roles::new(parent) });
        }
        true
    }

    fn charge(&mut self, place: usize, saved: usize, cost: usize) {
        if let Some(Reaping { credit, .. }) = &mut self.walker.notes[place].reaping {
            *credit = (*credit + saved).saturating_sub(cost);
        }
    }

    /// Makes rows of the records in what the skipper holds, which is `size` bytes of the elements at `place`.
    /// Says how many of those elements are records or units.
    fn reap(&mut self, text: &Bytes, place: usize, size: usize) -> Option<usize> {
        let (walker, root) = (&mut *self.walker, self.walked.end.frames[1].scope.clone());
        let (setup, tools, limit) = (walker.setup, &mut *walker.tools, walker.limit);
        // What is outside the records is reported only if no XPath reads it.
        let tallies = setup.selections().all(|(_, selection)| selection.reads_only_records());
        let nearby = setup.nearby(&tools.selectors)?;
        let mut judge = Judge {
            pattern: &setup.pattern,
            root_default: root.uri("").unwrap_or_default(),
            roles: &mut walker.notes[place].reaping.as_mut()?.roles,
            nearby: &nearby,
            tallies,
        };
        let around: Vec<_> = self.walked.end.frames.iter().map(|frame| local_of(&frame.name)).collect();
        let top = tools.skipper.found();
        let empty =
            |own: &Option<&Nearby>| Harvest::new(top, &self.decoder.dtd, own.is_some_and(|own| own.locates));
        let mut harvests: Vec<_> = nearby.iter().map(empty).collect();
        let census = judge.gather(top, &around, &mut harvests)?;
        // What lies past a limit must not be tallied, and tables share it in document order.
        let counted = || (0..setup.tables.len()).filter(move |&table| limit.counts(table));
        let is_within = counted().map(|table| harvests[table].records.len()).sum::<usize>() < limit.rows;
        (is_within || (!tallies && counted().count() == 1)).then_some(())?;
        let before: Vec<_> = tools.shredders.iter().map(Shredder::rows).collect();
        for (table, harvest) in harvests.iter_mut().enumerate() {
            harvest.put_in_order(if setup.shreds(table) && limit.counts(table) {
                limit.rows
            } else {
                usize::MAX
            });
            let shredder = &mut tools.shredders[table];
            if setup.shreds(table)
                && shred(harvest, table, top, &mut judge, text, &mut self.decoder, shredder).is_none()
            {
                tools.shredders.iter_mut().zip(before).for_each(|(shredder, rows)| shredder.truncate(rows));
                return None;
            }
        }
        walker.limit.rows -=
            counted().map(|table| tools.shredders[table].rows() - before[table]).sum::<usize>();
        if let (None, Some(first)) = (&walker.outline.scope, census.first_candidate) {
            walker.outline.scope = Some(top.spelling(first.spelling).scope().clone());
        }
        if tallies {
            walker.outline.take_in(place, top, &mut |found| judge.fate(found, &census));
        }
        let records = census.matches(top);
        self.charge(place, census.walked * ELEMENT_WALKED + census.units * RECORD_REPLAYED, size + ATTEMPT);
        self.log(|| Event::Harvests(harvests.into()));
        Some(records)
    }
}

/// Reads each record of a harvest from `top` into the shredder of its `table`.
fn shred(
    harvest: &Harvest,
    table: usize,
    top: Found,
    judge: &mut Judge,
    text: &Bytes,
    decoder: &mut Decoder,
    shredder: &mut Shredder,
) -> Option<()> {
    let mut left = &harvest.records[..];
    while let [next, ..] = left {
        let spelt = top.spelling(next.spelling);
        shredder.read_from(text, &decoder.dtd);
        let entry = judge.role(spelt).entry(table)?;
        let entry = entry.get_or_insert_with(|| shredder.entry(spelt.qualified(), spelt.outer()));
        let bounds = Bounds { depth: 0, horizon: usize::MAX, rows: 1 + next.leads as usize, vouched: true };
        let run = shredder.run(decoder, text, next.at, *entry, bounds);
        // The skipper has been charged for it.
        decoder.settle();
        run.end.ok()?;
        left = &left[run.rows..];
    }
    Some(())
}
