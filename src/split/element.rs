//! What the walk does at a start tag: shred a record, pass over an element, or go inside it.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::context::{Frame, Stage};
use super::names::Surroundings;
use super::outline::kind_of;
use super::passage::{Fate, Passage};
use super::pattern::{Moment, Verdict};
use super::sift::Sifting;
use super::walk::Walk;
use crate::select::Event;
use crate::shred::{Bounds, Entry, Run, Shredder};
use crate::xml::departure::Departure;
use crate::xml::fault::{Fault, Parsed};
use crate::xml::tag::{self, too_deep};

/// So much text stays in the cache between its parse and its validation.
pub const STRIDE: usize = 128 << 10;

/// The verdict on a name in a parent, which spares reading the start tag twice.
pub struct Shortcut {
    parent: Frame,
    target: Target,
}

/// An element that is read whole.
#[derive(Clone)]
pub struct Target {
    spelled: Arc<str>,
    place: usize,
    /// `None` if it is only checked.
    table: Option<usize>,
    entry: Entry,
    /// Records are looked for inside it, so what it holds is tallied.
    searched: bool,
}

impl Target {
    pub fn skipped(spelled: &Arc<str>, place: usize, entry: Entry) -> Self {
        Self { spelled: spelled.clone(), place, table: None, entry, searched: false }
    }
}

/// Which elements to read.
#[derive(Clone)]
pub struct Reading {
    /// The first starts it, and all lie within it.
    pub span: Range<usize>,
    pub most: usize,
    /// The first start tag has been read.
    pub vouched: bool,
}

impl Reading {
    pub fn unvouched(span: Range<usize>) -> Self {
        Self { span, most: usize::MAX, vouched: false }
    }
}

impl Walk<'_, '_> {
    /// Reads the element at `at`, or only its start tag, and returns the index after what was read.
    pub(super) fn element(&mut self, text: &Bytes, at: usize) -> Parsed<usize> {
        let (name, depth) = (tag::element_name(text, at)?, self.walked.end.depth());
        if depth >= self.decoder.limits.depth {
            return Err(too_deep(at, self.decoder.limits.depth));
        }
        self.refuse_if_doomed(at)?;
        if depth == 0 && self.walked.end.stage == Stage::Rooted && self.decoder.strict {
            self.decoder.depart(Departure::NoRoot, at)?;
        }
        let place =
            self.walker.place(self.visits[depth].inside, &kind_of(&self.walked.end.innermost().name, name));
        if let Some(Shortcut { parent, target }) = &self.walker.notes[place].shortcut
            && *target.spelled == *name
            && parent == self.walked.end.innermost()
            && let Some(after) = self.whole(text, &target.clone(), Reading::unvouched(at..text.len()))?
        {
            return Ok(after);
        }
        if let Some(after) = self.pass_barren(text, at, name, place)? {
            return Ok(after);
        }
        let fits =
            |sifting: &&Sifting| *sifting.spelled == *name && sifting.parent == *self.walked.end.innermost();
        if let Some(sifting) = self.walker.notes[place].sifting.as_ref().filter(fits).cloned()
            && self.copied_from.is_none()
            && let Some(after) = self.sift(text, at, place, &sifting)
        {
            return Ok(after);
        }
        let mut tag = std::mem::take(&mut self.walker.tag);
        self.undo = None;
        let read = tag.read(&mut self.decoder, text, at, &self.walked.end.innermost().scope);
        let after = read.and_then(|after_tag| self.judged(text, at, &tag, after_tag, place));
        self.walker.tag = tag;
        after
    }

