//! What the options ask of the columns that `--from-column` carries over.

use super::Job;
use crate::input::Asked;
use crate::schema::Place;
use crate::value::{Evidence, Spelling, Type};

impl Job {
    fn place_of(&self, column: &str) -> Place<'_> {
        self.rules.record().below(|| vec![column.to_owned()])
    }
}

impl Asked for Job {
    fn leaves_out(&self, column: &str) -> bool {
        match &self.tables[..] {
            [] => self.rules.leaves_out(column),
            tables => tables.iter().all(|(_, table)| table.leaves_out(column)),
        }
    }

    fn null_words(&self, column: &str) -> &[String] {
        self.place_of(column).null_words()
    }

    fn spelling(&self, column: &str, pinned_format: Option<String>) -> Spelling {
        let place = self.place_of(column);
        place.spelling(place.declaration().map_or(pinned_format, |declared| declared.format))
    }

    fn declared(&self, column: &str, evidence: &Evidence) -> Option<Type> {
        let place = self.place_of(column);
        place.declaration().map(|_| place.kind(Type::String, evidence, false))
    }
}
