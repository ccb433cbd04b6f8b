//! Settles which elements are the records: as given, or guessed from the input's head and then verified.

use std::time::{Duration, Instant};

use super::Run;
use super::pass::{Flow, Pass};
use super::totals::Totals;
use crate::error::{Error, ErrorKind, Result, closest};
use crate::job::Job;
use crate::options::Empty;
use crate::split::{Choice, Pattern, SURVEY_DEPTH, TOP};

/// The first guess rests on this much XML; or, if it finds that each root is a record, on the larger sample.
pub const SAMPLE: u64 = 128 << 10;
const SAMPLE_OF_ROOTS: u64 = 4 << 20;
/// How long a run for a few rows waits for the sample of a slow pipe.
const PATIENCE: Duration = Duration::from_secs(1);
/// Fixed, so that the sample does not depend on `--chunk-size`.
const SURVEY_CHUNK: usize = 64 << 10;

impl Run {
    /// Calls `attempt` with a pass to read; and again, in the rare case that a guessed record or a
    /// plan for the XPaths proves wrong.
    pub(super) fn with_records<T>(&self, mut attempt: impl FnMut(&mut Pass) -> Result<T>) -> Result<T> {
        if !self.job.tables.is_empty() {
            return Err(crate::job::needs_folder("--table"));
        }
        if self.job.xsd.is_some()
            && self.job.options.record.as_ref().is_some_and(|record| matches!(record.trim(), "/" | "/*"))
        {
            expect_roots(&self.job, &self.survey(SAMPLE)?);
        }
        while let Some(record) = &self.job.options.record {
            let mut pass = self.pass(self.job.setup(record)?, record.clone());
            let outcome = attempt(&mut pass);
            if outcome.is_ok() || !pass.must_start_over() {
                return outcome;
            }
        }
        let mut sample = SAMPLE;
        loop {
            let survey = self.survey(sample)?;
            survey.refuse_different_roots()?;
            expect_roots(&self.job, &survey);
            let choice = Choice::new(&survey.outline);
            let mut pass = self.pass(self.job.setup(&choice.xpath())?, choice.xpath());
            // A survey that was cut short by an error would only be cut short again.
            let settled = survey.complete || survey.bytes < sample;
            pass.guess = Some(if settled { Choice::Roots } else { choice });
            let outcome = attempt(&mut pass);
            if outcome.is_err() && pass.must_start_over() {
                continue;
            }
            if !pass.refuted {
                return outcome;
            }
            sample = sample.max(pass.totals.bytes).saturating_mul(2);
        }
    }

    /// Tallies the elements in at least `sample` bytes, and in more until some look like records.
    pub(super) fn survey(&self, sample: u64) -> Result<Totals> {
        let mut pass =
            self.pass(self.job.setup_without_rows(Pattern::exploring(SURVEY_DEPTH)), String::new());
        (pass.chunk_size, pass.limit, pass.silent) = (SURVEY_CHUNK, None, true);
        let started = Instant::now();
        let outcome = pass.read(&mut |_, totals| {
            let many_roots = totals.files > 0 || totals.outline.has_several_roots();
            let waited = self.is_hasty() && started.elapsed() > PATIENCE;
            let enough = (totals.bytes >= sample || waited)
                && (Choice::new(&totals.outline) != Choice::Roots
                    || (many_roots && (totals.bytes >= SAMPLE_OF_ROOTS || waited)));
            Ok(if enough { Flow::Stop } else { Flow::Go })
        });
        // Bad data is for the real pass to report, which may stop before it.
        match outcome {
            Err(error) if error.kind() != ErrorKind::Data => Err(error),
            _ => Ok(pass.totals),
        }
    }
}

/// Tells the job's XML Schema, if it has one, which roots `survey` has found.
pub(super) fn expect_roots(job: &Job, survey: &Totals) {
    if let Some(xsd) = &job.xsd {
        xsd.expect_roots(survey.outline.children(TOP).map(|(_, root)| root.local.clone()));
    }
}

impl Totals {
    fn refuse_different_roots(&self) -> Result<()> {
        if self.roots.len() < 2 {
            return Ok(());
        }
        let roots = self.roots.iter().map(|root| format!("<{root}>")).collect::<Vec<_>>().join(", ");
        Err(Error::data(format!("the inputs have different roots ({roots}), so they are not one table")).advise(
            "pick files with --include, name the records with --record, or give a folder as the output for a table per root",
        ))
    }
}

impl Pass<'_> {
    pub(super) fn check_guess(&mut self) -> Result<()> {
        let Some(guess) = &self.guess else { return Ok(()) };
        self.totals.refuse_different_roots()?;
        let outline = &self.totals.outline;
        self.refuted = *guess != Choice::Roots
            && if self.totals.complete { Choice::new(outline) != *guess } else { guess.is_refuted(outline) };
        if self.refuted { Err(Error::data("the first guess at the record was wrong")) } else { Ok(()) }
    }

    /// Fails if no column is left; or if no record was found, and then suggests the paths that exist.
    pub fn require_matches(&self) -> Result<()> {
        let (job, totals) = (&self.run.job, &self.totals);
        for (table, _) in
            self.parser.setup.tables.iter().enumerate().filter(|(_, table)| table.rules.reshape())
        {
            (totals.observed[table].root.count > 0)
                .then(|| self.recipe(table)?.require_columns())
                .transpose()?;
        }
        let nothing_to_read = totals.outline.all().next().is_none() && totals.skipped == 0;
        if totals.rows > 0 || !totals.complete || nothing_to_read || job.allows_empty(Empty::Matches) {
            return Ok(());
        }
        if let Some(error) = totals.first_skipped.first() {
            return Err(error
                .clone()
                .advise(format!("no good record was found, and {} bad ones were skipped", totals.skipped)));
        }
        // A pipe that was not spooled cannot be surveyed.
        let survey = self.run.survey(SAMPLE_OF_ROOTS).ok().filter(|survey| survey.bytes > 0);
        let outline = survey.as_ref().map_or(&totals.outline, |survey| &survey.outline);
        let wanted =
            self.record.split('[').next().and_then(|path| path.rsplit(['/', ':']).next()).unwrap_or_default();
        let meant = closest(wanted, outline.all().map(|(_, place)| &*place.local));
        let mut places: Vec<_> = outline.all().collect();
        places.sort_by_key(|(_, place)| {
            (Some(&*place.local) != meant, !place.repeats, std::cmp::Reverse(place.bytes))
        });
        let paths: Vec<_> = places.iter().take(6).map(|&(id, _)| format!("  {}", outline.path(id))).collect();
        let order = job.note_on_order().map(|note| format!("{note}\n")).unwrap_or_default();
        Err(Error::data(format!("no record matches `{}`", self.record)).advise(format!(
            "{order}these paths exist (to accept no match, use --allow-empty=matches):\n{}",
            paths.join("\n")
        )))
    }
}
