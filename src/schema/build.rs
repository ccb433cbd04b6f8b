//! Turns a chunk's text columns into typed ones, as a plan says.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, StringArray, new_empty_array};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use foldhash::HashMap;

use super::conform::has_text;
use super::plan::{Field, Plan, Text};
use crate::error::{Error, Result};
use crate::shred::{Nested, Node, Shred, Source, Yield};
use crate::table::{Batch, Column, Content, Form, Label, Strings, interleave, with_nulls};
use crate::value::{self, Type};
use crate::xml::render::{self, Renderer};

impl Plan {
    pub(super) fn build_empty(&self) -> Batch {
        let element = self.element.iter().map(|label| empty(label, Form::Optional, &DataType::Utf8));
        Batch { rows: 0, columns: element.chain(self.root.empty_columns()).collect() }
    }

    /// The plan must have been made with `shred` observed.
    pub fn build(&self, shred: &Shred) -> Result<Batch> {
        let mut columns = Vec::with_capacity(self.template.columns.len());
        if let Some(label) = &self.element {
            let name = |kind| self.kinds.of(kind).unwrap_or_default();
            let names = StringArray::from_iter_values(shred.kinds.all.iter().map(name));
            let mut picks = Vec::with_capacity(shred.rows());
            shred.kinds.runs.iter().for_each(|&(kind, end)| picks.resize(end as usize, kind));
            let kinds = interleave(&[&names], picks.iter().map(|&kind| (0, kind as usize)))?;
            columns.push(Column::dense(label.clone(), kinds));
        }
        self.root.add_columns(&shred.root, &shred.sources, &self.template.columns, &mut columns)?;
        Ok(Batch { rows: shred.rows(), columns })
    }
}

fn empty(label: &Arc<Label>, form: Form, stored: &DataType) -> Column {
    Column { form, ..Column::dense(label.clone(), new_empty_array(stored)) }
}

impl Field {
    fn form(&self) -> Form {
        match self.yields {
            Some(Yield::Map) if !self.scalar => Form::Map,
            Some(Yield::Key) => Form::Required,
            _ if self.repeated => Form::List,
            _ => Form::Optional,
        }
    }

    /// The fields before its own text, and those after it.
    fn own_and_added(&self) -> (&[Self], &[Self]) {
        self.fields.split_at(self.fields.partition_point(|field| !field.added))
    }

    /// The columns of this field's struct.
    fn empty_columns(&self) -> Vec<Column> {
        let text_columns = |text: &Text, label: &Arc<Label>, form: Form| {
            let offsets = text.offsets.as_ref().map(|label| empty(label, form, &DataType::Int16));
            std::iter::once(empty(label, form, &text.kind.arrow())).chain(offsets)
        };
        let add_fields = |fields: &[Self], columns: &mut Vec<Column>| {
            for field in fields {
                match field.text.as_ref().filter(|_| field.scalar) {
                    Some(text) => columns.extend(text_columns(text, &field.label, field.form())),
                    None => {
                        let content = Content::Fields { fields: field.empty_columns(), nulls: None };
                        columns
                            .push(Column { content, ..empty(&field.label, field.form(), &DataType::Null) });
                    }
                }
            }
        };
        let (mut columns, (own, added)) = (Vec::new(), self.own_and_added());
        add_fields(own, &mut columns);
        columns.extend(self.text.iter().flat_map(|text| text_columns(text, &text.label, Form::Optional)));
        columns.extend(self.xml.iter().map(|label| empty(label, Form::Optional, &DataType::Utf8)));
        add_fields(added, &mut columns);
        columns
    }

    /// Appends the columns of this field's struct; `template` has them all, empty, at the same indexes.
    fn add_columns(
        &self,
        node: &Node,
        sources: &[Source],
        template: &[Column],
        columns: &mut Vec<Column>,
    ) -> Result<()> {
        let (own, added) = self.own_and_added();
        Self::add_fields(own, node, sources, template, columns)?;
        self.add_own_text(node, sources, template, columns)?;
        Self::add_fields(added, node, sources, template, columns)
    }

