//! Keeps a plan that has no survey of the file within each child of the root.
//!
//! Such a child is reaped as a rule. One that the skipper cannot read, as when it holds a bad record, is walked and
//! has a survey of its own. If neither will do, the walk has *strayed*, and the run starts over with another plan.

use super::outline::local_of;
use super::piece::Setup;
use super::recover::Ending;
use super::walk::Walk;
use crate::xml::fault::{Fault, Parsed};
use crate::xml::loose::{self, Loose};

impl Setup {
    /// Whether every record must be found from the child of the root that holds it.
    pub fn only_nearby(&self) -> bool {
        self.selections().any(|(_, selection)| selection.only_nearby)
    }
}

impl Walk<'_, '_> {
    pub(super) fn stray(&mut self, at: usize) -> Fault {
        (self.construct, self.has_strayed) = (at, true);
        Fault::invalid(at, "the XPaths need more than the root's child around this record")
            .advise("name the record's ancestors in --record, as in page/revision")
    }

    /// Lets the root's child at `at` be walked, once all of it is in the piece.
    pub(super) fn walk_child(&mut self, at: usize) -> Parsed<()> {
        let text = &self.piece.text;
        let end = match loose::markup(text, at)? {
            (Loose::Start(name), after) => match self.ending(name, after)? {
                Ending::Closed(end) => end,
                Ending::Unclosed(end) if end == text.len() => end,
                Ending::Unclosed(_) => return Err(self.stray(at)),
            },
            (_, after) => after,
        };
        self.walked_child = Some(at..end);
        Ok(())
    }

    /// Whether a unit of `table` in the innermost element may be walked.
    pub(super) fn may_walk_unit(&self, table: usize) -> bool {
        let (setup, context) = (self.walker.setup, &self.walked.end);
        let hopeful = setup.tables[table].selection.as_ref().filter(|selection| selection.only_nearby);
        let stays_within = || {
            let nearby = hopeful.and_then(|selection| selection.nearby.as_ref());
            nearby.is_none_or(|own| own.needs.stays_below(local_of(&context.frames[1].name), context.depth()))
        };
        !setup.only_nearby() || (self.walked_child.is_some() && stays_within())
    }

    /// Whether `fault` costs no more than it would with the next plan.
    pub(super) fn may_skip(&self, fault: &Fault) -> bool {
        // What is cut short may be a whole child of the root.
        let is_settled = !self.has_strayed && (*fault != Fault::Incomplete || self.piece.last);
        let mut hopeful = self.walker.setup.selections().filter(|(_, selection)| selection.only_nearby);
        hopeful.all(|(_, selection)| is_settled && selection.holds_only_records)
    }

    /// Whether a walk that has come to `at` is still inside a child that should have ended.
    pub(super) fn overruns_child(&mut self, at: usize) -> bool {
        self.walked_child.take_if(|_| self.walked.end.depth() <= 1);
        self.walked_child.as_ref().is_some_and(|child| at >= child.end)
    }

    /// Strays if the walk stops inside a child, whose survey would then lack the rest.
    pub(super) fn stop_outside_child(&mut self) {
        if let Some(child) = self.walked_child.take() {
            let fault = self.stray(child.start);
            self.flaw(fault, None);
        }
    }
}
