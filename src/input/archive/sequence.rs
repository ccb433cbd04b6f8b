//! Archives that can only be unpacked front to back, which a thread of their own does.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use crossbeam_channel::{Sender, bounded};

use super::{Archive, Entries, Member};
use crate::error::Result;
use crate::input::choice::has_ending;
use crate::input::content::Stored;
use crate::input::dtds::{LARGEST_DTD, Neighbours, read_dtd};
use crate::input::format::damaged;
use crate::input::open::Entry;
use crate::input::pipe::{Keep, Pipe};
use crate::input::relay::relay;
use crate::input::settings::SMALL;

/// Such members are collected in one search, since each search unpacks the archive again.
const DTD_ENDINGS: &[&str] = &["dtd", "ent", "mod", "pen", "inc"];

/// Is shown the members in order.
pub type Visit<'a> = dyn FnMut(&Member, &mut dyn Read) -> Result<Visited> + 'a;

#[derive(Clone, Copy, PartialEq)]
pub enum Visited {
    WantsMore,
    HasEnough,
    /// It could not read the member, and has passed that on.
    MetDamage,
}

impl Visited {
    fn wanting(more: bool) -> Self {
        if more { Self::WantsMore } else { Self::HasEnough }
    }
}

pub trait Sequence: Send + Sync + 'static {
    const FORMAT: &'static str;
    /// A walk unpacks only what its wanted members need.
    const INDEXED: bool;

    /// Visits at least the members that are `wanted`. Only the `first` walk counts as progress.
    fn walk(&self, first: bool, wanted: &dyn Fn(&Member) -> bool, visit: &mut Visit) -> Result<()>;
}

pub fn entries<S: Sequence>(archive: Archive, sequence: S) -> Entries {
    let sequence = Arc::new(sequence);
    let dtds = search_for_dtds(&archive, sequence.clone());
    let (sender, receiver) = bounded(if archive.settings.files_ahead() > 1 { 32 } else { 1 });
    let interest = Arc::new(());
    let watched = Arc::downgrade(&interest);
    let worker = std::thread::spawn(move || {
        let abandoned = || watched.strong_count() == 0;
        let unpacker = Unpacker { archive, dtds, sender, format: S::FORMAT, abandoned: &abandoned };
        let wanted = |member: &Member| unpacker.archive.choose(member).is_some();
        // Hashes, since there may be millions of paths.
        let (hasher, mut seen) = (std::hash::RandomState::new(), foldhash::HashSet::default());
        let walked = sequence.walk(true, &wanted, &mut |member, reader| {
            if member.regular && !seen.insert(hasher.hash_one(&member.path)) {
                let Unpacker { archive, .. } = &unpacker;
                if wanted(member) {
                    archive.note_repeat(member);
                } else if has_ending(&member.path, DTD_ENDINGS) {
                    let name = archive.name_of(member);
                    archive.settings.pass_over(format!("{name} (a later copy; the first applies)"));
                }
            }
            unpacker.visit(member, reader)
        });
        if let Err(error) = walked {
            let _ = unpacker.sender.send(unpacker.archive.failure(error));
        }
    });
    let mut worker = Some(worker);
    Box::new(std::iter::from_fn(move || {
        let _interest = &interest;
        // A panic must not pass for the end of the archive.
        receiver.recv().map_err(|_| worker.take().map(|w| w.join().map_err(std::panic::resume_unwind))).ok()
    }))
}

struct Unpacker<'a> {
    archive: Archive,
    dtds: Arc<Neighbours>,
    sender: Sender<Entry>,
    format: &'static str,
    abandoned: &'a dyn Fn() -> bool,
}

