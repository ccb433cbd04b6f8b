//! To a dataset: drafts the rows of the inputs that it lacks, and publishes them at the end or every so often.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use rayon::prelude::*;

use super::Run;
use super::checkpoint::{Checkpoint, Pace};
use super::notes::some_of;
use super::pass::{Flow, Pass};
use super::spread::Spread;
use super::tables::{Selector, Tables};
use super::totals::Totals;
use super::writer::{Lane, Stage, Writer};
use crate::dataset::{Dataset, Loaded, Standing, Table, standings};
use crate::error::{Error, ErrorKind, Result};
use crate::report::Report;
use crate::shape::normalize::Counts;
use crate::split::{Chunk, Setup};

/// A part's size unless another is asked for.
const FILE_SIZE: u64 = 1 << 30;
/// S3 copies no larger object in one request.
const LARGEST_OBJECT: u64 = 5_000_000_000;
/// Without `--append`, inputs are not read a second time for a checksum once they are larger than this together.
const CHEAP_TO_SUM: u64 = 64 << 20;

/// One attempt at a load.
pub struct Load<'a> {
    pub run: &'a Run,
    pub dataset: &'a mut Dataset,
    pub tables: &'a Tables<'a>,
    pub writer: Writer<'a>,
    /// The sources that have been read; `None` for a stream, and for one that is left for a later load.
    pub loaded: Vec<Option<Loaded>>,
    /// The outputs, and notes on them.
    pub report: Report,
    pub pace: Pace,
    published: Instant,
}

/// What is known of `table` after `totals`.
pub fn stage(tables: &Tables, setup: &Setup, totals: &Totals, table: usize) -> Result<Stage> {
    let stage = Stage::new(tables.job(table), setup, totals, table)?;
    let record = tables.selector(table).unwrap_or_default().record;
    Ok(Stage { metadata: totals.metadata(record, &stage.recipe.plan).into(), ..stage })
}

impl Run {
    pub(super) fn load(&mut self, output: &Path) -> Result<Report> {
        self.job.check_dataset_options()?;
        self.check_inputs(output)?;
        let mut dataset = Dataset::open(output, &self.job.options)?;
        // The report may go into the dataset's folder, which exists by now.
        self.check_report()?;
        let notes = self.pass_over_loaded(&dataset)?;
        let mut checkpoint = Checkpoint::find(self, &dataset)?;
        dataset
            .workshop
            .clear(|path| checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.needs(path)))?;
        dataset.workshop.preserve = false;
        if self.catalog.sources().is_empty() && dataset.manifest.version > 0 {
            return Ok(Report { notes, ..Report::default() });
        }
        // A table without rows binds a later load to nothing but its name.
        let binding = dataset.manifest.tables.iter().filter(|table| table.rows > 0 || table.name.is_some());
        let selector = |table: &Table| Selector {
            name: table.name.clone(),
            root: table.root.clone(),
            record: table.record.clone(),
        };
        let earlier =
            checkpoint.as_ref().map_or_else(|| binding.map(selector).collect(), Checkpoint::selectors);
        // What a feed has delivered cannot be asked for again, so a signal ends it and does not cancel it.
        let stop = self.job.options.roll_every.map(|_| std::mem::take(&mut self.control.cancelled));
        let largest = if crate::store::is_url(&output.to_string_lossy()) { LARGEST_OBJECT } else { u64::MAX };
        let mut report = self.with_tables(&earlier, |pass, tables| {
            let mut load = Load::new(self, &mut dataset, tables, pass, largest)?;
            checkpoint.take().map_or(Ok(()), |checkpoint| checkpoint.resume(&mut load, pass))?;
            load.read(pass, stop.clone())
        })?;
        report.notes.splice(0..0, notes);
        Ok(report)
    }

    fn check_inputs(&self, output: &Path) -> Result<()> {
        let mut sources = self.catalog.sources().iter();
        if let Some(named) =
            sources.find(|source| self.job.options.roll_every.is_some() && source.id().is_some())
        {
            return Err(Error::usage(
                "--roll-every is for streams: a rerun could not tell which rows of this input are published",
            )
            .advise("pipe it to standard input, or use --append")
            .in_file(&named.name));
        }
        let Ok(folder) = output.canonicalize() else { return Ok(()) };
        let parts =
            self.input_paths().filter(|path| path.extension().is_some_and(|ending| ending == "parquet"));
        match parts.into_iter().find(|path| path.canonicalize().is_ok_and(|path| path.starts_with(&folder))) {
            Some(part) => Err(Error::usage("this input is inside the output")
                .advise("choose another folder")
                .in_file(part.display())),
            None => Ok(()),
        }
    }

    /// Takes the inputs that the dataset holds out of the catalog. Gives notes.
    fn pass_over_loaded(&mut self, dataset: &Dataset) -> Result<Vec<String>> {
        if !self.job.options.append {
            return Ok(Vec::new());
        }
        if dataset.manifest.limited {
            return Err(Error::data(
                "the dataset was made with --limit, so it is unknown which rows it lacks",
            )
            .advise("load it again with --overwrite")
            .in_file(dataset.name_of("")));
        }
        let standings = standings(&dataset.manifest.inputs, self.catalog.sources())?;
        let names = |wanted: Standing| -> Vec<String> {
            let sources = self.catalog.sources().iter().zip(&standings);
            sources
                .filter(|(_, standing)| **standing == wanted)
                .map(|(source, _)| source.name.clone())
                .collect()
        };
        if let changed @ [_, ..] = &names(Standing::Changed)[..] {
            return Err(Error::data(format!("changed since it was loaded: {}", some_of(changed))).advise(
                "nothing was added, since its rows would be doubled; leave it out, or load everything anew with --overwrite",
            ));
        }
        if let partial @ [_, ..] = &names(Standing::Partial)[..] {
            return Err(Error::data(format!("only a part could be read when it was loaded: {}", some_of(partial))).advise(
                "nothing was added, since its rows would be doubled; leave it out, or load everything anew with --overwrite",
            ));
        }
        let note = |heading: &str, names: Vec<String>| {
            (!names.is_empty()).then(|| format!("{heading}: {}", some_of(&names)))
        };
        let notes = [
            note("passed over, as already loaded", names(Standing::Loaded)),
            note(
                "a rerun would load these again, since streams cannot be told apart",
                names(Standing::Nameless),
            ),
        ];
        let lacking = self.job.tables.iter().filter_map(|(table, _)| {
            let heading =
                format!("the table {table} lacks the rows of what was loaded without it (see --overwrite)");
            note(&heading, dataset.manifest.loaded_without(table, self.catalog.sources()))
        });
        let notes = notes.into_iter().flatten().chain(lacking).collect();
        let mut standings = standings.into_iter();
        let catalog = Arc::get_mut(&mut self.catalog).expect("no pass has started");
        catalog.retain(|_| standings.next() != Some(Standing::Loaded));
        Ok(notes)
    }
}

