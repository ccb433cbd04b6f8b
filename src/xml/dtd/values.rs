//! The references inside entity values and attribute defaults.

use foldhash::HashSet;

use super::Entity;
use super::declaration::Literal;
use super::parameter::{Source, normalize_line_ends};
use super::reader::{Place, Reader};
use crate::xml::fault::{Fault, Parsed};
use crate::xml::reference::{entity_reference, predefined};
use crate::xml::syntax::{self, is_xml_char};

enum Reference<'t> {
    Character(char),
    Entity(&'t str),
}

/// The reference that the `&` or `%` at `at` starts, and the index after it.
fn reference(text: &str, at: usize) -> Option<(Reference<'_>, usize)> {
    if text[at..].starts_with("&#") {
        let (code, end) = syntax::character_reference(text.as_bytes(), at).ok()??;
        return Some((Reference::Character(char::from_u32(code).filter(|&c| is_xml_char(c))?), end));
    }
    let (name, end) = entity_reference(text.as_bytes(), at).ok()??;
    Some((Reference::Entity(name), end))
}

fn no_reference(sign: &str, at: usize) -> Fault {
    Fault::invalid(at, format!("a `{sign}` in the DTD starts no valid reference"))
}

impl Reader<'_> {
    /// The replacement text of an `EntityValue`; `None` if it needs a parameter entity that was not read.
    pub fn replacement_text(&mut self, value: Literal, place: &Place) -> Parsed<Option<String>> {
        let text = if *place == Place::Document {
            normalize_line_ends(value.text).into()
        } else {
            value.text.into()
        };
        let mut sources = vec![Source { name: String::new(), text, at: 0, file: None }];
        let (mut result, mut whole) = (String::new(), true);
        while let Some(source) = sources.last_mut() {
            let text = source.text.clone();
            let Some(at) = text[source.at..].find(['&', '%']).map(|found| source.at + found) else {
                result.push_str(&text[source.at..]);
                self.parameters.close(source);
                sources.pop();
                continue;
            };
            result.push_str(&text[source.at..at]);
            let (sign, found) = (&text[at..=at], reference(&text, at));
            source.at = found.as_ref().map_or(at + 1, |&(_, end)| end);
            match found {
                Some((Reference::Character(c), _)) => result.push(c),
                Some((Reference::Entity(_), end)) if sign == "&" => result.push_str(&text[at..end]),
                Some((Reference::Entity(name), _)) if matches!(place, Place::File(_)) => {
                    let inner = self.open(name, value.at)?;
                    whole &= inner.is_some();
                    sources.extend(inner);
                }
                Some((Reference::Entity(name), _)) => {
                    let cause =
                        format!("%{name}; stands inside a declaration, which only an external DTD allows");
                    return Err(Fault::invalid(value.at, cause));
                }
                None if self.settings.strict => return Err(no_reference(sign, value.at)),
                // A stray `&` is judged and counted where the entity is used.
                None => {
                    self.dtd.broken |= sign == "%";
                    result.push_str(sign);
                }
            }
        }
        Ok(whole.then_some(result))
    }

    /// The well-formedness constraints on a default, which hold even if no element uses it.
    pub fn check_default(&mut self, default: Literal, place: &Place) -> Parsed<()> {
        let fault = |name: &str, what: &str| {
            Fault::invalid(default.at, format!("an attribute default uses the entity &{name};, which {what}"))
        };
        let mut stack = vec![("", default.text)];
        let mut open = HashSet::default();
        while let Some((current, rest)) = stack.pop() {
            let Some(at) = rest.find('&') else {
                self.fit_for_attributes.insert(current.to_owned());
                continue;
            };
            let (found, end) = reference(rest, at).ok_or_else(|| no_reference("&", default.at))?;
            stack.push((current, &rest[end..]));
            let Reference::Entity(name) = found else { continue };
            if *place == Place::Document && self.dtd.hidden.contains(name) {
                return Err(fault(name, "this standalone document does not declare itself"));
            }
            if predefined(name).is_some() || self.fit_for_attributes.contains(name) {
                continue;
            }
            match self.dtd.entities.get(name) {
                Some(Entity::Internal(text)) if text.contains('<') => return Err(fault(name, "holds `<`")),
                Some(Entity::Internal(_)) if !open.insert(name) => {
                    return Err(fault(name, "refers to itself"));
                }
                Some(Entity::Internal(text)) => stack.push((name, text)),
                Some(_) => return Err(fault(name, "is external")),
                None if *place == Place::Document => {
                    self.undeclared.get_or_insert_with(|| fault(name, "is not declared before it"));
                }
                None => {}
            }
        }
        Ok(())
    }
}
