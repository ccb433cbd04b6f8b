//! Finds the records that do not fit a declared schema.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int16Type;
use foldhash::HashMap;

use super::declared::{Declared, DeclaredText, Pin};
use super::names::{below, stands_beside_prose};
use crate::error::Error;
use crate::shred::{Kind, Node, Shred};
use crate::value::{self, Type};

/// Errors by occurrence of a node.
pub type Misfits = Vec<(u32, Error)>;

const EXTEND: &str = "add it to the job's [schema.fields], or set ignore-unknown = true under [schema]";

/// Converts the values of declared types, and gives the row and the reason for each misfit.
pub fn conform(shred: &mut Shred, declared: &Declared) -> Vec<(usize, Error)> {
    let pinning = declared.pinning.as_deref();
    let mut found =
        misfits(&mut shred.root, declared, "", pinning.is_some_and(|pinning| pinning.ignore_unknown));
    let names = pinning.map(|pinning| &pinning.records).filter(|names| names.names().len() > 0);
    let refusal = |kind: &Kind| {
        names.filter(|names| names.of(kind).is_none()).map(|_| {
            Error::data(format!("the schema holds no record named {}", kind.local()))
                .advise("add it to `records` under [schema], or narrow the job's `record`")
        })
    };
    let (refusals, mut start): (Vec<_>, _) = (shred.kinds.all.iter().map(refusal).collect(), 0);
    for &(kind, end) in &shred.kinds.runs {
        let rows = std::mem::replace(&mut start, end)..end;
        if let Some(error) = &refusals[kind as usize] {
            found.extend(rows.map(|row| (row, error.clone())));
        }
    }
    found.into_iter().map(|(row, error)| (row as usize, error)).collect()
}

/// The path of `node` in messages.
pub fn path_to(node: &Node, parent: &str) -> String {
    let prefix = node.prefix.as_ref().map_or(String::new(), |prefix| format!("{prefix}:"));
    below(parent, &format!("{}{prefix}{}", if node.key.attribute { "@" } else { "" }, node.key.local))
}

/// The start of an occurrence's text, for a message.
pub fn shown(node: &Node, at: u32) -> String {
    node.text.value(at as usize).trim().chars().take(60).collect()
}

pub fn has_text(node: &Node, at: u32) -> bool {
    !value::trim(node.text.value(at as usize).as_bytes()).is_empty()
}

/// Converts the text of `node`, which is called `field`, and gives the values that do not fit.
pub fn convert(node: &mut Node, kind: &Type, field: &str) -> Misfits {
    let converted = value::convert(node.typed_text(), node.readings.as_ref(), kind);
    node.declared = Some(converted.values);
    let advised = |(at, error): (u32, Error)| match value::Evidence::of(node.typed_text().value(at as usize))
        .decide()
    {
        Type::Timestamp { zoned: false } if kind.is_zoned() => {
            (at, error.advise("say which zone it is in with --timezone"))
        }
        Type::Timestamp { zoned: true } if kind.is_timestamp() => {
            (at, error.advise("it names a zone, so use timestamp_utc"))
        }
        _ => (at, error),
    };
    converted.misfits.iter().map(|&at| advised(misfit(node, at as u32, field, kind))).collect()
}

pub fn misfit(node: &Node, at: u32, field: &str, kind: impl std::fmt::Display) -> (u32, Error) {
    let error = Error::data(format!("`{}` in {field} does not fit the type {kind}", shown(node, at)));
    let advice = match node.typed_text().value(at as usize) {
        value::SHORT_YEAR => "%Y is a year of four digits; for one of two, use %y",
        text if value::needs_nanos(text) => "only timestamp_ns holds digits finer than a microsecond",
        _ => {
            "declare another --type or format, name a --null word, or pass over such records with --on-error skip"
        }
    };
    (at, error.advise(advice))
}

