//! The Names options, in their order: duplicates, snake case, renames, the prefix, and what is kept or dropped.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::schema::{Effect, Rules, Taken, snake_case};
use crate::table::{Batch, Column, Content, Form, Label, roles};

pub type Marks = HashMap<Label, Mark>;

/// What a column keeps of its origin while it is reshaped.
#[derive(Clone, Debug, Default)]
pub struct Mark {
    /// The indexes of the rules that name it, or a struct that it was taken out of, by its path in the record.
    pub rules: Vec<usize>,
    /// Its name was made by flattening.
    pub generated: bool,
}

/// Which columns are written, and under which names.
pub struct Naming {
    columns: Vec<Named>,
    /// The XPaths of the columns that are not.
    pub left_out: HashSet<String>,
    pub notes: Vec<String>,
}

struct Named {
    /// Among the columns that are given.
    index: usize,
    label: Arc<Label>,
    mark: Mark,
    is_list: bool,
    renamed: bool,
    kept: bool,
    dropped: bool,
    /// Empty for values and for a map.
    fields: Vec<Named>,
}

impl Naming {
    /// Adds the rules that found a column to `matched`.
    pub fn new(rules: &Rules, columns: &[Column], marks: &Marks, matched: &mut HashSet<usize>) -> Self {
        let (mut columns, mut notes) = (Named::all(columns, marks), Vec::new());
        settle(&mut columns, &|named| !named.mark.generated, &mut notes);
        if rules.snake_case {
            each(&mut columns, &mut |named| {
                let snake = snake_case(&named.label.name);
                named.mark.generated = snake != named.label.name;
                named.rename(&snake);
            });
            settle(&mut columns, &|named| !named.mark.generated, &mut notes);
        }
        // All are found before any is renamed, so that two names can be swapped.
        let mut chosen = |columns: &mut [Named], wanted: fn(&Effect) -> bool| {
            let rules = rules.each.iter().enumerate().filter(|(_, rule)| wanted(&rule.effect));
            let found: Vec<_> = rules
                .map(|(index, rule)| {
                    (index, routes(columns, &rule.field, index, rule.effect == Effect::Drop))
                })
                .collect();
            matched.extend(found.iter().filter(|(_, routes)| !routes.is_empty()).map(|(index, _)| *index));
            found
                .into_iter()
                .flat_map(|(index, routes)| routes.into_iter().map(move |route| (index, route)))
                .collect::<Vec<_>>()
        };
        for (index, route) in chosen(&mut columns, |effect| matches!(effect, Effect::Rename(_))) {
            if let Effect::Rename(name) = &rules.each[index].effect {
                let named = at(&mut columns, &route);
                named.renamed = true;
                named.rename(name);
            }
        }
        if let Some(prefix) = &rules.prefix {
            add_prefix(&mut columns, prefix, true, rules.normalize);
        }
        settle(&mut columns, &|named| named.renamed, &mut notes);
        for (index, route) in chosen(&mut columns, |effect| matches!(effect, Effect::Keep | Effect::Drop)) {
            let named = at(&mut columns, &route);
            *if rules.each[index].effect == Effect::Keep { &mut named.kept } else { &mut named.dropped } =
                true;
        }
        let mut left_out = HashSet::default();
        prune(&mut columns, !rules.has(|effect| *effect == Effect::Keep), &mut left_out);
        let notes =
            notes.into_iter().filter(|(xpath, _)| !left_out.contains(xpath)).map(|(_, note)| note).collect();
        Self { columns, left_out, notes }
    }

    pub fn apply(&self, batch: Batch) -> Batch {
        Batch { rows: batch.rows, columns: apply(&self.columns, batch.columns) }
    }
}

fn apply(names: &[Named], columns: Vec<Column>) -> Vec<Column> {
    let mut names = names.iter().peekable();
    let named = columns.into_iter().enumerate().filter_map(|(index, mut column)| {
        let named = names.next_if(|named| named.index == index)?;
        column.label = named.label.clone();
        if let (Content::Fields { fields, .. }, false) = (&mut column.content, named.fields.is_empty()) {
            *fields = apply(&named.fields, std::mem::take(fields));
        }
        Some(column)
    });
    named.collect()
}

impl Named {
    fn all(columns: &[Column], marks: &Marks) -> Vec<Self> {
        let named = |(index, column): (usize, &Column)| Self {
            index,
            label: column.label.clone(),
            mark: marks.get(&*column.label).cloned().unwrap_or_default(),
            is_list: column.form == Form::List,
            renamed: false,
            kept: false,
            dropped: false,
            fields: if column.form == Form::Map { Vec::new() } else { Self::all(column.fields(), marks) },
        };
        columns.iter().enumerate().map(named).collect()
    }

