//! Inputs that are tables, one column of which holds XML or says where to find it.

mod csv;
mod json;
mod parquet;
mod types;

use std::io::BufReader;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use bytes::Bytes;

use super::choice::{Verdict, has_ending};
use super::content::{Reader, Seekable, Stored};
use super::discover::Discovery;
use super::open::{Entry, decompressed};
use super::pipe::Keep;
use super::settings::Settings;
use super::{Input, Origin};
use crate::error::{Error, ErrorKind, Result, closest};
use crate::options::{ColumnHolds, Options};
use crate::value::{Evidence, Spelling, Type};

/// What a folder's tables are called.
pub const ENDINGS: &[&str] = &["parquet", "csv", "tsv", "jsonl", "ndjson"];
/// A batch of rows is held until all its records are written, so it ends at either of these.
const BATCH_SIZE: usize = 2 << 20;
const BATCH_ROWS: usize = 1024;

type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// What the options ask of a table's columns.
pub trait Asked {
    /// It is sure not to be written.
    fn leaves_out(&self, column: &str) -> bool;

    fn null_words(&self, column: &str) -> &[String];

    fn spelling(&self, column: &str, pinned_format: Option<String>) -> Spelling;

    /// The type that is declared for it, given what its values have shown.
    fn declared(&self, column: &str, evidence: &Evidence) -> Option<Type>;
}

/// The row that a document came from.
#[derive(Clone, Debug)]
pub struct Row {
    /// It has the columns of [`Tabular::schema`].
    pub batch: Arc<RecordBatch>,
    pub index: usize,
    /// About what a copy of it takes, in bytes.
    pub size: usize,
}

pub struct Tabular {
    /// The columns of all the tables.
    pub schema: SchemaRef,
    csv: Arc<csv::Types>,
    column: usize,
    holds: ColumnHolds,
    /// The options leave the column out, so it need not be copied to each of its records.
    dropped: bool,
    settings: Arc<Settings>,
    /// A string has been decoded already, whatever its XML declaration says.
    decoded: Arc<Settings>,
    /// How many rows of the latest pass held nothing.
    pub blank: AtomicU64,
}

enum Table {
    Parquet(Arc<dyn Seekable>),
    Json(BufReader<Reader>),
    Csv(Reader, u8),
}

impl Table {
    fn open(entry: &Entry, settings: &Arc<Settings>) -> Result<Self> {
        let content = entry.content.clone()?;
        let mut head = decompressed(&content, settings)?.head;
        while head.has_more() && head.seen().trim_ascii_start().len() < 4 {
            head.look_once();
        }
        if head.seen().starts_with(b"\xEF\xBB\xBF") {
            head.skip(3);
        }
        let refusal = |what: &str| {
            Error::data(format!("--from-column reads Parquet, CSV and JSON Lines, but this is {what}"))
        };
        Ok(match head.seen().trim_ascii_start() {
            [b'P', b'A', b'R', b'1', ..] => {
                Self::Parquet(content.seekable()?.ok_or_else(|| refusal("packed"))?)
            }
            [] | [b'{', ..] => Self::Json(BufReader::with_capacity(64 << 10, Box::new(head))),
            [b'[', ..] => return Err(refusal("a JSON array").advise("write one object to a line")),
            [b'<', ..] => return Err(refusal("XML").advise("leave out --from-column")),
            [b'P', b'K', 3, 4, ..] => return Err(refusal("an archive").advise("unpack it first")),
            _ => {
                Self::Csv(Box::new(head), if has_ending(&entry.origin.name, &["tsv"]) { b'\t' } else { b',' })
            }
        })
    }
}

fn at_row(name: &str, row: u64) -> String {
    format!("{name}, row {row}")
}

/// Columns are matched by name, so the second of two would be lost.
fn refuse_namesakes(names: &[String]) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    let twice = names.iter().find(|name| !seen.insert(*name));
    twice.map_or(Ok(()), |twice| Err(Error::data(format!("two columns are named `{twice}`"))))
}

