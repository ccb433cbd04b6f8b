//! Finds the records in a unit.

use super::nearby::Within;
use super::spine::Mark;
use super::survey::Survey;
use crate::error::Result;
use crate::xpath::code::{Code, Hop};
use crate::xpath::reach::{Place, Reach, Want};
use crate::xpath::tree::{Kind, Node, View};
use crate::xpath::value::{NodeList, Nodes};
use crate::xpath::{
    Axis, Binder, Evaluator, Expr, Focus, Function, NameTest, NodeTest, Path, Prefix, Start, Step, Type,
};

/// One operand of the record's union, as written.
pub struct Alternative {
    /// The first steps, as far as they lead down to elements; each says whether it may skip levels.
    levels: Vec<(bool, Step)>,
    /// What is evaluated from where they lead.
    rest: Expr,
    outermost: bool,
}

/// An [`Alternative`], cut at the unit.
pub struct Route {
    levels: Vec<Level>,
    pub rest: Code,
    outermost: bool,
}

/// A step that may lead to an element on the spine, to the unit, or to elements inside it.
struct Level {
    deep: bool,
    /// For one element on the spine, or the unit itself.
    hop: Hop,
    /// Which of the spine's counts gives the position.
    counter: Option<usize>,
    inside: Code,
}

fn relative(steps: Vec<Step>) -> Expr {
    Expr::Path(Path { start: Start::Context, steps })
}

fn any_element(predicates: Vec<Expr>) -> Step {
    Step {
        axis: Axis::Child,
        test: NodeTest::Name(NameTest { prefix: Prefix::Any, local: None }),
        predicates,
    }
}

fn written_out(levels: &[(bool, Step)]) -> Vec<Step> {
    let steps = |(deep, step): &(bool, Step)| {
        deep.then(|| Step::any(Axis::DescendantOrSelf)).into_iter().chain([step.clone()])
    };
    levels.iter().flat_map(steps).collect()
}

/// `expr`, with the relative paths that it starts from matching at any depth.
fn at_any_depth(expr: &Expr) -> Expr {
    match expr {
        Expr::Union(parts) => Expr::Union(parts.iter().map(at_any_depth).collect()),
        Expr::Path(Path { start: Start::Filter(nodes, predicates), steps }) => Expr::Path(Path {
            start: Start::Filter(Box::new(at_any_depth(nodes)), predicates.clone()),
            steps: steps.clone(),
        }),
        Expr::Path(Path { start: Start::Context, steps }) => {
            let steps = [&[Step::any(Axis::DescendantOrSelf)], &steps[..]].concat();
            Expr::Path(Path { start: Start::Root, steps })
        }
        _ => expr.clone(),
    }
}

impl Alternative {
    pub fn all_of(record: &Expr) -> Vec<Self> {
        match record {
            Expr::Union(parts) => parts.iter().flat_map(Self::all_of).collect(),
            Expr::Path(Path { start: start @ (Start::Root | Start::Context), steps }) => {
                vec![Self::of_path(steps, *start == Start::Context)]
            }
            _ => vec![Self { levels: Vec::new(), rest: at_any_depth(record), outermost: false }],
        }
    }

    fn of_path(steps: &[Step], is_relative: bool) -> Self {
        let mut steps = steps.iter().filter(|step| **step != Step::any(Axis::Itself)).cloned().peekable();
        let (mut levels, mut deep) = (Vec::new(), is_relative && steps.peek().is_some());
        let descends = |step: &Step| {
            let is_any_depth = step.axis == Axis::Descendant && step.predicates.is_empty();
            step.is_double_slash()
                || (matches!(step.test, NodeTest::Name(_)) && (step.axis == Axis::Child || is_any_depth))
        };
        while let Some(step) = steps.next_if(descends) {
            if step.is_double_slash() {
                deep = true;
            } else {
                levels.push((
                    std::mem::take(&mut deep) || step.axis == Axis::Descendant,
                    Step { axis: Axis::Child, ..step },
                ));
            }
        }
        let mut rest: Vec<_> = steps.collect();
        match &rest[..] {
            // `//@a` is `//*[@a]/@a`, which says on a start tag whether there is a record.
            [attribute @ Step { axis: Axis::Attribute, .. }] if deep && levels.is_empty() => {
                let has_it = relative(vec![Step { predicates: Vec::new(), ..attribute.clone() }]);
                levels.push((true, any_element(vec![has_it])));
            }
            _ if deep => rest.insert(0, Step::any(Axis::DescendantOrSelf)),
            _ => {}
        }
        Self { levels, rest: relative(rest), outermost: is_relative }
    }

