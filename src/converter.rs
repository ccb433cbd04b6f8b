//! The entry point of the library.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::error::Result;
use crate::input::{Catalog, Input};
use crate::inspection::Inspection;
use crate::options::Options;
use crate::pipeline::distributed::{Distribution, Split};
use crate::pipeline::{Batches, Control, Run};
use crate::report::{FileReport, Progress, Report};

/// Some inputs, and the options to read them with.
#[derive(Clone)]
pub struct Converter {
    inputs: Vec<Input>,
    options: Options,
    control: Control,
}

impl Converter {
    /// Nothing is opened or checked until the converter is used.
    pub fn new(inputs: impl IntoIterator<Item = impl Into<Input>>, options: Options) -> Self {
        Self { inputs: inputs.into_iter().map(Into::into).collect(), options, control: Control::default() }
    }

    /// Calls `report` after each chunk of the input.
    pub fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.control.progress = Some(Arc::new(report));
        self
    }

    /// Once `flag` is set, the run stops, removes its temporary files and fails as cancelled.
    pub fn cancel_on(mut self, flag: Arc<AtomicBool>) -> Self {
        self.control.cancelled = flag;
        self
    }

    /// Writes Parquet to `output`, or to standard output for `-`. A run that fails leaves nothing behind.
    ///
    /// With `dry_run` it writes nothing, and the report's inputs are the [`documents`](Self::documents).
    pub fn convert(&self, output: impl AsRef<Path>) -> Result<Report> {
        let options = self.options.resolved()?;
        if options.dry_run {
            let inputs =
                self.list(&options)?.into_iter().map(|name| FileReport { name, ..FileReport::default() });
            return Ok(Report { inputs: inputs.collect(), ..Report::default() });
        }
        Run::new(&self.inputs, &options, &self.control, true)?.convert(output.as_ref())
    }

    /// Streams the rows as Arrow batches.
    pub fn batches(&self) -> Result<Batches> {
        self.run(&self.options, true)?.batches()
    }

    /// Reads everything, and describes the paths that it holds.
    pub fn inspect(&self) -> Result<Inspection> {
        self.run(&self.options, true)?.inspect()
    }

    /// Reads everything, and gives the text of a job file that pins the record, the fields and their types.
    pub fn schema(&self) -> Result<String> {
        self.run(&self.options, true)?.pin()
    }

    /// Reads everything and writes nothing. With an XML Schema, it validates.
    pub fn check(&self) -> Result<Report> {
        let mut options = self.options.resolved()?;
        options.validate |= options.xsd.is_some();
        // With a record, a schema may need a look at the roots first.
        let rereads =
            options.xsd.is_some() && matches!(options.record.as_deref().map(str::trim), Some("/" | "/*"));
        self.run(&options, rereads)?.check()
    }

    /// The names of the files and archive members that would be read, in order.
    pub fn documents(&self) -> Result<Vec<String>> {
        self.list(&self.options.resolved()?)
    }

    /// Divides the inputs among other processes, which also infer the schema.
    ///
    /// `schedule` has each task passed to [`survey`](crate::distributed::survey), and gives the answers
    /// in order. It is called again if a guessed boundary proves wrong.
    pub fn distribute(
        &self,
        split: Split,
        mut schedule: impl FnMut(Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>>,
    ) -> Result<Distribution> {
        self.run(&self.options, false)?.distribute(split, &mut schedule)
    }

    fn list(&self, options: &Options) -> Result<Vec<String>> {
        let origins = Catalog::new(&self.inputs, options, false)?.list()?;
        Ok(origins.iter().map(|origin| origin.name.clone()).collect())
    }

    /// A run that writes no Parquet.
    fn run(&self, options: &Options, rereads: bool) -> Result<Run> {
        let run = Run::new(&self.inputs, options, &self.control, rereads)?;
        run.refuse_overwrites(None)?;
        run.check_report().map(|()| run)
    }
}
