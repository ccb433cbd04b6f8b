//! The predicates that a start tag alone decides.

use super::names::{Prefixes, Surroundings};
use crate::xml::tag::StartTag;
use crate::xpath::value::Wanted;
use crate::xpath::{self, Axis, Comparison, Expr, Function, NameTest, NodeTest, Path, Prefix, Start};

#[derive(Debug)]
pub enum Condition {
    Attribute(NameTest, Wanted),
    Named(NameTest),
    /// `local-name()`, or with `true` `name()`, is this.
    Spelt(bool, String),
    /// This table's survey lists the element.
    Listed(usize),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

fn wanted(comparison: Comparison, operand: &Expr) -> Option<Wanted> {
    Some(match (comparison, operand) {
        (Comparison::Equal, Expr::AnyValue) => Wanted::Anything,
        (_, Expr::Literal(text)) => Wanted::text(comparison, text.as_bytes()),
        (_, Expr::Number(number)) => Wanted::Number(comparison, *number),
        _ => return None,
    })
}

/// The name in a path of one step along `axis`.
fn single_step(expr: &Expr, axis: Axis) -> Option<NameTest> {
    let Expr::Path(Path { start: Start::Context, steps }) = expr else { return None };
    let [step @ xpath::Step { test: NodeTest::Name(test), .. }] = &steps[..] else { return None };
    (step.axis == axis && step.predicates.is_empty()).then(|| test.clone())
}

impl Condition {
    pub fn new(expr: &Expr) -> Option<Self> {
        let each = |parts: &[Expr]| parts.iter().map(Self::new).collect::<Option<Vec<_>>>();
        Some(match expr {
            Expr::And(parts) => Self::All(each(parts)?),
            Expr::Or(parts) => Self::Any(each(parts)?),
            Expr::Call(Function::Not, arguments) => Self::Not(Box::new(Self::new(arguments.first()?)?)),
            Expr::Compare(comparison, left, right) => {
                if let (
                    Comparison::Equal,
                    Expr::Call(function @ (Function::LocalName | Function::Name), arguments),
                    Expr::Literal(name),
                ) = (comparison, &**left, &**right)
                {
                    return arguments
                        .is_empty()
                        .then(|| Self::Spelt(*function == Function::Name, name.clone()));
                }
                Self::Attribute(single_step(left, Axis::Attribute)?, wanted(*comparison, right)?)
            }
            _ => match single_step(expr, Axis::Itself) {
                Some(test) => Self::Named(test),
                None => Self::Attribute(single_step(expr, Axis::Attribute)?, Wanted::Anything),
            },
        })
    }

    pub fn reads_attributes(&self) -> bool {
        match self {
            Self::Attribute(..) | Self::Listed(_) => true,
            Self::Named(_) | Self::Spelt(..) => false,
            Self::Not(inner) => inner.reads_attributes(),
            Self::All(parts) | Self::Any(parts) => parts.iter().any(Self::reads_attributes),
        }
    }

    /// It reads nothing but attributes that have no prefix.
    pub fn is_plain(&self) -> bool {
        match self {
            Self::Attribute(test, _) => test.prefix == Prefix::None && test.local.is_some(),
            Self::Named(_) | Self::Spelt(..) | Self::Listed(_) => false,
            Self::Not(inner) => inner.is_plain(),
            Self::All(parts) | Self::Any(parts) => parts.iter().all(Self::is_plain),
        }
    }

    /// For a condition that [`Self::is_plain`].
    pub fn holds_plainly<'v>(&self, attribute: &impl Fn(&str) -> Option<&'v [u8]>) -> bool {
        self.combine(&|part| match part {
            Self::Attribute(test, wanted) => {
                test.local.as_deref().and_then(attribute).is_some_and(|value| wanted.accepts(value))
            }
            _ => false,
        })
    }

    /// Applies `not`, `and` and `or` to what `holds` says of the other conditions.
    fn combine(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Not(inner) => !inner.combine(holds),
            Self::All(parts) => parts.iter().all(|part| part.combine(holds)),
            Self::Any(parts) => parts.iter().any(|part| part.combine(holds)),
            _ => holds(self),
        }
    }

    pub fn holds(&self, tag: &StartTag, around: Surroundings, prefixes: &Prefixes) -> bool {
        self.combine(&|part| match part {
            Self::Attribute(test, wanted) => tag
                .attributes()
                .any(|found| test.matches_attribute(found.name, prefixes) && wanted.accepts(found.value)),
            Self::Named(test) => test.matches_element(tag.name(), around, prefixes),
            Self::Spelt(qualified, name) => {
                name == if *qualified { tag.qualified() } else { tag.name().local }
            }
            Self::Listed(table) => around.listed.contains(table),
            Self::Not(_) | Self::All(_) | Self::Any(_) => false,
        })
    }
}
