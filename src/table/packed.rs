//! A batch as bytes, for a temporary file that the same run reads back.

use std::io::{Read, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, LargeListArray, RecordBatch, UInt32Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::Field;

use super::{Batch, Column, Content};
use crate::error::{Error, Result};

impl Batch {
    /// Writes its arrays as they are, so that sparse columns stay sparse.
    pub fn pack(&self, out: impl Write) -> Result<()> {
        let mut arrays = Vec::new();
        self.columns.iter().for_each(|column| column.pack(&mut arrays));
        // Arrow wants columns of one length, so each array becomes the one list of its column.
        let list = |array: ArrayRef| -> (_, ArrayRef) {
            let item = Field::new_list_field(array.data_type().clone(), true).into();
            ("", Arc::new(LargeListArray::new(item, OffsetBuffer::from_lengths([array.len()]), array, None)))
        };
        let row = RecordBatch::try_from_iter(arrays.into_iter().map(list))?;
        Ok(StreamWriter::try_new(out, row.schema_ref())?.write(&row)?)
    }

    /// Reads a batch of so many `rows` that had the columns of this one.
    pub fn unpack(&self, rows: usize, packed: impl Read) -> Result<Self> {
        let row = StreamReader::try_new(packed, None)?.next();
        let row = row.ok_or_else(|| Error::io("a temporary file was cut short"))??;
        let mut arrays = row.columns().iter().map(|list| list.as_list::<i64>().values());
        let mut next = || arrays.next().expect("batches have the template's columns");
        Ok(Self { rows, columns: self.columns.iter().map(|column| column.unpack(&mut next)).collect() })
    }
}

impl Column {
    fn pack(&self, arrays: &mut Vec<ArrayRef>) {
        arrays.push(Arc::new(UInt32Array::new(self.owners.clone(), None)));
        arrays.push(self.values().cloned().unwrap_or_else(|| {
            let valid = self.nulls().map(|nulls| BooleanArray::new(nulls.inner().clone(), None));
            Arc::new(valid.unwrap_or_else(|| BooleanArray::new_null(0)))
        }));
        self.fields().iter().for_each(|field| field.pack(arrays));
    }

    fn unpack<'a>(&self, next: &mut impl FnMut() -> &'a ArrayRef) -> Self {
        let (owners, own) = (next().as_primitive::<UInt32Type>().values().clone(), next());
        let content = match &self.content {
            Content::Values(_) => Content::Values(own.clone()),
            Content::Fields { fields, .. } => Content::Fields {
                fields: fields.iter().map(|field| field.unpack(next)).collect(),
                nulls: (!own.is_empty()).then(|| NullBuffer::new(own.as_boolean().values().clone())),
            },
        };
        Self { label: self.label.clone(), form: self.form, owners, content }
    }
}
