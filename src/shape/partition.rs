//! Sorts rows into partitions by the values of some columns, which leave the rows.

use std::fmt::Write;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::DataType;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::table::{Batch, Column, roles};

/// The text of each partition column; `None` for a null, an empty string, and a column that is not there.
pub type Partition = Arc<[Option<String>]>;

/// The name of the column that says which kind each record is. A table of one kind does not have it.
pub const ELEMENT: &str = "_element";

/// What Hive, Spark, pyarrow and DuckDB read as null.
pub const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// File systems take no longer name, in bytes.
const LONGEST_NAME: usize = 255;

/// `text` for a folder's name. Other characters than ASCII stay, since Spark would decode their bytes one by one.
pub fn escape(text: &str) -> String {
    // Readers take these for null, unless they are spelled otherwise.
    let reserved = text.eq_ignore_ascii_case("null") || text == NULL_PARTITION;
    let mut escaped = String::with_capacity(text.len());
    for (at, c) in text.char_indices() {
        if (c.is_ascii_alphanumeric() || "-_.".contains(c) || !(c.is_ascii() || c.is_control()))
            && !(reserved && at == 0)
        {
            escaped.push(c);
        } else {
            c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| _ = write!(escaped, "%{byte:02X}"));
        }
    }
    escaped
}

/// The column of `batch` that is called `name`.
pub fn column<'a>(batch: &'a Batch, name: &str) -> Option<&'a Column> {
    batch.columns.iter().find(|column| column.label.name == name)
}

/// `batch` without the partition columns.
pub fn without(mut batch: Batch, names: &[String]) -> Batch {
    batch.columns.retain(|column| !names.contains(&column.label.name));
    batch
}

/// Fails unless those of `names` that `template` has can name folders, and leave something to write.
pub fn check(template: &Batch, names: &[String]) -> Result<()> {
    for column in names.iter().filter_map(|name| column(template, name)) {
        let name = &column.label.name;
        if column.is_repeated() {
            return Err(Error::usage(format!("cannot partition by `{name}`, which is a list")).advise(
                format!("choose one item with --first {name}, or a row for each with --explode {name}"),
            ));
        }
        if column.values().is_none_or(|values| values.data_type().is_nested()) {
            return Err(Error::usage(format!("cannot partition by `{name}`, which has fields of its own"))
                .advise("make a column of one of them with --add NAME=XPATH, or use --flatten"));
        }
    }
    Ok(())
}

/// Whether rows that were sorted under one template are in the partitions that a `later` one would give.
pub fn is_stable(template: &Batch, later: &Batch, names: &[String]) -> bool {
    names.iter().all(|name| match (column(template, name), column(later, name)) {
        (Some(old), Some(new)) => {
            let types = old.values().zip(new.values()).map(|(old, new)| (old.data_type(), new.data_type()));
            old.label == new.label
                && types.is_some_and(|(old, new)| {
                    old == new || matches!((old, new), (DataType::Int64 | DataType::Date32, DataType::Utf8))
                })
        }
        (Some(_), None) => false,
        (None, Some(new)) if new.label.xpath == roles::ELEMENT => name == ELEMENT,
        (None, Some(new)) => template.columns.iter().all(|old| old.label.xpath != new.label.xpath),
        (None, None) => true,
    })
}

/// The rows of each partition, in their order. All are records named `kind`, unless they say so.
pub fn split(
    batches: Vec<Batch>,
    names: &[String],
    kind: Option<&str>,
    limits: Limits,
) -> Result<Vec<(Partition, Vec<Batch>)>> {
    let coded: Vec<_> =
        batches.par_iter().map(|batch| code_rows(batch, names, kind)).collect::<Result<_>>()?;
    let batches: Vec<_> = batches.into_iter().map(|batch| without(batch, names)).collect();
    let mut runs = IndexMap::<Partition, Vec<(usize, Range<usize>)>, RandomState>::default();
    for (index, (codes, partitions)) in coded.into_iter().enumerate() {
        let place = |partition| {
            let entry = runs.entry(partition);
            let place = entry.index();
            entry.or_default();
            place
        };
        let (places, mut start): (Vec<_>, _) = (partitions.into_iter().map(place).collect(), 0);
        for run in codes.chunk_by(|a, b| a == b) {
            runs[places[run[0] as usize]].push((index, start..start + run.len()));
            start += run.len();
        }
        limits.check_partitions(runs.len())?;
    }
    // Long runs are shared with the batches they are in, and scattered rows are copied together.
    if runs.values().map(Vec::len).sum::<usize>() <= runs.len() + 4 * batches.len() {
        let slices =
            |runs: Vec<(usize, Range<usize>)>| runs.into_iter().map(|(at, rows)| batches[at].slice(rows));
        return Ok(runs.into_iter().map(|(partition, runs)| (partition, slices(runs).collect())).collect());
    }
    let (mut picks, mut ranges) =
        (Vec::with_capacity(batches.iter().map(|batch| batch.rows).sum()), Vec::new());
    for (partition, runs) in runs {
        let start = picks.len();
        runs.into_iter().for_each(|(index, rows)| picks.extend(rows.map(|row| (index, row))));
        ranges.push((partition, start..picks.len()));
    }
    let sorted = Batch::gather(&batches, &picks)?;
    Ok(ranges.into_par_iter().map(|(partition, rows)| (partition, vec![sorted.slice(rows)])).collect())
}

