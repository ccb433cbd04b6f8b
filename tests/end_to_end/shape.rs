//! The Shape and Names options.

use crate::common::{Scratch, Table, convert, refuse};
use arrow_array::RecordBatchReader;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};
use xml2parquet::{Converter, Input, Options};

const LAMPS: &str = "<d>
    <r id='1'><Name>Arc</Name><size u='cm'><w>20</w><h>45</h></size><tag>brass</tag><tag>floor</tag></r>
    <r id='2'><Name>Dot</Name></r></d>";

fn lamps(options: &[&str]) -> Table {
    convert(LAMPS, &[&["-r", "r"], options].concat())
}

fn summary(xml: &str, options: &[&str]) -> String {
    Scratch::new().write("in.xml", xml).convert(&[&["in.xml", "-r", "r"], options].concat()).1
}

#[test]
fn flatten_joins_names_and_stops_at_lists() {
    lamps(&["--flatten"]).is(json!([
        {"id": 1, "Name": "Arc", "size_u": "cm", "size_w": 20, "size_h": 45, "tag": ["brass", "floor"]},
        {"id": 2, "Name": "Dot", "size_u": null, "size_w": null, "size_h": null, "tag": []}
    ]));
    convert(
        "<d><r><p c='EUR'>5</p><p_c>own</p_c><i><a><b>1</b></a></i><i/></r></d>",
        &["-r", "r", "--flatten"],
    )
    .is(json!([{"p_c_2": "EUR", "p": 5, "p_c": "own", "i": [{"a_b": 1}, {"a_b": null}]}]));
}

#[test]
fn flatten_lists_numbers_the_items_unless_one_is_picked() {
    let xml = "<d><r><g><v>1</v><v>2</v></g><g><v>3</v></g><s>a</s><s>b</s></r><r><s>c</s></r></d>";
    convert(xml, &["-r", "r", "--flatten-lists", "--last", "s"]).is(json!([
        {"g_0_v_0": 1, "g_0_v_1": 2, "g_1_v_0": 3, "g_1_v_1": null, "s": "b"},
        {"g_0_v_0": null, "g_0_v_1": null, "g_1_v_0": null, "g_1_v_1": null, "s": "c"}
    ]));
}

#[test]
fn raw_keeps_inner_xml_and_attributes() {
    let xml = "<d><r><a><b k='1'>x &amp; y</b></a><c n='2'>1 &lt; 2</c></r><r><a>7</a></r></d>";
    convert(xml, &["-r", "r", "--raw", "a", "--raw", "c", "--flatten"]).is(json!([
        {"a": "<b k=\"1\">x &amp; y</b>", "c_n": 2, "c": "1 &lt; 2"},
        {"a": "7", "c_n": null, "c": null}
    ]));
}

#[test]
fn first_last_and_list_keep_offsets_beside_their_timestamps() {
    let xml = "<d><r><t>2024-01-01T10:00:00+01:00</t><t>2024-01-01T10:00:00+02:00</t><n>1</n></r></d>";
    convert(xml, &["-r", "r", "--first", "*", "--list", "n"])
        .is(json!([{"t": "2024-01-01T09:00:00Z", "t_offset": 60, "n": [1]}]));
    convert(xml, &["-r", "r", "--explode", "t", "--drop", "n"])
        .is(json!([{"t": "2024-01-01T09:00:00Z", "t_offset": 60}, {"t": "2024-01-01T08:00:00Z", "t_offset": 120}]));
    convert(xml, &["-r", "r", "--drop", "t"]).is(json!([{"n": 1}]));
}

#[test]
fn explode_goes_through_outer_lists_and_keeps_empty_ones() {
    let xml = "<d><r><o n='1'><i>a</i><i>b</i></o><o n='2'/></r><r/></d>";
    let options = ["-r", "r", "--explode", "o/i", "--flatten", "--with", "row", "--row-group-size", "1"];
    convert(xml, &options).is(json!([
        {"o_n": 1, "o_i": "a", "_row": 1}, {"o_n": 1, "o_i": "b", "_row": 1},
        {"o_n": 2, "o_i": null, "_row": 1}, {"o_n": null, "o_i": null, "_row": 2}
    ]));
    assert!(summary(xml, &["--explode", "o/i"]).contains("4 rows"));
}

