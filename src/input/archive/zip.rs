//! Zip archives, whose members are unpacked independently of each other.

use std::io::{self, BufReader, ErrorKind, Read};
use std::sync::Arc;
use std::time::SystemTime;

use rawzip::extra_fields::ExtraFieldId;
use rawzip::{
    CompressionMethod, ReaderAt, ZipArchive, ZipArchiveEntryWayfinder, ZipFileHeaderRecord, ZipLocator,
};

use super::{Archive, Entries, Member, PIPED, Verified, encrypted, not_one_archive, unsupported};
use crate::error::{Error, Result};
use crate::input::choice::natural_order;
use crate::input::content::{Reader, Seekable, Stored, read_range};
use crate::input::dtds::{Neighbours, read_dtd};
use crate::input::format::{Codec, READ_SIZE, damaged, explained};
use crate::input::settings::Settings;

/// The upper half of code page 437, which is zip's encoding for names unless it says otherwise.
const CODE_PAGE_437: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
                             └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{A0}";

/// Deflate packs at most 1,032 bytes into one.
const LEAST_FOR_4_GIB: u64 = (1 << 32) / 1032;

struct Positioned(Arc<dyn Seekable>);

impl ReaderAt for Positioned {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(buffer, offset)
    }
}

struct Packed {
    member: Member,
    location: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    checksum: u32,
    encrypted: bool,
}

struct Zip {
    archive: ZipArchive<Positioned>,
    /// In natural order.
    members: Vec<Packed>,
    settings: Arc<Settings>,
}

pub fn entries(archive: Archive, stored: Arc<dyn Seekable>) -> Result<Entries> {
    let zip = Arc::new(Zip::open(stored.clone(), &archive.settings)?);
    archive.check_end("zip", b"PK\x03\x04", &stored, zip.archive.end_offset())?;
    let searched = zip.clone();
    let dtds = Neighbours::new(archive.settings.encodings, move |path| {
        let found = searched.members.binary_search_by(|packed| natural_order(&packed.member.path, path));
        let found = found.ok().filter(|&index| searched.members[index].member.regular);
        found.map(|index| read_dtd(searched.unpack(index)?)).transpose()
    });
    Ok(Box::new((0..zip.members.len()).filter_map(move |index| {
        let (member, zip) = (&zip.members[index].member, zip.clone());
        let verdict = archive.choose(member)?;
        if zip.members[..index].last().is_some_and(|before| before.member.path == member.path) {
            archive.note_repeat(member);
        }
        let stored = Stored::Member(Arc::new(move || zip.unpack(index)));
        Some(archive.entry(member, verdict, Ok(stored), &dtds))
    })))
}

/// Fails if `stored` is the last volume of a split zip. That starts amid the data, so only its end tells.
pub fn refuse_last_volume(stored: &Arc<dyn Seekable>) -> Result<()> {
    const END_RECORD: usize = 22;
    const LONGEST_COMMENT: u64 = u16::MAX as u64;
    let (mut tail, size) = (Vec::new(), stored.size());
    read_range(stored, size.saturating_sub(END_RECORD as u64 + LONGEST_COMMENT)..size)
        .read_to_end(&mut tail)?;
    let ends_later_volume = |end: &[u8]| {
        end.split_first_chunk::<END_RECORD>().is_some_and(|([_, _, _, _, disk @ .., low, high], comment)| {
            disk[..2] != [0, 0] && usize::from(u16::from_le_bytes([*low, *high])) == comment.len()
        })
    };
    if memchr::memmem::find_iter(&tail, b"PK\x05\x06").any(|at| ends_later_volume(&tail[at..])) {
        return Err(Error::data("this is the last volume of a split zip")
            .advise("join the volumes first, as with `zip -s 0 split.zip --out whole.zip`"));
    }
    Ok(())
}

impl Zip {
    fn open(stored: Arc<dyn Seekable>, settings: &Arc<Settings>) -> Result<Self> {
        let (size, mut buffer) = (stored.size(), vec![0; 4 * rawzip::RECOMMENDED_BUFFER_SIZE]);
        let located = ZipLocator::new().locate_in_reader(Positioned(stored), &mut buffer, size);
        let archive = located.map_err(|(_, error)| unreadable(error))?;
        if starts_late(&archive).map_err(|error| damaged("zip", error))? {
            return Err(not_one_archive("zip"));
        }
        let (mut members, mut count) = (Vec::new(), 0u64);
        let mut records = archive.entries(&mut buffer);
        while let Some(record) = records.next_entry().map_err(unreadable)? {
            count += 1;
            members.extend((!is_folder(&record)).then(|| Packed::new(&record)));
        }
        if count < archive.entries_hint() {
            return Err(damaged("zip", ErrorKind::UnexpectedEof.into()));
        }
        members.sort_by(|a, b| natural_order(&a.member.path, &b.member.path));
        Ok(Self { archive, members, settings: settings.clone() })
    }

