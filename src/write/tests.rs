//! Our pages and the `parquet` crate's own `ArrowWriter` must read back alike, statistics included.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Decimal128Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{ArrayRef, BinaryArray, BooleanArray, PrimitiveArray, RecordBatch, StringArray};
use arrow_buffer::NullBuffer;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::arrow::arrow_reader::{
    ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection, RowSelector,
};
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::statistics::Statistics;
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

use super::{Layout, ParquetFile, RowGroup, WriteSettings};
use crate::options::Options;
use crate::table::{Batch, Column, Content, Form, Label};

fn rng(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::XorShift, &[seed.to_le_bytes(), (!seed).to_le_bytes()].concat())
}

/// `shape` draws what all batches share, and `data` the rest.
fn values(count: usize, shape: &mut TestRng, data: &mut TestRng) -> ArrayRef {
    let (bits, step, nulls) =
        (shape.random_range(0..=64u32), shape.random_range(0..3i64), shape.random_ratio(1, 3));
    let numbers = (0..count as i64).map(|index| {
        let number = data.random::<i64>().checked_shr(64 - bits).unwrap_or(0).wrapping_add(index * step);
        (!nulls || data.random_ratio(3, 4)).then_some(number)
    });
    let word = |number: i64| format!("{:é>1$}", number, number.unsigned_abs() as usize % 70);
    match shape.random_range(0..10) {
        0 => Arc::new(numbers.collect::<PrimitiveArray<Int64Type>>()),
        1 => Arc::new(numbers.map(|n| n.map(|n| n as i32)).collect::<PrimitiveArray<Int32Type>>()),
        2 => Arc::new(numbers.map(|n| n.map(|n| n as i16)).collect::<PrimitiveArray<Int16Type>>()),
        3 => Arc::new(numbers.map(|n| n.map(|n| n as i32)).collect::<PrimitiveArray<Date32Type>>()),
        4 => Arc::new(
            numbers.map(|n| n.map(|n| n as f64 / 7.0 + 0.5)).collect::<PrimitiveArray<Float64Type>>(),
        ),
        5 => {
            let precision = [9, 18, 38][shape.random_range(0..3)];
            let decimals = numbers.map(|n| n.map(|n| i128::from(n) % 10i128.pow(precision)));
            Arc::new(
                decimals
                    .collect::<PrimitiveArray<Decimal128Type>>()
                    .with_precision_and_scale(precision as u8, 2)
                    .unwrap(),
            )
        }
        6 => Arc::new(numbers.map(|n| n.map(|n| n % 3 == 0)).collect::<BooleanArray>()),
        7 => Arc::new(
            numbers.map(|n| n.map(|n| n.to_be_bytes().repeat(n as usize % 12))).collect::<BinaryArray>(),
        ),
        _ => Arc::new(numbers.map(|n| n.map(word)).collect::<StringArray>()),
    }
}

fn columns(parents: &[u32], depth: usize, shape: &mut TestRng, data: &mut TestRng) -> Vec<Column> {
    let column = |index: usize| {
        let (form, most) = if shape.random_ratio(1, 3) { (Form::List, 3) } else { (Form::Optional, 1) };
        let share = [0.0, 0.02, 0.5, 1.0, 1.0][shape.random_range(0..5)];
        let mut owners = Vec::new();
        for &parent in parents {
            owners.extend(std::iter::repeat_n(
                parent,
                if data.random_bool(share) { data.random_range(1..=most) } else { 0 },
            ));
        }
        let content = if depth < 3 && shape.random_ratio(1, 3) {
            let share = if shape.random() { 1.0 } else { 0.8 };
            let nulls: NullBuffer = owners.iter().map(|_| data.random_bool(share)).collect();
            let present: Vec<u32> = nulls.valid_indices().map(|at| at as u32).collect();
            Content::Fields { fields: columns(&present, depth + 1, shape, data), nulls: Some(nulls) }
        } else {
            Content::Values(values(owners.len(), shape, data))
        };
        Column { label: Label::new(format!("c{index}"), ""), form, owners: owners.into(), content }
    };
    (0..3).map(column).collect()
}

fn batch(rows: usize, shape: u64, data: &mut TestRng) -> Batch {
    Batch { rows, columns: columns(&(0..rows as u32).collect::<Vec<_>>(), 0, &mut rng(shape), data) }
}

fn write(batches: &[Batch], options: &Options) -> (Arc<Layout>, Bytes) {
    let layout =
        Arc::new(Layout::new(batches[0].slice(0..0), &WriteSettings::new(options).unwrap()).unwrap());
    let mut file = ParquetFile::create(&std::env::temp_dir(), layout.clone()).unwrap();
    file.append(RowGroup::encode(&layout, batches).unwrap()).unwrap();
    (layout, std::fs::read(file.finish(&[]).unwrap()).unwrap().into())
}

fn reader(file: Bytes) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
    ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).unwrap().with_batch_size(1 << 20)
}

fn rows(reader: ParquetRecordBatchReaderBuilder<Bytes>) -> RecordBatch {
    reader.build().unwrap().next().unwrap().unwrap()
}

