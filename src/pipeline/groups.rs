//! Gathers verified chunks into the rows that are encoded together.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::rows::Recipe;
use crate::error::Result;
use crate::options::RowGroupSize;
use crate::split::Chunk;
use crate::table::Batch;

/// However small the records, a row group has no more rows than this unless asked to.
const MOST_ROWS: usize = 1 << 20;
/// Nor do its values take more memory than this, unless its size was given.
pub const MOST_VALUES: usize = 48 << 20;
/// Row groups that are smaller than this much XML are encoded several to a task.
const TASK_SIZE: usize = 8 << 20;
const LONGEST_IDLE: usize = 32 << 20;

/// Some rows of a chunk.
#[derive(Clone)]
struct Share {
    chunk: Arc<Chunk>,
    /// The table's rows before the chunk.
    rows_before: u64,
    rows: Range<usize>,
}

/// Consecutive rows, which make one row group or several small ones.
pub struct Group {
    shares: Vec<Share>,
    /// Among all of the table's rows.
    pub rows: Range<u64>,
}

pub struct Grouper {
    size: RowGroupSize,
    most_values: usize,
    table: usize,
    waiting: VecDeque<Share>,
    waiting_bytes: usize,
    waiting_values: usize,
    /// The XML that has passed since the table's last row.
    idle_bytes: usize,
    /// The rows that are waiting, among all of the table's.
    rows: Range<u64>,
}

impl Grouper {
    pub fn new(size: RowGroupSize, most_values: usize, table: usize) -> Self {
        let waiting = VecDeque::new();
        Self {
            size,
            most_values,
            table,
            waiting,
            waiting_bytes: 0,
            waiting_values: 0,
            idle_bytes: 0,
            rows: 0..0,
        }
    }

    /// For reading the table again.
    pub fn anew(&self) -> Self {
        Self::new(self.size, self.most_values, self.table)
    }

    /// How many rows the table has had.
    pub fn rows(&self) -> u64 {
        self.rows.end
    }

    /// For a table whose first `rows` are written elsewhere.
    pub fn after(self, rows: u64) -> Self {
        Self { rows: rows..rows, ..self }
    }

    pub fn is_waiting(&self) -> bool {
        !self.rows.is_empty()
    }

    /// Gives a group once there are enough rows.
    pub fn push(&mut self, chunk: Arc<Chunk>) -> Option<Group> {
        let rows = chunk.shreds[self.table].rows();
        if rows == 0 {
            // The last rows of one table are not held while the input goes on to another.
            self.idle_bytes += chunk.size();
            return (self.idle_bytes >= LONGEST_IDLE && chunk.shreds.len() > 1)
                .then(|| self.flush())
                .flatten();
        }
        self.idle_bytes = 0;
        self.waiting_bytes += chunk.size() + chunk.carried_size(self.table);
        self.waiting_values += chunk.shreds[self.table].root.size() + chunk.carried_size(self.table);
        self.waiting.push_back(Share { chunk, rows_before: self.rows.end, rows: 0..rows });
        self.rows.end += rows as u64;
        let waiting = (self.rows.end - self.rows.start) as usize;
        let is_full = waiting >= MOST_ROWS || self.waiting_values >= self.most_values;
        match self.size {
            RowGroupSize::Xml(size) if self.waiting_bytes as u64 >= size.0 || is_full => self.flush(),
            RowGroupSize::Rows(each) if waiting as u64 >= each && self.waiting_bytes >= TASK_SIZE => {
                Some(self.take(waiting - waiting % each as usize))
            }
            _ => None,
        }
    }

    /// Whatever rows are waiting.
    pub fn flush(&mut self) -> Option<Group> {
        (!self.rows.is_empty()).then(|| self.take((self.rows.end - self.rows.start) as usize))
    }

    fn take(&mut self, count: usize) -> Group {
        let (mut shares, mut missing) = (Vec::new(), count);
        while missing > 0
            && let Some(mut share) = self.waiting.pop_front()
        {
            if share.rows.len() > missing {
                self.waiting
                    .push_front(Share { rows: share.rows.start + missing..share.rows.end, ..share.clone() });
                share.rows.end = share.rows.start + missing;
            }
            missing -= share.rows.len();
            shares.push(share);
        }
        (self.waiting_bytes, self.waiting_values) = (0, 0);
        self.rows.start += count as u64;
        Group { shares, rows: self.rows.start - count as u64..self.rows.start }
    }
}

impl Group {
    /// Only its rows that are among `wanted`.
    pub fn within(mut self, wanted: &Range<u64>) -> Option<Self> {
        self.shares.retain_mut(|share| {
            let local = |row: u64| {
                (row.saturating_sub(share.rows_before) as usize).clamp(share.rows.start, share.rows.end)
            };
            share.rows = local(wanted.start)..local(wanted.end);
            !share.rows.is_empty()
        });
        self.rows = self.rows.start.max(wanted.start)..self.rows.end.min(wanted.end);
        (!self.shares.is_empty()).then_some(self)
    }

    pub fn build(self, recipe: &Recipe) -> Result<Vec<Batch>> {
        let build = |share: Share| recipe.build_some(&share.chunk, share.rows_before, share.rows);
        self.shares.into_par_iter().map(build).collect()
    }
}

/// The rows of `batches`, `each` at a time.
pub fn cut(mut batches: Vec<Batch>, each: usize) -> Vec<Vec<Batch>> {
    batches.retain(|batch| batch.rows > 0);
    if (1..=each).contains(&batches.iter().map(|batch| batch.rows).sum()) {
        return vec![batches];
    }
    let (mut row_groups, mut room) = (Vec::<Vec<Batch>>::new(), 0);
    for batch in batches {
        let mut start = 0;
        while start < batch.rows {
            if room == 0 {
                row_groups.push(Vec::new());
                room = each;
            }
            let end = batch.rows.min(start.saturating_add(room));
            row_groups.last_mut().into_iter().for_each(|batches| batches.push(batch.slice(start..end)));
            (room, start) = (room - (end - start), end);
        }
    }
    row_groups
}
