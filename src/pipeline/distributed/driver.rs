//! Divides the inputs, has them surveyed, and adds up the answers as one pass would have.

use std::ops::Range;

use rayon::prelude::*;

use super::chain::{Chain, Link};
use super::task::{Part, Plan, Stretch, Survey, Task};
use super::{Distribution, Split, decode, encode};
use crate::error::{Error, Result};
use crate::input::{Address, Source};
use crate::options::Options;
use crate::pipeline::Run;
use crate::pipeline::pass::{Pass, too_many_errors};
use crate::split::Outline;

/// What opening a file costs, in bytes that could be read meanwhile.
const FILE_OVERHEAD: u64 = 16 << 10;

/// Has each task carried out, and gives the answers in order.
pub type Scheduler<'s> = dyn FnMut(Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> + 's;

/// Some consecutive sources.
struct Lane {
    sources: Range<usize>,
    work: Work,
}

enum Work {
    Whole(Box<Option<Result<Survey>>>),
    Ranges(Chain),
}

impl Lane {
    fn slots(&mut self) -> Vec<(Option<&Stretch>, &mut Option<Result<Survey>>)> {
        match &mut self.work {
            Work::Whole(survey) => vec![(None, &mut **survey)],
            Work::Ranges(chain) => {
                chain.links.iter_mut().map(|Link { stretch, survey }| (Some(&*stretch), survey)).collect()
            }
        }
    }
}

/// Refuses the options that have no meaning for parts that know nothing of each other.
fn refuse_unfit(options: &Options) -> Result<()> {
    let unfit = [
        ("table", !options.table.is_empty()),
        ("normalize", options.normalize),
        ("rejects", options.rejects.is_some()),
        ("dry-run", options.dry_run),
        ("partition-by", !options.partition_by.is_empty()),
        ("max-file-size", options.max_file_size.is_some()),
        ("roll-every", options.roll_every.is_some()),
        ("append", options.append),
        ("evolve", options.evolve),
    ];
    if options.input.iter().any(|input| {
        [&input.encoding, &input.default_encoding] != [&None; 2]
            || [&input.include, &input.matches] != [&Vec::<String>::new(); 2]
    }) {
        return Err(Error::usage("the settings of single inputs cannot be used in a distributed run"));
    }
    unfit.iter().find(|(_, given)| *given).map_or(Ok(()), |(name, _)| {
        Err(Error::usage(format!("--{name} cannot be used in a distributed run"))
            .advise("leave it out, or convert on one machine"))
    })
}

impl Run {
    pub fn distribute(&self, split: Split, schedule: &mut Scheduler) -> Result<Distribution> {
        refuse_unfit(&self.job.options)?;
        let sources = self.catalog.sources();
        let addresses: Vec<_> = sources.iter().map(Source::address).collect::<Result<_>>()?;
        let split_size = match split {
            Split::Bytes(size) => size.max(1),
            Split::Among(count) => {
                let total: u64 = sources.iter().map(|source| source.size.unwrap_or(0) + FILE_OVERHEAD).sum();
                let tasks = total.div_ceil(128 << 20).max(1).next_multiple_of(count.max(1) as u64);
                total.div_ceil(tasks).max(4 << 20)
            }
        };
        let mut distribution = self.with_records(|pass| {
            let mut lanes = self.workers.install(|| self.lanes(pass, split_size))?;
            while self.survey_round(pass, &addresses, &mut lanes, schedule)? {}
            self.add_up(pass, &addresses, lanes)
        })?;
        distribution.report = self.conclude(distribution.report)?;
        Ok(distribution)
    }

    fn lanes(&self, pass: &Pass, split_size: u64) -> Result<Vec<Lane>> {
        let (options, sources, parser) = (&self.job.options, self.catalog.sources(), &*pass.parser);
        // Each row then depends on all the rows before it.
        if options.limit.is_some() || self.job.fills_down() || sources.is_empty() {
            return Ok(vec![Lane { sources: 0..sources.len(), work: Work::Whole(Box::default()) }]);
        }
        let local = parser.setup.selections().all(|(_, selection)| selection.is_local());
        let divisible = local && options.from_column.is_none() && !options.validate;
        let chain = |index: usize| -> Result<Option<Chain>> {
            let large = divisible && sources[index].size.is_some_and(|size| size > split_size);
            let text = if large { self.catalog.verbatim(index)? } else { None };
            text.map(|text| Chain::new(text, split_size, parser)).transpose()
        };
        let chains: Vec<_> = (0..sources.len()).into_par_iter().map(chain).collect::<Result<_>>()?;
        let (mut lanes, mut room) = (Vec::<Lane>::new(), 0);
        for (index, chain) in chains.into_iter().enumerate() {
            let size = sources[index].size.map_or(split_size, |size| size + FILE_OVERHEAD);
            match (chain, lanes.last_mut()) {
                (None, Some(Lane { sources, work: Work::Whole(_) })) if size <= room => sources.end += 1,
                (chain, _) => {
                    let work = chain.map_or(Work::Whole(Box::default()), Work::Ranges);
                    lanes.push(Lane { sources: index..index + 1, work });
                    room = split_size;
                }
            }
            room = room.saturating_sub(size);
        }
        Ok(lanes)
    }

