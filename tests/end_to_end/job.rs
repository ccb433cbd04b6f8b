//! Job files and pinned schemas.

use std::io::Read;

use crate::common::Scratch;
use serde_json::json;
use xml2parquet::{Converter, Input, Options};

const RICH: &str = "<d xmlns:m='urn:m'><head/>
    <r id='1' m:id='a'><id>x</id><m:id>2</m:id><t>10<sup>6</sup></t><at>2024-01-02T03:04:05+01:00</at><p>1.50</p></r>
    <r><l k='1'>a</l><l>b</l><o><x>1</x></o><o><x>2</x></o><o>mixed<x>3</x></o><_text>own</_text></r>
    <s>text</s></d>";

/// A folder with `job.toml`, pinned from `xml`.
fn pinned(xml: &str, options: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let job = scratch.write("in.xml", xml).run(&[&["schema", "in.xml"], options].concat());
    scratch.write("job.toml", &job.succeeds().stdout);
    scratch
}

fn edit(scratch: &Scratch, old: &str, new: &str) {
    let job = std::fs::read_to_string(scratch.path("job.toml")).unwrap();
    assert!(job.contains(old), "{job}");
    scratch.write("job.toml", job.replace(old, new));
}

#[test]
fn a_pinned_job_gives_what_inference_gave() {
    for options in [
        &[][..],
        &["--flatten-lists", "--snake-case"],
        &["-c", "As of=at", "-c", "l"],
        &["--add", "n=count(l)", "--map", "l=@k,."],
    ] {
        let scratch = pinned(RICH, options);
        assert_eq!(
            scratch.convert(&["in.xml", "--job", "job.toml"]).0,
            scratch.convert(&[&["in.xml"], options].concat()).0
        );
    }
}

const PLAIN: &str = "<d><r n='1'><v>a</v><at>2024-01-02T03:04:05Z</at></r><r n='2'/></d>";

#[test]
fn later_data_cannot_change_a_pinned_schema() {
    let scratch = pinned(PLAIN, &[]);
    let expected = scratch.convert(&["in.xml"]).0.schema;
    let table =
        scratch.write("later.xml", "<d><r><v>7</v></r></d>").convert(&["later.xml", "--job", "job.toml"]).0;
    assert_eq!(table.is(json!([{"n": null, "v": "7", "at": null}])).schema.fields(), expected.fields());
}

#[test]
fn what_a_pinned_schema_cannot_hold_is_an_error_for_its_record() {
    let scratch = pinned(PLAIN, &["-r", "/d/*"]);
    for (record, cause) in [
        ("<r><new/></r>", "does not hold new"),
        ("<r><v/><v/></r>", "v repeats"),
        ("<r n='x'/>", "`x` in @n"),
        ("<r>stray</r>", "no text"),
        ("<r><at>2024-01-02T03:04:05+01:00</at></r>", "offset"),
        ("<other/>", "no record named other"),
    ] {
        scratch.write("later.xml", format!("<d><r n='3'/>\n{record}</d>"));
        scratch.refuse(&["later.xml", "--job", "job.toml"]).says(&["line 2", cause]);
        let (table, _) = scratch.convert(&["later.xml", "--job", "job.toml", "--on-error", "skip"]);
        table.is(json!([{"n": 3, "v": null, "at": null}]));
    }
}

#[test]
fn unknown_paths_can_be_ignored_and_are_counted() {
    let scratch = pinned(PLAIN, &[]);
    edit(&scratch, "ignore-unknown = false", "ignore-unknown = true");
    scratch.write("later.xml", "<d><r z='1'><new/><new/></r><r><v k='1'>a</v><new/></r></d>");
    let (table, summary) = scratch.convert(&["later.xml", "--job", "job.toml"]);
    table.is(json!([{"n": null, "v": null, "at": null}, {"n": null, "v": "a", "at": null}]));
    assert!(summary.contains("@z (1), new (3), v/@k (1)"), "{summary}");
}

#[test]
fn pinned_types_can_be_edited_and_overridden() {
    let scratch = pinned("<d><r><on>04/05/2022</on><n>1</n></r><r/></d>", &["--limit", "1"]);
    edit(&scratch, "\"string\"", "{ type = \"date(%d/%m/%Y)\", name = \"day\" }");
    let (table, _) = scratch.convert(&["in.xml", "--job", "job.toml", "--type", "n=string"]);
    table.is(json!([{"day": "2022-05-04", "n": "1"}, {"day": null, "n": null}]));
}

