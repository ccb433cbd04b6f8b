//! `--map` and `--pivot`: a list whose items give a key and a value each.

use std::borrow::Cow;
use std::sync::Arc;

use indexmap::IndexMap;

use super::cells::Cells;
use super::columns::Column;
use super::request;
use crate::error::Result;
use crate::schema::declared::Declared;
use crate::schema::{Observed, Seen};
use crate::shred::{self, ADDED_NAMESPACE, Derived, Shred, ShredSettings, Source, Yield};
use crate::xml::fault::{Fault, Parsed};
use crate::xml::name::Key;
use crate::xpath::code::{Code, Hop, Space, Test};
use crate::xpath::reach::{Reach, Want};
use crate::xpath::tree::{Kind, Node};
use crate::xpath::value::Nodes;
use crate::xpath::{Axis, Binder, Evaluator, Focus, Type};

pub struct Pairs {
    given: request::Pairs,
    /// The fields above the list, from the record down, and the list's own.
    pub(super) keys: Vec<Key>,
    xpath: String,
    /// Selects the occurrences of the list's parent; `None` if that is the row.
    parents: Option<Code>,
    /// Selects the items from a parent.
    items: Code,
    pub(super) key: Code,
    pub(super) value: Code,
}

fn element_key(name: &str) -> Key {
    Key { attribute: false, local: name.into(), namespace: None }
}

/// The field for a pivot's items that have no key. It needs a name, and must not be taken for the key `_`.
fn keyless() -> Key {
    Key { namespace: Some(ADDED_NAMESPACE.into()), ..element_key("_") }
}

impl Pairs {
    pub fn new(
        given: &request::Pairs,
        columns: &[Column],
        inferred: bool,
        binder: &mut Binder,
    ) -> Result<Self> {
        let child = |name: &String, space: Space| {
            Hop::new(
                Axis::Child,
                Test { kind: Some(Kind::Element), local: Some(name.as_str().into()), space },
            )
        };
        let (mut keys, mut steps): (Vec<_>, _) =
            (given.field.iter().map(|name| element_key(name)).collect(), given.field.clone());
        let column = columns
            .iter()
            .position(|column| column.key.local == keys[0].local && column.code.result() == Type::Nodes);
        let (start, below) = match column {
            Some(index) => {
                (keys[0], steps[0]) = (columns[index].key.clone(), columns[index].derived.xpath.clone());
                (Code::Column(index + 1, Type::Nodes), &given.field[1..])
            }
            None if inferred => (Code::Column(0, Type::Nodes), &given.field[..]),
            None => (Code::Union(Vec::new()), &given.field[..]),
        };
        let (parents, items) = match below.split_last() {
            None => (None, start),
            Some((list, [])) if column.is_none() => (None, Code::path(start, vec![child(list, Space::Any)])),
            Some((list, above)) => (
                Some(Code::path(start, above.iter().map(|name| child(name, Space::Parents)).collect())),
                Code::path(Code::Context, vec![child(list, Space::Any)]),
            ),
        };
        let (key, value) = (binder.bind(&given.key.1)?, binder.bind(&given.value.1)?);
        Ok(Self { given: given.clone(), keys, xpath: steps.join("/"), parents, items, key, value })
    }

    fn derived(&self) -> Arc<Derived> {
        let yields = if self.given.pivot { Yield::Pivot } else { Yield::Map };
        let added = self.keys.last().is_some_and(|own| own.namespace.is_some());
        Arc::new(Derived { xpath: self.xpath.clone(), yields, added })
    }

    /// For a map's `key` or `value`, or for a pivot's key.
    fn derived_field(&self, name: &str) -> Arc<Derived> {
        let (list, key, value) = (&self.xpath, &self.given.key.0, &self.given.value.0);
        let (xpath, yields) = match name {
            _ if self.given.pivot => (format!("{list}[{key}={name:?}]/({value})"), Yield::of(&self.value)),
            "key" => (format!("{list}/string({key})"), Yield::Key),
            _ => (format!("{list}/({value})"), Yield::of(&self.value)),
        };
        Arc::new(Derived { xpath, yields, added: false })
    }

