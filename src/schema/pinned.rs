//! Between a job's `[schema]` section and the fields that it pins.

use std::sync::Arc;

use indexmap::IndexMap;

use super::declared::{Declared, DeclaredText, Pin, Pinning};
use super::kinds::KindNames;
use super::names::{Prefixes, Taken, below, stands_beside_prose};
use super::observed::{Observed, Seen};
use super::plan::{Field, Plan};
use crate::error::{Error, Result};
use crate::options::{PinnedField, PinnedSchema};
use crate::shred::{ADDED_NAMESPACE, DEEPEST_FIELD};
use crate::table::roles;
use crate::value::{Declaration, Spelling, Type};
use crate::xml::name::{Key, XML_NAMESPACE};

/// The path of the record itself.
const RECORD: &str = ".";

/// The pinned fields while they are gathered, in the order of the job.
#[derive(Default)]
struct Draft<'a> {
    given: Option<(&'a str, &'a PinnedField)>,
    prefix: Option<String>,
    children: IndexMap<Key, Draft<'a>>,
}

impl Declared {
    pub fn pinned(schema: &PinnedSchema) -> Result<Self> {
        let mut root = Draft::default();
        for (path, field) in &schema.fields {
            let (mut draft, mut in_attribute) = (&mut root, false);
            let steps = path.split('/').filter(|_| path != RECORD);
            if steps.clone().count() > DEEPEST_FIELD + 1 {
                return Err(Error::usage(format!("`{path}` is more than {DEEPEST_FIELD} levels deep")));
            }
            for step in steps {
                let (key, prefix) = key_of(step, schema).filter(|_| !in_attribute).ok_or_else(|| {
                    Error::usage(format!("`{path}` is not a path of fields")).advise(
                        "write it as in `item/dc:title/@lang`, with each prefix under [schema.namespaces]",
                    )
                })?;
                in_attribute = key.attribute;
                draft = draft.children.entry(key).or_insert_with(|| Draft { prefix, ..Draft::default() });
            }
            draft.given = Some((path, field));
        }
        let mut prefixes = Prefixes::default();
        schema.namespaces.iter().for_each(|(prefix, uri)| prefixes.add(&uri.as_str().into(), Some(prefix)));
        let records = KindNames::pinned(&schema.records).into();
        let pinning = Pinning { records, prefixes, ignore_unknown: schema.ignore_unknown };
        Ok(Self { pinning: Some(Arc::new(pinning)), ..root.finish(Key::default())? })
    }

    /// The paths in `observed` that are not pinned, with how often each occurred.
    pub fn unknown(&self, observed: &Observed) -> Vec<(String, u64)> {
        let mut prefixes = self.pinning.as_ref().map(|pinning| pinning.prefixes.clone()).unwrap_or_default();
        observed.namespaces.iter().for_each(|(uri, prefix)| prefixes.add(uri, prefix.as_deref()));
        let mut found = Vec::new();
        self.collect_unknown(&observed.root, "", &prefixes, &mut found);
        found
    }

    fn collect_unknown(&self, seen: &Seen, path: &str, prefixes: &Prefixes, found: &mut Vec<(String, u64)>) {
        if self.text.is_none() && seen.texts > 0 {
            found.push((below(path, roles::TEXT), seen.texts));
        }
        let known: IndexMap<_, _> = self.children.iter().map(|child| (&child.key, child)).collect();
        for (key, seen) in seen.children.iter().filter(|(key, _)| key.attribute || !self.prose) {
            let path = below(path, &prefixes.step(key));
            match known.get(key) {
                Some(child) => child.collect_unknown(seen, &path, prefixes, found),
                None => found.push((path, seen.count)),
            }
        }
    }
}

/// What a column's name or a pivot's key may hold, and a step may not. `%` comes first.
const ESCAPED: [char; 10] = ['%', '/', '(', '[', '*', ' ', '@', ':', '+', '.'];

fn escaped(special: char) -> String {
    format!("%{:02X}", special as u8)
}

/// The step for a field that an XPath selects: its name, after a `+` if it is an added column.
fn column_step(key: &Key) -> String {
    let name = ESCAPED
        .into_iter()
        .fold(key.local.to_string(), |name, special| name.replace(special, &escaped(special)));
    format!(
        "{}{name}",
        if key.attribute {
            "@"
        } else if key.namespace.is_some() {
            "+"
        } else {
            ""
        }
    )
}

