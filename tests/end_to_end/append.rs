//! Loads that add to a dataset: reruns, wider schemas, kills, two writers, and feeds.

use std::io::Write;
use std::path::Path;
use std::time::Instant;

use crate::common::Scratch;
use crate::common::lake::{eventually, numbered};
use serde_json::json;

fn plain(numbers: std::ops::Range<i64>) -> String {
    numbered(numbers, |_| String::new())
}

#[test]
fn loaded_inputs_are_passed_over_and_changed_ones_reported() {
    let scratch = Scratch::new();
    scratch.write("in/1.xml", plain(0..2)).load(&["in", "--append"]).succeeds();
    // A new copy of the same bytes, another spelling, and one file twice.
    scratch.write("in/1.xml", plain(0..2)).write("in/2.xml", plain(2..3));
    scratch.load(&["./in/../in", "in/2.xml", "--append"]).succeeds().says(&["already loaded", "1.xml"]);
    std::fs::rename(scratch.path("in"), scratch.path("done")).unwrap();
    scratch.load(&["done", "--append"]).succeeds();
    scratch.write("in/1.xml", plain(7..9)).write("in/3.xml", plain(3..5));
    assert_eq!(scratch.load(&["in", "--append"]).says(&["changed", "1.xml"]).status, 1);
    assert_eq!(scratch.numbers(), [0, 1, 2]);
    assert_eq!(scratch.files(), ["_xml2parquet.json", "part-00000.parquet", "part-00001.parquet"]);
}

#[test]
fn a_table_that_lacks_loaded_inputs_is_noted() {
    let scratch = Scratch::new();
    let (one, both) =
        (["in", "--append", "--table", "a=a"], ["in", "--append", "--table", "a=a", "--table", "b=b"]);
    scratch.write("in/1.xml", "<d><a/><b/></d>").load(&one).succeeds();
    scratch.write("in/2.xml", "<d><a/><b/></d>");
    for _ in 0..2 {
        scratch.load(&both).succeeds().says(&["the table b lacks", "--overwrite): in/1.xml\n"]);
    }
    assert!(!scratch.load(&one).succeeds().stderr.contains("lacks"));
}

#[test]
fn new_files_take_the_schema_and_layout_of_the_dataset() {
    let scratch = Scratch::new();
    scratch.write("1.xml", "<d><r k='a' s='x' e=''><m>1.5</m><m>2</m></r><r k='a'/></d>");
    scratch.write("2.xml", "<d><r k='b' s='7' e='8'><m>3</m></r></d>");
    scratch.load(&["1.xml", "--normalize", "--partition-by", "k"]).succeeds();
    assert_eq!(
        scratch.load(&["2.xml", "--append", "--partition-by", "s"]).says(&["--partition-by k"]).status,
        2
    );
    assert_eq!(
        scratch.load(&["2.xml", "--append", "--evolve", "--drop", "s"]).says(&["s is no longer"]).status,
        1
    );
    scratch.load(&["2.xml", "--append"]).succeeds();
    let folders = scratch.folders();
    assert_eq!(folders["r/k=b"], json!([{"_id": 3, "s": "7", "e": "8"}]));
    assert_eq!(folders["r_m"][2], json!({"_id": 3, "_parent_id": 3, "_index": 0, "m": 3.0}));
}

#[test]
fn evolving_gives_what_one_load_would() {
    let files = [
        "<d><r n='1' w='5'><a><b>1</b><b>2</b></a><p>plain</p></r><r n='2'><s>4</s></r></d>",
        "<d><r n='3' w='0.25' x='new'><a/><a><b>3</b></a><s u='m'>5</s><p>10<sup>6</sup></p></r><q n='4'/></d>",
    ];
    for layout in [&[][..], &["--normalize"], &["--normalize", "--partition-by", "_element"]] {
        let [stepwise, whole] = [(); 2].map(|()| Scratch::new());
        whole
            .write("1.xml", files[0])
            .write("2.xml", files[1])
            .load(&[&["1.xml", "2.xml"], layout].concat())
            .succeeds();
        stepwise
            .write("1.xml", files[0])
            .write("2.xml", files[1])
            .load(&[&["1.xml"], layout].concat())
            .succeeds();
        let before = stepwise.folders();
        let words = ["x is new", "w goes from int64", "a becomes a list", "s becomes a struct", "--evolve"];
        assert_eq!(stepwise.load(&["2.xml", "--append"]).says(&words).status, 1);
        assert_eq!(stepwise.folders(), before);
        stepwise.load(&["2.xml", "--append", "--evolve"]).succeeds();
        assert_eq!(stepwise.folders(), whole.folders());
    }
}

