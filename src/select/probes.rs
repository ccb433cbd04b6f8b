//! What a column that looks outside its record reads of the record itself, such as the key of a look-up.
//!
//! Siblings that agree on those values share the column's, so it is evaluated only for the first of them.

use super::batch::Needs;
use crate::xpath::code::Code;
use crate::xpath::{Axis, Function, Type};

/// Gathers the probes of one column after another.
#[derive(Default)]
pub struct Probes {
    pub all: Vec<Code>,
    /// For each column so far, whether it looks outside the record.
    outside: Vec<bool>,
    /// Those of the columns that do not.
    pub needs: Needs,
}

/// Whether `code` depends on its context node or position.
fn reads_focus(code: &Code) -> bool {
    matches!(code, Code::Context | Code::Call(Function::Position | Function::Last, _))
        || code.operands().iter().any(reads_focus)
}

impl Probes {
    /// Takes in the next column, and says whether it stays within the record.
    /// `None` if it does not, and reads more of the record than some values.
    pub fn column(&mut self, code: &Code) -> Option<bool> {
        let is_inside = self.is_inside(code);
        if !is_inside {
            self.visit(code, true, false)?;
        }
        self.outside.push(!is_inside);
        self.needs.column(if is_inside { code } else { &Code::Context })?;
        Some(is_inside)
    }

    fn is_inside(&self, code: &Code) -> bool {
        !code.contains(&|part| self.is_outside_column(part)) && self.needs.stays_within(code)
    }

    fn is_outside_column(&self, code: &Code) -> bool {
        matches!(code, Code::Column(index @ 1.., _) if self.outside[index - 1])
    }

    /// `at_row` says that the context node is the record, and `by_value` that nodes count only for their text.
    fn visit(&mut self, code: &Code, at_row: bool, by_value: bool) -> Option<()> {
        let is_the_rows = if reads_focus(code) { at_row } else { code.reads_columns() };
        if is_the_rows && (by_value || code.result() != Type::Nodes) && self.is_inside(code) {
            self.all.push(code.clone());
            return self.needs.beside_columns(code);
        }
        let (operands, by_value) = match code {
            Code::Context => return (!at_row).then_some(()),
            Code::Column(..) => return self.is_outside_column(code).then_some(()),
            Code::Path(from, hops)
                if **from == Code::Context && matches!(hops[0].axis, Axis::Parent | Axis::Ancestor) =>
            {
                (&[][..], false)
            }
            Code::Union(_) | Code::Path(..) | Code::Filter(..) => (code.operands(), false),
            Code::Call(function, all) => (&all[..], !function.takes_nodes() && *function != Function::Lang),
            _ => (code.operands(), true),
        };
        operands.iter().try_for_each(|operand| self.visit(operand, at_row, by_value))?;
        match code {
            Code::Path(_, hops) => hops.iter().try_for_each(|hop| self.predicates(&hop.predicates)),
            Code::Filter(_, predicates) => self.predicates(predicates),
            _ => Some(()),
        }
    }

    fn predicates(&mut self, all: &[Code]) -> Option<()> {
        all.iter().try_for_each(|predicate| self.visit(predicate, false, true))
    }
}
