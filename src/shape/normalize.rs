//! Takes the lists out of a table, each into a child table of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{BooleanArray, Int64Array};
use serde::{Deserialize, Serialize};

use crate::schema::Taken;
use crate::table::{Batch, Column, Content, Form, Label, roles};

pub const ID: &str = "_id";
pub const PARENT_ID: &str = "_parent_id";
pub const INDEX: &str = "_index";

/// How many occurrences each field has had, by XPath; the records are under the empty one.
///
/// Fields that are no list are counted too, so that their keys are right if they become one.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Counts(pub BTreeMap<String, u64>);

/// The counts before one batch: of its rows, and then of each column, parents first.
#[derive(Default)]
pub struct Starts(Vec<u64>);

/// One of the tables that a nested one is written as.
#[derive(Clone)]
pub struct Branch {
    /// The XPath of the list that it holds; empty for the records.
    pub list: String,
    /// The `list` of the table that `_parent_id` refers to.
    pub parent: Option<String>,
    /// The names that lead to the list, each after an underscore.
    pub suffix: String,
    pub batch: Batch,
}

impl Counts {
    pub fn of(&self, xpath: &str) -> u64 {
        self.0.get(xpath).copied().unwrap_or(0)
    }

    /// Counts the rows and occurrences of `batch`.
    pub fn advance(&mut self, batch: &Batch) -> Starts {
        let mut starts = vec![self.add("", batch.rows)];
        let mut pending: Vec<_> = batch.columns.iter().rev().collect();
        while let Some(column) = pending.pop() {
            starts.push(self.add(&column.label.xpath, column.owners.len()));
            pending.extend(column.fields().iter().rev().filter(|_| column.form != Form::Map));
        }
        Starts(starts)
    }

    fn add(&mut self, xpath: &str, count: usize) -> u64 {
        match self.0.get_mut(xpath) {
            Some(total) => std::mem::replace(total, *total + count as u64),
            None if count == 0 => 0,
            None => self.0.insert(xpath.to_owned(), count as u64).unwrap_or(0),
        }
    }
}

impl Branch {
    /// The records, with their lists in them.
    pub fn whole(batch: Batch) -> Self {
        Self { list: String::new(), parent: None, suffix: String::new(), batch }
    }
}

/// A key column. Its XPath cannot be that of a field.
pub fn key(name: &str, values: impl IntoIterator<Item = i64>) -> Column {
    Column::dense(Label::new(name, format!("${name}")), Arc::new(Int64Array::from_iter_values(values)))
}

/// The records' table, and then one for each list, parents first.
pub fn normalize(batch: Batch, starts: &Starts) -> Vec<Branch> {
    let mut normalizer = Normalizer { starts: starts.0.iter(), branches: Vec::new() };
    let start = normalizer.next_start();
    normalizer.branch(Branch::whole(batch), start, Vec::new());
    normalizer.branches
}

struct Normalizer<'a> {
    starts: std::slice::Iter<'a, u64>,
    branches: Vec<Branch>,
}

/// The table that some fields belong to.
struct Home<'a> {
    list: &'a str,
    start: i64,
    /// The structs that lead from the table's rows to the fields, by their owners.
    through: Vec<&'a [u32]>,
}

