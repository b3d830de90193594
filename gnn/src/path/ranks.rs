//! Ranking answers without scoring every entity.
//!
//! Where no rule matches, a score is monotone in the target's term. So the terms are sorted once
//! for each directed relation, and a query corrects the count for the targets that have a rule.

use std::borrow::Cow;

use rayon::prelude::*;
use rgr_graph::{DirectedRelation, EntityId};

use super::accumulator::{PoolGuard, Scratch};
use super::argument::EntityTerm;
use super::binding::PathScorer;
use super::head::logit_to_score;
use super::query::EdgeQuery;
use crate::scorer::{RankCounts, RankingQuery};

/// The terms of all targets of a directed relation, for the known sources or for the others.
pub(super) struct SortedTargets<'a> {
    pub terms: Cow<'a, [EntityTerm]>,
    /// The unknown targets, and the known ones, each by ascending net term.
    pub sorted: [Vec<EntityId>; 2],
}

impl PathScorer {
    pub fn sort_targets(
        &self,
        relation: DirectedRelation,
        is_source_known: bool,
    ) -> SortedTargets<'_> {
        let terms = self.get_source_terms(relation.to_inverse(), is_source_known);
        let sorted = [false, true].map(|is_known| {
            let targets =
                self.index.get_entities().filter(|&target| self.is_known(target) == is_known);
            let mut targets: Vec<_> =
                targets.map(|target| (terms[target.as_index()].net, target)).collect();
            targets.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
            targets.into_iter().map(|(_, target)| target).collect()
        });
        SortedTargets { terms, sorted }
    }

    fn rank_answers(
        &self,
        scratch: &mut Scratch,
        edges: &EdgeQuery,
        query: &RankingQuery,
        targets: &SortedTargets,
    ) -> Vec<RankCounts> {
        let (accumulator, SortedTargets { terms, sorted }) = (edges.match_rules(scratch), targets);
        let score_target = |target: EntityId, rule_terms| {
            logit_to_score(
                edges
                    .compute_logits(self.is_known(target), rule_terms, terms[target.as_index()])
                    .net,
            )
        };
        let matched =
            accumulator.iter_targets().filter(|id| query.excluded.binary_search(id).is_err());
        let matched_scores: Vec<_> =
            matched.clone().map(|id| score_target(id, accumulator.get_terms(id))).collect();
        let removed = matched.chain(query.excluded.iter().copied());
        let removed: Vec<_> =
            removed.map(|id| (self.is_known(id), terms[id.as_index()].net)).collect();
        let count_scores = |is_counted: &dyn Fn(f64) -> bool| {
            let mut count = matched_scores.iter().filter(|&&score| is_counted(score)).count();
            for (sorted, is_known) in sorted.iter().zip([false, true]) {
                let counted = &sorted[sorted
                    .partition_point(|&id| !is_counted(score_target(id, Default::default())))..];
                let min_term = counted.first().map_or(f64::INFINITY, |id| terms[id.as_index()].net);
                count += counted.len()
                    - removed.iter().filter(|it| it.0 == is_known && it.1 >= min_term).count();
            }
            count
        };
        let given = self.index.get_neighbours(edges.source, edges.relation);
        Vec::from_iter(query.answers.iter().map(|&answer| {
            let is_given = given.binary_search(&answer).is_ok();
            let score =
                if is_given { 1.0 } else { score_target(answer, accumulator.get_terms(answer)) };
            let higher = count_scores(&|other| other > score);
            RankCounts { higher, tied: count_scores(&|other| other >= score) - higher }
        }))
    }

    /// Calls `visit` for each of `queries`, whose source `get_source` returns, on all threads.
    pub fn map_queries<Q: Sync, T: Send>(
        &self,
        relation: DirectedRelation,
        queries: &[Q],
        get_source: impl Fn(&Q) -> EntityId + Sync,
        visit: impl Fn(&mut Scratch, &EdgeQuery, &Q, &SortedTargets) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let targets = [false, true].map(|is_known| {
            let is_needed =
                queries.iter().any(|query| self.is_known(get_source(query)) == is_known);
            is_needed.then(|| self.sort_targets(relation, is_known))
        });
        let run_query = |PoolGuard { scratch, .. }: &mut PoolGuard, query: &Q| {
            let edges = EdgeQuery::new(self, get_source(query), relation);
            let targets = targets[usize::from(edges.is_source_known)].as_ref();
            targets.map_or(Vec::new(), |targets| visit(scratch, &edges, query, targets))
        };
        queries
            .par_iter()
            .with_max_len(4)
            .map_init(|| self.pool.acquire_scratch(), run_query)
            .flatten_iter()
            .collect()
    }

    pub fn rank_by_terms(
        &self,
        relation: DirectedRelation,
        queries: &[RankingQuery],
    ) -> Vec<RankCounts> {
        self.map_queries(
            relation,
            queries,
            |query| query.source,
            |scratch, edges, query, targets| self.rank_answers(scratch, edges, query, targets),
        )
    }
}
