//! Random documents read the same however they are cut, and as an independent parser reads them.

use std::collections::BTreeMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, RecordBatchReader, StructArray};
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Control, Run};
use crate::error::Result;
use crate::input::Input;
use crate::options::{Empty, OnError, Options, Size};
use crate::scan::Backend;

/// It always has a letter, so that every column is a string.
fn text() -> impl Strategy<Value = String> {
    "w( |\r\n|\n|\t|é|語|>|[a-z]{1,40}|&(lt|amp|quot|#10|#x1F600);){0,4}"
}

fn attributes() -> impl Strategy<Value = String> {
    let attribute = ("( |\n  )", text(), "( ?= ?)", "['\"]");
    let named =
        prop::collection::btree_map("(k|key|n:m|a-name-that-is-longer-than-one-vector)", attribute, 0..3);
    (named, "( xmlns:n='urn:n'| xmlns:u='urn:u'){0,1}", " ?").prop_map(|(attributes, declared, space)| {
        let written = attributes
            .into_iter()
            .map(|(name, (gap, value, equals, quote))| format!("{gap}{name}{equals}{quote}{value}{quote}"));
        written.collect::<String>() + &declared + &space
    })
}

fn filler() -> impl Strategy<Value = String> {
    "(\n|  |<!-- <r> </r> -->|<\\?p <r/> \\?>){0,2}"
}

/// Leaves and branches have different names, so that nothing is prose.
fn element() -> impl Strategy<Value = String> {
    let content = (text(), "(<!\\[CDATA\\[</r><r>\r\n&\\]\\]>|<!---->){0,1}");
    let leaf = ("(a|ab|n:c)", attributes(), content)
        .prop_map(|(name, attributes, (text, more))| format!("<{name}{attributes}>{text}{more}</{name}>"));
    leaf.prop_recursive(3, 12, 4, |inner| branch("(r|rs|g)", inner))
}

fn branch(name: &'static str, child: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
    (name, attributes(), prop::collection::vec((filler(), child), 0..4), " ?").prop_map(
        |(name, attributes, children, space)| {
            let content: String = children.into_iter().map(|(filler, child)| filler + &child).collect();
            if content.is_empty() {
                format!("<{name}{attributes}/>")
            } else {
                format!("<{name}{attributes}>{content}</{name}{space}>")
            }
        },
    )
}

fn document() -> impl Strategy<Value = String> {
    let part =
        prop_oneof![3 => branch("r", element()), 1 => branch("(g|h)", branch("r", element())), 1 => filler()];
    prop::collection::vec(part, 0..8)
        .prop_map(|parts| format!("<?xml version='1.0'?>\n<d xmlns:n='urn:n'>{}<r/></d>\n", parts.concat()))
}

/// The rows and the notes.
fn read(xml: &[u8], options: &Options, backend: Backend) -> Result<(RecordBatch, Vec<String>)> {
    let run = || -> Result<Run> {
        let mut run = Run::new(&[Input::bytes("in.xml", xml.to_vec())], options, &Control::default(), true)?;
        run.job.backend = backend;
        Ok(run)
    };
    let notes = run()?.infer()?.1.notes;
    let batches = run()?.batches()?;
    let schema = batches.schema();
    Ok((arrow_select::concat::concat_batches(&schema, &batches.collect::<Result<Vec<_>, _>>()?)?, notes))
}

fn assert_same_however_cut(xml: &[u8], mut options: Options, chunk_size: u64) -> Result<RecordBatch> {
    options.threads = Some(1);
    let whole = read(xml, &options, Backend::Scalar);
    let cuts = [(chunk_size, 2), (1, 3), (chunk_size + 1, 1)].into_iter();
    for ((chunk_size, threads), (name, backend)) in cuts.zip(Backend::available().into_iter().rev().cycle()) {
        (options.chunk_size, options.threads) = (Some(Size(chunk_size)), Some(threads));
        assert_eq!(
            read(xml, &options, backend),
            whole,
            "{name}, chunks of {chunk_size}: {}",
            String::from_utf8_lossy(xml)
        );
    }
    whole.map(|(rows, _)| rows)
}

/// The values of one record, by the path of local names that leads to them.
type Values = BTreeMap<String, Vec<String>>;

fn expected(element: roxmltree::Node, path: &str, values: &mut Values) {
    for attribute in element.attributes() {
        values.entry(format!("{path}/{}", attribute.name())).or_default().push(attribute.value().to_owned());
    }
    let text: String =
        element.children().filter(|child| child.is_text()).filter_map(|child| child.text()).collect();
    if !text.trim().is_empty() {
        values.entry(path.to_owned()).or_default().push(text);
    }
    for child in element.children().filter(|child| child.is_element()) {
        expected(child, &format!("{path}/{}", child.tag_name().name()), values);
    }
}