    fn rename(&mut self, name: &str) {
        self.label = self.label.renamed(name);
    }

    /// A column that another option asked for, such as `_file`.
    fn is_ours(&self) -> bool {
        self.label.xpath.starts_with("$_")
    }
}

fn each(columns: &mut [Named], visit: &mut impl FnMut(&mut Named)) {
    for named in columns {
        visit(named);
        each(&mut named.fields, visit);
    }
}

fn find<'a>(columns: &'a [Named], route: &[usize]) -> &'a Named {
    route[1..].iter().fold(&columns[route[0]], |named, &index| &named.fields[index])
}

fn at<'a>(columns: &'a mut [Named], route: &[usize]) -> &'a mut Named {
    route[1..].iter().fold(&mut columns[route[0]], |named, &index| &mut named.fields[index])
}

/// To those of `fields` that will be columns of a table: all if they are `on_top`.
fn add_prefix(fields: &mut [Named], prefix: &str, on_top: bool, normalize: bool) {
    for named in fields {
        let is_table = normalize && named.is_list;
        if (on_top || is_table) && !named.renamed && !named.is_ours() {
            named.rename(&format!("{prefix}{}", named.label.name));
        }
        add_prefix(&mut named.fields, prefix, is_table, normalize);
    }
}

/// Makes the names in each struct unique. Those that are `preferred` keep theirs. Each note comes after the
/// XPath that it is about.
fn settle(columns: &mut [Named], preferred: &dyn Fn(&Named) -> bool, notes: &mut Vec<(String, String)>) {
    let (mut taken, mut order) = (Taken::new([]), (0..columns.len()).collect::<Vec<_>>());
    order.sort_by_key(|&index| !preferred(&columns[index]));
    order.retain(|&index| !taken.claim(&columns[index].label.name));
    for index in order {
        let (name, wanted) = (taken.unique(&columns[index].label.name), &columns[index].label);
        let note = format!("{} is named {name}, since {} is taken", wanted.xpath, wanted.name);
        notes.push((wanted.xpath.clone(), note));
        columns[index].rename(&name);
    }
    columns.iter_mut().for_each(|named| settle(&mut named.fields, preferred, notes));
}

/// The way to the column that is now called `field`; or else to each that the rule `index` has marked.
fn routes(columns: &[Named], field: &str, index: usize, drops: bool) -> Vec<Vec<usize>> {
    fn called(columns: &[Named], field: &str) -> Option<Vec<usize>> {
        columns.iter().enumerate().find_map(|(at, named)| match field.strip_prefix(&named.label.name)? {
            "" => Some(vec![at]),
            rest => Some([vec![at], called(&named.fields, rest.strip_prefix('/')?)?].concat()),
        })
    }
    fn marked(columns: &[Named], index: usize) -> Vec<Vec<usize>> {
        let within = |(at, named): (usize, &Named)| {
            let rests = if named.mark.rules.contains(&index) {
                vec![Vec::new()]
            } else {
                marked(&named.fields, index)
            };
            rests.into_iter().map(move |rest| [vec![at], rest].concat())
        };
        columns.iter().enumerate().flat_map(within).collect()
    }
    let marked = marked(columns, index);
    // `--drop a --rename b=a` puts `b` in the place of `a`.
    let is_replaced = |route: &Vec<usize>| {
        drops && find(columns, route).renamed && marked.iter().any(|own| !find(columns, own).renamed)
    };
    called(columns, field).filter(|route| !is_replaced(route)).map_or(marked, |route| vec![route])
}

/// Removes what is dropped or not kept, the offsets of dropped timestamps, and structs that are left empty.
fn prune(columns: &mut Vec<Named>, kept: bool, left_out: &mut HashSet<String>) {
    let mut dropped = None;
    columns.retain_mut(|named| {
        let is_orphan = dropped.is_some() && roles::timestamp_of(&named.label.xpath) == dropped.as_deref();
        dropped = named.dropped.then(|| named.label.xpath.clone());
        let (kept, is_struct) = (kept || named.kept || named.is_ours(), !named.fields.is_empty());
        prune(&mut named.fields, kept, left_out);
        let stays = !named.dropped && !is_orphan && if is_struct { !named.fields.is_empty() } else { kept };
        if !stays {
            each(std::slice::from_mut(named), &mut |named| _ = left_out.insert(named.label.xpath.clone()));
        }
        stays
    });
}
