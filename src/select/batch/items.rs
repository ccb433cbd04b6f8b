//! Nodes as occurrences in a shredder's columns, and sets of them.

use std::ops::Range;

use super::Batch;
use crate::shred::Found;
use crate::xml::name::XMLNS_NAMESPACE;
use crate::xpath::code::{Space, Test};
use crate::xpath::tree::{Kind, Label};

#[derive(Clone, Copy, PartialEq)]
pub struct Item {
    pub path: u32,
    pub occurrence: u32,
    /// It is the one text node of that occurrence.
    pub is_text: bool,
}

/// A set of nodes, in document order, for each of some context nodes. Sets may share their items.
#[derive(Clone, Default)]
pub struct Sets {
    pub(super) items: Vec<Item>,
    pub(super) spans: Vec<Range<u32>>,
}

impl Item {
    pub fn new(found: Found, occurrence: u32) -> Self {
        Self { path: found.id(), occurrence, is_text: false }
    }

    pub fn all(found: Found) -> Vec<Self> {
        (0..found.count() as u32).map(|occurrence| Self::new(found, occurrence)).collect()
    }

    /// Whether `other` is a node of the same kind, on the same path.
    pub fn is_like(self, other: Self) -> bool {
        self.path == other.path && self.is_text == other.is_text
    }
}

impl Sets {
    pub(super) fn each(items: Vec<Item>) -> Self {
        Self { spans: singles(0..items.len()).collect(), items }
    }

    /// A set of the siblings among `items`, which are occurrences of `found`, for each parent.
    pub(super) fn by_parent(found: Found, items: Vec<Item>) -> Self {
        let siblings = items.chunk_by(|a, b| found.owner(a.occurrence) == found.owner(b.occurrence));
        let span = |end: &mut u32, own: &[Item]| Some(std::mem::replace(end, *end + own.len() as u32)..*end);
        Self { spans: siblings.scan(0, span).collect(), items }
    }

    pub(super) fn with_room(count: usize) -> Self {
        Self { items: Vec::with_capacity(count), spans: Vec::with_capacity(count) }
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> &[Item] {
        part(&self.items, &self.spans[index])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[Item]> {
        self.spans.iter().map(|span| part(&self.items, span))
    }

    /// Makes a set of the items from `first` on.
    #[inline]
    pub(super) fn close(&mut self, first: usize) {
        self.spans.push(first as u32..self.items.len() as u32);
    }

    #[inline]
    pub(super) fn push(&mut self, only: Option<Item>) {
        let first = self.items.len();
        self.items.extend(only);
        self.close(first);
    }

    /// Adds a set for each of `items`.
    pub(super) fn extend(&mut self, items: impl Iterator<Item = Item>) {
        let first = self.items.len();
        self.items.extend(items);
        self.spans.extend(singles(first..self.items.len()));
    }

    pub(super) fn repeat_last(&mut self) {
        self.spans.extend_from_within(self.spans.len() - 1..);
    }

    /// Keeps the items for which `keeps` is true.
    pub(super) fn retain(&mut self, keeps: &[bool]) {
        let mut kept_before = Vec::with_capacity(keeps.len() + 1);
        let mut kept = 0;
        for (at, &keep) in keeps.iter().enumerate() {
            kept_before.push(kept as u32);
            self.items[kept] = self.items[at];
            kept += usize::from(keep);
        }
        kept_before.push(kept as u32);
        self.items.truncate(kept);
        for span in &mut self.spans {
            *span = kept_before[span.start as usize]..kept_before[span.end as usize];
        }
    }
}

/// A span of one for each of `indexes`.
pub(super) fn singles(indexes: Range<usize>) -> impl Iterator<Item = Range<u32>> {
    (indexes.start as u32..indexes.end as u32).map(|at| at..at + 1)
}

#[inline]
pub(super) fn part<'a, T>(all: &'a [T], span: &Range<u32>) -> &'a [T] {
    &all[span.start as usize..span.end as usize]
}

impl Batch<'_> {
    /// Orders the nodes of one row of the shredder. The attributes of one element tie.
    pub(super) fn place(&self, item: Item) -> Option<(u32, u8)> {
        let found = self.found(item);
        match found.key().attribute {
            true => Some((found.parent()?.sighting(found.owner(item.occurrence))?.at, 1)),
            false => Some((found.sighting(item.occurrence)?.at, 2 * u8::from(item.is_text))),
        }
    }

    /// Makes a set of the items from `first` on, which may be in any order and may repeat.
    #[inline]
    pub(super) fn close_in_order(&self, sets: &mut Sets, first: usize) -> Option<()> {
        if !sets.items[first..].is_sorted_by(|&a, &b| a.is_like(b) && a.occurrence < b.occurrence) {
            self.sort(&mut sets.items, first)?;
        }
        sets.close(first);
        self.affords(sets.items.len())
    }

    fn sort(&self, items: &mut Vec<Item>, first: usize) -> Option<()> {
        let placed = items.drain(first..).map(|item| Some((self.place(item)?, item)));
        let mut placed: smallvec::SmallVec<[_; 16]> = placed.collect::<Option<_>>()?;
        placed.sort_by_key(|&(place, _)| place);
        placed.dedup();
        items.extend(placed.iter().map(|&(_, item)| item));
        placed.is_sorted_by(|a, b| a.0 < b.0).then_some(())
    }
}

/// Whether the occurrences of `found` pass `test`; `None` if only some may.
pub(super) fn passes(found: Found, test: &Test) -> Option<bool> {
    let (key, is_top) = (found.key(), found.parent().is_none());
    let kind = if key.attribute { Kind::Attribute } else { Kind::Element };
    let is_misnamed = !is_top && test.local.as_ref().is_some_and(|local| **local != *key.local);
    if is_misnamed
        || test.kind.is_some_and(|wanted| wanted != kind)
        || key.namespace.as_deref() == Some(XMLNS_NAMESPACE)
    {
        return Some(false);
    }
    let is_unmarked = !is_top && key.namespace.is_none();
    if (test.space == Space::Any && (!is_top || test.local.is_none()))
        || (test.space == Space::Plain && is_unmarked)
    {
        return Some(true);
    }
    let mut verdicts = found.spellings().map(|spelt| {
        let name = spelt.name();
        // The namespace of a row's parent is not known.
        let is_known = !is_top || name.prefix.is_empty() || test.space != Space::Plain;
        is_known.then(|| test.matches(kind, &Label { plain: name.prefix.is_empty(), ..Label::named(name) }))
    });
    let first = verdicts.next()?;
    first.filter(|_| verdicts.all(|verdict| verdict == first))
}
