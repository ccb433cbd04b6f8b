//! `inspect`, `preview`, help, completions and the manual.

use std::io::Write;

use crate::common::{Outcome, SPLITS, Scratch};
use serde_json::{Value, json};

const SHOP: &str = "<shop><about>lamps</about>
<item id='1'><qty>3</qty><name>Arc</name><part n='1'/><part n='2'/></item>
<item id='2'><qty>4</qty><name>電気スタンド\u{9b}31m</name></item>
<item id='3'>
  <name>few</name>
  <qty>few</qty></item>
<item id='4'><qty>none</qty></item></shop>";

fn run(arguments: &[&str]) -> Outcome {
    Scratch::new().write("shop.xml", SHOP).run(arguments)
}

fn printed(arguments: &[&str]) -> String {
    String::from_utf8(run(arguments).succeeds().stdout.clone()).unwrap()
}

#[test]
fn inspect_describes_the_paths_alike_for_any_split() {
    let [first, others @ ..] =
        SPLITS.map(|split| printed(&[&["inspect", "shop.xml", "--json"], split].concat()));
    others.iter().for_each(|other| assert_eq!(*other, first));
    let found: Value = serde_json::from_str(&first).unwrap();
    assert_eq!((&found["record"], &found["rows"]), (&json!("/shop/item"), &json!(4)));
    let [id, qty, name, part] = &found["fields"].as_array().unwrap()[..] else { panic!("{first}") };
    assert_eq!(
        (&id["path"], &id["type"], &id["samples"]),
        (&json!("@id"), &json!("int64"), &json!(["1", "2", "3"]))
    );
    assert_eq!(
        qty["string_because"],
        json!({"value": "few", "file": "shop.xml", "line": 6, "otherwise": "int64"})
    );
    assert_eq!((&name["count"], &name["string_because"]), (&json!(3), &Value::Null));
    assert_eq!((&part["list"], &part["fields"][0]["path"]), (&json!(true), &json!("part/@n")));
    assert_eq!(found["candidates"][1], json!({"path": "/shop/item/part", "count": 2, "chosen": false}));
}

#[test]
fn inspect_draws_a_tree() {
    let tree = printed(&["inspect", "shop.xml"]);
    for part in ["/shop/item  4 records", "└ @n", "int64 but for \"few\" in shop.xml, line 6", "/shop/about"]
    {
        assert!(tree.contains(part), "{tree}");
    }
}

#[test]
fn users_text_cannot_steer_the_terminal() {
    for arguments in [&["inspect"][..], &["inspect", "--json"], &["preview"], &["preview", "--json"]] {
        let text = printed(&[arguments, &["shop.xml"]].concat());
        assert!(text.contains("31m") && !text.contains('\u{9b}'), "{text}");
    }
}

#[test]
fn preview_takes_the_options_of_convert() {
    let outcome = run(&["preview", "shop.xml", "--json", "--limit", "2", "--keep", "id,qty"]);
    assert_eq!(
        outcome.succeeds().says(&["only the start"]).stdout,
        b"{\"id\":1,\"qty\":3}\n{\"id\":2,\"qty\":4}\n"
    );
    let table = printed(&["preview", "shop.xml", "--keep", "id,part"]);
    assert_eq!(table.lines().nth(3), Some("1      1  [{n: 1}, {n: 2}]"), "{table}");
    run(&["preview", "shop.xml"]).says(&["the whole input"]);
}

#[test]
fn preview_ends_on_an_endless_pipe() {
    let scratch = Scratch::new();
    let mut child = scratch.command(&["preview", "-", "--json"]).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(b"<feed>").unwrap();
    while pipe.write_all("<tick n='1'/>".repeat(100).as_bytes()).is_ok() {}
    assert_eq!(child.wait_with_output().unwrap().stdout, "{\"n\":1}\n".repeat(10).as_bytes());
}

#[test]
fn preview_does_not_wait_for_a_slow_feed_to_fill_a_chunk() {
    let scratch = Scratch::new();
    let mut child = scratch.command(&["preview", "-", "--json", "--limit", "2"]).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(format!("<feed>{}", "<tick n='1'/>\n".repeat(100)).as_bytes()).unwrap();
    assert_eq!(child.wait_with_output().unwrap().stdout, "{\"n\":1}\n".repeat(2).as_bytes());
}

#[test]
fn a_closed_pipe_is_success() {
    for command in ["inspect", "preview", "schema"] {
        let scratch = Scratch::new();
        let mut child = scratch.command(&[command, "-"]).spawn().unwrap();
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(SHOP.as_bytes()).unwrap();
        assert!(child.wait().unwrap().success(), "{command}");
    }
}

#[test]
fn short_help_offers_what_a_command_uses() {
    let (convert, inspect) = (printed(&["convert", "-h"]), printed(&["inspect", "--help"]));
    assert!(
        convert.contains("Examples:") && convert.contains("Shape:") && convert.lines().count() < 70,
        "{convert}"
    );
    assert!(inspect.contains("--record") && !inspect.contains("--compression"), "{inspect}");
}

#[test]
fn completions_and_the_manual_are_generated() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(printed(&["completions", shell]).contains("flatten-lists"), "{shell}");
    }
    assert!(printed(&["man"]).contains(".TH xml2parquet"));
    assert!(printed(&["man", "convert"]).contains("decimal\\-mark"));
}

#[test]
fn preview_shows_nanosecond_types_and_nested_nulls() {
    let scratch = Scratch::new();
    scratch.write(
        "in.jsonl",
        r#"{"o": {"n": null}, "body": "<r a='2024-01-02T03:04:05' b='2024-01-02T03:04:05Z'/>"}"#,
    );
    let preview = |more: &[&str]| {
        let given = ["preview", "in.jsonl", "--from-column", "body", "-r", "r", "--type", "*=timestamp_ns"];
        String::from_utf8(scratch.run(&[&given, more].concat()).succeeds().stdout.clone()).unwrap()
    };
    let table = preview(&[]);
    assert!(table.contains("timestamp_ns ") && table.contains("timestamp_ns_utc"), "{table}");
    assert_eq!(serde_json::from_str::<Value>(&preview(&["--json"])).unwrap()["o"], json!({"n": null}));
}
