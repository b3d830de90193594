//! The results of the `rules` operator that are not yet sent.

use std::cell::RefCell;

use differential_dataflow::consolidation::consolidate_updates;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::context::Context;
use crate::error::Error;
use crate::join::{Binding, Bindings, Cancelled, Flow, MAX_WEIGHT, Sink};
use crate::mode::{ClauseFault, FactUpdate, Mode, Multiplicity, Update};
use crate::plan::{EdgeId, Emit};
use crate::program::{Folds, HeadKind};
use crate::row::Row;
use crate::symbols::Symbols;
use crate::time::{ITERATION, Time};
use crate::value::Value;

/// The number of buffered updates above which duplicates are first merged.
const CONSOLIDATION_THRESHOLD: usize = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupKey<R> {
    pub clause_id: u64,
    pub folds: Folds,
    /// The head, with the aggregated columns set to 0.
    pub fact: R,
}

/// The group and the head of one match of an aggregating clause.
pub type Grouped<R> = (GroupKey<R>, R);

#[derive(Default)]
pub struct Results<R, M: Mode> {
    pub conclusions: Vec<FactUpdate<R, M>>,
    pub groups: Vec<Update<Grouped<R>>>,
    /// The matches for other workers, by worker index and the edge at which they resume.
    pub forwarded: HashMap<(usize, EdgeId), Bindings>,
}

pub struct OutputBuffer<'a, R, M: Mode> {
    context: &'a Context<R, M>,
    symbols: &'a Symbols,
    counts: &'a RefCell<HashMap<Value, i64>>,
    now: Time,
    threshold: usize,
    forwarded_count: usize,
    pub results: Results<R, M>,
}

impl<'a, R: Row, M: Mode> OutputBuffer<'a, R, M> {
    pub fn new(
        context: &'a Context<R, M>,
        symbols: &'a Symbols,
        counts: &'a RefCell<HashMap<Value, i64>>,
        now: Time,
    ) -> Self {
        let (threshold, results) = (CONSOLIDATION_THRESHOLD, Results::default());
        Self { context, symbols, counts, now, threshold, forwarded_count: 0, results }
    }

    fn count_updates(&self) -> usize {
        self.results.conclusions.len() + self.results.groups.len()
    }

    pub fn len(&self) -> usize {
        self.count_updates() + self.forwarded_count
    }

    /// Merges duplicates. Cancels a join that would exhaust memory before its facts are counted.
    fn consolidate_results(&mut self) {
        consolidate_updates(&mut self.results.groups);
        M::consolidate_conclusions(&mut self.results.conclusions);
        self.threshold = CONSOLIDATION_THRESHOLD.max(2 * self.count_updates());
        let (conclusions, limit) = (&self.results.conclusions, self.context.options.max_facts);
        let added = conclusions.iter().filter(|&&(.., change)| M::get_multiplicity(change) >= 0);
        // The margin allows for facts that are given, or are retracted later in the round.
        if added.count().saturating_sub(CONSOLIDATION_THRESHOLD) as u64 / 2 > limit {
            self.context.cancellation.cancel_with_error(Error::FactLimit(limit));
        }
    }
}

impl<R: Row, M: Mode> Sink for OutputBuffer<'_, R, M> {
    fn emit_matches(&mut self, emit: &Emit, matches: &Bindings) -> Flow {
        let (head, clause_id, now) = (&emit.head, emit.clause_id, self.now);
        let uses_weights = M::HAS_RETRACTIONS || head.kind != HeadKind::Derive;
        if uses_weights && matches.iter().any(|row| row.weight.unsigned_abs() > MAX_WEIGHT) {
            let name = self.symbols.get_predicate_name(head.predicate);
            self.context.cancellation.cancel_with_error(Error::TooManyDerivations(name.into()));
            return Err(Cancelled);
        }
        let updates = matches.iter().map(|binding| {
            let fact = R::from_head(head, binding.values);
            let round = binding.round.max(emit.floor).max(now.round) + ITERATION;
            (fact, Time::new(now.epoch, round), binding.weight.wrapping_mul(emit.sign))
        });
        let Results { conclusions, groups, .. } = &mut self.results;
        match head.kind {
            HeadKind::Derive => conclusions.extend(updates.map(|(fact, time, weight)| {
                (fact, time, M::annotate_conclusion(clause_id, weight))
            })),
            HeadKind::Aggregate(folds) => groups.extend(updates.map(|(fact, time, weight)| {
                let mut key = GroupKey { clause_id, folds, fact };
                let aggregated = (1..).zip(folds).filter(|(_, fold)| fold.is_some());
                aggregated.for_each(|(cell, _)| key.fact.set(cell, 0));
                ((key, fact), time, Multiplicity(weight))
            })),
            HeadKind::Count => {
                let change: i64 = updates.map(|(.., weight)| weight).sum();
                *self.counts.borrow_mut().entry(head.predicate).or_default() += change;
            }
        }
        if self.count_updates() > self.threshold {
            self.consolidate_results();
        }
        self.context.cancellation.check_active()
    }

    fn report_fault(&mut self, emit: &Emit, fault: Value, weight: i64) -> Flow {
        let fault = ClauseFault { clause_id: emit.clause_id, fault };
        self.context.report_fault(fault, weight, self.symbols);
        self.context.cancellation.check_active()
    }

    fn forward_match(&mut self, worker_index: usize, edge: EdgeId, binding: Binding) {
        self.forwarded_count += 1;
        let entry = self.results.forwarded.entry((worker_index, edge));
        let table = entry.or_insert_with(|| Bindings::new(binding.values.len()));
        table.push(binding.values.iter().copied(), binding.round, binding.weight);
    }
}
