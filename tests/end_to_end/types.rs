//! The Types options.

use crate::common::{Scratch, Table, convert, refuse};
use serde_json::{Value, json};

fn document(values: &[&str]) -> String {
    format!("<d>\n{}</d>", values.iter().map(|value| format!("<r><v>{value}</v></r>\n")).collect::<String>())
}

fn table(values: &[&str], options: &[&str]) -> Table {
    convert(document(values), &[&["-r", "r", "--row-group-size", "1B"], options].concat())
}

#[track_caller]
fn reads(values: &[&str], options: &[&str], stored: &str, expected: Value) {
    let table = table(values, options);
    assert_eq!(table.leaves()[0], format!("v: {stored}"));
    assert_eq!(
        table.rows.as_array().unwrap().iter().map(|row| row["v"].clone()).collect::<Value>(),
        expected
    );
}

const INSTANT: &str = "Timestamp(µs, \"UTC\")";

#[test]
fn every_type_can_be_declared() {
    reads(&["007", "1"], &["--type", "v=string"], "Utf8", json!(["007", "1"]));
    reads(&["1", "False", ""], &["--type", "v=bool"], "Boolean", json!([true, false, null]));
    for bits in [8, 16, 32, 64] {
        reads(&["007", " +1 "], &["--type", &format!("v=int{bits}")], &format!("Int{bits}"), json!([7, 1]));
    }
    reads(&["1", "2.5"], &["--type", "v=float"], "Float32", json!([1.0, 2.5]));
    reads(&["1", "1E2"], &["--type", "v=double"], "Float64", json!([1.0, 100.0]));
    reads(&["1", "2.5"], &["--type", "v=decimal(4,2)"], "Decimal128(4, 2)", json!(["1.00", "2.50"]));
    reads(&["10:30:00"], &["--type", "v=time"], "Time64(µs)", json!(["10:30:00"]));
    let late = json!(["1960-01-02T03:04:59"]);
    reads(&["2.1.1960 3:04:59"], &["--type", "v=timestamp(%d.%m.%Y %H:%M:%S)"], "Timestamp(µs)", late);
    reads(&["aGk="], &["--type", "v=binary(base64)"], "Binary", json!(["6869"]));
    let fine = "2024-01-02T03:04:05.123456789";
    reads(&[fine], &["--type", "v=timestamp_ns"], "Timestamp(ns)", json!([fine]));
}

#[test]
fn formats_read_dates_and_times() {
    reads(&["04/05/2022"], &["--type", "v=date(%d/%m/%Y)"], "Date32", json!(["2022-05-04"]));
    reads(&["20220504"], &["--type", "v=date(%Y%m%d)"], "Date32", json!(["2022-05-04"]));
    reads(&["9:05 PM"], &["--type", "v=time(%I:%M %p)"], "Time64(µs)", json!(["21:05:00"]));
    reads(
        &["4 May 2022"],
        &["--type", "v=timestamp(%d %B %Y)"],
        "Timestamp(µs)",
        json!(["2022-05-04T00:00:00"]),
    );
    reads(
        &["86400", "-1"],
        &["--type", "v=timestamp(%s)"],
        INSTANT,
        json!(["1970-01-02T00:00:00Z", "1969-12-31T23:59:59Z"]),
    );
    reads(&["1500"], &["--type", "v=timestamp(millis)"], INSTANT, json!(["1970-01-01T00:00:01.500Z"]));
    table(&["04.05.2022 10:00 -0330"], &["--type", "v=timestamp(%d.%m.%Y %H:%M %z)"])
        .is(json!([{"v": "2022-05-04T13:30:00Z", "v_offset": -210}]));
}

#[test]
fn a_format_reads_no_other_moment_than_was_written() {
    let refused =
        |value: &str, kind: &str| refuse(document(&[value]), &["-r", "r", "--type", &format!("v={kind}")]);
    refused("2024111", "date(%Y%m%d)").says(&["`2024111`"]);
    refused("1.2.2024 130", "timestamp(%d.%m.%Y %H%M)").says(&["130`"]);
    refused("2024-05-06 10:11:12", "timestamp(%Y-%m-%d %H:%M:%s)").says(&["use %S"]);
    refused("2024-05-06T10:11:12.1234567", "timestamp").says(&["timestamp_ns"]);
    let short = json!(["2024-02-01T01:30:00"]);
    reads(&["1.2.2024 0130"], &["--type", "v=timestamp(%d.%m.%Y %H%M)"], "Timestamp(µs)", short);
    reads(&["19240101"], &["--type", "v=date(%C%y%m%d)"], "Date32", json!(["1924-01-01"]));
    reads(&["10:05"], &["--type", "v=time"], "Time64(µs)", json!(["10:05:00"]));
    let before = json!(["1969-12-31T23:59:58.500Z", "1969-12-31T23:59:59.500Z"]);
    reads(&["-1.5", "-0.5"], &["--type", "v=timestamp(%s%.f)"], INSTANT, before);
    let noon = Value::from(vec!["2024-07-01T12:00:00Z"; 3]);
    let offsets = ["2024-07-01 13:00+0100", "2024-07-01 13:00+01:00", "2024-07-01 12:00Z"];
    reads(&offsets, &["--type", "v=timestamp(%F %R%z)"], INSTANT, noon);
    let literal = ["--type", "v=timestamp(%F %RZ)", "--timezone", "Europe/Paris"];
    let summer = ["--type", "v=timestamp(%F %R MESZ)", "--timezone", "Europe/Berlin"];
    reads(&["2024-07-01 12:00 MESZ"], &summer, INSTANT, json!(["2024-07-01T10:00:00Z"]));
    refused("2024111 0105+01:00", "timestamp(%Y%m%d %H%M%z)").says(&["`2024111"]);
    reads(&offsets[2..], &literal, INSTANT, json!(["2024-07-01T12:00:00Z"]));
}