#[test]
fn pinned_batches_start_on_an_endless_stream() {
    struct Endless(usize);
    impl Read for Endless {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            const RECORD: &[u8] = b"<r n='1'/>";
            buffer
                .iter_mut()
                .for_each(|byte| (*byte, self.0) = (RECORD[self.0], (self.0 + 1) % RECORD.len()));
            Ok(buffer.len())
        }
    }
    let job = Converter::new([Input::bytes("sample", PLAIN)], Options::default()).schema().unwrap();
    let options: Options =
        serde_json::from_value(json!({"job-text": job, "chunk-size": 4096, "temp-dir": "no such folder"}))
            .unwrap();
    let mut batches =
        Converter::new([Input::reader("feed", b"<d>".chain(Endless(0)))], options).batches().unwrap();
    assert_eq!(batches.next().unwrap().unwrap().num_columns(), 3);
}

#[test]
fn flags_override_the_job() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<d><r/><r/><r/></d>");
    scratch.write("job.toml", "version = 1\nrecord = 'r'\nlimit = 2\ncolumn = { a = '$a', b = '$b' }\nvar = { a = 'job', b = 'job' }");
    let (table, _) = scratch.convert(&["in.xml", "--job", "job.toml", "--limit", "1", "--var", "b=flag"]);
    table.is(json!([{"a": "job", "b": "flag"}]));
}

#[test]
fn errors_point_at_the_line() {
    for (job, words) in [
        ("version = 1\n\nflaten = true", &["job.toml, line 3", "did you mean `flatten`"][..]),
        ("version = 1\n[field.a]\nfill_down = true", &["line 3", "did you mean `fill-down`"]),
        ("version = 1\n[[input]]\npath = 'a'\nencodng = 'x'", &["line 4", "`encoding`"]),
        ("version = 1\n[table.t]\nrecrod = 'a'", &["line 3", "`record`"]),
        ("version = 1\nlimit = 'many'", &["line 2"]),
        ("version = 1\n[type]\na = 'int32'\nb = 'itn32'", &["line 4", "did you mean int32"]),
        (
            "version = 1\nrecord = 'r'\n[schema.fields]\na = 'string'\n'p:b' = 'string'",
            &["line 5", "namespaces"],
        ),
        ("version = 1\nrecord = ", &["line 2"]),
        ("version = 2\nfrom-the-future = 1", &["version 2", "upgrade"]),
        ("record = 'r'", &["version = 1"]),
    ] {
        let scratch = Scratch::new();
        assert_eq!(
            scratch
                .write("job.toml", job)
                .run(&["check", "missing.xml", "--job", "job.toml"])
                .says(words)
                .status,
            2
        );
    }
}

#[test]
fn a_required_input_must_be_there() {
    let scratch = Scratch::new();
    scratch
        .write("empty/notes.txt", "")
        .write("job.toml", "version = 1\nallow-empty = true\n[[input]]\npath = 'empty'\nrequired = true");
    assert_eq!(scratch.run(&["check", "--job", "job.toml"]).says(&["empty"]).status, 1);
}

#[test]
fn a_job_of_version_1_keeps_its_meaning() {
    let scratch = Scratch::new();
    scratch.write("jobs/v1.toml", include_str!("../data/job-v1.toml")).write("jobs/out/.keep", "").write(
        "jobs/data/a.dat",
        b"<log xmlns:x='urn:example:quality'><station name='Br\xfccke'>
            <reading site='north'><Day>04.05.2022</Day><Level>12,5</Level><Note>a</Note><Note> rising </Note></reading>
            <reading site='south'><Level>1</Level></reading>
            <reading site='north'><Level>n/a</Level><x:Check ok='true'/><Extra/></reading></station></log>",
    );
    scratch.run(&["convert", "--job", "jobs/v1.toml"]).succeeds().says(&["Extra (1)", "late.xml (missing)"]);
    scratch.table("jobs/out/readings.parquet").is(json!([
        {"day": "2022-05-04", "level_cm": "12.5", "note": "risi", "check_ok": null, "station": "Brücke", "_file_name": "a.dat"},
        {"day": "2022-05-04", "level_cm": null, "note": null, "check_ok": true, "station": "Brücke", "_file_name": "a.dat"}
    ]));
}

