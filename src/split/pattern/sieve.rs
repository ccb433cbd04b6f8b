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

    /// Whether there is one alternative, whose last step has predicates, and [`Self::sift`] can test them.
    pub fn sifts(&self) -> bool {
        let is_plain = |predicate: &Predicate| match predicate {
            Predicate::Position(_) => self.last_names().all(|name| name.is_some()),
            Predicate::Condition(condition) => condition.is_plain(),
        };
        let predicates = self.steps.last().map_or(&[][..], |step| &step.predicates);
        self.last_names().count() == 1 && !predicates.is_empty() && predicates.iter().all(is_plain)
    }

    /// Keeps those `candidates`, which are occurrences of `found`, that pass the last step's predicates.
    /// `None` if their positions are not known.
    pub fn sift(&self, found: Found, candidates: &mut Vec<u32>) -> Option<()> {
        for predicate in &self.steps.last()?.predicates {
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

    /// Whether [`Self::sift_above`] tests the step at `index`. It is then a known number of levels above the record.
    pub(super) fn is_sifted_above(&self, index: usize) -> bool {
        let (step, below) = (&self.steps[index], &self.steps[index + 1..]);
        step.last.is_none()
            && step.is_plain()
            && self.last_names().count() == 1
            && below.iter().all(|step| !step.descendant)
    }

    /// Whether a candidate that fails a predicate may hold a record.
    pub fn may_sift_out_holders(&self) -> bool {
        self.descends() && (self.sifts() || (0..self.steps.len()).any(|index| self.is_sifted_above(index)))
    }

    /// Keeps those `candidates`, which are occurrences of `found`, whose ancestors in the same shredder pass.
    pub fn sift_above(&self, found: Found, candidates: &mut Vec<u32>) {
        let mut lineage = vec![found];
        for (index, step) in self.steps.iter().enumerate().rev().skip(1) {
            let Some(ancestor) = lineage.last().and_then(|below| below.parent()) else { return };
            if self.is_sifted_above(index) {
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