    pub(super) fn judge(&mut self, tag: &tag::StartTag, at: usize) -> (Verdict, bool) {
        let listed: Vec<_> =
            self.walker.setup.pattern.listing().filter(|&table| self.is_listed(at, table)).collect();
        let (frames, name) = (&mut self.walked.end.frames, tag.name());
        let root_default = frames.get(1).map_or(&tag.scope, |root| &root.scope).clone();
        let depth = frames.len() - 1;
        let parent = &mut frames[depth];
        let parent_namespace = (depth > 0).then(|| parent.scope.element(&parent.name).namespace);
        let foreign = !name.prefix.is_empty() && parent_namespace.is_some_and(|uri| uri != name.namespace);
        let around = Surroundings {
            parent_namespace,
            root_default: root_default.uri("").unwrap_or_default(),
            listed: &listed,
        };
        let mut verdict = self.walker.setup.pattern.step(&mut parent.state, tag, around, Moment::Walking);
        let sifts = depth > 0
            && tag.scope == parent.scope
            && self.walked.log.is_none()
            && self.walker.setup.spares.is_none();
        verdict.sieve = sifts.then(|| self.walker.setup.pattern.sieve(&parent.state, tag, around)).flatten();
        if let Some(spares) =
            self.walker.setup.spares.as_ref().filter(|spares| verdict.tables == [spares.first])
        {
            verdict.tables[0] = spares.table_for(super::outline::local_of(&parent.name));
        }
        (verdict, foreign)
    }

    fn judged(
        &mut self,
        text: &Bytes,
        at: usize,
        tag: &tag::StartTag,
        after_tag: usize,
        place: usize,
    ) -> Parsed<usize> {
        let is_known = |Passage { parent, own, .. }: &&Passage| {
            *own.name == *tag.qualified() && own.scope == tag.scope && parent == self.walked.end.innermost()
        };
        if let Some(own) =
            self.walker.notes[place].passage.as_ref().filter(is_known).map(|passage| passage.own.clone())
        {
            let reaped = self.reap_around(text, at, &own, place)?;
            return reaped.map_or_else(|| self.pass_into(own, tag, at..after_tag, place, false), Ok);
        }
        self.undo = Some((at, self.walked.end.innermost().state.clone()));
        let (verdict, foreign) = self.judge(tag, at);
        self.walker.outline.places[place].foreign |= foreign;
        // The first unit differs from plan to plan, and the root does not.
        let is_steady = || {
            self.walked.end.depth() == 0
                && self.walker.setup.selections().any(|(_, own)| own.is_one_of_several)
        };
        if self.walker.outline.scope.is_none()
            && (!verdict.tables.is_empty() || verdict.is_candidate || is_steady())
        {
            self.walker.outline.scope = Some(tag.scope.clone());
        }
        let parent = self.walked.end.innermost().clone();
        let spelled: Arc<str> = tag.qualified().into();
        let aim = |walk: &mut Self, table: Option<usize>| {
            let entry = walk.shredder(table).entry(&spelled, &parent.scope);
            Target { spelled: spelled.clone(), place, table, entry, searched: false }
        };
        let sieve = verdict.sieve.filter(|sieve| self.walker.setup.shreds(sieve.table));
        // Sifting reads an element once and reaping twice, so it has the first try.
        let will_sift = sieve.is_some() && self.walker.notes[place].sifting.is_none();
        if let Some(sieve) = sieve {
            let entry = aim(self, Some(sieve.table)).entry;
            self.walker.notes[place].sifting =
                Some(Sifting { parent: parent.clone(), spelled: spelled.clone(), sieve, entry });
            self.walker.outline.scope.get_or_insert_with(|| tag.scope.clone());
        }
        let alone = verdict.inside.is_dead() && verdict.tables.len() <= 1;
        let own = Frame::new(spelled.clone(), tag.scope.clone(), verdict.inside);
        if !alone && verdict.tables.is_empty() && verdict.by_name {
            let may_be_barren = self.walked.end.depth() > 0
                && own.scope == parent.scope
                && self.walker.setup.pattern.goes_by_names(&own.state);
            let barren = may_be_barren.then(|| Target { searched: true, ..aim(self, None) });
            self.walker.notes[place].passage =
                Some(Passage { parent: parent.clone(), own: own.clone(), barren, fruitful: 0 });
        }
        // Elements that are read whole, and that their name decides, need no more than that.
        let is_worth_it = if verdict.by_name { !alone } else { verdict.may_be_reaped && !will_sift };
        if (is_worth_it || (verdict.may_be_reaped && self.walker.setup.only_nearby()))
            && !(own.state.is_dead() && verdict.tables.is_empty())
            && let Some(after) = self.reap_around(text, at, &own, place)?
        {
            return Ok(after);
        }
        if alone {
            let target = aim(self, verdict.tables.first().copied());
            let by_name = verdict.by_name && tag.scope == parent.scope;
            self.walker.notes[place].shortcut =
                by_name.then(|| Shortcut { parent: parent.clone(), target: target.clone() });
            self.forget_account();
            let most = if verdict.by_name { usize::MAX } else { 1 };
            if let Some(after) =
                self.whole(text, &target, Reading { span: at..text.len(), most, vouched: true })?
            {
                return Ok(after);
            }
            // What the start tag cost was forgotten above.
            self.walker.tag.read(&mut self.decoder, text, at, &parent.scope)?;
        } else if !verdict.tables.is_empty() {
            let targets: Vec<_> = verdict.tables.iter().map(|&table| aim(self, Some(table))).collect();
            let after = self.shared_record(text, at, &targets)?;
            let content =
                &text[after_tag..memchr::memrchr(b'<', &text[..after]).unwrap_or(at).max(after_tag)];
            let expanded = content.contains(&b'&') && !self.decoder.dtd.entities.is_empty();
            if own.state.is_dead() || !(expanded || self.walker.setup.pattern.may_match_in(content)) {
                self.tally(place, &spelled, 1, 1, after - at);
                self.log(|| Event::Whole { starts: [at as u32][..].into(), end: after, table: None });
                return Ok(after);
            }
            self.covered = self.covered.max(after);
        }
        self.pass_into(own, tag, at..after_tag, place, !verdict.tables.is_empty())
    }

