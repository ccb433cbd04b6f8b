//! XPath 1.0: its syntax, and its evaluation over small trees.

mod ast;
mod axes;
mod bind;
mod build;
pub mod code;
mod eval;
mod functions;
mod lex;
mod lookup;
mod memory;
mod optimise;
mod parse;
pub mod reach;
mod states;
pub mod tree;
pub mod value;

pub use ast::{Axis, Comparison, Expr, Function, NameTest, NodeTest, Path, Prefix, Start, Step, Type};
pub use bind::Binder;
pub use build::{Builder, Site, element_end};
pub use eval::{Evaluator, Focus};
pub use functions::apply;
pub use memory::{Memory, Outer};
pub use parse::parse;
