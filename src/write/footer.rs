//! Has the `parquet` crate lay out a file and write its indexes and footer, without copying the pages through it.

use std::io::{self, Read, Write};

use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::KeyValue;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::writer::SerializedFileWriter;

use super::layout::Layout;
use super::order::{declare_type_order, in_type_order};
use crate::error::Result;

/// What a file starts with, before its first column chunk.
pub const MAGIC: Bytes = Bytes::from_static(b"PAR1");

pub struct Footer(SerializedFileWriter<Tail>);

/// Keeps nothing until the pages are over.
#[derive(Default)]
struct Tail(Option<Vec<u8>>);

/// Stands in for the pages. It has any number of bytes, and leaves the reader's buffer as it is.
struct Blank;

impl Footer {
    pub fn new(layout: &Layout) -> Result<Self> {
        let (schema, properties) = (layout.parquet.root_schema_ptr(), layout.settings.properties.clone());
        Ok(Self(SerializedFileWriter::new(Tail::default(), schema, properties)?))
    }

    /// The size of the file so far.
    pub fn offset(&self) -> u64 {
        self.0.bytes_written() as u64
    }

    /// Notes a row group whose chunks are written one after another, and gives its number of rows.
    pub fn add(&mut self, chunks: impl Iterator<Item = ColumnCloseResult>) -> Result<u64> {
        let mut writer = self.0.next_row_group()?;
        for close in chunks {
            writer.append_column(&Blank, in_type_order(close)?)?;
        }
        Ok(writer.close()?.num_rows() as u64)
    }

    /// The rest of the file.
    pub fn finish(mut self, metadata: impl Iterator<Item = (String, String)>) -> Result<Bytes> {
        metadata.for_each(|(key, value)| self.0.append_key_value_metadata(KeyValue::new(key, value)));
        self.0.flush()?;
        self.0.inner_mut().0 = Some(Vec::new());
        let leaves = self.0.schema_descr().num_columns();
        let mut bytes = self.0.into_inner()?.0.unwrap_or_default();
        declare_type_order(&mut bytes, leaves);
        Ok(bytes.into())
    }
}

impl Write for Tail {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.as_mut().map_or(Ok(bytes.len()), |kept| kept.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Blank {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(buffer.len())
    }
}

impl Length for Blank {
    fn len(&self) -> u64 {
        u64::MAX
    }
}

impl ChunkReader for Blank {
    type T = Self;

    fn get_read(&self, _: u64) -> parquet::errors::Result<Self> {
        Ok(Self)
    }

    fn get_bytes(&self, _: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(vec![0; length].into())
    }
}
