//! The [`Scorer`] of the path model.

use std::sync::Arc;

use rand::Rng;
use rayon::prelude::*;
use rgr_graph::{DirectedRelation, Edge, EntityId, Fact, Index};
use rgr_tensor::create_rng;

use super::accumulator::PoolGuard;
use super::affected_regions::find_affected_regions;
use super::binding::PathScorer;
use super::derivation::QueryScope;
use super::head::{RuleSums, SparseTerms, apply_floor, logit_to_score};
use super::model::PathModel;
use super::query::EdgeQuery;
use crate::decomposition::{Comparison, Decomposition};
use crate::scorer::{RankCounts, RankingQuery, Region, ScoredFact, Scorer, Scores};

/// The number of random walks from which the cost of inference is estimated.
const PROBE_COUNT: usize = 2000;
/// A source with more single-relation queries than this is queried for all relations at once.
const MAX_SINGLE_QUERIES: usize = 16;

impl PathModel {
    /// Binds the model to a graph, whose predicates must all be in the model's vocabulary.
    pub fn bind_graph(self: &Arc<Self>, index: Index) -> impl Scorer + use<> {
        PathScorer::new(Arc::clone(self), index)
    }
}

impl PathScorer {
    /// Maps each of `facts`, and the terms of its rules without constants, to a value.
    fn map_facts<T: Copy + Default + Send>(
        &self,
        facts: &[Fact],
        map: impl Fn(Fact, (RuleSums, SparseTerms)) -> T + Sync,
    ) -> Vec<T> {
        // Edges of one subject and relation share a walk, and types of one entity share its features.
        let get_key = |&index: &usize| match facts[index] {
            Fact::Edge(edge) => (Some(edge.relation), edge.subject),
            Fact::Type(type_fact) => (None, type_fact.entity),
        };
        let map_group = |PoolGuard { scratch, .. }: &mut PoolGuard, group: &[usize]| {
            let (relation, subject) = get_key(&group[0]);
            let accumulator =
                relation.map(|id| &*self.match_path_rules(scratch, subject, id.to_forward()));
            let type_terms =
                if relation.is_none() { self.match_type_rules(subject) } else { Vec::new() };
            Vec::from_iter(group.iter().map(|&index| match facts[index] {
                fact @ Fact::Edge(edge) => {
                    map(fact, accumulator.map(|it| it.get_terms(edge.object)).unwrap_or_default())
                }
                fact @ Fact::Type(it) => map(fact, type_terms[it.class.as_index()]),
            }))
        };
        let mut order: Vec<usize> = (0..facts.len()).collect();
        order.sort_by_key(get_key);
        let groups = order.par_chunk_by(|a, b| get_key(a) == get_key(b));
        let sorted = groups.map_init(|| self.pool.acquire_scratch(), map_group).flatten_iter();
        let (sorted, mut values) = (Vec::from_par_iter(sorted), vec![T::default(); facts.len()]);
        order.iter().zip(sorted).for_each(|(&index, value)| values[index] = value);
        values
    }
}

impl Scorer for PathScorer {
    fn get_index(&self) -> &Index {
        &self.index
    }

    fn score_facts(&self, facts: &[Fact]) -> Vec<Scores> {
        self.map_facts(facts, |fact, terms| match self.index.contains(fact) {
            true => 1.0.into(),
            false => self.compute_fact_logits(fact, terms).into(),
        })
    }

    fn score_all_targets(&self, source: EntityId, relation: DirectedRelation) -> Vec<Scores> {
        let (query, mut guard) =
            (EdgeQuery::new(self, source, relation), self.pool.acquire_scratch());
        let terms = self.get_source_terms(relation.to_inverse(), query.is_source_known);
        let accumulator = query.match_rules(&mut guard.scratch);
        let logits = self.index.get_entities().zip(&*terms).map(|(target, &term)| {
            query.compute_logits(self.is_known(target), accumulator.get_terms(target), term)
        });
        let mut scores: Vec<Scores> = logits.map(Into::into).collect();
        self.index
            .get_neighbours(source, relation)
            .iter()
            .for_each(|given| scores[given.as_index()] = 1.0.into());
        scores
    }

