//! Reads a column's values once, for the evidence and the numbers both.

use arrow_array::{Array, StringArray};
use arrow_buffer::{NullBuffer, NullBufferBuilder, ScalarBuffer};

use super::evidence::{BOOL, DATE, Evidence, LOCAL, NUMBER, TEXT, ZONED};
use super::number::Number;
use super::runs::Run;
use super::time::{self, Timestamp};
use super::trim;

/// Marks a number whose digits did not fit in `values`.
pub(super) const LARGE: i16 = -1;

/// The values of a column that is all of one class.
#[derive(Clone, Debug)]
pub struct Readings {
    pub(super) class: u8,
    /// 0 or 1, a number's digits, days, or microseconds.
    pub(super) values: ScalarBuffer<i64>,
    /// A number's scale or a timestamp's offset. Empty if they are all zero.
    pub(super) details: Vec<i16>,
    /// Null where the text is blank.
    pub(super) nulls: Option<NullBuffer>,
}

impl Evidence {
    /// Adds one value that is trimmed and not empty, and returns it as [`Readings`] keeps it.
    #[inline(always)]
    pub(super) fn add(&mut self, text: &[u8]) -> (i64, i16) {
        if text.get(4) == Some(&b'-') && text[3].is_ascii_digit() {
            if let Some((time, micros)) = Timestamp::read(text).and_then(|time| Some((time, time.micros()?)))
            {
                self.classes |= if time.offset.is_some() { ZONED } else { LOCAL };
                self.offsets |= time.offset.is_some_and(|offset| offset != 0);
                return (micros, time.offset.unwrap_or(0));
            } else if let Some((days, [])) = time::date(text) {
                self.classes |= DATE;
                return (days.into(), 0);
            }
        } else if let Some(number) = Number::read(text) {
            self.add_number(&number, text);
            return (number.mantissa, if number.is_small() { number.scale as i16 } else { LARGE });
        } else if text.eq_ignore_ascii_case(b"true") || text.eq_ignore_ascii_case(b"false") {
            self.classes |= BOOL;
            return ((text.len() == 4).into(), 0);
        }
        self.classes |= TEXT;
        (0, 0)
    }

    /// Stops at the first value that makes the column a string for good.
    pub fn gather(text: &StringArray) -> (Self, Option<Readings>) {
        let (bytes, offsets) = (text.value_data(), text.value_offsets());
        let mut evidence = Self::default();
        if offsets[0] == offsets[text.len()] {
            evidence.padded = !text.is_empty();
            return (evidence, None);
        }
        let (mut values, mut details, mut count) = (Vec::new(), Vec::new(), 0);
        let mut nulls = NullBufferBuilder::new(text.len());
        while let Some(&[start, end]) = offsets[count..].first_chunk() {
            let trimmed = trim(&bytes[start as usize..end as usize]);
            evidence.padded |= trimmed.len() != (end - start) as usize || trimmed.is_empty();
            let (value, detail) = if trimmed.is_empty() { (0, 0) } else { evidence.add(trimmed) };
            if evidence.is_text() {
                return (evidence, None);
            }
            values.resize(text.len(), 0);
            values[count] = value;
            if detail != 0 {
                details.resize(text.len(), 0);
                details[count] = detail;
            }
            nulls.append(!trimmed.is_empty());
            count += 1;
            let run = Run { bytes, offsets: &offsets[count..], values: &mut values[count..] };
            let alike = match evidence.classes {
                NUMBER if detail == 0 => run.naturals(&mut evidence),
                NUMBER => run.fractions(&mut evidence, &mut details[count..]),
                LOCAL | ZONED => run.timestamps(trimmed),
                _ => 0,
            };
            if evidence.classes == ZONED && detail != 0 {
                details[count..count + alike].fill(detail);
            }
            nulls.append_n_non_nulls(alike);
            count += alike;
        }
        let readings =
            Readings { class: evidence.classes, values: values.into(), details, nulls: nulls.finish() };
        (evidence, Some(readings))
    }
}

impl Readings {
    /// Each value with its detail.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (i64, i16)> {
        self.values
            .iter()
            .enumerate()
            .map(|(index, &value)| (value, self.details.get(index).copied().unwrap_or(0)))
    }
}
