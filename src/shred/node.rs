//! The finished column of one path.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_buffer::{OffsetBuffer, ScalarBuffer};

use super::Derived;
use crate::table::interleave;
use crate::value::{Evidence, Readings};
use crate::xml::name::Key;

/// All occurrences of one path in a chunk.
#[derive(Clone)]
pub struct Node {
    pub key: Key,
    /// A prefix for its namespace, where it first occurs.
    pub prefix: Option<Arc<str>>,
    /// Orders all nodes of the chunk by first occurrence.
    pub rank: u32,
    /// For each occurrence, its parent's occurrence.
    pub owners: ScalarBuffer<u32>,
    /// Each occurrence's own text; empty if that is only white space between children.
    pub text: StringArray,
    /// `text` as a type reads it, if options such as `--decimal-mark` make that differ.
    pub spelled: Option<StringArray>,
    /// The occurrences that have child elements.
    pub nested: Vec<Nested>,
    /// The occurrences marked `xsi:nil`.
    pub nils: Vec<u32>,
    /// In order of first occurrence.
    pub children: Vec<Node>,
    pub evidence: Evidence,
    pub readings: Option<Readings>,
    /// `text` in its declared type, if it has one.
    pub declared: Option<ArrayRef>,
    pub derived: Option<Arc<Derived>>,
}

/// Where an occurrence with children is written, in case it turns out to be prose.
#[derive(Clone, Copy, Debug)]
pub struct Nested {
    pub occurrence: u32,
    /// An index into [`Shred::sources`](super::Shred::sources).
    pub source: u32,
    /// Its start tag.
    pub at: u32,
}

impl Node {
    /// It has no name, and nothing below it.
    pub fn with_text(owners: ScalarBuffer<u32>, text: StringArray) -> Self {
        let (evidence, readings) = Evidence::gather(&text);
        Self {
            key: Key::default(),
            prefix: None,
            rank: 0,
            owners,
            text,
            spelled: None,
            nested: Vec::new(),
            nils: Vec::new(),
            children: Vec::new(),
            evidence,
            readings,
            declared: None,
            derived: None,
        }
    }

    pub fn without_text(owners: ScalarBuffer<u32>) -> Self {
        let text = StringArray::new(OffsetBuffer::new_zeroed(owners.len()), [0u8; 0].into(), None);
        Self::with_text(owners, text)
    }

    pub fn without_occurrences() -> Self {
        Self::without_text(Vec::new().into())
    }

    /// About how many bytes its values take, with all below it.
    pub fn size(&self) -> usize {
        self.text.value_data().len()
            + 4 * self.owners.len()
            + self.children.iter().map(Self::size).sum::<usize>()
    }

    pub fn typed_text(&self) -> &StringArray {
        self.spelled.as_ref().unwrap_or(&self.text)
    }

    /// The occurrences that are `chosen`, each after its new owner, with all below them. No type may be declared yet.
    pub fn take(&self, chosen: &[(u32, u32)]) -> Self {
        let text = interleave(&[&self.text], chosen.iter().map(|&(_, old)| (0, old as usize)))
            .expect("the caller keeps a chunk under 2 GiB");
        let renumbered = || chosen.iter().map(|&(_, old)| old).zip(0..);
        let nested = renumbered().filter(|_| !self.nested.is_empty()).filter_map(|(old, occurrence)| {
            let at = self.nested.binary_search_by_key(&old, |nested| nested.occurrence).ok()?;
            Some(Nested { occurrence, ..self.nested[at] })
        });
        let below = |child: &Self| {
            let start = |owner: u32| child.owners.partition_point(|&own| own < owner) as u32;
            // Most owners have one, so it is looked for at their own index first.
            let owned = |old: u32| {
                let is_at = |at: u32| child.owners.get(at as usize) == Some(&old);
                if is_at(old) && !is_at(old.wrapping_sub(1)) && !is_at(old + 1) {
                    old..old + 1
                } else {
                    start(old)..start(old + 1)
                }
            };
            let chosen: Vec<_> =
                renumbered().flat_map(|(old, new)| owned(old).map(move |at| (new, at))).collect();
            (!chosen.is_empty()).then(|| child.take(&chosen))
        };
        Self {
            key: self.key.clone(),
            prefix: self.prefix.clone(),
            rank: self.rank,
            nested: nested.collect(),
            nils: renumbered()
                .filter(|(old, _)| self.nils.binary_search(old).is_ok())
                .map(|(_, new)| new)
                .collect(),
            children: self.children.iter().filter_map(below).collect(),
            ..Self::with_text(chosen.iter().map(|&(owner, _)| owner).collect(), text.as_string().clone())
        }
    }
}
