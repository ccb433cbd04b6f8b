//! A bucket or container in S3, Google Cloud Storage or Azure.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path;
use object_store::{
    ClientConfigKey, Error as StoreError, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode,
    UpdateVersion,
};

use super::failure::{failure, read_failure, replaced};
use super::runtime::{Pending, choose_cryptography, wait};
use super::same_tag;
use super::url::{Scheme, without_secrets};
use crate::error::{Error, Result};

type Store = Arc<dyn ObjectStore>;

/// How many keys S3 lists in one answer.
const PAGE: usize = 1000;
const LONGEST_COPY: Duration = Duration::from_secs(600);

/// One version of an object.
#[derive(Clone, Debug)]
pub struct Object {
    pub key: String,
    pub size: u64,
    pub modified: SystemTime,
    pub etag: Option<String>,
    version: Option<String>,
}

impl From<ObjectMeta> for Object {
    fn from(meta: ObjectMeta) -> Self {
        // A listing may give milliseconds, which the answer about one object never does.
        let seconds = meta.last_modified.timestamp().try_into().unwrap_or(0);
        let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds);
        Self { key: meta.location.into(), size: meta.size, modified, etag: meta.e_tag, version: meta.version }
    }
}

/// When a put may take place.
pub enum Condition<'a> {
    Always,
    Absent,
    /// The object is still as `head` or `get` found it.
    Unchanged(&'a Object),
}

/// Keys are taken as they are, without percent-decoding. Failed requests are retried.
#[derive(Clone)]
pub struct Bucket {
    reader: Store,
    /// A client of its own, made on first use, since a slow upload or copy would pass for a stalled read.
    writer: Arc<OnceLock<Store>>,
    /// Such as `s3://name`.
    root: Arc<str>,
}

impl Bucket {
    /// The bucket that `url` names, set up from the environment, and the key in it.
    pub fn open(url: &str) -> Result<(Self, String)> {
        let shown = without_secrets(url);
        let refuse = |cause| Error::usage(cause).in_file(&shown);
        if shown != url {
            return Err(refuse("the URL of an object store takes no user, password or query")
                .advise("give credentials in AWS_*, GOOGLE_* or AZURE_* environment variables"));
        }
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let (name, key) = rest.split_once('/').unwrap_or((rest, ""));
        if name.is_empty()
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._$".contains(&byte))
        {
            return Err(refuse("the URL names no valid bucket"));
        }
        let root = format!("{}://{name}", scheme.to_ascii_lowercase());
        let reader = connect(&root, READING).map_err(|error| error.in_file(&shown))?;
        Ok((Self { reader, writer: Arc::default(), root: root.into() }, key.to_owned()))
    }

    #[cfg(test)]
    pub fn new(store: Store, root: &str) -> Self {
        Self { reader: store.clone(), writer: Arc::new(store.into()), root: root.into() }
    }

    pub fn url_of(&self, key: &str) -> String {
        format!("{}/{key}", self.root)
    }

    fn path(&self, key: &str) -> Result<Path> {
        // The library would drop the slash, and so reach another object.
        if key.starts_with('/') {
            return Err(Error::usage("a key cannot start with `/`")
                .advise("put one slash after the bucket's name")
                .in_file(self.url_of(key)));
        }
        Path::parse(key).map_err(|error| Error::usage(error).in_file(self.url_of(key)))
    }

    /// Starts a `request` that reads `key`. Its errors name the object.
    fn read<T: Send + 'static, F: Future<Output = Result<T, StoreError>> + Send + 'static>(
        &self,
        key: &str,
        request: impl FnOnce(Store, Path) -> F,
    ) -> Result<Pending<T>> {
        let url = self.url_of(key);
        let request = request(self.reader.clone(), self.path(key)?);
        Pending::start(async { request.await.map_err(|error| read_failure(error).in_file(url)) })
    }

