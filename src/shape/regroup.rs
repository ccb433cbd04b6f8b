//! The changes that stay within one field: its items, its strings, its markup and its attributes.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::DataType;

use super::fate::{Fate, Fates, Pick};
use crate::error::Result;
use crate::options::{Attributes, Mixed, Trim};
use crate::schema::{Rules, below, with_markup};
use crate::table::{Column, Content, Form, Label, Strings, each_of, interleave, roles, with_nulls};

pub const ATTRIBUTES: &str = "_attributes";

pub fn is_own_text(column: &Column) -> bool {
    column.label.name == "_text" && column.label.xpath.ends_with(roles::TEXT)
}

pub fn is_own_xml(column: &Column) -> bool {
    column.label.name == "_xml" && column.label.xpath.ends_with(roles::XML)
}

/// `columns` are the fields of the `count` occurrences of `parent`.
pub fn fields(
    columns: Vec<Column>,
    count: usize,
    parent: &str,
    rules: &Rules,
    fates: &Fates,
) -> Result<Vec<Column>> {
    let mut columns: Vec<_> =
        columns.into_iter().map(|column| field(column, rules, fates)).collect::<Result<_>>()?;
    if let (Some(mixed), Some(xml)) = (rules.mixed, columns.iter().position(is_own_xml)) {
        let xml = columns.remove(xml);
        if let (Mixed::Xml, Some(at)) = (mixed, columns.iter().position(is_own_text)) {
            columns[at] = all_as_xml(&columns[at], xml)?;
        }
    }
    if rules.attributes == Some(Attributes::Map) && !(rules.selects && parent.is_empty()) {
        let prefix = below(parent, "@");
        let key_of = |column: &Column| {
            let key =
                column.label.xpath.strip_prefix(&prefix).filter(|key| !key.contains(['/', '[', ' ']))?;
            (column.form == Form::Optional && column.fields().is_empty()).then(|| key.to_owned())
        };
        if let Some(at) = columns.iter().position(|column| key_of(column).is_some()) {
            let attributes = columns.extract_if(.., |column| key_of(column).is_some());
            let kept = attributes.filter(|column| !fates.of(column).dropped);
            let entries: Vec<_> = kept.filter_map(|column| Some((key_of(&column)?, column))).collect();
            columns.insert(at, map_of(&entries, count, &format!("{prefix}*"))?);
        }
    }
    Ok(columns)
}

fn field(mut column: Column, rules: &Rules, fates: &Fates) -> Result<Column> {
    let fate = fates.of(&column);
    if let Some(pick) = fate.pick {
        column = picked(column, pick)?;
    } else if fate.list {
        column.form = Form::List;
    }
    column.content = match column.content {
        Content::Values(values) => Content::Values(cut(values, fate)?),
        map if column.form == Form::Map => map,
        Content::Fields { fields: inner, nulls } => {
            let inner = fields(inner, column.owners.len(), &column.label.xpath, rules, fates)?;
            match &inner[..] {
                // Prose that is kept in one form, and has no attributes, is a plain string.
                [only @ Column { content: Content::Values(values), .. }]
                    if rules.mixed.is_some() && (is_own_text(only) || is_own_xml(only)) =>
                {
                    Content::Values(for_each_owner(values, &only.owners, column.owners.len())?)
                }
                _ => Content::Fields { fields: inner, nulls },
            }
        }
    };
    Ok(column)
}

/// One value for each of `count` owners. A nil owns none, and gets a null.
fn for_each_owner(values: &ArrayRef, owners: &[u32], count: usize) -> Result<ArrayRef> {
    if owners.len() == count {
        return Ok(values.clone());
    }
    let mut picks = vec![None; count];
    owners.iter().zip(0u32..).for_each(|(&owner, at)| picks[owner as usize] = Some(at));
    Ok(arrow_select::take::take(values, &arrow_array::UInt32Array::from(picks), None)?)
}

