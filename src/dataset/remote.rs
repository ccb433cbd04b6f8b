//! A dataset in an object store.
//!
//! A store has no locks, so the manifest is replaced only if it is still the one that was read. Parts
//! are uploaded under hidden keys before that, and copied to their own after it.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::manifest::{Manifest, Pending};
use super::names::{MANIFEST, WORK, join};
use super::{Storage, lost, unpublished};
use crate::error::{Error, Result};
use crate::store::{Bucket, Condition, Object};

/// Requests spend their time waiting, so this many are under way at once.
const REQUESTS: usize = 8;
const DOWNLOAD_SIZE: u64 = 16 << 20;

pub struct Remote {
    bucket: Bucket,
    prefix: String,
    /// As it was last read or written.
    manifest: Option<Object>,
    /// What other runs had staged before our commit. Their own commits cannot succeed after it.
    stale: Vec<String>,
}

fn for_each<T: Sync>(items: &[T], request: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(REQUESTS).max(1));
        let threads: Vec<_> =
            shares.map(|share| scope.spawn(|| share.iter().try_for_each(&request))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

impl Remote {
    pub fn open(url: &str) -> Result<Self> {
        let (bucket, prefix) = Bucket::open(url)?;
        Ok(Self { bucket, prefix: prefix.trim_matches('/').to_owned(), manifest: None, stale: Vec::new() })
    }

    /// A private folder in `temporary` that every run to this dataset finds again.
    pub fn workshop(&self, temporary: &Path) -> Result<PathBuf> {
        let name = format!("xml2parquet-{:08x}", crc32fast::hash(self.name_of("").as_bytes()));
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, MetadataExt};
            let user = tempfile::tempfile_in(temporary)
                .map_err(|error| Error::io(error).in_file(temporary.display()))?
                .metadata()?
                .uid();
            let folder = temporary.join(format!("{name}-{user}"));
            _ = std::fs::DirBuilder::new().mode(0o700).create(&folder);
            if folder.symlink_metadata().is_ok_and(|found| found.uid() != user) {
                return Err(Error::io("this folder is another user's")
                    .advise("choose a --temp-dir")
                    .in_file(folder.display()));
            }
            Ok(folder)
        }
        #[cfg(not(unix))]
        Ok(temporary.join(name))
    }

    fn key(&self, path: &str) -> String {
        join(&self.prefix, path)
    }

    fn staged_key(&self, name: &str) -> String {
        self.key(&join(WORK, name))
    }

    fn is_current(&self) -> Result<bool> {
        let etag = |object: Option<&Object>| object.map(|object| object.etag.clone());
        Ok(etag(self.bucket.head(&self.key(MANIFEST))?.as_ref()) == etag(self.manifest.as_ref()))
    }
}

impl Storage for Remote {
    fn name_of(&self, path: &str) -> String {
        self.bucket.url_of(&self.key(path))
    }

    fn holds(&self, wanted: &dyn Fn(&str) -> bool) -> Result<bool> {
        let work = self.staged_key("") + "/";
        Ok(self
            .bucket
            .list(&self.prefix)?
            .iter()
            .any(|object| object.size > 0 && !object.key.starts_with(&work) && wanted(&object.key)))
    }

    fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.bucket.head(&self.key(path))?.is_some())
    }

    fn fetch(&self, path: &str, workshop: &Path) -> Result<Option<Box<dyn AsRef<Path> + Send + Sync>>> {
        let Some(object) = self.bucket.head(&self.key(path))? else { return Ok(None) };
        let mut copy = tempfile::NamedTempFile::new_in(workshop)?;
        for start in (0..object.size).step_by(DOWNLOAD_SIZE as usize) {
            copy.write_all(
                &self.bucket.get_range(&object, start..object.size.min(start + DOWNLOAD_SIZE))?.wait()?,
            )?;
        }
        Ok(Some(Box::new(copy.into_temp_path())))
    }

    fn read_manifest(&mut self) -> Result<Option<Vec<u8>>> {
        let (object, bytes) = self.bucket.get(&self.key(MANIFEST))?.unzip();
        self.manifest = object;
        Ok(bytes.map(Vec::from))
    }

    fn write_manifest(&mut self, manifest: &Manifest) -> Result<bool> {
        let (key, bytes) = (self.key(MANIFEST), bytes::Bytes::from(manifest.to_bytes()?));
        let written = self.bucket.put(
            &key,
            bytes.clone(),
            self.manifest.as_ref().map_or(Condition::Absent, Condition::Unchanged),
        );
        // A put whose answer was lost may have taken place, and then its retry is refused.
        let is_commit = manifest.pending != Pending::default();
        let unsure = |error| if is_commit { unpublished(error, "may be") } else { error };
        let follows_ours = |found: &[u8]| {
            Manifest::parse(found).is_ok_and(|own| own.earlier_commits.contains(&manifest.commit))
        };
        match self.bucket.get(&key).map_err(unsure)? {
            Some((object, found)) if found == bytes => {
                self.manifest = Some(object);
                Ok(true)
            }
            Some((_, found)) if is_commit && follows_ours(&found) => Ok(true),
            _ => written,
        }
    }

    fn stage(&mut self, drafts: &[&Path], commit: &str) -> Result<Vec<String>> {
        self.stale = self.bucket.list(&self.staged_key(""))?.into_iter().map(|object| object.key).collect();
        let named: Vec<_> =
            drafts.iter().enumerate().map(|(at, draft)| (format!("{commit}-{at}.tmp"), draft)).collect();
        let uploaded = for_each(&named, |(name, draft)| self.bucket.upload(&self.staged_key(name), draft));
        uploaded.map(|()| named.into_iter().map(|(name, _)| name).collect())
    }

    fn unstage(&self, names: &[String]) -> Result<()> {
        for_each(names, |name| self.bucket.delete(&self.staged_key(name)))
    }

    fn carry_out(&mut self, Pending { publish, remove }: &Pending) -> Result<()> {
        // Another run that finds the manifest pending does the same, and may then go on to its own load.
        for_each(publish, |(staged, part)| {
            // Stores differ in what they answer to a copy of nothing.
            let copied = self.exists(&join(WORK, staged))?
                && self.bucket.copy(&self.staged_key(staged), &self.key(part))?;
            if !copied && !self.exists(part)? && self.is_current()? {
                return Err(lost(part));
            }
            self.bucket.delete(&self.staged_key(staged))
        })?;
        for_each(
            remove,
            |part| if self.is_current()? { self.bucket.delete(&self.key(part)) } else { Ok(()) },
        )?;
        for_each(&std::mem::take(&mut self.stale), |key| self.bucket.delete(key))
    }
}
