//! Chooses the Arrow type that each leaf of a Parquet table is read as, so that it can be written again.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Fields, IntervalUnit, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{FixedLenByteArrayType, Int96Type};
use parquet::errors::Result;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::ChunkReader;
use parquet::file::serialized_reader::SerializedPageReader;

/// `found`, with each leaf in a type that holds all its values. `loses` hears of each column that has none.
pub fn fitted(
    file: &(impl ChunkReader + Clone + 'static),
    found: ArrowReaderMetadata,
    mut loses: impl FnMut(&str, &str),
) -> Result<ArrowReaderMetadata> {
    let mut fitter = Fitter { file, footer: found.metadata(), leaf: 0, loss: None, has_order: false };
    let column = |field: &FieldRef| {
        let fitted = fitter.field(field);
        fitter.loss.take().inspect(|loss| loses(field.name(), loss));
        fitted
    };
    let fields = found.schema().fields().iter().map(column).collect::<Result<Fields>>()?;
    if fields == *found.schema().fields() && !fitter.has_order {
        return Ok(found);
    }
    let options = ArrowReaderOptions::new().with_schema(Schema::new(fields).into());
    ArrowReaderMetadata::try_new(found.metadata().clone(), options)
}

struct Fitter<'a, F> {
    file: &'a F,
    footer: &'a ParquetMetaData,
    /// The one that is fitted next.
    leaf: usize,
    loss: Option<&'static str>,
    /// Some dictionary is ordered, which `==` on fields overlooks.
    has_order: bool,
}

impl<F: ChunkReader + Clone + 'static> Fitter<'_, F> {
    fn field(&mut self, field: &FieldRef) -> Result<FieldRef> {
        // Dictionaries are merged, which keeps no order.
        self.has_order |= field.dict_is_ordered() == Some(true);
        let kind = match field.data_type() {
            DataType::Struct(fields) => {
                DataType::Struct(fields.iter().map(|field| self.field(field)).collect::<Result<_>>()?)
            }
            DataType::List(item) => DataType::List(self.field(item)?),
            DataType::LargeList(item) => DataType::LargeList(self.field(item)?),
            DataType::ListView(item) => DataType::ListView(self.field(item)?),
            DataType::LargeListView(item) => DataType::LargeListView(self.field(item)?),
            DataType::FixedSizeList(item, size) => DataType::FixedSizeList(self.field(item)?, *size),
            DataType::Map(entries, sorted) => DataType::Map(self.field(entries)?, *sorted),
            leaf => self.leaf_type(leaf).inspect(|_| self.leaf += 1)?,
        };
        Ok(Arc::new((**field).clone().with_data_type(kind).with_dict_is_ordered(false)))
    }

    fn leaf_type(&mut self, found: &DataType) -> Result<DataType> {
        let column = self.footer.file_metadata().schema_descr().column(self.leaf);
        Ok(match (found, column.physical_type()) {
            // Each row group has a dictionary of its own, and ours may take rows from several.
            (DataType::Dictionary(keys, values), _) => {
                let is_narrow = keys.primitive_width() < Some(4);
                DataType::Dictionary(
                    if is_narrow { DataType::Int32.into() } else { keys.clone() },
                    self.leaf_type(values)?.into(),
                )
            }
            // The crate would write these two as bare integers.
            (DataType::Date64, Type::INT32) => DataType::Date32,
            (DataType::Timestamp(TimeUnit::Second, zone), Type::INT96) => {
                DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
            }
            // Spark, Hive and Impala write these. Nanoseconds wrap around before 1677 and after 2262.
            (DataType::Timestamp(TimeUnit::Nanosecond, zone), Type::INT96) => {
                let (mut fine, mut distant) = (false, false);
                self.each_value::<Int96Type>(|value| {
                    fine |= value.to_nanos() != value.to_micros().wrapping_mul(1000);
                    distant |= value.to_micros().checked_mul(1000).is_none();
                })?;
                if fine && distant {
                    self.loss =
                        Some("both nanoseconds and times before 1677 or after 2262, which no type holds");
                }
                DataType::Timestamp(
                    if fine { TimeUnit::Nanosecond } else { TimeUnit::Microsecond },
                    zone.clone(),
                )
            }
            // The crate passes over the first four bytes, which count months.
            (DataType::Interval(IntervalUnit::DayTime), Type::FIXED_LEN_BYTE_ARRAY) => {
                let mut months = false;
                self.each_value::<FixedLenByteArrayType>(|value| {
                    months |= !value.data().starts_with(&[0; 4])
                })?;
                self.loss =
                    self.loss.or(months.then_some("intervals with months, which cannot be carried over"));
                found.clone()
            }
            _ => found.clone(),
        })
    }

    fn each_value<T: parquet::data_type::DataType>(&self, mut visit: impl FnMut(&T::T)) -> Result<()> {
        for group in self.footer.row_groups() {
            let (chunk, rows) = (group.column(self.leaf), group.num_rows() as usize);
            let pages = SerializedPageReader::new(Arc::new(self.file.clone()), chunk, rows, None)?;
            let mut reader = ColumnReaderImpl::<T>::new(chunk.column_descr_ptr(), Box::new(pages));
            loop {
                let (mut definition, mut repetition, mut values) = Default::default();
                if reader.read_records(8192, Some(&mut definition), Some(&mut repetition), &mut values)?.2
                    == 0
                {
                    break;
                }
                values.iter().for_each(&mut visit);
            }
        }
        Ok(())
    }
}
