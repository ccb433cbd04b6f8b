//! Unique names for fields, and the XPaths that say where they come from.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;

use crate::shred::ADDED_NAMESPACE;
use crate::xml::name::{Key, XML_NAMESPACE};

/// The names in use in one struct. SQL engines ignore case, so this does too.
pub struct Taken(HashSet<String>);

impl Taken {
    pub fn new<'a>(reserved: impl IntoIterator<Item = &'a str>) -> Self {
        Self(reserved.into_iter().map(str::to_lowercase).collect())
    }

    /// Takes `name` if it is free.
    pub fn claim(&mut self, name: &str) -> bool {
        self.0.insert(name.to_lowercase())
    }

    /// Takes `base`, or else the first free one of `base_2`, `base_3`, and so on.
    pub fn unique(&mut self, base: &str) -> String {
        let mut candidates =
            std::iter::once(base.to_owned()).chain((2u64..).map(|number| format!("{base}_{number}")));
        candidates.find(|name| self.claim(name)).unwrap_or_default()
    }

    /// A name for each of `fields`, which are given with their prefixes in order of first appearance.
    pub fn name_all(&mut self, fields: &[(&Key, Option<&str>)]) -> Vec<String> {
        let mut ranked: Vec<usize> = (0..fields.len()).collect();
        ranked.sort_by_key(|&index| (fields[index].0.namespace.is_some(), fields[index].0.attribute));
        ranked.retain(|&index| !self.claim(&fields[index].0.local));
        let mut names: Vec<String> = fields.iter().map(|(key, _)| key.local.to_string()).collect();
        for index in ranked {
            names[index] = self.unique(&match fields[index] {
                (key, Some(prefix)) => format!("{prefix}_{}", key.local),
                (key, None) if key.attribute => format!("{}_attr", key.local),
                (key, None) => key.local.to_string(),
            });
        }
        names
    }
}

/// A distinct prefix for each foreign namespace. Those given once never change as more are added.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prefixes(IndexMap<Arc<str>, String>);

impl Prefixes {
    pub fn add(&mut self, uri: &Arc<str>, seen: Option<&str>) {
        if !uri.is_empty() && &**uri != ADDED_NAMESPACE && !self.0.contains_key(uri) {
            let wanted = if &**uri == XML_NAMESPACE { "xml" } else { seen.unwrap_or("ns") };
            let prefix = Taken::new(self.0.values().map(String::as_str)).unique(wanted);
            self.0.insert(uri.clone(), prefix);
        }
    }

    /// Each prefix and its URI.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(uri, prefix)| (prefix.as_str(), &**uri))
    }

    pub fn step(&self, key: &Key) -> String {
        let (at, local) = (if key.attribute { "@" } else { "" }, &key.local);
        match key.namespace.as_ref().map(|uri| self.0.get(uri)) {
            None => format!("{at}{local}"),
            Some(Some(prefix)) => format!("{at}{prefix}:{local}"),
            Some(None) => format!("*:{local}[namespace-uri()='']"),
        }
    }
}

pub fn below(parent: &str, step: &str) -> String {
    if parent.is_empty() { step.to_owned() } else { format!("{parent}/{step}") }
}

/// Whether prose can have this field: an attribute, or a column from `--add`.
pub fn stands_beside_prose(key: &Key) -> bool {
    key.attribute || key.namespace.as_deref() == Some(ADDED_NAMESPACE)
}
