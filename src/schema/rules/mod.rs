//! What the Shape, Names and Types options ask of one table, checked before any input is read.
//!
//! Options on values act on a chunk's text columns (`prepare`, `fill`) and on the plan. They find their
//! fields by name and namespace alone, so that a field met later cannot change what earlier ones got.
//! Options on shapes and names act on the typed columns, in `shape`.

mod fill;
mod place;
mod prepare;

use jiff::tz::TimeZone;

pub use fill::Filler;
pub use place::{Place, snake_case};

use crate::error::{Error, Result};
use crate::options::{Attributes, FieldOptions, Fractions, Mixed, Options, Trim, pair};
use crate::value::{self, Declaration};

#[derive(Clone, Debug, Default)]
pub struct Rules {
    /// Later ones win.
    pub each: Vec<Rule>,
    pub flatten: bool,
    pub flatten_lists: bool,
    pub mixed: Option<Mixed>,
    pub attributes: Option<Attributes>,
    /// The top-level columns are those of `--column`.
    pub selects: bool,
    pub snake_case: bool,
    pub prefix: Option<String>,
    /// Each list will be a table of its own.
    pub normalize: bool,
    all_text: bool,
    fractions: Option<Fractions>,
    namespaces: Vec<(String, String)>,
}

#[derive(Clone, Debug)]
pub struct Rule {
    /// The `FIELD` as given; [`ALL`] for every field.
    pub field: String,
    pub option: &'static str,
    pub effect: Effect,
    /// What `field` may have been called before `--rename` and `--prefix`.
    paths: Vec<String>,
}

pub const ALL: &str = "*";

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Type(Declaration),
    Zone(TimeZone),
    DecimalMark(char),
    GroupMark(char),
    Currency(String),
    Null(Vec<String>),
    FillDown,
    Raw,
    Trim(Trim),
    MaxLength(usize),
    First,
    Last,
    List,
    Explode,
    Rename(String),
    Keep,
    Drop,
}

impl Effect {
    /// It acts on the typed columns.
    pub fn reshapes(&self) -> bool {
        matches!(self, Self::Trim(_) | Self::MaxLength(_)) || !self.is_on_values()
    }

    /// On a struct, it concerns the `_text`.
    fn is_on_values(&self) -> bool {
        !(self.is_on_names() || matches!(self, Self::First | Self::Last | Self::List | Self::Explode))
    }

    pub fn is_on_names(&self) -> bool {
        matches!(self, Self::Rename(_) | Self::Keep | Self::Drop)
    }
}

impl Rules {
    /// `namespaces` are the prefixes that `options` bind, with their URIs.
    pub fn new(options: &Options, namespaces: &[(String, String)]) -> Result<Self> {
        let mut rules = Self {
            each: Vec::new(),
            flatten: options.flatten || options.flatten_lists,
            flatten_lists: options.flatten_lists,
            mixed: options.mixed.filter(|&mixed| mixed != Mixed::Both),
            attributes: options.attributes.filter(|&form| form != Attributes::Columns),
            selects: !options.column.is_empty(),
            snake_case: options.snake_case,
            prefix: options.prefix.clone(),
            normalize: options.normalize,
            all_text: options.all_text,
            fractions: options.fractions,
            namespaces: namespaces.to_vec(),
        };
        let everywhere = FieldOptions {
            timezone: options.timezone.clone(),
            decimal_mark: options.decimal_mark,
            group_mark: options.group_mark,
            currency: options.currency.clone(),
            null: options.null.clone(),
            trim: options.trim,
            ..FieldOptions::default()
        };
        rules.add_section(ALL, &everywhere)?;
        options.field.iter().try_for_each(|(field, section)| rules.add_section(field, section))?;
        rules.add_flags(options)?;
        // A rule for one field beats one for all.
        rules.each.sort_by_key(|rule| rule.field != ALL);
        rules.trace_names();
        Ok(rules)
    }

    fn add(&mut self, option: &'static str, field: &str, effect: Effect) -> Result<()> {
        let takes_all =
            !effect.is_on_names() && !matches!(effect, Effect::List | Effect::Explode | Effect::Raw);
        if field.is_empty() || (field == ALL && !takes_all) {
            return Err(Error::usage(format!("--{option} needs the name of a field, not `{field}`")));
        }
        let contradicts = |rule: &Rule| {
            let picks = |effect: &Effect| matches!(effect, Effect::First | Effect::Last | Effect::Explode);
            rule.field == field && rule.effect != effect && picks(&rule.effect) && picks(&effect)
        };
        if let Some(other) = self.each.iter().find(|rule| contradicts(rule)) {
            return Err(Error::usage(format!(
                "`{field}` cannot have both --{} and --{option}",
                other.option
            )));
        }
        self.each.push(Rule { field: field.to_owned(), option, effect, paths: Vec::new() });
        Ok(())
    }

