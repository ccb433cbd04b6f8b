//! The values of XPath, and the conversions between them.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::sync::Arc;

use smallvec::SmallVec;

use super::ast::{Arithmetic, Comparison, Type};
use super::tree::{Node, View};
use crate::xml::syntax::is_space;

pub type NodeList = SmallVec<[Node; 4]>;

/// Distinct nodes in document order.
#[derive(Clone, Debug)]
pub enum Nodes {
    Own(NodeList),
    /// Part of a remembered result, so that using it again costs nothing.
    Shared(Arc<[Node]>, Range<usize>),
}

impl Nodes {
    pub fn one(node: Node) -> Self {
        Self::Own(NodeList::from_buf_and_len([node; 4], 1))
    }

    /// The same nodes, cheap to clone.
    pub fn share(self) -> Self {
        match self {
            Self::Own(list) if list.spilled() => Self::Shared(list.as_slice().into(), 0..list.len()),
            cheap => cheap,
        }
    }

    pub fn slice(&self, part: Range<usize>) -> Self {
        match self {
            Self::Own(list) => Self::Own(NodeList::from_slice(&list[part])),
            Self::Shared(all, own) => {
                Self::Shared(Arc::clone(all), own.start + part.start..own.start + part.end)
            }
        }
    }
}

impl Default for Nodes {
    fn default() -> Self {
        Self::Own(NodeList::new())
    }
}

impl Deref for Nodes {
    type Target = [Node];

    #[inline]
    fn deref(&self) -> &[Node] {
        match self {
            Self::Own(list) => list,
            Self::Shared(all, own) => &all[own.clone()],
        }
    }
}

#[derive(Clone, Debug)]
pub enum Value<'t> {
    Nodes(Nodes),
    Boolean(bool),
    Number(f64),
    /// UTF-8, if the input is.
    String(Cow<'t, [u8]>),
}

impl<'t> Value<'t> {
    /// The compiler has checked that it is a node-set.
    pub fn into_nodes(self) -> Nodes {
        if let Self::Nodes(nodes) = self { nodes } else { Nodes::default() }
    }

    fn kind(&self) -> Type {
        match self {
            Self::Nodes(_) => Type::Nodes,
            Self::Boolean(_) => Type::Boolean,
            Self::Number(_) => Type::Number,
            Self::String(_) => Type::String,
        }
    }

    /// What a column holds for a value that is no node-set.
    #[inline]
    pub fn as_cell(&self) -> Option<Cow<'_, [u8]>> {
        match self {
            Self::Number(number) if number.is_nan() => None,
            Self::String(text) => Some(Cow::Borrowed(text)),
            other => Some(other.clone().into_string(View::EMPTY)),
        }
    }

    #[inline]
    pub fn boolean(&self) -> bool {
        match self {
            Self::Nodes(nodes) => !nodes.is_empty(),
            Self::Boolean(truth) => *truth,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::String(text) => !text.is_empty(),
        }
    }

    #[inline]
    pub fn number(&self, view: View) -> f64 {
        match self {
            Self::Nodes(nodes) => nodes.first().map_or(f64::NAN, |&node| to_number(view.value(node))),
            Self::Boolean(truth) => f64::from(u8::from(*truth)),
            Self::Number(number) => *number,
            Self::String(text) => to_number(text),
        }
    }

    #[inline]
    pub fn into_string(self, view: View<'t>) -> Cow<'t, [u8]> {
        match self {
            Self::Nodes(nodes) => nodes.first().map_or(&[][..], |&node| view.value(node)).into(),
            Self::Boolean(truth) => (if truth { "true" } else { "false" }).as_bytes().into(),
            Self::Number(number) => to_string(number).into_bytes().into(),
            Self::String(text) => text,
        }
    }

    /// The same value, free of the trees' text and cheap to clone.
    pub fn detach(self) -> Value<'static> {
        match self {
            Self::Nodes(nodes) => Value::Nodes(nodes.share()),
            Self::Boolean(truth) => Value::Boolean(truth),
            Self::Number(number) => Value::Number(number),
            Self::String(text) => Value::String(text.into_owned().into()),
        }
    }

    /// What a comparison of strings looks at: a string itself, or each node's string-value.
    pub fn strings<'v>(&'v self, view: View<'v>) -> impl Iterator<Item = &'v [u8]> + Clone {
        let (nodes, own) = match self {
            Self::Nodes(nodes) => (&nodes[..], None),
            Self::String(text) => (&[][..], Some(&**text)),
            _ => (&[][..], None),
        };
        nodes.iter().map(move |&node| view.value(node)).chain(own)
    }

    /// What a comparison of numbers looks at.
    pub fn numbers<'v>(&'v self, view: View<'v>) -> impl Iterator<Item = f64> + Clone {
        let own = matches!(self, Self::Number(_) | Self::Boolean(_)).then(|| self.number(view));
        self.strings(view).map(to_number).chain(own)
    }
}

