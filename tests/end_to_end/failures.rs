//! Bad input, limits, and runs that cannot finish.

use std::io::Write;

use crate::common::{SPLITS, Scratch, convert, refuse};
use serde_json::{Value, json};

const ITEMS: &[&str] = &["--record", "/l/e"];
const SKIP: &[&str] = &["--record", "/l/e", "--on-error", "skip"];

#[test]
fn an_error_gives_the_place_the_text_and_the_cause() {
    let cases: &[(&[u8], &[&str])] = &[
        (
            b"<l>\n<e/>\n<e>\xC3\xA9<a></b></e></l>",
            &["in.xml, line 3, column 8", "expected </a>, found </b>", "at: </b>"],
        ),
        (b"<l><e/>\n<e><a>cut", &["line 2", "ends inside <e>", "--on-error skip"]),
        (b"<l><e/>", &["ends inside <l>"]),
        (b"<l><e a='1' a='2'/></l>", &["column 13", "`a` appears twice"]),
        (b"<l><e a=1/></l>", &["not in quotes"]),
        (b"<l><e>1 < 2</e></l>", &["&lt;"]),
        (b"<l><e>&nope;</e></l>", &["&nope;", "--dtd"]),
        (b"<l><e>&#xD800;</e></l>", &["no character"]),
        (b"<l><e>a\0b</e></l>", &["NUL"]),
        (b"<l><e/><other>\xFF</other></l>", &["column 15", "UTF-8", "--encoding"]),
        (b"<l><e/><other><a></other></l>", &["expected </a>"]),
        (b"<l><e/></l>trailing", &["outside the root"]),
        (b"a,b\n1,2\n", &["is this file XML?"]),
        (b" \n", &["empty"]),
    ];
    for (xml, words) in cases {
        assert_eq!(refuse(xml, ITEMS).says(words).status, 1);
    }
}

#[test]
fn an_error_never_sends_control_characters_to_the_terminal() {
    let outcome = refuse("<l><e a='1' a='\u{1b}[2J'/></l>", ITEMS);
    assert!(!outcome.says(&["\\u{1b}"]).stderr.contains('\u{1b}'));
}

#[test]
fn departures_are_counted_unless_strict() {
    let xml = "<l><e>A & B &copy; \u{1}&#0;&#xD83D;&#xDE00; ]]></e><e><p:x>&nbsp;</p:x></e></l>";
    let (table, summary) = Scratch::new().write("in.xml", xml).convert(&["in.xml", "-r", "e"]);
    table.is(json!([{"x": null, "_text": "A & B © \u{1}\0😀 ]]>"}, {"x": "\u{a0}", "_text": null}]));
    assert!(
        summary.contains("HTML entity that no DTD declares (2 times)") && summary.contains("prefix (1 time)"),
        "{summary}"
    );
    refuse(xml, &["-r", "e", "--strict"]).says(&["starts no reference", "--strict"]);
}

#[test]
fn entities_may_hold_markup_and_whole_records() {
    let xml = "<!DOCTYPE l [<!ENTITY unit '<u>kg</u>'><!ENTITY pair '<e>&unit;</e><e/>'>]><l>&pair;<e>&unit;&unit;</e></l>";
    convert(xml, ITEMS).is(json!([{"u": ["kg"]}, {"u": []}, {"u": ["kg", "kg"]}]));
}

#[test]
fn a_mismatched_tag_after_an_entity_with_markup_is_placed() {
    let xml = "<!DOCTYPE l [<!ENTITY m '<b/>'>]><l><e>&m;\n<v><w>\n</e>\n<e>1</e></l>";
    refuse(xml, ITEMS).says(&["line 3", "expected </w>, found </e>"]);
    convert(xml, SKIP).is(json!([{"_text": 1}]));
}

#[test]
fn skipping_drops_only_the_bad_record() {
    let xml = b"<l>\n<e>1</e>\n<e><a></e>\n<e>\xFF</e>\n<e>2</e>\n<e b='x><e>9</e></e>\n<e>open\n<e>3</e>\n<e>4</e>\n<e>cut";
    let scratch = Scratch::new();
    let (table, summary) =
        scratch.write("in.xml", xml).convert(&[&["in.xml", "--rejects", "bad.jsonl"], SKIP].concat());
    table.is(json!([{"_text": 1}, {"_text": 2}, {"_text": 3}, {"_text": 4}]));
    assert!(summary.contains("5 bad records"), "{summary}");
    let rejects = std::fs::read_to_string(scratch.path("bad.jsonl")).unwrap();
    let rejects: Vec<Value> = rejects.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(rejects.iter().map(|reject| reject["line"].clone()).collect::<Vec<_>>(), [3, 4, 6, 7, 10]);
    assert_eq!(
        rejects[0],
        json!({"file": "in.xml", "offset": 13, "line": 3, "cause": "expected </a>, found </e>", "text": "<e><a></e>"})
    );
    scratch.refuse(&[&["in.xml", "--max-errors", "2"], SKIP].concat()).says(&["line 6", "--max-errors"]);
}

