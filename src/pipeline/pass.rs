//! One pass over the input: takes the workers' chunks in order, and verifies what each assumed.

use std::sync::Arc;

use bytes::BytesMut;

use super::Run;
use super::feed::{self, Fed, Span, Start};
use super::parser::Parser;
use super::totals::{SKIPPED_SHOWN, Totals};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::FREE_INPUT_EXPANSION;
use crate::position::Extent;
use crate::report::Progress;
use crate::schema::{Filler, Observed};
use crate::split::{Choice, Chunk, Part, Piece, Setup, Trail};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Go,
    Stop,
}

/// Takes each verified chunk, with the totals that include it.
pub type Consumer<'c> = dyn FnMut(Chunk, &Totals) -> Result<Flow> + 'c;

pub struct Pass<'r> {
    pub run: &'r Run,
    pub parser: Arc<Parser>,
    /// The XPath of the records.
    pub record: String,
    pub totals: Totals,
    pub chunk_size: usize,
    pub limit: Option<u64>,
    /// It only looks around, or reads what was read before, so it reports no rejects.
    pub silent: bool,
    /// A record path that was chosen from a sample, and that the rest of the input may refute.
    pub guess: Option<Choice>,
    pub refuted: bool,
    /// One for each table.
    fillers: Vec<Filler>,
    /// The file being read.
    pub trail: Option<Trail>,
    /// Set if only a part of one file is read.
    span: Option<Span>,
    pub start: Start,
    carry: Carry,
    mapped_bytes: u64,
}

/// Text that waits for more before it can be parsed.
#[derive(Default)]
struct Carry {
    pieces: Vec<Piece>,
    size: usize,
    /// The size at which parsing last failed. Waiting for twice that keeps a huge record linear.
    tried: usize,
}

impl Run {
    pub(super) fn pass(&self, setup: Setup, record: String) -> Pass<'_> {
        self.pass_with(Parser::new(setup).into(), record)
    }

    fn pass_with(&self, parser: Arc<Parser>, record: String) -> Pass<'_> {
        let totals = Totals {
            observed: vec![Observed::default(); parser.setup.tables.len()],
            source_rows: vec![0; self.catalog.sources().len()],
            ..Totals::default()
        };
        Pass {
            run: self,
            fillers: parser.setup.tables.iter().map(|_| Filler::default()).collect(),
            parser,
            record,
            totals,
            chunk_size: self.job.chunk_size,
            limit: self.job.options.limit,
            silent: false,
            guess: None,
            refuted: false,
            trail: None,
            span: None,
            start: Start::default(),
            carry: Carry::default(),
            mapped_bytes: 0,
        }
    }
}

