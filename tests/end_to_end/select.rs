//! Records and columns chosen by XPath. Each case runs at several chunk sizes, which lead to different plans.

use crate::common::{Scratch, convert, refuse};
use serde_json::{Value, json};

const PORT: &str = "<port code='KIV'><opened>2031-05-06</opened>\
    <quay no='1'><ship flag='FI'><name>Tern</name><tons>90</tons></ship>\
    <ship><name>Skua</name><tons>400</tons><!--late--></ship><keeper>Aino</keeper></quay>\
    <quay no='2'><keeper>Bo</keeper><ship flag='SE'><name>Gull</name><tons>250</tons></ship></quay>\
    <flags><flag id='SE'>Sweden</flag><flag id='FI'>Finland</flag></flags></port>";

/// The values of one column, for each record.
fn values(xml: &str, record: &str, column: &str) -> Value {
    let table = convert(xml, &["-r", record, "-c", &format!("x={column}")]);
    table.rows.as_array().unwrap().iter().map(|row| row["x"].clone()).collect()
}

#[test]
fn records_are_chosen_by_any_xpath() {
    for (record, names) in [
        ("/port/*/ship[@flag='*']", json!(["Tern", "Gull"])),
        ("/*[1]/quay[1]/ship[2]", json!(["Skua"])),
        ("ship[tons>100]", json!(["Skua", "Gull"])),
        ("//ship[last()]", json!(["Skua", "Gull"])),
        ("/port/quay[last()-1]/ship[position()<2]", json!(["Tern"])),
        ("(//ship)[last()]", json!(["Gull"])),
        ("quay[keeper='Aino']/ship", json!(["Tern", "Skua"])),
        ("//keeper/following-sibling::ship | //ship[tons=90]", json!(["Tern", "Gull"])),
        ("//*[local-name()='ship'][@flag=/port/flags/flag[1]/@id]", json!(["Gull"])),
        ("//tons[.=400]/..", json!(["Skua"])),
    ] {
        assert_eq!(values(PORT, record, "name"), names, "{record}");
    }
}

#[test]
fn attributes_and_text_can_be_records() {
    convert(PORT, &["-r", "//@no", "--add", "../keeper"])
        .is(json!([{"no": 1, "keeper": "Aino"}, {"no": 2, "keeper": "Bo"}]));
    convert(PORT, &["-r", "//keeper/text()"]).is(json!([{"_text": "Aino"}, {"_text": "Bo"}]));
}

#[test]
fn a_relative_record_takes_outermost_matches() {
    let xml = "<t><n v='1'><n v='5'><n v='6'/></n></n><n v='7'/></t>";
    assert_eq!(values(xml, "n[@v>2]", "@v"), json!([5, 7]));
    assert_eq!(values(xml, "//n[@v>2]", "@v"), json!([5, 6, 7]));
}

#[test]
fn columns_reach_outside_the_record() {
    for (column, expected) in [
        ("../@no", json!([1, 1, 2])),
        ("../keeper", json!(["Aino", "Aino", "Bo"])),
        ("/port/opened", json!(["2031-05-06", "2031-05-06", "2031-05-06"])),
        ("/port/quay/ship/name", json!(["Tern", "Skua", "Gull"])),
        ("preceding::name[1]", json!([null, "Tern", "Skua"])),
        ("count(preceding-sibling::ship)", json!([0, 1, 0])),
        ("tons div sum(../ship/tons) > 0.5", json!([false, true, true])),
        ("comment()", json!([null, "late", null])),
    ] {
        assert_eq!(values(PORT, "ship", column), expected, "{column}");
    }
}

