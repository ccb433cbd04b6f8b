//! The core function library.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr_iter, memmem};
use smallvec::SmallVec;

use super::ast::Function;
use super::code::Code;
use super::eval::{Evaluator, Focus};
use super::tree::Label;
use super::value::{Value, round, words};

impl<'t> Evaluator<'t> {
    pub(super) fn call(&self, function: Function, arguments: &'t [Code], focus: Focus) -> Value<'t> {
        let value = |index: usize| self.eval(&arguments[index], focus);
        let nodes = |index: usize| self.nodes(&arguments[index], focus);
        let string = |index: usize| self.string(&arguments[index], focus);
        let number = |index: usize| self.number(&arguments[index], focus);
        let of_name = |part: fn(&Label) -> Cow<[u8]>| {
            Value::String(nodes(0).first().map(|&node| part(self.view.label(node))).unwrap_or_default())
        };
        match function {
            Function::Last => Value::Number(focus.size as f64),
            Function::Position => Value::Number(focus.position as f64),
            Function::Count => Value::Number(nodes(0).len() as f64),
            Function::Id => unreachable!("id() is bound as a look-up"),
            Function::LocalName => of_name(|label| label.local.as_bytes().into()),
            Function::NamespaceUri => of_name(|label| label.namespace.as_bytes().into()),
            Function::Name => of_name(|label| label.qualified().into_owned().into_bytes().into()),
            Function::Boolean => Value::Boolean(value(0).boolean()),
            Function::Not => Value::Boolean(!value(0).boolean()),
            Function::Lang => {
                let wanted = string(0);
                Value::Boolean(nodes(1).last().is_some_and(|&nearest| {
                    self.view.value(nearest).split_at_checked(wanted.len()).is_some_and(|(language, rest)| {
                        language.eq_ignore_ascii_case(&wanted) && matches!(rest, [] | [b'-', ..])
                    })
                }))
            }
            Function::Sum => Value::Number(value(0).numbers(self.view).fold(0.0, |sum, next| sum + next)),
            _ => apply(function, arguments.len(), string, number),
        }
    }
}

impl Function {
    /// If [`apply`] takes it with `count` arguments: how many of the first are strings. The rest are numbers.
    pub fn strings_taken(self, count: usize) -> usize {
        match self {
            Self::Number | Self::Floor | Self::Ceiling | Self::Round => 0,
            Self::Substring => 1,
            _ => count,
        }
    }
}

/// Calls a function whose `count` arguments are strings and numbers. It asks for each of them once.
#[inline]
pub fn apply<'t>(
    function: Function,
    count: usize,
    mut string: impl FnMut(usize) -> Cow<'t, [u8]>,
    number: impl Fn(usize) -> f64,
) -> Value<'t> {
    match function {
        Function::String => Value::String(string(0)),
        Function::Concat => {
            Value::String((0..count).map(string).collect::<SmallVec<[_; 4]>>().concat().into())
        }
        Function::StartsWith => Value::Boolean(string(0).starts_with(&string(1))),
        Function::Contains => Value::Boolean(find(&string(0), &string(1)).is_some()),
        Function::SubstringBefore | Function::SubstringAfter => {
            let (text, mark) = (string(0), string(1));
            let range = match find(&text, &mark) {
                Some(found) if function == Function::SubstringBefore => 0..found,
                Some(found) => found + mark.len()..text.len(),
                None => 0..0,
            };
            Value::String(cut(text, range))
        }
        Function::Substring => {
            let first = round(number(1));
            let end = if count > 2 { first + round(number(2)) } else { f64::INFINITY };
            Value::String(substring(string(0), first, end))
        }
        Function::StringLength => Value::Number(bytecount::num_chars(&string(0)) as f64),
        Function::NormalizeSpace => Value::String(normalize_space(string(0))),
        Function::Translate => Value::String(translate(&string(0), &string(1), &string(2)).into()),
        Function::True => Value::Boolean(true),
        Function::False => Value::Boolean(false),
        Function::Number => Value::Number(number(0)),
        Function::Floor => Value::Number(number(0).floor()),
        Function::Ceiling => Value::Number(number(0).ceil()),
        Function::Round => Value::Number(round(number(0))),
        _ => unreachable!("{function:?} takes more than strings and numbers"),
    }
}

/// `memmem` takes longer to prepare than a short text takes to search.
#[inline]
fn find(text: &[u8], mark: &[u8]) -> Option<usize> {
    match mark {
        [first, rest @ ..] if text.len() < 256 => {
            memchr_iter(*first, text).find(|&at| text[at + 1..].starts_with(rest))
        }
        _ => memmem::find(text, mark),
    }
}

fn cut(text: Cow<[u8]>, range: Range<usize>) -> Cow<[u8]> {
    match text {
        Cow::Borrowed(text) => text[range].into(),
        Cow::Owned(text) => text[range].to_vec().into(),
    }
}

/// The UTF-8 of each character.
fn characters(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.chunk_by(|_, next| next & 0xC0 == 0x80)
}

/// The characters whose positions, counted from 1, are at least `first` and less than `end`.
fn substring(text: Cow<[u8]>, first: f64, end: f64) -> Cow<[u8]> {
    let offset = |position: f64| characters(&text).take((position - 1.0) as usize).map(<[u8]>::len).sum();
    let range = if first < end { offset(first)..offset(end) } else { 0..0 };
    cut(text, range)
}

fn normalize_space(text: Cow<[u8]>) -> Cow<[u8]> {
    // Most texts stay as they are, which takes no branch for each byte to tell.
    let (mut changes, mut last) = (false, b' ');
    for &byte in text.iter() {
        (changes, last) = (changes | (byte < b' ') | ((byte == b' ') & (last == b' ')), byte);
    }
    if changes || last == b' ' {
        words(&text).collect::<SmallVec<[_; 16]>>().join(&b' ').into()
    } else {
        text
    }
}

fn translate(text: &[u8], from: &[u8], to: &[u8]) -> Vec<u8> {
    let mut translated = Vec::with_capacity(text.len());
    for character in characters(text) {
        translated.extend_from_slice(match characters(from).position(|known| known == character) {
            Some(index) => characters(to).nth(index).unwrap_or_default(),
            None => character,
        });
    }
    translated
}
