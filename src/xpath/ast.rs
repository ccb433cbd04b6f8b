//! A parsed XPath expression.

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Or(Vec<Expr>),
    And(Vec<Expr>),
    Compare(Comparison, Box<Expr>, Box<Expr>),
    Arithmetic(Arithmetic, Box<Expr>, Box<Expr>),
    Negate(Box<Expr>),
    Union(Vec<Expr>),
    Path(Path),
    Literal(String),
    /// `'*'` in single quotes. An attribute equals it by existing; otherwise it is the literal.
    AnyValue,
    Number(f64),
    /// `$name` or `@_name-`.
    Variable(String),
    Call(Function, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub start: Start,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Start {
    /// A leading `/`.
    Root,
    Context,
    /// A node-set and the predicates that filter it, as in `(a|b)[1]/c`.
    Filter(Box<Expr>, Vec<Expr>),
}

/// `//` is a step of its own ([`Step::is_double_slash`]), `.` is `self::node()` and `..` is `parent::node()`.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub axis: Axis,
    pub test: NodeTest,
    pub predicates: Vec<Expr>,
}

impl Step {
    /// Every node along `axis`.
    pub fn any(axis: Axis) -> Self {
        Self { axis, test: NodeTest::Node, predicates: Vec::new() }
    }

    pub fn is_double_slash(&self) -> bool {
        *self == Self::any(Axis::DescendantOrSelf)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Axis {
    Ancestor,
    AncestorOrSelf,
    Attribute,
    Child,
    Descendant,
    DescendantOrSelf,
    Following,
    FollowingSibling,
    Parent,
    Preceding,
    PrecedingSibling,
    Itself,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NodeTest {
    Name(NameTest),
    Node,
    Text,
    Comment,
    /// With the target, if one is asked for.
    ProcessingInstruction(Option<String>),
}

/// `*` is [`Prefix::Any`] with no local name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameTest {
    pub prefix: Prefix,
    /// `None` matches any.
    pub local: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Prefix {
    /// `name`
    None,
    /// `*:name` or `*`
    Any,
    /// `_:name`, the root's default namespace.
    RootDefault,
    /// `p:name`
    Named(String),
}

impl Prefix {
    /// The URI that the last of the user's `bindings` for it gives.
    pub fn bound<'b>(&self, bindings: &'b [(String, String)]) -> Option<&'b str> {
        let written = match self {
            Self::None | Self::Any => return None,
            Self::RootDefault => "_",
            Self::Named(prefix) => prefix,
        };
        bindings.iter().rfind(|(known, _)| known == written).map(|(_, uri)| uri.as_str())
    }
}

/// The four types of XPath.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Nodes,
    Boolean,
    Number,
    String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Last,
    Position,
    Count,
    Id,
    LocalName,
    NamespaceUri,
    Name,
    String,
    Concat,
    StartsWith,
    Contains,
    SubstringBefore,
    SubstringAfter,
    Substring,
    StringLength,
    NormalizeSpace,
    Translate,
    Boolean,
    Not,
    True,
    False,
    Lang,
    Number,
    Sum,
    Floor,
    Ceiling,
    Round,
}

impl Function {
    /// Each function's name, and the least and most arguments that it takes.
    pub(super) const ALL: [(&'static str, Self, usize, usize); 27] = [
        ("last", Self::Last, 0, 0),
        ("position", Self::Position, 0, 0),
        ("count", Self::Count, 1, 1),
        ("id", Self::Id, 1, 1),
        ("local-name", Self::LocalName, 0, 1),
        ("namespace-uri", Self::NamespaceUri, 0, 1),
        ("name", Self::Name, 0, 1),
        ("string", Self::String, 0, 1),
        ("concat", Self::Concat, 2, usize::MAX),
        ("starts-with", Self::StartsWith, 2, 2),
        ("contains", Self::Contains, 2, 2),
        ("substring-before", Self::SubstringBefore, 2, 2),
        ("substring-after", Self::SubstringAfter, 2, 2),
        ("substring", Self::Substring, 2, 3),
        ("string-length", Self::StringLength, 0, 1),
        ("normalize-space", Self::NormalizeSpace, 0, 1),
        ("translate", Self::Translate, 3, 3),
        ("boolean", Self::Boolean, 1, 1),
        ("not", Self::Not, 1, 1),
        ("true", Self::True, 0, 0),
        ("false", Self::False, 0, 0),
        ("lang", Self::Lang, 1, 1),
        ("number", Self::Number, 0, 1),
        ("sum", Self::Sum, 1, 1),
        ("floor", Self::Floor, 1, 1),
        ("ceiling", Self::Ceiling, 1, 1),
        ("round", Self::Round, 1, 1),
    ];

    pub fn takes_nodes(self) -> bool {
        matches!(self, Self::Count | Self::LocalName | Self::NamespaceUri | Self::Name | Self::Sum)
    }

    pub(super) fn result(self) -> Type {
        use Function::*;
        match self {
            Id => Type::Nodes,
            StartsWith | Contains | Boolean | Not | True | False | Lang => Type::Boolean,
            Last | Position | Count | StringLength | Number | Sum | Floor | Ceiling | Round => Type::Number,
            LocalName | NamespaceUri | Name | String | Concat | SubstringBefore | SubstringAfter
            | Substring | NormalizeSpace | Translate => Type::String,
        }
    }
}

impl Expr {
    /// The type of the result. Only a variable's is not known from the syntax.
    pub fn result(&self) -> Option<Type> {
        Some(match self {
            Self::Or(_) | Self::And(_) | Self::Compare(..) => Type::Boolean,
            Self::Arithmetic(..) | Self::Negate(_) | Self::Number(_) => Type::Number,
            Self::Union(_) | Self::Path(_) => Type::Nodes,
            Self::Literal(_) | Self::AnyValue => Type::String,
            Self::Call(function, _) => function.result(),
            Self::Variable(_) => return None,
        })
    }
}
