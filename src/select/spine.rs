//! Follows the open elements through the walker's log.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use smallvec::SmallVec;

use super::harvest::Harvest;
use super::plan::Selection;
use crate::xml::dtd::Dtd;
use crate::xml::fault::Parsed;
use crate::xml::scope::Scope;
use crate::xpath::tree::{Kind, Label, Order};
use crate::xpath::{Builder, Site};

/// What the walker passed. Indexes are into the piece, or into the current expansion.
#[derive(Clone, Debug)]
pub enum Event {
    /// The start tag of an element whose content follows.
    Open(usize),
    /// The same for a start tag that cannot be read, with its name and scope.
    OpenBroken(usize, Arc<str>, Scope),
    Close,
    /// The next element is one of this table's units, and more is done with it.
    Unit {
        at: usize,
        table: usize,
    },
    /// Elements of one name that were read whole, one after another.
    Whole {
        starts: SmallVec<[u32; 4]>,
        /// The end of the last, or a little more.
        end: usize,
        /// The table whose units they are.
        table: Option<usize>,
    },
    /// Elements that were read whole, with each table's rows in them.
    Harvests(Arc<[Harvest]>),
    /// An element that was skipped as bad.
    Dropped(usize),
    Text(Range<usize>),
    /// A comment, processing instruction or CDATA section.
    Aside(usize),
    Dtd(Arc<Dtd>),
    /// The run of text at this index, with its entities written out. It is walked until `Resume`.
    Expansion(usize, Bytes),
    Resume,
}

/// What a selection must know of an open element to go on in the next piece.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub struct Mark {
    pub(super) order: Order,
    /// Its start tag, if attributes are read from it.
    pub(super) tag: Option<Vec<u8>>,
    /// For each counted step: its own position, and how many of its children have matched.
    pub(super) positions: Vec<u64>,
    pub(super) counts: Vec<u64>,
}

impl Mark {
    /// For an element of which only its place is known.
    pub(super) fn unknown(selection: &Selection, order: Order) -> Self {
        let zeros = vec![0; selection.counted.len()];
        Self { order, positions: zeros.clone(), counts: zeros, tag: None }
    }

    fn count(&mut self, label: &Label, children: u64, selection: &Selection) {
        for (count, hop) in self.counts.iter_mut().zip(&selection.counted) {
            *count += children * u64::from(hop.test.matches(Kind::Element, label));
        }
    }
}

/// A tree that is being built, and a mark for each of its open elements.
pub struct Spine {
    pub builder: Builder,
    pub marks: Vec<Mark>,
}

/// The name, the scope and any mark of an element that is open at the start of a piece.
pub type Inherited<'s> = (&'s str, &'s Scope, Option<&'s Mark>);

impl Spine {
    /// Starts inside the elements that are `open`. See [`Builder::document`] for `branch`.
    pub fn reopen(&mut self, selection: &Selection, open: &[Inherited], branch: Option<usize>) -> Parsed<()> {
        for (&(name, scope, mark), depth) in open.iter().zip(0..) {
            // Without a mark, only the order among the open elements matters.
            let unknown = || Mark::unknown(selection, Order { offset: 0, expanded: depth, rank: 1 });
            let mark = mark.cloned().unwrap_or_else(unknown);
            if depth == 0 {
                self.builder.document(mark.order, branch);
            }
            match &mark.tag.clone().map(Bytes::from) {
                Some(text) => {
                    _ = self.builder.start(Site { text, offset: mark.order.offset, expanded: false }, 0)?
                }
                None => self.builder.start_named(name, scope, mark.order),
            }
            self.marks.push(mark);
        }
        Ok(())
    }

    /// Counts so many `children` of the innermost element, which are named like the one at `at`.
    pub fn count(&mut self, selection: &Selection, site: Site, at: usize, children: u64) -> Parsed<()> {
        if let Some(parent) = self.marks.last_mut().filter(|_| selection.counts()) {
            parent.count(self.builder.label_at(site.text, at)?, children, selection);
        }
        Ok(())
    }

    /// Pushes the mark of the element at `order`. It is not counted yet, nor are `uncounted` like it before it.
    pub fn mark(&mut self, selection: &Selection, order: Order, uncounted: u64) {
        let mut mark = Mark::unknown(selection, order);
        let counts = self.marks.last().into_iter().flat_map(|parent| &parent.counts);
        mark.positions.iter_mut().zip(counts).for_each(|(position, count)| *position = count + uncounted + 1);
        self.marks.push(mark);
    }

    /// Follows an `Open` or an `OpenBroken`.
    pub fn open(
        &mut self,
        selection: &Selection,
        site: Site,
        at: usize,
        broken: Option<(&str, &Scope)>,
    ) -> Parsed<()> {
        let after = match broken {
            None => Some(self.builder.start(site, at)?.0),
            Some((name, scope)) => {
                self.builder.start_named(name, scope, site.order(at));
                None
            }
        };
        self.mark(selection, site.order(at), 0);
        if let [.., parent, _] = &mut self.marks[..] {
            parent.count(self.builder.open_label(), 1, selection);
        }
        if let Some(own) = self.marks.last_mut().filter(|_| selection.reads_spine) {
            own.tag = after.map(|after| site.text[at..after].to_vec());
        }
        Ok(())
    }
}

/// Gives `visit` each event of `log` with the text that it refers to, until it returns false.
pub fn replay(log: &[Event], piece: Site, mut visit: impl FnMut(&Event, Site) -> Parsed<bool>) -> Parsed<()> {
    let mut site = piece;
    for event in log {
        match event {
            Event::Expansion(at, text) => {
                site = Site { text, offset: piece.offset + *at as u64, expanded: true }
            }
            Event::Resume => site = piece,
            _ if !visit(event, site)? => break,
            _ => {}
        }
    }
    Ok(())
}
