//! Evaluation against values computed analytically, and against scoring every candidate.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use rand::Rng;
use rand::seq::IndexedRandom;
use rgr::graph::TYPE;
use rgr::{Model, Thresholds, Triple};
use rgr_bridge::Network;
use rgr_gnn::paper::{self, Layer, WeightBlock};

use crate::properties::bind_facts;
use crate::random::{PREDICATE_COUNTS, build_model, enumerate_facts};
use crate::random_cases::run_for_both_presets;

/// `p(x, y)` scores 0.75 if `C(y)`, 0.25 if `D(y)`, and else 0.
pub fn build_typed_model() -> Model {
    let mut layer = Layer::new_identity(PREDICATE_COUNTS);
    layer.blocks[WeightBlock::PairFromObject as usize][(0, 0)] = 0.75;
    layer.blocks[WeightBlock::PairFromObject as usize][(1, 0)] = 0.25;
    build_model(Network::Paper(paper::PaperNetwork::new(&[layer], 1).unwrap().into()), 0.5)
}

const GRAPH: [Triple; 5] =
    [["a", TYPE, "C"], ["b", TYPE, "C"], ["c", TYPE, "C"], ["d", TYPE, "D"], ["e", "p", "a"]];

#[test]
fn ranks_are_filtered_and_ties_are_averaged() {
    let model = build_typed_model();
    let ranking = bind_facts(&model, &GRAPH)
        .rank(&[["e", "p", "d"], ["nobody", "p", "d"]], &[["e", "p", "b"]])
        .unwrap();
    // As object, d is behind c alone. As subject, e ties with four others. Two more are misses.
    let compute_mrr = |tied_rank: f64| (1.0 / 2.0 + 1.0 / tied_rank) / 4.0;
    assert_eq!(
        [ranking.optimistic.mrr, ranking.average.mrr, ranking.pessimistic.mrr],
        [compute_mrr(1.0), compute_mrr(3.0), compute_mrr(5.0)]
    );
    assert_eq!(
        (ranking.average.hits1, ranking.average.hits3, ranking.unranked_count),
        (0.0, 0.5, 1)
    );
}

#[test]
fn ranks_match_scoring_every_candidate() {
    run_for_both_presets(60, |model, facts, rng| {
        let predictor = bind_facts(model, &facts);
        let all = enumerate_facts(&predictor.get_graph().get_entities().iter().collect::<Vec<_>>());
        let listed: Vec<_> = all.choose_multiple(rng, 20).copied().collect();
        let (test, filter) = listed.split_at(listed.len() / 2);
        let get_score = |triple| predictor.score(triple).unwrap();
        let mut ranks = Vec::new();
        for &fact in test {
            // A type keeps its subject. A relation keeps its subject, and then its object.
            for fixed_column in [0, 2].into_iter().take(if fact[1] == TYPE { 1 } else { 2 }) {
                let candidates = all.iter().filter(|triple| {
                    triple[1] == fact[1] && triple[fixed_column] == fact[fixed_column]
                });
                let candidates =
                    candidates.filter(|triple| !listed.contains(triple) && !facts.contains(triple));
                let higher = candidates
                    .clone()
                    .filter(|&&triple| get_score(triple) > get_score(fact))
                    .count();
                ranks.push([
                    higher,
                    candidates.filter(|&&triple| get_score(triple) >= get_score(fact)).count(),
                ]);
            }
        }
        let ranking = predictor.rank(test, filter).unwrap();
        for (bound, actual) in [ranking.optimistic, ranking.pessimistic].into_iter().enumerate() {
            let sum: f64 = ranks.iter().map(|counts| 1.0 / (1 + counts[bound]) as f64).sum();
            assert!((actual.mrr - sum / ranks.len() as f64).abs() < 1e-12);
        }
    });
}

#[test]
fn classification_groups_ties() {
    let model = build_typed_model();
    let predictor = bind_facts(&model, &GRAPH);
    let labelled =
        [("a", true), ("b", true), ("c", false), ("d", true), ("e", false), ("nobody", false)];
    let labelled = labelled.map(|(object, label)| (["d", "p", object], label));
    let metrics = predictor.classify(&labelled, Thresholds::from_value(0.5)).unwrap();
    assert_eq!([metrics.precision, metrics.recall, metrics.f1, metrics.accuracy], [2.0 / 3.0; 4]);
    assert!((metrics.auc_pr - (2.0 / 3.0 * 2.0 / 3.0 + 1.0 / 3.0 * 3.0 / 4.0)).abs() < 1e-12);
    assert_eq!(metrics.unscored_count, 1);
    assert_eq!(predictor.choose_thresholds(&labelled).unwrap().relations, 0.125);
}

