//! A column of text as an Arrow array of a given type.

use std::str::FromStr;
use std::sync::Arc;

use arrow_array::types::{
    Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type,
    Time64MicrosecondType, TimestampMicrosecondType, TimestampNanosecondType,
};
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, PrimitiveArray, StringArray};
use arrow_buffer::{BooleanBuffer, ScalarBuffer};
use base64::Engine;

use super::evidence::{BOOL, DATE, LOCAL, NUMBER, ZONED};
use super::number::POWERS;
use super::readings::{LARGE, Readings};
use super::time::{self, Timestamp};
use super::{Type, number, trim};
use crate::scan::is_space;

pub struct Converted {
    /// Null where the text is blank or does not fit.
    pub values: ArrayRef,
    /// The indexes of the values that do not fit the type.
    pub misfits: Vec<usize>,
}

/// Accepts more spellings than inference does (`+7`, `007`, `1` for true), but never rounds a decimal.
pub fn convert(text: &StringArray, readings: Option<&Readings>, kind: &Type) -> Converted {
    let mut parser = Parser { text, kind, misfits: Vec::new() };
    let values = readings.and_then(|readings| from_readings(readings, kind)).unwrap_or_else(|| parser.run());
    Converted { values, misfits: parser.misfits }
}

/// Each timestamp's offset from UTC, in minutes.
pub fn offsets(text: &StringArray, readings: Option<&Readings>) -> ArrayRef {
    let kind = &Type::Int16;
    match readings.filter(|readings| readings.class == ZONED) {
        Some(readings) => {
            array::<Int16Type>(readings.pairs().map(|(_, offset)| offset).collect(), readings, kind)
        }
        None => Parser { text, kind, misfits: Vec::new() }
            .primitive::<Int16Type>(|text| Timestamp::read(text)?.offset),
    }
}

fn array<T: ArrowPrimitiveType>(
    values: ScalarBuffer<T::Native>,
    readings: &Readings,
    kind: &Type,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::new(values, readings.nulls.clone()).with_data_type(kind.arrow()))
}

/// `None` if the text has to be parsed.
fn from_readings(readings: &Readings, kind: &Type) -> Option<ArrayRef> {
    let Readings { class, values, details, nulls } = readings;
    let largest = || values.iter().map(|value| value.unsigned_abs()).max().unwrap_or(0);
    Some(match (*class, kind) {
        (NUMBER, _) if details.contains(&LARGE) => return None,
        (NUMBER, Type::Int64) if details.is_empty() => array::<Int64Type>(values.clone(), readings, kind),
        (NUMBER, Type::Int32) if details.is_empty() && largest() < 1 << 31 => {
            array::<Int32Type>(values.iter().map(|&value| value as i32).collect(), readings, kind)
        }
        // Both operands are exact, so the quotient is correctly rounded. Only the text has the sign of -0.0.
        (NUMBER, Type::Double)
            if largest() < 1 << 53 && !readings.pairs().any(|(digits, scale)| digits == 0 && scale > 0) =>
        {
            let divide = |(digits, scale): (i64, i16)| digits as f64 / POWERS[scale as usize] as f64;
            array::<Float64Type>(readings.pairs().map(divide).collect(), readings, kind)
        }
        (NUMBER, &Type::Decimal { precision, scale: wanted @ ..=18 })
            if details.iter().all(|&scale| scale <= wanted.into()) =>
        {
            let shift = |(digits, scale): (i64, i16)| {
                i128::from(digits) * i128::from(POWERS[wanted as usize - scale as usize])
            };
            let shifted: ScalarBuffer<i128> = readings.pairs().map(shift).collect();
            let bound = 10i128.pow(precision.into());
            shifted
                .iter()
                .all(|value| value.abs() < bound)
                .then(|| array::<Decimal128Type>(shifted.clone(), readings, kind))?
        }
        (BOOL, Type::Bool) => Arc::new(BooleanArray::new(
            BooleanBuffer::collect_bool(values.len(), |i| values[i] != 0),
            nulls.clone(),
        )),
        (DATE, Type::Date) => {
            array::<Date32Type>(values.iter().map(|&days| days as i32).collect(), readings, kind)
        }
        (LOCAL, Type::Timestamp { zoned: false }) | (ZONED, Type::Timestamp { zoned: true }) => {
            array::<TimestampMicrosecondType>(values.clone(), readings, kind)
        }
        _ => return None,
    })
}

