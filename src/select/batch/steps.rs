//! Node-sets: steps along the axes.

use std::ops::Range;

use super::items::{Item, Sets, part, passes};
use super::{Batch, Foci, Values};
use crate::shred::Found;
use crate::xpath::Axis;
use crate::xpath::code::{Code, Hop, Test};
use crate::xpath::tree::Kind;

/// A path that a downward step selects, or passes through.
struct Stop<'s> {
    found: Found<'s>,
    /// The index of its parent's stop. The first stop is the context node's own.
    parent: usize,
    is_selected: bool,
    is_one_each: bool,
    /// Its occurrences below the last context node.
    occurrences: Range<u32>,
}

/// How the nodes of a set must stand.
#[derive(Clone, Copy, PartialEq)]
enum Order {
    Document,
    /// This spares sorting. It also suits the attributes of one element, whose order the columns do not tell.
    Any,
}

impl<'s> Batch<'s> {
    pub(super) fn nodes(&self, code: &'s Code, foci: Foci) -> Option<Sets> {
        self.nodes_in(Order::Document, code, foci)
    }

    pub(super) fn nodes_in_any_order(&self, code: &'s Code, foci: Foci) -> Option<Sets> {
        self.nodes_in(Order::Any, code, foci)
    }

    fn nodes_in(&self, order: Order, code: &'s Code, foci: Foci) -> Option<Sets> {
        match code {
            Code::Context => Some(Sets::each(foci.items.to_vec())),
            Code::Column(0, _) => Some(Sets::each(foci.rows().map(|row| self.rows[row]).collect())),
            Code::Column(index, _) if let Values::Nodes(Sets { items, spans }) = &self.columns[index - 1] => {
                Some(Sets {
                    items: items.clone(),
                    spans: foci.rows().map(|row| spans[row].clone()).collect(),
                })
            }
            Code::Path(from, hops) if foci.are(from) => {
                self.follow(self.hop(foci, &hops[0], order)?, &hops[1..], order, foci)
            }
            Code::Path(from, hops) => self.follow(self.nodes(from, foci)?, hops, order, foci),
            Code::Filter(from, predicates) => self.filter(self.nodes(from, foci)?, predicates, false, foci),
            Code::Union(parts) => {
                let mut parts: Vec<_> =
                    parts.iter().map(|part| self.nodes(part, foci)).collect::<Option<_>>()?;
                // A variable that is a field is the union of an attribute and a child, one of which is absent.
                parts.retain(|part| !part.items.is_empty());
                if parts.len() == 1 {
                    return parts.pop();
                }
                let mut all = Sets::with_room(foci.items.len());
                for focus in 0..foci.items.len() {
                    let first = all.items.len();
                    parts.iter().for_each(|part| all.items.extend_from_slice(part.get(focus)));
                    self.close_in_order(&mut all, first)?;
                }
                Some(all)
            }
            _ => None,
        }
    }

    /// `from` has a set for each of `foci`.
    fn follow(&self, from: Sets, hops: &'s [Hop], order: Order, foci: Foci) -> Option<Sets> {
        hops.iter().try_fold(from, |from, hop| {
            let reads_columns = hop.predicates.iter().any(Code::reads_columns);
            let (from, rows) = if reads_columns { self.apart(&from, foci)? } else { (from, Vec::new()) };
            let sets = self.hop(Foci { rows: &rows, ..Foci::on(&from.items) }, hop, order)?;
            // On other axes, only sorting shows which nodes were reached twice.
            let are_distinct = matches!(hop.axis, Axis::Child | Axis::Attribute | Axis::Itself);
            self.join(&from.spans, sets, if are_distinct { order } else { Order::Document })
        })
    }

    /// Makes a set of the items from `first` on, of which none may repeat unless they are sorted.
    #[inline]
    fn close(&self, sets: &mut Sets, first: usize, order: Order) -> Option<()> {
        if order == Order::Document {
            return self.close_in_order(sets, first);
        }
        sets.close(first);
        Some(())
    }

