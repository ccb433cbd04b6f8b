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
use indexmap::IndexSet;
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

/// With more partitions than this, a group of rows gives each too few for a row group.
const MANY: usize = 128;
/// Fewer rows than this are quicker to copy than to encode as a slice of their own.
const SHORT_RUN: usize = 48;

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

/// The rows of each partition, in their order.
pub type Partitioned = Vec<(Partition, Vec<Batch>)>;

/// Consecutive batches whose rows know their partitions.
pub struct Split {
    /// Without the partition columns.
    batches: Vec<Batch>,
    /// For each row, its index among the `partitions`.
    codes: Vec<u32>,
    partitions: Vec<Partition>,
}

impl Split {
    /// All are records named `kind`, unless they say so.
    pub fn new(batches: Vec<Batch>, names: &[String], kind: Option<&str>, limits: Limits) -> Result<Self> {
        let (mut codes, partitions) = code_rows(&batches, names, kind)?;
        // A null and an empty string have two codes, but one partition.
        let (merged, firsts) = code_each(partitions.iter());
        codes.iter_mut().for_each(|code| *code = merged[*code as usize]);
        limits.check_partitions(firsts.len())?;
        let partitions = firsts.into_iter().map(|first| partitions[first].clone()).collect();
        Ok(Self {
            batches: batches.into_iter().map(|batch| without(batch, names)).collect(),
            codes,
            partitions,
        })
    }

    /// For batches that were split before, each with the runs that make it up.
    pub fn from_runs<'a>(
        batches: Vec<Batch>,
        runs: impl Iterator<Item = &'a (Partition, Range<usize>)>,
    ) -> Self {
        let (mut partitions, mut codes) = (IndexSet::<_, RandomState>::default(), Vec::new());
        for (partition, rows) in runs {
            codes.resize(codes.len() + rows.len(), partitions.insert_full(partition).0 as u32);
        }
        Self { batches, codes, partitions: partitions.into_iter().cloned().collect() }
    }

    /// Whether it has many partitions that take turns, so that later batches will have the same ones.
    pub fn is_scattered(&self) -> bool {
        let count = self.partitions.len();
        count > MANY && self.codes.chunk_by(u32::eq).count() > count + count / 8
    }

    /// Long runs are shared with the batches they are in, and scattered rows are copied together.
    pub fn partitioned(self) -> Result<Partitioned> {
        let are_short = |runs: usize, rows: usize| runs > 1 && runs * SHORT_RUN > rows;
        let slices = self.codes.chunk_by(u32::eq).count().min(self.partitions.len() * self.batches.len());
        if are_short(slices, self.codes.len()) {
            let (batch, runs) = self.sorted_by(|_| 0)?;
            return Ok(runs
                .into_par_iter()
                .map(|(partition, rows)| (partition, vec![batch.slice(rows)]))
                .collect());
        }
        // A batch by itself fits the CPU's cache, and leaves its memory to the next.
        let mut rest = &self.codes[..];
        let with_codes = |batch: Batch| (rest.split_off(..batch.rows).unwrap_or_default(), batch);
        let batches: Vec<_> = self.batches.into_iter().map(with_codes).collect();
        let slice = |(codes, mut batch): (&[u32], Batch)| {
            let mut runs = runs(codes);
            if are_short(runs.len(), batch.rows) {
                (batch, runs) = sorted(&[batch], codes, 0..self.partitions.len())?;
            }
            Ok(runs.into_iter().map(|(code, rows)| (code, batch.slice(rows))).collect())
        };
        let slices: Vec<Vec<_>> = batches.into_par_iter().map(slice).collect::<Result<_>>()?;
        let mut partitioned: Partitioned =
            self.partitions.into_iter().map(|partition| (partition, Vec::new())).collect();
        slices.into_iter().flatten().for_each(|(code, slice)| partitioned[code].1.push(slice));
        Ok(partitioned)
    }

    /// All rows as one batch, and where each partition is in it. The partitions are in the order of `key`.
    pub fn sorted_by(self, key: fn(&Partition) -> usize) -> Result<(Batch, Runs<Partition>)> {
        let mut order = Vec::from_iter(0..self.partitions.len());
        order.sort_by_cached_key(|&code| key(&self.partitions[code]));
        let (batch, runs) = sorted(&self.batches, &self.codes, order.into_iter())?;
        Ok((batch, runs.into_iter().map(|(code, rows)| (self.partitions[code].clone(), rows)).collect()))
    }
}

/// Consecutive rows, and what they have in common.
pub type Runs<T> = Vec<(T, Range<usize>)>;

fn runs(codes: &[u32]) -> Runs<usize> {
    let mut end = 0;
    let run = |same: &[u32]| {
        end += same.len();
        (same[0] as usize, end - same.len()..end)
    };
    codes.chunk_by(u32::eq).map(run).collect()
}

/// The rows of `batches`, with their `codes` in the given `order`, which has each possible code once.
fn sorted(
    batches: &[Batch],
    codes: &[u32],
    order: impl ExactSizeIterator<Item = usize>,
) -> Result<(Batch, Runs<usize>)> {
    let (mut next, mut runs, mut end) = (vec![0; order.len()], Vec::new(), 0);
    codes.iter().for_each(|&code| next[code as usize] += 1);
    for code in order {
        let count = std::mem::replace(&mut next[code], end);
        runs.extend((count > 0).then_some((code, end..end + count)));
        end += count;
    }
    let rows =
        batches.iter().enumerate().flat_map(|(index, batch)| (0..batch.rows).map(move |row| (index, row)));
    let mut picks = vec![(0, 0); end];
    for (pick, &code) in rows.zip(codes) {
        picks[next[code as usize]] = pick;
        next[code as usize] += 1;
    }
    Ok((Batch::gather(batches, &picks)?, runs))
}

/// A number for each row, and the partition that each number stands for.
fn code_rows(batches: &[Batch], names: &[String], kind: Option<&str>) -> Result<(Vec<u32>, Vec<Partition>)> {
    let (mut codes, mut partitions) =
        (vec![0; batches.iter().map(|batch| batch.rows).sum()], vec![Vec::new()]);
    for name in names {
        let columns: Vec<_> = batches.iter().filter_map(|batch| column(batch, name)).collect();
        let values: Vec<_> = columns.iter().filter_map(|column| Some(&**column.values()?)).collect();
        if values.is_empty() {
            let text = kind.filter(|_| name == ELEMENT).map(str::to_owned);
            partitions.iter_mut().for_each(|partition| partition.push(text.clone()));
            continue;
        }
        let (of_values, mut texts) = code_values(&arrow_select::concat::concat(&values)?)?;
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
        let (mut own, mut of_values, mut first) =
            (vec![texts.len() as u32; codes.len()], of_values.into_iter(), 0);
        texts.push(None);
        for (batch, column) in batches.iter().zip(columns) {
            column
                .owners
                .iter()
                .zip(&mut of_values)
                .for_each(|(&row, code)| own[first + row as usize] = code);
            first += batch.rows;
        }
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
