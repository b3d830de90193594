//! Filtered ranking of held-out facts, by the model and by a frequency baseline.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;
use rgr_gnn::{RankCounts, RankingQuery};
use rgr_graph::{DirectedRelation, EntityId, Fact, Predicate, TYPE, Triple, is_type};
use serde::Serialize;

use crate::{Error, Predictor};

/// Ranking metrics, each from 0 to 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct RankMetrics {
    /// The mean reciprocal rank.
    pub mrr: f64,
    /// The fraction of ranks that are at most 1.
    pub hits1: f64,
    /// The fraction of ranks that are at most 3.
    pub hits3: f64,
    /// The fraction of ranks that are at most 10.
    pub hits10: f64,
}

/// The ranking metrics under each tie-breaking policy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RankingReport {
    /// With a tie counted as its average rank.
    #[serde(flatten)]
    pub average: RankMetrics,
    /// With the fact first among its ties.
    pub optimistic: RankMetrics,
    /// With the fact last among its ties.
    pub pessimistic: RankMetrics,
    /// The number of facts with an unknown name. They count as misses.
    #[serde(rename = "unranked")]
    pub unranked_count: usize,
}

/// The ranks that the model and the frequency baseline give to the same facts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct RankingComparison {
    /// The number of test facts.
    #[serde(rename = "ranked")]
    pub fact_count: usize,
    /// The model's metrics.
    #[serde(flatten)]
    pub model: RankingReport,
    /// The metrics of ranking each candidate by how often it is an answer of the directed relation
    /// in K, and each class by its size.
    pub baseline: RankingReport,
}

/// The result of [`Predictor::rank_by_relation`].
#[derive(Clone, Debug, PartialEq)]
pub struct RankingBreakdown {
    /// The metrics of all test facts.
    pub total: RankingComparison,
    /// The metrics of each relation's test facts. Type facts are under `rdf:type`.
    pub relations: BTreeMap<String, RankingComparison>,
}

/// A query for the targets of `source` under `relation`, or with `None` for its classes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct QueryKey {
    relation: Option<DirectedRelation>,
    source: EntityId,
}

/// The queries that `fact` answers, each with the id of the answer.
fn list_queries(fact: Fact) -> Vec<(QueryKey, u32)> {
    let key = |relation, source| QueryKey { relation, source };
    match fact {
        Fact::Edge(edge) => vec![
            (key(Some(edge.relation.to_forward()), edge.subject), edge.object.0),
            (key(Some(edge.relation.to_backward()), edge.object), edge.subject.0),
        ],
        Fact::Type(type_fact) => vec![(key(None, type_fact.entity), type_fact.class.0)],
    }
}

/// `tie_fraction` is the fraction of the tied candidates that rank above an answer.
fn compute_metrics(counts: &[RankCounts], miss_count: usize, tie_fraction: f64) -> RankMetrics {
    let ranks = counts.iter().map(|it| 1.0 + it.higher as f64 + tie_fraction * it.tied as f64);
    let mean = |metric: &dyn Fn(f64) -> f64| {
        ranks.clone().fold(0.0, |sum, rank| sum + metric(rank)) / (counts.len() + miss_count) as f64
    };
    let hits = |max_rank: f64| mean(&|rank| f64::from(rank <= max_rank));
    RankMetrics { mrr: mean(&f64::recip), hits1: hits(1.0), hits3: hits(3.0), hits10: hits(10.0) }
}

/// The test facts of one relation, or of all.
#[derive(Clone, Copy, Default)]
struct FactCounts {
    total: usize,
    /// The number of facts with an unknown name.
    unranked: usize,
    /// The number of queries of those facts.
    misses: usize,
}

impl FactCounts {
    fn add_fact(&mut self, relation: &str, is_ranked: bool) {
        self.total += 1;
        if !is_ranked {
            self.unranked += 1;
            self.misses += if is_type(relation) { 1 } else { 2 };
        }
    }

    fn create_report(self, ranks: &[RankCounts]) -> RankingReport {
        RankingReport {
            average: compute_metrics(ranks, self.misses, 0.5),
            optimistic: compute_metrics(ranks, self.misses, 0.0),
            pessimistic: compute_metrics(ranks, self.misses, 1.0),
            unranked_count: self.unranked,
        }
    }

    fn create_comparison(self, ranks: &[Vec<RankCounts>; 2]) -> RankingComparison {
        let [model, baseline] = ranks.each_ref().map(|ranks| self.create_report(ranks));
        RankingComparison { fact_count: self.total, model, baseline }
    }
}

/// The queries of one directed relation. With `None`, the answers and exclusions are class ids.
struct QueryGroup {
    relation: Option<DirectedRelation>,
    queries: Vec<RankingQuery>,
}

/// The queries of a test set.
struct RankingTask<'t> {
    groups: Vec<QueryGroup>,
    total: FactCounts,
    relations: BTreeMap<&'t str, FactCounts>,
}

impl Predictor {
    /// Ranks each relation fact against all other objects and all other subjects, and each type
    /// fact against all other classes. Facts of the graph, `test` and `filter` are filtered out.
    pub fn rank(&self, test: &[Triple], filter: &[Triple]) -> Result<RankingReport, Error> {
        let RankingTask { groups, total, .. } = self.build_ranking_task(test, filter)?;
        let ranks = groups.par_iter().with_max_len(1).flat_map_iter(|it| self.rank_by_score(it));
        Ok(total.create_report(&ranks.collect::<Vec<_>>()))
    }

