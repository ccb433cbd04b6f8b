//! Fields that are known before any data is read: from a job file's pinned schema, or from an XSD.

use std::sync::Arc;

use super::kinds::KindNames;
use super::names::Prefixes;
use crate::shred::Derived;
use crate::value::{Family, Type};
use crate::xml::name::{Key, XSI_NAMESPACE};

/// The type of an element's or attribute's own text.
#[derive(Clone, Debug, PartialEq)]
pub enum DeclaredText {
    Fixed(Type),
    /// The data decides the scale, the width or the zone; a string if no type holds all the values.
    Any(Family),
    /// The data decides as it does by default; this type if there is no value.
    Inferred(Type),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Declared {
    pub key: Key,
    /// The prefix to use if the name clashes with another.
    pub prefix: Option<String>,
    pub repeated: bool,
    pub text: Option<DeclaredText>,
    /// Text mixed with markup, kept as `_text` and `_xml`; `children` then holds attributes only.
    pub prose: bool,
    /// Fields that are not declared may appear below it, and are inferred.
    pub open: bool,
    /// The attributes that XML Schema allows on every element, such as `xsi:type`, may appear.
    pub xsi: bool,
    /// Attributes, then elements, in column order.
    pub children: Vec<Declared>,
    /// Set on each field of a pinned schema, where the data decides nothing.
    pub pin: Option<Pin>,
    /// Set on the record of a pinned schema.
    pub pinning: Option<Arc<Pinning>>,
    /// Set if an XPath selects it.
    pub derived: Option<Arc<Derived>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    /// If it is not the local name.
    pub name: Option<String>,
    /// The most occurrences in one parent.
    pub items: Option<u32>,
    pub offsets: bool,
    pub xml: bool,
    /// How its dates or times are written.
    pub format: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Pinning {
    /// There are none if any will do.
    pub records: Arc<KindNames>,
    pub prefixes: Prefixes,
    pub ignore_unknown: bool,
}

impl Declared {
    pub fn pinned_name(&self) -> &str {
        self.pin.as_ref().and_then(|pin| pin.name.as_deref()).unwrap_or(&self.key.local)
    }

    /// Whether a field that is not among `children` may appear.
    pub fn admits(&self, key: &Key) -> bool {
        self.open || (self.xsi && key.attribute && key.namespace.as_deref() == Some(XSI_NAMESPACE))
    }
}
