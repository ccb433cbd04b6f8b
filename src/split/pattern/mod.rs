//! Record paths that can be decided on start tags alone, as an automaton that steps down the open elements.

mod sieve;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use sieve::Sieve;

use super::condition::Condition;
use super::names::{Prefixes, Surroundings};
use crate::select::Units;
use crate::xml::tag::StartTag;
use crate::xpath::{self, Axis, Expr, NameTest, NodeTest, Path, Prefix, Start};

/// The record paths of all tables.
#[derive(Debug, Default)]
pub struct Pattern {
    /// Each alternative's steps, one after another.
    steps: Vec<Step>,
    /// The tables whose units are listed by a survey.
    listing: Vec<usize>,
    /// It matches the records themselves, so what it does not match is reported as left out.
    finds_records: bool,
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
    /// It matches units, whose selection tests their predicates anew.
    is_unit: bool,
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
    /// Nothing inside is a record, as it or an ancestor has failed a predicate of [`Pattern::sift_above`].
    /// The steps are still followed, so that the same is tallied as when that finds it out.
    is_refused: bool,
}

/// When an element is judged.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    /// At its start tag, by which all is decided.
    Walking,
    /// After it has been shredded, as one of a run. What will be sifted is taken to pass, and may hold more matches.
    Reaping,
    /// The same inside such an element, where its position can be sifted too.
    ReapingInside,
}

/// What a start tag means.
#[derive(Debug, Default)]
pub struct Verdict {
    /// The tables of which it is a record.
    pub tables: Vec<usize>,
    /// It has the name that a last step asks for, and would be sifted if it were reaped.
    pub is_candidate: bool,
    pub inside: State,
    /// The same name, in the same scope and state, would get the same verdict.
    pub by_name: bool,
    /// It would, but for what can be sifted.
    pub may_be_reaped: bool,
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

    /// Whether the walker applies `predicate` on the way to a unit.
    pub fn applies(predicate: &Expr) -> bool {
        Condition::new(predicate).is_some()
    }

    /// Adds what the walker is to find for `table`. `record` is used only for [`Units::Records`].
    pub fn add(&mut self, table: usize, record: &Expr, units: &Units, prefixes: &Prefixes) {
        let first = self.steps.len();
        self.finds_records = matches!(units, Units::Records);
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
                        .for_each(|last| (last.outermost_from, last.is_unit) = (Some(from), true));
                }
            }
            Units::Listed => {
                let (from, listed) = (self.steps.len(), Predicate::Condition(Condition::Listed(table)));
                self.push(NameTest { prefix: Prefix::Any, local: None }, vec![listed], true, from);
                self.steps[from].last =
                    Some(Last { table, outermost_from: Some(from), finder: None, is_unit: false });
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
        last.last = Some(Last { table, outermost_from: relative.then_some(from), finder, is_unit: false });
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
        State { active, ..State::default() }
    }

    pub fn step(&self, parent: &mut State, tag: &StartTag, around: Surroundings, moment: Moment) -> Verdict {
        let mut verdict = Verdict { by_name: true, may_be_reaped: true, ..Verdict::default() };
        for index in parent.active.clone() {
            let step = &self.steps[index as usize];
            verdict.inside.active.extend(step.descendant.then_some(index));
            if !step.test.matches_element(tag.name(), around, &step.prefixes) {
                continue;
            }
            let is_sifted = self.is_sifted(index as usize, moment == Moment::ReapingInside);
            verdict.is_candidate |=
                step.last.is_some() && !parent.is_refused && self.is_sifted(index as usize, true);
            let is_hoped = is_sifted && moment != Moment::Walking;
            let (mut by_name, predicates) = (true, if is_hoped { &[][..] } else { &step.predicates });
            let holds = !parent.is_refused
                && predicates.iter().zip(0..).all(|(predicate, number)| match predicate {
                    Predicate::Condition(condition) => {
                        by_name &= !condition.reads_attributes();
                        condition.holds(tag, around, &step.prefixes)
                    }
                    Predicate::Position(wanted) => {
                        let count = parent.count((index, number));
                        let pending = *count < *wanted;
                        by_name &= !pending;
                        *count += u64::from(pending);
                        pending && count == wanted
                    }
                });
            verdict.by_name &= by_name;
            verdict.may_be_reaped &= by_name || is_sifted;
            match &step.last {
                None if !holds
                    && (parent.is_refused || (is_sifted && self.finds_records && !self.descends())) =>
                {
                    verdict.inside.active.push(index + 1);
                    verdict.inside.is_refused = true;
                }
                _ if !holds => {}
                None => verdict
                    .inside
                    .active
                    .extend(Some(index + 1).filter(|&next| (next as usize) < self.steps.len())),
                Some(last) => {
                    verdict.tables.push(last.table);
                    let may_fail = || is_hoped || (moment != Moment::Walking && self.sifts_above());
                    if let Some(from) = last.outermost_from.filter(|_| !may_fail()) {
                        verdict.inside.active.retain(|active| !(from as u32..=index).contains(active));
                    }
                }
            }
        }
        verdict.inside.active.dedup();
        verdict.tables.dedup();
        verdict
    }

    /// Whether some step may match at any depth.
    fn descends(&self) -> bool {
        self.steps.iter().any(|step| step.descendant)
    }

    /// The tables that may have a match with the name `local`, in order.
    pub fn tables_for(&self, local: &str) -> SmallVec<[usize; 4]> {
        let fitting =
            self.steps.iter().filter(|step| step.test.local.as_ref().is_none_or(|name| name == local));
        let mut tables: SmallVec<_> = fitting.filter_map(|step| Some(step.last.as_ref()?.table)).collect();
        tables.dedup();
        tables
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
        step.predicates.retain(|predicate| !is_named && Pattern::applies(predicate));
    }
    let nameless = NodeTest::Name(NameTest { prefix: Prefix::Any, local: Some(String::new()) });
    steps.extend(passing.then(|| xpath::Step { test: nameless, ..xpath::Step::any(Axis::Child) }));
    Expr::Path(Path { start: Start::Root, steps })
}
