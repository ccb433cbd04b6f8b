//! Finds nodes by key in constant time.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::ast::Comparison;
use super::code::{Lookup, Matching};
use super::eval::{Evaluator, Focus};
use super::memory::Kept;
use super::tree::{Node, View};
use super::value::{NodeList, Nodes, Value, compare, words};

const END: u32 = u32::MAX;

/// Candidates by the hashes of their keys. The keys themselves stay in the tree.
#[derive(Default)]
pub struct Index {
    hasher: RandomState,
    /// Each candidate, and the node that the step reached it from, in the order of the step.
    candidates: Vec<(Node, Node)>,
    /// For each hash, the start of a chain in `links`.
    chains: HashMap<u64, u32>,
    /// A candidate, and the next link.
    links: Vec<(u32, u32)>,
}

impl Index {
    pub fn is_local(&self) -> bool {
        self.candidates.iter().any(|(node, _)| !node.is_outer())
    }

    fn hashes(&self, value: &Value, matching: Matching, view: View) -> SmallVec<[u64; 2]> {
        let hash = |text: &[u8]| self.hasher.hash_one(text);
        match matching {
            Matching::Strings => value.strings(view).map(hash).collect(),
            Matching::Words => value.strings(view).flat_map(words).map(hash).collect(),
            // Adding zero makes -0 into 0.
            Matching::Numbers => value
                .numbers(view)
                .filter(|number| !number.is_nan())
                .map(|number| (number + 0.0).to_bits())
                .collect(),
        }
    }

    fn chain(&self, hash: u64) -> impl Iterator<Item = u32> {
        let first = self.chains.get(&hash).map(|&link| self.links[link as usize]);
        std::iter::successors(first, |(_, next)| self.links.get(*next as usize).copied())
            .map(|(found, _)| found)
    }
}

impl<'t> Evaluator<'t> {
    pub(super) fn look_up(&self, lookup: &'t Lookup, focus: Focus) -> Nodes {
        let build = || Kept::Index(Arc::new(self.index(lookup, focus)));
        let Kept::Index(index) = self.anchored(lookup.slot, &lookup.anchor, focus, build) else {
            unreachable!("a slot holds one kind of result")
        };
        let probe = match self.eval(&lookup.probe, focus) {
            scalar @ (Value::Number(_) | Value::Boolean(_)) if lookup.matching == Matching::Words => {
                Value::String(scalar.into_string(self.view))
            }
            probe => probe,
        };
        let matches = |&candidate: &u32| {
            let key = self.eval(&lookup.key, Focus::on(index.candidates[candidate as usize].0));
            match lookup.matching {
                Matching::Words => probe
                    .strings(self.view)
                    .flat_map(words)
                    .any(|word| key.strings(self.view).any(|id| id.trim_ascii() == word)),
                _ => compare(Comparison::Equal, &key, &probe, self.view),
            }
        };
        let hashes = index.hashes(&probe, lookup.matching, self.view);
        let chains = hashes.iter().map(|&hash| index.chain(hash).filter(matches));
        let mut hits: SmallVec<[u32; 4]> = match lookup.matching {
            // An ID that is given twice belongs to the first element.
            Matching::Words => chains.filter_map(Iterator::min).collect(),
            _ => chains.flatten().take(if lookup.any { 1 } else { usize::MAX }).collect(),
        };
        hits.sort_unstable();
        hits.dedup();
        let candidate = |hit: &u32| index.candidates[*hit as usize];
        let mut found = NodeList::new();
        for group in hits.chunk_by(|a, b| candidate(a).1 == candidate(b).1) {
            let start = found.len();
            found.extend(group.iter().map(|hit| candidate(hit).0));
            self.filter(&mut found, start, &lookup.rest);
        }
        self.in_order(found)
    }

    fn index(&self, lookup: &'t Lookup, focus: Focus) -> Index {
        let mut index = Index::default();
        for &from in self.nodes(&lookup.from, focus).iter() {
            let reached = self.hop(from, &lookup.hop);
            let start = index.candidates.len();
            index.candidates.extend(reached.iter().map(|&node| (node, from)));
            if lookup.hop.axis.is_reverse() {
                index.candidates[start..].reverse();
            }
        }
        index.chains.reserve(index.candidates.len());
        for (candidate, &(node, _)) in (0..).zip(&index.candidates) {
            for hash in index.hashes(&self.eval(&lookup.key, Focus::on(node)), lookup.matching, self.view) {
                let next = index.chains.insert(hash, index.links.len() as u32);
                index.links.push((candidate, next.unwrap_or(END)));
            }
        }
        index
    }
}
