//! What holds for any weights on any graph, for both presets.

use std::collections::BTreeSet;

use rand::seq::{IndexedRandom, SliceRandom};
use rgr::graph::TYPE;
use rgr::{Graph, Model, Predictor, Rule, Triple, VerificationOptions, parse_rules};

use crate::random::{ENTITIES, enumerate_facts, generate_facts};
use crate::random_cases::{run_for_all_models, run_for_both_presets};
use crate::random_path::{KNOWN_ENTITIES, PathCase, run_for_path_variants};

pub fn bind_facts(model: &Model, facts: &[Triple]) -> Predictor {
    model.on(&facts.iter().copied().collect::<Graph>()).unwrap()
}

/// M(K), facts of K included.
fn derive_facts(model: &Model, facts: &[Triple]) -> BTreeSet<[String; 3]> {
    let predictor = bind_facts(&model.without_conflicts().unwrap(), facts);
    let new = predictor
        .infer(model.options().delta, None)
        .unwrap()
        .into_iter()
        .map(|prediction| prediction.triple);
    new.chain(facts.iter().copied()).map(|triple| triple.map(String::from)).collect()
}

#[test]
fn given_facts_score_one() {
    run_for_all_models(60, |model, facts, _| {
        assert!(
            bind_facts(model, &facts)
                .score_triples(&facts)
                .into_iter()
                .all(|score| score == Some(1.0))
        );
    });
}

#[test]
fn more_facts_lower_no_score_and_retract_no_fact() {
    run_for_both_presets(100, |model, few, rng| {
        let (many, queried) =
            ([few.clone(), generate_facts(rng)].concat(), enumerate_facts(&ENTITIES));
        let (before, after) = (
            bind_facts(model, &few).score_triples(&queried),
            bind_facts(model, &many).score_triples(&queried),
        );
        assert!(before.iter().zip(&after).all(|(before, after)| before <= after));
        assert!(derive_facts(model, &few).is_subset(&derive_facts(model, &many)));
    });
}

/// Checks that growing the graph from `few` to `many` lowers no evidence score of `queried`, and
/// retracts no fact of M(K). Returns the number of scores that conflicts lowered.
pub fn check_monotonicity(
    model: &Model,
    few: &[Triple],
    many: &[Triple],
    queried: &[Triple],
) -> usize {
    let [before, after] =
        [few, many].map(|facts| bind_facts(model, facts).predict_triples(queried));
    let mut lowered_count = 0;
    for (before, after) in before.into_iter().zip(after).filter_map(|(a, b)| Some((a?, b.unwrap())))
    {
        assert!(before.evidence_score <= after.evidence_score, "{before:?} > {after:?}");
        assert!(after.score <= after.evidence_score);
        lowered_count += usize::from(after.score < before.score);
    }
    assert!(derive_facts(model, few).is_subset(&derive_facts(model, many)));
    lowered_count
}

#[test]
fn more_facts_lower_a_score_only_by_conflicts() {
    let (mut lowered_count, known_facts) = (0, enumerate_facts(&KNOWN_ENTITIES));
    let queried = enumerate_facts(&[&ENTITIES[..], &KNOWN_ENTITIES[4..]].concat());
    run_for_path_variants(50, |PathCase { model, families, facts, .. }, rng| {
        let mut many = [facts.clone(), generate_facts(rng)].concat();
        many.extend(known_facts.choose_multiple(rng, 4));
        let count = check_monotonicity(model, facts, &many, &queried);
        assert!(families.has_conflicts || count == 0);
        lowered_count += count;
    });
    assert!(lowered_count > 100);
}

/// Checks that the inferred facts are those of M(K) whose score after conflicts reaches δ.
pub fn check_inferred_facts(model: &Model, graph: &Graph) {
    let (predictor, delta) = (model.on(graph).unwrap(), model.options().delta);
    let monotone = model.without_conflicts().unwrap().on(graph).unwrap();
    let derived = monotone.infer(delta, None).unwrap();
    let triples = Vec::from_iter(derived.iter().map(|it| it.triple));
    let mut expected = Vec::from_iter(predictor.predict_triples(&triples).into_iter().flatten());
    assert!(derived.iter().zip(&expected).all(|(a, b)| a.score == b.evidence_score));
    expected.retain(|it| it.score >= delta);
    expected.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.triple.cmp(&b.triple)));
    assert_eq!(predictor.infer(delta, None).unwrap(), expected);
    // Verification caches M(K), from which inference then reads.
    let report = predictor.verify(&[], VerificationOptions::default()).unwrap();
    assert_eq!(report.predicted_count, derived.len());
    assert_eq!(predictor.infer(delta, None).unwrap(), expected);
}

#[test]
fn inference_gives_the_derived_facts_that_conflicts_leave_above_delta() {
    run_for_all_models(60, |model, facts, _| {
        check_inferred_facts(model, &facts.into_iter().collect())
    });
}

#[test]
fn a_saved_model_has_the_same_scores_and_rules() {
    let file = tempfile::NamedTempFile::new().unwrap();
    run_for_all_models(10, |model, facts, _| {
        model.save(file.path()).unwrap();
        let loaded = Model::load(file.path()).unwrap().with_trusted_names();
        let [expected, actual] = [model, &loaded].map(|model| bind_facts(model, &facts));
        assert_eq!(actual.infer(0.0, None).unwrap(), expected.infer(0.0, None).unwrap());
        assert_eq!(loaded.rules().unwrap(), model.rules().unwrap());
        assert_eq!(loaded.list_denial_rules(), model.list_denial_rules());
    });
}

