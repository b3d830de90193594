//! Evaluation of plans against indexes, one table of partial matches at a time.

mod bindings;
mod given;
mod lookup;
mod matcher;
mod search;
mod sink;

pub use bindings::{Binding, Bindings, MAX_WEIGHT};
pub use given::GivenIndex;
pub use lookup::Indexes;
pub use matcher::Matcher;
pub use sink::{Cancelled, Flow, Sink};