/// Adds the columns of `more` that are new.
fn unite(fields: &mut Vec<Field>, more: &Schema) -> Result<()> {
    for field in more.fields() {
        match fields.iter_mut().find(|known| known.name() == field.name()) {
            None => fields.push((**field).clone().with_nullable(true)),
            Some(known) if known.data_type() == field.data_type() => {
                // What one table calls JSON may be any text in another.
                if known.extension_type_name() != field.extension_type_name() {
                    known.metadata_mut().clear();
                }
            }
            Some(known) => {
                let cause = format!(
                    "the column {} is {}, but {} in another input",
                    field.name(),
                    field.data_type(),
                    known.data_type()
                );
                return Err(Error::data(cause).advise("convert them one at a time"));
            }
        }
    }
    Ok(())
}

impl Tabular {
    /// Reads the tables for their columns; CSV and JSON to their end, since all values decide a type.
    pub fn new(
        name: &str,
        options: &Options,
        asked: &dyn Asked,
        tables: impl Iterator<Item = Entry>,
        settings: &Arc<Settings>,
    ) -> Result<Self> {
        let (mut fields, mut csv, mut json) = (Vec::new(), csv::Columns::default(), json::Columns::default());
        for entry in tables {
            let file = &entry.origin.name;
            let mut survey = || {
                let names: Vec<_> = match Table::open(&entry, settings)? {
                    Table::Parquet(stored) => {
                        let schema = parquet::schema(stored, asked)?;
                        let names: Vec<_> =
                            schema.fields().iter().map(|field| field.name().clone()).collect();
                        refuse_namesakes(&names)?;
                        unite(&mut fields, &schema)?;
                        names
                    }
                    Table::Csv(reader, delimiter) => csv.add(reader, delimiter, file, asked)?,
                    Table::Json(reader) => json.add(reader, file)?,
                };
                if names.is_empty() || names.iter().any(|column| column == name) {
                    return Ok(());
                }
                let advice = closest(name, names.iter().map(String::as_str)).map_or_else(
                    || format!("its columns are {}", names[..names.len().min(20)].join(", ")),
                    |meant| format!("did you mean {meant}?"),
                );
                Err(Error::data(format!("there is no column `{name}`")).advise(advice))
            };
            survey().map_err(|error: Error| error.in_file(file))?;
        }
        let pinned =
            [options].into_iter().chain(options.tables.values()).find_map(|table| table.schema.as_ref());
        let csv = csv.types(name, asked, pinned)?;
        unite(&mut fields, &csv::schema(&csv))?;
        unite(&mut fields, &json.schema()?)?;
        let column = fields.iter().position(|field| field.name() == name).unwrap_or_else(|| {
            fields.push(Field::new(name, DataType::Utf8, true));
            fields.len() - 1
        });
        // Of two columns whose names differ only in case, one is written under another name.
        let has_twin =
            fields.iter().filter(|field| field.name().to_lowercase() == name.to_lowercase()).count() > 1;
        let decoded = Options { encoding: Some("UTF-8".to_owned()), ..options.clone() };
        Ok(Self {
            schema: Schema::new(fields).into(),
            csv: csv.into(),
            column,
            holds: options.column_holds.unwrap_or(ColumnHolds::Xml),
            dropped: asked.leaves_out(name) && !has_twin,
            settings: settings.clone(),
            decoded: Settings::new(&decoded)?.into(),
            blank: AtomicU64::new(0),
        })
    }

    pub fn csv_types(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.csv.iter().map(|(name, reading)| (name.as_str(), &reading.kind))
    }