impl<'a> Load<'a> {
    /// Makes `pass` go on from what the dataset's earlier loads have seen.
    fn new(
        run: &'a Run,
        dataset: &'a mut Dataset,
        tables: &'a Tables<'a>,
        pass: &mut Pass,
        largest: u64,
    ) -> Result<Self> {
        let mut lanes = Vec::new();
        for (index, observed) in pass.totals.observed.iter_mut().enumerate() {
            let job = tables.job(index);
            let size = job.options.max_file_size.map_or(FILE_SIZE, |size| size.0).min(largest);
            let lane = lanes.push_mut(Lane::new(job, index, Some(size)));
            let Some(selector) = tables.selector(index) else { continue };
            let mut earlier = dataset.manifest.tables.iter().filter(|table| table.rows > 0);
            if let Some(table) = earlier.find(|table| selector.is_for(&table.name, &table.root)) {
                (*observed, lane.counts) = (table.found.observed(), Counts(table.keys.clone()));
                let selection = &pass.parser.setup.tables[index].selection;
                selection.iter().for_each(|selection| selection.amend_observed(observed));
                lane.spread = as_before(&lane.spread, table)?.into();
            }
        }
        pass.totals.earlier_records = pass.totals.observed.iter().map(|seen| seen.root.count).collect();
        let writer = Writer::new(run, &dataset.workshop.folder, lanes);
        let (report, pace, published) =
            (Report::default(), Pace::new(run, &pass.parser.setup), Instant::now());
        Ok(Self { run, dataset, tables, writer, loaded: Vec::new(), report, pace, published })
    }

    fn read(mut self, pass: &mut Pass, stop: Option<Arc<AtomicBool>>) -> Result<Report> {
        pass.start.stop = stop;
        let (parser, tables, mut sound) = (pass.parser.clone(), self.tables, true);
        let outcome = pass.read(&mut |chunk, totals| {
            self.take(chunk, &parser.setup, totals).map(|()| Flow::Go).inspect_err(|_| sound = false)
        });
        let stages = |table| stage(tables, &parser.setup, &pass.totals, table);
        if let Err(error) = outcome {
            // The good rows before bad data in a feed could not be read again.
            if pass.start.stop.is_some() && sound && error.kind() == ErrorKind::Data && self.has_rows() {
                let stages = self.writer.flush_last(&stages)?;
                self.publish(&pass.totals, &stages)?;
            }
            return Err(error);
        }
        tables.verify(&pass.totals)?;
        if self.is_quiet_day(&pass.totals) {
            self.report.notes.push("the new inputs hold no records, and count as loaded".to_owned());
        } else if pass.start.stop.is_none() {
            pass.require_matches()?;
        }
        let stages = self.writer.flush_last(&stages)?;
        let (mut report, repairing) = (pass.report(), Instant::now());
        self.refuse_changes(&pass.totals, &stages)?;
        report.notes.extend(self.writer.reread(pass, &stages)?);
        self.finish_sources(self.run.catalog.sources().len(), &pass.totals)?;
        self.publish(&pass.totals, &stages)?;
        let mut records = Vec::new();
        for (table, selector) in tables.in_use(&pass.totals) {
            let unmatched = self.writer.lanes[table].grouper.rows() == 0;
            let name = selector.name.as_ref().filter(|_| unmatched);
            let stopped = self.run.job.options.limit.is_some() && !pass.totals.complete;
            report.notes.extend(name.map(|name| match stopped {
                true => format!("--limit stopped the read before any record of the table {name}"),
                false => format!("no record matches the table {name}, `{}`", selector.record),
            }));
            if !unmatched {
                report.notes.extend(stages[table].recipe.notes());
                records.push(tables.plainest(&selector, &pass.totals.outline));
            }
        }
        report.notes.append(&mut self.report.notes);
        report.timings.repair = repairing.elapsed().as_secs_f64();
        let Report { rows, columns, outputs, .. } = self.report;
        let record = if records.is_empty() { report.record } else { records.join(" | ") };
        Ok(Report { record, rows, columns, outputs, ..report })
    }

