//! Temporary Parquet files, which take row groups in order.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;
use tempfile::TempPath;

use super::spill::{MOST_SPILLS, Spill, windows};
use super::spread::{Encoded, Outputs, Spread};
use super::workers::Workers;
use super::{Control, Run};
use crate::error::Result;
use crate::shape::partition::Partition;
use crate::write::{Layout, ParquetFile, RowGroup};

/// A file's footer is held in memory, so a part of a dataset has no more column chunks than this.
pub const MOST_CHUNKS: usize = 100_000;
/// Parquet numbers them with 16 bits.
const MOST_ROW_GROUPS: usize = 30_000;
/// Thousands of child tables take turns with the last of these.
const MOST_OPEN: usize = 100;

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
    metadata: Metadata,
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

/// A table, one of its eras, and one of that era's outputs, by their indexes.
pub type Slot = (usize, usize, usize);

/// The row groups that one group of records gave.
pub struct Delivery {
    pub table: usize,
    pub era: usize,
    pub spread: Arc<Spread>,
    pub outputs: Arc<Outputs>,
    pub metadata: Metadata,
    pub row_groups: Vec<Encoded>,
    /// The records that are not among the row groups.
    pub spills: Vec<Spill>,
    /// No other records of the table will be published with these and the spilled ones, unless the desk has drafted some.
    pub alone: bool,
}

/// The drafts of all tables while they are written, few of which are open at a time.
pub struct Desk {
    folder: PathBuf,
    workers: Workers,
    control: Control,
    /// By table, its latest delivery with the spills of those before it.
    spilled: IndexMap<usize, Delivery>,
    open: IndexMap<Slot, Drafts>,
    finished: Vec<(Slot, Vec<Draft>)>,
    /// By table.
    partitions: HashMap<usize, HashSet<Partition>>,
}

impl Desk {
    pub fn new(run: &Run, folder: &Path) -> Self {
        Self {
            folder: folder.to_owned(),
            workers: run.workers.clone(),
            control: run.control.clone(),
            spilled: IndexMap::new(),
            open: IndexMap::new(),
            finished: Vec::new(),
            partitions: HashMap::default(),
        }
    }

    pub fn file(&mut self, mut delivery: Delivery) -> Result<()> {
        let known = self.partitions.entry(delivery.table).or_default();
        let of_records = delivery.row_groups.iter_mut().filter(|encoded| encoded.output == 0);
        let spilled = delivery.spills.iter_mut().flat_map(Spill::partitions);
        for partition in of_records.map(|encoded| &mut encoded.partition).chain(spilled) {
            // The drafts then share one copy of each.
            match known.get(partition) {
                Some(shared) => *partition = shared.clone(),
                None => _ = known.insert(partition.clone()),
            }
            delivery.spread.limits.check_partitions(known.len())?;
        }
        if let Some(earlier) = self.spilled.shift_remove(&delivery.table) {
            if earlier.era == delivery.era
                && !delivery.spills.is_empty()
                && earlier.spills.len() < MOST_SPILLS
            {
                delivery.spills.splice(0..0, earlier.spills);
            } else {
                self.merge(&earlier)?;
            }
        }
        let mut slots = self.open.keys().chain(self.finished.iter().map(|(slot, _)| slot));
        delivery.alone =
            delivery.alone && !slots.any(|&(table, _, output)| table == delivery.table && output == 0);
        self.append(std::mem::take(&mut delivery.row_groups), &delivery)?;
        self.spilled.extend((!delivery.spills.is_empty()).then_some((delivery.table, delivery)));
        Ok(())
    }

    /// Drafts the rows of its spills.
    fn merge(&mut self, delivery: &Delivery) -> Result<()> {
        let (Delivery { spread, outputs, spills, .. }, workers) = (delivery, self.workers.clone());
        let mut ready = Vec::new();
        for window in windows(spills) {
            self.control.proceed()?;
            let (append, encode) =
                (|| self.append(ready, delivery), || spread.encode_window(&window, outputs));
            let (appended, encoded) = workers.install(|| rayon::join(append, encode));
            ready = appended.and(encoded)?;
        }
        self.append(ready, delivery)
    }

    fn append(&mut self, mut row_groups: Vec<Encoded>, delivery: &Delivery) -> Result<()> {
        let &Delivery { table, era, ref spread, ref outputs, ref metadata, .. } = delivery;
        while let Some(earlier) = self.open.keys().position(|slot| slot.0 == table && slot.1 != era) {
            self.close(earlier)?;
        }
        if delivery.alone {
            let partitioned = row_groups.extract_if(.., |encoded| !encoded.partition.is_empty());
            self.finished.push(((table, era, 0), self.draft_apart(partitioned, delivery)?));
        }
        for Encoded { output, partition, row_group } in row_groups {
            if self.open.len() == MOST_OPEN && !self.open.contains_key(&(table, era, output)) {
                self.close(MOST_OPEN - 1)?;
            }
            // Partitions are sorted into files of their own later, and only those have a size to keep.
            let most = spread.max_file_size.map(|most| if partition.is_empty() { most } else { u64::MAX });
            let new = || Drafts::new(&self.folder, &outputs[output].layout, metadata, most);
            let drafts = self.open.entry((table, era, output)).or_insert_with(new);
            drafts.metadata = metadata.clone();
            drafts.append(row_group, partition)?;
        }
        Ok(())
    }

    /// Gives each partition drafts of its own, which can be published without a copy.
    fn draft_apart(
        &self,
        row_groups: impl Iterator<Item = Encoded>,
        delivery: &Delivery,
    ) -> Result<Vec<Draft>> {
        let Delivery { spread, outputs, metadata, .. } = delivery;
        let mut partitions = IndexMap::<_, Vec<_>>::new();
        row_groups
            .for_each(|encoded| partitions.entry(encoded.partition).or_default().push(encoded.row_group));
        let draft = |(partition, row_groups): (Partition, Vec<RowGroup>)| {
            self.control.proceed()?;
            let mut drafts = Drafts::new(&self.folder, &outputs[0].layout, metadata, spread.max_file_size);
            row_groups.into_iter().try_for_each(|row_group| drafts.append(row_group, partition.clone()))?;
            drafts.finish()
        };
        let partitions = Vec::from_iter(partitions).into_par_iter();
        self.workers
            .install(|| partitions.map(draft).collect::<Result<Vec<_>>>())
            .map(|drafts| drafts.into_iter().flatten().collect())
    }

    fn close(&mut self, index: usize) -> Result<()> {
        if let Some((slot, drafts)) = self.open.shift_remove_index(index) {
            self.finished.push((slot, drafts.finish()?));
        }
        Ok(())
    }

    /// Closes every draft. Those that are still open say `metadata` of their table.
    pub fn finish(mut self, metadata: &[Metadata]) -> Result<Vec<(Slot, Vec<Draft>)>> {
        std::mem::take(&mut self.spilled).into_values().try_for_each(|delivery| self.merge(&delivery))?;
        for (slot, mut drafts) in self.open {
            drafts.metadata = metadata[slot.0].clone();
            self.finished.push((slot, drafts.finish()?));
        }
        Ok(self.finished)
    }
}
