//! Where a finished file goes. Nothing appears under its name before it is whole and on the disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{TempDir, TempPath};

use crate::error::{Error, Result};
use crate::files::{refuse_if_input, sync_file, sync_folder};
use crate::options::Options;
#[cfg(feature = "cloud")]
use crate::store::Bucket;
use crate::store::is_url;

pub enum Target {
    File {
        path: PathBuf,
        overwrite: bool,
    },
    /// Parquet may need repair at the end, so it is drafted in this folder first.
    Stdout {
        drafts: TempDir,
    },
    #[cfg(feature = "cloud")]
    Object {
        bucket: Bucket,
        key: String,
        overwrite: bool,
        drafts: TempDir,
    },
}

impl Target {
    /// A file, an object's URL, or `-`.
    pub fn new<'a>(output: &Path, options: &Options, inputs: impl Iterator<Item = &'a Path>) -> Result<Self> {
        let drafts = || private_folder(&options.temp_folder());
        match output.to_str() {
            Some("-") => Ok(Self::Stdout { drafts: drafts()? }),
            #[cfg(feature = "cloud")]
            Some(url) if is_url(url) => {
                let (bucket, key) = Bucket::open(url)?;
                refuse_if_taken(&bucket, &key, options.overwrite)?;
                Ok(Self::Object { bucket, key, overwrite: options.overwrite, drafts: drafts()? })
            }
            #[cfg(not(feature = "cloud"))]
            Some(url) if is_url(url) => Err(no_cloud()),
            _ => Self::file(output, options.overwrite, inputs),
        }
    }

    /// Refuses an output that exists, unless it may be overwritten, and always one that is among `inputs`.
    pub fn file<'a>(path: &Path, overwrite: bool, inputs: impl Iterator<Item = &'a Path>) -> Result<Self> {
        let refusal =
            |cause: &str, advice: &str| Err(Error::io(cause).advise(advice).in_file(path.display()));
        refuse_if_input(path, inputs)?;
        let target = Self::File { path: path.to_owned(), overwrite };
        match path.metadata() {
            Ok(found) if !found.is_file() => {
                refusal("the output is not a regular file", "choose another name, or `-` for standard output")
            }
            Ok(_) if !overwrite => Err(exists().in_file(path.display())),
            _ if !target.folder().is_dir() => {
                refusal("the output's folder does not exist", "create it first")
            }
            _ => Ok(target),
        }
    }

    /// Where its temporary files belong.
    pub fn folder(&self) -> &Path {
        match self {
            Self::File { path, .. } => {
                path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
            }
            Self::Stdout { drafts } => drafts.path(),
            #[cfg(feature = "cloud")]
            Self::Object { drafts, .. } => drafts.path(),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::File { path, .. } => path.display().to_string(),
            Self::Stdout { .. } => "standard output".to_owned(),
            #[cfg(feature = "cloud")]
            Self::Object { bucket, key, .. } => bucket.url_of(key),
        }
    }

    /// Returns the file's size.
    pub fn publish(&self, finished: TempPath) -> Result<u64> {
        let size = finished.metadata()?.len();
        match self {
            Self::File { path, overwrite } => {
                sync_file(&finished)?;
                if *overwrite { finished.persist(path) } else { finished.persist_noclobber(path) }
                    .map_err(|failure| failure.error)?;
                sync_folder(self.folder())?;
            }
            Self::Stdout { .. } => {
                let mut stdout = io::stdout().lock();
                io::copy(&mut File::open(&finished)?, &mut stdout)?;
                stdout.flush()?;
            }
            #[cfg(feature = "cloud")]
            Self::Object { bucket, key, overwrite, .. } => {
                // It may have appeared during the run, and an upload in parts takes no condition.
                refuse_if_taken(bucket, key, *overwrite)?;
                bucket.upload(key, &finished)?;
            }
        }
        Ok(size)
    }
}

/// A draft has the permissions of any new file, which are too wide for a folder that all users share.
fn private_folder(parent: &Path) -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder
        .prefix(".xml2parquet-")
        .tempdir_in(parent)
        .map_err(|error| Error::io(error).in_file(parent.display()))
}

fn exists() -> Error {
    Error::io("the output exists").advise("to replace it, use --overwrite")
}

#[cfg(feature = "cloud")]
fn refuse_if_taken(bucket: &Bucket, key: &str, overwrite: bool) -> Result<()> {
    if !overwrite && bucket.head(key)?.is_some() { Err(exists().in_file(bucket.url_of(key))) } else { Ok(()) }
}

#[cfg(not(feature = "cloud"))]
pub fn no_cloud() -> Error {
    Error::usage("this build cannot write to an object store").advise("build it with the `cloud` feature")
}
