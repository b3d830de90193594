//! Mining against the Datalog engine.

use std::collections::BTreeMap;

use rand::Rng;
use rgr::{Graph, Rule};
use rgr_graph::{ClassId, DirectedRelation, Feature, Index, Path, RelationId};
use rgr_rules::mining::{
    ConstantMiningError, MinedRule, MiningLimits, Pattern, RuleCounts, RuleShape, count_path_rules,
    mine_constant_rules, mine_denial_rules, mine_path_rules, mine_rules,
};
use rgr_tensor::create_rng;

use crate::random::generate_facts;

/// Every rule of up to three atoms that mining should consider.
fn enumerate_shapes(graph: &Graph) -> Vec<RuleShape> {
    let relations = || (0..graph.get_vocabulary().relations.len() as u32).map(RelationId);
    let classes = || (0..graph.get_vocabulary().classes.len() as u32).map(ClassId);
    let directed_relations = || (0..2 * relations().len() as u32).map(DirectedRelation);
    let (mut shapes, mut paths) = (Vec::new(), vec![Path::default()]);
    for _ in 0..3 {
        paths = paths
            .iter()
            .flat_map(|path| directed_relations().map(|relation| path.with_step(relation).unwrap()))
            .collect();
        shapes.extend(
            relations().flat_map(|head| paths.iter().map(move |&path| RuleShape::Path(head, path))),
        );
    }
    for head in relations() {
        shapes.extend(relations().flat_map(|a| {
            relations().filter(move |&b| a < b).map(move |b| RuleShape::RelationPair(head, [a, b]))
        }));
    }
    for head in classes() {
        let pairs = classes()
            .flat_map(|a| classes().filter(move |&b| a < b).map(move |b| Feature::Classes(a, b)));
        let neighbours = directed_relations()
            .flat_map(|relation| classes().map(move |class| Feature::Neighbour(relation, class)));
        let features = classes()
            .map(Feature::Class)
            .chain(directed_relations().map(Feature::Relation))
            .chain(pairs)
            .chain(neighbours);
        shapes.extend(features.map(|feature| RuleShape::Type(head, feature)));
    }
    shapes.retain(|shape| !shape.to_pattern().body.contains(&shape.to_pattern().head));
    shapes
}

#[test]
fn mining_finds_every_supported_rule_with_the_engines_counts() {
    let mut rule_count = 0;
    for seed in 0..25 {
        let graph: Graph = generate_facts(&mut create_rng(seed, 0)).into_iter().collect();
        let (index, shapes) = (Index::new(graph.get_facts()), enumerate_shapes(&graph));
        let rules: Vec<_> =
            shapes.iter().map(|shape| shape.to_pattern().to_rule(graph.get_vocabulary())).collect();
        let measures = rgr::datalog::measure(&rules, &graph, &Default::default()).unwrap();
        let counts = measures.iter().map(|measures| measures.to_counts());
        let mut expected: BTreeMap<_, _> = shapes.iter().copied().zip(counts).collect();

        for (rule, &shape) in rules.iter().zip(&shapes).step_by(13) {
            let mut pattern =
                Pattern::from_rule(rule, &mut graph.get_vocabulary().clone()).unwrap();
            pattern.body.reverse();
            assert_eq!(RuleShape::from_pattern(&pattern), Some(shape), "{rule}");
            if let RuleShape::Path(head, path) = shape {
                assert_eq!(count_path_rules(&index, |_| true, &[(head, path)]), [expected[&shape]]);
            }
        }
        expected.retain(|_, counts| counts.support > 0);
        let mined = mine_rules(
            &index,
            MiningLimits { max_length: 3, max_path_length: 3, min_support: 1, min_confidence: 0.0 },
        );
        rule_count += mined.len();
        assert_eq!(
            mined,
            Vec::from_iter(expected.into_iter().map(|(shape, counts)| MinedRule { shape, counts }))
        );
    }
    assert!(rule_count > 500);
}

/// Random `p` facts, most of which have an inverse `q` fact, and a hub that has every entity as a member.
fn build_hub_index(members: usize) -> Index {
    let (mut rng, mut triples) = (create_rng(0, 0), Vec::new());
    for member in 0..members {
        let [own, other] = [member, rng.random_range(0..members)].map(|id| id.to_string());
        triples.push([own.clone(), "in".into(), "hub".into()]);
        triples.extend(rng.random_bool(0.7).then(|| [other.clone(), "q".into(), own.clone()]));
        triples.push([own, "p".into(), other]);
    }
    Index::new(triples.into_iter().collect::<Graph>().get_facts())
}

const ALL: MiningLimits =
    MiningLimits { max_length: 0, max_path_length: 3, min_support: 1, min_confidence: 0.0 };

#[test]
fn confidence_pruning_loses_no_rule() {
    let index = build_hub_index(400);
    let all = mine_path_rules(&index, |_| true, ALL, None);
    for min_confidence in [0.002, 0.02, 0.5] {
        let pruned =
            mine_path_rules(&index, |_| true, MiningLimits { min_confidence, ..ALL }, None);
        let expected =
            all.rules.iter().filter(|rule| rule.counts.get_confidence() >= min_confidence);
        assert_eq!(pruned.rules, Vec::from_iter(expected.copied()));
        assert!(
            !pruned.rules.is_empty()
                && (min_confidence < 0.5 || pruned.step_count < all.step_count)
        );
    }
}

