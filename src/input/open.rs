//! Opens one file or member, and finds it to be a document or an archive.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;

use super::archive::{self, Archive, Entries};
use super::choice::Verdict;
use super::content::{Content, Reader, Stored, from_fn};
use super::encoding::{Charset, Reading};
use super::format::{Format, is_empty_tar};
use super::head::Head;
use super::pipe::{Keep, Pipe};
use super::relay::read_ahead;
use super::settings::{SMALL, Settings};
use super::transcode::{bytes_to_utf8, stream_to_utf8};
use super::{Body, Document, Mapping, Origin, Text, Verbatim};
use crate::error::{Error, Result};

/// How many archives, or layers of compression, may lie within each other. Some contain themselves.
const DEEPEST_PACKING: usize = 8;

/// A file or member that is to be read.
pub struct Entry {
    pub origin: Origin,
    pub content: Result<Content>,
    pub verdict: Verdict,
    /// How many archives it lies in.
    pub depth: usize,
    /// They replace the run's.
    pub settings: Option<Arc<Settings>>,
}

pub enum Opened {
    Document(Document),
    /// `live`: the members come from a pipe, so waiting for the next one may take for ever.
    Archive {
        entries: Entries,
        live: bool,
    },
}

/// Content without its compression.
pub struct Decompressed {
    pub head: Head,
    format: Format,
    layers: usize,
}

pub fn decompressed(content: &Content, settings: &Arc<Settings>) -> Result<Decompressed> {
    let mut head = Head::new(content.reader()?);
    for layers in 0..=DEEPEST_PACKING {
        match Format::sniff(&mut head) {
            Format::Compressed(codec) => head = Head::new(codec.decode(Box::new(head), settings)?),
            format => return Ok(Decompressed { head, format, layers }),
        }
    }
    Err(packed_too_deep())
}

fn packed_too_deep() -> Error {
    Error::data(format!("the data is packed more than {DEEPEST_PACKING} times over"))
        .advise("unpack it first")
}

impl Entry {
    /// Whether it must wait for its turn to be opened.
    pub fn is_pipe(&self) -> bool {
        matches!(self.content, Ok(Content { stored: Stored::Pipe(_), .. }))
    }

    pub fn open(mut self, settings: &Arc<Settings>) -> Opened {
        let body = match self.try_open(&self.settings.clone().unwrap_or_else(|| settings.clone())) {
            Ok(Found::Archive(entries)) => return Opened::Archive { entries, live: self.is_pipe() },
            Ok(Found::Body(body)) => Ok(body),
            Err(error) => Err(error.in_file(&self.origin.name)),
        };
        Opened::Document(Document { origin: Arc::new(self.origin), body })
    }

    /// `None` unless it is a document that can be read from any offset.
    pub fn verbatim(mut self, settings: &Arc<Settings>) -> Result<Option<Verbatim>> {
        let content = self.content?;
        let mut head = Head::new(content.reader()?);
        if Format::sniff(&mut head) != Format::Text {
            return Ok(None);
        }
        self.origin.reading = detect_encoding(&mut head, settings)?;
        let stored = if self.origin.reading.charset == Charset::Utf8 { content.seekable()? } else { None };
        Ok(stored.map(|stored| Verbatim { origin: self.origin.into(), stored }))
    }

