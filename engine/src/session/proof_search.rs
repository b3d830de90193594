//! Backward search of the index for a derivation of minimum height.
//!
//! The round in which a fact first holds is the height of its shortest derivation, so the search
//! follows the match with the earliest round. That does not hold downstream of a rule that is
//! delayed by stratification; there, all matches are followed and their heights compared.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use rgr_rules::{Atom, Term};

use super::edits::find_fact;
use super::proof::{Proof, ProofStep};
use super::rule_set::RuleEntry;
use super::state::Session;
use crate::instances::{BackwardPlan, Instance};
use crate::program::{Head, HeadKind, Operand};
use crate::symbols::Symbols;
use crate::tuple::Tuple;
use crate::value::Value;

/// One derivation step. Only an aggregate has more than one instance.
struct Inference<'a> {
    entry: &'a RuleEntry,
    instances: Vec<Instance>,
    conclusion: usize,
    premises: Vec<usize>,
}

/// The facts on which a goal may depend, and the inferences between them.
#[derive(Default)]
struct DerivationGraph<'a> {
    facts: Vec<Vec<Value>>,
    indices: HashMap<Vec<Value>, usize>,
    given: Vec<usize>,
    inferences: Vec<Inference<'a>>,
}

impl Session {
    /// The shortest derivation of a fact, or `None` if it does not hold.
    pub fn why(&self, predicate: &str, arguments: &[&str]) -> Option<Proof> {
        let symbols = &self.program.read().symbols;
        let goal = find_fact(symbols, self.storage, predicate, arguments)?;
        self.backend.find_round(&goal)?;
        self.build_derivation_graph(goal, symbols).build_proof(symbols)
    }

    /// The predicates whose rounds do not determine heights.
    fn find_delayed_predicates(&self) -> HashSet<Value> {
        let delayed = self.rules.iter_entries().filter(|entry| self.rules.is_delayed(entry));
        let mut stack: Vec<Value> = delayed.map(|entry| entry.source.head.predicate).collect();
        let mut consequences = HashMap::<Value, Vec<Value>>::default();
        for entry in self.rules.iter_entries().filter(|_| !stack.is_empty()) {
            let head = entry.source.head.predicate;
            for atom in &entry.source.body {
                consequences.entry(atom.predicate).or_default().push(head);
            }
        }
        let mut delayed = HashSet::default();
        while let Some(predicate) = stack.pop() {
            delayed.insert(predicate);
            stack.extend(consequences.remove(&predicate).into_iter().flatten());
        }
        delayed
    }

    fn build_derivation_graph(&self, goal: Vec<Value>, symbols: &Symbols) -> DerivationGraph<'_> {
        let delayed = self.find_delayed_predicates();
        let mut rules = HashMap::<Value, Vec<(&RuleEntry, Option<BackwardPlan>)>>::default();
        for entry in self.rules.iter_entries() {
            rules.entry(entry.source.head.predicate).or_default().push((entry, None));
        }
        let mut graph = DerivationGraph::default();
        graph.intern_fact(goal);
        for conclusion in 0.. {
            let Some(fact) = graph.facts.get(conclusion).cloned() else { break };
            if self.backend.find_round(&fact) == Some(0) {
                graph.given.push(conclusion);
                continue;
            }
            let mut candidates = Vec::new();
            for (entry, backward) in rules.get_mut(&fact[0]).into_iter().flatten() {
                let backward = backward.get_or_insert_with(|| {
                    BackwardPlan::new(&entry.clauses[0], &|p| self.get_count(p))
                });
                let instances = self.backend.find_instances(backward, &fact[1..], symbols);
                if !entry.source.is_aggregate() {
                    candidates
                        .extend(instances.into_iter().map(|instance| (*entry, vec![instance])));
                } else if is_aggregate_of(&fact[1..], &entry.source.head, &instances, symbols) {
                    candidates.push((*entry, instances));
                }
            }
            if !delayed.contains(&fact[0]) {
                let round = |candidate: &(_, Vec<Instance>)| {
                    candidate.1.iter().map(|instance| instance.round).max()
                };
                candidates = Vec::from_iter(candidates.into_iter().min_by_key(round));
            }
            for (entry, instances) in candidates {
                let positive = || entry.source.iter_positive();
                let facts =
                    instances.iter().flat_map(|i| positive().map(|atom| atom.to_fact(&i.values)));
                let mut premises: Vec<usize> = facts.map(|fact| graph.intern_fact(fact)).collect();
                if entry.source.is_aggregate() {
                    premises.sort_unstable();
                    premises.dedup();
                }
                graph.inferences.push(Inference { entry, instances, conclusion, premises });
            }
        }
        graph
    }
}

