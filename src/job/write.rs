//! Writes a job file for people to read and edit.

use std::fmt::Write;
use std::path::Path;

use serde_json::{Map, Value};

use super::file::{VERSION, changed};
use crate::error::Result;
use crate::options::{Options, PinnedSchema};
use crate::store::without_secrets;

/// They concern one run, not what the data means.
const PASSING: [&str; 11] = [
    "limit",
    "dry-run",
    "rejects",
    "overwrite",
    "append",
    "evolve",
    "report",
    "threads",
    "memory",
    "temp-dir",
    "chunk-size",
];

const FIELDS_HELP: &str = "\
# A path from the record, and the type of its text; or a table of
#   type, name, list, items (the most in a list), offsets, prose and xml.";

/// The job that gives `options` again, from any folder.
pub fn text(options: &Options) -> Result<String> {
    let mut options = options.clone();
    options.move_paths(&|path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
    let mut text = format!("# Use with: xml2parquet convert --job THIS_FILE INPUT...\nversion = {VERSION}\n");
    let mut abridged = false;
    options.each_path(&mut |path| {
        if let Some(shown) = path.to_str().map(without_secrets).filter(|shown| path.as_os_str() != &**shown) {
            (*path, abridged) = (shown.into(), true);
        }
    });
    if abridged {
        text += "# The user, password and query of each URL are left out. Put back those that it needs.\n";
    }
    let sections = std::mem::take(&mut options.tables);
    options.table.retain(|pair| !pair.split_once('=').is_some_and(|(name, _)| sections.contains_key(name)));
    write_options(&mut text, &options, "")?;
    for (name, section) in &sections {
        _ = writeln!(text, "\n[table.{}]", key(name));
        write_options(&mut text, section, &format!("table.{}.", key(name)))?;
    }
    Ok(text)
}

fn write_options(text: &mut String, options: &Options, within: &str) -> Result<()> {
    let mut given = changed(&Options { schema: None, ..options.clone() })?;
    given.retain(|key, _| !PASSING.contains(&&**key) && key != "input" && key != "field");
    write_entries(text, &given);
    for input in &options.input {
        _ = writeln!(text, "\n[[{within}input]]");
        write_entries(text, &changed(input)?);
    }
    for (name, settings) in &options.field {
        _ = writeln!(text, "\n[{within}field.{}]", key(name));
        write_entries(text, &changed(settings)?);
    }
    options.schema.iter().try_for_each(|schema| write_schema(text, schema, within))
}

fn write_schema(text: &mut String, schema: &PinnedSchema, within: &str) -> Result<()> {
    _ = writeln!(text, "\n[{within}schema]\nrecords = {}", inline(&schema.records.clone().into()));
    _ = writeln!(
        text,
        "# With true, paths that are not listed below are counted and left out, and are no error."
    );
    _ = writeln!(text, "ignore-unknown = {}", schema.ignore_unknown);
    for (section, pairs) in [("namespaces", &schema.namespaces), ("carried", &schema.carried)] {
        if !pairs.is_empty() {
            _ = writeln!(text, "\n[{within}schema.{section}]");
            pairs.iter().for_each(|(name, value)| _ = writeln!(text, "{} = {}", key(name), quoted(value)));
        }
    }
    _ = writeln!(text, "\n[{within}schema.fields]\n{FIELDS_HELP}");
    let width = schema.fields.keys().map(|path| quoted(path).chars().count()).max().unwrap_or(0).min(48);
    for (path, field) in &schema.fields {
        let value = match &field.kind {
            Some(kind) if *field == kind.as_str().into() => quoted(kind),
            _ => inline(&changed(field)?.into()),
        };
        _ = writeln!(text, "{:width$} = {value}", quoted(path));
    }
    Ok(())
}

fn entries(table: &Map<String, Value>) -> impl Iterator<Item = String> {
    table.iter().map(|(name, value)| format!("{} = {}", key(name), inline(value)))
}

fn write_entries(text: &mut String, table: &Map<String, Value>) {
    entries(table).for_each(|entry| _ = writeln!(text, "{entry}"));
}

fn inline(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(table) => match entries(table).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "{}".to_owned(),
            some => format!("{{ {some} }}"),
        },
        other => other.to_string(),
    }
}

/// On one line, and with nothing that a terminal would obey.
fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04X}", c as u32),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn key(name: &str) -> String {
    let bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    if bare { name.to_owned() } else { quoted(name) }
}
