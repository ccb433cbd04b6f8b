//! A record's predicates, as questions about the nodes at some plain paths.

use super::path::PlainPath;
use super::scalar::Scalar;
use crate::xpath::code::Code;
use crate::xpath::value::{Value, Wanted};
use crate::xpath::{Evaluator, Function, Type};

/// Each index is that of a path.
pub enum Filter {
    /// Some node is as wanted.
    Some(usize, Wanted),
    /// With the first of its own paths.
    Scalar(Scalar, usize),
    Not(Box<Filter>),
    All(Vec<Filter>),
    Any(Vec<Filter>),
}

/// What the paths lead to from one record. `None` says that it is in doubt.
pub trait Answers<'t> {
    fn count(&mut self, path: usize) -> Option<usize>;

    fn texts(&mut self, path: usize) -> Option<impl Iterator<Item = Option<&'t [u8]>>>;
}

impl Filter {
    /// Adds to `paths` those that it asks about. `None` if the predicates read anything else.
    pub fn new(predicates: &[Code], paths: &mut Vec<PlainPath>) -> Option<Self> {
        Self::each(predicates, paths).filter(|_| !predicates.iter().any(Code::is_positional)).map(Self::All)
    }

    fn each(codes: &[Code], paths: &mut Vec<PlainPath>) -> Option<Vec<Self>> {
        codes.iter().map(|code| Self::of(code, paths)).collect()
    }

    fn of(code: &Code, paths: &mut Vec<PlainPath>) -> Option<Self> {
        let (path, wanted) = match code {
            Code::And(parts) | Code::Call(Function::Boolean, parts) => {
                return Self::each(parts, paths).map(Self::All);
            }
            Code::Or(parts) => return Self::each(parts, paths).map(Self::Any),
            Code::Call(Function::Not, parts) => return Some(Self::Not(Self::of(&parts[0], paths)?.into())),
            Code::Compare(how, pair) if pair[0].result() == Type::Nodes => match &**pair {
                [path, Code::String(text)] => (path, Wanted::text(*how, text)),
                [path, Code::Number(number)] => (path, Wanted::Number(*how, *number)),
                _ => return None,
            },
            path if path.result() == Type::Nodes => (path, Wanted::Anything),
            scalar => {
                let (scalar, first) = (Scalar::new(scalar)?, paths.len());
                paths.extend_from_slice(&scalar.paths);
                return Some(Self::Scalar(scalar, first));
            }
        };
        paths.push(PlainPath::new(path)?);
        Some(Self::Some(paths.len() - 1, wanted))
    }

    pub fn holds<'t>(
        &'t self,
        answers: &mut impl Answers<'t>,
        evaluator: &mut Evaluator<'t>,
    ) -> Option<bool> {
        match self {
            Self::Not(inner) => inner.holds(answers, evaluator).map(|holds| !holds),
            Self::All(parts) => {
                parts.iter().try_fold(true, |all, part| Some(all && part.holds(answers, evaluator)?))
            }
            Self::Any(parts) => {
                parts.iter().try_fold(false, |any, part| Some(any || part.holds(answers, evaluator)?))
            }
            Self::Some(path, Wanted::Anything) => Some(answers.count(*path)? > 0),
            Self::Some(path, wanted) => {
                answers.texts(*path)?.try_fold(false, |any, text| Some(any || wanted.accepts(text?)))
            }
            Self::Scalar(scalar, first) => {
                let value = |(path, index): (&PlainPath, usize)| match path.counted {
                    true => Some(Value::Number(answers.count(index)? as f64)),
                    false => Some(Value::String(answers.texts(index)?.next().unwrap_or(Some(b""))?.into())),
                };
                Some(scalar.eval(scalar.paths.iter().zip(*first..).map(value), evaluator)?.boolean())
            }
        }
    }
}
