//! Choosing rows from several batches at once.

use arrow_array::Array;
use arrow_buffer::NullBuffer;
use rayon::prelude::*;

use super::strings::{Pick, interleave};
use super::{Batch, Column, Content};
use crate::error::Result;

impl Batch {
    /// The `picks`, in that order, from `batches`, which have the same columns.
    pub fn gather(batches: &[Self], picks: &[Pick]) -> Result<Self> {
        let structs: Vec<_> = batches.iter().map(|batch| (batch.rows, &batch.columns[..])).collect();
        Ok(Self { rows: picks.len(), columns: gather_fields(&structs, picks)? })
    }
}

/// Each of `structs` is a number of occurrences and their fields.
fn gather_fields(structs: &[(usize, &[Column])], picks: &[Pick]) -> Result<Vec<Column>> {
    let gather = |index: usize| {
        let columns: Vec<_> = structs.iter().map(|&(count, fields)| (count, &fields[index])).collect();
        gather_column(&columns, picks)
    };
    (0..structs[0].1.len()).into_par_iter().map(gather).collect()
}

fn gather_column(columns: &[(usize, &Column)], picks: &[Pick]) -> Result<Column> {
    let first = columns[0].1;
    if columns.iter().all(|(_, column)| column.owners.is_empty()) {
        return Ok(first.clone());
    }
    let dense = !first.is_repeated() && columns.iter().all(|(count, column)| column.owners.len() == *count);
    let (mut owners, mut owned) = (Vec::with_capacity(picks.len()), Vec::new());
    if dense {
        owners.extend(0..picks.len() as u32);
    } else {
        let starts: Vec<_> = columns.iter().map(|(count, column)| column.starts(*count)).collect();
        for (new, &(source, old)) in picks.iter().enumerate() {
            owned.extend((starts[source][old]..starts[source][old + 1]).map(|at| (source, at as usize)));
            owners.resize(owned.len(), new as u32);
        }
    }
    let picks = if dense { picks } else { &owned };
    let arrays: Vec<&dyn Array> =
        columns.iter().filter_map(|(_, column)| Some(&**column.values()?)).collect();
    let content = if arrays.is_empty() {
        let structs: Vec<_> =
            columns.iter().map(|(_, column)| (column.owners.len(), column.fields())).collect();
        let nulls: Vec<_> = columns.iter().map(|(_, column)| column.nulls()).collect();
        let valid = |&(source, at): &Pick| nulls[source].is_none_or(|nulls| nulls.is_valid(at));
        let nulls = nulls.iter().any(Option::is_some).then(|| NullBuffer::from_iter(picks.iter().map(valid)));
        Content::Fields { fields: gather_fields(&structs, picks)?, nulls }
    } else {
        Content::Values(interleave(&arrays, picks.iter().copied())?)
    };
    Ok(Column { label: first.label.clone(), form: first.form, owners: owners.into(), content })
}