#[test]
fn what_cannot_be_converted_exactly_is_refused() {
    let scratch = Scratch::new();
    scratch.write("1.xml", "<d><r v='1.5e3'/><r v='2'/></d>").write("2.xml", "<d><r v='many'/></d>");
    scratch.write("3.xml", "<other><r/><r/></other>").load(&["1.xml"]).succeeds();
    assert_eq!(
        scratch
            .load(&["2.xml", "--append", "--evolve"])
            .says(&["v goes from double to string", "--overwrite"])
            .status,
        1
    );
    assert_eq!(
        scratch.load(&["3.xml", "--append", "--evolve"]).says(&["/other/*", "another folder"]).status,
        1
    );
    assert_eq!(scratch.folders(), json!({"": [{"v": 1500.0}, {"v": 2.0}]}));
}

#[test]
fn a_dataset_of_version_1_still_opens() {
    let scratch = Scratch::new();
    scratch.copy_from(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/dataset-v1"));
    scratch.write("new.xml", "<d><r k='a' price='7' note='new'><m>z</m></r></d>");
    scratch
        .load(&["old.xml", "new.xml", "--append", "--evolve"])
        .succeeds()
        .says(&["already loaded: old.xml"]);
    let folders = scratch.folders();
    assert_eq!(
        folders["r/k=a"],
        json!([{"_id": 1, "price": "1.50", "note": null}, {"_id": 3, "price": "7.00", "note": "new"}])
    );
    assert_eq!(folders["r_m"][2], json!({"_id": 3, "_parent_id": 3, "_index": 0, "m": "z"}));
}

#[test]
fn a_newer_or_damaged_manifest_is_refused() {
    let scratch = Scratch::new();
    scratch.write("in.xml", plain(0..2)).write("part-00000.parquet", "outside");
    let stray = r#"{"version": 1, "pending": {"remove": ["../part-00000.parquet"]}}"#;
    for (manifest, words) in
        [(r#"{"version": 2, "tables": 7}"#, "upgrade"), ("{", "damaged"), (stray, "no part")]
    {
        assert_eq!(
            scratch
                .write("out/_xml2parquet.json", manifest)
                .load(&["in.xml", "--append"])
                .says(&[words])
                .status,
            1
        );
    }
    assert!(scratch.path("part-00000.parquet").exists());
}

#[test]
fn a_load_killed_at_any_point_is_completed_by_its_rerun() {
    const KILLS: u32 = 24;
    let first = Scratch::new();
    let content = |n: i64| format!("<k>{}</k>{}", n % 5, "<m>1</m>".repeat(1 + n as usize / 40));
    first.write("in/0.xml", numbered(0..20, content));
    first.load(&["in", "--append", "--normalize", "--partition-by", "k"]).succeeds();
    (1..5).for_each(|file| {
        _ = first.write(&format!("in/{file}.xml"), numbered(20 * file..20 * file + 20, content))
    });
    let load = [
        "convert",
        "in",
        "-o",
        "out",
        "--append",
        "--evolve",
        "--chunk-size",
        "200",
        "--row-group-size",
        "500B",
    ];
    let prepared = || {
        let scratch = Scratch::new();
        scratch.copy_from(&first.path(""));
        // The copies count as the files that were loaded only if those have gone.
        let manifest = std::fs::read_to_string(scratch.path("out/_xml2parquet.json")).unwrap();
        scratch.write("out/_xml2parquet.json", manifest.replace(r#""id":""#, r#""id":"gone"#));
        scratch
    };
    let (whole, started) = (prepared(), Instant::now());
    whole.run(&load).succeeds();
    let (duration, mut numbers) = (started.elapsed(), whole.numbers());
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(0..100));
    let items = |scratch: &Scratch| {
        let mut folders = scratch.folders();
        folders["r_m"].as_array_mut().unwrap().sort_by_key(|row| row["_id"].as_i64());
        folders
    };
    for kill in 0..KILLS {
        let scratch = prepared();
        let manifest = || std::fs::read(scratch.path("out/_xml2parquet.json")).unwrap();
        let (before, mut child) = (manifest(), scratch.command(&load).spawn().unwrap());
        if kill % 3 == 0 {
            // The commit is brief, so it is watched for.
            while manifest() == before && child.try_wait().unwrap().is_none() {}
        } else {
            std::thread::sleep(duration * kill / KILLS);
        }
        child.kill().and_then(|()| child.wait()).unwrap();
        scratch.run(&load).succeeds();
        assert_eq!(items(&scratch), items(&whole), "kill {kill}");
        assert!(!scratch.path("out/.xml2parquet").exists());
    }
}

#[test]
fn a_second_writer_is_turned_away_and_finished_inputs_are_not_read_again() {
    let scratch = Scratch::new();
    scratch
        .write("1.xml", numbered(0..2, |_| "<v>1.5e3</v>".into()))
        .write("2.xml", numbered(2..3, |_| "<v>x</v>".into()));
    let options = ["--append", "-r", "r", "--chunk-size", "1", "--row-group-size", "1B"];
    // It waits for its standard input.
    let mut child =
        scratch.command(&[&["convert", "-o", "out", "1.xml", "-"], &options[..]].concat()).spawn().unwrap();
    eventually(|| scratch.path("out/.xml2parquet/checkpoint.json").exists());
    assert_eq!(scratch.load(&["2.xml", "--append"]).says(&["another run"]).status, 1);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(scratch.folders(), json!({}));
    scratch.load(&[&["1.xml", "2.xml"], &options[..]].concat()).succeeds().says(&["not read again", "1.xml"]);
    assert_eq!(
        scratch.folders()[""],
        json!([{"n": 0, "v": "1.5e3"}, {"n": 1, "v": "1.5e3"}, {"n": 2, "v": "x"}])
    );
}

fn feed(scratch: &Scratch, every: &str) -> std::process::Child {
    let job = scratch.write("sample.xml", plain(0..2)).run(&["schema", "sample.xml", "-r", "r"]);
    scratch.write("job.toml", &job.succeeds().stdout);
    scratch
        .command(&["convert", "-", "-o", "out", "--job", "job.toml", "--roll-every", every])
        .spawn()
        .unwrap()
}

#[test]
fn a_silent_feed_is_published_and_bad_data_loses_no_earlier_row() {
    let scratch = Scratch::new();
    let mut child = feed(&scratch, "50ms");
    let mut pipe = child.stdin.take().unwrap();
    for (text, rows) in [("<d><r n='0'/>", 1), ("<r n='1'/><r n=", 2), ("'2'></r>", 3)] {
        pipe.write_all(text.as_bytes()).unwrap();
        eventually(|| scratch.numbers() == Vec::from_iter(0..rows));
    }
    pipe.write_all(b"<r n='3'/><r n='four'/>").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert_eq!(scratch.numbers(), [0, 1, 2, 3]);
}

#[cfg(unix)]
#[test]
fn sigterm_publishes_what_a_feed_has_delivered() {
    let scratch = Scratch::new();
    let mut child = feed(&scratch, "1h");
    let mut pipe = child.stdin.take().unwrap();
    // A pipe holds less than the padding, so the records have been read once it is written.
    pipe.write_all(format!("<d><r n='0'/><r n='1'/><r n='2'{}", " ".repeat(2 << 20)).as_bytes()).unwrap();
    assert!(std::process::Command::new("kill").arg(child.id().to_string()).status().unwrap().success());
    assert!(child.wait().unwrap().success());
    assert_eq!(scratch.numbers(), [0, 1]);
}

#[test]
fn rejects_are_added_to_once_for_each_input() {
    let scratch = Scratch::new();
    let load = |more: &[&str]| {
        let skip = ["in", "--append", "--on-error", "skip", "--rejects", "bad.jsonl", "--type", "n=int8"];
        let status = scratch.load(&[&skip, more].concat()).status;
        (status, std::fs::read_to_string(scratch.path("bad.jsonl")).unwrap().lines().count())
    };
    scratch.write("in/1.xml", plain(126..129));
    assert_eq!([load(&[]), load(&[])], [(0, 1); 2]);
    scratch.write("in/2.xml", plain(127..130));
    assert_eq!([load(&["--max-errors", "1"]), load(&[])], [(1, 1), (0, 3)]);
}

#[test]
fn values_that_were_respelled_do_not_evolve_into_strings() {
    for (value, first, both) in [
        ("1,000", &[][..], &["--group-mark", ","][..]),
        ("1,000", &[], &["--group-mark", ",", "--flatten-lists", "--list", "v"]),
        ("007", &["--type", "v=int64"], &[]),
        ("01.02.2020", &["--type", "v=date(%d.%m.%Y)"], &[]),
    ] {
        let scratch = Scratch::new();
        scratch.write("1.xml", numbered(0..2, |_| format!("<v>{value}</v>")));
        scratch.write("2.xml", numbered(2..3, |_| "<v>n/a</v>".into()));
        scratch.load(&[&["1.xml"], first, both].concat()).succeeds();
        let outcome = scratch.load(&[&["2.xml", "--append", "--evolve"], both].concat());
        assert_eq!(outcome.says(&["to string", "--overwrite"]).status, 1);
    }
    let options = ["--group-mark", ",", "--row-group-size", "1B"];
    crate::common::convert("<r><i>1,000</i><i>2</i><i>n/a</i></r>", &options)
        .is(json!([{"_text": "1,000"}, {"_text": "2"}, {"_text": "n/a"}]));
}

#[test]
fn a_day_without_records_is_loaded_and_rows_count_on() {
    for record in [&[][..], &["-r", "r"]] {
        let scratch = Scratch::new();
        let load = || scratch.load(&[&["in", "--append", "--with", "row"], record].concat());
        scratch.write("in/1.xml", plain(0..2));
        load().succeeds();
        scratch.write("in/2.xml", "<d/>");
        load().succeeds().says(&["hold no records"]);
        scratch.write("in/3.xml", plain(2..3));
        load().succeeds().says(&["already loaded", "2.xml"]);
        assert_eq!(scratch.folders()[""][2], json!({"n": 2, "_row": 3}));
    }
}

#[test]
fn an_input_that_could_not_be_fetched_is_not_taken_for_loaded() {
    let scratch = Scratch::new();
    scratch.write("a.xml", plain(0..2)).write("in/a.csv", "path\na.xml\n").write("in/b.csv", "path\nb.xml\n");
    let skip = ["in", "--from-column", "path", "--column-holds", "path", "-r", "r", "--on-error", "skip"];
    let append = [&skip[..], &["--append"]].concat();
    scratch.load(&append).succeeds().says(&["left for a later --append", "b.csv"]);
    scratch.write("b.xml", plain(2..3)).load(&append).succeeds();
    assert_eq!(scratch.numbers(), [0, 1, 2]);

    scratch.write("c.xml", plain(3..4)).write("in/c.csv", "path\nc.xml\nd.xml\n");
    assert_eq!(scratch.load(&append).says(&["c.csv, row 2", "nothing was added"]).status, 1);
    scratch.write("d.xml", plain(4..5)).load(&append).succeeds();
    assert_eq!(scratch.numbers(), [0, 1, 2, 3, 4]);

    std::fs::remove_file(scratch.path("d.xml")).unwrap();
    scratch.load(&[&skip[..], &["--overwrite"]].concat()).succeeds();
    assert_eq!(scratch.load(&append).says(&["only a part", "c.csv"]).status, 1);
}

#[cfg(feature = "http")]
#[test]
fn a_url_that_was_not_found_is_loaded_once_it_is_there() {
    let (scratch, there) = (Scratch::new(), std::sync::Arc::new(std::sync::OnceLock::<String>::new()));
    let served = there.clone();
    let url = crate::common::serve(move |_| served.get().cloned()) + "/b.xml";
    let arguments = ["a.xml", &url, "--append", "--on-error", "skip"];
    scratch.write("a.xml", plain(0..2)).load(&arguments).succeeds().says(&["404"]);
    there.set(plain(2..4)).unwrap();
    scratch.load(&arguments).succeeds();
    assert_eq!(scratch.numbers(), [0, 1, 2, 3]);
}

#[test]
fn a_file_that_gave_no_rows_is_loaded_once_it_is_mended() {
    let scratch = Scratch::new();
    scratch.write("in/1.xml", plain(0..2)).write("in/2.xml", "<d><r n=");
    let load = || scratch.load(&["in", "-r", "r", "--append", "--on-error", "skip"]);
    load().succeeds();
    scratch.write("in/2.xml", plain(2..4));
    load().succeeds();
    load().succeeds();
    assert_eq!(scratch.numbers(), [0, 1, 2, 3]);
}

#[test]
fn an_exploded_key_that_was_required_becomes_nullable() {
    let scratch = Scratch::new();
    let load = |options: &[&str]| {
        scratch
            .load(&[&["in", "-r", "r", "--map", "t=@k,@v", "--explode", "t", "--append"], options].concat())
    };
    scratch.write("in/1.xml", "<d><r><t k='a' v='1'/></r></d>");
    load(&[]).succeeds();
    let manifest = std::fs::read_to_string(scratch.path("out/_xml2parquet.json")).unwrap();
    scratch.write("out/_xml2parquet.json", manifest.replace("nullable_key", "unknown"));
    scratch.write("in/2.xml", "<d><r><t k='b' v='2'/></r><r/></d>");
    load(&[]).says(&["t/key becomes nullable"]);
    load(&["--evolve"]).succeeds();
}

#[test]
fn a_later_load_need_not_have_the_items_or_the_keys_of_an_earlier() {
    for flag in ["--map", "--pivot"] {
        let scratch = Scratch::new();
        for (name, items) in [("1", "<t k='a' v='1'/><t k='b' v='2'/>"), ("2", ""), ("3", "<t k='b' v='3'/>")]
        {
            scratch.write(&format!("in/{name}.xml"), format!("<d><r n='{name}'>{items}</r></d>"));
            scratch.load(&["in", "--append", "-r", "r", flag, "t=@k,@v"]).succeeds();
        }
        let (at_once, _) = scratch.convert(&["in", "-r", "r", flag, "t=@k,@v"]);
        assert_eq!(scratch.folders()[""], at_once.rows, "{flag}");
    }
}

#[test]
fn a_kind_of_record_keeps_its_name_in_later_loads_and_pinned_jobs() {
    let scratch = Scratch::new();
    scratch.write("1.xml", "<d xmlns:g='g' xmlns:c='c'><g:a/><c:a/></d>");
    scratch.write("2.xml", "<d xmlns:g='g' xmlns:x='c'><x:a/><g:a/></d>");
    let job = scratch.run(&["schema", "1.xml", "-r", "/d/*"]).succeeds().stdout.clone();
    scratch.write("job.toml", job).load(&["1.xml", "-r", "/d/*"]).succeeds();
    scratch.load(&["2.xml", "-r", "/d/*", "--append"]).succeeds();
    let kinds = |rows: &serde_json::Value| {
        Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row["_element"].clone()))
    };
    assert_eq!(kinds(&scratch.folders()[""]), ["a", "c:a", "c:a", "a"]);
    assert_eq!(kinds(&scratch.convert(&["2.xml", "--job", "job.toml"]).0.rows), ["c:a", "a"]);
}

#[test]
fn a_flattened_field_that_comes_to_repeat_is_named_as_the_cause() {
    for flatten in ["--flatten", "--flatten-lists"] {
        let scratch = Scratch::new();
        scratch.write("1.xml", "<d><r><l><n>1</n></l></r></d>");
        scratch.write("2.xml", "<d><r><l><n>2</n></l><l><n>3</n></l></r></d>");
        scratch.load(&["1.xml", "-r", "r", flatten]).succeeds();
        scratch.load(&["2.xml", "-r", "r", flatten, "--append", "--evolve"]).says(&["l_n", "now repeats"]);
    }
}
