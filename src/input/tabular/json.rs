//! JSON Lines tables: an object on each line.

use std::io::{BufRead, BufReader};

use arrow_json::reader::{ReaderBuilder, infer_json_schema_from_iterator};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use indexmap::IndexSet;
use serde_json::Value;

use super::{BATCH_ROWS, BATCH_SIZE, Batches, at_row};
use crate::error::{Error, Result};
use crate::input::content::Reader;

/// All objects so far as one: each number, string and array stands for the others in its place.
#[derive(Default)]
pub struct Columns(Value);

/// Makes `sample` a value of a type that holds `value` too. False if there is none.
fn widen(sample: &mut Value, value: Value) -> bool {
    /// From here on a double skips whole numbers.
    const EXACT: f64 = (1u64 << 53) as f64;
    let large = |number: &serde_json::Number| number.as_f64().is_none_or(|number| number.abs() >= EXACT);
    match (&mut *sample, value) {
        (_, Value::Null) => true,
        (Value::Null, value @ (Value::Object(_) | Value::Array(_))) => {
            *sample =
                if value.is_object() { Value::Object(Default::default()) } else { vec![Value::Null].into() };
            widen(sample, value)
        }
        (Value::Object(fields), Value::Object(more)) => {
            more.into_iter().all(|(name, value)| widen(fields.entry(name).or_insert(Value::Null), value))
        }
        (Value::Array(item), Value::Array(items)) => {
            items.into_iter().all(|value| widen(&mut item[0], value))
        }
        (Value::Object(_) | Value::Array(_), _) | (_, Value::Object(_) | Value::Array(_)) => false,
        (Value::Null | Value::Bool(_), value @ Value::Bool(_)) => {
            *sample = value;
            true
        }
        (known @ (Value::Null | Value::Number(_)), Value::Number(number)) => {
            let earlier = known.as_number().cloned();
            let numbers = earlier.iter().chain([&number]);
            // A column keeps its digits as text, rather than have a double round them.
            *known = match (
                numbers.clone().all(serde_json::Number::is_i64),
                numbers.clone().find(|number| large(number)),
            ) {
                (true, large) => large.unwrap_or(&number).clone().into(),
                (false, None) => 0.5.into(),
                (false, Some(_)) => "".into(),
            };
            true
        }
        _ => {
            *sample = "".into();
            true
        }
    }
}

/// Parquet has no struct without fields, so objects that are always empty are maps.
fn writable(field: &Field) -> Field {
    field.clone().with_data_type(match field.data_type() {
        DataType::Struct(fields) if fields.is_empty() => {
            let text = |name, nullable| Field::new(name, DataType::Utf8, nullable);
            return Field::new_map(
                field.name(),
                "key_value",
                text("key", false),
                text("value", true),
                false,
                true,
            );
        }
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| writable(field)).collect()),
        DataType::List(item) => DataType::List(writable(item).into()),
        other => other.clone(),
    })
}

/// Reads the next line that is not blank. False at the end.
fn next_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool> {
    line.clear();
    while line.trim_ascii().is_empty() {
        if reader.read_until(b'\n', line)? == 0 {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Columns {
    /// Reads a file, and gives its columns' names.
    pub fn add(&mut self, mut reader: BufReader<Reader>, file: &str) -> Result<Vec<String>> {
        let (mut line, mut names, mut row) = (Vec::new(), IndexSet::new(), 0);
        while next_line(&mut reader, &mut line)? {
            row += 1;
            let refusal = |cause: String| Error::data(cause).in_file(at_row(file, row));
            let object: serde_json::Map<_, _> =
                serde_json::from_slice(line.trim_ascii()).map_err(|error| {
                    refusal(format!("it is not a JSON object: {error}")).advise("write one object to a line")
                })?;
            names.extend(object.keys().filter(|name| !names.contains(*name)).cloned().collect::<Vec<_>>());
            if !widen(&mut self.0, object.into()) {
                return Err(refusal(
                    "a value is an object or an array here, and something else in another row".to_owned(),
                ));
            }
        }
        Ok(names.into_iter().collect())
    }

    pub fn schema(&self) -> Result<Schema> {
        let schema = infer_json_schema_from_iterator(
            [&self.0].into_iter().filter(|sample| sample.is_object()).map(Ok),
        )?;
        let typed = |field: &Field| {
            if field.data_type().is_null() {
                field.clone().with_data_type(DataType::Utf8)
            } else {
                writable(field)
            }
        };
        Ok(Schema::new(schema.fields().iter().map(|field| typed(field)).collect::<Vec<_>>()))
    }
}

pub fn batches(mut reader: BufReader<Reader>, schema: SchemaRef, file: String) -> Result<Batches> {
    let mut decoder = ReaderBuilder::new(schema)
        .with_batch_size(BATCH_ROWS + 1)
        .with_coerce_primitive(true)
        .build_decoder()?;
    let (mut line, mut rows) = (Vec::new(), 0);
    let mut next = move || {
        let (mut size, first) = (0, rows + 1);
        while size < BATCH_SIZE && rows + 1 - first < BATCH_ROWS as u64 && next_line(&mut reader, &mut line)?
        {
            (rows, size) = (rows + 1, size + line.len());
            decoder.decode(&line).map_err(|error| Error::data(error).in_file(at_row(&file, rows)))?;
        }
        decoder.flush().map_err(|error| Error::data(error).in_file(format!("{file}, rows {first} to {rows}")))
    };
    Ok(Box::new(std::iter::from_fn(move || next().transpose())))
}
