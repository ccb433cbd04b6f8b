//! Names as they are written, under one parent and in one namespace scope, with the paths that they stand for.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::ANY_NAME;
use super::kinds::{Kind, KindLog};
use super::paths::{Paths, ROOT};
use crate::xml::dtd::Dtd;
use crate::xml::name::{Name, XML_NAMESPACE, XMLNS_NAMESPACE};
use crate::xml::scope::Scope;

#[derive(Clone, Default)]
pub struct Spelling {
    pub qualified: Arc<str>,
    pub local: Arc<str>,
    pub namespace: Arc<str>,
    /// What is in force inside the element.
    pub scope: Scope,
    pub parent: u32,
    /// How many it has within its record.
    pub ancestors: usize,
    pub path: u32,
    /// The spelling before it that has the same path.
    pub earlier: Option<u32>,
    /// Its start tags need the general parser, for a namespace or a DTD's rule.
    pub general: bool,
    /// If its last start tag began with all its namespace declarations: the tag up to their end, and the
    /// spelling in their scope.
    pub declaring: Option<(Box<[u8]>, u32)>,
    /// Its occurrences are noted.
    pub sought: bool,
    /// For a record: the number of its kind.
    kind: u32,
    role: Role,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Role {
    /// It stands for whatever is around a record.
    #[default]
    Outside,
    Element,
    Attribute,
}

pub struct Spellings {
    pub all: Vec<Spelling>,
    /// By [`Spelling::key`].
    index: HashTable<u32>,
    hasher: RandomState,
    /// The twins of spellings that declare namespaces; and, under zero, what stands around records.
    rescoped: HashMap<(u32, Scope), u32>,
    dtd: Arc<Dtd>,
    /// The local names of the elements whose occurrences are noted.
    pub sought: Vec<Box<str>>,
    pub kinds: KindLog,
}

impl Spelling {
    fn new(role: Role, name: Name, scope: &Scope, parent: u32, path: u32) -> Self {
        let (qualified, local, namespace) = (name.qualified.into(), name.local.into(), name.namespace.into());
        Self { qualified, local, namespace, scope: scope.clone(), parent, path, role, ..Self::default() }
    }

    fn key(&self) -> (u32, bool, &[u8]) {
        (self.parent, self.role == Role::Attribute, self.qualified.as_bytes())
    }
}

impl Spellings {
    pub fn new() -> Self {
        Self {
            all: vec![Spelling::default()],
            index: HashTable::new(),
            hasher: RandomState::default(),
            rescoped: HashMap::default(),
            dtd: Arc::default(),
            sought: Vec::new(),
            kinds: KindLog::default(),
        }
    }

    /// Sends the elements that `dtd` has rules for through the general parser. True if that is news for some.
    pub fn heed(&mut self, dtd: &Arc<Dtd>) -> bool {
        let mut news = false;
        if !Arc::ptr_eq(&self.dtd, dtd) && !dtd.attributes.is_empty() {
            for spelling in self.all.iter_mut().filter(|spelling| spelling.role == Role::Element) {
                if dtd.attributes.contains_key(&*spelling.qualified) {
                    (news, spelling.general, spelling.declaring) = (true, true, None);
                }
            }
            self.dtd = dtd.clone();
        }
        news
    }

    #[inline]
    pub fn find(&self, parent: u32, attribute: bool, qualified: &[u8]) -> Option<u32> {
        let key = (parent, attribute, qualified);
        self.index.find(self.hasher.hash_one(key), |&id| self.all[id as usize].key() == key).copied()
    }

    fn push(&mut self, spelling: Spelling) -> u32 {
        self.all.push(spelling);
        self.all.len() as u32 - 1
    }

    fn push_for(&mut self, paths: &mut Paths, spelling: Spelling) -> u32 {
        let earlier = paths.all[spelling.path as usize].last_spelling.replace(self.all.len() as u32);
        self.push(Spelling { earlier, ..spelling })
    }

