//! Declared types that leave a detail to the data, such as a decimal's scale.

use arrow_array::StringArray;

use super::evidence::{Evidence, LOCAL, TEXT, TIME, ZONED};
use super::number::Number;
use super::{time, trim};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Integer,
    Decimal,
    Timestamp,
    Time,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Self::Integer => "integer",
            Self::Decimal => "decimal",
            Self::Timestamp => "dateTime",
            Self::Time => "time",
        }
    }

    /// Replaces inferred `evidence` by what XML Schema's spellings give, and returns the values that do not fit.
    pub fn review(self, text: &StringArray, evidence: &mut Evidence) -> Vec<usize> {
        let settled = match self {
            Self::Integer => evidence.digits().is_some_and(|(_, scale)| scale == 0),
            Self::Decimal => evidence.digits().is_some(),
            Self::Timestamp => evidence.classes & !(LOCAL | ZONED) == 0,
            Self::Time => false,
        };
        if settled || evidence.is_empty() {
            return Vec::new();
        }
        // A value may be spelled otherwise than it is written back, which is what `padded` warns of.
        *evidence = Evidence::default();
        (evidence.padded, evidence.respelled) = (true, true);
        let values = text.iter().map(|value| trim(value.unwrap_or_default().as_bytes())).enumerate();
        values
            .filter(|(_, value)| !value.is_empty() && self.add(value, evidence).is_none())
            .map(|(index, _)| index)
            .collect()
    }

    /// A lawful value that no column type holds, such as a time with a zone, makes the column a string.
    fn add(self, value: &[u8], evidence: &mut Evidence) -> Option<()> {
        match self {
            Self::Integer | Self::Decimal => {
                // No whole number is read from `5.000`, which may mean thousands.
                (self == Self::Decimal || !value.ends_with(b".000")).then_some(())?;
                let plain = plain_number(value, self == Self::Decimal)?;
                evidence.add_number(&Number::read(&plain)?, &plain);
            }
            Self::Timestamp => {
                let (day, clock) = value.split_at(value.iter().position(|byte| matches!(byte, b'T' | b' '))?);
                // Years before 1 and after 9999 are lawful too.
                let far = day.len() > 10 && day.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-'));
                (far || matches!(time::date(day), Some((_, [])))).then_some(())?;
                clock_class(&clock[1..])?;
                evidence.add(value);
            }
            Self::Time => evidence.classes |= clock_class(value)?,
        }
        Some(())
    }
}

/// Without `+`, leading zeros or a bare point, which inference would take for signs of a code.
fn plain_number(value: &[u8], fraction_allowed: bool) -> Option<Vec<u8>> {
    let value = str::from_utf8(value).ok()?;
    let unsigned = value.strip_prefix(['+', '-']).unwrap_or(value);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    (digits.peek().is_some() && digits.all(|byte| byte.is_ascii_digit())).then_some(())?;
    let fraction = if fraction_allowed { fraction } else { fraction.trim_end_matches('0') };
    (fraction_allowed || fraction.is_empty()).then_some(())?;
    let (sign, whole) = match whole.trim_start_matches('0') {
        "" => ("", "0"),
        whole => (if value.starts_with('-') { "-" } else { "" }, whole),
    };
    Some([sign, whole, if fraction.is_empty() { "" } else { "." }, fraction].concat().into_bytes())
}

/// `None` if it is no time of day.
fn clock_class(value: &[u8]) -> Option<u8> {
    let (nanos, rest) = match value.strip_prefix(b"24:00:00") {
        Some(rest) => (None, rest),
        None => time::clock(value).map(|(_, nanos, rest)| (Some(nanos), rest))?,
    };
    let finer = rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count();
    time::zone(&rest[finer..])?;
    Some(if rest.is_empty() && nanos.is_some_and(|nanos| nanos % 1000 == 0) { TIME } else { TEXT })
}
