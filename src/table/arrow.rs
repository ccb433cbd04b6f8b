//! To and from Arrow, which gives every absent value a slot.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, ListArray, MapArray, RecordBatch, RecordBatchOptions, StructArray, UInt32Array,
    new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::extension::{
    EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY, ExtensionType, Json, Uuid,
};
use arrow_schema::{DataType, Field, FieldRef, Fields, SchemaRef};

use super::{Batch, Column, Content, Form, Label, XPATH_KEY, each_of};
use crate::error::Result;

/// Marks a slot that holds no occurrence.
const VACANT: u32 = u32::MAX;

/// Which occurrence each slot of an Arrow array holds.
enum Slots {
    /// Each of so many occurrences, in order.
    All(usize),
    Some(Vec<u32>),
}

impl Slots {
    fn len(&self) -> usize {
        match self {
            Self::All(count) => *count,
            Self::Some(slots) => slots.len(),
        }
    }

    fn nulls(&self, own: Option<&NullBuffer>) -> Option<NullBuffer> {
        let Self::Some(slots) = self else { return own.cloned() };
        let present = |&at: &u32| at != VACANT && own.is_none_or(|nulls| nulls.is_valid(at as usize));
        Some(slots.iter().map(present).collect())
    }
}

impl Label {
    pub fn of_field(field: &Field, xpath: String) -> Arc<Self> {
        let extension =
            [Uuid::NAME, Json::NAME].into_iter().find(|&name| field.extension_type_name() == Some(name));
        Arc::new(Self { name: field.name().clone(), xpath, extension })
    }
}

impl Batch {
    pub fn arrow_fields(&self) -> Fields {
        self.columns.iter().map(Column::arrow_field).collect()
    }

    /// `schema` must have [`Self::arrow_fields`].
    pub fn to_arrow(&self, schema: &SchemaRef) -> Result<RecordBatch> {
        let arrays = arrays(&self.columns, schema.fields(), &Slots::All(self.rows))?;
        let options = RecordBatchOptions::new().with_row_count(Some(self.rows));
        Ok(RecordBatch::try_new_with_options(schema.clone(), arrays, &options)?)
    }

    /// A null list becomes an empty one.
    pub fn from_arrow(batch: &RecordBatch) -> Result<Self> {
        Ok(Self { rows: batch.num_rows(), columns: columns(batch.schema_ref().fields(), batch.columns())? })
    }
}

fn arrays(columns: &[Column], fields: &Fields, owners: &Slots) -> Result<Vec<ArrayRef>> {
    columns.iter().zip(fields).map(|(column, field)| column.to_arrow(field.data_type(), owners)).collect()
}

fn columns(fields: &Fields, arrays: &[ArrayRef]) -> Result<Vec<Column>> {
    fields.iter().zip(arrays).map(|(field, array)| Column::from_arrow(field, array)).collect()
}

impl Column {
    /// The type of one occurrence.
    pub(super) fn arrow_item(&self) -> DataType {
        match &self.content {
            Content::Values(values) => values.data_type().clone(),
            Content::Fields { fields, .. } => {
                DataType::Struct(fields.iter().map(Self::arrow_field).collect())
            }
        }
    }

    pub fn arrow_field(&self) -> Field {
        let item = self.arrow_item();
        let metadata = [(XPATH_KEY.to_owned(), self.label.xpath.clone())];
        let stored = match self.form {
            Form::Optional | Form::Required => item,
            Form::List => {
                DataType::List(Field::new("element", item, true).with_metadata(metadata.clone()).into())
            }
            Form::Map => DataType::Map(Field::new("key_value", item, false).into(), false),
        };
        let mut field =
            Field::new(&self.label.name, stored, self.form != Form::Required).with_metadata(metadata);
        if let Some(name) = self.label.extension.filter(|_| !self.is_repeated()) {
            field.metadata_mut().extend([(EXTENSION_TYPE_NAME_KEY, name), (EXTENSION_TYPE_METADATA_KEY, "")]);
        }
        field
    }

