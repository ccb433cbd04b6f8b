//! Expressions that read only the first texts and the counts of plain paths, and so need no tree.

use super::path::PlainPath;
use crate::xpath::code::Code;
use crate::xpath::tree::Node;
use crate::xpath::value::Value;
use crate::xpath::{Evaluator, Focus, Function, Type};

pub struct Scalar {
    code: Code,
    /// What each variable of `code` stands for.
    pub paths: Vec<PlainPath>,
}

impl Scalar {
    /// `None` if `code` gives nodes, or reads any others.
    pub fn new(code: &Code) -> Option<Self> {
        let mut paths = Vec::new();
        let code = with_variables(code, &mut paths).filter(|_| code.result() != Type::Nodes)?;
        Some(Self { code, paths })
    }

    /// `values` are the count of each path that is counted, and the first text of any other.
    #[inline(always)]
    pub fn eval<'t>(
        &'t self,
        values: impl Iterator<Item = Option<Value<'t>>>,
        evaluator: &mut Evaluator<'t>,
    ) -> Option<Value<'t>> {
        evaluator.columns.clear();
        for value in values {
            evaluator.columns.push(value?);
        }
        Some(evaluator.eval(&self.code, Focus::on(Node::local(0))))
    }
}

/// `code`, with a variable for each count and path. A path must stand where a string or a number is expected.
fn with_variables(code: &Code, paths: &mut Vec<PlainPath>) -> Option<Code> {
    if let Some(path) = PlainPath::new(code) {
        let kind = if path.counted { Type::Number } else { Type::String };
        paths.push(path);
        return Some(Code::Column(paths.len() - 1, kind));
    }
    let parts: Vec<_> =
        code.operands().iter().map(|part| with_variables(part, paths)).collect::<Option<_>>()?;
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
