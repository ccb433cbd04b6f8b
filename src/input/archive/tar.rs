//! Tar archives.

use std::io::{self, BufReader, ErrorKind, Read};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::sequence::{self, Sequence, Visit, Visited};
use super::{Archive, Entries, Member, Verified, more_follows, plain_path};
use crate::error::{Error, Result};
use crate::input::content::{Content, Reader};
use crate::input::format::{READ_SIZE, damaged, is_tar_header};
use crate::input::open::decompressed;
use crate::input::settings::Settings;
use crate::threads::lock;

const BLOCK: usize = 512;

/// How many lines of a pax header are searched. An extended attribute has at most this many bytes.
const PAX_LINES: usize = 64 << 10;

/// POSIX's and GNU's.
const MAGICS: &[&[u8]] = &[b"ustar\x0000", b"ustar  \0"];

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
    const INDEXED: bool = false;

    fn walk(&self, first: bool, _wanted: &dyn Fn(&Member) -> bool, visit: &mut Visit) -> Result<()> {
        let opened = lock(&self.opened).take_if(|_| first);
        let reader = match opened {
            Some(reader) => reader,
            None => Box::new(decompressed(&self.content, &self.settings)?.head),
        };
        let mut input = Watched { input: BufReader::with_capacity(READ_SIZE, reader), ended: false };
        // Concatenated archives are all read, and so is the compression's last checksum.
        let (mut zero_blocks, mut last) = (0, None);
        loop {
            let block = block(&mut input).map_err(broken)?;
            let (halt, is_header) = (last.take(), is_tar_header(&block));
            if block.is_empty() {
                return if zero_blocks > 0 { Ok(()) } else { Err(truncated()) };
            } else if block.iter().all(|&byte| byte == 0) {
                zero_blocks += block.len() / BLOCK;
            } else if !is_header && let Some(Halt::Doubt(size)) = halt {
                let rest = (size - 1) / BLOCK as u64 * BLOCK as u64;
                io::copy(&mut (&mut input).take(rest), &mut io::sink()).map_err(broken)?;
            } else if !is_header && zero_blocks >= 2 {
                let more = more_follows(block.as_slice().chain(input), MAGICS, &self.name, &self.settings);
                let misplaced = || broken(io::Error::other("a header is damaged or out of place"));
                return if more.map_err(broken)? { Err(misplaced()) } else { Ok(()) };
            } else if is_header && ::tar::Header::from_byte_slice(&block).entry_type().as_byte() == b'V' {
                // GNU's volume label has no size, which the crate demands.
                zero_blocks = 0;
            } else {
                match last.insert(members(block.as_slice().chain(&mut input), visit)?) {
                    Halt::Enough => return Ok(()),
                    Halt::End => zero_blocks = usize::from(!input.ended),
                    Halt::Doubt(_) => zero_blocks = 0,
                }
            }
        }
    }
}

/// It is short at the end.
pub(super) fn block(input: impl Read) -> io::Result<Vec<u8>> {
    let mut block = Vec::with_capacity(BLOCK);
    input.take(BLOCK as u64).read_to_end(&mut block)?;
    Ok(block)
}

fn broken(error: io::Error) -> Error {
    damaged(Tar::FORMAT, error)
}

fn truncated() -> Error {
    broken(ErrorKind::UnexpectedEof.into())
}

/// Why [`members`] stopped.
enum Halt {
    /// The visitor wants no more.
    Enough,
    /// At a block of zeros, or where the input ends.
    End,
    /// After the header of a folder, link or device that states this size. Some writers store that many bytes and
    /// some none, so only the next block can tell.
    Doubt(u64),
}

