//! Departures from XML 1.0 that have only one reading, and so are accepted and counted.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    Concatenated,
    NoRoot,
    BeforeDeclaration,
    LooseDeclaration,
    Mislabelled,
    ControlCharacter,
    SurrogatePair,
    BareAmpersand,
    StrayCdataEnd,
    HtmlEntity,
    UndeclaredPrefix,
    LooseName,
    BrokenDtd,
}

impl Departure {
    #[rustfmt::skip]
    const ALL: [Self; 13] = [
        Self::Concatenated, Self::NoRoot, Self::BeforeDeclaration, Self::LooseDeclaration, Self::Mislabelled,
        Self::ControlCharacter, Self::SurrogatePair, Self::BareAmpersand, Self::StrayCdataEnd, Self::HtmlEntity,
        Self::UndeclaredPrefix, Self::LooseName, Self::BrokenDtd,
    ];

    pub fn description(self) -> &'static str {
        match self {
            Self::Concatenated => "another document after the root element",
            Self::NoRoot => "a further top-level element (there is no single root)",
            Self::BeforeDeclaration => "something before the XML declaration",
            Self::LooseDeclaration => "a malformed XML declaration",
            Self::Mislabelled => "a declared or implied encoding that the bytes contradict",
            Self::ControlCharacter => "a character that XML forbids",
            Self::SurrogatePair => "a surrogate pair written as two references",
            Self::BareAmpersand => "a `&` that starts no reference",
            Self::StrayCdataEnd => "`]]>` outside a CDATA section",
            Self::HtmlEntity => "an HTML entity that no DTD declares",
            Self::UndeclaredPrefix => "an undeclared namespace prefix",
            Self::LooseName => "a name or declaration that XML namespaces forbid",
            Self::BrokenDtd => "a broken internal DTD",
        }
    }
}

/// How often each departure was met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Departures([u64; Departure::ALL.len()]);

impl Departures {
    pub fn count(&mut self, departure: Departure) {
        self.0[departure as usize] += 1;
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(total, more)| *total += more);
    }

    pub fn met(&self) -> impl Iterator<Item = (Departure, u64)> {
        Departure::ALL.into_iter().zip(self.0).filter(|(_, count)| *count > 0)
    }
}
