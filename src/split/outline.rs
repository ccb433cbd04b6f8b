//! A tally of the elements outside the records, and of the records themselves.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::xml::name;
use crate::xml::scope::Scope;

/// The place of the document itself.
pub const TOP: usize = 0;
/// Stands for every place that is too deep or one too many to tally.
pub const ELSEWHERE: usize = 1;
/// The name of a place that takes the children of an element in which no record is looked for. Only the
/// cuts decide whether those are seen at all, so they are left out of every total.
pub const UNREPORTED: &str = "";
const DEEPEST: usize = 32;
const MOST: usize = 20_000;

/// All elements with one path of local names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    pub local: Arc<str>,
    pub parent: usize,
    pub depth: usize,
    /// In order of first appearance.
    pub children: IndexMap<Arc<str>, usize, foldhash::fast::RandomState>,
    pub count: u64,
    pub bytes: u64,
    /// It occurs twice in some parent.
    pub repeats: bool,
    /// A plain name does not match it, since it is marked as being in another namespace than its parent.
    pub foreign: bool,
    /// How many were records.
    pub records: u64,
    /// Records were looked for inside it.
    pub entered: bool,
    /// Outside the records, it has attributes or text.
    pub attributes: bool,
    pub text: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    pub places: Vec<Place>,
    /// The namespaces in force at the first record or candidate for one, or at the root if XPaths have several plans.
    pub scope: Option<Scope>,
}

impl Default for Outline {
    fn default() -> Self {
        Self {
            places: vec![
                Place { entered: true, ..Place::default() },
                Place { depth: DEEPEST, ..Place::default() },
            ],
            scope: None,
        }
    }
}

pub fn local_of(qualified: &str) -> &str {
    name::split(qualified).map_or(qualified, |(_, local)| local)
}

/// What the element `qualified` is tallied as: its local name, marked if its prefix sets it apart from `parent`.
pub fn kind_of<'a>(parent: &str, qualified: &'a str) -> Cow<'a, str> {
    let Some((prefix, local)) = name::split(qualified).filter(|(prefix, _)| !prefix.is_empty()) else {
        return qualified.into();
    };
    let alike = parent.is_empty() || name::split(parent).is_some_and(|(own, _)| own == prefix);
    if alike { local.into() } else { format!("*:{local}").into() }
}

impl Outline {
    pub fn child(&mut self, parent: usize, local: &str) -> usize {
        let (id, above) = (self.places.len(), &self.places[parent]);
        match above.children.get(local) {
            Some(&child) => child,
            None if above.depth == DEEPEST || id == MOST => ELSEWHERE,
            None => {
                let place = Place { local: local.into(), parent, depth: above.depth + 1, ..Place::default() };
                self.places[parent].children.insert(place.local.clone(), id);
                self.places.push(place);
                id
            }
        }
    }

    pub fn children(&self, parent: usize) -> impl Iterator<Item = (usize, &Place)> + Clone {
        self.places[parent].children.values().map(|&id| (id, &self.places[id]))
    }

    /// Adds the tally of text that comes later.
    pub fn merge(&mut self, later: &Self) {
        self.scope = self.scope.take().or_else(|| later.scope.clone());
        let mut ids = vec![TOP, ELSEWHERE];
        for place in &later.places[ids.len()..] {
            let unreported = &*place.local == UNREPORTED;
            let id = if unreported { ELSEWHERE } else { self.child(ids[place.parent], &place.local) };
            let total = &mut self.places[id];
            total.count += place.count;
            total.bytes += place.bytes;
            total.records += place.records;
            total.repeats |= place.repeats;
            total.foreign |= place.foreign;
            total.entered |= place.entered;
            total.attributes |= place.attributes;
            total.text |= place.text;
            ids.push(id);
        }
    }

    /// In the tally of one file, marks what must repeat because it outnumbers its parents.
    pub fn deduce_repeats(&mut self) {
        for id in ELSEWHERE + 1..self.places.len() {
            let parents = self.places[self.places[id].parent].count.max(1);
            self.places[id].repeats |= self.places[id].count > parents;
        }
    }

    /// The XPath name test for a place.
    pub fn step(&self, id: usize) -> String {
        let place = &self.places[id];
        format!("{}{}", if place.foreign && !place.local.starts_with('*') { "*:" } else { "" }, place.local)
    }

    pub fn path(&self, id: usize) -> String {
        if id == TOP {
            String::new()
        } else {
            format!("{}/{}", self.path(self.places[id].parent), self.step(id))
        }
    }

    /// Every place, parents first.
    pub fn all(&self) -> impl Iterator<Item = (usize, &Place)> {
        self.places.iter().enumerate().skip(ELSEWHERE + 1)
    }

    pub fn has_several_roots(&self) -> bool {
        self.children(TOP).map(|(_, root)| root.count).sum::<u64>() > 1
    }

    /// The places that are, or hold, records.
    fn holds_records(&self, id: usize) -> bool {
        self.places[id].records > 0 || self.children(id).any(|(child, _)| self.holds_records(child))
    }

    /// What was outside the records, as XPaths.
    pub fn left_out(&self) -> Vec<String> {
        let mut paths = Vec::new();
        self.collect_left_out(TOP, &mut paths);
        paths
    }

    fn collect_left_out(&self, parent: usize, paths: &mut Vec<String>) {
        for (id, place) in self.children(parent).filter(|(_, place)| place.records < place.count) {
            let path = self.path(id);
            if place.records > 0 {
                paths.push(format!("{} of {} {path}", place.count - place.records, place.count));
            } else if place.entered && self.holds_records(id) {
                paths.extend(place.attributes.then(|| format!("{path}/@*")));
                paths.extend(place.text.then(|| format!("{path}/text()")));
                self.collect_left_out(id, paths);
            } else {
                paths.push(path);
            }
        }
    }
}