#[test]
fn variables_and_tokens_look_values_up() {
    let columns = ["-c", "@flag", "-c", "a=//flag[@id=$flag]", "-c", "b=../../flags/flag[@id=@_flag-]"];
    convert(PORT, &[&["-r", "ship[tons<$most]", "--var", "most=300"], &columns[..]].concat()).is(
        json!([{"flag": "FI", "a": "Finland", "b": "Finland"}, {"flag": "SE", "a": "Sweden", "b": "Sweden"}]),
    );
    convert(PORT, &["-r", "quay[2]/ship", "--add", "name=//flag[@id=$flag]", "--with", "xpath"]).is(json!([
        {"flag": "SE", "name": "Gull", "tons": 250, "name_2": "Sweden", "_xpath": "/port[1]/quay[2]/ship[1]"}
    ]));
    let xml = "<!DOCTYPE t [<!ATTLIST k i ID #IMPLIED>]><t><r to='b a'/><k i='a'>1</k><k i='b'>2</k></t>";
    assert_eq!(values(xml, "r", "id(@to)"), json!([[1, 2]]));
}

#[test]
fn a_column_has_the_type_of_what_it_selects() {
    let xml = "<t><r><n u='m'>12</n><p>a<b>c</b></p><s k='1'><v>2</v></s></r><r><n>5</n></r></t>";
    let columns = ["n", "p", "s", "text=string(n)", "half=n div 4", "twice=n*2", "nan=number(p)", "n>9"];
    let arguments: Vec<_> = columns.iter().flat_map(|column| ["-c", column]).chain(["-r", "r"]).collect();
    let rows = json!([
        {"n": 12, "p": "ac", "s": {"k": 1, "v": 2}, "text": "12", "half": 3.0, "twice": 24, "nan": null, "n_2": true},
        {"n": 5, "p": null, "s": null, "text": "5", "half": 1.25, "twice": 10, "nan": null, "n_2": false},
    ]);
    convert(xml, &arguments).is(rows);
    // Plain paths alone take another way.
    convert(xml, &["-r", "r", "-c", "n", "-c", "p", "-c", "s/v", "-c", "n/@u"])
        .is(json!([{"n": 12, "p": "ac", "v": 2, "u": "m"}, {"n": 5, "p": null, "v": null, "u": null}]));
}

#[test]
fn a_late_child_turns_a_column_into_a_struct_with_its_attributes() {
    let xml = "<t><r><a k='1'/></r><r><a k='2'/></r><r><a><b>3</b></a></r></t>";
    convert(xml, &["-r", "r", "-c", "a", "--row-group-size", "1"])
        .is(json!([{"a": {"k": 1, "b": null}}, {"a": {"k": 2, "b": null}}, {"a": {"k": null, "b": 3}}]));
}

#[test]
fn names_match_by_the_documented_rules() {
    let xml = "<t xmlns='urn:t' xmlns:m='urn:m'><r><v>1</v><m:v>2</m:v><v xmlns='urn:o'>3</v></r></t>";
    for (column, expected) in
        [("v", json!([1, 3])), ("*:v", json!([1, 2, 3])), ("m:v", json!(2)), ("_:v", json!(1))]
    {
        assert_eq!(values(xml, "r", column), json!([expected]), "{column}");
    }
    convert(xml, &["-r", "r", "-n", "o=urn:o", "-c", "o:v"]).is(json!([{"v": 3}]));
}

#[test]
fn each_document_has_its_own_header() {
    let day = |on: u8| format!("<?xml version='1.0'?><day><e>1</e><e>2</e><on>{on}</on></day>");
    let scratch = Scratch::new();
    scratch.write("a.xml", day(7) + &day(8)).write("b.xml", day(9));
    let arguments = ["-r", "e[last()]", "-c", "/day/on"];
    scratch
        .convert(&[&["a.xml", "b.xml"], &arguments[..]].concat())
        .0
        .is(json!([{"on": 7}, {"on": 8}, {"on": 9}]));
    let piped = [&["convert", "-", "-o", "piped.parquet", "--chunk-size", "1"], &arguments[..]].concat();
    scratch.pipe(day(3).as_bytes(), &piped).succeeds();
    scratch.table("piped.parquet").is(json!([{"on": 3}]));
}

