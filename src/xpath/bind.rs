//! From syntax to [`Code`].

use super::ast::*;
use super::code::{Code, Hop, Lookup, Matching, Space, Test};
use super::tree::Kind;
use crate::error::{Error, Result, closest};

/// The names that expressions may use, and the slots that their remembered values take.
#[derive(Clone, Debug, Default)]
pub struct Binder {
    /// Prefix and URI. A later one hides an earlier, here and below.
    pub namespaces: Vec<(String, String)>,
    pub variables: Vec<(String, Code)>,
    /// If set, any other variable is this node's child or attribute of that name.
    pub fields_of: Option<Code>,
    slots: usize,
}

impl Binder {
    pub fn slots(&self) -> usize {
        self.slots
    }

    pub(super) fn slot(&mut self) -> usize {
        self.slots += 1;
        self.slots - 1
    }

    pub fn bind(&mut self, expr: &Expr) -> Result<Code> {
        Ok(match expr {
            Expr::Or(operands) => Code::Or(self.all(operands, Self::bind)?),
            Expr::And(operands) => Code::And(self.all(operands, Self::bind)?),
            Expr::Compare(Comparison::Equal, left, right)
                if **right == Expr::AnyValue && is_attribute(left) =>
            {
                Code::Call(Function::Boolean, vec![self.bind(left)?])
            }
            Expr::Compare(how, left, right) => {
                Code::Compare(*how, Box::new([self.bind(left)?, self.bind(right)?]))
            }
            Expr::Arithmetic(how, left, right) => {
                Code::Arithmetic(*how, Box::new([self.bind(left)?, self.bind(right)?]))
            }
            Expr::Negate(operand) => {
                Code::Arithmetic(Arithmetic::Multiply, Box::new([Code::Number(-1.0), self.bind(operand)?]))
            }
            Expr::Union(operands) => Code::Union(self.all(operands, Self::nodes)?),
            Expr::Path(path) => self.path(path)?,
            Expr::Literal(text) => Code::String(text.as_bytes().into()),
            Expr::AnyValue => Code::String(Box::new(*b"*")),
            Expr::Number(number) => Code::Number(*number),
            Expr::Variable(name) => self.variable(name)?,
            Expr::Call(function, arguments) => self.call(*function, arguments)?,
        })
    }

    fn all(&mut self, exprs: &[Expr], bind: fn(&mut Self, &Expr) -> Result<Code>) -> Result<Vec<Code>> {
        exprs.iter().map(|expr| bind(self, expr)).collect()
    }

    pub fn nodes(&mut self, expr: &Expr) -> Result<Code> {
        let code = self.bind(expr)?;
        match expr {
            Expr::Variable(name) if code.result() != Type::Nodes => {
                Err(Error::usage(format!("${name} is a single value, but is used as nodes")))
            }
            _ => Ok(code),
        }
    }

    fn variable(&self, name: &str) -> Result<Code> {
        let found = self.variables.iter().rfind(|(known, _)| known == name);
        let field = |owner: &Code, axis: Axis, kind: Kind| {
            let test = Test { kind: Some(kind), local: Some(name.into()), space: Space::Plain };
            Code::path(owner.clone(), vec![Hop::new(axis, test)])
        };
        let fields = self.fields_of.as_ref().map(|owner| {
            Code::Union(vec![
                field(owner, Axis::Attribute, Kind::Attribute),
                field(owner, Axis::Child, Kind::Element),
            ])
        });
        found.map(|(_, code)| code.clone()).or(fields).ok_or_else(|| {
            let advice = match closest(name, self.variables.iter().map(|(known, _)| known.as_str())) {
                Some(meant) => format!("did you mean ${meant}?"),
                None => format!("set it with --var {name}=VALUE, or give an earlier column that name"),
            };
            Error::usage(format!("${name} is neither a variable nor an earlier column")).advise(advice)
        })
    }

