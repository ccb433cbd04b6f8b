//! Replays the walker's log of a piece, and makes rows of the records in its units.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::harvest::Harvest;
use super::plan::{Records, Selection, Units};
use super::records::{Chain, Route};
use super::rows::{Rows, shred_record};
use super::siblings::Siblings;
use super::spine::{Event, Inherited, Spine, replay};
use super::survey::Survey;
use super::xpaths::{Ordinals, Xpaths};
use crate::shred::Shredder;
use crate::xml::dtd::Dtd;
use crate::xml::fault::Parsed;
use crate::xml::scope::Scope;
use crate::xml::tag::element_name;
use crate::xpath::tree::{Kind, Node, View};
use crate::xpath::value::NodeList;
use crate::xpath::{Evaluator, Focus, Memory, Site};

/// A piece that has been walked.
pub struct Stretch<'s> {
    pub site: Site<'s>,
    pub log: &'s [Event],
    /// Which of the run's files it is part of.
    pub file: usize,
    pub table: usize,
    pub dtd: &'s Arc<Dtd>,
    pub open: Vec<Inherited<'s>>,
    /// Whether the record at this index is to be left out.
    pub rejects: &'s mut dyn FnMut(usize) -> bool,
    pub rows_left: &'s mut usize,
    pub shredder: &'s mut Shredder,
    /// The shredder's last rows, if they are units that may prove not to be records.
    pub presumed: Range<usize>,
    /// Set to the start of each record in turn.
    pub reached: usize,
    /// Set if rows are told their XPath.
    pub xpaths: Option<Xpaths>,
}

pub struct Replay<'p, 's> {
    selection: &'p Selection,
    survey: &'p Survey,
    memory: Memory,
    spine: &'p mut Spine,
    rows: &'p mut Rows,
    stretch: &'p mut Stretch<'s>,
    /// Set if the units' positions decide, and nothing inside them can be a record.
    by_position: Option<&'p Route>,
    /// The depth of a unit that the walker has gone into for another table's sake.
    covered: Option<usize>,
    siblings: Siblings,
}

impl Stretch<'_> {
    /// Whether the walker has left some of the table's units to be replayed.
    pub(super) fn has_units(&self) -> bool {
        self.log.iter().any(|event| {
            matches!(event, Event::Unit { table, .. } | Event::Whole { table: Some(table), .. } if *table == self.table)
        })
    }

    /// Has the shredder hold a row for the record at `at`, which `shred` reads and sizes. False if it is left out.
    /// With `as_written`, it is an element that stands in the piece itself.
    fn start_row(
        &mut self,
        selection: &Selection,
        rows: &mut Rows,
        (at, as_written): (usize, bool),
        shred: impl FnOnce(&mut Shredder) -> Parsed<usize>,
    ) -> Parsed<bool> {
        self.reached = at;
        if selection.shreds_units() {
            return Ok(true);
        }
        if *self.rows_left == 0 || (self.rejects)(at) {
            return Ok(false);
        }
        if as_written && self.shredder.starts[self.presumed.clone()].first() == Some(&(at as u32)) {
            self.presumed.start += 1;
        } else {
            self.forget_presumed();
            match selection.inferred {
                true => rows.charge(shred(self.shredder)?)?,
                false => self.shredder.push_text(b""),
            }
            self.shredder.starts.last_mut().into_iter().for_each(|start| *start = at as u32);
        }
        *self.rows_left -= 1;
        Ok(true)
    }

    fn forget_presumed(&mut self) {
        if !self.presumed.is_empty() {
            self.shredder.truncate(std::mem::take(&mut self.presumed).start);
        }
    }
}

impl<'p, 's> Replay<'p, 's> {
    pub fn run(
        selection: &'p Selection,
        survey: &'p Survey,
        spine: &'p mut Spine,
        rows: &'p mut Rows,
        stretch: &'p mut Stretch<'s>,
    ) -> Parsed<()> {
        let (log, site) = (stretch.log, stretch.site);
        stretch.xpaths = selection.locates.then(|| Xpaths::inside(stretch.open.iter().map(|open| open.0)));
        let memory = Memory::new(Arc::clone(&survey.outer), selection.slots);
        let by_position = match &selection.records {
            Records::Routes(routes) if selection.presumes => routes.first(),
            _ => None,
        };
        let by_position =
            by_position.filter(|route| !route.may_nest(|local| stretch.shredder.has_met_inside(local)));
        let siblings = Siblings::new(selection, rows, stretch.shredder);
        spine.builder.heed(stretch.dtd);
        let reopened = spine.reopen(selection, &stretch.open, selection.spine);
        let mut this =
            Self { selection, survey, memory, spine, rows, stretch, by_position, covered: None, siblings };
        let read = reopened.and_then(|()| replay(log, site, |event, site| this.follow(event, site)));
        this.stretch.forget_presumed();
        read
    }