fn picked(column: Column, pick: Pick) -> Result<Column> {
    let owners = &column.owners;
    let neighbour = |at: usize| owners.get(if pick == Pick::First { at.wrapping_sub(1) } else { at + 1 });
    let candidates = if column.form == Form::List { 0..owners.len() } else { return Ok(column) };
    let chosen: Vec<u32> =
        candidates.filter(|&at| neighbour(at) != Some(&owners[at])).map(|at| at as u32).collect();
    if chosen.len() == owners.len() {
        return Ok(Column { form: Form::Optional, ..column });
    }
    let owners = chosen.iter().map(|&at| owners[at as usize]).collect();
    Ok(Column {
        form: Form::Optional,
        owners,
        content: column.take_occurrences(chosen)?,
        label: column.label,
    })
}

/// Trims strings, and cuts them to their greatest length.
fn cut(values: ArrayRef, fate: Fate) -> Result<ArrayRef> {
    let Some(strings) =
        values.as_string_opt::<i32>().filter(|_| fate.trim.is_some() || fate.max_length.is_some())
    else {
        return Ok(values);
    };
    let kept = |at: usize| {
        let text = match fate.trim {
            Some(Trim::Left) => strings.value(at).trim_start(),
            Some(Trim::Right) => strings.value(at).trim_end(),
            Some(Trim::Both) => strings.value(at).trim(),
            None => strings.value(at),
        };
        let beyond =
            fate.max_length.filter(|&most| text.len() > most).and_then(|most| text.char_indices().nth(most));
        beyond.map_or(text, |(end, _)| &text[..end])
    };
    if (0..strings.len()).all(|at| kept(at).len() == strings.value(at).len()) {
        return Ok(values);
    }
    let mut built = Strings::new();
    for at in 0..strings.len() {
        built.bytes.extend_from_slice(kept(at).as_bytes());
        built.end()?;
    }
    Ok(with_nulls(&built.finish()?, strings.nulls().cloned()))
}

fn strings_of(column: &Column) -> Result<StringArray> {
    let Content::Values(values) = &column.content else { unreachable!("text is no struct") };
    Ok(arrow_cast::cast(values, &DataType::Utf8)?.as_string().clone())
}

/// `xml`, and the escaped `text` of each occurrence that has no markup.
fn all_as_xml(text: &Column, xml: Column) -> Result<Column> {
    let plain = strings_of(text)?;
    let place = |owner: &u32| text.owners.partition_point(|earlier| earlier < owner) as u32;
    let all = with_markup(&plain, &xml.owners.iter().map(place).collect::<Vec<_>>(), &strings_of(&xml)?)?;
    let all = Column::dense(xml.label, with_nulls(&all, plain.nulls().cloned()));
    Ok(Column { owners: text.owners.clone(), ..all })
}

/// One map for each of `count` owners, with an entry for each of `attributes` that it has.
fn map_of(attributes: &[(String, Column)], count: usize, xpath: &str) -> Result<Column> {
    let mut starts = vec![0u32; count + 1];
    let all_owners = attributes.iter().flat_map(|(_, column)| column.owners.iter());
    all_owners.for_each(|&owner| starts[owner as usize + 1] += 1);
    (0..count).for_each(|owner| starts[owner + 1] += starts[owner]);
    let (mut sources, mut owners) = (vec![(0, 0); starts[count] as usize], vec![0; starts[count] as usize]);
    for ((_, column), attribute) in attributes.iter().zip(0u32..) {
        for (&owner, at) in column.owners.iter().zip(0u32..) {
            let slot = &mut starts[owner as usize];
            (sources[*slot as usize], owners[*slot as usize]) = ((attribute, at), owner);
            *slot += 1;
        }
    }
    let picks = sources.iter().map(|&(attribute, at)| (attribute as usize, at as usize));
    let texts: Vec<_> = attributes.iter().map(|(_, column)| strings_of(column)).collect::<Result<_>>()?;
    let values = interleave(&texts.iter().map(|text| text as &dyn Array).collect::<Vec<_>>(), picks.clone())?;
    let names = StringArray::from_iter_values(attributes.iter().map(|(key, _)| key));
    let key = Column {
        label: Label::new("key", format!("name({xpath})")),
        form: Form::Required,
        owners: each_of(sources.len()),
        content: Content::Values(interleave(&[&names], picks.map(|(attribute, _)| (0, attribute)))?),
    };
    let value = Column::dense(Label::new("value", format!("string({xpath})")), values);
    let content = Content::Fields { fields: vec![key, value], nulls: None };
    Ok(Column { label: Label::new(ATTRIBUTES, xpath), form: Form::Map, owners: owners.into(), content })
}
