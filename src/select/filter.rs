//! A record's predicates, as questions about the nodes at some plain paths.

use super::plain::PlainPath;
use crate::xpath::code::Code;
use crate::xpath::tree::Node;
use crate::xpath::value::{Value, Wanted};
use crate::xpath::{Evaluator, Focus, Function, Type};

/// Each index is that of a path.
pub enum Filter {
    /// Some node is as wanted.
    Some(usize, Wanted),
    /// An expression that reads no nodes. Its variables are these paths' first texts, or their counts.
    Scalar(Code, Vec<(usize, Type)>),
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
                let mut variables = Vec::new();
                return Some(Self::Scalar(without_nodes(scalar, paths, &mut variables)?, variables));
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
            Self::Scalar(code, variables) => {
                evaluator.columns.clear();
                for &(path, kind) in variables {
                    evaluator.columns.push(match kind {
                        Type::Number => Value::Number(answers.count(path)? as f64),
                        _ => Value::String(answers.texts(path)?.next().unwrap_or(Some(b""))?.into()),
                    });
                }
                Some(evaluator.eval(code, Focus::on(Node::local(0))).boolean())
            }
        }
    }
}

/// `code`, with a variable for each count and path. A path must stand where a string or a number is expected.
fn without_nodes(
    code: &Code,
    paths: &mut Vec<PlainPath>,
    variables: &mut Vec<(usize, Type)>,
) -> Option<Code> {
    if let Some(path) = PlainPath::new(code) {
        let kind = if path.counted { Type::Number } else { Type::String };
        variables.push((paths.len(), kind));
        paths.push(path);
        return Some(Code::Column(variables.len() - 1, kind));
    }
    let parts = code.operands().iter().map(|part| without_nodes(part, paths, variables));
    let parts: Vec<_> = parts.collect::<Option<_>>()?;
    let has_nodes = code.operands().iter().any(|part| part.result() == Type::Nodes);
    Some(match code {
        Code::String(_) | Code::Number(_) => code.clone(),
        Code::Arithmetic(how, _) => Code::Arithmetic(*how, parts.try_into().ok()?),
        Code::Compare(how, _) if !has_nodes => Code::Compare(*how, parts.try_into().ok()?),
        Code::Call(function, _) if converts_arguments(*function) => Code::Call(*function, parts),
        _ => return None,
    })
}

/// Whether it takes a node-set for the text of its first node.
fn converts_arguments(function: Function) -> bool {
    use Function::*;
    matches!(function, String | Concat | StartsWith | Contains | StringLength | NormalizeSpace | Translate)
        || matches!(function, Substring | SubstringBefore | SubstringAfter | Number | Floor | Ceiling | Round)
}
