//! Choosing rows.

use std::ops::Range;

use arrow_array::UInt32Array;
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;

use super::{Batch, Column, Content, interleave};
use crate::error::Result;

impl Batch {
    pub fn slice(&self, rows: Range<usize>) -> Self {
        if rows.len() == self.rows {
            return self.clone();
        }
        Self { rows: rows.len(), columns: self.columns.iter().map(|column| column.slice(&rows)).collect() }
    }

    /// The given rows, in that order; one may be given many times.
    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        let columns =
            self.columns.iter().map(|column| column.take(rows, self.rows)).collect::<Result<_>>()?;
        Ok(Self { rows: rows.len(), columns })
    }
}

impl Column {
    fn slice(&self, owners: &Range<usize>) -> Self {
        let first_of = |wanted: usize| self.owners.partition_point(|&owner| (owner as usize) < wanted);
        let kept = first_of(owners.start)..first_of(owners.end);
        let content = match &self.content {
            Content::Values(values) => Content::Values(values.slice(kept.start, kept.len())),
            Content::Fields { fields, nulls } => Content::Fields {
                fields: fields.iter().map(|field| field.slice(&kept)).collect(),
                nulls: nulls.as_ref().map(|nulls| nulls.slice(kept.start, kept.len())),
            },
        };
        let owners = self.owners[kept].iter().map(|owner| owner - owners.start as u32).collect();
        Self { label: self.label.clone(), form: self.form, owners, content }
    }

    /// What the `chosen` of its `count` owners hold.
    pub fn take(&self, chosen: &[u32], count: usize) -> Result<Self> {
        if self.owners.is_empty() {
            return Ok(self.clone());
        }
        let starts = self.starts(count);
        let (mut owners, mut occurrences) = (Vec::new(), Vec::new());
        for (new, &old) in chosen.iter().enumerate() {
            occurrences.extend(starts[old as usize]..starts[old as usize + 1]);
            owners.resize(occurrences.len(), new as u32);
        }
        let content = self.take_occurrences(occurrences)?;
        Ok(Self { label: self.label.clone(), form: self.form, owners: owners.into(), content })
    }

    pub fn take_occurrences(&self, chosen: Vec<u32>) -> Result<Content> {
        Ok(match &self.content {
            Content::Values(values) if values.data_type() == &DataType::Utf8 => {
                Content::Values(interleave(&[values], chosen.iter().map(|&at| (0, at as usize)))?)
            }
            Content::Values(values) => {
                Content::Values(arrow_select::take::take(values, &UInt32Array::from(chosen), None)?)
            }
            Content::Fields { fields, nulls } => Content::Fields {
                fields: fields
                    .iter()
                    .map(|field| field.take(&chosen, self.owners.len()))
                    .collect::<Result<_>>()?,
                nulls: nulls
                    .as_ref()
                    .map(|nulls| NullBuffer::from_iter(chosen.iter().map(|&at| nulls.is_valid(at as usize)))),
            },
        })
    }
}
