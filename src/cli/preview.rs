//! The first rows, as a table or as JSON Lines.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, Fields, TimeUnit};
use console::style;
use serde_json::Value;

use super::screen::{clip, left, right, terminal_width, width};
use super::summary::counted;
use crate::{Result, printable};

/// Rows shown unless `--limit` says otherwise.
pub const ROWS: u64 = 10;
const WIDTH_OF_A_FILE: usize = 160;
/// A cell may take this much even if the table then has to be folded.
const USUAL_CELL: usize = 28;
/// How many times a table is folded on a terminal before the other columns are only counted.
const MOST_FOLDS: usize = 4;

struct Column {
    name: String,
    kind: String,
    numeric: bool,
    /// `None` is null.
    cells: Vec<Option<String>>,
}

pub fn rows(batch: RecordBatch) -> Result<Vec<Value>> {
    let batch = StructArray::from(batch);
    (0..batch.len()).map(|row| json(&batch, row)).collect()
}

/// Decimals are strings, so that no reader rounds them. A map is an object, or pairs if a key repeats.
fn json(array: &dyn Array, at: usize) -> Result<Value> {
    let all = |items: &dyn Array| (0..items.len()).map(|at| json(items, at)).collect::<Result<Vec<_>>>();
    Ok(match array.data_type() {
        _ if array.is_null(at) => Value::Null,
        // It has no mask to say so.
        DataType::Null => Value::Null,
        DataType::Struct(fields) => {
            let named = fields.iter().zip(array.as_struct().columns());
            named
                .map(|(field, column)| Ok((field.name().clone(), json(column, at)?)))
                .collect::<Result<_>>()?
        }
        DataType::List(_) => all(&array.as_list::<i32>().value(at))?.into(),
        DataType::Map(..) => {
            let entries = array.as_map().value(at);
            let pairs: Vec<_> = all(entries.column(0))?.into_iter().zip(all(entries.column(1))?).collect();
            let object: serde_json::Map<_, _> =
                pairs.iter().map(|(key, value)| (brief(key), value.clone())).collect();
            if object.len() == pairs.len() {
                object.into()
            } else {
                pairs.into_iter().map(|(key, value)| vec![key, value]).collect()
            }
        }
        DataType::Timestamp(unit, Some(_)) => {
            let clock = array
                .slice(at, 1)
                .to_data()
                .into_builder()
                .data_type(DataType::Timestamp(*unit, None))
                .build()?;
            format!("{}Z", array_value_to_string(&arrow_array::make_array(clock), 0)?).into()
        }
        stored => {
            let text = array_value_to_string(array, at)?;
            let is_literal = stored.is_integer() || stored.is_floating() || *stored == DataType::Boolean;
            is_literal.then(|| serde_json::from_str(&text).ok()).flatten().unwrap_or(text.into())
        }
    })
}

/// Without quotes, nulls or empty lists, which would fill a cell with nothing.
fn brief(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(brief).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| {
                !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty())
            });
            let shown: Vec<_> = present.map(|(name, value)| format!("{name}: {}", brief(value))).collect();
            format!("{{{}}}", shown.join(", "))
        }
        other => other.to_string(),
    }
}

fn type_name(stored: &DataType) -> String {
    match stored {
        DataType::Utf8 => "string".into(),
        DataType::Boolean => "bool".into(),
        DataType::Float32 => "float".into(),
        DataType::Float64 => "double".into(),
        DataType::Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
        DataType::Date32 => "date".into(),
        DataType::Time64(_) => "time".into(),
        DataType::Timestamp(unit, zone) => {
            let nanos = if *unit == TimeUnit::Nanosecond { "_ns" } else { "" };
            format!("timestamp{nanos}{}", if zone.is_some() { "_utc" } else { "" })
        }
        DataType::List(item) => format!("list of {}", type_name(item.data_type())),
        DataType::Struct(_) => "struct".into(),
        DataType::Map(..) => "map".into(),
        other => other.to_string().to_lowercase(),
    }
}

/// A column for each field, and for each field of a struct under its `FIELD` path.
fn gather(fields: &Fields, rows: &[&Value], path: &str, columns: &mut Vec<Column>) {
    for field in fields {
        let (name, stored) = (format!("{path}{}", field.name()), field.data_type());
        let values: Vec<_> = rows.iter().map(|row| &row[field.name()]).collect();
        if let DataType::Struct(fields) = stored {
            gather(fields, &values, &format!("{name}/"), columns);
            continue;
        }
        let cell = |value: &&Value| (!value.is_null()).then(|| clip(&brief(value), WIDTH_OF_A_FILE));
        let cells = values.iter().map(cell).collect();
        columns.push(Column {
            name: printable(&name),
            kind: type_name(stored),
            numeric: stored.is_numeric(),
            cells,
        });
    }
}

impl Column {
    /// With cells cut to `most`. A name is never cut.
    fn width(&self, most: usize) -> usize {
        let cells = self.cells.iter().map(|cell| cell.as_deref().map_or(4, width)).max().unwrap_or(0);
        cells.min(most).max(width(&self.name)).max(self.kind.len())
    }
}

/// Columns that do not fit beside the others go on below them.
pub fn table(fields: &Fields, rows: &[Value]) -> String {
    let mut columns = Vec::new();
    gather(fields, &rows.iter().collect::<Vec<_>>(), "", &mut columns);
    let numbers = rows.len().to_string().len();
    let room = terminal_width().unwrap_or(WIDTH_OF_A_FILE) - numbers;
    let fits = |columns: &[Column], most: usize| {
        columns.iter().map(|column| column.width(most) + 2).sum::<usize>() <= room
    };
    let (mut out, mut rest) = (String::new(), &columns[..]);
    for _ in 0..terminal_width().map_or(usize::MAX, |_| MOST_FOLDS) {
        let count =
            (2..=rest.len()).take_while(|&count| fits(&rest[..count], USUAL_CELL)).last().unwrap_or(1);
        let Some(fold) = rest.split_off(..count) else { break };
        let most = (USUAL_CELL..room).take_while(|&most| fits(fold, most)).last().unwrap_or(USUAL_CELL);
        let widths: Vec<_> = fold.iter().map(|column| column.width(most)).collect();
        let mut line = |number: &str, cell: &dyn Fn(&Column, usize) -> String| {
            let mut line = style(right(number, numbers)).dim().to_string();
            for (column, &room) in fold.iter().zip(&widths) {
                line = line + "  " + &(if column.numeric { right } else { left })(&cell(column, room), room);
            }
            _ = writeln!(out, "{}", line.trim_end());
        };
        line("", &|column, _| style(&column.name).bold().to_string());
        line("", &|column, _| style(&column.kind).cyan().to_string());
        line("", &|_, room| style("─".repeat(room)).dim().to_string());
        for row in 0..rows.len() {
            line(&(row + 1).to_string(), &|column, room| match &column.cells[row] {
                Some(text) if text.is_empty() => style("\"\"").dim().to_string(),
                Some(text) => clip(text, room),
                None => style("null").dim().to_string(),
            });
        }
        out.push('\n');
    }
    if !rest.is_empty() {
        let names: Vec<_> = rest.iter().map(|column| &*column.name).collect();
        let more = counted(rest.len() as u64, "more column");
        _ = writeln!(
            out,
            "{}",
            clip(&format!("{more} (see --keep, --json): {}", names.join(", ")), 3 * room)
        );
    }
    out
}
