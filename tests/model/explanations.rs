//! Certificates, reasons, conflicts and audits, against the Datalog engine and against rescoring.

use std::collections::BTreeSet;

use rand::seq::{IndexedRandom, SliceRandom};
use rgr::datalog::{Options, derive, measure};
use rgr::graph::TYPE;
use rgr::rules::mining::RuleCounts;
use rgr::{Explanation, Graph, PredictionStatus, Predictor, Rule, Triple, parse_rules};

use crate::properties::bind_facts;
use crate::random::{ENTITIES, enumerate_facts};
use crate::random_cases::run_for_all_models;
use crate::random_path::{PathCase, run_for_path_variants};

fn build_engine_options() -> Options {
    Options { once: true, threads: 1, ..Options::default() }
}

fn count_matches(rule: &Rule, graph: &Graph) -> RuleCounts {
    measure(std::slice::from_ref(rule), graph, &build_engine_options()).unwrap()[0].to_counts()
}

/// Whether one application of `rule` to `facts` gives `triple`.
fn is_conclusion(rule: &Rule, facts: &[Triple], triple: Triple) -> bool {
    let graph = facts.iter().copied().collect();
    let derived = derive(std::slice::from_ref(rule), &graph, &build_engine_options()).unwrap();
    derived.iter().any(|fact| fact.to_tuple().to_triple().is_some_and(|names| names == triple))
}

