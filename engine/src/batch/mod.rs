//! Batch evaluation over an immutable graph.

mod derived;
mod evaluation;
mod fact_set;
mod input;
mod literals;
mod measure;
mod plans;
mod sizes;
mod witness;

pub use derived::{Derived, DerivedFact, derive};
pub use measure::measure;
pub use sizes::{PredicateSize, count};
pub use witness::witness;
