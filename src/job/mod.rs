//! Options, checked and turned into what a run works with.

mod carried;
mod file;
mod tables;
pub mod write;
mod xsd;

use std::collections::hash_map::{Entry, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

pub use self::tables::needs_folder;
use self::xsd::GivenXsd;
use crate::error::{Error, Result};
use crate::input::GivenDtd;
use crate::limits::Limits;
use crate::options::{Empty, OnError, Options, RowGroupSize, Size, pair};
use crate::scan::Backend;
use crate::schema::declared::Declared;
use crate::schema::{Effect, Rules};
use crate::select::{Means, Plans, Request, Selection, Units};
use crate::shred::ShredSettings;
use crate::split::{Pattern, Setup, Table};
use crate::threads::lock;
use crate::write::WriteSettings;
use crate::xml::dtd::{Dtd, DtdSettings};
use crate::xml::fault::Fault;
use crate::xpath::{self, Expr};

/// Small enough to stay in a core's cache while it is parsed and typed.
const CHUNK_SIZE: u64 = 2 << 20;
/// Each chunk has a cost for each of its columns, so inputs with plenty for every thread take larger ones.
const LARGE_CHUNK_SIZE: u64 = 4 << 20;
const FEW_ROWS: u64 = 1000;
const ROW_GROUP_SIZE: u64 = 128 << 20;

pub struct Job {
    pub options: Options,
    pub limits: Limits,
    pub write: WriteSettings,
    pub chunk_size: usize,
    pub row_group_size: RowGroupSize,
    pub xsd: Option<GivenXsd>,
    /// The columns that `--from-column` carries over, once the inputs have been found.
    pub carried: Option<arrow_schema::SchemaRef>,
    /// One for each `--table`, with its name.
    pub tables: Vec<(String, Job)>,
    pub backend: Backend,
    pinned: Option<Arc<Declared>>,
    rules: Arc<Rules>,
    prefixes: Vec<(String, String)>,
    request: Request,
    /// Some XPath compares with a date or a word, by `<` or `>`.
    orders_by_text: bool,
    /// By record path. They remember which of them have failed, and their surveys.
    plans: Mutex<HashMap<String, Plans>>,
    given_dtd: Option<GivenDtd>,
    dtd: Arc<Dtd>,
}

impl Job {
    /// Reads the job file too, if `options` name one.
    pub fn new(options: &Options) -> Result<Self> {
        let options = options.resolved()?;
        Self::checked(&options, None).map_err(|error| options.locate(error))
    }

    /// A table shares what the job `above` it has read, unless its own options differ.
    fn checked(options: &Options, above: Option<&Self>) -> Result<Self> {
        if options.threads == Some(0) {
            return Err(Error::usage("--threads must be at least 1"));
        }
        if options.on_error != Some(OnError::Skip)
            && (options.rejects.is_some() || options.max_errors.is_some())
        {
            return Err(Error::usage("--rejects and --max-errors need --on-error skip"));
        }
        options.refuse_urls()?;
        let limits = Limits::new(options)?;
        let memory = options.memory.map_or(u64::MAX, |size| size.0);
        // A few rows should not wait for whole chunks to be read ahead.
        let usual_chunk =
            if options.limit.is_some_and(|rows| rows <= FEW_ROWS) { 64 << 10 } else { CHUNK_SIZE };
        let prefixes = options.namespace.iter().map(|given| {
            pair("namespace", "PREFIX=URI", given).map(|(prefix, uri)| (prefix.into(), uri.into()))
        });
        let (given_dtd, dtd) = match above.filter(|above| above.has_dtd_of(options, limits)) {
            Some(above) => (above.given_dtd.clone(), above.dtd.clone()),
            None => {
                let given = GivenDtd::new(options)?;
                let dtd = read_dtd(options, given.as_ref(), limits)?;
                (given, Arc::new(dtd))
            }
        };
        let prefixes: Vec<_> = prefixes.collect::<Result<_>>()?;
        let rules = Arc::new(Rules::new(options, &prefixes)?);
        let pinned = options.schema.as_ref().map(Declared::pinned).transpose()?;
        let write = WriteSettings::new(options)?;
        let mut job = Self {
            chunk_size: options
                .chunk_size
                .map_or(usual_chunk.min(memory / 128).max(1), |size| size.0.min(128 << 20))
                as usize,
            row_group_size: options
                .row_group_size
                .unwrap_or(RowGroupSize::Xml(Size(ROW_GROUP_SIZE.min(memory / 8).max(1)))),
            backend: write.backend,
            write,
            pinned: pinned.map(|pinned| Arc::new(rules.amend(pinned))),
            rules,
            request: Request::new(&options.with_field_pairs(), &prefixes)?,
            orders_by_text: false,
            plans: Mutex::default(),
            prefixes,
            dtd,
            options: options.clone(),
            xsd: GivenXsd::new(options, above.and_then(|above| above.xsd.as_ref()))?,
            carried: None,
            tables: Vec::new(),
            given_dtd,
            limits,
        };
        job.tables = job.of_tables()?;
        let (record, _) = job.selection(options.record.as_deref().unwrap_or("/*"))?;
        job.orders_by_text = job.request.orders_by_text(&record)?;
        if options.record.is_none() && options.schema.is_some() {
            return Err(Error::usage("a job with a `schema` needs a record too"));
        }
        Ok(job)
    }

    fn has_dtd_of(&self, other: &Options, limits: Limits) -> bool {
        let own = &self.options;
        (&own.dtd, own.strict, &own.encoding, &own.default_encoding, self.limits)
            == (&other.dtd, other.strict, &other.encoding, &other.default_encoding, limits)
    }

    /// Whether every table's schema is known before any data is read, so that one pass is always enough.
    pub fn is_pinned(&self) -> bool {
        let Options { table, tables, .. } = &self.options;
        let section = |pair: &String| tables.get(pair.split_once('=')?.0);
        let pinned = |pair: &String| section(pair).is_some_and(|section| section.schema.is_some());
        if table.is_empty() { self.pinned.is_some() } else { table.iter().all(pinned) }
    }

    /// The job file, and the schemas and DTDs that the options name.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let jobs = std::iter::once(self).chain(self.tables.iter().map(|(_, job)| job));
        let named = jobs.flat_map(|job| [&job.options.xsd, &job.options.dtd]);
        named.chain(self.options.source.iter().map(|source| &source.path)).filter_map(|path| path.as_deref())
    }

    pub fn wants_few_rows(&self) -> bool {
        self.options.limit.is_some_and(|rows| rows <= FEW_ROWS)
    }

    pub fn declares_types(&self) -> bool {
        self.rules.has(|effect| matches!(effect, Effect::Type(_)))
    }

    /// Fails if there are several tables, for what can show only one.
    pub fn require_one_table(&self) -> Result<()> {
        let error = || {
            Error::usage("only a dataset, `schema` and `check` take --table")
                .advise("name one table's rows with --record")
        };
        self.tables.is_empty().then_some(()).ok_or_else(error)
    }

    /// Chooses the size of chunks, now that each thread is known to get about `share` bytes of the input.
    pub fn expect_share(&mut self, share: u64) {
        let is_free =
            self.options.chunk_size.is_none() && self.options.memory.is_none() && !self.wants_few_rows();
        if is_free && share >= 16 * LARGE_CHUNK_SIZE {
            self.chunk_size = LARGE_CHUNK_SIZE as usize;
        }
    }

    pub fn allows_empty(&self, what: Empty) -> bool {
        self.options.allow_empty.contains(&what)
    }

    /// The fields of `record` that are known before the data is read.
    fn declared(&self, record: &str) -> Result<Option<Arc<Declared>>> {
        let amend = |declared| Arc::new(self.rules.amend(declared));
        let from_xsd = || self.xsd.as_ref().map(|xsd| xsd.declared(record, &self.limits).map(amend));
        self.pinned.clone().map(Ok).or_else(from_xsd).transpose()
    }

    /// `record` parsed; and the best plan left for it, unless the pattern does all that is asked.
    fn selection(&self, record: &str) -> Result<(Expr, Option<Arc<Selection>>)> {
        let expr = xpath::parse(record)?;
        let decided = Pattern::decides(&expr);
        if decided && !self.request.shapes_rows() {
            return Ok((expr, None));
        }
        // A bad record, a size limit and the check on a guessed record must each concern one record.
        let Options { record: given, on_error, max_record_size, .. } = &self.options;
        let small_units = given.is_none() || *on_error == Some(OnError::Skip) || max_record_size.is_some();
        let means = Means { decided, small_units, reaps: self.reaps(), applies: Pattern::applies };
        let selection = match lock(&self.plans).entry(record.into()) {
            Entry::Occupied(known) => known.get().current().clone(),
            Entry::Vacant(new) => new.insert(Plans::new(&self.request, &expr, means)?).current().clone(),
        };
        Ok((expr, Some(selection)))
    }

    /// What to say if any table orders by text.
    pub fn note_on_order(&self) -> Option<&'static str> {
        let note = "`<` and `>` compare only numbers in XPath 1.0, and are false for any other text; \
                    for a date, write translate(substring(FIELD,1,10),'-','') > 20240131";
        (self.orders_by_text || self.tables.iter().any(|(_, job)| job.orders_by_text)).then_some(note)
    }

    /// The check on a guessed record needs the sizes of elements.
    fn reaps(&self) -> bool {
        self.options.record.is_some()
    }

    /// Whether the XPaths may need the input to be read more than once.
    pub fn may_reread(&self) -> bool {
        lock(&self.plans).values().any(Plans::may_reread)
            || self.tables.iter().any(|(_, job)| job.may_reread())
    }

    /// Whether a pass may find, after it has given rows, that the XPaths need another plan.
    pub fn may_start_over(&self) -> bool {
        lock(&self.plans).values().any(Plans::may_fail)
    }

    /// How many plans for `record` have given way to another.
    pub fn failed_plans(&self, record: &str) -> usize {
        lock(&self.plans).get(record).map_or(0, Plans::failures)
    }

    /// For reading the rows that `record` selects.
    pub fn setup(&self, record: &str) -> Result<Setup> {
        let (mut pattern, (expr, selection)) = (Pattern::default(), self.selection(record)?);
        let units = selection.as_ref().map_or(&Units::Records, |selection| &selection.units);
        pattern.add(0, &expr, units, &self.prefixes);
        let declared = match (self.declared(record)?, &selection) {
            (Some(declared), Some(selection)) => selection.amend(&declared)?.map(Arc::new),
            (declared, _) => declared,
        };
        Ok(Setup {
            tables: vec![Table { declared, rules: self.rules.clone(), selection }],
            reaps: self.reaps(),
            ..self.setup_without_rows(pattern)
        })
    }

    /// For checking and tallying the elements that `pattern` leads into.
    pub fn setup_without_rows(&self, pattern: Pattern) -> Setup {
        Setup {
            pattern: pattern.into(),
            reaps: false,
            surveying: false,
            spares: None,
            tables: Vec::new(),
            shred: ShredSettings {
                backend: self.backend,
                limits: self.limits,
                keep_xmlns: self.options.keep_xmlns,
            },
            strict: self.options.strict,
            skip: self.options.on_error == Some(OnError::Skip),
            allow_empty_files: self.allows_empty(Empty::Files),
            given_dtd: self.given_dtd.clone(),
            dtd: self.dtd.clone(),
        }
    }
}

fn read_dtd(options: &Options, given: Option<&GivenDtd>, limits: Limits) -> Result<Dtd> {
    let Some((path, given)) = options.dtd.as_ref().zip(given) else { return Ok(Dtd::default()) };
    let settings = DtdSettings {
        strict: options.strict,
        standalone: false,
        limits,
        given: Some(&given.text),
        load: &|id| given.sibling(id),
    };
    Dtd::given(&settings).map_err(|fault| {
        let cause = if let Fault::Invalid(invalid) = fault {
            invalid.cause
        } else {
            "the DTD is cut short".to_owned()
        };
        Error::data(cause).in_file(path.display())
    })
}
