//! Dates and times that have a format or are in a zone, rewritten as in ISO 8601.

use std::io::Write;

use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimePrinter, Pieces};
use jiff::tz::{Offset, TimeZone};

use super::Type;
use super::format::{Format, is_leap_second};
use super::spelling::Spelling;
use super::time::{self, Timestamp};
use crate::error::{Error, Result};

/// Stands for a value whose year has fewer than four digits. No type reads it either.
pub const SHORT_YEAR: &str = "?%Y";
/// The one format that strftime lacks: milliseconds since 1970.
const MILLIS: &str = "millis";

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
    if written.and_then(|written| spelling.temporal(written, kind, Some(&read), &mut Vec::new())).is_some() {
        return Ok(());
    }
    Err(Error::usage(format!(
        "the format `{format}` has a code that cannot be read, or does not give a whole {kind}"
    ))
    .advise(
        "use strftime codes, as in date(%d/%m/%Y), timestamp(%d.%m.%Y %H:%M:%S %z) or timestamp(%s); \
             %Z is not read, since abbreviations of zones are ambiguous",
    ))
}

impl Spelling {
    /// Whether every timestamp comes out as an instant.
    pub fn gives_instants(&self) -> bool {
        let codes = |format: &String| {
            format == MILLIS
                || ["%s", "%z", "%:z", "%::z", "%:::z", "%Q", "%:Q"].iter().any(|code| format.contains(code))
        };
        self.zone.is_some() || self.format.as_ref().is_some_and(codes)
    }

    /// Writes a date, time or timestamp as in ISO 8601.
    pub(super) fn temporal(
        &self,
        value: &str,
        kind: &Type,
        format: Option<&Format>,
        out: &mut Vec<u8>,
    ) -> Option<()> {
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
                        let is_negative = seconds.as_second() < 0 || value.contains("-0.");
                        instant(seconds.checked_add(if is_negative { -nanos } else { nanos }).ok()?)
                    }
                    None if *kind == Type::Time => return write!(out, "{}", parts.to_time().ok()?).ok(),
                    None if *kind == Type::Date => return write!(out, "{}", parts.to_date().ok()?).ok(),
                    None if parts.iana_time_zone().is_some() => {
                        let zoned = parts.to_zoned_datetime().ok()?;
                        (zoned.datetime(), Some(zoned.offset()))
                    }
                    None => {
                        let utc = (self.zone.is_some() && format.spells_utc).then_some(Offset::UTC);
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
    let offset = (clock.year() == 9999).then(|| zone.to_offset(jiff::Timestamp::MAX))?;
    write_with_offset(clock.checked_sub(offset.duration_since(Offset::UTC)).ok()?, Offset::UTC, out)
}