fn assert_covers(ours: &Statistics, theirs: &Statistics) {
    assert_eq!(ours.null_count_opt(), theirs.null_count_opt());
    assert_eq!((ours.min_is_exact(), ours.max_is_exact()), (theirs.min_is_exact(), theirs.max_is_exact()));
    assert_eq!(ours.min_bytes_opt(), theirs.min_bytes_opt());
    if ours.max_is_exact() {
        assert_eq!(ours.max_bytes_opt(), theirs.max_bytes_opt());
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 150, failure_persistence: None, ..Default::default() })]

    #[test]
    fn files_read_back_like_the_librarys(
        shape in any::<u64>(),
        sizes in prop::collection::vec(prop_oneof![1..10usize, 100..700usize], 1..4),
        codec in prop::sample::select(&["zstd", "snappy", "lz4", "gzip(1)", "none"]),
        plain_encodings in prop::bool::weighted(0.2),
    ) {
        let mut data = rng(!shape);
        let batches: Vec<_> = sizes.into_iter().map(|rows| batch(rows, shape, &mut data)).collect();
        let (layout, ours) = write(&batches, &Options { compression: Some(codec.into()), plain_encodings, ..Options::default() });
        let mut writer = ArrowWriter::try_new(Vec::new(), layout.arrow.clone(), None).unwrap();
        batches.iter().for_each(|batch| writer.write(&batch.to_arrow(&layout.arrow).unwrap()).unwrap());
        let (ours, theirs) = (reader(ours), reader(writer.into_inner().unwrap().into()));
        for (our, their) in ours.metadata().row_group(0).columns().iter().zip(theirs.metadata().row_group(0).columns()) {
            assert_covers(our.statistics().unwrap(), their.statistics().unwrap());
            prop_assert!(!plain_encodings || our.encodings().all(|encoding| !encoding.to_string().contains("DELTA")));
        }
        prop_assert_eq!(rows(ours), rows(theirs));
    }
}

#[test]
fn a_required_column_cannot_lack_a_value() {
    for values in [vec![Some(true)], vec![Some(true), None]] {
        let column = Column::dense(Label::new("key", "@k"), Arc::new(BooleanArray::from(values)));
        let column = Column { form: Form::Required, ..column };
        assert!(super::levels::Levels::of_rows(2).below(&column).is_err());
    }
}

#[test]
fn page_indexes_bound_and_locate_each_page() {
    const ROWS: usize = 140_000;
    let batch = |number: usize| {
        let rows = number * ROWS..(number + 1) * ROWS;
        let arrays: [ArrayRef; 3] = [
            Arc::new(rows.clone().map(|row| row as i64).collect::<PrimitiveArray<Int64Type>>()),
            Arc::new(
                rows.clone()
                    .map(|row| (number != 1).then(|| format!("kind {}", number * 9 + row % 3)))
                    .collect::<StringArray>(),
            ),
            Arc::new(
                rows.map(|row| {
                    Some(format!(
                        "{row:06}{}",
                        if row % ROWS == ROWS - 1 { "z".repeat(80) } else { String::new() }
                    ))
                })
                .collect::<StringArray>(),
            ),
        ];
        let columns = ["id", "kind", "text"]
            .into_iter()
            .zip(arrays)
            .map(|(name, values)| Column::dense(Label::new(name, ""), values));
        Batch { rows: ROWS, columns: columns.collect() }
    };
    let batches = [batch(0), batch(1), batch(2)];
    let (layout, file) = write(&batches, &Options::default());
    let opened = reader(file.clone());
    let bounds = |name: &str| {
        let statistics = StatisticsConverter::try_new(name, &layout.arrow, &layout.parquet).unwrap();
        let index = opened.metadata().page_index().unwrap().as_ref();
        let shown = |array: ArrayRef| {
            (0..3).map(move |at| arrow_cast::display::array_value_to_string(&array, at).unwrap())
        };
        let (least, greatest) = (
            statistics.data_page_mins(index, &[0]).unwrap(),
            statistics.data_page_maxes(index, &[0]).unwrap(),
        );
        shown(least)
            .zip(shown(greatest))
            .map(|(least, greatest)| format!("{least}..{greatest}"))
            .collect::<Vec<_>>()
    };
    assert_eq!(bounds("id"), ["0..139999", "140000..279999", "280000..419999"]);
    assert_eq!(bounds("kind"), ["kind 0..kind 2", "..", "kind 18..kind 20"]);
    assert_eq!(bounds("text")[1], format!("140000..279999{}{{", "z".repeat(57)));
    let selection = RowSelection::from(vec![RowSelector::skip(2 * ROWS + 5), RowSelector::select(4)]);
    assert_eq!(
        rows(reader(file).with_row_selection(selection)),
        batches[2].slice(5..9).to_arrow(&layout.arrow).unwrap()
    );
}

#[cfg(feature = "cloud")]
#[test]
fn an_object_that_appeared_during_the_run_is_not_replaced() {
    let bucket = crate::store::Bucket::new(Arc::new(object_store::memory::InMemory::new()), "s3://b");
    let target = super::Target::Object {
        bucket,
        key: "k".into(),
        overwrite: false,
        drafts: tempfile::tempdir().unwrap(),
    };
    let publish = || target.publish(tempfile::NamedTempFile::new().unwrap().into_temp_path());
    publish().unwrap();
    assert_eq!(publish().unwrap_err().cause(), "the output exists");
}

#[cfg(unix)]
#[test]
fn drafts_in_the_shared_temporary_folder_are_private() {
    use std::os::unix::fs::PermissionsExt;
    let target = super::Target::new("-".as_ref(), &Default::default(), std::iter::empty()).unwrap();
    let folder = target.folder().to_owned();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    drop(target);
    assert!(!folder.exists());
}
