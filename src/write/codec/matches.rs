//! Finds the repeats in a page of text.
//!
//! zstd's own search spends most of its time on mispredicted branches. This one works in short loops that have
//! next to none. It looks only at *valleys*, bytes that are no greater than the seven after them, since a repeat
//! has its valleys where the original has.

use std::hint::select_unpredictable;
use std::ops::Range;

use zstd::zstd_safe::BLOCKSIZE_MAX;

use crate::scan::{Kernel, Scanner, VALLEY_SPAN};

/// A table entry has a position in these low bits, and more of the hash above them.
const POSITION_BITS: u32 = 23;
pub const LARGEST_PAGE: usize = 1 << POSITION_BITS;
pub const LONGEST_HEAD: usize = 32 << 10;
const TABLE_BITS: u32 = 15;
/// Small enough for its lists to stay in the cache.
const STRIP: usize = 8192;
/// A shorter repeat takes more bits than its bytes would.
const SHORTEST: u32 = 8;
/// How far back and ahead a repeat is first compared.
const BEHIND: usize = 8;
const AHEAD: usize = 32;

/// A page, as repeats and the bytes between them.
#[derive(Default)]
pub struct Matches {
    pub blocks: Vec<Block>,
    pub sequences: Vec<Sequence>,
    /// Only the first `filled` count; some more always follow.
    pub literals: Vec<u8>,
    filled: usize,
}

/// One of zstd's blocks. The literals that its sequences leave over are its last bytes.
pub struct Block {
    pub size: usize,
    pub sequences: Range<usize>,
    pub literals: Range<usize>,
}

/// So many literals, and then a repeat.
pub struct Sequence {
    pub literals: u32,
    pub length: u32,
    pub distance: u32,
}

pub struct Finder {
    matches: Matches,
    /// By the hash of eight bytes, where they were last seen.
    table: Box<[u32; 1 << TABLE_BITS]>,
    strip: Box<Strip>,
}

/// A stretch of the page. Its arrays have a fixed size, so that indexes modulo `STRIP` need no check.
struct Strip {
    from: usize,
    /// From `BEHIND` bytes before it.
    text: [u8; BEHIND + STRIP + VALLEY_SPAN],
    valleys: List,
    /// For each valley, how far back its hash was seen, or a number too large for that.
    distances: [u32; STRIP],
    /// Indexes into `valleys`.
    candidates: List,
    /// The distance, start and end of each repeat.
    repeats: [[u32; 4]; STRIP],
}

/// Indexes below `STRIP`.
struct List {
    items: [u16; STRIP + 8],
    count: usize,
}

/// The search of one page, which is `head` and then `text`. The head is taken as it is.
pub struct Search<'a> {
    pub finder: &'a mut Finder,
    pub head: &'a [u8],
    pub text: &'a [u8],
}

/// For each byte, the indexes of its set bits.
static SET_BITS: [[u16; 8]; 256] = {
    let (mut table, mut cell) = ([[0; 8]; 256], 0);
    while cell < 256 * 8 {
        let (byte, bit) = (cell / 8usize, cell % 8);
        if byte >> bit & 1 == 1 {
            table[byte][(byte & ((1 << bit) - 1)).count_ones() as usize] = bit as u16;
        }
        cell += 1;
    }
    table
};

impl List {
    const EMPTY: Self = Self { items: [0; _], count: 0 };

    /// Lists the set bits of `bytes`.
    #[inline(always)]
    fn fill<const N: usize>(&mut self, bytes: impl Iterator<Item = [u8; N]>) {
        let (mut count, mut base) = (0, [0u16; 8]);
        for some in bytes {
            for bits in some {
                let found: [u16; 8] =
                    std::array::from_fn(|lane| base[lane] + SET_BITS[usize::from(bits)][lane]);
                self.items[count % STRIP..][..8].copy_from_slice(&found);
                count += bits.count_ones() as usize;
                base = base.map(|lane| lane + 8);
            }
        }
        self.count = count;
    }
}

