//! Brings a carried column, which may have any Arrow type, to the type that a later load gives it.

use std::mem::discriminant;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray, make_array, new_null_array};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, FieldRef, TimeUnit};

use super::item_of;
use crate::error::{Error, Result};

/// `values` as `wanted`. Fails unless each of them keeps its meaning.
pub fn evolve(values: &ArrayRef, wanted: &DataType) -> Result<ArrayRef> {
    let old = values.data_type();
    let refusal = || Error::data(format!("{old} cannot become {wanted}"));
    match (old, wanted, item_of(wanted)) {
        _ if old == wanted => Ok(values.clone()),
        (DataType::Null, ..) => Ok(new_null_array(wanted, values.len())),
        (DataType::Struct(_) | DataType::Map(..), DataType::Struct(fields), _) => {
            let own = values.as_struct_opt();
            // A JSON object that was always empty is a map.
            let fits = match own {
                Some(own) => own.fields().iter().all(|field| fields.find(field.name()).is_some()),
                None => values.as_map().entries().is_empty(),
            };
            fits.then_some(()).ok_or_else(refusal)?;
            let column = |field: &FieldRef| match own.and_then(|own| own.column_by_name(field.name())) {
                Some(column) => evolve(column, field.data_type()),
                None => Ok(new_null_array(field.data_type(), values.len())),
            };
            let columns = fields.iter().map(column).collect::<Result<_>>()?;
            Ok(Arc::new(StructArray::try_new(fields.clone(), columns, values.nulls().cloned())?))
        }
        (DataType::FixedSizeList(_, size), DataType::FixedSizeList(_, other), _) if size != other => {
            Err(refusal())
        }
        (.., Some(item)) if discriminant(old) == discriminant(wanted) => {
            let lists = values.to_data();
            let items = evolve(&make_array(lists.child_data()[0].clone()), item.data_type())?;
            Ok(make_array(
                lists.into_builder().data_type(wanted.clone()).child_data(vec![items.to_data()]).build()?,
            ))
        }
        _ if is_same_kind(old, wanted) => {
            Ok(cast_with_options(values, wanted, &CastOptions { safe: false, ..CastOptions::default() })?)
        }
        _ => Err(refusal()),
    }
}

/// Whether `new` is only another way to store the values of `old`.
fn is_same_kind(old: &DataType, new: &DataType) -> bool {
    match (old, new) {
        (DataType::Dictionary(_, old), DataType::Dictionary(_, new)) => is_same_kind(old, new),
        (DataType::Timestamp(TimeUnit::Second, old), DataType::Timestamp(TimeUnit::Millisecond, new)) => {
            old == new
        }
        (DataType::Date64, DataType::Date32) => true,
        _ => old == new,
    }
}
