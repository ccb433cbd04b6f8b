//! What went wrong, where, and the way out.

use std::fmt;
use std::io;

use serde::{Deserialize, Serialize};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option, job file or XPath is invalid.
    Usage,
    /// The input is malformed, does not fit the schema, or passes a limit.
    Data,
    /// A file or store could not be read or written.
    Io,
    /// The run was cancelled.
    Cancelled,
}

/// A place in an input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// Bytes from the start of the decoded UTF-8 text.
    pub offset: u64,
    /// Counted from 1.
    pub line: u64,
    /// Characters, counted from 1.
    pub column: u64,
    /// The text at that place.
    pub excerpt: String,
}

/// A failure, with its file, position and advice where they are known.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    kind: ErrorKind,
    cause: String,
    file: Option<String>,
    position: Option<Position>,
    advice: Option<String>,
}

impl Error {
    fn new(kind: ErrorKind, cause: impl fmt::Display) -> Self {
        let cause = cause.to_string();
        Self(Box::new(Details { kind, cause, file: None, position: None, advice: None }))
    }

    /// An error in what was asked for, for a program that takes arguments of its own.
    pub fn usage(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, cause)
    }

    pub(crate) fn data(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Data, cause)
    }

    pub(crate) fn io(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Io, cause)
    }

    /// Text that has been checked no longer reads as it did.
    pub(crate) fn input_changed() -> Self {
        Self::io("the file was changed or cut short while it was being read")
            .advise("run again once nothing writes to it")
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled")
    }

    /// Names the file, unless a more exact one is named already.
    pub(crate) fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    pub(crate) fn at(mut self, position: Position) -> Self {
        self.0.position = Some(position);
        self
    }

    /// For an error whose lines and columns were counted from a place after so many line ends and characters.
    pub(crate) fn after(mut self, line_ends: u64, characters: u64) -> Self {
        if let Some(at) = &mut self.0.position {
            at.column += if at.line == 1 { characters } else { 0 };
            at.line += line_ends;
        }
        self
    }

    pub(crate) fn with_cause(mut self, cause: String) -> Self {
        self.0.cause = cause;
        self
    }

    pub(crate) fn advise(mut self, advice: impl fmt::Display) -> Self {
        self.0.advice = Some(advice.to_string());
        self
    }

    /// Whose fault it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone, without place or advice.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// The file concerned.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The place in that file.
    pub fn position(&self) -> Option<&Position> {
        self.0.position.as_ref()
    }

    /// The way out.
    pub fn advice(&self) -> Option<&str> {
        self.0.advice.as_deref()
    }
}

/// Escapes the characters that a terminal would obey, so that users' text stays text.
pub fn printable(text: &str) -> String {
    let obeyed = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if obeyed(c) { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = |text: &str| text.split('\n').map(printable).collect::<Vec<_>>().join("\n  ");
        match (self.file(), self.position()) {
            (Some(file), Some(at)) => {
                write!(f, "{}, line {}, column {}: ", printable(file), at.line, at.column)?
            }
            (Some(file), None) => write!(f, "{}: ", printable(file))?,
            (None, _) => {}
        }
        f.write_str(&lines(self.cause()))?;
        if let Some(at) = self.position().filter(|at| !at.excerpt.is_empty()) {
            write!(f, "\n  at: {}", printable(&at.excerpt))?;
        }
        self.advice().map_or(Ok(()), |advice| write!(f, "\n  help: {}", lines(advice)))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    /// An `Error` that travelled inside an `io::Error`, through a `Read`, comes out whole.
    fn from(error: io::Error) -> Self {
        error.downcast::<Self>().unwrap_or_else(Self::io)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<parquet::errors::ParquetError> for Error {
    fn from(error: parquet::errors::ParquetError) -> Self {
        match error {
            parquet::errors::ParquetError::External(inner) => Self::io(inner),
            other => Self::io(other),
        }
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        match error {
            arrow_schema::ArrowError::IoError(_, inner) => inner.into(),
            other => Self::data(other),
        }
    }
}

/// The candidate that `given` is most likely a misspelling of.
pub(crate) fn closest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let likeness = |candidate: &str| strsim::jaro(&given.to_lowercase(), &candidate.to_lowercase());
    let best = candidates.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(best) > 0.75).then_some(best)
}
