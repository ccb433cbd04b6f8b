use super::*;
use crate::store::failure::scrubbed;

fn bucket() -> Bucket {
    Bucket::new(Arc::new(object_store::memory::InMemory::new()), "s3://b")
}

#[test]
fn a_conditional_put_loses_to_an_earlier_one() {
    let bucket = bucket();
    assert!(bucket.put("k", "1".into(), Condition::Absent).unwrap());
    assert!(!bucket.put("k", "2".into(), Condition::Absent).unwrap());
    let (seen, content) = bucket.get("k").unwrap().unwrap();
    assert_eq!(content, "1");
    assert!(bucket.put("k", "3".into(), Condition::Unchanged(&seen)).unwrap());
    assert!(!bucket.put("k", "4".into(), Condition::Unchanged(&seen)).unwrap());
    bucket.delete("k").unwrap();
    assert!(bucket.head("k").unwrap().is_none());
}

#[test]
fn a_file_of_any_size_is_uploaded() {
    let (bucket, file) = (bucket(), tempfile::NamedTempFile::new().unwrap());
    for size in [0, 10, 8 << 20, 16 << 20, 41 << 20] {
        let content = &b"0123456".repeat(size / 7 + 1)[..size];
        std::fs::write(&file, content).unwrap();
        bucket.upload("k", file.path()).unwrap();
        assert!(bucket.get("k").unwrap().unwrap().1 == content);
    }
}

/// Gives every request an empty answer with this status.
fn answering(status: u16) -> Bucket {
    answering_with(status, "", String::new())
}

fn answering_with(status: u16, headers: &'static str, body: String) -> Bucket {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (endpoint, size) = (format!("http://{}", listener.local_addr().unwrap()), body.len());
    std::thread::spawn(move || {
        for mut connection in listener.incoming().flatten() {
            _ = connection.read(&mut [0; 4096]);
            let head = format!("HTTP/1.1 {status} \r\n{headers}Connection: close\r\nContent-Length: {size}");
            _ = write!(connection, "{head}\r\n\r\n{body}");
        }
    });
    choose_cryptography();
    let builder = AmazonS3Builder::new().with_endpoint(endpoint).with_allow_http(true).with_bucket_name("b");
    let builder = builder.with_access_key_id("id").with_secret_access_key("secret");
    Bucket::new(Arc::new(builder.build().unwrap()), "s3://b")
}

#[test]
fn a_refused_upload_is_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for status in [409, 412] {
        let error = answering(status).upload("k", file.path()).unwrap_err();
        assert!(error.cause().contains(&status.to_string()), "{error}");
    }
}

#[test]
fn an_ignored_range_is_not_blamed_on_credentials() {
    let object = Object { key: "k".into(), size: 9, modified: SystemTime::now(), etag: None, version: None };
    let error = answering(200).get_range(&object, 0..9).unwrap().wait().unwrap_err();
    assert!(error.to_string().contains("Content-Encoding"), "{error}");
}

#[test]
fn a_range_of_another_version_or_of_nothing_is_a_change() {
    let etag = Some("\"1\"".into());
    let object = Object { key: "k".into(), size: 2, modified: SystemTime::now(), etag, version: None };
    let read = |bucket: Bucket| bucket.get_range(&object, 0..2).unwrap().wait();
    let same = answering_with(206, "ETag: W/\"1\"\r\nContent-Range: bytes 0-1/2\r\n", "ab".into());
    let other = answering_with(206, "ETag: \"2\"\r\nContent-Range: bytes 0-1/2\r\n", "ab".into());
    assert_eq!(read(same).unwrap(), "ab");
    for bucket in [other, answering(404)] {
        assert!(read(bucket).unwrap_err().cause().contains("changed"));
    }
}

#[test]
fn a_listing_that_cannot_go_on_is_an_error() {
    let time = "<LastModified>2020-01-01T00:00:00Z</LastModified>";
    let keys = (0..PAGE).map(|n| format!("<Contents><Key>{n:04}</Key><Size>1</Size>{time}</Contents>"));
    let page = format!("<ListBucketResult>{}</ListBucketResult>", String::from_iter(keys));
    assert!(answering_with(200, "", page).list("").unwrap_err().cause().contains("ListObjectsV2"));
    let whole = bucket();
    (0..PAGE).for_each(|n| _ = whole.put(&n.to_string(), "1".into(), Condition::Always));
    assert_eq!(whole.list("").unwrap().len(), PAGE);
}

#[test]
fn a_missing_feature_is_not_blamed_on_credentials() {
    let error = answering(501).put("k", "1".into(), Condition::Absent).unwrap_err();
    assert!(error.to_string().contains("conditional writes"), "{error}");
}

#[test]
fn times_are_whole_seconds() {
    let bucket = bucket();
    bucket.put("k", "1".into(), Condition::Always).unwrap();
    let modified = bucket.list("").unwrap()[0].modified;
    assert_eq!(modified.duration_since(SystemTime::UNIX_EPOCH).unwrap().subsec_nanos(), 0);
}

#[test]
fn a_copy_that_azure_fills_later_is_waited_for() {
    let bucket = Bucket { root: "az://b".into(), ..bucket() };
    bucket.put("from", "".into(), Condition::Always).unwrap();
    std::thread::scope(|scope| {
        let copy = scope.spawn(|| bucket.copy("from", "to").and_then(|_| bucket.get("to")));
        while bucket.head("to").unwrap().is_none() {}
        std::thread::sleep(Duration::from_millis(50));
        bucket.put("to", "whole".into(), Condition::Always).unwrap();
        assert_eq!(copy.join().unwrap().unwrap().unwrap().1, "whole");
    });
}

#[test]
fn messages_hold_no_secret() {
    let message =
        "GET (https://h/k?sig=abc) as LONGSECRET: 403: <Error><Code>Denied</Code><Key>id</Key></Error>";
    assert_eq!(scrubbed(message, ["LONGSECRET".into()].into_iter()), "GET (https://h/k as ***: 403: Denied");
    let error = Bucket::open("s3://id:hush@bucket/key").err().unwrap().to_string();
    assert!(error.starts_with("s3://bucket/key: ") && !error.contains("hush"), "{error}");
}
