use super::*;
use crate::input::content::from_fn;

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

fn declared(label: &str, content: &[u8]) -> Vec<u8> {
    [format!("<?xml version='1.0' encoding = \"{label}\"?>").as_bytes(), content].concat()
}

/// The text and whether it is mislabelled, which must not depend on how the bytes arrive.
fn decode(stored: &[u8], options: &Options) -> (Vec<u8>, bool) {
    let body = catalog(stored.to_vec(), options).documents().next().unwrap().body;
    let Ok(Body::Whole(text)) = body else { panic!("a lone small document is whole") };
    let mut bytes = Cursor::new(stored.to_vec());
    let trickle = Input::reader("in", from_fn(move |buffer| bytes.read(&mut buffer[..1])));
    assert_eq!(read_all(&catalog(trickle, options))[0].1, text.bytes);
    (text.bytes.to_vec(), text.mislabelled)
}

#[test]
fn wide_encodings_are_known_with_or_without_a_mark() {
    for (label, wrong) in [("UTF-16", false), ("utf-8", true)] {
        let text = format!("\r\n<?xml version='1.0' encoding='{label}'?><d>ü語😀</d>");
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            for mark in ["", "\u{FEFF}"] {
                let stored = utf16(&format!("{mark}{text}"), unit);
                assert_eq!(decode(&stored, &Options::default()), (text.clone().into(), wrong));
            }
        }
    }
    let stored: Vec<u8> = "\u{FEFF}<d>😀</d>".chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
    assert_eq!(decode(&stored, &Options::default()).0, "<d>😀</d>".as_bytes());
}

#[test]
fn a_wide_encoding_needs_its_mark_or_a_true_label() {
    let label = |label| format!("\u{FEFF}<?xml version='1.0' encoding='{label}'?><d/>");
    let (little, big) = (label("UTF-16LE"), label("UTF-16BE"));
    for (text, wrong) in [(&*little, false), (&big, true), ("\u{FEFF}<d/>", false), ("<d/>", true)] {
        assert_eq!(decode(&utf16(text, u16::to_le_bytes), &Options::default()).1, wrong, "{text}");
    }
    let stored: Vec<u8> = "\u{FEFF}<d/>".chars().flat_map(|c| u32::from(c).to_le_bytes()).collect();
    let told = Options { default_encoding: Some("utf-32".into()), ..Options::default() };
    assert!(decode(&stored, &Options::default()).1 && !decode(&stored, &told).1);
}

#[test]
fn the_declaration_names_the_encoding() {
    let cases: [(&str, &[u8], &str, bool); 7] = [
        ("windows-1251", b"\xE4\xE0", "да", false),
        ("Shift_JIS", b"\x8C\xEA", "語", false),
        ("ISO-8859-1", b"\xE9\x80", "é\u{80}", false),
        ("latin-1", b"\xE9", "é", false),
        ("cp1252", b"\xE9\x80", "é€", false),
        ("US-ASCII", b"plain", "plain", false),
        ("UTF-16", "ü".as_bytes(), "ü", true),
    ];
    for (label, stored, text, wrong) in cases {
        assert_eq!(
            decode(&declared(label, stored), &Options::default()),
            (declared(label, text.as_bytes()), wrong)
        );
    }
}

#[test]
fn only_the_first_mark_goes_and_it_beats_the_label() {
    let rest = ["\u{FEFF}\n".as_bytes(), &declared("ISO-8859-1", "é".as_bytes())].concat();
    assert_eq!(decode(&["\u{FEFF}".as_bytes(), &rest].concat(), &Options::default()), (rest, true));
}

#[test]
fn options_override_or_fill_in() {
    let forced = Options { encoding: Some("koi8-r".into()), ..Options::default() };
    let fallback = Options { default_encoding: Some("koi8-r".into()), ..Options::default() };
    assert!(decode(&declared("latin1", b"\xC4"), &forced).0.ends_with("д".as_bytes()));
    assert!(decode(&declared("latin1", b"\xC4"), &fallback).0.ends_with("Ä".as_bytes()));
    assert_eq!(decode(b"<d>\xC4", &fallback).0, "<d>д".as_bytes());
    let wide = Options { encoding: Some("utf-16".into()), ..Options::default() };
    assert_eq!(decode(&utf16("\u{FEFF}<d/>", u16::to_be_bytes), &wide).0, b"<d/>");
}

#[test]
fn invalid_bytes_stay_invalid() {
    assert!(decode(&declared("Shift_JIS", b"a\x81 b\x8C"), &Options::default()).0.ends_with(b"a\xFF b\xFF"));
    assert_eq!(decode(b"<\0\x00\xD8>\0x", &Options::default()).0, b"<\xFF>\xFF");
}

#[test]
fn an_unknown_label_is_an_error() {
    let error = read_one(&declared("klingon", b""), &Options::default()).2.unwrap().to_string();
    assert!(error.contains("klingon") && error.contains("--encoding"), "{error}");
    let options = Options { encoding: Some("klingon".into()), ..Options::default() };
    assert!(Catalog::new(&[Vec::new().into()], &options, false).is_err());
}

#[test]
fn a_later_document_may_not_change_the_encoding() {
    let origin = catalog(declared("ISO-8859-1", b""), &Options::default()).documents().next().unwrap().origin;
    assert_eq!(
        (origin.encoding(), origin.check_later_encoding(&declared("latin1", b""))),
        ("ISO-8859-1", Ok(()))
    );
    assert!(
        origin.check_later_encoding(&declared("UTF-8", b"")).is_err()
            && origin.check_later_encoding(b"<?xml version='1.0'?>").is_err()
    );
}
