//! XPaths that are nothing but names.

use crate::xml::name::Key;
use crate::xpath::code::{Code, Hop, Space, Test};
use crate::xpath::{Axis, Function};

/// So many times `..`, and then names.
#[derive(Clone)]
pub struct PlainPath {
    pub ups: usize,
    pub keys: Vec<Key>,
    /// It stands in `count()`.
    pub counted: bool,
}

impl PlainPath {
    pub fn new(code: &Code) -> Option<Self> {
        let key = |hop: &Hop| {
            let is_plain = hop.test.space == Space::Plain
                && hop.predicates.is_empty()
                && matches!(hop.axis, Axis::Child | Axis::Attribute);
            let local = hop.test.local.as_deref().filter(|&local| is_plain && !local.starts_with("xmlns"))?;
            Some(Key { attribute: hop.axis == Axis::Attribute, local: local.into(), namespace: None })
        };
        let hops = match code {
            Code::Call(Function::Count, nodes) => {
                return Some(Self { counted: true, ..Self::new(&nodes[0])? });
            }
            Code::Context => &[][..],
            Code::Path(from, hops) if **from == Code::Context => hops,
            _ => return None,
        };
        let ups = hops.iter().take_while(|&hop| *hop == Hop::new(Axis::Parent, Test::NODE)).count();
        Some(Self { ups, keys: hops[ups..].iter().map(key).collect::<Option<_>>()?, counted: false })
    }
}
