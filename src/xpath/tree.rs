//! The part of a document that some expressions need, as a list of nodes in document order.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::xml::dtd::Dtd;
use crate::xml::name::Name;
use crate::xml::scope::Scope;

/// A node's place in its file. It is the same in every tree that holds the node.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, serde::Serialize,
)]
pub struct Order {
    pub offset: u64,
    /// From 1 within the expansion of a run of text at `offset`, whose entities hold markup.
    pub expanded: u32,
    /// 0 for a document, 1 for the node written at that place, and from 2 for its attributes.
    pub rank: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Document,
    Element,
    Attribute,
    Text,
    Comment,
    Instruction,
}

/// A name, with all that a name test may ask of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Label {
    pub prefix: Box<str>,
    pub local: Box<str>,
    pub namespace: Box<str>,
    /// A test without a prefix matches it.
    pub plain: bool,
    pub in_parent_namespace: bool,
    /// It is in the root's default namespace.
    pub in_root_default: bool,
    /// It is an attribute of type ID.
    pub identifies: bool,
}

impl Label {
    /// It says nothing of what is around the name.
    pub fn named(Name { prefix, local, namespace, .. }: Name) -> Self {
        Self { prefix: prefix.into(), local: local.into(), namespace: namespace.into(), ..Self::default() }
    }

    /// As it is spelled.
    pub fn qualified(&self) -> Cow<'_, str> {
        if self.prefix.is_empty() {
            (*self.local).into()
        } else {
            format!("{}:{}", self.prefix, self.local).into()
        }
    }
}

pub const NO_PARENT: u32 = u32::MAX;

#[derive(Clone, Debug)]
pub struct Entry {
    pub order: Order,
    pub kind: Kind,
    /// An index into [`Tree::labels`].
    pub label: u32,
    pub parent: u32,
    /// The index after its last descendant. An element's attributes follow it directly.
    pub end: u32,
    /// Its string-value, if that was asked for.
    pub value: Range<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Tree {
    pub entries: Vec<Entry>,
    pub labels: Vec<Arc<Label>>,
    /// Character data alone, so that an element's string-value is one slice.
    pub text: Vec<u8>,
    /// The values of attributes, comments and processing instructions.
    pub asides: Vec<u8>,
    /// For the elements whose XML was asked for, in order.
    pub written: Vec<Written>,
    pub sources: Vec<(Bytes, Arc<Dtd>)>,
}

/// Where an element is written.
#[derive(Clone, Debug)]
pub struct Written {
    pub entry: u32,
    /// An index into [`Tree::sources`].
    pub source: u32,
    /// Its start tag.
    pub at: usize,
    /// What is in force around it.
    pub scope: Scope,
}

impl Tree {
    pub fn value(&self, entry: &Entry) -> &[u8] {
        match entry.kind {
            Kind::Document | Kind::Element | Kind::Text => &self.text[entry.value.clone()],
            Kind::Attribute | Kind::Comment | Kind::Instruction => &self.asides[entry.value.clone()],
        }
    }
}

/// A node of a [`View`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Node(u32);

impl Node {
    const OUTER: u32 = 1 << 31;

    pub fn local(index: u32) -> Self {
        Self(index)
    }

    pub fn outer(index: u32) -> Self {
        Self(index | Self::OUTER)
    }

    pub fn is_outer(self) -> bool {
        self.0 >= Self::OUTER
    }

    pub fn index(self) -> u32 {
        self.0 & !Self::OUTER
    }

    /// The node at `index` of the same tree.
    fn with_index(self, index: u32) -> Self {
        Self(self.0 & Self::OUTER | index)
    }
}

/// A document as expressions see it from one element, the *unit*.
///
/// The local tree holds the unit, and before it the *spine*: its ancestors with their attributes. The outer
/// tree, which all units of a file share, holds whatever else is needed. A step down from the spine leads
/// into the outer tree, and no step leads back.
#[derive(Clone, Copy)]
pub struct View<'t> {
    pub local: &'t Tree,
    /// How many of the local tree's entries are the spine.
    pub spine: u32,
    pub outer: &'t Tree,
}

