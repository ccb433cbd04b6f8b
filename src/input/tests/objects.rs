use std::sync::Arc;

use super::*;
use crate::input::discover::Discovery;
use crate::input::pipe::Keep;
use crate::input::settings::Settings;
use crate::store::{Bucket, Condition};

fn bucket(files: Files) -> Bucket {
    let bucket = Bucket::new(Arc::new(object_store::memory::InMemory::new()), "s3://b");
    for &(key, content) in files {
        bucket.put(key, content.to_vec().into(), Condition::Always).unwrap();
    }
    bucket
}

fn find(bucket: &Bucket, key: &str) -> Result<Catalog, Error> {
    let settings = Arc::new(Settings::new(&with_threads(2))?);
    let mut discovery = Discovery::new(&settings, Keep::Head);
    discovery.add_objects(bucket, key)?;
    Ok(Catalog::of(discovery))
}

#[test]
fn keys_folders_and_globs_are_told_apart() {
    let keys = ["in/p10.xml", "in/p2.xml", "in/notes.txt", "in/.h.xml", "in/sub/[1].xml", "inner.xml"];
    let mut files = keys.map(|key| (key, &b"<d/>"[..])).to_vec();
    files.push(("in/sub", b""));
    let bucket = bucket(&files);
    let names = |key| {
        read_all(&find(&bucket, key).unwrap()).into_iter().map(|o| o.0[7..].to_owned()).collect::<Vec<_>>()
    };
    for key in ["in", "in/", "in/**", "i?"] {
        assert_eq!(names(key), ["in/p2.xml", "in/p10.xml", "in/sub/[1].xml"], "{key}");
    }
    assert_eq!(names("in/*.xml"), ["in/p2.xml", "in/p10.xml"]);
    for key in ["in/sub", "in/s*", "in/sub/[1].xml"] {
        assert_eq!(names(key), ["in/sub/[1].xml"], "{key}");
    }
    assert_eq!(names("in/notes.txt"), ["in/notes.txt"]);
    assert!(find(&bucket, "in/p3.xml").is_err());
    for key in ["/inner.xml", "/in/", "/*.xml"] {
        assert!(find(&bucket, key).err().unwrap().cause().contains("cannot start"), "{key}");
    }
}

#[test]
fn large_objects_and_archives_are_read_by_ranges() {
    let text = rows(2_000_000);
    let bucket =
        bucket(&[("a.xml", &text), ("b.zip", &zip(&[("1.xml", &text), ("2.xml", b"<d/>")])), ("c.xml", b"")]);
    let texts: Vec<_> = read_all(&find(&bucket, "").unwrap()).into_iter().map(|o| (o.1, o.2)).collect();
    assert!(texts == [&text[..], &text, b"<d/>", b""].map(|text| (text.to_vec(), None)));
}

#[test]
fn an_object_that_is_replaced_is_an_error() {
    let bucket = bucket(&[("a.xml", b"<a/>")]);
    let catalog = find(&bucket, "a.xml").unwrap();
    bucket.put("a.xml", "<b/>".into(), Condition::Always).unwrap();
    assert!(read_all(&catalog)[0].2.as_ref().unwrap().cause().contains("changed"));
}
