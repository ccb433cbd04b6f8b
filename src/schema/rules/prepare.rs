//! Applies the rules on values to a chunk's text columns, before they are observed.

use super::{Effect, Place, Rules};
use crate::error::Error;
use crate::options::Attributes;
use crate::schema::build::inner_xml;
use crate::schema::conform::{self, Misfits};
use crate::schema::declared::{Declared, DeclaredText};
use crate::shred::{Node, Shred, Source, Yield};
use crate::value::{self, Evidence, Family, Respelled, Type};

/// It is applied here.
fn is_on_text(effect: &Effect) -> bool {
    !effect.reshapes() && *effect != Effect::FillDown
}

impl Rules {
    /// Gives the row and the reason for each value that does not fit its declared type.
    pub fn prepare(&self, shred: &mut Shred, declared: Option<&Declared>) -> Vec<(usize, Error)> {
        if !self.has(is_on_text)
            && self.attributes != Some(Attributes::None)
            && !declared.is_some_and(has_formats)
        {
            return Vec::new();
        }
        let misfits = self.record().prepare(&mut shred.root, declared, "", &shred.sources);
        misfits.into_iter().map(|(row, error)| (row as usize, error)).collect()
    }

    /// `declared` as the options change it.
    pub fn amend(&self, mut declared: Declared) -> Declared {
        self.record().amend(&mut declared);
        declared
    }
}

fn has_formats(declared: &Declared) -> bool {
    declared.pin.as_ref().is_some_and(|pin| pin.format.is_some() || declared.children.iter().any(has_formats))
}

impl Place<'_> {
    fn prepare(
        &self,
        node: &mut Node,
        declared: Option<&Declared>,
        path: &str,
        sources: &[Source],
    ) -> Misfits {
        let mut found = Vec::new();
        if self.rules.attributes == Some(Attributes::None) {
            node.children.retain(|child| !child.key.attribute || child.derived.is_some());
        }
        if let words @ [_, ..] = self.null_words()
            && node.derived.as_ref().is_none_or(|derived| derived.yields != Yield::Key)
        {
            blank_out(node, words);
        }
        if self.has(&Effect::Raw) && !node.key.attribute {
            match inner_xml(node, sources) {
                Ok(xml) => node.replace_text(xml),
                Err(error) => return vec![(0, error)],
            }
            node.nested.clear();
            node.children.retain(|child| child.key.attribute || child.derived.is_some());
        } else {
            found = self.read_values(node, declared, if path.is_empty() { "_text" } else { path });
        }
        let own: foldhash::HashMap<_, _> = declared
            .iter()
            .flat_map(|declared| &declared.children)
            .map(|child| (&child.key, child))
            .collect();
        for child in &mut node.children {
            let (place, path) =
                (self.child(&child.key, child.prefix.as_deref()), conform::path_to(child, path));
            let misfits = place.prepare(child, own.get(&child.key).copied(), &path, sources);
            found.extend(misfits.into_iter().map(|(at, error)| (child.owners[at as usize], error)));
        }
        found
    }

    fn read_values(&self, node: &mut Node, declared: Option<&Declared>, field: &str) -> Misfits {
        let asked = self.declaration();
        let pinned_format = declared.and_then(|declared| declared.pin.as_ref()?.format.clone());
        let format = asked.as_ref().map_or(pinned_format, |asked| asked.format.clone());
        let known = match declared.and_then(|declared| declared.text.as_ref()) {
            Some(DeclaredText::Fixed(kind)) => Some(kind.clone()),
            Some(DeclaredText::Any(Family::Integer | Family::Decimal)) => Some(Type::Double),
            _ => None,
        };
        let kind = asked.as_ref().map(|asked| asked.kind.clone()).or(known);
        // What an XPath computes is not written with the document's marks.
        let computed = node.derived.as_ref().is_some_and(|derived| derived.yields == Yield::Number);
        let spelling = if computed && format.is_none() { Default::default() } else { self.spelling(format) };
        if let Some(Respelled { text, evidence, readings }) =
            spelling.respell(&node.text, &node.evidence, kind.as_ref())
        {
            (node.spelled, node.evidence, node.readings) = (Some(text), evidence, readings);
        }
        let Some(kind) = asked.map(|asked| asked.kind).filter(|kind| *kind != Type::String) else {
            return Vec::new();
        };
        let mut found = Vec::new();
        if kind.is_timestamp() {
            let (text, before) = (node.typed_text().clone(), node.evidence.is_text());
            let strays = node.evidence.expect_timestamps(&text, &kind);
            node.readings.take_if(|_| before);
            found.extend(strays.into_iter().map(|at| conform::misfit(node, at as u32, field, &kind)));
        }
        if !kind.is_timestamp() || kind.is_zoned() {
            found.extend(conform::convert(node, &kind, field));
        }
        let mixed =
            node.nested.iter().map(|nested| nested.occurrence).filter(|&at| conform::has_text(node, at));
        found.extend(mixed.map(|at| {
            (at, Error::data(format!("{field} holds markup, which does not fit the type {kind}")))
        }));
        found
    }

    fn amend(&self, declared: &mut Declared) {
        if self.rules.attributes == Some(Attributes::None) {
            declared.children.retain(|child| !child.key.attribute || child.derived.is_some());
        }
        if self.has(&Effect::Raw) {
            declared.children.retain(|child| child.key.attribute || child.derived.is_some());
            declared.prose = false;
            declared.pin.iter_mut().for_each(|pin| pin.xml = false);
        }
        if declared.children.is_empty() && !declared.open || self.has(&Effect::Raw) {
            declared.text.get_or_insert(DeclaredText::Fixed(Type::String));
        }
        let in_a_zone = self.spelling(None).gives_instants();
        declared.text = declared.text.take().map(|text| match (self.declaration(), text) {
            (Some(asked), DeclaredText::Fixed(own)) if own.is_zoned() => {
                DeclaredText::Fixed(asked.kind.zoned(true))
            }
            (Some(asked), _) if asked.kind.is_timestamp() && declared.pin.is_none() => {
                DeclaredText::Inferred(asked.kind)
            }
            (Some(asked), _) => DeclaredText::Fixed(asked.kind),
            (None, DeclaredText::Fixed(own)) if in_a_zone => DeclaredText::Fixed(own.zoned(true)),
            (None, text) => text,
        });
        for child in &mut declared.children {
            self.child(&child.key, child.prefix.as_deref()).amend(child);
        }
    }
}

/// Makes each occurrence that is one of `words` a nil.
fn blank_out(node: &mut Node, words: &[String]) {
    let is_nested = |at: u32| node.nested.binary_search_by_key(&at, |nested| nested.occurrence).is_ok();
    let all = 0..node.owners.len() as u32;
    let found: Vec<u32> = all
        .clone()
        .filter(|&at| value::is_among(node.text.value(at as usize), words) && !is_nested(at))
        .collect();
    if found.is_empty() {
        return;
    }
    let mut next = found.iter().peekable();
    let kept = all.map(|at| if next.next_if_eq(&&at).is_some() { "" } else { node.text.value(at as usize) });
    let text = arrow_array::StringArray::from_iter_values(kept);
    node.replace_text(text);
    node.nils.extend(found);
    node.nils.sort_unstable();
    node.nils.dedup();
}

impl Node {
    fn replace_text(&mut self, text: arrow_array::StringArray) {
        (self.evidence, self.readings) = Evidence::gather(&text);
        self.text = text;
    }
}
