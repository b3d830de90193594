//! Whether a graph is about the entities that a model knows, or merely shares their names.
//!
//! Two unrelated graphs can both have the entities 0, 1, 2. They then share about as many facts as
//! chance predicts, while two graphs about the same entities share a large part of the smaller one.

use rayon::prelude::*;
use rgr_gnn::path::KnownGraph;
use rgr_graph::{EntityId, Fact, Graph, Predicate, Vocabulary};

/// With fewer facts over known names, a graph cannot be told from a related one.
const MIN_FACT_COUNT: i64 = 8;
/// A related graph shares at least this part of the facts that it could share beyond chance.
const MIN_SHARED_FRACTION: f64 = 0.25;
/// Probabilities are summed as integers in this unit, so that the order of updates does not matter.
const PROBABILITY_UNIT: f64 = 1.0 / (1 << 24) as f64;

/// Sums over the facts of K that have a known predicate and known names.
#[derive(Clone, Copy, Debug, Default)]
struct OverlapCounts {
    compared: i64,
    /// Those that are training facts.
    shared: i64,
    /// The expectation of `shared` for an unrelated graph.
    expected: i64,
}

impl OverlapCounts {
    fn add_counts(self, other: Self, sign: i64) -> Self {
        Self {
            compared: self.compared + sign * other.compared,
            shared: self.shared + sign * other.shared,
            expected: self.expected + sign * other.expected,
        }
    }
}

/// The overlap of K with the training graph.
#[derive(Clone, Debug, Default)]
pub(crate) struct Overlap {
    /// For each relation, and for each class, the share of all possible facts that are training facts.
    densities: [Vec<i64>; 2],
    training_count: i64,
    counts: OverlapCounts,
}

fn locate_predicate(fact: Fact) -> (usize, usize) {
    match fact.get_predicate() {
        Predicate::Relation(relation) => (0, relation.as_index()),
        Predicate::Class(class) => (1, class.as_index()),
    }
}

impl Overlap {
    /// `graph` has the ids of `vocabulary` for the model's predicates.
    pub fn new(known: &KnownGraph, vocabulary: &Vocabulary, graph: &Graph) -> Self {
        let mut fact_counts =
            [vec![0.0; vocabulary.relations.len()], vec![0.0; vocabulary.classes.len()]];
        known
            .get_facts()
            .iter()
            .map(locate_predicate)
            .for_each(|(kind, id)| fact_counts[kind][id] += 1.0);
        let entity_count = known.get_names().len() as f64;
        let densities = [0, 1].map(|kind| {
            let possible_count = entity_count.powi(2 - kind as i32);
            fact_counts[kind]
                .iter()
                .map(|count| (count / possible_count / PROBABILITY_UNIT) as i64)
                .collect()
        });
        let mut overlap = Self {
            densities,
            training_count: known.get_facts().len() as i64,
            counts: OverlapCounts::default(),
        };
        let ids: Vec<_> = graph.get_entities().iter().map(|name| known.find_entity(name)).collect();
        let facts = (0..graph.get_facts().len())
            .into_par_iter()
            .filter_map(|index| graph.get_facts().get(index));
        let counts = facts
            .filter_map(|fact| overlap.compare_fact(known, fact, |entity| ids[entity.as_index()]));
        overlap.counts = counts.reduce(OverlapCounts::default, |a, b| a.add_counts(b, 1));
        overlap
    }

    fn compare_fact(
        &self,
        known: &KnownGraph,
        fact: Fact,
        find_id: impl Fn(EntityId) -> Option<EntityId>,
    ) -> Option<OverlapCounts> {
        let ((kind, id), [subject, object]) = (locate_predicate(fact), fact.get_entities());
        let (expected, ids) =
            (*self.densities[kind].get(id)?, [find_id(subject)?, find_id(object)?]);
        let is_shared = known
            .get_facts()
            .contains(fact.map_entities(|entity| ids[usize::from(entity != subject)]));
        Some(OverlapCounts { compared: 1, shared: is_shared.into(), expected })
    }

    /// Records that `fact` has been inserted into `graph`, or removed from it.
    pub fn update_fact(&mut self, known: &KnownGraph, graph: &Graph, fact: Fact, is_insert: bool) {
        let counts = self.compare_fact(known, fact, |entity| {
            known.find_entity(graph.get_entities().get_name(entity.0))
        });
        self.counts =
            self.counts.add_counts(counts.unwrap_or_default(), if is_insert { 1 } else { -1 });
    }

    pub fn is_unrelated(&self) -> bool {
        let OverlapCounts { compared, shared, expected } = self.counts;
        let (expected, max_shared) =
            (expected as f64 * PROBABILITY_UNIT, compared.min(self.training_count) as f64);
        compared >= MIN_FACT_COUNT
            && shared as f64 - expected < MIN_SHARED_FRACTION * (max_shared - expected)
    }
}
