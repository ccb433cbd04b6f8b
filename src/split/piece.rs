//! What goes into a worker's task, and what comes out of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::context::Context;
use super::cut::Guide;
use super::outline::Outline;
use super::pattern::Pattern;
use super::walk::Walked;
use crate::error::Error;
use crate::input::{GivenDtd, Origin, Text, Verbatim};
use crate::schema::declared::Declared;
use crate::schema::{Observed, Rules};
use crate::select::{Selection, Xpaths};
use crate::shred::{Shred, ShredSettings};
use crate::xml::dtd::Dtd;

/// How to parse: the same for every piece of a pass.
#[derive(Clone)]
pub struct Setup {
    pub pattern: Arc<Pattern>,
    pub tables: Vec<Table>,
    /// Which of the tables are for roots that are still unknown.
    pub spares: Option<Arc<super::Spares>>,
    pub shred: ShredSettings,
    pub strict: bool,
    /// Bad records are passed over.
    pub skip: bool,
    pub allow_empty_files: bool,
    /// The records are as given, so the outline needs no sizes.
    pub reaps: bool,
    /// No rows are made, and each walk keeps its log.
    pub surveying: bool,
    /// The file of `--dtd`, and what it declares for documents without a DOCTYPE.
    pub given_dtd: Option<GivenDtd>,
    pub dtd: Arc<Dtd>,
}

#[derive(Clone, Default)]
pub struct Table {
    pub declared: Option<Arc<Declared>>,
    pub rules: Arc<Rules>,
    /// `None` if the rows are just what the pattern matches.
    pub selection: Option<Arc<Selection>>,
}

/// A file or archive member that is being read.
pub struct File {
    pub origin: Arc<Origin>,
    /// How many were read before it.
    pub index: usize,
    /// Its text, if that is in memory or mapped as a whole.
    pub whole: Option<Text>,
    pub mislabelled: bool,
    pub guide: Guide,
}

/// A stretch of a file. It ends before a `<`, or where the file does.
#[derive(Clone)]
pub struct Piece {
    pub file: Arc<File>,
    pub text: Bytes,
    pub offset: u64,
    /// The context assumed at its start.
    pub context: Option<Context>,
    pub last: bool,
    /// Why the file could not be read further.
    pub failure: Option<Error>,
}

/// Something wrong in a piece.
#[derive(Clone, Debug)]
pub struct Flaw {
    pub error: Error,
    pub at: usize,
    /// What was passed over because of it; `None` if reading cannot go on.
    pub dropped: Option<Range<usize>>,
}

/// Records to leave out: the index of the piece, where the record starts in it, and why.
pub type Misfits = Vec<(usize, usize, Error)>;

/// A piece that has been walked.
pub struct Part {
    pub piece: Piece,
    pub walked: Walked,
    /// For each table, the rows that came from this piece.
    pub rows: Vec<Range<usize>>,
    /// By table, for those whose rows are told their XPath.
    pub xpaths: BTreeMap<usize, Xpaths>,
    /// The line that the piece starts on, once it is verified.
    pub line: u64,
}

/// The records of one piece of a large file, or of several small files.
pub struct Chunk {
    pub parts: Vec<Part>,
    pub outline: Outline,
    /// One of each for each table.
    pub shreds: Vec<Shred>,
    pub observed: Vec<Observed>,
    /// Where each row starts in its part.
    pub starts: Vec<Vec<u32>>,
}

impl Setup {
    pub fn start(&self) -> Context {
        Context::start(self.pattern.start(), self.dtd.clone())
    }
}

impl Piece {
    /// An empty piece, from which `file` can be read on.
    pub fn within(file: &Verbatim, offset: u64, context: Context) -> Self {
        let (origin, mislabelled) = (file.origin.clone(), file.origin.reading.mislabelled);
        let file = Arc::new(File { origin, index: 0, whole: None, mislabelled, guide: Guide::default() });
        Self { file, text: Bytes::new(), offset, context: Some(context), last: false, failure: None }
    }

    /// Takes its pages out of the resident set, if it is mapped.
    pub fn release(&self) {
        if let Some(mapping) = self.file.whole.as_ref().and_then(|whole| whole.mapping.as_ref()) {
            mapping.release(&self.text);
        }
    }
}

impl Drop for Part {
    /// Prose is read again after the parse, and touching one page maps up to 2 MiB around it.
    fn drop(&mut self) {
        if let Some(mapping) = self.piece.file.whole.as_ref().and_then(|whole| whole.mapping.as_ref()) {
            mapping.release_around(&self.piece.text, 2 << 20);
        }
    }
}

impl Chunk {
    pub fn rows(&self) -> usize {
        self.shreds.iter().map(Shred::rows).sum()
    }

    /// About how many bytes the columns that `--from-column` carries over take in the rows of `table`.
    pub fn carried_size(&self, table: usize) -> usize {
        let of = |part: &Part| Some(part.piece.file.origin.row.as_ref()?.size * part.rows[table].len());
        self.parts.iter().filter_map(of).sum()
    }

    /// The bytes of XML that it was read from.
    pub fn size(&self) -> usize {
        self.parts.iter().map(|part| part.walked.consumed).sum()
    }
}
