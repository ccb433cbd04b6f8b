//! String arrays, without the standard library's slow validation.
#![allow(unsafe_code)]

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::ArrowError;

use crate::error::{Error, Result};

/// Which of several batches, columns or arrays, and a row, occurrence or value in it.
pub type Pick = (usize, usize);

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

/// [`arrow_select::interleave::interleave`], but faster on short strings, which it copies without a call.
pub fn interleave(arrays: &[&dyn Array], picks: impl Iterator<Item = Pick> + Clone) -> Result<ArrayRef> {
    const SHORT: usize = 32;
    let parts = arrays.iter().map(|array| {
        let strings = array.as_string_opt::<i32>().filter(|strings| strings.null_count() == 0)?;
        Some((strings.value_offsets(), strings.value_data()))
    });
    let Some(parts) = parts.collect::<Option<Vec<_>>>() else {
        return Ok(arrow_select::interleave::interleave(arrays, &picks.collect::<Vec<_>>())?);
    };
    let (mut offsets, mut size) = (vec![0], 0);
    offsets.extend(picks.clone().map(|(part, at)| {
        size += (parts[part].0[at + 1] - parts[part].0[at]) as usize;
        size as i32
    }));
    i32::try_from(size).map_err(|_| ArrowError::OffsetOverflowError(size))?;
    let mut bytes = Vec::with_capacity(size + SHORT);
    for ((part, at), &[start, end]) in picks.zip(offsets.array_windows()) {
        let (own, text) = parts[part];
        let (rest, length) = (&text[own[at] as usize..], (own[at + 1] - own[at]) as usize);
        assert!(length == (end - start) as usize, "the picks are the same each time");
        match rest.first_chunk::<SHORT>().filter(|_| length <= SHORT) {
            Some(more) => bytes.extend_from_slice(more),
            None => bytes.extend_from_slice(&rest[..length]),
        }
        bytes.truncate(end as usize);
    }
    assert!(bytes.len() == size);
    // SAFETY: the bytes are whole values of valid arrays, and each offset is the end of one.
    Ok(Arc::new(unsafe {
        StringArray::new_unchecked(OffsetBuffer::new_unchecked(offsets.into()), bytes.into(), None)
    }))
}

/// `text` with other nulls, without validating it again.
pub fn with_nulls(text: &StringArray, nulls: Option<NullBuffer>) -> ArrayRef {
    assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == text.len()));
    // SAFETY: the offsets and bytes are those of a valid array, and the nulls are as many.
    Arc::new(unsafe { StringArray::new_unchecked(text.offsets().clone(), text.values().clone(), nulls) })
}
