//! What the loaded records showed of each path, so that a later load infers as if it had read them too.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::manifest::is_default;
use crate::schema::{Field, Observed, Plan, Seen};
use crate::shred::Kind;
use crate::value::{Facts, Type};
use crate::xml::name::Key;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Found {
    /// What the records are called.
    elements: Vec<Arc<str>>,
    /// How they were written, which tells two with one local name apart.
    kinds: Vec<Kind>,
    /// The prefix first seen for each foreign namespace.
    #[serde(skip_serializing_if = "is_default")]
    prefixes: IndexMap<Arc<str>, Option<Arc<str>>>,
    record: Node,
}

/// All occurrences of one path.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
struct Node {
    /// Its local name, after `@` for an attribute.
    name: String,
    #[serde(skip_serializing_if = "is_default")]
    namespace: Option<Arc<str>>,
    #[serde(skip_serializing_if = "is_default")]
    prefix: Option<Arc<str>>,
    count: u64,
    /// In one parent.
    most: u32,
    #[serde(skip_serializing_if = "is_default")]
    with_text: u64,
    #[serde(skip_serializing_if = "is_default")]
    with_children: u64,
    #[serde(skip_serializing_if = "is_default")]
    with_both: u64,
    #[serde(skip_serializing_if = "is_default")]
    nil: u64,
    #[serde(skip_serializing_if = "is_default")]
    prose: bool,
    #[serde(skip_serializing_if = "is_default")]
    values: Facts,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    children: Vec<Node>,
}

impl Found {
    /// `plan` was made from `observed`.
    pub fn new(observed: &Observed, plan: &Plan) -> Self {
        // A pinned schema may have named them in another order than they came.
        let mut kinds = Vec::from_iter(observed.kinds.iter().cloned());
        kinds.sort_by_cached_key(|kind| plan.kinds.index_of(kind));
        Self {
            elements: plan.kinds.names().cloned().collect(),
            kinds,
            prefixes: observed.namespaces.clone(),
            record: Node::new(&Key::default(), &observed.root, Some(&plan.root)),
        }
    }

    /// The XPaths, in `plan`, of the fields whose text would not come back from an integer or a date.
    pub fn respelled<'p>(&self, plan: &'p Plan) -> Vec<&'p str> {
        let (observed, mut found) = (self.observed(), Vec::new());
        let mut pending = vec![(&plan.root, &observed.root)];
        while let Some((field, seen)) = pending.pop() {
            // Only a declared type can have made a number of text such as `007`.
            if seen.evidence.respelled || seen.evidence.is_text() {
                found.push(&*field.label.xpath);
                found.extend(field.text.iter().map(|text| &*text.label.xpath));
            }
            pending.extend(
                field.fields.iter().filter_map(|field| Some((field, seen.children.get(&field.key)?))),
            );
        }
        found
    }

    pub fn observed(&self) -> Observed {
        let mut observed = Observed::default();
        observed.root = self.record.seen(&mut observed.paths);
        let named =
            self.elements.iter().filter(|_| self.kinds.is_empty()).cloned().map(Kind::without_namespace);
        Observed {
            kinds: self.kinds.iter().cloned().chain(named).collect(),
            namespaces: self.prefixes.clone(),
            ..observed
        }
    }
}

impl Node {
    fn new(key: &Key, seen: &Seen, field: Option<&Field>) -> Self {
        let fields: foldhash::HashMap<_, _> =
            field.iter().flat_map(|field| &field.fields).map(|field| (&field.key, field)).collect();
        // A column of strings can hold whatever comes later, even if its own are all empty.
        let string =
            field.and_then(|field| field.text.as_ref()).is_some_and(|text| text.kind == Type::String);
        Self {
            name: format!("{}{}", if key.attribute { "@" } else { "" }, key.local),
            namespace: key.namespace.clone(),
            prefix: seen.prefix.clone(),
            count: seen.count,
            most: seen.most,
            with_text: seen.texts,
            with_children: seen.nested,
            with_both: seen.mixed,
            nil: seen.nils,
            prose: seen.is_prose(),
            values: if string && seen.evidence.is_empty() {
                Facts::text()
            } else {
                Facts::from(&seen.evidence)
            },
            children: seen
                .children
                .iter()
                .map(|(key, seen)| Self::new(key, seen, fields.get(key).copied()))
                .collect(),
        }
    }

    fn seen(&self, paths: &mut usize) -> Seen {
        *paths += self.children.len();
        let child = |child: &Self| {
            let (attribute, local) =
                child.name.strip_prefix('@').map_or((false, &*child.name), |local| (true, local));
            (Key { attribute, local: local.into(), namespace: child.namespace.clone() }, child.seen(paths))
        };
        Seen {
            prefix: self.prefix.clone(),
            count: self.count,
            most: self.most,
            texts: self.with_text,
            nested: self.with_children,
            mixed: self.with_both,
            nils: self.nil,
            // The parts hold its children as fields or as XML, and later counts cannot undo that.
            settled_prose: (self.with_children > 0).then_some(self.prose),
            evidence: (&self.values).into(),
            children: self.children.iter().map(child).collect(),
            ..Seen::default()
        }
    }
}
