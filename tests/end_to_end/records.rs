//! Which elements become rows: as `--record` says, or found unaided.

use crate::common::{Scratch, convert, refuse};
use serde_json::{Value, json};

const LOG: &str = "<log><day n='1'><e>1</e><e k=''>2</e></day><night><e>3</e><x><e>4</e></x></night>\
    <day n='2'><e k='y'>5</e></day><e>6</e></log>";

fn texts(record: &str) -> Vec<Value> {
    convert(LOG, &["-r", record]).rows.as_array().unwrap().iter().map(|row| row["_text"].clone()).collect()
}

/// The record path and the number of rows that are found in `files` with no help.
fn found(files: &[&str]) -> (String, usize) {
    let scratch = Scratch::new();
    files.iter().enumerate().for_each(|(index, xml)| _ = scratch.write(&format!("in/{index}.xml"), xml));
    let (table, _) = scratch.convert(&["in"]);
    (table.schema.metadata()["xml2parquet.record"].clone(), table.rows.as_array().unwrap().len())
}

#[test]
fn simple_paths_select_records() {
    assert_eq!(texts("/log/day/e"), [1, 2, 5]);
    assert_eq!(texts("/*/*/e"), [1, 2, 3, 5]);
    assert_eq!(texts("e"), [1, 2, 3, 4, 5, 6]);
    assert_eq!(texts("night/e"), [3]);
    assert_eq!(texts("/log/*[2]//e"), [3, 4]);
    assert_eq!(texts("/log/day[1]/e[2]"), [2]);
    assert_eq!(texts("/log/day[@n='2']/e"), [5]);
    assert_eq!(texts("e[@k='*']"), [2, 5]);
    assert_eq!(texts("/log/e|/log/night/e"), [3, 6]);
}

#[test]
fn a_prefix_matches_by_uri_if_it_is_bound_and_else_as_spelled() {
    let xml =
        "<l><a:e xmlns:a='urn:x'>1</a:e><b:e xmlns:b='urn:x'>2</b:e><a:e xmlns:a='urn:y'>3</a:e><e>4</e></l>";
    convert(xml, &["-r", "a:e", "-n", "a=urn:x"]).is(json!([{"_text": 1}, {"_text": 2}]));
    convert(xml, &["-r", "a:e"]).is(json!([{"_text": 1}, {"_text": 3}]));
    convert(xml, &["-r", "e"]).is(json!([{"_text": 4}]));
}

#[test]
fn record_tags_inside_other_things_do_not_split() {
    let xml = "<l><e>1</e><e><![CDATA[</e><e>]]></e><!--<e>x</e>--><e>3</e><?p <e/> ?><e a='/>'>4</e></l>";
    convert(xml, &["-r", "/l/e"]).is(json!([
        {"a": null, "_text": "1"}, {"a": null, "_text": "</e><e>"}, {"a": null, "_text": "3"}, {"a": "/>", "_text": "4"},
    ]));
}

#[test]
fn no_match_suggests_the_paths_that_exist() {
    refuse(LOG, &["-r", "/log/Day"]).says(&["no record matches", "/log/day"]);
    convert(LOG, &["-r", "/log/Day", "--allow-empty=matches"]).is(json!([]));
}

#[test]
fn records_are_found_unaided() {
    let items = "<i>some text</i>".repeat(9);
    assert_eq!(found(&[&format!("<a><head/><b>{items}</b></a>")]), ("/a/b/i".into(), 9));
    assert_eq!(found(&[&format!("<a><head/>{items}<tail/></a>")]), ("/a/*[not(self::head)]".into(), 10));
    assert_eq!(found(&["<a><i/></a>", &format!("<a>{items}</a>")]), ("/a/i".into(), 10));
    let feed = format!("<a xmlns:x='urn:x'><link/><x:link/>{items}</a>");
    assert_eq!(found(&[&feed]), ("/a/i".into(), 9));
    // What repeats is too small a part, and taking it would leave out the rest.
    assert_eq!(found(&[&format!("<a><b>{items}</b><c>{items}</c></a>")]), ("/a".into(), 1));
    assert_eq!(found(&[&format!("<a>{items}</a><a/>")]), ("/a".into(), 2));
}

