//! The verified state of one file, carried from piece to piece.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;

use super::context::Context;
use super::cut::Anchor;
use super::outline::{Outline, TOP, kind_of, local_of};
use super::piece::Part;
use super::walk::Siblings;
use crate::position::Extent;
use crate::select::Ancestry;
use crate::xml::departure::Departure;

pub struct Trail {
    pub context: Context,
    /// All the text that has been consumed.
    pub extent: Extent,
    /// Bytes that entities have produced.
    pub expanded: u64,
    /// For each open frame its children by local name, the latest last.
    children: Vec<IndexMap<Arc<str>, Siblings>>,
    /// The file holds several documents, each with its declaration.
    concatenated: bool,
    first_root: Option<Arc<str>>,
    /// By table, for those whose rows are told their XPath.
    ancestries: BTreeMap<usize, Ancestry>,
}

impl Trail {
    pub fn new(context: Context) -> Self {
        Self {
            children: vec![IndexMap::new(); context.frames.len()],
            context,
            extent: Extent::default(),
            expanded: 0,
            concatenated: false,
            first_root: None,
            ancestries: BTreeMap::new(),
        }
    }

    /// Moves past `part` and completes its XPaths. Marks in `outline` the elements that repeat across pieces.
    pub fn advance(&mut self, part: &mut Part, outline: &mut Outline) {
        for (&table, xpaths) in &mut part.xpaths {
            xpaths.settle(self.ancestries.entry(table).or_default());
        }
        let walked = &part.walked;
        if self.first_root.is_none() {
            self.first_root = walked.inherited[0].first().map(|root| local_of(&root.spelled).into());
        }
        let mut parent = TOP;
        for (depth, later) in walked.inherited.iter().enumerate() {
            if depth > 0 && !self.context.frames[depth].state.is_dead() {
                parent = outline.child(
                    parent,
                    &kind_of(&self.context.frames[depth - 1].name, &self.context.frames[depth].name),
                );
            }
            let name = &self.context.frames[depth].name;
            for siblings in later {
                let reported = depth == 0 || !self.context.frames[depth].state.is_dead();
                if add(&mut self.children[depth], name, siblings) && reported {
                    let place = outline.child(parent, &kind_of(name, &siblings.spelled));
                    outline.places[place].repeats = true;
                }
            }
        }
        self.children.truncate(walked.kept);
        for (later, frame) in walked.opened.iter().zip(&walked.end.frames[walked.kept..]) {
            let mut children = IndexMap::new();
            later.iter().for_each(|siblings| _ = add(&mut children, &frame.name, siblings));
            self.children.push(children);
        }
        self.concatenated |=
            walked.departures.met().any(|(departure, _)| departure == Departure::Concatenated);
        self.context.clone_from(&walked.end);
        self.extent = self.extent.then(walked.extent);
        self.expanded += walked.expanded;
    }

    pub fn first_root(&self) -> Option<Arc<str>> {
        self.first_root.clone()
    }

    /// The open frames whose children look likely to go on, outermost first.
    pub fn anchors(&self) -> Vec<Anchor> {
        const NAMES: usize = 8;
        let likely = |children: &IndexMap<Arc<str>, Siblings>| {
            children.len() > 2 * NAMES
                || children.values().any(|siblings| siblings.count > 1 || siblings.records)
        };
        let anchor = |(depth, children): (usize, &IndexMap<Arc<str>, Siblings>)| {
            let names = children.values().rev().take(NAMES).map(|siblings| siblings.spelled.clone());
            let names = if depth == 0 && self.concatenated { vec!["?xml".into()] } else { names.collect() };
            Anchor::new(&self.context, depth, names)
        };
        self.children
            .iter()
            .enumerate()
            .filter(|(_, children)| likely(children))
            .take(4)
            .map(anchor)
            .collect()
    }
}

/// Returns whether there were children of that name already.
fn add(children: &mut IndexMap<Arc<str>, Siblings>, parent: &str, later: &Siblings) -> bool {
    let local = &*kind_of(parent, &later.spelled);
    let last = children.len().saturating_sub(1);
    let Some((index, _, total)) = children.get_full_mut(local) else {
        children.insert(local.into(), later.clone());
        return false;
    };
    *total = Siblings {
        count: total.count + later.count,
        records: total.records || later.records,
        ..later.clone()
    };
    children.swap_indices(index, last);
    true
}
