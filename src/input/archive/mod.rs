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
use super::content::{Content, Seekable, Stored, read_range};
use super::dtds::Neighbours;
use super::format::{damaged, is_tar_header};
use super::open::Entry;
use super::origin::Place;
use super::settings::Settings;
use crate::error::{Error, Result};
use crate::threads::lock;

pub type Entries = Box<dyn Iterator<Item = Entry> + Send>;

/// What zip calls a member that it read from a pipe. 7-Zip gives such a member no name.
const PIPED: &str = "-";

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
    /// For a hard link, the path of the member that holds its content.
    target: Option<String>,
}

impl Member {
    fn new(path: &str, size: u64, modified: Option<SystemTime>, regular: bool) -> Self {
        Self { path: plain_path(path), size, modified, regular, target: None }
    }
}

fn plain_path(path: &str) -> String {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect::<Vec<_>>().join("/")
}

impl Archive {
    fn name_of(&self, member: &Member) -> String {
        format!("{}/{}", self.origin.name, member.path)
    }

    /// `None`, and a note of it, if the member is not to be read.
    fn choose(&self, member: &Member) -> Option<Verdict> {
        let choice = &self.settings.choice;
        let unnamed = member.path == PIPED && choice.goes_by_ending(self.verdict);
        let verdict = if unnamed { self.verdict } else { choice.judge(&member.path, self.verdict) };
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

    /// For a zip or 7z, whose index tells of nothing past `end`.
    fn check_end(&self, format: &str, magic: &[u8], stored: &Arc<dyn Seekable>, end: u64) -> Result<()> {
        let rest = read_range(stored, end..stored.size());
        let more = more_follows(rest, &[magic], &self.origin.name, &self.settings);
        if more.map_err(|error| damaged(format, error))? { Err(not_one_archive(format)) } else { Ok(()) }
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

/// Whether the `rest` of a file, after the end of the archive `name`, holds more of an archive: one of `magics`
/// at any offset, or an old tar's header. Any other bytes but zeros are listed as not read.
fn more_follows(mut rest: impl Read, magics: &[&[u8]], name: &str, settings: &Settings) -> io::Result<bool> {
    let (mut before, mut blank) = (Vec::new(), true);
    loop {
        let block = tar::block(&mut rest)?;
        let both = [&before[..], &block].concat();
        if is_tar_header(&block) || magics.iter().any(|magic| memchr::memmem::find(&both, magic).is_some()) {
            return Ok(true);
        } else if block.is_empty() {
            break;
        }
        blank &= block.iter().all(|&byte| byte == 0);
        before = block;
    }
    if !blank {
        settings.pass_over(format!("{name} (the bytes after its end)"));
    }
    Ok(false)
}

fn not_one_archive(format: &str) -> Error {
    Error::data(format!("the {format} archive is truncated, or is several archives in one file"))
        .advise("get the file again")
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
    /// The stated size may lack a multiple of 4 GiB, as in the zips that macOS makes without Zip64.
    wraps: bool,
    checksum: Option<(u32, crc32fast::Hasher)>,
}

impl<R> Verified<R> {
    fn new(reader: R, size: u64, checksum: Option<u32>) -> Self {
        Self {
            reader,
            missing: size,
            wraps: false,
            checksum: checksum.map(|checksum| (checksum, crc32fast::Hasher::new())),
        }
    }
}

impl<R: Read> Read for Verified<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.missing += u64::from(self.wraps && self.missing < count as u64) << 32;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_may_wrap_at_4_gib() {
        let copy = |length: u64, wraps: bool| {
            let member = Verified { wraps, ..Verified::new(io::repeat(0).take(length), 5, None) };
            io::copy(&mut io::BufReader::with_capacity(1 << 18, member), &mut io::sink()).ok()
        };
        assert_eq!(copy((1 << 32) + 5, true), Some((1 << 32) + 5));
        assert_eq!([copy(6, true), copy(6, false), copy(5, true)], [None, None, Some(5)]);
    }
}
