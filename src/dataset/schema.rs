//! A table's columns as the manifest records them, and whether its parts can be brought to later ones.

use std::sync::LazyLock;

use arrow_array::new_empty_array;
use arrow_schema::{DataType, TimeUnit};
use foldhash::{HashMap, HashSet};
use regex::Regex;
use serde::{Deserialize, Serialize};

use super::manifest::is_default;
use crate::table::{Column, Form, evolve, roles};
use crate::value::{Declaration, Type};

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Field {
    pub name: String,
    pub xpath: String,
    /// Of its items, if it is a list.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub extension: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub list: bool,
    /// It is the key of an exploded map. Parts of a manifest that does not say so have it as required.
    #[serde(default, skip_serializing_if = "is_default")]
    pub nullable_key: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fields: Vec<Field>,
}

const STRUCT: &str = "struct";

pub fn describe(columns: &[Column]) -> Vec<Field> {
    let field = |column: &Column| Field {
        name: column.label.name.clone(),
        xpath: column.label.xpath.clone(),
        kind: match column.values() {
            Some(values) => type_name(values.data_type()),
            None => (if column.form == Form::Map { "map" } else { STRUCT }).to_owned(),
        },
        extension: column.label.extension.map(str::to_owned),
        list: column.form == Form::List,
        nullable_key: column.form != Form::Required && roles::is_key(&column.label.xpath),
        fields: describe(column.fields()),
    };
    columns.iter().map(field).collect()
}

fn type_name(stored: &DataType) -> String {
    let declared = match stored {
        DataType::Int8 => Some(Type::Int8),
        DataType::Int16 => Some(Type::Int16),
        DataType::Int32 => Some(Type::Int32),
        DataType::Float32 => Some(Type::Float),
        DataType::Time64(TimeUnit::Microsecond) => Some(Type::Time),
        DataType::Timestamp(TimeUnit::Nanosecond, zone) => Some(Type::TimestampNs { zoned: zone.is_some() }),
        DataType::Binary => return "binary".to_owned(),
        other => Type::inferred_as(other),
    };
    declared
        .filter(|kind| kind.arrow() == *stored)
        .map_or_else(|| format!("arrow({stored})"), |kind| kind.to_string())
}

/// Reads what [`type_name`] writes for a carried column.
fn carried_type(kind: &str) -> Option<DataType> {
    // Arrow shows the metadata of nested fields, but does not parse it.
    static METADATA: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#", metadata: \{("([^"\\]|\\.)*"|[:, ])*\}"#).expect("the pattern is valid")
    });
    match kind.strip_prefix("arrow(") {
        Some(shown) => METADATA.replace_all(shown.strip_suffix(')')?, "").parse().ok(),
        None => Some(kind.parse::<Declaration>().ok()?.kind.arrow()),
    }
}

/// Whether `field` is carried, has a type that XML never gives, and can be brought to the kind `new`.
fn carries_over(field: &Field, new: &str) -> bool {
    let evolves = || evolve(&new_empty_array(&carried_type(&field.kind)?), &carried_type(new)?).ok();
    roles::is_carried(&field.xpath) && field.kind.starts_with("arrow(") && evolves().is_some()
}

/// How a later schema differs, a phrase for each field.
#[derive(Default)]
pub struct Changes {
    /// The parts can be converted, and each of their values keeps its meaning.
    pub possible: Vec<String>,
    pub impossible: Vec<String>,
    /// The XPaths of the fields whose values no longer show how they were written.
    respelled: HashSet<String>,
}

/// `xpath` without the positions that `--flatten-lists`, `--first` and `--last` put in it.
fn unindexed(xpath: &str) -> String {
    let is_position = |inner: &str| inner == "last()]" || inner.trim_end_matches(']').parse::<u32>().is_ok();
    let parts = xpath.split_inclusive(']');
    parts
        .map(|part| {
            part.rsplit_once('[').filter(|(_, inner)| is_position(inner)).map_or(part, |(step, _)| step)
        })
        .collect()
}

