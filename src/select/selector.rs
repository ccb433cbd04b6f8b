//! Replays the walker's log of a piece, and makes rows of the records in its units.

use std::fmt::Write;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::cells::{Cells, charge, shred_element};
use super::nearby::Harvest;
use super::pairs::PairCells;
use super::plain::Ambiguous;
use super::plan::{Records, Selection, Units};
use super::records::Chain;
use super::spine::{Event, Mark, Spine, replay};
use super::survey::Survey;
use crate::shred::{self, Shred, ShredSettings, Shredder};
use crate::xml::dtd::Dtd;
use crate::xml::fault::Parsed;
use crate::xml::name::Key;
use crate::xml::scope::Scope;
use crate::xpath::tree::{Kind, Node, Order, View};
use crate::xpath::value::{NodeList, Nodes, Value};
use crate::xpath::{Builder, Evaluator, Focus, Memory, Site};

/// A piece that has been walked.
pub struct Stretch<'s> {
    pub site: Site<'s>,
    pub log: &'s [Event],
    /// Which of the run's files it is part of.
    pub file: usize,
    pub table: usize,
    pub dtd: &'s Arc<Dtd>,
    /// The name, scope and any mark of each element that is open at its start.
    pub open: Vec<(&'s str, &'s Scope, Option<&'s Mark>)>,
    /// Whether the record at this index is to be left out.
    pub rejects: &'s mut dyn FnMut(usize) -> bool,
    pub rows_left: &'s mut usize,
    /// Set to the start of each record in turn.
    pub reached: usize,
}

/// One table's rows, as a worker gathers them for a chunk.
pub struct Selector {
    selection: Arc<Selection>,
    spine: Spine,
    rows: Rows,
    /// It evaluates the XPaths, for which it needs the walker's log. Plain ones need that only once they have proved ambiguous.
    pub replays: bool,
    most_keys: usize,
}

struct Rows {
    count: u32,
    bytes: usize,
    columns: Vec<Cells>,
    pairs: Vec<PairCells>,
    xpaths: Vec<String>,
}

impl Selector {
    pub fn new(selection: &Arc<Selection>, settings: ShredSettings, shredder: &mut Shredder) -> Self {
        if let Some(plain) = selection.plain.as_ref().filter(|_| !selection.inferred) {
            shredder.keep_only(plain.paths());
        }
        let rows = Rows {
            count: 0,
            bytes: 0,
            columns: selection.columns.iter().map(|_| Cells::new(settings)).collect(),
            pairs: selection.pairs.iter().map(|_| PairCells::new(settings)).collect(),
            xpaths: Vec::new(),
        };
        let (replays, most_keys) = (selection.plain.is_none(), settings.limits.columns);
        Self { selection: Arc::clone(selection), spine: Self::spine(selection), rows, replays, most_keys }
    }

    fn spine(selection: &Selection) -> Spine {
        Spine { builder: Builder::new(Arc::clone(&selection.unit), false), marks: Vec::new() }
    }

    /// Adds the rows of `stretch`. Gives the marks that the next piece needs of the elements that are still open.
    pub fn read(&mut self, stretch: &mut Stretch, shredder: &mut Shredder) -> Parsed<Vec<Mark>> {
        let (selection, unsurveyed) = (&*Arc::clone(&self.selection), Survey::default());
        let survey =
            selection.surveys.get().and_then(|surveys| surveys.get(stretch.file)).unwrap_or(&unsurveyed);
        let memory = Memory::new(Arc::clone(&survey.outer), selection.slots);
        let (log, site) = (stretch.log, stretch.site);
        let mut pass = Pass {
            selection,
            survey,
            memory: &memory,
            spine: &mut self.spine,
            rows: &mut self.rows,
            stretch,
            shredder,
            covered: None,
            has_sibling: false,
        };
        let read = pass.reopen().and_then(|()| replay(log, site, |event, site| pass.follow(event, site)));
        let marks = std::mem::take(&mut self.spine.marks);
        self.spine.builder.clear();
        read.map(|()| if selection.reads_spine || selection.needs_survey() { marks } else { Vec::new() })
    }

    /// Ends the chunk: puts the columns into its `shred`, and gives each row's XPath if that was asked for.
    /// `None` if the chunk must be walked again.
    pub fn finish(&mut self, shred: &mut Shred) -> Option<Vec<String>> {
        let is_done = self.add_columns(shred).is_ok();
        self.replays |= !is_done;
        (self.rows.count, self.rows.bytes) = (0, 0);
        self.spine = Self::spine(&self.selection);
        is_done.then(|| std::mem::take(&mut self.rows.xpaths))
    }

