//! A distributed run gives what one process does, wherever its input is cut.

use std::fs::File;
use std::path::Path;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_select::concat::concat_batches;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use xml2parquet::distributed::{self, Distribution, Split};
use xml2parquet::{Converter, ErrorKind, Input, Result};

struct Case {
    folder: tempfile::TempDir,
    converter: Converter,
}

fn rows(reader: impl RecordBatchReader) -> RecordBatch {
    concat_batches(&reader.schema(), &reader.collect::<Result<Vec<_>, _>>().unwrap()).unwrap()
}

fn written(path: &Path) -> RecordBatch {
    rows(ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap().build().unwrap())
}

impl Case {
    fn new(files: &[&str], options: Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (number, xml) in files.iter().enumerate() {
            std::fs::write(folder.path().join(format!("{number}.xml")), xml).unwrap();
        }
        Self { converter: Converter::new([folder.path()], serde_json::from_value(options).unwrap()), folder }
    }

    /// Also gives the number of tasks in each round.
    fn distribute(&self, size: u64) -> (Result<Distribution>, Vec<usize>) {
        let mut rounds = Vec::new();
        let whole = self.converter.distribute(Split::Bytes(size), |tasks| {
            rounds.push(tasks.len());
            tasks.iter().map(|task| distributed::survey(task)).collect()
        });
        (whole, rounds)
    }

    /// Compares rows, schema and report, or else the error. Gives the number of parts, and the rounds.
    fn agrees(&self, size: u64) -> (usize, Vec<usize>) {
        let (whole, rounds) = self.distribute(size);
        let (whole, expected) = match (whole, self.converter.batches()) {
            (Ok(whole), Ok(batches)) => (whole, rows(batches)),
            (ours, theirs) => {
                assert_eq!(ours.err(), theirs.err());
                return (0, rounds);
            }
        };
        let output = tempfile::tempdir().unwrap();
        let (path, mut start) = (output.path().join("part.parquet"), 0);
        let report = self.converter.convert(&path).unwrap();
        // A survey counts records, of which `--explode` makes more rows.
        let records = report.inputs.iter().map(|input| input.rows).sum();
        assert_eq!((whole.report.rows, whole.report.skipped), (records, report.skipped));
        assert_eq!((&whole.report.record, &whole.report.notes), (&report.record, &report.notes));
        for part in &whole.parts {
            let read = rows(distributed::read(&whole.plan, part).unwrap());
            assert_eq!(read, expected.slice(start, read.num_rows()));
            distributed::write(&whole.plan, part, &path).unwrap();
            assert_eq!(written(&path).columns(), read.columns());
            start += read.num_rows();
        }
        assert_eq!((start, whole.schema), (expected.num_rows(), expected.schema()));
        (whole.parts.len(), rounds)
    }
}

fn many(count: usize, record: impl Fn(usize) -> String) -> String {
    (0..count).map(record).collect()
}

fn items(count: usize) -> String {
    many(count, |n| format!("<r id='{n}'><v>é{n}</v></r>\n"))
}

#[test]
fn plain_files_take_one_round() {
    let nodes_then_ways =
        items(500) + &many(500, |n| format!("<way id='{n}'><nd ref='1'/><nd ref='2'/></way>"));
    for xml in [
        format!(
            "\u{FEFF}<!DOCTYPE a [<!ENTITY e 'x'>]><a xmlns:p='urn:p'>{}<r><p:v>&e;</p:v></r></a>",
            items(1000)
        ),
        format!("<osm><bounds/>{nodes_then_ways}</osm>"),
        many(400, |n| format!("<?xml version='1.0'?>\n<!DOCTYPE d [<!ENTITY e '{n}'>]><d><v>&e;</v></d>\n")),
    ] {
        let (parts, rounds) =
            Case::new(&[&xml], json!({"with": "row,line,offset,file,root_uri"})).agrees(4000);
        assert!(parts > 5);
        assert_eq!(rounds, [parts]);
    }
}

#[test]
fn a_wrong_guess_costs_only_its_own_range() {
    let xml = format!("<a>{0}<?decoys {1}?>{0}</a>", items(1000), items(100));
    let (_, rounds) = Case::new(&[&xml], json!({})).agrees(xml.len() as u64 / 10 + 1);
    assert_eq!(rounds, [10, 1]);
}

#[test]
fn guesses_that_are_always_wrong_cost_few_rounds() {
    let xml = format!("<a>{}</a>", many(60, |n| format!("<g xmlns:p='urn:{n}'>{}</g>", items(60))));
    let (parts, rounds) = Case::new(&[&xml], json!({"record": "r"})).agrees(4000);
    assert!(parts > 1 && rounds.len() <= 13, "{rounds:?}");
}

