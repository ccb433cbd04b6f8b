//! The default mapping: shapes, names and types.

use crate::common::{Scratch, convert, refuse};
use serde_json::json;

const ITEMS: &[&str] = &["--record", "/list/item"];

/// The type of a column with these values.
fn type_of(values: &[&str]) -> String {
    let items: String = values.iter().map(|value| format!("<item v='{value}'/>")).collect();
    let scratch = Scratch::new();
    scratch
        .write("in.xml", format!("<list>{items}</list>"))
        .run(&["convert", "in.xml", "-r", "item"])
        .succeeds();
    scratch.table("in.parquet").schema.field(0).data_type().to_string()
}

#[test]
fn a_column_is_typed_only_if_every_value_fits() {
    let cases: &[(&[&str], &str)] = &[
        (&["TRUE", "false", ""], "Boolean"),
        (&["true", "0"], "Utf8"),
        (&["0", "-41", " 123456789012 "], "Int64"),
        (&["9223372036854775807", "-9223372036854775808"], "Int64"),
        (&["1", "9223372036854775808"], "Utf8"),
        (&["12", "012"], "Utf8"),
        (&["12", "+12"], "Utf8"),
        (&["-0"], "Utf8"),
        (&["19.90", "5", "-0.25"], "Decimal128(18, 2)"),
        (&["123456789012345678.125"], "Decimal128(38, 3)"),
        (&["0.5", ".25", "6.02e23", "1e-07", "3"], "Float64"),
        (&["0.1234567890123456789"], "Decimal128(38, 19)"),
        (&["9007199254740993", "0.5"], "Decimal128(38, 1)"),
        (&["1.10", "1.1"], "Utf8"),
        (&["1.0e999"], "Utf8"),
        (&["12E4"], "Utf8"),
        (&["7."], "Utf8"),
        (&["2000-02-29", "0001-01-01"], "Date32"),
        (&["1900-02-29"], "Utf8"),
        (&["2021-05-06 07:08:09", "2021-05-06T07:08:09.120000000"], "Timestamp(µs)"),
        (&["2021-05-06T07:08:09Z", "2021-05-06T07:08:09 +0000"], "Timestamp(µs, \"UTC\")"),
        (&["2021-05-06T07:08:09.0000001"], "Utf8"),
        (&["2021-05-06T24:00:00"], "Utf8"),
        (&["2021-05-06T07:08:09", "2021-05-06T07:08:09Z"], "Utf8"),
        (&["2021-05-06", "2021-05-06T07:08:09"], "Utf8"),
        (&["", " "], "Utf8"),
    ];
    for (values, expected) in cases {
        assert_eq!(type_of(values), *expected, "{values:?}");
    }
}

#[test]
fn an_offset_keeps_the_local_time() {
    convert("<list><item><at>1969-12-31T20:00:00-03:30</at><at_offset>x</at_offset></item><item><at/></item></list>", ITEMS).is(json!([
        {"at": "1969-12-31T23:30:00Z", "at_offset_2": -210, "at_offset": "x"},
        {"at": null, "at_offset_2": null, "at_offset": null},
    ]));
}

#[test]
fn shapes_come_from_all_occurrences() {
    let xml = "<list><item><size>3</size><tag>a</tag></item><item sku='k'><tag>b</tag><size unit='m'>4</size><tag/></item><item/></list>";
    convert(xml, ITEMS).is(json!([
        {"sku": null, "size": {"unit": null, "_text": 3}, "tag": ["a"]},
        {"sku": "k", "size": {"unit": "m", "_text": 4}, "tag": ["b", ""]},
        {"sku": null, "size": null, "tag": []},
    ]));
}

#[test]
fn prose_keeps_its_text_and_its_markup() {
    let xml = "<list><item><p n='1'>H<sub k='a&quot;'>2</sub>O <![CDATA[<&>]]><br/></p></item><item><p>ice</p></item></list>";
    convert(xml, ITEMS).is(json!([
        {"p": {"n": 1, "_text": "H2O <&>", "_xml": "H<sub k=\"a&quot;\">2</sub>O &lt;&amp;&gt;<br/>"}},
        {"p": {"n": null, "_text": "ice", "_xml": null}},
    ]));
}

#[test]
fn what_lies_below_level_twenty_is_prose() {
    let table =
        convert(format!("<list><item>{}7{}</item></list>", "<n>".repeat(22), "</n>".repeat(22)), ITEMS);
    let deepest = (0..20).fold(&table.rows[0], |value, _| &value["n"]);
    assert_eq!(*deepest, json!({"_text": "7", "_xml": "<n><n>7</n></n>"}));
}

