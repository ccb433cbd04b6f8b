//! Puts a zstd frame together from the repeats of a page: RFC 8878, section 3.1.1.

use super::literals::Huffman;
use super::matches::Matches;
use super::sequences::Tables;
use crate::scan::Backend;

const MAGIC: u32 = 0xFD2F_B528;
/// One segment, whose size takes four bytes; no checksum and no dictionary.
const DESCRIPTOR: u8 = 0b1010_0000;
const COMPRESSED_BLOCK: u32 = 2 << 1;
const BLOCK_HEADER: usize = 3;

#[derive(Default)]
pub struct Framer {
    huffman: Huffman,
    /// It only grows, so that it need not be zeroed again.
    scratch: Vec<u8>,
}

impl Framer {
    /// `None` if some block does not shrink.
    pub fn frame(&mut self, backend: Backend, matches: &Matches) -> Option<Vec<u8>> {
        let (Self { huffman, scratch }, mut tables) = (self, Tables::new(&matches.sequences));
        let size = matches.blocks.iter().map(|block| block.size).sum::<usize>();
        let header = [&MAGIC.to_le_bytes()[..], &[DESCRIPTOR], &(size as u32).to_le_bytes()].concat();
        scratch.resize(scratch.len().max(header.len()), 0);
        scratch[..header.len()].copy_from_slice(&header);
        let mut end = header.len();
        for (index, block) in matches.blocks.iter().enumerate() {
            let (literals, sequences) = (&block.literals, &matches.sequences[block.sequences.clone()]);
            let start = end + BLOCK_HEADER;
            scratch.resize(
                scratch.len().max(start + Huffman::bound(literals.len()) + Tables::bound(sequences)),
                0,
            );
            end = start + huffman.write(&matches.literals[literals.start..], literals.len(), scratch, start);
            end += backend.vectorise(
                #[inline(always)]
                || tables.write(sequences, &mut scratch[end..]),
            );
            (end - start < block.size).then_some(())?;
            let is_last = index + 1 == matches.blocks.len();
            let header = ((end - start) as u32) << 3 | COMPRESSED_BLOCK | u32::from(is_last);
            scratch[start - BLOCK_HEADER..start].copy_from_slice(&header.to_le_bytes()[..BLOCK_HEADER]);
        }
        Some(scratch[..end].to_vec())
    }
}
