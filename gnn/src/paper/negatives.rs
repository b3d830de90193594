//! The negative examples of the paper's model.

use foldhash::HashSet;
use rand::Rng;
use rgr_graph::{DirectedRelation, Edge, EntityId, Fact, Predicate};
use rgr_tensor::SeededRng;

use crate::negative_sampler::{LabelledFact, NegativeSampler};

/// The negative examples of each of three kinds, for each positive example.
const NEGATIVES_PER_KIND: usize = 3;

/// Samples negative examples by corrupting true facts.
pub(super) struct Corrupter<'a> {
    sampler: NegativeSampler<'a>,
    /// Pairs of predicates that hold for the same arguments.
    cooccurring: HashSet<(Predicate, Predicate)>,
    /// For each directed relation, whether every source has at most one target.
    is_functional: Vec<bool>,
}

/// The source and the directed relation of `edge`, in each direction.
fn get_directions(edge: Edge) -> [(EntityId, DirectedRelation); 2] {
    [(edge.subject, edge.relation.to_forward()), (edge.object, edge.relation.to_backward())]
}

impl<'a> Corrupter<'a> {
    pub fn new(sampler: NegativeSampler<'a>) -> Self {
        let get_node = |fact: &Fact| (matches!(fact, Fact::Edge(_)), fact.get_entities());
        let mut facts: Vec<_> = sampler.known.iter().collect();
        facts.sort_unstable_by_key(get_node);
        let mut cooccurring = HashSet::default();
        for group in facts.chunk_by(|a, b| get_node(a) == get_node(b)) {
            let predicates = group.iter().map(|fact| fact.get_predicate());
            for first in predicates.clone() {
                cooccurring.extend(predicates.clone().map(|second| (first, second)));
            }
        }
        let mut is_functional = vec![true; 2 * sampler.predicate_counts.relations];
        let mut seen = HashSet::default();
        for (source, relation) in sampler.known.get_edges().iter().copied().flat_map(get_directions)
        {
            is_functional[relation.as_index()] &= seen.insert((source, relation));
        }
        Self { sampler, cooccurring, is_functional }
    }

    /// Replaces the predicate of `fact` with one that never co-occurs with it.
    fn corrupt_predicate(&self, fact: Fact, rng: &mut SeededRng) -> Option<Fact> {
        self.sampler.sample_with(|| {
            Some(self.sampler.resample_predicate(fact, rng)).filter(|other| {
                !self.cooccurring.contains(&(fact.get_predicate(), other.get_predicate()))
            })
        })
    }

    /// Replaces the target of an edge, in a direction in which its relation is functional.
    fn corrupt_entity(&self, fact: Fact, rng: &mut SeededRng) -> Option<Fact> {
        let Fact::Edge(edge) = fact else { return None };
        let mut directions = get_directions(edge);
        directions.rotate_left(usize::from(rng.random::<bool>()));
        let (source, relation) =
            directions.into_iter().find(|(_, relation)| self.is_functional[relation.as_index()])?;
        let propose_fact =
            || Some(Fact::Edge(relation.to_edge(source, self.sampler.sample_entity(rng))));
        self.sampler.sample_with(propose_fact)
    }

    /// Labels `facts` true, and adds negative examples for each.
    pub fn label_facts(
        &self,
        facts: impl Iterator<Item = Fact>,
        rng: &mut SeededRng,
    ) -> Vec<LabelledFact> {
        let mut labelled = Vec::new();
        for fact in facts {
            labelled.push((fact, true));
            for _ in 0..NEGATIVES_PER_KIND {
                let wrong_entity = self.corrupt_entity(fact, rng);
                let wrong_predicate = self.corrupt_predicate(fact, rng);
                let negatives =
                    [wrong_predicate, wrong_entity, self.sampler.sample_uniform(fact, rng)];
                labelled.extend(negatives.into_iter().flatten().map(|fact| (fact, false)));
            }
        }
        labelled
    }
}