#[test]
fn nil_is_null_but_never_drops_content() {
    let xml = "<list xmlns:x='http://www.w3.org/2001/XMLSchema-instance'><item><a x:nil='1'/><b x:nil='true'/></item>\
        <item><a x:nil='true' why='gone'/><b x:nil='true' xml:space='preserve'>kept</b></item></list>";
    convert(xml, ITEMS).is(json!([{"a": null, "b": null}, {"a": {"why": "gone"}, "b": "kept"}]));
    convert(xml.replace("why='gone'/>", "why='not'>here</a>"), ITEMS)
        .is(json!([{"a": null, "b": null}, {"a": {"why": "not", "_text": "here"}, "b": "kept"}]));
}

#[test]
fn clashing_names_are_told_apart_and_reported() {
    let xml = "<list xmlns:g='urn:geo'><item id='1' xml:lang='fi'><g:id>2</g:id><ID>3</ID><id>4</id><_text>5</_text></item></list>";
    let (table, summary) = Scratch::new().write("in.xml", xml).convert(&["in.xml", "-r", "item"]);
    table.is(json!([{"id_attr": 1, "lang": "fi", "g_id": 2, "ID": 3, "id_2": 4, "_text_2": 5}]));
    assert!(["id_attr", "g_id", "id_2", "_text_2"].iter().all(|name| summary.contains(name)), "{summary}");
    assert_eq!(table.schema.field(2).metadata()["xpath"], "g:id");
    assert!(table.schema.metadata()["xml2parquet.namespaces"].contains("urn:geo"));
}

#[test]
fn versions_of_a_namespace_merge() {
    let scratch = Scratch::new();
    scratch.write("1.xml", "<list xmlns='urn:v1'><item><n>1</n></item></list>");
    scratch.write("2.xml", "<v:list xmlns:v='urn:v2'><v:item><v:n>2</v:n></v:item></v:list>");
    scratch.convert(&["1.xml", "2.xml", "-r", "/list/item"]).0.is(json!([{"n": 1}, {"n": 2}]));
}

#[test]
fn text_is_decoded_as_xml_says() {
    let xml = "<list><item a='1\r\n2\t3&#9;&apos;'>\r\n a\rb &#x263A;&amp;gt;<?pi x?> > </item></list>";
    convert(xml, ITEMS).is(json!([{"a": "1 2 3\t'", "_text": "\n a\nb ☺&gt; > "}]));
}

#[test]
fn nothing_forms_across_the_edge_of_an_entity() {
    let xml = "<!DOCTYPE list [<!ENTITY e '&#10;<b/>]]'><!ENTITY none ''>]>\
        <list><item>a\r&e;>\r&none;\n</item></list>";
    convert(xml, &["-r", "item", "-c", "v=string(.)", "--strict"]).is(json!([{"v": "a\n\n]]>\n\n"}]));
}

#[test]
fn no_reference_or_tag_forms_across_the_edge_of_an_entity() {
    let dtd = "<!DOCTYPE r [<!ENTITY m '<b/>'><!ENTITY a '&#38;#6'><!ENTITY b 'lt;'><!ENTITY c 'b/>'>]>";
    let xml = |content| format!("{dtd}<r><i>&m;{content}</i></r>");
    for (content, text) in [("&a;5;", "&#65;"), ("&&b;", "&lt;")] {
        convert(xml(content), &["-r", "i", "-c", "v=string(.)"]).is(json!([{"v": text}]));
        refuse(xml(content), &["-r", "i", "--strict"]).says(&["starts no reference"]);
    }
    refuse(xml("<&c;"), &["-r", "i"]).says(&["&lt;"]);
}

#[test]
fn a_line_end_before_an_entity_survives_an_earlier_pass() {
    let xml = "<!DOCTYPE r [<!ENTITY n '&#10;<!---->y'>]><r><h><v>\r&n;</v></h><i/></r>";
    convert(xml, &["-r", "i", "-c", "s=/r/h", "--on-error", "skip"]).is(json!([{"s": {"v": "\n\ny"}}]));
}

#[test]
fn a_carriage_return_from_a_reference_is_no_line_end() {
    let xml = r#"<!DOCTYPE i [<!ENTITY e "<b k='1&#13;&#10;2'><![CDATA[]&#13;&#10;]]></b>">
        <!ENTITY % p "<!ATTLIST i k CDATA '1&#13;&#10;2'>">%p;]><i>&e;</i>"#;
    convert(xml, &["-r", "i"]).is(json!([{"k": "1  2", "b": {"k": "1  2", "_text": "]\r\n"}}]));
}

