//! A [`Projection`] as an automaton over names, which grows as they are met.

use std::sync::Arc;

use foldhash::HashMap;

use super::reach::{Projection, Want};
use super::tree::{Kind, Label};
use crate::xml::name::{Name, XML_NAMESPACE};
use crate::xml::scope::Scope;

/// All that decides what is wanted inside an element.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Situation {
    /// The branches that its attributes and children are tested against.
    branches: Vec<usize>,
    pub scope: Scope,
    /// Its namespace, and the root's default one; `None` for a document.
    namespaces: Option<(Arc<str>, Arc<str>)>,
    /// Its text is part of a wanted string-value.
    pub valued: bool,
}

/// What a name means in one state.
#[derive(Clone, Copy)]
pub struct Meaning {
    pub label: u32,
    pub want: Want,
    /// The state inside an element.
    pub inside: u32,
}

pub struct State {
    pub situation: Situation,
    pub wants_attributes: bool,
    pub wants_content: bool,
    pub wants_text: bool,
    /// Nothing inside is wanted unless it has one of the names of [`Projection::roaming`].
    pub roams: bool,
    elements: Names,
    attributes: Names,
}

/// Most elements have few names below them, for which a search is quicker than a hash.
#[derive(Default)]
struct Names {
    first: Vec<(Box<[u8]>, Meaning)>,
    more: HashMap<Box<[u8]>, Meaning>,
}

impl Names {
    const FEW: usize = 24;

    #[inline]
    fn get(&self, name: &[u8]) -> Option<Meaning> {
        let is_same =
            |known: &[u8]| known.len() == name.len() && known.last() == name.last() && known == name;
        self.first
            .iter()
            .find(|(known, _)| is_same(known))
            .map(|(_, meaning)| meaning)
            .or_else(|| self.more.get(name))
            .copied()
    }

    fn insert(&mut self, name: &[u8], meaning: Meaning) -> Meaning {
        if self.first.len() < Self::FEW {
            self.first.push((name.into(), meaning));
        } else {
            self.more.insert(name.into(), meaning);
        }
        meaning
    }
}

pub struct States {
    projection: Arc<Projection>,
    roaming: Vec<usize>,
    pub all: Vec<State>,
    known: HashMap<Situation, u32>,
    labels: HashMap<Arc<Label>, u32>,
}

/// The labels of a tree, which the automaton adds to. The first is that of nodes without a name.
type Labels = Vec<Arc<Label>>;

impl States {
    /// `roaming` is the branches that [`Projection::roaming`] gives.
    pub fn new(projection: Arc<Projection>, roaming: Vec<usize>) -> Self {
        Self { roaming, projection, all: Vec::new(), known: HashMap::default(), labels: HashMap::default() }
    }

    /// The state at the projection's origin, and what is wanted there. It stands where `like` does, or outside the root.
    pub fn origin(&mut self, like: Option<u32>) -> (u32, Want) {
        let origin = &self.projection.0[0];
        let around = like.map(|like| self.all[like as usize].situation.clone()).unwrap_or_default();
        let (branches, want) = (origin.branches.clone(), origin.want);
        (self.state(Situation { branches, valued: want.has_value(), ..around }), want.without_source())
    }

    /// The state outside the root in which only `branch` is tested.
    pub fn only(&mut self, branch: usize) -> u32 {
        self.state(Situation { branches: vec![branch], ..Situation::default() })
    }

    fn state(&mut self, situation: Situation) -> u32 {
        *self.known.entry(situation).or_insert_with_key(|situation| {
            let tests = || situation.branches.iter().map(|&branch| &self.projection.0[branch]);
            self.all.push(State {
                wants_attributes: tests().any(|branch| branch.test.kind == Some(Kind::Attribute)),
                wants_content: situation.valued
                    || tests().any(|branch| branch.test.kind != Some(Kind::Attribute)),
                wants_text: tests().any(|branch| {
                    branch.want > Want::Passage && branch.test.matches(Kind::Text, &Label::default())
                }),
                roams: !situation.valued
                    && situation.branches.iter().all(|branch| self.roaming.contains(branch)),
                situation: situation.clone(),
                elements: Names::default(),
                attributes: Names::default(),
            });
            self.all.len() as u32 - 1
        })
    }

