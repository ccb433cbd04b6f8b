//! A table's schema in each of the forms that writing needs.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::{Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesPtr};
use parquet::schema::types::SchemaDescriptor;
use rayon::prelude::*;

use super::codec;
use crate::error::Result;
use crate::options::Options;
use crate::scan::Backend;
use crate::table::{Batch, Column};

#[derive(Clone, Debug)]
pub struct WriteSettings {
    pub codec: Compression,
    /// Only the plain and dictionary encodings are used.
    pub plain: bool,
    pub properties: WriterPropertiesPtr,
    pub backend: Backend,
}

impl WriteSettings {
    pub fn new(options: &Options) -> Result<Self> {
        let codec = codec::parse(options.compression.as_deref().unwrap_or("zstd"))?;
        let properties = WriterProperties::builder().set_compression(codec).build().into();
        Ok(Self { codec, plain: options.plain_encodings, properties, backend: Backend::choose()? })
    }
}

#[derive(Clone, Debug)]
pub struct Layout {
    /// The columns, with no rows.
    pub template: Batch,
    pub arrow: SchemaRef,
    pub parquet: SchemaDescriptor,
    pub settings: WriteSettings,
    /// For each leaf, [`codec::is_prose`]. If it is empty, each column chunk is judged by itself.
    pub(super) prose: Vec<bool>,
}

impl Layout {
    pub fn new(template: Batch, settings: &WriteSettings) -> Result<Self> {
        let arrow = Arc::new(Schema::new(template.arrow_fields()));
        let parquet = ArrowSchemaConverter::new().schema_root("schema").convert(&arrow)?;
        Ok(Self { template, arrow, parquet, settings: settings.clone(), prose: Vec::new() })
    }

    /// For row groups that share out `batches`, and may each have too little text to judge.
    pub fn judged_by<'a>(&self, batches: impl Iterator<Item = &'a Batch>) -> Self {
        let mut texts = vec![Vec::new(); self.parquet.num_columns()];
        batches.for_each(|batch| add_texts(&batch.columns, &mut texts));
        let is_prose = |text: &Vec<_>| codec::is_prose(self.settings.codec, self.settings.backend, text);
        Self { prose: texts.par_iter().map(is_prose).collect(), ..self.clone() }
    }
}

/// `texts` has a place for each leaf of `columns`.
fn add_texts<'a>(columns: &'a [Column], mut texts: &mut [Vec<&'a [u8]>]) {
    for column in columns {
        let own = texts.split_off_mut(..column.leaves()).unwrap_or_default();
        if let Some(strings) = column.values().and_then(|values| values.as_string_opt::<i32>()) {
            let offsets = strings.value_offsets();
            own[0].push(&strings.value_data()[offsets[0] as usize..offsets[strings.len()] as usize]);
        }
        add_texts(column.fields(), own);
    }
}
