//! A worker's task: walks pieces until their rows are settled, and makes a chunk of them.

use std::collections::btree_map::{BTreeMap, Entry};

use super::limit::{Limit, Shares};
use super::piece::{Chunk, Flaw, Misfits, Part, Piece, Setup, Table};
use super::prolog::KnownDoctype;
use super::walk::{Doom, Walk, Walker};
use crate::scan::Lookout;
use crate::schema::{Observed, conform};
use crate::select::Selector;
use crate::shred::Shredder;

/// What a worker keeps from one task to the next.
pub struct Tools {
    pub(super) shredders: Vec<Shredder>,
    pub(super) selectors: Vec<Option<Selector>>,
    /// Checks the elements that hold no record.
    pub(super) skipper: Shredder,
    /// Finds the next tag that has a record's name.
    pub(super) lookout: Lookout,
    pub(super) doctype: Option<KnownDoctype>,
}

/// The records of a piece that are known to be bad, by who finds them.
#[derive(Clone, Default)]
struct Doomed {
    walked: BTreeMap<usize, Doom>,
    selected: BTreeMap<usize, Doom>,
}

impl Tools {
    pub fn new(setup: &Setup) -> Self {
        let mut shredders: Vec<_> = setup.tables.iter().map(|_| Shredder::new(setup.shred)).collect();
        let selector = |(table, shredder): (&Table, &mut Shredder)| {
            Some(Selector::new(table.selection.as_ref()?, setup.shred, shredder))
        };
        let selectors = setup.tables.iter().zip(&mut shredders).map(selector).collect();
        let mut skipper = Shredder::new(setup.shred);
        skipper.seek(setup.sought().unwrap_or_default());
        let lookout = Lookout::new(setup.pattern.last_names().flatten());
        Self { shredders, selectors, skipper, lookout, doctype: None }
    }

    /// Reads up to `limit` rows from `pieces`, which all have a context.
    pub fn parse(&mut self, setup: &Setup, pieces: &[Piece], limit: usize, misfits: Misfits) -> Chunk {
        let mut doomed = vec![Doomed::default(); pieces.len()];
        for (piece, start, error) in misfits {
            doomed[piece].walked.entry(start).or_insert(Doom::Misfit(error.clone()));
            doomed[piece].selected.entry(start).or_insert(Doom::Misfit(error));
        }
        let mut first_scope = None;
        loop {
            let Some(mut chunk) = self.walk_to(setup, pieces, limit, &doomed) else { continue };
            // Which records a later walk passes over depends on the cuts.
            chunk.outline.scope = first_scope.get_or_insert(chunk.outline.scope).clone();
            // Types are checked a column at a time, so the rows that do not fit are left out by walking again.
            let (mut has_news, mut stubborn) = (false, None);
            for (table, shred) in chunk.shreds.iter_mut().enumerate() {
                let Table { declared, rules, .. } = &setup.tables[table];
                let mut misfits = rules.prepare(shred, declared.as_deref());
                misfits.extend(declared.iter().flat_map(|declared| conform(shred, declared)));
                // The order of a chunk's fields, which the cuts decide, must not choose among a row's errors.
                misfits
                    .sort_by(|(row, error), (other, next)| (row, error.cause()).cmp(&(other, next.cause())));
                for (row, error) in misfits {
                    let part = chunk.parts.partition_point(|part| part.rows[table].end <= row);
                    let Doomed { walked, selected } = &mut doomed[part];
                    let doomed = if setup.shreds(table) { walked } else { selected };
                    let at = chunk.starts[table][row] as usize;
                    match doomed.entry(at) {
                        Entry::Vacant(new) => (_, has_news) = (new.insert(Doom::Misfit(error)), true),
                        Entry::Occupied(_) => {
                            _ = stubborn.get_or_insert((part, Flaw { error, at, dropped: None }))
                        }
                    }
                }
            }
            if !has_news {
                // Another walk would give the same row again, so it ends the run.
                stubborn.into_iter().for_each(|(part, flaw)| chunk.parts[part].walked.flaws.push(flaw));
                chunk.observed = chunk.shreds.iter().map(Observed::new).collect();
                return chunk;
            }
        }
    }

    /// `None` if a selector has found that it needs the log after all.
    fn walk_to(&mut self, setup: &Setup, pieces: &[Piece], limit: usize, doomed: &[Doomed]) -> Option<Chunk> {
        let replays = !setup.surveying && self.selectors.iter().flatten().any(Selector::replays);
        let mut walk = |table, rows| self.walk(setup, pieces, Limit { rows, table }, doomed);
        if !(replays && setup.tables.len() > 1 && limit < usize::MAX) {
            return walk(None, limit);
        }
        let whole = walk(None, usize::MAX)?;
        Shares::of(&whole, limit)
            .map_or(Some(whole), |shares| shares.take(|table, rows| walk(Some(table), rows)))
    }

    fn walk(&mut self, setup: &Setup, pieces: &[Piece], limit: Limit, doomed: &[Doomed]) -> Option<Chunk> {
        let size = pieces.iter().map(|piece| piece.text.len()).sum();
        let mut walker = Walker::new(setup, self, size, limit);
        let mut parts = Vec::with_capacity(pieces.len());
        for (piece, doomed) in pieces.iter().zip(doomed) {
            let before: Vec<_> = walker.tools.shredders.iter().map(Shredder::rows).collect();
            let walked = Walk::new(&mut walker, piece, doomed.walked.clone()).run();
            let rows = before.into_iter().zip(&walker.tools.shredders).map(|(start, own)| start..own.rows());
            let part =
                Part { piece: piece.clone(), walked, rows: rows.collect(), xpaths: BTreeMap::new(), line: 0 };
            let part = parts.push_mut(part);
            walker.select(part, &doomed.selected);
            let stops = walker.limit.rows == 0 || part.walked.flaws.iter().any(|flaw| flaw.dropped.is_none());
            if stops {
                break;
            }
        }
        let outline = walker.outline;
        self.skipper.clear();
        let starts = self.shredders.iter_mut().map(|shredder| std::mem::take(&mut shredder.starts)).collect();
        let finish = |(shredder, selector): (&mut Shredder, &mut Option<Selector>)| match selector {
            Some(selector) => selector.finish(shredder),
            None => Some(shredder.finish()),
        };
        // Every table ends its chunk, even if one of them has failed.
        let shreds: Vec<_> = self.shredders.iter_mut().zip(&mut self.selectors).map(finish).collect();
        let shreds = shreds.into_iter().collect::<Option<_>>()?;
        Some(Chunk { parts, outline, shreds, observed: Vec::new(), starts })
    }

    /// The shredder of `keeper`, or else the skipper.
    pub(super) fn shredder(&mut self, keeper: Option<usize>) -> &mut Shredder {
        keeper.map_or(&mut self.skipper, |table| &mut self.shredders[table])
    }
}