/// With `lenient`, what `declared` does not hold is passed over.
fn misfits(node: &mut Node, declared: &Declared, path: &str, lenient: bool) -> Misfits {
    let field = if path.is_empty() { "_text" } else { path };
    let unknown = |cause: String| {
        if declared.pin.is_some() { Error::data(cause).advise(EXTEND) } else { Error::data(cause) }
    };
    let mut found = match &declared.text {
        _ if declared.prose => Vec::new(),
        Some(DeclaredText::Fixed(kind)) if *kind != Type::String => convert(node, kind, field),
        Some(DeclaredText::Any(family)) => {
            let inferred = node.evidence;
            let strays = family.review(&node.typed_text().clone(), &mut node.evidence);
            node.readings.take_if(|_| node.evidence != inferred);
            strays.into_iter().map(|at| misfit(node, at as u32, field, family.name())).collect()
        }
        None if !(declared.open || lenient || declared.children.is_empty() || node.evidence.is_empty()) => {
            let stray = (0..node.owners.len() as u32).filter(|&at| has_text(node, at));
            let cause =
                |at| format!("the schema holds no text in {field}, but `{}` is there", shown(node, at));
            stray.map(|at| (at, unknown(cause(at)))).collect()
        }
        _ => Vec::new(),
    };
    let children: HashMap<_, _> = declared.children.iter().map(|child| (&child.key, child)).collect();
    for child in node.children.iter_mut().filter(|child| !declared.prose || stands_beside_prose(&child.key)) {
        let path = path_to(child, path);
        let owners = child.owners.clone();
        match children.get(&child.key) {
            Some(own) => {
                let inner = misfits(child, own, &path, lenient).into_iter();
                found.extend(inner.map(|(at, error)| (owners[at as usize], error)));
                // A wildcard may match a declared name again.
                found.extend(if declared.open { Vec::new() } else { surplus(&owners, own, &path) });
            }
            None if declared.admits(&child.key) || lenient => {}
            None if child.key.attribute && declared.derived.is_some() && declared.children.is_empty() => {}
            None => {
                let error = unknown(format!("the schema does not hold {path}"));
                found.extend(owners.iter().map(|&owner| (owner, error.clone())));
            }
        }
    }
    if let Some(pin) = declared.pin.as_ref().filter(|_| !declared.prose) {
        found.extend(unkept(node, declared, pin, field, lenient));
    }
    found
}

/// The owners that have more occurrences than `declared` has room for.
fn surplus(owners: &[u32], declared: &Declared, path: &str) -> Misfits {
    let items = declared.pin.as_ref().and_then(|pin| pin.items);
    let Some(most) = items.or((!declared.repeated).then_some(1)) else { return Vec::new() };
    let error = || match items {
        Some(_) => {
            Error::data(format!("{path} has more than the schema's {most} items")).advise("raise `items`")
        }
        None if declared.pin.is_some() => {
            Error::data(format!("{path} repeats, but is no list in the schema"))
                .advise("give it `list = true` in the job's [schema.fields]")
        }
        None => Error::data(format!("{path} repeats, but is no list in the schema")),
    };
    let crowded = owners.iter().zip(owners.iter().skip(most as usize)).filter(|(first, last)| first == last);
    crowded.map(|(&owner, _)| (owner, error())).collect()
}

/// The occurrences that need an `_offset` or `_xml` column which `pin` lacks.
fn unkept(node: &Node, declared: &Declared, pin: &Pin, field: &str, lenient: bool) -> Misfits {
    let lacks = |at: u32, what: &str, key: &str| {
        let cause = format!("`{}` in {field} {what}, which the schema does not keep", shown(node, at));
        (at, Error::data(cause).advise(format!("give it `{key} = true` in the job's [schema.fields]")))
    };
    let mut found = Vec::new();
    let Some(DeclaredText::Fixed(kind)) = &declared.text else { return found };
    if kind.is_zoned() && !pin.offsets && (node.evidence.offsets || node.evidence.is_text()) {
        let offsets = value::offsets(node.typed_text(), node.readings.as_ref());
        let offsets = offsets.as_primitive::<Int16Type>();
        let shifted = (0..offsets.len()).filter(|&at| offsets.is_valid(at) && offsets.value(at) != 0);
        found.extend(shifted.map(|at| lacks(at as u32, "has an offset from UTC", "offsets")));
    }
    if !pin.xml && !lenient {
        let mixed = node.nested.iter().map(|nested| nested.occurrence).filter(|&at| has_text(node, at));
        found.extend(mixed.map(|at| lacks(at, "is mixed with markup", "xml")));
    }
    found
}
