//! A Datalog session, an optional model and an optional store under one transaction interface.

#[cfg(feature = "neural")]
use rgr_bridge::{LiveModel, PredictionChanges};
use rgr_engine::{Changes, Measures, Options, Session, Transaction};
use rgr_graph::{Graph, GraphBuilder, PredicateMapping, as_triple};
use rgr_rules::{Atom, Rule};

use super::axioms::AxiomTracker;
use super::error::ReasonerError;
use super::mapping::map_transaction;
#[cfg(feature = "store")]
use super::store::Store;

/// What a transaction changed.
#[non_exhaustive]
pub struct Update {
    /// The number of committed transactions, including this one.
    pub epoch: u64,
    /// The given and the derived facts that were added or removed.
    pub changes: Changes,
    /// The model's predictions that were added or retracted; empty without a model.
    #[cfg(feature = "neural")]
    pub predictions: PredictionChanges,
}

/// Facts, rules and optionally a model, with all that follows from them.
///
/// The model sees the given and the derived facts, and its predictions feed no rule. A reasoner
/// prints nothing, and its threads end when it is dropped. It is `Send` and `Sync`, and only
/// changing it needs `&mut`, so readers behind an `RwLock` see whole transactions.
pub struct Reasoner {
    pub(super) session: Session,
    #[cfg(feature = "neural")]
    pub(super) threads: usize,
    pub(super) epoch: u64,
    /// Applies to every transaction. It includes the mapping of the model.
    pub(super) mapping: PredicateMapping,
    axioms: Option<AxiomTracker>,
    pub(super) is_poisoned: bool,
    #[cfg(feature = "neural")]
    pub(super) model: Option<LiveModel>,
    #[cfg(feature = "store")]
    pub(super) store: Option<Store>,
}

impl Reasoner {
    /// Creates a reasoner at epoch 0 with the contents of `initial`, which must obey `mapping`.
    pub(super) fn from_transaction(
        initial: &Transaction,
        mapping: PredicateMapping,
        reads_axioms: bool,
        options: &Options,
    ) -> Result<Self, ReasonerError> {
        let mut reasoner = Self {
            session: Session::new(options)?,
            #[cfg(feature = "neural")]
            threads: options.threads,
            epoch: 0,
            mapping,
            axioms: reads_axioms.then(AxiomTracker::default),
            is_poisoned: false,
            #[cfg(feature = "neural")]
            model: None,
            #[cfg(feature = "store")]
            store: None,
        };
        reasoner.commit_to_session(initial)?;
        Ok(reasoner)
    }

    fn commit_to_session(&mut self, transaction: &Transaction) -> Result<Changes, ReasonerError> {
        let Some(axioms) = &mut self.axioms else { return Ok(self.session.commit(transaction)?) };
        let mut extended = transaction.clone();
        let edits = axioms.extend_transaction(&mut extended);
        let changes = self.session.commit(&extended)?;
        axioms.apply_edits(edits);
        Ok(changes)
    }

    pub(super) fn check_not_poisoned(&self) -> Result<(), ReasonerError> {
        if self.is_poisoned {
            Err(ReasonerError::Poisoned { epoch: self.epoch + 1 })
        } else {
            Ok(())
        }
    }

    /// Applies a transaction atomically, under the reasoner's type predicates and exclusions. With
    /// a store, it is on disk when this returns.
    pub fn commit(&mut self, transaction: &Transaction) -> Result<Update, ReasonerError> {
        self.check_not_poisoned()?;
        let transaction = map_transaction(transaction, &self.mapping);
        let changes = self.commit_to_session(&transaction)?;
        self.is_poisoned = true;
        #[cfg(feature = "neural")]
        let predictions = self.update_predictions(&changes)?;
        #[cfg(feature = "store")]
        if let Some(store) = &mut self.store {
            store.write_transaction(self.epoch + 1, &transaction, &changes)?;
        }
        self.is_poisoned = false;
        self.epoch += 1;
        Ok(Update {
            epoch: self.epoch,
            changes,
            #[cfg(feature = "neural")]
            predictions,
        })
    }

    /// The number of committed transactions, including those of a store's earlier runs.
    pub fn get_epoch(&self) -> u64 {
        self.epoch
    }

    /// The given and derived facts that match an atom such as `ancestor(ann, X)`, in order.
    pub fn query(&self, pattern: &Atom) -> Vec<Atom> {
        self.session.query(pattern)
    }

    /// Each rule with its current support and confidence. It needs [`Options::measure`].
    pub fn confidences(&self) -> impl Iterator<Item = (&Rule, Measures)> {
        self.session.measures()
    }

    /// The Datalog session, with its rules, counts and proofs.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// The given and the derived facts of one or two arguments: what a model sees or trains on.
    pub fn graph(&self) -> Graph {
        let mut builder = GraphBuilder::default();
        self.session.for_each_fact(|fact, _| match fact.to_triple().as_ref().map(as_triple) {
            Some(triple) if fact.has_literal_object() => builder.add_literal(triple),
            Some(triple) => builder.add_triple(triple),
            None => {}
        });
        builder.build()
    }
}
