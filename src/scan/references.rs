//! Decodes the references that need no DTD. Those that writers of XML use most take one look-up and one compare.

#[rustfmt::skip]
const COMMON: [(&[u8], u8); 12] = [
    (b"&lt;", b'<'), (b"&gt;", b'>'), (b"&amp;", b'&'), (b"&quot;", b'"'), (b"&apos;", b'\''), (b"&#xA;", b'\n'),
    (b"&#xD;", b'\r'), (b"&#x9;", b'\t'), (b"&#10;", b'\n'), (b"&#13;", b'\r'), (b"&#34;", b'"'), (b"&#39;", b'\''),
];

#[derive(Clone, Copy)]
struct Entry {
    word: u64,
    mask: u64,
    length: u8,
    decoded: u8,
}

/// The first four bytes tell the common references apart.
const fn slot(word: u64, multiplier: u32) -> usize {
    ((word as u32).wrapping_mul(multiplier) >> 27) as usize
}

/// The table for `multiplier`, unless two references would share a slot.
const fn table(multiplier: u32) -> Option<[Entry; 32]> {
    let mut table = [Entry { word: 1, mask: 0, length: 0, decoded: 0 }; 32];
    let mut index = 0;
    while index < COMMON.len() {
        let (spelling, decoded) = COMMON[index];
        let mut padded = [0; 8];
        padded.split_at_mut(spelling.len()).0.copy_from_slice(spelling);
        let word = u64::from_le_bytes(padded);
        if table[slot(word, multiplier)].length != 0 {
            return None;
        }
        let (mask, length) = ((1 << (8 * spelling.len())) - 1, spelling.len() as u8);
        table[slot(word, multiplier)] = Entry { word, mask, length, decoded };
        index += 1;
    }
    Some(table)
}

const MULTIPLIER: u32 = {
    let mut multiplier: u32 = 0x9E37_79B1;
    while table(multiplier).is_none() {
        multiplier = multiplier.wrapping_mul(0x9E37_79B1);
    }
    multiplier
};

static TABLE: [Entry; 32] = table(MULTIPLIER).unwrap();

/// The byte that a common reference at `at` stands for, and the reference's length.
#[inline(always)]
pub fn common(text: &[u8], at: usize) -> Option<(u8, usize)> {
    let word = u64::from_le_bytes(*text.get(at..)?.first_chunk()?);
    let entry = &TABLE[slot(word, MULTIPLIER)];
    (word & entry.mask == entry.word).then_some((entry.decoded, entry.length.into()))
}

/// XML's `Char`.
pub fn is_xml_char(c: char) -> bool {
    matches!(c, '\t' | '\n' | '\r' | ' '..='\u{FFFD}' | '\u{10000}'..)
}

/// The number in what may be a character reference, if it has digits, and the index after them.
#[inline]
pub fn code_point(text: &[u8], at: usize) -> (Option<u32>, usize) {
    let (radix, first) = if text.get(at + 2) == Some(&b'x') { (16, at + 3) } else { (10, at + 2) };
    let (mut code, mut end) = (0u32, first);
    while let Some(digit) = text.get(end).and_then(|&byte| char::from(byte).to_digit(radix)) {
        code = code.saturating_mul(radix).saturating_add(digit);
        end += 1;
    }
    ((end > first).then_some(code), end)
}

/// Appends what a common reference, or one to a lawful character, stands for. Gives the index after it.
#[inline(never)]
pub fn decode(text: &[u8], at: usize, out: &mut Vec<u8>) -> Option<usize> {
    if let Some((decoded, length)) = common(text, at) {
        out.push(decoded);
        return Some(at + length);
    }
    let (code, end) = text[at..].starts_with(b"&#").then(|| code_point(text, at))?;
    let character = char::from_u32(code?).filter(|&c| is_xml_char(c) && text.get(end) == Some(&b';'))?;
    let (filled, mut bytes) = (out.len(), [0; 4]);
    let length = character.encode_utf8(&mut bytes).len();
    // A copy of fixed size is no call.
    out.extend_from_slice(&bytes);
    out.truncate(filled + length);
    Some(end + 1)
}
