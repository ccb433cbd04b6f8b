//! `--flatten` and `--flatten-lists`: fields move up to their grandparents.

use std::sync::Arc;

use super::fate::Fates;
use super::names::{Mark, Marks};
use super::regroup::{ATTRIBUTES, is_own_text, is_own_xml};
use crate::error::{Error, Result};
use crate::schema::{Effect, Rules};
use crate::table::{Column, Content, Form, Label, each_of, roles};

pub struct Flattener<'a> {
    pub rules: &'a Rules,
    pub fates: &'a Fates,
    /// Only the template's columns are named; a batch's get those names by position.
    pub marks: Option<&'a mut Marks>,
}

impl Flattener<'_> {
    pub fn fields(&mut self, columns: Vec<Column>) -> Result<Vec<Column>> {
        let mut flat = Vec::with_capacity(columns.len());
        for mut column in columns {
            if let (Content::Fields { fields, .. }, true) = (&mut column.content, column.form != Form::Map) {
                *fields = self.fields(std::mem::take(fields))?;
            }
            match (column.form, self.fates.width(&column)) {
                (Form::List, Some(width)) => self.spread(&column, width, &mut flat)?,
                (Form::Optional, _) if !column.fields().is_empty() => {
                    for field in column.fields() {
                        flat.push(Column {
                            label: self.label(&column, Some(field), None),
                            ..lift(field, &column)?
                        });
                    }
                }
                _ => flat.push(column),
            }
        }
        Ok(flat)
    }

    /// Appends the columns of each item of `list`, whose fields are flat.
    fn spread(&mut self, list: &Column, width: u32, flat: &mut Vec<Column>) -> Result<()> {
        let mut ranks = vec![0; list.owners.len()];
        (1..ranks.len()).for_each(|at| {
            ranks[at] = (ranks[at - 1] + 1) * usize::from(list.owners[at] == list.owners[at - 1])
        });
        if ranks.iter().any(|&rank| rank >= width as usize) && !self.fates.of(list).dropped {
            return Err(Error::data(format!(
                "{} has more than the {width} items that have columns",
                list.label.xpath
            )));
        }
        let itself = [Column { form: Form::Optional, owners: each_of(ranks.len()), ..list.clone() }];
        let is_struct = !list.fields().is_empty();
        let fields = if is_struct { list.fields() } else { &itself };
        let mut buckets = vec![Vec::new(); fields.len() * width as usize];
        for (index, field) in fields.iter().enumerate() {
            for (at, &item) in field.owners.iter().enumerate().filter(|&(_, &item)| is_present(list, item)) {
                buckets
                    .get_mut(ranks[item as usize] * fields.len() + index)
                    .into_iter()
                    .for_each(|bucket| bucket.push(at as u32));
            }
        }
        for (slot, chosen) in buckets.into_iter().enumerate() {
            let (field, rank) = (&fields[slot % fields.len()], slot / fields.len());
            flat.push(Column {
                label: self.label(list, is_struct.then_some(field), Some(rank)),
                ..chosen_of(field, list, chosen)?
            });
        }
        Ok(())
    }

    /// The label of a `field` of `parent`, or of `parent` itself, in the item of this `rank`.
    fn label(&mut self, parent: &Column, field: Option<&Column>, rank: Option<usize>) -> Arc<Label> {
        let Some(marks) = &mut self.marks else { return parent.label.clone() };
        let has_text = parent.fields().iter().any(is_own_text);
        let is_itself = |field: &&Column| is_own_text(field) || (is_own_xml(field) && !has_text);
        let marks_of = |column: &Column| marks.get(&*column.label).cloned().unwrap_or_default().rules;
        let (mut stem, mut rules) = (&parent.label.name, field.map(marks_of).unwrap_or_default());
        for index in marks_of(parent) {
            match &self.rules.each[index].effect {
                // A column that keeps the element's name is renamed alone.
                Effect::Rename(new) if rank.is_some() || !has_text => stem = new,
                Effect::Rename(_) if field.filter(is_itself).is_none() => {}
                _ => rules.push(index),
            }
        }
        let (timestamps, own) = (roles::timestamp_of(&parent.label.xpath), &parent.label.xpath);
        let own = timestamps.unwrap_or(own);
        let (stem, item) = match rank {
            Some(rank) => (format!("{stem}_{rank}"), format!("{own}[{}]", rank + 1)),
            None => (stem.clone(), own.to_owned()),
        };
        let (name, xpath) = match field.filter(|field| !is_itself(field)) {
            None => (stem, if timestamps.is_some() { roles::offset_of(&item) } else { item }),
            Some(field) => {
                let Label { name, xpath, .. } = &*field.label;
                let is_ours = is_own_xml(field) || name == ATTRIBUTES || name.starts_with("_text_offset");
                let name =
                    if is_ours { name.trim_start_matches("_text").trim_start_matches('_') } else { name };
                let (times, path) = (roles::timestamp_of(xpath), roles::timestamp_of(xpath).unwrap_or(xpath));
                let path = path
                    .strip_prefix(own)
                    .map_or_else(|| format!("{item}/{path}"), |rest| format!("{item}{rest}"));
                (format!("{stem}_{name}"), times.map_or_else(|| path.clone(), |_| roles::offset_of(&path)))
            }
        };
        let generated = rank.is_some() || field.filter(is_itself).is_none();
        let label = Label::new(name, xpath);
        marks.insert((*label).clone(), Mark { rules, generated });

        label
    }
}

fn is_present(column: &Column, occurrence: u32) -> bool {
    column.nulls().is_none_or(|nulls| nulls.is_valid(occurrence as usize))
}

/// `field`, owned by the owners of its `parent`.
fn lift(field: &Column, parent: &Column) -> Result<Column> {
    if parent.nulls().is_some() {
        let present =
            (0..field.owners.len() as u32).filter(|&at| is_present(parent, field.owners[at as usize]));
        return chosen_of(field, parent, present.collect());
    }
    let is_everywhere = parent.owners.last().is_none_or(|&last| last as usize + 1 == parent.owners.len());
    let moved = || field.owners.iter().map(|&owner| parent.owners[owner as usize]).collect();
    Ok(Column { owners: if is_everywhere { field.owners.clone() } else { moved() }, ..field.clone() })
}

/// The `chosen` occurrences of `field`, owned by the owners of its `parent`.
fn chosen_of(field: &Column, parent: &Column, chosen: Vec<u32>) -> Result<Column> {
    let owners = chosen.iter().map(|&at| parent.owners[field.owners[at as usize] as usize]).collect();
    let content = if chosen.len() == field.owners.len() {
        field.content.clone()
    } else {
        field.take_occurrences(chosen)?
    };
    Ok(Column { label: field.label.clone(), form: field.form, owners, content })
}
