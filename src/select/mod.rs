//! Records and columns that start tags alone cannot decide.
//!
//! The walker finds *units*, elements that hold whole records, and logs what it passes. The log is then
//! replayed: each unit is read into a small tree, and the expressions are evaluated there. What they need
//! from outside the units comes from a *survey*, an earlier pass that keeps just that.

mod batch;
mod cells;
mod columns;
mod harvest;
mod nearby;
mod pairs;
mod path;
mod plain;
mod plan;
mod probes;
mod records;
mod replay;
mod request;
mod rows;
mod selector;
mod siblings;
mod spine;
mod survey;
mod xpaths;

pub use batch::Batch;
pub use harvest::Harvest;
pub use nearby::Nearby;
pub use plan::{Means, Plans, Selection, Units};
pub use replay::Stretch;
pub use request::Request;
pub use selector::Selector;
pub use spine::{Event, Mark};
pub use survey::Surveyor;
pub use xpaths::{Ancestry, Xpaths};
