//! Finds the records among the elements that the skipper holds, by what the pattern says of each spelling.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::context::Frame;
use super::names::Surroundings;
use super::outline::kind_of;
use super::passage::Fate;
use super::pattern::{Moment, Pattern, State};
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
    /// The tables that it is a match for if it passes the sifting, each with how its shredder knows it.
    tables: SmallVec<[(usize, Option<Entry>); 1]>,
    in_record: bool,
    /// It is neither one of the records that the walk reads in runs, nor inside one.
    is_walked: bool,
    /// Its name and those above it decide all that.
    is_sure: bool,
}

/// Judges one stretch.
pub struct Judge<'j> {
    pub pattern: &'j Pattern,
    pub root_default: &'j str,
    pub roles: &'j mut Roles,
    /// By table. If set, the pattern's matches are units, in which it finds the records.
    pub nearby: &'j [Option<&'j Nearby>],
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
    /// By path, the occurrences that some table matches.
    matches: HashMap<u32, Vec<u32>>,
}

impl Census {
    pub fn matches(&self, found: Found) -> usize {
        self.matches.get(&found.id()).map_or(0, Vec::len)
    }

    fn add(&mut self, found: Found, mut matches: Vec<u32>) {
        if let Some(mut others) = self.matches.remove(&found.id()) {
            matches.append(&mut others);
            matches.sort();
            matches.dedup();
        }
        self.matches.insert(found.id(), matches);
    }
}

impl Role {
    /// `None` if it is no match for `table`.
    pub fn entry(&mut self, table: usize) -> Option<&mut Option<Entry>> {
        self.tables.iter_mut().find(|(own, _)| *own == table).map(|(_, entry)| entry)
    }
}

impl Roles {
    pub fn new(parent: &Frame) -> Self {
        Self { parent: parent.clone(), by_spelling: HashMap::default() }
    }
}

fn kind(spelt: Spelt<'_>) -> Cow<'_, str> {
    kind_of(spelt.parent().map_or("", Spelt::qualified), spelt.qualified())
}

impl Judge<'_> {
    /// Adds the records at and below `top` to the harvest of their table. `None` if the names do not settle which
    /// they are. `around` has the local names of the open elements.
    pub fn gather(&mut self, top: Found, around: &[&str], harvests: &mut [Harvest]) -> Option<Census> {
        let (mut pending, mut census, mut batch) = (vec![top], Census::default(), None);
        // The tables and the paths that have given records.
        let mut fruitful = foldhash::HashSet::default();
        while let Some(found) = pending.pop() {
            pending.extend(found.children());
            let &mut Role { is_walked, is_sure, .. } = self.role(found.first_spelling());
            census.walked += if is_walked { found.count() as usize } else { 0 };
            (is_sure || !self.tallies).then_some(())?;
            for table in self.pattern.tables_for(found.first_spelling().local()) {
                let matches = self.matches(found, table, &mut census)?;
                let (harvest, nearby) = (&mut harvests[table], self.nearby[table]);
                let before = harvest.records.len();
                match nearby.filter(|_| !matches.is_empty()) {
                    Some(nearby) => {
                        census.units += matches.len();
                        nearby.reap(
                            batch.get_or_insert_with(|| Batch::new(top, around)),
                            found,
                            &matches,
                            harvest,
                        )?;
                    }
                    None => harvest.add_records(found, &matches)?,
                }
                census.add(found, matches);
                let must_be_apart =
                    self.pattern.hopes_for_nested(table) || nearby.is_some_and(|own| !own.nests);
                if must_be_apart && harvest.records.len() > before {
                    let mut above = std::iter::successors(found.parent(), |found| found.parent());
                    above.all(|above| !fruitful.contains(&(table, above.id()))).then_some(())?;
                    fruitful.insert((table, found.id()));
                }
            }
        }
        Some(census)
    }

    /// The occurrences of `found` that the pattern matches for `table`.
    fn matches(&mut self, found: Found, table: usize, census: &mut Census) -> Option<Vec<u32>> {
        let first_is_one = self.role(found.first_spelling()).entry(table).is_some();
        let (mut candidates, mut end) = (Vec::new(), 0);
        for alike in found.sightings().chunk_by(|a, b| a.spelling == b.spelling) {
            let spelt = found.spelling(alike[0].spelling);
            let role = self.role(spelt);
            let is_one = role.entry(table).is_some();
            let is_tallied_alike = || is_one == first_is_one && kind(spelt) == kind(found.first_spelling());
            (role.is_sure && (!self.tallies || is_tallied_alike())).then_some(())?;
            let start = end;
            end += alike.len() as u32;
            candidates.extend(if is_one { start..end } else { 0..0 });
        }
        self.pattern.sift_above(found, &mut candidates);
        if let Some(&first) = candidates.first() {
            census.first_candidate = census.first_candidate.into_iter().chain(found.sighting(first)).min();
            let count = candidates.len();
            self.pattern.sift(table, found, &mut candidates)?;
            census.walked += if self.pattern.sifts(table) { count } else { 0 };
        }
        Some(candidates)
    }

    pub fn fate(&mut self, found: Found, census: &Census) -> Fate {
        match census.matches(found) {
            0 if self.role(found.first_spelling()).inside.is_dead() => Fate::Passed,
            0 => Fate::Entered,
            count => Fate::Records(count as u64),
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
            let moment = if above.is_some() { Moment::ReapingInside } else { Moment::Reaping };
            let step = |_| self.pattern.step(&mut state, &tag, around, moment);
            let verdict = read.map(step).unwrap_or_default();
            let in_record = above.is_some_and(|above| !above.tables.is_empty() || above.in_record);
            let is_searched = !in_record || above.is_some_and(|above| !above.inside.is_dead());
            let role = Role {
                tables: verdict.tables.iter().map(|&table| (table, None)).collect(),
                in_record,
                is_walked: is_searched && (verdict.tables.is_empty() || !verdict.inside.is_dead()),
                is_sure: verdict.by_name && above.is_none_or(|above| above.is_sure),
                inside: verdict.inside,
            };
            roles.insert(spelt.id, role);
        }
    }
}
