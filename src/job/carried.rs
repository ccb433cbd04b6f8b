//! What the options ask of the columns that `--from-column` carries over.

use super::Job;
use crate::input::Asked;
use crate::value::{Evidence, Spelling, Type};

impl Asked for Job {
    fn leaves_out(&self, column: &str) -> bool {
        match &self.tables[..] {
            [] => self.rules.leaves_out(column),
            tables => tables.iter().all(|(_, table)| table.leaves_out(column)),
        }
    }

    fn null_words(&self, column: &str) -> &[String] {
        self.rules.carried(column).null_words()
    }

    fn spelling(&self, column: &str, pinned_format: Option<String>) -> Spelling {
        let place = self.rules.carried(column);
        place.spelling(place.declaration().map_or(pinned_format, |declared| declared.format))
    }

    fn declared(&self, column: &str, evidence: &Evidence) -> Option<Type> {
        let place = self.rules.carried(column);
        place.declaration().map(|_| place.kind(Type::String, evidence, false))
    }
}
