//! The names of a dataset's files and folders.

use crate::schema::Taken;
use crate::shape::partition::{NULL_PARTITION, escape};

pub const MANIFEST: &str = "_xml2parquet.json";
/// Holds the lock and all that is not published yet. Readers pass over hidden folders.
pub const WORK: &str = ".xml2parquet";

pub fn part(number: u32) -> String {
    format!("part-{number:05}.parquet")
}

pub fn join(folder: &str, below: &str) -> String {
    let slash = if folder.is_empty() || below.is_empty() { "" } else { "/" };
    format!("{folder}{slash}{below}")
}

/// A new name for a table's folder or a level of partitions. Readers hide names that start with `_` or `.`.
pub fn visible(name: &str, taken: &mut Taken) -> String {
    const LONGEST: usize = 200;
    let name = Some(name.trim_start_matches(['_', '.'])).filter(|name| !name.is_empty()).unwrap_or("table");
    taken.unique(&name[..name.floor_char_boundary(LONGEST)])
}

/// The folders of a partition, as in `year=2024/country=NO`.
pub fn partition(levels: &[String], values: &[Option<String>]) -> String {
    let folder = |(level, value): (&String, &Option<String>)| {
        format!("{}={}", escape(level), value.as_deref().map_or(NULL_PARTITION.to_owned(), escape))
    };
    levels.iter().zip(values).map(folder).collect::<Vec<_>>().join("/")
}
