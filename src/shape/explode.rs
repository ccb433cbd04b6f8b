//! `--explode`: a row for each item of a list.

use super::fate::Fates;
use crate::error::{Error, Result};
use crate::table::{Batch, Column, Content, Form, roles};

/// The most bytes that the copies of one chunk's rows may take.
const MOST_COPIED: u64 = 1 << 30;

/// Outer lists come first, so no list holds the one that is exploded. Lists side by side multiply.
pub fn all(mut batch: Batch, fates: &Fates) -> Result<Batch> {
    let mut route = Vec::new();
    while find(&batch.columns, fates, &mut route) {
        batch = one(batch, &std::mem::take(&mut route))?;
    }
    Ok(batch)
}

fn find(columns: &[Column], fates: &Fates, route: &mut Vec<usize>) -> bool {
    columns.iter().enumerate().any(|(at, column)| {
        route.push(at);
        let found =
            if column.is_repeated() { fates.of(column).explode } else { find(column.fields(), fates, route) };
        route.truncate(route.len() - usize::from(!found));
        found
    })
}

fn fields_at<'a>(columns: &'a mut Vec<Column>, route: &[usize]) -> &'a mut Vec<Column> {
    route.iter().fold(columns, |columns, &at| match &mut columns[at].content {
        Content::Fields { fields, .. } => fields,
        Content::Values(_) => unreachable!("a route leads through structs"),
    })
}

fn one(mut batch: Batch, route: &[usize]) -> Result<Batch> {
    let (at, through) = (route[route.len() - 1], &route[..route.len() - 1]);
    // The row of each occurrence of the struct that holds the list.
    let mut rows: Vec<u32> = (0..batch.rows as u32).collect();
    for depth in 0..through.len() {
        let owners = &fields_at(&mut batch.columns, &through[..depth])[through[depth]].owners;
        rows = owners.iter().map(|&owner| rows[owner as usize]).collect();
    }
    let siblings = fields_at(&mut batch.columns, through);
    let has_offsets =
        |next: &Column| roles::timestamp_of(&next.label.xpath) == Some(&siblings[at].label.xpath);
    let end = at + 1 + usize::from(siblings.get(at + 1).is_some_and(has_offsets));
    let mut lists: Vec<_> = siblings.drain(at..end).collect();

    let (starts, mut copies) = (lists[0].starts(rows.len()), vec![1; batch.rows]);
    let (mut owners, mut next) = (Vec::with_capacity(lists[0].owners.len()), 0);
    for (range, &row) in starts.windows(2).zip(&rows) {
        let items = range[1] - range[0];
        copies[row as usize] = items.max(1);
        owners.extend(next..next + items);
        next += items.max(1);
    }
    if copies.iter().any(|&copies| copies > 1) {
        let rows = copies.iter().map(|&copies| u64::from(copies)).sum::<u64>();
        if 4 * rows + weight(&batch.columns, &copies) > MOST_COPIED {
            return Err(Error::data(format!(
                "--explode {} makes more than 1GiB of rows from one chunk",
                lists[0].label.name
            ))
            .advise("use --normalize, which copies nothing; or lower --chunk-size"));
        }
        let copied = (0..).zip(&copies).flat_map(|(row, &copies)| std::iter::repeat_n(row, copies as usize));
        batch = batch.take(&copied.collect::<Vec<_>>())?;
    }
    let owners = arrow_buffer::ScalarBuffer::from(owners);
    for list in &mut lists {
        // A row whose map is empty has no key.
        if let (Form::Map, Content::Fields { fields, .. }) = (list.form, &mut list.content) {
            fields
                .iter_mut()
                .filter(|field| field.form == Form::Required)
                .for_each(|key| key.form = Form::Optional);
        }
        (list.form, list.owners) = (Form::Optional, owners.clone());
    }
    fields_at(&mut batch.columns, through).splice(at..at, lists);
    Ok(batch)
}

/// About how many bytes `columns` take if each owner is there so many times.
fn weight(columns: &[Column], copies: &[u32]) -> u64 {
    let of = |column: &Column| {
        let copies: Vec<u32> = column.owners.iter().map(|&owner| copies[owner as usize]).collect();
        let text = match &column.content {
            Content::Values(values) => arrow_array::cast::AsArray::as_string_opt::<i32>(values),
            Content::Fields { .. } => None,
        };
        let size = |at: usize| 12 + text.map_or(0, |text| text.value_length(at) as u64);
        let own: u64 = copies.iter().enumerate().map(|(at, &copies)| size(at) * u64::from(copies)).sum();
        own + weight(column.fields(), &copies)
    };
    columns.iter().map(of).sum()
}
