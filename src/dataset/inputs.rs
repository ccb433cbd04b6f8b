//! Tells the inputs that a dataset holds from new and changed ones.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::time::UNIX_EPOCH;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::input::Source;
use crate::store::same_tag;

/// An input whose rows are in the dataset.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Loaded {
    /// Its canonical path, or its URL.
    pub id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    size: Option<u64>,
    /// Microseconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    modified: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    etag: Option<String>,
    /// Of a local file's bytes, so that a new copy is not taken for a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crc32: Option<u32>,
    pub rows: u64,
    /// The rest of it could not be fetched, and was skipped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
    /// The named tables that it was read for. If it is empty, that is not known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) tables: Vec<String>,
}

/// What a dataset knows of an input.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    New,
    /// It is a stream, so a later run cannot know it again.
    Nameless,
    Loaded,
    Changed,
    Partial,
}

fn checksum(path: &Path) -> Result<u32> {
    let read = || {
        let mut summed = flate2::CrcWriter::new(io::sink());
        io::copy(&mut BufReader::with_capacity(256 << 10, File::open(path)?), &mut summed)?;
        Ok(summed.crc().sum())
    };
    read().map_err(|error: io::Error| Error::io(error).in_file(path.display()))
}

fn modified(source: &Source) -> Option<u64> {
    Some(source.modified?.duration_since(UNIX_EPOCH).ok()?.as_micros() as u64)
}

impl Loaded {
    /// `None` for a stream. Without `summed`, the file is not read.
    pub fn new(
        source: &Source,
        rows: u64,
        tables: &[String],
        partial: bool,
        summed: bool,
    ) -> Result<Option<Self>> {
        let Some(id) = source.id() else { return Ok(None) };
        let path = source.path.as_deref().filter(|_| summed);
        // A file that has changed since it was read must not be vouched for.
        let untouched = |path: &Path| path.metadata().is_ok_and(|now| now.modified().ok() == source.modified);
        let crc32 = path.map(checksum).transpose()?.filter(|_| path.is_some_and(untouched));
        Ok(Some(Self {
            id,
            size: source.size,
            modified: modified(source),
            etag: source.etag.clone(),
            crc32,
            rows,
            partial,
            tables: tables.to_vec(),
        }))
    }

    /// Whether `source` is what was loaded under this name.
    pub fn is_unchanged(&self, source: &Source) -> Result<bool> {
        let stamped = match (&self.etag, &source.etag) {
            (Some(loaded), Some(now)) => same_tag(loaded, now),
            _ => self.modified == modified(source),
        };
        Ok((stamped && self.size == source.size) || self.has_bytes_of(source)?)
    }

    fn has_bytes_of(&self, source: &Source) -> Result<bool> {
        match (self.crc32, &source.path) {
            (Some(crc32), Some(path)) if self.size == source.size => Ok(checksum(path)? == crc32),
            _ => Ok(false),
        }
    }
}

/// The standing of each of `sources`. One that is named twice is loaded the second time.
pub fn standings(loaded: &[Loaded], sources: &[Source]) -> Result<Vec<Standing>> {
    let by_id: HashMap<_, _> = loaded.iter().map(|input| (&*input.id, input)).collect();
    let mut namesakes = HashMap::<_, Vec<_>>::default();
    loaded.iter().for_each(|input| {
        namesakes.entry((Path::new(&input.id).file_name(), input.size)).or_default().push(input)
    });
    let mut named = HashSet::default();
    let standing = |source: &Source| {
        let Some(id) = source.id() else { return Ok(Standing::Nameless) };
        if let Some(input) = by_id.get(&*id) {
            match input.is_unchanged(source)? {
                _ if input.partial => return Ok(Standing::Partial),
                true => return Ok(Standing::Loaded),
                false if input.rows > 0 => return Ok(Standing::Changed),
                // It gave no rows that could be doubled.
                false => {}
            }
        }
        // The same file in another folder, when the old one is gone, has been moved.
        let namesakes = namesakes.get(&(Path::new(&id).file_name(), source.size)).into_iter().flatten();
        let moved: Vec<_> = namesakes
            .filter(|input| !Path::new(&input.id).exists())
            .filter_map(|input| input.crc32)
            .collect();
        let path = source.path.as_deref().filter(|_| !moved.is_empty());
        let is_moved = path.map(checksum).transpose()?.is_some_and(|crc32| moved.contains(&crc32));
        Ok(if !is_moved && named.insert(id) { Standing::New } else { Standing::Loaded })
    };
    sources.iter().map(standing).collect()
}
