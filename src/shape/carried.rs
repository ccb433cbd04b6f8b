//! The first columns, which are those of the table that `--from-column` took the XML from.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch, new_empty_array};
use arrow_schema::Schema;

use crate::error::{Error, Result};
use crate::schema::Taken;
use crate::split::Chunk;
use crate::table::{Batch, Column, Label, roles};

/// The most that the copies for one chunk's records may take.
const LARGEST: usize = 1 << 30;

/// Puts the columns of `schema` before those of `batch`, whose rows are a chunk's records of one table, or none.
pub fn add(batch: &mut Batch, schema: &Schema, rows: Option<(&Chunk, usize)>) -> Result<()> {
    let (mut sources, mut picks) = (Vec::<&Arc<RecordBatch>>::new(), Vec::with_capacity(batch.rows));
    if let Some((chunk, table)) = rows {
        if chunk.carried_size(table) > LARGEST {
            let error = Error::data("a copy of this row for each of its records would take more than 1 GiB")
                .advise("leave out the column that holds the XML with --drop");
            return Err(error.in_file(&chunk.parts[0].piece.file.origin.name));
        }
        for part in &chunk.parts {
            let Some(row) = &part.piece.file.origin.row else { continue };
            if sources.last().is_none_or(|last| !Arc::ptr_eq(last, &row.batch)) {
                sources.push(&row.batch);
            }
            picks.resize(picks.len() + part.rows[table].len(), (sources.len() - 1, row.index));
        }
    }
    let (mut taken, mut columns) = (Taken::new([]), Vec::new());
    for (index, field) in schema.fields().iter().enumerate() {
        let arrays: Vec<&dyn Array> = sources.iter().map(|source| &**source.column(index)).collect();
        let values = if picks.is_empty() {
            new_empty_array(field.data_type())
        } else {
            arrow_select::interleave::interleave(&arrays, &picks)?
        };
        columns.push(Column::dense(
            Label::of_field(field, roles::carried(field.name())).renamed(taken.unique(field.name())),
            values,
        ));
    }
    let clashing: Vec<_> =
        batch.columns.iter_mut().filter(|column| !taken.claim(&column.label.name)).collect();
    for column in clashing {
        column.label = column.label.renamed(taken.unique(&column.label.name));
    }
    batch.columns.splice(0..0, columns);
    Ok(())
}
