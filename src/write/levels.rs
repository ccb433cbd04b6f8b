//! Parquet's repetition and definition levels, worked out once for each struct and shared by its fields.

use std::sync::Arc;

use arrow_buffer::ScalarBuffer;

use crate::error::{Error, Result};
use crate::table::{Column, Form};

/// A level for each slot.
#[derive(Clone)]
pub enum Run {
    Constant(u8),
    Each(Arc<Vec<u8>>),
}

/// The levels of one column in one batch.
#[derive(Clone)]
pub struct Levels {
    pub rows: usize,
    pub slots: usize,
    pub repetition: Run,
    pub definition: Run,
    /// The slot of each occurrence; `None` if each slot is one.
    places: Option<ScalarBuffer<u32>>,
    /// The levels of an occurrence that is not null.
    most_repetition: u8,
    most_definition: u8,
}

impl Run {
    pub fn append_to(&self, slots: usize, out: &mut Vec<u8>) {
        match self {
            Self::Constant(level) => out.resize(out.len() + slots, *level),
            Self::Each(levels) => out.extend_from_slice(levels),
        }
    }

    fn to_vec(&self, slots: usize) -> Vec<u8> {
        let mut levels = Vec::with_capacity(slots);
        self.append_to(slots, &mut levels);
        levels
    }
}

impl Levels {
    pub fn of_rows(rows: usize) -> Self {
        let zero = Run::Constant(0);
        Self {
            rows,
            slots: rows,
            repetition: zero.clone(),
            definition: zero,
            places: None,
            most_repetition: 0,
            most_definition: 0,
        }
    }

    fn occurrences(&self) -> usize {
        self.places.as_ref().map_or(self.slots, |places| places.len())
    }

    /// The levels of `column`, a field of the struct that has these.
    pub fn below(&self, column: &Column) -> Result<Self> {
        let mut levels = match column.form {
            // No level could say that a value is missing, so the file would be corrupt.
            Form::Required if column.owners.len() != self.occurrences() || column.nulls().is_some() => {
                return Err(Error::data(format!(
                    "{} is a map's key, and cannot be null",
                    column.label.xpath
                )));
            }
            Form::Required => return Ok(self.clone()),
            Form::Optional => self.optional(&column.owners),
            Form::List => self.repeated(&column.owners, 3),
            Form::Map => self.repeated(&column.owners, 2),
        };
        if let Some(nulls) = column.nulls() {
            let mut definition = levels.definition.to_vec(levels.slots);
            for occurrence in (!nulls.inner()).set_indices() {
                definition
                    [levels.places.as_ref().map_or(occurrence, |places| places[occurrence] as usize)] -= 1;
            }
            levels.definition = Run::Each(definition.into());
        }
        Ok(levels)
    }

    fn optional(&self, owners: &ScalarBuffer<u32>) -> Self {
        let (present, everywhere) = (self.most_definition + 1, owners.len() == self.occurrences());
        let places = match &self.places {
            places if everywhere => places.clone(),
            None => Some(owners.clone()),
            Some(places) => Some(owners.iter().map(|&owner| places[owner as usize]).collect()),
        };
        let definition = match (&places, &self.definition) {
            (None, _) => Run::Constant(present),
            (Some(places), definition) if places.is_empty() => definition.clone(),
            (Some(_), Run::Each(levels)) if everywhere => Run::Each(Arc::new(
                levels.iter().map(|&level| level + u8::from(level == self.most_definition)).collect(),
            )),
            (Some(places), definition) => {
                let mut levels = definition.to_vec(self.slots);
                places.iter().for_each(|&place| levels[place as usize] = present);
                Run::Each(levels.into())
            }
        };
        Self { repetition: self.repetition.clone(), definition, places, most_definition: present, ..*self }
    }

    /// An item adds `depth` definition levels, and an empty list adds one.
    fn repeated(&self, owners: &[u32], depth: u8) -> Self {
        let (most_repetition, most_definition) = (self.most_repetition + 1, self.most_definition + depth);
        let (outer_repetition, mut outer_definition) =
            (self.repetition.to_vec(self.slots), self.definition.to_vec(self.slots));
        outer_definition.iter_mut().for_each(|level| *level += u8::from(*level == self.most_definition));
        let outer_place = |owner: u32| self.places.as_ref().map_or(owner, |places| places[owner as usize]);

        // Every item but a list's first adds a slot, and so moves all later ones.
        let mut added_at = vec![0u32; self.slots + 1];
        let (mut added, mut previous) = (0, u32::MAX);
        let place = |&owner: &u32| {
            let (outer, further) = (outer_place(owner), u32::from(owner == previous));
            (added, previous) = (added + further, owner);
            added_at[outer as usize + 1] = added;
            outer + added
        };
        let places: ScalarBuffer<u32> = owners.iter().map(place).collect();
        let slots = self.slots + added as usize;
        let (mut repetition, mut definition) = (vec![most_repetition; slots], vec![0; slots]);
        let mut shift = 0;
        for (outer, ((&added, &repeats), &defined)) in
            added_at.iter().zip(&outer_repetition).zip(&outer_definition).enumerate()
        {
            shift = shift.max(added as usize);
            (repetition[outer + shift], definition[outer + shift]) = (repeats, defined);
        }
        let full = places.len() == slots;
        places.iter().for_each(|&place| definition[place as usize] = most_definition);
        Self {
            rows: self.rows,
            slots,
            repetition: Run::Each(repetition.into()),
            definition: if full { Run::Constant(most_definition) } else { Run::Each(definition.into()) },
            places: (!full).then_some(places),
            most_repetition,
            most_definition,
        }
    }
}
