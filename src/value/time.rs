//! ISO 8601 dates, times and timestamps.

#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    /// Since 1970: in UTC if there is an offset, and otherwise on the clock as written.
    pub seconds: i64,
    pub nanos: u32,
    /// Minutes east of UTC.
    pub offset: Option<i16>,
}

/// The digits of `word` as values, if it has digits where `pattern` has `0` and equals it elsewhere.
#[inline(always)]
fn fields(word: &[u8; 8], pattern: &[u8; 8]) -> Option<[u8; 8]> {
    let values = u64::from_le_bytes(*word) ^ u64::from_le_bytes(*pattern);
    let headroom = u64::from_le_bytes(pattern.map(|byte| if byte == b'0' { 0x76 } else { 0x7F }));
    ((values | values.wrapping_add(headroom)) & 0x8080_8080_8080_8080 == 0).then(|| values.to_le_bytes())
}

#[inline(always)]
fn pair(tens: u8, ones: u8) -> Option<u32> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| u32::from((tens - b'0') * 10 + (ones - b'0')))
}

/// Days since 1970 of the `YYYY-MM-DD` that `text` starts with, and the rest.
#[inline(always)]
pub fn date(text: &[u8]) -> Option<(i32, &[u8])> {
    let (head, [tens, ones, rest @ ..]) = text.split_first_chunk()? else { return None };
    let [y0, y1, y2, y3, _, m0, m1, _] = fields(head, b"0000-00-")?.map(u32::from);
    let (year, month, day) = (y0 * 1000 + y1 * 100 + y2 * 10 + y3, m0 * 10 + m1, pair(*tens, *ones)?);
    let length = *[0, 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31].get(month as usize)?;
    let leap = || year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if year == 0 || day == 0 || day > length || ((month, day) == (2, 29) && !leap()) {
        return None;
    }
    // Years that start in March have their leap day last.
    let (year, month) = (year - u32::from(month < 3), (month + 9) % 12);
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    Some((days as i32 - 719_469, rest))
}

/// Seconds and nanoseconds of the `hh:mm:ss.fraction` that `text` starts with, and the rest.
#[inline(always)]
pub fn clock(text: &[u8]) -> Option<(u32, u32, &[u8])> {
    let (head, mut rest) = text.split_first_chunk()?;
    let [h0, h1, _, m0, m1, _, s0, s1] = fields(head, b"00:00:00")?.map(u32::from);
    let hour = h0 * 10 + h1;
    if hour > 23 || m0 > 5 || s0 > 5 {
        return None;
    }
    let mut nanos = 0;
    if let [b'.', fraction @ ..] = rest {
        let mut length = 0;
        while let Some(digit) = fraction.get(length).filter(|digit| digit.is_ascii_digit() && length < 9) {
            nanos = nanos * 10 + u32::from(digit - b'0');
            length += 1;
        }
        nanos *= *[100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1]
            .get(length.checked_sub(1)?)?;
        rest = &fraction[length..];
    }
    Some((hour * 3600 + (m0 * 10 + m1) * 60 + s0 * 10 + s1, nanos, rest))
}

/// Nothing, or a zone's offset in minutes.
#[inline(always)]
pub fn zone(text: &[u8]) -> Option<Option<i16>> {
    match *text.strip_prefix(b" ").unwrap_or(text) {
        [] => Some(None),
        [b'Z'] => Some(Some(0)),
        [sign @ (b'+' | b'-'), h0, h1, b':', m0, m1] | [sign @ (b'+' | b'-'), h0, h1, m0, m1] => {
            let (hours, minutes) = (pair(h0, h1)?, pair(m0, m1)?);
            let offset = (hours * 60 + minutes) as i16;
            (hours < 24 && minutes < 60).then_some(Some(if sign == b'-' { -offset } else { offset }))
        }
        _ => None,
    }
}

impl Timestamp {
    #[inline(always)]
    pub fn read(text: &[u8]) -> Option<Self> {
        let (days, [b'T' | b' ', rest @ ..]) = date(text)? else { return None };
        let (seconds, nanos, rest) = clock(rest)?;
        let offset = zone(rest)?;
        let seconds = i64::from(days) * 86_400 + i64::from(seconds) - i64::from(offset.unwrap_or(0)) * 60;
        Some(Self { seconds, nanos, offset })
    }

    /// `None` if it has finer digits.
    #[inline(always)]
    pub fn micros(&self) -> Option<i64> {
        self.nanos.is_multiple_of(1000).then(|| self.seconds * 1_000_000 + i64::from(self.nanos / 1000))
    }

    pub fn nanos(&self) -> Option<i64> {
        self.seconds.checked_mul(1_000_000_000)?.checked_add(self.nanos.into())
    }
}

/// Whether `text` is a timestamp that is finer than a microsecond.
pub fn needs_nanos(text: &str) -> bool {
    Timestamp::read(text.trim().as_bytes()).is_some_and(|time| time.micros().is_none())
}
