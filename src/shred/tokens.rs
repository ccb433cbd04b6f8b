//! Markup that has been met before. Each token knows what it does and which tokens have followed it,
//! so most markup costs one vector compare.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::paths::ROOT;
use super::spellings::Spellings;
use crate::scan::Literal;

/// An end tag, or a start tag's share between two of its values, such as `<row id="`, `" name="` or `"/>`.
#[repr(C, align(64))]
pub struct Token {
    pub literal: Literal,
    /// The tokens that have followed it, up to the first zero.
    pub next: [u32; 4],
    /// The path of the element whose tag it is part of.
    pub element: u32,
    /// The path whose text follows it.
    pub column: u32,
    pub data: Data,
    /// It starts the element.
    pub opens: bool,
    pub closing: Closing,
    pub sought: bool,
    pub place: Place,
    /// The element's spelling, and that of the attribute whose value follows.
    pub spelled: u32,
    pub attribute: u32,
}

/// The most that has stood between a token and the next.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Data {
    Nothing,
    Space,
    Text,
    /// Up to this quote.
    Value(u8),
}

/// How a token ends its element.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Closing {
    No,
    Childless,
    WithChildren,
}

/// Where the text after a token stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    BetweenRecords,
    InTag,
    BeforeChildren,
    AfterChild,
}

/// A place that no markup leads to.
#[derive(Clone, Copy)]
pub enum Mark {
    /// Before a first record that may declare no namespace.
    BeforePlain,
    /// Before a first record whose start tag the caller has read.
    BeforeVouched,
    /// Before the `>` or `/>` of a start tag.
    AfterAttributes,
}

/// What markup was found to mean.
#[derive(Clone, Copy)]
pub struct Meaning {
    pub element: u32,
    pub closing: Closing,
    /// The spelling of the attribute whose opening quote it ends with.
    pub attribute: Option<u32>,
}

pub struct Tokens {
    pub all: Vec<Token>,
    /// By spelling, closing and literal.
    index: HashTable<u32>,
    hasher: RandomState,
    /// For each spelling, its token for each [`Mark`].
    marks: Vec<[u32; 3]>,
    /// The tokens that have followers.
    linked: Vec<u32>,
    /// The most ancestors within its record that the element of a linked token has.
    deepest: usize,
}

impl Token {
    fn new(literal: &[u8], meaning: Meaning, spellings: &Spellings) -> Self {
        let spelling = &spellings.all[meaning.element as usize];
        let path_of = |id: u32| spellings.all[id as usize].path;
        let (place, column, data) = match (meaning.attribute, meaning.closing) {
            (Some(id), _) => (Place::InTag, path_of(id), Data::Value(literal[literal.len() - 1])),
            (None, Closing::No) => (Place::BeforeChildren, spelling.path, Data::Nothing),
            _ if spelling.path == ROOT => (Place::BetweenRecords, ROOT, Data::Nothing),
            _ => (Place::AfterChild, path_of(spelling.parent), Data::Nothing),
        };
        Self {
            literal: Literal::new(literal),
            next: [0; 4],
            element: spelling.path,
            column,
            data,
            opens: matches!(literal, [b'<', second, ..] if *second != b'/'),
            closing: meaning.closing,
            sought: spelling.sought,
            place,
            spelled: meaning.element,
            attribute: meaning.attribute.unwrap_or_default(),
        }
    }

    /// One that is never matched, and only says where parsing stands.
    fn unwritten(element: u32, place: Place, spellings: &Spellings) -> Self {
        let meaning = Meaning { element, closing: Closing::No, attribute: None };
        Self { place, ..Self::new(b"", meaning, spellings) }
    }
}

impl Tokens {
    pub fn new(spellings: &Spellings) -> Self {
        Self {
            all: vec![Token::unwritten(0, Place::BetweenRecords, spellings)],
            index: HashTable::new(),
            hasher: RandomState::default(),
            marks: Vec::new(),
            linked: Vec::new(),
            deepest: 0,
        }
    }

    /// The token that stands at `mark` of an element spelled `element`.
    pub fn mark(&mut self, element: u32, mark: Mark, spellings: &Spellings) -> u32 {
        self.marks.resize(spellings.all.len(), [0; 3]);
        let id = &mut self.marks[element as usize][mark as usize];
        let place = if matches!(mark, Mark::AfterAttributes) { Place::InTag } else { Place::BetweenRecords };
        if *id == 0 {
            *id = self.all.len() as u32;
            self.all.push(Token::unwritten(element, place, spellings));
        }
        *id
    }

    /// Notes that `literal` may follow the token `previous`.
    pub fn link(&mut self, previous: u32, literal: &[u8], meaning: Meaning, spellings: &Spellings) {
        let Self { all, index, hasher, .. } = self;
        let key_of = |id: &u32| {
            let token = &all[*id as usize];
            (token.spelled, token.closing, token.literal.bytes())
        };
        let key = (meaning.element, meaning.closing, literal);
        let entry =
            index.entry(hasher.hash_one(key), |id| key_of(id) == key, |id| hasher.hash_one(key_of(id)));
        let id = *entry.or_insert(all.len() as u32).get();
        if id as usize == all.len() {
            all.push(Token::new(literal, meaning, spellings));
        }
        // The first to be met is likely the most common, so it stays in front while there is room.
        let next = &mut all[previous as usize].next;
        self.linked.extend((next[0] == 0).then_some(previous));
        match next.iter().position(|&taken| taken == 0) {
            Some(free) => next[free] = id,
            None => *next = [id, next[0], next[1], next[2]],
        }
        self.deepest = self.deepest.max(spellings.all[meaning.element as usize].ancestors);
    }

    /// Makes sure that no link leads to an element with `room` ancestors or more.
    pub fn confine(&mut self, room: usize) {
        if self.deepest >= room {
            self.unlink();
        }
    }

    /// Forgets what follows what, so that all markup is examined again.
    pub fn unlink(&mut self) {
        self.linked.drain(..).for_each(|id| self.all[id as usize].next = [0; 4]);
        self.deepest = 0;
    }
}