    /// The same without predicates, for when the walker applies them.
    pub fn unfiltered(&self) -> Self {
        let levels =
            self.levels.iter().map(|(deep, step)| (*deep, Step { predicates: Vec::new(), ..step.clone() }));
        Self { levels: levels.collect(), rest: self.rest.clone(), outermost: self.outermost }
    }

    /// If the root might be the first level's match, whatever its name: what selects it if it is, and the same
    /// alternative for when it is not.
    pub fn below_root(&self) -> Option<(Expr, Self)> {
        let is_wild = |step: &Step| matches!(&step.test, NodeTest::Name(name) if name.local.is_none());
        let (_, step) = self.levels.first().filter(|(deep, step)| *deep && is_wild(step))?;
        let root = Expr::Path(Path { start: Start::Root, steps: vec![step.clone()] });
        let levels = [&[(false, any_element(Vec::new()))], &self.levels[..]].concat();
        Some((root, Self { levels, rest: self.rest.clone(), outermost: self.outermost }))
    }

    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    /// Whether its records are attributes of the elements that its levels lead to.
    pub fn ends_in_attributes(&self) -> bool {
        let is_attribute = matches!(&self.rest, Expr::Path(path) if matches!(path.steps[..], [Step { axis: Axis::Attribute, .. }]));
        is_attribute && !self.levels.is_empty()
    }

    /// Whether the last level is a name that leads to the record itself, which must be held whole anyway.
    pub fn ends_in_a_name(&self) -> bool {
        let is_named =
            |(_, step): &(bool, Step)| matches!(&step.test, NodeTest::Name(name) if name.local.is_some());
        let is_rest_within = matches!(&self.rest, Expr::Path(path) if path.steps.is_empty());
        is_rest_within
            && self.levels.last().is_none_or(|last| is_named(last) || (!last.0 && self.depth() > 1))
    }

    /// Whether the walker `applies` every predicate of the first `depth` levels.
    pub fn is_walked_to(&self, depth: usize, applies: fn(&Expr) -> bool) -> bool {
        self.levels.iter().take(depth).flat_map(|(_, step)| &step.predicates).all(applies)
    }

    /// The path of the units, if they are `depth` levels down.
    pub fn units(&self, depth: usize) -> Path {
        Path { start: Start::Root, steps: written_out(&self.levels[..depth.min(self.depth())]) }
    }

    /// `None` if some position on the way to the unit cannot be found by counting names.
    pub fn cut(&self, depth: usize, binder: &mut Binder, counted: &mut Vec<Hop>) -> Result<Option<Route>> {
        let (above, below) = self.levels.split_at(depth.min(self.depth()));
        let mut levels = Vec::new();
        for (index, level @ (deep, step)) in above.iter().enumerate() {
            let hop = binder.hop(step)?;
            if hop.predicates.iter().skip(1).any(Code::is_positional) {
                return Ok(None);
            }
            let counter = (hop.is_positional() && (*deep || index > 0)).then(|| {
                counted.push(hop.clone());
                counted.len() - 1
            });
            let inside = binder.bind(&relative(written_out(std::slice::from_ref(level))))?;
            levels.push(Level { deep: *deep, hop, counter, inside });
        }
        let rest = match &self.rest {
            Expr::Path(Path { start: Start::Context, steps }) => {
                relative([&written_out(below), &steps[..]].concat())
            }
            other => other.clone(),
        };
        Ok(Some(Route { levels, rest: binder.nodes(&rest)?, outermost: self.outermost }))
    }
}