    fn shredder(&mut self, table: Option<usize>) -> &mut Shredder {
        self.walker.tools.shredder(self.walker.setup.keeper(table))
    }

    /// Records from `at` up to here need no check of their own, once they have been validated.
    pub(super) fn horizon(&self, at: usize) -> usize {
        let doomed = self.doomed.range(at..).next().map_or(usize::MAX, |(&doomed, _)| doomed);
        (at + self.decoder.limits.record_size.min(STRIDE)).min(self.valid).min(doomed)
    }

    fn forget_account(&mut self) {
        self.decoder.settle();
    }

    pub(super) fn tally(
        &mut self,
        place: usize,
        spelled: &Arc<str>,
        records: usize,
        count: usize,
        bytes: usize,
    ) {
        if self.walked.end.depth() == 0 {
            let further = count - usize::from(self.walked.end.stage != Stage::Rooted);
            (0..further).for_each(|_| self.walked.departures.count(Departure::NoRoot));
        }
        self.count(place, spelled, count as u64, records as u64);
        self.walker.outline.places[place].bytes += bytes as u64;
    }

    /// `None` if the first element is left for a closer look.
    pub(super) fn whole(&mut self, text: &Bytes, target: &Target, reading: Reading) -> Parsed<Option<usize>> {
        if target.table.is_none() && self.walker.patience == 0 {
            return Ok(None);
        }
        let most = if self.decoder.strict && self.walked.end.depth() == 0 { 1 } else { reading.most };
        let run = self.shred(text, target, Reading { most, ..reading.clone() }, true);
        if run.rows > 0 {
            self.tally(
                target.place,
                &target.spelled,
                target.table.map_or(0, |_| run.rows),
                run.rows,
                run.bytes,
            );
        }
        match (run.end, target.table) {
            (Ok(after), _) => Ok((run.rows > 0).then_some(after)),
            (Err(fault), Some(_)) => {
                self.construct = run.last;
                Err(fault)
            }
            // It is too large for the piece or is flawed, so it is walked tag by tag.
            (Err(fault), None) => {
                let reached = if let Fault::Invalid(invalid) = fault { invalid.at } else { reading.span.end };
                self.walker.patience = self.walker.patience.saturating_sub(reached.saturating_sub(run.last));
                Ok((run.rows > 0).then_some(run.last))
            }
        }
    }

    /// Reads one record into each of several tables.
    fn shared_record(&mut self, text: &Bytes, at: usize, targets: &[Target]) -> Parsed<usize> {
        let (covered, mut after) = (self.covered, at);
        for target in targets {
            self.forget_account();
            let reading = Reading { span: at..text.len(), most: 1, vouched: true };
            after = self.shred(text, target, reading, false).end?;
            self.covered = self.covered.max(after);
            if self.walker.limit.rows == 0 {
                break;
            }
        }
        self.covered = covered;
        Ok(after)
    }

