//! The growing columns of a chunk: one for each path below the record.
#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use arrow_array::{Array, StringArray};
use arrow_buffer::{OffsetBuffer, ScalarBuffer};
use foldhash::HashMap;

use super::{DEEPEST_FIELD, Nested, Node, Sighting};
use crate::limits::Limits;
use crate::scan::Scanner;
use crate::table::each_of;
use crate::xml::name::Key;

/// The path of the records themselves.
pub const ROOT: u32 = 0;

/// What the hot loop touches comes first.
#[derive(Default)]
#[repr(C, align(256))]
pub struct Path {
    pub bytes: Vec<u8>,
    /// An element is listed once it has ended, so the length is the index of the one that is open.
    ended: Vec<Occurrence>,
    /// Where the start tag of the last occurrence is.
    pub start: u32,
    /// Its text may be more than white space.
    pub wordy: bool,
    pub nested: Vec<Nested>,
    /// One for each occurrence, if its name is sought.
    pub sightings: Vec<Sighting>,
    /// A comment or a processing instruction has stood in it.
    pub interrupted: bool,
    pub key: Key,
    pub parent: u32,
    depth: usize,
    /// Its content is checked, and then thrown away.
    discarded: bool,
    /// The children that have occurrences, in order of their first.
    pub used: Vec<u32>,
    /// The spelling and the rank of the first occurrence.
    pub first: (u32, u32),
    /// The last that was added for it.
    pub last_spelling: Option<u32>,
    /// The size of `bytes` in the last chunk that had any.
    usual_size: usize,
}

#[derive(Clone, Copy)]
struct Occurrence {
    owner: u32,
    /// Where its text ends.
    end: u32,
}

/// The paths, borrowed so that the hot loop can keep them in registers.
pub struct Columns<'p> {
    all: &'p mut [Path],
    ranked: &'p mut u32,
}

pub struct Paths {
    pub all: Vec<Path>,
    children: HashMap<(u32, Key), u32>,
    /// By parent and local name, how many of those are elements.
    namesakes: HashMap<(u32, Arc<str>), u32>,
    ranked: u32,
    limits: Limits,
    /// If set, only what is on or below these paths is kept.
    pub wanted: Option<Arc<[Vec<Key>]>>,
}

impl Paths {
    pub fn new(limits: Limits) -> Self {
        Self {
            all: vec![Path::default()],
            children: HashMap::default(),
            namesakes: HashMap::default(),
            ranked: 0,
            limits,
            wanted: None,
        }
    }

    pub fn is_full(&self) -> bool {
        self.all.len() > self.limits.paths()
    }

    pub fn child(&mut self, parent: u32, key: Key, discarded: bool) -> u32 {
        *self.children.entry((parent, key)).or_insert_with_key(|(_, key)| {
            let above = &self.all[parent as usize];
            let depth = above.depth + usize::from(!key.attribute);
            let is_kept = self.wanted.as_ref().map_or(depth <= DEEPEST_FIELD, |wanted| {
                !above.discarded
                    && wanted.iter().any(|path| {
                        depth <= path.len() + DEEPEST_FIELD && is_along(path, &self.all, parent, key)
                    })
            });
            *self.namesakes.entry((parent, key.local.clone())).or_default() += u32::from(!key.attribute);
            let discarded = discarded || above.discarded || !is_kept;
            self.all.push(Path { key: key.clone(), parent, depth, discarded, ..Path::default() });
            self.all.len() as u32 - 1
        })
    }

    /// Whether its parent has ever had a child with its local name in another namespace.
    pub fn has_namesakes(&self, path: &Path) -> bool {
        self.namesakes.get(&(path.parent, path.key.local.clone())).is_some_and(|&count| count > 1)
    }