fn convert_to_probability(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

#[track_caller]
pub fn assert_reads_back(rule: &Rule) {
    assert_eq!(parse_rules(&rule.to_string()).unwrap(), std::slice::from_ref(rule));
}

/// Checks that the facts of a certificate are in the graph, suffice, are minimal, and match its rule.
pub fn check_certificate(predictor: &Predictor, explanation: &Explanation) {
    let Explanation { triple, evidence_score, status, rule, facts, .. } = explanation;
    let model = &predictor.get_model().clone().with_trusted_names();
    let min_score = evidence_score.min(model.options().delta);
    let suffices = |facts: &[Triple]| {
        let smaller = bind_facts(model, facts);
        let prediction = smaller.predict_triples(&[*triple])[0];
        let is_inferred = || {
            let inferred = smaller.infer_about(&triple[..1], 0.0).unwrap();
            inferred.iter().any(|it| it.triple == *triple)
        };
        prediction.is_some_and(|it| it.evidence_score >= min_score)
            && (matches!(status, PredictionStatus::ReadOnly | PredictionStatus::Given)
                || is_inferred())
    };
    assert!(facts.iter().all(|&fact| predictor.get_graph().contains(fact)));
    assert!(suffices(facts), "{explanation:?}");
    for omitted in 0..facts.len() {
        assert!(!suffices(&[&facts[..omitted], &facts[omitted + 1..]].concat()), "{explanation:?}");
    }
    assert!(rule.weight.unwrap() >= min_score, "{explanation:?}");
    assert_reads_back(rule);
    if *status != PredictionStatus::ReadOnly {
        assert_eq!(model.guaranteed_score(rule).ok(), rule.weight, "{explanation:?}");
    }
}

#[test]
fn every_score_has_a_minimal_certificate() {
    let (mut statuses, mut constant_count) = (BTreeSet::new(), 0);
    run_for_all_models(25, |model, facts, rng| {
        let predictor = bind_facts(model, &facts);
        let mut queried =
            enumerate_facts(&predictor.get_graph().get_entities().iter().collect::<Vec<_>>());
        queried.shuffle(rng);
        let derived = predictor.infer(0.0, None).unwrap();
        for &triple in queried.iter().take(25) {
            let explanation = predictor.explain(triple).unwrap();
            check_certificate(&predictor, &explanation);
            statuses.insert(explanation.status as u8);
            let is_derived = derived
                .iter()
                .any(|it| it.triple == triple && it.evidence_score >= model.options().delta);
            assert_eq!(
                explanation.status == PredictionStatus::Derived,
                is_derived,
                "{explanation:?}"
            );
            let Explanation { rule, facts, .. } = &explanation;
            constant_count +=
                usize::from(rule.head.terms.iter().any(|it| it.as_constant().is_some()));
            let counts = predictor.count_rule_matches(&explanation).unwrap();
            if !facts.is_empty() {
                assert!(is_conclusion(rule, facts, triple), "{explanation:?}");
                assert_eq!(counts, Some(count_matches(rule, predictor.get_graph())), "{rule}");
            }
        }
    });
    assert!(statuses.len() == 4 && constant_count > 50);
}

/// Checks that the shares of `triple` add up to its logit, and that the engine confirms the facts
/// and the counts of each reason and conflict. Returns the numbers of reasons and of conflicts.
pub fn check_reasons(predictor: &Predictor, triple: Triple, top: usize) -> [usize; 2] {
    let (explanation, graph) = (predictor.explain_top(triple, top).unwrap(), predictor.get_graph());
    let Explanation { reasons, conflicts, priors, other_contribution, logit, .. } = &explanation;
    let evidence = priors.predicate
        + priors.subject
        + priors.object
        + other_contribution
        + reasons.iter().map(|it| it.contribution).sum::<f64>();
    let sum = evidence + conflicts.iter().map(|it| it.contribution).sum::<f64>();
    assert!((sum - logit.unwrap()).abs() < 1e-9, "{sum}: {explanation:?}");
    if explanation.status != PredictionStatus::Given {
        for (logit, score) in [(sum, explanation.score), (evidence, explanation.evidence_score)] {
            assert!(
                (convert_to_probability(logit) - score).abs() <= 1e-6 * score + 1e-37,
                "{explanation:?}"
            );
        }
    }
    assert!(reasons.len() == top || explanation.other_reason_count == 0);
    assert!(reasons.is_sorted_by(|a, b| a.contribution >= b.contribution));
    assert!(conflicts.is_sorted_by(|a, b| a.contribution <= b.contribution));
    for reason in reasons.iter().chain(conflicts) {
        assert!(
            reason.facts.iter().all(|&fact| fact != triple && graph.contains(fact)),
            "{triple:?}: {reason:?}"
        );
        assert_reads_back(&reason.rule);
    }
    for reason in reasons {
        assert!(
            reason.contribution >= 0.0 && is_conclusion(&reason.rule, &reason.facts, triple),
            "{triple:?}: {reason:?}"
        );
        assert_eq!(reason.counts, count_matches(&reason.rule, graph), "{}", reason.rule);
    }
    let is_same_predicate =
        |it: &Triple| it[1] == triple[1] && (it[1] != TYPE || it[2] == triple[2]);
    let body_size = graph.iter_triples().filter(is_same_predicate).count() as u64;
    for conflict in conflicts {
        // With its first atom as its head, a constraint derives the facts that violate it.
        let head = conflict.rule.iter_positive_atoms().next().unwrap().clone();
        let rule = Rule { head, ..conflict.rule.clone() };
        assert!(conflict.rule.is_constraint() && conflict.contribution < 0.0);
        assert!(
            is_conclusion(&rule, &[&conflict.facts[..], &[triple]].concat(), triple),
            "{triple:?}: {conflict:?}"
        );
        let support = body_size - count_matches(&rule, graph).body_size;
        assert_eq!(conflict.counts, RuleCounts { support, body_size }, "{}", conflict.rule);
    }
    [reasons.len(), conflicts.len()]
}

#[test]
fn reasons_and_conflicts_add_up_and_have_exact_counts() {
    let mut totals = [0; 2];
    run_for_path_variants(12, |PathCase { model, facts, .. }, rng| {
        let predictor = bind_facts(model, facts);
        let all = enumerate_facts(&Vec::from_iter(predictor.get_graph().get_entities().iter()));
        let given = Vec::from_iter(all.iter().filter(|fact| facts.contains(fact)).copied());
        let queried = all.choose_multiple(rng, 14).chain(given.choose_multiple(rng, 4));
        for (&triple, top) in queried.zip([0, 1, 3, usize::MAX].into_iter().cycle()) {
            let counts = check_reasons(&predictor, triple, top);
            totals = [totals[0] + counts[0], totals[1] + counts[1]];
        }
    });
    assert!(totals.iter().all(|&total| total > 200), "{totals:?}");
}

#[test]
fn an_audit_scores_each_fact_as_if_it_were_absent() {
    let mut loop_count = 0;
    run_for_path_variants(30, |PathCase { model, families, facts, .. }, _| {
        // A predicate that the model lacks keeps each entity in the graph.
        let facts = [facts.clone(), ENTITIES.map(|name| [name, TYPE, "Unknown"]).into()].concat();
        let predictor = bind_facts(model, &facts);
        let suspects = predictor.audit(usize::MAX).unwrap();
        let unknown_count = predictor.iter_unknown_facts().count();
        assert_eq!(suspects.len() + unknown_count, predictor.get_graph().get_facts().len());
        assert!(suspects.is_sorted_by(|a, b| a.suspicion >= b.suspicion));
        assert_eq!(predictor.audit(3).unwrap(), suspects[..suspects.len().min(3)]);
        for suspect in suspects {
            let logit = predictor.explain(suspect.triple).unwrap().logit.unwrap();
            assert!((suspect.score - convert_to_probability(logit)).abs() < 1e-9, "{suspect:?}");
            assert!((0.0..=1.0).contains(&suspect.suspicion), "{suspect:?}");
            if let Some(alternative) = suspect.alternative {
                let differences = (0..3).filter(|&it| alternative.triple[it] != suspect.triple[it]);
                assert!(differences.count() == 1 && !facts.contains(&alternative.triple));
                assert_eq!(predictor.predict_triples(&[alternative.triple]), [Some(alternative)]);
            }
            if !families.has_constants {
                let others =
                    Vec::from_iter(facts.iter().copied().filter(|&it| it != suspect.triple));
                let expected = bind_facts(model, &others).score(suspect.triple).unwrap();
                assert!((suspect.score / expected - 1.0).abs() < 1e-6, "{suspect:?} != {expected}");
                loop_count += usize::from(suspect.triple[0] == suspect.triple[2]);
            }
        }
    });
    assert!(loop_count > 20);
}