/// Whether aggregating the group `instances` under `head` yields `arguments`.
fn is_aggregate_of(
    arguments: &[Value],
    head: &Head,
    instances: &[Instance],
    symbols: &Symbols,
) -> bool {
    let HeadKind::Aggregate(folds) = head.kind else { return false };
    !instances.is_empty()
        && head.terms.iter().zip(folds).zip(arguments).all(|((term, fold), &value)| {
            let values = instances.iter().map(|instance| (term.get_value(&instance.values), 1));
            fold.is_none_or(|fold| fold.aggregate_values(values, symbols) == Some(value))
        })
}

impl DerivationGraph<'_> {
    fn intern_fact(&mut self, fact: Vec<Value>) -> usize {
        *self.indices.entry(fact).or_insert_with_key(|fact| {
            self.facts.push(fact.clone());
            self.facts.len() - 1
        })
    }

    /// The minimum height of each fact and the inference that attains it, by breadth-first search.
    fn compute_heights(&self) -> Vec<Option<(usize, Option<&Inference<'_>>)>> {
        let mut missing: Vec<usize> = self.inferences.iter().map(|i| i.premises.len()).collect();
        let mut dependents = vec![Vec::new(); self.facts.len()];
        for (index, inference) in self.inferences.iter().enumerate() {
            inference.premises.iter().for_each(|&premise| dependents[premise].push(index));
        }
        let mut queue: VecDeque<_> = self.given.iter().map(|&fact| (fact, 0, None)).collect();
        let unconditional =
            self.inferences.iter().filter(|inference| inference.premises.is_empty());
        queue.extend(unconditional.map(|inference| (inference.conclusion, 1, Some(inference))));
        let mut best = vec![None; self.facts.len()];
        while let Some((fact, height, inference)) = queue.pop_front() {
            best[fact].get_or_insert((height, inference));
            for index in std::mem::take(&mut dependents[fact]) {
                missing[index] -= 1;
                let inference = &self.inferences[index];
                if missing[index] == 0 {
                    queue.push_back((inference.conclusion, height + 1, Some(inference)));
                }
            }
        }
        best
    }

    fn build_proof(&self, symbols: &Symbols) -> Option<Proof> {
        let best = self.compute_heights();
        let (mut order, mut step_indices) = (vec![0], HashMap::from_iter([(0, 0)]));
        let mut steps = Vec::new();
        while let Some(&fact) = order.get(steps.len()) {
            let (height, inference) = best[fact]?;
            let premises = inference.iter().flat_map(|inference| &inference.premises);
            let premises = premises.map(|&premise| {
                *step_indices.entry(premise).or_insert_with(|| {
                    order.push(premise);
                    order.len() - 1
                })
            });
            steps.push(ProofStep {
                fact: Tuple::new(symbols, &self.facts[fact]).to_atom(),
                rule: inference.map(|inference| inference.entry.rule.clone()),
                premises: premises.collect(),
                negated_atoms: inference
                    .map_or_else(Vec::new, |inference| inference.collect_negated_atoms(symbols)),
                height,
            });
        }
        Some(Proof { steps })
    }
}

impl Inference<'_> {
    fn collect_negated_atoms(&self, symbols: &Symbols) -> Vec<Atom> {
        let clause = &self.entry.source;
        let mut atoms = Vec::new();
        for atom in clause.body.iter().filter(|atom| atom.negated) {
            let name = symbols.get_predicate_name(atom.predicate);
            for Instance { values, .. } in &self.instances {
                let to_term = |term: &Operand| match term.get_variables() & clause.wildcards {
                    0 => Term::new_constant(symbols.get_name(term.get_value(values))),
                    _ => Term::Wildcard,
                };
                atoms.push(Atom::new(name, atom.terms.iter().map(to_term)));
            }
        }
        atoms.dedup();
        atoms
    }
}
