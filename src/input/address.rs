//! Sources as another process finds them again, and files that can be read from any offset.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::choice::Verdict;
use super::content::{Reader, Seekable, read_range};
use super::discover::Discovery;
use super::origin::Place;
use super::pipe::Keep;
use super::settings::Settings;
use super::{Catalog, Input, Origin, Source};
use crate::error::{Error, Result};
use crate::options::Options;

/// Leads to one version of one source, from any folder and without listing its neighbours.
#[derive(Clone, Deserialize, Serialize)]
pub struct Address {
    /// An absolute path, or a URL with its secrets.
    location: PathBuf,
    name: String,
    root: Option<PathBuf>,
    size: Option<u64>,
    modified: Option<SystemTime>,
    verdict: Verdict,
}

/// A document that is stored as it is read: neither packed nor in another encoding than UTF-8.
#[derive(Clone)]
pub struct Verbatim {
    pub origin: Arc<Origin>,
    pub(super) stored: Arc<dyn Seekable>,
}

impl Verbatim {
    /// The length of its text, which starts after any byte-order mark.
    pub fn size(&self) -> u64 {
        self.stored.size() - self.origin.reading.mark as u64
    }

    pub fn read(&self, range: Range<u64>) -> Reader {
        let mark = self.origin.reading.mark as u64;
        read_range(&self.stored, range.start + mark..range.end.min(self.size()) + mark)
    }
}

impl Source {
    pub fn address(&self) -> Result<Address> {
        let (location, root) = match &self.place {
            Place::Local { path, root, .. } => (std::path::absolute(path)?, Some(std::path::absolute(root)?)),
            Place::Remote => (self.url.as_ref().unwrap_or(&self.name).into(), None),
            _ => {
                return Err(Error::usage("other processes cannot read this input")
                    .advise("save it to a file that they all can reach")
                    .in_file(&self.name));
            }
        };
        let Self { size, modified, verdict, .. } = *self;
        Ok(Address { location, name: self.name.clone(), root, size, modified, verdict })
    }
}

impl Catalog {
    /// Fails if a source has changed since its address was taken.
    pub fn at(addresses: &[Address], options: &Options) -> Result<Self> {
        let settings = Arc::new(Settings::new(options)?);
        let (mut discovery, mut sources) = (Discovery::new(&settings, Keep::Head), Vec::new());
        for address in addresses {
            discovery.add(&Input::Path(address.location.clone()))?;
            // A name that reads as a glob may lead to other sources too.
            let same = |found: &Source| {
                (found.name == address.name || found.path.as_ref() == Some(&address.location))
                    && (found.size, found.modified) == (address.size, address.modified)
            };
            let found = discovery.sources.drain(..).find(same);
            let mut source = found.ok_or_else(|| Error::input_changed().in_file(&address.name))?;
            if let (Place::Local { root, .. }, Some(original)) = (&mut source.place, &address.root) {
                *root = original.as_path().into();
            }
            sources.push(Source { name: address.name.clone(), verdict: address.verdict, ..source });
        }
        discovery.sources = sources;
        Ok(Self::of(discovery))
    }
}