#[test]
fn explode_refuses_to_copy_without_bound() {
    let xml = format!("<d><r>{}{}</r></d>", "<a>1</a>".repeat(12_000), "<b>2</b>".repeat(12_000));
    let scratch = Scratch::new();
    scratch
        .write("in.xml", xml)
        .run(&["convert", "in.xml", "-r", "r", "--explode", "a"])
        .says(&["--normalize"]);
}

#[test]
fn stray_text_keeps_the_words_of_its_children_and_its_markup_is_noted() {
    let xml =
        "<d><r><p><b>4</b></p></r><r><p><b>5</b></p></r><r><p><b>6</b></p></r><r><p>1<b>2</b>3</p></r></d>";
    let texts = [(4, None), (5, None), (6, None), (2, Some("123"))];
    convert(xml, &["-r", "r", "--mixed", "text"])
        .is(texts.iter().map(|(b, text)| json!({"p": {"b": b, "_text": text}})).collect());
    for (form, holder) in [("both", "_xml"), ("text", "_text")] {
        let options = ["in.xml", "-r", "r", "--drop", "p/b", "--mixed", form];
        let (_, summary) = Scratch::new().write("in.xml", xml).convert(&options);
        assert!(summary.contains(&format!("p/b is left out, but is still in p/{holder}")), "{summary}");
    }
}

#[test]
fn mixed_keeps_one_form_of_prose() {
    let xml = "<d><r><t>10<sup>6</sup></t></r><r><t>a &lt; b</t></r></d>";
    convert(xml, &["--mixed", "text"]).is(json!([{"t": "106"}, {"t": "a < b"}]));
    convert(xml, &["--mixed", "xml"]).is(json!([{"t": "10<sup>6</sup>"}, {"t": "a &lt; b"}]));
    convert(xml, &["--flatten"])
        .is(json!([{"t": "106", "t_xml": "10<sup>6</sup>"}, {"t": "a < b", "t_xml": null}]));
}

#[test]
fn attributes_become_a_map_or_nothing() {
    let xml = "<d><r id='01' n='2'><p c='EUR'>5</p></r><r n='3'><p>6</p></r></d>";
    convert(xml, &["--attributes", "none"]).is(json!([{"p": 5}, {"p": 6}]));
    let entry = |key, value| json!({"key": key, "value": value});
    convert(xml, &["--attributes", "map"]).is(json!([
        {"_attributes": [entry("id", "01"), entry("n", "2")], "p": {"_attributes": [entry("c", "EUR")], "_text": 5}},
        {"_attributes": [entry("n", "3")], "p": {"_attributes": [], "_text": 6}}
    ]));
}

#[test]
fn namespace_declarations_are_kept_on_request() {
    let xml = "<d><r xmlns='urn:a' xmlns:m='urn:m' m='own'><v>1</v></r></d>";
    convert(xml, &["-r", "r", "--keep-xmlns"])
        .is(json!([{"xmlns": "urn:a", "xmlns_m": "urn:m", "m": "own", "v": 1}]));
    convert(xml.replace(" m='own'", ""), &["-r", "r", "--keep-xmlns"])
        .is(json!([{"xmlns": "urn:a", "xmlns_m": "urn:m", "v": 1}]));
}

#[test]
fn names_are_applied_in_order() {
    let xml = "<d><r UnitPrice='1'><unit_price>2</unit_price><HTTPCode>3</HTTPCode><Größe>4</Größe><名前>5</名前></r></d>";
    convert(
        xml,
        &["-r", "r", "--snake-case", "--rename", "http_code=status", "--prefix", "p_", "--with", "row"],
    )
    .is(json!([{"p_unit_price_2": 1, "p_unit_price": 2, "status": 3, "p_größe": 4, "p_名前": 5, "_row": 1}]));
    lamps(&["--rename", "id=Name", "--rename", "Name=id", "--keep", "id", "--limit", "1"])
        .is(json!([{"id": "Arc"}]));
}