    fn unpack(&self, index: usize) -> Result<Reader> {
        let packed = &self.members[index];
        if packed.encrypted {
            return Err(encrypted());
        }
        let (start, end) =
            self.archive.get_entry(packed.location).map_err(unreadable)?.compressed_data_range();
        let data = read_range(&self.archive.get_ref().0, start..end);
        let buffered =
            |data| BufReader::with_capacity((end - start).clamp(1, READ_SIZE as u64) as usize, data);
        let decoder: Reader = match packed.method {
            _ if start == end => data,
            CompressionMethod::STORE => data,
            CompressionMethod::DEFLATE => Box::new(flate2::bufread::DeflateDecoder::new(buffered(data))),
            CompressionMethod::DEFLATE64 => {
                Box::new(deflate64::Deflate64Decoder::with_buffer(buffered(data)))
            }
            CompressionMethod::BZIP2 => Codec::Bzip2.decode(data, &self.settings)?,
            CompressionMethod::ZSTD | CompressionMethod::ZSTD_DEPRECATED => {
                Codec::Zstd.decode(data, &self.settings)?
            }
            CompressionMethod::XZ => Codec::Xz.decode(data, &self.settings)?,
            CompressionMethod::LZMA => {
                lzma(buffered(data), packed.member.size).map_err(|e| damaged("zip", e))?
            }
            other => return Err(unsupported(other)),
        };
        let wraps = packed.method == CompressionMethod::DEFLATE && end - start > LEAST_FOR_4_GIB;
        let verified =
            Verified { wraps, ..Verified::new(decoder, packed.member.size, Some(packed.checksum)) };
        Ok(explained(Box::new(verified), "zip"))
    }
}

impl Packed {
    fn new(record: &ZipFileHeaderRecord) -> Self {
        let (size, regular) = (record.uncompressed_size_hint(), !record.mode().is_symlink());
        Self {
            member: Member::new(&path(record), size, modified(record), regular),
            location: record.wayfinder(),
            method: record.compression_method(),
            checksum: record.crc32(),
            encrypted: record.flags().is_encrypted(),
        }
    }
}

/// Whether the directory that was found is that of a later archive in the file, such as a stored member.
fn starts_late(archive: &ZipArchive<Positioned>) -> io::Result<bool> {
    const DIRECTORY_OFFSET_FIELD: u64 = 16;
    let mut stated = [0; 4];
    archive.get_ref().read_exact_at(&mut stated, archive.eocd_offset() + DIRECTORY_OFFSET_FIELD)?;
    let stated = u32::from_le_bytes(stated);
    // Zip64 states it elsewhere.
    Ok(stated != u32::MAX && u64::from(stated) < archive.directory_offset())
}

/// Some tools mark a folder only by a backslash, or by its attributes.
fn is_folder(record: &ZipFileHeaderRecord) -> bool {
    const KIND: u32 = 0o170_000;
    const FOLDER: u32 = 0o040_000;
    let is_marked = || record.mode().value() & KIND == FOLDER || path(record).ends_with('/');
    record.is_dir() || (record.uncompressed_size_hint() == 0 && is_marked())
}

/// Many tools write UTF-8 without setting the flag for it, so any name that is valid as UTF-8 is taken so.
fn path(record: &ZipFileHeaderRecord) -> String {
    let stored =
        Some(record.file_path().as_bytes()).filter(|name| !name.is_empty()).unwrap_or(PIPED.as_bytes());
    // A version, and the checksum of the name that it translates.
    let translation = record.extra_fields().find(|(id, _)| *id == ExtraFieldId::INFO_ZIP_UNICODE_PATH);
    let translation = translation
        .and_then(|(_, field)| field.strip_prefix(&[1])?.strip_prefix(&crc32fast::hash(stored).to_le_bytes()))
        .filter(|name| !name.is_empty());
    let legacy = |(at, &byte): (usize, &u8)| match byte {
        // In Shift_JIS, GBK and Big5 it can be the second half of a character.
        b'\\' if stored[..at].last().is_none_or(u8::is_ascii) => '/',
        0x80.. => CODE_PAGE_437.chars().nth((byte - 0x80).into()).unwrap_or_default(),
        _ => byte.into(),
    };
    str::from_utf8(translation.unwrap_or(stored))
        .map_or_else(|_| stored.iter().enumerate().map(legacy).collect(), |name| name.replace('\\', "/"))
}

/// A time without a zone is taken as UTC, so that the result is the same everywhere.
fn modified(record: &ZipFileHeaderRecord) -> Option<SystemTime> {
    let t = record.last_modified();
    let utc = rawzip::time::UtcDateTime::from_components(
        t.year(),
        t.month(),
        t.day(),
        t.hour(),
        t.minute(),
        t.second(),
        0,
    )?;
    // Info-ZIP's 32 bits have a sign, unless the DOS date is late too.
    let is_early = record.last_modified_dos().year() < 2038;
    let unsigned = u32::try_from(utc.to_unix()).ok().filter(|_| is_early);
    let seconds = unsigned.map_or(utc.to_unix(), |seconds| seconds.cast_signed().into());
    jiff::Timestamp::from_second(seconds).ok()?.try_into().ok()
}

fn lzma(mut data: BufReader<Reader>, size: u64) -> io::Result<Reader> {
    let mut header = [0; 9];
    data.read_exact(&mut header)?;
    let [_, _, _, _, properties, window @ ..] = header;
    Ok(Box::new(lzma_rust2::LzmaReader::new_with_props(
        data,
        size,
        properties,
        u32::from_le_bytes(window),
        None,
    )?))
}

fn unreadable(error: rawzip::Error) -> Error {
    match error.into_kind() {
        rawzip::ErrorKind::IO(error) => damaged("zip", error),
        other => Error::data(format!("the zip archive is truncated or corrupt: {other}"))
            .advise("get the file again"),
    }
}