    /// Reads elements into their table, or passes over them. With `passes`, the walk goes on after what is read.
    fn shred(&mut self, text: &Bytes, target: &Target, reading: Reading, passes: bool) -> Run {
        let (at, most, setup) = (reading.span.start, reading.most, self.walker.setup);
        let (before, keeper) = (self.shredder(target.table).rows(), setup.keeper(target.table));
        let run = self.run_checked(text, target, reading);
        if run.rows > 0 && target.table.is_some_and(|table| !self.may_walk_unit(table)) {
            self.shredder(target.table).truncate(before);
            return Run { rows: 0, bytes: 0, last: at, end: Err(self.stray(at)) };
        }
        self.shredder(target.table).truncate(before + run.rows);
        // Only elements that their name decides are read in runs.
        let may_reap = target.table.is_some() && keeper.is_none() && most > 1 && run.rows > 0;
        let is_reaped = may_reap && self.reap_units(text, target.place).is_some();
        let shredder = self.walker.tools.shredder(keeper);
        if let Some(log) = self.walked.log.as_mut().filter(|_| !is_reaped && run.rows > 0) {
            let (starts, end) = (shredder.starts[before..].into(), *run.end.as_ref().unwrap_or(&run.last));
            log.push(match target.table {
                Some(table) if !passes => Event::Unit { at, table },
                table => Event::Whole { starts, end, table },
            });
        }
        if target.searched && run.rows > 0 {
            self.walker.outline.take_in(target.place, shredder.found(), &mut |_| Fate::Entered);
        }
        if let Some(reference) = self.copied_from {
            shredder.starts[before..].fill(reference as u32);
        }
        if keeper.is_none() {
            shredder.truncate(before);
        } else if self.counts_rows(target) {
            self.walker.limit.rows = self.walker.limit.rows.saturating_sub(run.rows);
        }
        run
    }

    /// Whether each element of `target` is sure to be a row that counts towards the limit.
    fn counts_rows(&self, target: &Target) -> bool {
        target.table.is_some_and(|table| self.walker.setup.shreds(table) && self.walker.limit.counts(table))
    }

    /// Runs the shredder, and counts the last element only if it passes the checks that the shredder leaves out.
    pub(super) fn run_checked(&mut self, text: &Bytes, target: &Target, reading: Reading) -> Run {
        let Reading { ref span, most, vouched } = reading;
        let (depth, at) = (self.walked.end.depth(), span.start);
        let rows = if self.counts_rows(target) { most.min(self.walker.limit.rows) } else { most };
        let bounds = Bounds { depth, horizon: self.horizon(at), rows, vouched };
        let shredder = self.walker.tools.shredder(self.walker.setup.keeper(target.table));
        let before = shredder.rows();
        shredder.read_from(text, &self.decoder.dtd);
        let mut run = shredder.run(&mut self.decoder, &text[..span.end], at, target.entry, bounds);
        if run.end == Err(Fault::NeedsExpansion) && target.table.is_some() {
            run.end = self.decoder.expand(text, run.last).and_then(|(copy, after)| {
                let (copy, bounds) = (Bytes::from(copy), Bounds { rows: 1, vouched: true, ..bounds });
                let account = self.decoder.settle();
                shredder.read_from(&copy, &self.decoder.dtd);
                let end = shredder.run(&mut self.decoder, &copy, 0, target.entry, bounds).end;
                end.map_err(|fault| fault.in_entity("…", run.last))?;
                shredder.starts[before + run.rows] = run.last as u32;
                (run.rows, run.bytes) = (run.rows + 1, run.bytes + after - run.last);
                self.decoder.restore(account);
                Ok(after)
            });
        }

        if self.copied_from.is_none() && run.last > at {
            self.validate_to(run.last);
            if self.valid < run.last {
                self.shredder(target.table).truncate(before);
                self.forget_account();
                return self.run_checked(text, target, reading);
            }
        }
        if let Ok(after) = run.end
            && run.rows > 0
        {
            self.construct = run.last;
            if let Err(fault) = self.settle(run.last, after) {
                run =
                    Run { rows: run.rows - 1, bytes: run.bytes - (after - run.last), end: Err(fault), ..run };
            }
        }
        if run.end.is_err() {
            self.forget_account();
        }
        run
    }
}
