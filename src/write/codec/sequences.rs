//! The sequences section of a zstd block: RFC 8878, sections 3.1.1.3.2 and 4.1.
//!
//! zstd goes over a block's sequences seven times, and builds tables for each block. These are built once for a
//! page, from a sample, so one loop is left.

use super::matches::{LARGEST_PAGE, Sequence};

const SAMPLE: usize = 4096;
/// Lengths under this are looked up; longer ones are rare.
const SHORT: usize = 256;
/// An offset is written with this added, since the least values mean earlier offsets.
const REPEAT_CODES: u32 = 3;
const LEAST_MATCH: u32 = 3;

/// The extra bits of each code.
#[rustfmt::skip]
const LITERAL_BITS: [u8; 36] = [
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
];
#[rustfmt::skip]
const MATCH_BITS: [u8; 53] = [
    0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
    1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
];
const OFFSET_CODES: usize = LARGEST_PAGE.ilog2() as usize + 2;

/// The tables of one page.
pub struct Tables {
    literals: Lengths,
    matches: Lengths,
    offsets: Table<256>,
    /// An earlier block has described them.
    described: bool,
}

/// A finite state entropy table with `STATES` states, which are numbered from `STATES` on.
struct Table<const STATES: usize> {
    /// How many states each code has. None has none, so that a sample is enough.
    shares: Vec<u32>,
    steps: [Step; 64],
    /// Those of each code in turn.
    states: [u16; STATES],
}

/// How to encode one code.
#[derive(Clone, Copy, Default)]
struct Step {
    /// Added to a state, its upper half is how many of the state's bits are written.
    width: u32,
    /// Added to the rest of the state, it is the index of the next.
    place: u16,
    /// For a short length: the number and the value of its extra bits.
    extra: (u8, u8),
}

struct Lengths {
    table: Table<512>,
    bits: &'static [u8],
    short: [Step; SHORT],
}

/// Writes bits, the lowest first.
struct Bits<'a> {
    out: &'a mut [u8],
    at: usize,
    waiting: u64,
    count: u32,
}

impl Bits<'_> {
    /// No more than 63 may wait, and `value` has no bits beyond `width`.
    #[inline(always)]
    fn add(&mut self, value: u32, width: u32) {
        self.waiting |= u64::from(value) << self.count;
        self.count += width;
    }

    #[inline(always)]
    fn add_low(&mut self, value: u32, width: u32) {
        self.add(value & !(!0 << width), width);
    }

    /// Leaves fewer than eight waiting.
    #[inline(always)]
    fn flush(&mut self) {
        self.out[self.at..self.at + 8].copy_from_slice(&self.waiting.to_le_bytes());
        self.at += self.count as usize / 8;
        self.waiting >>= self.count & !7;
        self.count %= 8;
    }

    fn fill_byte(&mut self) {
        self.count = self.count.next_multiple_of(8);
        self.flush();
    }
}

impl<const STATES: usize> Table<STATES> {
    fn new(counts: &[u32]) -> Self {
        let (total, spare) = (counts.iter().sum::<u32>().max(1), (STATES - counts.len()) as u32);
        let (mut shares, mut steps, mut owners) = (Vec::new(), [Step::default(); 64], [0; STATES]);
        let (mut counted, mut dealt, mut firsts, mut position) = (0, 0, Vec::new(), 0);
        for (code, (&count, step)) in counts.iter().zip(&mut steps).enumerate() {
            counted = if code + 1 == counts.len() { total } else { counted + count };
            let share = code as u32 + 1 + counted * spare / total - dealt;
            let most_bits = STATES.ilog2() - (share - 1).max(1).ilog2();
            step.width = (most_bits << 16) - (share << most_bits);
            step.place = dealt.wrapping_sub(share) as u16;
            for _ in 0..share {
                owners[position] = code;
                position = (position + STATES / 2 + STATES / 8 + 3) % STATES;
            }
            shares.push(share);
            firsts.push(dealt as usize);
            dealt += share;
        }
        let mut states = [0; STATES];
        for (owner, state) in owners.into_iter().zip(STATES as u16..) {
            states[firsts[owner]] = state;
            firsts[owner] += 1;
        }
        Self { shares, steps, states }
    }

    fn describe(&self, bits: &mut Bits) {
        bits.add(STATES.ilog2() - 5, 4);
        let mut most = STATES as u32 + 1;
        for value in self.shares.iter().map(|share| share + 1) {
            // The values that cannot occur leave room for the least ones to be a bit shorter.
            let (width, half) = (most.ilog2() + 1, 1 << most.ilog2());
            let shorter = 2 * half - 1 - most;
            bits.add(if value >= half { value + shorter } else { value }, width - u32::from(value < shorter));
            bits.flush();
            most -= value - 1;
        }
        bits.fill_byte();
    }

    /// The state that comes before `state` in decoding, and how many of its bits lead back from there.
    #[inline(always)]
    fn before(&self, state: u32, step: Step) -> (u32, u32) {
        let width = (state + step.width) >> 16;
        (self.states[((state >> width) + u32::from(step.place)) as usize % STATES].into(), width)
    }

    #[inline(always)]
    fn encode(&self, state: &mut u32, step: Step, bits: &mut Bits) {
        let (before, width) = self.before(*state, step);
        bits.add_low(std::mem::replace(state, before), width);
    }
}

/// The code of `length`. Each takes as many lengths as its extra bits can tell apart.
fn code_of(length: u32, bits: &[u8]) -> usize {
    let ends = bits.iter().scan(0, |end, &bits| {
        *end += 1 << bits;
        Some(*end)
    });
    ends.take_while(|&end| end <= length).count()
}

