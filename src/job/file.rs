//! The TOML job file: reading it, laying flags over it, and pointing at its lines.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::{Error, Result, closest};
use crate::options::{JobSource, Options};
use crate::position::Extent;
use crate::store::{is_url, without_secrets};

/// The newest version of the format.
pub const VERSION: u64 = 1;

/// Options of the form `KEY=VALUE`, where a flag replaces only the job's entry for the same key.
const KEYED: [&str; 8] = ["namespace", "var", "table", "map", "pivot", "rename", "type", "max-length"];

impl Options {
    /// Reads a TOML job file. Relative paths in it are taken from its folder.
    pub fn from_job_file(path: impl AsRef<Path>) -> Result<Self> {
        let (path, name) = (path.as_ref(), path.as_ref().display().to_string());
        let text = std::fs::read_to_string(path).map_err(|error| {
            Error::usage(format!("cannot read the job file: {error}")).in_file(without_secrets(&name))
        })?;
        let (mut options, folder) =
            (JobSource { name, path: Some(path.to_owned()), text }.read()?, path.parent().unwrap_or(path));
        options.move_paths(&|path| folder.join(path));
        Ok(options)
    }

    /// Reads the text of a job file. Relative paths in it are taken from the current folder.
    pub fn from_job_text(text: &str) -> Result<Self> {
        JobSource { name: "<job>".to_owned(), path: None, text: text.to_owned() }.read()
    }

    /// These options laid over the job that [`Self::job`] or [`Self::job_text`] gives, if either does.
    pub fn resolved(&self) -> Result<Self> {
        let job = match (&self.job, &self.job_text) {
            (None, None) => return Ok(self.clone()),
            (Some(path), None) => Self::from_job_file(path)?,
            (None, Some(text)) => Self::from_job_text(text)?,
            (Some(_), Some(_)) => return Err(Error::usage("give a job as a path or as text, not both")),
        };
        Self { job: None, job_text: None, ..self.clone() }.over(&job)
    }

    /// The options of one table: its `[table.NAME]` section laid over the rest.
    pub(crate) fn for_table(&self, name: &str) -> Result<Self> {
        let shared = Self { schema: None, tables: Default::default(), ..self.clone() };
        self.tables.get(name).map_or_else(|| Ok(shared.clone()), |section| section.over(&shared))
    }

    /// With the `map` and `pivot` of each `[field]` section among those options' entries.
    pub(crate) fn with_field_pairs(&self) -> Self {
        let mut options = self.clone();
        for (field, section) in &self.field {
            options.map.extend(section.map.iter().map(|pair| format!("{field}={pair}")));
            options.pivot.extend(section.pivot.iter().map(|pair| format!("{field}={pair}")));
        }
        options
    }

    /// Without the maps and pivots that `later` sets anew, be it by entries or in `[field]` sections.
    fn without_pairs_of(&self, later: &Self) -> Self {
        let (mut options, later) = (self.clone(), later.with_field_pairs());
        let field_of = |pair: &String| pair.split_once('=').map(|(field, _)| field.to_owned());
        let [maps, pivots]: [Vec<_>; 2] =
            [later.map, later.pivot].map(|pairs| pairs.iter().filter_map(field_of).collect());
        options.map.retain(|pair| field_of(pair).is_none_or(|field| !maps.contains(&field)));
        options.pivot.retain(|pair| field_of(pair).is_none_or(|field| !pivots.contains(&field)));
        for (field, section) in &mut options.field {
            section.map.take_if(|_| maps.contains(field));
            section.pivot.take_if(|_| pivots.contains(field));
        }
        options
    }

