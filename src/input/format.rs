//! Knows compressed data and archives by their first bytes, and decompresses.

use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::sync::Arc;

use flate2::bufread::GzDecoder;
use liblzma::bufread::XzDecoder;
use liblzma::stream::MtStreamBuilder;
use zstd::stream::raw::{self, DParameter, Operation};

use super::bzip2;
use super::choice::names_an_archive;
use super::content::{Reader, from_fn, stray_bytes};
use super::head::Head;
use super::settings::Settings;
use crate::error::{Error, Result};

const TAR_HEADER: usize = 512;
/// A decoder drops what it made of the read that holds the damage, so reads are kept short.
pub const READ_SIZE: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Gzip,
    Bzip2,
    Zstd,
    Xz,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Compressed(Codec),
    Zip,
    SevenZip,
    Tar,
    Text,
}

impl Format {
    /// `None` while more bytes could change the answer.
    fn of(head: &[u8]) -> Option<Self> {
        Some(match head {
            // It starts with a member's name, which can look like anything.
            _ if head.get(..TAR_HEADER).is_some_and(is_tar_header) => Self::Tar,
            [0x1F, 0x8B, ..] => Self::Compressed(Codec::Gzip),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Self::Compressed(Codec::Bzip2),
            // A skippable frame may come first.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
                Self::Compressed(Codec::Zstd)
            }
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Self::Compressed(Codec::Xz),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] | [b'P', b'K', 7, 8, ..] => Self::Zip,
            // It was to be split over disks, but fitted on one.
            [b'P', b'K', b'0', b'0', b'P', b'K', 3, 4, ..] => Self::Zip,
            [b'7', b'z', 0xBC, 0xAF, 0x27, 0x1C, ..] => Self::SevenZip,
            [b'<' | b' ' | b'\t' | b'\r' | b'\n' | 0xFE | 0xFF, ..] | [0xEF, 0xBB, 0xBF, ..] => Self::Text,
            _ if head.len() < TAR_HEADER => return None,
            _ => Self::Text,
        })
    }

    pub fn sniff(head: &mut Head) -> Self {
        loop {
            match Self::of(head.seen()) {
                Some(format) => return format,
                None if head.has_more() => head.look_once(),
                None => return Self::Text,
            }
        }
    }
}

/// The oldest tar format has no magic number, but all have a checksum. Some old tars sum signed bytes.
pub fn is_tar_header(block: &[u8]) -> bool {
    const CHECKSUM: std::ops::Range<usize> = 148..156;
    let bytes =
        || block.iter().enumerate().map(|(at, &byte)| if CHECKSUM.contains(&at) { b' ' } else { byte });
    block.len() == TAR_HEADER
        && tar::Header::from_byte_slice(block).cksum().is_ok_and(|stored| {
            stored == bytes().map(u32::from).sum::<u32>()
                || i64::from(stored) == bytes().map(|byte| i64::from(byte as i8)).sum::<i64>()
        })
}

/// A tar without members is all zeros, as a file that was never written may be, so its name must tell.
pub fn is_empty_tar(head: &[u8], name: &str, was_compressed: bool) -> bool {
    head.get(..TAR_HEADER).is_some_and(|block| block.iter().all(|&byte| byte == 0))
        && (name.to_ascii_lowercase().ends_with(".tar") || (was_compressed && names_an_archive(name)))
}

impl Codec {
    fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Bzip2 => "bzip2",
            Self::Zstd => "zstd",
            Self::Xz => "xz",
        }
    }

    /// Reads every stream or member of `input`.
    pub fn decode(self, input: Reader, settings: &Arc<Settings>) -> Result<Reader> {
        let buffered = |input| BufReader::with_capacity(READ_SIZE, input);
        let decoder = match self {
            Self::Gzip => {
                members(buffered(input), 0x1F, |input| Ok(GzDecoder::new(input)), GzDecoder::into_inner)?
            }
            Self::Bzip2 => Box::new(bzip2::Decoder::new(input, settings)),
            Self::Zstd => zstd_frames(buffered(input))?,
            Self::Xz => {
                let settings = settings.clone();
                members(
                    buffered(input),
                    0xFD,
                    move |input| xz_stream(input, &settings),
                    XzDecoder::into_inner,
                )?
            }
        };
        Ok(explained(decoder, self.name()))
    }
}

type Buffered = BufReader<Reader>;

/// Blocks that state their size, as those of `xz -T` do, are decoded on several threads.
fn xz_stream(input: Buffered, settings: &Settings) -> io::Result<XzDecoder<Buffered>> {
    /// liblzma refuses more than 16,384, and the memory allows far fewer.
    const MOST_THREADS: usize = 256;
    let stream = MtStreamBuilder::new()
        .threads(settings.threads.min(MOST_THREADS) as u32)
        .memlimit_threading(settings.xz_memory() as u64)
        .memlimit_stop(u64::MAX)
        .decoder()?;
    Ok(XzDecoder::new_stream(input, stream))
}

/// One decoder serves all frames, since a new one would cost more than a small frame does.
fn zstd_frames(mut input: Buffered) -> io::Result<Reader> {
    let mut decoder = raw::Decoder::new()?;
    decoder.set_parameter(DParameter::WindowLogMax(if usize::BITS == 64 { 31 } else { 30 }))?;
    let mut between_frames = false;
    Ok(from_fn(move |buffer| {
        while !between_frames || pass_padding(&mut input)? {
            // What the decoder holds is delivered before more input is waited for.
            let status = decoder.run_on_buffers(input.buffer(), buffer)?;
            input.consume(status.bytes_read);
            between_frames = status.remaining == 0;
            if status.bytes_written > 0 {
                return Ok(status.bytes_written);
            } else if !between_frames && input.fill_buf()?.is_empty() {
                return Err(ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(0)
    }))
}

/// Passes the zeros with which xz streams and tape blocks are padded. False if nothing follows them.
fn pass_padding(input: &mut Buffered) -> io::Result<bool> {
    while input.fill_buf()?.first() == Some(&0) {
        input.consume(1);
    }
    Ok(!input.buffer().is_empty())
}

/// Reads one member after another. Each starts with the byte `first`.
fn members<D: Read + Send + 'static>(
    input: Buffered,
    first: u8,
    open: impl Fn(Buffered) -> io::Result<D> + Send + 'static,
    close: fn(D) -> Buffered,
) -> io::Result<Reader> {
    let mut member = Some(open(input)?);
    Ok(from_fn(move |buffer| {
        while let Some(mut decoder) = member.take() {
            let count = decoder.read(buffer)?;
            if count > 0 {
                member = Some(decoder);
                return Ok(count);
            }
            let mut input = close(decoder);
            if pass_padding(&mut input)? {
                member =
                    Some(if input.buffer()[0] == first { open(input)? } else { return Err(stray_bytes()) });
            }
        }
        Ok(0)
    }))
}

/// Says of a decoder's own errors which format is damaged.
pub fn explained(mut decoder: Reader, format: &'static str) -> Reader {
    from_fn(move |buffer| Ok(decoder.read(buffer).map_err(|error| damaged(format, error))?))
}

pub fn damaged(format: &str, error: io::Error) -> Error {
    error.downcast().unwrap_or_else(|error| {
        let cause = match error.kind() {
            ErrorKind::UnexpectedEof => format!("the {format} data is truncated"),
            _ => format!("the {format} data is corrupt or truncated: {error}"),
        };
        Error::data(cause)
            .advise("get the file again, or keep the rows before the damage with --on-error skip")
    })
}
