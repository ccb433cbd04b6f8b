//! The predicates that can be tested after their elements have been shredded, which spares reading each tag twice.

use super::{Pattern, Predicate, State, Step};
use crate::shred::Found;
use crate::split::names::Surroundings;
use crate::xml::tag::StartTag;

/// A last step whose predicates can be tested after the element has been shredded.
#[derive(Clone, Copy, Debug)]
pub struct Sieve {
    step: usize,
    pub table: usize,
    /// It may match inside the element too.
    pub descendant: bool,
}

impl Step {
    /// It has predicates, and they read nothing but attributes that have no prefix.
    fn is_plain(&self) -> bool {
        let is_plain = |predicate: &Predicate| matches!(predicate, Predicate::Condition(condition) if condition.is_plain());
        !self.predicates.is_empty() && self.predicates.iter().all(is_plain)
    }

    /// For a step that [`Self::is_plain`].
    fn passes<'v>(&self, attribute: &impl Fn(&str) -> Option<&'v [u8]>) -> bool {
        let holds = |predicate: &Predicate| matches!(predicate, Predicate::Condition(condition) if condition.holds_plainly(attribute));
        self.predicates.iter().all(holds)
    }
}

impl Pattern {
    /// The step that decides an element of this name in `parent`, if nothing but the element's
    /// unprefixed attributes bears on the verdict and on what may match inside it.
    pub fn sieve(&self, parent: &State, tag: &StartTag, around: Surroundings) -> Option<Sieve> {
        let &[index] = &parent.active[..] else { return None };
        let step = &self.steps[index as usize];
        let sieve =
            Sieve { step: index as usize, table: step.last.as_ref()?.table, descendant: step.descendant };
        (step.is_plain()
            && !parent.is_refused
            && step.test.matches_element(tag.name(), around, &step.prefixes))
        .then_some(sieve)
    }

    /// Whether an element passes, given the value of each of its unprefixed attributes.
    pub fn passes<'v>(&self, sieve: Sieve, attribute: &impl Fn(&str) -> Option<&'v [u8]>) -> bool {
        self.steps[sieve.step].passes(attribute)
    }

    /// The last step of `table`, if it has one alternative.
    fn only_last(&self, table: usize) -> Option<(usize, &Step)> {
        let is_own = |(_, step): &(usize, &Step)| step.last.as_ref().is_some_and(|last| last.table == table);
        let mut own = self.steps.iter().enumerate().filter(is_own);
        own.next().filter(|_| own.next().is_none())
    }

    /// Whether the predicates of the step at `index` can be left until its matches have been shredded.
    /// Positions can be `with_siblings`, if all of those are shredded too.
    pub(super) fn is_sifted(&self, index: usize, with_siblings: bool) -> bool {
        let step = &self.steps[index];
        let can_wait = |predicate: &Predicate| match predicate {
            Predicate::Position(_) => with_siblings && step.test.local.is_some(),
            Predicate::Condition(condition) => condition.is_plain(),
        };
        match &step.last {
            Some(last) if last.is_unit => true,
            _ if step.predicates.is_empty() => false,
            Some(last) => step.predicates.iter().all(can_wait) && self.only_last(last.table).is_some(),
            // It must be a known number of levels above the record.
            None => {
                step.is_plain()
                    && self.last_names().count() == 1
                    && self.steps[index + 1..].iter().all(|step| !step.descendant)
            }
        }
    }

    pub fn sifts(&self, table: usize) -> bool {
        self.only_last(table)
            .is_some_and(|(index, step)| !step.predicates.is_empty() && self.is_sifted(index, true))
    }

    pub(super) fn sifts_above(&self) -> bool {
        self.steps.iter().enumerate().any(|(index, step)| step.last.is_none() && self.is_sifted(index, false))
    }

    /// Whether a record of `table` may have been taken for one only because the record around it might have failed.
    pub fn hopes_for_nested(&self, table: usize) -> bool {
        self.only_last(table).is_some_and(|(index, step)| {
            let is_outermost =
                step.last.as_ref().is_some_and(|last| last.outermost_from.is_some() && !last.is_unit);
            is_outermost && (self.is_sifted(index, true) || self.sifts_above())
        })
    }

    /// Keeps those `candidates`, which are occurrences of `found`, that pass the last step of `table`.
    /// `None` if their positions are not known.
    pub fn sift(&self, table: usize, found: Found, candidates: &mut Vec<u32>) -> Option<()> {
        let is_due = |&(index, step): &(usize, &Step)| {
            self.is_sifted(index, found.parent().is_some())
                && step.last.as_ref().is_some_and(|last| !last.is_unit)
        };
        let Some((_, step)) = self.only_last(table).filter(is_due) else { return Some(()) };
        for predicate in &step.predicates {
            match predicate {
                Predicate::Condition(condition) => {
                    candidates.retain(|&own| condition.holds_plainly(&|name| found.attribute(own, name)));
                }
                Predicate::Position(wanted) => {
                    found.has_all_siblings().then_some(())?;
                    let siblings = candidates.chunk_by(|&a, &b| found.owner(a) == found.owner(b));
                    let index = (*wanted as usize).wrapping_sub(1);
                    *candidates = siblings.filter_map(|siblings| siblings.get(index).copied()).collect();
                }
            }
        }
        Some(())
    }

    /// Keeps those `candidates`, which are occurrences of `found`, whose ancestors in the same shredder pass.
    pub fn sift_above(&self, found: Found, candidates: &mut Vec<u32>) {
        let mut lineage = vec![found];
        for (index, step) in self.steps.iter().enumerate().rev().skip(1) {
            let Some(ancestor) = lineage.last().and_then(|below| below.parent()) else { return };
            if step.last.is_none() && self.is_sifted(index, false) {
                let mut last = None;
                candidates.retain(|&own| {
                    let owner = lineage.iter().fold(own, |own, below| below.owner(own));
                    last.take_if(|(known, _)| *known != owner);
                    last.get_or_insert_with(|| (owner, step.passes(&|name| ancestor.attribute(owner, name))))
                        .1
                });
            }
            lineage.push(ancestor);
        }
    }
}