#[test]
fn the_siblings_of_a_bad_record_keep_their_ancestors_columns() {
    let page = |n: usize, second: &str| format!("<p><g><r>{n}</r>{second}</g><h>{n}</h></p>");
    let xml = [
        "<t>",
        &page(1, "<r>0</r>"),
        &page(2, "<r><x></r>"),
        &page(3, "<r>x</r>"),
        "<p><h>4</h><g><r>4</r><r",
    ];
    let scratch = Scratch::new();
    scratch.write("in.xml", xml.concat());
    for column in ["h=../../h", "h=ancestor::p/h", "h=ancestor::g/../h"] {
        let options = ["--add", "n=count(../r)", "--type", "_text=int32", "--on-error", "skip"];
        let (table, _) = scratch.convert(&[&["in.xml", "-r", "r", "--add", column], &options[..]].concat());
        let rows = [(1, 1, 2), (0, 1, 2), (2, 2, 1), (3, 3, 2), (4, 4, 1)];
        table.is(rows.iter().map(|(text, h, n)| json!({"_text": text, "h": h, "n": n})).collect());
    }
    // A path that leaves the root's child must see the other children.
    let options = ["-r", "r", "-c", "n=count(../../../p)", "--on-error", "skip", "--limit", "1"];
    convert("<t><p><g><r><x></r><r/></g></p><p/></t>", &options).is(json!([{"n": 2}]));
}

#[test]
fn a_record_from_an_entity_can_be_a_misfit() {
    let xml = "<!DOCTYPE t [<!ENTITY m '<r><c>x</c></r>'>]><t><r><c>1</c></r><g> &m;</g><r><c>2</c></r></t>";
    for record in ["r", "//r", "r[c]"] {
        refuse(xml, &["-r", record, "--type", "c=int32"]).says(&["`x`"]);
        convert(xml, &["-r", record, "--type", "c=int32", "--on-error", "skip"])
            .is(json!([{"c": 1}, {"c": 2}]));
    }
}

#[test]
fn ordering_by_a_date_is_explained() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<t><r d='2024-05-01'/></t>");
    scratch.refuse(&["in.xml", "-r", "r[@d>'2024-01-01']"]).says(&["only numbers"]);
    let (_, summary) =
        scratch.convert(&["in.xml", "-r", "r", "--var", "s=2024-01-01", "--add", "late=@d>$s"]);
    assert!(summary.contains("only numbers"), "{summary}");
    let (_, summary) =
        scratch.convert(&["in.xml", "-r", "r[translate(substring(@d,1,10),'-','')>'20240131']"]);
    assert!(!summary.contains("only numbers"), "{summary}");
}

#[test]
fn skipping_and_limits_concern_single_records() {
    let xml = "<t><g><r>1</r><r><x></r><r>3</r><h>a</h></g></t>";
    convert(xml, &["-r", "g/r", "--add", "../h", "--on-error", "skip"])
        .is(json!([{"_text": 1, "h": "a"}, {"_text": 3, "h": "a"}]));
    convert(xml, &["-r", "g/r[.>0][last()]", "--on-error", "skip"]).is(json!([{"_text": 3}]));
    convert(PORT, &["-r", "quay/ship", "-c", "../keeper", "--limit", "1"]).is(json!([{"keeper": "Aino"}]));
}

#[test]
fn siblings_share_what_comes_from_their_ancestors_alone() {
    let xml = "<t><g n='1'><h><i>a</i></h><r/><r/><x/><r/></g><g n='2'><r/><r/></g><r/></t>";
    let row =
        |n: u8, h: serde_json::Value, before: u8| json!({"_text": "", "n": n, "h": h, "before": before});
    let shared = ["-r", "g/r", "--add", "../@n", "--add", "../h", "--add"];
    let (h, none) = (json!({"i": "a"}), json!(null));
    convert(xml, &[&shared[..], &["before=count(../preceding-sibling::g)"]].concat()).is(json!([
        row(1, h.clone(), 0),
        row(1, h.clone(), 0),
        row(1, h.clone(), 0),
        row(2, none.clone(), 1),
        row(2, none.clone(), 1)
    ]));
    convert(xml, &[&shared[..], &["before=count(preceding-sibling::r)"]].concat()).is(json!([
        row(1, h.clone(), 0),
        row(1, h.clone(), 1),
        row(1, h, 2),
        row(2, none.clone(), 0),
        row(2, none, 1)
    ]));
}

