//! Dataset folders: parts, partitions, several tables and child tables.

use crate::common::lake::numbered;
use crate::common::{SPLITS, Scratch};
use parquet::file::metadata::ParquetMetaDataReader;
use serde_json::json;

/// A new schema for nearly every record.
const ERAS: &[&str] = &["--chunk-size", "1", "--row-group-size", "1B"];

/// Loads `xml` with every split, and gives the folder of the first. All must hold the same rows.
fn load(xml: &str, arguments: &[&str]) -> Scratch {
    let mut loads = SPLITS.into_iter().chain([ERAS]).map(|split| {
        let scratch = Scratch::new();
        scratch.write("in.xml", xml).load(&[&["in.xml"], arguments, split].concat()).succeeds();
        scratch
    });
    let first = loads.next().unwrap();
    loads.for_each(|other| assert_eq!(other.folders(), first.folders()));
    first
}

#[test]
fn parts_keep_to_their_size_and_order() {
    let scratch = Scratch::new();
    scratch.write(
        "in.xml",
        numbered(0..6000, |n| format!("<t>{:x}</t>", (n as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15))),
    );
    scratch.load(&["in.xml", "--max-file-size", "20kB"]).succeeds();
    let parts: Vec<_> = scratch.files().into_iter().filter(|name| name.ends_with(".parquet")).collect();
    assert!((3..12).contains(&parts.len()), "{parts:?}");
    assert!(parts.iter().all(|part| scratch.path("out").join(part).metadata().unwrap().len() <= 20_000));
    assert_eq!(scratch.numbers(), Vec::from_iter(0..6000));
}

#[test]
fn partition_values_are_escaped() {
    let xml = r#"<d><r n="1"/><r n="2" k="../a b=c"/><r n="3" k=""/><r n="4" k="NULL"/><r n="5" k="../a b=c"/></d>"#;
    assert_eq!(
        load(xml, &["--partition-by", "k"]).folders(),
        json!({
            "k=..%2Fa%20b%3Dc": [{"n": 2}, {"n": 5}],
            "k=%4EULL": [{"n": 4}],
            "k=__HIVE_DEFAULT_PARTITION__": [{"n": 1}, {"n": 3}],
        })
    );
}

#[test]
fn partitions_follow_a_late_change_of_their_column() {
    let xml = r#"<d><a n="1" k="7"/><a n="2" k="7"/><b n="3" k="7.00"/><a n="4" k="7.25"/></d>"#;
    assert_eq!(
        load(xml, &["--partition-by", "_element,k"]).folders(),
        json!({"element=a/k=7.00": [{"n": 1}, {"n": 2}], "element=a/k=7.25": [{"n": 4}], "element=b/k=7.00": [{"n": 3}]})
    );
}

#[cfg(unix)]
#[test]
fn a_thousand_scattered_partitions_need_few_open_files() {
    let scratch = Scratch::new();
    scratch.write("in.xml", numbered(0..3000, |n| format!("<k>{}</k>", n % 1000)));
    let script = r#"ulimit -n 100 && exec "$0" convert -q in.xml -o out --partition-by k --chunk-size 16kB --row-group-size 40kB"#;
    let mut shell = std::process::Command::new("sh");
    assert!(
        shell
            .args(["-c", script, env!("CARGO_BIN_EXE_xml2parquet")])
            .current_dir(scratch.path(""))
            .status()
            .unwrap()
            .success()
    );
    assert_eq!(scratch.files().len(), 1001);
    assert_eq!(scratch.folders()["k=7"], json!([{"n": 7}, {"n": 1007}, {"n": 2007}]));
}

/// Groups of some hundred rows.
const SMALL_GROUPS: &[&str] = &["--chunk-size", "8kB", "--row-group-size", "24kB"];

