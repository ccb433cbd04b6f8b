//! Predicates and columns whose XPaths are plain paths from a record, or from an ancestor near it.
//!
//! They are answered from the columns of a shredder that has read those elements whole, so no tree is built.

use std::ops::Range;
use std::sync::Arc;

use super::filter::{Answers, Filter};
use super::path::PlainPath;
use crate::shred::{Found, Sighting};
use crate::xml::dtd::Dtd;
use crate::xml::name::Key;
use crate::xml::scope::Scope;
use crate::xpath::code::Code;
use crate::xpath::{Evaluator, Memory, value};

pub struct Nearby {
    /// Those of the columns, and then those of the filter.
    paths: Vec<PlainPath>,
    columns: usize,
    filter: Filter,
}

/// The records in a stretch of text, with what their columns select.
#[derive(Debug)]
pub struct Harvest {
    pub records: Vec<Reaped>,
    /// For each record and column, its cells. Siblings may share theirs.
    pub(super) spans: Vec<Range<usize>>,
    pub(super) cells: Vec<Cell>,
    pub(super) text: Vec<u8>,
    pub(super) dtd: Arc<Dtd>,
}

#[derive(Debug)]
pub struct Reaped {
    pub at: usize,
    /// What is in force around it.
    pub outer: Scope,
    pub spelling: u32,
    /// So many of the next elements on its path are records too.
    pub(super) leads: u32,
    /// Where its columns start in the spans.
    pub(super) spans: usize,
}

#[derive(Debug)]
pub(super) enum Cell {
    Text(Range<usize>),
    Element(usize, Scope),
}

/// Follows one path from each record, in document order.
struct Follower<'s> {
    /// The record's path and those above it, up to the one that the steps start from.
    climb: Vec<Found<'s>>,
    steps: Vec<Step<'s>>,
    /// The path that the steps lead to, if it has occurred.
    end: Option<Found<'s>>,
    /// The last occurrence that it started from, and the nodes that it came to.
    last: Option<(u32, Range<u32>)>,
}

/// The children that have one local name, each with the first of its occurrences that has not been passed.
struct Step<'s> {
    own: Option<(Found<'s>, u32)>,
    /// In another namespace. Whether they match depends on how they are spelled.
    namesakes: Vec<(Found<'s>, u32)>,
}

impl Nearby {
    /// `None` if an expression reads more than such paths.
    pub fn new<'c>(columns: impl Iterator<Item = &'c Code>, predicates: &[Code]) -> Option<Self> {
        let mut paths: Vec<_> = columns.map(PlainPath::new).collect::<Option<_>>()?;
        let columns = paths.len();
        let filter = Filter::new(predicates, &mut paths)?;
        paths.iter().all(|path| !path.keys.is_empty()).then_some(Self { paths, columns, filter })
    }

    pub fn filters(&self) -> bool {
        self.paths.len() > self.columns
    }

    /// The local names of the elements that columns may take whole.
    pub fn sought(&self) -> impl Iterator<Item = &str> {
        let taken = self.paths[..self.columns].iter().filter(|path| !path.counted);
        taken.filter_map(|path| path.keys.last()).filter(|key| !key.attribute).map(|key| &*key.local)
    }

    /// Adds those of the `candidates`, which are occurrences of `found`, that pass the filter.
    /// `None` if the columns do not tell.
    pub fn reap(
        &self,
        found: Found,
        candidates: impl Iterator<Item = u32>,
        harvest: &mut Harvest,
    ) -> Option<()> {
        let mut followers: Vec<_> =
            self.paths.iter().map(|path| Follower::new(found, path)).collect::<Option<_>>()?;
        // For each column, the nodes that it last selected and their cells.
        let mut latest = vec![None; self.columns];
        let (memory, first, mut kept) = (Memory::default(), harvest.records.len(), Vec::new());
        let mut evaluator = Evaluator::without_nodes(&memory);
        for record in candidates {
            if !self.filter.holds(&mut (&mut followers[..], record), &mut evaluator)? {
                continue;
            }
            harvest.add_record(found, record);
            kept.push(record);
            for ((follower, path), latest) in followers.iter_mut().zip(&self.paths).zip(&mut latest) {
                let nodes = follower.nodes(record)?;
                let cells = match latest.take() {
                    Some((same, cells)) if same == nodes => cells,
                    _ => harvest.add_cells(follower.end, nodes.clone(), path.counted),
                };
                harvest.spans.push(Range::clone(&cells));
                *latest = Some((nodes, cells));
            }
        }
        let leads = kept.chunk_by(|a, b| a + 1 == *b).flat_map(|streak| (0..streak.len() as u32).rev());
        harvest.records[first..].iter_mut().zip(leads).for_each(|(record, leads)| record.leads = leads);
        Some(())
    }
}

