//! `--fill-down`. It works on verified chunks, in order, so that a value carries over from one to the next.

use std::sync::Arc;

use arrow_array::StringArray;
use arrow_array::builder::StringBuilder;
use indexmap::IndexMap;

use super::{Effect, Place, Rules};
use crate::error::{Error, Result};
use crate::limits::LARGEST_CHUNK;
use crate::schema::conform::has_text;
use crate::shred::{Derived, Node, Shred, Yield};
use crate::value::Evidence;
use crate::xml::name::Key;

/// The last value of a field, and of those below it that are filled.
#[derive(Default)]
pub struct Filler {
    prefix: Option<Arc<str>>,
    derived: Option<Arc<Derived>>,
    /// As it is written, and as it is read.
    last: Option<[String; 2]>,
    children: IndexMap<Key, Filler>,
}

fn fills(effect: &Effect) -> bool {
    *effect == Effect::FillDown
}

impl Filler {
    pub fn fill(&mut self, shred: &mut Shred, rules: &Rules) -> Result<()> {
        if rules.has(fills) { self.fill_node(&mut shred.root, &rules.record()) } else { Ok(()) }
    }

    fn remembers(&self) -> bool {
        self.last.is_some() || self.children.values().any(Self::remembers)
    }

    fn fill_node(&mut self, node: &mut Node, place: &Place) -> Result<()> {
        if place.has(&Effect::FillDown) {
            self.fill_text(node)?;
        }
        // Only a map's values are filled: a key could repeat, and a new entry could lack one.
        let is_map = place.is_map(node.yields());
        for child in node.children.iter().filter(|child| !is_map || child.yields() != Some(Yield::Key)) {
            if place.child(&child.key, child.prefix.as_deref()).leads_to(fills) {
                let first = || Self {
                    prefix: child.prefix.clone(),
                    derived: child.derived.clone(),
                    ..Self::default()
                };
                self.children.entry(child.key.clone()).or_insert_with(first);
            }
        }
        for (key, filler) in &mut self.children {
            let place = place.child(key, filler.prefix.as_deref());
            let at = node.children.iter().position(|child| child.key == *key).unwrap_or_else(|| {
                node.children.push(Node::absent(key.clone(), filler.derived.clone()));
                node.children.len() - 1
            });
            let child = &mut node.children[at];
            let from = if filler.remembers() { Some(0) } else { first_value(child, &place) };
            if let Some(from) = from {
                if !place.is_map(child.yields()) {
                    child.occur_in_each(from..node.owners.len() as u32);
                }
                filler.fill_node(child, &place)?;
            }
        }
        Ok(())
    }

    fn fill_text(&mut self, node: &mut Node) -> Result<()> {
        let count = node.owners.len() as u32;
        let both = |at: u32| [&node.text, node.typed_text()].map(|text| text.value(at as usize));
        let mut last = self.last.as_ref().map(|last| last.each_ref().map(String::as_str));
        let mut filled = None;
        if (0..count).all(|at| has_text(node, at)) {
            last = count.checked_sub(1).map(both).or(last);
        } else {
            let respelled = node.spelled.is_some() || last.is_some_and(|[written, read]| written != read);
            let mut built = [StringBuilder::new(), StringBuilder::new()];
            for at in 0..count {
                last = if has_text(node, at) { Some(both(at)) } else { last };
                let values = last.unwrap_or_else(|| both(at));
                if built[0].values_slice().len() + values[0].len() > LARGEST_CHUNK / 2 {
                    return Err(Error::data(format!(
                        "--fill-down copies more than 1GB of {} into one chunk",
                        node.key.local
                    ))
                    .advise("lower --chunk-size"));
                }
                built
                    .iter_mut()
                    .zip(values)
                    .take(1 + usize::from(respelled))
                    .for_each(|(built, value)| built.append_value(value));
            }
            filled = Some((built[0].finish(), respelled.then(|| built[1].finish())));
        }
        self.last = last.map(|last| last.map(str::to_owned));
        if let Some(filled) = filled {
            (node.text, node.spelled) = filled;
            (node.readings, node.declared) = (Evidence::gather(node.typed_text()).1, None);
        }
        Ok(())
    }
}

/// The first of `node`'s owners under which a filled field has a value.
fn first_value(node: &Node, place: &Place) -> Option<u32> {
    let own =
        place.has(&Effect::FillDown).then(|| (0..node.owners.len() as u32).find(|&at| has_text(node, at)));
    let below = node.children.iter().filter_map(|child| {
        let place = place.child(&child.key, child.prefix.as_deref());
        place.leads_to(fills).then(|| first_value(child, &place))?
    });
    below.chain(own.flatten()).min().map(|at| node.owners[at as usize])
}

impl Node {
    fn absent(key: Key, derived: Option<Arc<Derived>>) -> Self {
        Self {
            key,
            derived,
            prefix: None,
            rank: 0,
            owners: Vec::new().into(),
            text: StringArray::new_null(0),
            spelled: None,
            nested: Vec::new(),
            nils: Vec::new(),
            children: Vec::new(),
            evidence: Evidence::default(),
            readings: None,
            declared: None,
        }
    }

    /// Gives a nil occurrence to each of `wanted` owners that has none.
    fn occur_in_each(&mut self, wanted: std::ops::Range<u32>) {
        let (mut owners, mut sources, mut moved, mut next) =
            (Vec::new(), Vec::new(), Vec::new(), wanted.start);
        for (at, &owner) in self.owners.iter().chain([&wanted.end]).enumerate() {
            owners.extend(next..owner);
            sources.resize(owners.len(), None);
            next = next.max(owner + 1);
            if at < self.owners.len() {
                moved.push(owners.len() as u32);
                owners.push(owner);
                sources.push(Some(at));
            }
        }
        if owners.len() == self.owners.len() {
            return;
        }
        let spread = |text: &StringArray| {
            StringArray::from_iter_values(sources.iter().map(|source| source.map_or("", |at| text.value(at))))
        };
        (self.text, self.spelled) = (spread(&self.text), self.spelled.as_ref().map(spread));
        let added = (0..sources.len()).filter(|&at| sources[at].is_none()).map(|at| at as u32);
        self.nils = self.nils.iter().map(|&at| moved[at as usize]).chain(added).collect();
        self.nils.sort_unstable();
        self.nested.iter_mut().for_each(|nested| nested.occurrence = moved[nested.occurrence as usize]);
        for child in &mut self.children {
            child.owners = child.owners.iter().map(|&owner| moved[owner as usize]).collect();
        }
        (self.owners, self.readings, self.declared) = (owners.into(), None, None);
    }
}