#[test]
fn cost_pruning_avoids_quadratic_cost_on_a_hub_and_changes_no_count() {
    let [small, large] = [500, 5000].map(build_hub_index);
    let [few, many] = [&small, &large].map(|index| mine_path_rules(index, |_| true, ALL, Some(40)));
    assert!(many.step_count < 15 * few.step_count, "{} and {}", few.step_count, many.step_count);
    let all = mine_path_rules(&small, |_| true, ALL, None).rules;
    assert!(few.rules.iter().all(|rule| all.contains(rule)));
    let strong =
        all.iter().filter(|rule| rule.counts.support >= 20 && rule.counts.get_confidence() >= 0.5);
    assert!(strong.clone().count() >= 2 && strong.clone().all(|rule| few.rules.contains(rule)));
}

const LIMITS: [MiningLimits; 2] =
    [ALL, MiningLimits { min_support: 2, min_confidence: 0.6, ..ALL }];

fn meets_limits(counts: RuleCounts, limits: MiningLimits) -> bool {
    counts.support >= limits.min_support && counts.get_confidence() >= limits.min_confidence
}

#[test]
fn constant_mining_finds_every_supported_rule_with_the_engines_counts() {
    let mut rule_count = 0;
    for seed in 0..6 {
        let graph: Graph = generate_facts(&mut create_rng(seed, 0)).into_iter().collect();
        let mut atoms =
            Vec::from_iter(graph.get_vocabulary().classes.iter().map(|it| format!("{it}(X)")));
        for relation in graph.get_vocabulary().relations.iter() {
            for entity in graph.get_entities().iter() {
                atoms.extend([
                    format!("{relation}(X, {entity})"),
                    format!("{relation}({entity}, X)"),
                ]);
            }
        }
        let pairs = atoms.iter().flat_map(|head| atoms.iter().map(move |body| (head, body)));
        let pairs =
            pairs.filter(|(head, body)| head != body && (head.contains(',') || body.contains(',')));
        let rules = Vec::from_iter(
            pairs.map(|(head, body)| format!("{head} :- {body}.").parse::<Rule>().unwrap()),
        );
        let measures = rgr::datalog::measure(&rules, &graph, &Default::default()).unwrap();
        for limits in LIMITS {
            let measured =
                rules.iter().zip(&measures).map(|(rule, it)| (rule.to_string(), it.to_counts()));
            let expected =
                BTreeMap::from_iter(measured.filter(|&(_, it)| meets_limits(it, limits)));
            let mined = mine_constant_rules(&Index::new(graph.get_facts()), limits).unwrap();
            assert_eq!(mined.len(), expected.len());
            assert_eq!(
                BTreeMap::from_iter(
                    mined.iter().map(|it| (it.to_rule(&graph).to_string(), it.counts))
                ),
                expected
            );
            rule_count += mined.len();
        }
    }
    assert!(rule_count > 300);
}

#[test]
fn constant_mining_refuses_a_quadratic_graph_at_once() {
    let facts =
        (0..170_000).flat_map(|id| ["a", "b"].map(|hub| [hub.into(), "p".into(), id.to_string()]));
    let index = Index::new(facts.collect::<Graph>().get_facts());
    let result = mine_constant_rules(&index, MiningLimits::default());
    assert!(matches!(result, Err(ConstantMiningError::TooManySteps(_))));
}

#[test]
fn denial_mining_finds_every_constraint_with_the_engines_counts() {
    let mut rule_count = 0;
    for seed in 0..25 {
        let facts = generate_facts(&mut create_rng(seed, 0));
        let graph: Graph = facts.iter().copied().collect();
        let relations = &graph.get_vocabulary().relations;
        let count_facts = |relation: &str| facts.iter().filter(|fact| fact[1] == relation).count();
        let get_order = |relation| (count_facts(relation), relations.find_id(relation));
        let have_common_argument = |p: &str, p_column: usize, q: &str, q_column: usize| {
            facts
                .iter()
                .any(|a| a[1] == p && facts.iter().any(|b| b[1] == q && a[p_column] == b[q_column]))
        };
        let mut bodies = Vec::new();
        for p in relations.iter() {
            bodies.push(format!("{p}(X, X)"));
            bodies.push(format!("{p}(X, Y), {p}(X, Z), Y != Z"));
            bodies.push(format!("{p}(X, Y), {p}(Z, Y), X != Z"));
            for q in relations.iter().filter(|&q| get_order(p) <= get_order(q)) {
                for (arguments, column) in [("X, Y", 0), ("Y, X", 2)] {
                    if (p, column) != (q, 0)
                        && have_common_argument(p, 0, q, column)
                        && have_common_argument(p, 2, q, 2 - column)
                    {
                        bodies.push(format!("{p}(X, Y), {q}({arguments})"));
                    }
                }
            }
        }
        // With the first atom as its head, a body derives exactly the violating facts.
        let parse_rule = |body: &String| {
            format!("{} :- {body}.", &body[..=body.find(')').unwrap()]).parse::<Rule>().unwrap()
        };
        let rules = Vec::from_iter(bodies.iter().map(parse_rule));
        let measures = rgr::datalog::measure(&rules, &graph, &Default::default()).unwrap();
        for limits in LIMITS {
            let measured = bodies.iter().zip(&measures).map(|(body, it)| {
                (
                    format!(":- {body}."),
                    RuleCounts { support: it.head_size - it.body_size, body_size: it.head_size },
                )
            });
            let expected =
                BTreeMap::from_iter(measured.filter(|&(_, it)| meets_limits(it, limits)));
            let mined = mine_denial_rules(&Index::new(graph.get_facts()), limits);
            let rules =
                mined.iter().map(|it| (it.to_rule(graph.get_vocabulary()).to_string(), it.counts));
            assert_eq!((mined.len(), BTreeMap::from_iter(rules)), (expected.len(), expected));
            rule_count += mined.len();
        }
    }
    assert!(rule_count > 200);
}
