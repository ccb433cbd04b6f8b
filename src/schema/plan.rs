//! Decides the shape, name and type of every field.

use std::sync::Arc;

use indexmap::IndexMap;

use super::declared::{Declared, DeclaredText};
use super::kinds::KindNames;
use super::names::{Prefixes, Taken, below};
use super::observed::{Observed, Seen};
use super::rules::{Effect, Place, Rules};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::options::Mixed;
use crate::shred::{DEEPEST_FIELD, Derived, Yield};
use crate::table::{Batch, Label, roles};
use crate::value::{Evidence, Family, Type};
use crate::xml::name::Key;

/// How records become columns.
#[derive(Debug)]
pub struct Plan {
    pub root: Field,
    pub kinds: Arc<KindNames>,
    /// The column that says which kind each record is, if there are several.
    pub element: Option<Arc<Label>>,
    pub prefixes: Prefixes,
    /// The columns, with no rows.
    pub template: Batch,
}

#[derive(Debug)]
pub struct Field {
    pub key: Key,
    pub label: Arc<Label>,
    pub repeated: bool,
    /// The most occurrences in one parent.
    pub most: u32,
    /// It is written as its text alone, not as a struct.
    pub scalar: bool,
    pub fields: Vec<Field>,
    pub text: Option<Text>,
    /// Its text is all the text inside it, and its child elements have no fields.
    pub prose: bool,
    pub xml: Option<Arc<Label>>,
    /// Where text mixes with children, its text includes theirs. That is so for prose, and if `_xml` is not kept.
    pub whole_text: bool,
    pub losses: Losses,
    /// What its XPath gives, if one selects it.
    pub yields: Option<Yield>,
    /// It comes after its parent's own text.
    pub added: bool,
    /// The indexes of the rules that may mean it.
    pub rules: Vec<usize>,
}

#[derive(Debug)]
pub struct Text {
    pub kind: Type,
    /// For `_text`, if the field is a struct.
    pub label: Arc<Label>,
    pub offsets: Option<Arc<Label>>,
    /// It is inferred to be a string, though a decimal would hold every value.
    pub nearly_decimal: bool,
}

/// What the occurrences so far had that the columns do not show, and that another plan might need.
#[derive(Clone, Copy, Debug)]
pub struct Losses {
    pub nils: bool,
    /// Some text is empty or has white space around it.
    pub padded: bool,
    pub childless: bool,
    pub nested: bool,
    pub attributes: bool,
}

impl Plan {
    pub fn new(
        observed: &Observed,
        declared: Option<&Declared>,
        rules: &Rules,
        limits: Limits,
    ) -> Result<Self> {
        let (pinning, unseen) =
            (declared.and_then(|declared| declared.pinning.as_deref()), Observed::default());
        let observed = if pinning.is_some() { &unseen } else { observed };
        let mut prefixes = pinning.map(|pinning| pinning.prefixes.clone()).unwrap_or_default();
        let mut pending: Vec<_> = declared.into_iter().collect();
        while let Some(declared) = pending.pop() {
            declared.key.namespace.iter().for_each(|uri| prefixes.add(uri, declared.prefix.as_deref()));
            pending.extend(declared.children.iter().rev());
        }
        if observed.paths > limits.paths() || observed.namespaces.len() > limits.columns {
            return Err(limits.too_many_columns());
        }
        observed.namespaces.iter().for_each(|(uri, prefix)| prefixes.add(uri, prefix.as_deref()));
        let record = rules.record();
        let root =
            Field::new(Key::default(), Label::new("", ""), &observed.root, declared, 0, &prefixes, &record);
        let kinds =
            pinning.map_or_else(|| KindNames::new(&observed.kinds).into(), |pinning| pinning.records.clone());
        let element = (kinds.names().len() > 1).then(|| Label::new("_element", roles::ELEMENT));
        let mut plan = Self { root, kinds, element, prefixes, template: Batch::default() };
        plan.template = plan.build_empty();
        plan.fields().try_for_each(|field| field.check(rules))?;
        // Shaping may leave fewer columns, and checks the limit itself.
        let too_many = plan.template.leaves() > limits.columns && !rules.reshape();
        if too_many { Err(limits.too_many_columns()) } else { Ok(plan) }
    }

    /// The first record's name.
    pub fn first_kind(&self) -> Option<&str> {
        self.kinds.names().next().map(|name| &**name)
    }

    /// The record and all its fields, each before those below it.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.root.all()
    }

    /// The XPath and the name of each field that did not get its local name.
    pub fn renames(&self) -> Vec<(&str, &str)> {
        let renamed = self.fields().filter(|field| *field.key.local != field.label.name);
        renamed.map(|field| (&*field.label.xpath, &*field.label.name)).collect()
    }
}

