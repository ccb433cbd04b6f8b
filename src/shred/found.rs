//! A look at the rows that a shredder holds, without taking them.

use std::ops::Range;

use smallvec::SmallVec;

use super::paths::{Path, ROOT};
use super::spellings::Spelling;
use super::{Nested, Shredder, Source};
use crate::xml::loose;
use crate::xml::name::{Key, Name, XMLNS_NAMESPACE};
use crate::xml::render::Renderer;
use crate::xml::scope::Scope;
use crate::xml::syntax::skip_space;

/// Stands for every element's name.
pub const ANY_NAME: &str = "*";

/// The occurrences of one path.
#[derive(Clone, Copy)]
pub struct Found<'s> {
    shredder: &'s Shredder,
    path: &'s Path,
    id: u32,
}

/// Where an element with a sought name starts, and how it is spelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub at: u32,
    pub spelling: u32,
}

/// An element's name as written, under one lineage and in one scope.
#[derive(Clone, Copy)]
pub struct Spelt<'s> {
    all: &'s [Spelling],
    /// Greater than its parent's, and valid until the chunk ends.
    pub id: u32,
}

impl Shredder {
    /// Has the elements with these local names, or with [`ANY_NAME`], noted. To be called before any row is added.
    pub fn seek(&mut self, names: Vec<Box<str>>) {
        self.spellings.sought = names;
    }

    pub fn seeks(&self) -> bool {
        !self.spellings.sought.is_empty()
    }

    pub fn found(&self) -> Found<'_> {
        Found { shredder: self, path: &self.paths.all[ROOT as usize], id: ROOT }
    }
}

impl<'s> Found<'s> {
    pub fn id(self) -> u32 {
        self.id
    }

    /// The path `id` of the same shredder.
    #[inline]
    pub fn other(self, id: u32) -> Self {
        Self { path: &self.shredder.paths.all[id as usize], id, ..self }
    }

    /// About how many bytes it holds, with all below it.
    pub fn weight(self) -> usize {
        let (mut pending, mut weight) = (SmallVec::<[_; 16]>::from_elem(self, 1), 0);
        while let Some(found) = pending.pop() {
            weight += 8 * found.path.count() as usize + found.path.bytes.len();
            pending.extend(found.below());
        }
        weight
    }

    pub fn count(self) -> u64 {
        self.path.count().into()
    }

    /// Some parent has two.
    pub fn repeats(self) -> bool {
        self.path.repeats()
    }

    /// Every parent has exactly one, so the two have the same index.
    pub fn is_one_each(self) -> bool {
        self.parent().is_some_and(|parent| parent.count() == self.count())
            && (self.key().attribute || !self.repeats())
    }

