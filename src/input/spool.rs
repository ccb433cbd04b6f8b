//! A copy of a stream in a nameless temporary file, which is rarely read again.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

/// It goes through the page cache, so where memory is plenty it is gone before the disk has seen it.
pub struct Spool {
    folder: PathBuf,
    file: File,
}

impl Spool {
    pub fn new(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).map_err(|error| failure(folder, error))?;
        Ok(Self { folder: folder.to_owned(), file })
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.at(SeekFrom::End(0), |file| file.write_all(bytes))
    }

    /// `offset` must be within what was appended.
    pub fn read_at(&mut self, buffer: &mut [u8], offset: u64) -> Result<usize> {
        self.at(SeekFrom::Start(offset), |file| file.read(buffer))
    }

    fn at<T>(&mut self, place: SeekFrom, work: impl FnOnce(&mut File) -> io::Result<T>) -> Result<T> {
        self.file.seek(place).and_then(|_| work(&mut self.file)).map_err(|error| failure(&self.folder, error))
    }
}

fn failure(folder: &Path, error: io::Error) -> Error {
    Error::io(format!(
        "the stream must be read again, but could not be kept in {}: {error}",
        folder.display()
    ))
    .advise("give a folder with enough room in --temp-dir, or save the stream to a file first")
}
