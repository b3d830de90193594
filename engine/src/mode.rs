//! The two evaluation modes, as types. The matcher and the dataflow are generic over [`Mode`].

use std::sync::{Mutex, PoisonError};

use differential_dataflow::ExchangeData;
use differential_dataflow::consolidation::consolidate_updates;
use differential_dataflow::difference::{Abelian, IsZero, Monoid, Semigroup};
use foldhash::HashMap;
use rgr_rules::Rule;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::row::{ColumnSet, Row, SCAN};
use crate::symbols::Symbols;
use crate::time::Time;
use crate::value::{Value, get_predicate_index};

/// Differential's update: a record, the time at which it changes, and an annotation.
pub type Update<D, A = Multiplicity> = (D, Time, A);

/// The update of a fact in the mode `M`.
pub type FactUpdate<R, M> = Update<R, <M as Mode>::Annotation>;

/// A fault in a match or a group of a clause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClauseFault {
    pub clause_id: u64,
    pub fault: Value,
}

pub trait Mode: Default + Send + Sync + 'static {
    /// The third field of a [`FactUpdate`].
    type Annotation: ExchangeData + Copy;

    /// Whether facts can be retracted, so that each match needs its round and its exact weight.
    const HAS_RETRACTIONS: bool;

    /// The annotation of a conclusion whose derivation count changes by `weight`.
    fn annotate_conclusion(clause_id: u64, weight: i64) -> Self::Annotation;

    fn get_multiplicity(annotation: Self::Annotation) -> i64;

    /// The columns by which the arrangement indexes the facts of `predicate`.
    fn get_indexed_columns(&self, predicate: Value, symbols: &Symbols) -> ColumnSet;

    /// The time up to which the arrangement may be compacted while `now` is evaluated. Only the
    /// order between `now` and all earlier times must be preserved.
    fn get_compaction_time(now: Time) -> Time;

    /// Merges the duplicates in `conclusions`.
    fn consolidate_conclusions<R: Row>(conclusions: &mut Vec<FactUpdate<R, Self>>);

    /// Records `weight` occurrences of `fault`. Returns the error if no retraction can cancel it.
    fn record_fault(&self, fault: ClauseFault, weight: i64, symbols: &Symbols) -> Option<Error>;
}

/// Evaluation over a fixed graph. Facts are only inserted, so an update has no multiplicity.
#[derive(Default)]
pub struct BatchMode {
    /// For each predicate, the columns by which some plan looks up its derived facts.
    pub indexed_columns: Vec<ColumnSet>,
    /// The rules that can have a fault, by index.
    pub fallible_rules: HashMap<u64, Rule>,
}

/// The index of the rule that derives a fact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RuleIndex(pub u64);

impl Mode for BatchMode {
    type Annotation = RuleIndex;
    const HAS_RETRACTIONS: bool = false;

    #[inline]
    fn annotate_conclusion(clause_id: u64, _: i64) -> RuleIndex {
        RuleIndex(clause_id)
    }

    #[inline]
    fn get_multiplicity(_: RuleIndex) -> i64 {
        1
    }

    #[inline]
    fn get_indexed_columns(&self, predicate: Value, _: &Symbols) -> ColumnSet {
        self.indexed_columns[get_predicate_index(predicate)]
    }

    fn get_compaction_time(now: Time) -> Time {
        Time::new(0, now.round.saturating_sub(1))
    }

    fn consolidate_conclusions<R: Row>(conclusions: &mut Vec<Update<R, RuleIndex>>) {
        conclusions.sort_unstable();
        conclusions.dedup_by_key(|(fact, ..)| *fact);
    }

    fn record_fault(&self, fault: ClauseFault, _: i64, symbols: &Symbols) -> Option<Error> {
        let rule = self.fallible_rules.get(&fault.clause_id)?;
        let cause = symbols.computed.get_fault_cause(fault.fault);
        Some(cause.into_error(Some(fault.clause_id as usize), rule))
    }
}

/// Evaluation in a session. Later rules and queries are unknown, so every column is indexed.
#[derive(Default)]
pub struct IncrementalMode {
    /// The net number of occurrences of each fault in the current transaction.
    fault_counts: Mutex<HashMap<ClauseFault, i64>>,
}

impl IncrementalMode {
    /// Clears the faults, and returns the first that no retraction has cancelled.
    pub fn take_fault(&self) -> Option<ClauseFault> {
        let mut counts = self.fault_counts.lock().unwrap_or_else(PoisonError::into_inner);
        let remaining = std::mem::take(&mut *counts).into_iter().filter(|&(_, count)| count > 0);
        remaining.map(|(fault, _)| fault).min()
    }
}

impl Mode for IncrementalMode {
    type Annotation = Multiplicity;
    const HAS_RETRACTIONS: bool = true;

    #[inline]
    fn annotate_conclusion(_: u64, weight: i64) -> Multiplicity {
        Multiplicity(weight)
    }

    #[inline]
    fn get_multiplicity(annotation: Multiplicity) -> i64 {
        annotation.0
    }

    #[inline]
    fn get_indexed_columns(&self, predicate: Value, symbols: &Symbols) -> ColumnSet {
        SCAN | ((1 << symbols.get_arity(predicate)) - 1)
    }

    fn get_compaction_time(now: Time) -> Time {
        Time::new(now.epoch.saturating_sub(1), 0)
    }

    fn consolidate_conclusions<R: Row>(conclusions: &mut Vec<Update<R>>) {
        consolidate_updates(conclusions);
    }

    fn record_fault(&self, fault: ClauseFault, weight: i64, _: &Symbols) -> Option<Error> {
        let mut counts = self.fault_counts.lock().unwrap_or_else(PoisonError::into_inner);
        let count = counts.entry(fault).or_default();
        *count = count.wrapping_add(weight);
        None
    }
}

/// The change in a record's count; negative for a retraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Multiplicity(pub i64);

impl IsZero for Multiplicity {
    #[inline]
    fn is_zero(&self) -> bool {
        self.0 == 0
    }
}

impl Semigroup for Multiplicity {
    #[inline]
    fn plus_equals(&mut self, other: &Self) {
        self.0.plus_equals(&other.0);
    }
}

impl Monoid for Multiplicity {
    #[inline]
    fn zero() -> Self {
        Self(0)
    }
}

impl Abelian for Multiplicity {
    #[inline]
    fn negate(&mut self) {
        self.0.negate();
    }
}