#[test]
fn skipping_survives_a_comment_that_never_ends_and_a_file_that_is_not_xml() {
    let scratch = Scratch::new();
    scratch.write("a.xml", "<l><e>1</e><e>2<!-- </e><e>3</e></l>").write("b.xml", "Not found");
    let (table, summary) = scratch.convert(&[&["a.xml", "b.xml"], SKIP].concat());
    table.is(json!([{"_text": 1}, {"_text": 3}]));
    assert!(summary.contains("2 bad records") && summary.contains("never ends"), "{summary}");
}

#[test]
fn each_limit_names_its_option() {
    let deep = format!("<l><e>{}{}</e></l>", "<n>".repeat(1100), "</n>".repeat(1100));
    refuse(&deep, ITEMS).says(&["1024", "--max-depth"]);
    Scratch::new().write("in.xml", deep).run(&["check", "in.xml", "--max-depth", "1102"]).succeeds();
    refuse("<l><e a='' b=''/><e c=''/></l>", &["-r", "e", "--max-columns", "2"]).says(&["--max-columns"]);
    refuse(format!("<l><e/><e>{}</e></l>", "<n/>".repeat(50)), &["-r", "e", "--max-record-size", "99"])
        .says(&["column 8", "--max-record-size"]);
    let laughs: String = (1..9)
        .map(|level| format!("<!ENTITY a{level} '{}'>", format!("&a{};", level - 1).repeat(10)))
        .collect();
    for seed in ["ha", "<h/>"] {
        refuse(format!("<!DOCTYPE l [<!ENTITY a0 '{seed}'>{laughs}]><l><e>&a8;</e></l>"), ITEMS)
            .says(&["--max-expansion"]);
    }
    refuse("<!DOCTYPE l [<!ENTITY a '&b;'><!ENTITY b '&a;'>]><l><e>&a;</e></l>", ITEMS)
        .says(&["refers to itself"]);
}

#[test]
fn an_earlier_output_is_never_harmed() {
    let scratch = Scratch::new();
    scratch
        .write("good.xml", "<l><e/><e/></l>")
        .write("bad.xml", "<l><e/><e>")
        .write("out.parquet", "earlier");
    scratch.run(&["convert", "good.xml", "-o", "out.parquet"]).says(&["exists", "--overwrite"]);
    for split in SPLITS {
        assert_eq!(
            scratch
                .run(&[&["convert", "bad.xml", "-o", "out.parquet", "--overwrite"], split].concat())
                .status,
            1
        );
    }
    assert_eq!(std::fs::read(scratch.path("out.parquet")).unwrap(), b"earlier");
    assert_eq!(scratch.names(), ["bad.xml", "good.xml", "out.parquet"]);
}

#[test]
fn an_output_that_is_an_input_is_refused() {
    let scratch = Scratch::new();
    scratch.write("in.parquet", "<l><e/><e/></l>");
    scratch.run(&["convert", "in.parquet", "-o", "./in.parquet", "--overwrite"]).says(&["also an input"]);
    scratch.run(&["check", "in.parquet", "--report", "in.parquet"]).says(&["also an input"]);
    scratch.run(&["check", "in.parquet"]).succeeds();
}

#[cfg(unix)]
#[test]
fn a_disk_that_fills_leaves_nothing() {
    let scratch = Scratch::new();
    scratch
        .write("in.xml", format!("<l>{}</l>", (0..9000).map(|n| format!("<e>a{n}</e>")).collect::<String>()));
    let script = "trap '' XFSZ; ulimit -f 8; exec \"$0\" convert in.xml --compression none";
    let mut shell = std::process::Command::new("sh");
    let output = shell
        .args(["-c", script, env!("CARGO_BIN_EXE_xml2parquet")])
        .current_dir(scratch.path("."))
        .output()
        .unwrap();
    assert_eq!((output.status.code(), scratch.names()), (Some(1), vec!["in.xml".to_owned()]));
    assert!(String::from_utf8_lossy(&output.stderr).contains("in.parquet"));
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_nothing() {
    let scratch = Scratch::new();
    let arguments =
        ["convert", "-", "-o", "out.parquet", "-r", "e", "--chunk-size", "1kB", "--row-group-size", "1kB"];
    let mut child = scratch.command(&arguments).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"<l>").unwrap();
    while scratch.names().is_empty() {
        pipe.write_all("<e>row</e>".repeat(1000).as_bytes()).unwrap();
    }
    assert!(
        std::process::Command::new("kill")
            .args(["-INT", &child.id().to_string()])
            .status()
            .unwrap()
            .success()
    );
    assert_eq!((child.wait().unwrap().code(), scratch.names()), (Some(130), vec![]));
}