impl Default for Finder {
    fn default() -> Self {
        let (valleys, candidates) = (List::EMPTY, List::EMPTY);
        let strip =
            Strip { from: 0, text: [0; _], valleys, distances: [0; _], candidates, repeats: [[0; 4]; _] };
        Self { matches: Matches::default(), table: Box::new([0; _]), strip: Box::new(strip) }
    }
}

impl<'a> Kernel for Search<'a> {
    type Output = &'a Matches;

    #[inline(always)]
    fn run<S: Scanner>(self, scanner: S) -> &'a Matches {
        let Self { finder, head, text } = self;
        let size = head.len() + text.len();
        assert!((1..=LARGEST_PAGE).contains(&size) && head.len() <= LONGEST_HEAD);
        // An entry must lead to bytes that can be compared, whatever they are.
        finder.table.fill(BEHIND as u32);
        let matches = &mut finder.matches;
        matches.literals.resize(matches.literals.len().max(size + 32), 0);
        matches.blocks.clear();
        matches.sequences.clear();
        matches.filled = 0;
        matches.add_literals(head);
        // Blocks of one size, since a short one might not shrink.
        let block = size.div_ceil(size.div_ceil(BLOCKSIZE_MAX as usize));
        for start in (0..size).step_by(block) {
            let end = size.min(start + block) - head.len();
            finder.block(scanner, &text[..end], start.saturating_sub(head.len()));
            finder.matches.end_block(block.min(size - start));
        }
        let Matches { blocks, sequences, .. } = &mut finder.matches;
        sequences[blocks[0].sequences.clone()]
            .iter_mut()
            .take(1)
            .for_each(|first| first.literals += head.len() as u32);
        &finder.matches
    }
}

impl Finder {
    /// Adds the block that is the end of `text`, from `start` on.
    #[inline(always)]
    fn block<S: Scanner>(&mut self, scanner: S, text: &[u8], start: usize) {
        let (mut done, last) = (start, text.len().saturating_sub(VALLEY_SPAN));
        for from in (start.max(2 * BEHIND)..last).step_by(STRIP) {
            let end = last.min(from + STRIP);
            if done < end {
                self.strip.list_valleys(scanner, &text[..end + VALLEY_SPAN], from);
                self.strip.look_up(&mut self.table);
                self.strip.measure(scanner, text);
                let repeats = self.strip.choose(scanner, text, done);
                done = self.matches.add(text, repeats, done);
            }
        }
        self.matches.add_literals(&text[done..]);
    }
}

impl Strip {
    /// Takes the end of `text`, from `from` on, but for the bytes that only show where the valleys are.
    #[inline(always)]
    fn list_valleys<S: Scanner>(&mut self, scanner: S, text: &[u8], from: usize) {
        let own = &text[from - BEHIND..];
        self.from = from;
        self.text[..own.len()].copy_from_slice(own);
        let spans = text[from..text.len() - 32].array_windows().step_by(32);
        self.valleys.fill(spans.map(
            #[inline(always)]
            |span| scanner.valleys(span).to_le_bytes(),
        ));
    }