    /// An entry for the document of each row of `table`. One that is an error ends them.
    pub fn entries(&self, table: Entry) -> impl Iterator<Item = Entry> + Send + '_ {
        let name = table.origin.name.clone();
        let batches = Table::open(&table, &self.settings).and_then(|opened| match opened {
            Table::Parquet(stored) => parquet::batches(stored, self.schema.clone()),
            Table::Json(reader) => json::batches(reader, self.schema.clone(), name),
            Table::Csv(reader, delimiter) => {
                csv::batches(reader, delimiter, self.csv.clone(), self.schema.clone(), name)
            }
        });
        let batches = batches.unwrap_or_else(|error| Box::new([Err(error)].into_iter()));
        let (mut discovery, mut rows) = (Discovery::new(&self.settings, Keep::Start), 0);
        let entries = batches.scan(true, move |sound, batch| {
            let entries = std::mem::take(sound)
                .then(|| self.of_batch(&batch?, &table.origin, &mut rows, &mut discovery))?;
            *sound = entries.is_ok();
            Some(entries.unwrap_or_else(|error| vec![entry(table.origin.clone(), Err(error))]))
        });
        entries.flatten()
    }

    /// `rows` of the `table` came before `batch`.
    fn of_batch(
        &self,
        batch: &RecordBatch,
        table: &Origin,
        rows: &mut u64,
        discovery: &mut Discovery,
    ) -> Result<Vec<Entry>> {
        let (mut columns, field) = (batch.columns().to_vec(), self.schema.field(self.column));
        let stored =
            if let DataType::Dictionary(_, values) = field.data_type() { values } else { field.data_type() };
        let is_text = matches!(stored, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
        if !(is_text || matches!(stored, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)) {
            return Err(Error::data(format!(
                "the column {} holds {stored}, and not text or bytes",
                field.name()
            )));
        }
        let cells =
            arrow_cast::cast(&arrow_cast::cast(&columns[self.column], stored)?, &DataType::LargeBinary)?;
        let others = (batch.get_array_memory_size() - columns[self.column].get_array_memory_size())
            / batch.num_rows().max(1);
        if self.dropped {
            columns[self.column] = new_null_array(field.data_type(), batch.num_rows());
        }
        let (batch, mut entries) =
            (Arc::new(RecordBatch::try_new(self.schema.clone(), columns)?), Vec::new());
        for (index, cell) in cells.as_binary::<i64>().iter().enumerate() {
            *rows += 1;
            let Some(cell) = cell.filter(|cell| !cell.trim_ascii().is_empty()) else {
                self.blank.fetch_add(1, Ordering::Relaxed);
                continue;
            };
            let row = Some(Row {
                batch: batch.clone(),
                index,
                size: others + if self.dropped { 0 } else { cell.len() },
            });
            let origin = Origin {
                name: at_row(&table.name, *rows),
                size: Some(cell.len() as u64),
                row,
                ..table.clone()
            };
            if self.holds == ColumnHolds::Xml {
                let settings = is_text.then(|| self.decoded.clone());
                entries.push(Entry {
                    settings,
                    ..entry(origin, Ok(Stored::Bytes(Bytes::copy_from_slice(cell))))
                });
            } else if let Err(error) = self.find(cell, discovery) {
                let cause = error
                    .file()
                    .map_or_else(|| error.cause().to_owned(), |file| format!("{file}: {}", error.cause()));
                // Only what could not be fetched may go better another time.
                let error = if error.kind() == ErrorKind::Io { Error::io(cause) } else { Error::data(cause) };
                entries.push(entry(origin, Err(error)));
            } else {
                for mut found in discovery.sources.drain(..).map(|source| source.entry(table.source, None)) {
                    found.origin.row = origin.row.clone();
                    entries.push(found);
                }
            }
        }
        Ok(entries)
    }

    /// A path is one local file, and never a URL, a glob or `-`. A URL is never a local file.
    fn find(&self, cell: &[u8], discovery: &mut Discovery) -> Result<()> {
        let text = str::from_utf8(cell).map_err(|_| Error::data("the value is not UTF-8"))?.trim();
        let shown = crate::store::without_secrets(text);
        match self.holds {
            ColumnHolds::Url => discovery.add_url(text).map_err(|error| error.in_file(shown)),
            _ if Path::new(text).is_file() => {
                discovery.add(&Input::from(if text == "-" { "./-" } else { text }))
            }
            _ => Err(Error::io("no such file").in_file(shown)),
        }
    }
}

fn entry(origin: Origin, stored: Result<Stored>) -> Entry {
    Entry { origin, content: stored.map(Into::into), verdict: Verdict::Read, depth: 0, settings: None }
}

/// `batch` with the columns of `schema`, which are null where it has none.
fn complete(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let column = |field: &Arc<Field>| {
        batch
            .column_by_name(field.name())
            .cloned()
            .unwrap_or_else(|| new_null_array(field.data_type(), batch.num_rows()))
    };
    Ok(RecordBatch::try_new(schema.clone(), schema.fields().iter().map(column).collect())?)
}
