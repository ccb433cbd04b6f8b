//! One pass with repairs gives what inferring the whole schema first gives.

use std::io::Write;

use crate::common::{Scratch, Table};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use xml2parquet::{Converter, Input, Options, RowGroupSize, Size};

/// The contents of records, each of which changes the schema of some of the others.
const CONTENTS: &[&str] = &[
    "",
    "loose text",
    "<a>1</a>",
    "<a> 2 </a>",
    "<a/>",
    "<a x:nil='true'/>",
    "<a>1.25</a>",
    "<a>0.5</a>",
    "<a>0.12345678901234567891</a>",
    "<a>99999999999999999999</a>",
    "<a>word</a>",
    "<a>true</a>",
    "<a>2020-02-02</a>",
    "<a>2020-02-02T02:02:02Z</a>",
    "<a>2020-02-02T02:02:02+02:00</a>",
    "<a>3</a><a>4</a>",
    "<a u='m'>5</a>",
    "<a u='m'/>",
    "<a><b>6</b></a>",
    "<a><b>7</b><b><c>8</c></b></a>",
    "<a><b><c/><d k='1'/></b></a><a/>",
    "<a>some <b>bold</b> text</a>",
    "<A>9</A><z>1</z>",
    "<g:a>10</g:a>",
    "<a_offset>11</a_offset>",
];

#[derive(Clone, Copy, Debug)]
enum Packing {
    File,
    Gzip,
    Pipe,
}

fn document(records: &[(usize, bool)]) -> String {
    let record = |&(content, usual): &(usize, bool)| {
        let name = if usual { "e" } else { "f" };
        format!("<{name}>{}</{name}>", CONTENTS[content])
    };
    let records: String = records.iter().map(record).collect();
    format!("<l xmlns:x='http://www.w3.org/2001/XMLSchema-instance' xmlns:g='urn:g'>{records}</l>")
}

/// Gives the notes of the run that wrote each record before it had seen the next.
fn assert_repaired_like_inferred(xml: &str, packing: Packing) -> Vec<String> {
    let mut options = Options::default();
    (options.record, options.threads) = (Some("/l/*".into()), Some(2));
    let batches =
        Converter::new([Input::bytes("in.xml", xml.to_owned())], options.clone()).batches().unwrap();
    let inferred =
        Table::from_batches(arrow_array::RecordBatchReader::schema(&batches), batches.map(Result::unwrap));

    let scratch = Scratch::new();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(xml.as_bytes()).unwrap();
    let input = match packing {
        Packing::File => Input::Path(scratch.write("in.xml", xml).path("in.xml")),
        Packing::Gzip => Input::Path(scratch.write("in.gz", gzip.finish().unwrap()).path("in.gz")),
        Packing::Pipe => Input::reader("pipe", std::io::Cursor::new(xml.to_owned())),
    };
    (options.chunk_size, options.row_group_size) = (Some(Size(1)), Some(RowGroupSize::Xml(Size(1))));
    let report = Converter::new([input], options).convert(scratch.path("out.parquet")).unwrap();
    let written = scratch.table("out.parquet");
    assert_eq!(written.rows, inferred.rows, "{xml}");
    assert_eq!(written.schema.fields(), inferred.schema.fields(), "{xml}");
    report.notes
}

#[test]
fn every_record_may_follow_every_other() {
    for early in 0..CONTENTS.len() {
        for late in 0..CONTENTS.len() {
            assert_repaired_like_inferred(
                &document(&[(early, true), (0, true), (late, true)]),
                Packing::File,
            );
        }
    }
}

#[test]
fn only_a_change_that_needs_the_text_reads_it_again() {
    let rereads = |early: &str, late: &str| {
        let notes = assert_repaired_like_inferred(
            &format!("<l><e/><e>{early}</e><e>{early}</e><f>{late}</f></l>"),
            Packing::Pipe,
        );
        notes.into_iter().find(|note| note.contains("read twice"))
    };
    for late in [
        "<new><deep/></new>",
        "<a>1</a><a>2</a>",
        "<a u='m'>1</a>",
        "<a>0.5</a>",
        "<a>text</a>",
        "<a>x<b/></a>",
        "<A/>",
    ] {
        assert_eq!(rereads("<a>1</a>", late), None, "{late}");
    }
    let note = rereads("<a>1.50</a>", "<a>n/a</a>").unwrap();
    assert!(note.starts_with("rows 2 to") && note.contains("because a changed"), "{note}");
    assert!(rereads("<a><b/></a>", "<a>x<b/></a><a>y</a>").is_some());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), cases: 200, failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_series_of_changes_is_repaired(
        records in prop::collection::vec((0..CONTENTS.len(), prop::bool::weighted(0.9)), 1..7),
        packing in prop::sample::select(&[Packing::File, Packing::Gzip, Packing::Pipe]),
    ) {
        assert_repaired_like_inferred(&document(&records), packing);
    }
}
