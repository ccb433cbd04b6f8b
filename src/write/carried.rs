//! Columns that came from another table may have any Arrow type, so the `parquet` crate writes them.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::file::metadata::PageIndexPolicy;

use super::layout::Layout;
use super::repair::copy_chunk;
use super::row_group::ColumnChunk;
use crate::error::Result;
use crate::table::{Batch, Column};

/// The leaves of one column, which start at `leaf` of the layout. Each of `shares` has a number of rows and their values.
pub fn encode(
    layout: &Layout,
    leaf: usize,
    template: &Column,
    shares: &[(usize, &Column)],
) -> Result<Vec<ColumnChunk>> {
    let schema = Arc::new(Schema::new(vec![template.arrow_field()]));
    let properties =
        (*layout.settings.properties).clone().into_builder().set_max_row_group_row_count(None).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties))?;
    for &(rows, column) in shares {
        let batch: RecordBatch = Batch { rows, columns: vec![column.clone()] }.to_arrow(&schema)?;
        writer.write(&batch)?;
    }
    let file = Bytes::from(writer.into_inner()?);
    let read = ArrowReaderMetadata::load(
        &file,
        ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional),
    )?;
    (0..template.leaves())
        .map(|own| copy_chunk((&file, 0), read.metadata(), 0, own, layout.parquet.column(leaf + own)))
        .collect()
}