    fn call(&mut self, function: Function, arguments: &[Expr]) -> Result<Code> {
        let mut arguments =
            self.all(arguments, if function.takes_nodes() { Self::nodes } else { Self::bind })?;
        match function {
            Function::Last | Function::Position | Function::True | Function::False => {}
            Function::Id => return Ok(self.by_id(arguments.remove(0))),
            Function::Lang => {
                let lang = Test {
                    kind: Some(Kind::Attribute),
                    local: Some("lang".into()),
                    space: Space::Spelt("xml".into()),
                };
                let hops = vec![Hop::new(Axis::AncestorOrSelf, Test::NODE), Hop::new(Axis::Attribute, lang)];
                arguments.push(Code::path(Code::Context, hops));
            }
            _ if arguments.is_empty() => arguments.push(Code::Context),
            _ => {}
        }
        Ok(Code::Call(function, arguments))
    }

    fn by_id(&mut self, probe: Code) -> Code {
        let identifiers = Test { space: Space::Identifiers, ..Test::any(Kind::Attribute) };
        let lookup = Lookup {
            slot: self.slot(),
            anchor: Code::Root,
            from: Code::path(Code::Root, vec![Hop::new(Axis::Descendant, Test::any(Kind::Element))]),
            hop: Hop::new(Axis::Attribute, identifiers),
            key: Code::Context,
            probe,
            matching: Matching::Words,
            rest: Vec::new(),
            any: false,
        };
        Code::path(Code::Lookup(Box::new(lookup)), vec![Hop::new(Axis::Parent, Test::NODE)])
    }

    fn path(&mut self, path: &Path) -> Result<Code> {
        let from = match &path.start {
            Start::Root => Code::Root,
            Start::Context => Code::Context,
            Start::Filter(nodes, predicates) if predicates.is_empty() => self.nodes(nodes)?,
            Start::Filter(nodes, predicates) => {
                Code::Filter(Box::new(self.nodes(nodes)?), self.predicates(predicates)?)
            }
        };
        let mut hops: Vec<Hop> = Vec::new();
        for step in path.steps.iter().filter(|step| **step != Step::any(Axis::Itself)) {
            let mut hop = self.hop(step)?;
            // `//a` is `descendant::a`, unless positions are counted.
            let after_double_slash = hops.last() == Some(&Hop::new(Axis::DescendantOrSelf, Test::NODE));
            if after_double_slash && hop.axis == Axis::Child && !hop.is_positional() {
                hops.pop();
                hop.axis = Axis::Descendant;
            }
            hops.push(hop);
        }
        Ok(Code::path(from, hops))
    }

    pub fn hop(&mut self, step: &Step) -> Result<Hop> {
        let test = match &step.test {
            NodeTest::Node if step.axis == Axis::Attribute => Test::any(Kind::Attribute),
            NodeTest::Node => Test::NODE,
            NodeTest::Text => Test::any(Kind::Text),
            NodeTest::Comment => Test::any(Kind::Comment),
            NodeTest::ProcessingInstruction(target) => {
                Test { local: target.as_deref().map(Into::into), ..Test::any(Kind::Instruction) }
            }
            NodeTest::Name(name) => Test {
                kind: Some(if step.axis == Axis::Attribute { Kind::Attribute } else { Kind::Element }),
                local: name.local.as_deref().map(Into::into),
                space: self.space(&name.prefix),
            },
        };
        let slot = if step.axis.is_sideways() { self.slot() } else { 0 };
        Ok(Hop { axis: step.axis, test, predicates: self.predicates(&step.predicates)?, slot })
    }

    fn space(&self, prefix: &Prefix) -> Space {
        match prefix {
            _ if let Some(uri) = prefix.bound(&self.namespaces) => Space::Uri(uri.into()),
            Prefix::None => Space::Plain,
            Prefix::Any => Space::Any,
            Prefix::RootDefault => Space::RootDefault,
            Prefix::Named(prefix) => Space::Spelt(prefix.as_str().into()),
        }
    }

    /// `[a and b]` becomes `[a][b]` where that means the same, so that each can take its own short cut.
    fn predicates(&mut self, predicates: &[Expr]) -> Result<Vec<Code>> {
        let mut split = Vec::new();
        for predicate in self.all(predicates, Self::bind)? {
            match predicate {
                Code::And(all) if !all.iter().any(Code::is_positional) => split.extend(all),
                whole => split.push(whole),
            }
        }
        Ok(split)
    }
}

fn is_attribute(expr: &Expr) -> bool {
    matches!(expr, Expr::Path(path) if path.steps.last().is_some_and(|step| step.axis == Axis::Attribute))
}
