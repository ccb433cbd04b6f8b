//! The report on a pass: what was read, and what its caller should know.

use super::pass::Pass;
use super::totals::Totals;
use crate::report::{FileReport, Report};
use crate::schema::Plan;
use crate::store::without_secrets;

/// The first few of `items`, and how many more there are.
pub fn some_of(items: &[String]) -> String {
    const SHOWN: usize = 8;
    let shown = items[..items.len().min(SHOWN)].join(", ");
    if items.len() > SHOWN { format!("{shown} and {} more", items.len() - SHOWN) } else { shown }
}

impl Pass<'_> {
    /// For a record found unaided, the plainest path that selects the same elements.
    pub fn record_path(&self) -> String {
        let mut kinds = self.totals.outline.all().filter(|(_, place)| place.records > 0);
        match (&self.guess, kinds.next(), kinds.next()) {
            (Some(_), Some((only, _)), None) => self.totals.outline.path(only),
            _ => self.record.clone(),
        }
    }

    pub fn report(&self) -> Report {
        let (totals, catalog) = (&self.totals, &self.run.catalog);
        let mut notes = Vec::new();
        let mut list = |heading: &str, items: Vec<String>| {
            notes.extend((!items.is_empty()).then(|| format!("{heading}: {}", some_of(&items))))
        };
        list("files not read", catalog.passed_over());
        list("stored more than once, and read each time", catalog.repeated());
        list("named more than once, and read each time", catalog.named_again());
        let dtds = totals.missing_dtds.iter().map(|id| without_secrets(id));
        list("DTDs not found, so no attribute got its default from them (see --dtd)", dtds.collect());
        // With XPaths, the outline tallies units, and columns may read what is outside them.
        if !self.parser.setup.tables.is_empty()
            && self.parser.setup.selections().all(|(_, selection)| selection.reads_only_records())
        {
            list("left out, as outside the records", totals.outline.left_out());
        }
        let lists = self
            .parser
            .setup
            .selections()
            .flat_map(|(table, selection)| selection.unmatched_lists(&totals.observed[table]));
        list("maps and pivots that match nothing", lists.filter(|_| totals.rows > 0).collect());
        let columns = totals.observed.iter().flat_map(|observed| &observed.root.children);
        let unmatched = columns.filter(|(_, seen)| seen.count == 0 && totals.rows > 0);
        list("columns that match nothing", unmatched.map(|(key, _)| key.local.to_string()).collect());
        let blank = catalog.blank_rows();
        notes.extend((blank > 0).then(|| format!("rows passed over, as they hold no XML: {blank}")));
        notes.extend(totals.departures.met().map(|(departure, count)| {
            format!(
                "accepted {} ({count} {})",
                departure.description(),
                if count == 1 { "time" } else { "times" }
            )
        }));
        notes.extend(self.run.job.note_on_order().map(str::to_owned));
        notes.extend(self.run.job.xsd.iter().flat_map(|xsd| xsd.notes()));
        for error in &totals.first_skipped {
            let line = error.position().map_or(String::new(), |position| format!(", line {}", position.line));
            notes.push(format!("skipped in {}{line}: {}", error.file().unwrap_or_default(), error.cause()));
        }
        let inputs = catalog.sources().iter().zip(&totals.source_rows);
        Report {
            record: self.record_path(),
            rows: totals.rows,
            skipped: totals.skipped,
            xml_bytes: totals.bytes,
            inputs: inputs
                .map(|(source, &rows)| FileReport { name: source.name.clone(), bytes: source.size, rows })
                .collect(),
            notes,
            ..Report::default()
        }
    }

    /// What a file says about where its rows came from.
    pub fn metadata(&self, plan: &Plan) -> Vec<(String, String)> {
        self.totals.metadata(self.record_path(), plan)
    }
}

impl Totals {
    pub fn metadata(&self, record: String, plan: &Plan) -> Vec<(String, String)> {
        let declared = self.outline.scope.iter().flat_map(|scope| scope.bindings());
        let namespaces: serde_json::Map<_, _> = declared
            .chain(plan.prefixes.iter())
            .map(|(prefix, uri)| (prefix.to_owned(), uri.into()))
            .collect();
        vec![
            ("xml2parquet.record".to_owned(), record),
            ("xml2parquet.namespaces".to_owned(), serde_json::Value::Object(namespaces).to_string()),
        ]
    }
}
