//! Finds the inputs and turns each into UTF-8 text, whatever it is packed or encoded in.
//!
//! `discover` expands the inputs into sources. `open` knows each by its first bytes as a document
//! or as an archive, whose members are opened in the same way, and `ahead` does so on other threads.

mod address;
mod ahead;
mod archive;
mod bzip2;
mod catalog;
mod choice;
mod content;
mod discover;
mod dtds;
mod encoding;
mod format;
mod head;
mod mapping;
#[cfg(feature = "cloud")]
mod objects;
mod open;
mod origin;
mod pipe;
mod relay;
mod remote;
mod settings;
mod source;
mod spool;
mod tabular;
#[cfg(test)]
mod tests;
mod transcode;
mod truncation;

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;

use crate::error::Result;

pub use address::{Address, Verbatim};
pub use catalog::Catalog;
pub use dtds::{GivenDtd, schema_text};
pub use mapping::Mapping;
pub use origin::Origin;
pub use source::{Input, Source};
pub use tabular::Asked;

/// A document's whole text: UTF-8 (not yet validated), without a first byte-order mark.
pub struct Text {
    pub bytes: Bytes,
    /// Set if `bytes` is the tail of this mapped file.
    pub mapping: Option<Arc<Mapping>>,
    /// The declared encoding was wrong, but had only one reading.
    pub mislabelled: bool,
}

pub enum Body {
    /// Available at once, such as a large mapped file.
    Whole(Text),
    /// A small document, of which a worker takes many at a time.
    Deferred { size_hint: usize, load: Box<dyn FnOnce() -> Result<Text> + Send> },
    /// Text as [`Text::bytes`] describes it, decoded as it is read. A read returns what is available.
    Stream { reader: Box<dyn Read + Send>, mislabelled: bool },
}

/// One file or archive member.
pub struct Document {
    pub origin: Arc<Origin>,
    /// An error concerns this document, or the rest of its archive; later ones may still be read.
    pub body: Result<Body>,
}
