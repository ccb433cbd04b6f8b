//! Lets a load that was killed go on after the last input that it finished.
//!
//! Nothing is published before the whole load is known to fit, so this keeps the drafts instead. Only the
//! same version of the program reads a checkpoint, and one that does not fit is simply not used.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::Run;
use super::drafts::Draft;
use super::load::{Load, stage};
use super::notes::some_of;
use super::pass::Pass;
use super::tables::Selector;
use super::totals::Totals;
use super::writer::{Era, Stages};
use crate::dataset::{Dataset, Loaded};
use crate::error::{Error, Result};
use crate::files::sync_file;
use crate::options::{Options, RowGroupSize};
use crate::schema::Observed;
use crate::shape::normalize::Counts;
use crate::shape::partition::Partition;
use crate::split::Setup;

const NAME: &str = "checkpoint.json";
/// So much XML is worth a checkpoint, unless row groups are given another size.
const USUAL_GAP: u64 = 64 << 20;
/// An input that took this long is worth a checkpoint, however small it is.
const LONG: Duration = Duration::from_secs(5);

#[derive(Deserialize, Serialize)]
pub struct Checkpoint {
    /// The program's version, the manifest's commit, and the options.
    basis: String,
    inputs: Vec<Loaded>,
    tables: Vec<SavedTable>,
}

#[derive(Deserialize, Serialize)]
struct SavedTable {
    selector: Selector,
    observed: Observed,
    counts: Counts,
    eras: Vec<SavedEra>,
}

#[derive(Deserialize, Serialize)]
struct SavedEra {
    observed: Observed,
    rows: Range<u64>,
    counts: Counts,
    drafts: Vec<Vec<SavedDraft>>,
}

#[derive(Deserialize, Serialize)]
struct SavedDraft {
    name: PathBuf,
    rows: u64,
    partitions: Vec<Partition>,
}

/// Says when a checkpoint is due.
pub struct Pace {
    /// The source that was read last.
    pub source: usize,
    /// How much XML is worth one; `None` if this load cannot be taken up in the middle.
    every: Option<u64>,
    bytes: u64,
    last: Instant,
    /// What the last one took.
    cost: Duration,
    synced: HashSet<PathBuf>,
}

impl Pace {
    pub fn new(run: &Run, setup: &Setup) -> Self {
        let options = &run.job.options;
        // Rejects, surveys for XPaths and values that are filled down all run on from one input to the next.
        let independent = !setup.skip && !run.job.may_reread() && !run.job.fills_down();
        let every = match run.job.row_group_size {
            RowGroupSize::Xml(size) if options.row_group_size.is_some() || size.0 < USUAL_GAP => size.0,
            _ => USUAL_GAP,
        };
        let every = (options.append && options.roll_every.is_none() && independent).then_some(every);
        Self {
            source: 0,
            every,
            bytes: 0,
            last: Instant::now(),
            cost: Duration::ZERO,
            synced: HashSet::default(),
        }
    }

    pub fn advance(&mut self, source: usize, bytes: usize) {
        (self.source, self.bytes) = (source, self.bytes + bytes as u64);
    }

    fn is_due(&self) -> bool {
        let elapsed = self.last.elapsed();
        self.every.is_some_and(|every| self.bytes >= every || elapsed >= LONG) && elapsed >= 2 * self.cost
    }
}

fn basis(run: &Run, dataset: &Dataset) -> Result<String> {
    let options = run.job.options.clone();
    let options =
        Options { threads: None, memory: None, chunk_size: None, report: None, evolve: false, ..options };
    // Only a checksum, since inputs in a job may be URLs that hold secrets.
    let options = crc32fast::hash(&serde_json::to_vec(&options).map_err(Error::io)?);
    Ok(format!("{} {} {options}", env!("CARGO_PKG_VERSION"), dataset.manifest.commit))
}

impl Load<'_> {
    /// If it is due, saves the drafts of the first `sources`, all of whose rows the writer has.
    pub fn save_checkpoint(&mut self, sources: usize, totals: &Totals, stages: &Stages) -> Result<()> {
        let inner = (self.loaded.len() + 1..self.run.catalog.sources().len()).contains(&sources);
        if !(inner && self.pace.is_due() && self.tables.are_right(totals, true)) {
            return Ok(());
        }
        self.finish_sources(sources, totals)?;
        let Some(inputs) = self.loaded.iter().cloned().collect() else {
            self.pace.every = None;
            return Ok(());
        };
        self.writer.flush(stages)?;
        let saving = Instant::now();
        let eras = self.writer.lanes.iter().flat_map(|lane| &lane.eras);
        for draft in eras.flat_map(|era| era.drafts.iter().flatten()) {
            if self.pace.synced.insert(draft.file.to_path_buf()) {
                sync_file(&draft.file)?;
            }
        }
        let table = |(index, selector): (usize, Selector)| {
            let (lane, observed) = (&self.writer.lanes[index], totals.observed[index].clone());
            SavedTable {
                selector,
                observed,
                counts: lane.counts.clone(),
                eras: lane.eras.iter().map(SavedEra::new).collect(),
            }
        };
        let tables = self.tables.in_use(totals).into_iter().map(table).collect();
        let checkpoint = Checkpoint { basis: basis(self.run, self.dataset)?, inputs, tables };
        let draft = self.writer.folder.join("checkpoint.tmp");
        fs::write(&draft, serde_json::to_vec(&checkpoint).map_err(Error::io)?)?;
        fs::rename(draft, self.writer.folder.join(NAME))?;
        (self.pace.bytes, self.pace.last, self.pace.cost) = (0, Instant::now(), saving.elapsed());
        Ok(())
    }
}

