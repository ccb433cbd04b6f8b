//! The members of zip, 7z and tar archives, none of which is unpacked to disk.

mod sequence;
pub mod sevenz;
pub mod tar;
pub mod zip;

use std::io::{self, Read};
use std::sync::Arc;
use std::time::SystemTime;

use super::Origin;
use super::choice::Verdict;
use super::content::{Content, Stored};
use super::dtds::Neighbours;
use super::open::Entry;
use super::origin::Place;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::threads::lock;

pub type Entries = Box<dyn Iterator<Item = Entry> + Send>;

/// An archive that is being read.
pub struct Archive {
    pub origin: Arc<Origin>,
    pub verdict: Verdict,
    pub depth: usize,
    pub settings: Arc<Settings>,
}

/// What an archive says about a member.
struct Member {
    path: String,
    size: u64,
    modified: Option<SystemTime>,
    /// False for a link or device, whose bytes are no file's content.
    regular: bool,
}

impl Member {
    fn new(path: &str, size: u64, modified: Option<SystemTime>, regular: bool) -> Self {
        let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !matches!(*part, "" | ".")).collect();
        Self { path: parts.join("/"), size, modified, regular }
    }
}

impl Archive {
    fn name_of(&self, member: &Member) -> String {
        format!("{}/{}", self.origin.name, member.path)
    }

    /// `None`, and a note of it, if the member is not to be read.
    fn choose(&self, member: &Member) -> Option<Verdict> {
        let verdict = self.settings.choice.judge(&member.path, self.verdict);
        if verdict == Verdict::PassOver || !member.regular {
            self.settings.pass_over(self.name_of(member));
            return None;
        }
        Some(verdict)
    }

    /// For a chosen member that has the path of an earlier one.
    fn note_repeat(&self, member: &Member) {
        lock(&self.settings.repeated).insert(self.name_of(member));
    }

    fn entry(
        &self,
        member: &Member,
        verdict: Verdict,
        stored: Result<Stored>,
        dtds: &Arc<Neighbours>,
    ) -> Entry {
        let origin = Origin {
            name: self.name_of(member),
            source: self.origin.source,
            row: self.origin.row.clone(),
            size: Some(member.size),
            modified: member.modified,
            place: Place::Member {
                archive: self.origin.clone(),
                path: member.path.clone(),
                dtds: dtds.clone(),
            },
            ..Origin::default()
        };
        Entry {
            origin,
            content: stored.map(Content::from),
            verdict,
            depth: self.depth + 1,
            settings: Some(self.settings.clone()),
        }
    }

    /// Stands for the members that an error has put out of reach.
    fn failure(&self, error: Error) -> Entry {
        Entry {
            settings: None,
            origin: (*self.origin).clone(),
            content: Err(error),
            verdict: self.verdict,
            depth: self.depth,
        }
    }
}

fn encrypted() -> Error {
    Error::data("the archive is encrypted").advise("unpack it with its password, and pipe the XML to `-`")
}

fn unsupported(method: impl std::fmt::Display) -> Error {
    Error::data(format!("the compression method {method} is not supported"))
        .advise("unpack it with 7-Zip, and pipe the XML to `-`")
}

/// Checks a member against the size and CRC-32 that its archive records.
struct Verified<R> {
    reader: R,
    missing: u64,
    checksum: Option<(u32, crc32fast::Hasher)>,
}

impl<R> Verified<R> {
    fn new(reader: R, size: u64, checksum: Option<u32>) -> Self {
        Self {
            reader,
            missing: size,
            checksum: checksum.map(|checksum| (checksum, crc32fast::Hasher::new())),
        }
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let too_long = || io::Error::other("a member is longer than the archive says");
        self.missing = self.missing.checked_sub(count as u64).ok_or_else(too_long)?;
        let ended = count == 0 && !buffer.is_empty();
        if ended && self.missing > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some((expected, hasher)) = &mut self.checksum {
            hasher.update(&buffer[..count]);
            if ended && hasher.clone().finalize() != *expected {
                return Err(io::Error::other("a member fails its checksum"));
            }
        }
        Ok(count)
    }
}