#[test]
fn scattered_rows_of_several_groups_share_row_groups() {
    let scratch = Scratch::new();
    scratch.write("in.xml", numbered(0..6000, |n| format!("<k>{}</k>", n % 150)));
    scratch.load(&[&["in.xml", "--partition-by", "k"], SMALL_GROUPS].concat()).succeeds();
    let part = std::fs::File::open(scratch.path("out/k=7/part-00000.parquet")).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&part).unwrap();
    // The last group may be too short to count as scattered.
    assert!(footer.num_row_groups() <= 2);
    assert_eq!(footer.file_metadata().num_rows(), 40);
}

#[test]
fn scattered_rows_are_the_same_however_they_are_grouped() {
    let content = |n: i64| {
        // One partition is far larger than the others, and for a while the only one.
        let key = if n % 3 == 0 || (2000..3000).contains(&n) { 0 } else { n % 140 };
        let inner = match n % 7 {
            0 => "<s xmlns:i='http://www.w3.org/2001/XMLSchema-instance' i:nil='true'/>".to_owned(),
            1 => format!("<s><t>é{n}</t><t>b</t></s>"),
            _ => String::new(),
        };
        format!("<k>{key}</k>{inner}{}", if n > 24_000 { "<late>1</late>" } else { "" })
    };
    let xml = numbered(0..27_000, content);
    for layout in [&["--partition-by", "k"][..], &["--partition-by", "k", "--normalize"]] {
        let [whole, grouped] = [&[][..], SMALL_GROUPS].map(|groups| {
            let scratch = Scratch::new();
            scratch.write("in.xml", &xml).load(&[&["in.xml"], layout, groups].concat()).succeeds();
            scratch.folders()
        });
        assert!(whole == grouped, "{layout:?}");
    }
}

#[test]
fn what_cannot_be_done_is_refused_and_leaves_nothing() {
    let scratch = Scratch::new();
    scratch.write("in.xml", format!("<d><r key='1'><m/><m/></r><r><long>{}</long></r></d>", "/".repeat(90)));
    for (arguments, status, words) in [
        (&["--partition-by", "Key"][..], 2, "did you mean key?"),
        (&["--partition-by", "m"], 2, "is a list"),
        (&["--partition-by", "long"], 1, "too long"),
        (&["--evolve"], 2, "--append"),
        (&["--roll-every", "1s"], 2, "pinned"),
        (&["--table", "../t=r"], 2, "cannot name"),
    ] {
        assert_eq!(scratch.load(&[&["in.xml"], arguments].concat()).says(&[words]).status, status);
    }
    for flags in [
        &["--normalize"][..],
        &["--append"],
        &["--table", "t=r"],
        &["--partition-by", "key"],
        &["--max-file-size", "1MB"],
    ] {
        assert_eq!(scratch.refuse(&[&["in.xml"], flags].concat()).says(&[flags[0], "folder"]).status, 2);
    }
    assert_eq!(scratch.names(), ["in.xml"]);
}

#[test]
fn overwriting_removes_only_our_files_and_only_on_success() {
    let scratch = Scratch::new();
    scratch
        .write("a.xml", numbered(0..2, |n| format!("<k>{n}</k>")))
        .write("b.xml", numbered(5..7, |_| String::new()));
    scratch.load(&["a.xml", "--partition-by", "k"]).succeeds();
    scratch.write("out/k=0/notes.txt", "mine").write("bad.xml", "<d><r/><r/><r></d>");
    let before = (scratch.files(), scratch.folders());
    assert_eq!(scratch.load(&["b.xml"]).says(&["--overwrite", "--append"]).status, 1);
    assert_eq!(scratch.load(&["bad.xml", "--overwrite"]).status, 1);
    assert_eq!((scratch.files(), scratch.folders()), before);
    scratch.load(&["b.xml", "--overwrite"]).succeeds();
    assert_eq!(scratch.files(), ["_xml2parquet.json", "k=0/notes.txt", "part-00000.parquet"]);
    assert!(!scratch.path("out/k=1").exists());
}