    #[inline(always)]
    pub fn columns(&mut self) -> Columns<'_> {
        Columns { all: &mut self.all, ranked: &mut self.ranked }
    }

    /// Starts an occurrence; its text is then appended to `bytes`, and ended by [`Path::close`].
    pub fn open(&mut self, id: u32, spelling: u32) -> &mut Path {
        if self.all[id as usize].count() == 0 {
            self.columns().first_use(id, spelling);
        }
        &mut self.all[id as usize]
    }

    /// Adds an occurrence that has nothing but `text`.
    pub fn push(&mut self, id: u32, spelling: u32, owner: u32, text: &[u8]) {
        let path = self.open(id, spelling);
        path.bytes.extend_from_slice(text);
        path.close(owner);
    }

    /// Ends the open occurrence of `id`, which is spelled `spelling` if it is an attribute, and all around it.
    pub fn close_up_from(&mut self, mut id: u32, spelling: u32) {
        if self.all[id as usize].key.attribute {
            self.open(id, spelling);
        }
        loop {
            let parent = self.all[id as usize].parent;
            let owner = self.all[parent as usize].count();
            self.all[id as usize].close(owner);
            if std::mem::replace(&mut id, parent) == ROOT {
                return;
            }
        }
    }

    pub fn last_attribute(&self, local: &str) -> Option<&[u8]> {
        let root = &self.all[ROOT as usize];
        let mut below = root.used.iter().map(|&id| &self.all[id as usize]);
        let path = below.find(|path| path.key.is_plain_attribute(local))?;
        (path.last_owner() == root.last_owner()).then(|| path.text(path.ended.len() - 1))
    }

    /// Forgets all rows but the first `rows`.
    pub fn truncate(&mut self, rows: usize) {
        self.truncate_path(ROOT, rows);
    }

    fn truncate_path(&mut self, id: u32, count: usize) {
        // Little is forgotten as a rule, so the search starts from the end.
        fn kept<T>(items: &[T], count: usize, index: impl Fn(&T) -> u32) -> usize {
            let last = items.iter().rposition(|item| count == 0 || (index(item) as usize) < count);
            last.filter(|_| count > 0).map_or(0, |last| last + 1)
        }
        let mut pending = smallvec::SmallVec::<[_; 32]>::from_slice(&[(id, count)]);
        while let Some((id, count)) = pending.pop() {
            let path = &mut self.all[id as usize];
            if count >= path.ended.len() {
                continue;
            }
            path.bytes.truncate(path.text_start(count));
            path.ended.truncate(count);
            path.sightings.truncate(count);
            path.nested.truncate(kept(&path.nested, count, |nested| nested.occurrence));
            let mut used = std::mem::take(&mut path.used);
            used.retain(|&child| {
                let kept = kept(&self.all[child as usize].ended, count, |ended| ended.owner);
                pending.push((child, kept));
                kept > 0
            });
            self.all[id as usize].used = used;
        }
    }

    /// Takes the columns, and reads their values while they are in the cache.
    pub fn finish(&mut self, prefix_of: &dyn Fn(u32) -> Option<Arc<str>>) -> Node {
        self.ranked = 0;
        self.take(ROOT, prefix_of)
    }

    fn take(&mut self, id: u32, prefix_of: &dyn Fn(u32) -> Option<Arc<str>>) -> Node {
        let (mut children, mut nils) = (Vec::new(), Vec::new());
        for child in std::mem::take(&mut self.all[id as usize].used) {
            let path = &self.all[child as usize];
            if !path.discarded {
                children.push(self.take(child, prefix_of));
                continue;
            }
            if path.key.is_nil() {
                let set = path
                    .ended
                    .iter()
                    .enumerate()
                    .filter(|(at, _)| matches!(path.text(*at).trim_ascii(), b"true" | b"1"));
                nils.extend(set.map(|(_, ended)| ended.owner));
            }
            self.truncate_path(child, 0);
        }
        let path = &mut self.all[id as usize];
        // One huge record must not size the buffers of the chunks after it.
        path.usual_size = path.bytes.len().min(4 << 20);
        path.sightings.clear();
        let (owners, text) = path.take_occurrences();
        Node {
            key: path.key.clone(),
            prefix: path.key.namespace.as_ref().and_then(|_| prefix_of(path.first.0)),
            rank: path.first.1,
            nested: harvest(&mut path.nested),
            nils,
            children,
            ..Node::with_text(owners, text)
        }
    }
}

/// Whether the child `key` of `parent` is on or below `path`, by its names alone.
fn is_along(path: &[Key], all: &[Path], parent: u32, key: &Key) -> bool {
    let lineage =
        std::iter::successors(Some(parent), |&id| Some(all[id as usize].parent)).take_while(|&id| id != ROOT);
    let keys: Vec<_> = std::iter::once(key).chain(lineage.map(|id| &all[id as usize].key)).collect();
    keys.iter()
        .rev()
        .zip(path)
        .all(|(own, wanted)| own.attribute == wanted.attribute && own.local == wanted.local)
}

impl Columns<'_> {
    /// # Safety
    /// `id` must be a path's.
    #[inline(always)]
    pub unsafe fn get(&mut self, id: u32) -> &mut Path {
        // SAFETY: the caller vouches for it.
        unsafe { self.all.get_unchecked_mut(id as usize) }
    }

    /// Notes the first occurrence of `id` in the chunk, before it ends.
    #[inline(always)]
    pub fn first_use(&mut self, id: u32, spelling: u32) {
        first_use(self.all, self.ranked, id, spelling);
    }
}

#[cold]
fn first_use(all: &mut [Path], ranked: &mut u32, id: u32, spelling: u32) {
    *ranked = ranked.wrapping_add(1);
    let path = &mut all[id as usize];
    path.bytes.reserve_exact(path.usual_size + path.usual_size / 8);
    path.first = (spelling, *ranked);
    if id != ROOT {
        all[path.parent as usize].used.push(id);
    }
}

