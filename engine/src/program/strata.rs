//! Stratification: the level at which each clause starts.
//!
//! A monotone clause derives only true facts, so it runs from the first round. Any other clause
//! starts at the first level at which all predicates that it negates or aggregates are complete.

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

use super::clause::Clause;
use crate::error::{RuleErrorKind, check_limit};
use crate::symbols::Symbols;
use crate::time::MAX_LEVEL;
use crate::value::{FIRST_PREDICATE, Value, get_predicate_index};

/// A node for each predicate, with the indices of its clauses; an edge to each body predicate.
type Dependencies = DiGraph<Vec<usize>, ()>;

fn to_node(predicate: Value) -> NodeIndex {
    NodeIndex::new(get_predicate_index(predicate))
}

/// The level of each clause, or the index of a clause that cannot be stratified and the cause.
pub fn assign_levels(
    clauses: &[&Clause],
    symbols: &Symbols,
) -> Result<Vec<usize>, (usize, RuleErrorKind)> {
    let mut levels = vec![0; clauses.len()];
    if !clauses.iter().any(|clause| clause.is_nonmonotone()) {
        return Ok(levels);
    }
    let mut graph = Dependencies::default();
    for _ in 0..symbols.get_predicate_count() {
        graph.add_node(Vec::new());
    }
    for (index, clause) in clauses.iter().enumerate() {
        graph[to_node(clause.head.predicate)].push(index);
        for atom in clause.body.iter().filter(|atom| !atom.given) {
            graph.add_edge(to_node(clause.head.predicate), to_node(atom.predicate), ());
        }
    }
    // The first level at whose start a predicate is complete. Dependencies are visited first.
    let mut complete = vec![None; graph.node_count()];
    for component in kosaraju_scc(&graph) {
        let mut completion_level = 0;
        for &index in component.iter().flat_map(|&member| &graph[member]) {
            let clause = clauses[index];
            for atom in clause.body.iter().filter(|atom| !atom.given) {
                match (complete[to_node(atom.predicate).index()], clause.is_nonmonotone_in(atom)) {
                    (Some(level), true) => levels[index] = levels[index].max(level),
                    (Some(level), false) => completion_level = completion_level.max(level),
                    (None, true) => {
                        let cycle =
                            find_cycle(&graph, [atom.predicate, clause.head.predicate], symbols);
                        return Err((index, RuleErrorKind::Unstratifiable(cycle)));
                    }
                    (None, false) => {}
                }
            }
            check_limit(levels[index], MAX_LEVEL, "strata").map_err(|kind| (index, kind))?;
            completion_level = completion_level.max(levels[index] + 1);
        }
        component.iter().for_each(|member| complete[member.index()] = Some(completion_level));
    }
    Ok(levels)
}

/// The visible predicates on a shortest path between `endpoints`, with the last moved to the front.
fn find_cycle(graph: &Dependencies, endpoints: [Value; 2], symbols: &Symbols) -> Vec<String> {
    let [from, to] = endpoints.map(to_node);
    let mut path = astar(graph, from, |node| node == to, |_| 1, |_| 0).unwrap_or((0, vec![to])).1;
    path.rotate_right(1);
    let predicates = path.iter().map(|node| FIRST_PREDICATE + node.index() as Value);
    let visible = predicates.filter(|&predicate| !symbols.is_hidden(predicate));
    visible.map(|predicate| symbols.get_predicate_name(predicate).into()).collect()
}