fn members(input: impl Read, visit: &mut Visit) -> Result<Halt> {
    for entry in ::tar::Archive::new(input).entries().map_err(broken)? {
        let mut entry = entry.map_err(broken)?;
        let (kind, size) = (entry.header().entry_type(), entry.size());
        if kind.is_pax_global_extensions() {
            continue;
        }
        let path = path(&mut entry)?;
        if !kind.is_gnu_sparse()
            && pax_value(&mut entry, "size").is_some_and(|stated| stated.parse() != Ok(size))
        {
            return Err(unreadable("size", &path));
        }
        // The oldest format marks a folder by its name alone.
        let hollow = matches!(kind.as_byte(), b'1'..=b'6') || path.ends_with('/');
        if !(matches!(kind.as_byte(), b'5' | b'D') || size == 0 && path.ends_with('/')) {
            let regular = !hollow && (kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse());
            let link = entry.link_name_bytes().filter(|_| kind.is_hard_link());
            let target = link.map(|name| plain_path(&decode(&name)));
            let size = if hollow { 0 } else { size };
            let member = Member { target, ..Member::new(&path, size, modified(&mut entry), regular) };
            if visit(&member, &mut Verified::new(entry.take(size), size, None))? != Visited::WantsMore {
                return Ok(Halt::Enough);
            }
        }
        if hollow && size > 0 {
            return Ok(Halt::Doubt(size));
        }
    }
    Ok(Halt::End)
}

/// A pax record, which may have a fraction, overrides the header. In either, a time before 1970 is negative.
fn modified(entry: &mut ::tar::Entry<impl Read>) -> Option<SystemTime> {
    let exact = pax_value(entry, "mtime").and_then(|time| time.parse().ok());
    let seconds: f64 = exact.or_else(|| Some(entry.header().mtime().ok()?.cast_signed() as f64))?;
    let span = Duration::from_micros((seconds.abs() * 1e6).round() as u64);
    if seconds < 0.0 { UNIX_EPOCH.checked_sub(span) } else { UNIX_EPOCH.checked_add(span) }
}

fn path(entry: &mut ::tar::Entry<impl Read>) -> Result<String> {
    if let Some(path) = pax_value(entry, "path") {
        return Ok(path);
    }
    let found = decode(&entry.path_bytes());
    let may_be_cut =
        entry.header().as_old().name.last() != Some(&0) && entry.path_bytes() == entry.header().path_bytes();
    let mut records = entry.pax_extensions().map_err(broken)?.into_iter().flatten();
    if may_be_cut && records.any(|record| record.is_err()) {
        Err(unreadable("full name", &found))
    } else {
        Ok(found)
    }
}

/// The crate splits a pax header at line ends, even those in a value, and stops at an empty line. It goes
/// on if it is asked again.
fn pax_value(entry: &mut ::tar::Entry<impl Read>, key: &str) -> Option<String> {
    let mut records = entry.pax_extensions().ok()??;
    let has_key = |record: &::tar::PaxExtension| record.key_bytes() == key.as_bytes();
    let first = records.find(|record| record.as_ref().map_or(true, has_key))?.ok();
    let record = first.or_else(|| (0..PAX_LINES).filter_map(|_| records.next()?.ok()).find(has_key))?;
    Some(decode(record.value_bytes()))
}

fn unreadable(what: &str, path: &str) -> Error {
    Error::data(format!("the {what} of the member `{path}` cannot be read"))
        .advise("its pax header holds a line end; unpack the archive first")
}

/// A tar does not say how its names are encoded. Bytes that are not UTF-8 are escaped, so that names stay distinct.
fn decode(name: &[u8]) -> String {
    let escaped = |bytes| percent_encoding::percent_encode(bytes, percent_encoding::CONTROLS);
    name.utf8_chunks().flat_map(|chunk| [chunk.valid()].into_iter().chain(escaped(chunk.invalid()))).collect()
}

/// Notes whether the input has ended. Only that tells a whole archive from one cut between members.
struct Watched {
    input: BufReader<Reader>,
    ended: bool,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| self.ended |= count == 0 && !buffer.is_empty())
    }
}