impl Path {
    /// How many occurrences have ended.
    #[inline(always)]
    pub fn count(&self) -> u32 {
        self.ended.len() as u32
    }

    #[inline(always)]
    pub fn last_owner(&self) -> Option<u32> {
        self.ended.last().map(|ended| ended.owner)
    }

    #[inline(always)]
    pub fn owner(&self, occurrence: u32) -> Option<u32> {
        self.ended.get(occurrence as usize).map(|ended| ended.owner)
    }

    #[inline(always)]
    pub fn owned_by(&self, owners: &Range<u32>, hint: u32) -> Range<u32> {
        let is_before = |occurrence: u32, owner: u32| self.owner(occurrence).is_some_and(|own| own < owner);
        let is_right = (hint == 0 || is_before(hint - 1, owners.start)) && !is_before(hint, owners.start);
        let first = if is_right { hint } else { self.first_owned(owners.start, hint) };
        let mut end = first;
        while is_before(end, owners.end) {
            end += 1;
        }
        first..end
    }

    /// The first occurrence whose owner is `owner` or a later one. It is often soon after `hint`.
    pub fn first_owned(&self, owner: u32, hint: u32) -> u32 {
        let soon = self.ended.get(hint as usize..).unwrap_or_default().iter().take(16);
        let near = soon.map(|ended| ended.owner).position(|own| own >= owner).filter(|&passed| passed > 0);
        near.map_or_else(
            || self.ended.partition_point(|ended| ended.owner < owner) as u32,
            |passed| hint + passed as u32,
        )
    }

    pub fn repeats(&self) -> bool {
        self.ended.array_windows().any(|[a, b]| a.owner == b.owner)
    }

    #[inline(always)]
    pub fn close(&mut self, owner: u32) {
        self.ended.push(Occurrence { owner, end: self.bytes.len() as u32 });
    }

    /// Forgets the open occurrence's text if it is all white space.
    #[inline(always)]
    pub fn drop_blank_text<S: Scanner>(&mut self, scanner: S) {
        let start = self.text_start(self.ended.len());
        if !self.wordy || scanner.skip_space(&self.bytes, start) == self.bytes.len() {
            self.bytes.truncate(start);
        }
    }

    #[inline(always)]
    fn text_start(&self, occurrence: usize) -> usize {
        self.ended.get(occurrence.wrapping_sub(1)).map_or(0, |before| before.end as usize)
    }

    pub fn text(&self, occurrence: usize) -> &[u8] {
        &self.bytes[self.text_start(occurrence)..self.ended[occurrence].end as usize]
    }

    /// Empties it, and gives each occurrence's owner and text.
    fn take_occurrences(&mut self) -> (ScalarBuffer<u32>, StringArray) {
        let (ended, bytes) = (&mut self.ended, harvest(&mut self.bytes));
        let strays = ended.iter().zip(0..).fold(0, |strays, (ended, index)| strays | (ended.owner ^ index));
        let owners = match strays {
            0 => each_of(ended.len()),
            _ => ended.iter().map(|ended| ended.owner).collect(),
        };
        let offsets = match bytes.len() {
            0 => zeros(ended.len() + 1),
            _ => [0].into_iter().chain(ended.iter().map(|ended| ended.end as i32)).collect::<Vec<_>>().into(),
        };
        ended.clear();
        ended.shrink_to(1 << 20);
        (owners, strings(offsets, bytes))
    }
}

/// The offsets of occurrences without text, which is most structs.
fn zeros(count: usize) -> ScalarBuffer<i32> {
    static SHARED: LazyLock<ScalarBuffer<i32>> = LazyLock::new(|| vec![0; 1 << 17].into());
    if count <= SHARED.len() { SHARED.slice(0, count) } else { vec![0; count].into() }
}

/// Empties `buffer`. A small one is copied and kept, since appending to hundreds of buffers is slow
/// unless they are in the cache.
fn harvest<T: Copy>(buffer: &mut Vec<T>) -> Vec<T> {
    if buffer.capacity() * size_of::<T>() > 256 << 10 {
        return std::mem::take(buffer);
    }
    let copy = buffer.clone();
    buffer.clear();
    copy
}

fn strings(offsets: ScalarBuffer<i32>, bytes: Vec<u8>) -> StringArray {
    assert!(i32::try_from(bytes.len()).is_ok(), "a chunk is smaller than 2 GiB");
    // SAFETY: each offset was the length of `bytes` when it was pushed, so they rise and stay within it.
    // Rows are kept only from text that was validated as UTF-8, which is cut only beside ASCII bytes.
    let strings =
        unsafe { StringArray::new_unchecked(OffsetBuffer::new_unchecked(offsets), bytes.into(), None) };
    debug_assert!(strings.to_data().validate_full().is_ok());
    strings
}