    /// As [`rank`](Self::rank), with the metrics of each relation and of a frequency baseline.
    pub fn rank_by_relation(
        &self,
        test: &[Triple],
        filter: &[Triple],
    ) -> Result<RankingBreakdown, Error> {
        let RankingTask { groups, total, relations } = self.build_ranking_task(test, filter)?;
        let rank_group = |group| [self.rank_by_score(group), self.rank_by_frequency(group)];
        let group_ranks: Vec<_> = groups.par_iter().with_max_len(1).map(rank_group).collect();
        let mut total_ranks = <[Vec<RankCounts>; 2]>::default();
        let mut relation_ranks = HashMap::<&str, [Vec<RankCounts>; 2]>::default();
        for (group, [model, baseline]) in groups.iter().zip(&group_ranks) {
            let name = group.relation.map_or(TYPE, |relation| {
                self.graph.get_vocabulary().get_name(Predicate::Relation(relation.get_relation()))
            });
            for ranks in [&mut total_ranks, relation_ranks.entry(name).or_default()] {
                ranks[0].extend(model);
                ranks[1].extend(baseline);
            }
        }
        let relations = relations.into_iter().map(|(name, counts)| {
            let ranks = relation_ranks.remove(name).unwrap_or_default();
            (name.into(), counts.create_comparison(&ranks))
        });
        Ok(RankingBreakdown {
            total: total.create_comparison(&total_ranks),
            relations: relations.collect(),
        })
    }

    fn build_ranking_task<'t>(
        &self,
        test: &[Triple<'t>],
        filter: &[Triple],
    ) -> Result<RankingTask<'t>, Error> {
        if test.is_empty() {
            return Err(Error::EmptyTestSet);
        }
        let mut answers = BTreeMap::<QueryKey, Vec<EntityId>>::new();
        let (mut total, mut relations) = (FactCounts::default(), BTreeMap::<_, FactCounts>::new());
        for &triple @ [_, relation, _] in test {
            let fact = self.find_scorable_fact(triple);
            let name = if is_type(relation) { TYPE } else { relation };
            total.add_fact(name, fact.is_some());
            relations.entry(name).or_default().add_fact(name, fact.is_some());
            for (key, answer) in fact.into_iter().flat_map(list_queries) {
                answers.entry(key).or_default().push(EntityId(answer));
            }
        }
        let mut filtered = HashMap::<QueryKey, Vec<EntityId>>::default();
        let true_facts = filter.iter().filter_map(|&triple| self.find_scorable_fact(triple));
        for (key, answer) in true_facts.flat_map(list_queries) {
            filtered.entry(key).or_default().push(EntityId(answer));
        }
        let index = self.scorer.get_index();
        let absent: Vec<_> = index.get_entities().filter(|&it| self.is_absent(it)).collect();
        let mut groups = BTreeMap::<_, Vec<RankingQuery>>::new();
        for (key @ QueryKey { relation, source }, answers) in answers {
            let mut excluded = match relation {
                Some(relation) => [index.get_neighbours(source, relation), &absent].concat(),
                None => index.get_classes(source).iter().map(|class| EntityId(class.0)).collect(),
            };
            excluded.extend(answers.iter().chain(filtered.get(&key).into_iter().flatten()));
            excluded.sort_unstable();
            excluded.dedup();
            groups.entry(relation).or_default().push(RankingQuery { source, answers, excluded });
        }
        let groups = groups.into_iter().map(|(relation, queries)| QueryGroup { relation, queries });
        Ok(RankingTask { groups: groups.collect(), total, relations })
    }

    /// The model's rank counts of each answer of each query, in order.
    fn rank_by_score(&self, QueryGroup { relation, queries }: &QueryGroup) -> Vec<RankCounts> {
        if let Some(relation) = *relation {
            return self.scorer.count_ranks(relation, queries);
        }
        let ranks = queries.par_iter().flat_map_iter(|query| {
            let scores = self.scorer.score_facts(&self.list_type_candidates(query.source));
            RankCounts::from_scores(
                scores.iter().map(|it| it.score).collect(),
                query.answers.iter().map(|id| id.as_index()),
                query.excluded.iter().map(|id| id.as_index()),
            )
        });
        ranks.collect()
    }

    /// For each candidate, the number of facts of K in which it is an answer of `relation`.
    fn count_answer_frequencies(&self, relation: Option<DirectedRelation>) -> Vec<usize> {
        let index = self.scorer.get_index();
        if let Some(relation) = relation {
            let count_sources = |entity| index.get_neighbours(entity, relation.to_inverse()).len();
            return index.get_entities().map(count_sources).collect();
        }
        let mut class_sizes = vec![0; self.model.vocabulary.classes.len()];
        for class in index.get_entities().flat_map(|entity| index.get_classes(entity)) {
            class_sizes[class.as_index()] += 1;
        }
        class_sizes
    }

    /// The baseline's rank counts of each answer of each query, in order.
    fn rank_by_frequency(&self, group: &QueryGroup) -> Vec<RankCounts> {
        let frequencies = self.count_answer_frequencies(group.relation);
        let get_frequency = |id: &EntityId| frequencies[id.as_index()];
        let sort_frequencies = |mut values: Vec<usize>| {
            values.sort_unstable();
            values
        };
        let candidates = sort_frequencies(frequencies.clone());
        let mut ranks = Vec::new();
        for query in &group.queries {
            let excluded = sort_frequencies(query.excluded.iter().map(get_frequency).collect());
            let count_at_least = |minimum: usize| {
                let [all, excluded] = [&candidates, &excluded]
                    .map(|sorted| sorted.len() - sorted.partition_point(|&it| it < minimum));
                all - excluded
            };
            ranks.extend(query.answers.iter().map(get_frequency).map(|frequency| {
                let higher = count_at_least(frequency + 1);
                RankCounts { higher, tied: count_at_least(frequency) - higher }
            }));
        }
        ranks
    }
}
