//! A limit on the rows, and how tables share it in document order.
//!
//! A walk cannot do that alone if XPaths decide some table's rows, since those are made only after it.

use super::piece::Chunk;

/// How many more rows are wanted.
#[derive(Clone, Copy)]
pub struct Limit {
    pub rows: usize,
    /// If set, only this table's rows count.
    pub table: Option<usize>,
}

impl Limit {
    pub fn counts(self, table: usize) -> bool {
        self.table.is_none_or(|only| only == table)
    }
}

/// The first rows of a chunk.
pub struct Shares {
    /// By table.
    rows: Vec<usize>,
    /// The start and the table of the last.
    last: (usize, usize),
}

impl Shares {
    /// `None` if `chunk` has fewer rows than `limit`.
    pub fn of(chunk: &Chunk, limit: usize) -> Option<Self> {
        let mut places = Vec::new();
        for (index, part) in chunk.parts.iter().enumerate() {
            for (table, own) in part.rows.iter().enumerate() {
                places.extend(chunk.starts[table][own.clone()].iter().map(|&start| (index, start, table)));
            }
        }
        places.sort_unstable();
        let mut rows = vec![0; chunk.shreds.len()];
        places.get(..limit)?.iter().for_each(|&(.., table)| rows[table] += 1);
        let &(_, start, table) = places[..limit].last()?;
        Some(Self { rows, last: (start as usize, table) })
    }

    /// Takes each table from a `walk` that counts only that table's rows, and stops after so many.
    pub fn take(&self, mut walk: impl FnMut(usize, usize) -> Option<Chunk>) -> Option<Chunk> {
        let (start, last) = self.last;
        // A walk can stray where the first did not. Its flaw must then be seen.
        let is_short = |chunk: &Chunk, table: usize| chunk.shreds[table].rows() < self.rows[table];
        let mut chunk = walk(last, self.rows[last])?;
        if is_short(&chunk, last) {
            return Some(chunk);
        }
        for (table, &rows) in self.rows.iter().enumerate().filter(|&(table, _)| table != last) {
            let mut own = walk(table, rows)?;
            if is_short(&own, table) {
                return Some(own);
            }
            chunk.shreds[table] = own.shreds.swap_remove(table);
            chunk.starts[table] = own.starts.swap_remove(table);
            let mut parts = own.parts.iter_mut();
            for part in &mut chunk.parts {
                part.rows[table] = rows..rows;
                part.xpaths.remove(&table);
                if let Some(own) = parts.next() {
                    part.rows[table] = own.rows[table].clone();
                    part.xpaths.extend(own.xpaths.remove_entry(&table));
                }
            }
        }
        chunk.parts.last_mut()?.walked.flaws.retain(|flaw| flaw.at < start);
        Some(chunk)
    }
}