    fn add_fields(
        fields: &[Self],
        node: &Node,
        sources: &[Source],
        template: &[Column],
        columns: &mut Vec<Column>,
    ) -> Result<()> {
        let children: HashMap<_, _> = node.children.iter().map(|child| (&child.key, child)).collect();
        for field in fields {
            let (text, at) = (field.text.as_ref().filter(|_| field.scalar), columns.len());
            let Some(child) = children.get(&field.key) else {
                columns.extend_from_slice(
                    &template[at..=at + usize::from(text.is_some_and(|text| text.offsets.is_some()))],
                );
                continue;
            };
            if let Some(plain) = (field.scalar && field.prose)
                .then(|| rendered(field, child, sources))
                .transpose()?
                .and_then(|(plain, _)| plain)
            {
                columns.push(Column {
                    owners: child.owners.clone(),
                    content: Content::Values(plain),
                    ..template[at].clone()
                });
            } else if let Some(text) = text {
                add_text(text, child, &child.owners, template, columns)?;
            } else {
                let mut fields = Vec::with_capacity(template[at].fields().len());
                field.add_columns(child, sources, template[at].fields(), &mut fields)?;
                let nulls = nil_structs(child);
                if let Some(nulls) = &nulls {
                    // The columns of its own text have a value for every occurrence, even the null ones.
                    let present: Vec<u32> = nulls.valid_indices().map(|at| at as u32).collect();
                    let owns_null = |column: &&mut Column| {
                        column.owners.iter().any(|&owner| nulls.is_null(owner as usize))
                    };
                    for own in fields.iter_mut().filter(owns_null) {
                        (own.content, own.owners) =
                            (own.take_occurrences(present.clone())?, present.clone().into());
                    }
                }
                let content = Content::Fields { fields, nulls };
                columns.push(Column {
                    label: field.label.clone(),
                    form: field.form(),
                    owners: child.owners.clone(),
                    content,
                });
            }
        }
        Ok(())
    }

    fn add_own_text(
        &self,
        node: &Node,
        sources: &[Source],
        template: &[Column],
        columns: &mut Vec<Column>,
    ) -> Result<()> {
        let Some(text) = &self.text else { return Ok(()) };
        let Some(xml) = &self.xml else {
            add_text(text, node, &crate::table::each_of(node.owners.len()), template, columns)?;
            return Ok(());
        };
        let (plain, markup) = rendered(self, node, sources)?;
        match plain {
            Some(plain) => columns.push(Column::dense(text.label.clone(), plain)),
            None => add_text(text, node, &crate::table::each_of(node.owners.len()), template, columns)?,
        }
        columns.push(Column {
            label: xml.clone(),
            form: Form::Optional,
            owners: markup.0,
            content: Content::Values(markup.1),
        });
        Ok(())
    }
}

/// Appends the column of a node's own text, and that of its offsets if it has one.
fn add_text(
    text: &Text,
    node: &Node,
    owners: &ScalarBuffer<u32>,
    template: &[Column],
    columns: &mut Vec<Column>,
) -> Result<()> {
    let values = match (&node.declared, &text.kind) {
        (_, Type::String) => with_nulls(&node.text, textless(node)),
        (Some(values), _) => values.clone(),
        (None, kind) => {
            // Misfits are found while parsing; one that was not must still never become a null.
            let converted = value::convert(node.typed_text(), node.readings.as_ref(), kind);
            match converted.misfits.first() {
                Some(&at) => return Err(super::conform::misfit(node, at as u32, &node.key.local, kind).1),
                None => converted.values,
            }
        }
    };
    let offsets = text.offsets.as_ref().map(|_| value::offsets(node.typed_text(), node.readings.as_ref()));
    for values in std::iter::once(values).chain(offsets) {
        let Column { label, form, .. } = &template[columns.len()];
        columns.push(Column {
            label: label.clone(),
            form: *form,
            owners: owners.clone(),
            content: Content::Values(values),
        });
    }
    Ok(())
}

fn nulls_at(count: usize, occurrences: impl Iterator<Item = u32>) -> Option<NullBuffer> {
    let mut occurrences = occurrences.peekable();
    occurrences.peek()?;
    let mut valid = BooleanBufferBuilder::new(count);
    valid.append_n(count, true);
    occurrences.for_each(|at| valid.set_bit(at as usize, false));
    Some(valid.finish().into())
}

/// Null for a nil, and for an element that has children, unless it has text.
fn textless(node: &Node) -> Option<NullBuffer> {
    let candidates = node.nested.iter().map(|nested| nested.occurrence).chain(node.nils.iter().copied());
    nulls_at(node.text.len(), candidates.filter(|&at| !has_text(node, at)))
}

