//! Finds the records among the elements that the skipper holds, by what the pattern says of each spelling.

use std::sync::Arc;

use foldhash::HashMap;

use super::context::Frame;
use super::names::Surroundings;
use super::passage::Fate;
use super::pattern::{Hopes, Pattern, State};
use crate::select::{Batch, Harvest, Nearby};
use crate::shred::{Entry, Found, Sighting, Spelt};
use crate::xml::decoder::Decoder;
use crate::xml::tag::StartTag;

/// What the pattern says of the skipper's spellings, for the elements at one place in one parent.
pub struct Roles {
    pub parent: Frame,
    by_spelling: HashMap<u32, Role>,
}

pub struct Role {
    inside: State,
    /// The table that it is a record of, if it passes what [`Pattern::sift`] tests.
    pub table: Option<usize>,
    in_record: bool,
    /// It is neither one of the records that the walk reads in runs, nor inside one.
    is_walked: bool,
    /// Its name and those above it decide all that.
    is_sure: bool,
    /// How the table's shredder knows it.
    pub entry: Option<Entry>,
}

/// Judges one stretch.
pub struct Judge<'j> {
    pub pattern: &'j Pattern,
    pub root_default: &'j str,
    pub roles: &'j mut Roles,
    /// If set, the pattern's matches are units, in which it finds the records.
    pub nearby: Option<&'j Nearby>,
    /// What is outside the records will be reported, so all elements of a path must fare alike.
    pub tallies: bool,
}

/// What a stretch held.
#[derive(Default)]
pub struct Census {
    /// How many elements a walk would have had to pass.
    pub walked: usize,
    pub units: usize,
    pub first_candidate: Option<Sighting>,
    /// By path, how many records there are.
    records: HashMap<u32, u64>,
}

impl Roles {
    pub fn new(parent: &Frame) -> Self {
        Self { parent: parent.clone(), by_spelling: HashMap::default() }
    }
}

