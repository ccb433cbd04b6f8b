//! The XPath of each row.
//!
//! A piece cannot know how many siblings came before it, so it counts from its own start. The counts
//! before it are added once it is verified.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use super::batch::Item;
use crate::error::Result;
use crate::shred::Found;
use crate::table::Strings;
use crate::xpath::tree::{Kind, Node, View};
use crate::xpath::value::NodeList;

/// The document, or an open element.
#[derive(Default)]
struct Level {
    name: Arc<str>,
    ordinal: u64,
    /// Those that have ended, by name as spelled.
    children: HashMap<Arc<str>, u64>,
}

/// What is open after the verified pieces of a file.
#[derive(Default)]
pub struct Ancestry(Vec<Level>);

/// Those of one piece's rows.
pub struct Xpaths {
    open: Vec<Level>,
    /// How many of those were open at the piece's start.
    kept: usize,
    stems: Vec<Stem>,
    rows: Vec<Row>,
    tails: String,
}

/// The start of an XPath, up to the first ordinal that is counted in this piece.
struct Stem {
    /// How many levels lie above `name`.
    depth: usize,
    name: Arc<str>,
    /// Once the piece is verified: all before the ordinal, and what to add to that.
    text: String,
    earlier: u64,
}

struct Row {
    stem: u32,
    ordinal: u32,
    tail_end: usize,
}

/// For records inside a run of elements that a shredder has read whole: the steps from there to each.
#[derive(Debug)]
pub struct Tails {
    /// The name of those elements, and their number.
    run: (Arc<str>, u64),
    /// For each record, which of them it is in, and its steps.
    records: Vec<(u32, Range<usize>)>,
    steps: String,
}

/// Finds the positions of one unit's nodes among the siblings of their kind and name.
#[derive(Default)]
pub struct Ordinals(Vec<u64>);

impl Level {
    fn ended(&self, name: &str) -> u64 {
        self.children.get(name).copied().unwrap_or_default()
    }
}

impl Xpaths {
    pub(super) fn inside<'n>(open: impl Iterator<Item = &'n str>) -> Self {
        let levels = [""].into_iter().chain(open).map(|name| Level { name: name.into(), ..Level::default() });
        let open: Vec<_> = levels.collect();
        Self { kept: open.len(), open, stems: Vec::new(), rows: Vec::new(), tails: String::new() }
    }

    /// Goes into the next child.
    pub(super) fn enter(&mut self, name: &str) {
        let known = self.open.last().and_then(|parent| parent.children.get_key_value(name));
        let (name, ended) = known.map_or_else(|| (name.into(), 0), |(name, &ended)| (name.clone(), ended));
        self.open.push(Level { name, ordinal: ended + 1, children: HashMap::default() });
    }

    /// Goes on by so many `siblings`, which have the same name.
    pub(super) fn step(&mut self, siblings: u32) {
        let depth = self.open.len() - 1;
        self.open[depth].ordinal += if depth > 1 { siblings.into() } else { 0 };
    }

    /// Goes back to the parent, and gives the name of what is left. That is not counted yet.
    pub(super) fn leave(&mut self) -> Arc<str> {
        let left = self.open.pop().unwrap_or_default();
        self.kept = self.kept.min(self.open.len());
        left.name
    }

    /// Counts children that have ended. Each root is the first of its document.
    pub(super) fn count(&mut self, name: Arc<str>, count: u64) {
        if let [_, .., parent] = &mut self.open[..] {
            *parent.children.entry(name).or_default() += count;
        }
    }

    /// Adds the XPath of the innermost element, followed by `below`.
    pub(super) fn push(&mut self, below: &str) {
        let (depth, first) = (self.kept, &self.open[self.kept]);
        if self.stems.last().is_none_or(|last| last.depth != depth || last.name != first.name) {
            self.stems.push(Stem { depth, name: first.name.clone(), text: String::new(), earlier: 0 });
        }
        self.open[depth + 1..].iter().for_each(|level| add_step(&mut self.tails, &level.name, level.ordinal));
        self.tails.push_str(below);
        let (stem, ordinal) = (self.stems.len() as u32 - 1, first.ordinal as u32);
        self.rows.push(Row { stem, ordinal, tail_end: self.tails.len() });
    }

    /// Passes the run of `tails`, and adds the XPaths of the records at `indexes`, which are in document order.
    pub(super) fn pass(&mut self, tails: &Tails, indexes: &[usize]) {
        let ((name, count), mut reached) = (&tails.run, 0);
        self.enter(name);
        for (element, steps) in indexes.iter().map(|&index| &tails.records[index]) {
            self.step(element - std::mem::replace(&mut reached, *element));
            self.push(&tails.steps[steps.clone()]);
        }
        let name = self.leave();
        self.count(name, *count);
    }

    /// Takes in what came before the piece, and moves `ancestry` past it.
    pub fn settle(&mut self, Ancestry(before): &mut Ancestry) {
        before.resize_with(before.len().max(1), Level::default);
        for Stem { depth, name, text, earlier } in &mut self.stems {
            before[1..*depth].iter().for_each(|level| add_step(text, &level.name, level.ordinal));
            text.extend(["/", name, "["]);
            *earlier = before[*depth - 1].ended(name);
        }
        before.truncate(self.kept);
        let mut opened = self.open.split_off(self.kept);
        if let Some((first, parent)) = opened.first_mut().zip(before.last()) {
            first.ordinal += parent.ended(&first.name);
        }
        for (total, later) in before.iter_mut().zip(self.open.drain(..)) {
            later
                .children
                .into_iter()
                .for_each(|(name, count)| *total.children.entry(name).or_default() += count);
        }
        before.append(&mut opened);
    }

    /// It must have been settled.
    pub fn write(&self, out: &mut Strings) -> Result<()> {
        let (mut digits, mut tail) = (itoa::Buffer::new(), 0);
        self.rows.iter().try_for_each(|row| {
            let Stem { text, earlier, .. } = &self.stems[row.stem as usize];
            out.bytes.extend_from_slice(text.as_bytes());
            out.bytes.extend_from_slice(digits.format(earlier + u64::from(row.ordinal)).as_bytes());
            out.bytes.push(b']');
            out.bytes
                .extend_from_slice(&self.tails.as_bytes()[std::mem::replace(&mut tail, row.tail_end)..tail]);
            out.end()
        })
    }

    /// The steps from the innermost element to `record`, which is in `view` with all its ancestors.
    pub(super) fn steps_to(&self, record: Node, view: View, ordinals: &mut Ordinals) -> String {
        let (lineage, mut steps): (NodeList, _) = (view.lineage(record).collect(), String::new());
        for &node in lineage.iter().rev().skip(self.open.len()) {
            let name = view.label(node).qualified();
            let test = match view.entry(node).kind {
                Kind::Attribute => return format!("{steps}/@{name}"),
                Kind::Text => "text()".into(),
                Kind::Comment => "comment()".into(),
                Kind::Instruction => format!("processing-instruction('{name}')").into(),
                Kind::Document | Kind::Element => name,
            };
            add_step(&mut steps, &test, ordinals.of(node, view));
        }
        steps
    }
}

