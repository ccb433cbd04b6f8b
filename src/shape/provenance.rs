//! The last columns, which say where each row came from.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Int64Array, StringArray, TimestampMicrosecondArray};
use clap::ValueEnum;

use crate::error::Result;
use crate::input::Origin;
use crate::options::Provenance;
use crate::schema::Taken;
use crate::split::{Chunk, Part};
use crate::table::{Batch, Column, Label, Strings};

#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub chunk: &'a Chunk,
    pub table: usize,
    pub rows_before: u64,
}

/// Appends a column for each of `facts`; without `rows`, an empty one.
pub fn add(batch: &mut Batch, facts: &[Provenance], rows: Option<Rows>) -> Result<()> {
    if facts.is_empty() {
        return Ok(());
    }
    let mut taken = Taken::new(batch.columns.iter().map(|column| &*column.label.name));
    let starts_in = |part: &Part| {
        rows.map_or(&[][..], |rows| &rows.chunk.starts[rows.table][part.rows[rows.table].clone()])
    };
    let parts: Vec<_> =
        rows.iter().flat_map(|rows| &rows.chunk.parts).map(|part| (part, starts_in(part))).collect();
    for &fact in facts {
        let name = fact.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        let (table, rows_before) = rows.map_or((0, 0), |rows| (rows.table, rows.rows_before));
        let values = values(fact, &parts, table, rows_before as i64, batch.rows as i64)?;
        batch
            .columns
            .push(Column::dense(Label::new(taken.unique(&format!("_{name}")), format!("$_{name}")), values));
    }
    Ok(())
}

fn values(
    fact: Provenance,
    parts: &[(&Part, &[u32])],
    table: usize,
    rows_before: i64,
    rows: i64,
) -> Result<ArrayRef> {
    fn per_file<T: Clone, A: FromIterator<Option<T>>>(
        parts: &[(&Part, &[u32])],
        fact: impl Fn(&Origin) -> Option<T>,
    ) -> Arc<A> {
        let values = parts
            .iter()
            .flat_map(|(part, starts)| std::iter::repeat_n(fact(&part.piece.file.origin), starts.len()));
        Arc::new(values.collect::<Vec<_>>().into_iter().collect())
    }
    let text = |fact: &dyn Fn(&Origin) -> Option<String>| {
        per_file::<Arc<str>, StringArray>(parts, |origin| fact(origin).map(Arc::from))
    };
    let file_name =
        |origin: &Origin| Some(Path::new(&origin.name).file_name()?.to_string_lossy().into_owned());
    Ok(match fact {
        Provenance::File => text(&|origin| Some(origin.name.clone())),
        Provenance::FileName => text(&file_name),
        Provenance::FileExtension => {
            text(&|origin| Some(Path::new(&origin.name).extension()?.to_string_lossy().into_owned()))
        }
        Provenance::FileUri => text(&|origin| Some(origin.uri())),
        Provenance::RootUri => text(&|origin| Some(origin.root_uri())),
        Provenance::Xpath => {
            let mut all = Strings::new();
            parts
                .iter()
                .filter_map(|(part, _)| part.xpaths.get(&table))
                .try_for_each(|own| own.write(&mut all))?;
            Arc::new(all.finish()?)
        }
        Provenance::FileSize => per_file::<_, Int64Array>(parts, |origin| Some(origin.size? as i64)),
        Provenance::FileHidden => {
            per_file::<_, BooleanArray>(parts, |origin| Some(file_name(origin)?.starts_with('.')))
        }
        Provenance::FileModified => {
            let micros =
                |origin: &Origin| Some(jiff::Timestamp::try_from(origin.modified?).ok()?.as_microsecond());
            Arc::new(
                Arc::unwrap_or_clone(per_file::<_, TimestampMicrosecondArray>(parts, micros))
                    .with_timezone("UTC"),
            )
        }
        Provenance::Row => Arc::new(Int64Array::from_iter_values(rows_before + 1..=rows_before + rows)),
        Provenance::Offset => {
            Arc::new(Int64Array::from_iter_values(parts.iter().flat_map(|(part, starts)| {
                starts.iter().map(|&start| part.piece.offset as i64 + i64::from(start))
            })))
        }
        Provenance::Line => {
            Arc::new(Int64Array::from_iter_values(parts.iter().flat_map(|(part, starts)| {
                starts.iter().scan((0, part.line as i64), |(counted, line), &start| {
                    *line += bytecount::count(&part.piece.text[*counted..start as usize], b'\n') as i64;
                    *counted = start as usize;
                    Some(*line)
                })
            })))
        }
    })
}
