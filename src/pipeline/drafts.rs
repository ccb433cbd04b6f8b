//! Temporary Parquet files, which take row groups in order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::TempPath;

use crate::error::Result;
use crate::shape::partition::Partition;
use crate::write::{Layout, ParquetFile, RowGroup};

/// A file's footer is held in memory, so a part of a dataset has no more column chunks than this.
pub const MOST_CHUNKS: usize = 100_000;
/// Parquet numbers them with 16 bits.
const MOST_ROW_GROUPS: usize = 30_000;

/// What a file says about where its rows came from.
pub type Metadata = Arc<[(String, String)]>;

/// A finished file under a temporary name. Its row groups may be of many partitions.
pub struct Draft {
    pub file: TempPath,
    pub rows: u64,
    /// One for each row group.
    pub partitions: Vec<Partition>,
}

/// Writes row groups of one layout into as many drafts as it takes.
pub struct Drafts {
    folder: PathBuf,
    pub layout: Arc<Layout>,
    pub metadata: Metadata,
    max_file_size: Option<u64>,
    open: Option<(ParquetFile, Vec<Partition>)>,
    closed: Vec<Draft>,
}

impl Drafts {
    pub fn new(folder: &Path, layout: &Arc<Layout>, metadata: &Metadata, max_file_size: Option<u64>) -> Self {
        let (folder, layout, metadata) = (folder.to_owned(), layout.clone(), metadata.clone());
        Self { folder, layout, metadata, max_file_size, open: None, closed: Vec::new() }
    }

    pub fn append(&mut self, row_group: RowGroup, partition: Partition) -> Result<()> {
        if let (Some(most), Some((file, partitions))) = (self.max_file_size, &self.open)
            && (file.size() + row_group.size() + row_group.footer_size() > most
                || partitions.len() >= MOST_ROW_GROUPS.min(MOST_CHUNKS / row_group.chunks.len()))
        {
            self.close()?;
        }
        let (file, partitions) = self.open()?;
        partitions.push(partition);
        file.append(row_group)
    }

    /// Starts a draft, unless one is open.
    pub fn open(&mut self) -> Result<&mut (ParquetFile, Vec<Partition>)> {
        let open = match self.open.take() {
            Some(open) => open,
            None => (ParquetFile::create(&self.folder, self.layout.clone())?, Vec::new()),
        };
        Ok(self.open.insert(open))
    }

    fn close(&mut self) -> Result<()> {
        if let Some((file, partitions)) = self.open.take() {
            self.closed.push(Draft { rows: file.rows, file: file.finish(&self.metadata)?, partitions });
        }
        Ok(())
    }

    /// Adds a draft that is finished already.
    pub fn adopt(&mut self, draft: Draft) -> Result<()> {
        self.close().map(|()| self.closed.push(draft))
    }

    pub fn finish(mut self) -> Result<Vec<Draft>> {
        self.close().map(|()| self.closed)
    }
}
