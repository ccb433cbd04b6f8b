//! Puts encoded pages together as a column chunk, with its statistics and page indexes.

use std::io::{self, Write};

use bytes::Bytes;
use parquet::basic::{Compression, Encoding, Type};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::ByteArray;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::write::row_group::ColumnChunk;

/// A page with its header.
pub struct Serialized {
    header: Bytes,
    compressed: Bytes,
    /// Before compression.
    size: usize,
    encoding: Encoding,
}

pub struct DataPage {
    pub body: Serialized,
    pub bounds: Option<Bounds>,
    pub rows: usize,
    pub slots: usize,
    pub nulls: usize,
}

/// A limit on some values, which sorts as they do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    /// For a double, its [`sortable`] bits.
    Number(i64),
    /// With whether it is one of the values, and not a shorter stand-in.
    Bytes(SmallVec<[u8; 16]>, bool),
}

/// The least and the greatest.
pub type Bounds = (Bound, Bound);

/// Makes a double's bits sort as the double does, and turns them back.
#[inline(always)]
pub fn sortable(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Serialized {
    /// `compressed` was `size` bytes before.
    pub fn dictionary(
        column: &ColumnDescPtr,
        compressed: Vec<u8>,
        size: usize,
        entries: usize,
    ) -> Result<Self> {
        let (buf, num_values) = (compressed.into(), entries as u32);
        let page = Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false };
        Self::new(column, page, size)
    }

    pub fn data(
        column: &ColumnDescPtr,
        compressed: Vec<u8>,
        size: usize,
        slots: usize,
        encoding: Encoding,
    ) -> Result<Self> {
        let (buf, num_values) = (compressed.into(), slots as u32);
        let (def_level_encoding, rep_level_encoding) = (Encoding::RLE, Encoding::RLE);
        Self::new(
            column,
            Page::DataPage {
                buf,
                num_values,
                encoding,
                def_level_encoding,
                rep_level_encoding,
                statistics: None,
            },
            size,
        )
    }

    fn new(column: &ColumnDescPtr, page: Page, size: usize) -> Result<Self> {
        if i32::try_from(size).is_err() {
            return Err(Error::data(format!("a page of {} would be larger than 2 GiB", column.path())));
        }
        let (encoding, compressed) = (page.encoding(), page.buffer().clone());
        let mut sink = TrackedWrite::new(HeaderSink::default());
        let written = SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, size))?;
        let header = &sink.into_inner()?.0[..written.compressed_size - compressed.len()];
        Ok(Self {
            header: Bytes::copy_from_slice(header),
            compressed,
            size: written.uncompressed_size,
            encoding,
        })
    }

    fn len(&self) -> usize {
        self.header.len() + self.compressed.len()
    }
}

/// Keeps enough of a page to have its header, so that the rest is not copied.
#[derive(Default)]
struct HeaderSink(Vec<u8>);

impl Write for HeaderSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const LONGEST_HEADER: usize = 128;
        self.0.extend_from_slice(&bytes[..bytes.len().min(LONGEST_HEADER - self.0.len())]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Bound {
    fn number(&self) -> i64 {
        if let Self::Number(number) = self { *number } else { 0 }
    }

    fn plain(&self, physical: Type) -> Vec<u8> {
        match (self, physical) {
            (Self::Bytes(bytes, _), _) => bytes.to_vec(),
            (Self::Number(number), Type::INT32) => (*number as i32).to_le_bytes().into(),
            (Self::Number(number), Type::DOUBLE) => sortable(*number).to_le_bytes().into(),
            (Self::Number(number), _) => number.to_le_bytes().into(),
        }
    }
}

fn statistics(physical: Type, least: Option<&Bound>, greatest: Option<&Bound>, nulls: usize) -> Statistics {
    fn of<T>(bounds: [Option<&Bound>; 2], nulls: usize, value: impl Fn(&Bound) -> T) -> ValueStatistics<T> {
        let exact = |bound: Option<&Bound>| matches!(bound, Some(Bound::Number(_) | Bound::Bytes(_, true)));
        ValueStatistics::new(bounds[0].map(&value), bounds[1].map(&value), None, Some(nulls as u64), false)
            .with_min_is_exact(exact(bounds[0]))
            .with_max_is_exact(exact(bounds[1]))
    }
    let (bounds, double) =
        ([least, greatest], |bound: &Bound| f64::from_bits(sortable(bound.number()) as u64));
    match physical {
        Type::INT32 => Statistics::Int32(of(bounds, nulls, |bound| bound.number() as i32)),
        Type::INT64 => Statistics::Int64(of(bounds, nulls, Bound::number)),
        Type::DOUBLE => Statistics::Double(of(bounds, nulls, double).with_nan_count(Some(0))),
        _ => Statistics::ByteArray(of(bounds, nulls, |bound| ByteArray::from(bound.plain(physical)))),
    }
}

pub fn assemble(
    column: &ColumnDescPtr,
    codec: Compression,
    dictionary: Option<Serialized>,
    pages: Vec<DataPage>,
) -> Result<ColumnChunk> {
    let physical = column.physical_type();
    let total = |count: fn(&DataPage) -> usize| pages.iter().map(count).sum::<usize>();
    let (rows, slots, nulls) = (total(|page| page.rows), total(|page| page.slots), total(|page| page.nulls));
    let bounds = pages.iter().filter_map(|page| page.bounds.as_ref());
    let statistics = statistics(
        physical,
        bounds.clone().map(|(least, _)| least).min(),
        bounds.map(|(_, greatest)| greatest).max(),
        nulls,
    );

    let data_offset = dictionary.as_ref().map_or(0, |page| page.len() as i64);
    let (mut column_index, mut offset_index) = (ColumnIndexBuilder::new(physical), OffsetIndexBuilder::new());
    let (mut end, mut bodies) = (data_offset, Vec::from_iter(dictionary));
    for DataPage { body, bounds, rows, slots, nulls } in pages {
        offset_index.append_offset_and_size(end, body.len() as i32);
        end += body.len() as i64;
        bodies.push(body);
        offset_index.append_row_count(rows as i64);
        let (least, greatest) = bounds
            .map(|(least, greatest)| (least.plain(physical), greatest.plain(physical)))
            .unwrap_or_default();
        column_index.append(
            nulls == slots,
            least,
            greatest,
            nulls as i64,
            (physical == Type::DOUBLE).then_some(0),
        );
    }
    let metadata = ColumnChunkMetaData::builder(column.clone())
        .set_compression(codec)
        .set_encodings(bodies.iter().map(|body| body.encoding).chain([Encoding::RLE]).collect())
        .set_num_values(slots as i64)
        .set_total_compressed_size(end)
        .set_total_uncompressed_size(bodies.iter().map(|body| body.size as i64).sum())
        .set_dictionary_page_offset((data_offset > 0).then_some(0))
        .set_data_page_offset(data_offset)
        .set_statistics(statistics)
        .build()?;
    let close = ColumnCloseResult {
        bytes_written: end as u64,
        rows_written: rows as u64,
        metadata,
        bloom_filter: None,
        column_index: Some(column_index.build()?),
        offset_index: Some(offset_index.build()),
    };
    Ok(ColumnChunk {
        pages: bodies.into_iter().flat_map(|body| [body.header, body.compressed]).collect(),
        close,
    })
}