    /// The same for one that changes the store, and waits for it.
    fn write<T: Send + 'static, F: Future<Output = Result<T, StoreError>> + Send + 'static>(
        &self,
        key: &str,
        request: impl FnOnce(Store, Path) -> F,
    ) -> Result<T> {
        let writer = self.writer.get().cloned().map_or_else(|| connect(&self.root, WRITING), Ok)?;
        let request = request(self.writer.get_or_init(|| writer).clone(), self.path(key)?);
        let url = self.url_of(key);
        wait(async { request.await.map_err(|error| failure(error).in_file(url)) })
    }

    pub fn head(&self, key: &str) -> Result<Option<Object>> {
        let found = self.read(key, |store, path| async move { if_found(store.head(&path).await) })?.wait()?;
        Ok(found.map(Object::from))
    }

    /// A whole object, for small ones.
    pub fn get(&self, key: &str) -> Result<Option<(Object, Bytes)>> {
        let request = |store: Store, path| async move {
            let Some(found) = if_found(store.get(&path).await)? else { return Ok(None) };
            Ok(Some((found.meta.clone().into(), found.bytes().await?)))
        };
        self.read(key, request)?.wait()
    }

    /// Starts to fetch part of exactly this version of `object`.
    pub fn get_range(&self, object: &Object, range: Range<u64>) -> Result<Pending<Bytes>> {
        let options =
            GetOptions { range: Some(range.into()), if_match: object.etag.clone(), ..Default::default() };
        let (key, asked) = (&object.key, object.clone());
        let request = |store: Store, path| async move {
            let Some(found) = if_found(store.get_opts(&path, options).await)? else {
                return Err(replaced());
            };
            // A proxy may ignore the condition.
            let is_same = asked.size == found.meta.size
                && asked.etag.zip(found.meta.e_tag.as_ref()).is_none_or(|(own, sent)| same_tag(&own, sent));
            if is_same { found.bytes().await } else { Err(replaced()) }
        };
        self.read(key, request)
    }

    /// The objects in the folder `prefix` and below it, in no set order.
    pub fn list(&self, prefix: &str) -> Result<Vec<Object>> {
        let request = |store: Store, path| async move {
            let mut attempts = 1..;
            loop {
                let listed = store.list(Some(&path)).try_collect::<Vec<_>>().await;
                // The library retries a page's request, but not an answer that breaks off.
                let broke_off =
                    listed.as_ref().is_err_and(|error| error.to_string().contains("list response"));
                if !broke_off || attempts.next() == Some(4) {
                    return listed;
                }
            }
        };
        let listed = self.read(prefix, request)?.wait()?;
        if let Some(last) = listed.last().filter(|_| listed.len() == PAGE && self.root.starts_with("s3:")) {
            self.require_paging(prefix, last.location.clone())?;
        }
        Ok(listed.into_iter().map(Object::from).collect())
    }

    /// A store that knows only S3's first listing call starts over whatever it is asked, and the library takes its
    /// first page for all.
    fn require_paging(&self, prefix: &str, last: Path) -> Result<()> {
        let starts_over = |store: Store, path| async move {
            let next = store.list_with_offset(Some(&path), &last).try_next().await?;
            Ok(next.is_some_and(|next| next.location < last))
        };
        let error = || {
            Error::io(format!("the store lists only the first {PAGE} objects, as it lacks ListObjectsV2"))
                .advise("name the objects, or smaller folders")
                .in_file(self.url_of(prefix))
        };
        if self.read(prefix, starts_over)?.wait()? { Err(error()) } else { Ok(()) }
    }

    /// Writes a small object at once. False, and nothing is written, if `condition` does not hold.
    pub fn put(&self, key: &str, content: Bytes, condition: Condition) -> Result<bool> {
        let conditional = !matches!(condition, Condition::Always);
        let mode = match condition {
            Condition::Always => PutMode::Overwrite,
            Condition::Absent => PutMode::Create,
            Condition::Unchanged(object) => {
                PutMode::Update(UpdateVersion { e_tag: object.etag.clone(), version: object.version.clone() })
            }
        };
        let request = |store: Store, path| async move {
            match store.put_opts(&path, content.into(), mode.into()).await {
                Err(StoreError::AlreadyExists { .. } | StoreError::Precondition { .. }) if conditional => {
                    Ok(false)
                }
                result => result.map(|_| true),
            }
        };
        self.write(key, request)
    }

