//! What the kinds of record are called in `_element`.

use std::sync::Arc;

use foldhash::HashMap;
use indexmap::IndexSet;

use crate::shred::Kind;

#[derive(Debug, Default, PartialEq)]
pub struct KindNames {
    /// For each, the name and how a job pins it.
    all: Vec<(Arc<str>, String)>,
    /// By local name and trait, an index into `all`.
    indexes: HashMap<(Arc<str>, Trait), usize>,
}

/// Two records with one local name are of one kind if they share one of these.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
enum Trait {
    /// Writers choose their prefixes.
    Namespace(Arc<str>),
    /// Versions of a schema keep a prefix, or stand alone in their documents.
    Written(Arc<str>),
    Alone,
    /// Every record has it, but only a name whose namespace is not known asks for no more.
    Any,
}

fn traits(kind: &Kind) -> impl Iterator<Item = Trait> {
    let namespace = kind.namespace.clone().map_or(Trait::Any, Trait::Namespace);
    [namespace, Trait::Written(kind.name.clone())].into_iter().chain(kind.alone.then_some(Trait::Alone))
}

impl KindNames {
    /// The first to have a local name keeps it, so that no name changes as more are seen.
    pub fn new(kinds: &IndexSet<Kind>) -> Self {
        let (mut names, mut locals) = (Self::default(), foldhash::HashSet::default());
        for kind in kinds {
            let index = names.index_of(kind).unwrap_or_else(|| match &kind.namespace {
                Some(uri) if !locals.insert(kind.local()) => names.push(format!("{{{uri}}}{}", kind.name)),
                _ => names.push(kind.local().to_owned()),
            });
            names.learn(kind, index);
        }
        names
    }

    /// Reads what [`Self::pins`] gives.
    pub fn pinned(pins: &[String]) -> Self {
        let mut names = Self::default();
        for pin in pins.iter().collect::<IndexSet<_>>() {
            let kind = match split(pin) {
                Some((uri, name)) => Kind { name: name.into(), namespace: Some(uri.into()), alone: false },
                None => Kind { alone: false, ..Kind::without_namespace(&**pin) },
            };
            let index = names.push(pin.clone());
            names.learn(&kind, index);
        }
        names
    }

    fn push(&mut self, pin: String) -> usize {
        let prefixed = split(&pin).map(|(_, name)| name).filter(|name| name.contains(':'));
        self.all.push((prefixed.unwrap_or(&pin).into(), pin));
        self.all.len() - 1
    }

    fn learn(&mut self, kind: &Kind, index: usize) {
        let local = Arc::<str>::from(kind.local());
        traits(kind).for_each(|own| _ = self.indexes.entry((local.clone(), own)).or_insert(index));
    }

    /// Its place among [`Self::names`].
    pub fn index_of(&self, kind: &Kind) -> Option<usize> {
        let local = Arc::<str>::from(kind.local());
        traits(kind).chain([Trait::Any]).find_map(|own| self.indexes.get(&(local.clone(), own)).copied())
    }

    pub fn of(&self, kind: &Kind) -> Option<&str> {
        self.index_of(kind).map(|index| &*self.all[index].0)
    }

    pub fn names(&self) -> impl ExactSizeIterator<Item = &Arc<str>> {
        self.all.iter().map(|(name, _)| name)
    }

    /// A local name, or `{URI}name` for a kind whose local name is taken.
    pub fn pins(self) -> Vec<String> {
        self.all.into_iter().map(|(_, pin)| pin).collect()
    }
}

fn split(pin: &str) -> Option<(&str, &str)> {
    pin.strip_prefix('{')?.rsplit_once('}')
}
