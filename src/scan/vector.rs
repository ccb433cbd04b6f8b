//! The scanner, written once over a few vector operations.
#![allow(unsafe_code)]

use super::{Literal, Scalar, Scanner, Stop, VALLEY_SPAN, references};

/// A CPU's vector operations. Comparisons give all ones in each lane where they hold.
pub trait Vectors: Copy {
    type Vector: Copy;
    /// At most `Literal::HEAD`, and a divisor of it.
    const WIDTH: usize;

    /// # Safety
    /// `WIDTH` bytes must be readable at `from`.
    unsafe fn load(self, from: *const u8) -> Self::Vector;
    /// # Safety
    /// `WIDTH` bytes must be writable at `to`.
    unsafe fn store(self, to: *mut u8, vector: Self::Vector);
    fn splat(self, byte: u8) -> Self::Vector;
    fn equal(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn least(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn or(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn and(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a` and not `b`.
    fn except(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// A bit for each lane in which a comparison holds.
    fn bits(self, lanes: Self::Vector) -> u32;

    /// Asks for the bytes some way after `at`, which need not exist, so that the memory has time to answer.
    #[inline(always)]
    fn read_ahead(self, _bytes: &[u8], _at: usize) {}

    /// The first lane in which a comparison holds, or `WIDTH`.
    #[inline(always)]
    fn first(self, lanes: Self::Vector) -> usize {
        (self.bits(lanes).trailing_zeros() as usize).min(Self::WIDTH)
    }

    #[inline(always)]
    fn at_most(self, a: Self::Vector, b: Self::Vector) -> Self::Vector {
        self.equal(self.least(a, b), a)
    }

    #[inline(always)]
    fn read(self, bytes: &[u8], at: usize) -> Option<Self::Vector> {
        // SAFETY: the bytes are within the slice, so no load passes the end of a mapping.
        (at < bytes.len().saturating_sub(Self::WIDTH - 1))
            .then(|| unsafe { self.load(bytes.as_ptr().add(at)) })
    }

    #[inline(always)]
    fn is(self, bytes: Self::Vector, byte: u8) -> Self::Vector {
        self.equal(bytes, self.splat(byte))
    }

    #[inline(always)]
    fn first_not(self, lanes: Self::Vector) -> usize {
        self.first(self.except(self.splat(0xFF), lanes))
    }

    #[inline(always)]
    fn stops(self, bytes: Self::Vector, stop: Stop) -> Self::Vector {
        let (usual, others) = self.usual_and_other_stops(bytes, stop);
        self.or(usual, others)
    }

    /// The usual stop is the one that ends the text or value.
    #[inline(always)]
    fn usual_and_other_stops(self, bytes: Self::Vector, stop: Stop) -> (Self::Vector, Self::Vector) {
        let control = self.at_most(bytes, self.splat(0x1F));
        let breaks = self.or(self.is(bytes, b'\t'), self.is(bytes, b'\n'));
        let (unusual, reference, tag) =
            (self.except(control, breaks), self.is(bytes, b'&'), self.is(bytes, b'<'));
        match stop {
            Stop::Text => (tag, self.or(self.or(unusual, reference), self.is(bytes, b'>'))),
            Stop::Value(quote) => (self.is(bytes, quote), self.or(self.or(control, reference), tag)),
            Stop::Verbatim => (self.splat(0), unusual),
            Stop::Word => {
                (tag, self.except(self.splat(0xFF), self.or(self.or(breaks, tag), self.is(bytes, b' '))))
            }
        }
    }

    /// Copies on from the reference at `at`, up to a stop that is no common reference, or to near the end.
    /// A block's stops are all found at once, so that no reference waits for the one before it.
    #[inline(always)]
    fn copy_references(self, text: &[u8], mut at: usize, stop: Stop, out: &mut Vec<u8>) -> usize {
        const BLOCK: usize = 64;
        let mut block = at;
        while let Some(window) = text.get(block..).and_then(<[u8]>::first_chunk::<{ 2 * BLOCK + 8 }>) {
            out.reserve(2 * BLOCK);
            self.read_ahead(text, block);
            let mut stops = 0;
            for offset in (0..BLOCK).step_by(Self::WIDTH) {
                let Some(bytes) = self.read(window, offset) else { break };
                stops |= u64::from(self.bits(self.stops(bytes, stop))) << offset;
            }
            let (mut from, mut filled, target) = (at - block, out.len(), out.as_mut_ptr());
            let end = loop {
                let next = stops.trailing_zeros() as usize;
                stops &= stops.wrapping_sub(1);
                // SAFETY: a reference has at most eight bytes, so `from` is under `BLOCK + 8`. No more bytes
                // have been kept than passed, which is at most `BLOCK`, and twice that was reserved.
                unsafe { target.add(filled).copy_from_nonoverlapping(window.as_ptr().add(from), BLOCK) };
                if next == BLOCK {
                    filled += BLOCK.saturating_sub(from);
                    from = from.max(BLOCK);
                    break None;
                }
                filled += next - from;
                let Some((decoded, length)) = references::common(window, next) else { break Some(next) };
                // SAFETY: as above. No stop lies within a reference, so `next` was not before `from`.
                unsafe { target.add(filled).write(decoded) };
                (filled, from) = (filled + 1, next + length);
            };
            // SAFETY: the bytes up to `filled` have been set.
            unsafe { out.set_len(filled) };
            if let Some(end) = end {
                return block + end;
            }
            (at, block) = (block + from, block + BLOCK);
        }
        at
    }
}

impl<V: Vectors> Scanner for V {
    /// Stores each vector whole, and then keeps only the bytes before the stop.
    #[inline(always)]
    fn copy(self, text: &[u8], mut at: usize, stop: Stop, out: &mut Vec<u8>) -> usize {
        loop {
            out.reserve(V::WIDTH);
            let Some(bytes) = self.read(text, at) else { return Scalar.copy(text, at, stop, out) };
            self.read_ahead(text, at);
            let (filled, (usual, others)) = (out.len(), self.usual_and_other_stops(bytes, stop));
            let (end, other) = (self.first(usual), self.first(others));
            // SAFETY: `WIDTH` bytes were reserved, and the store sets them all.
            unsafe { self.store(out.as_mut_ptr().add(filled), bytes) };
            // What follows then waits only for the one compare that found `end`.
            if end < other {
                // SAFETY: `end` is under `WIDTH`.
                unsafe { out.set_len(filled + end) };
                return at + end;
            }
            // SAFETY: `other` is at most `WIDTH`.
            unsafe { out.set_len(filled + other) };
            if other >= V::WIDTH {
                at += V::WIDTH;
                continue;
            }
            at += other;
            match text[at] {
                b'&' if matches!(stop, Stop::Text | Stop::Value(_)) => {
                    let after = match references::common(text, at) {
                        Some(_) => self.copy_references(text, at, stop, out),
                        None => at,
                    };
                    let further = if after > at { Some(after) } else { references::decode(text, at, out) };
                    let Some(further) = further else { return at };
                    at = further;
                }
                b'\r' if text.get(at + 1) == Some(&b'\n') => at += 1,
                _ => return at,
            }
        }
    }

    #[inline(always)]
    fn matches(self, text: &[u8], at: usize, literal: &Literal) -> bool {
        let mut equal = 0;
        for vector in 0..Literal::HEAD / V::WIDTH {
            let offset = vector * V::WIDTH;
            let (Some(found), Some(wanted)) =
                (self.read(text, at + offset), self.read(&literal.head, offset))
            else {
                return Scalar.matches(text, at, literal);
            };
            equal |= self.bits(self.equal(found, wanted)) << offset;
        }
        literal.counted & !equal == 0 && (literal.len() <= Literal::HEAD || Scalar.matches(text, at, literal))
    }

    #[inline(always)]
    fn skip_space(self, bytes: &[u8], mut from: usize) -> usize {
        while let Some(some) = self.read(bytes, from) {
            let ends = self.or(self.is(some, b'\n'), self.is(some, b'\r'));
            let space = self.or(ends, self.or(self.is(some, b' '), self.is(some, b'\t')));
            let spaces = self.first_not(space);
            if spaces < V::WIDTH {
                return from + spaces;
            }
            from += V::WIDTH;
        }
        Scalar.skip_space(bytes, from)
    }

    #[inline(always)]
    fn find_tag(self, text: &[u8], mut from: usize, name: &[u8]) -> Option<usize> {
        let (first, last) = (self.splat(name[0]), self.splat(name[name.len() - 1]));
        while let [Some(own), Some(second), Some(opened), Some(closed)] =
            [0, 1, name.len(), name.len() + 1].map(|offset| self.read(text, from + offset))
        {
            let start = self.and(self.equal(second, first), self.equal(opened, last));
            let end = self.and(self.is(second, b'/'), self.equal(closed, last));
            let aside = self.or(self.is(second, b'!'), self.is(second, b'?'));
            let passed = self.first(self.and(self.is(own, b'<'), self.or(self.or(start, end), aside)));
            if passed < V::WIDTH {
                return Some(from + passed);
            }
            from += V::WIDTH;
        }
        Scalar.find_tag(text, from, name)
    }

    #[inline(always)]
    fn agreeing(self, a: &[u8], b: &[u8]) -> usize {
        let mut at = 0;
        while let (Some(ours), Some(theirs)) = (self.read(a, at), self.read(b, at)) {
            let equal = self.first_not(self.equal(ours, theirs));
            if equal < V::WIDTH {
                return at + equal;
            }
            at += V::WIDTH;
        }
        at + Scalar.agreeing(&a[at..], &b[at..])
    }

    #[inline(always)]
    fn valleys(self, bytes: &[u8; VALLEY_SPAN]) -> u32 {
        self.read_ahead(bytes, 8192);
        let mut bits = 0;
        for vector in 0..32 / V::WIDTH {
            let from = vector * V::WIDTH;
            let Some(own) = self.read(bytes, from) else { break };
            let mut least = own;
            for later in 1..=VALLEY_SPAN - 32 {
                least = self.least(least, self.read(bytes, from + later).unwrap_or(own));
            }
            bits |= self.bits(self.equal(own, least)) << from;
        }
        bits
    }
}
