//! Numbers and times as the options say they are written, turned into the spellings that the parsers read.

use std::io::Write;

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, StringArray};
use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimePrinter, Pieces};
use jiff::tz::{Offset, TimeZone};

use super::evidence::{Evidence, LOCAL, NUMBER, TEXT, ZONED};
use super::format::{Format, is_leap_second};
use super::number::Number;
use super::readings::Readings;
use super::time::{self, Timestamp};
use super::{Type, trim};
use crate::error::{Error, Result};

/// Stands for a value that is not written as it should be. No type reads it.
const UNREADABLE: &str = "?";
/// Stands for a value whose year has fewer than four digits. No type reads it either.
pub const SHORT_YEAR: &str = "?%Y";
/// The one format that strftime lacks: milliseconds since 1970.
const MILLIS: &str = "millis";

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

pub fn zone(name: &str) -> Result<TimeZone> {
    let fixed = time::zone(name.as_bytes()).flatten();
    let fixed = fixed.and_then(|minutes| Offset::from_seconds(i32::from(minutes) * 60).ok());
    fixed.map(TimeZone::fixed).or_else(|| TimeZone::get(name).ok()).ok_or_else(|| {
        Error::usage(format!("`{name}` is not a time zone"))
            .advise("give a name such as Europe/Paris or UTC, or an offset such as +02:00")
    })
}

/// Refuses a format that cannot read back what it writes.
pub fn check_format(format: &str, kind: &Type) -> Result<()> {
    let read = Format::new(format);
    let written = if format == MILLIS { Some("1") } else { read.sample.as_deref() };
    let parts = written.and_then(|written| read.parse(written));
    let has_clock = |parts: &BrokenDownTime| parts.year().is_some() || parts.minute().is_some();
    if parts.as_ref().is_some_and(|parts| parts.timestamp().is_some() && has_clock(parts)) {
        return Err(Error::usage(format!(
            "in the format `{format}`, %s reads seconds since 1970, and so hides the rest"
        ))
        .advise("for the seconds of a minute, use %S"));
    }
    if *kind == Type::Time
        && parts.is_some_and(|parts| parts.offset().is_some() || parts.iana_time_zone().is_some())
    {
        return Err(Error::usage(format!("the format `{format}` reads a zone, which a time cannot hold"))
            .advise(
                "keep the field as a string, or write a zone that never varies as plain text in the format",
            ));
    }
    let spelling = Spelling { format: Some(format.to_owned()), ..Spelling::default() };
    written.and_then(|written| spelling.temporal(written, kind, Some(&read), &mut Vec::new())).ok_or_else(
        || {
            Error::usage(format!(
                "the format `{format}` has a code that cannot be read, or does not give a whole {kind}"
            ))
            .advise(
                "use strftime codes, as in date(%d/%m/%Y), timestamp(%d.%m.%Y %H:%M:%S %z) or timestamp(%s); \
             %Z is not read, since abbreviations of zones are ambiguous",
            )
        },
    )
}

impl Spelling {
    fn has_marks(&self) -> bool {
        self.decimal_mark.is_some() || self.group_mark.is_some() || self.currency.is_some()
    }

