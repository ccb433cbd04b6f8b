//! Columns, maps and pivots whose XPaths stay within the record. They are taken from the shredder's own columns,
//! without a tree.

use std::sync::Arc;

use arrow_array::StringArray;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::batch::{Batch, Item, Needs};
use super::columns::Column;
use super::pairs::Pairs;
use super::path::plain_path;
use super::probes::Probes;
use super::rows::Rows;
use crate::shred::{DEEPEST_FIELD, Found, Node, Shred, Shredder};
use crate::table::each_of;
use crate::xml::name::Key;
use crate::xpath::Function;
use crate::xpath::code::Code;

pub struct Plain {
    /// For each column that is a field as it stands, its path.
    fields: Vec<Option<Vec<Key>>>,
    /// For each other column that stays within the record, and each field that is a variable, its XPath.
    codes: Vec<Option<Code>>,
    /// What the other columns read of the record.
    probes: Vec<Code>,
    sought: Vec<Box<str>>,
    pairs: Vec<[ItemPath; 2]>,
    /// The record's own fields are kept too.
    inferred: bool,
}

/// How an item of a map or a pivot gives its key, or its value.
enum ItemPath {
    Field(Vec<Key>),
    Computed(Code),
}

/// The shredder has not kept what it takes to tell, such as how a name in another namespace was spelled.
pub struct Ambiguous;

impl ItemPath {
    fn of_key_and_value(Pairs { keys, key, value, .. }: &Pairs, needs: &mut Needs) -> Option<[Self; 2]> {
        let mut path = |given: &Code, computed: Code| {
            plain_path(given).map(Self::Field).or_else(|| {
                needs.sought.extend(keys.last().map(|list| (*list.local).into()));
                needs.other(&computed).map(|()| Self::Computed(computed))
            })
        };
        Some([path(key, Code::Call(Function::String, vec![key.clone()]))?, path(value, value.clone())?])
    }

    fn code(&self) -> Option<&Code> {
        if let Self::Computed(code) = self { Some(code) } else { None }
    }

    fn depth(&self) -> usize {
        if let Self::Field(keys) = self { keys.len() } else { 0 }
    }

    /// Its occurrences in `items`, which are those `computed` unless it is a field.
    fn select(&self, items: &Node, computed: Node) -> Result<Option<Node>, Ambiguous> {
        if let Self::Field(keys) = self { select(items, keys) } else { Ok(Some(computed)) }
    }
}

impl Plain {
    /// `None` if some XPath needs a tree of each record. It leaves out the columns that look outside the record.
    pub fn new(columns: &[Column], pairs: &[Pairs], inferred: bool) -> Option<Self> {
        let has_variables = columns.iter().any(|column| column.code.reads_columns());
        let (mut probes, mut fields, mut codes) = (Probes::default(), Vec::new(), Vec::new());
        for Column { code, .. } in columns {
            let field = fields.push_mut(plain_path(code).filter(|keys| !keys.is_empty()));
            // A field that is no variable is taken as it stands, so its places need not be noted.
            let is_taken = field.is_some() && !has_variables;
            let is_inside = probes.column(if is_taken { &Code::Context } else { code })?;
            codes.push((is_inside && !is_taken).then(|| code.clone()));
        }
        let Probes { all: probes, mut needs, .. } = probes;
        let of_pairs = |pairs: &Pairs| {
            let is_own_list = inferred && pairs.keys[0].namespace.is_none();
            ItemPath::of_key_and_value(pairs, &mut needs).filter(|_| is_own_list)
        };
        let pairs = pairs.iter().map(of_pairs).collect::<Option<_>>()?;
        (!needs.climbs()).then_some(Self { fields, codes, probes, sought: needs.sought, pairs, inferred })
    }

    /// Whether it gives the column at `index`.
    pub fn covers(&self, index: usize) -> bool {
        self.fields[index].is_some() || self.codes[index].is_some()
    }

    /// Has `shredder`, which is new, keep what is needed.
    pub fn prepare(&self, shredder: &mut Shredder) {
        shredder.seek(self.sought.clone());
        if !self.inferred {
            shredder.keep_only(self.fields.iter().flatten().cloned().collect::<Arc<[_]>>());
        }
    }

    /// Whether siblings may differ in the columns that it leaves out.
    pub fn has_probes(&self) -> bool {
        !self.probes.is_empty()
    }

