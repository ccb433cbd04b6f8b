//! Batches to Parquet: row groups are encoded on any thread, and appended to a file in order.

mod carried;
mod codec;
mod file;
mod footer;
mod layout;
mod levels;
mod library;
mod order;
mod pages;
mod repair;
mod row_group;
mod target;
#[cfg(test)]
mod tests;

#[cfg(fuzzing)]
pub use codec::compress_text;
pub use file::ParquetFile;
pub use layout::{Layout, WriteSettings};
pub use repair::{Stored, repair};
pub use row_group::RowGroup;
pub use target::Target;
#[cfg(not(feature = "cloud"))]
pub use target::no_cloud;
