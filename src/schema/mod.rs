//! From what was seen or declared to the columns that are written.

mod build;
mod change;
mod conform;
pub mod declared;
mod kinds;
mod names;
mod observed;
mod pinned;
mod plan;
mod rules;

pub use build::with_markup;
pub use change::Change;
pub use conform::conform;
pub use names::{Taken, below};
pub use observed::{Observed, Seen};
pub use plan::{Field, Plan};
pub use rules::{ALL, Effect, Filler, Place, Rule, Rules, snake_case};
