//! Page compression.

mod frame;
mod literals;
mod matches;
mod sequences;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::io::{self, Write};

use parquet::basic::{Compression, GzipLevel, ZstdLevel};
use zstd::bulk::Compressor;
use zstd::zstd_safe::{CParameter, compress_bound};

use crate::error::{Error, Result};
use crate::scan::Backend;
use frame::Framer;
use matches::{Finder, LARGEST_PAGE, LONGEST_HEAD, Search};

/// Reads `--compression`: a codec's name, with a level as in `zstd(3)` or `zstd:3`.
pub fn parse(text: &str) -> Result<Compression> {
    let lower = text.to_ascii_lowercase();
    let (name, level) = lower
        .trim_end_matches(')')
        .split_once(['(', ':'])
        .map_or((&*lower, None), |(name, level)| (name, Some(level)));
    let codec = || {
        Some(match (name, level) {
            ("zstd", level) => {
                Compression::ZSTD(ZstdLevel::try_new(level.unwrap_or("1").parse().ok()?).ok()?)
            }
            ("gzip", level) => {
                Compression::GZIP(GzipLevel::try_new(level.unwrap_or("6").parse().ok()?).ok()?)
            }
            ("snappy", None) => Compression::SNAPPY,
            ("lz4" | "lz4_raw", None) => Compression::LZ4_RAW,
            ("none" | "uncompressed", None) => Compression::UNCOMPRESSED,
            _ => return None,
        })
    };
    let choices = "use zstd, zstd(1) to zstd(22), snappy, lz4, gzip, gzip(1) to gzip(9), or none";
    codec().ok_or_else(|| Error::usage(format!("unknown compression `{text}`")).advise(choices))
}

pub fn compress(codec: Compression, page: &[u8]) -> io::Result<Vec<u8>> {
    match codec {
        Compression::ZSTD(level) => zstd(level.compression_level(), page),
        Compression::SNAPPY => Ok(snap::raw::Encoder::new().compress_vec(page)?),
        Compression::LZ4_RAW => Ok(lz4_flex::block::compress(page)),
        Compression::GZIP(level) => {
            let mut encoder = flate2::write::GzEncoder::new(
                Vec::new(),
                flate2::Compression::new(level.compression_level()),
            );
            encoder.write_all(page)?;
            encoder.finish()
        }
        _ => Ok(page.to_vec()),
    }
}

/// Whether [`compress_text`] suits a column of strings with this `text`. Its search is twice as fast as zstd's, but
/// misses short repeats, which are most of the gain in serial numbers and the like. So a sample is tried both ways.
pub fn is_prose(codec: Compression, backend: Backend, text: &[&[u8]]) -> bool {
    const SAMPLE: usize = 32 << 10;
    let is_fastest = matches!(codec, Compression::ZSTD(level) if level.compression_level() == 1);
    if !is_fastest || text.iter().map(|part| part.len()).sum::<usize>() < 8 * SAMPLE {
        return false;
    }
    let mut sample = Vec::with_capacity(SAMPLE);
    for part in text.iter().cycle().skip(text.len() / 2).take(text.len()) {
        sample.extend_from_slice(&part[part.len().saturating_sub(SAMPLE - sample.len())..]);
    }
    let sizes = found_by_us(backend, &[], &sample).zip(zstd(1, &sample).ok());
    sizes.is_some_and(|(ours, theirs)| ours.len() * 100 <= theirs.len() * 117)
}

/// A zstd frame for a page that is `head` and then `text`. It may append to `head`.
pub fn compress_text(backend: Backend, head: &mut Vec<u8>, text: &[&[u8]]) -> io::Result<Vec<u8>> {
    let suits =
        (1..=LARGEST_PAGE).contains(&(head.len() + text.iter().map(|part| part.len()).sum::<usize>()));
    if let [whole] = text
        && suits
        && head.len() <= LONGEST_HEAD
        && let Some(frame) = found_by_us(backend, head, whole)
    {
        return Ok(frame);
    }
    text.iter().for_each(|part| head.extend_from_slice(part));
    suits.then(|| found_by_us(backend, &[], head)).flatten().map_or_else(|| zstd(1, head), Ok)
}

fn found_by_us(backend: Backend, head: &[u8], text: &[u8]) -> Option<Vec<u8>> {
    thread_local! {
        static STATE: RefCell<(Finder, Framer)> = RefCell::default();
    }
    STATE
        .with_borrow_mut(|(finder, framer)| framer.frame(backend, backend.run(Search { finder, head, text })))
}

fn zstd(level: i32, page: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        static STATE: RefCell<(Compressor<'static>, Vec<u8>)> = RefCell::default();
    }
    STATE.with_borrow_mut(|(compressor, scratch)| {
        compressor.set_compression_level(level)?;
        // A hash table that fits the L1 cache is faster, and numbers lose little by it. Zero is zstd's own choice.
        let fastest = u32::from(level == 1 && page.len() > 64 << 10);
        compressor.set_parameter(CParameter::HashLog(13 * fastest))?;
        compressor.set_parameter(CParameter::MinMatch(7 * fastest))?;
        // The worst case is mostly unused, so only a page too large to keep room for gets its own buffer.
        if page.len() > 8 << 20 {
            return compressor.compress(page);
        }
        scratch.clear();
        scratch.reserve(compress_bound(page.len()));
        compressor.compress_to_buffer(page, scratch)?;
        Ok(scratch.clone())
    })
}