    /// For each of `spans`, the union of those of `sets` that it covers.
    fn join(&self, spans: &[Range<u32>], sets: Sets, order: Order) -> Option<Sets> {
        if spans.iter().all(|span| span.len() <= 1) {
            let only = |span| part(&sets.spans, span).first().cloned().unwrap_or_default();
            return Some(Sets { spans: spans.iter().map(only).collect(), ..sets });
        }
        let mut all = Sets::with_room(spans.len());
        for (at, span) in spans.iter().enumerate() {
            if at > 0 && spans[at - 1] == *span {
                all.repeat_last();
                continue;
            }
            let first = all.items.len();
            for own in part(&sets.spans, span) {
                all.items.extend(part(&sets.items, own));
                self.affords(all.items.len())?;
            }
            self.close(&mut all, first, order)?;
        }
        Some(all)
    }

    /// A set for each of `foci`.
    fn hop(&self, foci: Foci, hop: &'s Hop, order: Order) -> Option<Sets> {
        let (Hop { axis, test, predicates, .. }, from) = (hop, foci.items);
        let sets = match axis {
            Axis::Parent => self.passing(self.parents(from)?, test),
            Axis::Ancestor | Axis::AncestorOrSelf => self.ancestors(from, *axis, test),
            Axis::Itself => self.passing(Sets::each(from.to_vec()), test),
            Axis::FollowingSibling | Axis::PrecedingSibling => self.siblings(from, *axis, test),
            _ if test.kind == Some(Kind::Text) => self.text_nodes(from),
            _ => self.down(from, *axis, test, if hop.is_positional() { Order::Document } else { order }),
        };
        self.filter(sets?, predicates, axis.is_reverse(), foci)
    }

    /// Neighbours share the set of their parent, so that what follows is done once for them all.
    fn parents(&self, from: &[Item]) -> Option<Sets> {
        let mut sets = Sets::with_room(from.len());
        for &item in from {
            let parent = self.parent(item)?;
            if sets.items.last() == Some(&parent) { sets.repeat_last() } else { sets.push(Some(parent)) }
        }
        Some(sets)
    }

    #[inline]
    fn parent(&self, item: Item) -> Option<Item> {
        let found = self.found(item);
        match item.is_text {
            true => Some(Item { is_text: false, ..item }),
            false => Some(Item::new(found.parent()?, found.owner(item.occurrence))),
        }
    }

    fn ancestors(&self, from: &[Item], axis: Axis, test: &Test) -> Option<Sets> {
        test.local.as_deref().filter(|local| !self.around.contains(local))?;
        let (mut sets, mut last) = (Sets::with_room(from.len()), None);
        for &item in from {
            let nearest = if axis == Axis::Ancestor { self.parent(item) } else { Some(item) };
            if last.replace(nearest) == Some(nearest) {
                sets.repeat_last();
                continue;
            }
            let first = sets.items.len();
            sets.items.extend(std::iter::successors(nearest, |&item| self.parent(item)));
            sets.items[first..].reverse();
            sets.close(first);
            self.affords(sets.items.len())?;
        }
        self.passing(sets, test)
    }

    fn passing(&self, mut sets: Sets, test: &Test) -> Option<Sets> {
        if *test != Test::NODE {
            let mut verdicts = foldhash::HashMap::default();
            let verdict = |&item: &Item| {
                let verdict = verdicts.entry(item.path).or_insert_with(|| passes(self.found(item), test));
                Some(!item.is_text && (*verdict)?)
            };
            sets.retain(&sets.items.iter().map(verdict).collect::<Option<Vec<_>>>()?);
        }
        Some(sets)
    }

    /// Each set is cut out of a list that all children of one parent share.
    fn siblings(&self, from: &[Item], axis: Axis, test: &Test) -> Option<Sets> {
        let parents = self.parents(from)?;
        let children = self.down(&parents.items, Axis::Child, test, Order::Document)?;
        let mut sets = self.join(&parents.spans, children, Order::Document)?;
        for (&item, span) in from.iter().zip(&mut sets.spans) {
            (!item.is_text && !self.found(item).key().attribute).then_some(())?;
            let mut is_sure = true;
            let mut order = |other: Item| match item.is_like(other) {
                true => other.occurrence.cmp(&item.occurrence),
                false => {
                    is_sure &= self.place(item).is_some();
                    self.place(other).cmp(&self.place(item))
                }
            };
            let all = part(&sets.items, span);
            match axis.is_reverse() {
                true => span.end = span.start + all.partition_point(|&other| order(other).is_lt()) as u32,
                false => span.start += all.partition_point(|&other| order(other).is_le()) as u32,
            }
            is_sure.then_some(())?;
        }
        Some(sets)
    }

