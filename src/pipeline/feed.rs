//! The feeder: cuts documents into pieces and starts a parse for each, ahead of their verification.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, bounded};

use super::live::{Live, Pause};
use super::outside::Stops;
use super::parser::Parser;
use super::workers::{Pending, Workers};
use crate::error::{Error, Result};
use crate::input::{Body, Catalog, Document, Origin, Text, Verbatim};
use crate::split::{Chunk, Context, File, Guide, Piece};

/// What a file costs beyond its bytes, when small files are gathered into a task.
const FILE_OVERHEAD: usize = 2 << 10;

pub enum Fed {
    Parsing(Pending<Chunk>),
    /// No context could be guessed for it.
    Unparsed(Piece),
}

/// A part of one file, and the context at its start. It ends before a `<`, or where the file does.
#[derive(Clone)]
pub struct Span {
    pub text: Verbatim,
    pub range: Range<u64>,
    pub context: Context,
}

/// Where a pass starts, and how it ends.
#[derive(Clone, Default)]
pub struct Start {
    /// The sources before this one are passed over.
    pub source: usize,
    /// For endless streams: what has arrived is handed over without waiting for more, until this is set.
    pub stop: Option<Arc<AtomicBool>>,
}

impl Parser {
    /// A file as one piece.
    fn whole(&self, (index, origin): Numbered, text: Result<Text>) -> Piece {
        let failure = text.as_ref().err().cloned();
        let (bytes, mislabelled) =
            text.as_ref().map_or((Bytes::new(), false), |text| (text.bytes.clone(), text.mislabelled));
        let file = Arc::new(File { origin, index, whole: text.ok(), mislabelled, guide: Guide::default() });
        Piece { file, text: bytes, offset: 0, context: Some(self.setup.start()), last: true, failure }
    }
}

/// A file, and how many were read before it.
type Numbered = (usize, Arc<Origin>);
type Load = Box<dyn FnOnce() -> Result<Text> + Send>;

struct Feeder {
    parser: Arc<Parser>,
    workers: Workers,
    chunk_size: usize,
    /// Where files are read from.
    first_offset: u64,
    /// `None` says that the input has ended, and not the thread alone.
    sender: Sender<Option<Fed>>,
    /// Small files that wait to fill a task, and their size.
    small: (Vec<(Numbered, Load)>, usize),
    stops: Stops,
    stop: Option<Arc<AtomicBool>>,
}

/// The feeder's thread is not joined, since it may be waiting on a pipe. It ends when the receiver is dropped.
pub fn start(
    catalog: Arc<Catalog>,
    parser: Arc<Parser>,
    workers: Workers,
    chunk_size: usize,
    stops: Stops,
    span: Option<Span>,
    Start { source, stop }: Start,
) -> Result<Receiver<Option<Fed>>> {
    let (sender, receiver) = bounded(3 * workers.count());
    let first_offset = span.as_ref().map_or(0, |span| span.range.start);
    let mut feeder =
        Feeder { parser, workers, chunk_size, first_offset, sender, small: Default::default(), stops, stop };
    std::thread::Builder::new().name("feeder".into()).spawn(move || {
        match span {
            Some(span) => feeder.span(span),
            None => catalog
                .documents_from(source)
                .enumerate()
                .try_for_each(|(index, document)| feeder.document(index, document)),
        }?;
        feeder.flush()?;
        feeder.sender.send(None).ok()
    })?;
    Ok(receiver)
}

/// Each method gives `None` once nobody listens any more.
impl Feeder {
    fn document(&mut self, index: usize, Document { origin, body }: Document) -> Option<()> {
        let origin = (index, origin);
        let (size, load): (usize, Load) = match body {
            Err(error) => (0, Box::new(|| Err(error))),
            Ok(Body::Deferred { size_hint, load }) if size_hint <= self.chunk_size => (size_hint, load),
            Ok(Body::Deferred { load, .. }) => {
                return self.flush().and_then(|()| self.whole(self.parser.whole(origin, load())));
            }
            Ok(Body::Whole(text)) => {
                return self.flush().and_then(|()| self.whole(self.parser.whole(origin, Ok(text))));
            }
            Ok(Body::Stream { reader, mislabelled }) => {
                self.flush()?;
                return self.stream(
                    Arc::new(File {
                        origin: origin.1,
                        index,
                        whole: None,
                        mislabelled,
                        guide: Guide::default(),
                    }),
                    reader,
                );
            }
        };
        self.small.0.push((origin, load));
        self.small.1 += size + FILE_OVERHEAD;
        if self.small.1 >= self.chunk_size { self.flush() } else { Some(()) }
    }

    fn flush(&mut self) -> Option<()> {
        let ((files, _), parser) = (std::mem::take(&mut self.small), self.parser.clone());
        if files.is_empty() {
            return Some(());
        }
        let parse = move || {
            let pieces: Vec<_> =
                files.into_iter().map(|(origin, load)| parser.whole(origin, load())).collect();
            parser.parse(&pieces, usize::MAX)
        };
        self.sender.send(Some(Fed::Parsing(self.workers.start(parse)))).ok()
    }

