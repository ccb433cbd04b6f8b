//! Columns, maps and pivots whose XPaths read only plain paths. They are taken from the shredder's own columns,
//! without a tree.

use std::sync::Arc;

use arrow_array::StringArray;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::cells::Cells;
use super::columns::Column;
use super::pairs::Pairs;
use super::path::PlainPath;
use super::scalar::Scalar;
use crate::shred::{DEEPEST_FIELD, Node, Shred};
use crate::table::each_of;
use crate::xml::name::Key;
use crate::xpath::code::Code;
use crate::xpath::value::Value;
use crate::xpath::{Evaluator, Memory};

pub struct Plain {
    columns: Vec<Source>,
    /// For each map or pivot, the paths from an item to its key and to its value.
    pairs: Vec<[Vec<Key>; 2]>,
}

enum Source {
    Nodes(PlainPath),
    Computed(Scalar),
}

/// The shredder has not kept what it takes to tell, such as how a name in another namespace was spelled.
pub struct Ambiguous;

impl Source {
    fn paths(&self) -> &[PlainPath] {
        match self {
            Self::Nodes(path) => std::slice::from_ref(path),
            Self::Computed(scalar) => &scalar.paths,
        }
    }
}

impl Plain {
    /// `None` if some XPath reads more than paths. With `inferred`, the record's own fields are kept too.
    pub fn new(columns: &[Column], pairs: &[Pairs], inferred: bool) -> Option<Self> {
        let of_pairs = |pairs: &Pairs| {
            let path = |code: &Code| {
                PlainPath::new(code).filter(|path| path.ups == 0 && !path.counted).map(|path| path.keys)
            };
            let is_own_list = inferred && pairs.keys[0].namespace.is_none();
            Some([path(&pairs.key)?, path(&pairs.value)?]).filter(|_| is_own_list)
        };
        let of_column = |Column { code, .. }: &Column| {
            let source =
                Scalar::new(code).map(Source::Computed).or_else(|| PlainPath::new(code).map(Source::Nodes));
            source.filter(|source| source.paths().iter().all(|path| path.ups == 0 && !path.keys.is_empty()))
        };
        Some(Self {
            columns: columns.iter().map(of_column).collect::<Option<_>>()?,
            pairs: pairs.iter().map(of_pairs).collect::<Option<_>>()?,
        })
    }

    pub fn paths(&self) -> Arc<[Vec<Key>]> {
        self.columns.iter().flat_map(Source::paths).map(|path| path.keys.clone()).collect()
    }

    /// The occurrences of the column at `index`, unless it has none or they have been added to `cells`.
    /// `is_whole` says that the shredder has kept all levels below it.
    pub fn column(
        &self,
        index: usize,
        shred: &Shred,
        is_whole: bool,
        cells: &mut Cells,
    ) -> Result<Option<Node>, Ambiguous> {
        let take = |PlainPath { keys, counted, .. }: &PlainPath| {
            let levels =
                if is_whole { usize::MAX } else { DEEPEST_FIELD.checked_sub(keys.len()).ok_or(Ambiguous)? };
            let found = select(&shred.root, keys)?;
            let is_sure = |node: &Node| match self.columns[index] {
                Source::Nodes(_) => is_whole || is_simple(node, levels, usize::MAX),
                Source::Computed(_) => *counted || node.nested.is_empty(),
            };
            found.as_ref().is_none_or(is_sure).then_some(found).ok_or(Ambiguous)
        };
        match &self.columns[index] {
            Source::Nodes(path) => take(path),
            Source::Computed(scalar) => {
                let found: Vec<_> = scalar.paths.iter().map(take).collect::<Result<_, _>>()?;
                compute(scalar, &found, shred.rows() as u32, cells).map(|()| None).ok_or(Ambiguous)
            }
        }
    }

    /// The map or the struct that the list of `pairs`, at `index`, becomes.
    pub fn pairs(
        &self,
        index: usize,
        pairs: &Pairs,
        shred: &Shred,
        most_keys: usize,
    ) -> Result<Option<Node>, Ambiguous> {
        let [key, value] = &self.pairs[index];
        let levels =
            DEEPEST_FIELD.checked_sub(pairs.keys.len() + key.len().max(value.len())).ok_or(Ambiguous)?;
        let Some(items) = lineage(&shred.root, &pairs.keys)?.and_then(|mut lineage| lineage.pop()) else {
            return Ok(None);
        };
        let (keys, values) =
            (select(items, key)?, select(items, value)?.unwrap_or_else(Node::without_occurrences));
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

/// Adds the value of `scalar` for each of so many `rows`, given what is `found` at its paths.
fn compute(scalar: &Scalar, found: &[Option<Node>], rows: u32, cells: &mut Cells) -> Option<()> {
    let (memory, mut next) = (Memory::default(), vec![0; found.len()]);
    let mut evaluator = Evaluator::without_nodes(&memory);
    (0..rows).try_for_each(|row| {
        let values = scalar.paths.iter().zip(found).zip(&mut next).map(|((path, node), next)| {
            let (first, owners) = (*next, node.as_ref().map_or(&[][..], |node| &node.owners));
            *next += owners[first..].iter().take_while(|&&owner| owner == row).count();
            Some(match node.as_ref().filter(|_| *next > first) {
                _ if path.counted => Value::Number((*next - first) as f64),
                own => Value::String(own.map_or("", |node| node.text.value(first)).as_bytes().into()),
            })
        });
        cells.add(row, &scalar.eval(values, &mut evaluator)?, evaluator.view).ok()
    })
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
