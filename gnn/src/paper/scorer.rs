//! The [`Scorer`] of the paper's model.

use std::sync::Arc;

use foldhash::HashSet;
use ndarray::Array2;
use rayon::prelude::*;
use rgr_graph::{ClassId, DirectedRelation, Edge, EntityId, Fact, Index, RelationId, TypeFact};

use super::inference::{BATCH_SIZE, PaperScorer};
use super::inference_graph::Pair;
use super::network::PaperNetwork;
use crate::error::Error;
use crate::scorer::{Region, ScoredFact, Scorer, Scores};

impl PaperNetwork {
    /// Binds the network to a graph, whose predicates must all be in the network's vocabulary.
    pub fn bind_graph(self: &Arc<Self>, index: Index) -> Result<impl Scorer + use<>, Error> {
        PaperScorer::new(Arc::clone(self), index)
    }
}

impl PaperScorer {
    /// The facts on these nodes that are not in K and score at least `threshold`.
    fn derive_on_nodes(
        &self,
        pairs: &[Pair],
        entities: &[EntityId],
        threshold: f64,
    ) -> Vec<ScoredFact> {
        let filter_new = |scores: Array2<f64>, to_fact: &dyn Fn(usize, u32) -> Fact| -> Vec<_> {
            let passing = scores.indexed_iter().filter(|(_, score)| **score >= threshold);
            let scored =
                passing.map(|((row, head), &score)| (to_fact(row, head as u32), score.into()));
            scored.filter(|&(fact, _)| !self.index.contains(fact)).collect()
        };
        let edges = pairs.par_chunks(BATCH_SIZE).flat_map_iter(|pairs| {
            filter_new(self.score_pairs(pairs, 0..self.count_relations()), &|row, head| {
                Fact::Edge(RelationId(head).to_forward().to_edge(pairs[row].0, pairs[row].1))
            })
        });
        let type_facts = entities.par_chunks(BATCH_SIZE).flat_map_iter(|entities| {
            filter_new(self.score_entities(entities), &|row, head| {
                Fact::Type(TypeFact { entity: entities[row], class: ClassId(head) })
            })
        });
        edges.chain(type_facts).collect()
    }
}

/// Edges of one relation share a column of the last layer, and type facts of one entity a row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum BatchKey {
    Relation(usize),
    Entity(EntityId),
}

impl Scorer for PaperScorer {
    fn get_index(&self) -> &Index {
        &self.index
    }

    fn score_facts(&self, facts: &[Fact]) -> Vec<Scores> {
        let get_key = |&index: &usize| match facts[index] {
            Fact::Edge(edge) => BatchKey::Relation(edge.relation.as_index()),
            Fact::Type(type_fact) => BatchKey::Entity(type_fact.entity),
        };
        let mut order: Vec<usize> = (0..facts.len()).collect();
        order.sort_by_key(get_key);
        let groups = order.chunk_by(|a, b| get_key(a) == get_key(b));
        let batches: Vec<_> = groups.flat_map(|group| group.chunks(BATCH_SIZE)).collect();
        let sorted = batches.into_par_iter().flat_map_iter(|batch| match get_key(&batch[0]) {
            BatchKey::Relation(relation) => {
                let pairs =
                    Vec::from_iter(batch.iter().map(|&index| facts[index].get_entities().into()));
                self.score_pairs(&pairs, relation..relation + 1).into_raw_vec_and_offset().0
            }
            BatchKey::Entity(entity) => {
                let scores = self.score_entities(&[entity]);
                let classes = batch.iter().filter_map(|&index| match facts[index] {
                    Fact::Type(type_fact) => Some(type_fact.class.as_index()),
                    Fact::Edge(_) => None,
                });
                classes.map(|class| scores[(0, class)]).collect()
            }
        });
        let (sorted, mut scores) =
            (Vec::from_par_iter(sorted), vec![Scores::default(); facts.len()]);
        order.iter().zip(sorted).for_each(|(&index, score)| scores[index] = score.into());
        scores
    }

