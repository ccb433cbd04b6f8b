//! Strings, numbers and booleans, one for each context node.

use std::borrow::Cow;
use std::ops::Range;

use super::items::{Item, Sets, part, singles};
use super::{Batch, Foci, Values};
use crate::xml::name::Name;
use crate::xml::render::Renderer;
use crate::xpath::code::Code;
use crate::xpath::tree::View;
use crate::xpath::value::{Value, compared_as};
use crate::xpath::{Comparison, Function, Type, apply};

type Text<'s> = Cow<'s, [u8]>;

/// What a value can be converted to.
pub trait Scalar<'s>: Clone {
    /// It asks of a node-set only whether it is empty.
    const IS_BOOLEAN: bool = false;

    fn of(value: Value<'s>) -> Self;
}

impl<'s> Scalar<'s> for Value<'s> {
    fn of(value: Value<'s>) -> Self {
        value
    }
}

impl Scalar<'_> for bool {
    const IS_BOOLEAN: bool = true;

    #[inline(always)]
    fn of(value: Value) -> Self {
        value.boolean()
    }
}

impl Scalar<'_> for f64 {
    #[inline(always)]
    fn of(value: Value) -> Self {
        value.number(View::EMPTY)
    }
}

impl<'s> Scalar<'s> for Text<'s> {
    #[inline(always)]
    fn of(value: Value<'s>) -> Self {
        value.into_string(View::EMPTY)
    }
}

/// For each context node, the values that a comparison looks at.
struct Side<T> {
    values: Vec<T>,
    spans: Vec<Range<u32>>,
}

fn booleans<'s, T: Scalar<'s>>(all: impl Iterator<Item = bool>) -> Vec<T> {
    all.map(|truth| T::of(Value::Boolean(truth))).collect()
}

fn numbers<'s, T: Scalar<'s>>(all: impl Iterator<Item = f64>) -> Vec<T> {
    all.map(|number| T::of(Value::Number(number))).collect()
}