    fn over(&self, base: &Self) -> Result<Self> {
        let mut merged = changed(&base.without_pairs_of(self))?;
        for (key, mut value) in changed(self)? {
            match (merged.remove(&key), &mut value) {
                (Some(Value::Array(mut earlier)), Value::Array(later)) if KEYED.contains(&&*key) => {
                    let name = |pair: &Value| Some(pair.as_str()?.split_once('=')?.0.to_owned());
                    earlier.retain(|pair| !later.iter().any(|other| name(other) == name(pair)));
                    later.splice(0..0, earlier);
                }
                (Some(Value::Object(mut earlier)), Value::Object(later)) if key == "field" => {
                    earlier.append(later);
                    *later = earlier;
                }
                _ => {}
            }
            merged.insert(key, value);
        }
        let merged = Self::deserialize(Value::Object(merged)).map_err(Error::usage)?;
        Ok(Self { source: base.source.clone(), ..merged })
    }

    /// Replaces each relative local path.
    pub(crate) fn move_paths(&mut self, moved: &dyn Fn(&Path) -> PathBuf) {
        self.each_path(&mut |path| {
            if path != Path::new("-") && !is_url(&path.to_string_lossy()) {
                *path = moved(path);
            }
        });
    }

    /// Shows `visit` every path and URL.
    pub(super) fn each_path(&mut self, visit: &mut dyn FnMut(&mut PathBuf)) {
        let named = [
            &mut self.output,
            &mut self.xsd,
            &mut self.dtd,
            &mut self.rejects,
            &mut self.report,
            &mut self.temp_dir,
        ];
        named
            .into_iter()
            .flatten()
            .chain(self.input.iter_mut().map(|input| &mut input.path))
            .for_each(&mut *visit);
        self.tables.values_mut().for_each(|table| table.each_path(visit));
    }

    /// Fails if a URL stands where only a local path will do, since a later error would quote all of it.
    pub(super) fn refuse_urls(&self) -> Result<()> {
        let local = [
            ("xsd", &self.xsd),
            ("dtd", &self.dtd),
            ("rejects", &self.rejects),
            ("report", &self.report),
            ("temp-dir", &self.temp_dir),
        ];
        let url = |(flag, path): (_, &Option<PathBuf>)| {
            Some((flag, path.as_ref()?.to_str().filter(|text| is_url(text)).map(without_secrets)?))
        };
        local.into_iter().find_map(url).map_or(Ok(()), |(flag, url): (&str, _)| {
            Err(Error::usage(format!("--{flag} takes a local path, and not a URL")).in_file(url))
        })
    }

    /// Points a usage error at the line of the job file that holds the text it quotes.
    pub(crate) fn locate(&self, error: Error) -> Error {
        let Some(source) = self.source.as_ref().filter(|_| error.file().is_none()) else { return error };
        let texts = source.texts();
        let quoted = |text: &str| {
            let value = text.split_once('=').map_or(text, |(_, value)| value);
            [text, value].iter().any(|text| error.cause().contains(&format!("`{text}`")))
        };
        match texts.iter().rev().filter(|(text, _)| quoted(text)).max_by_key(|(text, _)| text.len()) {
            Some(&(_, at)) => source.blame(error, at),
            None => error,
        }
    }
}

/// The options that differ from the default, by key.
pub(super) fn changed<T: Default + Serialize>(options: &T) -> Result<Map<String, Value>> {
    let as_json = |options: &T| serde_json::to_value(options).map_err(Error::usage);
    let (Value::Object(mut given), default) = (as_json(options)?, as_json(&T::default())?) else {
        unreachable!("a struct is an object")
    };
    given.retain(|key, value| default.get(key) != Some(value));
    Ok(given)
}

/// Every key and string in `value`, which starts at `at`, with where it starts.
fn collect_texts(value: &DeValue, at: usize, texts: &mut Vec<(String, usize)>) {
    match value {
        DeValue::String(text) => texts.push((text.to_string(), at)),
        DeValue::Array(items) => {
            items.iter().for_each(|item| collect_texts(item.get_ref(), item.span().start, texts));
        }
        DeValue::Table(table) => {
            for (key, value) in table {
                texts.push((key.get_ref().to_string(), key.span().start));
                collect_texts(value.get_ref(), value.span().start, texts);
            }
        }
        _ => {}
    }
}

