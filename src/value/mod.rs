//! Text to typed values.

mod convert;
mod declaration;
mod evidence;
mod facts;
mod family;
mod format;
mod kind;
mod moments;
mod number;
mod readings;
mod runs;
mod spelling;
mod time;

pub use convert::{convert, offsets};
pub use declaration::Declaration;
pub use evidence::Evidence;
pub use facts::Facts;
pub use family::Family;
pub use kind::Type;
pub use moments::{SHORT_YEAR, zone};
pub use readings::Readings;
pub use spelling::{Respelled, Spelling};
pub use time::needs_nanos;

use crate::scan::is_space;

/// Without the XML white space around it.
#[inline(always)]
pub fn trim(mut value: &[u8]) -> &[u8] {
    while let [first, rest @ ..] = value
        && is_space(*first)
    {
        value = rest;
    }
    while let [rest @ .., last] = value
        && is_space(*last)
    {
        value = rest;
    }
    value
}

/// Whether `text` is one of `words`, but for white space.
pub fn is_among(text: &str, words: &[String]) -> bool {
    words.iter().any(|word| trim(word.as_bytes()) == trim(text.as_bytes()))
}
