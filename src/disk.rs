//! A file that is written once, from start to end, by threads of its own.
//!
//! On Linux all but the last block goes straight to the disk. Filling the page cache takes more CPU time than
//! parsing does, and pushes out what others need.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use bytes::Bytes;
use crossbeam_channel::{Receiver, Sender, bounded};

use crate::threads::{join, lock};

const BLOCK: usize = 4 << 20;
/// Direct writes need buffers and offsets that are multiples of this.
const ALIGNMENT: usize = 4096;
const SYNC_EVERY: u64 = 32 << 20;
/// One gathers a block while another waits for the disk.
const SCRIBES: usize = 2;
/// So many blocks may wait, as they do during a sync.
const BACKLOG: usize = 6;

pub struct Appender {
    disk: Arc<Disk>,
    filling: Block,
    scribes: Option<Scribes>,
    /// A block was lost.
    failure: Option<Arc<io::Error>>,
}

struct Disk(Mutex<File>);

struct Scribes {
    blocks: Sender<Block>,
    threads: Vec<JoinHandle<io::Result<()>>>,
}

/// Up to `BLOCK` bytes.
#[derive(Default)]
struct Block {
    offset: u64,
    pieces: Vec<Bytes>,
    size: usize,
}

impl Disk {
    fn at(&self, offset: u64, direct: bool) -> io::Result<MutexGuard<'_, File>> {
        let mut file = lock(&self.0);
        bypass_cache(&file, direct);
        file.seek(SeekFrom::Start(offset)).map(|_| file)
    }

    fn write(&self, block: &Block, buffer: &mut Vec<u8>) -> io::Result<()> {
        buffer.clear();
        buffer.reserve_exact(block.size + ALIGNMENT);
        let start = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        buffer.resize(start, 0);
        block.pieces.iter().for_each(|piece| buffer.extend_from_slice(piece));
        let write = |direct: bool| self.at(block.offset, direct)?.write_all(&buffer[start..]);
        match write(block.size == BLOCK) {
            // Some file systems refuse direct writes only when one is tried, or cut short.
            Err(error) if error.kind() == ErrorKind::InvalidInput => write(false),
            result => result,
        }
    }

    /// Writes blocks until no more come. The more is synced on the way, the less is left for the end.
    fn write_all(&self, waiting: &Receiver<Block>) -> io::Result<()> {
        let mut buffer = Vec::new();
        for block in waiting {
            self.write(&block, &mut buffer)?;
            if waiting.is_empty() || block.offset.is_multiple_of(SYNC_EVERY) {
                self.at(0, false)?.sync_data()?;
            }
        }
        Ok(())
    }
}

impl Appender {
    pub fn new(file: File) -> Self {
        Self { disk: Disk(file.into()).into(), filling: Block::default(), scribes: None, failure: None }
    }

    pub fn append(&mut self, mut bytes: Bytes) -> io::Result<()> {
        while !bytes.is_empty() {
            let piece = bytes.split_to(bytes.len().min(BLOCK - self.filling.size));
            self.filling.size += piece.len();
            self.filling.pieces.push(piece);
            if self.filling.size == BLOCK {
                self.hand_over()?;
            }
        }
        Ok(())
    }

    /// Returns once the file has all that was appended.
    pub fn finish(mut self) -> io::Result<()> {
        self.wait()?;
        self.disk.write(&self.filling, &mut Vec::new())
    }

    fn wait(&mut self) -> io::Result<()> {
        if let Some(Scribes { blocks, threads }) = self.scribes.take() {
            drop(blocks);
            for thread in threads {
                let result = join(thread);
                self.failure = self.failure.take().or(result.err().map(Arc::new));
            }
        }
        self.failure.clone().map_or(Ok(()), |failure| Err(io::Error::new(failure.kind(), failure)))
    }

    fn hand_over(&mut self) -> io::Result<()> {
        let next = Block { offset: self.filling.offset + BLOCK as u64, ..Block::default() };
        let full = std::mem::replace(&mut self.filling, next);
        if self.scribes.is_none() {
            self.wait()?;
            self.scribes = Some(Scribes::start(&self.disk)?);
        }
        // A scribe ends early only if it has failed.
        let is_taken = self.scribes.as_ref().is_some_and(|Scribes { blocks, threads }| {
            !threads.iter().any(JoinHandle::is_finished) && blocks.send(full).is_ok()
        });
        if is_taken { Ok(()) } else { self.wait() }
    }
}

impl Scribes {
    fn start(disk: &Arc<Disk>) -> io::Result<Self> {
        let (blocks, waiting) = bounded(BACKLOG);
        let start = |_| {
            let (disk, waiting) = (disk.clone(), waiting.clone());
            std::thread::Builder::new().name("disk".into()).spawn(move || disk.write_all(&waiting))
        };
        Ok(Self { blocks, threads: (0..SCRIBES).map(start).collect::<io::Result<_>>()? })
    }
}

impl Drop for Appender {
    /// The file is closed after this, so that it can be removed on any system.
    fn drop(&mut self) {
        _ = self.wait();
    }
}

/// Does nothing where the file system has no direct writes.
#[cfg(target_os = "linux")]
fn bypass_cache(file: &File, bypass: bool) {
    use rustix::fs::{OFlags, fcntl_setfl};
    _ = fcntl_setfl(file, if bypass { OFlags::DIRECT } else { OFlags::empty() });
}

#[cfg(not(target_os = "linux"))]
fn bypass_cache(_: &File, _: bool) {}