    /// The branches of `state` that a node matches.
    fn matched<'s>(
        &'s self,
        state: u32,
        kind: Kind,
        label: &'s Label,
    ) -> impl Iterator<Item = usize> + Clone {
        self.all[state as usize].situation.branches.iter().copied().filter(move |&branch| {
            let test = &self.projection.0[branch].test;
            test.matches(kind, label) && (kind != Kind::Attribute || test.kind.is_some())
        })
    }

    /// The meaning of a node that has no content.
    pub fn leaf(&mut self, state: u32, kind: Kind, label: Label, labels: &mut Labels) -> Meaning {
        let want =
            self.matched(state, kind, &label).map(|branch| self.projection.0[branch].want).reduce(Want::and);
        let label = *self.labels.entry(Arc::new(label)).or_insert_with_key(|label| {
            labels.push(Arc::clone(label));
            labels.len() as u32 - 1
        });
        Meaning { label, want: want.unwrap_or_default(), inside: state }
    }

    /// For an element that declares no namespace.
    #[inline]
    pub fn element(&mut self, state: u32, qualified: &[u8], labels: &mut Labels) -> Meaning {
        self.all[state as usize].elements.get(qualified).unwrap_or_else(|| {
            let scope = self.all[state as usize].situation.scope.clone();
            let meaning = self.scoped_element(state, &String::from_utf8_lossy(qualified), &scope, labels);
            self.all[state as usize].elements.insert(qualified, meaning)
        })
    }

    /// For an element that has `scope` in force.
    pub fn scoped_element(
        &mut self,
        state: u32,
        qualified: &str,
        scope: &Scope,
        labels: &mut Labels,
    ) -> Meaning {
        let (name, above) = (scope.element(qualified), &self.all[state as usize].situation);
        let (parent_namespace, root_default) = above
            .namespaces
            .clone()
            .unwrap_or_else(|| (name.namespace.into(), scope.uri("").unwrap_or_default().into()));
        let label = Label {
            plain: name.prefix.is_empty() || name.namespace == &*parent_namespace,
            in_parent_namespace: name.namespace == &*parent_namespace,
            in_root_default: name.namespace == &*root_default,
            ..Label::named(name)
        };
        let below =
            self.matched(state, Kind::Element, &label).flat_map(|branch| &self.projection.0[branch].branches);
        let deep = above.branches.iter().filter(|&&branch| self.projection.0[branch].deep);
        let mut branches: Vec<_> = below.chain(deep).copied().collect();
        branches.sort_unstable();
        branches.dedup();
        let (valued, namespaces) = (above.valued, Some((name.namespace.into(), root_default)));
        let meaning = self.leaf(state, Kind::Element, label, labels);
        let valued = valued || meaning.want.has_value();
        Meaning {
            inside: self.state(Situation { branches, scope: scope.clone(), namespaces, valued }),
            ..meaning
        }
    }

    /// For an attribute of the element whose inside is `state`. It `identifies` if a DTD says so.
    #[inline]
    pub fn attribute(
        &mut self,
        state: u32,
        qualified: &[u8],
        identifies: bool,
        labels: &mut Labels,
    ) -> Meaning {
        if let Some(known) = self.all[state as usize].attributes.get(qualified).filter(|_| !identifies) {
            return known;
        }
        let (scope, spelled) =
            (self.all[state as usize].situation.scope.clone(), String::from_utf8_lossy(qualified));
        let name = scope.attribute(&spelled);
        let meaning = self.leaf(state, Kind::Attribute, attribute_label(name, identifies), labels);
        if identifies { meaning } else { self.all[state as usize].attributes.insert(qualified, meaning) }
    }
}

fn attribute_label(name: Name, identifies: bool) -> Label {
    Label {
        plain: name.prefix.is_empty(),
        in_root_default: name.prefix.is_empty(),
        identifies: identifies || (name.namespace, name.local) == (XML_NAMESPACE, "id"),
        ..Label::named(name)
    }
}