#[test]
fn a_rule_with_a_guaranteed_score_holds_under_all_names() {
    let rules = parse_rules(
        "p(X, Y) :- q(X, Y).   C(X) :- p(X, Y), q(X, Z).   p(X, g) :- q(X, Y).   q(a, b) :- r(a, Z), p(Z, b).
         p(X, a) :- q(X, b), r(X, a).   D(X) :- q(X, a), p(c, X).   E(a) :- p(a, Y), q(Z, a).
         r(e, Y) :- p(e, Y), q(Y, e).   p(a, b) :- q(a, b), r(a, Y), C(Y).",
    )
    .unwrap();
    let mut match_count = 0;
    run_for_path_variants(15, |PathCase { model, facts, .. }, rng| {
        let graph = Graph::from_iter(facts.iter().copied().chain(generate_facts(rng)));
        let predictor = model.on(&graph).unwrap();
        for rule in rules.iter().cloned().chain(model.rules().unwrap()) {
            let (bound, rules) = (model.guaranteed_score(&rule).unwrap(), [rule]);
            let options = rgr::datalog::Options { once: true, threads: 1, ..Default::default() };
            for fact in rgr::datalog::derive(&rules, &graph, &options).unwrap().iter() {
                let names = fact.to_tuple().to_triple().unwrap().map(String::from);
                let score = predictor.predict_triples(&[rgr::graph::as_triple(&names)])[0];
                let score = score.map_or(0.0, |it| it.evidence_score);
                assert!(score >= bound, "{names:?}: {score} < {bound} of {}", rules[0]);
                match_count += usize::from(bound > 0.0 && score < 1.0);
            }
        }
    });
    assert!(match_count > 1000);
}

#[test]
fn extracted_rules_are_sound() {
    let mut new_facts = 0;
    run_for_all_models(100, |model, facts, _| {
        let rules = model.rules().unwrap();
        for fixpoint in [false, true] {
            let report = bind_facts(model, &facts)
                .verify(&rules, VerificationOptions { fixpoint, explanations: !fixpoint })
                .unwrap();
            assert!(report.is_sound, "{report:?}");
            new_facts += report.new_derived_count;
        }
        for rule in &rules {
            assert!(model.guaranteed_score(rule).unwrap() >= model.options().delta, "{rule}");
            assert_eq!(parse_rules(&rule.to_string()).unwrap(), std::slice::from_ref(rule));
        }
    });
    assert!(new_facts > 1000);
}

#[test]
fn the_soundness_check_agrees_with_the_engine() {
    let rules = parse_rules(
        "p(X, Y) :- q(X, Z), r(Z, Y).   p(X, Y) :- q(X, Y), r(Y, X).   C(X) :- p(X, Y), p(X, Z).
         C(X) :- p(X, Y), p(X, Z), Y != Z.   D(X) :- q(X, a), C(a), q(X, Y).   q(X, X) :- p(X, X).
         r(X, Y) :- C(X), D(Y).   E(X) :- p(_, X), q(X, _), D(X).",
    )
    .unwrap();
    let mut result_counts = [0; 2];
    run_for_both_presets(40, |model, _, rng| {
        for rule in &rules {
            let sound = model.guaranteed_score(rule).unwrap() >= model.options().delta;
            result_counts[usize::from(sound)] += 1;
            // Three entities show every merge of these rules, so an unsound one fails on some body.
            let graphs = if sound { vec![generate_facts(rng)] } else { instantiate_bodies(rule) };
            let holds = graphs.iter().all(|facts| {
                bind_facts(model, facts)
                    .verify(std::slice::from_ref(rule), VerificationOptions::default())
                    .unwrap()
                    .is_sound
            });
            assert_eq!(holds, sound, "{rule}");
        }
    });
    assert!(result_counts.iter().all(|&count| count > 50), "{result_counts:?}");
}

/// The rule's body under every assignment of three entities to its variables.
fn instantiate_bodies(rule: &Rule) -> Vec<Vec<Triple<'_>>> {
    use rgr::rules::Term;
    let variables = rule.collect_variables();
    let bodies = (0..27).map(|number: usize| {
        let mut wildcards = variables.len()..;
        let mut value = |term| {
            let position = match term {
                &Term::Constant(_) => return "a",
                Term::Variable(name) => variables.iter().position(|known| known == name),
                _ => wildcards.next(),
            };
            ENTITIES[number / 3_usize.pow(position.unwrap() as u32) % 3]
        };
        let facts = rule.iter_positive_atoms().map(|atom| match &atom.terms[..] {
            [subject, object] => [value(subject), &atom.predicate, value(object)],
            terms => [value(&terms[0]), TYPE, &atom.predicate],
        });
        facts.collect()
    });
    bodies.collect()
}

#[test]
fn scores_are_invariant_under_renaming_and_reordering() {
    run_for_all_models(60, |model, facts, rng| {
        let model = &model.without_constants().unwrap();
        let mut names = ["nan", "007", "Z z", "é", "<x>", "#"];
        names.shuffle(rng);
        let rename = |triple: Triple<'static>| {
            triple.map(|name| {
                ENTITIES.iter().position(|&old| old == name).map_or(name, |index| names[index])
            })
        };
        let mut renamed: Vec<_> = facts.iter().copied().map(rename).collect();
        renamed.shuffle(rng);
        let queried = enumerate_facts(&ENTITIES);
        let queried_renamed: Vec<_> = queried.iter().copied().map(rename).collect();
        assert_eq!(
            bind_facts(model, &facts).score_triples(&queried),
            bind_facts(model, &renamed).score_triples(&queried_renamed)
        );
        assert_eq!(derive_facts(model, &facts).len(), derive_facts(model, &renamed).len());
    });
}
