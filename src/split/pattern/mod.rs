//! Record paths that can be decided on start tags alone, as an automaton that steps down the open elements.

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::condition::Condition;
use super::names::{Prefixes, Surroundings};
use crate::select::Units;
use crate::shred::Found;
use crate::xml::tag::StartTag;
use crate::xpath::{self, Axis, Expr, NameTest, NodeTest, Path, Prefix, Start};

/// The record paths of all tables.
#[derive(Debug, Default)]
pub struct Pattern {
    /// Each alternative's steps, one after another.
    steps: Vec<Step>,
    /// The tables whose units are listed by a survey.
    listing: Vec<usize>,
}

#[derive(Debug)]
struct Step {
    test: NameTest,
    predicates: Vec<Predicate>,
    /// Those of its table.
    prefixes: Box<Prefixes>,
    /// It starts an alternative.
    first: bool,
    /// It may match at any depth.
    descendant: bool,
    last: Option<Last>,
}

#[derive(Debug)]
struct Last {
    table: usize,
    /// The index of the alternative's first step, if nothing inside a match is to match it again.
    outermost_from: Option<usize>,
    /// Finds the step's name.
    finder: Option<Finder<'static>>,
}

#[derive(Debug)]
enum Predicate {
    Position(u64),
    Condition(Condition),
}

/// Where the automaton stands inside one element.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// The steps that its children may match, in order.
    active: SmallVec<[u32; 4]>,
    /// Children counted by step and predicate. A count stops at the position wanted, so that
    /// states become equal again and chunks can be guessed.
    counts: Vec<((u32, u32), u64)>,
}

/// A last step whose predicates can be tested after the element has been shredded.
#[derive(Clone, Copy, Debug)]
pub struct Sieve {
    step: usize,
    pub table: usize,
    /// It may match inside the element too.
    pub descendant: bool,
}

/// What a start tag means.
#[derive(Debug, Default)]
pub struct Verdict {
    /// The tables of which it is a record.
    pub tables: Vec<usize>,
    /// It has the name that a last step asks for.
    pub is_candidate: bool,
    pub inside: State,
    /// The same name, in the same scope and state, would get the same verdict.
    pub by_name: bool,
    pub sieve: Option<Sieve>,
}

impl State {
    /// Nothing inside can be a record.
    pub fn is_dead(&self) -> bool {
        self.active.is_empty()
    }
}

impl Pattern {
    /// Whether start tags alone decide `record`.
    pub fn decides(record: &Expr) -> bool {
        Self::default().add_expr(0, record).is_some()
    }

    /// Adds what the walker is to find for `table`. `record` is used only for [`Units::Records`].
    pub fn add(&mut self, table: usize, record: &Expr, units: &Units, prefixes: &Prefixes) {
        let first = self.steps.len();
        match units {
            Units::Records => _ = self.add_expr(table, record),
            Units::Paths(paths) | Units::Tags(paths) => {
                for path in paths {
                    let from = self.steps.len();
                    self.add_expr(table, &relaxed(path, matches!(units, Units::Tags(_))));
                    self.steps
                        .last_mut()
                        .and_then(|step| step.last.as_mut())
                        .into_iter()
                        .for_each(|last| last.outermost_from = Some(from));
                }
            }
            Units::Listed => {
                let (from, listed) = (self.steps.len(), Predicate::Condition(Condition::Listed(table)));
                self.push(NameTest { prefix: Prefix::Any, local: None }, vec![listed], true, from);
                self.steps[from].last = Some(Last { table, outermost_from: Some(from), finder: None });
                self.listing.push(table);
            }
        }
        self.steps[first..].iter_mut().for_each(|step| step.prefixes = prefixes.into());
    }

    pub fn listing(&self) -> impl Iterator<Item = usize> {
        self.listing.iter().copied()
    }

    fn add_expr(&mut self, table: usize, expr: &Expr) -> Option<()> {
        let path = match expr {
            Expr::Union(parts) => return parts.iter().try_for_each(|part| self.add_expr(table, part)),
            Expr::Path(path @ Path { start: Start::Root | Start::Context, .. }) => path,
            _ => return None,
        };
        let (from, relative) = (self.steps.len(), path.start == Start::Context);
        let mut descendant = relative;
        for step in &path.steps {
            match (step.axis, &step.test) {
                _ if step.is_double_slash() => descendant = true,
                (Axis::Child, NodeTest::Name(test)) => {
                    let predicates = step.predicates.iter().map(Predicate::new).collect::<Option<_>>()?;
                    self.push(test.clone(), predicates, std::mem::take(&mut descendant), from);
                }
                _ => return None,
            }
        }
        if path.steps.is_empty() {
            self.push(NameTest { prefix: Prefix::Any, local: None }, Vec::new(), false, from);
        }
        let last = self.steps[from..].last_mut().filter(|_| !descendant)?;
        let finder = last.test.local.as_ref().map(|local| Finder::new(local).into_owned());
        last.last = Some(Last { table, outermost_from: relative.then_some(from), finder });
        Some(())
    }

    fn push(&mut self, test: NameTest, predicates: Vec<Predicate>, descendant: bool, from: usize) {
        let first = self.steps.len() == from;
        self.steps.push(Step { test, predicates, prefixes: Box::default(), first, descendant, last: None });
    }

    /// Matches nothing, but looks at every element down to `depth`.
    pub fn exploring(depth: usize) -> Self {
        let mut pattern = Self::default();
        for _ in 0..depth {
            pattern.push(NameTest { prefix: Prefix::Any, local: None }, Vec::new(), false, 0);
        }
        pattern
    }

