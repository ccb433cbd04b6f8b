//! Reads an HTTP resource with one GET, and with more only to get past a failure.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::{Buf, Bytes};
use reqwest::header::{ACCEPT_ENCODING, CONTENT_RANGE, ETAG, HeaderValue, LAST_MODIFIED, RANGE, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url};

use super::runtime::{PerProcess, choose_cryptography, root_cause, wait};
use crate::error::{Error, Result};

/// How many times in a row a request may fail without bringing a new byte.
const RETRIES: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

static CLIENT: PerProcess<Client> = PerProcess::new(|| {
    choose_cryptography();
    let builder = Client::builder()
        .user_agent(concat!("xml2parquet/", env!("CARGO_PKG_VERSION")))
        // It would tell the target of a redirect this URL's query.
        .referer(false)
        // Ranges count stored bytes, so reqwest must not decode, whatever features another crate gives it.
        .no_gzip()
        .no_brotli()
        .no_zstd()
        .no_deflate()
        .connect_timeout(Duration::from_secs(20))
        .read_timeout(Duration::from_secs(120));
    builder.build().map_err(failure)
});

/// What tells one state of a resource from another.
struct Version {
    tag: Option<HeaderValue>,
    size: Option<u64>,
}

/// What a URL names. Every download of it must find the same version.
pub struct Resource {
    url: Url,
    version: OnceLock<Version>,
}

impl Resource {
    pub fn new(url: &str) -> Result<Arc<Self>> {
        let url = Url::parse(url).map_err(|error| Error::usage(format!("the URL is not valid: {error}")))?;
        Ok(Arc::new(Self { url, version: OnceLock::new() }))
    }

    pub fn has_query(&self) -> bool {
        self.url.query().is_some()
    }

    /// Nothing is sent until the first read.
    pub fn download(self: &Arc<Self>) -> impl Read + Send + use<> {
        let (resource, chunk) = (self.clone(), Bytes::new());
        Download { resource, response: None, chunk, received: 0, repeated: 0, sums: Default::default() }
    }
}

enum Setback {
    /// With the pause that the server asked for.
    Passing(Error, Option<Duration>),
    Lasting(Error),
}

struct Download {
    resource: Arc<Resource>,
    response: Option<Response>,
    chunk: Bytes,
    received: u64,
    /// Bytes that we have already, and that a server without ranges sends again.
    repeated: u64,
    /// Of the bytes that were received, and of those that have come again. Without a tag, only they show a change.
    sums: [crc32fast::Hasher; 2],
}

fn changed() -> Setback {
    Setback::lasting("the resource changed while it was being read")
}

impl Setback {
    fn lasting(cause: &str) -> Self {
        Self::Lasting(Error::io(cause).advise("download the file, and read the copy"))
    }
}

impl Download {
    fn is_tagged(&self) -> bool {
        self.resource.version.get().is_some_and(|version| version.tag.is_some())
    }

    fn request(&mut self) -> Result<Response, Setback> {
        let request = CLIENT.get().map_err(Setback::Lasting)?.get(self.resource.url.clone());
        // Without this header a server may choose any coding.
        let mut request = request.header(ACCEPT_ENCODING, "identity");
        if self.received > 0 && self.is_tagged() {
            request = request.header(RANGE, format!("bytes={}-", self.received));
        }
        let response =
            wait(async { request.send().await.map_err(failure) }).map_err(|e| Setback::Passing(e, None))?;
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
        let (start, size) = match response.status() {
            StatusCode::PARTIAL_CONTENT => {
                header(CONTENT_RANGE).and_then(parse_range).unwrap_or((u64::MAX, None))
            }
            status if status.is_success() => (0, response.content_length()),
            status => {
                let error = Error::io(format!("the server answered {status}"));
                let pause =
                    header(RETRY_AFTER).and_then(|seconds| seconds.parse().ok()).map(Duration::from_secs);
                let passing = matches!(status.as_u16(), 408 | 429 | 500 | 502..=504);
                return Err(if passing { Setback::Passing(error, pause) } else { Setback::Lasting(error) });
            }
        };
        let tag = response.headers().get(ETAG).or(response.headers().get(LAST_MODIFIED)).cloned();
        let first = self.resource.version.get_or_init(|| Version { tag: tag.clone(), size });
        if first.tag != tag || first.size.is_some() && first.size != size {
            return Err(changed());
        }
        if start > self.received || start > 0 && tag.is_none() {
            return Err(Setback::lasting("the server sent another part than was asked for"));
        }
        (self.repeated, self.sums[1]) = (self.received - start, crc32fast::Hasher::new());
        Ok(response)
    }

    /// Takes in the next chunk, which may be empty. False at the end.
    fn advance(&mut self) -> Result<bool, Setback> {
        let size = self.resource.version.get().and_then(|version| version.size);
        if self.received > 0 && Some(self.received) == size {
            return Ok(false);
        }
        let mut response = self.response.take().map_or_else(|| self.request(), Ok)?;
        let next = wait(async move { Ok((response.chunk().await.map_err(failure)?, response)) });
        let (chunk, response) = next.map_err(|error| Setback::Passing(error, None))?;
        let Some(mut chunk) = chunk else {
            if self.repeated > 0 || size.is_some_and(|size| self.received < size) {
                return Err(Setback::Passing(Error::io("the download ended early"), None));
            }
            self.response = Some(response);
            return Ok(false);
        };
        let again = chunk.split_to(self.repeated.min(chunk.len() as u64) as usize);
        self.repeated -= again.len() as u64;
        if !self.is_tagged() {
            let [received, resent] = &mut self.sums;
            resent.update(&again);
            let is_all = !again.is_empty() && self.repeated == 0;
            if is_all && received.clone().finalize() != resent.clone().finalize() {
                return Err(changed());
            }
            received.update(&chunk);
        }
        self.received += chunk.len() as u64;
        (self.chunk, self.response) = (chunk, Some(response));
        Ok(true)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut failures = 0;
        while self.chunk.is_empty() {
            match self.advance() {
                Ok(true) => {}
                Ok(false) => break,
                Err(Setback::Passing(_, pause)) if failures < RETRIES => {
                    std::thread::sleep(pause.unwrap_or(FIRST_PAUSE * (1 << failures)).min(LONGEST_PAUSE));
                    failures += 1;
                }
                Err(Setback::Passing(error, _) | Setback::Lasting(error)) => return Err(error.into()),
            }
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

/// The start and the whole size in `bytes 10-19/20`.
fn parse_range(header: &str) -> Option<(u64, Option<u64>)> {
    let (range, size) = header.strip_prefix("bytes ")?.split_once('/')?;
    Some((range.split_once('-')?.0.parse().ok()?, size.parse().ok()))
}

fn failure(error: reqwest::Error) -> Error {
    Error::io(format!("the download failed: {}", root_cause(&error.without_url())))
}