impl Normalizer<'_> {
    fn next_start(&mut self) -> i64 {
        self.starts.next().map_or(0, |&start| start as i64)
    }

    /// Adds `branch`, whose rows follow `start` others, with `_id`, its other `keys`, and its fields but the lists.
    fn branch(&mut self, branch: Branch, start: i64, keys: Vec<Column>) {
        let at = self.branches.len();
        let (list, suffix, Batch { rows, columns }) =
            (branch.list.clone(), branch.suffix.clone(), branch.batch);
        self.branches.push(Branch { batch: Batch::default(), ..branch });
        let mut fields = self.strip(&columns, &Home { list: &list, start, through: Vec::new() }, &suffix);
        let mut columns: Vec<_> =
            [key(ID, start + 1..start + 1 + rows as i64)].into_iter().chain(keys).collect();
        let clashes =
            |field: &Column| columns.iter().any(|key| key.label.name.eq_ignore_ascii_case(&field.label.name));
        if fields.iter().any(clashes) {
            let mut taken = Taken::new(columns.iter().chain(&fields).map(|column| &*column.label.name));
            for field in fields.iter_mut().filter(|field| clashes(field)) {
                field.label = field.label.renamed(taken.unique(&field.label.name));
            }
        }
        columns.append(&mut fields);
        self.branches[at].batch = Batch { rows, columns };
    }

    /// `fields` without the lists in and below them, which become branches.
    fn strip(&mut self, fields: &[Column], home: &Home, suffix: &str) -> Vec<Column> {
        let (mut kept, mut fields) = (Vec::new(), fields.iter().peekable());
        while let Some(field) = fields.next() {
            let (start, suffix) = (self.next_start(), || format!("{suffix}_{}", field.label.name));
            match (field.form, &field.content) {
                (Form::List, _) => {
                    let xpath = Some(&*field.label.xpath);
                    let offsets = fields.next_if(|next| roles::timestamp_of(&next.label.xpath) == xpath);
                    offsets.inspect(|_| _ = self.next_start());
                    self.list(field, offsets, start, home, suffix());
                }
                (Form::Optional, Content::Fields { fields, nulls }) => {
                    let through = home.through.iter().copied().chain([&field.owners[..]]).collect();
                    let fields = self.strip(fields, &Home { through, ..*home }, &suffix());
                    kept.push(if fields.is_empty() {
                        let present = BooleanArray::new(vec![true; field.owners.len()].into(), nulls.clone());
                        let label = Label::new(&field.label.name, roles::presence_of(&field.label.xpath));
                        Column { label, content: Content::Values(Arc::new(present)), ..field.clone() }
                    } else {
                        Column { content: Content::Fields { fields, nulls: nulls.clone() }, ..field.clone() }
                    });
                }
                _ => kept.push(field.clone()),
            }
        }
        kept
    }

    fn list(&mut self, list: &Column, offsets: Option<&Column>, start: i64, home: &Home, suffix: String) {
        let row_of = |owner: u32| home.through.iter().rev().fold(owner, |at, owners| owners[at as usize]);
        let parents = list.owners.iter().map(|&owner| home.start + 1 + i64::from(row_of(owner)));
        let mut first = 0;
        let indexes = (0..list.owners.len()).map(|at| {
            first = if list.owners[at] == list.owners[first] { first } else { at };
            (at - first) as i64
        });
        let keys = vec![key(PARENT_ID, parents), key(INDEX, indexes)];
        let branch = Branch {
            list: list.label.xpath.clone(),
            parent: Some(home.list.to_owned()),
            suffix,
            batch: Batch { rows: list.owners.len(), columns: item_columns(list, offsets) },
        };
        let Content::Values(_) = list.content else { return self.branch(branch, start, keys) };
        // The columns that stand for the values were not counted.
        let rest = std::mem::take(&mut self.starts);
        self.branch(branch, start, keys);
        self.starts = rest;
    }
}

/// The columns of a table that has a row for each occurrence of `field`.
pub fn item_columns(field: &Column, offsets: Option<&Column>) -> Vec<Column> {
    if field.values().is_none() || roles::is_presence(&field.label.xpath) {
        return field.fields().to_vec();
    }
    // Under the XPath of `_text`, which they become if the items gain attributes.
    let text = field.as_own_text();
    let offsets = offsets.map(|offsets| Column {
        label: Label::new(&offsets.label.name, roles::offset_of(&text.label.xpath)),
        ..offsets.as_own_text()
    });
    let values = Column { label: Label::new(&field.label.name, &text.label.xpath), ..text };
    [values].into_iter().chain(offsets).collect()
}
