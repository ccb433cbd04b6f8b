//! Which names a name test matches.

use crate::xml::name::{Name, XMLNS_NAMESPACE};
use crate::xpath::{NameTest, Prefix};

/// The prefixes given with `--namespace`, and their URIs.
pub type Prefixes = [(String, String)];

/// What a name test needs to know of an element's surroundings.
#[derive(Clone, Copy, Debug)]
pub struct Surroundings<'a> {
    /// `None` for the root.
    pub parent_namespace: Option<&'a str>,
    /// The default namespace that the root declares.
    pub root_default: &'a str,
    /// The tables whose surveys list the element.
    pub listed: &'a [usize],
}

impl NameTest {
    pub fn matches_element(&self, name: Name, around: Surroundings, prefixes: &Prefixes) -> bool {
        let unmarked =
            || name.prefix.is_empty() || around.parent_namespace.is_none_or(|uri| uri == name.namespace);
        match &self.prefix {
            _ if self.local.as_ref().is_some_and(|local| local != name.local) => false,
            prefix if let Some(uri) = prefix.bound(prefixes) => name.namespace == uri,
            Prefix::Any => true,
            Prefix::None => unmarked(),
            Prefix::RootDefault => name.namespace == around.root_default,
            Prefix::Named(prefix) => name.prefix == prefix,
        }
    }

    pub fn matches_attribute(&self, name: Name, prefixes: &Prefixes) -> bool {
        match &self.prefix {
            _ if name.namespace == XMLNS_NAMESPACE => false,
            _ if self.local.as_ref().is_some_and(|local| local != name.local) => false,
            prefix if let Some(uri) = prefix.bound(prefixes) => name.namespace == uri,
            Prefix::Any => true,
            Prefix::None | Prefix::RootDefault => name.prefix.is_empty(),
            Prefix::Named(prefix) => name.prefix == prefix,
        }
    }
}
