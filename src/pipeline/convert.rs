//! To one Parquet file, in one pass: rows are written with the schema known so far, and repaired if it grows.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::Run;
use super::assemble::Assembler;
use super::pass::{Flow, Pass};
use super::rows::Recipe;
use super::totals::Totals;
use super::writer::{Lane, Stage, Writer};
use crate::dataset::is_dataset;
use crate::error::{Error, ErrorKind, Result};
use crate::job::Job;
use crate::report::{FileReport, Report};
use crate::split::Setup;
use crate::store::without_secrets;
use crate::write::Target;

impl Run {
    pub fn convert(mut self, output: &Path) -> Result<Report> {
        self.refuse_overwrites(Some(output))?;
        if is_dataset(output) {
            let name = without_secrets(&output.to_string_lossy());
            let report = self.load(output).map_err(|error| blame_output(error, name))?;
            return self.conclude(report);
        }
        self.job.refuse_dataset_options()?;
        let options = &self.job.options;
        let target = Target::new(output, options, self.input_paths())?;
        self.check_report()?;
        let written = self.with_records(|pass| self.write_file(pass, &target));
        self.conclude(written.map_err(|error| blame_output(error, target.name()))?)
    }

    fn write_file(&self, pass: &mut Pass, target: &Target) -> Result<Report> {
        let mut writer = Writer::new(self, target.folder(), vec![Lane::new(&self.job, 0, None)]);
        let parser = pass.parser.clone();
        pass.read(&mut |chunk, totals| {
            writer.push(chunk, &|_| Stage::new(&self.job, &parser.setup, totals, 0)).map(|()| Flow::Go)
        })?;
        pass.require_matches()?;
        let stage = Stage::new(&self.job, &parser.setup, &pass.totals, 0)?;
        let stage = Stage { metadata: pass.metadata(&stage.recipe.plan).into(), ..stage };
        let (stages, mut report) = (writer.flush(&|_| Ok(stage.clone()))?, pass.report());
        let repairing = Instant::now();
        report.notes.extend(stage.recipe.notes());
        report.notes.extend(writer.reread(pass, &stages)?);
        report.columns = stage.recipe.template.leaves();
        report
            .outputs
            .push(writer.publish_file(&stage, target, || {
                report.timings.repair = repairing.elapsed().as_secs_f64()
            })?);
        // `--explode` writes more rows than there are records.
        report.rows = report.outputs[0].rows;
        Ok(report)
    }
}

/// Names the output in an I/O error that names no file.
fn blame_output(error: Error, name: String) -> Error {
    if error.kind() == ErrorKind::Io { error.in_file(name) } else { error }
}

impl Stage {
    /// Without metadata, which only a finished file needs.
    pub fn new(job: &Job, setup: &Setup, totals: &Totals, table: usize) -> Result<Self> {
        let (recipe, observed) =
            (Recipe::new(job, setup, totals, table)?, totals.observed[table].clone().into());
        Ok(Self { recipe, observed, metadata: Arc::default() })
    }
}

impl Writer<'_> {
    /// Publishes the only table, which has been flushed, as one file. Calls `assembled` before it does.
    pub fn publish_file(
        mut self,
        stage: &Stage,
        target: &Target,
        assembled: impl FnOnce(),
    ) -> Result<FileReport> {
        let Lane { spread, eras, .. } = self.lanes.swap_remove(0);
        let assembler = Assembler::new(self.run, &self.folder, &spread, stage)?;
        let draft = match assembler.assemble(eras)?.swap_remove(0).pop() {
            Some(draft) => draft,
            None => assembler.empty("")?,
        };
        assembled();
        self.run.control.proceed()?;
        Ok(FileReport { name: target.name(), bytes: Some(target.publish(draft.file)?), rows: draft.rows })
    }
}
