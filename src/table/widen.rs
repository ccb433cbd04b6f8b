//! Brings rows that were written with an earlier schema to a later one.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Int16Array, StringArray};
use arrow_schema::DataType;
use foldhash::HashMap;

use super::{Batch, Column, Content, Form, each_of, roles};
use crate::error::{Error, Result};
use crate::value::{self, Type};

/// Finds the columns of one struct by where they come from, whatever they are called.
pub struct Predecessors<'a>(HashMap<&'a str, (usize, &'a Column)>);

impl<'a> Predecessors<'a> {
    pub fn new(columns: &'a [Column]) -> Self {
        Self(
            columns
                .iter()
                .enumerate()
                .map(|(index, column)| (roles::field_of(&column.label.xpath), (index, column)))
                .collect(),
        )
    }

    pub fn of(&self, later: &Column) -> Option<(usize, &'a Column)> {
        self.0.get(roles::field_of(&later.label.xpath)).copied()
    }

    /// The timestamps whose offsets `later` holds.
    pub fn timestamps_of(&self, later: &Column) -> Option<(usize, &'a Column)> {
        self.0.get(roles::timestamp_of(&later.label.xpath)?).copied()
    }
}

impl Batch {
    /// These rows with the columns of `template`. All of them are records named `kind`, unless they say so.
    pub fn widen(&self, template: &Self, kind: Option<&str>) -> Result<Self> {
        let mut columns = widen_all(&self.columns, &template.columns)?;
        let unfilled =
            |column: &&mut Column| column.label.xpath == roles::ELEMENT && column.owners.is_empty();
        if let (Some(column), Some(kind)) = (columns.iter_mut().find(unfilled), kind) {
            *column =
                Column::dense(column.label.clone(), Arc::new(StringArray::new_repeated(kind, self.rows)));
        }
        Ok(Self { rows: self.rows, columns })
    }
}

fn widen_all(columns: &[Column], template: &[Column]) -> Result<Vec<Column>> {
    let predecessors = Predecessors::new(columns);
    let widen = |later: &Column| match (predecessors.of(later), predecessors.timestamps_of(later)) {
        (Some((_, column)), _) => column.widen(later),
        // There was no column of offsets while they were all zero.
        (None, Some((_, times))) if matches!(times.arrow_item(), DataType::Timestamp(..)) => {
            let zeros = Int16Array::new(vec![0; times.owners.len()].into(), times.nulls().cloned());
            Ok(Column {
                owners: times.owners.clone(),
                content: Content::Values(Arc::new(zeros)),
                ..later.clone()
            })
        }
        (None, _) => Ok(later.clone()),
    };
    template.iter().map(widen).collect()
}

impl Column {
    /// This column of values as the `_text` of a struct.
    pub fn as_own_text(&self) -> Self {
        let label = super::Label::new("_text", format!("{}/{}", self.label.xpath, roles::TEXT));
        Self {
            label,
            form: Form::Optional,
            owners: each_of(self.owners.len()),
            content: self.content.clone(),
        }
    }

    fn widen(&self, later: &Self) -> Result<Self> {
        let content = match (&self.content, &later.content) {
            _ if roles::is_presence(&later.label.xpath) => Content::Values(Arc::new(BooleanArray::new(
                vec![true; self.owners.len()].into(),
                self.nulls().cloned(),
            ))),
            (Content::Values(values), Content::Values(wanted))
                if roles::is_carried(&later.label.xpath)
                    && Type::inferred_as(values.data_type()).is_none() =>
            {
                Content::Values(super::evolve(values, wanted.data_type())?)
            }
            (Content::Values(values), Content::Values(wanted)) => {
                Content::Values(retype(values, wanted.data_type())?)
            }
            (Content::Values(_), Content::Fields { fields, .. }) => Content::Fields {
                fields: widen_all(&[self.as_own_text()], fields)?,
                nulls: self.nulls().cloned(),
            },
            (Content::Fields { fields, nulls }, Content::Fields { fields: wanted, .. }) => {
                Content::Fields { fields: widen_all(fields, wanted)?, nulls: nulls.clone() }
            }
            (Content::Fields { .. }, Content::Values(_)) => {
                return Err(Error::data(format!("the struct {} cannot become a scalar", self.label.name)));
            }
        };
        Ok(Self { label: later.label.clone(), form: later.form, owners: self.owners.clone(), content })
    }
}

/// Goes by way of text, so that the values are those that parsing the source would give.
fn retype(values: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    if values.data_type() == wanted {
        return Ok(values.clone());
    }
    let text = arrow_cast::cast(values, &DataType::Utf8)?;
    let converted = Type::inferred_as(wanted).map(|kind| value::convert(text.as_string(), None, &kind));
    let fitting = converted.filter(|converted| converted.misfits.is_empty());
    fitting
        .map(|converted| converted.values)
        .ok_or_else(|| Error::data(format!("{} cannot become {wanted}", values.data_type())))
}