    fn take(&mut self, chunk: Chunk, setup: &Setup, totals: &Totals) -> Result<()> {
        let tables = self.tables;
        tables.verify(totals)?;
        let stages = |table| stage(tables, setup, totals, table);
        let (Some(first), Some(last)) = (chunk.parts.first(), chunk.parts.last()) else { return Ok(()) };
        let (origin, size) = (&last.piece.file.origin, chunk.size());
        let finished = (last.piece.last && origin.is_whole_source()).then_some(origin.source + 1);
        // That an archive has ended shows only when the next source begins.
        if first.piece.offset == 0 && first.piece.file.origin.source > self.pace.source {
            self.save_checkpoint(first.piece.file.origin.source, totals, &stages)?;
        }
        self.pace.advance(origin.source, size);
        self.writer.push(chunk, &stages)?;
        finished.map_or(Ok(()), |sources| self.save_checkpoint(sources, totals, &stages))?;
        if self.run.job.options.roll_every.is_some_and(|every| self.published.elapsed() >= every.0)
            && self.has_rows()
        {
            self.published = Instant::now();
            let stages = self.writer.flush_last(&stages)?;
            self.refuse_changes(totals, &stages)?;
            self.publish(totals, &stages)?;
        }
        Ok(())
    }

    /// Whether the inputs lack the records that earlier ones had, and hold no list of others in their place.
    fn is_quiet_day(&self, totals: &Totals) -> bool {
        totals.earlier_records.iter().any(|&records| records > 0)
            && totals.rows + totals.skipped == 0
            && totals.outline.all().all(|(_, place)| !place.repeats)
    }

    /// Whether any rows are still to be published.
    fn has_rows(&self) -> bool {
        self.writer.lanes.iter().any(Lane::has_rows)
    }

    /// Notes that the first `count` sources have been read.
    pub fn finish_sources(&mut self, count: usize, totals: &Totals) -> Result<()> {
        let (sources, append) = (self.run.catalog.sources(), self.run.job.options.append);
        let summed = append || sources.iter().filter_map(|source| source.size).sum::<u64>() <= CHEAP_TO_SUM;
        let (new, rows) = (self.loaded.len()..count, &totals.source_rows);
        let unfetched = &totals.unfetched;
        let mut left = Vec::new();
        for (&index, error) in
            unfetched.range(new.clone()).filter(|(index, _)| sources[**index].id().is_some())
        {
            if rows[index] == 0 {
                left.push(sources[index].name.clone());
            } else if append {
                return Err(error.clone().advise(format!(
                    "nothing was added, since a rerun could not load just the rest of {}; run again once all of it can be read, or leave it out",
                    sources[index].name
                )));
            }
        }
        self.report.notes.extend(
            (!left.is_empty())
                .then(|| format!("not read, and left for a later --append: {}", some_of(&left))),
        );
        let tables: Vec<_> =
            self.tables.in_use(totals).into_iter().filter_map(|(_, selector)| selector.name).collect();
        let loaded = new.into_par_iter().map(|index| match (unfetched.contains_key(&index), rows[index]) {
            (true, 0) => Ok(None),
            (partial, rows) => Loaded::new(&sources[index], rows, &tables, partial, summed),
        });
        self.loaded.extend(self.run.workers.install(|| loaded.collect::<Result<Vec<_>>>())?);
        Ok(())
    }
}

/// `given`, laid out as `table` is. Fails if it asks for something else.
fn as_before(given: &Spread, table: &Table) -> Result<Spread> {
    let refuse = |made: String| {
        Err(Error::usage(format!("the dataset was made {made}"))
            .advise("leave that option out, and its own layout is used"))
    };
    match &table.partition_by {
        _ if given.normalize && !table.normalize => refuse("without --normalize".to_owned()),
        names if given.partition_by.is_empty() || given.partition_by == *names => {
            Ok(Spread { normalize: table.normalize, partition_by: names.clone(), ..given.clone() })
        }
        names if names.is_empty() => refuse("without --partition-by".to_owned()),
        names => refuse(format!("with --partition-by {}", names.join(","))),
    }
}
