//! From a verified chunk to the rows of the output.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::StringArray;
use foldhash::HashSet;

use super::notes::some_of;
use super::pass::Pass;
use super::totals::Totals;
use crate::error::{Error, Result, closest};
use crate::job::Job;
use crate::options::{PinnedSchema, Provenance};
use crate::schema::{ALL, Change, Effect, Observed, Plan, Rule, Rules};
use crate::shape::{Shaper, carried, provenance};
use crate::split::{Chunk, Setup, Table};
use crate::table::{Batch, Column, Label};

/// The XPath of the column that stands in while `--keep` and `--drop` have left none.
const NOTHING: &str = "()";

/// Everything that decides one table's columns, as of some point in the input.
pub struct Recipe {
    pub plan: Plan,
    table: usize,
    /// In a dataset's earlier loads.
    earlier_records: u64,
    /// Some records were skipped, and what fields they had is not known.
    skipped: bool,
    with: Vec<Provenance>,
    carried: Option<arrow_schema::SchemaRef>,
    rules: Arc<Rules>,
    /// `None` if no option reshapes the plan's columns.
    shaper: Option<Shaper>,
    /// The paths that a pinned schema ignores, each with its count.
    ignored: Vec<String>,
    /// The output's columns, with no rows.
    pub template: Batch,
}

/// Parquet cannot count rows without a column, and one that is kept may still turn up.
fn with_a_column(mut batch: Batch) -> Batch {
    if batch.columns.is_empty() {
        batch
            .columns
            .push(Column::dense(Label::new("_text", NOTHING), Arc::new(StringArray::new_null(batch.rows))));
    }
    batch
}

impl Recipe {
    pub fn new(job: &Job, setup: &Setup, totals: &Totals, table: usize) -> Result<Arc<Self>> {
        let (Table { declared, rules, .. }, observed) = (&setup.tables[table], &totals.observed[table]);
        let plan = Plan::new(observed, declared.as_deref(), rules, job.limits)?;
        let mut template = plan.template.clone();
        let carried = job.carried.clone();
        carried.iter().try_for_each(|schema| carried::add(&mut template, schema, None))?;
        provenance::add(&mut template, &job.options.with, None)?;
        let shaper = rules.reshape().then(|| Shaper::new(rules, &plan, &template, job.limits)).transpose()?;
        let template = shaper.as_ref().map_or(template, |shaper| with_a_column(shaper.template.clone()));
        let pinned = declared.iter().filter(|declared| declared.pinning.is_some());
        let unknown = pinned.flat_map(|declared| declared.unknown(observed));
        let ignored = unknown.map(|(path, count)| format!("{path} ({count})")).collect();
        let (with, rules) = (job.options.with.clone(), rules.clone());
        let (earlier_records, skipped) =
            (totals.earlier_records.get(table).copied().unwrap_or(0), totals.skipped > 0);
        Ok(Arc::new(Self {
            plan,
            table,
            earlier_records,
            skipped,
            with,
            carried,
            rules,
            shaper,
            ignored,
            template,
        }))
    }

    /// `rows_before` of the table's records came before `chunk`.
    pub fn build(&self, chunk: &Chunk, rows_before: u64) -> Result<Batch> {
        self.build_some(chunk, rows_before, 0..chunk.shreds[self.table].rows())
    }

    /// The rows of the chunk's `records`, which `--explode` makes more.
    pub fn build_some(&self, chunk: &Chunk, rows_before: u64, records: Range<usize>) -> Result<Batch> {
        let mut batch = self.plan.build(&chunk.shreds[self.table])?;
        self.carried
            .iter()
            .try_for_each(|schema| carried::add(&mut batch, schema, Some((chunk, self.table))))?;
        provenance::add(
            &mut batch,
            &self.with,
            Some(provenance::Rows {
                chunk,
                table: self.table,
                rows_before: self.earlier_records + rows_before,
            }),
        )?;
        let batch = if records.len() == batch.rows { batch } else { batch.slice(records) };
        match &self.shaper {
            Some(shaper) => shaper.apply(batch).map(with_a_column),
            None => Ok(batch),
        }
    }

    /// What it takes to bring rows built with this recipe to a `later` one, and a field that is to blame.
    pub fn change_to(&self, later: &Self) -> (Change, &str) {
        let (change, field) = self.plan.change_to(&later.plan);
        let (Some(shaper), Some(later_shaper)) = (&self.shaper, &later.shaper) else {
            return (change, field);
        };
        let same = self.template.arrow_fields() == later.template.arrow_fields();
        match shaper.obstacle(later_shaper) {
            Some(field) => (Change::NeedsSource, field),
            None if change == Change::NeedsSource || (shaper.template.columns.is_empty() && !same) => {
                (Change::NeedsSource, field)
            }
            None if same => (Change::None, field),
            None => (change.max(Change::Widened), field),
        }
    }

