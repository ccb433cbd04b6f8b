//! Parquet tables, a row group at a time.

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::{Asked, BATCH_ROWS, BATCH_SIZE, Batches, complete, types};
use crate::error::{Error, Result};
use crate::input::content::{Position, Seekable};

#[derive(Clone)]
struct Chunks(Arc<dyn Seekable>);

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Chunks {
    type T = BufReader<Position>;

    fn get_read(&self, offset: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(Position { stored: self.0.clone(), offset }))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes, ParquetError> {
        if offset.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF("the file is cut short".to_owned()));
        }
        let mut bytes = vec![0; length];
        Position { stored: self.0.clone(), offset }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

fn metadata(chunks: &Chunks, loses: impl FnMut(&str, &str)) -> Result<ArrowReaderMetadata> {
    let found = ArrowReaderMetadata::load(chunks, Default::default()).map_err(Error::data)?;
    types::fitted(chunks, found, loses).map_err(Error::data)
}

/// Fails if a column that is to be written cannot be read whole.
pub fn schema(stored: Arc<dyn Seekable>, asked: &dyn Asked) -> Result<SchemaRef> {
    let mut refusal = None;
    let metadata = metadata(&Chunks(stored), |column, loss| {
        if refusal.is_none() && !asked.leaves_out(column) {
            let advice = format!("leave it out with --drop {column}, or make it text in the table");
            refusal = Some(Error::data(format!("the column {column} has {loss}")).advise(advice));
        }
    })?;
    refusal.map_or_else(|| Ok(metadata.schema().clone()), Err)
}

pub fn batches(stored: Arc<dyn Seekable>, schema: SchemaRef) -> Result<Batches> {
    let chunks = Chunks(stored);
    let metadata = metadata(&chunks, |_, _| {})?;
    let groups = 0..metadata.metadata().num_row_groups();
    let read = move |index: usize| -> Batches {
        let group = metadata.metadata().row_group(index);
        let size: i64 = group
            .columns()
            .iter()
            .map(|column| {
                column.unencoded_byte_array_data_bytes().unwrap_or(0).max(column.uncompressed_size())
            })
            .sum();
        let row_size = (size / group.num_rows().max(1)).max(1) as usize;
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(chunks.clone(), metadata.clone());
        let schema = schema.clone();
        match builder
            .with_row_groups(vec![index])
            .with_batch_size((BATCH_SIZE / row_size).clamp(1, BATCH_ROWS))
            .build()
        {
            Ok(reader) => Box::new(reader.map(move |batch| complete(&batch?, &schema))),
            Err(error) => Box::new([Err(Error::data(error))].into_iter()),
        }
    };
    Ok(Box::new(groups.flat_map(read)))
}