    fn to_arrow(&self, stored: &DataType, owners: &Slots) -> Result<ArrayRef> {
        let count = self.owners.len();
        match (self.is_repeated(), stored) {
            (true, DataType::List(item) | DataType::Map(item, _)) => {
                let items = self.occurrences(item.data_type(), &Slots::All(count))?;
                let mut offsets = Vec::with_capacity(owners.len() + 1);
                offsets.push(0);
                self.for_each_slot(owners, |_, end| offsets.push(end as i32));
                let (item, offsets) = (item.clone(), OffsetBuffer::new(offsets.into()));
                Ok(match self.form {
                    Form::Map => {
                        Arc::new(MapArray::try_new(item, offsets, items.as_struct().clone(), None, false)?)
                    }
                    _ => Arc::new(ListArray::try_new(item, offsets, items, None)?),
                })
            }
            _ if count == owners.len() => self.occurrences(stored, &Slots::All(count)),
            _ if count == 0 && !stored.is_nested() => Ok(new_null_array(stored, owners.len())),
            _ => {
                let mut slots = Vec::with_capacity(owners.len());
                self.for_each_slot(owners, |start, end| {
                    slots.push(if start < end { start as u32 } else { VACANT })
                });
                self.occurrences(stored, &Slots::Some(slots))
            }
        }
    }

    /// Gives the start and end of the occurrences that each slot owns.
    fn for_each_slot(&self, owners: &Slots, mut visit: impl FnMut(usize, usize)) {
        let mut next = 0;
        let mut slot = |owner: u32| {
            let start = next;
            while self.owners.get(next) == Some(&owner) {
                next += 1;
            }
            visit(start, next);
        };
        match owners {
            Slots::All(count) => (0..*count as u32).for_each(&mut slot),
            Slots::Some(slots) => slots.iter().copied().for_each(&mut slot),
        }
    }

    fn occurrences(&self, stored: &DataType, slots: &Slots) -> Result<ArrayRef> {
        match (&self.content, stored, slots) {
            (Content::Fields { fields, nulls }, DataType::Struct(stored), _) => {
                let (arrays, nulls) = (arrays(fields, stored, slots)?, slots.nulls(nulls.as_ref()));
                Ok(Arc::new(StructArray::try_new_with_length(stored.clone(), arrays, nulls, slots.len())?))
            }
            (Content::Fields { .. }, ..) => unreachable!("the schema was made from these columns"),
            (Content::Values(values), _, Slots::All(_)) => Ok(values.clone()),
            (Content::Values(values), _, Slots::Some(chosen)) => {
                let chosen = chosen.iter().map(|&at| if at == VACANT { 0 } else { at }).collect();
                Ok(arrow_select::take::take(values, &UInt32Array::new(chosen, slots.nulls(None)), None)?)
            }
        }
    }

    fn from_arrow(field: &FieldRef, array: &ArrayRef) -> Result<Self> {
        let label = Label::of_field(field, field.metadata().get(XPATH_KEY).cloned().unwrap_or_default());
        if super::roles::is_carried(&label.xpath) {
            return Ok(Self::dense(label, array.clone()));
        }
        let (form, offsets, items) = if let Some(list) = array.as_list_opt::<i32>() {
            (Form::List, list.offsets(), list.values().clone())
        } else if let Some(map) = array.as_map_opt() {
            (Form::Map, map.offsets(), Arc::new(map.entries().clone()) as ArrayRef)
        } else {
            let form = if field.is_nullable() { Form::Optional } else { Form::Required };
            let all = Self { label, form, owners: each_of(array.len()), content: content(array)? };
            let Some(nulls) = all.nulls() else { return Ok(all) };
            let present: Vec<u32> = nulls.valid_indices().map(|at| at as u32).collect();
            return Ok(Self {
                owners: present.clone().into(),
                content: all.take_occurrences(present)?,
                ..all
            });
        };
        let owners = offsets
            .lengths()
            .enumerate()
            .flat_map(|(owner, length)| std::iter::repeat_n(owner as u32, length));
        let owners: Vec<u32> = owners.collect();
        let content = content(&items.slice(offsets[0] as usize, owners.len()))?;
        Ok(Self { label, form, owners: owners.into(), content })
    }
}

fn content(array: &ArrayRef) -> Result<Content> {
    let Some(array) = array.as_struct_opt() else { return Ok(Content::Values(array.clone())) };
    Ok(Content::Fields { fields: columns(array.fields(), array.columns())?, nulls: array.nulls().cloned() })
}