    fn add_columns(&mut self, shred: &mut Shred) -> Result<(), Ambiguous> {
        let (selection, rows) = (&self.selection, &mut self.rows);
        let plain = selection.plain.as_ref().filter(|_| !self.replays);
        let mut columns = Vec::new();
        for (index, (column, cells)) in selection.columns.iter().zip(&mut rows.columns).enumerate() {
            let taken = plain.map_or(Ok(None), |plain| plain.column(index, shred, !selection.inferred))?;
            let node = taken.unwrap_or_else(|| cells.finish(&mut shred.sources));
            columns.push(shred::Node {
                key: column.key.clone(),
                derived: Some(Arc::clone(&column.derived)),
                ..node
            });
        }
        if !selection.inferred {
            shred.blank_rows();
        }
        shred.root.children.append(&mut columns);
        for (index, (pairs, cells)) in selection.pairs.iter().zip(&mut rows.pairs).enumerate() {
            let taken = plain.map_or(Ok(None), |plain| plain.pairs(index, pairs, shred, self.most_keys))?;
            pairs.replace_list(taken.unwrap_or_else(|| cells.finish(pairs, &mut shred.sources)), shred);
        }
        Ok(())
    }
}

/// The replay of one piece.
struct Pass<'p, 's> {
    selection: &'p Selection,
    survey: &'p Survey,
    memory: &'p Memory,
    spine: &'p mut Spine,
    rows: &'p mut Rows,
    stretch: &'p mut Stretch<'s>,
    shredder: &'p mut Shredder,
    /// The depth of a unit that the walker has gone into for another table's sake.
    covered: Option<usize>,
    /// The last row has the same parent as the next would.
    has_sibling: bool,
}

impl Pass<'_, '_> {
    fn reopen(&mut self) -> Parsed<()> {
        let builder = &mut self.spine.builder;
        builder.heed(self.stretch.dtd);
        for (&(name, scope, mark), depth) in self.stretch.open.iter().zip(0..) {
            // Without a mark, only the order among the open elements matters.
            let mark = mark.cloned().unwrap_or_else(|| {
                Mark::unknown(self.selection, Order { offset: 0, expanded: depth, rank: 1 })
            });
            if depth == 0 {
                builder.document(mark.order, self.selection.spine);
            }
            match &mark.tag.clone().map(Bytes::from) {
                Some(text) => {
                    _ = builder.start(Site { text, offset: mark.order.offset, expanded: false }, 0)?
                }
                None => builder.start_named(name, scope, mark.order),
            }
            self.spine.marks.push(mark);
        }
        Ok(())
    }

    /// Gives false once there are enough rows.
    fn follow(&mut self, event: &Event, site: Site) -> Parsed<bool> {
        let (selection, depth) = (self.selection, self.spine.marks.len());
        self.has_sibling &= matches!(event, Event::Unit { .. } | Event::Whole(..));
        match event {
            Event::Unit { table, .. } if *table == self.stretch.table && self.has_sibling => {
                self.rows.repeat()?
            }
            Event::Open(at) => self.open(site, *at, None)?,
            Event::OpenBroken(at, name, scope) => self.open(site, *at, Some((name, scope)))?,
            Event::Close => {
                self.spine.marks.pop();
                self.spine.builder.discard();
                self.covered.take_if(|covered| *covered + 1 >= depth);
                if depth == 1 {
                    self.spine.builder.discard();
                }
            }
            Event::Unit { at, table } if *table == self.stretch.table && self.covered.is_none() => {
                self.covered = Some(depth).filter(|_| !matches!(selection.units, Units::Records));
                self.unit(site, *at)?;
                self.has_sibling = selection.siblings_agree && depth > 0;
            }
            Event::Whole(at, _) | Event::Dropped(at) => {
                self.covered.take_if(|covered| *covered >= depth);
                // A start tag that is too broken to read has no name to count.
                _ = self.spine.count(selection, site, *at);
            }
            Event::Harvest(harvest) => self.bring_in(harvest, site.text)?,
            Event::Dtd(dtd) => self.spine.builder.heed(dtd),
            _ => {}
        }
        Ok(*self.stretch.rows_left > 0 || selection.shreds_units())
    }

    /// Makes the rows of a harvest from `text`.
    fn bring_in(&mut self, harvest: &Harvest, text: &Bytes) -> Parsed<()> {
        let (Self { selection, rows, stretch, shredder, .. }, mut last) = (self, None::<usize>);
        for record in &harvest.records {
            if !selection.shreds_units() && *stretch.rows_left == 0 {
                break;
            }
            stretch.reached = record.at;
            if !selection.shreds_units() {
                if (stretch.rejects)(record.at) {
                    continue;
                }
                if selection.inferred {
                    charge(
                        &mut rows.bytes,
                        shredder.push_element(text, record.at, &record.outer, &harvest.dtd)?,
                    )?;
                } else {
                    shredder.push_text(None, b"");
                }
                shredder.starts.last_mut().into_iter().for_each(|start| *start = record.at as u32);
                *stretch.rows_left -= 1;
            }
            for (column, cells) in rows.columns.iter_mut().enumerate() {
                let span = &harvest.spans[record.spans + column];
                match last.filter(|last| harvest.spans[last + column] == *span) {
                    Some(_) => cells.repeat(rows.count)?,
                    None => cells.add_reaped(rows.count, &harvest.cells[span.clone()], harvest, text)?,
                }
            }
            (rows.count, last) = (rows.count + 1, Some(record.spans));
        }
        Ok(())
    }

