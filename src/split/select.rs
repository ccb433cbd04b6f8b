//! Hands what the walk passed to the tables whose rows XPaths decide.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::context::Context;
use super::piece::{Flaw, Part, Piece, Setup};
use super::walk::{Doom, Walk, Walker};
use crate::error::Error;
use crate::select::{Event, Mark, Selection, Stretch};
use crate::xml::fault::Fault;
use crate::xpath::{Site, element_end};

impl Setup {
    /// Each table that has a selection, with it.
    pub fn selections(&self) -> impl Iterator<Item = (usize, &Arc<Selection>)> {
        self.tables.iter().enumerate().filter_map(|(index, table)| Some((index, table.selection.as_ref()?)))
    }

    /// Whether what the pattern matches for `table` are its rows as they stand.
    pub(super) fn shreds(&self, table: usize) -> bool {
        !self.surveying
            && self.tables[table].selection.as_ref().is_none_or(|selection| selection.shreds_units())
    }

    /// `table`, if its own shredder reads what the pattern matches for it.
    pub(super) fn keeper(&self, table: Option<usize>) -> Option<usize> {
        let presumes = |table: usize| self.tables[table].selection.as_ref().is_some_and(|own| own.presumes);
        table.filter(|&table| self.shreds(table) || (presumes(table) && !self.surveying))
    }
}

impl Piece {
    pub fn site(&self) -> Site<'_> {
        Site { text: &self.text, offset: self.offset, expanded: false }
    }
}

impl Context {
    /// Replaces the marks that `table` has on the open elements.
    pub fn mark(&mut self, table: usize, marks: impl IntoIterator<Item = Mark>) {
        for (frame, mark) in self.frames[1..].iter_mut().zip(marks) {
            frame.marks.insert(table, Arc::new(mark));
        }
    }
}

impl Walk<'_, '_> {
    pub(super) fn log(&mut self, event: impl FnOnce() -> Event) {
        if let Some(log) = &mut self.walked.log {
            log.push(event());
        }
    }

    /// Whether the element at `at` is one that a table's survey lists.
    pub(super) fn is_listed(&self, at: usize, table: usize) -> bool {
        let offset = self.piece.offset + self.copied_from.unwrap_or_default() as u64;
        let order = Site { offset, expanded: self.copied_from.is_some(), ..self.piece.site() }.order(at);
        let surveys =
            self.walker.setup.tables[table].selection.as_ref().and_then(|selection| selection.surveys.get());
        surveys
            .and_then(|surveys| surveys.get(self.piece.file.index))
            .is_some_and(|survey| survey.lists_unit(order))
    }
}

impl Walker<'_> {
    /// Makes the selected rows of a part that has been walked, but for those that are `doomed`.
    /// Its ranges of rows are still those that the walk has made.
    pub(super) fn select(&mut self, part: &mut Part, doomed: &BTreeMap<usize, Doom>) {
        let Part { piece, walked, rows, xpaths, .. } = part;
        let Some(start) = piece.context.as_ref().filter(|_| !self.setup.surveying) else { return };
        let Some(log) = walked.log.take() else { return };
        let mut flaws: Vec<Flaw> = Vec::new();
        for (table, selection) in self.setup.selections() {
            let Some(selector) = self.tools.selectors[table].as_mut().filter(|selector| selector.replays())
            else {
                continue;
            };
            let mut rejects = |at: usize| {
                let Some(Doom::Misfit(error)) = doomed.get(&at) else { return false };
                let dropped = self.setup.skip.then(|| at..element_end(&piece.text, at).unwrap_or(at));
                flaws.push(Flaw { error: error.clone(), at, dropped });
                true
            };
            let open = start.frames[1..]
                .iter()
                .map(|frame| (&*frame.name, &frame.scope, frame.marks.get(&table).map(|mark| &**mark)));
            let mut unlimited = usize::MAX;
            let rows_left = if self.limit.counts(table) { &mut self.limit.rows } else { &mut unlimited };
            let mut stretch = Stretch {
                site: piece.site(),
                log: &log,
                file: piece.file.index,
                table,
                dtd: &start.dtd,
                open: open.collect(),
                rejects: &mut rejects,
                rows_left,
                shredder: &mut self.tools.shredders[table],
                presumed: if selection.presumes { rows[table].clone() } else { 0..0 },
                reached: 0,
                xpaths: None,
            };
            let (read, reached) = (selector.read(&mut stretch), stretch.reached);
            xpaths.extend(stretch.xpaths.map(|own| (table, own)));
            rows[table].end = self.tools.shredders[table].rows();
            match read {
                Ok(marks) => walked.end.mark(table, marks),
                Err(fault) => flaws.push(Flaw { error: error_of(fault), at: reached, dropped: None }),
            }
            if self.limit.rows == 0 && self.limit.counts(table) && !selection.shreds_units() {
                walked.flaws.retain(|flaw| flaw.at < reached);
            }
        }
        flaws.dedup_by_key(|flaw| flaw.at);
        walked.flaws.append(&mut flaws);
        walked.flaws.sort_by_key(|flaw| flaw.dropped.as_ref().map_or(flaw.at, |dropped| dropped.start));
    }
}

fn error_of(fault: Fault) -> Error {
    match fault {
        Fault::Invalid(invalid) => invalid.advice.into_iter().fold(Error::data(invalid.cause), Error::advise),
        _ => Error::input_changed(),
    }
}
