//! The ways in which a job file or a Python call may spell an option that repeats.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::Empty;

/// Splits what was given to `flag`, which has a `form` such as `KEY=VALUE`.
pub(crate) fn pair<'a>(flag: &str, form: &str, given: &'a str) -> crate::Result<(&'a str, &'a str)> {
    given.split_once('=').ok_or_else(|| crate::Error::usage(format!("--{flag} takes {form}, not `{given}`")))
}

/// One string, a list of strings, or a table that stands for its `KEY=VALUE` pairs.
pub(super) fn pairs<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<String>, D::Error> {
    let text = |value: Value| match value {
        Value::String(text) => Ok(text),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        other => Err(D::Error::custom(format!("expected a string, found {other}"))),
    };
    match Value::deserialize(source)? {
        Value::Array(items) => items.into_iter().map(text).collect(),
        Value::Object(table) => {
            table.into_iter().map(|(key, value)| Ok(format!("{key}={}", text(value)?))).collect()
        }
        one => Ok(vec![text(one)?]),
    }
}

/// A list, or one string with commas.
pub(super) fn words<'de, D: Deserializer<'de>, T: DeserializeOwned>(source: D) -> Result<Vec<T>, D::Error> {
    split(Value::deserialize(source)?).map_err(D::Error::custom)
}

/// As [`words`], with `true` for all.
pub(super) fn empties<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Empty>, D::Error> {
    match Value::deserialize(source)? {
        Value::Bool(true) => Ok(vec![Empty::Inputs, Empty::Files, Empty::Matches]),
        Value::Bool(false) => Ok(Vec::new()),
        other => split(other).map_err(D::Error::custom),
    }
}

fn split<T: DeserializeOwned>(value: Value) -> serde_json::Result<Vec<T>> {
    serde_json::from_value(match value {
        Value::String(text) => text.split(',').collect(),
        other => other,
    })
}