/// Notes what the routes' levels read on the spine, and says where each one's last level leads.
pub fn reach_spine(routes: &[Route], reach: &mut Reach, last_too: bool) -> Vec<Place> {
    let mut ends = Vec::new();
    for route in routes {
        let mut places = reach.root();
        for (index, level) in route.levels.iter().enumerate() {
            places = reach.along_spine(&places, level.deep, &level.hop.test);
            if last_too || index + 1 < route.levels.len() {
                reach.test(&level.hop.predicates, &places);
            }
        }
        ends.extend(places);
    }
    ends
}

/// Notes what the routes read of units, and says where the units and the records may be.
pub fn reach_units(routes: &[Route], reach: &mut Reach) -> (Vec<Place>, Vec<Place>) {
    let ends = reach_spine(routes, reach, false);
    let units = reach.enter(&ends);
    reach.want(&units, Want::Presence);
    let depths_are_known = routes.iter().all(|route| route.levels.iter().all(|level| !level.deep));
    let mut records = Vec::new();
    for route in routes {
        let mut inside = Vec::new();
        for (index, level) in route.levels.iter().enumerate() {
            inside.extend(units.iter().filter(|_| level.deep));
            inside = reach.visit(&level.inside, &inside);
            let here = units
                .iter()
                .zip(routes)
                .filter(|(_, other)| !depths_are_known || other.levels.len() == index + 1);
            let itself = Hop { axis: Axis::Itself, ..level.hop.clone() };
            inside.extend(reach.follow(here.map(|(unit, _)| *unit).collect(), &[itself]));
        }
        records.extend(reach.visit(&route.rest, &inside));
    }
    (units, records)
}

/// The open elements, as a route sees them.
pub struct Chain<'c> {
    /// The document, each element of the spine, and the unit if there is one.
    pub nodes: &'c [Node],
    /// For each of them but the document.
    pub marks: &'c [Mark],
    pub survey: &'c Survey,
}

impl Route {
    pub fn optimise(&mut self, binder: &mut Binder) {
        let last = self.levels.len().saturating_sub(1);
        for (index, level) in self.levels.iter_mut().enumerate() {
            for predicate in &mut level.hop.predicates {
                *predicate = binder.optimise(predicate);
                if index < last && !predicate.is_positional() {
                    *predicate =
                        binder.memo(Code::Context, Code::Call(Function::Boolean, vec![predicate.clone()]));
                }
            }
            level.inside = binder.optimise(&level.inside);
        }
        self.rest = binder.optimise(&self.rest);
    }

    /// What it asks of a unit, if the records are elements, text or named attributes at or below it.
    pub fn within(&self) -> Option<Within> {
        let own = self.levels.last()?;
        let hops = match &self.rest {
            Code::Path(from, hops) if **from == Code::Context => &hops[..],
            rest => (*rest == Code::Context).then_some(&[][..])?,
        };
        let is_one_down = |hop: &Hop| matches!(hop.axis, Axis::Child | Axis::Attribute);
        let is_deep = |hop: &Hop| matches!(hop.axis, Axis::Descendant | Axis::DescendantOrSelf);
        let descends = hops.iter().all(|hop| is_one_down(hop) || (is_deep(hop) && !self.outermost));
        let ends_well = hops.last().is_none_or(|Hop { test, .. }| {
            matches!(test.kind, Some(Kind::Element | Kind::Text))
                || (test.kind == Some(Kind::Attribute) && test.local.is_some())
        });
        let is_countable = own.hop.test.local.is_some() || !own.hop.is_positional();
        (descends && ends_well && is_countable).then(|| Within {
            name: own.hop.test.local.clone(),
            depth: self.levels.iter().all(|level| !level.deep).then_some(self.levels.len()),
            nests: !self.outermost && hops.iter().all(is_one_down),
            predicates: own.hop.predicates.clone(),
            path: self.rest.clone(),
        })
    }

    /// Whether it ends at the unit, and asks only for its position there.
    pub fn goes_by_position(&self) -> bool {
        let reads_nodes = |code: &Code| code.result() == Type::Nodes || matches!(code, Code::Memo(_));
        let is_blind = |level: &Level| !level.hop.predicates.iter().any(|code| code.contains(&reads_nodes));
        self.rest == Code::Context
            && self.levels.last().is_some_and(|last| last.counter.is_some() && is_blind(last))
    }

