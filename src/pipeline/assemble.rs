//! From the drafts of every era to finished files: one schema in all, and one partition in each.

use std::path::Path;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::Run;
use super::drafts::{Draft, Drafts, MOST_CHUNKS};
use super::regroup::Regrouping;
use super::spread::{Outputs, Spread};
use super::writer::{Era, Stage};
use crate::error::Result;
use crate::shape::partition::{self, Partition};
use crate::write::{Stored, repair};

/// A draft of this size is a fair part, even if the next could be joined to it.
const FAIR_SIZE: u64 = 32 << 20;

/// Brings files to one table's final schema.
pub struct Assembler<'a> {
    run: &'a Run,
    folder: &'a Path,
    pub spread: &'a Spread,
    pub stage: &'a Stage,
    pub outputs: Outputs,
    /// For each name to partition by, whether the table has it.
    partitioned: Vec<bool>,
}

/// Some row groups of a draft.
struct Portion {
    draft: usize,
    row_groups: Vec<usize>,
}

/// A draft that holds rows of some output.
struct Holder<'a> {
    draft: Holding<'a>,
    /// It has the final schema.
    current: bool,
    regrouping: Option<&'a Regrouping<'a>>,
}

enum Holding<'a> {
    Owned(Draft),
    /// The draft is another output's.
    Borrowed(&'a Draft),
}

impl Holder<'_> {
    fn draft(&self) -> &Draft {
        match &self.draft {
            Holding::Owned(draft) => draft,
            Holding::Borrowed(draft) => draft,
        }
    }
}

impl<'a> Assembler<'a> {
    pub fn new(run: &'a Run, folder: &'a Path, spread: &'a Spread, stage: &'a Stage) -> Result<Self> {
        let recipe = &stage.recipe;
        let has = |name: &String| {
            partition::column(&recipe.template, name).is_some()
                || (name == partition::ELEMENT && recipe.plan.element.is_none())
        };
        let partitioned = spread.partition_by.iter().map(has).collect();
        Ok(Self { run, folder, spread, stage, outputs: spread.outputs(recipe)?, partitioned })
    }

    /// Of `items`, one for each name to partition by, those whose column the table has.
    pub fn partitioning<T: Clone>(&self, items: &[T]) -> Vec<T> {
        items.iter().zip(&self.partitioned).filter(|(_, has)| **has).map(|(item, _)| item.clone()).collect()
    }

    /// Where the files of the output for `list` are written.
    pub fn drafts(&self, list: &str, max_file_size: Option<u64>) -> Drafts {
        Drafts::new(self.folder, &self.outputs[list].layout, &self.stage.metadata, max_file_size)
    }

    /// A file with the columns of the output for `list`, and no rows.
    pub fn empty(&self, list: &str) -> Result<Draft> {
        let mut drafts = self.drafts(list, None);
        drafts.open()?;
        Ok(drafts.finish()?.swap_remove(0))
    }

    /// For each output, its files in order. The `partitions` of each hold only the columns that the table has.
    pub fn assemble(&self, mut eras: Vec<Era>) -> Result<Vec<Vec<Draft>>> {
        let regroup = |era: &Era| {
            let files = |list: &str| {
                Some(era.drafts[era.outputs.get_index_of(list)?].iter().map(|draft| &*draft.file).collect())
            };
            Regrouping::new(&self.outputs, &era.counts, files)
        };
        let regroupings: Vec<_> = eras.iter().map(regroup).collect::<Result<_>>()?;
        let mut assembled = Vec::new();
        // Children come first, since they may take rows from the drafts of their parents.
        for (list, output) in self.outputs.iter().rev() {
            let mut holders = Vec::new();
            for (Era { outputs, drafts, .. }, regrouping) in eras.iter_mut().zip(&regroupings) {
                let Some((index, home, old)) = outputs.get_full(regrouping.home_of(list)) else { continue };
                let regrouping = regrouping.moves(list).then_some(regrouping);
                let current = regrouping.is_none() && old.layout.arrow == output.layout.arrow;
                let holder = |draft| Holder { draft, current, regrouping };
                if home == list {
                    holders.extend(
                        std::mem::take(&mut drafts[index]).into_iter().map(Holding::Owned).map(holder),
                    );
                } else {
                    holders.extend(drafts[index].iter().map(Holding::Borrowed).map(holder));
                }
            }
            assembled.push(self.assemble_output(list, holders)?);
        }
        assembled.reverse();
        Ok(assembled)
    }

