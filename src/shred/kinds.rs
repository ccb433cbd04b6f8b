//! The names of the records, which a table of several kinds keeps in a column.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::xml::name::{Name, XSI_NAMESPACE};
use crate::xml::scope::Scope;

/// A record's name.
#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Kind {
    /// As it is written, with any prefix.
    pub name: Arc<str>,
    /// `None` if it is not known, or the record is no element.
    pub namespace: Option<Arc<str>>,
    /// No other namespace is in force, but for XML Schema's.
    pub alone: bool,
}

/// Which kind each row of a chunk is.
#[derive(Default)]
pub struct Kinds {
    /// In order of first appearance.
    pub all: Vec<Kind>,
    /// For each run of rows of one kind: its index in `all`, and the row after its last.
    pub runs: Vec<(u32, u32)>,
}

/// The same while rows are added. A kind keeps its number from one chunk to the next.
#[derive(Default)]
pub struct KindLog {
    known: IndexSet<Kind, RandomState>,
    runs: Vec<(u32, u32)>,
}

impl Kind {
    pub fn of_element(name: Name, scope: &Scope) -> Self {
        let alone = scope.bindings().all(|(_, uri)| ["", name.namespace, XSI_NAMESPACE].contains(&uri));
        Self { name: name.qualified.into(), namespace: Some(name.namespace.into()), alone }
    }

    pub fn without_namespace(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), namespace: None, alone: true }
    }

    pub fn local(&self) -> &str {
        self.name.split_once(':').map_or(&self.name, |(_, local)| local)
    }
}

impl KindLog {
    pub fn number(&mut self, kind: Kind) -> u32 {
        self.known.insert_full(kind).0 as u32
    }

    /// The kind of the last row, and its number.
    pub fn last(&self) -> Option<(&Kind, u32)> {
        self.runs.last().map(|&(number, _)| (&self.known[number as usize], number))
    }

    /// The rows after the last run, up to `end`, are of the kind with this `number`.
    #[inline]
    pub fn extend(&mut self, number: u32, end: usize) {
        match self.runs.last_mut() {
            Some(last) if last.0 == number => last.1 = end as u32,
            _ => self.runs.push((number, end as u32)),
        }
    }

    pub fn truncate(&mut self, rows: usize) {
        let whole = self.runs.iter().rposition(|&(_, end)| (end as usize) < rows).map_or(0, |last| last + 1);
        self.runs.truncate(whole + usize::from(rows > 0));
        self.runs.last_mut().into_iter().for_each(|(_, end)| *end = rows as u32);
    }

    pub fn finish(&mut self) -> Kinds {
        let (mut all, mut runs) = (Vec::new(), std::mem::take(&mut self.runs));
        let mut indexes = vec![None; self.known.len()];
        for (number, _) in &mut runs {
            *number = *indexes[*number as usize].get_or_insert_with(|| {
                all.push(self.known[*number as usize].clone());
                all.len() as u32 - 1
            });
        }
        Kinds { all, runs }
    }
}