fn add_step(xpath: &mut String, test: &str, ordinal: u64) {
    xpath.extend(["/", test, "[", itoa::Buffer::new().format(ordinal), "]"]);
}

impl Tails {
    pub(super) fn new(top: Found) -> Self {
        let run = (top.first_spelling().qualified().into(), top.count());
        Self { run, records: Vec::new(), steps: String::new() }
    }

    pub(super) fn size(&self) -> usize {
        self.steps.len()
    }

    /// Adds `records`, which are alike and belong to `found`. `None` unless one name as spelled means one path, all the way up.
    pub(super) fn add(&mut self, found: Found, records: &[Item]) -> Option<()> {
        let attribute = if found.key().attribute { Some(found.only_name()?.qualified) } else { None };
        let lineage = std::iter::successors(Some(found), |found| found.parent());
        let elements = lineage.filter(|found| !found.key().attribute);
        let mut levels: Vec<_> =
            elements.map(|found| (found, found.first_spelling().qualified(), 0)).collect();
        levels.pop();
        let is_clear = |&(found, ..): &(Found, _, _)| found.has_all_siblings() && found.only_name().is_some();
        levels.iter().all(is_clear).then_some(())?;
        for &Item { occurrence: own, is_text, .. } in records {
            let mut occurrence = attribute.map_or(own, |_| found.owner(own));
            for (found, _, ordinal) in &mut levels {
                (*ordinal, occurrence) = (found.ordinal(occurrence), found.owner(occurrence));
            }
            let start = self.steps.len();
            levels
                .iter()
                .rev()
                .for_each(|&(_, name, ordinal)| add_step(&mut self.steps, name, ordinal.into()));
            self.steps.extend(attribute.into_iter().flat_map(|name| ["/@", name]));
            self.steps.extend(is_text.then_some("/text()[1]"));
            self.records.push((occurrence, start..self.steps.len()));
        }
        Some(())
    }
}

impl Ordinals {
    fn of(&mut self, node: Node, view: View) -> u64 {
        if self.0.is_empty() {
            let mut counts = HashMap::default();
            self.0.extend(view.local.entries.iter().map(|entry| {
                let label = &view.local.labels[entry.label as usize];
                *counts
                    .entry((entry.parent, entry.kind, &label.prefix, &label.local))
                    .and_modify(|count| *count += 1)
                    .or_insert(1)
            }));
        }
        self.0[node.index() as usize]
    }
}
