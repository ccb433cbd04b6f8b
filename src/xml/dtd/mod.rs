//! Document type declarations: the entities and attribute defaults that change how content reads.

mod declaration;
mod external;
mod internal;
mod parameter;
mod reader;
#[cfg(test)]
mod tests;
mod values;

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use self::reader::Reader;
use super::fault::Parsed;
use crate::error::Result;
use crate::limits::Limits;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entity {
    /// Replacement text: character and parameter-entity references are expanded and line ends normalised;
    /// general entity references are as written.
    Internal(String),
    External,
    Unparsed,
}

/// An attribute that has a default or a type other than CDATA; others need no rule.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttributeRule {
    pub name: String,
    /// The default as written, without its quotes.
    pub default: Option<String>,
    /// Its type is not CDATA, so runs of spaces in its values collapse.
    pub tokenized: bool,
    /// Its type is ID.
    pub identifies: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dtd {
    pub entities: HashMap<String, Entity>,
    /// With `strict`, the entities that a standalone document may not use, since it does not declare them itself.
    pub hidden: HashSet<String>,
    /// By element name, as spelled.
    pub attributes: HashMap<String, Vec<AttributeRule>>,
    /// An external subset or a parameter entity is referred to, and the document is not standalone,
    /// so an undeclared entity is no well-formedness error.
    pub open_ended: bool,
    /// The system id of the first external subset or parameter entity that was not found.
    pub missing: Option<String>,
    /// Some declarations were malformed and passed over; never with `strict`.
    pub broken: bool,
}

pub struct DtdSettings<'a> {
    pub strict: bool,
    pub standalone: bool,
    pub limits: Limits,
    /// The text of `--dtd`, which stands in for the external subset.
    pub given: Option<&'a [u8]>,
    /// Finds a local DTD's UTF-8 text by its system id.
    pub load: &'a dyn Fn(&str) -> Result<Option<Bytes>>,
}

impl Dtd {
    /// `doctypedecl`, from its `<!DOCTYPE`: the declarations, and the index after the `>`.
    pub fn parse(text: &[u8], at: usize, settings: &DtdSettings) -> Parsed<(Self, usize)> {
        let mut reader = Reader::new(settings);
        let (system_id, end) = reader.doctype(text, at)?;
        reader.external_subset(system_id, at)?;
        Ok((reader.finish()?, end))
    }

    /// The declarations of `settings.given`, for documents without a DOCTYPE.
    pub fn given(settings: &DtdSettings) -> Parsed<Self> {
        let mut reader = Reader::new(settings);
        reader.external_subset(None, 0)?;
        reader.finish()
    }
}
