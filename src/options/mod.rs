//! The one definition of the options: command-line flags, job file keys and Python keywords.

mod lists;
mod sections;
mod units;

use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub(crate) use lists::pair;
pub(crate) use sections::PinnedField;
pub use sections::{FieldOptions, InputOptions, PinnedSchema};
pub use units::{Interval, RowGroupSize, Size};

/// How to read and convert. The default needs no setting for most inputs.
///
/// `FIELD` stands for field names from the record down, joined by `/`.
#[derive(Args, Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Options {
    /// Take options from this TOML file; flags override it
    #[arg(long, value_name = "FILE")]
    pub job: Option<PathBuf>,
    /// The text of a job file, in place of its path.
    #[arg(skip)]
    pub job_text: Option<String>,

    /// The elements that become rows; found unaided by default
    #[arg(short, long, value_name = "XPATH", help_heading = "Select")]
    pub record: Option<String>,
    /// Write only these columns
    #[arg(short, long, value_name = "[NAME=]XPATH", help_heading = "Select")]
    #[serde(deserialize_with = "lists::pairs")]
    pub column: Vec<String>,
    /// Add a column after the inferred ones
    #[arg(long, value_name = "[NAME=]XPATH", help_heading = "Select")]
    #[serde(deserialize_with = "lists::pairs")]
    pub add: Vec<String>,
    /// Bind a prefix for use in XPath
    #[arg(short, long, value_name = "PREFIX=URI", help_heading = "Select")]
    #[serde(deserialize_with = "lists::pairs")]
    pub namespace: Vec<String>,
    /// Set `$NAME` for use in XPath
    #[arg(long, value_name = "NAME=VALUE", help_heading = "Select", hide_short_help = true)]
    #[serde(deserialize_with = "lists::pairs")]
    pub var: Vec<String>,
    /// Stop after this many records; only they decide the schema
    #[arg(long, value_name = "N", help_heading = "Select")]
    pub limit: Option<u64>,
    /// Write several tables in one pass
    #[arg(long, value_name = "NAME=XPATH", help_heading = "Select")]
    #[serde(deserialize_with = "lists::pairs")]
    pub table: Vec<String>,
    /// Add last columns that say where each row came from
    #[arg(long, value_name = "FACT,...", value_delimiter = ',', help_heading = "Select")]
    #[serde(deserialize_with = "lists::words")]
    pub with: Vec<Provenance>,

    /// Turn structs into columns named `a_b`
    #[arg(long, help_heading = "Shape")]
    pub flatten: bool,
    /// Flatten, and turn lists into columns named `a_0`, `a_1`
    #[arg(long, help_heading = "Shape", hide_short_help = true)]
    pub flatten_lists: bool,
    /// Keep this field's inner XML as one string
    #[arg(long, value_name = "FIELD", help_heading = "Shape", hide_short_help = true)]
    #[serde(deserialize_with = "lists::pairs")]
    pub raw: Vec<String>,
    /// Keep only a list's first item (`*` for every list)
    #[arg(long, value_name = "FIELD", help_heading = "Shape", hide_short_help = true)]
    #[serde(deserialize_with = "lists::pairs")]
    pub first: Vec<String>,
    /// Keep only a list's last item (`*` for every list)
    #[arg(long, value_name = "FIELD", help_heading = "Shape", hide_short_help = true)]
    #[serde(deserialize_with = "lists::pairs")]
    pub last: Vec<String>,
    /// Make this field a list even if it never repeats
    #[arg(long, value_name = "FIELD", help_heading = "Shape", hide_short_help = true)]
    #[serde(deserialize_with = "lists::pairs")]
    pub list: Vec<String>,
    /// Write a row for each item of this list
    #[arg(long, value_name = "FIELD", help_heading = "Shape")]
    #[serde(deserialize_with = "lists::pairs")]
    pub explode: Vec<String>,
    /// Turn a list into a MAP, by two XPaths
    #[arg(long, value_name = "FIELD=KEY,VALUE", help_heading = "Shape", hide_short_help = true)]
    #[serde(deserialize_with = "lists::pairs")]
    pub map: Vec<String>,
    /// Turn a list into a struct with a field for each key, by two XPaths
    #[arg(long, value_name = "FIELD=KEY,VALUE", help_heading = "Shape", hide_short_help = true)]
    #[serde(deserialize_with = "lists::pairs")]
    pub pivot: Vec<String>,
    /// Write each list as a child table, joined by `_parent_id`
    #[arg(long, help_heading = "Shape")]
    pub normalize: bool,
    /// What to keep of text that holds markup [default: both]
    #[arg(long, value_name = "KEEP", help_heading = "Shape", hide_short_help = true)]
    pub mixed: Option<Mixed>,
    /// What attributes become [default: columns]
    #[arg(long, value_name = "FORM", help_heading = "Shape", hide_short_help = true)]
    pub attributes: Option<Attributes>,
    /// Keep namespace declarations as fields
    #[arg(long, help_heading = "Shape", hide_short_help = true)]
    pub keep_xmlns: bool,

    /// Write names in snake case
    #[arg(long, help_heading = "Names")]
    pub snake_case: bool,
    /// Rename a field
    #[arg(long, value_name = "OLD=NEW", help_heading = "Names")]
    #[serde(deserialize_with = "lists::pairs")]
    pub rename: Vec<String>,
    /// Put this before the name of each column that is not renamed
    #[arg(long, value_name = "TEXT", help_heading = "Names", hide_short_help = true)]
    pub prefix: Option<String>,
    /// Keep only these fields
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',', help_heading = "Names")]
    #[serde(deserialize_with = "lists::words")]
    pub keep: Vec<String>,
    /// Leave out these fields
    #[arg(long, value_name = "FIELD,...", value_delimiter = ',', help_heading = "Names")]
    #[serde(deserialize_with = "lists::words")]
    pub drop: Vec<String>,

    /// Keep every value as a string
    #[arg(long, help_heading = "Types")]
    pub all_text: bool,
    /// The type for numbers with a fraction. Use decimal for money: auto gives it only if all have the same
    /// 2 to 4 places [default: auto]
    #[arg(long, value_name = "TYPE", help_heading = "Types", hide_short_help = true)]
    pub fractions: Option<Fractions>,
    /// Declare a type, such as `int32`, `decimal(10,2)` or `date(%d/%m/%Y)`
    #[arg(long = "type", value_name = "FIELD=TYPE", help_heading = "Types")]
    #[serde(rename = "type", deserialize_with = "lists::pairs")]
    pub types: Vec<String>,
    /// The zone of timestamps that name none, such as `Europe/Paris` or `+02:00`
    #[arg(
        long,
        value_name = "ZONE",
        allow_hyphen_values = true,
        help_heading = "Types",
        hide_short_help = true
    )]
    pub timezone: Option<String>,
    /// The character before a number's fraction
    #[arg(long, value_name = "CHAR", help_heading = "Types", hide_short_help = true)]
    pub decimal_mark: Option<char>,
    /// The character between a number's groups of digits
    #[arg(long, value_name = "CHAR", help_heading = "Types", hide_short_help = true)]
    pub group_mark: Option<char>,
    /// A currency sign to ignore beside numbers
    #[arg(long, value_name = "SIGN", help_heading = "Types", hide_short_help = true)]
    pub currency: Option<String>,
    /// A word that means null
    #[arg(
        long,
        value_name = "WORD",
        allow_hyphen_values = true,
        help_heading = "Types",
        hide_short_help = true
    )]
    #[serde(deserialize_with = "lists::pairs")]
    pub null: Vec<String>,
    /// Remove white space around strings
    #[arg(long, value_name = "SIDE", help_heading = "Types", hide_short_help = true)]
    pub trim: Option<Trim>,
    /// Cut a field's strings to N characters
    #[arg(long, value_name = "FIELD=N", help_heading = "Types", hide_short_help = true)]
    #[serde(deserialize_with = "lists::pairs")]
    pub max_length: Vec<String>,
    /// Where this field is null or empty, take the value of the row above
    #[arg(long, value_name = "FIELD", help_heading = "Types", hide_short_help = true)]
    #[serde(deserialize_with = "lists::pairs")]
    pub fill_down: Vec<String>,
    /// Take fields, types, lists and order from an XML Schema
    #[arg(long, value_name = "FILE", help_heading = "Types")]
    pub xsd: Option<PathBuf>,
    /// Validate the input against `--xsd`
    #[arg(long, help_heading = "Types", hide_short_help = true)]
    pub validate: bool,

    /// In folders and archives, read the files that match this glob
    #[arg(long, value_name = "GLOB", help_heading = "Input")]
    #[serde(deserialize_with = "lists::pairs")]
    pub include: Vec<String>,
    /// In folders and archives, read the files that match this regular expression
    #[arg(long = "match", value_name = "REGEX", help_heading = "Input", hide_short_help = true)]
    #[serde(rename = "match", deserialize_with = "lists::pairs")]
    pub matches: Vec<String>,
    /// List the inputs and stop
    #[arg(long, help_heading = "Input", hide_short_help = true)]
    pub dry_run: bool,
    /// Accept no input, an empty file, or no matching record (bare: all three)
    #[arg(long, value_name = "WHAT,...", value_delimiter = ',', num_args = 0.., require_equals = true, default_missing_values = ["inputs", "files", "matches"], help_heading = "Input", hide_short_help = true)]
    #[serde(deserialize_with = "lists::empties")]
    pub allow_empty: Vec<Empty>,
    /// Read the input in this encoding, whatever it declares
    #[arg(long, value_name = "LABEL", help_heading = "Input")]
    pub encoding: Option<String>,
    /// The encoding of files that declare none [default: UTF-8]
    #[arg(long, value_name = "LABEL", help_heading = "Input", hide_short_help = true)]
    pub default_encoding: Option<String>,
    /// Read entities and attribute defaults from this DTD
    #[arg(long, value_name = "FILE", help_heading = "Input", hide_short_help = true)]
    pub dtd: Option<PathBuf>,
    /// Refuse every departure from XML 1.0 with namespaces
    #[arg(long, help_heading = "Input")]
    pub strict: bool,
    /// What to do with a bad record [default: fail]
    #[arg(long, value_name = "ACTION", help_heading = "Input")]
    pub on_error: Option<OnError>,
    /// Write skipped records here, as JSON Lines
    #[arg(long, value_name = "FILE", help_heading = "Input", hide_short_help = true)]
    pub rejects: Option<PathBuf>,
    /// Fail once more than N records have been skipped
    #[arg(long, value_name = "N", help_heading = "Input", hide_short_help = true)]
    pub max_errors: Option<u64>,
    /// The inputs are Parquet, CSV or JSON Lines, and this column holds the XML
    #[arg(long, value_name = "NAME", help_heading = "Input", hide_short_help = true)]
    pub from_column: Option<String>,
    /// What `--from-column` holds [default: xml]
    #[arg(long, value_name = "WHAT", help_heading = "Input", hide_short_help = true)]
    pub column_holds: Option<ColumnHolds>,

    /// `zstd`, `zstd(LEVEL)`, `snappy`, `lz4`, `gzip`, `gzip(LEVEL)` or `none` [default: zstd(1)]
    #[arg(long, value_name = "CODEC", help_heading = "Output")]
    pub compression: Option<String>,
    /// Use only the plain and dictionary encodings, for older readers
    #[arg(long, help_heading = "Output", hide_short_help = true)]
    pub plain_encodings: bool,
    /// Rows in a row group, or with a unit the XML that goes into one [default: 128MiB, or less of long text]
    #[arg(long, value_name = "ROWS|SIZE", help_heading = "Output", hide_short_help = true)]
    pub row_group_size: Option<RowGroupSize>,
    /// Start a new part of a dataset at this size
    #[arg(long, value_name = "SIZE", help_heading = "Output", hide_short_help = true)]
    pub max_file_size: Option<Size>,
    /// Publish finished parts this often, as in `30s` or `5m`; needs a pinned schema
    #[arg(long, value_name = "DURATION", help_heading = "Output", hide_short_help = true)]
    pub roll_every: Option<Interval>,
    /// Write Hive-style folders by these columns
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', help_heading = "Output")]
    #[serde(deserialize_with = "lists::words")]
    pub partition_by: Vec<String>,
    /// Replace an existing output
    #[arg(long, help_heading = "Output")]
    pub overwrite: bool,
    /// Add to a dataset, passing over the inputs that it already holds
    #[arg(long, help_heading = "Output")]
    pub append: bool,
    /// With `--append`, widen the earlier parts if the new inputs need it
    #[arg(long, help_heading = "Output", hide_short_help = true)]
    pub evolve: bool,
    /// Write inputs, rows, notes and timings here, as JSON
    #[arg(long, value_name = "FILE", help_heading = "Output", hide_short_help = true)]
    pub report: Option<PathBuf>,

    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", help_heading = "Resources")]
    pub threads: Option<usize>,
    /// Shrink buffers to stay near this much memory
    #[arg(long, value_name = "SIZE", help_heading = "Resources", hide_short_help = true)]
    pub memory: Option<Size>,
    /// Where to spool a pipe [default: the system's temporary folder]
    #[arg(long, value_name = "FOLDER", help_heading = "Resources", hide_short_help = true)]
    pub temp_dir: Option<PathBuf>,
    /// Bytes of XML that a worker parses at a time; the result does not depend on it
    #[arg(long, value_name = "SIZE", help_heading = "Resources", hide_short_help = true)]
    pub chunk_size: Option<Size>,

    /// The deepest nesting accepted [default: 1024]
    #[arg(long, value_name = "N", help_heading = "Limits", hide_short_help = true)]
    pub max_depth: Option<usize>,
    /// The most columns accepted [default: 20000]
    #[arg(long, value_name = "N", help_heading = "Limits", hide_short_help = true)]
    pub max_columns: Option<usize>,
    /// The most partitions that one run may write for a table [default: 100000]
    #[arg(long, value_name = "N", help_heading = "Limits", hide_short_help = true)]
    pub max_partitions: Option<usize>,
    /// The largest record accepted, up to 2016MiB [default: 1GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Limits", hide_short_help = true)]
    pub max_record_size: Option<Size>,
    /// How many times entities may enlarge a record or an input [default: 100]
    #[arg(long, value_name = "N", help_heading = "Limits", hide_short_help = true)]
    pub max_expansion: Option<u64>,

    /// What to read if the caller names no input.
    #[arg(skip)]
    #[serde(deserialize_with = "sections::inputs")]
    pub input: Vec<InputOptions>,
    /// Where the command line writes if it is given no `-o`.
    #[arg(skip)]
    pub output: Option<PathBuf>,
    /// Options for single fields, by `FIELD`.
    #[arg(skip)]
    pub field: IndexMap<String, FieldOptions>,
    /// The pinned fields, which spare inference.
    #[arg(skip)]
    pub schema: Option<PinnedSchema>,
    /// A job's `[table.NAME]` sections, each of which also has its entry in [`Self::table`].
    #[arg(skip)]
    pub tables: IndexMap<String, Options>,
    #[arg(skip)]
    #[serde(skip)]
    pub(crate) source: Option<Arc<JobSource>>,
}

