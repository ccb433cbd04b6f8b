//! XPaths that are nothing but names.

use crate::xml::name::Key;
use crate::xpath::Axis;
use crate::xpath::code::{Code, Hop, Space};

/// The fields that `code` leads through, if it only steps down by names without a prefix.
pub fn plain_path(code: &Code) -> Option<Vec<Key>> {
    let key = |hop: &Hop| {
        let is_plain = hop.test.space == Space::Plain
            && hop.predicates.is_empty()
            && matches!(hop.axis, Axis::Child | Axis::Attribute);
        let local = hop.test.local.as_deref().filter(|&local| is_plain && !local.starts_with("xmlns"))?;
        Some(Key { attribute: hop.axis == Axis::Attribute, local: local.into(), namespace: None })
    };
    match code {
        Code::Context => Some(Vec::new()),
        Code::Path(from, hops) if **from == Code::Context => hops.iter().map(key).collect(),
        _ => None,
    }
}