    /// Whether it may select something inside a unit, given which local names occur there.
    pub fn may_nest(&self, occurs: impl Fn(&str) -> bool) -> bool {
        let name = self.levels.last().and_then(|last| last.hop.test.local.as_deref());
        self.levels.iter().any(|level| level.deep) && name.is_none_or(occurs)
    }

    /// If it [`Self::goes_by_position`]: whether each of the next units in `parent` passes the last level.
    pub fn verdicts<'t>(
        &'t self,
        evaluator: &Evaluator<'t>,
        parent: &Mark,
        survey: &Survey,
    ) -> Option<impl Iterator<Item = bool>> {
        let last = self.levels.last()?;
        let (size, node) = (survey.size(parent.order, last.counter?), Node::local(0));
        let positions = parent.counts[last.counter?] + 1..;
        Some(positions.map(move |position| last.holds(evaluator, Focus { node, position, size })))
    }

    /// Adds the records at or below the chain's last node to `records`.
    pub fn select<'t>(&'t self, evaluator: &Evaluator<'t>, chain: &Chain, records: &mut NodeList) {
        let last = chain.nodes.len() - 1;
        let (end, is_unit) = (chain.nodes[last], !evaluator.view.on_spine(chain.nodes[last]));
        let step = |from: &[Node], code: &'t Code| match from {
            [] => Nodes::default(),
            [only] => evaluator.nodes(code, Focus::on(*only)),
            _ => evaluator.in_order(
                from.iter().flat_map(|&node| evaluator.nodes(code, Focus::on(node)).to_vec()).collect(),
            ),
        };
        // Where the levels so far lead: indexes into the chain, short of its end; and nodes from its end down.
        let mut open = smallvec::SmallVec::<[usize; 4]>::from_iter((last > 0).then_some(0));
        let mut inside = NodeList::from_iter((last == 0).then_some(end));
        for (index, level) in self.levels.iter().enumerate() {
            let first_candidate = if index + 1 == self.levels.len() { last } else { 1 };
            let follows = |depth: &usize| {
                if level.deep {
                    open.first().is_some_and(|first| first < depth)
                } else {
                    open.contains(&(depth - 1))
                }
            };
            let reached = (first_candidate..=last)
                .filter(follows)
                .filter(|&depth| level.admits(evaluator, chain, depth))
                .collect();
            let from = if level.deep && !open.is_empty() { &[end][..] } else { &inside };
            let below = step(if is_unit { from } else { &[] }, &level.inside);
            open = reached;
            inside.clear();
            if open.last() == Some(&last) {
                open.pop();
                inside.push(end);
            }
            inside.extend_from_slice(&below);
        }
        let found = step(&inside, &self.rest);
        if self.outermost && found.len() > 1 {
            keep_outermost(evaluator.view, &found, records)
        } else {
            records.extend_from_slice(&found)
        }
    }
}

impl Level {
    fn admits<'t>(&'t self, evaluator: &Evaluator<'t>, chain: &Chain, depth: usize) -> bool {
        let node = chain.nodes[depth];
        evaluator.passes(node, &self.hop.test) && {
            let (position, size) = self.counter.filter(|_| depth > 1).map_or((1, 1), |counter| {
                (
                    chain.marks[depth - 1].positions[counter],
                    chain.survey.size(chain.marks[depth - 2].order, counter),
                )
            });
            self.holds(evaluator, Focus { node, position, size })
        }
    }

    fn holds<'t>(&'t self, evaluator: &Evaluator<'t>, focus: Focus) -> bool {
        self.hop.predicates.iter().all(|predicate| evaluator.holds(predicate, focus))
    }
}

fn keep_outermost(view: View, nodes: &[Node], kept: &mut NodeList) {
    let mut last = None;
    for &node in nodes {
        if !last.is_some_and(|last| view.holds(last, node)) {
            kept.push(*last.insert(node));
        }
    }
}
