//! Brings a Parquet file to a later schema. Unchanged column chunks are copied as bytes.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, PageIndexPolicy, ParquetMetaData};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::layout::Layout;
use super::row_group::{ColumnChunk, RowGroup, encode_leaves};
use crate::error::Result;
use crate::table::{Batch, Column, Content, Form, Predecessors};

/// A Parquet file that we wrote.
pub struct Stored {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    /// Its columns, with no rows.
    pub template: Batch,
}

/// Where a leaf of the later schema comes from.
enum Lineage {
    Copied(usize),
    /// It is encoded anew, from what any one of these leaves shows; from nothing if there are none.
    Derived(Range<usize>),
    /// It is encoded anew, from a map, which can only be read whole.
    Whole(Range<usize>),
}

impl Stored {
    pub fn open(path: &Path) -> Result<Self> {
        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
        let metadata = ArrowReaderMetadata::load(&File::open(path)?, options)?;
        let template = Batch::from_arrow(&RecordBatch::new_empty(metadata.schema().clone()))?;
        Ok(Self { path: path.to_owned(), metadata, template })
    }

    pub fn row_groups(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    /// Some leaves of one row group.
    pub fn read(&self, group: usize, leaves: impl IntoIterator<Item = usize>) -> Result<Vec<Batch>> {
        let rows = self.metadata.metadata().row_group(group).num_rows() as usize;
        ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(&self.path)?, self.metadata.clone())
            .with_row_groups(vec![group])
            .with_projection(ProjectionMask::leaves(self.metadata.parquet_schema(), leaves))
            .with_batch_size((rows / 16).max(64))
            .build()?
            .map(|batch| Batch::from_arrow(&batch?))
            .collect()
    }

    fn repair(
        &self,
        group: usize,
        lineages: &[Lineage],
        layout: &Layout,
        kind: Option<&str>,
    ) -> Result<RowGroup> {
        let stored = self.metadata.metadata().row_group(group);
        let mut needed = BTreeSet::new();
        for lineage in lineages {
            match lineage {
                Lineage::Copied(_) => {}
                Lineage::Derived(leaves) => {
                    needed.extend(leaves.clone().min_by_key(|&leaf| stored.column(leaf).uncompressed_size()))
                }
                Lineage::Whole(leaves) => needed.extend(leaves.clone()),
            }
        }
        let wanted = |leaf: usize| !matches!(lineages[leaf], Lineage::Copied(_));
        let batches = if (0..lineages.len()).any(wanted) { self.read(group, needed)? } else { Vec::new() };
        let widened = batches.into_iter().map(|batch| batch.widen(&layout.template, kind));
        let mut encoded = encode_leaves(layout, &widened.collect::<Result<Vec<_>>>()?, &wanted)?.into_iter();
        // One read for all chunks, since those of a small partition are tiny.
        let copied = lineages.iter().filter_map(|lineage| match *lineage {
            Lineage::Copied(from) => Some(stored.column(from).byte_range()),
            _ => None,
        });
        let start = copied.clone().map(|(start, _)| start).min().unwrap_or(0);
        let end = copied.map(|(start, length)| start + length).max().unwrap_or(0);
        let bytes = File::open(&self.path)?.get_bytes(start, (end - start) as usize)?;
        let chunks = lineages.iter().enumerate().filter_map(|(leaf, lineage)| match *lineage {
            Lineage::Copied(from) => Some(copy_chunk(
                (&bytes, start),
                self.metadata.metadata(),
                group,
                from,
                layout.parquet.column(leaf),
            )),
            _ => encoded.next().map(Ok),
        });
        Ok(RowGroup { chunks: chunks.collect::<Result<_>>()? })
    }
}