    fn indexed(&mut self, id: u32) -> u32 {
        let hash = |&id: &u32| self.hasher.hash_one(self.all[id as usize].key());
        self.index.insert_unique(hash(&id), id, hash);
        id
    }

    /// The parent of the records that stand in `scope`.
    pub fn outside(&mut self, scope: &Scope) -> u32 {
        if let Some(&id) = self.rescoped.get(&(0, scope.clone())) {
            return id;
        }
        let id = self.push(Spelling { scope: scope.clone(), ..Spelling::default() });
        self.rescoped.insert((0, scope.clone()), id);
        id
    }

    /// The element `qualified`, if it declares no namespace.
    pub fn element(&mut self, parent: u32, qualified: &str, paths: &mut Paths) -> u32 {
        self.find(parent, false, qualified.as_bytes()).unwrap_or_else(|| {
            let scope = self.all[parent as usize].scope.clone();
            let id = self.add_element(parent, qualified, scope, paths);
            self.indexed(id)
        })
    }

    /// The element spelled `id`, where its start tag puts `scope` in force.
    pub fn in_scope(&mut self, id: u32, scope: &Scope, paths: &mut Paths) -> u32 {
        let spelling = &self.all[id as usize];
        if spelling.scope == *scope {
            return id;
        }
        if let Some(&twin) = self.rescoped.get(&(id, scope.clone())) {
            return twin;
        }
        let (parent, qualified) = (spelling.parent, spelling.qualified.clone());
        let twin = self.add_element(parent, &qualified, scope.clone(), paths);
        self.rescoped.insert((id, scope.clone()), twin);
        twin
    }

    fn add_element(&mut self, parent: u32, qualified: &str, scope: Scope, paths: &mut Paths) -> u32 {
        let (name, above) = (scope.element(qualified), &self.all[parent as usize]);
        let (path, ancestors) = match above.role {
            Role::Outside => (ROOT, 0),
            _ => (paths.child(above.path, name.element_key(&above.namespace), false), above.ancestors + 1),
        };
        let general = !scope.resolves(qualified)
            || name.prefix == "xmlns"
            || self.dtd.attributes.contains_key(qualified);
        let sought = self.sought.iter().any(|sought| [name.local, ANY_NAME].contains(&&**sought));
        let kind = if path == ROOT { self.kinds.number(Kind::of_element(name, &scope)) } else { 0 };
        self.push_for(
            paths,
            Spelling {
                kind,
                general,
                ancestors,
                sought,
                ..Spelling::new(Role::Element, name, &scope, parent, path)
            },
        )
    }

    /// The attribute `qualified` of the element `parent`, which [`Self::find`] does not know.
    pub fn add_attribute(&mut self, parent: u32, qualified: &str, paths: &mut Paths) -> u32 {
        let scope = self.all[parent as usize].scope.clone();
        let name = scope.attribute(qualified);
        let mut key = name.attribute_key();
        if name.namespace == XMLNS_NAMESPACE {
            key.local = qualified.replace(':', "_").into();
        }
        let discarded = key.is_nil() || (name.namespace, name.local) == (XML_NAMESPACE, "space");
        let path = paths.child(self.all[parent as usize].path, key, discarded);
        let id = self.push_for(paths, Spelling::new(Role::Attribute, name, &scope, parent, path));
        self.indexed(id)
    }

    /// The kind of the record that the element `id` is, or is in.
    pub fn kind_around(&self, mut id: u32) -> u32 {
        while self.all[id as usize].ancestors > 0 {
            id = self.all[id as usize].parent;
        }
        self.all[id as usize].kind
    }

    /// The prefix that `id` is written with, or else one that is bound to its namespace.
    pub fn prefix(&self, id: u32) -> Option<Arc<str>> {
        let Spelling { qualified, namespace, scope, .. } = &self.all[id as usize];
        let bound = || scope.bindings().find(|(prefix, uri)| !prefix.is_empty() && *uri == &**namespace);
        qualified.split_once(':').or_else(bound).map(|(prefix, _)| prefix.into())
    }
}
