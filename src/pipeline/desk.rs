//! Sorts the row groups of all tables into drafts, and has spilled rows encoded when they are due.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::drafts::{Draft, Drafts, Metadata};
use super::spill::{MOST_SPILLS, Spill, windows};
use super::spread::{Encoded, Outputs, Spread};
use super::workers::Workers;
use super::{Control, Run};
use crate::error::Result;
use crate::shape::partition::Partition;
use crate::write::RowGroup;

/// Thousands of child tables take turns with the last of these.
const MOST_OPEN: usize = 100;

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