impl JobSource {
    fn read(self) -> Result<Options> {
        let mut document = DeTable::parse(&self.text).map_err(|error| self.explain(&error))?;
        self.check_version(document.get_mut())?;
        for key in ["job", "job-text", "tables"] {
            if let Some((found, _)) = document.get_ref().get_key_value(key) {
                return Err(self.blame(Error::usage(format!("a job cannot set `{key}`")), found.span().start));
            }
        }
        separate_sections(document.get_mut());
        let mut options = Options::deserialize(toml::de::Deserializer::from(document))
            .map_err(|error| self.explain(&error))?;
        options.source = Some(Arc::new(self));
        for (name, section) in &options.tables {
            match &section.record {
                Some(record) => options.table.push(format!("{name}={record}")),
                None => {
                    return Err(options.locate(Error::usage(format!("the table `{name}` needs a record"))));
                }
            }
        }
        Ok(options)
    }

    /// Comes before all else, since a newer job may hold keys that are unknown here.
    fn check_version(&self, document: &mut DeTable) -> Result<()> {
        let Some(given) = document.remove("version") else {
            let error =
                Error::usage("the job has no version").advise(format!("start it with `version = {VERSION}`"));
            return Err(error.in_file(&self.name));
        };
        let error = match given.get_ref().as_integer().and_then(|number| number.as_str().parse().ok()) {
            Some(1..=VERSION) => return Ok(()),
            Some(newer @ 1..) => Error::usage(format!(
                "the job has version {newer}, but this xml2parquet reads jobs up to version {VERSION}"
            ))
            .advise("upgrade xml2parquet"),
            _ => Error::usage(format!("the version must be a whole number, such as {VERSION}")),
        };
        Err(self.blame(error, given.span().start))
    }

    fn explain(&self, error: &toml::de::Error) -> Error {
        let explained = match error.message().strip_prefix("unknown field ") {
            Some(rest) => {
                let mut quoted = rest.split('`').skip(1).step_by(2);
                let key = quoted.next().unwrap_or_default();
                let advice = closest(key, quoted).map_or_else(
                    || "`xml2parquet convert --help` lists the options".to_owned(),
                    |meant| format!("did you mean `{meant}`?"),
                );
                Error::usage(format!("unknown key `{key}`")).advise(advice)
            }
            None => Error::usage(error.message()),
        };
        self.blame(explained, error.span().map_or(0, |span| span.start))
    }

    /// Every key and string, with where it starts; none if it is not TOML.
    fn texts(&self) -> Vec<(String, usize)> {
        let mut texts = Vec::new();
        if let Ok(document) = DeTable::parse(&self.text) {
            collect_texts(&DeValue::Table(document.into_inner()), 0, &mut texts);
        }
        texts
    }

    fn blame(&self, error: Error, at: usize) -> Error {
        let (before, rest) = self.text.split_at(self.text.floor_char_boundary(at));
        let mut position = Extent::of(before.as_bytes()).position(rest.as_bytes());
        // An excerpt may start or end within a URL, where its secrets cannot be told from the rest.
        if self.text.split('\n').nth(position.line as usize - 1).is_some_and(|line| line.contains("://")) {
            position.excerpt.clear();
        }
        let mut urls: Vec<_> =
            self.texts().into_iter().map(|(text, _)| text).filter(|text| is_url(text)).collect();
        // One may be the start of another.
        urls.sort_by_key(|url| std::cmp::Reverse(url.len()));
        let cause = urls
            .iter()
            .fold(error.cause().to_owned(), |cause, url| cause.replace(url, &without_secrets(url)));
        error.with_cause(cause).in_file(&self.name).at(position)
    }
}

/// Moves the `[table.NAME]` sections to `tables`, and leaves the plain `NAME = "XPATH"` entries.
fn separate_sections(document: &mut DeTable) {
    let Some(entries) = document.get_mut("table") else { return };
    let span = entries.span();
    let DeValue::Table(entries) = entries.get_mut() else { return };
    let (sections, plain) =
        std::mem::take(entries).into_iter().partition(|(_, entry)| entry.get_ref().is_table());
    *entries = plain;
    document
        .insert(Spanned::new(span.clone(), "tables".into()), Spanned::new(span, DeValue::Table(sections)));
}