impl Arithmetic {
    #[inline]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Modulo => a % b,
        }
    }
}

impl Comparison {
    pub fn holds(self, a: f64, b: f64) -> bool {
        match self {
            Self::Equal => a == b,
            Self::NotEqual => a != b,
            Self::Less => a < b,
            Self::LessOrEqual => a <= b,
            Self::Greater => a > b,
            Self::GreaterOrEqual => a >= b,
        }
    }
}

/// What a comparison with a constant asks of a node's string-value.
#[derive(Debug)]
pub enum Wanted {
    Anything,
    /// It equals this; or, with `false`, differs from it.
    Text(bool, Box<[u8]>),
    Number(Comparison, f64),
}

impl Wanted {
    pub fn text(comparison: Comparison, text: &[u8]) -> Self {
        match comparison {
            Comparison::Equal | Comparison::NotEqual => {
                Self::Text(comparison == Comparison::Equal, text.into())
            }
            _ => Self::Number(comparison, to_number(text)),
        }
    }

    pub fn accepts(&self, value: &[u8]) -> bool {
        match self {
            Self::Anything => true,
            Self::Text(equal, text) => value.iter().eq(text) == *equal,
            Self::Number(comparison, number) => comparison.holds(to_number(value), *number),
        }
    }
}

/// What both sides of a comparison are converted to, by section 3.4 of XPath 1.0.
#[inline]
pub fn compared_as(comparison: Comparison, sides: [Type; 2]) -> Type {
    let equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    match () {
        _ if sides.contains(&Type::Boolean) && (equality || sides.contains(&Type::Nodes)) => Type::Boolean,
        _ if !equality || sides.contains(&Type::Number) => Type::Number,
        _ => Type::String,
    }
}

pub fn compare(how: Comparison, left: &Value, right: &Value, view: View) -> bool {
    match compared_as(how, [left.kind(), right.kind()]) {
        Type::Boolean => how.holds(left.boolean().into(), right.boolean().into()),
        Type::Number => left.numbers(view).any(|a| right.numbers(view).any(|b| how.holds(a, b))),
        _ => left.strings(view).any(|a| right.strings(view).any(|b| (a == b) == (how == Comparison::Equal))),
    }
}

/// The words of `text`, between white space.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| is_space(byte)).filter(|word| !word.is_empty())
}

/// `number()`: digits with an optional minus sign and point, and nothing else.
pub fn to_number(text: &[u8]) -> f64 {
    let add_digit = |sum: i64, &byte: &u8| byte.is_ascii_digit().then(|| sum * 10 + i64::from(byte - b'0'));
    if let (1..=15, Some(whole)) = (text.len(), text.iter().take(15).try_fold(0, add_digit)) {
        return whole as f64;
    }
    let mut words = words(text);
    let (Some(word), None) = (words.next(), words.next()) else { return f64::NAN };
    let plain =
        word.strip_prefix(b"-").unwrap_or(word).iter().all(|&byte| byte.is_ascii_digit() || byte == b'.');
    str::from_utf8(word).ok().filter(|_| plain).and_then(|word| word.parse().ok()).unwrap_or(f64::NAN)
}

/// `string()`: a 64-bit integer exactly, or else the shortest digits that give the number back, without an exponent.
pub fn to_string(number: f64) -> String {
    match number {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if number.abs() < i64::MAX as f64 && number == number as i64 as f64 => {
            itoa::Buffer::new().format(number as i64).into()
        }
        _ => number.to_string(),
    }
}

/// `round()`: a half goes towards positive infinity.
pub fn round(number: f64) -> f64 {
    let floor = number.floor();
    (if number - floor >= 0.5 { floor + 1.0 } else { floor }).copysign(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_decimals_are_numbers() {
        for (text, number) in
            [(" 12\n", 12.0), ("-.5", -0.5), ("5.", 5.0), ("0012345678901234567", 12345678901234567.0)]
        {
            assert_eq!(to_number(text.as_bytes()), number);
        }
        for text in ["", ".", "-", "+1", "1e3", "1 2", "1.2.3", "inf", "NaN", "--1"] {
            assert!(to_number(text.as_bytes()).is_nan(), "{text}");
        }
    }

    #[test]
    fn numbers_are_written_without_exponents() {
        let written = [-0.0, 1e21, 1e-7, 0.1 + 0.2, f64::NAN, f64::NEG_INFINITY].map(to_string);
        assert_eq!(
            written,
            ["0", "1000000000000000000000", "0.0000001", "0.30000000000000004", "NaN", "-Infinity"]
        );
    }

    #[test]
    fn halves_round_up() {
        assert_eq!(
            [2.5, -2.5, 0.49999999999999994, f64::INFINITY].map(round),
            [3.0, -2.0, 0.0, f64::INFINITY]
        );
        assert!(round(-0.2).is_sign_negative());
    }
}
