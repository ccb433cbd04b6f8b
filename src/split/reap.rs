//! Small elements that hold records, and records that their own fields select.
//!
//! Walking those tag by tag is slow. The skipper reads them whole instead, and notes where the records' names
//! stand; the records are then read from there. A stretch that is unusual in any way is left for the walk.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::context::Frame;
use super::element::{Reading, STRIDE, Target};
use super::names::Surroundings;
use super::outline::local_of;
use super::passage::Fate;
use super::pattern::{Pattern, State};
use super::piece::Setup;
use super::walk::Walk;
use crate::limits::FREE_RECORD_EXPANSION;
use crate::select::{Event, Harvest, Nearby};
use crate::shred::{ANY_NAME, Bounds, Entry, Found, Spelt};
use crate::xml::decoder::Decoder;
use crate::xml::fault::{Fault, Parsed};
use crate::xml::scope::Scope;
use crate::xml::tag::StartTag;

// Costs, as the bytes that the skipper reads in the same time.
const ELEMENT_WALKED: usize = 400;
const RECORD_REPLAYED: usize = 1200;
const ATTEMPT: usize = 1500;
const FIRST_CREDIT: usize = 32 << 10;

/// What is known of reaping the elements at one place in one parent.
pub struct Reaping {
    parent: Frame,
    /// What it has saved so far, or nothing once it has cost more.
    credit: usize,
    /// By the skipper's spellings.
    roles: Vec<Option<Role>>,
}

/// What the pattern says of a spelling.
#[derive(Clone)]
struct Role {
    inside: State,
    is_record: bool,
    in_record: bool,
    /// Its name and those above it decide all that.
    is_sure: bool,
    /// How the table's shredder knows it.
    entry: Option<Entry>,
}

/// Works out the roles in one stretch.
struct Judge<'j> {
    pattern: &'j Pattern,
    root_default: &'j str,
    /// The local names of the open elements.
    around: Vec<&'j str>,
    reaping: &'j mut Reaping,
    /// Roles below the top leave the last step's predicates to [`Pattern::sift`].
    sifts: bool,
    /// By path, how many records there are.
    records: HashMap<u32, u64>,
}

impl Setup {
    /// The names that the skipper is to note; `None` if nothing can be reaped.
    pub(super) fn sought(&self) -> Option<Vec<Box<str>>> {
        (self.reaps && !self.surveying).then_some(())?;
        let nearby = self.nearby().into_iter().flat_map(|nearby| &nearby.sought).cloned();
        Some(self.pattern.last_names().map(|name| name.unwrap_or(ANY_NAME).into()).chain(nearby).collect())
    }

    fn nearby(&self) -> Option<&Nearby> {
        self.tables.first()?.selection.as_ref()?.nearby.as_ref()
    }

    /// Whether every record must be reaped, each from a child of the root.
    pub fn only_reaps(&self) -> bool {
        self.selections().any(|(_, selection)| selection.only_nearby)
    }
}

/// What a walk that may only reap reports when it cannot. The run then starts over with another plan.
pub fn strayed(at: usize) -> Fault {
    Fault::invalid(at, "the XPaths need more than the root's child around this record")
        .advise("name the record's ancestors in --record, as in page/revision")
}