    fn score_all_targets(&self, source: EntityId, relation: DirectedRelation) -> Vec<Scores> {
        let facts =
            self.index.get_entities().map(|target| Fact::Edge(relation.to_edge(source, target)));
        self.score_facts(&facts.collect::<Vec<_>>())
    }

    fn is_on_pair_node(&self, edge: Edge) -> bool {
        self.graph.is_pair_node(edge.subject, edge.object)
    }

    fn derive_facts(&self, subjects: &[EntityId], threshold: f64) -> Vec<ScoredFact> {
        self.derive_on_nodes(&self.find_pair_nodes(subjects).0, subjects, threshold)
    }

    fn derive_in_regions(&self, regions: &[Region], threshold: f64) -> Vec<ScoredFact> {
        let (mut pairs, mut entities) = (Vec::new(), Vec::new());
        for &region in regions {
            match region {
                Region::Types(entity) => entities.push(entity),
                Region::Edges(entity) | Region::Relation(entity, _) => {
                    pairs.extend(self.find_pair_nodes(&[entity]).0)
                }
                Region::Pair(a, b) => pairs.extend(self.graph.is_pair_node(a, b).then_some((a, b))),
            }
        }
        let mut pairs: Vec<_> = pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).collect();
        pairs.sort_unstable();
        pairs.dedup();
        self.derive_on_nodes(&pairs, &entities, threshold)
    }

    fn grow_entities(&mut self, entity_count: usize) {
        if entity_count > self.index.get_entity_count() {
            self.index.grow_to(entity_count);
            self.graph.grow_entities(entity_count);
            self.add_new_entities();
        }
    }

    fn update_fact(&mut self, fact: Fact, is_present: bool) -> Vec<Region> {
        self.index.set_fact(fact, is_present);
        let mut pairs = vec![fact.get_entities().into()];
        if let Fact::Edge(edge) = fact {
            pairs.extend(self.graph.update_edge(&self.index, edge));
        }
        // Propagation stops at a state that does not change, such as a saturated one.
        let mut stale: Vec<_> = pairs.iter().flat_map(|&(a, b): &Pair| [a, b]).collect();
        let mut regions: Vec<_> = pairs.into_iter().map(|(a, b)| Region::Pair(a, b)).collect();
        for layer in 0..=self.network.get_layers().len() {
            stale.sort_unstable();
            stale.dedup();
            if layer < self.network.get_layers().len() {
                for entity in self.refresh_inputs(&stale, layer) {
                    stale.extend(&self.graph.pair_objects[entity.as_index()]);
                    regions.push(Region::Edges(entity));
                }
            }
        }
        regions.extend(stale.into_iter().map(Region::Types));
        regions
    }

    fn collect_evidence(&self, fact: Fact) -> Vec<Fact> {
        // Each layer extends the receptive field by k hops. A pair lags its entities by one layer.
        let depth = self.network.get_layers().len() - usize::from(matches!(fact, Fact::Edge(_)));
        let radius = depth.max(1).saturating_mul(self.network.get_hop_count());
        let [subject, object] = fact.get_entities();
        let direct = self.graph.find_relations(subject, object);
        let mut facts: Vec<_> =
            direct.map(|step| Fact::Edge(step.to_edge(subject, object))).collect();
        let mut seen = HashSet::from_iter([subject, object]);
        let mut frontier = vec![subject, object];
        for distance in 0..=radius {
            for &entity in &frontier {
                let classes = self.index.get_classes(entity).iter();
                facts.extend(classes.map(|&class| Fact::Type(TypeFact { entity, class })));
            }
            for entity in std::mem::take(&mut frontier) {
                for (relation, target) in
                    self.index.iter_links(entity).filter(|_| distance < radius)
                {
                    facts.push(Fact::Edge(relation.to_edge(entity, target)));
                    frontier.extend(seen.insert(target).then_some(target));
                }
            }
            if frontier.is_empty() {
                break;
            }
        }
        facts
    }
}
