//! Incremental Datalog on differential-dataflow, with rules given at run time.
//!
//! Batch evaluation reads a fixed graph: [`derive()`] returns the closure or one application of the
//! rules, [`count`] the predicate sizes, [`measure`] the rules' confidences, and [`witness`] the
//! premises of one conclusion. A [`Session`] maintains the closure and the confidences
//! incrementally under insertion and retraction of facts and rules, and answers queries with
//! [`Proof`]s.

mod batch;
mod computed;
mod counted_interner;
mod dataflow;
mod dependency_internals;
mod error;
mod instances;
mod join;
mod measures;
mod mode;
mod options;
mod plan;
mod program;
mod row;
mod session;
mod symbols;
mod time;
mod tuple;
mod value;

pub use batch::{Derived, DerivedFact, PredicateSize, count, derive, measure, witness};
pub use error::{ClusterError, Error, RuleErrorKind};
pub use measures::Measures;
pub use options::{Cluster, Options};
pub use session::{Change, Changes, FactEdit, Proof, ProofStep, Session, Status, Transaction};
pub use tuple::Tuple;
