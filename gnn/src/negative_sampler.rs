//! Uniform negative sampling.

use rand::Rng;
use rgr_graph::{ClassId, Edge, EntityId, Fact, Facts, RelationId, TypeFact};
use rgr_tensor::SeededRng;

use crate::predicate_counts::PredicateCounts;

/// A fact, and whether it is true.
pub type LabelledFact = (Fact, bool);

/// Samples facts that are not in a graph, by rejection. A sample is `None` after 8 rejections.
#[derive(Clone, Copy)]
pub struct NegativeSampler<'a> {
    /// The true facts.
    pub known: &'a Facts,
    /// The predicates to sample from.
    pub predicate_counts: PredicateCounts,
}

impl NegativeSampler<'_> {
    pub(crate) fn sample_with(&self, mut propose: impl FnMut() -> Option<Fact>) -> Option<Fact> {
        (0..8).find_map(|_| propose().filter(|fact| !self.known.contains(*fact)))
    }

    pub(crate) fn sample_entity(&self, rng: &mut SeededRng) -> EntityId {
        EntityId(rng.random_range(0..self.known.get_entity_count() as u32))
    }

    pub(crate) fn resample_predicate(&self, fact: Fact, rng: &mut SeededRng) -> Fact {
        let PredicateCounts { relations, classes } = self.predicate_counts;
        let mut sample_id = |count: usize| rng.random_range(0..count as u32);
        match fact {
            Fact::Edge(edge) => {
                Fact::Edge(Edge { relation: RelationId(sample_id(relations)), ..edge })
            }
            Fact::Type(fact) => Fact::Type(TypeFact { class: ClassId(sample_id(classes)), ..fact }),
        }
    }

    /// Samples a fact of the same arity as `fact` uniformly, as the classification benchmarks do.
    pub fn sample_uniform(&self, fact: Fact, rng: &mut SeededRng) -> Option<Fact> {
        self.sample_with(|| {
            Some(self.resample_predicate(fact, rng).map_entities(|_| self.sample_entity(rng)))
        })
    }
}
