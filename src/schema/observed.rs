//! What the records have shown of each path. Merged in input order, so threads cannot change it.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::scan::is_space;
use crate::shred::{Derived, Kind, Node, Shred};
use crate::value::Evidence;
use crate::xml::name::Key;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Observed {
    pub root: Seen,
    pub kinds: IndexSet<Kind>,
    /// The URI of each field's foreign namespace, with the prefix first seen for it.
    pub namespaces: IndexMap<Arc<str>, Option<Arc<str>>>,
    /// How many paths there are below the record.
    pub paths: usize,
}

/// All occurrences of one path.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Seen {
    pub prefix: Option<Arc<str>>,
    pub count: u64,
    /// The most occurrences in one parent.
    pub most: u32,
    /// Occurrences with text of their own, with children, with both, and with `xsi:nil`.
    pub texts: u64,
    pub nested: u64,
    pub mixed: u64,
    pub nils: u64,
    /// Whether it is prose, if a dataset's earlier parts have settled that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settled_prose: Option<bool>,
    pub evidence: Evidence,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derived: Option<Arc<Derived>>,
    #[serde(with = "indexmap::map::serde_seq")]
    pub children: IndexMap<Key, Seen>,
}

impl Observed {
    pub fn new(shred: &Shred) -> Self {
        let mut foreign = Vec::new();
        let mut paths = 0;
        let root = Seen::new(&shred.root, &mut |node| {
            paths += 1;
            foreign.extend(
                node.key
                    .namespace
                    .as_ref()
                    .filter(|uri| !uri.is_empty() && node.derived.is_none())
                    .map(|uri| (node.rank, uri, &node.prefix)),
            );
        });
        foreign.sort();
        let mut namespaces = IndexMap::new();
        for (_, uri, prefix) in foreign {
            namespaces.entry(uri.clone()).or_insert_with(|| prefix.clone());
        }
        Self { root, kinds: shred.kinds.all.iter().cloned().collect(), namespaces, paths }
    }

    pub fn merge(&mut self, later: Self) {
        self.kinds.extend(later.kinds);
        for (uri, prefix) in later.namespaces {
            self.namespaces.entry(uri).or_insert(prefix);
        }
        self.root.merge(later.root, &mut self.paths);
    }
}

impl Seen {
    fn new<'a>(node: &'a Node, each_below: &mut impl FnMut(&'a Node)) -> Self {
        let (offsets, bytes) = (node.text.value_offsets(), node.text.value_data());
        let has_text = |at: usize| {
            bytes[offsets[at] as usize..offsets[at + 1] as usize].iter().any(|&byte| !is_space(byte))
        };
        let count = node.owners.len();
        let texts = match () {
            _ if node.evidence.is_empty() || bytes.is_empty() => 0,
            _ if node.key.attribute || !(node.evidence.is_text() || node.evidence.padded) => count,
            _ => {
                // The first byte nearly always settles it, and that takes no branch.
                let (mut filled, mut doubtful) = (0, false);
                for &[start, end] in offsets.array_windows() {
                    let first = bytes[(start as usize).min(bytes.len() - 1)];
                    (filled, doubtful) =
                        (filled + usize::from(start < end), doubtful | ((start < end) & (first <= b' ')));
                }
                if doubtful { (0..count).filter(|&at| has_text(at)).count() } else { filled }
            }
        };
        let mixed =
            node.nested.iter().filter(|nested| texts > 0 && has_text(nested.occurrence as usize)).count();
        let children = node.children.iter().map(|child| {
            each_below(child);
            (child.key.clone(), Self::new(child, each_below))
        });
        Self {
            prefix: node.prefix.clone(),
            count: count as u64,
            most: longest_run(&node.owners),
            texts: texts as u64,
            nested: node.nested.len() as u64,
            mixed: mixed as u64,
            nils: node.nils.len() as u64,
            settled_prose: None,
            evidence: node.evidence,
            derived: node.derived.clone(),
            children: children.collect(),
        }
    }

    fn merge(&mut self, later: Self, paths: &mut usize) {
        if self.count == 0 {
            self.prefix = later.prefix;
        }
        self.derived = self.derived.take().or(later.derived);
        self.count += later.count;
        self.most = self.most.max(later.most);
        self.texts += later.texts;
        self.nested += later.nested;
        self.mixed += later.mixed;
        self.nils += later.nils;
        self.evidence.merge(&later.evidence);
        for (key, child) in later.children {
            let total = self.children.entry(key).or_default();
            *paths += usize::from(total.count == 0 && total.derived.is_none());
            total.merge(child, paths);
        }
    }

    /// Text mixes with children, in at least as many occurrences as have only children.
    pub fn is_prose(&self) -> bool {
        self.settled_prose.unwrap_or(self.mixed > 0 && self.texts >= self.nested - self.mixed)
    }
}

/// `sorted` never decreases, so a run is longer than `longest` exactly if values that far apart are equal.
fn longest_run(sorted: &[u32]) -> u32 {
    let repeats = sorted.iter().zip(sorted.iter().skip(1)).fold(false, |any, (a, b)| any | (a == b));
    let mut longest = sorted.len().min(1);
    for at in 0..if repeats { sorted.len() } else { 0 } {
        while sorted.get(at + longest) == Some(&sorted[at]) {
            longest += 1;
        }
    }
    longest as u32
}