/// The chunk of the leaf `from` in one row group of a file, as a chunk of `column`. It is in the `bytes` from `base` on.
pub(super) fn copy_chunk(
    (bytes, base): (&Bytes, u64),
    footer: &ParquetMetaData,
    group: usize,
    from: usize,
    column: ColumnDescPtr,
) -> Result<ColumnChunk> {
    let (stored, indexes) = (footer.row_group(group), footer.page_index_for_row_group(group));
    let old = stored.column(from);
    let (start, length) = old.byte_range();
    let moved = |offset: i64| offset - start as i64;
    let mut metadata = ColumnChunkMetaData::builder(column)
        .set_compression_codec(old.compression_codec())
        .set_encodings_mask(*old.encodings_mask())
        .set_num_values(old.num_values())
        .set_total_compressed_size(old.compressed_size())
        .set_total_uncompressed_size(old.uncompressed_size())
        .set_dictionary_page_offset(old.dictionary_page_offset().map(moved))
        .set_data_page_offset(moved(old.data_page_offset()));
    if let Some(statistics) = old.statistics() {
        metadata = metadata.set_statistics(statistics.clone());
    }
    let mut offset_index = indexes.offset_index(from).cloned();
    offset_index
        .iter_mut()
        .flat_map(|index| &mut index.page_locations)
        .for_each(|page| page.offset = moved(page.offset));
    let close = ColumnCloseResult {
        bytes_written: length,
        rows_written: stored.num_rows() as u64,
        metadata: metadata.build()?,
        bloom_filter: None,
        column_index: indexes.column_index(from).cloned(),
        offset_index,
    };
    Ok(ColumnChunk { pages: vec![bytes.get_bytes(start - base, length as usize)?], close })
}

/// Gives some row `groups` of `stored` to `append`, in `layout`. Its records are named `kind`, unless it says so itself.
pub fn repair(
    stored: &Stored,
    groups: &[usize],
    layout: &Layout,
    kind: Option<&str>,
    append: &mut (dyn FnMut(RowGroup) -> Result<()> + Send),
) -> Result<()> {
    let mut lineages = Vec::new();
    trace(&stored.template.columns, 0, &layout.template.columns, true, &mut lineages, 0..0);
    let repair = |groups: &[usize]| -> Result<Vec<_>> {
        groups.par_iter().map(|&group| stored.repair(group, &lineages, layout, kind)).collect()
    };
    let mut ready = Vec::new();
    for next in groups.chunks(rayon::current_num_threads()).chain([&[][..]]) {
        let (appended, repaired) =
            rayon::join(|| ready.into_iter().try_for_each(&mut *append), || repair(next));
        ready = appended.and(repaired)?;
    }
    Ok(())
}

/// Pairs the fields of a struct, whose leaves start at `first`, with its `later` ones.
/// With `same_levels`, no ancestor has changed. Any of the leaves `around` shows where the struct is present.
fn trace(
    fields: &[Column],
    first: usize,
    later: &[Column],
    same_levels: bool,
    out: &mut Vec<Lineage>,
    around: Range<usize>,
) {
    let mut starts = vec![first];
    fields.iter().for_each(|field| starts.push(starts[starts.len() - 1] + field.leaves()));
    let predecessors = Predecessors::new(fields);
    for new in later {
        let leaves_of = |index: usize| starts[index]..starts[index + 1];
        let mut all = |lineage: &dyn Fn() -> Lineage| out.extend((0..new.leaves()).map(|_| lineage()));
        let Some((index, old)) = predecessors.of(new) else {
            all(&|| {
                Lineage::Derived(
                    predecessors.timestamps_of(new).map_or(around.clone(), |(index, _)| leaves_of(index)),
                )
            });
            continue;
        };
        let same_levels = same_levels && old.form == new.form;
        match (&old.content, &new.content) {
            _ if old.form == Form::Map
                && !(same_levels && old.arrow_field().data_type() == new.arrow_field().data_type()) =>
            {
                all(&|| Lineage::Whole(leaves_of(index)));
            }
            (Content::Values(old), Content::Values(new))
                if same_levels && old.data_type() == new.data_type() =>
            {
                out.extend(leaves_of(index).map(Lineage::Copied));
            }
            (Content::Fields { fields, .. }, Content::Fields { fields: later, .. })
                if !holds_map(fields) || later.len() == fields.len() =>
            {
                trace(fields, starts[index], later, same_levels, out, leaves_of(index));
            }
            _ => all(&|| Lineage::Whole(leaves_of(index))),
        }
    }
}

fn holds_map(fields: &[Column]) -> bool {
    fields.iter().any(|field| field.form == Form::Map || holds_map(field.fields()))
}
