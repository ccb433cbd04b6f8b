//! Start and end tags, with attribute defaults applied and namespaces resolved.

use std::ops::Range;
use std::sync::Arc;

use super::decoder::Decoder;
use super::departure::Departure;
use super::fault::{Fault, Parsed};
use super::name::{self, Name, XML_NAMESPACE, XMLNS_NAMESPACE};
use super::scope::Scope;
use super::syntax::{self, byte_at, skip_space};
use crate::scan::BASELINE;

/// A parsed start tag. One value is reused for many tags, so that reading them allocates nothing.
#[derive(Clone, Default)]
pub struct StartTag {
    /// The element's name, then its attributes'.
    names: String,
    name_length: usize,
    values: Vec<u8>,
    attributes: Vec<Slot>,
    /// What is in force inside the element.
    pub scope: Scope,
    /// It is written `<a/>`.
    pub empty: bool,
}

#[derive(Clone)]
struct Slot {
    name: Range<usize>,
    value: Range<usize>,
    at: usize,
}

pub struct Attribute<'a> {
    pub name: Name<'a>,
    /// UTF-8, if the text was.
    pub value: &'a [u8],
    /// Where its name is written; the tag's start for a default.
    pub at: usize,
}

/// What follows a start tag's name or one of its attributes.
pub enum InTag<'t> {
    End {
        empty: bool,
        after: usize,
    },
    /// An attribute, whose value starts at `value`, just after its opening quote.
    Attribute {
        name: &'t str,
        at: usize,
        value: usize,
    },
}

pub fn in_tag(text: &[u8], from: usize) -> Parsed<InTag<'_>> {
    let at = skip_space(text, from);
    match byte_at(text, at)? {
        b'>' => return Ok(InTag::End { empty: false, after: at + 1 }),
        b'/' if byte_at(text, at + 1)? == b'>' => return Ok(InTag::End { empty: true, after: at + 2 }),
        b'/' | b'<' => return Err(Fault::invalid(at, "a start tag is not closed by `>` or `/>`")),
        _ if at == from => {
            return Err(Fault::invalid(at, "white space, `>` or `/>` was expected in a start tag"));
        }
        _ => {}
    }
    let name = syntax::name(text, at)?;
    let equals = skip_space(text, at + name.len());
    if byte_at(text, equals)? != b'=' {
        return Err(Fault::invalid(at, format!("the attribute `{name}` has no value")));
    }
    let quote = skip_space(text, equals + 1);
    match byte_at(text, quote)? {
        b'"' | b'\'' => Ok(InTag::Attribute { name, at, value: quote + 1 }),
        _ => Err(Fault::invalid(quote, format!("the value of `{name}` is not in quotes"))),
    }
}

/// The name in the start tag at `at`.
#[inline]
pub fn element_name(text: &[u8], at: usize) -> Parsed<&str> {
    syntax::name(text, at + 1).map_err(|fault| fault.advise("in text, write `<` as &lt;"))
}

/// Reads the end tag at `at`, which must close `open`.
pub fn end_tag(text: &[u8], at: usize, open: Option<&str>) -> Parsed<usize> {
    let after_name = open.and_then(|open| text.get(at + 2..)?.strip_prefix(open.as_bytes()));
    if let Some(rest @ [b'>', ..]) = after_name {
        return Ok(text.len() - rest.len() + 1);
    }
    let found = syntax::name(text, at + 2)?;
    let close = skip_space(text, at + 2 + found.len());
    match open {
        None => Err(Fault::invalid(at, format!("</{found}> closes nothing"))),
        Some(open) if open != found => {
            Err(Fault::invalid(at, format!("expected </{open}>, found </{found}>")))
        }
        _ if byte_at(text, close)? == b'>' => Ok(close + 1),
        _ => Err(Fault::invalid(close, format!("the end tag of `{found}` is not closed by `>`"))),
    }
}

#[cold]
pub fn too_deep(at: usize, limit: usize) -> Fault {
    Fault::invalid(at, format!("elements nest more than {limit} deep"))
        .advise("raise the limit with --max-depth")
}

#[cold]
fn duplicate_attribute(name: &str, at: usize) -> Fault {
    Fault::invalid(at, format!("the attribute `{name}` appears twice"))
}

impl StartTag {
    /// Reads the start tag at `at`, which stands in `outer`, and returns the index after it.
    pub fn read(&mut self, decoder: &mut Decoder, text: &[u8], at: usize, outer: &Scope) -> Parsed<usize> {
        self.names.clear();
        self.values.clear();
        self.attributes.clear();
        self.names.push_str(element_name(text, at)?);
        self.name_length = self.names.len();
        let mut next = at + 1 + self.name_length;
        let after = loop {
            match in_tag(text, next)? {
                InTag::Attribute { name, at, value } => {
                    next = self.push(decoder, name, at, text, value, text[value - 1])?;
                }
                InTag::End { empty, after } => {
                    self.empty = empty;
                    break after;
                }
            }
        };
        if decoder.dtd.attributes.contains_key(self.qualified()) {
            self.apply_dtd(decoder, at)?;
        }
        let declares = |slot: &Slot| self.names.as_bytes()[slot.name.clone()] == *b"xmlns";
        if self.names.bytes().any(|byte| byte == b':') || self.attributes.iter().any(declares) {
            self.resolve(decoder, at, outer)?;
        } else if self.scope != *outer {
            self.scope = outer.clone();
        }
        self.refuse_duplicates()?;
        Ok(after)
    }

