//! Declares the type-defined order for floats, in place of the IEEE 754 total order that the `parquet` crate writes.
//!
//! Polars 1.41 cannot open a file that names the latter, and readers that predate it ignore the bounds.

use std::array::from_fn;

use parquet::basic::{BoundaryOrder, LogicalType, Type};
use parquet::column::writer::ColumnCloseResult;
use parquet::data_type::AsBytes;
use parquet::file::metadata::ColumnIndexBuilder;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::{Statistics, ValueStatistics};

use crate::error::Result;

/// Each is a Thrift union that holds an empty struct.
const TYPE_ORDER: [u8; 3] = [0x1C, 0, 0];
const TOTAL_ORDER: [u8; 3] = [0x2C, 0, 0];
/// The end of the footer's struct, its length and `PAR1`.
const AFTER_ORDERS: usize = 9;
/// The last byte of a zero that is a lower bound, -0.0, and of one that is an upper bound, +0.0.
const LEAST: u8 = 0x80;
const GREATEST: u8 = 0;

/// Gives a chunk of floats the bounds that the type-defined order asks for.
///
/// That order has no place for NaN, so a chunk that holds one gets none. A zero bound must take in both zeros.
pub fn in_type_order(mut close: ColumnCloseResult) -> Result<ColumnCloseResult> {
    let is_half = close.metadata.column_descr().logical_type_ref() == Some(&LogicalType::Float16);
    let statistics = match close.metadata.statistics() {
        Some(Statistics::Float(own)) => {
            bounded(own, |bytes| f32::from_le_bytes(from_fn(|at| bytes[at]))).into()
        }
        Some(Statistics::Double(own)) => {
            bounded(own, |bytes| f64::from_le_bytes(from_fn(|at| bytes[at]))).into()
        }
        Some(Statistics::FixedLenByteArray(own)) if is_half => {
            Statistics::FixedLenByteArray(bounded(own, Into::into))
        }
        _ => return Ok(close),
    };
    let index = close.column_index.take().filter(|_| statistics.nan_count_opt().unwrap_or(0) == 0);
    close.column_index = index.map(|index| index_bounded(&index, statistics.physical_type())).transpose()?;
    close.metadata = close.metadata.into_builder().set_statistics(statistics).build()?;
    Ok(close)
}

/// The bytes of a float of any width, with the `sign` of its side if it is zero.
fn bound(value: &[u8], sign: u8) -> Vec<u8> {
    let mut bytes = value.to_vec();
    if let Some((last, rest)) = bytes.split_last_mut()
        && matches!(*last, LEAST | GREATEST)
        && rest.iter().all(|&byte| byte == 0)
    {
        *last = sign;
    }
    bytes
}

fn bounded<T: AsBytes>(own: &ValueStatistics<T>, read: impl Fn(Vec<u8>) -> T) -> ValueStatistics<T> {
    let nans = own.nan_count_opt();
    let [least, greatest] = [(own.min_bytes_opt(), LEAST), (own.max_bytes_opt(), GREATEST)]
        .map(|(value, sign)| value.filter(|_| nans.unwrap_or(0) == 0).map(|value| read(bound(value, sign))));
    ValueStatistics::new(least, greatest, None, own.null_count_opt(), false).with_nan_count(nans)
}

fn index_bounded(index: &ColumnIndexMetaData, physical: Type) -> Result<ColumnIndexMetaData> {
    let mut rebuilt = ColumnIndexBuilder::new(physical);
    rebuilt.set_boundary_order(index.get_boundary_order().unwrap_or(BoundaryOrder::UNORDERED));
    for page in 0..index.num_pages() as usize {
        let [least, greatest] = match index {
            ColumnIndexMetaData::FLOAT(own) => {
                [own.min_value(page), own.max_value(page)].map(|value| value.map(AsBytes::as_bytes))
            }
            ColumnIndexMetaData::DOUBLE(own) => {
                [own.min_value(page), own.max_value(page)].map(|value| value.map(AsBytes::as_bytes))
            }
            ColumnIndexMetaData::FIXED_LEN_BYTE_ARRAY(own) => [own.min_value(page), own.max_value(page)],
            _ => return Ok(index.clone()),
        }
        .map(Option::unwrap_or_default);
        rebuilt.append(
            index.is_null_page(page),
            bound(least, LEAST),
            bound(greatest, GREATEST),
            index.null_count(page).unwrap_or(0),
            index.nan_count(page),
        );
    }
    Ok(rebuilt.build()?)
}

/// Rewrites the orders of the `leaves`, which are the last field of the footer that `file` ends with.
pub fn declare_type_order(file: &mut [u8], leaves: usize) {
    let end = file.len() - AFTER_ORDERS;
    let orders = file[end - 3 * leaves..end].as_chunks_mut().0;
    if orders.iter().all(|order| [TYPE_ORDER, TOTAL_ORDER].contains(order)) {
        orders.fill(TYPE_ORDER);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, Float32Array, Float64Array, RecordBatch};
    use parquet::basic::ColumnOrder;
    use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader};

    use crate::table::Batch;
    use crate::write::{Layout, ParquetFile, RowGroup, WriteSettings};

    #[test]
    fn floats_have_the_order_that_every_reader_knows() {
        let column = |value: f64| Arc::new(Float64Array::from(vec![Some(value), None])) as ArrayRef;
        let single = Arc::new(Float32Array::from(vec![-0.0; 2]));
        let rows =
            RecordBatch::try_from_iter([("a", column(0.0)), ("b", column(f64::NAN)), ("c", single)]).unwrap();
        let (batch, template) =
            (Batch::from_arrow(&rows).unwrap(), Batch::from_arrow(&rows.slice(0, 0)).unwrap());
        let layout =
            Arc::new(Layout::new(template, &WriteSettings::new(&Default::default()).unwrap()).unwrap());
        let mut file = ParquetFile::create(&std::env::temp_dir(), layout.clone()).unwrap();
        file.append(RowGroup::encode(&layout, &[batch]).unwrap()).unwrap();
        let path = file.finish(&[]).unwrap();
        let stored = std::fs::File::open(&path).unwrap();
        let footer = ParquetMetaDataReader::new()
            .with_page_index_policy(PageIndexPolicy::Optional)
            .parse_and_finish(&stored)
            .unwrap();
        let orders = footer.file_metadata().column_orders().unwrap();
        assert!(orders.iter().all(|order| matches!(order, ColumnOrder::TYPE_DEFINED_ORDER(_))));
        let statistics = |leaf| footer.row_group(0).column(leaf).statistics().unwrap();
        assert_eq!(statistics(0).min_bytes_opt().unwrap(), (-0f64).to_le_bytes());
        assert_eq!(statistics(2).max_bytes_opt().unwrap(), 0f32.to_le_bytes());
        assert_eq!((statistics(1).min_bytes_opt(), statistics(1).null_count_opt()), (None, Some(1)));
        let indexes = footer.page_index_for_row_group(0);
        let Some(super::ColumnIndexMetaData::DOUBLE(index)) = indexes.column_index(0) else { panic!() };
        assert!(index.min_values()[0].is_sign_negative() && index.max_values()[0].is_sign_positive());
        assert!(indexes.column_index(1).is_none());
    }
}
