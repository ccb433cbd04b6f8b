//! Results that are kept for as long as their anchor stays the same.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use super::lookup::Index;
use super::tree::{Node, Order, Tree, View};
use super::value::Value;
use crate::threads::lock;

/// How many anchors a slot keeps for all threads.
const SHARED_ANCHORS: usize = 16;

#[derive(Clone)]
pub enum Kept {
    Value(Value<'static>),
    Index(Arc<Index>),
}

impl Kept {
    /// Whether it is of use only while the local tree stands.
    fn is_local(&self) -> bool {
        match self {
            Self::Value(Value::Nodes(nodes)) => nodes.iter().any(|node| !node.is_outer()),
            Self::Value(_) => false,
            Self::Index(index) => index.is_local(),
        }
    }
}

/// `None` once it is known that the result cannot be shared.
type Promise = Arc<OnceLock<Option<Kept>>>;

/// A file's outer tree, and what any thread has worked out from it.
#[derive(Default)]
pub struct Outer {
    pub tree: Tree,
    slots: Vec<Mutex<VecDeque<(Order, Promise)>>>,
}

impl Outer {
    pub fn new(tree: Tree, slots: usize) -> Self {
        Self { tree, slots: std::iter::repeat_with(Mutex::default).take(slots).collect() }
    }

    fn promise(&self, slot: usize, anchor: Order) -> Option<Promise> {
        let mut recent = lock(self.slots.get(slot)?);
        let known =
            recent.iter().position(|(known, _)| *known == anchor).and_then(|index| recent.remove(index));
        let promise = known.map(|(_, promise)| promise).unwrap_or_default();
        recent.truncate(SHARED_ANCHORS);
        recent.push_front((anchor, Arc::clone(&promise)));
        Some(promise)
    }
}

struct Slot {
    anchor: Order,
    /// The generation of the local tree that it points into.
    generation: Option<u64>,
    kept: Kept,
}

/// What one thread remembers while it reads one file.
#[derive(Default)]
pub struct Memory {
    pub outer: Arc<Outer>,
    slots: Vec<RefCell<Option<Slot>>>,
    generation: Cell<u64>,
}

impl Memory {
    pub fn new(outer: Arc<Outer>, slots: usize) -> Self {
        let slots = std::iter::repeat_with(RefCell::default).take(slots).collect();
        Self { outer, slots, generation: Cell::new(0) }
    }

    /// To be called whenever the local tree has changed.
    pub fn forget_local(&self) {
        self.generation.set(self.generation.get() + 1);
    }

    /// What `work` gives for `anchor`, which is worked out once.
    pub(super) fn recall(&self, slot: usize, anchor: Node, view: View, work: impl Fn() -> Kept) -> Kept {
        let (order, generation) = (view.order(anchor), self.generation.get());
        if let Some(known) = &*self.slots[slot].borrow()
            && known.anchor == order
            && known.generation.is_none_or(|made| made == generation)
        {
            return known.kept.clone();
        }
        let outlives_unit = anchor.is_outer() || view.on_spine(anchor);
        let mut own = None;
        let shared = outlives_unit.then(|| self.outer.promise(slot, order)).flatten().and_then(|promise| {
            promise.get_or_init(|| Some(own.insert(work()).clone()).filter(|kept| !kept.is_local())).clone()
        });
        let is_shared = shared.is_some();
        let kept = shared.or(own).unwrap_or_else(work);
        let generation = (!is_shared && kept.is_local()).then_some(generation);
        self.slots[slot].replace(Some(Slot { anchor: order, generation, kept: kept.clone() }));
        kept
    }
}
