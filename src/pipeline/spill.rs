//! Rows that are scattered over many partitions wait on the disk, so that several groups share their row groups.
//!
//! A row group of a few rows costs far more to encode, copy and describe than its values do.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::{BufReader, BufWriter, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use foldhash::quality::FixedState;
use rayon::prelude::*;
use tempfile::TempPath;

use crate::error::Result;
use crate::shape::partition::{Partition, Partitioned, Runs, Split};
use crate::table::Batch;

/// So many spills are merged at most. Each has as many buckets, so one bucket of all is about as large as a group.
pub const MOST_SPILLS: usize = 32;

/// The rows of one group, sorted by partition.
pub struct Spill {
    file: TempPath,
    size: u64,
    buckets: Vec<Bucket>,
}

/// The partitions that have the same [`bucket_of`].
struct Bucket {
    bytes: Range<u64>,
    partitions: Runs<Partition>,
}

/// The buckets of some spills that are read together.
pub struct Window<'a>(Vec<(&'a Path, &'a Bucket)>);

fn bucket_of(partition: &Partition) -> usize {
    (FixedState::default().hash_one(partition) % MOST_SPILLS as u64) as usize
}

impl Spill {
    pub fn write(split: Split, folder: &Path) -> Result<Self> {
        let (sorted, partitions) = split.sorted_by(bucket_of)?;
        let (file, path) = tempfile::NamedTempFile::new_in(folder)?.into_parts();
        let (mut file, mut size, mut buckets) = (BufWriter::new(file), 0, Vec::new());
        buckets.resize_with(MOST_SPILLS, || Bucket { bytes: 0..0, partitions: Vec::new() });
        for own in partitions.chunk_by(|a, b| bucket_of(&a.0) == bucket_of(&b.0)) {
            let (first, start) = (own[0].1.start, size);
            sorted.slice(first..own[own.len() - 1].1.end).pack(&mut file)?;
            size = file.stream_position()?;
            let partitions =
                own.iter().map(|(partition, rows)| (partition.clone(), rows.start - first..rows.end - first));
            buckets[bucket_of(&own[0].0)] = Bucket { bytes: start..size, partitions: partitions.collect() };
        }
        file.into_inner().map_err(|failure| failure.into_error())?;
        Ok(Self { file: path, size, buckets })
    }

    pub fn partitions(&mut self) -> impl Iterator<Item = &mut Partition> {
        self.buckets.iter_mut().flat_map(|bucket| &mut bucket.partitions).map(|(partition, _)| partition)
    }
}

/// All of `spills`, with each partition's rows in order. No window is larger than a spill, however uneven the buckets.
pub fn windows(spills: &[Spill]) -> Vec<Window<'_>> {
    let (most, mut windows) = (spills.iter().map(|spill| spill.size).max().unwrap_or(0), Vec::new());
    for index in 0..MOST_SPILLS {
        let mut room = 0;
        for spill in spills.iter().filter(|spill| !spill.buckets[index].partitions.is_empty()) {
            let bucket = &spill.buckets[index];
            let size = bucket.bytes.end - bucket.bytes.start;
            if size > room {
                windows.push(Window(Vec::new()));
                room = most;
            }
            room -= size;
            windows.last_mut().into_iter().for_each(|window| window.0.push((&spill.file, bucket)));
        }
    }
    windows
}

impl Window<'_> {
    /// The rows have the columns of `template`.
    pub fn read(&self, template: &Batch) -> Result<Partitioned> {
        let read = |(path, Bucket { bytes, partitions }): &(&Path, &Bucket)| {
            let mut file = File::open(path)?;
            file.seek(SeekFrom::Start(bytes.start))?;
            template.unpack(partitions[partitions.len() - 1].1.end, BufReader::new(file))
        };
        let batches = self.0.par_iter().map(read).collect::<Result<_>>()?;
        Split::from_runs(batches, self.0.iter().flat_map(|(_, bucket)| &bucket.partitions)).partitioned()
    }
}
