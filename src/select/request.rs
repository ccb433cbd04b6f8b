//! The options that hold XPaths, parsed.

use crate::error::{Error, Result};
use crate::options::{Options, Provenance};
use crate::schema::Taken;
use crate::xpath::code::Code;
use crate::xpath::value::to_number;
use crate::xpath::{self, Binder, Comparison, Expr, NodeTest, Start};

#[derive(Clone, Debug)]
pub struct Request {
    pub(super) binder: Binder,
    pub(super) columns: Vec<Column>,
    pub(super) pairs: Vec<Pairs>,
    /// The record's own fields are columns too.
    pub(super) inferred: bool,
    /// Each row is told its XPath.
    pub(super) locates: bool,
    /// The record was found unaided.
    pub(super) guessed: bool,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub source: String,
    pub expr: Expr,
}

/// A `--map` or a `--pivot`.
#[derive(Clone, Debug)]
pub struct Pairs {
    pub pivot: bool,
    pub field: Vec<String>,
    /// The key's and the value's XPath, as written and parsed.
    pub key: (String, Expr),
    pub value: (String, Expr),
}

impl Request {
    pub fn new(options: &Options, prefixes: &[(String, String)]) -> Result<Self> {
        let mut binder = Binder::default();
        binder.namespaces = prefixes.to_vec();
        for given in &options.var {
            let (name, value) = given
                .split_once('=')
                .ok_or_else(|| Error::usage(format!("--var takes NAME=VALUE, not `{given}`")))?;
            binder.variables.push((name.into(), Code::String(value.as_bytes().into())));
        }
        let mut columns: Vec<_> = options
            .column
            .iter()
            .chain(&options.add)
            .map(|given| Column::new(given))
            .collect::<Result<_>>()?;
        let mut taken = Taken::new([]);
        let repeated: Vec<_> = columns.iter_mut().filter(|column| !taken.claim(&column.name)).collect();
        repeated.into_iter().for_each(|column| column.name = taken.unique(&column.name));
        let maps = options.map.iter().map(|given| Pairs::new(given, false));
        let pairs: Vec<_> =
            maps.chain(options.pivot.iter().map(|given| Pairs::new(given, true))).collect::<Result<_>>()?;
        for (index, later) in pairs.iter().enumerate() {
            if pairs[..index]
                .iter()
                .any(|earlier| earlier.field.iter().zip(&later.field).all(|(a, b)| a == b))
            {
                return Err(Error::usage(format!(
                    "{} overlaps another --map or --pivot",
                    later.field.join("/")
                )));
            }
        }
        Ok(Self {
            binder,
            columns,
            pairs,
            inferred: options.column.is_empty(),
            locates: options.with.contains(&Provenance::Xpath),
            guessed: options.record.is_none(),
        })
    }

    /// Whether `record` or a column orders values by a string that is no number, which is never true.
    pub fn orders_by_text(&self, record: &Expr) -> Result<bool> {
        let mut binder = self.binder.clone();
        let mut codes = vec![binder.bind(record)?];
        codes.extend(super::columns::bind(self, record, &mut binder)?.into_iter().map(|column| column.code));
        let is_text =
            |code: &Code| matches!(code, Code::String(text) if !text.is_empty() && to_number(text).is_nan());
        let orders = |code: &Code| match code {
            Code::Compare(Comparison::Equal | Comparison::NotEqual, _) => false,
            Code::Compare(_, operands) => operands.iter().any(is_text),
            _ => false,
        };
        Ok(codes.iter().any(|code| code.contains(&orders)))
    }

    /// Whether it asks for more than the records as they are.
    pub fn shapes_rows(&self) -> bool {
        !self.columns.is_empty() || !self.pairs.is_empty() || self.locates
    }
}

impl Column {
    /// Reads `[NAME=]XPATH`. What stands before the first `=` is a name unless it has XPath's punctuation.
    fn new(given: &str) -> Result<Self> {
        let is_name = |name: &str| {
            !name.contains(['[', '(', '\'', '"', '@', '/', '$', '<', '>', '!', '|']) && name.trim() != "."
        };
        let named = given.split_once('=').filter(|(name, source)| {
            is_name(name)
                || (!name.contains(['[', '\'', '"'])
                    && xpath::parse(given).is_err()
                    && xpath::parse(source).is_ok())
        });
        let (name, source) = named.unwrap_or(("", given));
        let expr = xpath::parse(source)?;
        let name =
            Some(name.trim()).filter(|name| !name.is_empty()).or_else(|| last_name(&expr)).unwrap_or("value");
        Ok(Self { name: name.into(), source: source.trim().into(), expr })
    }
}

/// The last name outside predicates.
fn last_name(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Or(parts) | Expr::And(parts) | Expr::Union(parts) | Expr::Call(_, parts) => {
            parts.iter().rev().find_map(last_name)
        }
        Expr::Compare(_, left, right) | Expr::Arithmetic(_, left, right) => {
            last_name(right).or_else(|| last_name(left))
        }
        Expr::Negate(operand) => last_name(operand),
        Expr::Variable(name) => Some(name),
        Expr::Path(path) => {
            let named = path.steps.iter().rev().find_map(|step| match &step.test {
                NodeTest::Name(name) => name.local.as_deref(),
                NodeTest::Comment => Some("comment"),
                _ => None,
            });
            named.or_else(|| if let Start::Filter(nodes, _) = &path.start { last_name(nodes) } else { None })
        }
        Expr::Literal(_) | Expr::AnyValue | Expr::Number(_) => None,
    }
}

impl Pairs {
    /// Reads `FIELD=KEY,VALUE`, where either XPath may hold commas.
    fn new(given: &str, pivot: bool) -> Result<Self> {
        let flag = if pivot { "pivot" } else { "map" };
        let misspelt =
            || Error::usage(format!("--{flag} takes FIELD=KEY,VALUE, as in tag=@k,@v, not `{given}`"));
        let (field, both) = given.split_once('=').ok_or_else(misspelt)?;
        let parsed = |source: &str| Ok::<_, Error>((source.trim().to_owned(), xpath::parse(source)?));
        let commas = || both.match_indices(',').map(|(at, _)| at);
        let comma =
            commas().find(|&at| parsed(&both[..at]).is_ok()).or(commas().next()).ok_or_else(misspelt)?;
        let field = field.split('/').map(str::to_owned).collect();
        Ok(Self { pivot, field, key: parsed(&both[..comma])?, value: parsed(&both[comma + 1..])? })
    }
}