    fn send(&self, piece: Piece) -> Option<()> {
        let parser = self.parser.clone();
        let fed = match piece.context {
            Some(_) => Fed::Parsing(self.workers.start(move || parser.parse(&[piece], usize::MAX))),
            None => Fed::Unparsed(piece),
        };
        self.sender.send(Some(fed)).ok()
    }

    /// Sends the first piece of `rest`, and leaves what follows it. `false` if that is too short to cut.
    fn cut(&self, rest: &mut Piece) -> Option<bool> {
        if let Some(stops) = self.stops.get(rest.file.index) {
            let next = stops.get(stops.partition_point(|(offset, _)| *offset <= rest.offset));
            let Some((offset, context)) =
                next.filter(|(offset, _)| offset - rest.offset < rest.text.len() as u64)
            else {
                return Some(false);
            };
            return self.split(rest, (offset - rest.offset) as usize, Some(context.clone())).map(|()| true);
        }
        if rest.offset == self.first_offset && rest.text.len() > self.chunk_size {
            self.parser.probe(rest, self.chunk_size);
        }
        let Some((at, context)) = rest.file.guide.cut(&rest.text, self.chunk_size) else {
            return Some(false);
        };
        self.split(rest, at, context).map(|()| true)
    }

    fn split(&self, rest: &mut Piece, at: usize, next: Option<Context>) -> Option<()> {
        let (text, context) = (rest.text.split_to(at), std::mem::replace(&mut rest.context, next));
        rest.offset += at as u64;
        self.send(Piece {
            file: rest.file.clone(),
            text,
            offset: rest.offset - at as u64,
            context,
            last: false,
            failure: None,
        })
    }

    fn whole(&self, mut rest: Piece) -> Option<()> {
        while self.cut(&mut rest)? {}
        self.send(rest)
    }

    fn span(&self, Span { text, range, context }: Span) -> Option<()> {
        self.read_on(Piece::within(&text, range.start, context), range.end == text.size(), text.read(range))
    }

    fn stream(&self, file: Arc<File>, reader: Box<dyn Read + Send>) -> Option<()> {
        let context = Some(self.parser.setup.start());
        let rest = Piece { file, text: Bytes::new(), offset: 0, context, last: false, failure: None };
        match &self.stop {
            Some(stop) => self.follow(rest, Live::start(reader, stop.clone()).ok()?),
            None => self.read_on(rest, true, reader),
        }
    }

    /// Sends a piece at every tick, even an empty one, so that the pass can keep time.
    fn follow(&self, mut rest: Piece, live: Live) -> Option<()> {
        loop {
            let mut buffer = rest.text.to_vec();
            let pause = live.read(&mut buffer, rest.text.len() + self.chunk_size + self.chunk_size / 16);
            rest.text = buffer.into();
            let Some(pause) = pause
                .map_err(|error| rest.failure = Some(error.into()))
                .ok()
                .filter(|pause| *pause != Pause::Ended)
            else {
                return self.whole(Piece { last: true, ..rest });
            };
            while self.cut(&mut rest)? {}
            if pause != Pause::Full || rest.text.len() > 16 * self.chunk_size {
                // No `<` need follow the last record that is whole. Text without any `>` can only be refused.
                let endless = rest.text.len() > self.parser.setup.shred.limits.search_size;
                let end = memchr::memrchr(b'>', &rest.text)
                    .map_or(if endless { rest.text.len() } else { 0 }, |at| at + 1);
                self.split(&mut rest, end, None)?;
            }
            if pause == Pause::Stopped {
                return Some(());
            }
        }
    }

    fn read_on(&self, mut rest: Piece, ends_file: bool, mut reader: Box<dyn Read + Send>) -> Option<()> {
        loop {
            // What follows a cut is copied, so little more than a chunk is read at a time.
            let wanted = (self.chunk_size + self.chunk_size / 16 + 16).max(2 * rest.text.len());
            let mut buffer = Vec::with_capacity(wanted);
            buffer.extend_from_slice(&rest.text);
            let read: io::Result<_> =
                reader.by_ref().take((wanted - buffer.len()) as u64).read_to_end(&mut buffer);
            let ended = buffer.len() < wanted;
            (rest.text, rest.failure) = (buffer.into(), read.err().map(Error::from));
            if ended {
                rest.last = ends_file || rest.failure.is_some();
                return self.whole(rest);
            }
            while self.cut(&mut rest)? {}
            // Without any `<`, this can only be refused.
            if rest.text.len() > self.parser.setup.shred.limits.search_size.max(16 * self.chunk_size) {
                let all = rest.text.len();
                self.split(&mut rest, all, None)?;
            }
        }
    }
}
