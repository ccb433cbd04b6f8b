//! The ordered writer. Rows are drafted with the schema known so far, and a new era starts when it grows.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::JoinHandle;

use crossbeam_channel::{Receiver, Sender, bounded};

use super::Run;
use super::desk::{Delivery, Desk};
use super::drafts::{Draft, Metadata};
use super::groups::{Group, Grouper, MOST_VALUES};
use super::rows::Recipe;
use super::spread::{Outputs, Spread};
use super::workers::Pending;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::options::{RowGroupSize, Size};
use crate::schema::{Change, Observed};
use crate::shape::normalize::{Counts, Starts};
use crate::split::Chunk;
use crate::threads;

/// What is known of a table at some point in the input.
#[derive(Clone)]
pub struct Stage {
    pub recipe: Arc<Recipe>,
    /// What the recipe was made from.
    pub observed: Arc<Observed>,
    pub metadata: Metadata,
}

/// Consecutive rows of a table that were written with one schema.
pub struct Era {
    /// The last, which knows most about its rows.
    pub stage: Stage,
    pub rows: Range<u64>,
    /// Before its first row.
    pub counts: Counts,
    pub outputs: Arc<Outputs>,
    /// For each of the outputs.
    pub drafts: Vec<Vec<Draft>>,
}

/// One table on its way to the drafts.
pub struct Lane {
    pub spread: Arc<Spread>,
    pub eras: Vec<Era>,
    /// Kept only for child tables.
    pub counts: Counts,
    pub grouper: Grouper,
    /// Other rows are passed over.
    pub wanted: Range<u64>,
}

pub struct Writer<'r> {
    pub run: &'r Run,
    pub folder: PathBuf,
    pub lanes: Vec<Lane>,
    clerk: Option<Clerk>,
    /// Each is disconnected once its group has been encoded.
    encoding: VecDeque<Receiver<()>>,
}

/// The thread that appends to the drafts.
struct Clerk {
    sender: Sender<Pending<Result<Delivery>>>,
    thread: JoinHandle<Result<Desk>>,
}

/// Gives a table's stage as of the latest chunk.
pub type Stages<'a> = dyn Fn(usize) -> Result<Stage> + 'a;

impl Lane {
    /// `max_file_size` is `None` for a single file.
    pub fn new(job: &Job, table: usize, max_file_size: Option<u64>) -> Self {
        let size = match (job.row_group_size, max_file_size) {
            // XML seldom shrinks to less than a twentieth, nor to more than a third.
            (RowGroupSize::Xml(size), Some(most)) => {
                RowGroupSize::Xml(Size(size.0.min(most.saturating_mul(2))))
            }
            (size, _) => size,
        };
        let grouper =
            Grouper::new(size, job.options.row_group_size.map_or(MOST_VALUES, |_| usize::MAX), table);
        let spread = Spread {
            normalize: job.options.normalize,
            partition_by: job.options.partition_by.clone(),
            max_file_size,
            rows_per_row_group: if let RowGroupSize::Rows(each) = size { each as usize } else { usize::MAX },
            write: job.write.clone(),
            limits: job.limits,
        };
        Self {
            spread: spread.into(),
            eras: Vec::new(),
            counts: Counts::default(),
            grouper,
            wanted: 0..u64::MAX,
        }
    }

    /// Whether it has rows that have not been assembled.
    pub fn has_rows(&self) -> bool {
        !self.eras.is_empty() || self.grouper.is_waiting()
    }

    /// The era that `rows` belong to, which is a new one if the schema has grown.
    fn enter(&mut self, stage: Stage, rows: &Range<u64>) -> Result<&mut Era> {
        let continues = |era: &mut Era| {
            let (old, new) = (&era.stage.recipe, &stage.recipe);
            old.change_to(new).0 == Change::None && old.template.arrow_fields() == new.template.arrow_fields()
        };
        let era = match self.eras.pop_if(continues) {
            Some(era) => Era { stage, rows: era.rows.start..rows.end, ..era },
            None => {
                let outputs = Arc::new(self.spread.outputs(&stage.recipe)?);
                let drafts = outputs.iter().map(|_| Vec::new()).collect();
                Era { stage, rows: rows.clone(), counts: self.counts.clone(), outputs, drafts }
            }
        };
        Ok(self.eras.push_mut(era))
    }
}

impl<'r> Writer<'r> {
    /// Drafts into `folder`.
    pub fn new(run: &'r Run, folder: &Path, lanes: Vec<Lane>) -> Self {
        Self { run, folder: folder.to_owned(), lanes, clerk: None, encoding: VecDeque::new() }
    }