    fn open(&mut self, site: Site, at: usize, broken: Option<(&str, &Scope)>) -> Parsed<()> {
        if self.spine.marks.is_empty() {
            self.spine.builder.document(site.order(at), self.selection.spine);
        }
        self.spine.open(self.selection, site, at, broken)?;
        if matches!(self.selection.units, Units::Tags(_)) {
            let chain: NodeList = self.spine.builder.open_entries().map(Node::local).collect();
            self.emit(&chain, self.spine.builder.tree.entries.len() as u32)?;
        }
        Ok(())
    }

    fn unit(&mut self, site: Site, at: usize) -> Parsed<()> {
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
        let tree = &builder.tree;
        let label =
            selection.counts().then(|| Arc::clone(&tree.labels[tree.entries[spine as usize].label as usize]));
        self.spine.mark(selection, site.order(at), label.as_deref());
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
        let mut evaluator = Evaluator::new(view, self.memory);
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
        let mut locator = Locator::default();
        for &record in evaluator.in_order(found).iter() {
            let at = (view.order(record).offset - self.stretch.site.offset) as usize;
            self.stretch.reached = at;
            if !selection.shreds_units() {
                if *self.stretch.rows_left == 0 || (self.stretch.rejects)(at) {
                    continue;
                }
                self.rows.start(selection, self.shredder, view, record, at)?;
                *self.stretch.rows_left -= 1;
            }
            self.rows.fill(selection, &mut evaluator, record)?;
            self.rows.xpaths.extend(selection.locates.then(|| locator.xpath(view, &chain, record)));
        }
        Ok(())
    }
}

impl Rows {
    /// Adds a row, with the record's own fields if those are wanted.
    fn start(
        &mut self,
        selection: &Selection,
        shredder: &mut Shredder,
        view: View,
        record: Node,
        at: usize,
    ) -> Parsed<()> {
        let (label, value) = (view.label(record), || view.value(record));
        let element = selection.inferred.then(|| shred_element(shredder, view, record)).flatten();
        match (element, view.entry(record).kind) {
            (Some(size), _) => charge(&mut self.bytes, size?)?,
            _ if !selection.inferred => shredder.push_text(None, b""),
            (None, Kind::Attribute) => {
                let namespace = (!label.namespace.is_empty()).then(|| (*label.namespace).into());
                shredder.push_attribute(
                    Key { attribute: true, local: (*label.local).into(), namespace },
                    value(),
                );
            }
            _ => shredder.push_text(Some("text()"), value()),
        }
        shredder.starts.last_mut().into_iter().for_each(|start| *start = at as u32);
        Ok(())
    }

    /// Gives the last row the columns of the one before.
    fn repeat(&mut self) -> Parsed<()> {
        self.count += 1;
        self.columns.iter_mut().try_for_each(|cells| cells.repeat(self.count - 1))
    }

    /// Evaluates the last row's columns.
    fn fill<'t>(
        &mut self,
        selection: &'t Selection,
        evaluator: &mut Evaluator<'t>,
        record: Node,
    ) -> Parsed<()> {
        let row = self.count;
        self.count += 1;
        evaluator.columns.clear();
        evaluator.columns.push(Value::Nodes(Nodes::one(record)));
        for (column, cells) in selection.columns.iter().zip(&mut self.columns) {
            let value = evaluator.eval(&column.code, Focus::on(record));
            cells.add(row, &value, evaluator.view)?;
            evaluator.columns.push(value);
        }
        selection
            .pairs
            .iter()
            .zip(&mut self.pairs)
            .try_for_each(|(pairs, cells)| cells.add_row(pairs, evaluator, record, row))
    }
}

/// Writes the XPaths of one unit's records.
#[derive(Default)]
struct Locator {
    /// For each entry of the tree, its position among the siblings of its kind and name; worked out on demand.
    ordinals: Vec<u64>,
}

impl Locator {
    fn xpath(&mut self, view: View, chain: &Chain, record: Node) -> String {
        let mut lineage: NodeList = view.lineage(record).collect();
        lineage.reverse();
        let mut xpath = String::new();
        for (depth, &node) in lineage.iter().enumerate().skip(1) {
            let name = view.label(node).qualified();
            let step = match view.entry(node).kind {
                Kind::Attribute => return format!("{xpath}/@{name}"),
                Kind::Text => "text()".into(),
                Kind::Comment => "comment()".into(),
                Kind::Instruction => format!("processing-instruction('{name}')").into(),
                Kind::Document | Kind::Element => name,
            };
            let ordinal =
                chain.marks.get(depth - 1).map_or_else(|| self.ordinal(view, node), |mark| mark.ordinal);
            _ = write!(xpath, "/{step}[{ordinal}]");
        }
        xpath
    }

    fn ordinal(&mut self, view: View, node: Node) -> u64 {
        if self.ordinals.is_empty() {
            let mut counts = HashMap::default();
            self.ordinals.extend(view.local.entries.iter().map(|entry| {
                let label = &view.local.labels[entry.label as usize];
                *counts
                    .entry((entry.parent, entry.kind, &label.prefix, &label.local))
                    .and_modify(|count| *count += 1)
                    .or_insert(1)
            }));
        }
        self.ordinals[node.index() as usize]
    }
}
