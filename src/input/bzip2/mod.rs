//! bzip2, decoded block by block on several threads.
//!
//! Blocks are found by their magic number and decoded on that guess. A piece counts only if its
//! predecessor ended exactly there; one that a false magic number cut short is joined to the next.

mod bits;
mod block;
mod pieces;
mod symbols;

use std::io::{self, Cursor, ErrorKind, Read};
use std::sync::Arc;

use crossbeam_channel::{Receiver, bounded};

use super::content::{Reader, stray_bytes};
use super::settings::Settings;
use bits::Bits;
use block::Block;
use pieces::{Piece, Pieces};

const BLOCK_MAGIC: u64 = 0x3141_5926_5359;
const END_MAGIC: u64 = 0x1772_4538_5090;
/// Threads start only after this many pieces, so small files and a look at the head need none.
const SERIAL_PIECES: usize = 2;
/// By chance, one block in a hundred million holds a false magic number.
const MOST_JOINS: usize = 64;

enum Outcome {
    /// `followed`: the next piece starts where the block ends.
    Block {
        block: Block,
        followed: bool,
    },
    StreamEnd {
        checksum: u32,
    },
    /// The last stream ends, and then come bytes that start no other.
    StrayBytes,
    Incomplete,
    Corrupt,
}

fn corrupt() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "a block is invalid or fails its checksum")
}

fn decode(piece: &Piece) -> Outcome {
    let mut bits = Bits::new(&piece.bytes, piece.start);
    let magic = bits.take(48);
    let outcome = match magic {
        BLOCK_MAGIC => block::decode(&mut bits)
            .map(|block| Outcome::Block { block, followed: bits.position == piece.end && !piece.last }),
        END_MAGIC => Some(Outcome::StreamEnd { checksum: bits.take(32) as u32 }),
        _ => None,
    };
    // An invalid code is not consumed, so it can lie across the end.
    if bits.position + if outcome.is_none() { 20 } else { 0 } > piece.end {
        return Outcome::Incomplete;
    }
    if magic == END_MAGIC {
        let after = piece.bytes.get(bits.position.div_ceil(8)..piece.end / 8).unwrap_or_default();
        let padding = after.iter().take_while(|&&byte| byte == 0).count();
        match &after[padding..] {
            [] if piece.last => {}
            [b'B', b'Z', b'h', b'1'..=b'9'] if !piece.last && piece.end.is_multiple_of(8) => {}
            [stray, ..] if piece.last && *stray != b'B' => return Outcome::StrayBytes,
            _ => return Outcome::Incomplete,
        }
    }
    outcome.unwrap_or(Outcome::Corrupt)
}

type Decoded = io::Result<(Piece, Outcome)>;

fn decoded(piece: io::Result<Piece>) -> Decoded {
    let piece = piece?;
    let outcome = decode(&piece);
    Ok((piece, outcome))
}

/// Cuts pieces on a thread of its own, and yields them decoded, in order.
fn decode_in_parallel(pieces: Pieces, settings: &Arc<Settings>) -> Receiver<Receiver<Decoded>> {
    let (ordered, results) = bounded(settings.blocks_ahead());
    let settings = settings.clone();
    std::thread::spawn(move || {
        for piece in pieces {
            let (sender, result) = bounded(1);
            if ordered.send(result).is_err() {
                return;
            }
            settings.spawn(move || drop(sender.send(decoded(piece))));
        }
    });
    results
}

/// Reads every stream of data that starts with a bzip2 header.
pub struct Decoder {
    settings: Arc<Settings>,
    /// Until the threads take them over.
    pieces: Option<Pieces>,
    parallel: Option<Receiver<Receiver<Decoded>>>,
    pieces_read: usize,
    text: Cursor<Vec<u8>>,
    stream_checksum: u32,
    /// What follows `text`, if that is known to be a fault.
    fault: Option<io::Error>,
}

impl Decoder {
    pub fn new(input: Reader, settings: &Arc<Settings>) -> Self {
        Self {
            settings: settings.clone(),
            pieces: Some(Pieces::new(input)),
            parallel: None,
            pieces_read: 0,
            text: Cursor::default(),
            stream_checksum: 0,
            fault: None,
        }
    }

    fn next_piece(&mut self) -> Option<Decoded> {
        self.pieces_read += 1;
        let wants_threads = self.pieces_read > SERIAL_PIECES && self.settings.threads > 1;
        if let Some(pieces) = self.pieces.take_if(|pieces| wants_threads && !pieces.done) {
            self.parallel = Some(decode_in_parallel(pieces, &self.settings));
        }
        match &self.parallel {
            Some(results) => Some(results.recv().ok()?.recv().unwrap_or_else(|_| Err(corrupt()))),
            None => self.pieces.as_mut()?.next().map(decoded),
        }
    }

    /// Takes in the next block or end of a stream. False at the end of the data.
    fn advance(&mut self) -> io::Result<bool> {
        let Some((mut piece, mut outcome)) = self.next_piece().transpose()? else { return Ok(false) };
        for _ in 0..MOST_JOINS {
            if !matches!(outcome, Outcome::Incomplete) {
                break;
            }
            piece.join(&self.next_piece().ok_or(ErrorKind::UnexpectedEof)??.0);
            outcome = decode(&piece);
        }
        match outcome {
            Outcome::Block { block, followed } => {
                self.stream_checksum = self.stream_checksum.rotate_left(1) ^ block.checksum;
                self.text = Cursor::new(block.text);
                let fault = || if piece.last { ErrorKind::UnexpectedEof.into() } else { corrupt() };
                self.fault = (!followed).then(fault);
            }
            Outcome::StreamEnd { checksum } if checksum == self.stream_checksum => self.stream_checksum = 0,
            Outcome::StrayBytes => return Err(stray_bytes()),
            _ => return Err(corrupt()),
        }
        Ok(true)
    }
}

impl Read for Decoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.position() == self.text.get_ref().len() as u64 {
            if let Some(fault) = self.fault.take() {
                return Err(fault);
            }
            if !self.advance()? {
                break;
            }
        }
        self.text.read(buffer)
    }
}
