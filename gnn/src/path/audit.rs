//! Scoring each fact of K as if it were absent, beside its alternatives.

use rayon::prelude::*;
use rgr_graph::{DirectedRelation, EntityId, Fact, RelationId, TypeFact};

use super::accumulator::Scratch;
use super::binding::PathScorer;
use super::head::{RuleSums, SparseTerms};
use super::query::EdgeQuery;
use super::ranks::SortedTargets;
use crate::atom::{Atom, EntityFeature};
use crate::decomposition::Comparison;

/// Only this many of the entities with the highest terms are alternatives where no rule matches.
const UNMATCHED_COUNT: usize = 512;

/// The summed odds and the best of some alternatives.
#[derive(Clone, Copy, Default)]
struct Alternatives {
    odds: f64,
    best: Option<(Fact, f64)>,
}

impl Alternatives {
    fn add_fact(&mut self, fact: Fact, logit: f64) {
        self.odds += logit.min(600.0).exp();
        if self.best.is_none_or(|(best, best_logit)| (logit, best) > (best_logit, fact)) {
            self.best = Some((fact, logit));
        }
    }

    fn record_in(self, comparison: &mut Comparison, argument: usize, logit_shift: f64) {
        comparison.alternative_log_odds[argument] = self.odds.ln() + logit_shift;
        comparison.best_alternatives[argument] =
            self.best.map(|(fact, logit)| (fact, logit + logit_shift));
    }
}

fn create_comparison(fact: Fact, logit: f64) -> Comparison {
    Comparison {
        fact,
        logit,
        alternative_log_odds: [f64::NEG_INFINITY; 2],
        best_alternatives: [None; 2],
    }
}

impl PathScorer {
    /// The logit of a `fact` of K as if it were absent. `terms` are those of its rules on K, which
    /// `fact` itself can match through a loop, or as the body `p(X, _)` of a rule with a floor.
    fn compute_held_out_logit(&self, fact: Fact, terms: (RuleSums, SparseTerms)) -> f64 {
        let [subject, object] = fact.get_entities();
        let is_floor_body = |argument| {
            let body = Atom::Feature(EntityFeature::from_fact(fact, argument));
            self.model.get_floor_index().by_body.contains_key(&body)
        };
        let can_match_itself = match fact {
            Fact::Edge(_) => {
                subject == object || (terms.1.floor > 0.0 && (0..2).any(is_floor_body))
            }
            Fact::Type(_) => self.index.get_targets(subject).contains(&subject),
        };
        if can_match_itself {
            return self.decompose_fact(fact).logit;
        }
        self.compute_fact_logits(fact, terms).net
    }

    /// Compares the edges of one query with those to other targets.
    fn compare_targets(
        &self,
        scratch: &mut Scratch,
        query: &EdgeQuery,
        targets: &SortedTargets,
    ) -> Vec<Comparison> {
        let (accumulator, mut alternatives) = (query.match_rules(scratch), Alternatives::default());
        let to_fact = |target| Fact::Edge(query.relation.to_edge(query.source, target));
        let given = self.index.get_neighbours(query.source, query.relation);
        let highest = targets
            .sorted
            .iter()
            .flat_map(|sorted| sorted.iter().rev().take(UNMATCHED_COUNT).copied());
        let unmatched =
            highest.filter(|&target| accumulator.get_terms(target) == Default::default());
        for target in accumulator
            .iter_targets()
            .chain(unmatched)
            .filter(|id| given.binary_search(id).is_err())
        {
            let logits = query.compute_logits(
                self.is_known(target),
                accumulator.get_terms(target),
                targets.terms[target.as_index()],
            );
            alternatives.add_fact(to_fact(target), logits.net);
        }
        let source_argument = usize::from(!query.relation.is_forward());
        Vec::from_iter(given.iter().map(|&target| {
            let (fact, (sums, SparseTerms { floor, .. })) =
                (to_fact(target), accumulator.get_terms(target));
            let logit = self
                .compute_held_out_logit(fact, (sums, SparseTerms { floor, ..Default::default() }));
            // Without the fact, the source has another term in the alternatives too.
            let shift = self.compute_fact_terms(fact)[source_argument].net
                - query.get_weights(self.is_known(target)).1.net;
            let mut comparison = create_comparison(fact, logit);
            alternatives.record_in(&mut comparison, 1 - source_argument, shift);
            comparison
        }))
    }

    /// The comparisons of all edges of `relation`, sorted by fact.
    fn compare_edges(&self, relation: DirectedRelation, sources: &[EntityId]) -> Vec<Comparison> {
        let mut all = self.map_queries(
            relation,
            sources,
            |&source| source,
            |scratch, query, _, targets| self.compare_targets(scratch, query, targets),
        );
        all.sort_unstable_by_key(|comparison| comparison.fact);
        all
    }

    fn compare_types(&self, entity: EntityId) -> Vec<Comparison> {
        let (terms, mut alternatives) = (self.match_type_rules(entity), Alternatives::default());
        self.score_new_types(entity)
            .for_each(|(fact, logits)| alternatives.add_fact(fact, logits.net));
        Vec::from_iter(self.index.get_classes(entity).iter().map(|&class| {
            let fact = Fact::Type(TypeFact { entity, class });
            let mut comparison =
                create_comparison(fact, self.compute_held_out_logit(fact, terms[class.as_index()]));
            alternatives.record_in(&mut comparison, 1, 0.0);
            comparison
        }))
    }

    pub fn compare_all_facts(&self) -> Vec<Comparison> {
        let mut sources = vec![Vec::new(); 2 * self.model.parts.relations.len()];
        for entity in self.index.get_entities() {
            self.index
                .get_relations(entity)
                .for_each(|(relation, _)| sources[relation.as_index()].push(entity));
        }
        let relations =
            (0..self.model.parts.relations.len() as u32).into_par_iter().map(RelationId);
        let edges = relations.with_max_len(1).flat_map_iter(|relation| {
            let [forward, backward] = [relation.to_forward(), relation.to_backward()]
                .map(|it| self.compare_edges(it, &sources[it.as_index()]));
            forward.into_iter().zip(backward).map(|(mut comparison, backward)| {
                comparison.alternative_log_odds[0] = backward.alternative_log_odds[0];
                comparison.best_alternatives[0] = backward.best_alternatives[0];
                comparison
            })
        });
        let entities = (0..self.index.get_entity_count() as u32).into_par_iter().map(EntityId);
        let typed = entities.filter(|&entity| !self.index.get_classes(entity).is_empty());
        edges.chain(typed.flat_map_iter(|entity| self.compare_types(entity))).collect()
    }
}
