//! How one table's rows are spread over child tables, partitions and row groups.

use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::groups::cut;
use super::rows::Recipe;
use super::spill::{Spill, Window};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::schema::Change;
use crate::shape::normalize::{Branch, Starts, normalize};
use crate::shape::partition::{self, Partition, Partitioned, Split};
use crate::table::Batch;
use crate::write::{Layout, RowGroup, WriteSettings};

#[derive(Clone)]
pub struct Spread {
    pub normalize: bool,
    /// Only the records' table is partitioned.
    pub partition_by: Vec<String>,
    /// `None` for a single file.
    pub max_file_size: Option<u64>,
    pub rows_per_row_group: usize,
    pub write: WriteSettings,
    pub limits: Limits,
}

/// The tables that a recipe's rows are written as, by [`Branch::list`].
pub type Outputs = IndexMap<String, Output>;

pub struct Output {
    pub parent: Option<String>,
    pub suffix: String,
    pub layout: Arc<Layout>,
}

/// A row group, and where it belongs.
pub struct Encoded {
    /// Its index among the [`Outputs`].
    pub output: usize,
    pub partition: Partition,
    pub row_group: RowGroup,
}

impl Spread {
    fn branches(&self, batch: Batch, starts: &Starts) -> Vec<Branch> {
        if self.normalize { normalize(batch, starts) } else { vec![Branch::whole(batch)] }
    }

    pub fn outputs(&self, recipe: &Recipe) -> Result<Outputs> {
        partition::check(&recipe.template, &self.partition_by)?;
        let mut outputs = Outputs::new();
        for Branch { list, parent, suffix, batch } in
            self.branches(recipe.template.clone(), &Starts::default())
        {
            let batch = if parent.is_none() { partition::without(batch, &self.partition_by) } else { batch };
            if batch.columns.is_empty() {
                return Err(Error::usage("no column is left to write beside the partition columns")
                    .advise("partition by fewer columns, or add one, as with --with row"));
            }
            let layout = Layout::new(batch, &self.write)?.into();
            if outputs.insert(list.clone(), Output { parent, suffix, layout }).is_some() {
                return Err(Error::usage(format!("two columns hold the list {list}"))
                    .advise("leave one out with --drop"));
            }
        }
        Ok(outputs)
    }

    /// If rows that were written with `recipe` must be read again to suit a `later` one, a field that is to blame.
    pub fn needs_source<'a>(&self, recipe: &'a Recipe, later: &Recipe) -> Option<&'a str> {
        match recipe.change_to(later) {
            (Change::NeedsSource, "") => Some("the record"),
            (Change::NeedsSource, field) => Some(field),
            _ if partition::is_stable(&recipe.template, &later.template, &self.partition_by) => None,
            _ => Some("a partition column"),
        }
    }

    /// The row groups of consecutive batches, each with the counts before it. Scattered rows go to any `folder` instead.
    pub fn encode(
        &self,
        batches: Vec<(Batch, Starts)>,
        recipe: &Recipe,
        outputs: &Outputs,
        folder: Option<&Path>,
    ) -> Result<(Vec<Encoded>, Option<Spill>)> {
        let branches: Vec<_> =
            batches.into_par_iter().map(|(batch, starts)| self.branches(batch, &starts)).collect();
        let mut tables = vec![Vec::new(); outputs.len()];
        for branches in branches {
            tables.iter_mut().zip(branches).for_each(|(batches, branch)| batches.push(branch.batch));
        }
        let (mut partitioned, mut spill) = (Vec::new(), None);
        for (output, batches) in tables.into_iter().enumerate() {
            partitioned.push(if output == 0 && !self.partition_by.is_empty() {
                let split = Split::new(batches, &self.partition_by, recipe.only_kind(), self.limits)?;
                if let Some(folder) = folder.filter(|_| split.is_scattered()) {
                    spill =
                        Some(Spill::write(split, folder).map_err(|error| error.in_file(folder.display()))?);
                    Vec::new()
                } else {
                    split.partitioned()?
                }
            } else {
                vec![(Partition::default(), batches)]
            });
        }
        Ok((self.encode_each(partitioned, outputs)?, spill))
    }

    /// The row groups of rows that were spilled.
    pub fn encode_window(&self, window: &Window, outputs: &Outputs) -> Result<Vec<Encoded>> {
        self.encode_each(vec![window.read(&outputs[0].layout.template)?], outputs)
    }

    /// `partitioned` has the rows of the first outputs.
    fn encode_each(&self, partitioned: Vec<Partitioned>, outputs: &Outputs) -> Result<Vec<Encoded>> {
        let mut tasks = Vec::new();
        for (output, partitions) in partitioned.into_iter().enumerate() {
            let mut layout = outputs[output].layout.clone();
            if partitions.len() > 1 {
                layout = layout.judged_by(partitions.iter().flat_map(|(_, batches)| batches)).into();
            }
            for (partition, batches) in partitions {
                let row_groups = cut(batches, self.rows_per_row_group).into_iter();
                tasks.extend(row_groups.map(|batches| (output, layout.clone(), partition.clone(), batches)));
            }
        }
        let encode = |(output, layout, partition, batches): (usize, Arc<Layout>, Partition, Vec<Batch>)| {
            let row_groups = self.encode_within_size(&layout, &batches)?.into_iter();
            Ok(row_groups
                .map(|row_group| Encoded { output, partition: partition.clone(), row_group })
                .collect())
        };
        let encoded: Vec<Vec<_>> = tasks.into_par_iter().map(encode).collect::<Result<_>>()?;
        Ok(encoded.into_iter().flatten().collect())
    }

    /// One row group, or several if one would not fit in a file.
    pub fn encode_within_size(&self, layout: &Layout, batches: &[Batch]) -> Result<Vec<RowGroup>> {
        let (row_group, rows) =
            (RowGroup::encode(layout, batches)?, batches.iter().map(|batch| batch.rows).sum());
        let room = match self.max_file_size {
            // Where the footer alone nearly fills a file, the size cannot be kept.
            Some(most) => {
                most.saturating_sub(layout.footer_size() + row_group.footer_size()).max(most / 4).max(1)
            }
            None => u64::MAX,
        };
        if row_group.size() <= room || rows == 1 {
            return Ok(vec![row_group]);
        }
        let pieces = (row_group.size() + row_group.size() / 8).div_ceil(room) as usize;
        let pieces = cut(batches.to_vec(), usize::div_ceil(rows, pieces)).into_par_iter();
        let encoded: Vec<_> =
            pieces.map(|batches| self.encode_within_size(layout, &batches)).collect::<Result<_>>()?;
        Ok(encoded.into_iter().flatten().collect())
    }
}

impl Recipe {
    /// The name of all records, if they have the same one.
    fn only_kind(&self) -> Option<&str> {
        self.plan.first_kind().filter(|_| self.plan.element.is_none())
    }
}
