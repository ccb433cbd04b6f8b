//! What `--xsd` declares for a run's records.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::options::Options;
use crate::schema::declared::Declared;
use crate::threads::lock;
use crate::xsd::Xsd;

pub struct GivenXsd {
    path: PathBuf,
    xsd: Arc<Xsd>,
    learned: Mutex<Learned>,
}

#[derive(Default)]
struct Learned {
    /// The local names of the inputs' roots; empty if they have not been looked at.
    roots: Vec<Arc<str>>,
    /// How many levels were declared last, if the column limit cut them short.
    levels: Option<usize>,
}

impl GivenXsd {
    /// It is not compiled again if it is the one that is `known`.
    pub fn new(options: &Options, known: Option<&Self>) -> Result<Option<Self>> {
        if options.validate && options.xsd.is_none() {
            return Err(Error::usage("--validate needs --xsd"));
        }
        if options.validate && !cfg!(feature = "validate") {
            return Err(Error::usage("this build cannot validate: it lacks the Cargo feature `validate`"));
        }
        let Some(path) = options.xsd.clone() else { return Ok(None) };
        let xsd = match known.filter(|known| known.path == path) {
            Some(known) => known.xsd.clone(),
            None => Xsd::read(&path)?.into(),
        };
        Ok(Some(Self { xsd, path, learned: Mutex::default() }))
    }

    fn learned(&self) -> MutexGuard<'_, Learned> {
        lock(&self.learned)
    }

    /// Any global element could be a root, so a path such as `/*` needs to be told which are.
    pub fn expect_roots(&self, roots: impl Iterator<Item = Arc<str>>) {
        self.learned().roots = roots.collect();
    }

    pub fn expected_roots(&self) -> Vec<Arc<str>> {
        self.learned().roots.clone()
    }

    pub fn declared(&self, record: &str, limits: &Limits) -> Result<Declared> {
        let mut learned = self.learned();
        let found =
            self.xsd.record(&crate::xpath::parse(record)?, &learned.roots, limits).ok_or_else(|| {
                let roots: Vec<_> = self.xsd.roots().take(8).map(|root| format!("<{root}>")).collect();
                Error::data(format!("the schema declares no record at `{record}`"))
                    .in_file(self.path.display())
                    .advise(format!(
                        "check --record, and that this is the input's schema; its roots include {}",
                        roots.join(", ")
                    ))
            })?;
        learned.levels = found.levels;
        Ok(found.fields)
    }

    pub fn notes(&self) -> Vec<String> {
        let missing = self.xsd.missing.iter().map(|location| {
            format!(
                "{location} is not beside the schema and is never fetched, so what it defines is inferred"
            )
        });
        let cut = self.learned().levels.map(|levels| {
            format!("the schema is too wide for --max-columns, so fields more than {levels} levels down are inferred")
        });
        missing.chain(cut).collect()
    }
}
