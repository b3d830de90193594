//! Default knowledge: same-class clauses, and clauses mined from the training labels.

use foldhash::HashMap;
use rgr_graph::nodes::{NodeGraph, NodeLabels};

use super::clause::Arguments::{X, XY, Y};
use super::clause::{Clause, ClauseLiteral, ClauseWeight, Knowledge};
use crate::error::{Result, require};

/// The minimum number of examples that support a mined clause.
const MIN_SUPPORT: f64 = 10.0;
/// A mined clause's confidence must exceed its conclusion's prior times this factor, or else both
/// the prior and [`HIGH_CONFIDENCE`].
const MIN_LIFT: f64 = 1.5;
const HIGH_CONFIDENCE: f64 = 0.9;
/// The z-score of the confidence bound. It is high because many class pairs are tested.
const Z_SCORE: f64 = 3.0;
/// A relation with more edges is subsampled with a fixed stride.
const MAX_EDGES: usize = 1 << 22;

/// Builds `premise(x) ∧ relation(x, y) → conclusion(y)`.
fn build_edge_clause(premise: &str, relation: &str, conclusion: &str) -> Clause {
    let atom = ClauseLiteral::new;
    let literals = vec![!atom(premise, X), !atom(relation, XY), atom(conclusion, Y)];
    Clause { weight: ClauseWeight::Learned, literals }
}

/// Builds, for each class and relation, the clause that linked nodes share the class.
pub(crate) fn build_same_class_knowledge(graph: &NodeGraph) -> Knowledge {
    let unary: Vec<_> = graph.labels.classes.iter().map(String::from).collect();
    let binary = Vec::from_iter(graph.relations.iter().map(|relation| relation.name.clone()));
    let clauses = binary
        .iter()
        .flat_map(|relation| unary.iter().map(|class| build_edge_clause(class, relation, class)));
    Knowledge { clauses: clauses.collect(), unary, binary }
}

/// Builds a same-class clause for each class and relation, and mines further clauses from the
/// labels of `train_nodes` only: for each class, the other class that it implies most reliably
/// along each relation and, with multiple labels, on the same node.
/// Fails if `graph` is inconsistent, or if a node of `train_nodes` is out of range.
pub fn build_default_knowledge(graph: &NodeGraph, train_nodes: &[u32]) -> Result<Knowledge> {
    graph.validate()?;
    let (mut knowledge, labels) = (build_same_class_knowledge(graph), &graph.labels);
    let mut train_mask = vec![false; graph.nodes.len()];
    for node in train_nodes.iter().map(|&node| node as usize) {
        let expected = format_args!("below {}", graph.nodes.len());
        require(node < graph.nodes.len(), "a node of `train_nodes`", node, expected)?;
        train_mask[node] = true;
    }
    let is_train_pair = |pair: &[u32; 2]| pair.iter().all(|&node| train_mask[node as usize]);
    for relation in &graph.relations {
        let edges = relation.edges.iter().copied().step_by(relation.edges.len() / MAX_EDGES + 1);
        for [premise, conclusion] in mine_implications(labels, edges.filter(is_train_pair)) {
            knowledge.clauses.push(build_edge_clause(premise, &relation.name, conclusion));
        }
    }
    if labels.multi_label {
        let self_pairs = train_nodes.iter().map(|&node| [node; 2]);
        for [premise, conclusion] in mine_implications(labels, self_pairs) {
            let literals = vec![!ClauseLiteral::new(premise, X), ClauseLiteral::new(conclusion, X)];
            knowledge.clauses.push(Clause { weight: ClauseWeight::Learned, literals });
        }
    }
    Ok(knowledge)
}

/// Computes the lower bound of the Wilson score interval of a proportion.
fn compute_wilson_bound(successes: f64, trials: f64) -> f64 {
    let z_squared = Z_SCORE * Z_SCORE;
    let radius = Z_SCORE * (successes * (trials - successes) / trials + z_squared / 4.0).sqrt();
    (successes + z_squared / 2.0 - radius) / (trials + z_squared)
}

/// Finds, for each class of the pairs' first nodes, the other class of their second nodes whose
/// confidence most exceeds its prior, among those that pass the support and lift thresholds.
fn mine_implications(labels: &NodeLabels, pairs: impl Iterator<Item = [u32; 2]>) -> Vec<[&str; 2]> {
    let (mut supports, mut pair_count) = (HashMap::<[u32; 2], f64>::default(), 0.0);
    let mut premise_counts = vec![0.0; labels.classes.len()];
    let mut conclusion_counts = premise_counts.clone();
    for pair in pairs {
        let [premises, conclusions] = pair.map(|node| &labels.classes_by_node[node as usize]);
        pair_count += 1.0;
        conclusions.iter().for_each(|&class| conclusion_counts[class as usize] += 1.0);
        for &premise in premises {
            premise_counts[premise as usize] += 1.0;
            for &conclusion in conclusions.iter().filter(|&&class| class != premise) {
                *supports.entry([premise, conclusion]).or_default() += 1.0;
            }
        }
    }
    let mut best = std::collections::BTreeMap::new();
    for ([premise, conclusion], support) in supports {
        let confidence = compute_wilson_bound(support, premise_counts[premise as usize]);
        let prior = conclusion_counts[conclusion as usize] / pair_count;
        if support >= MIN_SUPPORT && confidence > (MIN_LIFT * prior).min(HIGH_CONFIDENCE.max(prior))
        {
            // The smallest key has the largest gain; the lower class id breaks a tie.
            let key = (prior - confidence, conclusion);
            let best_key = best.entry(premise).or_insert(key);
            *best_key = if key < *best_key { key } else { *best_key };
        }
    }
    let pairs = best.into_iter().map(|(premise, (_, conclusion))| [premise, conclusion]);
    pairs.map(|classes| classes.map(|class| labels.classes.get_name(class))).collect()
}