impl Lengths {
    fn new(sample: impl Iterator<Item = u32>, bits: &'static [u8]) -> Self {
        let codes = bits.iter().enumerate().flat_map(|(code, &bits)| std::iter::repeat_n(code, 1 << bits));
        let codes: Vec<_> = codes.take(SHORT).collect();
        let mut counts = vec![0; bits.len()];
        for length in sample {
            counts[codes.get(length as usize).copied().unwrap_or_else(|| code_of(length, bits))] += 1;
        }
        let table = Table::new(&counts);
        let short = std::array::from_fn(|length| {
            let width = bits[codes[length]];
            Step { extra: (width, length as u8 & !(!0 << width)), ..table.steps[codes[length]] }
        });
        Self { table, bits, short }
    }

    /// The step for any `length`, and its number of extra bits.
    #[inline(never)]
    fn step(&self, length: u32) -> (Step, u32) {
        let code = code_of(length, self.bits);
        (self.table.steps[code], self.bits[code].into())
    }
}

impl Sequence {
    /// The values that are written for its literals, match and offset.
    #[inline(always)]
    fn values(&self) -> [u32; 3] {
        [self.literals, self.length - LEAST_MATCH, self.distance + REPEAT_CODES]
    }
}

impl Tables {
    pub fn new(page: &[Sequence]) -> Self {
        let sample = || page.iter().step_by(page.len().div_ceil(SAMPLE).max(1)).map(Sequence::values);
        let mut offsets = [0; OFFSET_CODES];
        sample().for_each(|[.., offset]| offsets[offset.ilog2() as usize] += 1);
        Self {
            literals: Lengths::new(sample().map(|values| values[0]), &LITERAL_BITS),
            matches: Lengths::new(sample().map(|values| values[1]), &MATCH_BITS),
            offsets: Table::new(&offsets),
            described: false,
        }
    }

    /// The room that [`Self::write`] needs.
    pub fn bound(sequences: &[Sequence]) -> usize {
        256 + 11 * sequences.len()
    }

    /// Writes the section of the next block, and gives its size.
    #[inline(always)]
    pub fn write(&mut self, sequences: &[Sequence], out: &mut [u8]) -> usize {
        let mut bits = Bits { out, at: 0, waiting: 0, count: 0 };
        // No block has room for so many that they would take three bytes.
        match sequences.len() as u32 {
            count @ ..0x80 => bits.add(count, 8),
            count => bits.add(u32::from((0x8000 | count as u16).swap_bytes()), 16),
        }
        if let Some((last, others)) = sequences.split_last() {
            const DESCRIBED_HERE: u32 = 0b1010_1000;
            const AS_BEFORE: u32 = 0b1111_1100;
            bits.add(if self.described { AS_BEFORE } else { DESCRIBED_HERE }, 8);
            bits.flush();
            if !std::mem::replace(&mut self.described, true) {
                self.literals.table.describe(&mut bits);
                self.offsets.describe(&mut bits);
                self.matches.table.describe(&mut bits);
            }
            bits = self.encode(last, others, Bits { ..bits });
        }
        bits.fill_byte();
        bits.at
    }

    /// They are decoded from the end of the bits, so the last is encoded first.
    #[inline(always)]
    fn encode<'a>(&self, last: &Sequence, others: &[Sequence], bits: Bits<'a>) -> Bits<'a> {
        let (Self { literals, matches, offsets, .. }, mut bits) = (self, bits);
        let [literal, length, offset] = last.values();
        let (of_literal, of_match) = (literals.step(literal), matches.step(length));
        let mut literal_state = literals.table.before(512, of_literal.0).0;
        let mut match_state = matches.table.before(512, of_match.0).0;
        let mut offset_state = offsets.before(256, offsets.steps[offset.ilog2() as usize]).0;
        bits.add_low(literal, of_literal.1);
        bits.add_low(length, of_match.1);
        bits.add_low(offset, offset.ilog2());
        bits.flush();
        for sequence in others.iter().rev() {
            let [literal, length, offset] = sequence.values();
            let offset_code = (offset | 1).ilog2();
            offsets.encode(&mut offset_state, offsets.steps[offset_code as usize], &mut bits);
            if ((literal | length) as usize) < SHORT {
                let (of_literal, of_match) =
                    (literals.short[literal as u8 as usize], matches.short[length as u8 as usize]);
                matches.table.encode(&mut match_state, of_match, &mut bits);
                literals.table.encode(&mut literal_state, of_literal, &mut bits);
                bits.add(of_literal.extra.1.into(), of_literal.extra.0.into());
                bits.add(of_match.extra.1.into(), of_match.extra.0.into());
            } else {
                std::hint::cold_path();
                let (of_literal, of_match) = (literals.step(literal), matches.step(length));
                matches.table.encode(&mut match_state, of_match.0, &mut bits);
                literals.table.encode(&mut literal_state, of_literal.0, &mut bits);
                bits.flush();
                bits.add_low(literal, of_literal.1);
                bits.add_low(length, of_match.1);
            }
            if bits.count + offset_code >= u64::BITS {
                std::hint::cold_path();
                bits.flush();
            }
            bits.add_low(offset, offset_code);
            bits.flush();
        }
        bits.add_low(match_state, 9);
        bits.add_low(offset_state, 8);
        bits.add_low(literal_state, 9);
        bits.add(1, 1);
        bits
    }
}
