//! What the user names as input, and the sources that this comes to.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use bytes::Bytes;

use super::choice::{Verdict, stem};
use super::content::Stored;
use super::origin::Place;
use super::settings::{SMALL, Settings};

/// Something to read XML from.
#[derive(Clone)]
#[non_exhaustive]
pub enum Input {
    /// A file, folder, glob, archive, URL, or `-` for standard input.
    Path(PathBuf),
    /// A file's content, which may be compressed, and a name for messages.
    Bytes(String, Bytes),
    /// A stream, which may be compressed, and a name for messages.
    Reader(String, Arc<Mutex<dyn Read + Send>>),
}

impl Input {
    /// A file's content, which may be compressed or an archive. `name` appears in messages.
    pub fn bytes(name: impl Into<String>, content: impl Into<Bytes>) -> Self {
        Self::Bytes(name.into(), content.into())
    }

    /// A stream, which may be compressed or an archive. `name` appears in messages.
    pub fn reader(name: impl Into<String>, reader: impl Read + Send + 'static) -> Self {
        Self::Reader(name.into(), Arc::new(Mutex::new(reader)))
    }

    /// A name for its output: `dump` for `old/dump.xml.gz`, and never with a URL's secrets.
    /// A glob, a stream and bytes have none.
    pub fn stem(&self) -> Option<String> {
        let Self::Path(path) = self else { return None };
        let shown =
            path.to_str().map_or_else(|| path.clone(), |text| crate::store::without_secrets(text).into());
        let name = shown.file_name()?.to_str().filter(|name| *name != "-" && !name.contains(['*', '?']))?;
        Some(stem(name).to_owned())
    }
}

macro_rules! from_paths {
    ($($path:ty),+) => {$(
        impl From<$path> for Input {
            fn from(path: $path) -> Self {
                Self::Path(path.into())
            }
        }
    )+};
}

from_paths!(PathBuf, &PathBuf, &Path, String, &String, &str);

impl From<Vec<u8>> for Input {
    fn from(content: Vec<u8>) -> Self {
        Self::bytes("<bytes>", content)
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => {
                write!(f, "Path({:?})", crate::store::without_secrets(&path.to_string_lossy()))
            }
            Self::Bytes(name, bytes) => write!(f, "Bytes({name:?}, {} bytes)", bytes.len()),
            Self::Reader(name, _) => write!(f, "Reader({name:?})"),
        }
    }
}

/// A file, object or stream that the user named, or that was found in a folder or by a glob.
#[derive(Clone)]
pub struct Source {
    /// As given, but never with a secret.
    pub name: String,
    pub size: Option<u64>,
    /// Set for a regular local file.
    pub path: Option<PathBuf>,
    pub modified: Option<SystemTime>,
    /// An object's entity tag.
    pub etag: Option<String>,
    pub(super) access: Access,
    pub(super) place: Place,
    pub(super) verdict: Verdict,
    /// The name leaves out a query, which may be all that tells this URL from another.
    pub(super) abridged: bool,
    /// Set if the job gives its input settings of its own.
    pub(super) settings: Option<Arc<Settings>>,
    /// A download's URL as given, secrets and all.
    pub(super) url: Option<String>,
}

#[derive(Clone)]
pub(super) enum Access {
    Shared(Stored),
    /// Opened anew for each pass.
    #[cfg(feature = "http")]
    Fresh(Arc<dyn Fn() -> Stored + Send + Sync>),
}

impl Source {
    pub(super) fn new(name: String, access: Access) -> Self {
        let (place, verdict) = (Place::Nowhere, Verdict::Read);
        Self {
            name,
            size: None,
            path: None,
            modified: None,
            etag: None,
            access,
            place,
            verdict,
            abridged: false,
            settings: None,
            url: None,
        }
    }

    pub(super) fn is_small_object(&self) -> bool {
        matches!(self.place, Place::Remote) && self.size.is_some_and(|size| size <= SMALL as u64 / 8)
    }

    /// What names it from run to run, however it was spelled: a canonical path or a URL.
    /// A stream has none, and nor has a URL with a query, which could hold a secret.
    ///
    /// `size` with `etag` or `modified` tells whether it has changed.
    pub fn id(&self) -> Option<String> {
        match &self.place {
            Place::Local { path, .. } => Some(path.canonicalize().ok()?.to_string_lossy().into_owned()),
            Place::Remote if !self.abridged => Some(self.name.clone()),
            _ => None,
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).field("size", &self.size).finish_non_exhaustive()
    }
}
