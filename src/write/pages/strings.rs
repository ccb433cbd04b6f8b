//! Strings and binary values: a dictionary, or else the lengths followed by the bytes.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use parquet::basic::Encoding;
use smallvec::SmallVec;

use super::chunk::{Bound, Bounds};
use super::dictionary::{Dictionary, Entry, Interner};
use super::{Values, bits};
use crate::write::WriteSettings;

/// Statistics keep no more of a value than this.
const LONGEST_BOUND: usize = 64;

pub struct Strings<'a> {
    /// Offsets, and the bytes that they point into.
    slices: Vec<(&'a [i32], &'a [u8])>,
    text: bool,
    settings: &'a WriteSettings,
}

/// A value with its first 16 bytes as a number, which settles most comparisons.
#[derive(Clone, Copy, Eq, Ord, PartialOrd)]
struct Keyed<'a> {
    head: u128,
    bytes: &'a [u8],
}

impl PartialEq for Keyed<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.bytes, other.bytes);
        (self.head == other.head) & (ours.len() == theirs.len()) && (ours.len() <= 16 || ours == theirs)
    }
}

impl std::hash::Hash for Keyed<'_> {
    #[inline(always)]
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write_u128(self.head);
        if self.bytes.len() > 16 {
            state.write(&self.bytes[16..]);
        }
    }
}

impl Entry for Keyed<'_> {
    fn size(self) -> usize {
        self.bytes.len() + 4
    }
}

/// For each length up to 16, the bits of a head that belong to the value.
static OWN_BITS: [u128; 17] = {
    let (mut masks, mut length) = ([u128::MAX; 17], 0);
    while length < 16 {
        masks[length] = !(u128::MAX >> (8 * length));
        length += 1;
    }
    masks
};

#[inline(always)]
fn keyed<'a>((offsets, bytes): (&'a [i32], &'a [u8])) -> impl ExactSizeIterator<Item = Keyed<'a>> {
    #[cold]
    fn padded(rest: &[u8]) -> u128 {
        u128::from_be_bytes(std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)))
    }
    offsets.array_windows().map(
        #[inline(always)]
        move |&[start, end]| {
            let (rest, length) = (&bytes[start as usize..], (end - start) as usize);
            let head = rest.first_chunk().map_or_else(|| padded(rest), |&head| u128::from_be_bytes(head));
            Keyed { head: head & OWN_BITS[length.min(16)], bytes: &rest[..length] }
        },
    )
}

impl<'a> Strings<'a> {
    pub fn new(arrays: impl Iterator<Item = &'a ArrayRef>, settings: &'a WriteSettings) -> Option<Self> {
        let mut text = true;
        let slices = arrays.map(|array| match array.as_string_opt::<i32>() {
            Some(strings) => Some((strings.value_offsets(), strings.value_data())),
            None => {
                text = false;
                array.as_binary_opt::<i32>().map(|binary| (binary.value_offsets(), binary.value_data()))
            }
        });
        Some(Self { slices: slices.collect::<Option<_>>()?, text, settings })
    }

    fn bounds(&self, least: &[u8], greatest: &[u8]) -> Bounds {
        (self.shorten(least, |head| Some(head.to_vec())), self.shorten(greatest, |head| self.successor(head)))
    }

    fn shorten(&self, value: &[u8], stand_in: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Bound {
        let is_boundary = |end: &usize| !self.text || value[*end] & 0xC0 != 0x80;
        let end =
            (value.len() > LONGEST_BOUND).then(|| (0..=LONGEST_BOUND).rev().find(is_boundary)).flatten();
        end.and_then(|end| stand_in(&value[..end])).map_or_else(
            || Bound::Bytes(SmallVec::from_slice(value), true),
            |short| Bound::Bytes(short.into(), false),
        )
    }

    /// Something short that sorts after everything that starts with `head`.
    fn successor(&self, head: &[u8]) -> Option<Vec<u8>> {
        if !self.text {
            let last = head.iter().rposition(|&byte| byte < u8::MAX)?;
            return Some([&head[..last], &[head[last] + 1]].concat());
        }
        let head = str::from_utf8(head).ok()?;
        let (last, next) =
            head.char_indices().rev().find_map(|(at, c)| Some((at, char::from_u32(c as u32 + 1)?)))?;
        Some(format!("{}{next}", &head[..last]).into_bytes())
    }
}

fn write_plain(value: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    out.extend_from_slice(value);
}

impl Values for Strings<'_> {
    fn size(&self, slice: usize) -> usize {
        let offsets = self.slices[slice].0;
        (offsets[offsets.len() - 1] - offsets[0]) as usize + offsets.len()
    }

    fn text(&self, slices: Range<usize>) -> Vec<&[u8]> {
        let all = self.slices[slices].iter().filter(|_| !self.settings.plain);
        all.map(|(offsets, bytes)| &bytes[offsets[0] as usize..offsets[offsets.len() - 1] as usize]).collect()
    }

    fn dictionary(&self) -> Option<Dictionary> {
        let mut interner = Interner::new(self.slices.iter().map(|(offsets, _)| offsets.len()).sum());
        for &(offsets, bytes) in &self.slices {
            // Placeholders such as `<note/>` can fill whole slices.
            match offsets.first() == offsets.last() {
                true => interner.add_repeated(Keyed { head: 0, bytes: &[] }, offsets.len() - 1)?,
                false => interner.add_slice(keyed((offsets, bytes)))?,
            }
        }
        interner.finish(|Keyed { bytes, .. }, page| {
            write_plain(bytes, page);
            self.bounds(bytes, bytes)
        })
    }

    fn write(&self, slices: Range<usize>, out: &mut Vec<u8>) -> (Encoding, Option<Bounds>) {
        let slices = &self.slices[slices];
        let Some(first) = slices.iter().find_map(|&slice| keyed(slice).next()) else {
            return (Encoding::PLAIN, None);
        };
        let (mut least, mut greatest, mut lengths) = (first, first, Vec::new());
        for &slice in slices {
            lengths.extend(slice.0.array_windows().map(|[start, end]| i64::from(end - start)));
            for value in keyed(slice) {
                // Testing long values for equality would compare their bytes twice.
                let may_differ = |bound: Keyed| value.bytes.len() > 16 || value != bound;
                if value.head <= least.head && may_differ(least) {
                    least = least.min(value);
                }
                if value.head >= greatest.head && may_differ(greatest) {
                    greatest = greatest.max(value);
                }
            }
        }
        let bounds = Some(self.bounds(least.bytes, greatest.bytes));
        if self.settings.plain {
            slices.iter().flat_map(|&slice| keyed(slice)).for_each(|value| write_plain(value.bytes, out));
            return (Encoding::PLAIN, bounds);
        }
        bits::deltas(self.settings.backend, &lengths, true, out);
        (Encoding::DELTA_LENGTH_BYTE_ARRAY, bounds)
    }
}
