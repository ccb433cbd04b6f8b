//! Stored bytes, wherever they are, read in order or by position.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use bytes::Bytes;
use rawzip::{FileReader, ReaderAt};

use super::pipe::Pipe;
use crate::error::{Error, Result};

pub type Reader = Box<dyn Read + Send>;

/// Bytes that several threads can read at any position.
pub trait Seekable: Send + Sync + 'static {
    fn size(&self) -> u64;

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// A reader for a long range, if there is a faster way than `read_at`.
    fn stream(self: Arc<Self>, _range: Range<u64>) -> Option<Reader> {
        None
    }
}

pub fn read_range(stored: &Arc<dyn Seekable>, range: Range<u64>) -> Reader {
    let by_position = || Position { stored: stored.clone(), offset: range.start };
    let length = range.end.saturating_sub(range.start);
    stored.clone().stream(range.clone()).unwrap_or_else(|| Box::new(by_position().take(length)))
}

/// A place of its own in a shared [`Seekable`].
pub struct Position {
    pub stored: Arc<dyn Seekable>,
    pub offset: u64,
}

impl Read for Position {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stored.read_at(buffer, self.offset).inspect(|&count| self.offset += count as u64)
    }
}

impl Seek for Position {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(step) => self.stored.size().checked_add_signed(step),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
        };
        self.offset = offset.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}

impl Seekable for Bytes {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        (&self[offset.min(self.size()) as usize..]).read(buffer)
    }
}

/// A regular file, as it was when it was found.
#[derive(Clone, Debug)]
pub struct LocalFile {
    pub path: PathBuf,
    pub size: u64,
    pub modified: Option<SystemTime>,
}

impl LocalFile {
    /// Fails if the file has changed, because every pass must see the same bytes.
    pub fn open(&self) -> Result<File> {
        let file = File::open(&self.path)?;
        self.compare(&file.metadata()?)?;
        Ok(file)
    }

    pub fn compare(&self, now: &std::fs::Metadata) -> Result<()> {
        if now.len() == self.size && now.modified().ok() == self.modified {
            Ok(())
        } else {
            Err(Error::input_changed())
        }
    }
}

struct OpenFile(FileReader, u64);

impl Seekable for OpenFile {
    fn size(&self) -> u64 {
        self.1
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        match self.0.read_at(buffer, offset).map_err(Error::io)? {
            0 if offset < self.1 && !buffer.is_empty() => Err(Error::input_changed().into()),
            count => Ok(count),
        }
    }
}

/// Counts the stored bytes that are read, for the progress bar.
struct Metered(Arc<dyn Seekable>, Arc<AtomicU64>);

impl Seekable for Metered {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset).inspect(|&count| _ = self.1.fetch_add(count as u64, Ordering::Relaxed))
    }

    fn stream(self: Arc<Self>, range: Range<u64>) -> Option<Reader> {
        Some(metered(self.0.clone().stream(range)?, self.1.clone()))
    }
}

fn metered(mut reader: Reader, meter: Arc<AtomicU64>) -> Reader {
    from_fn(move |buffer| {
        reader.read(buffer).inspect(|&count| _ = meter.fetch_add(count as u64, Ordering::Relaxed))
    })
}

/// For compressed data that ends before its input does.
pub fn stray_bytes() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "other bytes follow its end")
}

/// A reader made of a closure.
pub fn from_fn(read: impl FnMut(&mut [u8]) -> io::Result<usize> + Send + 'static) -> Reader {
    struct FromFn<F>(F);
    impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for FromFn<F> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            if buffer.is_empty() { Ok(0) } else { self.0(buffer) }
        }
    }
    Box::new(FromFn(read))
}

#[derive(Clone)]
pub enum Stored {
    File(Arc<LocalFile>),
    Bytes(Bytes),
    /// Must be read in its turn, because it may block or hold up what follows it.
    Pipe(Arc<Pipe>),
    #[cfg(feature = "cloud")]
    Object(Arc<dyn Seekable>),
    /// A member that can be unpacked any number of times.
    Member(Arc<dyn Fn() -> Result<Reader> + Send + Sync>),
}

/// What a file or member holds, still packed and encoded.
#[derive(Clone)]
pub struct Content {
    pub stored: Stored,
    pub meter: Option<Arc<AtomicU64>>,
}

impl From<Stored> for Content {
    fn from(stored: Stored) -> Self {
        Self { stored, meter: None }
    }
}

impl Content {
    /// Reads from the first byte. Failures carry an [`Error`], which tells them from a decoder's own.
    pub fn reader(&self) -> Result<Reader> {
        let reader = match &self.stored {
            Stored::File(file) => {
                let mut file = file.open()?;
                from_fn(move |buffer| Ok(file.read(buffer).map_err(Error::io)?))
            }
            Stored::Bytes(bytes) => Box::new(Cursor::new(bytes.clone())),
            Stored::Pipe(pipe) => pipe.reader(),
            #[cfg(feature = "cloud")]
            Stored::Object(object) => read_range(object, 0..object.size()),
            Stored::Member(unpack) => unpack()?,
        };
        Ok(match &self.meter {
            Some(meter) => metered(reader, meter.clone()),
            None => reader,
        })
    }

    /// Access by position, unless the content can only be unpacked in order.
    pub fn seekable(&self) -> Result<Option<Arc<dyn Seekable>>> {
        let stored: Arc<dyn Seekable> = match &self.stored {
            Stored::File(file) => Arc::new(OpenFile(file.open()?.into(), file.size)),
            Stored::Bytes(bytes) => Arc::new(bytes.clone()),
            Stored::Pipe(pipe) => pipe.clone().drained()?,
            #[cfg(feature = "cloud")]
            Stored::Object(object) => object.clone(),
            Stored::Member(_) => return Ok(None),
        };
        Ok(Some(match &self.meter {
            Some(meter) => Arc::new(Metered(stored, meter.clone())),
            None => stored,
        }))
    }

    pub fn is_remote(&self) -> bool {
        match self.stored {
            #[cfg(feature = "cloud")]
            Stored::Object(_) => true,
            _ => false,
        }
    }

    /// The same bytes for a second reader, whose work is no progress.
    pub fn unmetered(&self) -> Self {
        self.stored.clone().into()
    }
}
