//! Both models against their formulas, written out naively.

use std::collections::{BTreeMap, BTreeSet};

use rgr::{Model, Triple};
use rgr_bridge::Network;
use rgr_gnn::paper::{self, WeightBlock};
use rgr_graph::TYPE;

use crate::path_formula::PathFormula;
use crate::properties::bind_facts;
use crate::random::{CLASSES, RELATIONS, enumerate_facts};
use crate::random_cases::run_for_both_presets;
use crate::random_path::{KNOWN_ENTITIES, PathCase, run_for_path_variants};

/// A pair, or an entity with no second name.
type Node<'a> = (&'a str, Option<&'a str>);

/// Equation 5 on every node, read-only pairs included.
fn evaluate_equation_5<'a>(
    network: &paper::PaperNetwork,
    entities: &[&'a str],
    facts: &[Triple<'a>],
) -> BTreeMap<Triple<'a>, f64> {
    let linked: BTreeSet<_> = facts
        .iter()
        .filter(|fact| RELATIONS.contains(&fact[1]))
        .flat_map(|&[a, _, b]| [(a, b), (b, a)])
        .collect();
    let mut pairs = linked.clone();
    for _ in 1..network.get_hop_count() {
        let longer = pairs.iter().flat_map(|&(a, b)| {
            linked
                .iter()
                .filter(move |link| link.0 == b && link.1 != a)
                .map(move |link| (a, link.1))
        });
        pairs.extend(longer.collect::<Vec<_>>());
    }
    let get_fact = |(a, b): Node<'a>, feature: usize| {
        b.map_or([a, TYPE, CLASSES[feature]], |b| [a, RELATIONS[feature], b])
    };
    let list_messages = |(a, b): Node<'a>| -> Vec<(WeightBlock, Node<'a>)> {
        let Some(b) = b else {
            let neighbours = pairs.iter().filter(|pair| pair.0 == a).flat_map(|&(_, b)| {
                [
                    (WeightBlock::EntityFromNeighbours, (b, None)),
                    (WeightBlock::EntityAsSubject, (a, Some(b))),
                    (WeightBlock::EntityAsObject, (b, Some(a))),
                ]
            });
            return neighbours.chain([(WeightBlock::EntityFromSelf, (a, None))]).collect();
        };
        vec![
            (WeightBlock::PairFromSelf, (a, Some(b))),
            (WeightBlock::PairFromInverse, (b, Some(a))),
            (WeightBlock::PairFromSubject, (a, None)),
            (WeightBlock::PairFromObject, (b, None)),
        ]
    };
    let iter_nodes = || {
        entities
            .iter()
            .flat_map(|&a| entities.iter().map(|&b| Some(b)).chain([None]).map(move |b| (a, b)))
    };
    let mut state: BTreeMap<_, _> = enumerate_facts(entities)
        .into_iter()
        .map(|fact| (fact, f64::from(facts.contains(&fact))))
        .collect();
    for layer in network.get_layers() {
        let next = iter_nodes().flat_map(|node| (0..3).map(move |head| (node, head))).map(
            |(node, head)| {
                let messages = list_messages(node)
                    .into_iter()
                    .flat_map(|message| (0..3).map(move |body| (message, body)));
                let sum: f64 = messages
                    .map(|((block, from), body)| {
                        layer.blocks[block as usize][(body, head)] * state[&get_fact(from, body)]
                    })
                    .sum();
                (
                    get_fact(node, head),
                    (sum + layer.biases[usize::from(node.1.is_none())][head]).clamp(0.0, 1.0),
                )
            },
        );
        state = next.collect();
    }
    state
}

#[test]
fn scores_follow_the_formulas() {
    run_for_both_presets(30, |model, facts, _| {
        let predictor = bind_facts(model, &facts);
        let entities: Vec<_> = predictor.get_graph().get_entities().iter().collect();
        let expected = match model.get_network() {
            Network::Paper(network) => evaluate_equation_5(network, &entities, &facts),
            Network::Path(_) => {
                let formula = PathFormula::new(model, &Default::default(), &facts);
                let all = enumerate_facts(&entities).into_iter();
                all.map(|fact| (fact, formula.evaluate_fact(fact).scores.score)).collect()
            }
        };
        for (fact, expected) in expected {
            let score = predictor.score(fact).unwrap();
            assert!((score - expected).abs() < 1e-5, "{fact:?}: {score} is not {expected}");
        }
    });
}

/// The entities that the heads of the rules with a floor name.
fn list_head_constants(model: &Model) -> Vec<&'static str> {
    let Network::Path(network) = model.get_network() else { return Vec::new() };
    let heads = network.get_parts().constant_floors.iter().map(|(rule, _)| rule.head);
    heads.filter_map(|head| Some(KNOWN_ENTITIES[head.get_constant()?.as_index()])).collect()
}

#[test]
fn both_scores_and_the_inferred_facts_follow_the_path_formula() {
    let (mut conflict_count, mut absent_count) = (0, 0);
    run_for_path_variants(30, |PathCase { model, inputs, facts, .. }, _| {
        let (predictor, formula) =
            (bind_facts(model, facts), PathFormula::new(model, inputs, facts));
        let occurs = |name| facts.iter().any(|fact| fact.contains(&name));
        let constants = list_head_constants(model);
        let mut entities = vec!["a", "b", "c", "d", "e", "f", "g", "h"];
        entities.retain(|name| occurs(name) || constants.contains(name));
        let (all, mut expected_facts) = (enumerate_facts(&entities), BTreeSet::new());
        for (&fact, actual) in all.iter().zip(predictor.predict_triples(&all)) {
            let (actual, expected) = (actual.unwrap(), formula.evaluate_fact(fact));
            let errors = [
                actual.score / expected.scores.score - 1.0,
                actual.evidence_score / expected.scores.evidence_score - 1.0,
            ];
            assert!(errors.iter().all(|it| it.abs() < 1e-4), "{actual:?} != {:?}", expected.scores);
            assert!(actual.score <= actual.evidence_score);
            conflict_count += usize::from(actual.score < actual.evidence_score);
            let is_derivable = if fact[1] == TYPE { occurs(fact[0]) } else { expected.is_matched };
            if is_derivable && !facts.contains(&fact) {
                absent_count += usize::from(!occurs(fact[0]));
                expected_facts.insert(fact);
            }
        }
        let inferred = predictor.infer(0.0, None).unwrap();
        assert_eq!(BTreeSet::from_iter(inferred.iter().map(|it| it.triple)), expected_facts);
        assert_eq!(inferred.len(), expected_facts.len());
    });
    assert!(conflict_count > 1000 && absent_count > 100, "{conflict_count}, {absent_count}");
}
