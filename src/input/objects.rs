//! Finds objects in a store, and reads them by ranges.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};

use super::choice::{Verdict, glob, is_glob, is_hidden, natural_order};
use super::content::{Reader, Seekable, Stored, from_fn};
use super::discover::Discovery;
use super::origin::Place;
use super::source::{Access, Source};
use crate::error::{Error, Result};
use crate::store::{Bucket, Object, Pending};
use crate::threads::lock;

/// Requests start at this size and double while reading goes on in order.
const SHORTEST_REQUEST: u64 = 64 << 10;
const LONGEST_REQUEST: u64 = 4 << 20;
const RANGES_KEPT: usize = 8;

impl Discovery<'_> {
    /// `key` is an object's, a folder's or a glob.
    pub(super) fn add_objects(&mut self, bucket: &Bucket, key: &str) -> Result<()> {
        let names_folder = key.is_empty() || key.ends_with('/');
        // A glob is listed first, but its characters may also be part of a key.
        if is_glob(key) && self.add_matches(bucket, key)? {
            return Ok(());
        }
        // An empty object may only mark a folder.
        let object = if names_folder { None } else { bucket.head(key)? };
        let below =
            if object.as_ref().is_some_and(|o| o.size > 0) { Vec::new() } else { sorted(bucket.list(key)?) };
        match object {
            Some(object) if below.is_empty() => self.add_object(bucket, object, Verdict::Read),
            None if below.is_empty() && !names_folder && !is_glob(key) => {
                return Err(Error::io("no such object or folder"));
            }
            _ => below.into_iter().try_for_each(|object| self.add_found(bucket, object, key.len()))?,
        }
        Ok(())
    }

    /// False if nothing matches. As on disk, a matching folder is read with all below it.
    fn add_matches(&mut self, bucket: &Bucket, pattern: &str) -> Result<bool> {
        let matcher = glob(pattern.trim_end_matches('/'))?;
        let fixed: usize = pattern.split_inclusive('/').take_while(|part| !is_glob(part)).map(str::len).sum();
        let mut matched = false;
        for object in sorted(bucket.list(&pattern[..fixed])?) {
            let key = &object.key;
            let mut ends =
                key.match_indices('/').map(|(at, _)| at).chain([key.len()]).filter(|&end| end > fixed);
            let visible = |end: usize| is_hidden(&pattern[fixed..]) || !is_hidden(&key[fixed..end]);
            let Some(end) = ends.find(|&end| matcher.is_match(&key[..end]) && visible(end)) else { continue };
            matched = true;
            if end < key.len() || pattern.ends_with("**") {
                let folder = end.min(key.rfind('/').unwrap_or(0));
                self.add_found(bucket, object, folder)?;
            } else if !pattern.ends_with('/') && !is_marker(bucket, &object)? {
                self.add_object(bucket, object, Verdict::Read);
            }
        }
        Ok(matched)
    }

    /// Judges an object by what follows the first `folder` bytes of its key.
    fn add_found(&mut self, bucket: &Bucket, object: Object, folder: usize) -> Result<()> {
        let relative = object.key.get(folder..).unwrap_or_default().trim_start_matches('/');
        match self.settings.choice.judge(relative, Verdict::Read) {
            Verdict::PassOver => self.settings.pass_over(bucket.url_of(&object.key)),
            _ if is_marker(bucket, &object)? => {}
            verdict => self.add_object(bucket, object, verdict),
        }
        Ok(())
    }

    fn add_object(&mut self, bucket: &Bucket, object: Object, verdict: Verdict) {
        let (name, size, modified) = (bucket.url_of(&object.key), Some(object.size), Some(object.modified));
        let (etag, bucket, most_requests) =
            (object.etag.clone(), bucket.clone(), self.settings.requests_ahead());
        let open = move || {
            let (bucket, object) = (bucket.clone(), object.clone());
            Stored::Object(Arc::new(Ranges { bucket, object, most_requests, kept: Mutex::default() }))
        };
        let source = Source::new(name, Access::Fresh(Arc::new(open)));
        self.sources.push(Source { size, modified, etag, place: Place::Remote, verdict, ..source });
    }
}

/// Whether a listed object stands for an empty folder. The listing drops the `/` that ends such a key.
fn is_marker(bucket: &Bucket, listed: &Object) -> Result<bool> {
    Ok(listed.size == 0 && bucket.head(&listed.key)?.is_none())
}

/// In natural order, without the empty objects that stand for folders.
fn sorted(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by(|a, b| natural_order(&b.key, &a.key));
    objects.dedup_by(|marker, next| {
        marker.size == 0 && next.key.strip_prefix(&marker.key).is_some_and(|rest| rest.starts_with('/'))
    });
    objects.reverse();
    objects
}

/// One version of an object.
struct Ranges {
    bucket: Bucket,
    object: Object,
    most_requests: usize,
    /// The latest answers and where they start, for the many short reads of an archive.
    kept: Mutex<VecDeque<(u64, Bytes)>>,
}

impl Ranges {
    fn fetch(&self, offset: u64, length: u64, end: u64) -> Result<(Pending<Bytes>, u64)> {
        let end = end.min(offset + length.clamp(SHORTEST_REQUEST, LONGEST_REQUEST));
        Ok((self.bucket.get_range(&self.object, offset..end)?, end))
    }
}

impl Seekable for Ranges {
    fn size(&self) -> u64 {
        self.object.size
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if offset >= self.size() {
            return Ok(0);
        }
        let mut length = buffer.len() as u64;
        for (start, bytes) in lock(&self.kept).iter().filter(|(start, _)| *start <= offset) {
            match offset - start {
                skip if skip < bytes.size() => return bytes.read_at(buffer, skip),
                skip if skip < bytes.size() + SHORTEST_REQUEST => length = length.max(2 * bytes.size()),
                _ => {}
            }
        }
        let bytes = self.fetch(offset, length, self.size())?.0.wait()?;
        let mut kept = lock(&self.kept);
        kept.truncate(RANGES_KEPT - 1);
        kept.push_front((offset, bytes.clone()));
        bytes.read_at(buffer, 0)
    }

    fn stream(self: Arc<Self>, range: Range<u64>) -> Option<Reader> {
        let (mut offset, end) = (range.start, range.end.min(self.size()));
        let (mut requests, mut bytes, mut answers) = (VecDeque::new(), Bytes::new(), 0);
        let reader = from_fn(move |buffer| {
            if bytes.is_empty() {
                answers += 1;
                while offset < end && requests.len() < self.most_requests.min(answers) {
                    let (request, next) =
                        self.fetch(offset, 4 * SHORTEST_REQUEST + offset - range.start, end)?;
                    requests.push_back(request);
                    offset = next;
                }
                bytes = requests.pop_front().map(Pending::wait).transpose()?.unwrap_or_default();
            }
            (&mut bytes).reader().read(buffer)
        });
        (end > range.start.saturating_add(SHORTEST_REQUEST)).then_some(reader)
    }
}
