//! Follows each rule's `FIELD` down a tree of fields.

use heck::ToSnakeCase;

use super::{ALL, Effect, Rule, Rules};
use crate::options::{Attributes, Fractions};
use crate::shred::Yield;
use crate::table::roles;
use crate::value::{Declaration, Evidence, Spelling, Type};
use crate::xml::name::Key;

/// One field, and the rules that lead to it or below it.
#[derive(Clone)]
pub struct Place<'r> {
    pub rules: &'r Rules,
    /// The index of a rule, and what is left of its path; in the order of the rules.
    pending: Vec<(usize, &'r str)>,
    attribute: bool,
}

/// Leading underscores stay, and so does a name in a script without capitals.
pub fn snake_case(name: &str) -> String {
    let words = name.trim_start_matches('_');
    let needs_it =
        words.contains(|c: char| c.is_uppercase() || c == ' ' || (c.is_ascii_punctuation() && c != '_'));
    match words.to_snake_case() {
        snake if needs_it && !snake.is_empty() => format!("{}{snake}", &name[..name.len() - words.len()]),
        _ => name.to_owned(),
    }
}

impl Rules {
    pub fn record(&self) -> Place<'_> {
        let paths = self.each.iter().enumerate().flat_map(|(index, rule)| {
            rule.paths
                .iter()
                .map(move |path| (index, if path == "." { "" } else { path.trim_start_matches("./") }))
        });
        Place { rules: self, pending: paths.collect(), attribute: false }
    }

    /// A column that `--from-column` carries over.
    pub fn carried(&self, column: &str) -> Place<'_> {
        self.record().below(|| vec![column.to_owned(), roles::carried(column)])
    }

    /// Whether the carried `column` is sure not to be written, whatever fields the records turn out to have.
    pub fn leaves_out(&self, column: &str) -> bool {
        let own = if self.snake_case { snake_case(column) } else { column.to_owned() };
        let prefix = self.prefix.as_deref().unwrap_or_default();
        let written = format!("{prefix}{own}");
        let place = self.carried(column);
        // A rename may give it another name, or its name to another.
        let resembles = |name: &str| {
            [column, &own, &written].iter().any(|stem| name.to_lowercase().starts_with(&stem.to_lowercase()))
        };
        let renames = |(index, rule): (usize, &Rule)| matches!(&rule.effect, Effect::Rename(new) if resembles(new) || resembles(&rule.field) || place.matches().any(|own| own == index));
        if self.each.iter().enumerate().any(renames) {
            return false;
        }
        let fields = |effect: Effect| {
            self.each.iter().filter(move |rule| rule.effect == effect).map(|rule| rule.field.as_str())
        };
        // A name goes first to the column that is written under it, which may be a field's.
        let dropped = fields(Effect::Drop).any(|field| match field == written {
            true => own == column,
            false => field == column && (prefix.is_empty() || !field.starts_with(prefix)),
        });
        // If its name is taken, it gets a number.
        let kept = place.has(&Effect::Keep)
            || fields(Effect::Keep)
                .filter_map(|field| field.strip_prefix(&written))
                .any(|rest| rest.chars().all(|c| c == '_' || c.is_ascii_digit()));
        dropped || (!kept && fields(Effect::Keep).next().is_some())
    }
}

impl<'r> Place<'r> {
    /// The field below that goes by any of `names`.
    pub fn below(&self, names: impl FnOnce() -> Vec<String>) -> Self {
        let named = self.pending.iter().any(|&(_, rest)| rest != ALL);
        let mut names = if named { names() } else { Vec::new() };
        if self.rules.snake_case {
            names.extend(names.iter().map(|name| snake_case(name)).collect::<Vec<_>>());
        }
        let mut pending = Vec::new();
        for &(index, path) in &self.pending {
            let rule = &self.rules.each[index];
            let joins = self.rules.flatten && !rule.effect.is_on_names();
            let rests = names.iter().filter_map(|name| path.strip_prefix(name.as_str())).filter_map(|rest| {
                rest.strip_prefix(|c| c == '/' || (joins && c == '_')).or(rest.is_empty().then_some(""))
            });
            pending.extend(rests.chain((rule.field == ALL).then_some(ALL)).map(|rest| (index, rest)));
        }
        pending.dedup();
        Self { rules: self.rules, pending, attribute: false }
    }