#[test]
fn each_table_is_pinned_in_its_section() {
    let scratch =
        pinned("<d><a N='1'/><b><c><x>2</x></c></b></d>", &["--table", "one=a", "--table", "two=b"]);
    edit(&scratch, "[table.two]", "[table.two]\nflatten = true");
    scratch.run(&["convert", "in.xml", "--job", "job.toml", "-o", "out"]).succeeds();
    scratch.table("out/one/part-00000.parquet").is(json!([{"N": 1}]));
    scratch.table("out/two/part-00000.parquet").is(json!([{"c_x": 2}]));
    scratch
        .write("later.xml", "<d><a N='x'/></d>")
        .run(&["check", "later.xml", "--job", "job.toml"])
        .says(&["does not fit"]);
}

#[test]
fn a_column_that_is_not_pinned_is_refused() {
    let outcome = pinned(PLAIN, &[]).run(&["check", "in.xml", "--job", "job.toml", "--add", "more=1"]);
    assert_eq!(outcome.says(&["\"+more\""]).status, 2);
}

#[test]
fn a_record_found_unaided_is_pinned_with_its_siblings() {
    let scratch = pinned("<r><head/><i><a>1</a></i><i><a>2</a></i></r>", &[]);
    scratch.write("later.xml", "<r><head/><i><a>1</a></i><del><a>2</a></del></r>");
    scratch.refuse(&["later.xml", "--job", "job.toml"]).says(&["no record named del"]);
    for xml in [PLAIN, "<d><a>1</a></d>"] {
        let scratch = pinned(xml, &[]);
        scratch.write("later.xml", xml).load(&["in.xml"]).succeeds();
        scratch.load(&["later.xml", "--append", "--job", "job.toml"]).succeeds();
    }
}

#[test]
fn keyless_items_and_columns_added_to_prose_can_be_pinned() {
    let pivot = ["-r", "i", "--pivot", "f=@k,.", "--attributes", "none"];
    for (xml, options) in [
        ("<r><i><f k='x'><v>1</v></f><f><v>2</v></f><f k='_'>3</f></i></r>", &pivot[..4]),
        ("<r><i><f>5</f></i></r>", &pivot),
        ("<r v='1'><i>a <b>c</b></i></r>", &["-r", "i", "--add", "v=../@v"]),
    ] {
        let table = pinned(xml, options).convert(&["in.xml", "--job", "job.toml"]).0;
        assert_eq!(table, crate::common::convert(xml, options));
    }
}

#[test]
fn the_secrets_of_a_url_in_a_job_are_never_shown() {
    let (scratch, url) = (Scratch::new(), "http://me:hush@127.0.0.1:1/a.xml?token=hush");
    let schema = |job: String| {
        scratch.write("in.xml", "<d><r/><r/></d>").write("job.toml", format!("version = 1\n{job}"));
        scratch.run(&["schema", "in.xml", "--job", "job.toml"])
    };
    let printed = schema(format!("input = '{url}'\n[namespace]\nrdf = 'http://w3.org/ns#'"));
    let printed = str::from_utf8(&printed.succeeds().stdout).unwrap();
    assert!(printed.contains("\"http://127.0.0.1:1/a.xml\"") && printed.contains("w3.org/ns#"), "{printed}");
    assert!(!printed.contains("hush"), "{printed}");
    for job in [
        format!("input = ['{url}', 7]"),
        format!("input = [7, '{url}']"),
        format!("inpt = '{url}'"),
        format!("limit = '{url}'"),
        format!("xsd = '{url}'"),
        format!("input = \"{}\"", url.replace("me:", "me:\\q")),
    ] {
        let refused = schema(job);
        assert!(refused.status == 2 && !refused.stderr.contains("hush"), "{}", refused.stderr);
    }
}

#[test]
fn a_printed_job_keeps_an_input_optional() {
    let scratch = Scratch::new();
    let job = "version = 1\ninput = ['in.xml', { path = 'gone.xml', required = false }]";
    scratch.write("in.xml", "<d><r>1</r><r>2</r></d>").write("job.toml", job);
    scratch.write("pinned.toml", &scratch.run(&["schema", "--job", "job.toml"]).succeeds().stdout);
    scratch.convert(&["--job", "pinned.toml"]).0.is(json!([{"_text": 1}, {"_text": 2}]));
}

#[test]
fn a_flag_replaces_the_map_or_pivot_of_a_field_section() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<d><r><t k='a' v='b'/></r></d>");
    for (option, expected) in [("map", json!([{"key": "b", "value": "a"}])), ("pivot", json!({"b": "a"}))] {
        scratch.write("job.toml", format!("version = 1\nrecord = 'r'\n[field.t]\n{option} = '@k,@v'"));
        let table = scratch.convert(&["in.xml", "--job", "job.toml", &format!("--{option}"), "t=@v,@k"]).0;
        table.is(json!([{"t": expected}]));
    }
}