#[test]
fn lists_become_maps_and_structs() {
    let xml = "<t><r><ps><p k='a'>1</p><p k='b'>2</p></ps></r><r/><r><ps><p k='b'>3</p></ps></r></t>";
    convert(xml, &["-r", "r", "--pivot", "ps/p=concat('k_', @k),. * 2"]).is(
        json!([{"ps": {"p": {"k_a": 2, "k_b": 4}}}, {"ps": null}, {"ps": {"p": {"k_a": null, "k_b": 6}}}]),
    );
    let entry = |key: &str, value: u8| json!({"key": key, "value": value});
    convert(xml, &["-r", "r", "-c", "m=ps/p", "--map", "m=@k,.", "--row-group-size", "1"])
        .is(json!([{"m": [entry("a", 1), entry("b", 2)]}, {"m": []}, {"m": [entry("b", 3)]}]));
    convert("<t><r><p k='a'>1</p><p k='a'>2</p></r></t>", &["-r", "r", "--map", "p=@k,."])
        .is(json!([{"p": [{"key": "a", "value": [1, 2]}]}]));
}

/// Plain paths are taken from the shredded columns, and a predicate that always holds has them evaluated.
#[test]
fn plain_paths_give_what_evaluating_them_gives() {
    let items = [
        "<p k='a'><v>1</v></p>",
        "<p k='b'><v u='m'>2</v><v>3</v></p>",
        "<p><v>x<i>y</i></v></p>",
        "<p k='c'/>",
        "<p k='a'><v xmlns:n='http://www.w3.org/2001/XMLSchema-instance' n:nil='true'/></p>",
        "<p k='d'><v><w>4</w></v></p>",
        "<p k='b'><v xmlns='urn:other'>5</v></p>",
    ];
    let mut state = 7usize;
    for kinds in 1..=items.len() {
        let mut draw = |below: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % below
        };
        let list =
            |_| format!("<r><l>{}</l></r>", (0..draw(24)).map(|_| items[draw(kinds)]).collect::<String>());
        let xml = format!("<t>{}</t>", (0..12).map(list).collect::<String>());
        for (flag, given) in [
            ("--map", "l/p=@k,v"),
            ("--map", "l/p=v,@k"),
            ("--pivot", "l/p=@k,v"),
            ("--pivot", "l/p=@k,."),
            ("--add", "x=l/p/v"),
            ("-c", "x=l/p/v"),
            ("--add", "x=concat(count(l/p),l/p/@k,l/p/v)"),
            ("-c", "x=2*(l/p/v)"),
        ] {
            let path = given.trim_end_matches(')');
            let evaluated = format!("{path}/self::node()[not(lang('x'))]{}", &given[path.len()..]);
            let [plain, evaluated] =
                [given, &evaluated].map(|given| convert(&xml, &["-r", "r", flag, given]).rows);
            assert_eq!(plain.to_string(), evaluated.to_string(), "{flag} {given} on {xml}");
        }
    }
}

#[test]
fn a_pinned_schema_gives_the_same_columns() {
    let scratch = Scratch::new();
    scratch.write("in.xml", PORT);
    for arguments in [
        &["-r", "ship", "-c", "name", "-c", "../@no", "-c", "big=tons>100"][..],
        &["-r", "//keeper", "--add", "../@no", "--add", "../../flags/flag"],
        &["-r", "flags", "--map", "flag=@id,."],
        &["-r", "flags", "--pivot", "flag=@id,."],
    ] {
        let inferred = scratch.convert(&[&["in.xml"], arguments].concat()).0;
        scratch
            .write("job.toml", &scratch.run(&[&["schema", "in.xml"], arguments].concat()).succeeds().stdout);
        scratch.convert(&["in.xml", "--job", "job.toml"]).0.is(inferred.rows);
    }
}