    /// The field below that has `key`, by any name that it could be given.
    pub fn child(&self, key: &Key, prefix: Option<&str>) -> Self {
        let below = self.below(|| {
            let (local, at) = (&key.local, if key.attribute { "@" } else { "" });
            let bound = self.rules.namespaces.iter().filter(|(_, uri)| key.namespace.as_deref() == Some(uri));
            let mut names = vec![local.to_string(), format!("{at}{local}")];
            names.extend(key.attribute.then(|| format!("{local}_attr")));
            for prefix in bound.map(|(prefix, _)| prefix.as_str()).chain(prefix) {
                names.extend([format!("{prefix}_{local}"), format!("{at}{prefix}:{local}")]);
            }
            names
        });
        Self { attribute: key.attribute, ..below }
    }

    /// Whether any rule that is `wanted` leads here or further down.
    pub fn leads_to(&self, wanted: impl Fn(&Effect) -> bool) -> bool {
        self.pending.iter().any(|&(index, _)| wanted(&self.rules.each[index].effect))
    }

    /// The indexes of the rules for this very field.
    pub fn matches(&self) -> impl Iterator<Item = usize> {
        let is_here = |&&(index, rest): &&(usize, &str)| {
            let rule = &self.rules.each[index];
            rest.is_empty()
                || rule.field == ALL
                || (rule.effect.is_on_values() && ["_text", roles::TEXT].contains(&rest))
        };
        self.pending.iter().filter(is_here).map(|&(index, _)| index)
    }

    pub fn effects(&self) -> impl Iterator<Item = &'r Effect> {
        self.matches().map(|index| &self.rules.each[index].effect)
    }

    pub fn has(&self, effect: &Effect) -> bool {
        self.effects().any(|found| found == effect)
    }

    /// Whether a field that `yields` this is written as a map, and not exploded into rows.
    pub fn is_map(&self, yields: Option<Yield>) -> bool {
        yields == Some(Yield::Map) && !self.has(&Effect::Explode)
    }

    pub fn null_words(&self) -> &'r [String] {
        let words = self.effects().filter_map(|effect| match effect {
            Effect::Null(words) => Some(&words[..]),
            _ => None,
        });
        words.last().unwrap_or_default()
    }

    /// The type that the options give to its text.
    pub fn declaration(&self) -> Option<Declaration> {
        let (mut declared, mut text) = (None, self.rules.all_text);
        for effect in self.effects() {
            match effect {
                Effect::Type(declaration) => declared = Some(declaration.clone()),
                Effect::MaxLength(_) => text = true,
                _ => {}
            }
        }
        let must_be_text =
            self.has(&Effect::Raw) || (self.attribute && self.rules.attributes == Some(Attributes::Map));
        match declared {
            Some(Declaration { kind, format }) if !must_be_text => {
                let instants = self.spelling(format.clone()).gives_instants();
                Some(Declaration { kind: if instants { kind.zoned(true) } else { kind }, format })
            }
            _ => (text || must_be_text).then_some(Declaration { kind: Type::String, format: None }),
        }
    }

    pub fn spelling(&self, format: Option<String>) -> Spelling {
        let mut spelling = Spelling { format, ..Spelling::default() };
        for effect in self.effects() {
            match effect {
                Effect::Zone(zone) => spelling.zone = Some(zone.clone()),
                Effect::DecimalMark(mark) => spelling.decimal_mark = Some(*mark),
                Effect::GroupMark(mark) => spelling.group_mark = Some(*mark),
                Effect::Currency(sign) => spelling.currency = Some(sign.clone()),
                _ => {}
            }
        }
        spelling
    }

    /// The type of its text, which would be `usual` without options. A string for timestamps of which only some name a zone.
    pub fn kind(&self, usual: Type, evidence: &Evidence, inferred: bool) -> Type {
        match (self.declaration(), self.rules.fractions) {
            (Some(Declaration { kind, .. }), _) if kind.is_timestamp() && !kind.is_zoned() => {
                evidence.zoned().map_or(Type::String, |zoned| kind.zoned(zoned))
            }
            (Some(declaration), _) => declaration.kind,
            (None, Some(fractions @ (Fractions::Double | Fractions::Decimal))) if inferred => {
                evidence.with_fractions(fractions == Fractions::Decimal).unwrap_or(usual)
            }
            (None, _) => usual,
        }
    }
}
