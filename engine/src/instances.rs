//! Goal-directed evaluation: the matches of a rule's body for a given head.

use std::collections::BTreeMap;

use crate::join::{Bindings, Flow, Indexes, Matcher, Sink};
use crate::mode::IncrementalMode;
use crate::plan::{Emit, NodeId, Plan, Planner, Root, Start, View};
use crate::program::{Clause, HeadKind, Operand, to_mask};
use crate::row::Row;
use crate::symbols::Symbols;
use crate::time::Round;
use crate::value::Value;

/// A match of a whole body.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The value of each variable. The value of a `_` under `not` is unspecified.
    pub values: Vec<Value>,
    /// The first round in which all its facts hold.
    pub round: Round,
}

/// A plan that evaluates a clause from the values of its head.
pub struct BackwardPlan {
    pub plan: Plan,
    root: NodeId,
    /// The columns of the head that are inputs: all except the aggregated ones.
    columns: Vec<usize>,
}

impl BackwardPlan {
    pub fn new(clause: &Clause, estimate_size: &dyn Fn(Value) -> u64) -> Self {
        let is_input = |&column: &usize| match clause.head.kind {
            HeadKind::Aggregate(folds) => folds[column].is_none(),
            _ => true,
        };
        let columns: Vec<usize> = (0..clause.head.terms.len()).filter(is_input).collect();
        let terms: Vec<Operand> = columns.iter().map(|&column| clause.head.terms[column]).collect();
        let bound = clause.get_positive_variables();
        let to_output = |variable| match clause.wildcards & !bound & to_mask(variable) {
            0 => Operand::Variable(variable),
            _ => Operand::Constant(0),
        };
        let outputs = &Vec::from_iter((0..clause.variable_count).map(to_output));
        let get_view = &|index: usize| View::from_atom(&clause.body[index], false);
        let planner = Planner { clause, outputs, counting: true, estimate_size, get_view };
        let mut plan = Plan::default();
        for route in planner.plan_routes(Start::Values(&terms)) {
            plan.insert(route, 0, Emit::new(0, clause, 0, None));
        }
        plan.sort_edges();
        Self { root: plan.find_root(Root::Unit, 0).unwrap_or(0), plan, columns }
    }

    /// The instances whose head has `arguments`, sorted by their values.
    pub fn find_instances<R: Row>(
        &self,
        arguments: &[Value],
        symbols: &Symbols,
        indexes: Indexes<R>,
    ) -> Vec<Instance> {
        let start: Vec<Value> = self.columns.iter().map(|&column| arguments[column]).collect();
        let mut matcher = Matcher::<R, IncrementalMode>::new(&self.plan, symbols, indexes);
        let mut histories = Histories::default();
        // `Histories` never cancels.
        let _ = matcher.run_node(self.root, &Bindings::from_values(&start), &mut histories);
        let holding = histories.0.into_iter().filter_map(|(values, history)| {
            let round = *history.iter().rfind(|&(_, &change)| change != 0)?.0;
            (history.values().sum::<i64>() > 0).then_some(Instance { values, round })
        });
        holding.collect()
    }
}

/// The weight change of each match by round. An index may hold updates that sum to zero.
#[derive(Default)]
struct Histories(BTreeMap<Vec<Value>, BTreeMap<Round, i64>>);

impl Sink for Histories {
    fn emit_matches(&mut self, emit: &Emit, matches: &Bindings) -> Flow {
        for binding in matches.iter() {
            let values =
                emit.head.terms.iter().map(|term| term.get_value(binding.values)).collect();
            *self.0.entry(values).or_default().entry(binding.round).or_default() += binding.weight;
        }
        Ok(())
    }
}
