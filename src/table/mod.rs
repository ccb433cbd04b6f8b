//! Rows as sparse, nested columns: the form between parsing and writing.
//!
//! A column holds only the occurrences that exist, each with the index of the parent occurrence that
//! owns it. An absent field therefore costs nothing, and reshaping moves indexes, not values.

mod arrow;
mod carried;
mod gather;
mod packed;
mod strings;
mod take;
mod widen;

use std::sync::{Arc, LazyLock};

use arrow_array::ArrayRef;
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, FieldRef};

pub use carried::evolve;
pub use strings::{Strings, interleave, with_nulls};
pub use widen::Predecessors;

/// The XPaths of the columns that stand for no attribute or child element.
pub mod roles {
    pub const TEXT: &str = "text()";
    pub const XML: &str = "node()";
    pub const ELEMENT: &str = "local-name()";

    pub fn offset_of(timestamp: &str) -> String {
        format!("timezone-from-dateTime({timestamp})")
    }

    pub fn timestamp_of(offset: &str) -> Option<&str> {
        offset.strip_prefix("timezone-from-dateTime(")?.strip_suffix(')')
    }

    /// For a column of the table that the XML came from. Its values are kept whole, whatever their type.
    pub fn carried(name: &str) -> String {
        format!("column({name})")
    }

    pub fn is_carried(xpath: &str) -> bool {
        xpath.starts_with("column(")
    }

    /// For the key of a `--map`. No XPath that a user gives has a function as a step.
    pub fn is_key(xpath: &str) -> bool {
        xpath.contains("/string(")
    }

    /// For the boolean that is left of a struct whose fields have all gone to child tables.
    pub fn presence_of(element: &str) -> String {
        format!("exists({element})")
    }

    pub fn is_presence(xpath: &str) -> bool {
        field_of(xpath) != xpath
    }

    /// The field that a column stands for, with its values or by its presence alone.
    pub fn field_of(xpath: &str) -> &str {
        xpath.strip_prefix("exists(").and_then(|rest| rest.strip_suffix(')')).unwrap_or(xpath)
    }
}

/// The key of the field metadata that holds [`Label::xpath`].
pub const XPATH_KEY: &str = "xpath";

/// Batches of one table have the same columns; one with no rows serves as its schema.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub rows: usize,
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug)]
pub struct Column {
    pub label: Arc<Label>,
    pub form: Form,
    /// For each occurrence, its row or its parent's occurrence; never decreasing.
    pub owners: ScalarBuffer<u32>,
    pub content: Content,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Label {
    pub name: String,
    /// Where the values come from, relative to the record. It identifies the field when the schema grows.
    pub xpath: String,
    /// For a carried column, the Arrow extension type that Parquet has an annotation for.
    pub extension: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// At most one occurrence for each owner; null where there is none.
    Optional,
    /// Exactly one, and never null: a map's key.
    Required,
    /// A list, empty where there is no occurrence.
    List,
    /// A map, whose occurrences are entries with two fields: a required key and a value.
    Map,
}

#[derive(Clone, Debug)]
pub enum Content {
    /// One for each occurrence; some may be null.
    Values(ArrayRef),
    /// A null occurrence owns nothing.
    Fields { fields: Vec<Column>, nulls: Option<NullBuffer> },
}

impl Label {
    pub fn new(name: impl Into<String>, xpath: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), xpath: xpath.into(), extension: None })
    }

    pub fn renamed(&self, name: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), xpath: self.xpath.clone(), ..*self })
    }
}

/// The owners of a column that has one occurrence for each of `count`.
pub fn each_of(count: usize) -> ScalarBuffer<u32> {
    // Most columns of a chunk can share one buffer, which a small job need not fill.
    const SHARED: usize = 1 << 16;
    static INDEXES: LazyLock<ScalarBuffer<u32>> = LazyLock::new(|| (0..SHARED as u32).collect());
    if (256..=SHARED).contains(&count) { INDEXES.slice(0, count) } else { (0..count as u32).collect() }
}

/// For any kind of list, and for a map.
fn item_of(stored: &DataType) -> Option<&FieldRef> {
    match stored {
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => Some(item),
        _ => None,
    }
}

fn leaves_of(stored: &DataType) -> usize {
    match stored {
        DataType::Struct(fields) => fields.iter().map(|field| leaves_of(field.data_type())).sum(),
        _ => item_of(stored).map_or(1, |item| leaves_of(item.data_type())),
    }
}

impl Batch {
    /// How many columns Parquet stores it in.
    pub fn leaves(&self) -> usize {
        self.columns.iter().map(Column::leaves).sum()
    }
}

impl Column {
    /// A column with one value for each owner.
    pub fn dense(label: Arc<Label>, values: ArrayRef) -> Self {
        Self { label, form: Form::Optional, owners: each_of(values.len()), content: Content::Values(values) }
    }

    /// Empty for a column of values.
    pub fn fields(&self) -> &[Column] {
        match &self.content {
            Content::Values(_) => &[],
            Content::Fields { fields, .. } => fields,
        }
    }

    /// `None` for a struct.
    pub fn values(&self) -> Option<&ArrayRef> {
        match &self.content {
            Content::Values(values) => Some(values),
            Content::Fields { .. } => None,
        }
    }

    /// The occurrences that are null.
    pub fn nulls(&self) -> Option<&NullBuffer> {
        let nulls = match &self.content {
            Content::Values(values) => values.nulls(),
            Content::Fields { nulls, .. } => nulls.as_ref(),
        };
        nulls.filter(|nulls| nulls.null_count() > 0)
    }

    /// How many columns Parquet stores it in.
    pub fn leaves(&self) -> usize {
        match &self.content {
            Content::Values(values) => leaves_of(values.data_type()),
            Content::Fields { fields, .. } => fields.iter().map(Self::leaves).sum(),
        }
    }

    pub fn is_repeated(&self) -> bool {
        matches!(self.form, Form::List | Form::Map)
    }

    /// For each of `count` owners its first occurrence, and then the number of occurrences.
    pub fn starts(&self, count: usize) -> Vec<u32> {
        let mut starts = vec![0; count + 1];
        self.owners.iter().for_each(|&owner| starts[owner as usize + 1] += 1);
        (0..count).for_each(|owner| starts[owner + 1] += starts[owner]);
        starts
    }
}