    /// Copies an object that is not empty within the store. False if there is none at `from`.
    pub fn copy(&self, from: &str, to: &str) -> Result<bool> {
        let target = self.path(to)?;
        let copied =
            self.write(from, |store, from| async move { if_found(store.copy(&from, &target).await) })?;
        if copied.is_none() {
            return Ok(false);
        }
        // Azure may answer first and copy later, which the library does not report. Until then the copy is empty.
        let started = Instant::now();
        while self.root.starts_with("az:") && self.head(to)?.is_some_and(|copy| copy.size == 0) {
            if started.elapsed() > LONGEST_COPY {
                return Err(Error::io("the store has not finished a copy")
                    .advise("run again")
                    .in_file(self.url_of(to)));
            }
            std::thread::sleep(Duration::from_millis(250));
        }
        Ok(true)
    }

    pub(super) fn start_multipart(&self, key: &str) -> Result<Box<dyn object_store::MultipartUpload>> {
        self.write(key, |store, path| async move { store.put_multipart(&path).await })
    }

    /// It is no error if there is no such object.
    pub fn delete(&self, key: &str) -> Result<()> {
        self.write(key, |store, path| async move { if_found(store.delete(&path).await).map(drop) })
    }
}

type Defaults = &'static [(ClientConfigKey, &'static str)];

/// Only an endpoint that the user gave can be plain HTTP, and the library's 30 seconds for a request are too few
/// for a large part on a slow line.
const WRITING: Defaults = &[(ClientConfigKey::AllowHttp, "true"), (ClientConfigKey::Timeout, "10m")];
/// The library retries only in a request's first three minutes, so a stall must be noticed well within them.
const READING: Defaults = &[WRITING[0], WRITING[1], (ClientConfigKey::ReadTimeout, "30s")];

/// A client for the bucket at `root`, with those of `defaults` that the environment does not set.
fn connect(root: &str, defaults: Defaults) -> Result<Store> {
    choose_cryptography();
    let (_, name) = root.split_once("://").unwrap_or_default();
    macro_rules! build {
        ($builder:expr, $key:ident, $prefix:literal) => {
            defaults
                .iter()
                .filter(|(key, _)| {
                    std::env::var_os([$prefix, &key.as_ref().to_uppercase()].concat()).is_none()
                })
                .fold($builder, |builder, &(key, value)| builder.with_config($key::Client(key), value))
                .build()
                .map(|store| Arc::new(store) as Store)
                .map_err(failure)
        };
    }
    // Objects are deleted one at a time, and some stores that speak these protocols have no call for many.
    match Scheme::of(root) {
        Some(Scheme::S3) => {
            let builder = AmazonS3Builder::from_env().with_disable_bulk_delete(true);
            build!(builder.with_bucket_name(name), AmazonS3ConfigKey, "AWS_")
        }
        Some(Scheme::Google) => {
            let builder = GoogleCloudStorageBuilder::from_env().with_disable_bulk_delete(true);
            build!(builder.with_bucket_name(name), GoogleConfigKey, "GOOGLE_")
        }
        Some(Scheme::Azure) => {
            build!(MicrosoftAzureBuilder::from_env().with_container_name(name), AzureConfigKey, "AZURE_")
        }
        _ => Err(Error::usage("an object store's URL starts with s3://, gs:// or az://")),
    }
}

fn if_found<T>(result: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
    match result {
        Err(StoreError::NotFound { .. }) => Ok(None),
        result => result.map(Some),
    }
}

#[cfg(test)]
mod tests;
