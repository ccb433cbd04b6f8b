//! The inputs of a run, and the passes over them.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::ahead::Ahead;
use super::choice::{is_glob, names_an_archive, natural_order};
use super::content::Content;
use super::discover::{Discovery, nothing_to_read};
use super::open::{Entry, Opened};
use super::pipe::Keep;
use super::settings::Settings;
use super::source::{Access, Input, Source};
use super::tabular::{Asked, Tabular};
use super::{Body, Document, Origin, Verbatim};
use crate::error::{Error, Result};
use crate::options::Options;
use crate::threads::lock;

/// How many small objects are asked for at once; their time is all waiting.
const REQUESTS_AHEAD: usize = 32;

/// The inputs of a run, in the order in which they are read.
pub struct Catalog {
    sources: Vec<Source>,
    settings: Arc<Settings>,
    /// The latest pass's. Threads of an abandoned pass may still add to theirs.
    meter: Mutex<Arc<AtomicU64>>,
    /// Set if the sources are tables.
    tabular: Option<Tabular>,
}

impl Catalog {
    /// With `replayable`, a pipe is spooled as it is read, so that `documents` can be called again.
    /// Without, that works only while no more than its head has been read.
    pub fn new(inputs: &[Input], options: &Options, replayable: bool) -> Result<Self> {
        let settings = Arc::new(Settings::new(options)?);
        let keep = if replayable || options.from_column.is_some() { Keep::All } else { Keep::Head };
        if inputs.is_empty() && !options.input.is_empty() {
            return Self::of_job(options, settings, keep);
        }
        if inputs.is_empty() && !settings.allow_no_input {
            return Err(Error::usage("no input was given")
                .advise("name a file, folder or URL, or `-` for standard input"));
        }
        let mut discovery = Discovery::new(&settings, keep);
        inputs.iter().try_for_each(|input| discovery.add(input))?;
        Ok(Self::of(discovery))
    }

    /// The inputs that a job names, each with its own settings.
    fn of_job(options: &Options, settings: Arc<Settings>, keep: Keep) -> Result<Self> {
        let mut sources = Vec::new();
        for input in &options.input {
            let own = Arc::new(settings.for_input(options, input)?);
            let name = input.path.to_string_lossy();
            let is_plain = name != "-" && !is_glob(&name) && !crate::store::is_url(&name);
            if input.required == Some(false) && is_plain && !input.path.try_exists()? {
                settings.pass_over(format!("{name} (missing)"));
                continue;
            }
            let mut discovery = Discovery::new(&own, keep);
            discovery.add(&Input::Path(input.path.clone()))?;
            sources.extend(
                discovery.sources.into_iter().map(|source| Source { settings: Some(own.clone()), ..source }),
            );
        }
        Ok(Self { sources, settings, meter: Mutex::default(), tabular: None })
    }

    pub(super) fn of(discovery: Discovery) -> Self {
        Self {
            sources: discovery.sources,
            settings: discovery.settings.clone(),
            meter: Mutex::default(),
            tabular: None,
        }
    }

    /// With `--from-column`, takes the sources as tables, and gives their columns.
    pub fn open_tables(
        &mut self,
        options: &Options,
        asked: &dyn Asked,
    ) -> Result<Option<arrow_schema::SchemaRef>> {
        if options.column_holds.is_some() && options.from_column.is_none() {
            return Err(Error::usage("--column-holds needs --from-column"));
        }
        self.tabular = options
            .from_column
            .as_ref()
            .map(|name| Tabular::new(name, options, asked, self.entries(None), &self.settings))
            .transpose()?;
        Ok(self.tabular.as_ref().map(|tabular| tabular.schema.clone()))
    }

    /// The CSV columns that are carried over.
    pub fn csv_types(&self) -> impl Iterator<Item = (&str, &crate::value::Type)> {
        self.tabular.iter().flat_map(Tabular::csv_types)
    }

    /// How many rows of the tables held no XML, in the latest pass.
    pub fn blank_rows(&self) -> u64 {
        self.tabular.as_ref().map_or(0, |tabular| tabular.blank.load(Ordering::Relaxed))
    }

    pub fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Leaves out the sources that `keep` refuses. It is no error if none remains.
    pub fn retain(&mut self, keep: impl FnMut(&Source) -> bool) {
        self.sources.retain(keep);
    }

