//! Settles a dataset's tables: as given, as its manifest has them, or one for each root.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Run;
use super::pass::{Flow, Pass};
use super::record::{SAMPLE, expect_roots};
use super::totals::Totals;
use crate::error::{Error, Result};
use crate::job::Job;
use crate::report::Report;
use crate::split::{Choice, Outline, Spares, TOP};

/// A Stack Exchange archive has eight roots.
const SPARES: usize = 16;

/// Which rows a table holds.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Selector {
    /// As given with `--table`.
    pub name: Option<String>,
    /// Set if the record was found unaided, for documents with this root.
    pub root: Option<String>,
    pub record: String,
}

/// The tables of one pass.
pub struct Tables<'r> {
    /// Each with its job, and with the choice that is still to be confirmed if its record is a guess.
    known: Vec<(Selector, &'r Job, Option<Choice>)>,
    job: &'r Job,
    spares: Option<Arc<Spares>>,
    /// Each root is to have a table.
    by_root: bool,
    refuted: std::cell::Cell<bool>,
}

impl Selector {
    fn unaided(root: &str, choice: &Choice) -> Self {
        let record = if *choice == Choice::Roots { format!("/{root}") } else { choice.xpath() };
        Self { name: None, root: Some(root.to_owned()), record }
    }

    /// Whether both stand for the same table of a dataset.
    pub fn is_for(&self, name: &Option<String>, root: &Option<String>) -> bool {
        (&self.name, &self.root) == (name, root)
    }
}

/// What is assumed of a root that has not been surveyed.
fn all_children(root: &str) -> Choice {
    Choice::Children { parent: format!("/{root}"), header: Vec::new() }
}

/// `outline` as if all documents had `root`.
fn of_root<'o>(outline: &'o Outline, root: &str) -> Cow<'o, Outline> {
    let mut outline = Cow::Borrowed(outline);
    if outline.places[TOP].children.len() > 1 {
        outline.to_mut().places[TOP].children.retain(|name, _| &**name == root);
    }
    outline
}

impl Run {
    /// Calls `attempt` with a pass to read, and again if a guess proves wrong. A dataset has `earlier` tables.
    pub(super) fn with_tables<T>(
        &self,
        earlier: &[Selector],
        mut attempt: impl FnMut(&mut Pass, &Tables) -> Result<T>,
    ) -> Result<T> {
        let mut sample = if earlier.is_empty() { SAMPLE } else { 0 };
        loop {
            let mut tables = self.tables(earlier, sample)?;
            let mut pass = tables.pass(self)?;
            let outcome = attempt(&mut pass, &tables);
            if tables.refuted.get() {
                // To reach a later root takes most of a pass, so that survey is made only once.
                let several = pass.totals.outline.places[TOP].children.len() > 1;
                sample = if several {
                    u64::MAX
                } else {
                    sample.max(pass.totals.bytes).max(SAMPLE).saturating_mul(2)
                };
            } else if outcome.is_ok() || !pass.must_start_over() {
                return outcome;
            }
        }
    }

    /// Reads the tables of `--table`, and writes nothing.
    pub(super) fn check_tables(&self) -> Result<Report> {
        self.with_tables(&[], |pass, _| {
            pass.read(&mut |_, _| Ok(Flow::Go))?;
            pass.require_matches().map(|()| pass.report())
        })
    }

    fn tables(&self, earlier: &[Selector], sample: u64) -> Result<Tables<'_>> {
        let job = &self.job;
        let mut tables =
            Tables { known: Vec::new(), job, spares: None, by_root: false, refuted: false.into() };
        let named = job.tables.iter().map(|(name, job)| (Some(name.clone()), job));
        for (name, job) in named.chain([(None, job)]) {
            let Some(record) = job.options.record.clone() else { continue };
            if job.xsd.is_some() && matches!(record.trim(), "/" | "/*") {
                expect_roots(job, &self.survey(SAMPLE)?);
            }
            let mut others = earlier.iter().filter(|other| other.name == name);
            // A job that pins each root as a record fits a dataset that found the same unaided.
            let is_roots = |other: &Selector| {
                other.root.as_ref().is_some_and(|root| *other == Selector::unaided(root, &Choice::Roots))
            };
            let all_roots = earlier.len() == 1 && record == Choice::Roots.xpath();
            let root = match others
                .clone()
                .find(|other| other.record == record || (all_roots && is_roots(other)))
            {
                Some(same) => same.root.clone(),
                None => others.next().map_or(Ok(None), |other| {
                    Err(Error::usage(format!("the dataset's record is `{}`, not `{record}`", other.record))
                        .advise("leave the record out, and the dataset's own is used"))
                })?,
            };
            tables.known.push((Selector { name, root, record }, job, None));
        }
        if !tables.known.is_empty() {
            return Ok(tables);
        }
        tables.known.extend(earlier.iter().map(|selector| (selector.clone(), job, None)));
        tables.by_root = earlier.iter().all(|selector| selector.root.is_some());
        if tables.by_root && (sample > 0 || job.xsd.is_some()) {
            let sample = sample.max(SAMPLE);
            let survey = self.survey(sample)?;
            expect_roots(job, &survey);
            tables.add_roots(&survey, survey.complete || survey.bytes < sample);
        }
        Ok(tables)
    }
}