#[test]
fn a_guessed_record_is_checked_against_the_whole_input() {
    let xml = format!("<a><g>{0}</g><g>{0}</g></a>", items(6000));
    Case::new(&[&xml], json!({})).agrees(50_000);
}

#[test]
fn small_files_are_gathered_around_large_ones() {
    let (small, large) = ("<a><r id='x'/><r/></a>", format!("<a>{}</a>", items(4000)));
    let case = Case::new(&[small, small, &large, small], json!({"with": "row,file"}));
    assert_eq!(case.agrees(large.len() as u64 / 2 + 1).0, 4);
}

#[test]
fn options_that_look_beyond_a_record_give_the_same_rows() {
    let groups = many(20, |n| format!("<g n='{n}'>{}<after>{n}</after></g>", items(30)));
    let xml = format!("<a><title>t</title>{groups}</a>");
    for options in [
        json!({"limit": 700}),
        json!({"record": "nothing", "allow-empty": true}),
        json!({"record": "nothing"}),
        json!({"record": "/a/g[3]/r"}),
        json!({"record": "r", "add": ["../@n"]}),
        json!({"record": "r", "column": ["@id", "../after", "/a/title"]}),
        json!({"record": "/a/g/r[last()]", "with": "xpath"}),
        json!({"record": "//@id"}),
        json!({"record": "/a/g/*", "fill-down": "id"}),
        json!({"record": "g", "explode": "r", "flatten": true, "with": "row"}),
        json!({"record": "g", "pivot": "r=@id,v"}),
        json!({"record": "g", "flatten-lists": true}),
    ] {
        Case::new(&[&xml, &xml], options).agrees(3000);
    }
}

#[test]
fn xpaths_that_stay_in_the_record_are_read_by_ranges() {
    // Plain columns give way to evaluated ones at the last record.
    let xml = format!("<a>{}<r><v>x<b>y</b></v><v/></r></a>", items(1000));
    for options in [
        json!({"record": "r", "column": ["@id", "v"]}),
        json!({"record": "r", "add": ["twice=@id * 2"]}),
        json!({"record": "/a/r[v != 'é7']"}),
        json!({"column": ["string(v)"]}),
    ] {
        let (parts, rounds) = Case::new(&[&xml], options.clone()).agrees(4000);
        assert!(parts > 5 && rounds.len() <= 2, "{options}: {rounds:?}");
    }
}

#[test]
fn a_file_that_changes_after_the_survey_is_an_error() {
    let case = Case::new(&[&format!("<a>{}</a>", items(100))], json!({}));
    let whole = case.distribute(1000).0.unwrap();
    std::fs::write(case.folder.path().join("0.xml"), "<a/>").unwrap();
    assert!(distributed::read(&whole.plan, &whole.parts[0]).err().unwrap().cause().contains("changed"));
}

#[test]
fn what_cannot_be_distributed_is_refused() {
    let bytes = Converter::new([Input::bytes("a", "<a/>")], Default::default());
    for converter in [&bytes, &Case::new(&["<a/>"], json!({"append": true})).converter] {
        assert_eq!(converter.distribute(Split::Among(2), Ok).err().unwrap().kind(), ErrorKind::Usage);
    }
}

fn construct() -> impl Strategy<Value = String> {
    prop_oneof![
        20 => (1..80usize).prop_map(items),
        3 => (1..60usize).prop_map(|n| format!("<!--{}-->", items(n))),
        3 => (1..60usize).prop_map(|n| format!("<?p {}?>", items(n))),
        3 => (1..60usize).prop_map(|n| format!("<r><v><![CDATA[{}]]></v></r>", items(n))),
        3 => (1..60usize).prop_map(|n| format!("<r>{}</r>", items(n))),
        3 => (1..60usize).prop_map(|n| format!("<g xmlns:p='urn:{n}'>{}<r p:k='1'/></g>", items(n))),
        1 => Just("<r><v></w></r>".to_owned()),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_record_is_lost_or_doubled(
        body in prop::collection::vec(construct(), 10..30),
        record in prop::sample::select(vec![None, Some("r"), Some("//r"), Some("/a/r")]),
        on_error in prop::sample::select(vec!["fail", "skip"]),
        chunk_size in 200..20_000u64,
        split_size in 1000..8000u64,
    ) {
        let options = json!({"record": record, "on-error": on_error, "chunk-size": chunk_size, "with": "row,line", "threads": 2});
        Case::new(&[&format!("<a>{}</a>", body.concat())], options).agrees(split_size);
    }
}
