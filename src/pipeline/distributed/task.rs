//! What is sent to other processes, and what they do with it.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};
use crate::input::{Address, Catalog};
use crate::options::Options;
use crate::pipeline::batches::Inferred;
use crate::pipeline::feed::Span;
use crate::pipeline::pass::{Consumer, Flow, Pass};
use crate::pipeline::rows::Recipe;
use crate::pipeline::totals::Totals;
use crate::pipeline::writer::{Lane, Stage, Writer};
use crate::pipeline::{Batches, Control, Run};
use crate::position::Extent;
use crate::report::FileReport;
use crate::schema::Observed;
use crate::split::Context;
use crate::write::Target;

/// A place between two constructs of a file.
#[derive(Clone, Deserialize, Serialize)]
pub struct Boundary {
    /// The text before it. Its lines are known only once the boundary is verified.
    pub before: Extent,
    pub context: Context,
}

/// The constructs of a file from `start` on that are whole before the offset `end`.
#[derive(Clone, Deserialize, Serialize)]
pub struct Stretch {
    pub start: Boundary,
    pub end: u64,
}

/// Whole sources, or a stretch of one.
#[derive(Deserialize, Serialize)]
pub struct Task {
    pub options: Options,
    pub record: String,
    /// So many plans for the XPaths have proved wrong.
    pub failed_plans: usize,
    /// The roots that `--xsd` is read for.
    pub roots: Vec<Arc<str>>,
    pub sources: Vec<Address>,
    pub stretch: Option<Stretch>,
}

#[derive(Deserialize, Serialize)]
pub struct Survey {
    pub totals: Totals,
    /// Where the next stretch truly starts, if this one truly started where it assumed.
    pub end: Option<Boundary>,
    /// The members of archives that were not chosen.
    pub passed_over: Vec<String>,
    /// Those that are stored more than once.
    pub repeated: Vec<String>,
}

/// A task whose start is verified.
#[derive(Deserialize, Serialize)]
pub struct Part {
    pub task: Task,
    pub rows_before: u64,
    pub rows: u64,
}

/// What all the surveys together have found.
#[derive(Deserialize, Serialize)]
pub struct Plan {
    pub observed: Vec<Observed>,
    pub metadata: Vec<(String, String)>,
}

impl Survey {
    /// Makes its lines count from the start of the file, once the text `before` it is known.
    pub fn place_after(&mut self, before: Extent) {
        self.totals.first_skipped.iter_mut().for_each(|error| before.shift(error));
        if let Some(end) = &mut self.end {
            end.before = Extent { bytes: 0, ..before }.then(end.before);
        }
    }
}

impl Task {
    fn run(&self) -> Result<Run> {
        let run =
            Run::over(&self.options, &Control::default(), |job| Catalog::at(&self.sources, &job.options))?;
        run.job.xsd.iter().for_each(|xsd| xsd.expect_roots(self.roots.iter().cloned()));
        for _ in 0..self.failed_plans {
            run.job.setup(&self.record)?.selections().for_each(|(_, selection)| selection.give_up());
        }
        Ok(run)
    }

    fn pass<'r>(&self, run: &'r Run) -> Result<Pass<'r>> {
        let mut pass = run.pass(run.job.setup(&self.record)?, self.record.clone());
        if let Some(Stretch { start, end }) = &self.stretch {
            let text = run.catalog.verbatim(0)?.ok_or_else(Error::input_changed)?;
            let span = Span { text, range: start.before.bytes..*end, context: start.context.clone() };
            pass.confine(span, start.before);
        }
        Ok(pass)
    }

    /// The inner error is about the data, and may only be due to a wrong guess.
    /// `None` if the XPaths need another plan.
    pub fn survey(mut self) -> Result<Option<Result<Survey>>> {
        if let Some(Stretch { start, .. }) = &mut self.stretch {
            start.before = Extent { bytes: start.before.bytes, ..Extent::default() };
        }
        let run = self.run()?;
        let mut pass = self.pass(&run)?;
        match pass.read(&mut |_, _| Ok(Flow::Go)) {
            Err(_) if pass.must_start_over() => Ok(None),
            Err(error) if error.kind() == ErrorKind::Data => Ok(Some(Err(error))),
            Err(error) => Err(error),
            Ok(()) => {
                let end =
                    pass.trail.take().map(|trail| Boundary { before: trail.extent, context: trail.context });
                let (passed_over, repeated) = (run.catalog.passed_over(), run.catalog.repeated());
                Ok(Some(Ok(Survey { totals: pass.totals, end, passed_over, repeated })))
            }
        }
    }
}

impl Part {
    fn recipe(&self, run: &Run, observed: Vec<Observed>) -> Result<Arc<Recipe>> {
        let totals = Totals { observed, ..Totals::default() };
        Recipe::new(&run.job, &run.job.setup(&self.task.record)?, &totals, 0)
    }

    pub fn batches(self, plan: Plan) -> Result<Batches> {
        let run = self.task.run()?;
        let recipe = self.recipe(&run, plan.observed)?;
        let inferred = Inferred { record: self.task.record.clone(), recipe, metadata: plan.metadata };
        run.stream(inferred, self.rows_before, move |run, consume| self.read(run, consume))
    }

    fn read(&self, run: &Run, consume: &mut Consumer) -> Result<()> {
        let mut pass = self.task.pass(run)?;
        pass.parser.setup.selections().for_each(|(_, selection)| selection.confirm());
        pass.read(consume)?;
        if pass.totals.complete && pass.totals.rows != self.rows {
            Err(Error::input_changed())
        } else {
            Ok(())
        }
    }

    pub fn write(self, plan: Plan, output: &Path) -> Result<FileReport> {
        let run = self.task.run()?;
        let (recipe, target) =
            (self.recipe(&run, plan.observed)?, Target::file(output, true, run.input_paths())?);
        let stage = Stage { recipe, observed: Arc::default(), metadata: plan.metadata.into() };
        let (mut lane, stages) = (Lane::new(&run.job, 0, None), |_| Ok(stage.clone()));
        lane.grouper = lane.grouper.after(self.rows_before);
        let mut writer = Writer::new(&run, target.folder(), vec![lane]);
        self.read(&run, &mut |chunk, _| writer.push(chunk, &stages).map(|()| Flow::Go))?;
        writer.flush(&stages)?;
        writer.publish_file(&stage, &target, || ())
    }
}