    /// Whether every timestamp comes out as an instant.
    pub fn gives_instants(&self) -> bool {
        let codes = |format: &String| {
            format == MILLIS
                || ["%s", "%z", "%:z", "%::z", "%:::z", "%Q", "%:Q"].iter().any(|code| format.contains(code))
        };
        self.zone.is_some() || self.format.as_ref().is_some_and(codes)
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

    /// Writes a date, time or timestamp as in ISO 8601.
    fn temporal(&self, value: &str, kind: &Type, format: Option<&Format>, out: &mut Vec<u8>) -> Option<()> {
        let instant = |instant: jiff::Timestamp| match &self.zone {
            Some(zone) if !kind.is_timestamp() => (zone.to_datetime(instant), None),
            _ => (Offset::UTC.to_datetime(instant), Some(Offset::UTC)),
        };
        let (clock, offset): (DateTime, _) = match format {
            Some(_) if self.format.as_deref() == Some(MILLIS) => {
                instant(jiff::Timestamp::from_millisecond(value.parse().ok()?).ok()?)
            }
            Some(format) => {
                let parts = format.parse(value)?;
                let is_short =
                    |year: i16| year.abs() < 1000 && !value.contains(&format!("{:04}", year.abs()));
                if parts.year().is_some_and(is_short) {
                    return out.write_all(SHORT_YEAR.as_bytes()).ok();
                }
                match parts.timestamp() {
                    Some(seconds) => {
                        let nanos =
                            jiff::SignedDuration::from_nanos(parts.subsec_nanosecond().unwrap_or(0).into());
                        let is_negative = seconds.as_second() <= 0 && value.contains('-');
                        instant(seconds.checked_add(if is_negative { -nanos } else { nanos }).ok()?)
                    }
                    None if *kind == Type::Time => return write!(out, "{}", parts.to_time().ok()?).ok(),
                    None if *kind == Type::Date => return write!(out, "{}", parts.to_date().ok()?).ok(),
                    None if parts.iana_time_zone().is_some() => {
                        let zoned = parts.to_zoned_datetime().ok()?;
                        (zoned.datetime(), Some(zoned.offset()))
                    }
                    None => {
                        let utc = (self.zone.is_some() && format.spells_utc()).then_some(Offset::UTC);
                        (parts.to_datetime().ok()?, parts.offset().or(utc))
                    }
                }
            }
            None => match Timestamp::read(value.as_bytes()) {
                Some(read) if read.offset.is_some() || self.zone.is_none() => {
                    return out.write_all(value.as_bytes()).ok();
                }
                Some(read) => {
                    let since_1970 = jiff::SignedDuration::new(read.seconds, read.nanos as i32);
                    (jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0).checked_add(since_1970).ok()?, None)
                }
                // A date alone, or a time without seconds.
                None => {
                    let pieces = Pieces::parse(value).ok()?;
                    let second = |value: &str| Some(Pieces::parse(value).ok()?.time()?.second());
                    let zone_is_lost = pieces.time_zone_annotation().is_some() && pieces.offset().is_none();
                    if zone_is_lost || is_leap_second(value, second) {
                        return None;
                    }
                    (
                        pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight())),
                        pieces.to_numeric_offset(),
                    )
                }
            },
        };
        match (kind, offset, &self.zone) {
            (Type::Date, ..) => write!(out, "{}", clock.date()).ok(),
            (Type::Time, ..) => write!(out, "{}", clock.time()).ok(),
            (_, Some(offset), _) => write_with_offset(clock, offset, out),
            (_, None, Some(zone)) => write_in_utc(clock, zone, out),
            (_, None, None) => write!(out, "{clock}").ok(),
        }
    }
}

fn write_with_offset(clock: DateTime, offset: Offset, out: &mut Vec<u8>) -> Option<()> {
    let (sign, minutes) = (if offset.is_negative() { '-' } else { '+' }, offset.seconds().abs() / 60);
    (offset.seconds() % 60 == 0).then_some(())?;
    write!(out, "{clock}{sign}{:02}:{:02}", minutes / 60, minutes % 60).ok()
}

fn write_in_utc(clock: DateTime, zone: &TimeZone, out: &mut Vec<u8>) -> Option<()> {
    if let Ok(instant) = zone.to_timestamp(clock) {
        return DateTimePrinter::new().print_timestamp(&instant, out).ok();
    }
    // jiff's instants end just short of 9999-12-31, which many systems write for "no end".
    let offset = zone.to_offset(jiff::Timestamp::MAX);
    match clock.checked_sub(offset.duration_since(Offset::UTC)) {
        _ if clock.year() < 9999 => None,
        Ok(in_utc) => write_with_offset(in_utc, Offset::UTC, out),
        Err(_) => write_with_offset(clock, offset, out),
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
