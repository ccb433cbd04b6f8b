//! The hot loop: fills the columns for as long as the markup is what the tokens expect.
#![allow(unsafe_code)]

use std::num::NonZero;

use super::paths::Paths;
use super::tokens::{Closing, Data, Place, Token};
use super::{Nested, Sighting};
use crate::scan::{Kernel, Scanner, Stop};
use crate::xml::syntax::skip_space;

/// Where a run of records stands.
pub struct Cursor {
    pub at: usize,
    /// The last token that was read.
    pub token: u32,
    /// The start of the record being read.
    pub record: usize,
    /// The end of the last row, and the size of all.
    pub end: usize,
    pub bytes: usize,
    /// No record starts from this index on, or once there are this many rows.
    pub horizon: usize,
    pub most_rows: usize,
    pub source: u32,
}

pub enum Halt {
    /// The last record that is wanted has ended.
    Done,
    Unexpected,
    RepeatedAttribute,
}

pub struct Sprint<'a> {
    pub tokens: &'a [Token],
    pub paths: &'a mut Paths,
    pub starts: &'a mut Vec<u32>,
    pub text: &'a [u8],
    pub cursor: &'a mut Cursor,
}

impl Kernel for Sprint<'_> {
    type Output = Halt;

    #[inline(always)]
    fn run<S: Scanner>(self, scanner: S) -> Halt {
        let Self { tokens, paths, starts, text, cursor } = self;
        let (mut at, mut token) = (cursor.at, &tokens[cursor.token as usize]);
        let mut columns = paths.columns();
        macro_rules! path {
            ($id:expr) => {
                // SAFETY: tokens hold only ids of their shredder's paths, and no path is ever removed.
                unsafe { columns.get($id) }
            };
        }
        let halt = 'tokens: loop {
            // A macro, so that each kind of data has branches of its own for the CPU to predict.
            macro_rules! follower {
                () => {
                    match follower(scanner, tokens, token, text, at) {
                        Some(next) => next,
                        None => break 'tokens Halt::Unexpected,
                    }
                };
            }
            // Likewise for each quote, which as a constant takes no register.
            macro_rules! values {
                ($quote:literal) => {{
                    let owner = path!(token.element).count();
                    loop {
                        at = scanner.copy(text, at, Stop::Value($quote), &mut path!(token.column).bytes);
                        let next = follower!();
                        match path!(token.column).last_owner() {
                            Some(last) if last == owner => break 'tokens Halt::RepeatedAttribute,
                            Some(_) => {}
                            None => columns.first_use(token.column, token.attribute),
                        }
                        path!(token.column).close(owner);
                        if next.data != Data::Value($quote) {
                            break next;
                        }
                        (at, token) = (at + next.literal.len(), next);
                    }
                }};
            }
            token = match token.data {
                Data::Value(b'"') => values!(b'"'),
                Data::Value(_) => values!(b'\''),
                Data::Text => {
                    at = scanner.copy(text, at, Stop::Text, &mut path!(token.column).bytes);
                    follower!()
                }
                Data::Space => {
                    at = scanner.copy(text, at, Stop::Word, &mut path!(token.column).bytes);
                    follower!()
                }
                Data::Nothing => follower!(),
            };
            if token.opens {
                if path!(token.element).count() == 0 {
                    columns.first_use(token.element, token.spelled);
                }
                path!(token.element).start = at as u32;
            }
            at += token.literal.len();
            if token.closing == Closing::No {
                continue;
            }
            let owner = path!(token.column).count();
            let element = path!(token.element);
            if token.closing == Closing::WithChildren {
                let nested = Nested { occurrence: element.count(), source: cursor.source, at: element.start };
                element.nested.push(nested);
                element.drop_blank_text(scanner);
            }
            element.close(owner);
            if token.sought {
                element.sightings.push(Sighting { at: element.start, spelling: token.spelled });
            }
            if token.place == Place::BetweenRecords {
                starts.push(element.start);
                (cursor.end, cursor.bytes) = (at, cursor.bytes + at - cursor.record);
                at = skip_space(text, at);
                cursor.record = at;
                if at >= cursor.horizon || starts.len() >= cursor.most_rows {
                    break Halt::Done;
                }
            }
        };
        (cursor.at, cursor.token) = (at, tokens.element_offset(token).unwrap_or_default() as u32);
        halt
    }
}

/// Which of the tokens that have followed `token` stands at `at`.
#[inline(always)]
fn follower<'t, S: Scanner>(
    scanner: S,
    tokens: &'t [Token],
    token: &Token,
    text: &[u8],
    at: usize,
) -> Option<&'t Token> {
    for &id in &token.next {
        // SAFETY: tokens link only to one another, and none is ever removed.
        let next = unsafe { tokens.get_unchecked(NonZero::new(id)?.get() as usize) };
        if scanner.matches(text, at, &next.literal) {
            return Some(next);
        }
    }
    None
}
