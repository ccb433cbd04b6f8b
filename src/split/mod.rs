//! Cuts documents into pieces, and walks each piece from an assumed context to find its records.
//!
//! A piece's result counts only once the piece before it is known to have ended in that context.

mod choose;
mod condition;
mod context;
mod cut;
mod element;
mod judge;
mod limit;
mod names;
mod outline;
mod passage;
mod pattern;
mod piece;
mod prolog;
mod reap;
mod recover;
mod select;
mod sift;
mod spares;
mod stray;
mod tools;
mod trail;
mod walk;

pub use choose::{Choice, SURVEY_DEPTH};
pub use context::Context;
pub use cut::Guide;
pub use outline::{Outline, TOP};
pub use pattern::Pattern;
#[cfg(feature = "validate")]
pub use piece::Flaw;
pub use piece::{Chunk, File, Misfits, Part, Piece, Setup, Table};
pub use spares::Spares;
pub use tools::Tools;
pub use trail::Trail;
