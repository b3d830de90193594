//! The plans of a batch evaluation.

use super::input::BatchInput;
use crate::error::Error;
use crate::plan::{Emit, Plan, Planner, Route, Schedule, Start, View};
use crate::program::{BodyAtom, Clause, assign_levels};
use crate::time::{Time, get_first_round};
use crate::value::get_predicate_index;

pub struct BatchPlan {
    pub plan: Plan,
    pub schedule: Schedule,
    /// Whether each predicate is the head of some rule.
    pub has_rules: Vec<bool>,
}

/// Plans all rules of `input`. `sizes` has the number of given facts of each predicate.
pub fn plan_rules(input: &BatchInput, sizes: &[u64]) -> Result<BatchPlan, Error> {
    let indices = Vec::from_iter((0..input.rules.len()).filter(|&index| !input.is_fact(index)));
    let clauses: Vec<_> = indices.iter().map(|&index| &input.clauses[index]).collect();
    let levels = assign_levels(&clauses, &input.symbols).map_err(|(index, kind)| {
        kind.into_error(Some(indices[index]), &input.rules[indices[index]])
    })?;
    let mut has_rules = vec![false; sizes.len()];
    clauses.iter().for_each(|clause| has_rules[get_predicate_index(clause.head.predicate)] = true);
    let max_size = sizes.iter().copied().max().unwrap_or(0);
    let predicates = PredicateStatistics { sizes, max_size, has_rules: &has_rules };
    let (mut plan, mut schedule) = (Plan::with_capacity_for(&clauses), Schedule::default());
    for ((&index, clause), level) in indices.iter().zip(clauses).zip(levels) {
        let start = Time::new(0, get_first_round(level));
        let needs_delta = |atom| predicates.is_derived(atom) && !clause.is_nonmonotone_in(atom);
        let deltas = (0..clause.body.len()).filter(|&index| needs_delta(&clause.body[index]));
        for changed in deltas.map(Some).chain([None]) {
            let emit = Emit::new(index as u64, clause, start.round, changed.map(|_| start));
            for route in predicates.plan_clause(clause, level, changed) {
                schedule.insert(&mut plan, route, start, emit.clone());
            }
        }
    }
    plan.sort_edges();
    Ok(BatchPlan { plan, schedule, has_rules })
}

struct PredicateStatistics<'a> {
    sizes: &'a [u64],
    max_size: u64,
    has_rules: &'a [bool],
}

impl PredicateStatistics<'_> {
    fn is_derived(&self, atom: &BodyAtom) -> bool {
        !atom.given && self.has_rules[get_predicate_index(atom.predicate)]
    }

    /// The routes for a change to the atom at index `changed`, or for a full evaluation if `None`.
    fn plan_clause(&self, clause: &Clause, level: usize, changed: Option<usize>) -> Vec<Route> {
        // The full evaluation at level 0 precedes all derived facts.
        let is_sharded =
            |atom: &BodyAtom| self.is_derived(atom) && (changed.is_some() || level > 0);
        let mut given = clause.body.iter().filter(|atom| !atom.negated && !is_sharded(atom));
        if given.any(|atom| self.sizes[get_predicate_index(atom.predicate)] == 0) {
            return Vec::new();
        }
        let reads_derived = clause.body.iter().any(is_sharded);
        let estimate_size = &|predicate| {
            let index = get_predicate_index(predicate);
            let is_unknown = reads_derived && self.has_rules[index];
            self.sizes[index] + if is_unknown { self.max_size } else { 0 }
        };
        let get_view = &|index: usize| {
            let sharded = is_sharded(&clause.body[index]);
            let earlier = sharded && changed.is_some_and(|changed| index > changed);
            View { sharded, given: false, earlier }
        };
        let (outputs, counting) = (&clause.head.terms, clause.is_aggregate());
        let start = changed.map_or(Start::Entities { anchored: false }, Start::Change);
        Planner { clause, outputs, counting, estimate_size, get_view }.plan_routes(start)
    }
}
