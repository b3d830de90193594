//! Persistent storage of the given facts, the rules and the model.
//!
//! Derived facts and predictions are materialised again on opening. Each fact records its origin,
//! so that the inputs of a later run can be merged without reverting a transaction.

mod commit_marker;
mod contents;
mod database;
mod error;
mod fact;
mod merge;
#[cfg(feature = "neural")]
mod model_file;
mod settings;
mod state;
mod version1;
mod writer;

pub use contents::{StoreContents, StoredFact};
pub use error::{StoreError, StoreErrorKind};
pub(super) use writer::Store;
