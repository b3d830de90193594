//! Incremental evaluation under insertion and retraction of facts and rules.

mod backend;
mod changes;
mod edits;
mod expand;
mod fact_edit;
mod literals;
mod proof;
mod proof_search;
mod query;
mod rule_set;
mod state;
mod transaction;
mod worker;

pub use changes::{Change, Changes, Status};
pub use fact_edit::FactEdit;
pub use proof::{Proof, ProofStep};
pub use state::Session;
pub use transaction::Transaction;
