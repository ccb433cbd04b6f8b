//! What a pass has read so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::schema::Observed;
use crate::split::Outline;
use crate::xml::departure::Departures;

/// How many skipped records, or missing DTDs, get a note.
pub const SKIPPED_SHOWN: usize = 3;

/// A distributed run adds up those of its tasks.
#[derive(Default, Serialize, Deserialize)]
pub struct Totals {
    /// One for each table.
    pub observed: Vec<Observed>,
    /// For each table, the records that a dataset's earlier loads gave it; empty if there is no dataset.
    pub earlier_records: Vec<u64>,
    pub outline: Outline,
    pub departures: Departures,
    pub rows: u64,
    pub skipped: u64,
    /// Of XML.
    pub bytes: u64,
    /// Files and archive members that were read to their end.
    pub files: u64,
    /// The name of each file's first root.
    pub roots: IndexSet<Arc<str>>,
    /// The system ids of the first few DTDs that were not found.
    pub missing_dtds: IndexSet<String>,
    /// For each of the catalog's sources.
    pub source_rows: Vec<u64>,
    /// The sources that were skipped, whole or in part, since they could not be fetched; and why.
    pub unfetched: BTreeMap<usize, Error>,
    /// The first few errors that were skipped.
    pub first_skipped: Vec<Error>,
    /// The input was read to its end.
    pub complete: bool,
}

impl Totals {
    pub fn miss_dtds<'i>(&mut self, ids: impl IntoIterator<Item = &'i String>) {
        for id in ids {
            if self.missing_dtds.len() < SKIPPED_SHOWN && !self.missing_dtds.contains(id) {
                self.missing_dtds.insert(id.clone());
            }
        }
    }

    /// Adds all but the outline of `later`, whose sources start at `first_source`.
    pub fn add(&mut self, later: Self, first_source: usize) {
        let Self {
            observed,
            earlier_records: _,
            unfetched: _,
            outline: _,
            departures,
            rows,
            skipped,
            bytes,
            files,
            roots,
            missing_dtds,
            source_rows,
            first_skipped,
            complete,
        } = later;
        self.observed.iter_mut().zip(observed).for_each(|(total, observed)| total.merge(observed));
        self.departures.add(&departures);
        self.rows += rows;
        self.skipped += skipped;
        self.bytes += bytes;
        self.files += files;
        self.roots.extend(roots);
        self.miss_dtds(&missing_dtds);
        self.source_rows[first_source..].iter_mut().zip(source_rows).for_each(|(total, rows)| *total += rows);
        self.first_skipped.extend(first_skipped);
        self.first_skipped.truncate(SKIPPED_SHOWN);
        self.complete = complete;
    }
}
