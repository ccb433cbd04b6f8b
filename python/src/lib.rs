//! The native half of the Python package. `xml2parquet/_native.pyi` describes what it exports.

mod converter;
mod distributed;
mod errors;
mod exit;
mod inputs;
mod options;
mod stream;
mod watch;

use pyo3::prelude::*;

/// Columns are allocated on one thread and freed on another, which system allocators are slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn json(value: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| errors::DataError::new_err(error.to_string()))
}

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        converter::Converter,
        distributed::{read_part, survey, write_part},
        options::{check_options, option_names},
        stream::{Schema, Stream},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let handler = wrap_pyfunction!(crate::exit::close_gates, module)?;
        module.py().import("atexit")?.call_method1("register", (handler,)).map(drop)
    }

    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| xml2parquet::cli::main(arguments))
    }
}
