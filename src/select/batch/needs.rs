//! Which expressions a batch can evaluate, and what they ask of the shredder.

use crate::shred::ANY_NAME;
use crate::xpath::code::{Code, Hop, Space, Test};
use crate::xpath::tree::Kind;
use crate::xpath::{Axis, Function};

#[derive(Default)]
pub struct Needs {
    /// The local names of the elements whose places must be noted.
    pub sought: Vec<Box<str>>,
    /// How many levels above the context node its parent and sibling steps may lead.
    pub height: usize,
    /// The local names that its ancestor steps ask for.
    ancestors: Vec<Box<str>>,
    /// For each column so far, the least depth of its nodes below the row.
    columns: Vec<isize>,
}

impl Needs {
    /// Whether a batch can evaluate `code` for the rows, and needs nothing above them.
    pub fn stays_within(&self, code: &Code) -> bool {
        let mut needs = Self { columns: self.columns.clone(), ..Self::default() };
        needs.beside_columns(code).is_some() && !needs.climbs()
    }

    /// Whether some step may lead above the context node.
    pub fn climbs(&self) -> bool {
        self.height > 0 || !self.ancestors.is_empty()
    }

    /// Whether no step can reach the root, whose local name is `root`, from a node with so many `ancestors`.
    pub fn stays_below(&self, root: &str, ancestors: usize) -> bool {
        match &self.ancestors[..] {
            [] => self.height < ancestors,
            named => self.height == 0 && named.iter().all(|name| **name != *root),
        }
    }

    /// Takes in the next column; `None` if a batch cannot evaluate it.
    pub fn column(&mut self, code: &Code) -> Option<()> {
        let depth = self.visit(code, 0)?;
        self.columns.push(depth);
        Some(())
    }

    /// Takes in an expression that is evaluated for the rows, but is no variable.
    pub fn beside_columns(&mut self, code: &Code) -> Option<()> {
        self.visit(code, 0).map(drop)
    }

    /// Takes in an expression that is evaluated for other nodes than the rows.
    pub fn other(&mut self, code: &Code) -> Option<()> {
        self.visit(code, 0).filter(|_| !code.reads_columns()).map(drop)
    }

    fn predicates(&mut self, all: &[Code], depth: isize) -> Option<()> {
        all.iter().try_for_each(|code| self.visit(code, depth).map(drop))
    }

    /// Gives the least depth of the nodes that `code` selects from one at `depth`.
    fn visit(&mut self, code: &Code, depth: isize) -> Option<isize> {
        let depths = code.operands().iter().map(|operand| self.visit(operand, depth));
        let mut depth = depths.collect::<Option<Vec<_>>>()?.into_iter().min().unwrap_or(depth);
        match code {
            Code::Root | Code::Memo(_) | Code::Lookup(_) | Code::Call(Function::Lang, _) => return None,
            Code::Call(Function::Name | Function::LocalName | Function::NamespaceUri, _) => self.seek(None),
            Code::Column(index, _) => depth = index.checked_sub(1).map_or(0, |index| self.columns[index]),
            Code::Filter(_, predicates) => self.predicates(predicates, depth)?,
            Code::Path(_, hops) => {
                for (at, hop) in hops.iter().enumerate() {
                    depth = self.hop(hop, hops.get(at + 1), depth)?;
                    self.predicates(&hop.predicates, depth)?;
                }
            }
            _ => {}
        }
        Some(depth)
    }

    fn hop(&mut self, hop: &Hop, next: Option<&Hop>, depth: isize) -> Option<isize> {
        use Axis::*;
        let Test { kind, local, space } = &hop.test;
        matches!(space, Space::Any | Space::Plain | Space::Uri(_) | Space::Spelt(_)).then_some(())?;
        // Only elements have children and attributes, so the `node()` of `//` may leave out the rest.
        let leads_down =
            hop.predicates.is_empty() && next.is_some_and(|next| matches!(next.axis, Child | Attribute));
        match (hop.axis, kind) {
            (Following | Preceding, _) => return None,
            (Ancestor | AncestorOrSelf, _) => {
                let name = local.as_deref().filter(|_| *kind == Some(Kind::Element))?;
                self.seek(Some(name));
                self.ancestors.push(name.into());
                // It may be the root's child, so any step up from it counts.
                return Some(depth.min(0));
            }
            (_, Some(Kind::Element)) => self.seek(local.as_deref()),
            (DescendantOrSelf, None) if leads_down => self.seek(None),
            (Attribute, Some(Kind::Attribute)) | (Child, Some(Kind::Text)) | (Parent | Itself, None) => {}
            _ => return None,
        }
        if matches!(hop.axis, Parent | FollowingSibling | PrecedingSibling) {
            self.height = self.height.max((1 - depth).max(0) as usize);
        }
        Some(
            depth + isize::from(matches!(hop.axis, Child | Attribute | Descendant))
                - isize::from(hop.axis == Parent),
        )
    }

    fn seek(&mut self, local: Option<&str>) {
        self.sought.push(local.unwrap_or(ANY_NAME).into());
    }
}
