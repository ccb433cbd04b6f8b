//! Memory-mapped files.
#![allow(unsafe_code)]

use std::fs::{File, Metadata};
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;

use super::content::LocalFile;
use super::truncation::Guard;
use crate::error::{Error, Result};

pub struct Mapping {
    /// Declared first, so that the guard ends before the addresses are given up.
    guard: Guard,
    map: Mmap,
    /// No descriptor is kept, because thousands of files may be mapped at once.
    file: Arc<LocalFile>,
    mapped: Metadata,
}

struct Owner(Arc<Mapping>);

impl AsRef<[u8]> for Owner {
    fn as_ref(&self) -> &[u8] {
        &self.0.map
    }
}

impl Mapping {
    /// `None` if the file cannot be mapped safely, and must be read instead.
    pub(super) fn new(file: &Arc<LocalFile>, opened: &File) -> Option<Arc<Self>> {
        // SAFETY: the mapping is only read, `Guard` survives truncation, and `verify` reports any change.
        let map = unsafe { Mmap::map(opened) }.ok()?;
        let mapped = opened.metadata().ok()?;
        Some(Arc::new(Self { guard: Guard::new(&map)?, map, file: file.clone(), mapped }))
    }

    pub fn bytes(self: &Arc<Self>) -> Bytes {
        Bytes::from_owner(Owner(self.clone()))
    }

    /// Takes the pages of `part`, a slice of this mapping, and `margin` bytes on either side of it,
    /// out of the resident set. They can still be read.
    #[cfg(unix)]
    pub fn release_around(&self, part: &[u8], margin: usize) {
        let Some(start) = part.as_ptr().addr().checked_sub(self.map.as_ptr().addr()) else { return };
        let (start, end) = (start.saturating_sub(margin), (start + part.len() + margin).min(self.map.len()));
        if start < end {
            // SAFETY: dropping pages of a shared, read-only file mapping does not change what is read from it.
            let _ = unsafe {
                self.map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, end - start)
            };
        }
    }

    pub fn release(&self, part: &[u8]) {
        self.release_around(part, 0);
    }

    /// The system trims the resident set unasked.
    #[cfg(not(unix))]
    pub fn release_around(&self, _part: &[u8], _margin: usize) {}

    /// Fails if the file was cut short or changed while it was mapped. Lost pages read as zeros until then.
    pub fn verify(&self) -> Result<()> {
        if self.guard.tripped() {
            return Err(Error::input_changed().in_file(self.file.path.display()));
        }
        // A file that was deleted or replaced lives on unchanged in the mapping.
        let now = self.file.path.metadata().ok().filter(|now| same_file(now, &self.mapped));
        now.map_or(Ok(()), |now| self.file.compare(&now))
            .map_err(|error| error.in_file(self.file.path.display()))
    }
}

#[cfg(unix)]
fn same_file(a: &Metadata, b: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

#[cfg(not(unix))]
fn same_file(a: &Metadata, b: &Metadata) -> bool {
    a.created().ok() == b.created().ok()
}
