//! strftime formats, read more warily than jiff reads them.

use std::sync::LazyLock;

use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};
use regex::Regex;

pub struct Format {
    given: String,
    /// For the other ways to write an offset.
    variants: Vec<String>,
    /// The stretches in which numbers follow one another with nothing between.
    unseparated: Vec<String>,
    /// What it writes for some moment; `None` if a code is unknown.
    pub sample: Option<String>,
    /// It ends in a lone `Z`, which strftime takes for text and everyone else for UTC.
    pub spells_utc: bool,
}

impl Format {
    pub fn new(given: &str) -> Self {
        static UNSEPARATED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("(%[YymdjHIMS]){2,}").expect("the pattern is valid"));
        static LONE_Z: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("(%[^A-Za-z]*[A-Za-z]|[^A-Za-z%])Z$").expect("the pattern is valid"));
        // jiff lets `%y` override the century.
        let given = given.replace("%C%y", "%Y");
        let offset = ["%z", "%:z"].into_iter().find(|code| given.contains(code));
        let variants =
            offset.iter().flat_map(|code| ["%z", "%:z", "Z"].map(|other| given.replace(code, other)));
        let moment = jiff::Timestamp::constant(1_000_000_000, 0).to_zoned_datetime(TimeZone::UTC);
        Self {
            variants: variants.filter(|variant| *variant != given).collect(),
            unseparated: UNSEPARATED.find_iter(&given).map(|found| found.as_str().to_owned()).collect(),
            sample: strtime::format(&given, &moment).ok(),
            spells_utc: LONE_Z.is_match(&given),
            given,
        }
    }

    /// `None` if `value` does not fit, or if jiff would misread it.
    pub fn parse(&self, value: &str) -> Option<BrokenDownTime> {
        let parts = self.parts(value)?;
        let is_leap =
            parts.second() == Some(59) && is_leap_second(value, |value| self.parts(value)?.second());
        // In `2024111`, nothing says whether the month or the day lacks a digit.
        let is_whole = |stretch: &String| parts.to_string(stretch).is_ok_and(|all| value.contains(&all));
        let is_usual = self.sample.as_ref().is_some_and(|sample| digits(sample).eq(digits(value)));
        (!is_leap && (is_usual || self.unseparated.iter().all(is_whole))).then_some(parts)
    }

    fn parts(&self, value: &str) -> Option<BrokenDownTime> {
        BrokenDownTime::parse(&self.given, value).ok().or_else(|| {
            let mut parts =
                self.variants.iter().find_map(|other| BrokenDownTime::parse(other, value).ok())?;
            parts.set_offset(parts.offset().or(Some(Offset::UTC)));
            Some(parts)
        })
    }
}

/// For each byte, whether it is one.
fn digits(text: &str) -> impl Iterator<Item = bool> {
    text.bytes().map(|byte| byte.is_ascii_digit())
}

/// jiff reads second 60 as 59 and does not say so, so each `60` is tried for whether it is the `second`.
pub fn is_leap_second(value: &str, second: impl Fn(&str) -> Option<i8>) -> bool {
    let with_58 = |at: usize| [&value[..at], "58", &value[at + 2..]].concat();
    value.match_indices("60").any(|(at, _)| second(value) == Some(59) && second(&with_58(at)) == Some(58))
}