    /// Enters the valleys in the table, and lists those that it has seen.
    #[inline(always)]
    fn look_up(&mut self, table: &mut [u32; 1 << TABLE_BITS]) {
        let (from, count) = (self.from as u32, self.valleys.count);
        for (&valley, distance) in self.valleys.items[..count].iter().zip(&mut self.distances) {
            let hash =
                word(&self.text[BEHIND + usize::from(valley) % STRIP..]).wrapping_mul(0x9E37_79B1_85EB_CA87);
            let entry = ((hash >> 17) as u32 & !0 << POSITION_BITS) | (from + u32::from(valley));
            let slot = &mut table[(hash >> (64 - TABLE_BITS)) as usize];
            *distance = entry.wrapping_sub(std::mem::replace(slot, entry));
        }
        let mut marks = [[0u8; 8]; STRIP / 8];
        let (valleys, marked) = (&self.valleys.items[..count], marks.as_flattened_mut());
        for ((mark, &[before, own]), &[earlier, later]) in
            marked[1..].iter_mut().zip(self.distances.array_windows()).zip(valleys.array_windows())
        {
            // With the distance of a valley whose bytes reach it, it lies in the same repeat.
            *mark =
                u8::from((own < 1 << POSITION_BITS) & ((own != before) | (later.wrapping_sub(earlier) > 8)));
        }
        marked[0] = u8::from(count > 0 && self.distances[0] < 1 << POSITION_BITS);
        let bits =
            |&marks: &[u8; 8]| [(u64::from_le_bytes(marks).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8];
        self.candidates.fill(marks[..count.div_ceil(8)].iter().map(bits));
    }

    /// Compares the candidates with what they may repeat, as far as one vector reaches.
    #[inline(always)]
    fn measure<S: Scanner>(&mut self, scanner: S, text: &[u8]) {
        let from = self.from as u32;
        for (&index, repeat) in self.candidates.items[..self.candidates.count].iter().zip(&mut self.repeats) {
            let valley = usize::from(self.valleys.items[usize::from(index) % STRIP]) % STRIP;
            let (at, distance) = (from + valley as u32, self.distances[usize::from(index) % STRIP]);
            let earlier = (at - distance - BEHIND as u32) as usize;
            let (here, there) =
                (&self.text[valley..][..BEHIND + AHEAD], &text[earlier..earlier + BEHIND + AHEAD]);
            let (behind, ahead) = (
                (word(here) ^ word(there)).leading_zeros() / 8,
                scanner.agreeing(&here[BEHIND..], &there[BEHIND..]) as u32,
            );
            *repeat = [distance, at - behind, at + ahead, ahead];
        }
    }

    /// Gives those repeats after `done` that pay, cut so that they do not overlap.
    #[inline(always)]
    fn choose<S: Scanner>(&mut self, scanner: S, text: &[u8], done: usize) -> &[[u32; 4]] {
        let (mut count, mut done) = (0, done as u32);
        for index in 0..self.candidates.count.min(STRIP) {
            let [distance, start, mut end, ahead] = self.repeats[index];
            if ahead == AHEAD as u32 && end >= done {
                std::hint::cold_path();
                end += scanner.agreeing(&text[end as usize..], &text[(end - distance) as usize..]) as u32;
            }
            let start = start.max(done);
            self.repeats[count % STRIP][..3].copy_from_slice(&[distance, start, end]);
            let pays = start + SHORTEST <= end;
            (count, done) = (count + usize::from(pays), select_unpredictable(pays, end, done));
        }
        &self.repeats[..count]
    }
}

impl Matches {
    fn end_block(&mut self, size: usize) {
        let (sequences, literals) =
            self.blocks.last().map_or((0, 0), |last| (last.sequences.end, last.literals.end));
        self.blocks.push(Block {
            size,
            sequences: sequences..self.sequences.len(),
            literals: literals..self.filled,
        });
    }

    fn add_literals(&mut self, bytes: &[u8]) {
        self.literals[self.filled..][..bytes.len()].copy_from_slice(bytes);
        self.filled += bytes.len();
    }

    /// Adds `repeats` and the bytes before each, from `done` on. Gives the end of the last.
    #[inline(always)]
    fn add(&mut self, text: &[u8], repeats: &[[u32; 4]], done: usize) -> usize {
        let mut previous_end = done as u32;
        self.sequences.extend(repeats.iter().map(|&[distance, start, end, _]| {
            let between = start - std::mem::replace(&mut previous_end, end);
            Sequence { literals: between, length: end - start, distance }
        }));
        let (mut from, mut filled, literals) = (done as u32, self.filled as u32, &mut self.literals[..]);
        for &[_, start, end, _] in repeats {
            let (source, target, length) = (from as usize, filled as usize, (start - from) as usize);
            // Most are short, and a copy of fixed size needs no branch.
            match text.get(source..source + 32).filter(|_| length <= 32) {
                Some(bytes) => literals[target..target + 32].copy_from_slice(bytes),
                None => {
                    std::hint::cold_path();
                    literals[target..target + length].copy_from_slice(&text[source..source + length]);
                }
            }
            (filled, from) = (filled + length as u32, end);
        }
        self.filled = filled as usize;
        from as usize
    }
}

#[inline(always)]
fn word(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |&bytes| u64::from_le_bytes(bytes))
}
