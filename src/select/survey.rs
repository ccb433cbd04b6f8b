//! What a selection needs of a file from outside its units.

use std::sync::Arc;

use foldhash::HashMap;

use super::plan::{Records, Selection};
use super::records::Chain;
use super::spine::{Event, Inherited, Mark, Spine, replay};
use crate::error::{Error, Result};
use crate::xml::dtd::Dtd;
use crate::xml::fault::Parsed;
use crate::xpath::code::Code;
use crate::xpath::tree::{Kind, Node, Order, View};
use crate::xpath::value::NodeList;
use crate::xpath::{Builder, Evaluator, Focus, Memory, Outer, Site};

/// Leaves room below the bit that tells the outer tree's nodes from the local one's.
const MOST_NODES: usize = 1 << 30;

#[derive(Default)]
pub struct Survey {
    pub(super) outer: Arc<Outer>,
    /// How many children of an element match a counted step.
    sizes: HashMap<(Order, usize), u64>,
    /// If only the whole file can decide them: the records, and the elements that are or own them.
    records: Vec<Order>,
    units: Vec<Order>,
}

impl Survey {
    pub(super) fn size(&self, parent: Order, counter: usize) -> u64 {
        self.sizes.get(&(parent, counter)).copied().unwrap_or_default()
    }

    fn view(&self) -> View<'_> {
        View { outer: &self.outer.tree, ..View::EMPTY }
    }

    fn documents(&self) -> impl Iterator<Item = Node> {
        let entries = (0..).zip(&self.outer.tree.entries);
        entries.filter(|(_, entry)| entry.kind == Kind::Document).map(|(index, _)| Node::outer(index))
    }

    fn selects(&self, code: &Code, selection: &Selection) -> bool {
        let memory = Memory::new(Arc::clone(&self.outer), selection.slots);
        let evaluator = Evaluator::new(self.view(), &memory);
        self.documents().any(|document| !evaluator.nodes(code, Focus::on(document)).is_empty())
    }

    pub(super) fn lists_record(&self, node: Order) -> bool {
        self.records.binary_search(&node).is_ok()
    }

    pub fn lists_unit(&self, element: Order) -> bool {
        self.units.binary_search(&element).is_ok()
    }
}

/// Surveys one file, from the logs of its pieces in order.
pub struct Surveyor<'s> {
    selection: &'s Selection,
    spine: Spine,
    sizes: HashMap<(Order, usize), u64>,
}

impl<'s> Surveyor<'s> {
    pub fn new(selection: &'s Selection) -> Self {
        let spine = Spine { builder: Builder::new(Arc::clone(&selection.outer), true), marks: Vec::new() };
        Self { selection, spine, sizes: HashMap::default() }
    }

    /// Surveys only what was walked in one piece, which starts inside the elements that are `open`.
    pub(super) fn read_alone(
        mut self,
        log: &[Event],
        piece: Site,
        open: &[Inherited],
        dtd: &Arc<Dtd>,
    ) -> Parsed<Survey> {
        self.spine.builder.heed(dtd);
        self.spine.reopen(self.selection, open, None)?;
        self.follow_all(log, piece)?;
        Ok(self.finish())
    }

    /// One for each open element.
    pub fn marks(&self) -> &[Mark] {
        &self.spine.marks
    }

    /// A file starts with the DTD `given`.
    pub fn read(&mut self, log: &[Event], piece: Site, given: &Arc<Dtd>) -> Result<()> {
        if piece.offset == 0 {
            self.spine.builder.heed(given);
        }
        self.follow_all(log, piece).map_err(|_| Error::input_changed())?;
        if self.spine.builder.tree.entries.len() > MOST_NODES {
            return Err(Error::data(format!(
                "the XPaths need more than {MOST_NODES} nodes from outside the records"
            )));
        }
        Ok(())
    }

    fn follow_all(&mut self, log: &[Event], piece: Site) -> Parsed<()> {
        replay(log, piece, |event, site| self.follow(event, site).map(|()| true))
    }

