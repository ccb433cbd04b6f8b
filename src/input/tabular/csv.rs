//! CSV tables with a header. Their columns are typed by the rules for XML, so `007` stays a string.

use std::io::{Chain, Read};
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{Field, Schema, SchemaRef};
use indexmap::IndexMap;

use super::{Asked, BATCH_ROWS, BATCH_SIZE, Batches, at_row, complete, refuse_namesakes};
use crate::error::{Error, Result};
use crate::input::content::Reader;
use crate::options::PinnedSchema;
use crate::value::{self, Declaration, Evidence, Spelling, Type};

pub type Types = IndexMap<String, Reading>;

/// How a column is read.
pub struct Reading {
    pub kind: Type,
    spelling: Spelling,
    null_words: Vec<String>,
}

/// What the values of each column have shown.
#[derive(Default)]
pub struct Columns(IndexMap<String, Evidence>);

/// A file and two line ends. The first ends its last row, so only an open quote reaches the second.
type Padded = Chain<Chain<Reader, &'static [u8]>, &'static [u8]>;

struct Texts {
    reader: csv::Reader<Padded>,
    names: Vec<String>,
    file: String,
    rows: u64,
}

fn describe(error: csv::Error) -> Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error.into(),
        csv::ErrorKind::UnequalLengths { expected_len, len, .. } => Error::data(format!(
            "the header has {expected_len} values, but this row has {len}"
        ))
        .advise("put values that hold commas or line ends in double quotes, and double the quotes in them"),
        _ => Error::data("it is not UTF-8").advise("convert the file first, as with iconv"),
    }
}

impl Texts {
    fn new(reader: Reader, delimiter: u8, file: String) -> Result<Self> {
        let reader = reader.chain(&b"\n"[..]).chain(&b"\n"[..]);
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(reader);
        let names: Vec<_> = reader.headers().map_err(describe)?.iter().map(str::to_owned).collect();
        refuse_namesakes(&names)?;
        Ok(Self { reader, names, file, rows: 0 })
    }

    /// The next rows, a column at a time.
    fn next(&mut self) -> Result<Option<Vec<StringArray>>> {
        let mut columns: Vec<_> = self.names.iter().map(|_| StringBuilder::with_capacity(0, 0)).collect();
        let (mut record, mut size, before) = (csv::StringRecord::new(), 0, self.rows);
        while size < BATCH_SIZE && self.rows - before < BATCH_ROWS as u64 {
            let place = || at_row(&self.file, self.rows + 1);
            if !self.reader.read_record(&mut record).map_err(|error| describe(error).in_file(place()))? {
                break;
            }
            if self.reader.get_ref().get_ref().1.is_empty() {
                return Err(Error::data("a quote is not closed before the end of the file").in_file(place()));
            }
            if record.as_slice().len() > 1 << 30 {
                return Err(Error::data("the row is larger than 1 GiB")
                    .advise("look for a quote that is not closed")
                    .in_file(place()));
            }
            columns.iter_mut().zip(&record).for_each(|(column, text)| column.append_value(text));
            (self.rows, size) = (self.rows + 1, size + record.as_slice().len());
        }
        Ok((self.rows > before).then(|| columns.iter_mut().map(StringBuilder::finish).collect()))
    }
}

impl Columns {
    /// Reads a file, and gives its columns' names.
    pub fn add(
        &mut self,
        reader: Reader,
        delimiter: u8,
        file: &str,
        asked: &dyn Asked,
    ) -> Result<Vec<String>> {
        let mut texts = Texts::new(reader, delimiter, file.to_owned())?;
        while let Some(columns) = texts.next()? {
            for (name, text) in texts.names.iter().zip(&columns) {
                let text = with_nulls(text, asked.null_words(name));
                let evidence = Evidence::gather(&text).0;
                let inferred = asked.declared(name, &evidence).is_none();
                let respelled =
                    inferred.then(|| asked.spelling(name, None).respell(&text, &evidence, None)).flatten();
                self.0
                    .entry(name.clone())
                    .or_default()
                    .merge(&respelled.map_or(evidence, |respelled| respelled.evidence));
            }
        }
        Ok(texts.names)
    }