    /// The state outside a document's root.
    pub fn start(&self) -> State {
        let active = (0..self.steps.len() as u32).filter(|&index| self.steps[index as usize].first).collect();
        State { active, counts: Vec::new() }
    }

    pub fn step(&self, parent: &mut State, tag: &StartTag, around: Surroundings) -> Verdict {
        self.step_with(parent, tag, around, false)
    }

    /// With `hopes`, the predicates of [`Self::sift`] are taken to hold.
    #[inline]
    pub fn step_with(
        &self,
        parent: &mut State,
        tag: &StartTag,
        around: Surroundings,
        hopes: bool,
    ) -> Verdict {
        let mut verdict = Verdict { by_name: true, ..Verdict::default() };
        for index in parent.active.clone() {
            let step = &self.steps[index as usize];
            verdict.inside.active.extend(step.descendant.then_some(index));
            if !step.test.matches_element(tag.name(), around, &step.prefixes) {
                continue;
            }
            verdict.is_candidate |= step.last.is_some();
            let predicates = if hopes && step.last.is_some() { &[][..] } else { &step.predicates };
            let holds = predicates.iter().zip(0..).all(|(predicate, number)| match predicate {
                Predicate::Condition(condition) => {
                    verdict.by_name &= !condition.reads_attributes();
                    condition.holds(tag, around, &step.prefixes)
                }
                Predicate::Position(wanted) => {
                    let count = parent.count((index, number));
                    let pending = *count < *wanted;
                    verdict.by_name &= !pending;
                    *count += u64::from(pending);
                    pending && count == wanted
                }
            });
            match &step.last {
                _ if !holds => {}
                None => verdict
                    .inside
                    .active
                    .extend(Some(index + 1).filter(|&next| (next as usize) < self.steps.len())),
                Some(last) => {
                    verdict.tables.push(last.table);
                    if let Some(from) = last.outermost_from {
                        verdict.inside.active.retain(|active| !(from as u32..=index).contains(active));
                    }
                }
            }
        }
        verdict.inside.active.dedup();
        verdict.tables.dedup();
        verdict
    }

    /// The step that decides an element of this name in `parent`, if nothing but the element's
    /// unprefixed attributes bears on the verdict and on what may match inside it.
    pub fn sieve(&self, parent: &State, tag: &StartTag, around: Surroundings) -> Option<Sieve> {
        let &[index] = &parent.active[..] else { return None };
        let step = &self.steps[index as usize];
        let plain = |predicate: &Predicate| matches!(predicate, Predicate::Condition(condition) if condition.is_plain());
        let sifts = !step.predicates.is_empty() && step.predicates.iter().all(plain);
        let sieve =
            Sieve { step: index as usize, table: step.last.as_ref()?.table, descendant: step.descendant };
        (sifts && step.test.matches_element(tag.name(), around, &step.prefixes)).then_some(sieve)
    }

    /// Whether an element passes, given the value of each of its unprefixed attributes.
    pub fn passes<'v>(&self, sieve: Sieve, attribute: &impl Fn(&str) -> Option<&'v [u8]>) -> bool {
        let holds = |predicate: &Predicate| matches!(predicate, Predicate::Condition(condition) if condition.holds_plainly(attribute));
        self.steps[sieve.step].predicates.iter().all(holds)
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

    /// The local name that each alternative ends in; `None` if any name may do.
    pub fn last_names(&self) -> impl Iterator<Item = Option<&str>> {
        let lasts = self.steps.iter().filter(|step| step.last.is_some());
        lasts.map(|step| step.test.local.as_deref().filter(|local| !local.is_empty()))
    }

    /// Whether `state` holds in every element below, down to those with one of [`Self::last_names`].
    pub fn goes_by_names(&self, state: &State) -> bool {
        state.active.iter().map(|&index| &self.steps[index as usize]).all(|step| {
            step.descendant
                && step.last.is_some()
                && step.test.local.as_ref().is_some_and(|local| !local.is_empty())
        })
    }

    /// False if `content`, an element's inner XML, surely holds no record.
    pub fn may_match_in(&self, content: &[u8]) -> bool {
        let mut lasts = self.steps.iter().filter_map(|step| step.last.as_ref());
        lasts.any(|last| last.finder.as_ref().is_none_or(|finder| finder.find(content).is_some()))
    }
}

impl State {
    fn count(&mut self, key: (u32, u32)) -> &mut u64 {
        let index = self.counts.binary_search_by_key(&key, |(key, _)| *key).unwrap_or_else(|index| {
            self.counts.insert(index, (key, 0));
            index
        });
        &mut self.counts[index].1
    }
}

impl Predicate {
    fn new(expr: &Expr) -> Option<Self> {
        match *expr {
            Expr::Number(position) => {
                Some(Self::Position(if position.fract() == 0.0 { position as u64 } else { 0 }))
            }
            _ => Condition::new(expr).map(Self::Condition),
        }
    }
}

/// `path` with only the predicates that are worth deciding on start tags. With `passing`, it goes on to match nothing.
fn relaxed(path: &Path, passing: bool) -> Expr {
    let mut steps = path.steps.clone();
    for (above, step) in steps.iter_mut().rev().enumerate() {
        // Elements that their name alone decides are read in runs, which is far quicker.
        let is_named = above == 0 && matches!(&step.test, NodeTest::Name(test) if test.local.is_some());
        step.predicates.retain(|predicate| !is_named && Condition::new(predicate).is_some());
    }
    let nameless = NodeTest::Name(NameTest { prefix: Prefix::Any, local: Some(String::new()) });
    steps.extend(passing.then(|| xpath::Step { test: nameless, ..xpath::Step::any(Axis::Child) }));
    Expr::Path(Path { start: Start::Root, steps })
}
