//! The Shape and Names options, decided once for a set of columns and then applied to each batch of them.

use std::sync::Arc;

use foldhash::HashSet;

use super::fate::Fates;
use super::names::{Marks, Naming};
use super::{explode, flatten, regroup};
use crate::error::Result;
use crate::limits::Limits;
use crate::options::Mixed;
use crate::schema::{Field, Plan, Rules, below};
use crate::table::{Batch, Column, Content, Form, Predecessors, roles};

pub struct Shaper {
    rules: Arc<Rules>,
    fates: Fates,
    naming: Naming,
    /// The shaped columns, with no rows. There may be none.
    pub template: Batch,
    /// The indexes of the rules that found a field.
    pub matched: HashSet<usize>,
}

impl Shaper {
    /// For batches with the columns of `template`: those of `plan`, and any that were added to them.
    pub fn new(rules: &Arc<Rules>, plan: &Plan, template: &Batch, limits: Limits) -> Result<Self> {
        let (mut marks, mut matched) = (Marks::default(), HashSet::default());
        let fates = Fates::new(rules, plan, template, &mut marks, &mut matched);
        if fates.leaves(&template.columns) > limits.columns.max(template.leaves()) {
            return Err(limits.too_many_columns().advise(
                "take one item of a long list with --first or --last, --drop it, or raise the limit with --max-columns",
            ));
        }
        let unnamed = restructure(rules, &fates, template.clone(), Some(&mut marks))?;
        let mut naming = Naming::new(rules, &unnamed.columns, &marks, &mut matched);
        naming
            .notes
            .extend(plan.fields().filter_map(|field| note_on_stray_text(field, rules, &naming.left_out)));
        let template = naming.apply(unnamed);
        if template.leaves() > limits.columns {
            return Err(limits.too_many_columns());
        }
        Ok(Self { rules: rules.clone(), fates, naming, template, matched })
    }

    pub fn apply(&self, batch: Batch) -> Result<Batch> {
        Ok(self.naming.apply(restructure(&self.rules, &self.fates, batch, None)?))
    }

    pub fn notes(&self) -> &[String] {
        &self.naming.notes
    }

    /// Whether the options treat the field at `xpath` as a list, and into how many items they spread it.
    pub fn takes_as_list(&self, xpath: &str) -> (bool, Option<u32>) {
        self.fates.takes_as_list(xpath)
    }

    /// A field for which rows that this shaped lack what a `later` shaper would have given them.
    pub fn obstacle(&self, later: &Self) -> Option<&str> {
        self.fates
            .first_difference(&later.fates)
            .or_else(|| self.gap(&self.template.columns, &later.template.columns))
    }

    /// A column that cannot be carried over by its XPath, or a new one that should have values in old rows.
    fn gap<'a>(&'a self, columns: &'a [Column], later: &[Column]) -> Option<&'a str> {
        let (predecessors, successors) = (Predecessors::new(columns), Predecessors::new(later));
        let had_values = |column: &Column| match roles::timestamp_of(&column.label.xpath) {
            Some(_) => Some(predecessors.timestamps_of(column).map_or("", |(_, times)| &*times.label.xpath)),
            None => self.naming.left_out.get(&column.label.xpath).map(String::as_str),
        };
        if let Some(xpath) =
            later.iter().filter(|column| predecessors.of(column).is_none()).find_map(had_values)
        {
            return Some(xpath);
        }
        columns.iter().find_map(|column| {
            let carried = match successors.of(column).map(|(_, successor)| successor) {
                Some(new)
                    if new.form != column.form && (column.form, new.form) != (Form::Optional, Form::List) =>
                {
                    false
                }
                Some(new) => match (&column.content, &new.content) {
                    (Content::Fields { fields, .. }, Content::Fields { fields: later, .. }) => {
                        return self.gap(fields, later);
                    }
                    (Content::Values(_), Content::Fields { fields, .. }) => {
                        let shifted =
                            fields.iter().any(|field| roles::timestamp_of(&field.label.xpath).is_some());
                        !shifted && Predecessors::new(fields).of(&column.as_own_text()).is_some()
                    }
                    (Content::Values(_), Content::Values(_)) => true,
                    (Content::Fields { .. }, Content::Values(_)) => false,
                },
                None => false,
            };
            (!carried).then_some(&*column.label.xpath)
        })
    }
}

/// For a `field` whose stray text still holds something that is `left_out`.
fn note_on_stray_text(field: &Field, rules: &Rules, left_out: &HashSet<String>) -> Option<String> {
    let holder = match rules.mixed {
        Some(Mixed::Text) => field.text.as_ref().filter(|_| field.whole_text).map(|text| &text.label),
        _ => field.xml.as_ref(),
    };
    let holder = holder.filter(|holder| !left_out.contains(&holder.xpath))?;
    let children = field.fields.iter().filter(|child| !child.key.attribute && !child.added);
    let gone = children.flat_map(Field::all).find(|inner| left_out.contains(&inner.label.xpath))?;
    let (gone, holder) = (&gone.label.xpath, below(&field.label.xpath, &holder.name));
    Some(format!("{gone} is left out, but is still in {holder} wherever it stands beside text"))
}

/// With `marks`, the new columns are named, and inherit the marks of those that they come from.
fn restructure(rules: &Rules, fates: &Fates, batch: Batch, marks: Option<&mut Marks>) -> Result<Batch> {
    let columns = regroup::fields(batch.columns, batch.rows, "", rules, fates)?;
    let mut batch = explode::all(Batch { rows: batch.rows, columns }, fates)?;
    if rules.flatten {
        batch.columns = flatten::Flattener { rules, fates, marks }.fields(batch.columns)?;
    }
    Ok(batch)
}