#[test]
fn keep_and_drop_take_paths_or_final_names() {
    let first = |options: &[&str]| lamps(&[options, &["--limit", "1"]].concat());
    first(&["--keep", "size/w,id"]).is(json!([{"id": 1, "size": {"w": 20}}]));
    first(&["--flatten", "--keep", "size", "--drop", "size_u"]).is(json!([{"size_w": 20, "size_h": 45}]));
    first(&["--flatten", "--rename", "size/w=width", "--type", "width=string", "--keep", "width"])
        .is(json!([{"width": "20"}]));
    first(&["--drop", "size/u,size/w,size/h,tag,@id"]).is(json!([{"Name": "Arc"}]));
}

#[test]
fn a_field_that_matches_nothing_gets_a_note() {
    let notes = summary(LAMPS, &["--drop", "Nmae", "--type", "w=int8", "--first", "tag", "--raw", "gone"]);
    for note in
        ["--drop Nmae matches no field; did you mean Name?", "did you mean size/w?", "--raw gone matches no"]
    {
        assert!(notes.contains(note), "{notes}");
    }
    assert!(!notes.contains("--first"), "{notes}");
}

#[test]
fn no_column_left_is_an_error() {
    assert_eq!(refuse(LAMPS, &["--keep", "nope"]).says(&["no column", "id, Name, size, tag"]).status, 1);
}

#[test]
fn the_column_limit_holds_after_shaping() {
    refuse(LAMPS, &["--flatten-lists", "--max-columns", "6"]).says(&["more than 6 columns"]);
    lamps(&["--keep", "id", "--max-columns", "1"]).is(json!([{"id": 1}, {"id": 2}]));
}

#[test]
fn bad_values_are_refused_before_any_input_is_read() {
    for bad in [
        &["--rename", "a"][..],
        &["--max-length", "a=x"],
        &["--type", "a=itn32"],
        &["--type", "a=decimal(50,2)"],
        &["--type", "a=date(%H:%M)"],
        &["--type", "a=int8(%d)"],
        &["--timezone", "Mars/Olympus"],
        &["--decimal-mark", ",", "--group-mark", ","],
        &["--first", "a", "--last", "a"],
        &["--explode", "*"],
    ] {
        let outcome = Scratch::new().run(&[&["convert", "missing.xml"], bad].concat());
        assert_eq!(outcome.status, 2, "{bad:?}: {}", outcome.stderr);
    }
}

/// Few names and values, so that every kind of late change and clash is common.
fn element(depth: u32) -> BoxedStrategy<String> {
    let pick = |choices: &'static [&'static str]| proptest::sample::select(choices);
    let text = pick(&[
        "",
        "1",
        "22",
        "3",
        " 4 ",
        "2,5",
        "1.50",
        "NA",
        "x&amp;y",
        "2024-01-02T03:04:05Z",
        "2024-01-02T03:04:05+01:00",
    ]);
    let attribute = pick(&["", "", "", "", " a='1'", " b='x'", " i:nil='true'"]);
    let children = if depth == 0 {
        Just(Vec::new()).boxed()
    } else {
        prop_oneof![2 => Just(Vec::new()), 1 => proptest::collection::vec(element(depth - 1), 0..3)].boxed()
    };
    (pick(&["a", "a", "b", "b", "a_b", "A"]), attribute, text, children, 0..4)
        .prop_map(|(name, attribute, text, children, mixed)| {
            let text = if children.is_empty() || mixed == 0 { text } else { "" };
            format!("<{name}{attribute}>{text}{}</{name}>", children.concat())
        })
        .boxed()
}