impl Judge<'_> {
    /// Adds the records at and below `top`. `None` if the names do not settle which they are.
    /// `around` has the local names of the open elements.
    pub fn gather(&mut self, top: Found, around: &[&str], harvest: &mut Harvest) -> Option<Census> {
        let (mut pending, mut census) = (vec![top], Census::default());
        let mut nearby = self.nearby.map(|nearby| (nearby, Batch::new(top, around)));
        while let Some(found) = pending.pop() {
            pending.extend(found.children());
            let &mut Role { table, is_walked, is_sure, .. } = self.role(found.first_spelling());
            census.walked += if is_walked { found.count() as usize } else { 0 };
            (is_sure || !self.tallies).then_some(())?;
            let local = found.first_spelling().local();
            if !self.pattern.last_names().any(|name| name.is_none_or(|name| name == local)) {
                continue;
            }
            let everywhere = self.nearby.and_then(Nearby::everywhere);
            let mut candidates = match everywhere {
                Some(within) if !within.admits(found)? => continue,
                _ => self.candidates(found, table.is_some(), everywhere.is_some())?,
            };
            self.pattern.sift_above(found, &mut candidates);
            let first = candidates.first().and_then(|&first| found.sighting(first));
            census.first_candidate = census.first_candidate.into_iter().chain(first).min();
            if self.pattern.sifts() && found.parent().is_some() && everywhere.is_none() {
                census.walked += candidates.len();
                self.pattern.sift(found, &mut candidates)?;
            }
            census.records.extend(self.tallies.then_some((found.id(), candidates.len() as u64)));
            match nearby.as_mut().filter(|_| !candidates.is_empty()) {
                Some((nearby, batch)) => {
                    census.units += candidates.len();
                    nearby.reap(batch, found, &candidates, harvest)?;
                }
                None => harvest.add_records(found, &candidates)?,
            }
        }
        Some(census)
    }

    /// The occurrences that their names make records. `first_is_one` says so of the first.
    /// With `nested_too`, so is each that is inside one.
    fn candidates(&mut self, found: Found, first_is_one: bool, nested_too: bool) -> Option<Vec<u32>> {
        // Whether one in another is a row as well is known only if the XPath is nothing but names.
        let may_be_more =
            self.pattern.may_sift_out_holders() || self.nearby.is_some_and(Nearby::units_may_nest);
        let (mut candidates, mut end) = (Vec::new(), 0);
        for alike in found.sightings().chunk_by(|a, b| a.spelling == b.spelling) {
            let &mut Role { table, in_record, is_sure, .. } = self.role(found.spelling(alike[0].spelling));
            let is_unclear =
                in_record && !nested_too && (may_be_more || (table.is_some() && self.nearby.is_some()));
            (is_sure && !is_unclear && (table.is_some() == first_is_one || !self.tallies)).then_some(())?;
            let start = end;
            end += alike.len() as u32;
            candidates.extend(if table.is_some() || (in_record && nested_too) { start..end } else { 0..0 });
        }
        Some(candidates)
    }

    pub fn fate(&mut self, found: Found, census: &Census) -> Fate {
        // The walk looks inside a candidate that has failed. That shows only if no other at its place passes.
        let is_sifted_out =
            census.records.get(&found.id()) == Some(&0) && self.pattern.may_sift_out_holders();
        match self.role(found.first_spelling()) {
            Role { table: Some(_), .. } if !is_sifted_out => Fate::Records(census.records[&found.id()]),
            Role { table: Some(_), .. } | Role { in_record: true, .. } => Fate::Entered,
            Role { inside, .. } if inside.is_dead() => Fate::Passed,
            _ => Fate::Entered,
        }
    }

    #[inline]
    pub fn role(&mut self, spelt: Spelt) -> &mut Role {
        if !self.roles.by_spelling.contains_key(&spelt.id) {
            self.judge(spelt);
        }
        self.roles.by_spelling.get_mut(&spelt.id).expect("it has just been judged")
    }

    /// Judges a spelling and those above it, outermost first.
    #[cold]
    fn judge(&mut self, spelt: Spelt) {
        let Roles { parent: outside, by_spelling: roles } = &mut *self.roles;
        let is_everywhere = self.nearby.and_then(Nearby::everywhere).is_some();
        let lineage = std::iter::successors(Some(spelt), |spelt| spelt.parent());
        let unknown: Vec<_> = lineage.take_while(|spelt| !roles.contains_key(&spelt.id)).collect();
        for spelt in unknown.into_iter().rev() {
            let above = spelt.parent().map(|parent| &roles[&parent.id]);
            let (name, scope) = spelt
                .parent()
                .map_or((&*outside.name, &outside.scope), |parent| (parent.qualified(), parent.scope()));
            let parent_namespace = Some(scope.element(name).namespace);
            let around = Surroundings { parent_namespace, root_default: self.root_default, listed: &[] };
            let (mut tag, written) = (StartTag::default(), format!("<{}>", spelt.qualified()));
            let read = tag.read(&mut Decoder::trusting(Arc::default()), written.as_bytes(), 0, spelt.scope());
            let mut state = above.map_or(&outside.state, |above| &above.inside).clone();
            let sifts_last = self.pattern.sifts() && above.is_some();
            let hopes = if sifts_last || is_everywhere { Hopes::All } else { Hopes::Above };
            let step = |_| self.pattern.step(&mut state, &tag, around, hopes);
            let verdict = read.map(step).unwrap_or_default();
            let in_record = above.is_some_and(|above| above.table.is_some() || above.in_record);
            let is_searched = !in_record || above.is_some_and(|above| !above.inside.is_dead());
            let role = Role {
                table: verdict.tables.first().copied(),
                in_record,
                is_walked: is_searched && (verdict.tables.is_empty() || !verdict.inside.is_dead()),
                is_sure: verdict.by_name
                    && verdict.tables.len() <= 1
                    && above.is_none_or(|above| above.is_sure),
                inside: verdict.inside,
                entry: None,
            };
            roles.insert(spelt.id, role);
        }
    }
}
