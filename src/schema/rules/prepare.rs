//! Applies the rules on values to a chunk's text columns, before they are observed.

use arrow_array::Array;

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
            && !declared.is_some_and(has_formats_or_maps)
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

fn has_formats_or_maps(declared: &Declared) -> bool {
    let is_map = declared.derived.as_ref().is_some_and(|derived| derived.yields == Yield::Map);
    declared.pin.as_ref().is_some_and(|pin| {
        is_map || pin.format.is_some() || declared.children.iter().any(has_formats_or_maps)
    })
}

fn known_type(declared: Option<&Declared>) -> Option<Type> {
    match declared?.text.as_ref()? {
        DeclaredText::Fixed(kind) => Some(kind.clone()),
        DeclaredText::Any(Family::Integer | Family::Decimal) => Some(Type::Double),
        _ => None,
    }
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
            && node.yields() != Some(Yield::Key)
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
        let is_map = self.is_map(node.yields());
        for child in &mut node.children {
            let (place, path) =
                (self.child(&child.key, child.prefix.as_deref()), conform::path_to(child, path));
            let declared = own.get(&child.key).copied();
            let mut misfits = place.prepare(child, declared, &path, sources);
            if is_map && child.yields() == Some(Yield::Key) {
                misfits.extend(place.unfit_keys(child, &node.owners, declared, &path));
            }
            found.extend(misfits.into_iter().map(|(at, error)| (child.owners[at as usize], error)));
        }
        found
    }

    fn read_values(&self, node: &mut Node, declared: Option<&Declared>, field: &str) -> Misfits {
        let asked = self.declaration();
        let pinned_format = declared.and_then(|declared| declared.pin.as_ref()?.format.clone());
        let format = asked.as_ref().map_or(pinned_format, |asked| asked.format.clone());
        let kind = asked.as_ref().map(|asked| asked.kind.clone()).or_else(|| known_type(declared));
        // What an XPath computes is not written with the document's marks.
        let computed = node.yields() == Some(Yield::Number);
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

    /// The keys that their type makes null, or the same as another of their map. `maps` has the map of each.
    fn unfit_keys(&self, keys: &Node, maps: &[u32], declared: Option<&Declared>, field: &str) -> Misfits {
        let kind = match self.declaration() {
            Some(_) => self.kind(Type::String, &keys.evidence, false),
            None => known_type(declared).unwrap_or(Type::String),
        };
        if kind == Type::String {
            return Vec::new();
        }
        let values = value::convert(keys.typed_text(), keys.readings.as_ref(), &kind).values;
        let ranks = match arrow_ord::rank::rank(&values, None) {
            Ok(ranks) => ranks,
            Err(error) => return vec![(0, error.into())],
        };
        let mut seen = foldhash::HashMap::default();
        let fault = |at: u32| {
            let cause = if values.is_valid(at as usize) {
                let other = seen.insert((maps[keys.owners[at as usize] as usize], ranks[at as usize]), at)?;
                let [other, own] = [other, at].map(|at| conform::shown(keys, at));
                format!("`{other}` and `{own}` in {field} are the same {kind}, but a map's keys must differ")
            } else {
                // Text that does not fit is reported as any other is.
                (!conform::has_text(keys, at))
                    .then(|| format!("{field} is empty, but a map's key cannot be null"))?
            };
            Some((
                at,
                Error::data(cause)
                    .advise("leave the keys as strings, or pass over such records with --on-error skip"),
            ))
        };
        (0..values.len() as u32).filter_map(fault).collect()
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
    pub(super) fn yields(&self) -> Option<Yield> {
        self.derived.as_ref().map(|derived| derived.yields)
    }

    fn replace_text(&mut self, text: arrow_array::StringArray) {
        (self.evidence, self.readings) = Evidence::gather(&text);
        self.text = text;
    }
}