#[test]
fn pinned_batches_survive_what_only_the_data_shows() {
    let groups: String = (0..40).map(|n| format!("<r><a>{n}</a></r>")).collect();
    let xml = format!("<t xmlns:m='urn:m'><g>{groups}<r><m:a>x</m:a></r><h>1</h></g></t>");
    let scratch = Scratch::new();
    scratch.write("in.xml", xml);
    // A name turns up in a second namespace; a unit turns out to be too large to hold.
    for column in ["a", "../h"] {
        let job = scratch.run(&["schema", "in.xml", "-r", "/t/g/r", "-c", column]).succeeds().stdout.clone();
        scratch.write("job.toml", job);
        let mut options = xml2parquet::Options::default();
        (options.job, options.chunk_size) = (Some(scratch.path("job.toml")), Some(xml2parquet::Size(16)));
        let batches = xml2parquet::Converter::new([scratch.path("in.xml")], options).batches().unwrap();
        assert_eq!(batches.map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 41);
    }
}

#[test]
fn mistakes_are_explained() {
    let (table, summary) =
        Scratch::new().write("in.xml", PORT).convert(&["in.xml", "-r", "quay", "-c", "keper"]);
    table.is(json!([{"keper": null}, {"keper": null}]));
    assert!(summary.contains("match nothing: keper"), "{summary}");
    for (arguments, words) in [
        (&["-r", "ship", "-c", "name["][..], "name["),
        (&["-r", "ship", "-c", "name", "-c", "x=$nmae"], "did you mean $name"),
        (&["-r", "count(ship)"], "must select nodes"),
        (&["-r", "ship", "--map", "name=@k"], "FIELD=KEY,VALUE"),
    ] {
        assert_eq!(refuse(PORT, arguments).says(&[words]).status, 2);
    }
}

#[test]
fn maps_and_pivots_that_give_nothing_get_a_note() {
    for (text, option, words) in [
        ("", ["--map", "f=@k,@val"], "f (no item has the value `@val`)"),
        ("", ["--pivot", "f=@k,@val"], "f (no item has the value `@val`)"),
        ("", ["--map", "f=@key,."], "f (no item has the key `@key`)"),
        ("", ["--pivot", "f=@key,."], "f (no item has the key `@key`)"),
        ("prose", ["--pivot", "f=@k,."], "f (prose has no fields"),
    ] {
        let scratch = Scratch::new();
        scratch.write("in.xml", format!("<r><i>{text}<f k='a' v='1'>2</f></i></r>"));
        let (_, summary) = scratch.convert(&[&["in.xml", "-r", "i"][..], &option].concat());
        assert!(summary.contains(words), "{summary}");
    }
    let options = ["-r", "i", "--add", "f=f", "--pivot", "f=@k,."];
    assert_eq!(convert("<r><i>prose<f k='a'>2</f></i></r>", &options).rows[0]["f"], json!({"a": 2}));
}

/// Positions and plain paths are answered without a tree, unless a predicate asks for more.
#[test]
fn predicates_give_what_evaluating_them_on_a_tree_gives() {
    let items = [
        "<r n='1'><a>x1</a></r>",
        "<r><b>2</b><a>yx</a><a>x</a></r>",
        "<r n='3'><b>0.5</b><b>4</b></r>",
        "<s/>",
        "<r/>",
        "<r><a>y<i>x</i></a></r>",
        "</g><g k='2'>",
        "&e;",
        "<r><c><r n='4'/><r n='5'><a>x</a></r></c></r>",
    ];
    let mut state = 11usize;
    for kinds in [5, 9] {
        let mut draw = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            items[(state >> 33) % kinds]
        };
        let content: String = (0..40).map(|_| draw()).collect();
        let xml = format!("<!DOCTYPE t [<!ENTITY e \"<r n='6'/><r/>\">]><t><g k='1'>{content}</g></t>");
        for predicate in [
            "position()<last()",
            "position() mod 3!=2",
            "last()-1",
            "starts-with(a,'x') or count(b)>1",
            "not(contains(concat(@n,a),'1x'))",
            "b*2=string-length(a)+1",
        ] {
            let test = predicate.replace("last()-1", "position()=last()-1");
            for (path, more) in
                [("r", &["--with", "xpath"][..]), ("/t/g/r", &["--add", "../@k"]), ("//r", &[])]
            {
                let [quick, evaluated] =
                    [format!("{path}[{predicate}]"), format!("{path}[({test}) and not(lang('x'))]")].map(
                        |record| convert(&xml, &[&["-r", &record, "--allow-empty"], more].concat()).rows,
                    );
                assert_eq!(quick.to_string(), evaluated.to_string(), "{path}[{predicate}] on {xml}");
            }
        }
    }
}

