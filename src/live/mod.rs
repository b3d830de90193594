//! The live reasoner: derived facts, predictions and soundness, maintained incrementally.

mod axioms;
mod builder;
mod error;
mod mapping;
#[cfg(feature = "store")]
mod open;
#[cfg(feature = "neural")]
mod predictions;
mod reasoner;
#[cfg(feature = "store")]
mod store;

pub use builder::ReasonerBuilder;
pub use error::ReasonerError;
pub use reasoner::{Reasoner, Update};
#[cfg(feature = "store")]
pub use store::{StoreContents, StoreError, StoreErrorKind, StoredFact};
