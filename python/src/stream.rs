//! Batches and schemas for any library that knows Arrow's PyCapsule interface.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::ffi::FFI_ArrowSchema;
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use xml2parquet::{Batches, Error, Report};

use crate::errors::{DataError, StorageError, UsageError, panicked};
use crate::watch::{Watch, spawn};

#[pyclass(frozen, module = "xml2parquet._native")]
pub struct Schema(pub SchemaRef);

#[pymethods]
impl Schema {
    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let exported =
            FFI_ArrowSchema::try_from(&*self.0).map_err(|error| DataError::new_err(error.to_string()))?;
        PyCapsule::new_with_value(py, exported, c"arrow_schema")
    }

    #[getter]
    fn names(&self) -> Vec<&str> {
        self.0.fields().iter().map(|field| field.name().as_str()).collect()
    }

    /// `open` gives a `Stream`. It is called at the first pull, since some consumers only want the schema.
    fn stream<'py>(&self, py: Python<'py>, open: Py<PyAny>) -> PyResult<Bound<'py, PyCapsule>> {
        let owner = thread::current().id();
        let reader = Reader { schema: self.0.clone(), owner, state: State::Unopened(open) };
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
    }
}

/// One pass over the rows, which has not been pulled from yet.
#[pyclass(frozen, module = "xml2parquet._native")]
pub struct Stream {
    schema: SchemaRef,
    pass: Mutex<Option<(Batches, Arc<Watch>)>>,
    report: Arc<OnceLock<Report>>,
}

impl Stream {
    pub fn new(batches: Batches, watch: Arc<Watch>) -> Self {
        let report = batches.report().cloned().map_or_else(OnceLock::new, OnceLock::from).into();
        Self { schema: batches.schema(), report, pass: Mutex::new(Some((batches, watch))) }
    }

    fn start(&self) -> PyResult<Flow> {
        let pass = self.pass.lock().ok().and_then(|mut pass| pass.take());
        let (mut batches, watch) = pass.ok_or_else(|| UsageError::new_err("the stream has been read"))?;
        let ((sender, receiver), known) = (sync_channel(1), self.report.clone());
        spawn(move || {
            loop {
                let next = batches.next_batch();
                if let Some(report) = batches.report() {
                    known.get_or_init(|| report.clone());
                }
                let more = matches!(next, Ok(Some(_)));
                if sender.send(next).is_err() || !more {
                    break;
                }
            }
        })?;
        Ok(Flow { receiver, watch })
    }
}

#[pymethods]
impl Stream {
    #[getter]
    fn schema(&self) -> Schema {
        Schema(self.schema.clone())
    }

    #[getter]
    fn report(&self) -> PyResult<Option<String>> {
        self.report.get().map(crate::json).transpose()
    }
}

/// Batches from a thread of their own, so that waiting for one can be interrupted.
struct Flow {
    receiver: Receiver<Result<Option<RecordBatch>, Error>>,
    watch: Arc<Watch>,
}

impl Flow {
    /// Signals and progress concern only the thread that asked for the stream.
    fn next(&mut self, on_own_thread: bool) -> PyResult<Option<RecordBatch>> {
        let Self { receiver, watch } = self;
        let attached = |py: Python<'_>| match watch.receive(py, receiver)? {
            end @ Some(Ok(None)) => watch.look_up(py).map(|()| end),
            message => Ok(message),
        };
        let message = if on_own_thread { Python::attach(attached)? } else { receiver.recv().ok() };
        watch.interruption.explain(message.ok_or_else(panicked)?)
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        self.watch.interruption.cancel();
    }
}

enum State {
    Unopened(Py<PyAny>),
    Flowing(Flow),
    Ended,
    /// A consumer that pulls again must not take it for the end.
    Failed {
        text: String,
        is_storage: bool,
    },
}

struct Reader {
    schema: SchemaRef,
    owner: ThreadId,
    state: State,
}

impl Reader {
    fn pull(&mut self) -> PyResult<Option<RecordBatch>> {
        if let State::Unopened(open) = &self.state {
            self.state = State::Flowing(Python::attach(|py| {
                let stream = open.bind(py).call0()?.cast_into::<Stream>()?;
                if stream.get().schema.fields() != self.schema.fields() {
                    return Err(DataError::new_err("the input has changed since its schema was inferred"));
                }
                stream.get().start()
            })?);
        }
        let State::Flowing(flow) = &mut self.state else { return Ok(None) };
        flow.next(thread::current().id() == self.owner)
    }
}

/// A stream carries only text, so Ctrl-C is pressed again, to be raised once the consumer returns.
fn failure(error: PyErr) -> State {
    Python::attach(|py| {
        let text = error.to_string().replace('\0', "");
        if error.is_instance_of::<PyKeyboardInterrupt>(py) {
            _ = py.import("_thread").and_then(|module| module.call_method0("interrupt_main"));
        }
        State::Failed { text, is_storage: error.is_instance_of::<StorageError>(py) }
    })
}

impl Iterator for Reader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        // A panic must not reach the consumer's C code.
        match catch_unwind(AssertUnwindSafe(|| self.pull())).unwrap_or_else(|_| Err(panicked())) {
            Ok(Some(batch)) => return Some(Ok(batch)),
            Ok(None) if matches!(self.state, State::Failed { .. }) => {}
            Ok(None) => self.state = State::Ended,
            Err(error) => self.state = failure(error),
        }
        let State::Failed { text, is_storage } = &self.state else { return None };
        // The variant decides the error number, and so which exception the consumer raises.
        Some(Err(if *is_storage {
            ArrowError::IoError(text.clone(), std::io::ErrorKind::Other.into())
        } else {
            ArrowError::ExternalError(text.clone().into())
        }))
    }
}

impl RecordBatchReader for Reader {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
