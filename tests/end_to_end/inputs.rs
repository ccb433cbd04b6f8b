//! Packed, piped and re-encoded inputs, from the command line.

use std::io::Read;

use crate::common::{Scratch, convert, refuse};
use serde_json::json;

fn gzip(text: &str) -> Vec<u8> {
    let mut packed = Vec::new();
    flate2::read::GzEncoder::new(text.as_bytes(), flate2::Compression::fast())
        .read_to_end(&mut packed)
        .unwrap();
    packed
}

#[test]
fn a_folder_is_read_in_natural_order_and_the_rest_is_listed() {
    let scratch = Scratch::new();
    scratch.write("in/p10.xml.gz", gzip("<d><r n='10'/></d>")).write("in/p2.xml", "<d><r n='2'/></d>");
    let (table, summary) = scratch.write("in/notes.txt", "").convert(&["in", "-r", "r"]);
    assert_eq!(table.rows, json!([{"n": 2}, {"n": 10}]));
    assert!(summary.contains("notes.txt"), "{summary}");
}

#[test]
fn a_compressed_pipe_is_read_again_after_a_late_change_of_type() {
    let scratch = Scratch::new();
    let packed = [gzip("<d><r n='1.50'/><r n"), gzip("='2.25'/><r n='none'/></d>")].concat();
    scratch.pipe(&packed, &["convert", "-", "-o", "out.parquet", "--chunk-size", "1"]).succeeds();
    assert_eq!(scratch.table("out.parquet").rows, json!([{"n": "1.50"}, {"n": "2.25"}, {"n": "none"}]));
}

#[test]
fn a_truncated_file_fails_or_keeps_the_rows_before_the_damage() {
    let packed = [gzip("<d><r n='1'/><r n='2'/>"), gzip("<r n='3'/></d>")[..11].to_vec()].concat();
    refuse(&packed, &["-r", "r"]).says(&["in.xml", "gzip", "truncated"]);
    assert_eq!(convert(&packed, &["-r", "r", "--on-error", "skip"]).rows, json!([{"n": 1}, {"n": 2}]));
}

#[test]
fn invalid_bytes_name_their_line_and_encoding() {
    let xml = b"<?xml version='1.0' encoding='Shift_JIS'?>\n<d><r>\x8C\xEA</r>\n<r>\x81 and more</r></d>";
    refuse(xml, &["-r", "r"]).says(&["line 3", "Shift_JIS", "--encoding"]);
    assert_eq!(convert(xml, &["-r", "r", "--on-error", "skip"]).rows, json!([{"_text": "語"}]));
}

#[test]
fn concatenated_documents_must_share_an_encoding() {
    let xml =
        "<?xml version='1.0' encoding='latin1'?><r>a</r>\n<?xml version='1.0' encoding='UTF-8'?><r>é</r>";
    for action in ["fail", "skip"] {
        refuse(xml, &["-r", "/r", "--on-error", action]).says(&["line 2", "UTF-8", "ISO-8859-1"]);
    }
    assert_eq!(
        convert(xml, &["-r", "/r", "--encoding", "utf-8"]).rows,
        json!([{"_text": "a"}, {"_text": "é"}])
    );
}

#[test]
fn a_given_dtd_is_decoded() {
    let scratch = Scratch::new();
    scratch
        .write("in.xml", "<d><r>&e;</r></d>")
        .write("e.dtd", b"<?xml encoding='latin1'?><!ENTITY e '\xE9'>");
    assert_eq!(scratch.convert(&["in.xml", "-r", "r", "--dtd", "e.dtd"]).0.rows, json!([{"_text": "é"}]));
}

#[test]
fn a_dry_run_lists_the_inputs_and_writes_nothing() {
    let scratch = Scratch::new();
    let outcome = scratch.write("p10.xml", "").write("p2.xml", "").run(&["convert", "p*.xml", "--dry-run"]);
    assert_eq!(outcome.succeeds().stdout, b"p2.xml\np10.xml\n");
    assert_eq!(scratch.names(), ["p10.xml", "p2.xml"]);
}

#[test]
fn a_dry_run_through_the_library_writes_nothing() {
    let (scratch, mut options) = (Scratch::new(), xml2parquet::Options::default());
    options.dry_run = true;
    let converter =
        xml2parquet::Converter::new([scratch.write("in.xml", "<d><r>1</r></d>").path("in.xml")], options);
    let report = converter.convert(scratch.path("out.parquet")).unwrap();
    assert!(report.inputs[0].name.ends_with("in.xml") && report.outputs.is_empty());
    assert_eq!(scratch.names(), ["in.xml"]);
}