#[test]
fn a_zone_applies_to_the_last_day_too() {
    let end = ["9999-12-31T12:00:00"];
    reads(&end, &["--timezone", "Europe/Paris"], INSTANT, json!(["9999-12-31T11:00:00Z"]));
    let beyond = ["9999-12-31T23:00:00"];
    reads(&beyond, &["--timezone", "America/New_York"], "Utf8", json!(beyond));
}

#[test]
fn a_declared_timestamp_takes_its_zone_from_the_data() {
    let local = json!(["2024-01-02T00:00:00", "2024-01-02T03:04:00"]);
    reads(&["2024-01-02", "2024-01-02T03:04"], &["--type", "v=timestamp"], "Timestamp(µs)", local);
    reads(
        &["", "2024-01-02T03:04:05Z"],
        &["--type", "v=timestamp"],
        INSTANT,
        json!([null, "2024-01-02T03:04:05Z"]),
    );
    refuse(document(&["2024-01-02T03:04:05Z", "2024-01-02T03:04:05"]), &["--type", "v=timestamp"])
        .says(&["--timezone"]);
}

#[test]
fn a_zone_makes_local_times_instants() {
    let times = ["2024-01-02T12:00:00", "2024-07-02T12:00:00", "2024-07-02T12:00:00Z"];
    let instants = json!(["2024-01-02T11:00:00Z", "2024-07-02T10:00:00Z", "2024-07-02T12:00:00Z"]);
    reads(&times, &["--timezone", "Europe/Paris"], INSTANT, instants);
    reads(
        &times[..1],
        &["--timezone", "-02:30", "--type", "v=timestamp"],
        INSTANT,
        json!(["2024-01-02T14:30:00Z"]),
    );
    reads(&[times[0], "noon"], &["--timezone", "UTC"], "Utf8", json!([times[0], "noon"]));
}

#[test]
fn marks_and_currency_are_read_in_inference_too() {
    let european = ["--decimal-mark", ",", "--group-mark", ".", "--currency", "€"];
    reads(
        &["1.250,50 €", "-€3,10", "7"],
        &european,
        "Decimal128(18, 2)",
        json!(["1250.50", "-3.10", "7.00"]),
    );
    reads(&["1.250", "1.5"], &european, "Utf8", json!(["1.250", "1.5"]));
    reads(&["1,5", "word"], &european, "Utf8", json!(["1,5", "word"]));
    reads(&["12,34,567"], &["--group-mark", ","], "Int64", json!([1234567]));
    reads(&["1\u{a0}000", "2 000"], &["--group-mark", " "], "Int64", json!([1000, 2000]));
    refuse(document(&["1.5"]), &["-r", "r", "--decimal-mark", ",", "--type", "v=double"]).says(&["`1.5`"]);
    refuse(document(&["0.125"]), &["-r", "r", "--group-mark", ".", "--type", "v=double"]).says(&["`0.125`"]);
}

#[test]
fn fractions_and_all_text_steer_inference() {
    reads(&["1.50", "2"], &["--fractions", "double"], "Float64", json!([1.5, 2.0]));
    reads(&["1.5", "2.125"], &["--fractions", "decimal"], "Decimal128(18, 3)", json!(["1.500", "2.125"]));
    reads(&["1", "2"], &["--fractions", "double"], "Int64", json!([1, 2]));
    reads(&["1", " 2"], &["--all-text"], "Utf8", json!(["1", " 2"]));
    reads(&["1"], &["--all-text", "--type", "v=int8"], "Int8", json!([1]));
}

#[test]
fn null_words_trimming_and_lengths() {
    reads(&["NA", "1", " - "], &["--null", "NA", "--null", "-"], "Int64", json!([null, 1, null]));
    reads(&["NA", "NAN", ""], &["--null", "NA"], "Utf8", json!([null, "NAN", ""]));
    reads(&["a", ""], &["--null", ""], "Utf8", json!(["a", null]));
    for (side, expected) in [("left", "a "), ("right", " a"), ("both", "a")] {
        reads(&[" a "], &["--trim", side], "Utf8", json!([expected]));
    }
    reads(&["1234", " éèêë"], &["--max-length", "v=3", "--trim", "both"], "Utf8", json!(["123", "éèê"]));
}

