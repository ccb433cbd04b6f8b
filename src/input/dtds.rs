//! Finds the DTDs that lie beside a document. Nothing outside its folder or archive is read.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use percent_encoding::percent_decode_str;

use super::choice::is_hidden;
use super::encoding::Encodings;
use super::transcode::bytes_to_utf8;
use crate::error::{Error, Result};
use crate::options::Options;
use crate::threads::lock;

pub const LARGEST_DTD: u64 = 64 << 20;

type Fetch = Box<dyn FnMut(&str) -> Result<Option<Bytes>> + Send>;
/// The answers so far, by path.
type Known = HashMap<String, Result<Option<Bytes>>>;

/// The files of one folder or archive, as places to look for a DTD.
pub struct Neighbours {
    encodings: Encodings,
    state: Mutex<(Fetch, Known)>,
}

impl fmt::Debug for Neighbours {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Neighbours")
    }
}

impl Neighbours {
    /// `fetch` gives the bytes at a relative path that holds no `..`.
    pub(super) fn new(
        encodings: Encodings,
        fetch: impl FnMut(&str) -> Result<Option<Bytes>> + Send + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { encodings, state: Mutex::new((Box::new(fetch), HashMap::new())) })
    }

    pub(super) fn in_folder(folder: PathBuf, encodings: Encodings) -> Arc<Self> {
        Self::new(encodings, move |path| {
            // Links are resolved first, so that none leads out of the folder.
            let inside = |file: &PathBuf| folder.canonicalize().is_ok_and(|folder| file.starts_with(folder));
            let found = folder.join(path).canonicalize().ok().filter(|file| inside(file) && file.is_file());
            found.map(|file| read_dtd(File::open(file)?)).transpose()
        })
    }

    /// The text that a relative `system_id` names for the document at `document`, a path among these files.
    pub(super) fn find(&self, document: &str, system_id: &str) -> Result<Option<Bytes>> {
        let id = percent_decode_str(system_id).decode_utf8_lossy().replace('\\', "/");
        let absolute = id.starts_with('/') || (id.contains(':') && id.contains('/'));
        let Some(path) = resolve(document, &id).filter(|_| !absolute) else { return Ok(None) };
        let (fetch, known) = &mut *lock(&self.state);
        let text = known.entry(path).or_insert_with_key(|path| {
            let text = fetch(path).and_then(|bytes| bytes.map(|b| decode(b, self.encodings)).transpose());
            text.map_err(|error| error.in_file(path))
        });
        text.clone()
    }
}

/// Follows `id` from the folder of `document`. `None` if it leads above the top, or to a hidden file.
fn resolve(document: &str, id: &str) -> Option<String> {
    let mut parts: Vec<_> = document.split('/').collect();
    parts.pop();
    for part in id.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    (!is_hidden(id)).then(|| parts.join("/"))
}

pub fn read_dtd(reader: impl Read) -> Result<Bytes> {
    let mut bytes = Vec::new();
    if reader.take(LARGEST_DTD + 1).read_to_end(&mut bytes)? as u64 > LARGEST_DTD {
        return Err(Error::data(format!(
            "a DTD or XML Schema cannot be larger than {} MiB",
            LARGEST_DTD >> 20
        )));
    }
    Ok(bytes.into())
}

fn decode(bytes: Bytes, encodings: Encodings) -> Result<Bytes> {
    let reading = encodings.for_dtd().detect(&bytes, false)?.unwrap_or_default();
    Ok(bytes_to_utf8(bytes.slice(reading.mark..), reading.charset))
}

/// The UTF-8 text of a DTD or XML Schema that the user named.
pub fn schema_text(path: &Path, options: &Options) -> Result<Bytes> {
    let encodings = Encodings::new(options)?;
    let load = || decode(read_dtd(File::open(path)?)?, encodings);
    load().map_err(|error| error.in_file(path.display()))
}

/// The file of `--dtd`.
#[derive(Clone, Debug)]
pub struct GivenDtd {
    pub text: Bytes,
    beside: Arc<Neighbours>,
}

impl GivenDtd {
    pub fn new(options: &Options) -> Result<Option<Self>> {
        let Some(path) = &options.dtd else { return Ok(None) };
        let beside = Neighbours::in_folder(path.with_file_name("."), Encodings::new(options)?);
        Ok(Some(Self { text: schema_text(path, options)?, beside }))
    }

    /// A module that it refers to.
    pub fn sibling(&self, system_id: &str) -> Result<Option<Bytes>> {
        self.beside.find("", system_id)
    }
}