    /// The column `source` is text whatever it holds, and so are timestamps whose offsets a type would lose.
    pub fn types(&self, source: &str, asked: &dyn Asked, pinned: Option<&PinnedSchema>) -> Result<Types> {
        let pinned = pinned.filter(|pinned| !pinned.carried.is_empty() && !self.0.is_empty());
        let mut types = IndexMap::<String, Declaration>::new();
        for (name, kind) in pinned.iter().flat_map(|pinned| &pinned.carried) {
            types.insert(name.clone(), kind.parse()?);
        }
        for (name, evidence) in &self.0 {
            match pinned {
                Some(_) if types.contains_key(name) => {}
                Some(pinned) if name != source && pinned.ignore_unknown => {}
                Some(_) if name != source => {
                    return Err(Error::data(format!("the schema does not hold the column `{name}`")).advise(
                        "add it to the job's [schema.carried], or set ignore-unknown = true under [schema]",
                    ));
                }
                _ => {
                    let kind = if evidence.offsets { Type::String } else { evidence.decide() };
                    types.insert(name.clone(), Declaration { kind, format: None });
                }
            }
        }
        let reading = |name: &str, Declaration { kind, format }| {
            if name == source {
                return Reading { kind: Type::String, spelling: Spelling::default(), null_words: Vec::new() };
            }
            let spelling = asked.spelling(name, format);
            let usual = if spelling.gives_instants() { kind.zoned(true) } else { kind };
            let kind = asked.declared(name, &self.0.get(name).copied().unwrap_or_default()).unwrap_or(usual);
            Reading { kind, spelling, null_words: asked.null_words(name).to_vec() }
        };
        Ok(types.into_iter().map(|(name, usual)| (name.clone(), reading(&name, usual))).collect())
    }
}

pub fn schema(types: &Types) -> Schema {
    Schema::new(
        types.iter().map(|(name, reading)| Field::new(name, reading.kind.arrow(), true)).collect::<Vec<_>>(),
    )
}

fn with_nulls(text: &StringArray, words: &[String]) -> StringArray {
    if words.is_empty() {
        return text.clone();
    }
    text.iter().map(|cell| cell.filter(|cell| !value::is_among(cell, words))).collect()
}

/// The values of `text`, or the index of the first that does not fit.
fn convert(text: &StringArray, kind: &Type, spelling: &Spelling) -> Result<ArrayRef, usize> {
    if *kind == Type::String {
        return Ok(Arc::new(text.clone()));
    }
    let (evidence, readings) = Evidence::gather(text);
    let converted = match spelling.respell(text, &evidence, Some(kind)) {
        Some(respelled) => value::convert(&respelled.text, respelled.readings.as_ref(), kind),
        None => value::convert(text, readings.as_ref(), kind),
    };
    converted.misfits.first().map_or(Ok(converted.values), |&at| Err(at))
}

pub fn batches(
    reader: Reader,
    delimiter: u8,
    types: Arc<Types>,
    schema: SchemaRef,
    file: String,
) -> Result<Batches> {
    let mut texts = Texts::new(reader, delimiter, file)?;
    let mut next = move || {
        let before = texts.rows;
        let Some(columns) = texts.next()? else { return Ok(None) };
        let mut typed = Vec::new();
        for (name, text) in texts.names.iter().zip(columns) {
            let Some(Reading { kind, spelling, null_words }) = types.get(name) else { continue };
            let text = with_nulls(&text, null_words);
            let misfit = |at: usize| {
                let shown: String = text.value(at).chars().take(60).collect();
                Error::data(format!("`{shown}` in the column {name} does not fit the type {kind}"))
                    .advise("declare another --type or format")
                    .in_file(at_row(&texts.file, before + at as u64 + 1))
            };
            typed.push((name, convert(&text, kind, spelling).map_err(misfit)?));
        }
        complete(&RecordBatch::try_from_iter(typed)?, &schema).map(Some)
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}
