//! The errors of a reasoner.

/// An error of a [`Reasoner`](crate::Reasoner).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReasonerError {
    /// The transaction was rejected, and nothing has changed.
    #[error(transparent)]
    Datalog(#[from] rgr_engine::Error),
    /// A graph file could not be read.
    #[error(transparent)]
    Read(#[from] rgr_formats::ReadError),
    /// The model could not be run.
    #[cfg(feature = "neural")]
    #[error(transparent)]
    Model(#[from] rgr_bridge::Error),
    /// The model has a type predicate, of which the reasoner holds given facts as a relation.
    #[cfg(feature = "neural")]
    #[error(
        "the model reads `{predicate}` as rdf:type, but the reasoner holds it as a relation; pass the model to ReasonerBuilder::with_model"
    )]
    TypePredicateMismatch {
        /// The type predicate.
        predicate: String,
    },
    /// The store could not be opened or written. It holds every transaction that succeeded.
    #[cfg(feature = "store")]
    #[error(transparent)]
    Store(#[from] super::store::StoreError),
    /// The model or the store failed in the middle of an earlier transaction.
    #[error("the reasoner is poisoned: the transaction for epoch {epoch} failed; open it again")]
    Poisoned {
        /// The epoch that the failed transaction would have had.
        epoch: u64,
    },
}
