//! Encodes the column chunks of a row group, in parallel.

use arrow_array::{ArrayRef, BooleanArray};
use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use rayon::prelude::*;

use super::layout::Layout;
use super::levels::Levels;
use super::{library, pages};
use crate::error::Result;
use crate::table::{Batch, Column, Content};

/// One leaf column of a row group. The offsets in `close` count from the start of the first page.
pub struct ColumnChunk {
    /// With their headers, in any number of pieces.
    pub pages: Vec<Bytes>,
    pub close: ColumnCloseResult,
}

pub struct RowGroup {
    pub chunks: Vec<ColumnChunk>,
}

/// One batch's share of a leaf column.
pub struct Slice {
    pub levels: Levels,
    /// Without the nulls.
    pub values: ArrayRef,
}

impl RowGroup {
    /// The batches have the layout's columns.
    pub fn encode(layout: &Layout, batches: &[Batch]) -> Result<Self> {
        Ok(Self { chunks: encode_leaves(layout, batches, &|_| true)? })
    }
}

/// The leaves whose indexes are `wanted`, in order.
pub fn encode_leaves(
    layout: &Layout,
    batches: &[Batch],
    wanted: &(dyn Fn(usize) -> bool + Sync),
) -> Result<Vec<ColumnChunk>> {
    let parents: Vec<_> =
        batches.iter().map(|batch| (Levels::of_rows(batch.rows), &batch.columns[..])).collect();
    Encoder { layout, wanted }.fields(&layout.template.columns, &parents, 0)
}

struct Encoder<'a> {
    layout: &'a Layout,
    wanted: &'a (dyn Fn(usize) -> bool + Sync),
}

impl Encoder<'_> {
    /// `parents` has, for each batch, a struct's levels and fields.
    fn fields(
        &self,
        template: &[Column],
        parents: &[(Levels, &[Column])],
        mut leaf: usize,
    ) -> Result<Vec<ColumnChunk>> {
        let mut tasks = Vec::with_capacity(template.len());
        for (index, column) in template.iter().enumerate() {
            let leaves = leaf..leaf + column.leaves();
            tasks.extend(leaves.clone().any(self.wanted).then_some((index, leaf)));
            leaf = leaves.end;
        }
        let encode = |(index, leaf): (usize, usize)| {
            if crate::table::roles::is_carried(&template[index].label.xpath) {
                let shares: Vec<_> =
                    parents.iter().map(|(rows, fields)| (rows.slots, &fields[index])).collect();
                return super::carried::encode(self.layout, leaf, &template[index], &shares);
            }
            let columns =
                parents.iter().map(|(levels, fields)| Ok((levels.below(&fields[index])?, &fields[index])));
            match &template[index].content {
                Content::Values(_) => Ok(vec![self.leaf(
                    leaf,
                    &columns.map(|found: Result<_>| slice(found?)).collect::<Result<Vec<_>>>()?,
                )?]),
                Content::Fields { fields, .. } => self.fields(
                    fields,
                    &columns
                        .map(|found| found.map(|(levels, column)| (levels, column.fields())))
                        .collect::<Result<Vec<_>>>()?,
                    leaf,
                ),
            }
        };
        let chunks: Result<Vec<_>> = tasks.into_par_iter().with_max_len(1).map(encode).collect();
        Ok(chunks?.into_iter().flatten().collect())
    }

    fn leaf(&self, leaf: usize, slices: &[Slice]) -> Result<ColumnChunk> {
        let (column, settings) = (self.layout.parquet.column(leaf), &self.layout.settings);
        let is_prose = self.layout.prose.get(leaf).copied();
        pages::encode(&column, slices, settings, is_prose)
            .unwrap_or_else(|| library::encode(&column, slices, settings))
    }
}

fn slice((levels, column): (Levels, &Column)) -> Result<Slice> {
    let Content::Values(values) = &column.content else {
        unreachable!("batches have the template's columns")
    };
    let values = match column.nulls() {
        Some(nulls) => arrow_select::filter::filter(values, &BooleanArray::new(nulls.inner().clone(), None))?,
        None => values.clone(),
    };
    Ok(Slice { levels, values })
}