    fn follow(&mut self, event: &Event, site: Site) -> Parsed<()> {
        let (spine, selection) = (&mut self.spine, self.selection);
        let is_outside_root = spine.marks.is_empty();
        if let Event::Open(at) | Event::OpenBroken(at, ..) = event
            && is_outside_root
        {
            spine.builder.document(site.order(*at), None);
        }
        match event {
            Event::Open(at) => spine.open(selection, site, *at, None)?,
            Event::OpenBroken(at, name, scope) => spine.open(selection, site, *at, Some((name, scope)))?,
            Event::Close => self.close(),
            Event::Whole { starts, end, .. } => self.whole(site, starts, *end)?,
            Event::Dropped(at) => _ = spine.count(selection, site, *at, 1),
            Event::Text(range) if !is_outside_root => _ = spine.builder.characters(site, range.clone())?,
            Event::Aside(at) if !is_outside_root => _ = spine.builder.aside(site, *at)?,
            Event::Dtd(dtd) => spine.builder.heed(dtd),
            _ => {}
        }
        if self.spine.marks.is_empty() {
            self.spine.builder.end();
        }
        Ok(())
    }

    fn whole(&mut self, site: Site, starts: &[u32], end: usize) -> Parsed<()> {
        let (first, are_roots) = (starts[0] as usize, self.spine.marks.is_empty());
        self.spine.count(self.selection, site, first, starts.len() as u64)?;
        let (builder, starts) = (&mut self.spine.builder, starts.iter().map(|&at| at as usize));
        if !are_roots && builder.barren(site, first) >= end {
            return Ok(());
        }
        // The elements of a run have one name, so the first stands for them all.
        if !are_roots && builder.ignores(site.text, first)? {
            return builder.element(site, first);
        }
        for (at, end) in starts.clone().zip(starts.skip(1).chain([end])) {
            if are_roots {
                builder.document(site.order(at), None);
            }
            if builder.barren(site, at) < end {
                builder.element(site, at)?;
            }
            match site.text[at..end].trim_ascii_end().len() {
                _ if are_roots => builder.end(),
                size if at + size < end => _ = builder.characters(site, at + size..end)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn close(&mut self) {
        let Some(mark) = self.spine.marks.pop() else { return };
        self.spine.builder.end();
        let sized = mark
            .counts
            .iter()
            .enumerate()
            .filter(|&(counter, &count)| count > 0 && self.selection.is_sized(counter));
        self.sizes.extend(sized.map(|(counter, &count)| ((mark.order, counter), count)));
    }

    pub fn finish(mut self) -> Survey {
        while !self.spine.marks.is_empty() {
            self.close();
        }
        let outer = Arc::new(Outer::new(self.spine.builder.finish(), self.selection.slots));
        let mut survey = Survey { outer, sizes: self.sizes, ..Survey::default() };
        (survey.records, survey.units) = list(self.selection, &survey);
        if self.selection.unless.as_ref().is_some_and(|code| survey.selects(code, self.selection)) {
            self.selection.give_up();
        }
        survey
    }
}

/// The records, and the elements that are or own them, if they are found in the outer tree.
fn list(selection: &Selection, survey: &Survey) -> (Vec<Order>, Vec<Order>) {
    let Records::Listed { routes, .. } = &selection.records else { return Default::default() };
    let (memory, view) = (Memory::new(Arc::clone(&survey.outer), selection.slots), survey.view());
    let (evaluator, mut found) = (Evaluator::new(view, &memory), NodeList::new());
    for document in survey.documents() {
        let chain = Chain { nodes: &[document], marks: &[], survey };
        routes.iter().for_each(|route| route.select(&evaluator, &chain, &mut found));
    }
    let record_and_unit = |&node: &Node| match (view.entry(node).kind, view.order(node)) {
        (Kind::Document | Kind::Element, order) => (Order { rank: 1, ..order }, Order { rank: 1, ..order }),
        (_, order) => (order, view.parent(node).map_or(order, |parent| view.order(parent))),
    };
    let (mut records, mut units): (Vec<_>, Vec<_>) = found.iter().map(record_and_unit).unzip();
    records.sort_unstable();
    units.sort_unstable();
    (records, units)
}
