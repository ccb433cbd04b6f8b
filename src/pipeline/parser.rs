//! Parses pieces on any thread, with tools that outlast each parse.

use std::sync::Mutex;

use crate::split::{Chunk, Misfits, Outline, Piece, Setup, Tools, Trail};
use crate::threads::lock;

/// Lends each thread the tools of an earlier parse.
pub struct Parser {
    pub setup: Setup,
    idle: Mutex<Vec<Tools>>,
}

impl Parser {
    pub fn new(setup: Setup) -> Self {
        Self { setup, idle: Mutex::default() }
    }

    pub fn parse(&self, pieces: &[Piece], limit: usize) -> Chunk {
        self.parse_without(pieces, limit, Misfits::new())
    }

    pub fn parse_without(&self, pieces: &[Piece], limit: usize, misfits: Misfits) -> Chunk {
        let idle = || lock(&self.idle);
        let lent = idle().pop();
        let mut tools = lent.unwrap_or_else(|| Tools::new(&self.setup));
        let chunk = tools.parse(&self.setup, pieces, limit, misfits);
        idle().push(tools);
        pieces.iter().for_each(Piece::release);
        chunk
    }

    /// Reads a few kilobytes of `head`, and at `most` so many, so that the first cuts need not wait for a verified piece.
    pub fn probe(&self, head: &Piece, most: usize) {
        let mut size = 8 << 10;
        while size <= most
            && let Some(found) = head.text.get(size..).and_then(|rest| memchr::memchr(b'<', rest))
        {
            let piece = Piece { text: head.text.slice(..size + found), last: false, ..head.clone() };
            let mut trail = Trail::new(head.context.clone().unwrap_or_else(|| self.setup.start()));
            trail.advance(&mut self.parse(&[piece], usize::MAX).parts[0], &mut Outline::default());
            if head.file.guide.learn(trail.anchors()) {
                return;
            }
            size *= 4;
        }
    }
}
