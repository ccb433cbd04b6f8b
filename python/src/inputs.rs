//! Python objects as inputs.

use std::io::{self, Read};
use std::path::PathBuf;

use bytes::{Buf, Bytes};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use xml2parquet::Input;

use crate::exit::Gate;
use crate::watch::Interruption;

/// Each call takes the GIL, so few are made.
const READ_SIZE: usize = 1 << 20;

#[derive(FromPyObject)]
pub enum Source {
    Bytes(String, PyBackedBytes),
    /// A name, and a function like a binary file's `read`.
    Reader(String, Py<PyAny>),
    Path(PathBuf),
}

impl Source {
    pub fn into_input(self, interruption: &Interruption) -> Input {
        match self {
            Self::Bytes(name, content) => Input::bytes(name, Bytes::from_owner(content)),
            Self::Reader(name, read) => {
                let (unread, interruption) = (Bytes::new(), interruption.clone());
                Input::reader(name, Reader { read, unread, interruption, gate: Gate::new() })
            }
            Self::Path(path) => path.into(),
        }
    }
}

struct Reader {
    read: Py<PyAny>,
    unread: Bytes,
    interruption: Interruption,
    gate: Gate,
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            let read = |py: Python<'_>| -> PyResult<Bytes> {
                Ok(Bytes::copy_from_slice(self.read.call1(py, (READ_SIZE,))?.extract(py)?))
            };
            let outcome = self.gate.attach(|py| read(py).map_err(|error| self.interruption.raise(error)));
            self.unread = outcome.unwrap_or_else(|| Err(io::Error::other("Python is shutting down")))?;
        }
        (&mut self.unread).reader().read(buffer)
    }
}