#[test]
fn a_failed_run_replaces_earlier_rejects_only_with_its_own() {
    let scratch = Scratch::new();
    let run = |xml: &str| {
        let arguments = ["check", "in.xml", "--rejects", "bad.jsonl", "--max-errors", "0"];
        let status = scratch
            .write("bad.jsonl", "earlier")
            .write("in.xml", xml)
            .run(&[&arguments, SKIP].concat())
            .status;
        (status, std::fs::read_to_string(scratch.path("bad.jsonl")).unwrap())
    };
    assert_eq!(run("<l><other/></l>"), (1, "earlier".into()));
    assert_eq!(run("<l><e/></l>"), (0, String::new()));
    assert!(matches!(run("<l><e><a></e></l>"), (1, rejects) if rejects.contains("<a>")));
}

#[test]
fn a_bad_byte_just_before_a_cut_is_named() {
    let scratch = Scratch::new();
    scratch.write("in.xml", b"<d><r a='1' b='x\xB5'><v>1</v></r><r a='1'/></d>");
    for size in ["3", "1000"] {
        let skip = ["--on-error", "skip", "--overwrite", "--chunk-size", size];
        let outcome = scratch.run(&[&["convert", "in.xml", "-r", "r[@a='1']"][..], &skip].concat());
        outcome.succeeds().says(&["the byte 0xB5 is not valid UTF-8"]);
    }
}

#[test]
fn reports_and_rejects_replace_nothing_that_the_run_needs() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<l><e/><e/></l>").write("my.dtd", "").write("job.toml", "version = 1");
    scratch.write("my.xsd", "<schema xmlns='http://www.w3.org/2001/XMLSchema'><element name='l'/></schema>");
    let names = scratch.names();
    let run = |more: &[&str]| {
        let given = ["convert", "in.xml", "--job", "job.toml", "--dtd", "my.dtd", "--xsd", "my.xsd"];
        scratch.run(&[&given, SKIP, more].concat())
    };
    for flag in ["--report", "--rejects"] {
        for (output, path) in [
            ("o.parquet", "./o.parquet"),
            ("o.parquet", "job.toml"),
            ("o.parquet", "my.dtd"),
            ("o.parquet", "my.xsd"),
            ("out", "out"),
            ("out", "out/_xml2parquet.json"),
            ("out", "out/part-00000.parquet"),
        ] {
            assert_eq!(run(&["-o", output, flag, path]).says(&[path, "another name"]).status, 2);
        }
        for output in ["o.parquet", "out"] {
            assert_eq!(run(&["-o", output, flag, "nope/r.json"]).says(&["nope/r.json"]).status, 1);
        }
    }
    assert_eq!(run(&["--report", "r.json", "--rejects", "./r.json"]).says(&["over the report"]).status, 2);
    assert_eq!(scratch.names(), names);
    run(&["-o", "out", "--report", "out/_report.json", "--rejects", "out/_bad.jsonl"]).succeeds();
}

#[test]
fn reports_and_rejects_spare_the_files_that_inputs_name() {
    let scratch = Scratch::new();
    scratch.write("a.xml", "<!DOCTYPE l SYSTEM 'a.dtd'><l><e/><e/></l>").write("a.dtd", "<!ENTITY x 'y'>");
    scratch.write("b.xml", "<l><e/><e/></l>").write("list.csv", "p\nb.xml\n");
    let listed = ["list.csv", "--from-column", "p", "--column-holds", "path"];
    for flag in ["--report", "--rejects"] {
        for (input, named) in [(&["a.xml"][..], "a.dtd"), (&listed, "b.xml")] {
            let run = |path| scratch.run(&[&["check", flag, path], input, SKIP].concat());
            assert_eq!(run(named).says(&[named, "another name"]).status, 2);
            run("side.json").succeeds();
            run("side.json").succeeds();
        }
    }
}