impl Options {
    /// Where temporary files go, unless they belong beside the output.
    pub(crate) fn temp_folder(&self) -> PathBuf {
        self.temp_dir.clone().unwrap_or_else(std::env::temp_dir)
    }
}

/// The job file that options were read from, for pointing at its lines.
#[derive(Debug, PartialEq)]
pub(crate) struct JobSource {
    pub name: String,
    /// `None` for a job that was given as text.
    pub path: Option<PathBuf>,
    pub text: String,
}

macro_rules! choices {
    ($(#[$doc:meta])* $name:ident: $($variant:ident),+) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize, ValueEnum)]
        #[serde(rename_all = "snake_case")]
        #[value(rename_all = "snake_case")]
        #[allow(missing_docs, reason = "each is named as on the command line")]
        pub enum $name { $($variant),+ }
    };
}

choices! {
    /// A fact about a row's source, for [`Options::with`].
    Provenance: File, Row, Line, Offset, Xpath, FileName, FileExtension, FileSize, FileModified, FileHidden, FileUri, RootUri
}
choices! {
    /// Which of `_text` and `_xml` to keep, for [`Options::mixed`].
    Mixed: Both, Text, Xml
}
choices! {
    /// What attributes become, for [`Options::attributes`].
    Attributes: Columns, Map, None
}
choices! {
    /// The type of numbers with a fraction, for [`Options::fractions`].
    Fractions: Auto, Double, Decimal
}
choices! {
    /// The sides to trim, for [`Options::trim`].
    Trim: Left, Right, Both
}
choices! {
    /// What may be empty, for [`Options::allow_empty`].
    Empty: Inputs, Files, Matches
}
choices! {
    /// What to do with a bad record, for [`Options::on_error`].
    OnError: Fail, Skip
}
choices! {
    /// What a source column holds, for [`Options::column_holds`].
    ColumnHolds: Xml, Path, Url
}