/// A number for each row, and the partition that each number stands for.
fn code_rows(batch: &Batch, names: &[String], kind: Option<&str>) -> Result<(Vec<u32>, Vec<Partition>)> {
    let (mut codes, mut partitions) = (vec![0; batch.rows], vec![Vec::new()]);
    for name in names {
        let Some((column, values)) = column(batch, name).and_then(|found| Some((found, found.values()?)))
        else {
            let text = kind.filter(|_| name == ELEMENT).map(str::to_owned);
            partitions.iter_mut().for_each(|partition| partition.push(text.clone()));
            continue;
        };
        let (of_values, mut texts) = code_values(values)?;
        let room = LONGEST_NAME.saturating_sub(escape(name).len() + 1);
        if let Some(long) =
            texts.iter().flatten().find(|text| 3 * text.len() > room && escape(text).len() > room)
        {
            let start: String = long.chars().take(40).collect();
            return Err(Error::data(format!(
                "the value `{start}...` of {name} is too long to name a folder"
            ))
            .advise(format!(
                "partition by a part of it, as with --add 'key=substring({name}, 1, 40)' --partition-by key"
            )));
        }
        let mut own = vec![texts.len() as u32; batch.rows];
        texts.push(None);
        column.owners.iter().zip(of_values).for_each(|(&row, code)| own[row as usize] = code);
        let (combined, firsts) = code_each(codes.iter().zip(&own));
        let extended = |&row: &usize| {
            let own = texts[own[row] as usize].clone();
            partitions[codes[row] as usize].iter().cloned().chain([own]).collect()
        };
        (partitions, codes) = (firsts.iter().map(extended).collect(), combined);
    }
    Ok((codes, partitions.into_iter().map(Partition::from).collect()))
}

/// A number for each value, and the text that each number stands for.
fn code_values(values: &ArrayRef) -> Result<(Vec<u32>, Vec<Option<String>>)> {
    // This form of a timestamp is the one that Spark reads back. An instant is written in UTC.
    let format =
        FormatOptions::new().with_display_error(false).with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"));
    let local = match values.data_type() {
        DataType::Timestamp(unit, Some(_)) => arrow_array::make_array(
            values.to_data().into_builder().data_type(DataType::Timestamp(*unit, None)).build()?,
        ),
        _ => values.clone(),
    };
    let formatter = ArrayFormatter::try_new(&local, &format)?;
    let text = |at: usize| {
        let mut text = String::new();
        _ = write!(text, "{}", formatter.value(at));
        Some(text).filter(|text| !text.is_empty())
    };
    let (codes, firsts) = match values.data_type() {
        DataType::Utf8 => code_each(values.as_string::<i32>().iter()),
        DataType::Int64 => code_each(values.as_primitive::<Int64Type>().iter()),
        DataType::Date32 => code_each(values.as_primitive::<Date32Type>().iter()),
        _ => code_each((0..values.len()).map(text)),
    };
    Ok((codes, firsts.into_iter().map(text).collect()))
}

/// Numbers the distinct items from 0, and gives where each first occurs.
fn code_each<T: Hash + Eq>(items: impl Iterator<Item = T>) -> (Vec<u32>, Vec<usize>) {
    let (mut distinct, mut firsts, mut last) = (IndexSet::<T, RandomState>::default(), Vec::new(), 0);
    let code = |(at, item): (usize, T)| {
        if distinct.get_index(last) != Some(&item) {
            let (code, new) = distinct.insert_full(item);
            firsts.extend(new.then_some(at));
            last = code;
        }
        last as u32
    };
    (items.enumerate().map(code).collect(), firsts)
}