#[test]
fn late_changes_and_pinning_give_the_file_of_a_known_schema() {
    let choices = json!([
        {"flatten": true}, {"flatten": true}, {"flatten-lists": true}, {"raw": "a"}, {"raw": "a/b"}, {"first": "*"},
        {"last": "a"}, {"list": "b"}, {"explode": "b"}, {"explode": "b/a"}, {"mixed": "text"}, {"mixed": "xml"},
        {"attributes": "map"}, {"attributes": "none"}, {"snake-case": true}, {"rename": "a=b"}, {"rename": "a/b=c"},
        {"prefix": "p"}, {"keep": "a"}, {"keep": "a/b,b"}, {"keep": "a_b"}, {"drop": "a"}, {"drop": "a_b"},
        {"drop": "a/_text"}, {"drop": "b/a"}, {"all-text": true}, {"fractions": "decimal"}, {"fractions": "double"},
        {"type": "a=string"}, {"timezone": "Asia/Tokyo"}, {"decimal-mark": ","}, {"null": "NA"}, {"trim": "both"},
        {"max-length": "a=1"}, {"fill-down": "b"}, {"fill-down": "a/b"}
    ]);
    let record = (
        proptest::sample::select(&["r", "r", "r", "r", "s"][..]),
        proptest::collection::vec(element(2), 0..3),
    );
    let options =
        proptest::collection::vec(proptest::sample::select(choices.as_array().unwrap().clone()), 1..4);
    let config = Config { failure_persistence: None, ..Config::default() };
    let (mut runner, scratch) =
        (TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha)), Scratch::new());
    let outcome = runner.run(&(proptest::collection::vec(record, 2..6), options), |(records, options)| {
        let records: String = records.iter().map(|(name, fields)| format!("<{name}>{}</{name}>", fields.concat())).collect();
        let xml = format!("<d xmlns:i='http://www.w3.org/2001/XMLSchema-instance'>{records}</d>");
        let with = |more: Value| {
            let all = options.iter().chain([&more]).flat_map(|options| options.as_object().unwrap().clone());
            let options: Options = serde_json::from_value(all.collect()).unwrap();
            Converter::new([Input::bytes("in.xml", xml.clone())], options)
        };
        let streamed = |converter: Converter| {
            let batches = converter.batches()?;
            let table = Table::from_batches(batches.schema(), batches.map(Result::unwrap));
            Ok::<_, xml2parquet::Error>((table.schema.fields().clone(), table.rows))
        };
        let known = streamed(with(json!({"record": "/d/*", "threads": 1})));
        let piecemeal = json!({"record": "/d/*", "threads": 1, "chunk-size": 1, "row-group-size": "1B", "overwrite": true});
        let written = with(piecemeal).convert(scratch.path("out.parquet")).map(|_| scratch.table("out.parquet"));
        match (known, written) {
            (Ok(known), Ok(written)) => {
                prop_assert_eq!((&known.0, &known.1), (written.schema.fields(), &written.rows), "{}", xml);
                let mut pinned = Options::default();
                (pinned.job_text, pinned.threads) = (Some(with(json!({"record": "/d/*"})).schema()?), Some(1));
                prop_assert_eq!(&known, &streamed(Converter::new([Input::bytes("in.xml", xml.clone())], pinned))?, "{}", xml);
            }
            // Only filling down prose is refused as soon as it is seen.
            (Ok(_), Err(error)) => prop_assert!(error.cause().contains("filled down"), "{error}"),
            (Err(error), written) => prop_assert!(written.is_err(), "{error}"),
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn names_reach_child_tables() {
    let scratch = Scratch::new();
    let options =
        ["--normalize", "--snake-case", "--prefix", "p_", "--rename", "Part=part", "--drop", "Part/x"];
    scratch.write("in.xml", "<d><r><Part PartNo='1' x=''/><Part PartNo='2'/></r></d>");
    scratch.run(&[&["convert", "in.xml", "-r", "r", "-o", "out"], &options[..]].concat()).succeeds();
    assert_eq!(
        scratch.table("out/r_part/part-00000.parquet").rows[1],
        json!({"_id": 2, "_parent_id": 1, "_index": 1, "p_part_no": 2})
    );
}

#[test]
fn a_nil_among_prose_is_null_in_either_form() {
    let xml = "<d xmlns:i='http://www.w3.org/2001/XMLSchema-instance'>\
        <r><p i:nil='true'/><p>1<b>2</b></p><p>3</p></r></d>";
    for (form, marked) in [("text", "12"), ("xml", "1<b>2</b>")] {
        convert(xml, &["-r", "r", "--mixed", form]).is(json!([{"p": [null, marked, "3"]}]));
    }
}

const MAP: &[&str] = &["-r", "r", "--map", "t=@k,@v"];

#[test]
fn an_exploded_map_may_have_no_key() {
    let (xml, options) = ("<d><r><t k='a' v='1'/></r><r/></d>", [MAP, &["--explode", "t"]].concat());
    convert(xml, &options).is(json!([{"t": {"key": "a", "value": 1}}, {"t": null}]));
    convert(xml, &[&options[..], &["--flatten"]].concat())
        .is(json!([{"t_key": "a", "t_value": 1}, {"t_key": null, "t_value": null}]));
}

#[test]
fn typed_keys_are_there_and_differ() {
    let xml =
        |second: &str| format!("<d><r><t k='1' v='0'/><t {second} v='1'/></r><r><t k='1' v='2'/></r></d>");
    let typed = [MAP, &["--type", "t/key=int32"]].concat();
    assert_eq!(convert(xml("k='2'"), &typed).rows[0]["t"][1], json!({"key": 2, "value": 1}));
    refuse(xml(""), &typed).says(&["line 1", "t/key is empty"]);
    refuse(xml("k='01'"), &typed).says(&["`1` and `01` in t/key are the same int32"]);
    assert_eq!(convert(xml("k='01'"), &[&typed[..], &["--explode", "t"]].concat()).rows[1]["t"]["key"], 1);
    assert_eq!(
        convert(xml("k='1.0'"), &[MAP, &["--fractions", "double"]].concat()).rows[0]["t"][1]["key"],
        "1.0"
    );

    let scratch = Scratch::new();
    let job = scratch.write("in.xml", xml("k='2'")).run(&[&["schema", "in.xml"], &typed[..]].concat());
    scratch.write("job.toml", &job.succeeds().stdout).write("in.xml", xml("k='01'"));
    scratch.refuse(&["in.xml", "--job", "job.toml"]).says(&["the same int32"]);
}

#[test]
fn a_map_keeps_the_offsets_of_its_values() {
    let xml =
        "<d><r><t k='a' v='2020-01-01T00:00:00Z'/></r><r><t k='a' v='2020-01-01T02:00:00+02:00'/></r></d>";
    let row = |offset: i16| json!({"t": [{"key": "a", "value": {"_text": "2020-01-01T00:00:00Z", "_text_offset": offset}}]});
    convert(xml, MAP).is(json!([row(0), row(120)]));
}

#[test]
fn only_the_values_of_a_map_are_filled_down() {
    for field in ["t/value", "*"] {
        convert("<d><r><t k='a' v='1'/><t/></r><r/></d>", &[MAP, &["--fill-down", field]].concat())
            .is(json!([{"t": [{"key": "a", "value": 1}, {"key": "", "value": 1}]}, {"t": []}]));
    }
}

#[test]
fn a_field_can_take_the_name_of_one_that_is_dropped() {
    let xml = "<d><r><name>Bob</name><title>Mr</title></r></d>";
    convert(xml, &["-r", "r", "--drop", "name", "--rename", "title=name"]).is(json!([{"name": "Mr"}]));
    let swap = ["-r", "r", "--drop", "name", "--rename", "title=name", "--rename", "name=title"];
    convert(xml, &swap).is(json!([{"title": "Bob"}]));
}