impl SavedEra {
    fn new(era: &Era) -> Self {
        let save = |draft: &Draft| SavedDraft {
            name: draft.file.file_name().unwrap_or_default().into(),
            rows: draft.rows,
            partitions: draft.partitions.clone(),
        };
        Self {
            observed: Observed::clone(&era.stage.observed),
            rows: era.rows.clone(),
            counts: era.counts.clone(),
            drafts: era.drafts.iter().map(|drafts| drafts.iter().map(save).collect()).collect(),
        }
    }
}

impl Checkpoint {
    /// The one that a killed run has left, if this run starts with the same inputs.
    pub fn find(run: &Run, dataset: &Dataset) -> Result<Option<Self>> {
        let folder = &dataset.workshop.folder;
        let saved =
            fs::read(folder.join(NAME)).ok().and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok());
        let Some(saved) = saved else { return Ok(None) };
        let whole = |draft: &SavedDraft| {
            draft.name.file_name() == Some(draft.name.as_os_str()) && folder.join(&draft.name).is_file()
        };
        let sources = run.catalog.sources();
        let mut fits = saved.basis == basis(run, dataset)?
            && saved.inputs.len() < sources.len()
            && saved.drafts().all(whole);
        for (input, source) in saved.inputs.iter().zip(sources) {
            fits = fits && source.id().as_ref() == Some(&input.id) && input.is_unchanged(source)?;
        }
        Ok(fits.then_some(saved))
    }

    fn drafts(&self) -> impl Iterator<Item = &SavedDraft> {
        self.tables.iter().flat_map(|table| &table.eras).flat_map(|era| era.drafts.iter().flatten())
    }

    pub fn needs(&self, path: &Path) -> bool {
        path.ends_with(NAME) || self.drafts().any(|draft| path.ends_with(&draft.name))
    }

    pub fn selectors(&self) -> Vec<Selector> {
        self.tables.iter().map(|table| table.selector.clone()).collect()
    }

    /// Gives `load` the drafts, and makes `pass` start after their inputs. Both have the tables of [`Self::selectors`].
    pub fn resume(self, load: &mut Load, pass: &mut Pass) -> Result<()> {
        let folder = std::path::absolute(&load.writer.folder)?;
        for (index, table) in self.tables.into_iter().enumerate() {
            let lane = &mut load.writer.lanes[index];
            for SavedEra { observed, rows, counts, drafts } in table.eras {
                pass.totals.observed[index] = observed;
                let stage = stage(load.tables, &pass.parser.setup, &pass.totals, index)?;
                let restore = |SavedDraft { name, rows, partitions }| {
                    Ok(Draft { file: TempPath::try_from_path(folder.join(name))?, rows, partitions })
                };
                let drafts = drafts
                    .into_iter()
                    .map(|drafts| drafts.into_iter().map(restore).collect())
                    .collect::<Result<_>>()?;
                lane.grouper = lane.grouper.anew().after(rows.end);
                lane.eras.push(Era {
                    outputs: lane.spread.outputs(&stage.recipe)?.into(),
                    stage,
                    rows,
                    counts,
                    drafts,
                });
            }
            (pass.totals.observed[index], lane.counts) = (table.observed, table.counts);
            pass.totals.rows += lane.grouper.rows();
        }
        let done = &load.run.catalog.sources()[..self.inputs.len()];
        let names: Vec<_> = done.iter().map(|source| source.name.clone()).collect();
        load.report.notes.push(format!(
            "not read again, as a run that was cut short had finished them: {}",
            some_of(&names)
        ));
        pass.totals.source_rows.iter_mut().zip(&self.inputs).for_each(|(rows, input)| *rows = input.rows);
        (pass.start.source, load.pace.source) = (done.len(), done.len());
        load.loaded = self.inputs.into_iter().map(Some).collect();
        Ok(())
    }
}