    fn task(&self, pass: &Pass, sources: &[Address], stretch: Option<&Stretch>) -> Task {
        let (mut options, record) = (self.job.options.clone(), pass.record.clone());
        options.move_paths(&|path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned()));
        let roots = self.job.xsd.iter().flat_map(|xsd| xsd.expected_roots()).collect();
        Task {
            options,
            failed_plans: self.job.failed_plans(&record),
            record,
            roots,
            sources: sources.to_vec(),
            stretch: stretch.cloned(),
        }
    }

    /// Has everything surveyed that is not yet. Returns whether there was anything.
    fn survey_round(
        &self,
        pass: &Pass,
        addresses: &[Address],
        lanes: &mut [Lane],
        schedule: &mut Scheduler,
    ) -> Result<bool> {
        pass.check_selections()?;
        let (mut tasks, mut slots) = (Vec::new(), Vec::new());
        for lane in lanes.iter_mut() {
            let sources = &addresses[lane.sources.clone()];
            for (stretch, slot) in lane.slots().into_iter().filter(|(_, slot)| slot.is_none()) {
                tasks.push(encode(&self.task(pass, sources, stretch))?);
                slots.push(slot);
            }
        }
        if tasks.is_empty() {
            return Ok(false);
        }
        let answers = schedule(tasks)?;
        if answers.len() != slots.len() {
            return Err(Error::usage("the scheduler must give one answer for each task"));
        }
        for (slot, answer) in slots.into_iter().zip(answers) {
            *slot = decode(&answer)?;
            if slot.is_none() {
                pass.parser.setup.selections().for_each(|(_, selection)| selection.give_up());
            }
        }
        pass.check_selections()?;
        for lane in lanes {
            if let Work::Ranges(chain) = &mut lane.work {
                self.workers.install(|| chain.verify(&pass.parser))?;
            }
        }
        self.control.proceed().map(|()| true)
    }

    fn add_up(&self, pass: &mut Pass, addresses: &[Address], lanes: Vec<Lane>) -> Result<Distribution> {
        let mut parts = Vec::new();
        for mut lane in lanes {
            let (sources, mut outline) = (lane.sources.clone(), Outline::default());
            for (stretch, slot) in lane.slots() {
                let Survey { totals, passed_over, repeated, .. } =
                    slot.take().expect("every slot is surveyed")?;
                if totals.rows > 0 || parts.is_empty() {
                    let task = self.task(pass, &addresses[sources.clone()], stretch);
                    parts.push(encode(&Part { task, rows_before: pass.totals.rows, rows: totals.rows })?);
                }
                self.catalog.take_note(passed_over, repeated);
                outline.merge(&totals.outline);
                pass.totals.add(totals, sources.start);
                pass.check_totals()?;
            }
            if matches!(lane.work, Work::Ranges(_)) {
                outline.deduce_repeats();
            }
            pass.totals.outline.merge(&outline);
            pass.totals.complete &= sources.end == addresses.len();
            pass.check_guess()?;
        }
        let (inferred, report) = pass.conclusion()?;
        let plan = Plan { observed: pass.totals.observed.clone(), metadata: inferred.metadata.clone() };
        Ok(Distribution { schema: inferred.schema(), plan: encode(&plan)?, parts, report })
    }
}

impl Pass<'_> {
    /// Applies the limits that no task passed alone.
    fn check_totals(&self) -> Result<()> {
        let (job, totals) = (&self.run.job, &self.totals);
        if totals.observed.iter().any(|observed| observed.paths > job.limits.paths()) {
            return Err(job.limits.too_many_columns());
        }
        match (job.options.max_errors, totals.first_skipped.first()) {
            (Some(most), Some(first)) if totals.skipped > most => Err(too_many_errors(first.clone(), most)),
            _ => Ok(()),
        }
    }
}
