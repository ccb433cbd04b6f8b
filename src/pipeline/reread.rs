//! Reads rows from the input again, when their drafts cannot be brought to the final schema.

use std::ops::Range;

use super::pass::{Flow, Pass};
use super::writer::{Era, Lane, Stage, Writer};
use crate::error::{Error, Result};

impl Writer<'_> {
    /// Drafts anew, from the input, the eras that cannot be brought to their table's last stage. Gives notes.
    pub fn reread(&mut self, first: &Pass, stages: &[Stage]) -> Result<Vec<String>> {
        let (mut notes, mut spans) = (Vec::new(), Vec::new());
        for (lane, stage) in self.lanes.iter().zip(stages) {
            let blame =
                |era: &Era| lane.spread.needs_source(&era.stage.recipe, &stage.recipe).map(str::to_owned);
            let needy: Vec<_> =
                lane.eras.iter().enumerate().filter_map(|(at, era)| Some((at, blame(era)?))).collect();
            spans.push(needy.first().zip(needy.last()).map_or(0..0, |((first, _), (last, field))| {
                let rows = (lane.eras[*first].rows.start + 1, lane.eras[*last].rows.end);
                notes.push(format!(
                    "rows {} to {} were read twice, because {field} changed after them",
                    rows.0, rows.1
                ));
                *first..last + 1
            }));
        }
        while spans.iter().any(|span| !span.is_empty()) {
            let lanes = self.lanes.iter_mut().zip(&spans).map(|(lane, span)| lane.again(span.clone()));
            let mut writer = Writer::new(first.run, &self.folder, lanes.collect());
            let (mut pass, stages) = (first.again(), |table: usize| Ok(stages[table].clone()));
            let done =
                |writer: &Writer| writer.lanes.iter().all(|lane| lane.grouper.rows() >= lane.wanted.end);
            pass.read(&mut |chunk, _| {
                writer.push(chunk, &stages)?;
                Ok(if done(&writer) { Flow::Stop } else { Flow::Go })
            })?;
            if !done(&writer) {
                return Err(Error::input_changed());
            }
            writer.flush(&stages)?;
            for ((lane, again), span) in self.lanes.iter_mut().zip(&mut writer.lanes).zip(&mut spans) {
                *span = if again.eras.is_empty() { 0..0 } else { lane.take_in(span.start, again) };
            }
        }
        Ok(notes)
    }
}

impl Lane {
    /// Takes out some eras, and gives a lane that drafts their rows again.
    fn again(&mut self, eras: Range<usize>) -> Self {
        let eras: Vec<_> = self.eras.drain(eras).collect();
        let wanted =
            eras.first().zip(eras.last()).map_or(0..0, |(first, last)| first.rows.start..last.rows.end);
        let counts = eras.into_iter().next().map(|era| era.counts).unwrap_or_default();
        Self { spread: self.spread.clone(), eras: Vec::new(), counts, grouper: self.grouper.anew(), wanted }
    }

    /// Puts the eras of `again` in at `at`. Gives the later ones if their keys have proved wrong.
    fn take_in(&mut self, at: usize, again: &mut Self) -> Range<usize> {
        let lists: Vec<_> = again.eras.iter().flat_map(|era| era.outputs.keys().cloned()).collect();
        let next = at + again.eras.len();
        self.eras.splice(at..at, again.eras.drain(..));
        let counts = std::mem::take(&mut again.counts);
        match self.eras.get_mut(next) {
            Some(era) if lists.iter().all(|list| era.counts.of(list) == counts.of(list)) => return 0..0,
            Some(era) => era.counts = counts,
            None => self.counts = counts,
        }
        next..self.eras.len()
    }
}
