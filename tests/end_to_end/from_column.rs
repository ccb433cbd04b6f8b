//! XML that a column of another table holds or names.

use std::sync::Arc;

use crate::common::{Scratch, Table};
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, Date64Array, DictionaryArray, RecordBatch, StringArray};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, LogicalType};
use parquet::data_type::{ByteArrayType, FixedLenByteArrayType, Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use serde_json::json;
use xml2parquet::{Converter, Options};

const BODY: &[&str] = &["--from-column", "body", "-r", "r", "--drop", "body"];

#[test]
fn json_columns_keep_their_types_and_digits() {
    let scratch = Scratch::new();
    let lines = [
        r#"{"id": 1, "tags": [{"a": 1.5}], "big": 18446744073709551615, "body": "<?xml version='1.0' encoding='latin1'?><d><r id='é'/><r/></d>"}"#,
        r#"{"id": 2, "body": null}"#,
        r#"{"id": 3, "tags": null, "big": 1, "body": "<d><r>7</r></d>"}"#,
    ];
    let (table, summary) =
        scratch.write("in.jsonl", lines.join("\n")).convert(&[&["in.jsonl"], BODY].concat());
    table.is(json!([
        {"id": 1, "tags": [{"a": 1.5}], "big": "18446744073709551615", "id_2": "é", "_text": null},
        {"id": 1, "tags": [{"a": 1.5}], "big": "18446744073709551615", "id_2": null, "_text": null},
        {"id": 3, "tags": null, "big": "1", "id_2": null, "_text": 7},
    ]));
    assert!(summary.contains("hold no XML: 1"), "{summary}");
}

#[test]
fn csv_columns_are_typed_like_xml_and_may_name_files() {
    let scratch = Scratch::new();
    scratch.write("a.xml", "<d><r>1</r><r>2</r></d>").write("b, c.xml", "<d><r>3</r></d>");
    scratch.write("tables/in.csv", "zip,day,path\n007,2024-02-29,a.xml\n12,,\"b, c.xml\"\n");
    scratch.convert(&["tables", "--from-column", "path", "--column-holds", "path", "-r", "r"]).0.is(json!([
        {"zip": "007", "day": "2024-02-29", "path": "a.xml", "_text": 1},
        {"zip": "007", "day": "2024-02-29", "path": "a.xml", "_text": 2},
        {"zip": "12", "day": null, "path": "b, c.xml", "_text": 3},
    ]));
    scratch.refuse(&["tables", "--from-column", "path", "--column-holds", "url"]).says(&["in.csv, row 1"]);
}

#[test]
fn parquet_is_read_into_batches_too() {
    let scratch = Scratch::new();
    let rows: String =
        (0..3000).map(|n| format!("<m n='{n}'><t>a</t><t>b</t><body>&lt;r>{n}&lt;/r></body></m>")).collect();
    scratch
        .write("in.xml", format!("<d>{rows}</d>"))
        .run(&["convert", "in.xml", "--row-group-size", "700"])
        .succeeds();
    let mut options = Options::default();
    (options.from_column, options.drop) = (Some("body".into()), vec!["body".into()]);
    let batches = Converter::new([scratch.path("in.parquet")], options).batches().unwrap();
    let schema = arrow_array::RecordBatchReader::schema(&batches);
    let expected = (0..3000).map(|n| json!({"n": n, "t": ["a", "b"], "_text": n}));
    Table::from_batches(schema, batches.map(Result::unwrap)).is(expected.collect());
}

#[test]
fn errors_name_the_file_and_the_row() {
    let scratch = Scratch::new();
    for (content, words) in [
        ("body\n<r/>\n<r><a></r>\n", &["in.txt, row 2, line 1"][..]),
        ("id,body\n1,<r/>\n2\n", &["in.txt, row 2", "header has 2"]),
        ("{\"body\": \"<r/>\"}\n{\"body\":\n", &["in.txt, row 2", "JSON"]),
        ("{\"Body\": \"<r/>\"}\n", &["in.txt", "did you mean Body?"]),
        ("body,note\n<r/>,\"a\"\n<r/>,\"b\n<r/>,c\n", &["in.txt, row 2", "quote is not closed"]),
        ("{\"body\": 7}\n", &["in.txt", "not text"]),
    ] {
        assert_eq!(
            scratch.write("in.txt", content).refuse(&[&["in.txt"], BODY].concat()).says(words).status,
            1
        );
    }
}

#[test]
fn csv_columns_take_declared_and_pinned_types() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "zip,day,body\n12345,01.02.2020,<r>1</r>\n");
    let convert = |options: &[&str]| scratch.convert(&[&["in.csv"], BODY, options].concat());
    convert(&["--all-text"]).0.is(json!([{"zip": "12345", "day": "01.02.2020", "_text": "1"}]));
    let (table, summary) = convert(&["--type", "zip=string", "--type", "day=date(%d.%m.%Y)"]);
    table.is(json!([{"zip": "12345", "day": "2020-02-01", "_text": 1}]));
    assert!(!summary.contains("matches no field"), "{summary}");
    let (table, summary) = convert(&["--rename", "zip=code", "--type", "code=string"]);
    assert!(table.rows[0]["code"] == "12345" && !summary.contains("matches no field"), "{summary}");
    scratch.refuse(&[&["in.csv", "--type", "zip=int8"], BODY].concat()).says(&["row 1", "`12345`", "int8"]);

    scratch.write("job.toml", &scratch.run(&[&["schema", "in.csv"], BODY].concat()).succeeds().stdout);
    let later = ["later.csv", "--job", "job.toml"];
    let table = scratch.write("later.csv", "body,zip\n<r>2</r>,01234\n").convert(&later).0;
    assert_eq!(table.schema.fields(), convert(&[]).0.schema.fields());
    scratch.write("later.csv", "new,body\n1,<r>2</r>\n").refuse(&later).says(&["`new`", "[schema.carried]"]);
}