    /// Gives false once there are enough rows.
    fn follow(&mut self, event: &Event, site: Site) -> Parsed<bool> {
        let (depth, own) = (self.spine.marks.len(), self.stretch.table);
        if !matches!(event, Event::Unit { .. } | Event::Whole { .. }) {
            self.siblings.forget();
        }
        match event {
            Event::Open(at) => self.open(site, *at, None)?,
            Event::OpenBroken(at, name, scope) => self.open(site, *at, Some((name, scope)))?,
            Event::Close => self.close(),
            Event::Unit { at, table } if *table == own && self.covered.is_none() => {
                self.covered = Some(depth).filter(|_| !matches!(self.selection.units, Units::Records));
                self.units(site, &[*at as u32])?;
            }
            Event::Whole { starts, table, .. } => {
                if *table == Some(own) && self.covered.is_none() {
                    self.units(site, starts)?;
                }
                self.pass(site, starts[0] as usize, starts.len());
            }
            Event::Dropped(at) => self.pass(site, *at, 1),
            Event::Harvests(all) => self.bring_in(&all[own], site.text)?,
            Event::Dtd(dtd) => self.spine.builder.heed(dtd),
            _ => {}
        }
        Ok(self.wants_more())
    }

    fn wants_more(&self) -> bool {
        *self.stretch.rows_left > 0 || self.selection.shreds_units()
    }

    fn open(&mut self, site: Site, at: usize, broken: Option<(&str, &Scope)>) -> Parsed<()> {
        if self.spine.marks.is_empty() {
            self.spine.builder.document(site.order(at), self.selection.spine);
        }
        self.spine.open(self.selection, site, at, broken)?;
        if let Some(xpaths) = &mut self.stretch.xpaths {
            xpaths.enter(&self.spine.builder.open_label().qualified());
        }
        if matches!(self.selection.units, Units::Tags(_)) {
            let chain: NodeList = self.spine.builder.open_entries().map(Node::local).collect();
            self.emit(&chain, self.spine.builder.tree.entries.len() as u32)?;
        }
        Ok(())
    }

    fn close(&mut self) {
        let depth = self.spine.marks.len();
        self.spine.marks.pop();
        self.spine.builder.discard();
        self.covered.take_if(|covered| *covered + 1 >= depth);
        if depth == 1 {
            self.spine.builder.discard();
        }
        if let Some(xpaths) = &mut self.stretch.xpaths {
            let name = xpaths.leave();
            xpaths.count(name, 1);
        }
    }

    /// Counts so many elements, which are named like the one at `at`.
    fn pass(&mut self, site: Site, at: usize, count: usize) {
        let depth = self.spine.marks.len();
        self.covered.take_if(|covered| *covered >= depth);
        // A tag that is cut short has no name to count.
        _ = self.spine.count(self.selection, site, at, count as u64);
        if let Some(xpaths) = self.stretch.xpaths.as_mut().filter(|_| depth > 0)
            && let Ok(label) = self.spine.builder.label_at(site.text, at)
        {
            xpaths.count(label.qualified().into(), count as u64);
        }
    }

    /// Makes the rows of a harvest from `text`.
    fn bring_in(&mut self, harvest: &Harvest, text: &Bytes) -> Parsed<()> {
        let (mut last, mut located) = (None::<usize>, Vec::new());
        let mut in_runs = self.selection.inferred && !self.selection.shreds_units();
        for record in &harvest.records {
            if !self.wants_more() {
                break;
            }
            // Neighbours are read in one run, which is far quicker.
            let Stretch { shredder, presumed, .. } = &mut *self.stretch;
            if in_runs && record.leads > 0 && Range::is_empty(presumed) {
                let (first, count) = (shredder.rows(), 1 + record.leads as usize);
                shredder.push_elements(
                    text,
                    record.at,
                    harvest.outer(record.spelling),
                    &harvest.dtd,
                    count,
                )?;
                *presumed = first..shredder.rows();
            }
            let shred = |shredder: &mut Shredder| harvest.shred(record, text, shredder);
            if !self.stretch.start_row(self.selection, self.rows, (record.at, true), shred)? {
                // Each that is left out would have the rest of its run read again.
                in_runs = false;
                continue;
            }
            located.extend(self.selection.locates.then_some(record.index));
            let (row, first) = (self.rows.count, record.index * self.selection.columns.len());
            for (column, cells) in self.rows.replayed(self.selection) {
                let span = &harvest.spans[first + column];
                match last.filter(|last| harvest.spans[last + column] == *span) {
                    Some(_) => cells.repeat(row, &cells.last())?,
                    None => cells.add_reaped(row, &harvest.cells[span.clone()], harvest, text)?,
                }
            }
            (self.rows.count, last) = (row + 1, Some(first));
        }
        if let Some((xpaths, tails)) = self.stretch.xpaths.as_mut().zip(harvest.tails.as_ref()) {
            xpaths.pass(tails, &located);
        }
        Ok(())
    }

