//! Our own encoding of string and number pages, which is where a conversion would otherwise spend its time.
//!
//! The `parquet` crate still writes the page headers, the indexes and the footer.

mod bits;
mod chunk;
mod dictionary;
mod numbers;
mod strings;

use std::cell::RefCell;
use std::ops::Range;

use parquet::basic::Encoding;
use parquet::schema::types::ColumnDescPtr;
use rayon::prelude::*;

use super::codec;
use super::layout::WriteSettings;
use super::levels::Run;
use super::row_group::{ColumnChunk, Slice};
use crate::error::Result;
use chunk::{Bounds, DataPage, Serialized};
use dictionary::Dictionary;

/// A page ends with the slice that takes it to either of these.
const PAGE_BYTES: usize = 512 << 10;
const PAGE_SLOTS: usize = 128 << 10;
/// In a smaller page, the tables of our own frames take more room than zstd's.
const LEAST_PROSE: usize = 4 << 10;

/// The values of a leaf, in slices.
trait Values: Sync {
    fn size(&self, slice: usize) -> usize;

    /// `None` unless a dictionary pays.
    fn dictionary(&self) -> Option<Dictionary>;

    /// Appends the values of `slices`, all but their [`Self::text`], and gives their encoding and bounds.
    fn write(&self, slices: Range<usize>, out: &mut Vec<u8>) -> (Encoding, Option<Bounds>);

    /// For strings, the bytes that follow what [`Self::write`] appends.
    fn text(&self, _slices: Range<usize>) -> Vec<&[u8]> {
        Vec::new()
    }
}

/// `None` for the types that are left to the library. Strings are sampled unless `is_prose` is known.
pub fn encode(
    column: &ColumnDescPtr,
    slices: &[Slice],
    settings: &WriteSettings,
    is_prose: Option<bool>,
) -> Option<Result<ColumnChunk>> {
    let arrays = slices.iter().map(|slice| &slice.values);
    Some(match strings::Strings::new(arrays.clone(), settings) {
        Some(strings) => encode_values(&strings, column, slices, settings, is_prose),
        None => encode_values(
            &numbers::Numbers::new(arrays, column.physical_type(), settings)?,
            column,
            slices,
            settings,
            None,
        ),
    })
}

fn encode_values(
    values: &dyn Values,
    column: &ColumnDescPtr,
    slices: &[Slice],
    settings: &WriteSettings,
    is_prose: Option<bool>,
) -> Result<ColumnChunk> {
    thread_local! {
        static SCRATCH: RefCell<(Vec<u8>, Vec<u8>)> = RefCell::default();
    }
    let dictionary = values.dictionary();
    let mut pages = Vec::new();
    let (mut first, mut bytes, mut slots) = (0, 0, 0);
    for (index, slice) in slices.iter().enumerate() {
        bytes += if dictionary.is_some() { slice.values.len() } else { values.size(index) };
        slots += slice.levels.slots;
        if bytes >= PAGE_BYTES || slots >= PAGE_SLOTS || index + 1 == slices.len() {
            pages.push(first..index + 1);
            (first, bytes, slots) = (index + 1, 0, 0);
        }
    }
    let text_of = |slices: Range<usize>| if dictionary.is_some() { Vec::new() } else { values.text(slices) };
    let text = text_of(0..slices.len());
    let is_prose = !text.is_empty()
        && is_prose.unwrap_or_else(|| codec::is_prose(settings.codec, settings.backend, &text));
    let page = |range: Range<usize>| {
        SCRATCH.with_borrow_mut(|(body, scratch)| {
            let slices = &slices[range.clone()];
            body.clear();
            write_levels(slices, |slice| &slice.levels.repetition, column.max_rep_level(), scratch, body);
            write_levels(slices, |slice| &slice.levels.definition, column.max_def_level(), scratch, body);
            let (encoding, bounds) = match &dictionary {
                Some(dictionary) => {
                    (Encoding::RLE_DICTIONARY, dictionary.write(range.clone(), scratch, body))
                }
                None => values.write(range.clone(), body),
            };
            let total = |count: fn(&Slice) -> usize| slices.iter().map(count).sum::<usize>();
            let (rows, slots, count) =
                (total(|s| s.levels.rows), total(|s| s.levels.slots), total(|s| s.values.len()));
            let text = text_of(range);
            let size = body.len() + text.iter().map(|part| part.len()).sum::<usize>();
            let compressed = if is_prose && size >= LEAST_PROSE {
                codec::compress_text(settings.backend, body, &text)?
            } else {
                text.iter().for_each(|part| body.extend_from_slice(part));
                codec::compress(settings.codec, body)?
            };
            let page = DataPage {
                body: Serialized::data(column, compressed, size, slots, encoding)?,
                bounds,
                rows,
                slots,
                nulls: slots - count,
            };
            body.clear();
            body.shrink_to(8 * PAGE_BYTES);
            Ok(page)
        })
    };
    let pages = pages.into_par_iter().with_max_len(1).map(page).collect::<Result<Vec<_>>>()?;
    let dictionary = dictionary.map(|dictionary| {
        Serialized::dictionary(
            column,
            codec::compress(settings.codec, &dictionary.page)?,
            dictionary.page.len(),
            dictionary.len(),
        )
    });
    chunk::assemble(column, settings.codec, dictionary.transpose()?, pages)
}

fn write_levels(
    slices: &[Slice],
    run: fn(&Slice) -> &Run,
    most: i16,
    scratch: &mut Vec<u8>,
    out: &mut Vec<u8>,
) {
    if most == 0 {
        return;
    }
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    let constant = |slice: &Slice| if let Run::Constant(level) = run(slice) { Some(*level) } else { None };
    match constant(&slices[0]).filter(|&first| slices.iter().all(|slice| constant(slice) == Some(first))) {
        Some(level) => bits::repeated(slices.iter().map(|slice| slice.levels.slots).sum(), &[level], out),
        None => {
            scratch.clear();
            slices.iter().for_each(|slice| run(slice).append_to(slice.levels.slots, scratch));
            bits::hybrid(scratch, bits::width(most as u64), out);
        }
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}