    fn assemble_output(&self, list: &str, holders: Vec<Holder>) -> Result<Vec<Draft>> {
        let leaves = self.outputs[list].layout.template.leaves();
        let (mut files, mut window, mut chunks) = (Vec::new(), Vec::new(), 0);
        for holder in holders {
            let more = holder.draft().partitions.len() * leaves;
            if self.spread.max_file_size.is_some() && chunks + more > 2 * MOST_CHUNKS {
                files.extend(self.deal(list, std::mem::take(&mut window))?);
                chunks = 0;
            }
            chunks += more;
            window.push(holder);
        }
        files.extend(self.deal(list, window)?);
        Ok(files)
    }

    /// Sorts the row groups of `holders` into the files of each partition.
    fn deal(&self, list: &str, holders: Vec<Holder>) -> Result<Vec<Draft>> {
        let mut partitions = IndexMap::<Partition, Vec<Portion>>::new();
        for (draft, holder) in holders.iter().enumerate() {
            for (row_group, partition) in holder.draft().partitions.iter().enumerate() {
                let partition =
                    if list.is_empty() { self.partitioning(partition).into() } else { Partition::default() };
                let portions = partitions.entry(partition).or_default();
                match portions.last_mut().filter(|portion| portion.draft == draft) {
                    Some(portion) => portion.row_groups.push(row_group),
                    None => portions.push(Portion { draft, row_groups: vec![row_group] }),
                }
            }
        }
        let (mut kept, mut stored, mut spent) = (Vec::new(), Vec::new(), Vec::new());
        let mut wholes = vec![None; holders.len()];
        for portions in partitions.values() {
            for portion in portions {
                let whole = portion.row_groups.len() == holders[portion.draft].draft().partitions.len();
                wholes[portion.draft] = whole.then_some(portions.len() == 1);
            }
        }
        for (holder, whole) in holders.into_iter().zip(wholes) {
            let keeps =
                holder.current && whole.map_or(Ok(false), |only| self.is_fair(holder.draft(), only))?;
            stored.push(
                (!keeps)
                    .then(|| Stored::open(&holder.draft().file))
                    .transpose()?
                    .map(|stored| (stored, holder.regrouping)),
            );
            kept.push(std::sync::Mutex::new(match holder.draft {
                Holding::Owned(draft) if keeps => Some(draft),
                other => {
                    spent.push(other);
                    None
                }
            }));
        }
        let write = |(partition, portions): (Partition, Vec<Portion>)| {
            let mut drafts = self.drafts(list, self.spread.max_file_size);
            for Portion { draft, row_groups } in portions {
                if let Some((stored, regrouping)) = &stored[draft] {
                    self.copy(list, stored, &row_groups, *regrouping, &mut drafts)?;
                } else if let Some(draft) = kept[draft].lock().ok().and_then(|mut draft| draft.take()) {
                    drafts.adopt(draft)?;
                }
            }
            let files = drafts.finish()?.into_iter();
            Ok(files.map(|draft| Draft { partitions: vec![partition.clone()], ..draft }).collect())
        };
        // A few at a time, since a worker that waits may start on another partition, and open its file too.
        let (mut files, mut partitions) = (Vec::new(), partitions.into_iter().peekable());
        while partitions.peek().is_some() {
            let some: Vec<_> = partitions.by_ref().take(32).collect();
            let written: Result<Vec<Vec<_>>> =
                self.run.workers.install(|| some.into_par_iter().map(write).collect());
            files.extend(written?.into_iter().flatten());
        }
        Ok(files)
    }

    /// Whether `draft` can be a file of the output as it is. It may be the `only` one of its partition.
    fn is_fair(&self, draft: &Draft, only: bool) -> Result<bool> {
        let Some(most) = self.spread.max_file_size else { return Ok(only) };
        let size = draft.file.metadata()?.len();
        Ok((size <= most || draft.partitions.len() == 1) && (only || size >= FAIR_SIZE.min(most / 2)))
    }

    /// Appends the rows for `list` that some row groups of `stored` hold.
    pub fn copy(
        &self,
        list: &str,
        stored: &Stored,
        row_groups: &[usize],
        regrouping: Option<&Regrouping>,
        drafts: &mut Drafts,
    ) -> Result<()> {
        let (layout, kind) = (drafts.layout.clone(), self.stage.recipe.plan.first_kind());
        let mut append = |row_group| {
            self.run.control.proceed()?;
            drafts.append(row_group, Partition::default())
        };
        self.run.workers.install(|| {
            let Some(regrouping) = regrouping else {
                return repair(stored, row_groups, &layout, kind, &mut append);
            };
            for &group in row_groups {
                let batches = regrouping.rows(list, stored, group)?;
                if !batches.is_empty() {
                    self.spread
                        .encode_within_size(&layout, &batches)?
                        .into_iter()
                        .try_for_each(&mut append)?;
                }
            }
            Ok(())
        })
    }
}