impl Changes {
    /// With `inferred`, a scalar loses its text only if it never had any. `frozen` columns name folders.
    pub fn between(
        old: &[Field],
        new: &[Field],
        frozen: &[String],
        respelled: &[&str],
        inferred: bool,
    ) -> Self {
        let mut changes =
            Self { respelled: respelled.iter().copied().map(unindexed).collect(), ..Self::default() };
        changes.compare(old, new, "", inferred);
        for old in old.iter().filter(|old| frozen.contains(&old.name)) {
            let same_folders = |new: &Field| {
                // A folder's name shows the hours of a Date64, and not of a date.
                let same_text = carries_over(old, &new.kind) && !old.kind.contains("Date64");
                (&new.name, &new.xpath) == (&old.name, &old.xpath)
                    && (new.kind == old.kind || new.kind == "string" || same_text)
            };
            if !new.iter().any(same_folders) {
                changes.impossible.push(format!("the partition column {} changes", old.name));
            }
        }
        if old != new && changes.possible.is_empty() && changes.impossible.is_empty() {
            changes.possible.push("the fields come in another order".to_owned());
        }
        changes
    }

    fn compare(&mut self, old: &[Field], new: &[Field], above: &str, inferred: bool) {
        let mut left: HashMap<_, _> = old.iter().map(|field| (&*field.xpath, field)).collect();
        let has_offsets =
            |field: &Field| old.iter().any(|other| roles::timestamp_of(&other.xpath) == Some(&field.xpath));
        for new in new {
            let path = format!("{above}{}", new.name);
            let Some(old) = left.remove(&*new.xpath) else {
                self.possible.push(format!("{path} is new"));
                continue;
            };
            if old.name != new.name {
                self.possible.push(format!("{above}{} is renamed {}", old.name, new.name));
            }
            if new.nullable_key && !old.nullable_key {
                self.possible.push(format!("{path} becomes nullable"));
            }
            if old.extension != new.extension {
                let extension = new.extension.as_deref().unwrap_or(&new.kind);
                self.possible.push(format!("{path} becomes {extension}"));
            }
            match (old.list, new.list) {
                (false, true) if !has_offsets(old) && old.kind != "map" => {
                    self.possible.push(format!("{path} becomes a list"))
                }
                (false, true) => self.impossible.push(format!("{path} becomes a list")),
                (true, false) => self.impossible.push(format!("{path} is no longer a list")),
                _ => {}
            }
            if old.fields.is_empty() && new.kind == STRUCT {
                self.possible.push(format!("{path} becomes a struct"));
                let own = |role: &str| {
                    new.fields.iter().find(|field| field.xpath == format!("{}/{role}", new.xpath))
                };
                match own(roles::TEXT) {
                    Some(text) => self.compare_types(old, &text.kind, &path),
                    None if inferred && old.kind == "string" && own(roles::XML).is_none() => {}
                    None => self.impossible.push(format!("{path} loses its text")),
                }
            } else {
                self.compare_types(old, &new.kind, &path);
                self.compare(&old.fields, &new.fields, &format!("{path}/"), inferred);
            }
        }
        let lost = old.iter().filter(|field| left.contains_key(&*field.xpath));
        let repeats = |new: &&Field| new.list || unindexed(&new.xpath) != new.xpath;
        let lists: HashSet<_> = new.iter().filter(repeats).map(|new| unindexed(&new.xpath)).collect();
        self.impossible.extend(lost.map(|Field { name, xpath, .. }| {
            let mut ends = xpath.match_indices('/').map(|(end, _)| end).chain([xpath.len()]);
            let is_in_list = ends.any(|end| lists.contains(&xpath[..end]));
            let cause = if is_in_list { ", as what was flattened now repeats (see --list)" } else { "" };
            format!("{above}{name} is no longer a field{cause}")
        }));
    }

    fn compare_types(&mut self, field: &Field, new: &str, path: &str) {
        let old = &*field.kind;
        let decimal = |kind: &str| kind.starts_with("decimal");
        // An integer or a date is written one way only; the text of a fraction, boolean or timestamp is not kept.
        let exact = match new {
            _ if old == new => return,
            _ if carries_over(field, new) => true,
            "string" if self.respelled.contains(&unindexed(&field.xpath)) => false,
            "string" => matches!(old, "int64" | "date"),
            _ => (new == "double" || decimal(new)) && (old == "int64" || decimal(old)),
        };
        if exact { &mut self.possible } else { &mut self.impossible }
            .push(format!("{path} goes from {old} to {new}"));
    }
}
