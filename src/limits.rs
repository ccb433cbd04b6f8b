//! The bounds past which input is refused, so that time and memory stay in proportion to it.

use crate::error::{Error, Result};
use crate::options::{OnError, Options};

/// Entities may always expand one record to this many bytes.
pub const FREE_RECORD_EXPANSION: u64 = 1 << 20;
/// Entities may always expand one input by this many bytes.
pub const FREE_INPUT_EXPANSION: u64 = 64 << 20;
/// Arrow strings and Parquet pages count their bytes in 31 bits.
pub const LARGEST_CHUNK: usize = (2 << 30) - (32 << 20);
/// A record of up to this size can be skipped, however low the limit is.
const ALWAYS_SKIPPABLE: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    pub depth: usize,
    pub columns: usize,
    /// Each is a folder and a file, and has metadata that stays in memory.
    pub partitions: usize,
    pub record_size: usize,
    /// How far the end of a record is looked for. That is further if one that is too large may be skipped.
    pub search_size: usize,
    /// How many times entities may enlarge a record or an input, beyond the free allowances.
    pub expansion: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            depth: 1024,
            columns: 20_000,
            partitions: 100_000,
            record_size: 1 << 30,
            search_size: 1 << 30,
            expansion: 100,
        }
    }
}

impl Limits {
    pub fn new(options: &Options) -> Result<Self> {
        let usual = Self::default();
        let record_size = options.max_record_size.map_or(usual.record_size as u64, |size| size.0);
        if record_size > 2 << 30 {
            return Err(Error::usage(
                "--max-record-size is too large: a record can have 2016MiB, since a Parquet page holds under 2GiB",
            ));
        }
        let record_size = (record_size as usize).min(LARGEST_CHUNK);
        let skips = options.on_error == Some(OnError::Skip);
        Ok(Self {
            depth: options.max_depth.unwrap_or(usual.depth),
            columns: options.max_columns.unwrap_or(usual.columns),
            partitions: options.max_partitions.unwrap_or(usual.partitions),
            record_size,
            search_size: if skips { record_size.max(ALWAYS_SKIPPABLE) } else { record_size },
            expansion: options.max_expansion.unwrap_or(usual.expansion),
        })
    }

    /// The most distinct paths in the records. Those inside prose make no column, so there may be more.
    pub fn paths(&self) -> usize {
        self.columns.saturating_mul(25).max(100_000)
    }

    pub fn too_many_columns(&self) -> Error {
        Error::data(format!("the records need more than {} columns", self.columns)).advise(
            "choose a deeper --record, keep a part as text with --raw, or raise the limit with --max-columns",
        )
    }

    pub fn check_partitions(&self, count: usize) -> Result<()> {
        let refusal = || {
            Error::data(format!("--partition-by gives more than {} partitions", self.partitions)).advise(
                "partition by something coarser, as with --add 'month=substring(Date, 1, 7)' --partition-by month, \
                 or raise the limit with --max-partitions",
            )
        };
        (count <= self.partitions).then_some(()).ok_or_else(refusal)
    }

    pub fn overexpanded(&self) -> Error {
        Error::data(format!("entities expand the text to more than {} times its size", self.expansion))
            .advise("if that is intended, raise the limit with --max-expansion")
    }
}