impl Walk<'_, '_> {
    /// Reads the element at `at`, which is no record, and those like it that follow. `None` if it is to be entered.
    pub(super) fn reap_around(
        &mut self,
        text: &Bytes,
        at: usize,
        own: &Frame,
        place: usize,
        by_name: bool,
    ) -> Parsed<Option<usize>> {
        let depth = self.walked.end.depth();
        // Whether a plan that only reaps will do must not depend on the cuts, or on what else they hold.
        let (must, may) = (self.walker.setup.only_reaps(), self.walker.patience > 0);
        let is_due = if must { depth == 1 } else { may };
        if !(is_due && by_name && !own.state.is_dead() && self.can_reap(place, must)) {
            return Ok(None);
        }
        let doomed = self.doomed.range(at..).next().map_or(usize::MAX, |(&doomed, _)| doomed);
        let end = text.len().min(doomed).min(if must { usize::MAX } else { at + STRIDE + STRIDE / 2 });
        // What lies past a limit must not count.
        let most = if self.walker.rows_left < u32::MAX as usize { 1 } else { usize::MAX };
        let (of_tag, booked) = (self.decoder.settle(), self.booked());
        let outer = &self.walked.end.innermost().scope;
        let target = Target::skipped(&own.name, place, self.walker.tools.skipper.entry(&own.name, outer));
        let run = self.run_checked(text, &target, Reading { span: at..end, most, vouched: true });
        self.walker.tools.skipper.truncate(run.rows);
        let is_modest = self.walked.expanded - booked.expanded <= FREE_RECORD_EXPANSION;
        let reaped = (run.rows > 0 && is_modest).then(|| self.reap(text, place, run.bytes)).flatten();
        self.walker.tools.skipper.truncate(0);
        if reaped.is_some() {
            self.tally(place, &own.name, false, run.rows, run.bytes);
            return Ok(Some(run.end.unwrap_or(run.last)));
        }
        self.unbook(booked);
        self.decoder.restore(of_tag);
        self.construct = at;
        let is_cut_short = run.rows == 0 && run.end == Err(Fault::Incomplete);
        if must {
            let waits = is_cut_short && end == text.len() && !self.piece.last;
            return Err(if waits { Fault::Incomplete } else { strayed(at) });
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
        self.reap(text, place, 0).or_else(|| {
            self.charge(place, 0, usize::MAX);
            None
        })
    }

    fn can_reap(&mut self, place: usize, must: bool) -> bool {
        let is_possible = self.walker.tools.skipper.seeks()
            && self.copied_from.is_none()
            && (self.walked.log.is_none() || self.walker.setup.nearby().is_some())
            && self.walked.end.depth() > 0;
        let (known, parent) = (&mut self.walker.notes[place].reaping, self.walked.end.innermost());
        if !is_possible || (!must && known.as_ref().is_some_and(|known| known.credit == 0)) {
            return false;
        }
        if known.as_ref().is_none_or(|known| known.parent != *parent) {
            let credit = known.as_ref().map_or(FIRST_CREDIT, |known| known.credit);
            *known = Some(Reaping { parent: parent.clone(), credit, roles: Vec::new() });
        }
        true
    }

    fn charge(&mut self, place: usize, saved: usize, cost: usize) {
        if let Some(Reaping { credit, .. }) = &mut self.walker.notes[place].reaping {
            *credit = (*credit + saved).saturating_sub(cost);
        }
    }

    /// Makes rows of the records in what the skipper holds, which is `size` bytes of the elements at `place`.
    fn reap(&mut self, text: &Bytes, place: usize, size: usize) -> Option<()> {
        let (walker, root) = (&mut *self.walker, self.walked.end.frames[1].scope.clone());
        let (setup, tools) = (walker.setup, &mut *walker.tools);
        let mut judge = Judge {
            pattern: &setup.pattern,
            root_default: root.uri("").unwrap_or_default(),
            around: self.walked.end.frames.iter().map(|frame| local_of(&frame.name)).collect(),
            sifts: setup.pattern.sifts(),
            records: HashMap::default(),
            reaping: walker.notes[place].reaping.as_mut()?,
        };
        let nearby = setup.nearby().filter(|_| self.walked.log.is_some());
        // What is outside the records is reported only if no XPath reads it.
        let tallies = setup.selections().all(|(_, selection)| selection.reads_only_records());
        let mut harvest = Harvest::new(&self.decoder.dtd);
        let top = tools.skipper.found();
        let saved = judge.gather(top, nearby, tallies, &mut harvest, &mut walker.outline.scope)?;
        // What lies past a limit must not be tallied.
        (!tallies || harvest.records.len() < walker.rows_left).then_some(())?;
        harvest.records.sort_by_key(|record| record.at);
        if setup.shreds(0) {
            harvest.records.truncate(walker.rows_left);
            let shredder = &mut tools.shredders[0];
            let before = shredder.rows();
            shredder.read_from(text, &self.decoder.dtd);
            while let left @ [next, ..] = &harvest.records[shredder.rows() - before..] {
                let rows = left.len().min(1 + next.leads as usize);
                let spelt = top.spelling(next.spelling);
                let entry = judge
                    .role(spelt)
                    .entry
                    .get_or_insert_with(|| shredder.entry(spelt.qualified(), harvest.outer(next.spelling)));
                let bounds = Bounds { depth: 0, horizon: usize::MAX, rows, vouched: true };
                let end = shredder.run(&mut self.decoder, text, next.at, *entry, bounds).end;
                // The skipper has been charged for it.
                self.decoder.settle();
                end.inspect_err(|_| shredder.truncate(before)).ok()?;
            }
            walker.rows_left -= harvest.records.len();
        }
        if tallies {
            walker.outline.take_in(place, top, &mut |found| judge.fate(found));
        }
        self.charge(place, saved, size + ATTEMPT);
        self.log(|| Event::Harvest(Arc::new(harvest)));
        Some(())
    }
}

impl Judge<'_> {
    /// Adds the records at and below `found`, and gives what the walk and the replay would have cost.
    /// `None` if the names do not settle which they are.
    fn gather(
        &mut self,
        top: Found,
        nearby: Option<&Nearby>,
        tallies: bool,
        harvest: &mut Harvest,
        first_scope: &mut Option<Scope>,
    ) -> Option<usize> {
        let (mut pending, mut candidates, mut saved, mut first) = (vec![top], Vec::new(), 0, None);
        let sifts = self.sifts;
        while let Some(found) = pending.pop() {
            pending.extend(found.children());
            let &mut Role { is_record, in_record, is_sure, .. } = self.role(found.first_spelling());
            (is_sure || !tallies).then_some(())?;
            saved += if is_record || in_record { 0 } else { found.count() as usize * ELEMENT_WALKED };
            if !self
                .pattern
                .last_names()
                .any(|name| name.is_none_or(|name| name == found.first_spelling().local()))
            {
                continue;
            }
            candidates.clear();
            for (sighting, occurrence) in found.sightings().iter().zip(0..) {
                let role = self.role(found.spelling(sighting.spelling));
                // One in another is a row as well, or may be if the XPath is more than the pattern.
                let is_nested =
                    role.in_record && (role.is_record || sifts || nearby.is_some_and(Nearby::units_may_nest));
                (role.is_sure && !is_nested && (role.is_record == is_record || !tallies)).then_some(())?;
                candidates.extend(role.is_record.then_some(occurrence));
            }
            saved += nearby.map_or(0, |_| candidates.len() * RECORD_REPLAYED);
            let own_first = candidates.first().map(|&occurrence| found.sightings()[occurrence as usize]);
            first = first.into_iter().chain(own_first).min();
            if sifts && found.parent().is_some() {
                saved += candidates.len() * ELEMENT_WALKED;
                self.pattern.sift(found, &mut candidates)?;
            }
            self.records.extend(tallies.then_some((found.id(), candidates.len() as u64)));
            match nearby.filter(|_| !candidates.is_empty()) {
                Some(nearby) => nearby.reap(found, &candidates, &self.around, harvest)?,
                None => harvest.add_records(found, &candidates)?,
            }
        }
        *first_scope = first_scope.take().or(first.map(|first| top.spelling(first.spelling).scope().clone()));
        Some(saved)
    }

