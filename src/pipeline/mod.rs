//! Runs a job: a feeder cuts the input, workers parse and encode, and the results are taken in order.
//!
//! ```text
//! feed -> parse (workers) -> verify -> group -> build and encode (workers) -> write
//! ```

mod assemble;
mod batches;
mod checkpoint;
mod convert;
mod desk;
pub mod distributed;
mod drafts;
mod feed;
mod groups;
mod inspect;
mod live;
mod load;
mod notes;
mod outside;
mod parser;
mod pass;
mod pin;
mod publish;
mod record;
mod regroup;
mod rejects;
mod reread;
mod rows;
mod side_files;
mod spill;
mod spread;
mod tables;
#[cfg(test)]
mod tests;
mod totals;
#[cfg(feature = "validate")]
mod validation;
mod workers;
mod writer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, RecvTimeoutError};

pub use batches::Batches;
use workers::Workers;

use crate::error::{Error, Result};
use crate::input::{Catalog, Input};
use crate::job::Job;
use crate::options::Options;
use crate::report::{Progress, Report};
use crate::split::Pattern;

/// One worker reads this many bytes sooner than more could be started.
const TINY_INPUT: u64 = 32 << 10;

/// How a caller follows and stops a run.
#[derive(Clone, Default)]
pub struct Control {
    pub progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub cancelled: Arc<AtomicBool>,
}

/// One job on one set of inputs.
pub struct Run {
    job: Job,
    catalog: Arc<Catalog>,
    workers: Workers,
    control: Control,
    started: Instant,
    rejects: rejects::Rejects,
    stops: std::sync::Mutex<outside::Stops>,
}

impl Run {
    /// With `rereads`, pipes are spooled so that they can be read again.
    pub fn new(inputs: &[Input], options: &Options, control: &Control, rereads: bool) -> Result<Self> {
        Self::over(options, control, |job| {
            Catalog::new(inputs, &job.options, (rereads && !job.is_pinned()) || job.may_reread())
        })
    }

    fn over(
        options: &Options,
        control: &Control,
        find: impl FnOnce(&Job) -> Result<Catalog>,
    ) -> Result<Self> {
        let started = Instant::now();
        let mut job = Job::new(options)?;
        let (options, mut catalog) = (&job.options.clone(), find(&job)?);
        job.carried = catalog.open_tables(options, &job)?;
        job.tables.iter_mut().for_each(|(_, table)| table.carried.clone_from(&job.carried));
        let size: Option<u64> = catalog.sources().iter().map(|source| source.size).sum();
        let tiny = options.from_column.is_none() && size.is_some_and(|size| size <= TINY_INPUT);
        let workers = Workers::new(options.threads.or(tiny.then_some(1)))?;
        job.expect_share(size.unwrap_or(0) / workers.count() as u64);
        Ok(Self {
            catalog: catalog.into(),
            workers,
            control: control.clone(),
            job,
            started,
            rejects: rejects::Rejects::new(options),
            stops: Default::default(),
        })
    }

    /// Only a few rows of one pipe are wanted, and it may be a slow feed.
    fn is_hasty(&self) -> bool {
        self.job.wants_few_rows() && matches!(self.catalog.sources(), [only] if only.size.is_none())
    }

    /// The local files that it reads.
    fn input_paths(&self) -> impl Iterator<Item = &std::path::Path> {
        let sources = self.catalog.sources().iter().filter_map(|source| source.path.as_deref());
        sources.chain(self.job.files())
    }

    /// Reads everything and writes nothing.
    pub fn check(&self) -> Result<Report> {
        let report = if !self.job.tables.is_empty() {
            self.check_tables()?
        } else if self.job.options.record.is_some() || self.job.declares_types() {
            self.infer()?.1
        } else {
            let mut pass = self.pass(self.job.setup_without_rows(Pattern::default()), String::new());
            pass.read(&mut |_, _| Ok(pass::Flow::Go))?;
            pass.report()
        };
        self.conclude(report)
    }

    /// Stamps the time, and writes `--rejects` and `--report`.
    fn conclude(&self, mut report: Report) -> Result<Report> {
        self.rejects.publish()?;
        report.timings.total = self.started.elapsed().as_secs_f64();
        if let Some(path) = &self.job.options.report {
            let json = serde_json::to_string_pretty(&report).map_err(Error::io)?;
            std::fs::write(path, json + "\n").map_err(|error| Error::io(error).in_file(path.display()))?;
        }
        Ok(report)
    }
}

impl Control {
    fn proceed(&self) -> Result<()> {
        if self.cancelled.load(Ordering::Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }

    /// The next message, or `None` at the end; an error as soon as the run is cancelled.
    fn receive<T>(&self, messages: &Receiver<T>) -> Result<Option<T>> {
        loop {
            self.proceed()?;
            match messages.recv_timeout(Duration::from_millis(50)) {
                Ok(message) => return Ok(Some(message)),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    }
}