impl Field {
    fn new(
        key: Key,
        label: Arc<Label>,
        seen: &Seen,
        declared: Option<&Declared>,
        depth: usize,
        prefixes: &Prefixes,
        place: &Place,
    ) -> Self {
        let pin = declared.and_then(|declared| declared.pin.as_ref());
        let open = declared.is_none_or(|declared| declared.open);
        let prose = declared.is_some_and(|declared| declared.prose)
            || (open && seen.is_prose())
            || (depth >= DEEPEST_FIELD && seen.nested > 0);
        let mut children: IndexMap<&Key, Option<&Declared>> = declared
            .iter()
            .flat_map(|declared| &declared.children)
            .map(|child| (&child.key, Some(child)))
            .collect();
        for key in seen.children.keys().filter(|key| declared.is_none_or(|declared| declared.admits(key))) {
            children.entry(key).or_default();
        }
        let unseen = Seen::default();
        let seen_as = |key: &Key| seen.children.get(key).unwrap_or(&unseen);
        let is_added = |key: &Key, declared: Option<&Declared>| {
            derived(seen_as(key), declared).is_some_and(|derived| derived.added)
        };
        let (yields, added) =
            derived(seen, declared).map_or((None, false), |derived| (Some(derived.yields), derived.added));
        // Selected elements give their text, unless they have fields of their own.
        let text_only = yields == Some(Yield::Nodes)
            && (seen.nested == 0 || prose)
            && declared.is_none_or(|declared| declared.children.is_empty());
        children.retain(|key, declared| !text_only && (key.attribute || !prose || is_added(key, *declared)));
        children.sort_by_key(|key, declared| (is_added(key, *declared), !key.attribute));

        let prefixed = children.iter().map(|(&key, declared)| {
            (key, declared.and_then(|declared| declared.prefix.as_deref()).or(seen_as(key).prefix.as_deref()))
        });
        let mut taken = Taken::new(["_text", "_xml", "_element"]);
        let names = match pin {
            Some(_) => children.values().flatten().map(|child| taken.unique(child.pinned_name())).collect(),
            None => taken.name_all(&prefixed.collect::<Vec<_>>()),
        };
        let mut fields: Vec<Self> = Vec::with_capacity(names.len());
        for ((key, declared), name) in children.into_iter().zip(names) {
            let derived = derived(seen_as(key), declared).map(|derived| derived.xpath.clone());
            let prefix =
                seen_as(key).prefix.as_deref().or(declared.and_then(|declared| declared.prefix.as_deref()));
            let place = place.child(key, prefix);
            let label = Label::new(name, derived.unwrap_or_else(|| below(&label.xpath, &prefixes.step(key))));
            fields.push(Self::new(key.clone(), label, seen_as(key), declared, depth + 1, prefixes, &place));
        }

        if place.is_map(yields) {
            // An entry has no room for a third field, so offsets go into a struct with their timestamp.
            for field in &mut fields {
                field.scalar &= field.text.as_ref().is_none_or(|text| text.offsets.is_none());
            }
        }

        let is_mixed = pin.map_or(seen.mixed > 0, |pin| pin.xml);
        let loses_markup = is_mixed && place.rules.mixed == Some(Mixed::Text);
        let kind = match declared.and_then(|declared| declared.text.as_ref()) {
            _ if prose => Some(Type::String),
            Some(text) => Some(declared_type(text, &seen.evidence)),
            None if loses_markup && open => Some(Type::String),
            None => (fields.iter().all(|field| field.added) || (open && seen.texts > 0))
                .then(|| inferred_type(yields, &seen.evidence)),
        };
        let text = kind.map(|usual| {
            // Only a declared type has its keys checked, and `1.5` and `1.50` must stay two.
            let inferred =
                declared.is_none_or(|declared| declared.text.is_none()) && yields != Some(Yield::Key);
            let kind =
                if prose || pin.is_some() { usual } else { place.kind(usual, &seen.evidence, inferred) };
            let label = Label::new("_text", below(&label.xpath, roles::TEXT));
            let offsets = kind.is_zoned() && pin.map_or(seen.evidence.offsets, |pin| pin.offsets);
            let nearly_decimal = kind == Type::String
                && (inferred
                    && !(prose || loses_markup)
                    && place.declaration().is_none()
                    && matches!(yields, None | Some(Yield::Nodes)))
                && seen.evidence.with_fractions(true).is_some();
            Text { offsets: offsets.then(|| label.clone()), kind, label, nearly_decimal }
        });
        let xml = (!text_only && (prose || (is_mixed && text.is_some())))
            .then(|| Label::new("_xml", below(&label.xpath, roles::XML)));
        let whole_text =
            prose || (loses_markup && text.as_ref().is_some_and(|text| text.kind == Type::String));
        let losses = Losses {
            // Filling down adds nils after they are counted.
            nils: seen.nils > 0 || place.leads_to(|effect| *effect == Effect::FillDown),
            padded: seen.evidence.padded,
            childless: seen.count > seen.nested,
            nested: seen.nested > 0,
            attributes: text_only && seen.children.keys().any(|key| key.attribute),
        };
        let repeated = seen.most > 1
            || (yields == Some(Yield::Map) && !fields.is_empty())
            || declared.is_some_and(|declared| declared.repeated);
        let scalar = depth > 0 && fields.is_empty() && xml.is_none();
        let most = pin.and_then(|pin| pin.items).unwrap_or(seen.most);
        let mut field = Self {
            key,
            label,
            repeated,
            most,
            scalar,
            fields,
            text,
            prose,
            xml,
            whole_text,
            losses,
            yields,
            added,
            rules: place.matches().collect(),
        };
        field.name_offsets(&mut taken);
        field
    }