    pub fn push(&mut self, chunk: Chunk, stages: &Stages) -> Result<()> {
        let chunk = Arc::new(chunk);
        (0..self.lanes.len()).try_for_each(|table| {
            let group = self.lanes[table].grouper.push(chunk.clone());
            self.submit(table, group, stages, false)
        })
    }

    /// Writes the rows that are waiting, and closes the drafts. Gives each table's stage.
    pub fn flush(&mut self, stages: &Stages) -> Result<Vec<Stage>> {
        self.close(stages, false)
    }

    /// The same, if no more rows will come before the drafts are published.
    pub fn flush_last(&mut self, stages: &Stages) -> Result<Vec<Stage>> {
        self.close(stages, true)
    }

    fn close(&mut self, stages: &Stages, last: bool) -> Result<Vec<Stage>> {
        let stages: Vec<_> = (0..self.lanes.len()).map(stages).collect::<Result<_>>()?;
        for table in 0..self.lanes.len() {
            let group = self.lanes[table].grouper.flush();
            self.submit(table, group, &|table| Ok(stages[table].clone()), last)?;
        }
        if let Some(clerk) = self.clerk.take() {
            let metadata: Vec<_> = stages.iter().map(|stage| stage.metadata.clone()).collect();
            for ((table, era, output), drafts) in clerk.finish()?.finish(&metadata)? {
                self.lanes[table].eras[era].drafts[output].extend(drafts);
            }
        }
        Ok(stages)
    }

    fn submit(&mut self, table: usize, group: Option<Group>, stages: &Stages, last: bool) -> Result<()> {
        let (lane, workers) = (&mut self.lanes[table], &self.run.workers);
        let Some(group) = group.and_then(|group| group.within(&lane.wanted)) else { return Ok(()) };
        let stage = stages(table)?;
        let (recipe, metadata) = (stage.recipe.clone(), stage.metadata.clone());
        let has_drafts = |era: &Era| !era.drafts[0].is_empty();
        let alone = last && !lane.spread.partition_by.is_empty() && !lane.eras.iter().any(has_drafts);
        // The only group has none to be merged with.
        let folder = (!(last && lane.eras.is_empty())).then(|| self.folder.clone());
        let outputs = lane.enter(stage, &group.rows)?.outputs.clone();
        let (era, spread) = (lane.eras.len() - 1, lane.spread.clone());
        // Keys depend on all earlier rows, so with child tables the batches are built and counted here.
        let (counted, group) = if spread.normalize {
            let batches = workers.install(|| group.build(&recipe))?.into_iter();
            (batches.map(|batch| (lane.counts.advance(&batch), batch)).collect(), None)
        } else {
            (Vec::new(), Some(group))
        };
        let (under_way, encoded) = bounded(0);
        let pending = workers.start(move || {
            let _until_done = under_way;
            let built = group.map(|group| group.build(&recipe)).transpose()?.into_iter().flatten();
            let batches = built.map(|batch| (Starts::default(), batch)).chain(counted);
            let batches = batches.map(|(starts, batch)| (batch, starts)).collect();
            let (row_groups, spill) = spread.encode(batches, &recipe, &outputs, folder.as_deref())?;
            Ok(Delivery {
                table,
                era,
                spread,
                outputs,
                metadata,
                row_groups,
                spills: Vec::from_iter(spill),
                alone,
            })
        });
        // Each group is spread over all workers, so few need to be under way.
        let most = 1 + workers.count() / 8;
        self.encoding.push_back(encoded);
        self.encoding
            .drain(..self.encoding.len().saturating_sub(most))
            .for_each(|encoded| _ = encoded.recv());
        let clerk =
            self.clerk.take().map_or_else(|| Clerk::start(Desk::new(self.run, &self.folder), most), Ok)?;
        match clerk.sender.send(pending) {
            Ok(()) => self.clerk = Some(clerk),
            Err(_) => return Err(clerk.finish().err().unwrap_or_else(Error::cancelled)),
        }
        Ok(())
    }
}

impl Drop for Writer<'_> {
    /// Waits for the tasks and the thread, so that their temporary files are gone when the run ends.
    fn drop(&mut self) {
        self.encoding.drain(..).for_each(|encoded| _ = encoded.recv());
        if let Some(Clerk { sender, thread }) = self.clerk.take() {
            drop(sender);
            _ = thread.join();
        }
    }
}

impl Clerk {
    fn start(mut desk: Desk, backlog: usize) -> Result<Self> {
        let (sender, receiver) = bounded::<Pending<Result<Delivery>>>(backlog);
        let file =
            move || receiver.into_iter().try_for_each(|pending| desk.file(pending.wait()?)).map(|()| desk);
        Ok(Self { sender, thread: std::thread::Builder::new().name("writer".into()).spawn(file)? })
    }

    fn finish(self) -> Result<Desk> {
        drop(self.sender);
        threads::join(self.thread)
    }
}