#[test]
fn a_csv_may_end_in_any_way() {
    let scratch = Scratch::new();
    for end in ["", "\n", "\r", "\r\n", "\n\n"] {
        scratch.write("in.csv", format!("body,note\n<r>1</r>,\"a\"{end}"));
        scratch.convert(&[&["in.csv"], BODY].concat()).0.is(json!([{"note": "a", "_text": 1}]));
    }
}

/// A table with these `values` in the column that is `declared`.
fn with_column<T: parquet::data_type::DataType>(declared: &str, values: &[T::T]) -> Vec<u8> {
    let schema = format!("message m {{ required binary body (STRING); required {declared}; }}");
    let schema = parquet::schema::parser::parse_message_type(&schema).unwrap().into();
    let mut file =
        parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<ByteArrayType>().write_batch(&vec!["<r>1</r>".into(); values.len()], None, None).unwrap();
    column.close().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    file.into_inner().unwrap()
}

/// A table whose INT96 column is called `name`, with a Julian day and nanoseconds for each row.
fn with_int96(name: &str, times: &[(u32, u32)]) -> Vec<u8> {
    let times: Vec<_> = times.iter().map(|&(day, nanos)| Int96::from(vec![nanos, 0, day])).collect();
    with_column::<Int96Type>(&format!("int96 {name}"), &times)
}