    fn derived_child(&self, key: &Key) -> Arc<Derived> {
        self.derived_field(if *key == keyless() { "" } else { &key.local })
    }

    pub(super) fn is_pivot(&self) -> bool {
        self.given.pivot
    }

    /// Makes `node` a map's `key` or `value`, or the field for a pivot's key.
    pub(super) fn field(&self, name: &str, node: shred::Node) -> shred::Node {
        let key = if name.is_empty() { keyless() } else { element_key(name) };
        shred::Node { key, derived: Some(self.derived_field(name)), ..node }
    }

    /// Puts `groups`, a map's entries or a pivot's structs, where the list is in `shred`.
    pub(super) fn replace_list(&self, groups: shred::Node, shred: &mut Shred) {
        let Some((own, above)) = self.keys.split_last() else { return };
        let parent = above
            .iter()
            .try_fold(&mut shred.root, |node, key| node.children.iter_mut().find(|child| child.key == *key));
        let is_list = |child: &shred::Node| {
            !child.key.attribute
                && child.key.local == own.local
                && (child.key == *own || own.namespace.is_none())
        };
        if let Some(siblings) = parent.map(|parent| &mut parent.children)
            && let Some(at) = siblings.iter().position(is_list)
        {
            siblings.retain(|child| !is_list(child));
            siblings.insert(at, shred::Node { key: own.clone(), derived: Some(self.derived()), ..groups });
        }
    }

    /// The list's name as given, if no record has had it, or it has given no key or no value.
    pub fn unmatched(&self, observed: &Observed) -> Option<String> {
        let (name, mut list) = (self.given.field.join("/"), &observed.root);
        for key in &self.keys {
            if list.is_prose() && key.namespace.is_none() {
                return Some(format!("{name} (prose has no fields; select the list with --add)"));
            }
            let Some(seen) = list.children.get(key) else { return Some(name) };
            list = seen;
        }
        let field = |name: &str| list.children.get(&element_key(name));
        let (has_keys, has_values) = if self.given.pivot {
            (
                list.children.keys().any(|key| *key != keyless()),
                list.children.values().any(|seen| seen.count > 0),
            )
        } else {
            (
                field("key").is_some_and(|keys| keys.texts > 0),
                field("value").is_some_and(|seen| seen.count > 0),
            )
        };
        match (has_keys, has_values) {
            (false, _) => Some(format!("{name} (no item has the key `{}`)", self.given.key.0)),
            (_, false) => Some(format!("{name} (no item has the value `{}`)", self.given.value.0)),
            _ => None,
        }
    }

    /// Tells `record` what has become of the list.
    pub fn amend(&self, record: &mut Declared) {
        let list = self
            .keys
            .iter()
            .try_fold(record, |parent, key| parent.children.iter_mut().find(|child| child.key == *key));
        match list {
            Some(list) if list.pin.is_some() => {
                list.derived = Some(self.derived());
                list.children
                    .iter_mut()
                    .for_each(|field| field.derived = Some(self.derived_child(&field.key)));
            }
            Some(list) => *list = Declared { key: list.key.clone(), open: true, ..Declared::default() },
            None => {}
        }
    }

    /// The same for what earlier loads saw, since this one may not meet the list, or all of its keys.
    pub fn amend_seen(&self, record: &mut Seen) {
        if let Some(list) = self.keys.iter().try_fold(record, |parent, key| parent.children.get_mut(key)) {
            list.derived = Some(self.derived());
            list.children.iter_mut().for_each(|(key, field)| field.derived = Some(self.derived_child(key)));
        }
    }

    /// Notes what it reads, and optimises it.
    pub fn prepare(&mut self, reach: &mut Reach, binder: &mut Binder) {
        let parents = self.parents.as_ref().map(|parents| reach.visit(parents, &[])).unwrap_or_default();
        let items = reach.visit(&self.items, &parents);
        for (code, want) in [(&mut self.key, Want::Value), (&mut self.value, Want::Source)] {
            let selected = reach.visit(code, &items);
            reach.want(&selected, want);
            *code = binder.optimise(code);
        }
    }
}

