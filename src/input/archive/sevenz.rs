//! 7z archives. Members share compressed blocks; a block without a wanted member is not touched.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use sevenz_rust2::{ArchiveEntry, BlockDecoder, EncoderMethod, Password};

use super::sequence::{self, Failing, Sequence, Visit, Visited};
use super::{Archive, Entries, Member, PIPED, Verified, encrypted, unsupported};
use crate::error::{Error, Result};
use crate::input::content::{Position, Reader, Seekable, read_range};
use crate::input::format::{Codec, READ_SIZE, damaged};
use crate::input::settings::Settings;

const MAGIC: &[u8] = b"7z\xBC\xAF\x27\x1C";
const SIGNATURE_HEADER: u64 = 32;

struct SevenZip {
    stored: Arc<dyn Seekable>,
    index: sevenz_rust2::Archive,
    settings: Arc<Settings>,
}

pub fn entries(archive: Archive, stored: Arc<dyn Seekable>) -> Result<Entries> {
    if is_empty(&stored) {
        archive.check_end(SevenZip::FORMAT, MAGIC, &stored, SIGNATURE_HEADER)?;
        return Ok(Box::new(std::iter::empty()));
    }
    let index =
        sevenz_rust2::Archive::read(&mut buffered(&stored), &Password::empty()).map_err(unreadable)?;
    if let Some(end) = end(&stored) {
        archive.check_end(SevenZip::FORMAT, MAGIC, &stored, end)?;
    }
    let settings = archive.settings.clone();
    Ok(sequence::entries(archive, SevenZip { stored, index, settings }))
}

/// An archive without members has no index, which the crate demands. Its checksum tells it from one that was cut off.
fn is_empty(stored: &Arc<dyn Seekable>) -> bool {
    let mut found = [0; 24];
    read_range(stored, 8..SIGNATURE_HEADER).read_exact(&mut found).is_ok()
        && found[4..] == [0; 20]
        && found[..4] == crc32fast::hash(&found[4..]).to_le_bytes()
}

/// The index comes last. The signature header says where, unless its writer was cut off and left zeros.
fn end(stored: &Arc<dyn Seekable>) -> Option<u64> {
    let mut fields = [[0; 8]; 2];
    read_range(stored, 12..28).read_exact(fields.as_flattened_mut()).ok()?;
    let [offset, size] = fields.map(u64::from_le_bytes);
    (size > 0).then(|| SIGNATURE_HEADER.saturating_add(offset).saturating_add(size))
}

fn buffered(stored: &Arc<dyn Seekable>) -> BufReader<Position> {
    BufReader::with_capacity(READ_SIZE, Position { stored: stored.clone(), offset: 0 })
}

fn member(file: &ArchiveEntry) -> Member {
    // On Unix, 7-Zip sets bit 15 and puts the file's mode in the upper half.
    let is_link = file.has_windows_attributes && file.windows_attributes & 0xF000_8000 == 0xA000_8000;
    let modified = file.has_last_modified_date.then(|| file.last_modified_date.into());
    let path = if file.name.is_empty() { PIPED.into() } else { file.name.replace('\\', "/") };
    Member::new(&path, file.size, modified, !is_link)
}

fn is_file(file: &ArchiveEntry) -> bool {
    !file.is_directory && !file.is_anti_item
}

impl Sequence for SevenZip {
    const FORMAT: &'static str = "7z";
    const INDEXED: bool = true;

    fn walk(&self, first: bool, wanted: &dyn Fn(&Member) -> bool, visit: &mut Visit) -> Result<()> {
        let mut rest = &self.index.files[..];
        for run in self.index.stream_map.file_block_index.chunk_by(|a, b| a == b) {
            let files = rest.split_off(..run.len()).unwrap_or_default();
            let members = files.iter().filter(|file| is_file(file)).map(member);
            let mut left: VecDeque<_> = members.filter(wanted).collect();
            if left.is_empty() {
                continue;
            }
            let mut visited = Visited::WantsMore;
            let unpacked = self.unpack(run[0], files, &mut |file, reader| {
                if is_file(file) {
                    let member = member(file);
                    left.pop_front_if(|next| member.regular == next.regular && member.path == next.path);
                    visited = visit(&member, reader)?;
                }
                Ok(visited == Visited::WantsMore && !left.is_empty())
            });
            let error = match unpacked {
                Err(error) if !first || left.is_empty() => return Err(error),
                Err(error) => error,
                Ok(()) if visited == Visited::HasEnough => break,
                Ok(()) => {
                    damaged(Self::FORMAT, io::Error::other("an earlier member of its block is damaged"))
                }
            };
            // Each member that is lost has its error, and the next block owes nothing to this one.
            for member in left {
                if visit(&member, &mut Failing(Some(error.clone().into())))? == Visited::HasEnough {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

impl SevenZip {
    fn unpack(
        &self,
        block: Option<usize>,
        files: &[ArchiveEntry],
        each: &mut dyn FnMut(&ArchiveEntry, &mut dyn Read) -> Result<bool>,
    ) -> Result<()> {
        let mut data: Reader = match block {
            None => Box::new(io::empty()),
            Some(block) if let Some(packed) = self.bzip2_data(block) => {
                Codec::Bzip2.decode(packed, &self.settings)?
            }
            Some(block) => {
                let (password, mut source) = (Password::empty(), buffered(&self.stored));
                let decoder = BlockDecoder::new(1, block, &self.index, &password, &mut source);
                let walked = decoder
                    .for_each_entries(&mut |file, reader| Ok(each(file, reader).map_err(io::Error::from)?));
                return walked.map(drop).map_err(unreadable);
            }
        };
        for file in files {
            let checksum = file.has_crc.then_some(file.crc as u32);
            let mut reader = Verified::new((&mut data).take(file.size), file.size, checksum);
            if !each(file, &mut reader)? {
                break;
            }
            io::copy(&mut reader, &mut io::sink()).map_err(|error| damaged(Self::FORMAT, error))?;
        }
        Ok(())
    }

    /// A block that is plain bzip2, which we decode on several threads.
    fn bzip2_data(&self, block: usize) -> Option<Reader> {
        let [coder] = &self.index.blocks.get(block)?.coders[..] else { return None };
        let map = &self.index.stream_map;
        let stream = *map.block_first_pack_stream_index().get(block)?;
        let start = self.index.pack_pos().checked_add(*map.pack_stream_offsets().get(stream)?)?;
        let start = start.checked_add(SIGNATURE_HEADER)?;
        let end = start.checked_add(*self.index.pack_sizes().get(stream)?)?;
        (coder.encoder_method_id() == EncoderMethod::ID_BZIP2).then(|| read_range(&self.stored, start..end))
    }
}

fn unreadable(error: sevenz_rust2::Error) -> Error {
    use sevenz_rust2::Error::*;
    match error {
        Io(error, _) => damaged(SevenZip::FORMAT, error),
        Other(cause) if cause.contains("offset out of range") => {
            Error::data("the 7z archive is truncated, or is the first of several volumes")
                .advise("get the file again, or join the volumes with `cat`")
        }
        PasswordRequired | MaybeBadPassword(_) => encrypted(),
        UnsupportedCompressionMethod(method) if method.contains("AES") => encrypted(),
        UnsupportedCompressionMethod(method) => unsupported(method),
        other => damaged(SevenZip::FORMAT, io::Error::other(other)),
    }
}