impl<'s> Batch<'s> {
    pub(super) fn scalars<T: Scalar<'s>>(&self, code: &'s Code, foci: Foci) -> Option<Vec<T>> {
        let count = foci.items.len();
        Some(match code {
            _ if code.result() == Type::Nodes && T::IS_BOOLEAN => {
                booleans(self.nodes_in_any_order(code, foci)?.spans.iter().map(|span| !span.is_empty()))
            }
            _ if code.result() == Type::Nodes => {
                self.string_values(self.nodes(code, foci)?.iter().map(|set| set.first().copied()))?
            }
            Code::String(text) => vec![T::of(Value::String((**text).into())); count],
            Code::Number(number) => vec![T::of(Value::Number(*number)); count],
            Code::Column(index, _) if let Values::Scalars(values) = &self.columns[index - 1] => {
                // In a predicate, one long text may be copied for many nodes.
                let size = |row: usize| if let Value::String(text) = &values[row] { text.len() } else { 0 };
                self.affords(foci.rows().map(size).sum::<usize>() / 16)?;
                foci.rows().map(|row| T::of(values[row].clone())).collect()
            }
            Code::And(parts) | Code::Or(parts) => {
                let is_and = matches!(code, Code::And(_));
                let mut all = vec![is_and; count];
                for part in parts {
                    for (so_far, own) in all.iter_mut().zip(self.scalars::<bool>(part, foci)?) {
                        *so_far = if is_and { *so_far & own } else { *so_far | own };
                    }
                }
                booleans(all.into_iter())
            }
            Code::Arithmetic(how, pair) => {
                let (left, right) = (self.scalars(&pair[0], foci)?, self.scalars(&pair[1], foci)?);
                numbers(left.into_iter().zip(right).map(|(a, b)| how.apply(a, b)))
            }
            Code::Compare(how, pair) => booleans(self.compare(*how, pair, foci)?.into_iter()),
            Code::Call(function, arguments) => self.call(*function, arguments, foci)?,
            _ => return None,
        })
    }

    fn call<T: Scalar<'s>>(&self, function: Function, arguments: &'s [Code], foci: Foci) -> Option<Vec<T>> {
        let places = (0..foci.items.len()).map(|at| foci.places.get(at).copied().unwrap_or((1, 1)));
        let nodes = || self.nodes(&arguments[0], foci);
        Some(match function {
            Function::Position => numbers(places.map(|(position, _)| position.into())),
            Function::Last => numbers(places.map(|(_, size)| size.into())),
            Function::Count => numbers(
                self.nodes_in_any_order(&arguments[0], foci)?.spans.iter().map(|span| span.len() as f64),
            ),
            Function::Sum => {
                let Side { values, spans } = self.values_of::<f64>(nodes()?)?;
                let mut last = (0..0, 0.0);
                numbers(spans.into_iter().map(|span| {
                    if span != last.0 {
                        last = (span.clone(), part(&values, &span).iter().fold(0.0, |sum, next| sum + next));
                    }
                    last.1
                }))
            }
            Function::Name => self.names(&nodes()?, |name| name.qualified)?,
            Function::LocalName => self.names(&nodes()?, |name| name.local)?,
            Function::NamespaceUri => self.names(&nodes()?, |name| name.namespace)?,
            Function::Boolean | Function::Not => {
                let truths = self.scalars::<bool>(&arguments[0], foci)?;
                booleans(truths.into_iter().map(|truth| truth == (function == Function::Boolean)))
            }
            _ => {
                let (texts, figures) = arguments.split_at(function.strings_taken(arguments.len()));
                let texts = texts.iter().map(|code| self.scalars::<Text>(code, foci));
                let figures = figures.iter().map(|code| self.scalars::<f64>(code, foci));
                let (mut texts, figures): (Vec<_>, Vec<_>) =
                    (texts.collect::<Option<_>>()?, figures.collect::<Option<_>>()?);
                let first_figure = texts.len();
                let value = |at: usize| {
                    let string = |index: usize| std::mem::take(&mut texts[index][at]);
                    T::of(apply(function, arguments.len(), string, |index| figures[index - first_figure][at]))
                };
                (0..foci.items.len()).map(value).collect()
            }
        })
    }

    fn names<T: Scalar<'s>>(&self, sets: &Sets, part: fn(Name) -> &str) -> Option<Vec<T>> {
        let name = |set: &[Item]| {
            let Some(&item) = set.first().filter(|item| !item.is_text) else { return Some("") };
            let found = self.found(item);
            let sighted = found.sighting(item.occurrence).map(|own| found.spelling(own.spelling).name());
            sighted.or_else(|| found.only_name()).map(part)
        };
        sets.iter().map(|set| Some(T::of(Value::String(name(set)?.as_bytes().into())))).collect()
    }

    /// An item that is missing has the empty string.
    fn string_values<T: Scalar<'s>>(&self, items: impl Iterator<Item = Option<Item>>) -> Option<Vec<T>> {
        let (mut values, mut bytes, mut renderer) = (Vec::with_capacity(items.size_hint().0), 0, None);
        for item in items {
            let text: Text = match item.map(|item| (self.found(item), item.occurrence)) {
                None => Text::default(),
                Some((found, occurrence)) if let Some(text) = found.leaf_text(occurrence) => text.into(),
                Some((found, occurrence)) => {
                    found.inner_text(occurrence, renderer.get_or_insert_with(Renderer::new))?.into()
                }
            };
            // Many rows may lead to one long text.
            bytes += text.len();
            self.affords(bytes / 16)?;
            values.push(T::of(Value::String(text)));
        }
        Some(values)
    }

    fn values_of<T: Scalar<'s>>(&self, Sets { items, spans }: Sets) -> Option<Side<T>> {
        Some(Side { values: self.string_values(items.into_iter().map(Some))?, spans })
    }

    fn side<T: Scalar<'s>>(&self, code: &'s Code, foci: Foci) -> Option<Side<T>> {
        let count = foci.items.len();
        Some(match code {
            _ if code.result() == Type::Nodes && !T::IS_BOOLEAN => {
                self.values_of(self.nodes_in_any_order(code, foci)?)?
            }
            Code::String(_) | Code::Number(_) => {
                let values = self.scalars(code, Foci::on(&foci.items[..count.min(1)]))?;
                Side { values, spans: vec![0..1; count] }
            }
            _ => Side { values: self.scalars(code, foci)?, spans: singles(0..count).collect() },
        })
    }

    fn compare(&self, how: Comparison, pair: &'s [Code; 2], foci: Foci) -> Option<Vec<bool>> {
        match compared_as(how, [pair[0].result(), pair[1].result()]) {
            Type::Boolean => self.any_pair(pair, foci, |&a: &bool, &b| how.holds(a.into(), b.into())),
            Type::Number => self.any_pair(pair, foci, |&a: &f64, &b| how.holds(a, b)),
            _ => self.any_pair(pair, foci, |a: &Text, b| (a == b) == (how == Comparison::Equal)),
        }
    }

    fn any_pair<T: Scalar<'s>>(
        &self,
        [left, right]: &'s [Code; 2],
        foci: Foci,
        holds: impl Fn(&T, &T) -> bool,
    ) -> Option<Vec<bool>> {
        let (left, right) = (self.side(left, foci)?, self.side(right, foci)?);
        let (mut truths, mut work, mut last, mut truth) =
            (Vec::with_capacity(left.spans.len()), 0, None, false);
        for spans in left.spans.iter().zip(&right.spans) {
            if last.replace(spans) != Some(spans) {
                let (own, others) = (part(&left.values, spans.0), part(&right.values, spans.1));
                work += own.len() * others.len();
                self.affords(work / 16)?;
                truth = own.iter().any(|a| others.iter().any(|b| holds(a, b)));
            }
            truths.push(truth);
        }
        Some(truths)
    }
}