    /// The schema that gives these columns again, with the same options.
    pub fn pin(&self, observed: &Observed) -> PinnedSchema {
        self.plan.pin(observed, &|field, pinned| {
            let Some(shaper) = &self.shaper else { return };
            let (list, items) = shaper.takes_as_list(&field.label.xpath);
            pinned.list |= list && !field.key.attribute;
            pinned.items = items;
        })
    }

    pub fn notes(&self) -> Vec<String> {
        let renames = self.plan.renames().into_iter();
        let mut notes: Vec<_> = renames
            .map(|(xpath, name)| format!("{xpath} is named {name}, since its own name is taken"))
            .collect();
        notes.extend(self.shaper.iter().flat_map(Shaper::notes).cloned());
        let amounts =
            self.plan.fields().filter(|field| field.text.as_ref().is_some_and(|text| text.nearly_decimal));
        if let amounts @ [_, ..] = &amounts.map(|field| field.path().to_owned()).collect::<Vec<_>>()[..] {
            notes.push(format!(
                "kept as text, since 2.10 beside 2.1 may be versions (for amounts, use --fractions decimal): {}",
                some_of(amounts)
            ));
        }
        notes.extend(self.idle_rules());
        if !self.ignored.is_empty() {
            notes.push(format!("left out, as not in the pinned schema: {}", some_of(&self.ignored)));
        }
        notes
    }

    /// A note for each `FIELD` that matches nothing.
    fn idle_rules(&self) -> Vec<String> {
        let with_text =
            self.plan.fields().filter(|field| field.text.is_some()).flat_map(|field| &field.rules);
        let on_values = with_text.filter(|&&index| !self.rules.each[index].effect.reshapes());
        let on_columns = self.shaper.iter().flat_map(|shaper| &shaper.matched);
        let matched: HashSet<_> = on_values.chain(on_columns).collect();
        let idle = self.rules.each.iter().enumerate().filter(|(index, rule)| {
            rule.field != ALL && !matched.contains(index) && !self.types_carried(*index)
        });
        let describe = |(_, rule): (usize, &Rule)| {
            let paths: Vec<_> = self.plan.fields().map(|field| field.label.xpath.replace('@', "")).collect();
            let nested =
                paths.iter().map(String::as_str).find(|path| path.ends_with(&format!("/{}", rule.field)));
            let selected =
                self.plan.fields().find(|field| field.yields.is_some() && field.label.xpath == rule.field);
            let meant = selected
                .map(|field| &*field.label.name)
                .or(nested)
                .or_else(|| closest(&rule.field, paths.iter().map(String::as_str)));
            let hint = match meant {
                Some(meant) if meant != rule.field => format!("; did you mean {meant}?"),
                _ if matches!(rule.effect, Effect::Type(_) | Effect::MaxLength(_)) => {
                    " with such text".to_owned()
                }
                _ => String::new(),
            };
            let verdict = if self.skipped {
                "is unused: the records that were kept have no such field"
            } else {
                "matches no field"
            };
            format!("--{} {} {verdict}{hint}", rule.option, rule.field)
        };
        idle.map(describe).collect()
    }

    /// Whether the rule `index` has given its type to a column that `--from-column` carries over.
    fn types_carried(&self, index: usize) -> bool {
        let Effect::Type(declared) = &self.rules.each[index].effect else { return false };
        let types = [false, true].map(|zoned| declared.kind.clone().zoned(zoned).arrow());
        self.carried.iter().flat_map(|schema| schema.fields()).any(|column| {
            types.contains(column.data_type())
                && self.rules.carried(column.name()).matches().any(|own| own == index)
        })
    }

    /// Fails if the options have left no column.
    pub fn require_columns(&self) -> Result<()> {
        if self.shaper.as_ref().is_none_or(|shaper| !shaper.template.columns.is_empty()) {
            return Ok(());
        }
        let names: Vec<_> =
            self.plan.template.columns.iter().map(|column| column.label.name.clone()).collect();
        let advice =
            self.idle_rules().into_iter().chain([format!("the record's fields are {}", some_of(&names))]);
        Err(Error::data("--keep and --drop leave no column to write")
            .advise(advice.collect::<Vec<_>>().join("\n")))
    }
}

impl Pass<'_> {
    /// For the records read so far.
    pub fn recipe(&self, table: usize) -> Result<Arc<Recipe>> {
        Recipe::new(&self.run.job, &self.parser.setup, &self.totals, table)
    }
}