#[test]
fn the_baseline_and_each_relation_match_counting_every_candidate() {
    run_for_both_presets(30, |model, facts, rng| {
        let predictor = bind_facts(model, &facts);
        let entities =
            BTreeSet::from_iter(facts.iter().flat_map(|&[subject, relation, object]| {
                [subject, if relation == TYPE { subject } else { object }]
            }));
        let all = enumerate_facts(&Vec::from_iter(entities));
        let mut listed: Vec<_> = all.choose_multiple(rng, 20).copied().collect();
        listed.insert(0, ["nobody", "p", "a"]);
        let (test, filter) = listed.split_at(listed.len().div_ceil(2));
        let mut reciprocal_ranks = BTreeMap::<&str, Vec<f64>>::from([("p", vec![0.0; 2])]);
        for &fact in &test[1..] {
            for answer in [2, 0].into_iter().take(if fact[1] == TYPE { 1 } else { 2 }) {
                let count_answers = |triple: &Triple| {
                    facts
                        .iter()
                        .filter(|it| it[1] == fact[1] && it[answer] == triple[answer])
                        .count()
                };
                let candidates = all.iter().filter(|it| {
                    it[1] == fact[1]
                        && it[2 - answer] == fact[2 - answer]
                        && !listed.contains(it)
                        && !facts.contains(it)
                });
                let penalties =
                    candidates.map(|it| match count_answers(it).cmp(&count_answers(&fact)) {
                        Ordering::Greater => 1.0,
                        Ordering::Equal => 0.5,
                        Ordering::Less => 0.0,
                    });
                reciprocal_ranks
                    .entry(fact[1])
                    .or_default()
                    .push(1.0 / (1.0 + penalties.sum::<f64>()));
            }
        }
        let breakdown = predictor.rank_by_relation(test, filter).unwrap();
        let assert_mean = |actual: f64, values: &[f64]| {
            assert!((actual - values.iter().sum::<f64>() / values.len() as f64).abs() < 1e-12);
        };
        assert_eq!(breakdown.total.model, predictor.rank(test, filter).unwrap());
        assert_mean(
            breakdown.total.baseline.average.mrr,
            &Vec::from_iter(reciprocal_ranks.values().flatten().copied()),
        );
        assert!(breakdown.relations.keys().eq(reciprocal_ranks.keys()));
        for (relation, comparison) in &breakdown.relations {
            let own = Vec::from_iter(test.iter().copied().filter(|fact| fact[1] == relation));
            assert_eq!(
                (comparison.fact_count, comparison.model),
                (own.len(), predictor.rank(&own, filter).unwrap())
            );
            assert_mean(comparison.baseline.average.mrr, &reciprocal_ranks[relation.as_str()]);
        }
    });
}

#[test]
fn each_relation_gets_its_most_accurate_threshold() {
    run_for_both_presets(30, |model, facts, rng| {
        let predictor = bind_facts(model, &facts);
        let all = enumerate_facts(&Vec::from_iter(predictor.get_graph().get_entities().iter()));
        let absent = all.into_iter().filter(|fact| fact[1] != TYPE && !facts.contains(fact));
        // `r` has too few labelled facts for a threshold of its own.
        let (rare, frequent): (Vec<_>, Vec<_>) = absent.partition(|fact| fact[1] == "r");
        let selected = frequent.into_iter().chain(rare.into_iter().take(4));
        let labelled = Vec::from_iter(selected.map(|fact| (fact, rng.random_bool(0.4))));
        if [true, false].iter().any(|&label| labelled.iter().all(|it| it.1 == label)) {
            return;
        }
        let thresholds = predictor.choose_thresholds(&labelled).unwrap();
        assert_eq!(thresholds.get_threshold("r"), thresholds.relations);
        let report = predictor.classify(&labelled, thresholds).unwrap();
        for (relation, report) in report.relations.iter().filter(|it| it.1.fact_count >= 5) {
            let own = labelled.iter().filter(|(fact, _)| fact[1] == relation);
            let scored =
                Vec::from_iter(own.map(|&(fact, label)| (predictor.score(fact).unwrap(), label)));
            let count_correct =
                |threshold| scored.iter().filter(|it| (it.0 >= threshold) == it.1).count();
            let best = scored.iter().map(|it| it.0).chain([2.0]).map(count_correct).max().unwrap();
            assert_eq!(report.accuracy, best as f64 / scored.len() as f64);
        }
    });
}
