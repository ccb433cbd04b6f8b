//! The literals section of a zstd block. zstd's Huffman coder writes it, as a frame without repeats.
//!
//! The `zstd` crate does not wrap this part of the library.
#![allow(unsafe_code)]

use std::ptr::NonNull;

use zstd::zstd_safe::compress_bound;
use zstd::zstd_safe::zstd_sys::{self as sys, ZSTD_cParameter as Parameter};

const BLOCK_DELIMITERS: Parameter = Parameter::ZSTD_c_experimentalParam11;
/// The bytes before the section in such a frame: its header, without a content size, and that of its one block.
const HEADERS: usize = 6 + 3;

pub struct Huffman(NonNull<sys::ZSTD_CCtx>);

impl Default for Huffman {
    fn default() -> Self {
        // SAFETY: it has no preconditions.
        let context = NonNull::new(unsafe { sys::ZSTD_createCCtx() }).expect("zstd has memory for a context");
        for (parameter, value) in [
            (Parameter::ZSTD_c_compressionLevel, 1),
            (Parameter::ZSTD_c_contentSizeFlag, 0),
            // Its own table is cleared for each frame, though never used.
            (Parameter::ZSTD_c_hashLog, 6),
            (BLOCK_DELIMITERS, 1),
        ] {
            // SAFETY: the context is valid, and a parameter that zstd refuses only makes `frame` fail.
            unsafe { sys::ZSTD_CCtx_setParameter(context.as_ptr(), parameter, value) };
        }
        Self(context)
    }
}

impl Huffman {
    /// The room that [`Self::write`] needs.
    pub fn bound(count: usize) -> usize {
        compress_bound(count)
    }

    /// Writes the section for the first `count` of `padded` at `at`, which is past a frame's header. Gives its size.
    pub fn write(&mut self, padded: &[u8], count: usize, out: &mut [u8], at: usize) -> usize {
        let literals = &padded[..count];
        // The frame is written in place, and what its headers cover is put back.
        let mut covered = [0; HEADERS];
        covered.copy_from_slice(&out[at - HEADERS..at]);
        let framed = self.frame(padded, count, &mut out[at - HEADERS..]);
        out[at - HEADERS..at].copy_from_slice(&covered);
        // The frame's last byte says that it has no sequences.
        framed.map(|size| size - HEADERS - 1).unwrap_or_else(|| {
            const RAW_WITH_LONG_SIZE: u32 = 0b1100;
            out[at..at + 3]
                .copy_from_slice(&((literals.len() as u32) << 4 | RAW_WITH_LONG_SIZE).to_le_bytes()[..3]);
            out[at + 3..][..literals.len()].copy_from_slice(literals);
            3 + literals.len()
        })
    }

    /// `None` if they do not shrink, or have fewer than eight bytes after them.
    fn frame(&mut self, padded: &[u8], count: usize, out: &mut [u8]) -> Option<usize> {
        let size = Some(count).filter(|count| (1..=padded.len()).contains(count))?;
        let all = sys::ZSTD_Sequence { offset: 0, litLength: size as u32, matchLength: 0, rep: 0 };
        // SAFETY: each pointer comes with its buffer's size, and the one sequence has just the literals.
        unsafe {
            sys::ZSTD_CCtx_reset(self.0.as_ptr(), sys::ZSTD_ResetDirective::ZSTD_reset_session_only);
            let length = sys::ZSTD_compressSequencesAndLiterals(
                self.0.as_ptr(),
                out.as_mut_ptr().cast(),
                out.len(),
                &raw const all,
                1,
                padded.as_ptr().cast(),
                size,
                padded.len(),
                size,
            );
            (sys::ZSTD_isError(length) == 0).then_some(length)
        }
    }
}

impl Drop for Huffman {
    fn drop(&mut self) {
        // SAFETY: the context is this value's own.
        unsafe { sys::ZSTD_freeCCtx(self.0.as_ptr()) };
    }
}