struct Parser<'a> {
    text: &'a StringArray,
    kind: &'a Type,
    misfits: Vec<usize>,
}

impl Parser<'_> {
    fn each<T>(&mut self, parse: impl Fn(&[u8]) -> Option<T>) -> impl Iterator<Item = Option<T>> {
        self.text.iter().enumerate().map(move |(index, text)| {
            let text = Some(trim(text?.as_bytes())).filter(|text| !text.is_empty())?;
            let value = parse(text);
            self.misfits.extend(value.is_none().then_some(index));
            value
        })
    }

    fn primitive<T: ArrowPrimitiveType>(&mut self, parse: impl Fn(&[u8]) -> Option<T::Native>) -> ArrayRef {
        let stored = self.kind.arrow();
        Arc::new(self.each(parse).collect::<PrimitiveArray<T>>().with_data_type(stored))
    }

    fn run(&mut self) -> ArrayRef {
        let timestamp =
            |text: &[u8], zoned: bool| Timestamp::read(text).filter(|time| time.offset.is_some() == zoned);
        match *self.kind {
            Type::String => Arc::new(self.text.clone()),
            Type::Bool => Arc::new(self.each(boolean).collect::<BooleanArray>()),
            Type::Int8 => self.primitive::<Int8Type>(integer),
            Type::Int16 => self.primitive::<Int16Type>(integer),
            Type::Int32 => self.primitive::<Int32Type>(integer),
            Type::Int64 => self.primitive::<Int64Type>(integer),
            Type::Float => self.primitive::<Float32Type>(number::float),
            Type::Double => self.primitive::<Float64Type>(number::float),
            Type::Decimal { precision, scale } => {
                self.primitive::<Decimal128Type>(|text| number::decimal(text, precision, scale))
            }
            // XML Schema lets a date name its zone; the day is the same in it.
            Type::Date => self.primitive::<Date32Type>(|text| {
                time::date(text).and_then(|(days, rest)| time::zone(rest).map(|_| days))
            }),
            Type::Time => self.primitive::<Time64MicrosecondType>(|text| {
                let whole = if let &[h0, h1, b':', m0, m1] = text {
                    &[h0, h1, b':', m0, m1, b':', b'0', b'0']
                } else {
                    text
                };
                let (seconds, nanos, []) = time::clock(whole)? else { return None };
                Timestamp { seconds: seconds.into(), nanos, offset: None }.micros()
            }),
            Type::Timestamp { zoned } => {
                self.primitive::<TimestampMicrosecondType>(|text| timestamp(text, zoned)?.micros())
            }
            Type::TimestampNs { zoned } => {
                self.primitive::<TimestampNanosecondType>(|text| timestamp(text, zoned)?.nanos())
            }
            Type::Base64 => Arc::new(self.each(base64).collect::<BinaryArray>()),
            Type::Hex => Arc::new(self.each(hex).collect::<BinaryArray>()),
        }
    }
}

fn boolean(text: &[u8]) -> Option<bool> {
    let is = |word: &str, digit: &str| text.eq_ignore_ascii_case(word.as_bytes()) || text == digit.as_bytes();
    is("true", "1").then_some(true).or(is("false", "0").then_some(false))
}

/// `5.0` is whole too, and is lawful where an XML Schema allows no fraction digits. `5.000` may be five thousand.
fn integer<T: FromStr + TryFrom<i128>>(text: &[u8]) -> Option<T> {
    number::parse(text).or_else(|| {
        let plain = !text.iter().any(u8::is_ascii_alphabetic) && !text.ends_with(b".000");
        number::decimal(text, 38, 0).filter(|_| plain)?.try_into().ok()
    })
}

fn base64(text: &[u8]) -> Option<Vec<u8>> {
    let unbroken: Vec<u8> = text.iter().copied().filter(|&byte| !is_space(byte)).collect();
    base64::engine::general_purpose::STANDARD.decode(unbroken).ok()
}

fn hex(text: &[u8]) -> Option<Vec<u8>> {
    let digit = |byte: Option<&u8>| char::from(*byte?).to_digit(16);
    text.chunks(2).map(|pair| Some((digit(pair.first())? << 4 | digit(pair.get(1))?) as u8)).collect()
}