#[test]
fn a_file_that_is_not_ours_is_never_replaced() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<d><r/><r/></d>").write("out/part-00000.parquet", "theirs");
    for flags in [&[][..], &["--overwrite"], &["--append"]] {
        assert_eq!(scratch.load(&[&["in.xml"], flags].concat()).status, 1);
    }
    assert_eq!(scratch.files(), ["part-00000.parquet"]);
    assert_eq!(std::fs::read(scratch.path("out/part-00000.parquet")).unwrap(), b"theirs");
}

#[test]
fn tables_are_read_in_one_pass_each_with_its_own_options() {
    let xml = r#"<map><node id="1"/><way id="2"><nd>1</nd><nd>3</nd></way><node id="3"/></map>"#;
    let nodes = json!([{"id": 1}, {"id": 3}]);
    assert_eq!(
        load(xml, &["--table", "nodes=node", "--table", "ways=way", "--table", "nd=nd"]).folders(),
        json!({"nodes": nodes, "ways": [{"id": 2, "nd": [1, 3]}], "nd": [{"_text": 1}, {"_text": 3}]})
    );
    let job = "version = 1\n[table.nodes]\nrecord = 'node'\n[table.ways]\nrecord = 'way'\ncolumn = ['way=@id', 'size=count(nd)']";
    let scratch = Scratch::new();
    scratch.write("in.xml", xml).write("job.toml", job).load(&["in.xml", "--job", "job.toml"]).succeeds();
    assert_eq!(scratch.folders(), json!({"nodes": nodes, "ways": [{"way": 2, "size": 2}]}));
}

#[test]
fn each_root_gets_a_table_however_late_it_comes() {
    let scratch = Scratch::new();
    // The first file is larger than what is surveyed.
    scratch.write("in/1.xml", numbered(0..2000, |_| format!("<t>{}</t>", "x".repeat(100))));
    scratch.write("in/2.xml", "<users><row b='3'/><row b='4'/></users>");
    scratch.load(&["in"]).succeeds().says(&["/d/r | /users/row"]);
    assert_eq!(scratch.folders()["users"], json!([{"b": 3}, {"b": 4}]));
    scratch.write("in/3.xml", "<wiki><site/><page n='1'/><page n='2'/></wiki>");
    for flag in ["--append", "--overwrite"] {
        scratch.load(&["in", flag]).succeeds().says(&["/wiki/site"]);
        let folders = scratch.folders();
        assert_eq!(
            (&folders["wiki"], &folders["users"][1]),
            (&json!([{"n": 1}, {"n": 2}]), &json!({"b": 4}))
        );
        assert_eq!(folders["d"].as_array().unwrap().len(), 2000);
    }
}

#[test]
fn child_tables_have_the_same_keys_after_late_changes() {
    let xml = "<d><r><a><b>1</b><b>2</b></a></r><r/><r><s><t>x</t></s><a><b>3</b></a></r>\
               <r _id='own'><s><t>y</t><t>z</t></s><a/><a><b u='m'>4</b></a></r></d>";
    assert_eq!(
        load(xml, &["--normalize"]).folders(),
        json!({
            "r": [
                {"_id": 1, "_id_2": null, "s": null},
                {"_id": 2, "_id_2": null, "s": null},
                {"_id": 3, "_id_2": null, "s": true},
                {"_id": 4, "_id_2": "own", "s": true},
            ],
            "r_a": [
                {"_id": 1, "_parent_id": 1, "_index": 0},
                {"_id": 2, "_parent_id": 3, "_index": 0},
                {"_id": 3, "_parent_id": 4, "_index": 0},
                {"_id": 4, "_parent_id": 4, "_index": 1},
            ],
            "r_a_b": [
                {"_id": 1, "_parent_id": 1, "_index": 0, "u": null, "_text": 1},
                {"_id": 2, "_parent_id": 1, "_index": 1, "u": null, "_text": 2},
                {"_id": 3, "_parent_id": 2, "_index": 0, "u": null, "_text": 3},
                {"_id": 4, "_parent_id": 4, "_index": 0, "u": "m", "_text": 4},
            ],
            "r_s_t": [
                {"_id": 1, "_parent_id": 3, "_index": 0, "t": "x"},
                {"_id": 2, "_parent_id": 4, "_index": 0, "t": "y"},
                {"_id": 3, "_parent_id": 4, "_index": 1, "t": "z"},
            ],
        })
    );
}