impl Pass<'_> {
    /// Another pass over the same records.
    pub fn again(&self) -> Self {
        Self { silent: true, ..self.run.pass_with(self.parser.clone(), self.record.clone()) }
    }

    /// Makes it read only `span`, which has the text `before` it.
    pub fn confine(&mut self, span: Span, before: Extent) {
        self.trail.insert(Trail::new(span.context.clone())).extent = before;
        self.span = Some(span);
    }

    pub fn read(&mut self, consume: &mut Consumer) -> Result<()> {
        #[cfg(feature = "validate")]
        if let Some(path) = self.run.job.options.xsd.as_ref().filter(|_| self.validates()) {
            let rules = crate::xsd::validate::Rules::read(path)?;
            let validator = rules.validator();
            let mut validation = super::validation::Validation::new(&validator);
            // Rows are counted against the limit only once the invalid ones are out.
            return self.read_with(consume, |pass, fed| {
                pass.verify(fed, usize::MAX).map(|chunk| validation.vet(chunk, &pass.parser, pass.room()))
            });
        }
        self.read_with(consume, |pass, fed| pass.verify(fed, pass.room()))
    }

    /// Rows that are read again need it only if it decides which of them are left out.
    #[cfg(feature = "validate")]
    fn validates(&self) -> bool {
        let setup = &self.parser.setup;
        self.run.job.options.validate
            && (!self.silent || (setup.skip && !setup.tables.is_empty() && !setup.surveying))
    }

    /// How many more rows are wanted.
    fn room(&self) -> usize {
        self.limit.map_or(usize::MAX, |limit| (limit - self.totals.rows).try_into().unwrap_or(usize::MAX))
    }

    fn read_with(
        &mut self,
        consume: &mut Consumer,
        mut verify: impl FnMut(&mut Self, Fed) -> Option<Chunk>,
    ) -> Result<()> {
        let (run, stops) = (self.run, self.survey_outside()?);
        if !self.silent {
            run.rejects.start()?;
        }
        let mut start = self.start.clone();
        if run.is_hasty() {
            // The feeder then hands over what has arrived, without waiting for whole chunks.
            start.stop.get_or_insert_default();
        }
        let feed = feed::start(
            run.catalog.clone(),
            self.parser.clone(),
            run.workers.clone(),
            self.chunk_size,
            stops,
            self.span.clone(),
            start,
        )?;
        let sizes = run.catalog.sources().iter().map(|source| source.size);
        let mut progress = Progress { total_bytes: sizes.sum(), ..Progress::default() };
        while self.limit != Some(self.totals.rows) {
            let received = match &self.start.stop {
                Some(stop) => super::live::receive(&feed, stop),
                None => run.control.receive(&feed)?,
            };
            let Some(fed) = received.ok_or_else(|| Error::io("the input's reader stopped unexpectedly"))?
            else {
                self.totals.complete = true;
                break;
            };
            let Some(mut chunk) = verify(self, fed) else { continue };
            self.check_selections()?;
            if let Err(error) = self.accept(&mut chunk) {
                self.note_failure(&error, &chunk);
                // A feed cannot be read again, so the rows before the fault are still taken.
                if self.start.stop.is_some() {
                    let observed = std::mem::take(&mut chunk.observed);
                    self.totals.observed.iter_mut().zip(observed).for_each(|(total, more)| total.merge(more));
                    consume(chunk, &self.totals)?;
                }
                return Err(error);
            }
            self.bound_units(
                self.carry.size,
                self.trail.as_ref().is_some_and(|trail| trail.context.depth() == 0),
            );
            self.check_selections()?;
            if let Some(report) = &run.control.progress {
                (progress.bytes, progress.rows) =
                    (self.mapped_bytes + run.catalog.consumed(), self.totals.rows);
                report(progress);
            }
            if consume(chunk, &self.totals)? == Flow::Stop {
                break;
            }
        }
        self.parser
            .setup
            .selections()
            .filter(|_| !self.parser.setup.surveying)
            .for_each(|(_, selection)| selection.confirm());
        self.check_guess()
    }

    /// The chunk as it reads in its true context; `None` if it must wait for more text.
    fn verify(&mut self, fed: Fed, room: usize) -> Option<Chunk> {
        let piece = match fed {
            Fed::Unparsed(piece) => piece,
            Fed::Parsing(pending) => {
                let chunk = pending.wait();
                let piece = &chunk.parts[0].piece;
                let agrees = |trail: &Trail| {
                    piece.context.as_ref().is_some_and(|assumed| assumed.agrees(&trail.context, &piece.text))
                };
                if self.carry.pieces.is_empty() && self.trail.as_ref().is_none_or(agrees) {
                    let pieces = || chunk.parts.iter().map(|part| part.piece.clone()).collect::<Vec<_>>();
                    return Some(if chunk.rows() < room {
                        chunk
                    } else {
                        self.parser.parse(&pieces(), room)
                    });
                }
                piece.file.guide.misled();
                piece.clone()
            }
        };
        let end = piece.offset + piece.text.len() as u64;
        let last = piece.last || self.span.as_ref().is_some_and(|span| span.range.end == end);
        // Rows of a feed do not wait for more text, unless a huge record is pouring in.
        let urgent = (self.start.stop.is_some() || self.run.is_hasty())
            && (piece.text.len() < self.chunk_size || self.carry.size < 4 << 20);
        self.carry.size += piece.text.len();
        self.carry.pieces.push(piece);
        let enough = (2 * self.carry.tried).min(self.run.job.limits.search_size + 1);
        (last || urgent || self.carry.size >= enough).then(|| {
            let context = self.trail.as_ref().map(|trail| trail.context.clone());
            let joined = Piece { context, ..std::mem::take(&mut self.carry).join() };
            self.parser.parse(&[joined], room)
        })
    }

    fn accept(&mut self, chunk: &mut Chunk) -> Result<()> {
        self.totals.outline.merge(&chunk.outline);
        for part in &mut chunk.parts {
            self.accept_part(part).map_err(|error| {
                // Text that changed under the mapping explains whatever was found in it.
                verify_mapping(&part.piece).err().unwrap_or(error).in_file(&part.piece.file.origin.name)
            })?;
        }
        for ((filler, shred), table) in
            self.fillers.iter_mut().zip(&mut chunk.shreds).zip(&self.parser.setup.tables)
        {
            filler.fill(shred, &table.rules)?;
        }
        for (total, observed) in self.totals.observed.iter_mut().zip(std::mem::take(&mut chunk.observed)) {
            total.merge(observed);
            if total.paths > self.run.job.limits.paths() {
                return Err(self.run.job.limits.too_many_columns());
            }
        }
        self.check_guess()
    }

    fn accept_part(&mut self, part: &mut Part) -> Result<()> {
        let mut trail = self.trail.take().unwrap_or_else(|| Trail::new(self.parser.setup.start()));
        let (before, had_root) = (trail.extent, trail.first_root().is_some());
        part.line = before.line_ends + 1;
        trail.advance(part, &mut self.totals.outline);
        self.totals.roots.extend(trail.first_root().filter(|_| !had_root));
        let Part { piece, walked, .. } = &*part;
        self.report_flaws(part, before)?;
        // `--dtd` also applies to a document that has no prolog.
        let in_force = trail.first_root().map(|_| &walked.end.dtd);
        let dtds = walked.prologs.iter().map(|(_, dtd)| dtd).chain(in_force);
        self.totals.miss_dtds(dtds.filter_map(|dtd| dtd.missing.as_ref()));
        if let Some(failure) = piece.failure.as_ref().filter(|failure| failure.kind() == ErrorKind::Io) {
            let origin = &piece.file.origin;
            self.totals
                .unfetched
                .entry(origin.source)
                .or_insert_with(|| failure.clone().in_file(&origin.name));
        }
        let limits = self.run.job.limits;
        let size = piece.file.whole.as_ref().map_or(trail.extent.bytes, |whole| whole.bytes.len() as u64);
        if trail.expanded > FREE_INPUT_EXPANSION.max(limits.expansion.saturating_mul(size)) {
            return Err(limits.overexpanded());
        }
        let rows = part.rows.iter().map(|rows| rows.len() as u64).sum::<u64>();
        self.totals.rows += rows;
        self.totals.source_rows[piece.file.origin.source] += rows;
        self.totals.bytes += walked.consumed as u64;
        self.totals.departures.add(&walked.departures);
        if piece.file.whole.as_ref().is_some_and(|whole| whole.mapping.is_some()) {
            self.mapped_bytes += walked.consumed as u64;
        }
        if piece.last || self.limit == Some(self.totals.rows) {
            self.totals.files += 1;
            return verify_mapping(piece);
        }
        piece.file.guide.learn(trail.anchors());
        self.trail = Some(trail);
        if walked.consumed < piece.text.len() {
            let rest = Piece {
                text: piece.text.slice(walked.consumed..),
                offset: piece.offset + walked.consumed as u64,
                ..piece.clone()
            };
            self.carry = Carry { size: rest.text.len(), tried: rest.text.len(), pieces: vec![rest] };
        }
        Ok(())
    }

    /// `cursor` is the text before the part.
    fn report_flaws(&mut self, part: &Part, mut cursor: Extent) -> Result<()> {
        let (text, name, mut at) = (&part.piece.text, &part.piece.file.origin.name, 0);
        for flaw in &part.walked.flaws {
            let start = flaw.dropped.as_ref().map_or(flaw.at, |dropped| dropped.start.min(flaw.at)).max(at);
            (cursor, at) = (cursor.then(Extent::of(&text[at..start])), start);
            let found = flaw.at.max(start);
            let position = cursor.then(Extent::of(&text[start..found])).position(&text[found..]);
            let error = flaw.error.clone().in_file(name);
            let error = if text.is_empty() && cursor.bytes == 0 { error } else { error.at(position) };
            let Some(dropped) = flaw.dropped.clone() else { return Err(error) };
            self.totals.skipped += 1;
            if !self.silent {
                self.run.rejects.write(&error, cursor, &text[dropped])?;
            }
            if let Some(most) =
                self.run.job.options.max_errors.filter(|&most| self.totals.skipped > most && !self.silent)
            {
                return Err(too_many_errors(error, most));
            }
            if self.totals.first_skipped.len() < SKIPPED_SHOWN {
                self.totals.first_skipped.push(error);
            }
        }
        Ok(())
    }
}

pub fn too_many_errors(error: Error, most: u64) -> Error {
    error.advise(format!("more than {most} records were bad; --max-errors sets how many may be"))
}

fn verify_mapping(piece: &Piece) -> Result<()> {
    piece
        .file
        .whole
        .as_ref()
        .and_then(|whole| whole.mapping.as_ref())
        .map_or(Ok(()), |mapping| mapping.verify())
}

impl Carry {
    /// The pieces as one, which is copied only if their file is not whole in memory.
    fn join(mut self) -> Piece {
        let offset = self.pieces[0].offset;
        let text = match &self.pieces[0].file.whole {
            Some(whole) => whole.bytes.slice(offset as usize..offset as usize + self.size),
            None => {
                let mut joined = BytesMut::with_capacity(self.size);
                self.pieces
                    .iter_mut()
                    .for_each(|piece| joined.extend_from_slice(&std::mem::take(&mut piece.text)));
                joined.freeze()
            }
        };
        let end = self.pieces.swap_remove(self.pieces.len() - 1);
        Piece { text, offset, ..end }
    }
}
