//! XML Schemas: the fields that they declare, and validation against them.
//!
//! Fields come from a reading of our own that asks only what may occur and how often, so it also
//! serves for the many published schemas that a validator would refuse.

mod compile;
mod files;
mod model;
mod parts;
#[cfg(feature = "validate")]
mod patterns;
mod select;
#[cfg(test)]
mod tests;
mod unfold;
#[cfg(feature = "validate")]
pub mod validate;
mod values;

use std::path::Path;
use std::sync::Arc;

use self::files::Files;
use self::model::Model;
use self::unfold::Unfolder;
use crate::error::Result;
use crate::limits::Limits;
use crate::schema::declared::Declared;
use crate::shred::DEEPEST_FIELD;
use crate::xpath::Expr;

pub struct Xsd {
    model: Model,
    /// The files that the schema refers to but that are not there. What they define is inferred.
    pub missing: Vec<String>,
}

/// What a schema says about the records.
pub struct Record {
    pub fields: Declared,
    /// To stay within the column limit, only this many levels are declared.
    pub levels: Option<usize>,
}

impl Xsd {
    pub fn read(path: &Path) -> Result<Self> {
        let files = Files::read(path)?;
        Ok(Self { model: compile::compile(&files)?, missing: files.unresolved() })
    }

    /// The fields of all that `path` can select; `None` if the schema declares no such thing.
    /// `roots` are the local names that a root may have; if there are none, it may be any global element.
    pub fn record(&self, path: &Expr, roots: &[Arc<str>], limits: &Limits) -> Option<Record> {
        let selection = self.model.select(path, roots);
        let Some((first, _)) = selection.elements.first() else {
            let children: Vec<_> = selection
                .attributes
                .attributes
                .iter()
                .map(|(name, attribute)| unfold::attribute(name, attribute))
                .collect();
            let declares = selection.open || !children.is_empty();
            let fields = Declared { open: selection.open, children, ..Declared::default() };
            return declares.then_some(Record { fields, levels: None });
        };
        let mut types: Vec<_> = selection.elements.iter().flat_map(|(_, types)| types).copied().collect();
        types.sort_unstable();
        types.dedup();
        // Shared types can multiply without bound. Half of the columns are left for what the data adds.
        let mut unfolder = Unfolder::new(&self.model);
        let (levels, mut fields) = (0..=DEEPEST_FIELD).rev().find_map(|levels| {
            let allowed = if levels > 0 { limits.columns / 2 } else { usize::MAX };
            Some((levels, unfolder.record(&first.namespace, &types, levels, allowed)?))
        })?;
        fields.key = unfold::name(first).element_key("");
        fields.open |=
            selection.open || selection.elements.iter().any(|(name, _)| name.namespace != first.namespace);
        Some(Record { fields, levels: (levels < DEEPEST_FIELD).then_some(levels) })
    }

    /// The names of the elements that may be a document's root.
    pub fn roots(&self) -> impl Iterator<Item = &str> {
        self.model.document.elements.keys().map(|name| &*name.local)
    }
}