    #[cfg(test)]
    pub fn documents(&self) -> Box<dyn Iterator<Item = Document> + Send + '_> {
        self.documents_from(0)
    }

    /// Every document from the source at `first`. Read or drop each `Body::Stream` before asking for the next.
    pub fn documents_from(&self, first: usize) -> Box<dyn Iterator<Item = Document> + Send + '_> {
        let meter = Arc::new(AtomicU64::new(0));
        *lock(&self.meter) = meter.clone();
        let settings = &self.settings;
        let reach = if settings.threads > 1 { settings.files_ahead() } else { 0 };
        let entries = (first..self.sources.len()).map(move |index| self.entry(index, Some(meter.clone())));
        let entries: Box<dyn Iterator<Item = Entry> + Send> = match &self.tabular {
            Some(tabular) => {
                tabular.blank.store(0, Ordering::Relaxed);
                Box::new(entries.flat_map(|table| tabular.entries(table)))
            }
            None => Box::new(entries),
        };
        let plain = self.tabular.is_none();
        let all_small_objects = self.sources.iter().all(Source::is_small_object);
        let mut levels =
            vec![Ahead::new(entries, if all_small_objects { REQUESTS_AHEAD } else { reach }, settings)];
        let mut needs_one = plain && first == 0 && !self.sources.is_empty() && !settings.allow_no_input;
        Box::new(std::iter::from_fn(move || {
            while let Some(level) = levels.last_mut() {
                match level.next() {
                    Some(Opened::Document(document)) => {
                        needs_one = false;
                        return Some(if plain && self.sources.len() == 1 && levels.len() == 1 {
                            alone(document)
                        } else {
                            document
                        });
                    }
                    Some(Opened::Archive { entries, live }) => {
                        levels.push(Ahead::new(entries, if live { 0 } else { reach }, settings))
                    }
                    None => _ = levels.pop(),
                }
            }
            std::mem::take(&mut needs_one).then(|| {
                let origin = Origin { name: self.sources[0].name.clone(), ..Origin::default() };
                Document {
                    body: Err(nothing_to_read(settings).in_file(&origin.name)),
                    origin: Arc::new(origin),
                }
            })
        }))
    }

    /// The documents that would be read. Only archives are opened, and a lone source in case it is one.
    pub fn list(&self) -> Result<Vec<Arc<Origin>>> {
        let mut listed = Vec::new();
        for entry in self.entries(None) {
            self.list_entry(entry, self.sources.len() == 1, &mut listed)?;
        }
        Ok(listed)
    }

    fn list_entry(&self, entry: Entry, lone: bool, listed: &mut Vec<Arc<Origin>>) -> Result<()> {
        if !lone && !names_an_archive(&entry.origin.name) && entry.content.is_ok() {
            listed.push(Arc::new(entry.origin));
            return Ok(());
        }
        match entry.open(&self.settings) {
            Opened::Document(document) => document.body.map(|_| listed.push(document.origin)),
            Opened::Archive { mut entries, .. } => {
                entries.try_for_each(|entry| self.list_entry(entry, false, listed))
            }
        }
    }

    fn entries(&self, meter: Option<Arc<AtomicU64>>) -> impl Iterator<Item = Entry> + Send + '_ {
        (0..self.sources.len()).map(move |index| self.entry(index, meter.clone()))
    }

    fn entry(&self, index: usize, meter: Option<Arc<AtomicU64>>) -> Entry {
        self.sources[index].entry(index, meter)
    }

    /// The source at `index`, if it is one document that can be read from any offset.
    pub fn verbatim(&self, index: usize) -> Result<Option<Verbatim>> {
        if self.tabular.is_some() {
            return Ok(None);
        }
        self.entry(index, None)
            .verbatim(&self.settings)
            .map_err(|error| error.in_file(&self.sources[index].name))
    }

    /// Notes the files that another process has passed over, and the members that it found `repeated`.
    pub fn take_note(&self, passed_over: Vec<String>, repeated: Vec<String>) {
        lock(&self.settings.passed_over).extend(passed_over);
        lock(&self.settings.repeated).extend(repeated);
    }

    /// The sources that repeat an earlier one.
    pub fn named_again(&self) -> Vec<String> {
        // Only those that look alike are worth a look at the disk.
        let mut alike = IndexMap::<_, Vec<&Source>, RandomState>::default();
        for source in &self.sources {
            let stamp = (Path::new(&source.name).file_name(), source.size, source.modified);
            alike.entry(stamp).or_default().push(source);
        }
        let (suspects, mut seen) = (alike.values().filter(|all| all.len() > 1).flatten(), HashSet::default());
        let again = suspects.filter(|source| source.id().is_some_and(|id| !seen.insert(id)));
        again.map(|source| source.name.clone()).collect()
    }

    /// The members that their archive holds more than once, as far as they have been seen.
    pub fn repeated(&self) -> Vec<String> {
        lock(&self.settings.repeated).iter().cloned().collect()
    }

    /// Stored bytes that `Deferred` and `Stream` bodies have consumed since `documents` was last called.
    pub fn consumed(&self) -> u64 {
        lock(&self.meter).load(Ordering::Relaxed)
    }

    /// The files in folders and archives that were not chosen, as far as they have been seen.
    pub fn passed_over(&self) -> Vec<String> {
        let mut names: Vec<_> = lock(&self.settings.passed_over).iter().cloned().collect();
        names.sort_by(|a, b| natural_order(a, b));
        names
    }
}

impl Source {
    /// It is the catalog's source at `index`, or was named by that one.
    pub(super) fn entry(&self, index: usize, meter: Option<Arc<AtomicU64>>) -> Entry {
        let stored = match &self.access {
            Access::Shared(stored) => stored.clone(),
            #[cfg(feature = "http")]
            Access::Fresh(open) => open(),
        };
        let (name, place, size, modified) = (self.name.clone(), self.place.clone(), self.size, self.modified);
        let origin = Origin { name, source: index, size, modified, place, ..Origin::default() };
        Entry {
            origin,
            content: Ok(Content { stored, meter }),
            verdict: self.verdict,
            depth: 0,
            settings: self.settings.clone(),
        }
    }
}

/// A run's only document is worth cutting into chunks, however small.
fn alone(document: Document) -> Document {
    let body = match document.body {
        Ok(Body::Deferred { load, .. }) => load().map(Body::Whole),
        other => other,
    };
    Document { body, ..document }
}