/// A table with these `values` in the column `c`, stored as pyarrow would.
fn with_array(values: ArrayRef) -> Vec<u8> {
    let body = Arc::new(StringArray::new_repeated("<r>1</r>", values.len()));
    let batch = RecordBatch::try_from_iter([("c", values), ("body", body)]).unwrap();
    let properties = WriterProperties::builder()
        .set_coerce_types(true)
        .set_compression(Compression::BROTLI(Default::default()));
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn first_annotation(scratch: &Scratch) -> Option<LogicalType> {
    let file = std::fs::File::open(scratch.path("out.parquet")).unwrap();
    let footer = parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    footer.file_metadata().schema_descr().column(0).logical_type_ref().cloned()
}

#[test]
fn intervals_with_months_are_refused_unless_dropped() {
    let table = |months: u8| {
        let interval = vec![months, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0];
        with_column::<FixedLenByteArrayType>("fixed_len_byte_array(12) c (INTERVAL)", &[interval.into()])
    };
    let (scratch, arguments) = (Scratch::new(), [&["in.parquet"], BODY].concat());
    scratch.write("in.parquet", table(0)).convert(&arguments).0.is(json!([{"c": "3 days", "_text": 1}]));
    scratch.write("in.parquet", table(14)).refuse(&arguments).says(&["column c", "months", "--drop c"]);
    scratch
        .convert(&[&arguments[..], &["--drop", "c", "--rename", "_text=n"]].concat())
        .0
        .is(json!([{"n": 1}]));
}

#[test]
fn dates_uuids_and_json_keep_their_annotations() {
    for (table, annotation) in [
        (with_array(Arc::new(Date64Array::from(vec![86_400_000]))), LogicalType::Date),
        (
            with_column::<FixedLenByteArrayType>("fixed_len_byte_array(16) c (UUID)", &[vec![7; 16].into()]),
            LogicalType::Uuid,
        ),
        (with_column::<ByteArrayType>("binary c (JSON)", &["{}".into()]), LogicalType::Json),
    ] {
        let scratch = Scratch::new();
        scratch.write("in.parquet", table).convert(&[&["in.parquet", "--rename", "c=d"], BODY].concat());
        assert_eq!(first_annotation(&scratch), Some(annotation));
    }
}

#[test]
fn the_categories_of_several_tables_fit_their_keys() {
    let scratch = Scratch::new();
    for file in ["a", "b"] {
        let names: Vec<_> = (0..100).map(|n| format!("{file}{n}")).collect();
        let categories: DictionaryArray<Int8Type> = names.iter().map(String::as_str).collect();
        scratch.write(&format!("in/{file}.parquet"), with_array(Arc::new(categories)));
    }
    assert_eq!(scratch.convert(&[&["in"], BODY].concat()).0.rows[199]["c"], "b99");
}

#[test]
fn json_objects_and_lists_evolve() {
    let scratch = Scratch::new();
    scratch.write("in/1.jsonl", r#"{"a": {}, "b": [{"x": 1}], "body": "<r>1</r>"}"#);
    let load = |options: &[&str]| scratch.load(&[&["in", "--append"], BODY, options].concat());
    load(&[]).succeeds();
    scratch.write("in/2.jsonl", r#"{"a": {"k": 1}, "b": [{"x": 2, "y": true}], "body": "<r>2</r>"}"#);
    load(&[]).says(&["add --evolve"]);
    load(&["--evolve"]).succeeds();
    assert_eq!(
        scratch.folders()[""],
        json!([
            {"a": {"k": null}, "b": [{"x": 1, "y": null}], "_text": 1},
            {"a": {"k": 1}, "b": [{"x": 2, "y": true}], "_text": 2},
        ])
    );
}

#[test]
fn int96_timestamps_keep_their_range_and_their_digits() {
    let (scratch, arguments) = (Scratch::new(), [&["in.parquet"], BODY].concat());
    let (distant, fine) = ((5_373_484, 1000), (2_440_588, 1));
    for (time, shown) in [(distant, "9999-12-31T00:00:00.000001"), (fine, "1970-01-01T00:00:00.000000001")] {
        let (table, _) = scratch.write("in.parquet", with_int96("at", &[time])).convert(&arguments);
        table.is(json!([{"at": shown, "_text": 1}]));
    }
    Scratch::new().write("in.parquet", with_int96("at", &[distant, fine])).refuse(&arguments).says(&["2262"]);
}

#[test]
fn two_parquet_columns_of_one_name_are_refused() {
    let scratch = Scratch::new();
    scratch.write("in.parquet", with_int96("body", &[]));
    scratch.refuse(&[&["in.parquet"], BODY].concat()).says(&["two columns are named `body`"]);
}

#[test]
fn the_source_column_is_kept_under_any_of_its_names() {
    let (scratch, xml) = (Scratch::new(), "<r><b>1</b></r>");
    scratch
        .write("in.csv", format!("Body\n{xml}\n"))
        .write("job.toml", "version = 1\nkeep = ['b']\n[field.Body]\nkeep = true");
    let convert = |options: &[&str]| {
        scratch.convert(&[&["in.csv", "--from-column", "Body", "-r", "r"], options].concat()).0
    };
    convert(&["--snake-case", "--keep", "body,b"]).is(json!([{"body": xml, "b": 1}]));
    convert(&["--prefix", "p_", "--keep", "p_Body,p_b"]).is(json!([{"p_Body": xml, "p_b": 1}]));
    convert(&["--job", "job.toml"]).is(json!([{"Body": xml, "b": 1}]));
    convert(&["--snake-case", "--drop", "Body"]).is(json!([{"b": 1}]));

    // A field's own name beats the one that snake case makes.
    scratch.write("in.csv", format!("RawXml\n{xml}\n"));
    let given = ["in.csv", "--from-column", "RawXml", "-r", "r", "--snake-case", "--add", "raw_xml=b + 1"];
    let convert = |options: &[&str]| scratch.convert(&[&given, options].concat()).0;
    convert(&["--keep", "raw_xml_2"]).is(json!([{"raw_xml_2": xml}]));
    convert(&["--drop", "raw_xml"]).is(json!([{"raw_xml_2": xml, "b": 1}]));
}

#[test]
fn null_words_marks_and_zones_apply_to_csv_columns() {
    let scratch = Scratch::new();
    scratch.write(
        "in.csv",
        "n,m,p,at,s,body\nNA,NA,\"1,50\",2024-01-02T03:04:05,NA,<r>1</r>\n7,8,NA,NA,x,<r>2</r>\n",
    );
    let options =
        ["in.csv", "--null", "NA", "--type", "n=int32", "--decimal-mark", ",", "--timezone", "+01:00"];
    let options = [&options, BODY].concat();
    let table = scratch.convert(&options).0;
    table.is(json!([
        {"n": null, "m": null, "p": "1.50", "at": "2024-01-02T02:04:05Z", "s": null, "_text": 1},
        {"n": 7, "m": 8, "p": null, "at": null, "s": "x", "_text": 2},
    ]));
    scratch.write("job.toml", &scratch.run(&[&["schema"], &options[..]].concat()).succeeds().stdout);
    assert_eq!(scratch.convert(&["in.csv", "--job", "job.toml"]).0.rows, table.rows);
}

#[test]
fn json_objects_that_are_always_empty_are_maps() {
    let lines = r#"{"a": {}, "b": [{}], "c": {"d": {}}, "body": "<r>1</r>"}
{"a": null, "b": [], "c": {}, "body": "<r>2</r>"}"#;
    Scratch::new().write("in.jsonl", lines).convert(&[&["in.jsonl"], BODY].concat()).0.is(json!([
        {"a": [], "b": [[]], "c": {"d": []}, "_text": 1},
        {"a": null, "b": [], "c": {"d": null}, "_text": 2},
    ]));
}
