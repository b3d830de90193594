//! Seeded splits of a graph into training, validation and test facts.

use std::collections::VecDeque;

use foldhash::HashSet;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::fact::{Edge, EntityId, Fact};
use crate::facts::Facts;
use crate::graph::Graph;
use crate::index::Index;

/// The three parts of a graph. They share its names and ids.
#[derive(Clone, Debug)]
pub struct Split {
    /// The facts to train on, or to predict from.
    pub train: Graph,
    /// The validation facts.
    pub valid: Graph,
    /// The test facts.
    pub test: Graph,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Train,
    Valid,
    Test,
}

/// Holds out `fractions` of the relation facts, for validation and for testing. The last training
/// fact of an entity or relation is never held out, so a sparse graph may yield fewer.
pub fn split_transductive(graph: &Graph, fractions: [f64; 2], seed: u64) -> Split {
    split_facts(graph, graph.get_facts(), fractions, &mut Xoshiro256PlusPlus::seed_from_u64(seed))
}

/// Returns two graphs with disjoint entities, each split as by [`split_transductive`]. The second
/// has about the fraction `unseen` of the entities, sampled by breadth-first search, and only
/// predicates of the first. Facts between the two are dropped.
pub fn split_inductive(graph: &Graph, unseen: f64, fractions: [f64; 2], seed: u64) -> [Split; 2] {
    let (facts, mut random) = (graph.get_facts(), Xoshiro256PlusPlus::seed_from_u64(seed));
    let index = Index::new(facts);
    let mut roots: Vec<_> = index.get_entities().collect();
    roots.shuffle(&mut random);
    let (mut is_unseen, mut queue) = (vec![false; roots.len()], VecDeque::new());
    let mut remaining = (unseen * roots.len() as f64) as usize;
    while remaining > 0
        && let Some(entity) = queue.pop_front().or_else(|| roots.pop())
    {
        if !std::mem::replace(&mut is_unseen[entity.as_index()], true) {
            remaining -= 1;
            // About 4 neighbours each, so that one hub's neighbours do not fill the sample.
            let probability = (4.0 / index.get_degree(entity) as f64).min(1.0);
            let targets = index.get_targets(entity).iter();
            queue.extend(targets.filter(|_| random.random_bool(probability)));
        }
    }
    let count_unseen =
        |fact: Fact| fact.get_entities().iter().filter(|id| is_unseen[id.as_index()]).count();
    let seen_facts = facts.filter_facts(|fact| count_unseen(fact) == 0);
    let predicates: HashSet<_> = seen_facts.iter().map(Fact::get_predicate).collect();
    let unseen_facts = facts
        .filter_facts(|fact| count_unseen(fact) == 2 && predicates.contains(&fact.get_predicate()));
    [seen_facts, unseen_facts].map(|facts| split_facts(graph, &facts, fractions, &mut random))
}

/// Assigns each of `edges` to a part. Edges to literals stay in the training part.
fn assign_parts(
    graph: &Graph,
    edges: &[Edge],
    fractions: [f64; 2],
    random: &mut impl Rng,
) -> Vec<Part> {
    let seed = random.random();
    let get_key = |edge: Edge| Fact::Edge(edge).hash_to_unit_interval(seed).to_bits();
    let eligible = edges.par_iter().enumerate().filter(|(_, it)| !graph.is_literal_id(it.object));
    let mut order: Vec<_> = eligible.map(|(index, &edge)| (get_key(edge), index)).collect();
    let mut degrees = vec![0_u32; graph.get_entities().len()];
    let mut relation_sizes = vec![0_usize; graph.get_vocabulary().relations.len()];
    let count_edges = || {
        for edge in edges.iter().filter(|edge| !graph.is_literal_id(edge.object)) {
            [edge.subject, edge.object].iter().for_each(|entity| degrees[entity.as_index()] += 1);
            relation_sizes[edge.relation.as_index()] += 1;
        }
    };
    rayon::join(|| order.par_sort_unstable_by_key(|&(key, _)| key), count_edges);
    let [valid, test] = fractions.map(|fraction| (fraction * order.len() as f64).round() as usize);
    let removed = order.into_iter().map(|(_, index)| index).filter(|&index| {
        let Edge { subject, relation, object } = edges[index];
        let entities = [subject, object].map(EntityId::as_index);
        let is_removable = relation_sizes[relation.as_index()] > 1
            && entities.iter().all(|&entity| degrees[entity] > 1 + u32::from(subject == object));
        if is_removable {
            entities.iter().for_each(|&entity| degrees[entity] -= 1);
            relation_sizes[relation.as_index()] -= 1;
        }
        is_removable
    });
    let mut held_out: Vec<_> = removed.take(valid.saturating_add(test)).collect();
    held_out.shuffle(random);
    let valid_count = held_out.len() as f64 * valid as f64 / (valid as f64 + test as f64);
    let mut parts = vec![Part::Train; edges.len()];
    for (rank, index) in held_out.into_iter().enumerate() {
        parts[index] = if rank < valid_count.round() as usize { Part::Valid } else { Part::Test };
    }
    parts
}

fn split_facts(graph: &Graph, facts: &Facts, fractions: [f64; 2], random: &mut impl Rng) -> Split {
    let parts = assign_parts(graph, facts.get_edges(), fractions, random);
    let build_part = |part: Part| {
        let edges = facts.get_edges().iter().zip(&parts).filter(|&(_, &other)| other == part);
        let types = facts.get_type_facts().iter().filter(|_| part == Part::Train).copied();
        graph.with_facts(edges.map(|(&edge, _)| Fact::Edge(edge)).chain(types.map(Fact::Type)))
    };
    let build_held_out = || (build_part(Part::Valid), build_part(Part::Test));
    let (train, (valid, test)) = rayon::join(|| build_part(Part::Train), build_held_out);
    Split { train, valid, test }
}
