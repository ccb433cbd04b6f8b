//! Tar archives.

use std::io::{self, BufReader, ErrorKind, Read};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::sequence::{self, Sequence, Visit};
use super::{Archive, Entries, Member, Verified};
use crate::error::{Error, Result};
use crate::input::content::{Content, Reader};
use crate::input::format::{READ_SIZE, damaged, is_tar_header};
use crate::input::open::decompressed;
use crate::input::settings::Settings;
use crate::threads::lock;

const BLOCK: usize = 512;

/// How many lines of a pax header are searched. An extended attribute has at most this many bytes.
const PAX_LINES: usize = 64 << 10;

struct Tar {
    name: String,
    opened: Mutex<Option<Reader>>,
    /// For opening it again.
    content: Content,
    settings: Arc<Settings>,
}

pub fn entries(archive: Archive, opened: Reader, content: &Content) -> Entries {
    let (name, settings) = (archive.origin.name.clone(), archive.settings.clone());
    sequence::entries(
        archive,
        Tar { name, opened: Mutex::new(Some(opened)), content: content.unmetered(), settings },
    )
}

impl Sequence for Tar {
    const FORMAT: &'static str = "tar";

    fn walk(&self, first: bool, _wanted: &dyn Fn(&Member) -> bool, visit: &mut Visit) -> Result<()> {
        let opened = lock(&self.opened).take_if(|_| first);
        let reader = match opened {
            Some(reader) => reader,
            None => Box::new(decompressed(&self.content, &self.settings)?.head),
        };
        let mut input = Watched { input: BufReader::with_capacity(READ_SIZE, reader), ended: false };
        // Concatenated archives are all read, and so is the compression's last checksum.
        let mut zero_blocks = 0;
        loop {
            let block = input.block()?;
            if block.is_empty() {
                return if zero_blocks > 0 { Ok(()) } else { Err(truncated()) };
            } else if block.iter().all(|&byte| byte == 0) {
                zero_blocks += block.len() / BLOCK;
            } else if zero_blocks >= 2 && !is_header(&block) {
                return self.pass_over_the_end(block, &mut input);
            } else if is_header(&block)
                && ::tar::Header::from_byte_slice(&block).entry_type().as_byte() == b'V'
            {
                // GNU's volume label has no size, which the crate demands.
                zero_blocks = 0;
            } else if !members(block.as_slice().chain(&mut input), visit)? {
                return Ok(());
            } else {
                zero_blocks = usize::from(!input.ended);
            }
        }
    }
}

impl Tar {
    /// Any bytes may follow the end. If they hold a header, though, they are an archive that is damaged.
    fn pass_over_the_end(&self, mut block: Vec<u8>, input: &mut Watched) -> Result<()> {
        /// POSIX's and GNU's. Stray bytes before a header leave it at any offset.
        const MAGICS: [&[u8]; 2] = [b"ustar\x0000", b"ustar  \0"];
        let mut before = Vec::new();
        while !block.is_empty() {
            let both = [&before[..], &block].concat();
            if is_header(&block) || MAGICS.iter().any(|magic| memchr::memmem::find(&both, magic).is_some()) {
                return Err(broken(io::Error::other("a header is damaged or out of place")));
            }
            before = std::mem::replace(&mut block, input.block()?);
        }
        self.settings.pass_over(format!("{} (the bytes after its end)", self.name));
        Ok(())
    }
}

fn is_header(block: &[u8]) -> bool {
    block.len() == BLOCK && is_tar_header(block)
}

fn broken(error: io::Error) -> Error {
    damaged(Tar::FORMAT, error)
}

fn truncated() -> Error {
    broken(ErrorKind::UnexpectedEof.into())
}

/// Visits the members up to the first block of zeros. False if `visit` has had enough.
fn members(input: impl Read, visit: &mut Visit) -> Result<bool> {
    for entry in ::tar::Archive::new(input).entries().map_err(broken)? {
        let mut entry = entry.map_err(broken)?;
        let (kind, size) = (entry.header().entry_type(), entry.size());
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        let path = path(&mut entry)?;
        // The oldest format marks a folder by its name alone.
        if size == 0 && path.ends_with('/') {
            continue;
        }
        let regular = kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse();
        let member = Member::new(&path, size, modified(&mut entry), regular);
        if !visit(&member, &mut Verified::new(entry, size, None))? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A pax record, which may be negative or have a fraction, overrides the header.
fn modified(entry: &mut ::tar::Entry<impl Read>) -> Option<SystemTime> {
    let records = entry.pax_extensions().ok().flatten().into_iter().flatten().flatten();
    let exact = records
        .filter(|record| record.key_bytes() == b"mtime")
        .find_map(|record| record.value().ok()?.parse().ok());
    let seconds: f64 = exact.or_else(|| Some(entry.header().mtime().ok()? as f64))?;
    let span = Duration::from_micros((seconds.abs() * 1e6).round() as u64);
    if seconds < 0.0 { UNIX_EPOCH.checked_sub(span) } else { UNIX_EPOCH.checked_add(span) }
}

/// The crate splits a pax header at line ends, even those in a value, and stops at an empty line. It goes
/// on if it is asked again.
fn path(entry: &mut ::tar::Entry<impl Read>) -> Result<String> {
    let found = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
    let may_be_cut =
        entry.header().as_old().name.last() != Some(&0) && entry.path_bytes() == entry.header().path_bytes();
    let is_path = |record: &::tar::PaxExtension| record.key_bytes() == b"path";
    let Some(mut records) = entry.pax_extensions().map_err(broken)? else { return Ok(found) };
    if records.find(|record| record.as_ref().map_or(true, is_path)).is_none_or(|record| record.is_ok()) {
        return Ok(found);
    }
    match (0..PAX_LINES).filter_map(|_| records.next()?.ok()).find(is_path) {
        Some(record) => Ok(String::from_utf8_lossy(record.value_bytes()).into_owned()),
        None if may_be_cut => {
            Err(Error::data(format!("the full name of the member `{found}` cannot be read"))
                .advise("its pax header holds a line end; unpack the archive first"))
        }
        None => Ok(found),
    }
}

/// Notes whether the input has ended. Only that tells a whole archive from one cut between members.
struct Watched {
    input: BufReader<Reader>,
    ended: bool,
}

impl Watched {
    /// It is short at the end.
    fn block(&mut self) -> Result<Vec<u8>> {
        let mut block = Vec::with_capacity(BLOCK);
        self.take(BLOCK as u64).read_to_end(&mut block).map_err(broken)?;
        Ok(block)
    }
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| self.ended |= count == 0 && !buffer.is_empty())
    }
}
