//! Scoring, querying, inference and ranking agree with each other.

use std::collections::{BTreeMap, BTreeSet};

use rand::seq::IndexedRandom;
use rgr::graph::TYPE;
use rgr::{Predictor, Query, Triple};

use crate::properties::bind_facts;
use crate::random::enumerate_facts;
use crate::random_cases::run_for_all_models;
use crate::random_path::{PathCase, run_for_path_variants};

/// Checks that each query for one of `triples` gives it the score that it has by itself.
pub fn check_queries(predictor: &Predictor, triples: &[Triple]) {
    let graph = predictor.get_graph();
    let names = graph.iter_triples().flat_map(|[subject, _, object]| [subject, object]);
    let (present, delta) = (BTreeSet::from_iter(names), predictor.get_model().options().delta);
    let inferred = predictor.infer(0.0, None).unwrap().into_iter();
    let derived = inferred.filter(|it| it.evidence_score >= delta).map(|it| it.triple);
    let derived = BTreeSet::from_iter(derived);
    for expected in predictor.predict_triples(triples).into_iter().map(Option::unwrap) {
        let triple @ [subject, relation, object] = expected.triple;
        assert_eq!(predictor.score(triple).unwrap(), expected.score);
        // A constant that the graph lacks is an answer only in a fact of M(K).
        let is_present =
            present.contains(subject) && (relation == TYPE || present.contains(object));
        let is_answer = !graph.contains(triple) && (is_present || derived.contains(&triple));
        let queries = [
            Query::Object(subject, relation),
            Query::Subject(relation, object),
            Query::Relation(subject, object),
        ];
        for query in queries.into_iter().take(if relation == TYPE { 2 } else { 3 }) {
            let answers = predictor.predict(query, usize::MAX).unwrap();
            let answer = answers.iter().find(|answer| answer.triple == triple);
            assert_eq!(answer, is_answer.then_some(&expected), "{query:?}");
        }
    }
}

/// Checks the rank of the edge `triple` against a count over all entities that have a fact.
pub fn check_rank(predictor: &Predictor, triple @ [subject, relation, object]: Triple) {
    let (graph, score) = (predictor.get_graph(), predictor.score(triple).unwrap());
    let names = graph.iter_triples().flat_map(|[a, p, b]| [a, if p == TYPE { a } else { b }]);
    let names = BTreeSet::from_iter(names);
    let mut expected = [0.0; 2];
    for replaces_object in [true, false] {
        let candidates = names.iter().map(|&name| match replaces_object {
            true => [subject, relation, name],
            false => [name, relation, object],
        });
        let candidates =
            Vec::from_iter(candidates.filter(|&it| it != triple && !graph.contains(it)));
        let scores = Vec::from_iter(predictor.score_triples(&candidates).into_iter().flatten());
        expected[0] += 0.5 / (1 + scores.iter().filter(|&&other| other > score).count()) as f64;
        expected[1] += 0.5 / (1 + scores.iter().filter(|&&other| other >= score).count()) as f64;
    }
    let report = predictor.rank(&[triple], &[]).unwrap();
    assert_eq!([report.optimistic.mrr, report.pessimistic.mrr], expected, "{triple:?}");
}

#[test]
fn ranks_match_counting_with_constants_and_conflicts() {
    run_for_path_variants(20, |PathCase { model, facts, .. }, rng| {
        let predictor = bind_facts(model, facts);
        let all = enumerate_facts(&Vec::from_iter(predictor.get_graph().get_entities().iter()));
        let edges = all.choose_multiple(rng, 30).filter(|triple| triple[1] != TYPE);
        edges.for_each(|&triple| check_rank(&predictor, triple));
    });
}

#[test]
fn a_score_does_not_depend_on_the_query_type() {
    run_for_all_models(40, |model, facts, _| {
        let predictor = bind_facts(model, &facts);
        let queried =
            enumerate_facts(&predictor.get_graph().get_entities().iter().collect::<Vec<_>>());
        let together: BTreeMap<_, _> =
            queried.iter().copied().zip(predictor.score_triples(&queried)).collect();
        check_queries(&predictor, &queried);
        let all = predictor.infer(0.0, None).unwrap();
        assert!(
            all.iter().all(|prediction| Some(prediction.score) == together[&prediction.triple])
        );
        assert!(
            all.is_sorted_by(
                |a, b| a.score > b.score || (a.score == b.score && a.triple < b.triple)
            )
        );
        assert_eq!(predictor.infer(0.0, Some(5)).unwrap(), all[..all.len().min(5)]);
        let above: Vec<_> =
            all.iter().copied().filter(|prediction| prediction.score >= 0.4).collect();
        assert_eq!(predictor.infer(0.4, None).unwrap(), above);
        let subjects: Vec<_> = predictor.get_graph().get_entities().iter().step_by(2).collect();
        let about = above.into_iter().filter(|prediction| subjects.contains(&prediction.triple[0]));
        assert_eq!(predictor.infer_about(&subjects, 0.4).unwrap(), Vec::from_iter(about));
    });
}