#[test]
fn the_default_output_is_named_without_endings_or_secrets() {
    for (input, stem) in [
        ("old/feed.RSS.gzip", Some("feed")),
        ("wiki.xml-p1p9.bz2", Some("wiki.xml-p1p9")),
        ("http://me:hush@host:81/", Some("host:81")),
        ("http://host/a.xml#token=hush", Some("a")),
        ("http://host/a.xml?key=hu/sh", Some("a")),
        ("in/*.xml", None),
        ("-", None),
    ] {
        assert_eq!(xml2parquet::Input::from(input).stem().as_deref(), stem, "{input}");
    }
    let scratch = Scratch::new();
    scratch.write("feed.rss", "<d><r>1</r></d>").run(&["convert", "feed.rss"]).succeeds();
    assert_eq!(scratch.names(), ["feed.parquet", "feed.rss"]);
}

#[cfg(feature = "cloud")]
#[test]
fn odd_keys_in_a_listing_are_told_from_files_and_from_bad_credentials() {
    let list = |objects: &[(&str, u32)], url: &str| {
        let entry = |(key, size): &(&str, u32)| {
            format!(
                "<Contents><Key>{key}</Key><Size>{size}</Size><LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            )
        };
        let listing =
            format!("<ListBucketResult>{}</ListBucketResult>", objects.iter().map(entry).collect::<String>());
        let endpoint =
            crate::common::serve(move |target| target.contains("list-type").then(|| listing.clone()));
        let settings = [("AWS_ENDPOINT_URL", &*endpoint), ("AWS_SKIP_SIGNATURE", "true")];
        let output =
            Scratch::new().command(&["check", "--dry-run", url]).env_clear().envs(settings).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let objects = [("y=2024/m=01/a.xml", 9), ("y=2024/m=01/b.xml", 9), ("y=2024/m=01/empty.xml/", 0)];
    for url in ["s3://b/y=202?/m=01/*", "s3://b/y=2024/"] {
        assert_eq!(list(&objects, url), "s3://b/y=2024/m=01/a.xml\ns3://b/y=2024/m=01/b.xml\n");
    }
    let refusal = list(&[("in/a//b.xml", 9)], "s3://b/in/");
    assert!(refusal.contains("in/a//b.xml") && !refusal.contains("credentials"), "{refusal}");
}

#[test]
fn a_dtd_that_is_found_by_its_name_has_its_modules_and_a_missing_one_is_noted() {
    for id in ["https://example.org/dtd/v2.dtd?key=1", "C:\\dtds\\v2.dtd", "elsewhere%2Fv2.dtd"] {
        let scratch = Scratch::new();
        scratch.write("in.xml", format!("<!DOCTYPE d SYSTEM '{id}'><d><r a='1'/></d>"));
        let (_, summary) = scratch.convert(&["in.xml", "-r", "r"]);
        assert!(summary.contains("DTDs not found") && !summary.contains("key=1"), "{summary}");
        scratch.write("v2.dtd", "<!ENTITY % m SYSTEM 'ent/m.ent'>%m;<!ATTLIST r b CDATA '2'>");
        assert!(scratch.convert(&["in.xml", "-r", "r"]).1.contains("ent/m.ent"));
        scratch.write("ent/m.ent", "<!ATTLIST r c CDATA '3'>").write("m.ent", "<!ATTLIST r c CDATA '4'>");
        let (table, summary) = scratch.convert(&["in.xml", "-r", "r"]);
        table.is(json!([{"a": 1, "c": 3, "b": 2}]));
        assert!(!summary.contains("DTDs not found"), "{summary}");
    }
}

#[test]
fn a_missing_module_of_a_given_dtd_is_noted_without_a_prolog() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<d><r a='1'/></d>").write("s.dtd", "<!ENTITY % m SYSTEM 'gone.ent'>%m;");
    for record in ["r", "/d"] {
        assert!(scratch.convert(&["in.xml", "-r", record, "--dtd", "s.dtd"]).1.contains("gone.ent"));
    }
}

#[test]
fn a_file_that_is_named_twice_is_noted() {
    let scratch = Scratch::new();
    scratch.write("in/a.xml", "<d><r/></d>").write("in/b/a.xml", "<d><r/></d>");
    let (table, summary) = scratch.convert(&["in", "./in/a.xml", "-r", "r"]);
    assert_eq!(table.rows.as_array().unwrap().len(), 3);
    assert!(summary.contains("named more than once, and read each time: ./in/a.xml\n"), "{summary}");
}