/// Some children from a small alphabet, with text of every kind.
fn content(seed: &mut u64, depth: u32) -> String {
    let mut below = |bound: u64| {
        *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((*seed >> 33) % bound) as usize
    };
    let text = ["1", "2", "3", "", "2.50", "x", "2024-01-01T00:00:00+01:00"][below(7)];
    let names: Vec<_> =
        (0..if depth < 3 { below(4) } else { 0 }).map(|_| ["a", "b", "c", "e", "f"][below(5)]).collect();
    let text = if names.is_empty() || below(12) == 0 { text } else { "" };
    names
        .iter()
        .fold(text.to_owned(), |xml, name| format!("{xml}<{name}>{}</{name}>", content(seed, depth + 1)))
}

#[test]
fn random_records_give_the_same_tables_however_they_are_cut() {
    for mut seed in 0..8 {
        let records: String = (0..7).map(|n| format!("<r n='{n}'>{}</r>", content(&mut seed, 1))).collect();
        let tables = [&[][..], ERAS].map(|split| {
            let scratch = Scratch::new();
            scratch
                .write("in.xml", format!("<d>{records}</d>"))
                .load(&[&["in.xml", "--normalize"], split].concat())
                .succeeds();
            scratch.folders()
        });
        assert_eq!(tables[0], tables[1], "{records}");
    }
}

#[test]
fn a_table_that_the_limit_left_empty_is_not_called_unmatched() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<r><i>1</i><i>2</i><j>3</j></r>");
    let outcome = scratch.load(&["in.xml", "--table", "a=i", "--table", "b=j", "--limit", "2"]);
    outcome.succeeds().says(&["--limit stopped the read before any record of the table b"]);
}

#[test]
fn a_partition_column_is_named_once() {
    let scratch = Scratch::new();
    let refused =
        scratch.write("in.xml", "<d><r x='1' y='2'/></d>").load(&["in.xml", "--partition-by", "x,x"]);
    assert_eq!(refused.says(&["`x` twice"]).status, 2);
    assert_eq!(scratch.names(), ["in.xml"]);
}

#[test]
fn too_many_partitions_are_refused_however_the_rows_are_grouped() {
    let scratch = Scratch::new();
    scratch.write("in.xml", numbered(0..5, |n| format!("<v>{n}</v>")));
    for rows in ["1", "100"] {
        let load = |most| {
            scratch.load(&[
                "in.xml",
                "--partition-by",
                "n",
                "--row-group-size",
                rows,
                "--max-partitions",
                most,
            ])
        };
        assert_eq!(load("4").says(&["more than 4 partitions", "--max-partitions"]).status, 1);
        assert_eq!(scratch.names(), ["in.xml"]);
        load("5").succeeds();
        std::fs::remove_dir_all(scratch.path("out")).unwrap();
    }
}

#[test]
fn a_pinned_schema_leaves_the_names_of_folders_as_they_are() {
    for (option, folders) in [("--normalize", &["r", "r_m"][..]), ("--partition-by=_element", &["element=r"])]
    {
        let scratch = Scratch::new();
        scratch.write("in.xml", "<d><r><m>1</m><m>2</m></r></d>");
        let job = scratch.run(&["schema", "in.xml", "-r", "r"]).succeeds().stdout.clone();
        scratch.write("job.toml", job).load(&["in.xml", "--job", "job.toml", option]).succeeds();
        assert_eq!(Vec::from_iter(scratch.folders().as_object().unwrap().keys()), folders);
    }
}