/// Reads what [`Prefixes::step`] and [`column_step`] write.
fn key_of(step: &str, schema: &PinnedSchema) -> Option<(Key, Option<String>)> {
    if step.starts_with('+') || step.contains('%') {
        let name = step.strip_prefix('+');
        let unescape = |name: String, special: char| name.replace(&escaped(special), &special.to_string());
        let local = ESCAPED.into_iter().rfold(name.unwrap_or(step).to_owned(), unescape).into();
        return Some((
            Key { attribute: false, local, namespace: name.map(|_| ADDED_NAMESPACE.into()) },
            None,
        ));
    }
    let (attribute, name) = step.strip_prefix('@').map_or((false, step), |name| (true, name));
    let bare = name.strip_prefix("*:").and_then(|name| name.strip_suffix("[namespace-uri()='']"));
    let (prefix, namespace, local) = match (bare, crate::xml::name::split(name)) {
        (Some(local), _) => (None, Some(""), local),
        (None, None | Some(("", _))) => (None, None, name),
        (None, Some((prefix, local))) => {
            let uri = schema.namespaces.get(prefix).map(String::as_str);
            (Some(prefix.to_owned()), Some(uri.or((prefix == "xml").then_some(XML_NAMESPACE))?), local)
        }
    };
    let plain = !local.is_empty() && local != RECORD && !local.contains(['(', '[', '*', ' ', '@']);
    plain.then(|| (Key { attribute, local: local.into(), namespace: namespace.map(Arc::from) }, prefix))
}

impl Draft<'_> {
    fn finish(self, key: Key) -> Result<Declared> {
        let unlisted = PinnedField::default();
        let (path, field) = self.given.unwrap_or((&key.local, &unlisted));
        let mut taken = Taken::new(["_text", "_xml", "_element"]);
        let mut children = Vec::with_capacity(self.children.len());
        for (key, child) in self.children {
            let name = child.given.and_then(|(_, field)| field.name.as_deref()).unwrap_or(&key.local);
            let child_path = child.given.map_or(&*key.local, |(path, _)| path);
            if name.is_empty() || !taken.claim(name) {
                return Err(Error::usage(format!(
                    "`{child_path}` cannot be named \"{name}\", which is taken or empty"
                ))
                .advise("give it another name, as in { name = \"other\", type = \"string\" }"));
            }
            if field.prose && !stands_beside_prose(&key) {
                return Err(Error::usage(format!("`{child_path}` is inside prose, which has no fields")));
            }
            children.push(child.finish(key)?);
        }
        let declaration: Option<Declaration> = field.kind.as_deref().map(str::parse).transpose()?;
        let format = declaration.as_ref().and_then(|declaration| declaration.format.clone());
        let instants = Spelling { format: format.clone(), ..Spelling::default() }.gives_instants();
        let kind = match declaration {
            Some(Declaration { kind, .. }) => Some(if instants { kind.zoned(true) } else { kind }),
            None => (children.is_empty() || field.prose || field.xml).then_some(Type::String),
        };
        if field.offsets && !kind.as_ref().is_some_and(Type::is_zoned) {
            return Err(Error::usage(format!("`{path}` has offsets, so its type must be timestamp_utc")));
        }
        let pin = Pin {
            name: field.name.clone(),
            items: field.items,
            offsets: field.offsets,
            xml: field.xml,
            format,
        };
        Ok(Declared {
            prefix: self.prefix,
            repeated: field.list || field.items.is_some(),
            text: kind.map(DeclaredText::Fixed),
            prose: field.prose,
            pin: Some(pin),
            children,
            key,
            ..Declared::default()
        })
    }
}

impl Plan {
    /// The schema that gives this plan again. `amend` has the last word on each field.
    pub fn pin(&self, observed: &Observed, amend: &dyn Fn(&Field, &mut PinnedField)) -> PinnedSchema {
        let (mut pending, mut fields) = (vec![(String::new(), &self.root)], IndexMap::new());
        while let Some((path, field)) = pending.pop() {
            let text = field.text.as_ref();
            let mut pinned = PinnedField {
                name: (*field.key.local != field.label.name).then(|| field.label.name.clone()),
                kind: text.filter(|_| !field.prose).map(|text| text.kind.to_string()),
                list: field.repeated,
                items: None,
                offsets: text.is_some_and(|text| text.offsets.is_some()),
                prose: field.prose,
                xml: field.xml.is_some() && !field.prose,
            };
            amend(field, &mut pinned);
            // A plain struct is implied by its fields.
            if pinned != PinnedField::default() {
                fields.insert(if path.is_empty() { RECORD } else { &path }.to_owned(), pinned);
            }
            let step = |child: &Field| {
                if child.yields.is_some() { column_step(&child.key) } else { self.prefixes.step(&child.key) }
            };
            pending.extend(field.fields.iter().rev().map(|child| (below(&path, &step(child)), child)));
        }
        PinnedSchema {
            ignore_unknown: false,
            records: KindNames::new(&observed.kinds).pins(),
            namespaces: self.prefixes.iter().map(|(prefix, uri)| (prefix.into(), uri.into())).collect(),
            fields,
            ..PinnedSchema::default()
        }
    }
}