    pub fn key(self) -> &'s Key {
        &self.path.key
    }

    pub fn spelling(self, id: u32) -> Spelt<'s> {
        Spelt { all: &self.shredder.spellings.all, id }
    }

    pub fn first_spelling(self) -> Spelt<'s> {
        self.spelling(self.path.first.0)
    }

    /// One for each occurrence if its name is sought, and else none.
    pub fn sightings(self) -> &'s [Sighting] {
        &self.path.sightings
    }

    #[inline]
    pub fn sighting(self, occurrence: u32) -> Option<Sighting> {
        self.path.sightings.get(occurrence as usize).copied()
    }

    /// All that it has had, and maybe more.
    pub fn spellings(self) -> impl Iterator<Item = Spelt<'s>> {
        let earlier = move |&id: &u32| self.shredder.spellings.all[id as usize].earlier;
        std::iter::successors(self.path.last_spelling, earlier).map(move |id| self.spelling(id))
    }

    /// Its name, if it has been spelled in only one way.
    pub fn only_name(self) -> Option<Name<'s>> {
        let name = self.first_spelling().name();
        self.spellings().all(|spelt| spelt.name() == name).then_some(name)
    }

    /// A comment or a processing instruction may divide its text.
    pub fn is_interrupted(self) -> bool {
        self.path.interrupted
    }

    /// It has a prefix, for another namespace than its parent's.
    pub fn is_foreign(self) -> bool {
        self.key().namespace.is_some() && self.first_spelling().qualified().len() > self.key().local.len()
    }

    pub fn has_text(self) -> bool {
        skip_space(&self.path.bytes, 0) < self.path.bytes.len()
    }

    #[inline]
    fn nested(self, occurrence: u32) -> Option<Nested> {
        let index = self.path.nested.binary_search_by_key(&occurrence, |nested| nested.occurrence);
        index.ok().map(|index| self.path.nested[index])
    }

    /// `None` if the occurrence has children.
    #[inline]
    pub fn leaf_text(self, occurrence: u32) -> Option<&'s [u8]> {
        self.nested(occurrence).is_none().then(|| self.path.text(occurrence as usize))
    }

    /// All the text inside an occurrence that has children.
    pub fn inner_text(self, occurrence: u32, renderer: &mut Renderer) -> Option<Vec<u8>> {
        let (source, mut text) = (self.source(occurrence)?, Vec::with_capacity(256));
        renderer.heed(&source.dtd);
        renderer.text(&source.text, self.nested(occurrence)?.at as usize, &mut text).ok().map(|()| text)
    }

    /// Where the text of an occurrence starts, if its name is sought. An empty CDATA section leaves that unclear.
    pub fn text_start(self, occurrence: u32) -> Option<usize> {
        let text = &self.source(occurrence)?.text;
        let (_, after) = loose::markup(text, self.sighting(occurrence)?.at as usize).ok()?;
        (!text[after..].starts_with(b"<![CDATA[]]>")).then_some(after)
    }

    /// The text that an element was read from. It is not known for a row without children, if there are several.
    pub fn source(self, occurrence: u32) -> Option<&'s Source> {
        match &self.shredder.sources[..] {
            [only] => Some(only),
            all => {
                let nested =
                    self.nested(occurrence).or_else(|| self.parent()?.nested(self.owner(occurrence)));
                all.get(nested?.source as usize)
            }
        }
    }

    /// The value of an occurrence's attribute `local`, which has no prefix.
    pub fn attribute(self, occurrence: u32, local: &str) -> Option<&'s [u8]> {
        let found = self.below().find(|found| found.key().is_plain_attribute(local))?;
        found.leaf_text(found.owned_by(&(occurrence..occurrence + 1), occurrence).next()?)
    }

    pub fn has_attributes(self) -> bool {
        self.below()
            .map(Self::key)
            .any(|key| key.attribute && key.namespace.as_deref() != Some(XMLNS_NAMESPACE))
    }

    pub fn parent(self) -> Option<Self> {
        (self.id != ROOT).then(|| self.other(self.path.parent))
    }

    /// Whether it holds every child of its parents that has its local name.
    pub fn has_all_siblings(self) -> bool {
        let is_namesake = |other: Self| other.id != self.id && other.key().local == self.key().local;
        let may_have_one = self.shredder.paths.has_namesakes(self.path);
        self.parent().is_some_and(|parent| !(may_have_one && parent.children().any(is_namesake)))
    }

    /// Its attributes and children.
    pub fn below(self) -> impl Iterator<Item = Self> {
        self.path.used.iter().map(move |&id| self.other(id))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.below().filter(|found| !found.key().attribute)
    }

    /// The parent's occurrence that holds this one.
    pub fn owner(self, occurrence: u32) -> u32 {
        self.path.owner(occurrence).unwrap_or_default()
    }

    /// The position of an occurrence among those of its owner, from 1.
    #[inline]
    pub fn ordinal(self, occurrence: u32) -> u32 {
        occurrence + 1 - self.path.first_owned(self.owner(occurrence), occurrence.saturating_sub(12))
    }

    /// The occurrences in the parent's `owners`, which are likely to start at `hint` or soon after.
    #[inline(always)]
    pub fn owned_by(self, owners: &Range<u32>, hint: u32) -> Range<u32> {
        self.path.owned_by(owners, hint)
    }
}

impl<'s> Spelt<'s> {
    fn own(self) -> &'s Spelling {
        &self.all[self.id as usize]
    }

    pub fn qualified(self) -> &'s str {
        &self.own().qualified
    }

    pub fn local(self) -> &'s str {
        &self.own().local
    }

    pub fn name(self) -> Name<'s> {
        let Spelling { qualified, local, namespace, .. } = self.own();
        let prefix = &qualified[..(qualified.len() - local.len()).saturating_sub(1)];
        Name { qualified, prefix, local, namespace }
    }

    /// What is in force inside it.
    pub fn scope(self) -> &'s Scope {
        &self.own().scope
    }

    /// What is in force around it.
    pub fn outer(self) -> &'s Scope {
        &self.all[self.own().parent as usize].scope
    }

    /// `None` for a row's.
    pub fn parent(self) -> Option<Self> {
        (self.own().ancestors > 0).then(|| Self { id: self.own().parent, ..self })
    }
}
