//! Numbers and times as the options say they are written, turned into the spellings that the parsers read.

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, StringArray};
use jiff::tz::TimeZone;

use super::evidence::{Evidence, LOCAL, NUMBER, TEXT, ZONED};
use super::format::Format;
use super::number::Number;
use super::readings::Readings;
use super::time::Timestamp;
use super::{Type, trim};

/// Stands for a value that is not written as it should be. No type reads it.
const UNREADABLE: &str = "?";

#[derive(Clone, Debug, Default)]
pub struct Spelling {
    pub decimal_mark: Option<char>,
    pub group_mark: Option<char>,
    pub currency: Option<String>,
    pub zone: Option<TimeZone>,
    pub format: Option<String>,
}

/// A column whose values are read from other text than their own.
pub struct Respelled {
    pub text: StringArray,
    pub evidence: Evidence,
    pub readings: Option<Readings>,
}

impl Spelling {
    fn has_marks(&self) -> bool {
        self.decimal_mark.is_some() || self.group_mark.is_some() || self.currency.is_some()
    }

    /// `None` if `text`, which gave `evidence`, reads as it stands. Without `kind`, the type is to be inferred.
    pub fn respell(&self, text: &StringArray, evidence: &Evidence, kind: Option<&Type>) -> Option<Respelled> {
        let whole_numbers = evidence.digits().is_some_and(|(_, scale)| scale == 0);
        let marks = self.has_marks() && !whole_numbers && evidence.classes & (NUMBER | TEXT) != 0;
        let needed = match kind {
            _ if evidence.is_empty() => false,
            Some(kind) if kind.is_temporal() && self.format.is_some() => true,
            Some(kind) if kind.is_timestamp() => {
                evidence.classes != ZONED && (evidence.classes != LOCAL || self.zone.is_some())
            }
            Some(kind) => marks && kind.is_numeric(),
            None => marks || (self.zone.is_some() && evidence.classes & LOCAL != 0),
        };
        let (mut built, mut spelled, mut changed) = (StringBuilder::new(), Vec::new(), false);
        let format = needed.then(|| self.format.as_deref().map(Format::new))?;
        for value in text {
            let value = value.unwrap_or_default().trim_matches([' ', '\t', '\r', '\n']);
            spelled.clear();
            let read = match kind {
                _ if value.is_empty() => Some(()),
                Some(kind) if kind.is_temporal() => self.temporal(value, kind, format.as_ref(), &mut spelled),
                _ if !self.has_marks() => self.other(value, &mut spelled),
                _ => self.number(value, &mut spelled).or_else(|| self.other(value, &mut spelled)),
            };
            let spelled = read.and_then(|()| str::from_utf8(&spelled).ok()).unwrap_or(UNREADABLE);
            if kind.is_none() && built.values_slice().is_empty() && Evidence::of(spelled).is_text() {
                return Some(Respelled {
                    text: text.clone(),
                    evidence: Evidence::of(UNREADABLE),
                    readings: None,
                });
            }
            changed |= spelled != value;
            built.append_value(spelled);
        }
        let text = changed.then(|| built.finish())?;
        let (mut evidence, readings) = Evidence::gather(&text);
        // The source's text cannot be told from the value any more.
        (evidence.padded, evidence.respelled) = (true, true);
        Some(Respelled { text, evidence, readings })
    }

    /// Writes `value` without its marks, if it is a number.
    fn number(&self, value: &str, out: &mut Vec<u8>) -> Option<()> {
        fn signed(text: &str) -> (&str, &str) {
            text.split_at(usize::from(text.starts_with(['-', '+'])))
        }
        let ((outer, rest), currency) = (signed(value), self.currency.as_deref().unwrap_or_default());
        let (inner, rest) =
            signed(rest.strip_prefix(currency).or(rest.strip_suffix(currency)).unwrap_or(rest).trim());
        let point = self.decimal_mark.unwrap_or(if self.group_mark == Some('.') { ',' } else { '.' });
        let (whole, fraction) =
            rest.split_once(point).map_or((rest, None), |(whole, rest)| (whole, Some(rest)));
        let is_mark = |c: char| {
            Some(c) == self.group_mark || (self.group_mark == Some(' ') && matches!(c, '\u{a0}' | '\u{202f}'))
        };
        let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        // Groups of two are Indian; the last is always of three, so that `1.5` is not read as 15.
        let mut groups = whole.split(is_mark);
        let (head, last) = (groups.next()?, groups.next_back());
        let grouped = last.is_none_or(|last| {
            // Nobody groups after a lone zero, so `0.125` is a fraction with another mark.
            (1..=3).contains(&head.len())
                && (head != "0" || fraction.is_some())
                && last.len() == 3
                && groups.all(|group| matches!(group.len(), 2 | 3))
        });
        let fraction_starts = fraction.map(|fraction| fraction.starts_with(|c: char| c.is_ascii_digit()));
        let lawful =
            grouped && whole.split(is_mark).all(digits) && fraction_starts.unwrap_or(!whole.is_empty());
        (lawful && fraction.is_none_or(|fraction| digits(fraction) || fraction.contains(['e', 'E']))).then(
            || {
                let parts = [outer, inner].into_iter().chain(whole.split(is_mark));
                let parts = parts.chain(fraction.into_iter().flat_map(|fraction| [".", fraction]));
                parts.for_each(|part| out.extend_from_slice(part.as_bytes()));
            },
        )
    }

    /// Writes a value that is no number under the marks, unless it would pass for one without them.
    fn other(&self, value: &str, out: &mut Vec<u8>) -> Option<()> {
        let point_is_taken = self.decimal_mark.map_or(self.group_mark == Some('.'), |mark| mark != '.');
        let passes = || Number::read(value.as_bytes()).is_some() || value.parse::<f64>().is_ok();
        if self.zone.is_some() && Timestamp::read(value.as_bytes()).is_some() {
            self.temporal(value, &Type::Timestamp { zoned: true }, None, out)
        } else {
            (!(point_is_taken && value.contains('.') && passes()))
                .then(|| out.extend_from_slice(value.as_bytes()))
        }
    }
}

impl Evidence {
    /// What one value says.
    pub fn of(value: &str) -> Self {
        let (mut evidence, trimmed) = (Self::default(), trim(value.as_bytes()));
        if !trimmed.is_empty() {
            evidence.add(trimmed);
        }
        evidence
    }

    /// Makes it say only whether the values are zoned, and gives those that are no timestamp of `kind`'s precision.
    pub fn expect_timestamps(&mut self, text: &StringArray, kind: &Type) -> Vec<usize> {
        let in_nanos = matches!(kind, Type::TimestampNs { .. });
        if !in_nanos && matches!(self.classes, 0 | LOCAL | ZONED) {
            return Vec::new();
        }
        *self = Self::default();
        self.padded = true;
        let mut fits = |value: &[u8]| {
            let time = Timestamp::read(value)?;
            self.classes |= if time.offset.is_some() { ZONED } else { LOCAL };
            self.offsets |= time.offset.is_some_and(|offset| offset != 0);
            if in_nanos { time.nanos() } else { time.micros() }
        };
        let values = (0..text.len()).map(|at| (at, trim(text.value(at).as_bytes())));
        values.filter(|(_, value)| !value.is_empty() && fits(value).is_none()).map(|(at, _)| at).collect()
    }

    /// Whether the timestamps name a zone; `None` if only some do.
    pub fn zoned(&self) -> Option<bool> {
        (self.classes != LOCAL | ZONED).then_some(self.classes == ZONED)
    }
}