    /// Numbers a shredder's `rows` from `first` on, so that siblings with one number agree in those columns.
    pub fn classify(&self, rows: Found, first: u32) -> Option<Vec<u32>> {
        let items: Vec<_> = (first..rows.count() as u32).map(|row| Item::new(rows, row)).collect();
        let mut batch = Batch::new(rows, &[]);
        batch.evaluate(&items, self.codes.iter().map(Option::as_ref).chain(self.probes.iter().map(Some)))?;
        batch.classify(self.codes.len())
    }

    /// Fills the `cells` of what is computed, for the `rows` that a shredder holds.
    pub fn compute(&self, rows: Found, pairs: &[Pairs], cells: &mut Rows) -> Option<()> {
        let is_computed = |at: usize| self.fields[at].is_none() && self.codes[at].is_some();
        let mut batch = Batch::new(rows, &[]);
        if (0..self.codes.len()).any(is_computed) {
            let items = Item::all(rows);
            batch.evaluate(&items, self.codes.iter().map(Option::as_ref))?;
            let mut computed = cells.columns.iter_mut().enumerate().filter(|(at, _)| is_computed(*at));
            computed.try_for_each(|(column, cells)| cells.add_batch(&batch, column, items.len()))?;
        }
        for ((paths, pairs), cells) in self.pairs.iter().zip(pairs).zip(&mut cells.of_items) {
            let list =
                pairs.keys.iter().try_fold(rows, |above, key| above.below().find(|found| found.key() == key));
            let codes = paths.each_ref().map(ItemPath::code);
            if let Some(list) = list.filter(|_| codes != [None, None]) {
                batch.evaluate_items(list, codes.into_iter())?;
                let mut computed = (0..2).filter(|&at| codes[at].is_some());
                computed.try_for_each(|at| cells[at].add_batch(&batch, at, list.count() as usize))?;
            }
        }
        Some(())
    }

    /// The occurrences of the column at `index`, if it is a field and has any.
    pub fn field(&self, index: usize, shred: &Shred) -> Result<Option<Node>, Ambiguous> {
        let Some(keys) = &self.fields[index] else { return Ok(None) };
        let found = select(&shred.root, keys)?;
        // A shredder that keeps every field keeps fewer levels below this one than a column has.
        let levels = DEEPEST_FIELD.checked_sub(keys.len());
        let is_simple = |levels| found.as_ref().is_none_or(|node| is_simple(node, levels, usize::MAX));
        (!self.inferred || levels.is_some_and(is_simple)).then_some(found).ok_or(Ambiguous)
    }

    /// The map or the struct that the list of `pairs`, at `index`, becomes, given any keys and values that were
    /// `computed` for its items.
    pub fn pairs(
        &self,
        index: usize,
        pairs: &Pairs,
        shred: &Shred,
        computed: [Node; 2],
        most_keys: usize,
    ) -> Result<Option<Node>, Ambiguous> {
        let ([key, value], [computed_keys, computed_values]) = (&self.pairs[index], computed);
        let depth = key.depth().max(value.depth());
        let levels = DEEPEST_FIELD.checked_sub(pairs.keys.len() + depth).ok_or(Ambiguous)?;
        let Some(items) = lineage(&shred.root, &pairs.keys)?.and_then(|mut lineage| lineage.pop()) else {
            return Ok(None);
        };
        let keys = key.select(items, computed_keys)?;
        let values = value.select(items, computed_values)?.unwrap_or_else(Node::without_occurrences);
        // Each key's values would have their fields in an order of their own.
        let most_fields = if pairs.is_pivot() { 1 } else { usize::MAX };
        if !is_simple(&values, levels, most_fields)
            || keys.as_ref().is_some_and(|keys| !keys.nested.is_empty())
        {
            return Err(Ambiguous);
        }
        let keys = first_texts(keys.as_ref(), items.owners.len());
        let (groups, fields) = if pairs.is_pivot() {
            pivot(items, &keys, &values, most_keys)?
        } else {
            map(items, &keys, values)
        };
        let children = fields.into_iter().map(|(name, node)| pairs.field(name, node)).collect();
        Ok(Some(Node { children, ..Node::without_text(groups.into()) }))
    }
}

/// The nodes along `path` below `root`.
fn lineage<'n>(root: &'n Node, path: &[Key]) -> Result<Option<Vec<&'n Node>>, Ambiguous> {
    let mut lineage = Vec::new();
    for key in path {
        let children = &lineage.last().copied().unwrap_or(root).children;
        if children.iter().any(|child| {
            !key.attribute && !child.key.attribute && child.key.local == key.local && child.key != *key
        }) {
            return Err(Ambiguous);
        }
        let Some(child) = children.iter().find(|child| child.key == *key) else { return Ok(None) };
        lineage.push(child);
    }
    Ok(Some(lineage))
}

