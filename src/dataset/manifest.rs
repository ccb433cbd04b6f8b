//! The manifest: what a dataset holds, and what it was made from.
//!
//! These types are the file format, which docs/datasets.md describes. A change that an older reader
//! would misread needs a new [`VERSION`].

use std::collections::BTreeMap;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use super::found::Found;
use super::inputs::Loaded;
use super::names::{join, part};
use super::schema::Field;
use crate::error::{Error, Result};
use crate::input::Source;

pub const VERSION: u64 = 1;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Manifest {
    pub version: u64,
    /// Differs after each load.
    pub commit: String,
    /// Those of the loads before, the latest first. A run whose answer was lost finds its own here.
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_commits: Vec<String>,
    /// It holds only the first rows of its inputs.
    #[serde(skip_serializing_if = "is_default")]
    pub limited: bool,
    pub tables: Vec<Table>,
    pub inputs: Vec<Loaded>,
    /// The rest describes the dataset as it is once this has been done.
    #[serde(skip_serializing_if = "is_default")]
    pub pending: Pending,
}

/// The rows of one record path.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Table {
    /// As given with `--table`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The root of the documents that it is for, if its record was found unaided.
    #[serde(default, skip_serializing_if = "is_default")]
    pub root: Option<String>,
    pub record: String,
    pub rows: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub normalize: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub partition_by: Vec<String>,
    /// The records' folder, and then those of any child tables.
    pub folders: Vec<Folder>,
    /// With its lists and partition columns.
    pub schema: Vec<Field>,
    /// The last `_id` of the records and of each field, by XPath.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keys: BTreeMap<String, u64>,
    pub found: Found,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Folder {
    /// Empty for the dataset's own.
    pub path: String,
    /// The XPath of the list that it holds; empty for the records.
    #[serde(default, skip_serializing_if = "is_default")]
    pub list: String,
    /// What stands before the `=` at each level of partitions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub levels: Vec<String>,
    /// How many parts each partition has; the only one is empty if there are no levels.
    pub parts: BTreeMap<String, u32>,
}

/// Paths are relative to the dataset. Doing any of it twice does no harm.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Pending {
    /// A staged file's name, and the part that it becomes.
    pub publish: Vec<(String, String)>,
    pub remove: Vec<String>,
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Folder {
    pub fn files(&self) -> impl Iterator<Item = String> {
        let files = |(partition, &count): (&String, &u32)| {
            let folder = join(&self.path, partition);
            (0..count).map(move |number| join(&folder, &part(number)))
        };
        self.parts.iter().flat_map(files)
    }

    /// The path for one more part of `partition`.
    pub fn add(&mut self, partition: &str) -> String {
        let count = self.parts.entry(partition.to_owned()).or_default();
        *count += 1;
        join(&join(&self.path, partition), &part(*count - 1))
    }
}

impl Table {
    pub fn files(&self) -> impl Iterator<Item = String> {
        self.folders.iter().flat_map(Folder::files)
    }
}

impl Manifest {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::data(format!("the manifest is damaged: {cause}"))
                .advise("restore it from a backup, or load the inputs into a new folder")
        };
        let Versioned { version } = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
        if version > VERSION {
            let cause = format!(
                "the manifest has version {version}, but this xml2parquet reads up to version {VERSION}"
            );
            return Err(Error::data(cause).advise("upgrade xml2parquet"));
        }
        let manifest: Self = serde_json::from_slice(bytes).map_err(|error| damaged(&error))?;
        if manifest
            .tables
            .iter()
            .any(|table| table.folders.first().is_none_or(|folder| !folder.list.is_empty()))
        {
            return Err(damaged(&"a table has no folder for its records"));
        }
        match manifest.stray_path() {
            Some(path) => Err(damaged(&format!("`{path}` is no part of the dataset"))),
            None => Ok(manifest),
        }
    }

    pub fn follow_with(&mut self, commit: String) {
        const REMEMBERED: usize = 8;
        let last = std::mem::replace(&mut self.commit, commit);
        self.earlier_commits.splice(0..0, Some(last).filter(|last| !last.is_empty()));
        self.earlier_commits.truncate(REMEMBERED);
    }

    /// The names of those `sources` that were loaded, but not read for the table that is named `table`.
    pub fn loaded_without(&self, table: &str, sources: &[Source]) -> Vec<String> {
        let is_new = self.tables.iter().all(|known| known.name.as_deref() != Some(table));
        let omits = |input: &&Loaded| !input.tables.is_empty() && input.tables.iter().all(|own| own != table);
        let ids: HashSet<_> =
            self.inputs.iter().filter(|input| is_new || omits(input)).map(|input| &input.id).collect();
        let lacking = sources
            .iter()
            .filter(|source| !ids.is_empty() && source.id().is_some_and(|id| ids.contains(&id)));
        lacking.map(|source| source.name.clone()).collect()
    }

    /// A path that we would not have written. Files are replaced and removed by these paths.
    fn stray_path(&self) -> Option<&str> {
        let leaves = |path: &&str| {
            !path.is_empty()
                && path.split('/').any(|name| matches!(name, "" | "." | "..") || name.contains(['\\', ':']))
        };
        let is_no_part = |path: &&str| {
            let name = path.rsplit('/').next().unwrap_or_default();
            leaves(path) || !(name.starts_with("part-") && name.ends_with(".parquet"))
        };
        let folders = self.tables.iter().flat_map(|table| &table.folders);
        let folders = folders.flat_map(|folder| folder.parts.keys().chain([&folder.path]));
        let Pending { publish, remove } = &self.pending;
        let mut parts = publish.iter().map(|(_, part)| part).chain(remove).map(String::as_str);
        folders
            .chain(publish.iter().map(|(staged, _)| staged))
            .map(String::as_str)
            .find(leaves)
            .or_else(|| parts.find(is_no_part))
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        Ok((serde_json::to_string(self).map_err(Error::io)? + "\n").into_bytes())
    }
}