    fn fate(&mut self, found: Found) -> Fate {
        match self.role(found.first_spelling()) {
            Role { is_record: true, .. } => Fate::Records(self.records[&found.id()]),
            Role { inside, .. } if inside.is_dead() => Fate::Passed,
            _ => Fate::Entered,
        }
    }

    #[inline]
    fn role(&mut self, spelt: Spelt) -> &mut Role {
        let index = spelt.id as usize;
        if self.reaping.roles.get(index).is_none_or(Option::is_none) {
            self.judge(spelt);
        }
        self.reaping.roles[index].as_mut().expect("it has just been judged")
    }

    /// Judges a spelling and those above it, outermost first.
    #[cold]
    fn judge(&mut self, spelt: Spelt) {
        let Reaping { parent: outside, roles, .. } = &mut *self.reaping;
        roles.resize(roles.len().max(spelt.id as usize + 1), None);
        let lineage = std::iter::successors(Some(spelt), |spelt| spelt.parent());
        let unknown: Vec<_> = lineage.take_while(|spelt| roles[spelt.id as usize].is_none()).collect();
        for spelt in unknown.into_iter().rev() {
            let above = spelt.parent().and_then(|parent| roles[parent.id as usize].as_ref());
            let (name, scope) = spelt
                .parent()
                .map_or((&*outside.name, &outside.scope), |parent| (parent.qualified(), parent.scope()));
            let parent_namespace = Some(scope.element(name).namespace);
            let around = Surroundings { parent_namespace, root_default: self.root_default, listed: &[] };
            let (mut tag, written) = (StartTag::default(), format!("<{}>", spelt.qualified()));
            let read = tag.read(&mut Decoder::trusting(Arc::default()), written.as_bytes(), 0, spelt.scope());
            let mut state = above.map_or(&outside.state, |above| &above.inside).clone();
            let hopes = self.sifts && above.is_some();
            let verdict = read
                .ok()
                .map(|_| self.pattern.step_with(&mut state, &tag, around, hopes))
                .unwrap_or_default();
            roles[spelt.id as usize] = Some(Role {
                inside: verdict.inside,
                is_record: !verdict.tables.is_empty(),
                in_record: above.is_some_and(|above| above.is_record || above.in_record),
                is_sure: verdict.by_name && above.is_none_or(|above| above.is_sure),
                entry: None,
            });
        }
    }
}
