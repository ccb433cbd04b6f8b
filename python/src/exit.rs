//! Keeps our threads out of the interpreter while it shuts down.
//!
//! Python ends a thread that wants the GIL then, and unwinding through our frames would crash the process.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// A call that takes longer is blocked on its input, which must not keep the process alive.
const PATIENCE: Duration = Duration::from_secs(1);

static EXITING: AtomicBool = AtomicBool::new(false);
static CALLS: AtomicUsize = AtomicUsize::new(0);

/// The way into Python for a thread that may outlive its caller.
pub struct Gate {
    /// It was made in a later exit handler, which waits for its own work.
    is_late: bool,
}

impl Gate {
    pub fn new() -> Self {
        Self { is_late: EXITING.load(SeqCst) }
    }

    /// `None` once Python is shutting down.
    pub fn attach<T>(&self, call: impl FnOnce(Python<'_>) -> T) -> Option<T> {
        CALLS.fetch_add(1, SeqCst);
        let outcome = (self.is_late || !EXITING.load(SeqCst)).then(|| Python::try_attach(call)).flatten();
        CALLS.fetch_sub(1, SeqCst);
        outcome
    }
}

/// For `atexit`: lets the calls that are under way end, and allows no more.
#[pyfunction]
pub fn close_gates(py: Python<'_>) {
    EXITING.store(true, SeqCst);
    let started = Instant::now();
    while CALLS.load(SeqCst) > 0 && started.elapsed() < PATIENCE {
        py.detach(|| std::thread::sleep(Duration::from_millis(1)));
    }
}
