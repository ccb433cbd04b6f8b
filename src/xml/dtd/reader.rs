//! What is known while a DTD is read, and how each declaration adds to it.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::declaration::{Attribute, Cursor, Declaration, Definition, utf8};
use super::parameter::{Parameter, Parameters};
use super::{AttributeRule, Dtd, DtdSettings, Entity};
use crate::xml::fault::{Fault, Parsed};
use crate::xml::reference::predefined;
use crate::xml::syntax::is_xml_char;

/// Where a declaration stands.
#[derive(Clone, PartialEq)]
pub enum Place {
    Document,
    /// In an internal parameter entity that the internal subset refers to.
    InternalEntity,
    /// In the file with this system id, or in an entity that it refers to.
    File(Rc<str>),
}

pub struct Reader<'s> {
    pub settings: &'s DtdSettings<'s>,
    pub dtd: Dtd,
    pub parameters: Parameters,
    /// A parameter entity was not read. It may have held declarations that win over later ones.
    pub after_unread: bool,
    /// The attributes declared so far, by element.
    declared: HashMap<String, HashSet<String>>,
    /// Entities that were found fit to stand in an attribute value.
    pub fit_for_attributes: HashSet<String>,
    /// The first use of an undeclared entity in a default; a fault unless the DTD proves open-ended.
    pub undeclared: Option<Fault>,
}

impl<'s> Reader<'s> {
    pub fn new(settings: &'s DtdSettings<'s>) -> Self {
        Self {
            settings,
            dtd: Dtd::default(),
            parameters: Parameters::default(),
            after_unread: false,
            declared: HashMap::default(),
            fit_for_attributes: HashSet::default(),
            undeclared: None,
        }
    }

    pub fn finish(self) -> Parsed<Dtd> {
        match self.undeclared {
            Some(fault) if !self.dtd.open_ended => Err(fault),
            _ => Ok(self.dtd),
        }
    }

    pub fn cursor<'t>(&self, text: &'t [u8], at: usize) -> Cursor<'t> {
        Cursor { text, at, strict: self.settings.strict }
    }

    /// Checks the characters of text that starts at the index `at`.
    pub fn characters<'t>(&self, bytes: &'t [u8], at: usize) -> Parsed<&'t str> {
        let text = utf8(bytes, at)?;
        let forbidden = |&(_, c): &(usize, char)| c == '\0' || (self.settings.strict && !is_xml_char(c));
        match text.char_indices().find(forbidden) {
            Some((index, c)) => {
                Err(Fault::invalid(at + index, format!("XML forbids the character U+{:04X}", c as u32)))
            }
            None => Ok(text),
        }
    }

    pub fn declare(&mut self, declaration: Declaration, place: &Place) -> Parsed<()> {
        match declaration {
            Declaration::Entity { name, parameter: true, definition } => {
                self.parameter(name, definition, place)
            }
            Declaration::Entity { name, definition, .. } => self.entity(name, definition, place),
            Declaration::Attributes { element, attributes } => {
                attributes.iter().try_for_each(|attribute| self.attribute(element, attribute, place))
            }
            Declaration::Other => Ok(()),
        }
    }

    fn ignoring(&self) -> bool {
        self.after_unread && !self.settings.standalone
    }

    fn parameter(&mut self, name: &str, definition: Definition, place: &Place) -> Parsed<()> {
        let parameter = match definition {
            Definition::Value(value) => {
                self.replacement_text(value, place)?.map(|text| Parameter::Internal(text.into()))
            }
            Definition::External { system_id } => Some(Parameter::external(system_id, place)),
            Definition::Unparsed => None,
        };
        if let Some(parameter) = parameter.filter(|_| !self.ignoring()) {
            self.parameters.declare(name, parameter);
        }
        Ok(())
    }

    fn entity(&mut self, name: &str, definition: Definition, place: &Place) -> Parsed<()> {
        let entity = match definition {
            Definition::Value(value) => self.replacement_text(value, place)?.map(Entity::Internal),
            Definition::External { .. } => Some(Entity::External),
            Definition::Unparsed => Some(Entity::Unparsed),
        };
        if let Some(entity) = entity.filter(|_| !self.ignoring() && predefined(name).is_none()) {
            if *place == Place::Document {
                self.dtd.hidden.remove(name);
            } else if self.settings.strict
                && self.settings.standalone
                && !self.dtd.entities.contains_key(name)
            {
                self.dtd.hidden.insert(name.to_owned());
            }
            self.dtd.entities.entry(name.to_owned()).or_insert(entity);
        }
        Ok(())
    }

    fn attribute(&mut self, element: &str, attribute: &Attribute, place: &Place) -> Parsed<()> {
        if let Some(default) = attribute.default.filter(|_| self.settings.strict) {
            self.check_default(default, place)?;
        }
        if self.ignoring() {
            return Ok(());
        }
        let first = self.declared.entry(element.to_owned()).or_default().insert(attribute.name.to_owned());
        if first && (attribute.tokenized || attribute.default.is_some()) {
            self.dtd.attributes.entry(element.to_owned()).or_default().push(AttributeRule {
                name: attribute.name.to_owned(),
                default: attribute.default.map(|default| match place {
                    Place::Document => default.text.to_owned(),
                    // Line ends have been normalised, so this came from a reference and pairs with no `\n`.
                    _ => default.text.replace('\r', " "),
                }),
                tokenized: attribute.tokenized,
                identifies: attribute.identifies,
            });
        }
        Ok(())
    }
}
