//! The tables of `--table`, and the options that need a dataset.

use super::Job;
use crate::error::{Error, Result};
use crate::options::{Options, pair};
use crate::schema::Taken;
use crate::select::Units;
use crate::split::{Pattern, Setup};

impl Job {
    /// A job for each `--table`, with its name.
    pub(super) fn of_tables(&self) -> Result<Vec<(String, Self)>> {
        let options = &self.options;
        if options.record.is_some() && !options.table.is_empty() {
            return Err(Error::usage("give --record or --table, not both"));
        }
        let mut taken = Taken::new([]);
        let table = |given: &String| {
            let (name, record) = pair("table", "NAME=XPATH", given)?;
            let plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
            if !name.starts_with(char::is_alphanumeric) || !name.chars().all(plain) {
                return Err(Error::usage(format!("`{name}` cannot name a table's folder"))
                    .advise("start with a letter or digit, and go on with those, `_`, `-` and `.`"));
            }
            if !taken.claim(name) {
                return Err(Error::usage(format!("two tables are named `{name}`")));
            }
            let options =
                Options { record: Some(record.to_owned()), table: Vec::new(), ..options.for_table(name)? };
            Ok((name.to_owned(), Self::checked(&options, Some(self))?))
        };
        options.table.iter().map(table).collect()
    }

    /// For reading several tables at once, each by its job and record.
    pub fn setup_of(&self, tables: &[(&Self, &str)]) -> Result<Setup> {
        let (mut pattern, mut all) = (Pattern::default(), Vec::new());
        for (index, (job, record)) in tables.iter().enumerate() {
            let (expr, selection) = job.selection(record)?;
            let units = selection.as_ref().map_or(&Units::Records, |selection| &selection.units);
            pattern.add(index, &expr, units, &job.prefixes);
            all.extend(job.setup(record)?.tables);
        }
        let reaps = tables.iter().all(|(job, _)| job.reaps());
        Ok(Setup { tables: all, reaps, ..self.setup_without_rows(pattern) })
    }

    /// Whether any table takes values from the row above.
    pub fn fills_down(&self) -> bool {
        let Options { fill_down, field, .. } = &self.options;
        !fill_down.is_empty()
            || field.values().any(|field| field.fill_down)
            || self.tables.iter().any(|(_, job)| job.fills_down())
    }

    /// Fails if an option needs a dataset.
    pub fn refuse_dataset_options(&self) -> Result<()> {
        let options = &self.options;
        let given = [
            ("--table", !options.table.is_empty()),
            ("--normalize", options.normalize),
            ("--partition-by", !options.partition_by.is_empty()),
            ("--max-file-size", options.max_file_size.is_some()),
            ("--roll-every", options.roll_every.is_some()),
            ("--append", options.append),
            ("--evolve", options.evolve),
        ];
        given.iter().find(|(_, given)| *given).map_or(Ok(()), |(flag, _)| Err(needs_folder(flag)))
    }

    /// Fails if the options for a dataset contradict each other.
    pub fn check_dataset_options(&self) -> Result<()> {
        let options = &self.options;
        let names = &options.partition_by;
        if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
            return Err(Error::usage(format!("--partition-by names `{name}` twice")));
        }
        let (cause, advice) = match () {
            _ if options.append && options.overwrite => ("give --append or --overwrite, not both", None),
            _ if options.evolve && !options.append => ("--evolve needs --append", None),
            _ if options.append && options.limit.is_some() => {
                ("--append loads whole inputs, so it takes no --limit", None)
            }
            _ if options.roll_every.is_some() && !self.is_pinned() => (
                "--roll-every needs a pinned schema, since published parts cannot wait for the last record",
                Some("write a job with `xml2parquet schema SAMPLE`, and give it with --job"),
            ),
            _ if options.roll_every.is_some() && self.may_reread() => (
                "--roll-every reads its input once, but these XPaths look outside the records and may need it twice",
                Some("keep the record path to start tags, and the columns inside the record"),
            ),
            _ => return Ok(()),
        };
        Err(advice.into_iter().fold(Error::usage(cause), Error::advise))
    }
}

pub fn needs_folder(flag: &str) -> Error {
    Error::usage(format!("{flag} needs a dataset folder as the output"))
        .advise("convert with -o and a name that does not end in .parquet")
}