    fn count_ranks(&self, relation: DirectedRelation, queries: &[RankingQuery]) -> Vec<RankCounts> {
        self.rank_by_terms(relation, queries)
    }

    fn is_on_pair_node(&self, edge: Edge) -> bool {
        let mut is_matched = self.index.contains(Fact::Edge(edge));
        self.match_constant_rules(Fact::Edge(edge), |_| is_matched = true);
        is_matched || !self.find_path_rules(edge).is_empty()
    }

    fn derive_facts(&self, subjects: &[EntityId], threshold: f64) -> Vec<ScoredFact> {
        let queries =
            subjects.iter().map(|&subject| (subject, QueryScope::All { is_forward: true }));
        let mut derived = self.derive_edges(&queries.collect::<Vec<_>>(), threshold);
        derived.par_extend(self.derive_types(subjects, threshold));
        derived
    }

    fn derive_in_regions(&self, regions: &[Region], threshold: f64) -> Vec<ScoredFact> {
        let (mut requested, mut entities, mut queries) = (Vec::new(), Vec::new(), Vec::new());
        for &region in regions {
            match region {
                Region::Types(entity) => entities.push(entity),
                Region::Relation(source, relation) => requested.push((source, Some(relation))),
                Region::Edges(source) | Region::Pair(source, _) => requested.push((source, None)),
            }
        }
        requested.sort_unstable();
        for group in requested.chunk_by(|a, b| a.0 == b.0) {
            let (source, first_relation) = group[0];
            if first_relation.is_none() || group.len() > MAX_SINGLE_QUERIES {
                queries.extend(
                    [true, false].map(|is_forward| (source, QueryScope::All { is_forward })),
                );
            } else {
                let relations = group.iter().filter_map(|&(_, relation)| relation);
                queries.extend(relations.map(|relation| (source, QueryScope::Relation(relation))));
            }
        }
        let mut derived = self.derive_edges(&queries, threshold);
        derived.par_extend(self.derive_types(&entities, threshold));
        derived
    }

    fn grow_entities(&mut self, entity_count: usize) {
        self.add_entities(entity_count);
    }

    fn name_entity(&mut self, entity: EntityId, name: Option<&str>) {
        self.set_entity_name(entity, name);
    }

    /// A variable can stand for a known entity of any bias, so only the floors bound the score.
    fn bound_evidence_score(&self, fact: Fact, is_named: [bool; 2]) -> f64 {
        let mut arguments = fact.get_entities().into_iter().zip(is_named);
        let may_be_known = arguments.all(|(entity, is_named)| !is_named || self.is_known(entity));
        if is_named == [true; 2]
            || !may_be_known
            || self.get_known_graph().is_none()
            || self.index.contains(fact)
        {
            return self.score_facts(&[fact])[0].evidence_score;
        }
        let floor =
            self.map_facts(&[fact], |fact, (_, sparse)| self.complete_terms(fact, sparse).floor)[0];
        logit_to_score(apply_floor(f64::NEG_INFINITY, floor))
    }

    fn decompose_logit(&self, fact: Fact) -> Option<Decomposition> {
        Some(self.decompose_fact(fact))
    }

    fn compare_given_facts(&self) -> Option<Vec<Comparison>> {
        Some(self.compare_all_facts())
    }

    fn estimate_step_count(&self) -> f64 {
        let (trie, entity_count) =
            (&self.model.get_shared_bodies(true).trie, self.index.get_entity_count());
        let (mut rng, mut sum) = (create_rng(0, 0), 0.0);
        for _ in (0..PROBE_COUNT).filter(|_| entity_count > 0) {
            sum += trie.estimate_step_count(
                &self.index,
                EntityId(rng.random_range(0..entity_count as u32)),
                &mut rng,
            );
        }
        sum * entity_count as f64 / PROBE_COUNT as f64
    }

    fn update_fact(&mut self, fact: Fact, is_present: bool) -> Vec<Region> {
        self.set_fact(fact, is_present);
        find_affected_regions(&self.model, &self.index, fact)
    }

    fn collect_evidence(&self, fact: Fact) -> Vec<Fact> {
        self.rank_evidence(fact)
    }
}