    fn text_nodes(&self, from: &[Item]) -> Option<Sets> {
        let mut sets = Sets::with_room(from.len());
        for &item in from {
            let found = self.found(item);
            let text = found.leaf_text(item.occurrence).filter(|_| !found.is_interrupted())?;
            let has_one = !(item.is_text || found.key().attribute || text.is_empty());
            sets.push(has_one.then_some(Item { is_text: true, ..item }));
        }
        Some(sets)
    }

    fn down(&self, from: &[Item], axis: Axis, test: &Test, order: Order) -> Option<Sets> {
        let (mut sets, mut work) = (Sets::with_room(from.len()), 0);
        let mut known = foldhash::HashMap::default();
        for alike in from.chunk_by(|&a, &b| a.is_like(b)) {
            let stops = known.entry(alike[0].path).or_insert_with(|| stops(self.found(alike[0]), axis, test));
            let stops = stops.as_mut().filter(|_| !alike[0].is_text)?;
            work += alike.len() * (stops.len() - 1);
            self.affords(work)?;
            if let [Stop { is_selected: false, .. }] = stops[..] {
                let end = sets.items.len() as u32;
                sets.spans.resize(sets.spans.len() + alike.len(), end..end);
                continue;
            }
            // The usual step has one path to follow, and is worth loops of its own.
            if let [Stop { is_selected: false, .. }, Stop { found, is_one_each: true, .. }] = stops[..] {
                sets.extend(alike.iter().map(|item| Item::new(found, item.occurrence)));
                continue;
            }
            if let [Stop { is_selected: false, .. }, Stop { found, occurrences, .. }] = &mut stops[..] {
                for item in alike {
                    let first = sets.items.len();
                    *occurrences = found.owned_by(&(item.occurrence..item.occurrence + 1), occurrences.end);
                    occurrences.clone().for_each(|occurrence| sets.items.push(Item::new(*found, occurrence)));
                    sets.close(first);
                    self.affords(sets.items.len())?;
                }
                continue;
            }
            let selected = stops.iter().filter(|stop| stop.is_selected).count();
            sets.items.reserve(alike.len() * selected.min(8));
            for item in alike {
                let first = sets.items.len();
                stops[0].occurrences = item.occurrence..item.occurrence + 1;
                sets.items.extend(stops[0].is_selected.then_some(*item));
                for at in 1..stops.len() {
                    let Stop { found, parent, is_selected, is_one_each, ref occurrences } = stops[at];
                    let above = &stops[parent].occurrences;
                    let own =
                        if is_one_each { above.clone() } else { found.owned_by(above, occurrences.end) };
                    work += own.len();
                    if is_selected {
                        own.clone().for_each(|occurrence| sets.items.push(Item::new(found, occurrence)));
                    }
                    stops[at].occurrences = own;
                }
                self.close(&mut sets, first, if selected <= 1 { Order::Any } else { order })?;
                self.affords(work)?;
            }
        }
        Some(sets)
    }
}

/// The paths that a step from `from` selects, with those on the way, each after its parent.
fn stops<'s>(from: Found<'s>, axis: Axis, test: &Test) -> Option<Vec<Stop<'s>>> {
    let stop = |found: Found<'s>, parent, is_candidate: bool| {
        let is_selected = is_candidate && passes(found, test)?;
        Some(Stop { found, parent, is_selected, is_one_each: false, occurrences: 0..0 })
    };
    let mut all = vec![stop(from, 0, axis == Axis::DescendantOrSelf)?];
    let mut next = 0;
    while next < all.len() && (next == 0 || !matches!(axis, Axis::Child | Axis::Attribute)) {
        for found in
            all[next].found.below().filter(|found| found.key().attribute == (axis == Axis::Attribute))
        {
            all.push(stop(found, next, true)?);
        }
        next += 1;
    }
    let mut is_needed = vec![false; all.len()];
    for (at, stop) in all.iter().enumerate().rev() {
        is_needed[at] |= stop.is_selected || at == 0;
        is_needed[stop.parent] |= is_needed[at];
    }
    let (mut needed, mut new_index) = (Vec::new(), Vec::new());
    for (stop, is_needed) in all.into_iter().zip(is_needed) {
        new_index.push(needed.len());
        if is_needed {
            let is_one_each = !needed.is_empty() && stop.found.is_one_each();
            needed.push(Stop { parent: new_index[stop.parent], is_one_each, ..stop });
        }
    }
    Some(needed)
}