/// The occurrences at `path` below `root`, owned by its own.
fn select(root: &Node, path: &[Key]) -> Result<Option<Node>, Ambiguous> {
    Ok(lineage(root, path)?.map(|lineage| {
        let Some((&node, above)) = lineage.split_last() else {
            return Node { owners: each_of(root.owners.len()), ..root.clone() };
        };
        let row_of =
            |&owner: &u32| above.iter().rev().fold(owner, |owner, parent| parent.owners[owner as usize]);
        let owners =
            if above.is_empty() { node.owners.clone() } else { node.owners.iter().map(row_of).collect() };
        Node { owners, ..node.clone() }
    }))
}

/// Whether all below `node` is in its namespace, within so many `levels`, with at most so many fields in each.
fn is_simple(node: &Node, levels: usize, most_fields: usize) -> bool {
    (levels > 0 || node.nested.is_empty())
        && node.children.len() <= most_fields
        && node.children.iter().all(|child| {
            child.key.namespace.is_none() && is_simple(child, levels.saturating_sub(1), most_fields)
        })
}

/// For each of `count` owners, the text of its first occurrence in `node`, or else the empty one.
fn first_texts(node: Option<&Node>, count: usize) -> Vec<&str> {
    let mut texts = vec![""; count];
    for (at, &owner) in node.iter().flat_map(|node| node.owners.iter().enumerate().rev()) {
        texts[owner as usize] = node.map_or("", |node| node.text.value(at));
    }
    texts
}

/// The owner of each entry or struct, and their fields by name.
type Grouped<'k> = (Vec<u32>, Vec<(&'k str, Node)>);

/// An entry for each distinct key of a list.
fn map<'k>(items: &Node, keys: &[&'k str], values: Node) -> Grouped<'k> {
    const FEW: usize = 16;
    let (mut owners, mut distinct, mut entry_of) =
        (Vec::new(), Vec::<&str>::new(), Vec::with_capacity(keys.len()));
    let mut index = foldhash::HashMap::<&str, usize>::default();
    for list in items.owners.chunk_by(|a, b| a == b) {
        let first = distinct.len();
        for &key in &keys[entry_of.len()..][..list.len()] {
            let entry = match list.len() {
                ..=FEW => distinct[first..]
                    .iter()
                    .position(|&known| known == key)
                    .map_or(distinct.len(), |at| first + at),
                _ => *index.entry(key).or_insert(distinct.len()),
            };
            distinct.extend((entry == distinct.len()).then_some(key));
            entry_of.push(entry as u32);
        }
        index = Default::default();
        owners.resize(distinct.len(), list[0]);
    }
    let mut owned: Vec<_> =
        values.owners.iter().zip(0..).map(|(&item, at)| (entry_of[item as usize], at)).collect();
    let values = if owned.is_sorted() {
        Node { owners: owned.iter().map(|&(entry, _)| entry).collect(), ..values }
    } else {
        owned.sort();
        values.take(&owned)
    };
    let keys = Node::with_text(each_of(distinct.len()), StringArray::from_iter_values(distinct));
    (owners, vec![("key", keys), ("value", values)])
}

/// A struct for each list, with a field for each key.
fn pivot<'k>(
    items: &Node,
    keys: &[&'k str],
    values: &Node,
    most_keys: usize,
) -> Result<Grouped<'k>, Ambiguous> {
    let mut fields = IndexMap::<&str, Vec<(u32, u32)>, RandomState>::default();
    let (mut owners, mut owned) = (Vec::new(), values.owners.iter().zip(0..).peekable());
    for ((&owner, &key), item) in items.owners.iter().zip(keys).zip(0..) {
        owners.extend((owners.last() != Some(&owner)).then_some(owner));
        let field = fields.entry(key).or_default();
        while let Some((_, at)) = owned.next_if(|&(&owner, _)| owner == item) {
            field.push((owners.len() as u32 - 1, at));
        }
    }
    // The general way says what to do about it.
    (fields.len() <= most_keys).then_some(()).ok_or(Ambiguous)?;
    Ok((owners, fields.into_iter().map(|(key, owned)| (key, values.take(&owned))).collect()))
}