    fn add_section(&mut self, field: &str, section: &FieldOptions) -> Result<()> {
        let marks = [section.decimal_mark, section.group_mark];
        if let Some(mark) =
            marks.iter().flatten().find(|mark| mark.is_ascii_digit() || matches!(mark, '-' | '+'))
        {
            return Err(Error::usage(format!("`{mark}` is part of a number, so it cannot be a mark")));
        }
        if let Some(mark) = marks[0].filter(|_| marks[0] == marks[1]) {
            return Err(Error::usage(format!("`{mark}` cannot be both the decimal mark and the group mark")));
        }
        let kind = match (&section.kind, &section.format) {
            (Some(kind), None) => Some(kind.parse()?),
            (Some(kind), Some(format)) => Some(kind.parse::<Declaration>()?.with_format(format)?),
            (None, Some(format)) => return Err(Error::usage(format!("the format `{format}` needs a type"))),
            (None, None) => None,
        };
        let effects = [
            ("type", kind.map(Effect::Type)),
            ("timezone", section.timezone.as_deref().map(value::zone).transpose()?.map(Effect::Zone)),
            ("decimal-mark", section.decimal_mark.map(Effect::DecimalMark)),
            ("group-mark", section.group_mark.map(Effect::GroupMark)),
            ("currency", section.currency.clone().map(Effect::Currency)),
            ("null", (!section.null.is_empty()).then(|| Effect::Null(section.null.clone()))),
            ("trim", section.trim.map(Effect::Trim)),
            ("max-length", section.max_length.map(Effect::MaxLength)),
            ("fill-down", section.fill_down.then_some(Effect::FillDown)),
            ("raw", section.raw.then_some(Effect::Raw)),
            ("first", section.first.then_some(Effect::First)),
            ("last", section.last.then_some(Effect::Last)),
            ("list", section.list.then_some(Effect::List)),
            ("explode", section.explode.then_some(Effect::Explode)),
            ("rename", section.rename.clone().filter(|name| !name.is_empty()).map(Effect::Rename)),
            ("keep", section.keep.then_some(Effect::Keep)),
            ("drop", section.drop.then_some(Effect::Drop)),
        ];
        effects
            .into_iter()
            .try_for_each(|(option, effect)| effect.map_or(Ok(()), |effect| self.add(option, field, effect)))
    }

    fn add_flags(&mut self, options: &Options) -> Result<()> {
        for (option, fields, effect) in [
            ("fill-down", &options.fill_down, Effect::FillDown),
            ("raw", &options.raw, Effect::Raw),
            ("first", &options.first, Effect::First),
            ("last", &options.last, Effect::Last),
            ("list", &options.list, Effect::List),
            ("explode", &options.explode, Effect::Explode),
            ("keep", &options.keep, Effect::Keep),
            ("drop", &options.drop, Effect::Drop),
        ] {
            fields.iter().try_for_each(|field| self.add(option, field, effect.clone()))?;
        }
        for given in &options.types {
            let (field, kind) = pair("type", "FIELD=TYPE", given)?;
            self.add("type", field, Effect::Type(kind.parse()?))?;
        }
        for given in &options.rename {
            let (old, new) = pair("rename", "OLD=NEW", given)?;
            if new.is_empty() {
                return Err(Error::usage(format!("--rename needs a new name in `{given}`")));
            }
            self.add("rename", old, Effect::Rename(new.to_owned()))?;
        }
        for given in &options.max_length {
            let (field, length) = pair("max-length", "FIELD=N", given)?;
            let length = length.parse().map_err(|_| Error::usage(format!("`{length}` is not a length")))?;
            self.add("max-length", field, Effect::MaxLength(length))?;
        }
        Ok(())
    }

    fn trace_names(&mut self) {
        let renames: Vec<_> = (self.each.iter())
            .filter_map(|Rule { field: old, effect, .. }| match effect {
                Effect::Rename(new) => Some((old.clone(), new.clone())),
                _ => None,
            })
            .collect();
        for rule in &mut self.each {
            rule.paths.push(rule.field.clone());
            // These meet the final names too.
            if rule.effect.is_on_names() {
                continue;
            }
            rule.paths.extend(
                self.prefix.iter().filter_map(|prefix| rule.field.strip_prefix(prefix)).map(str::to_owned),
            );
            for (old, new) in &renames {
                let within = old.rsplit_once('/').map(|(parent, _)| format!("{parent}/{new}"));
                let rests = [Some(new), within.as_ref()]
                    .into_iter()
                    .flatten()
                    .filter_map(|new| rule.field.strip_prefix(new));
                let rests = rests.filter(|rest| rest.is_empty() || rest.starts_with('/'));
                rule.paths.extend(rests.map(|rest| format!("{old}{rest}")));
            }
        }
    }

    pub fn has(&self, wanted: impl Fn(&Effect) -> bool) -> bool {
        self.each.iter().any(|rule| wanted(&rule.effect))
    }

    /// Whether the typed columns are written otherwise than as the plan has them.
    pub fn reshape(&self) -> bool {
        let regroups = self.flatten || self.mixed.is_some() || self.attributes == Some(Attributes::Map);
        regroups || self.snake_case || self.prefix.is_some() || self.has(Effect::reshapes)
    }
}