/// The entries of one chunk.
pub struct PairCells {
    settings: ShredSettings,
    /// How many occurrences of the list's parent there have been.
    parents: u32,
    /// A map's entries, or a pivot's structs.
    groups: Cells,
    /// A map's keys and values, or a pivot's values by key.
    fields: IndexMap<Box<[u8]>, Cells, foldhash::fast::RandomState>,
}

impl PairCells {
    pub fn new(settings: ShredSettings) -> Self {
        Self { settings, parents: 0, groups: Cells::new(settings), fields: IndexMap::default() }
    }

    fn field(&mut self, name: &[u8]) -> Parsed<&mut Cells> {
        let index = self
            .fields
            .get_index_of(name)
            .unwrap_or_else(|| self.fields.insert_full(name.into(), Cells::new(self.settings)).0);
        if index > self.settings.limits.columns {
            let refusal = self.settings.limits.too_many_columns();
            return Err(Fault::invalid(0, refusal.cause())
                .advise("use --map for so many keys, or raise --max-columns"));
        }
        Ok(&mut self.fields[index])
    }

    pub fn add_row<'t>(
        &mut self,
        pairs: &'t Pairs,
        evaluator: &Evaluator<'t>,
        record: Node,
        row: u32,
    ) -> Parsed<()> {
        let parents = pairs
            .parents
            .as_ref()
            .map_or(Nodes::one(record), |parents| evaluator.nodes(parents, Focus::on(record)));
        for &parent in parents.iter() {
            let owner = if pairs.parents.is_some() { self.parents } else { row };
            self.parents += 1;
            let items = evaluator.nodes(&pairs.items, Focus::on(parent));
            let keyed = items.iter().zip(1..).map(|(&node, position)| {
                let focus = Focus { node, position, size: items.len() as u64 };
                (evaluator.eval(&pairs.key, focus).into_string(evaluator.view), focus)
            });
            if !items.is_empty() {
                self.add_list(pairs, evaluator, owner, keyed.collect())?;
            }
        }
        Ok(())
    }

    fn add_list<'t>(
        &mut self,
        pairs: &'t Pairs,
        evaluator: &Evaluator<'t>,
        owner: u32,
        items: Vec<(Cow<[u8]>, Focus)>,
    ) -> Parsed<()> {
        let value = |focus: Focus| evaluator.eval(&pairs.value, focus);
        if pairs.given.pivot {
            let group = self.groups.len();
            self.groups.add_text(owner, b"")?;
            return items
                .iter()
                .try_for_each(|(key, focus)| self.field(key)?.add(group, &value(*focus), evaluator.view));
        }
        // Readers refuse a map with a key twice, so its values make a list.
        let mut entries =
            IndexMap::<_, smallvec::SmallVec<[Focus; 1]>, foldhash::fast::RandomState>::default();
        items.into_iter().for_each(|(key, focus)| entries.entry(key).or_default().push(focus));
        for (key, items) in entries {
            let entry = self.groups.len();
            self.groups.add_text(owner, b"")?;
            self.field(b"key")?.add_text(entry, &key)?;
            let values = self.field(b"value")?;
            items.into_iter().try_for_each(|focus| values.add(entry, &value(focus), evaluator.view))?;
        }
        Ok(())
    }

    /// Takes a map's entries or a pivot's structs, and adds the texts that they were read from to `sources`.
    pub fn finish(&mut self, pairs: &Pairs, sources: &mut Vec<Source>) -> shred::Node {
        let fields = std::mem::take(&mut self.fields).into_iter();
        let children = fields
            .map(|(name, mut cells)| pairs.field(&String::from_utf8_lossy(&name), cells.finish(sources)))
            .collect();
        self.parents = 0;
        shred::Node { children, ..self.groups.finish(sources) }
    }
}
