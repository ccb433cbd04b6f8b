//! String arrays, without the standard library's slow validation.
#![allow(unsafe_code)]

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};

use crate::error::{Error, Result};

/// Strings that are written as bytes.
pub struct Strings {
    offsets: Vec<i32>,
    pub bytes: Vec<u8>,
}

impl Strings {
    pub fn new() -> Self {
        Self { offsets: vec![0], bytes: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    pub fn end(&mut self) -> Result<()> {
        let end = i32::try_from(self.bytes.len())
            .map_err(|_| Error::data("the inner XML or the XPaths of one chunk's rows pass 2 GiB"))?;
        self.offsets.push(end);
        Ok(())
    }

    pub fn finish(self) -> Result<StringArray> {
        let is_cut_well = |text: &str| self.offsets.iter().all(|&end| text.is_char_boundary(end as usize));
        if !simdutf8::basic::from_utf8(&self.bytes).is_ok_and(is_cut_well) {
            return Err(Error::input_changed());
        }
        // SAFETY: the bytes are UTF-8, and each offset is at a boundary within them.
        Ok(unsafe {
            StringArray::new_unchecked(OffsetBuffer::new(self.offsets.into()), self.bytes.into(), None)
        })
    }
}

/// `text` with other nulls, without validating it again.
pub fn with_nulls(text: &StringArray, nulls: Option<NullBuffer>) -> ArrayRef {
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == text.len()));
    // SAFETY: the offsets and bytes are those of a valid array, and the nulls are as many.
    Arc::new(unsafe { StringArray::new_unchecked(text.offsets().clone(), text.values().clone(), nulls) })
}