    fn try_open(&mut self, settings: &Arc<Settings>) -> Result<Found> {
        let content = self.content.clone()?;
        let Decompressed { mut head, format, layers } = decompressed(&content, settings)?;
        let format =
            if is_empty_tar(head.seen(), &self.origin.name, layers > 0) { Format::Tar } else { format };
        if format != Format::Text {
            return self
                .open_archive(&content, Decompressed { head, format, layers }, settings)
                .map(Found::Archive);
        }
        if self.origin.name.to_ascii_lowercase().ends_with(".zip") && !self.is_pipe() {
            content.seekable()?.iter().try_for_each(archive::zip::refuse_last_volume)?;
        }
        let reading = detect_encoding(&mut head, settings)?;
        self.origin.reading = reading;
        let untouched = layers == 0 && reading.charset == Charset::Utf8;
        if untouched && let Some(text) = in_place(&content.stored, reading)? {
            return Ok(Found::Body(Body::Whole(text)));
        }
        head.skip(reading.mark);
        if !self.is_pipe() {
            head.look_up_to(SMALL, self.origin.size.map_or(0, |size| size.min(SMALL as u64) as usize));
        }
        let mislabelled = reading.mislabelled;
        if let Some(bytes) = head.whole() {
            let text = Text { bytes: bytes_to_utf8(bytes, reading.charset), mapping: None, mislabelled };
            return Ok(Found::Body(Body::Deferred {
                size_hint: text.bytes.len(),
                load: Box::new(|| Ok(text)),
            }));
        }
        let mut reader = stream_to_utf8(Box::new(head), reading.charset);
        if settings.threads > 1 && (!untouched || matches!(content.stored, Stored::Member(_))) {
            reader = read_ahead(reader, settings.bytes_ahead());
        }
        Ok(Found::Body(Body::Stream { reader: naming_errors(reader, self.origin.name.clone()), mislabelled }))
    }

    fn open_archive(
        &self,
        content: &Content,
        data: Decompressed,
        settings: &Arc<Settings>,
    ) -> Result<Entries> {
        if self.depth == DEEPEST_PACKING {
            return Err(packed_too_deep());
        }
        let origin = Arc::new(self.origin.clone());
        let archive =
            Archive { origin, verdict: self.verdict, depth: self.depth, settings: settings.clone() };
        if data.format == Format::Tar {
            // A DTD may come after the document that needs it.
            if let Stored::Pipe(pipe) = &content.stored {
                pipe.keep_all();
                // The archive around this one waits until its member has been read.
                if self.depth > 0 {
                    pipe.clone().drained()?;
                }
            }
            return Ok(archive::tar::entries(archive, Box::new(data.head), content));
        }
        let in_place = if data.layers == 0 { content.seekable()? } else { None };
        let stored = match in_place {
            Some(stored) => stored,
            None => Pipe::new(Box::new(data.head), Keep::All, settings).drained()?,
        };
        match data.format {
            Format::Zip => archive::zip::entries(archive, stored),
            _ => archive::sevenz::entries(archive, stored),
        }
    }
}

enum Found {
    Body(Body),
    Archive(Entries),
}

fn detect_encoding(head: &mut Head, settings: &Settings) -> Result<Reading> {
    loop {
        let more = head.has_more() && head.seen().len() < SMALL;
        match settings.encodings.detect(head.seen(), more)? {
            Some(reading) => return Ok(reading),
            None => head.look_once(),
        }
    }
}

/// Large UTF-8 text that need not be copied.
fn in_place(stored: &Stored, reading: Reading) -> Result<Option<Text>> {
    let (bytes, mapping): (Bytes, _) = match stored {
        Stored::Bytes(bytes) if bytes.len() > SMALL => (bytes.clone(), None),
        Stored::File(file)
            if file.size > SMALL as u64
                && let Some(mapping) = Mapping::new(file, &file.open()?) =>
        {
            (mapping.bytes(), Some(mapping))
        }
        _ => return Ok(None),
    };
    let bytes = bytes.slice(reading.mark.min(bytes.len())..);
    Ok(Some(Text { bytes, mapping, mislabelled: reading.mislabelled }))
}

/// A decoder's state is unknown after an error, so the error is repeated.
fn naming_errors(mut reader: Reader, name: String) -> Reader {
    let mut failure: Option<Error> = None;
    from_fn(move |buffer| {
        failure.clone().map_or(Ok(()), Err)?;
        Ok(reader.read(buffer).map_err(|error| failure.insert(Error::from(error).in_file(&name)).clone())?)
    })
}