impl Unpacker<'_> {
    fn visit(&self, member: &Member, reader: &mut dyn Read) -> Result<Visited> {
        let mut reader = Explained(reader, self.format);
        if let Some(verdict) = self.archive.choose(member) {
            let settings = &self.archive.settings;
            let send = |stored| {
                self.sender.send(self.archive.entry(member, verdict, Ok(stored), &self.dtds)).is_ok()
            };
            let mut start = Vec::new();
            let mut failure = None;
            if member.size <= SMALL as u64 {
                start.reserve_exact(member.size as usize);
                match reader.read_to_end(&mut start) {
                    Ok(_) => return Ok(Visited::wanting(send(Stored::Bytes(start.into())))),
                    Err(error) => failure = Some(error),
                }
            }
            let (feed, stream) = relay(settings.bytes_ahead());
            let sent = send(Stored::Pipe(Pipe::new(stream, Keep::Start, settings)));
            let rest: &mut dyn Read = if failure.is_some() { &mut Failing(failure) } else { &mut reader };
            if !sent {
                return Ok(Visited::HasEnough);
            } else if !feed.pump(&mut start.chain(rest)) {
                return Ok(Visited::MetDamage);
            }
        }
        while !(self.abandoned)() {
            if io::copy(&mut (&mut reader).take(SMALL as u64), &mut io::sink())? == 0 {
                return Ok(Visited::WantsMore);
            }
        }
        Ok(Visited::HasEnough)
    }
}

struct Explained<'a>(&'a mut dyn Read, &'static str);

impl Read for Explained<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.0.read(buffer).map_err(|error| damaged(self.1, error))?)
    }
}

pub struct Failing(pub Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

fn search_for_dtds(archive: &Archive, sequence: Arc<impl Sequence>) -> Arc<Neighbours> {
    let mut search = Search { sequence, found: HashMap::new(), links: HashMap::new(), searched_all: false };
    Neighbours::new(archive.settings.encodings, move |path| match search.find(path)? {
        None if let Some(target) = search.links.get(path).cloned() => search.find(&target),
        found => Ok(found),
    })
}

struct Search<S> {
    sequence: Arc<S>,
    found: HashMap<String, Result<Bytes>>,
    /// The targets of hard links.
    links: HashMap<String, String>,
    /// Every member with one of [`DTD_ENDINGS`] has been collected.
    searched_all: bool,
}

impl<S: Sequence> Search<S> {
    fn find(&mut self, path: &str) -> Result<Option<Bytes>> {
        let is_usual = |path: &str| has_ending(path, DTD_ENDINGS);
        if !(self.knows(path) || self.searched_all && is_usual(path)) {
            match self.collect(path, &|other| other == path || is_usual(other)) {
                // It may be another member that cannot be unpacked.
                Err(_) if S::INDEXED && !self.knows(path) => {
                    _ = self.collect(path, &|other| other == path)?
                }
                // A tar's damage is reported when the documents reach it, so that those before can be kept.
                collected => self.searched_all |= collected.unwrap_or(true) && !self.knows(path),
            }
        }
        self.found.get(path).cloned().transpose()
    }

    fn knows(&self, path: &str) -> bool {
        self.found.contains_key(path) || self.links.contains_key(path)
    }

    /// Keeps the `wanted` members up to the one at `path`. False if there was no room for some.
    fn collect(&mut self, path: &str, wanted: &dyn Fn(&str) -> bool) -> Result<bool> {
        let (mut room, mut all) = (LARGEST_DTD, true);
        let wanted = |member: &Member| (member.regular || member.target.is_some()) && wanted(&member.path);
        self.sequence.clone().walk(false, &wanted, &mut |member, reader| {
            let sought = member.path == path;
            if !wanted(member) || self.knows(&member.path) {
                return Ok(Visited::WantsMore);
            } else if let Some(target) = &member.target {
                self.links.insert(member.path.clone(), target.clone());
            } else if sought || member.size <= room {
                room = room.saturating_sub(member.size);
                let text = read_dtd(Explained(reader, S::FORMAT));
                self.found.insert(member.path.clone(), text.clone());
                text?;
            } else {
                all = false;
            }
            Ok(Visited::wanting(!sought))
        })?;
        Ok(all)
    }
}