#[test]
fn xpaths_count_skipped_siblings_and_need_only_the_start_of_a_file() {
    let paths = |xml: &str, more: &[&str]| -> Value {
        let table = convert(xml, &[&["-r", "r", "--with", "xpath"], more].concat());
        table.rows.as_array().unwrap().iter().map(|row| row["_xpath"].clone()).collect()
    };
    assert_eq!(
        paths("<t><g/><g><r/><r><x></r><s/><r/></g><r/></t><t><r/></t>", &["--on-error", "skip"]),
        json!(["/t[1]/g[2]/r[1]", "/t[1]/g[2]/r[3]", "/t[1]/r[1]", "/t[1]/r[1]"])
    );
    assert_eq!(paths("<t><r/><r/><r></t>", &["--limit", "2"]), json!(["/t[1]/r[1]", "/t[1]/r[2]"]));
}

#[test]
fn an_id_may_have_spaces_around_it() {
    assert_eq!(values("<t><k xml:id=' a '>1</k><r/></t>", "r", "id('a')"), json!([1]));
}

#[test]
fn the_namespaces_in_the_footer_do_not_depend_on_the_plan() {
    let xml = format!("<t xmlns:p='urn:p'><r xmlns:p='urn:o'/>{}</t>", "<r/>".repeat(9));
    let table = convert(xml, &["-r", "r[position()<last()]"]);
    assert_eq!(table.schema.metadata()["xml2parquet.namespaces"], r#"{"p":"urn:p"}"#);
}

#[test]
fn a_fault_is_placed_exactly_though_its_document_was_one_unit() {
    let xml = "<!DOCTYPE t [<!ENTITY e '<r/>'>]><t>&e;<r/>\n<r/>\n<r><x></r></t>";
    refuse(xml, &["-r", "r[last()]"]).says(&["line 3", "expected </x>"]);
}

#[test]
fn nested_records_are_found_however_the_path_is_written() {
    for record in ["/descendant::a", "//a/.", "//a[1=1]"] {
        assert_eq!(values("<d><a i='1'><a i='2'/></a></d>", record, "@i"), json!([1, 2]), "{record}");
    }
}

#[test]
fn a_prefix_means_its_last_binding_in_its_own_table() {
    let xml = "<d xmlns='u' xmlns:q='v'><r>1</r><q:r>2</q:r></d>";
    convert(xml, &["-n", "p=u", "-n", "p=v", "-r", "p:r", "-c", "x=."]).is(json!([{"x": 2}]));
    convert(xml, &["-n", "_=v", "-r", "_:r", "-c", "x=."]).is(json!([{"x": 2}]));
    let table = |name, uri| format!("[table.{name}]\nrecord='p:r'\nnamespace=['p={uri}']\ncolumn=['x=.']\n");
    let scratch = Scratch::new();
    scratch
        .write("in.xml", xml)
        .write("job.toml", format!("version=1\n{}{}", table("a", "u"), table("b", "v")));
    scratch.run(&["convert", "in.xml", "--job", "job.toml", "-o", "out"]).succeeds();
    for (name, value) in [("a", 1), ("b", 2)] {
        scratch.table(&format!("out/{name}/part-00000.parquet")).is(json!([{"x": value}]));
    }
}

#[test]
fn a_large_whole_number_is_exact() {
    assert_eq!(values("<d><r n='1073741824'/></d>", "r", "@n*@n"), json!([1_i64 << 60]));
}

#[test]
fn a_chosen_attribute_stays_a_column() {
    convert("<d><r a='1'><b k='2'/></r></d>", &["-r", "r", "-c", "id=@a", "--attributes", "map"])
        .is(json!([{"id": 1}]));
}

#[test]
fn the_white_space_between_records_is_part_of_their_parent() {
    let xml = "<r><i>a</i> <i>b</i>\n<i>c</i></r>";
    convert(xml, &["-r", "i[.='a']", "-c", "s=string(/r)", "-c", "n=count(/r/text())", "--on-error", "skip"])
        .is(json!([{"s": "a b\nc", "n": 2}]));
}

#[test]
fn records_in_small_parents_are_chosen_by_attributes_and_positions() {
    let xml = format!(
        "<t>{}</t>",
        "<g><r n='1'/><r k='' n='2'/><s/><r k='' n='3'/></g><g><r n='4'/></g>".repeat(2)
    );
    for (record, numbers) in [
        ("r[@k]", json!([2, 3, 2, 3])),
        ("g/r[1]", json!([1, 4, 1, 4])),
        ("r[@k][2]", json!([3, 3])),
        ("g/*[@n>2]", json!([3, 4, 3, 4])),
        ("r[last()]", json!([3, 4, 3, 4])),
    ] {
        assert_eq!(values(&xml, record, "@n"), numbers, "{record}");
    }
    let (_, summary) = Scratch::new().write("in.xml", &xml).convert(&["in.xml", "-r", "r[@k]"]);
    assert!(summary.contains("4 of 8 /t/g/r"), "{summary}");
}

#[test]
fn tables_of_deep_records_share_their_parents() {
    let scratch = Scratch::new();
    scratch
        .write("in.xml", format!("<t>{}</t>", "<g><a n='1'/><a n='2'/><b n='3'/><a n='4'/></g>".repeat(2)));
    scratch
        .run(&["convert", "in.xml", "--table", "a=a", "--table", "b=g/b", "--table", "g=g", "-o", "out"])
        .succeeds();
    let (one, two, three, four) = (json!({"n": 1}), json!({"n": 2}), json!({"n": 3}), json!({"n": 4}));
    scratch.table("out/a/part-00000.parquet").is(json!([one, two, four, one, two, four]));
    scratch.table("out/b/part-00000.parquet").is(json!([three, three]));
    let whole = json!({"a": [one, two, four], "b": three});
    scratch.table("out/g/part-00000.parquet").is(json!([whole, whole]));
}

#[test]
fn tables_share_a_limit_in_document_order() {
    let scratch = Scratch::new();
    scratch
        .write("in.xml", "<d><r><a>1</a><b>2</b><a>0</a><a>3</a></r><r><b>4</b><a>5</a></r><r></broken></d>");
    for size in ["1", "20", "1000"] {
        let tables = ["--table", "a=a[.>0]", "--table", "b=b", "--limit", "4", "--chunk-size", size];
        scratch.run(&[&["convert", "in.xml", "-o", size], &tables[..]].concat()).succeeds();
        scratch.table(&format!("{size}/a/part-00000.parquet")).is(json!([{"_text": 1}, {"_text": 3}]));
        scratch.table(&format!("{size}/b/part-00000.parquet")).is(json!([{"_text": 2}, {"_text": 4}]));
    }
}

#[test]
fn a_limit_may_fall_between_the_tables_of_one_record() {
    let scratch = Scratch::new();
    scratch.write("in.xml", "<d><r>1</r><r>2</r><r>3</r></d>");
    scratch
        .run(&["convert", "in.xml", "--table", "a=r", "--table", "b=r", "--limit", "3", "-o", "out"])
        .succeeds();
    scratch.table("out/a/part-00000.parquet").is(json!([{"_text": 1}, {"_text": 2}]));
    scratch.table("out/b/part-00000.parquet").is(json!([{"_text": 1}]));
}