#[test]
fn fill_down_carries_over_chunks_and_absent_parents() {
    let xml = "<d><r/><r><h><g>1,5</g></h></r><r/><r><h k='x'><g> </g></h></r><r><h><g>2</g></h></r><r><h><g>NA</g></h></r></d>";
    let options = [
        "--fill-down",
        "h/g",
        "--flatten",
        "--drop",
        "h_k",
        "--null",
        "NA",
        "--decimal-mark",
        ",",
        "--row-group-size",
        "1B",
    ];
    convert(xml, &options)
        .is(json!([{"h_g": null}, {"h_g": 1.5}, {"h_g": 1.5}, {"h_g": 1.5}, {"h_g": 2.0}, {"h_g": 2.0}]));
}

#[test]
fn a_misfit_is_an_error_for_its_record_alone() {
    for (kind, bad) in [
        ("int8", "300"),
        ("decimal(3,1)", "1.25"),
        ("date(%d/%m/%Y)", "31/02/2024"),
        ("timestamp", "soon"),
        ("timestamp", "2016-12-31T23:59:60"),
        ("timestamp", "2016-12-31T10:20:30[Asia/Tokyo]"),
        ("time(%H%M%S)", "235960"),
        ("int8", "1<b/>"),
    ] {
        let (xml, declared) = (document(&["", bad, ""]), format!("v={kind}"));
        assert_eq!(refuse(&xml, &["--type", &declared]).says(&["line 3", "does not fit"]).status, 1);
        let (table, summary) = Scratch::new().write("in.xml", xml).convert(&[
            "in.xml",
            "--type",
            &declared,
            "--on-error",
            "skip",
        ]);
        table.is(json!([{"v": null}, {"v": null}]));
        assert!(summary.contains("1 bad record"), "{summary}");
    }
}

#[test]
fn options_reach_selected_columns() {
    let xml = "<d><g n='A' p='1,5'><r/></g><g><r/></g></d>";
    let options = [
        "-r",
        "r",
        "-c",
        "../@n",
        "-c",
        "../@p",
        "-c",
        "half=1 div 2",
        "--fill-down",
        "n",
        "--decimal-mark",
        ",",
        "--type",
        "p=float",
    ];
    convert(xml, &options).is(json!([{"n": "A", "p": 1.5, "half": 0.5}, {"n": "A", "p": null, "half": 0.5}]));
}

#[test]
fn check_tries_declared_types() {
    let outcome =
        Scratch::new().write("in.xml", document(&["1", "x"])).run(&["check", "in.xml", "--type", "v=int8"]);
    assert_eq!(outcome.says(&["line 3"]).status, 1);
}

#[test]
fn a_short_year_does_not_pass_for_a_whole_one() {
    for kind in ["v=date(%d/%m/%Y)", "v=timestamp(%d/%m/%Y)"] {
        refuse(document(&["01/02/20"]), &["-r", "r", "--type", kind]).says(&["01/02/20", "use %y"]);
    }
    reads(&["01/02/0020"], &["--type", "v=date(%d/%m/%Y)"], "Date32", json!(["0020-02-01"]));
}

#[test]
fn a_field_of_skipped_records_is_not_called_unmatched() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<d><r><t>300</t></r><r><a>1</a></r></d>");
    let (_, summary) = scratch.convert(&["in.xml", "--type", "t=int8", "--on-error", "skip"]);
    assert!(summary.contains("the records that were kept have no such field"), "{summary}");
}

#[test]
fn a_zone_that_a_format_reads_is_never_dropped() {
    let named = ["--type", "v=timestamp(%Y-%m-%d %H:%M %Q)"];
    let values =
        ["2024-07-01 12:00 America/New_York", "2024-01-01 12:00 Europe/Paris", "2024-01-01 12:00 +0530"];
    let instants = json!(["2024-07-01T16:00:00Z", "2024-01-01T11:00:00Z", "2024-01-01T06:30:00Z"]);
    reads(&values, &named, INSTANT, instants.clone());
    reads(&values, &[&named[..], &["--timezone", "Asia/Tokyo"]].concat(), INSTANT, instants);
    refuse(document(&["2024-07-01 12:00 Mars/Olympus"]), &[&["-r", "r"], &named[..]].concat())
        .says(&["Mars"]);
    for format in ["v=time(%H:%M %z)", "v=time(%H:%M %Q)"] {
        assert_eq!(refuse(document(&["12:00 +0200"]), &["--type", format]).says(&["reads a zone"]).status, 2);
    }
}

#[test]
fn notes_lead_to_exact_amounts() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<l><e><Amt>10.50</Amt></e><e><Amt>2.5</Amt></e></l>");
    let summary = |more: &[&str]| scratch.convert(&[&["in.xml"], more].concat()).1;
    assert!(summary(&[]).contains("--fractions decimal): Amt"));
    assert!(summary(&["-c", "sum=Amt", "--type", "Amt=double"]).contains("did you mean sum?"));
    for settled in [&["--fractions", "decimal"][..], &["--all-text"], &["--type", "Amt=string"]] {
        assert!(!summary(settled).contains("kept as text"), "{settled:?}");
    }
}
