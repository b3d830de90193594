//! Finding the facts whose evidence score reaches a threshold.

use rayon::prelude::*;
use rgr_graph::{DirectedRelation, EntityId, Fact, RelationId};

use super::accumulator::{Accumulator, PoolGuard, Scratch};
use super::binding::PathScorer;
use super::model::SharedBodies;
use super::query::EdgeQuery;
use crate::scorer::{ScoredFact, Scores};

/// The directed relations for which a source is queried.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum QueryScope {
    Relation(DirectedRelation),
    All { is_forward: bool },
}

/// An upper bound of `ln(1 + value)`, at most 0.06 above it, from the bits of the float.
#[inline]
fn bound_ln_1p(value: f64) -> f64 {
    const UNIT: f64 = std::f64::consts::LN_2 / (1_u64 << 52) as f64;
    ((1.0 + value).to_bits() - 1.0_f64.to_bits()) as i64 as f64 * UNIT + 0.06
}

fn orient_relation(id: usize, is_forward: bool) -> DirectedRelation {
    let relation = RelationId(id as u32);
    if is_forward { relation.to_forward() } else { relation.to_backward() }
}

impl PathScorer {
    /// Appends the new edges of `relation` from `source` whose evidence score reaches `threshold`.
    fn derive_targets(
        &self,
        source: EntityId,
        relation: DirectedRelation,
        accumulator: &Accumulator,
        threshold: f64,
        output: &mut Vec<ScoredFact>,
    ) {
        if accumulator.iter_targets().next().is_none() {
            return;
        }
        let (query, inverse) = (EdgeQuery::new(self, source, relation), relation.to_inverse());
        let cached_terms = self.find_source_terms(inverse, query.is_source_known);
        // An upper bound avoids most logarithms. It has a margin for rounding; the score decides.
        let min_logit = (threshold.min(0.999) / (1.0 - threshold.min(0.999))).ln() - 1e-3;
        for target in accumulator.iter_targets() {
            let ((sums, mut sparse), is_target_known) =
                (accumulator.get_terms(target), self.is_known(target));
            let (weights, source_term) = query.get_weights(is_target_known);
            let term = match cached_terms {
                Some(terms) => terms[target.as_index()],
                None => self.compute_source_term(inverse, target, query.is_source_known),
            };
            let bound = weights.sum_rules(sums, &sparse, bound_ln_1p)
                + source_term.evidence
                + term.evidence;
            let edge = relation.to_edge(source, target);
            if (bound < min_logit && sparse.floor == 0.0) || self.index.contains(Fact::Edge(edge)) {
                continue;
            }
            sparse.conflict = self.compute_pair_conflict(edge);
            let scores = Scores::from(query.compute_logits(is_target_known, (sums, sparse), term));
            output
                .extend((scores.evidence_score >= threshold).then_some((Fact::Edge(edge), scores)));
        }
    }

    /// As [`Self::derive_targets`], for every relation in one direction. Relations share most of
    /// their bodies, and each body is walked once.
    fn derive_all_relations(
        &self,
        scratch: &mut Scratch,
        source: EntityId,
        is_forward: bool,
        threshold: f64,
        output: &mut Vec<ScoredFact>,
    ) {
        let Scratch { walker, accumulator, targets, matches } = scratch;
        let SharedBodies { trie, rules } = self.model.get_shared_bodies(is_forward);
        matches.resize_with(self.model.parts.relations.len(), Vec::new);
        targets.clear();
        trie.match_rules(walker, &self.index, source, None, |body, matched| {
            for index in rules.get_span(body as usize) {
                matches[rules.get_items()[index].0.as_index()]
                    .push((index as u32, targets.len() as u32));
            }
            targets.push(matched.iter().copied());
        });
        let mut source_rules = self.collect_source_rules(source);
        let has_constant_rules = self.is_known(source) || !source_rules.floors.is_empty();
        for (id, matches) in
            matches.iter_mut().enumerate().filter(|(_, it)| has_constant_rules || !it.is_empty())
        {
            let relation = orient_relation(id, is_forward);
            accumulator.reset_terms(self.index.get_entity_count());
            for (rule, row) in matches.drain(..) {
                self.add_path_rule(
                    accumulator,
                    source,
                    &rules.get_items()[rule as usize].1,
                    &targets[row as usize],
                );
            }
            self.add_constant_rules(source, relation, &mut source_rules, accumulator);
            self.derive_targets(source, relation, accumulator, threshold, output);
        }
    }

    /// Caches the terms of all targets that the queries over all relations need.
    fn cache_target_terms(&self, queries: &[(EntityId, QueryScope)]) {
        let heads = &self.model.parts.relations;
        for (is_forward, is_known) in [(true, true), (true, false), (false, true), (false, false)] {
            let is_needed = |&(source, scope): &_| {
                scope == QueryScope::All { is_forward } && self.is_known(source) == is_known
            };
            if self.is_cache_enabled() && queries.iter().any(is_needed) {
                let ids = (0..heads.len())
                    .into_par_iter()
                    .filter(|&id| is_known || !heads[id].rules.is_empty());
                ids.for_each(|id| {
                    drop(self.get_source_terms(orient_relation(id, !is_forward), is_known))
                });
            }
        }
    }

    /// The new edges in the scope of each query whose evidence score reaches `threshold`.
    pub fn derive_edges(
        &self,
        queries: &[(EntityId, QueryScope)],
        threshold: f64,
    ) -> Vec<ScoredFact> {
        self.cache_target_terms(queries);
        let run_query = |PoolGuard { scratch, .. }: &mut PoolGuard, &(source, scope)| {
            let mut derived = Vec::new();
            match scope {
                QueryScope::Relation(relation) => {
                    let accumulator = self.match_path_rules(scratch, source, relation);
                    self.add_constant_rules(
                        source,
                        relation,
                        &mut self.collect_source_rules(source),
                        accumulator,
                    );
                    self.derive_targets(source, relation, accumulator, threshold, &mut derived);
                }
                QueryScope::All { is_forward } => {
                    self.derive_all_relations(scratch, source, is_forward, threshold, &mut derived)
                }
            }
            derived
        };
        let queries = queries.par_iter().with_max_len(8);
        queries.map_init(|| self.pool.acquire_scratch(), run_query).flatten_iter().collect()
    }

    pub fn derive_types(
        &self,
        entities: &[EntityId],
        threshold: f64,
    ) -> impl ParallelIterator<Item = ScoredFact> {
        entities.par_iter().filter(|_| !self.model.parts.classes.is_empty()).flat_map_iter(
            move |&entity| {
                let scored =
                    self.score_new_types(entity).map(|(fact, logits)| (fact, Scores::from(logits)));
                scored.filter(move |(_, scores)| scores.evidence_score >= threshold)
            },
        )
    }
}