/// The nils that have no attribute, child or text.
fn nil_structs(node: &Node) -> Option<NullBuffer> {
    let owns = |at: &u32| {
        let nested = node.nested.binary_search_by_key(at, |nested| nested.occurrence).is_ok();
        nested || node.children.iter().any(|child| child.owners.binary_search(at).is_ok())
    };
    nulls_at(node.owners.len(), node.nils.iter().copied().filter(|at| !has_text(node, *at) && !owns(at)))
}

/// The owners and the values of a column.
type Sparse = (ScalarBuffer<u32>, ArrayRef);

/// Any [`Field::whole_text`] of each occurrence; and the inner XML of those that mix text with markup.
fn rendered(field: &Field, node: &Node, sources: &[Source]) -> Result<(Option<ArrayRef>, Sparse)> {
    let (mut plain, mut xml, mut owners) = (Strings::new(), Strings::new(), Vec::new());
    let mut renderer = Renderer::new();
    let (prose, whole) = (field.prose, field.whole_text && !node.nested.is_empty());
    plain.bytes.reserve(if whole { node.text.value_data().len() * 5 / 4 } else { 0 });
    let copy_up_to = |plain: &mut Strings, end: usize| {
        (plain.count()..if whole { end } else { 0 }).try_for_each(|at| {
            plain.bytes.extend_from_slice(node.text.value(at).as_bytes());
            plain.end()
        })
    };
    for nested in node.nested.iter().filter(|nested| prose || has_text(node, nested.occurrence)) {
        copy_up_to(&mut plain, nested.occurrence as usize)?;
        render_content(&mut renderer, nested, sources, &mut plain.bytes, &mut xml)?;
        plain.end()?;
        owners.push(nested.occurrence);
    }
    copy_up_to(&mut plain, node.text.len())?;
    let plain = if whole { Some(plain.finish()?) } else { prose.then(|| node.text.clone()) };
    let nulls = || if prose { None } else { textless(node) };
    Ok((plain.map(|plain| with_nulls(&plain, nulls())), (owners.into(), Arc::new(xml.finish()?))))
}

/// Appends an occurrence's text to `plain`, and makes its inner XML the next of `xml`.
fn render_content(
    renderer: &mut Renderer,
    nested: &Nested,
    sources: &[Source],
    plain: &mut Vec<u8>,
    xml: &mut Strings,
) -> Result<()> {
    let Source { text, dtd } = &sources[nested.source as usize];
    renderer.heed(dtd);
    renderer.content(text, nested.at as usize, plain, &mut xml.bytes).map_err(|_| Error::input_changed())?;
    xml.end()
}

/// The inner XML of each occurrence.
pub(super) fn inner_xml(node: &Node, sources: &[Source]) -> Result<StringArray> {
    let (mut renderer, mut plain, mut nested) = (Renderer::new(), Vec::new(), node.nested.iter().peekable());
    inner_xml_with(&node.text, |at, xml| {
        plain.clear();
        let own = nested.next_if(|nested| nested.occurrence as usize == at);
        own.map(|own| render_content(&mut renderer, own, sources, &mut plain, xml))
    })
}

/// `markup` for its `owners`, and for the other occurrences their `text`, escaped.
pub fn with_markup(text: &StringArray, owners: &[u32], markup: &StringArray) -> Result<StringArray> {
    let mut marked = owners.iter().zip(markup).peekable();
    inner_xml_with(text, |at, xml| {
        let (_, own) = marked.next_if(|&(&owner, _)| owner as usize == at)?;
        xml.bytes.extend_from_slice(own.unwrap_or_default().as_bytes());
        Some(xml.end())
    })
}

/// For each occurrence, the string that `markup` adds, or else its `text`, escaped.
fn inner_xml_with(
    text: &StringArray,
    mut markup: impl FnMut(usize, &mut Strings) -> Option<Result<()>>,
) -> Result<StringArray> {
    /// So many tell the size of all, which spares copying them as they grow.
    const SAMPLE: usize = 256;
    let mut xml = Strings::new();
    for at in 0..text.len() {
        if at == SAMPLE {
            xml.bytes.reserve((xml.bytes.len() / SAMPLE * text.len() * 9 / 8).min(4 << 20));
        }
        markup(at, &mut xml).unwrap_or_else(|| {
            render::escape(text.value(at).as_bytes(), false, &mut xml.bytes);
            xml.end()
        })?;
    }
    xml.finish()
}
