//! The pass that gathers what XPaths need from outside the records.

use std::sync::Arc;

use super::pass::{Flow, Pass};
use crate::error::{Error, ErrorKind, Result};
use crate::select::{Surveyor, Units};
use crate::split::{Chunk, Context, Setup};
use crate::threads::lock;

/// For each file, places between pieces with their exact contexts, which hold counts that cannot be guessed.
pub type Stops = Arc<[Vec<(u64, Context)>]>;

/// Units are held while they are no larger than this many chunks.
const UNIT_CHUNKS: usize = 8;

impl Pass<'_> {
    /// Surveys the input for the selections that need it, unless that has been done.
    pub(super) fn survey_outside(&self) -> Result<Stops> {
        let setup = &self.parser.setup;
        let needy: Vec<_> = setup.selections().filter(|(_, selection)| selection.needs_survey()).collect();
        if setup.surveying || needy.is_empty() {
            return Ok(Stops::default());
        }
        let mut kept = lock(&self.run.stops);
        if needy.iter().all(|(_, selection)| selection.surveys.get().is_some()) {
            return Ok(Arc::clone(&kept));
        }
        let mut pass = self.run.pass(Setup { surveying: true, ..setup.clone() }, self.record.clone());
        (pass.limit, pass.silent) = (None, true);
        let mut tables: Vec<_> =
            needy.iter().map(|(_, selection)| (Surveyor::new(selection), Vec::new())).collect();
        let mut stops = vec![Vec::new()];
        pass.read(&mut |chunk, _| {
            for part in &chunk.parts {
                let (piece, mut end) = (&part.piece, part.walked.end.clone());
                for ((table, selection), (surveyor, surveys)) in needy.iter().zip(&mut tables) {
                    surveyor.read(
                        part.walked.log.as_deref().unwrap_or_default(),
                        piece.site(),
                        &setup.dtd,
                    )?;
                    end.mark(*table, surveyor.marks().iter().cloned());
                    surveys.extend(
                        piece.last.then(|| std::mem::replace(surveyor, Surveyor::new(selection)).finish()),
                    );
                }
                piece.release();
                match stops.last_mut() {
                    Some(file) if !piece.last => file.push((piece.offset + part.walked.consumed as u64, end)),
                    _ => stops.push(Vec::new()),
                }
            }
            Ok(Flow::Go)
        })?;
        self.check_selections()?;
        for ((_, selection), (_, surveys)) in needy.iter().zip(tables) {
            selection.surveys.get_or_init(|| surveys);
        }
        *kept = stops.into();
        Ok(Arc::clone(&kept))
    }

    /// Has the plans give way that would hold a unit with `waiting` bytes so far, if that is too many.
    pub(super) fn bound_units(&self, waiting: usize, is_root: bool) {
        // A root is evaluated on one core with nothing else to do, which is slower than a second pass.
        let most = if is_root { self.chunk_size / 2 } else { UNIT_CHUNKS * self.chunk_size };
        for (_, selection) in self.parser.setup.selections().filter(|_| waiting > most) {
            if selection.only_nearby || !matches!(selection.units, Units::Records) {
                selection.give_up();
            }
        }
    }

    /// Fails if a selection has given way to another.
    pub(super) fn check_selections(&self) -> Result<()> {
        if self.must_start_over() { Err(Error::data("the XPaths need another plan")) } else { Ok(()) }
    }

    /// Leaves bad data in `chunk` to the next plan, if that can say more of it. A plan that may only reap cannot tell
    /// what is amiss, and a fault in a unit whose entities are written out is placed at the unit's start.
    pub(super) fn note_failure(&self, error: &Error, chunk: &Chunk) {
        let has_entities = chunk.parts.iter().any(|part| !part.walked.end.dtd.entities.is_empty());
        let vague = self.parser.setup.selections().filter(|(_, selection)| {
            selection.only_nearby || (has_entities && !matches!(selection.units, Units::Records))
        });
        vague.filter(|_| error.kind() == ErrorKind::Data).for_each(|(_, selection)| selection.give_up());
    }

    pub(super) fn must_start_over(&self) -> bool {
        self.parser.setup.selections().any(|(_, selection)| selection.has_failed())
    }
}
