//! Evaluates [`Code`] over a [`View`].

use std::borrow::Cow;

use super::ast::{Arithmetic, Function, Type};
use super::code::Code;
use super::memory::{Kept, Memory};
use super::tree::{Node, View};
use super::value::{NodeList, Nodes, Value, compare};

/// The context node, position and size.
#[derive(Clone, Copy, Debug)]
pub struct Focus {
    pub node: Node,
    pub position: u64,
    pub size: u64,
}

impl Focus {
    pub fn on(node: Node) -> Self {
        Self { node, position: 1, size: 1 }
    }
}

pub struct Evaluator<'t> {
    pub view: View<'t>,
    /// The values of the row's columns so far.
    pub columns: Vec<Value<'t>>,
    memory: &'t Memory,
}

impl<'t> Evaluator<'t> {
    pub fn new(view: View<'t>, memory: &'t Memory) -> Self {
        memory.forget_local();
        Self { view, columns: Vec::new(), memory }
    }

    pub fn eval(&self, code: &'t Code, focus: Focus) -> Value<'t> {
        match code {
            Code::Or(any) => Value::Boolean(any.iter().any(|part| self.eval(part, focus).boolean())),
            Code::And(all) => Value::Boolean(all.iter().all(|part| self.eval(part, focus).boolean())),
            Code::Compare(how, pair) => Value::Boolean(compare(
                *how,
                &self.eval(&pair[0], focus),
                &self.eval(&pair[1], focus),
                self.view,
            )),
            Code::Arithmetic(how, pair) => Value::Number(self.compute(*how, pair, focus)),
            Code::String(text) => Value::String((**text).into()),
            Code::Number(number) => Value::Number(*number),
            Code::Column(index, _) => self.columns[*index].clone(),
            Code::Call(function, arguments) => self.call(*function, arguments, focus),
            Code::Memo(memo) => {
                let work = || Kept::Value(self.eval(&memo.code, focus).detach());
                match self.anchored(memo.slot, &memo.anchor, focus, work) {
                    Kept::Value(value) => value,
                    Kept::Index(_) => unreachable!("a slot holds one kind of result"),
                }
            }
            Code::Union(_)
            | Code::Context
            | Code::Root
            | Code::Path(..)
            | Code::Filter(..)
            | Code::Lookup(_) => Value::Nodes(self.nodes(code, focus)),
        }
    }

    pub fn nodes(&self, code: &'t Code, focus: Focus) -> Nodes {
        match code {
            Code::Context => Nodes::one(focus.node),
            Code::Root => Nodes::one(self.view.root(focus.node)),
            Code::Path(from, hops) if matches!(**from, Code::Context) => {
                self.follow(self.hop(focus.node, &hops[0]), &hops[1..])
            }
            Code::Path(from, hops) => self.follow(self.nodes(from, focus), hops),
            Code::Union(parts) => {
                let mut all = NodeList::new();
                parts.iter().for_each(|part| all.extend_from_slice(&self.nodes(part, focus)));
                self.in_order(all)
            }
            Code::Filter(from, predicates) => self.select(self.nodes(from, focus), false, predicates),
            Code::Lookup(lookup) => self.look_up(lookup, focus),
            _ => self.eval(code, focus).into_nodes(),
        }
    }

    #[inline]
    pub(super) fn number(&self, code: &'t Code, focus: Focus) -> f64 {
        match code {
            Code::Number(number) => *number,
            Code::Call(Function::Position, _) => focus.position as f64,
            Code::Call(Function::Last, _) => focus.size as f64,
            Code::Arithmetic(how, pair) => self.compute(*how, pair, focus),
            _ => self.eval(code, focus).number(self.view),
        }
    }

    #[inline]
    pub(super) fn string(&self, code: &'t Code, focus: Focus) -> Cow<'t, [u8]> {
        match code {
            Code::String(text) => (**text).into(),
            Code::Column(index, _) if let Value::String(text) = &self.columns[*index] => text.clone(),
            _ => self.eval(code, focus).into_string(self.view),
        }
    }

    fn compute(&self, how: Arithmetic, [a, b]: &'t [Code; 2], focus: Focus) -> f64 {
        how.apply(self.number(a, focus), self.number(b, focus))
    }

    /// Whether a predicate holds.
    #[inline]
    pub fn holds(&self, predicate: &'t Code, focus: Focus) -> bool {
        let is_number = |code: &Code| code.result() == Type::Number;
        match predicate {
            Code::Compare(how, pair) if pair.iter().all(is_number) => {
                how.holds(self.number(&pair[0], focus), self.number(&pair[1], focus))
            }
            _ if is_number(predicate) => self.number(predicate, focus) == focus.position as f64,
            _ => self.eval(predicate, focus).boolean(),
        }
    }

    /// What `work` gives, remembered if `anchor` selects one node.
    pub(super) fn anchored(
        &self,
        slot: usize,
        anchor: &'t Code,
        focus: Focus,
        work: impl Fn() -> Kept,
    ) -> Kept {
        match self.nodes(anchor, focus)[..] {
            [anchor] => self.recall(slot, anchor, work),
            _ => work(),
        }
    }

    pub(super) fn recall(&self, slot: usize, anchor: Node, work: impl Fn() -> Kept) -> Kept {
        self.memory.recall(slot, anchor, self.view, work)
    }

    pub fn in_order(&self, mut nodes: NodeList) -> Nodes {
        self.sort(&mut nodes);
        Nodes::Own(nodes)
    }

    pub(super) fn sort(&self, nodes: &mut NodeList) {
        if !nodes.is_sorted_by(|&a, &b| self.view.order(a) < self.view.order(b)) {
            nodes.sort_by_key(|&node| self.view.order(node));
            nodes.dedup_by_key(|node| self.view.order(*node));
        }
    }
}