    fn push(
        &mut self,
        decoder: &mut Decoder,
        name: &str,
        at: usize,
        text: &[u8],
        value: usize,
        quote: u8,
    ) -> Parsed<usize> {
        let (name_start, value_start) = (self.names.len(), self.values.len());
        self.names.push_str(name);
        let after = decoder.value(BASELINE, text, value, quote, &mut self.values)?;
        self.attributes.push(Slot {
            name: name_start..self.names.len(),
            value: value_start..self.values.len(),
            at,
        });
        Ok(after)
    }

    fn apply_dtd(&mut self, decoder: &mut Decoder, at: usize) -> Parsed<()> {
        let dtd = Arc::clone(&decoder.dtd);
        let written = self.attributes.len();
        for rule in &dtd.attributes[self.qualified()] {
            let found =
                self.attributes[..written].iter().position(|slot| self.names[slot.name.clone()] == rule.name);
            let index = match (found, &rule.default) {
                (Some(index), _) => index,
                (None, None) => continue,
                (None, Some(default)) => {
                    decoder.charge(rule.name.len() + default.len())?;
                    // A default may hold either quote, but never a NUL.
                    let closed = [default.as_bytes(), b"\0"].concat();
                    decoder.in_default = true;
                    let pushed = self.push(decoder, &rule.name, at, &closed, 0, 0);
                    decoder.in_default = false;
                    pushed.map_err(|fault| fault.in_entity(&rule.name, at))?;
                    self.attributes.len() - 1
                }
            };
            if rule.tokenized {
                let value = &mut self.attributes[index].value;
                let tokens: Vec<_> =
                    self.values[value.clone()].split(|&b| b == b' ').filter(|t| !t.is_empty()).collect();
                let collapsed = tokens.join(&b' ');
                value.end = value.start + collapsed.len();
                self.values[value.clone()].copy_from_slice(&collapsed);
            }
        }
        Ok(())
    }

    fn resolve(&mut self, decoder: &mut Decoder, at: usize, outer: &Scope) -> Parsed<()> {
        let declarations = self.attributes.iter().filter_map(|slot| {
            let prefix = match name::split(&self.names[slot.name.clone()])? {
                ("", "xmlns") => "",
                ("xmlns", prefix) => prefix,
                _ => return None,
            };
            // Invalid UTF-8 is reported by whoever validates the text.
            Some((prefix, str::from_utf8(&self.values[slot.value.clone()]).unwrap_or_default(), slot.at))
        });
        for (prefix, uri, at) in declarations.clone() {
            let reserved =
                prefix == "xmlns" || uri == XMLNS_NAMESPACE || (prefix == "xml") != (uri == XML_NAMESPACE);
            if reserved || (uri.is_empty() && !prefix.is_empty()) {
                decoder.depart(Departure::LooseName, at)?;
            }
        }
        self.scope = outer.with(declarations.map(|(prefix, uri, _)| (prefix, uri)));
        if self.qualified().starts_with("xmlns:") {
            decoder.depart(Departure::LooseName, at)?;
        }
        let attributes = self.attributes.iter().map(|slot| (&self.names[slot.name.clone()], slot.at));
        for (name, at) in std::iter::once((self.qualified(), at)).chain(attributes) {
            if !self.scope.resolves(name) {
                let lawful = name::split(name).is_some();
                decoder
                    .depart(if lawful { Departure::UndeclaredPrefix } else { Departure::LooseName }, at)?;
            }
        }
        Ok(())
    }

    fn refuse_duplicates(&self) -> Parsed<()> {
        const FEW: usize = 12;
        let count = self.attributes.len();
        let spelling = |index: usize| &self.names.as_bytes()[self.attributes[index].name.clone()];
        let may_clash =
            |a: &[u8], b: &[u8]| a.last() == b.last() && (a == b || (a.contains(&b':') && b.contains(&b':')));
        if count <= FEW && !(1..count).any(|i| (0..i).any(|j| may_clash(spelling(i), spelling(j)))) {
            return Ok(());
        }
        let mut seen = foldhash::HashSet::default();
        let twice = self
            .attributes()
            .find(|attribute| !seen.insert((attribute.name.namespace, attribute.name.local)));
        twice.map_or(Ok(()), |attribute| Err(duplicate_attribute(attribute.name.qualified, attribute.at)))
    }

    /// Where the namespace declarations end, in the tag that was read at `at`, if they all come first.
    pub fn declarations_end(&self, text: &[u8], at: usize) -> Option<usize> {
        let declares = |attribute: &Attribute| attribute.name.namespace == XMLNS_NAMESPACE;
        let count = self.attributes().filter(declares).count();
        let last =
            self.attributes().take_while(declares).nth(count.checked_sub(1)?).filter(|last| last.at > at)?;
        let Ok(InTag::Attribute { value, .. }) = in_tag(text, last.at - 1) else { return None };
        Some(value + memchr::memchr(text[value - 1], &text[value..])? + 1)
    }

    pub fn qualified(&self) -> &str {
        &self.names[..self.name_length]
    }

    pub fn name(&self) -> Name<'_> {
        self.scope.element(self.qualified())
    }

    /// In written order, then the defaults. Namespace declarations are among them, in `XMLNS_NAMESPACE`.
    pub fn attributes(&self) -> impl Iterator<Item = Attribute<'_>> {
        self.attributes.iter().map(|slot| Attribute {
            name: self.scope.attribute(&self.names[slot.name.clone()]),
            value: &self.values[slot.value.clone()],
            at: slot.at,
        })
    }
}
