//! Names of elements and attributes.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::syntax::is_name_start;

pub const XML_NAMESPACE: &str = "http://www.w3.org/XML/1998/namespace";
pub const XMLNS_NAMESPACE: &str = "http://www.w3.org/2000/xmlns/";
pub const XSI_NAMESPACE: &str = "http://www.w3.org/2001/XMLSchema-instance";

/// What identifies a field among its siblings.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Key {
    pub attribute: bool,
    pub local: Arc<str>,
    /// `None` for an element in its parent's namespace and for an attribute in none.
    /// `Some("")` for an element in no namespace whose parent has one.
    pub namespace: Option<Arc<str>>,
}

/// A name as spelled, with the namespace that its prefix stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    pub qualified: &'a str,
    /// Empty if there is none.
    pub prefix: &'a str,
    pub local: &'a str,
    /// Empty if there is none. An undeclared prefix stands for itself and its colon.
    pub namespace: &'a str,
}

impl Key {
    /// Whether it is the attribute `local`, without a prefix.
    pub fn is_plain_attribute(&self, local: &str) -> bool {
        self.attribute && *self.local == *local && self.namespace.is_none()
    }

    /// Whether it is `xsi:nil`.
    pub fn is_nil(&self) -> bool {
        self.attribute && *self.local == *"nil" && self.namespace.as_deref() == Some(XSI_NAMESPACE)
    }
}

impl Name<'_> {
    pub fn element_key(&self, parent_namespace: &str) -> Key {
        let namespace = (self.namespace != parent_namespace).then(|| self.namespace.into());
        Key { attribute: false, local: self.local.into(), namespace }
    }

    pub fn attribute_key(&self) -> Key {
        let namespace = (!self.namespace.is_empty()).then(|| self.namespace.into());
        Key { attribute: true, local: self.local.into(), namespace }
    }
}

/// Prefix and local name, or `None` for a name such as `a:b:c` that namespaces forbid.
pub fn split(qualified: &str) -> Option<(&str, &str)> {
    let Some(colon) = qualified.bytes().position(|byte| byte == b':') else { return Some(("", qualified)) };
    let (prefix, local) = (&qualified[..colon], &qualified[colon + 1..]);
    (colon > 0 && local.starts_with(is_name_start) && !local.contains(':')).then_some((prefix, local))
}
