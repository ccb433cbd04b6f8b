//! What goes into a worker's task, and what comes out of it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::context::Context;
use super::cut::Guide;
use super::limit::Shares;
use super::outline::Outline;
use super::pattern::Pattern;
use super::prolog::KnownDoctype;
use super::walk::{Doom, Limit, Walk, Walked, Walker};
use crate::error::Error;
use crate::input::{GivenDtd, Origin, Text, Verbatim};
use crate::scan::Lookout;
use crate::schema::declared::Declared;
use crate::schema::{Observed, Rules, conform};
use crate::select::{Selection, Selector, Xpaths};
use crate::shred::{Shred, ShredSettings, Shredder};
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
    /// There is one table, and its records are as given, so the outline needs no sizes.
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

/// What a worker keeps from one task to the next.
pub struct Tools {
    pub(super) shredders: Vec<Shredder>,
    pub(super) selectors: Vec<Option<Selector>>,
    /// Checks the elements that hold no record.
    pub(super) skipper: Shredder,
    /// Finds the next tag that has a record's name.
    pub(super) lookout: Lookout,
    pub(super) doctype: Option<KnownDoctype>,
}

/// The records of a piece that are known to be bad, by who finds them.
#[derive(Clone, Default)]
struct Doomed {
    walked: BTreeMap<usize, Doom>,
    selected: BTreeMap<usize, Doom>,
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

impl Tools {
    pub fn new(setup: &Setup) -> Self {
        let mut shredders: Vec<_> = setup.tables.iter().map(|_| Shredder::new(setup.shred)).collect();
        let selector = |(table, shredder): (&Table, &mut Shredder)| {
            Some(Selector::new(table.selection.as_ref()?, setup.shred, shredder))
        };
        let selectors = setup.tables.iter().zip(&mut shredders).map(selector).collect();
        let mut skipper = Shredder::new(setup.shred);
        skipper.seek(setup.sought().unwrap_or_default());
        let lookout = Lookout::new(setup.pattern.last_names().flatten());
        Self { shredders, selectors, skipper, lookout, doctype: None }
    }

    /// Reads up to `limit` rows from `pieces`, which all have a context.
    pub fn parse(&mut self, setup: &Setup, pieces: &[Piece], limit: usize, misfits: Misfits) -> Chunk {
        let mut doomed = vec![Doomed::default(); pieces.len()];
        for (piece, start, error) in misfits {
            doomed[piece].walked.entry(start).or_insert(Doom::Misfit(error.clone()));
            doomed[piece].selected.entry(start).or_insert(Doom::Misfit(error));
        }
        let mut first_scope = None;
        loop {
            let Some(mut chunk) = self.walk_to(setup, pieces, limit, &doomed) else { continue };
            // Which records a later walk passes over depends on the cuts.
            chunk.outline.scope = first_scope.get_or_insert(chunk.outline.scope).clone();
            // Types are checked a column at a time, so the rows that do not fit are left out by walking again.
            let mut fits = true;
            for (table, shred) in chunk.shreds.iter_mut().enumerate() {
                let Table { declared, rules, .. } = &setup.tables[table];
                let mut misfits = rules.prepare(shred, declared.as_deref());
                misfits.extend(declared.iter().flat_map(|declared| conform(shred, declared)));
                // The order of a chunk's fields, which the cuts decide, must not choose among a row's errors.
                misfits
                    .sort_by(|(row, error), (other, next)| (row, error.cause()).cmp(&(other, next.cause())));
                for (row, error) in misfits {
                    let part = chunk.parts.partition_point(|part| part.rows[table].end <= row);
                    let Doomed { walked, selected } = &mut doomed[part];
                    let doomed = if setup.shreds(table) { walked } else { selected };
                    doomed.entry(chunk.starts[table][row] as usize).or_insert(Doom::Misfit(error));
                    fits = false;
                }
            }
            if fits {
                chunk.observed = chunk.shreds.iter().map(Observed::new).collect();
                return chunk;
            }
        }
    }

    /// `None` if a selector has found that it needs the log after all.
    fn walk_to(&mut self, setup: &Setup, pieces: &[Piece], limit: usize, doomed: &[Doomed]) -> Option<Chunk> {
        let replays = !setup.surveying && self.selectors.iter().flatten().any(Selector::replays);
        let mut walk = |table, rows| self.walk(setup, pieces, Limit { rows, table }, doomed);
        if !(replays && setup.tables.len() > 1 && limit < usize::MAX) {
            return walk(None, limit);
        }
        let whole = walk(None, usize::MAX)?;
        Shares::of(&whole, limit)
            .map_or(Some(whole), |shares| shares.take(|table, rows| walk(Some(table), rows)))
    }

    fn walk(&mut self, setup: &Setup, pieces: &[Piece], limit: Limit, doomed: &[Doomed]) -> Option<Chunk> {
        let size = pieces.iter().map(|piece| piece.text.len()).sum();
        let mut walker = Walker::new(setup, self, size, limit);
        let mut parts = Vec::with_capacity(pieces.len());
        for (piece, doomed) in pieces.iter().zip(doomed) {
            let before: Vec<_> = walker.tools.shredders.iter().map(Shredder::rows).collect();
            let walked = Walk::new(&mut walker, piece, doomed.walked.clone()).run();
            let rows = before.into_iter().zip(&walker.tools.shredders).map(|(start, own)| start..own.rows());
            let part =
                Part { piece: piece.clone(), walked, rows: rows.collect(), xpaths: BTreeMap::new(), line: 0 };
            let part = parts.push_mut(part);
            walker.select(part, &doomed.selected);
            let stops = walker.limit.rows == 0 || part.walked.flaws.iter().any(|flaw| flaw.dropped.is_none());
            if stops {
                break;
            }
        }
        let outline = walker.outline;
        self.skipper.clear();
        let starts = self.shredders.iter_mut().map(|shredder| std::mem::take(&mut shredder.starts)).collect();
        let finish = |(shredder, selector): (&mut Shredder, &mut Option<Selector>)| match selector {
            Some(selector) => selector.finish(shredder),
            None => Some(shredder.finish()),
        };
        // Every table ends its chunk, even if one of them has failed.
        let shreds: Vec<_> = self.shredders.iter_mut().zip(&mut self.selectors).map(finish).collect();
        let shreds = shreds.into_iter().collect::<Option<_>>()?;
        Some(Chunk { parts, outline, shreds, observed: Vec::new(), starts })
    }

    /// The shredder of `keeper`, or else the skipper.
    pub(super) fn shredder(&mut self, keeper: Option<usize>) -> &mut Shredder {
        keeper.map_or(&mut self.skipper, |table| &mut self.shredders[table])
    }
}
