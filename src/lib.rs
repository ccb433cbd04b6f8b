//! Turns XML into typed, nested Parquet that has lost nothing.
//!
//! A [`Converter`] takes inputs and [`Options`], and writes Parquet or streams Arrow batches:
//!
//! ```
//! use xml2parquet::{Converter, Input, Options};
//!
//! let xml = "<shop><book id='1'><tag>new</tag><tag>sea</tag></book><book id='2'/></shop>";
//! let converter = Converter::new([Input::Bytes("shop.xml".into(), xml.into())], Options::default());
//!
//! let folder = tempfile::tempdir()?;
//! let report = converter.convert(folder.path().join("books.parquet"))?;
//! assert_eq!((report.record.as_str(), report.rows), ("/shop/book", 2));
//!
//! for batch in converter.batches()? {
//!     assert_eq!(batch?.schema().field(1).name(), "tag");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![warn(missing_docs)]

mod converter;
mod dataset;
mod disk;
mod error;
mod files;
mod input;
mod inspection;
mod job;
mod limits;
mod options;
mod pipeline;
mod position;
mod report;
mod scan;
mod schema;
mod select;
mod shape;
mod shred;
mod split;
mod store;
mod table;
mod threads;
mod value;
mod write;
mod xml;
mod xpath;
mod xsd;

pub use converter::Converter;
pub use error::{Error, ErrorKind, Position, Result, printable};
pub use input::Input;
pub use inspection::{Candidate, InspectedField, Inspection, StrayValue};
pub use options::{
    Attributes, ColumnHolds, Empty, FieldOptions, Fractions, InputOptions, Interval, Mixed, OnError, Options,
    PinnedSchema, Provenance, RowGroupSize, Size, Trim,
};
pub use pipeline::{Batches, distributed};
pub use report::{FileReport, Progress, Report, Timings};

pub mod cli;
#[cfg(fuzzing)]
pub mod fuzzing;