impl<'r> Tables<'r> {
    /// Adds a table for each new root in `survey`. It is `settled` if a longer one would show no more.
    fn add_roots(&mut self, survey: &Totals, settled: bool) {
        let roots: Vec<_> = survey.outline.children(TOP).map(|(_, root)| root).collect();
        // Different roots in one file are kinds of record.
        if self.known.is_empty() && roots.len() != 1 && survey.roots.len() <= 1 {
            self.known.push((
                Selector { record: Choice::Roots.xpath(), ..Selector::default() },
                self.job,
                None,
            ));
            self.by_root = false;
            return;
        }
        for (index, root) in roots.iter().enumerate() {
            let choice = Choice::new(&of_root(&survey.outline, &root.local));
            let barely_begun = !settled && index > 0 && root.count == 1 && choice == Choice::Roots;
            if !barely_begun && !self.has_root(&root.local) {
                let selector = Selector::unaided(&root.local, &choice);
                self.known.push((
                    selector,
                    self.job,
                    (!settled && choice != Choice::Roots).then_some(choice),
                ));
            }
        }
    }

    fn has_root(&self, root: &str) -> bool {
        self.known.iter().any(|(selector, ..)| selector.root.as_deref() == Some(root))
    }

    fn pass(&mut self, run: &'r Run) -> Result<Pass<'r>> {
        let mut records: Vec<_> =
            self.known.iter().map(|(selector, job, _)| (*job, &*selector.record)).collect();
        let shown = records.iter().map(|(_, record)| *record).collect::<Vec<_>>().join(" | ");
        let mut setup = run.job.setup_of(&records)?;
        // What an XML Schema or an XPath makes of a root must be known before it is read.
        let alike = setup.tables.iter().all(|table| table.declared.is_none() && table.selection.is_none());
        if self.by_root && alike && !records.is_empty() {
            let roots: Vec<_> =
                self.known.iter().filter_map(|(selector, ..)| selector.root.as_deref()).collect();
            let others = format!("/*[not(self::{})]/*", roots.join(" or self::"));
            records.push((self.job, &others));
            setup = run.job.setup_of(&records)?;
            setup.tables.resize(self.known.len() + SPARES, setup.tables[self.known.len()].clone());
            setup.spares = Some(Spares::new(self.known.len(), SPARES).into());
        }
        self.spares = setup.spares.clone();
        Ok(run.pass(setup, shown))
    }

    pub fn job(&self, table: usize) -> &'r Job {
        self.known.get(table).map_or(self.job, |(_, job, _)| job)
    }

    /// `None` for a spare that no root has taken.
    pub fn selector(&self, table: usize) -> Option<Selector> {
        let spare = || {
            let root = self.spares.as_ref()?.roots().into_iter().nth(table - self.known.len())?;
            Some(Selector::unaided(&root, &all_children(&root)))
        };
        self.known.get(table).map(|(selector, ..)| selector.clone()).or_else(spare)
    }

    /// The tables that are in use: those known beforehand, and then the others as their roots appeared.
    pub fn in_use(&self, totals: &Totals) -> Vec<(usize, Selector)> {
        let spares = self.spares.as_ref().map(|spares| spares.roots()).unwrap_or_default();
        let spare = |root: &Arc<str>| Some(self.known.len() + spares.iter().position(|spare| spare == root)?);
        let tables =
            (0..self.known.len()).chain(totals.outline.places[TOP].children.keys().filter_map(spare));
        tables.filter_map(|table| Some((table, self.selector(table)?))).collect()
    }

    /// Whether every root has the right table. With `whole`, no more of their documents is to come.
    pub fn are_right(&self, totals: &Totals, whole: bool) -> bool {
        let is_right = |root: &Arc<str>| {
            let known = self.known.iter().find(|(selector, ..)| selector.root.as_deref() == Some(root));
            let guess = match (known, &self.spares) {
                (Some((_, _, None)), _) => return true,
                (Some((_, _, Some(guess))), _) => guess.clone(),
                (None, Some(spares)) if spares.roots().len() <= spares.count => all_children(root),
                (None, _) => return false,
            };
            let outline = of_root(&totals.outline, root);
            if whole { Choice::new(&outline) == guess } else { !guess.is_refuted(&outline) }
        };
        !self.by_root || totals.outline.places[TOP].children.keys().all(is_right)
    }

    /// Fails, so that the pass starts over, unless [`Self::are_right`].
    pub fn verify(&self, totals: &Totals) -> Result<()> {
        self.refuted.set(!self.are_right(totals, totals.complete));
        if self.refuted.get() { Err(Error::data("the first guess at the tables was wrong")) } else { Ok(()) }
    }

    /// For a record found unaided, the plainest path that selects the same elements.
    pub fn plainest(&self, selector: &Selector, outline: &Outline) -> String {
        let root = selector.root.as_ref().map(|root| format!("/{root}/"));
        let paths = outline.all().filter(|(_, place)| place.records > 0).map(|(id, _)| outline.path(id));
        let mut paths = paths.filter(|path| root.as_ref().is_some_and(|root| path.starts_with(root)));
        paths.next().filter(|_| paths.next().is_none()).unwrap_or_else(|| selector.record.clone())
    }
}