static NO_NODES: Tree = Tree {
    entries: Vec::new(),
    labels: Vec::new(),
    text: Vec::new(),
    asides: Vec::new(),
    written: Vec::new(),
    sources: Vec::new(),
};

impl<'t> View<'t> {
    /// For values that are no node-sets.
    pub const EMPTY: Self = Self { local: &NO_NODES, spine: 0, outer: &NO_NODES };

    fn tree(self, node: Node) -> &'t Tree {
        if node.is_outer() { self.outer } else { self.local }
    }

    #[inline]
    pub fn entry(self, node: Node) -> &'t Entry {
        &self.tree(node).entries[node.index() as usize]
    }

    pub fn order(self, node: Node) -> Order {
        self.entry(node).order
    }

    pub fn label(self, node: Node) -> &'t Label {
        &self.tree(node).labels[self.entry(node).label as usize]
    }

    pub fn on_spine(self, node: Node) -> bool {
        node.0 < self.spine
    }

    /// The node, or the outer tree's copy of it, whichever knows its content.
    #[inline]
    fn filled(self, node: Node) -> Option<Node> {
        if !self.on_spine(node) || self.entry(node).kind == Kind::Attribute {
            return Some(node);
        }
        let found = self.outer.entries.binary_search_by_key(&self.order(node), |entry| entry.order);
        found.ok().map(|index| Node::outer(index as u32))
    }

    #[inline]
    pub fn value(self, node: Node) -> &'t [u8] {
        self.filled(node).map_or(&[], |node| self.tree(node).value(self.entry(node)))
    }

    /// Where an element, or a document's root element, is written.
    pub fn written(self, node: Node) -> Option<(&'t Written, &'t (Bytes, Arc<Dtd>))> {
        let element = match self.entry(node).kind {
            Kind::Document => self.children(node).next()?,
            Kind::Element => self.filled(node)?,
            _ => return None,
        };
        let tree = self.tree(element);
        let index = tree.written.binary_search_by_key(&element.index(), |written| written.entry).ok()?;
        Some((&tree.written[index], &tree.sources[tree.written[index].source as usize]))
    }

    pub fn parent(self, node: Node) -> Option<Node> {
        Some(self.entry(node).parent)
            .filter(|&parent| parent != NO_PARENT)
            .map(|index| node.with_index(index))
    }

    /// The node and its ancestors, nearest first.
    pub fn lineage(self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(node), move |&node| self.parent(node))
    }

    pub fn root(self, node: Node) -> Node {
        self.lineage(node).last().unwrap_or(node)
    }

    /// Whether `node` is `ancestor` or lies below it.
    pub fn holds(self, ancestor: Node, node: Node) -> bool {
        self.lineage(node).any(|node| self.order(node) == self.order(ancestor))
    }

    pub fn attributes(self, node: Node) -> impl Iterator<Item = Node> {
        let entries = &self.tree(node).entries[node.index() as usize + 1..];
        let own = entries
            .iter()
            .take_while(move |entry| entry.kind == Kind::Attribute && entry.parent == node.index());
        own.zip(1..).map(move |(_, distance)| Node(node.0 + distance))
    }

    pub fn children(self, node: Node) -> impl Iterator<Item = Node> {
        self.below(node, |entry, _| entry.end)
    }

    pub fn descendants(self, node: Node) -> impl Iterator<Item = Node> {
        self.below(node, |_, index| index + 1)
    }

    #[inline]
    fn below(self, node: Node, advance: impl Fn(&Entry, u32) -> u32) -> impl Iterator<Item = Node> {
        let filled = self.filled(node);
        let (mut next, end) = filled.map_or((0, 0), |node| (node.index() + 1, self.entry(node).end));
        let node = filled.unwrap_or(node);
        let entries = &self.tree(node).entries;
        std::iter::from_fn(move || {
            while next < end {
                let (index, entry) = (next, &entries[next as usize]);
                next = advance(entry, index);
                if entry.kind != Kind::Attribute {
                    return Some(node.with_index(index));
                }
            }
            None
        })
    }
}