fn found(array: &dyn Array, at: usize, path: &str, values: &mut Values) {
    match array.data_type() {
        _ if array.is_null(at) => {}
        DataType::Struct(fields) => {
            fields.iter().zip(array.as_struct().columns()).for_each(|(field, column)| {
                found(
                    column,
                    at,
                    &if field.name() == "_text" {
                        path.to_owned()
                    } else {
                        format!("{path}/{}", field.name())
                    },
                    values,
                );
            })
        }
        DataType::List(_) => {
            let items = array.as_list::<i32>().value(at);
            (0..items.len()).for_each(|at| found(&items, at, path, values));
        }
        _ if array.as_string::<i32>().value(at).is_empty() => {}
        _ => values.entry(path.to_owned()).or_default().push(array.as_string::<i32>().value(at).to_owned()),
    }
}

fn with_record(record: Option<&str>) -> Options {
    Options { record: record.map(str::to_owned), ..Options::default() }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, cases: std::env::var("PROPTEST_CASES").map_or(96, |cases| cases.parse().unwrap()), ..Default::default() })]

    #[test]
    fn rows_agree_with_another_parser(xml in document(), nested in any::<bool>(), chunk_size in 2..200u64) {
        let options = with_record(Some(if nested { "//r" } else { "r" }));
        let rows = StructArray::from(assert_same_however_cut(xml.as_bytes(), options, chunk_size).unwrap());
        let tree = roxmltree::Document::parse(&xml).unwrap();
        let is_record = |node: &roxmltree::Node| node.has_tag_name("r");
        let records = tree.descendants().filter(is_record).filter(|node| nested || node.ancestors().filter(is_record).count() == 1);
        prop_assert_eq!(records.clone().count(), rows.len());
        for (row, record) in records.enumerate() {
            let (mut wanted, mut got) = (Values::new(), Values::new());
            expected(record, "", &mut wanted);
            found(&rows, row, "", &mut got);
            prop_assert_eq!(got, wanted);
        }
    }

    /// Plain paths are answered from the skipper's columns, and a predicate that always holds has them evaluated.
    #[test]
    fn nearby_paths_give_what_evaluating_them_gives(
        xml in document(),
        record in prop::sample::select(&["a", "ab", "r", "//rs", "g/a", "/d/r/g", "*:c", "n:c"]),
        test in prop::sample::select(&["", "", "a", "not(ab)", "a!='w'", "@k='w' or g/a", "../@k and ab>''", "g='w'", "c"]),
        columns in prop::sample::subsequence(&["../@k", "../../@key", "../a", "../g", "../../r/ab", "../c", "count(../a)", "count(g/a)", "a", "@k"], 0..3),
        (adds, limit) in (any::<bool>(), prop::option::weighted(0.2, 1..6u64)),
        chunk_size in 2..400u64,
    ) {
        let rows = |always: &str, chunk_size: Option<u64>| {
            let record = if test.is_empty() { record.to_owned() } else { format!("{record}[{test}]{always}") };
            let evaluated = |column: &str| column.replace(')', "") + always + if column.ends_with(')') { ")" } else { "" };
            let columns: Vec<_> = columns.iter().map(|column| format!("x={}", evaluated(column))).collect();
            let (add, column) = if adds { (columns, Vec::new()) } else { (Vec::new(), columns) };
            let options = Options { add, column, limit, chunk_size: chunk_size.map(Size), allow_empty: vec![Empty::Matches], ..with_record(Some(&record)) };
            let rows = StructArray::from(read(xml.as_bytes(), &options, Backend::Scalar).unwrap().0);
            (0..rows.len()).map(|row| array_value_to_string(&rows, row).unwrap()).collect::<Vec<_>>()
        };
        let evaluated = rows("[true()]", None);
        for chunk_size in [None, Some(chunk_size)] {
            prop_assert_eq!(&rows("", chunk_size), &evaluated);
        }
    }

    #[test]
    fn damage_gives_the_same_rows_or_error(
        xml in document(),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..6usize, "(|<|>|&|'|/|</r>|<r>|<r |</d>|<!--|\\]\\]>|\u{1}|&x;|<\\?xml \\?>)"), 1..4),
        record in prop::sample::select(&[None, Some("r"), Some("/d/r"), Some("/d/*[2]/r"), Some("/d/r[@k='*']"), Some("r[@k or not(@key)]"), Some("a"), Some("g/r"), Some("r[not(ab)]")]),
        (skip, strict) in any::<(bool, bool)>(),
        chunk_size in 2..200u64,
    ) {
        let mut bytes = xml.into_bytes();
        for (index, removed, inserted) in edits {
            let at = index.index(bytes.len());
            bytes.splice(at..(at + removed).min(bytes.len()), inserted.bytes());
        }
        let options = Options { on_error: skip.then_some(OnError::Skip), strict, ..with_record(record) };
        let read = assert_same_however_cut(&bytes, options, chunk_size);
        // The other parser lets a few malformed things pass, but refuses nothing that is well-formed.
        if strict && !skip && read.is_ok() {
            prop_assert!(roxmltree::Document::parse(str::from_utf8(&bytes).unwrap()).is_ok());
        }
    }
}
