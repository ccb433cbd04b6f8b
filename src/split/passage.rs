//! Elements that are no records, but may hold some.
//!
//! A bare record name may match at any depth. An element in which that name is not written need not be walked
//! tag by tag: the skipper checks it whole, and its columns say what was in it.

use std::ops::Range;

use bytes::Bytes;

use super::context::Frame;
use super::element::{Reading, Target};
use super::outline::{ELSEWHERE, Outline, kind_of};
use super::walk::Walk;
use crate::select::Event;
use crate::shred::Found;
use crate::xml::fault::Parsed;
use crate::xml::name::XMLNS_NAMESPACE;
use crate::xml::syntax::in_name;
use crate::xml::tag::StartTag;

/// The verdict on such a name in a parent.
pub struct Passage {
    pub parent: Frame,
    pub own: Frame,
    /// Set if only their names tell the records inside it.
    pub barren: Option<Target>,
    /// How many in a row have held a record, or have not been tried.
    pub fruitful: u32,
}

/// What the walk would do with an element.
#[derive(PartialEq)]
pub enum Fate {
    /// So many occurrences are records.
    Records(u64),
    Passed,
    Entered,
}

impl Walk<'_, '_> {
    /// Passes over the elements named `name` from `at` on that hold no record; `None` if the first may.
    pub(super) fn pass_barren(
        &mut self,
        text: &Bytes,
        at: usize,
        name: &str,
        place: usize,
    ) -> Parsed<Option<usize>> {
        let fits = |passage: &&mut Passage| {
            *passage.own.name == *name && passage.parent == *self.walked.end.innermost()
        };
        let Some(passage) = self.walker.notes[place].passage.as_mut().filter(fits) else { return Ok(None) };
        passage.fruitful += 1;
        // A try that fails is wasted, so tries become rare where records are usual.
        let is_due = passage.fruitful.is_power_of_two() && self.copied_from.is_none();
        let Some(target) = passage.barren.as_ref().filter(|_| is_due).cloned() else { return Ok(None) };
        let end = self
            .walker
            .tools
            .lookout
            .next(text, at, |before, after| matches!(before, b'<' | b':') && !in_name(after));
        let after = self.whole(text, &target, Reading::unvouched(at..end))?;
        if let Some(passage) = self.walker.notes[place].passage.as_mut().filter(|_| after.is_some()) {
            passage.fruitful = 0;
        }
        Ok(after)
    }

    /// Goes inside the element whose start `tag` is at `span`.
    pub(super) fn pass_into(
        &mut self,
        own: Frame,
        tag: &StartTag,
        span: Range<usize>,
        place: usize,
        is_record: bool,
    ) -> Parsed<usize> {
        self.settle(span.start, span.end)?;
        self.tally(place, &own.name, is_record.into(), 1, 0);
        let attributes = &mut self.walker.outline.places[place].attributes;
        *attributes = *attributes
            || (!own.state.is_dead()
                && tag.attributes().any(|found| found.name.namespace != XMLNS_NAMESPACE));
        self.log(|| Event::Open(span.start));
        self.open(own, place, span.start);
        if tag.empty {
            self.close(span.end);
        }
        Ok(span.end)
    }
}

impl Outline {
    /// Tallies what the skipper has `found` in the elements at `place`, all but their sizes.
    pub(super) fn take_in(&mut self, place: usize, found: Found, fate_of: &mut dyn FnMut(Found) -> Fate) {
        let own = &mut self.places[place];
        own.entered = true;
        own.attributes = own.attributes || found.has_attributes();
        own.text = own.text || found.has_text();
        for child in found.children() {
            let kind = kind_of(found.first_spelling().qualified(), child.first_spelling().qualified());
            let (below, fate) = (self.child(place, &kind), fate_of(child));
            self.places[below].records += if let Fate::Records(count) = fate { count } else { 0 };
            self.places[below].count += child.count();
            self.places[below].foreign |= child.is_foreign();
            self.places[below].repeats |= child.repeats();
            if fate == Fate::Entered && below != ELSEWHERE {
                self.take_in(below, child, fate_of);
            }
        }
    }
}