#[test]
fn a_standalone_document_hides_outside_entities_only_from_itself() {
    let xml = |declarations, content| {
        format!(
            r#"<?xml version="1.0" standalone="yes"?><!DOCTYPE i [<!ENTITY m "<b/>">
            <!ENTITY % p "<!ENTITY e 'one'><!ATTLIST i k CDATA '&e;'>">%p;{declarations}]><i>{content}</i>"#
        )
    };
    let strict = ["-r", "i", "--strict"];
    convert(xml("", ""), &strict).is(json!([{"k": "one"}]));
    convert(xml("<!ENTITY e 'two'>", "&e;"), &strict).is(json!([{"k": "one", "_text": "one"}]));
    for (declarations, content) in [("", "&e;"), ("", "&m;&e;"), ("<!ATTLIST i l CDATA '&e;'>", "")] {
        refuse(xml(declarations, content), &strict).says(&["standalone"]);
    }
}

#[test]
fn a_dtd_normalises_attributes_by_their_type() {
    let xml = "<!DOCTYPE item [<!ENTITY crlf '&#13;&#10;'>\
        <!ATTLIST item words NMTOKENS #IMPLIED kept NMTOKENS #IMPLIED side (a|b) ' a '>]>\
        <item text='&crlf;x' words='&crlf;x&crlf;y ' kept=' x&#10;'/>";
    convert(xml, &["-r", "item"]).is(json!([{"text": "  x", "words": "x y", "kept": "x\n", "side": "a"}]));
}

#[test]
fn an_id_that_is_given_twice_names_the_first_element() {
    let xml = "<list><item to='b a'/><k xml:id='a'>1</k><k xml:id='b'>2</k><k xml:id='a'>3</k></list>";
    convert(xml, &["-r", "item", "-c", "v=id(@to)"]).is(json!([{"v": [1, 2]}]));
}

#[test]
fn registered_encoding_names_that_browsers_lack_are_known() {
    for (label, stored, text) in [("Latin-9", 0xA4, "€"), ("csASCII", b'a', "a")] {
        let head = format!("<?xml version='1.0' encoding='{label}'?><item>");
        convert([head.as_bytes(), &[stored], b"</item>"].concat(), &[]).is(json!([{"_text": text}]));
    }
}

#[test]
fn white_space_around_a_nil_and_ampersands_at_the_end_of_entities() {
    let xsi = "xmlns:i='http://www.w3.org/2001/XMLSchema-instance'";
    convert(format!("<l {xsi}><e><v i:nil=' true '/></e><e><v>a</v></e></l>"), &[])
        .is(json!([{"v": null}, {"v": "a"}]));
    let dtd = "<!DOCTYPE l [<!ENTITY a 'AT&T'><!ENTITY b '<v>1</v>&amp'>]>";
    convert(format!("{dtd}<l><e k='&a;'>&a;</e></l>"), &["-r", "e"])
        .is(json!([{"k": "AT&T", "_text": "AT&T"}]));
    convert(format!("{dtd}<l><e>&b;;</e></l>"), &["-r", "e", "-c", "x=string(.)"])
        .is(json!([{"x": "1&amp;"}]));
}

#[test]
fn records_of_one_name_in_two_namespaces_are_two_kinds() {
    let kinds = |records: &str| {
        let table = convert(format!("<d xmlns:g='g' xmlns:h='g' xmlns:c='c'>{records}</d>"), &["-r", "/d/*"]);
        table
            .rows
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["_element"].clone())
            .collect::<serde_json::Value>()
    };
    assert_eq!(kinds("<g:a/><c:a/><h:a/><c:b/><a/>"), json!(["a", "c:a", "a", "b", "{}a"]));
    assert_eq!(kinds("<x:a xmlns:x='x'/><y:a xmlns:y='y'/><z:a xmlns:z='x'/>"), json!(["a", "y:a", "a"]));
    let redeclared = "<x:a xmlns:x='g'/><x:a xmlns:x='g'/><x:a xmlns:x='c'><b/></x:a>".repeat(20);
    let expected = [&["a", "c:a"][..], &["a", "a", "c:a"].repeat(20)].concat();
    assert_eq!(kinds(&format!("<g:a/><c:a/>{redeclared}")), json!(expected));
    assert_eq!(kinds("<a xmlns='v1'/><a xmlns='v2'/>"), json!([null, null]));
}
