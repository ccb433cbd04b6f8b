use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::thread::JoinHandle;

use super::*;

/// Gives one of `answers` to each request. Yields the URL, and the requests once all have come.
fn serve(answers: &[&str]) -> (String, JoinHandle<Vec<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:hush@{}/a.xml?token=hush", listener.local_addr().unwrap());
    let answers: Vec<_> =
        answers.iter().map(|text| format!("HTTP/1.1 {}", text.replace('\n', "\r\n"))).collect();
    let answer = move |answer: String| {
        let (mut connection, _) = listener.accept().unwrap();
        let lines = BufReader::new(&connection).lines().map(Result::unwrap);
        let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        connection.write_all(answer.replacen("\r\n", "\r\nConnection: close\r\n", 1).as_bytes()).unwrap();
        request.to_lowercase()
    };
    (url, std::thread::spawn(move || answers.into_iter().map(answer).collect()))
}

const WHOLE: &str = "200 OK\nETag: \"1\"\nContent-Length: 12\n\n<d>12345</d>";
const DROPPED: &str = "200 OK\nETag: \"1\"\nContent-Length: 12\n\n<d>12";

#[test]
fn one_get_serves_every_pass() {
    let (url, server) = serve(&[WHOLE]);
    let catalog = catalog(&url, &Options::default());
    for _ in 0..2 {
        let (name, text, error) = read_all(&catalog).remove(0);
        assert_eq!((&text[..], error), (&b"<d>12345</d>"[..], None));
        assert!(name.starts_with("http://127.0.0.1:") && name.ends_with("/a.xml"));
    }
    let requests = server.join().unwrap();
    assert!(
        requests[0].starts_with("get /a.xml?token=hush ") && requests[0].contains("authorization: basic")
    );
    assert!(requests[0].contains("accept-encoding: identity"));
    assert!(!requests[0].contains("range") && !format!("{:?}", Input::from(url)).contains("hush"));
}

#[test]
fn a_busy_server_and_a_dropped_connection_are_survived() {
    let busy = "503 Busy\nRetry-After: 0\nContent-Length: 0\n\n";
    let rest = "206 Partial\nETag: \"1\"\nContent-Range: bytes 5-11/12\nContent-Length: 7\n\n345</d>";
    for resumed in [rest, WHOLE] {
        let (url, server) = serve(&[busy, DROPPED, busy, resumed]);
        let (_, text, error) = read_all(&catalog(url, &Options::default())).remove(0);
        assert_eq!((&text[..], error), (&b"<d>12345</d>"[..], None));
        assert!(server.join().unwrap()[3].contains("range: bytes=5-"));
    }
}

#[test]
fn without_a_tag_only_the_same_bytes_resume_a_download() {
    let [dropped, whole] = [DROPPED, WHOLE].map(|answer| answer.replace("ETag: \"1\"\n", ""));
    let outcome =
        |second: &str| read_all(&catalog(serve(&[&dropped, second]).0, &Options::default())).remove(0);
    let (_, text, error) = outcome(&whole);
    assert_eq!((&text[..], error), (&b"<d>12345</d>"[..], None));
    assert!(outcome(&whole.replace("12345", "92345")).2.unwrap().cause().contains("changed"));
}

#[test]
fn failures_are_clear_and_hold_no_secret() {
    let changed = WHOLE.replace("\"1\"", "\"2\"");
    let busy = ["503 Busy\nRetry-After: 0\n\n"; 6];
    for (answers, cause) in
        [(&["404 Not Found\n\nhush"][..], "404"), (&[DROPPED, &changed], "changed"), (&busy, "503")]
    {
        let error =
            read_all(&catalog(serve(answers).0, &Options::default())).remove(0).2.unwrap().to_string();
        assert!(error.contains(cause) && error.contains("/a.xml") && !error.contains("hush"), "{error}");
    }
}