#[test]
fn a_guess_from_the_head_gives_way_to_the_whole() {
    let run = |xml: String| {
        let scratch = Scratch::new();
        let outcome = scratch.write("in.xml", xml).run(&["convert", "in.xml"]);
        (outcome.succeeds().stderr.clone(), scratch.table("in.parquet").rows.as_array().unwrap().len())
    };
    let versions = format!("<v>{}</v>", "long ".repeat(100)).repeat(1200);
    let (summary, rows) = run(format!("<wiki><page>{versions}</page><page><v/></page></wiki>"));
    assert!(summary.contains("/wiki/page") && rows == 2, "{summary}");
    let (summary, rows) = run(format!("<wiki><mark/>{versions}<mark/></wiki>"));
    assert!(!summary.contains("left out") && rows == 1202, "{summary}");
    let (summary, rows) = run(format!("<wiki><old>{versions}</old><new>{versions}</new></wiki>"));
    assert!(!summary.contains("left out") && rows == 1, "{summary}");
}

#[test]
fn a_bare_name_is_found_after_a_long_stretch_without_it() {
    let others = "<way><nd kind='node'/></way>".repeat(6000);
    let xml =
        format!("<map><node>1</node>{others}<way><x><node>2</node></x></way>{others}<node>3</node></map>");
    let scratch = Scratch::new();
    scratch.write("in.xml", &xml).run(&["convert", "in.xml", "-r", "node"]).succeeds();
    scratch.table("in.parquet").is(json!([{"_text": 1}, {"_text": 2}, {"_text": 3}]));
    let broken = xml.replacen("</way>", "</yaw>", 1);
    scratch.write("in.xml", broken).run(&["check", "in.xml", "-r", "node"]).says(&["expected </way>"]);
}

#[test]
fn the_summary_names_what_was_left_out() {
    let xml = "<map v='1'><bounds/>stray<n>first of many</n><n>second of many</n></map>";
    let (_, summary) = Scratch::new().write("in.xml", xml).convert(&["in.xml"]);
    assert!(summary.contains("/map/@*, /map/text(), /map/bounds"), "{summary}");
}

#[test]
fn only_the_limited_rows_are_read_and_decide_the_schema() {
    convert("<l><e>1</e><e>2</e><e late='x'>three</e><broken", &["-r", "e", "--limit", "2"])
        .is(json!([{"_text": 1}, {"_text": 2}]));
}

#[test]
fn provenance_says_where_each_row_was() {
    let scratch = Scratch::new();
    scratch.write("a.xml", "<l>\n<e>1</e>\n\n <e>2</e></l>").write("b.xml", "<l><e>3</e></l>");
    scratch.convert(&["a.xml", "b.xml", "-r", "e", "--with", "file,row,line,offset,file_size"]).0.is(json!([
        {"_text": 1, "_file": "a.xml", "_row": 1, "_line": 2, "_offset": 4, "_file_size": 27},
        {"_text": 2, "_file": "a.xml", "_row": 2, "_line": 4, "_offset": 15, "_file_size": 27},
        {"_text": 3, "_file": "b.xml", "_row": 3, "_line": 1, "_offset": 3, "_file_size": 15},
    ]));
}

#[test]
fn a_namespace_that_was_declared_before_is_judged_again() {
    let xml =
        r#"<r><q><a xmlns="u"></a><z/><a xmlns="u"></a></q><p><a/><a xmlns="u"><rec>1</rec></a></p></r>"#;
    let rows = convert(xml, &["-n", "n=u", "-r", "/r/p/n:a/n:rec | /r/q/z"]).rows;
    assert_eq!(rows.as_array().unwrap().len(), 2);
}

#[test]
fn elements_without_records_are_reported_as_if_they_had_been_walked() {
    let deep = format!("{}{}", "<b>".repeat(60_000), "</b>".repeat(60_000));
    let scratch = Scratch::new();
    scratch
        .write("in.xml", format!("<r><g/><g n='1'>text<note/>{deep}</g><g><rec>1</rec><rec>2</rec></g></r>"));
    let outcome = scratch.run(&["convert", "in.xml", "-r", "rec", "--max-depth", "100000"]);
    outcome.succeeds().says(&["/r/g/@*, /r/g/text(), /r/g/note"]);
}