    /// Makes the rows of the next children of the innermost element, which have one name.
    fn units(&mut self, site: Site, starts: &[u32]) -> Parsed<()> {
        let verdicts = self.verdicts(site, starts.len());
        let agree = self.siblings.may_agree
            && !self.spine.marks.is_empty()
            && (verdicts.is_some() || self.selection.shreds_units());
        if let Some(xpaths) = &mut self.stretch.xpaths {
            xpaths.enter(element_name(site.text, starts[0] as usize)?);
        }
        for (index, &at) in starts.iter().enumerate() {
            match () {
                _ if !self.wants_more() => break,
                _ if verdicts.as_ref().is_some_and(|verdicts| !verdicts[index]) => {}
                _ if agree && self.sibling(site, at as usize)? => {}
                _ => {
                    let row = self.rows.count;
                    self.unit(site, at as usize, index as u64)?;
                    if agree && self.rows.count > row {
                        self.siblings.remember(row, self.rows.last(self.selection));
                    }
                }
            }
            self.stretch.xpaths.iter_mut().for_each(|xpaths| xpaths.step(1));
        }
        self.stretch.xpaths.as_mut().map(Xpaths::leave);
        Ok(())
    }

    /// Whether each of the next `count` units may be a record, if its position is all that it adds to the question.
    fn verdicts(&self, site: Site, count: usize) -> Option<Vec<bool>> {
        let route = self.by_position.filter(|_| !site.expanded)?;
        let evaluator = Evaluator::new(View::EMPTY, &self.memory);
        route.verdicts(&evaluator, self.spine.marks.last()?, self.survey).map(|all| all.take(count).collect())
    }

    /// Makes a row of the unit at `at` with the columns of a sibling's. False if there is no such row.
    fn sibling(&mut self, site: Site, at: usize) -> Parsed<bool> {
        let Some(model) = self.siblings.model(self.rows.count) else { return Ok(false) };
        let builder = &self.spine.builder;
        let shred =
            |shredder: &mut Shredder| shredder.push_element(site.text, at, builder.scope(), builder.dtd());
        let start = (site.order(at).offset - self.stretch.site.offset) as usize;
        if self.stretch.start_row(self.selection, self.rows, (start, true), shred)? {
            self.rows.repeat(self.selection, model)?;
            self.stretch.xpaths.iter_mut().for_each(|xpaths| xpaths.push(""));
        }
        Ok(true)
    }

    /// So many `uncounted` elements of its name come directly before it.
    fn unit(&mut self, site: Site, at: usize, uncounted: u64) -> Parsed<()> {
        let (selection, builder, is_root) =
            (self.selection, &mut self.spine.builder, self.spine.marks.is_empty());
        if is_root {
            builder.document(site.order(at), selection.spine);
        }
        let (mut chain, mut spine): (NodeList, _) = (builder.open_entries().map(Node::local).collect(), 0);
        if selection.spine.is_some() {
            spine = builder.tree.entries.len() as u32;
            chain.push(Node::local(spine));
            builder.unit(site, at)?;
        } else {
            builder.element(site, at)?;
            builder.end();
        }
        self.spine.mark(selection, site.order(at), uncounted);
        self.emit(&chain, spine)?;
        self.spine.marks.pop();
        if is_root {
            self.spine.builder.clear()
        } else {
            self.spine.builder.forget_from(spine)
        }
        Ok(())
    }

    /// Makes rows of the records at or below the last node of `chain`.
    fn emit(&mut self, chain: &[Node], spine: u32) -> Parsed<()> {
        let (selection, survey) = (self.selection, self.survey);
        let view = View { local: &self.spine.builder.tree, spine, outer: &survey.outer.tree };
        let mut evaluator = Evaluator::new(view, &self.memory);
        let (end, chain) = (chain[chain.len() - 1], Chain { nodes: chain, marks: &self.spine.marks, survey });
        let mut found = NodeList::new();
        match &selection.records {
            Records::Units => found.push(end),
            Records::Routes(routes) => {
                routes.iter().for_each(|route| route.select(&evaluator, &chain, &mut found))
            }
            Records::Listed { candidates, .. } => found.extend(
                evaluator
                    .nodes(candidates, Focus::on(end))
                    .iter()
                    .filter(|&&node| survey.lists_record(view.order(node)))
                    .copied(),
            ),
        }
        // A document stands for its root.
        if view.entry(end).kind == Kind::Document {
            found.iter_mut().filter(|node| **node == end).for_each(|node| *node = Node::local(1));
        }
        let mut ordinals = Ordinals::default();
        for &record in evaluator.in_order(found).iter() {
            let order = view.order(record);
            let start = ((order.offset - self.stretch.site.offset) as usize, order.expanded == 0);
            let shred = |shredder: &mut Shredder| shred_record(shredder, view, record);
            if self.stretch.start_row(selection, self.rows, start, shred)? {
                self.rows.fill(selection, &mut evaluator, record)?;
                if let Some(xpaths) = &mut self.stretch.xpaths {
                    xpaths.push(&xpaths.steps_to(record, view, &mut ordinals));
                }
            }
        }
        Ok(())
    }
}