impl<'s> Answers<'s> for (&mut [Follower<'s>], u32) {
    fn count(&mut self, path: usize) -> Option<usize> {
        Some(self.0[path].nodes(self.1)?.len())
    }

    fn texts(&mut self, path: usize) -> Option<impl Iterator<Item = Option<&'s [u8]>>> {
        let end = self.0[path].end;
        Some(self.0[path].nodes(self.1)?.map(move |node| end?.leaf_text(node)))
    }
}

impl<'s> Follower<'s> {
    /// `None` if the path climbs above what was shredded.
    fn new(records: Found<'s>, path: &PlainPath) -> Option<Self> {
        let climb: Vec<_> =
            std::iter::successors(Some(records), |found| found.parent()).take(path.ups + 1).collect();
        let mut end = Some(*climb.get(path.ups)?);
        let step = |key: &Key| {
            let named = || {
                let below = end.into_iter().flat_map(Found::below);
                below.filter(|child| child.key().attribute == key.attribute && child.key().local == key.local)
            };
            let own = named().find(|child| child.key() == key);
            let namesakes = named().filter(|child| !key.attribute && child.key() != key);
            let namesakes = namesakes.map(|child| (child, 0)).collect();
            end = own;
            Step { own: own.map(|own| (own, 0)), namesakes }
        };
        let steps = path.keys.iter().map(step).collect();
        Some(Self { climb, steps, end, last: None })
    }

    /// The occurrences of `end` that `record` leads to; `None` if that is in doubt.
    fn nodes(&mut self, record: u32) -> Option<Range<u32>> {
        let start = self.climb[..self.climb.len() - 1].iter().fold(record, |at, found| found.owner(at));
        if let Some((_, nodes)) = self.last.as_ref().filter(|(last, _)| *last == start) {
            return Some(nodes.clone());
        }
        let mut nodes = start..start + 1;
        for Step { own, namesakes } in &mut self.steps {
            namesakes.iter_mut().all(|(found, next)| found.owned_by(&nodes, next).is_empty()).then_some(())?;
            nodes = own.as_mut().map_or(0..0, |(found, next)| found.owned_by(&nodes, next));
        }
        Some(self.last.insert((start, nodes)).1.clone())
    }
}

impl Harvest {
    pub fn new(dtd: &Arc<Dtd>) -> Self {
        let dtd = Arc::clone(dtd);
        Self { records: Vec::new(), spans: Vec::new(), cells: Vec::new(), text: Vec::new(), dtd }
    }

    pub fn add_record(&mut self, found: Found, occurrence: u32) {
        let Sighting { at, spelling } = found.sightings()[occurrence as usize];
        let outer = found.spelling(spelling).outer().clone();
        self.records.push(Reaped { at: at as usize, outer, spelling, leads: 0, spans: self.spans.len() });
    }

    fn add_cells(&mut self, found: Option<Found>, nodes: Range<u32>, counted: bool) -> Range<usize> {
        let first = self.cells.len();
        match found {
            _ if counted => self.add_text(value::to_string(nodes.len() as f64).as_bytes()),
            Some(found) if found.below().next().is_none() => {
                nodes.filter_map(|node| found.leaf_text(node)).for_each(|text| self.add_text(text));
            }
            Some(found) => self.cells.extend(nodes.map(|node| {
                let Sighting { at, spelling } = found.sightings()[node as usize];
                Cell::Element(at as usize, found.spelling(spelling).outer().clone())
            })),
            None => {}
        }
        first..self.cells.len()
    }

    fn add_text(&mut self, text: &[u8]) {
        self.cells.push(Cell::Text(self.text.len()..self.text.len() + text.len()));
        self.text.extend_from_slice(text);
    }
}