    /// It and all below it, each before its own fields.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|field| pending.extend(field.fields.iter().rev())))
    }

    /// For messages.
    pub fn path(&self) -> &str {
        match self.yields {
            _ if self.label.xpath.is_empty() => "_text",
            Some(_) => &self.label.name,
            None => &self.label.xpath,
        }
    }

    /// Refuses the options that the whole of its values turned out not to allow.
    fn check(&self, rules: &Rules) -> Result<()> {
        let (is_string, path) =
            (self.text.as_ref().is_some_and(|text| text.kind == Type::String), &self.label.xpath);
        let effects = || self.rules.iter().rev().map(|&index| &rules.each[index].effect);
        let declared = effects()
            .find_map(|effect| if let Effect::Type(declared) = effect { Some(declared) } else { None });
        if self.prose && effects().any(|effect| *effect == Effect::FillDown) {
            Err(Error::data(format!("{path} holds markup, so it cannot be filled down"))
                .advise("keep it as one string with --raw"))
        } else if is_string
            && !self.prose
            && declared.is_some_and(|declared| declared.kind.is_timestamp())
            && !effects().any(|effect| *effect == Effect::Raw)
        {
            Err(Error::data(format!("some timestamps in {path} name a zone and others do not"))
                .advise("say which zone the others are in with --timezone"))
        } else if self.yields == Some(Yield::Map)
            && !self.scalar
            && !self.has_entries()
            && !effects().any(|effect| *effect == Effect::Explode)
        {
            Err(Error::data(format!("the map {path} must have just a key and a value"))
                .advise("list those two, and no text of its own, in the job's [schema.fields]"))
        } else {
            Ok(())
        }
    }

    fn has_entries(&self) -> bool {
        let is_pair = matches!(&self.fields[..], [key, _] if key.yields == Some(Yield::Key) && !key.repeated);
        is_pair && self.text.is_none()
    }

    /// An offset column stands beside its timestamp, so a scalar's is named among its siblings.
    fn name_offsets(&mut self, taken: &mut Taken) {
        let scalars = self
            .fields
            .iter_mut()
            .filter(|field| field.scalar)
            .map(|field| (Some(&field.label), &mut field.text));
        for (label, text) in scalars.chain([(None, &mut self.text)]) {
            if let Some(Text { label: own, offsets: Some(offsets), .. }) = text {
                let of = label.unwrap_or(own);
                *offsets =
                    Label::new(taken.unique(&format!("{}_offset", of.name)), roles::offset_of(&of.xpath));
            }
        }
    }
}

fn derived<'a>(seen: &'a Seen, declared: Option<&'a Declared>) -> Option<&'a Derived> {
    seen.derived.as_deref().or_else(|| declared?.derived.as_deref())
}

/// An expression that gives no nodes keeps its type.
fn inferred_type(yields: Option<Yield>, evidence: &Evidence) -> Type {
    match (yields, evidence.decide()) {
        (Some(Yield::String | Yield::Key), _) => Type::String,
        (Some(Yield::Boolean), _) => Type::Bool,
        (Some(Yield::Number), kind) if kind == Type::Int64 || evidence.is_empty() => Type::Int64,
        (Some(Yield::Number), _) => Type::Double,
        (_, kind) => kind,
    }
}

fn declared_type(declared: &DeclaredText, evidence: &Evidence) -> Type {
    let decimal = |(whole, scale): (u32, u32)| match whole + scale {
        ..=18 => Type::Decimal { precision: 18, scale: scale as u8 },
        19..=38 => Type::Decimal { precision: 38, scale: scale as u8 },
        _ => Type::String,
    };
    match (declared, evidence.decide()) {
        (DeclaredText::Fixed(kind), _) => kind.clone(),
        (DeclaredText::Inferred(kind), _) if evidence.is_empty() => kind.clone(),
        (DeclaredText::Any(Family::Decimal), _) if evidence.is_empty() => decimal((0, 0)),
        (DeclaredText::Any(Family::Integer), _) if evidence.is_empty() => Type::Int64,
        (DeclaredText::Any(Family::Timestamp), _) if evidence.is_empty() => Type::Timestamp { zoned: false },
        (DeclaredText::Any(Family::Time), _) if evidence.is_empty() => Type::Time,
        (DeclaredText::Inferred(_) | DeclaredText::Any(Family::Time), inferred)
        | (DeclaredText::Any(Family::Integer), inferred @ Type::Int64)
        | (DeclaredText::Any(Family::Timestamp), inferred @ Type::Timestamp { .. }) => inferred,
        (DeclaredText::Any(Family::Decimal) | DeclaredText::Any(Family::Integer), _) => {
            evidence.digits().map_or(Type::String, decimal)
        }
        (DeclaredText::Any(Family::Timestamp), _) => Type::String,
    }
}
