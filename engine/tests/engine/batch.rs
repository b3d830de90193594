//! Batch evaluation.

use std::collections::BTreeMap;
use std::time::Duration;

use rgr_engine::{
    Cluster, ClusterError, Error, Options, RuleErrorKind, count, derive, measure, witness,
};
use rgr_graph::Graph;
use rgr_rules::{Atom, Rule};

use crate::common::{build_options, is_fault, parse_program};
use crate::naive::{self, Facts};
use crate::random::Generator;

/// Compares `derive`, `count` and `measure` with the naive evaluator. Returns the new fact count.
fn check_program(mut rules: Vec<Rule>, atoms: Vec<Atom>, options: &Options) -> usize {
    let given: Facts = atoms.iter().map(naive::to_fact).collect();
    let triples = given.iter().filter(|fact| fact.1.len() == 2);
    let graph: Graph = triples.map(|(p, names)| [&names[0], p, &names[1]]).collect();
    let rule_count = rules.len();
    let others = atoms
        .into_iter()
        .enumerate()
        .filter(|(n, a)| n % 9 == 0 || !matches!(a.terms.len(), 1 | 2));
    rules.extend(others.map(|(_, atom)| Rule::new(atom, [] as [Atom; 0])));
    let context =
        format!("{}\n{given:?}", Vec::from_iter(rules.iter().map(Rule::to_string)).join("\n"));

    let closure = naive::compute_closure(&rules, &given);
    for (once, base) in [(true, Some(&given)), (false, closure.as_ref())] {
        let options = Options { once, ..options.clone() };
        let (actual, Some(base)) = (derive(&rules, &graph, &options), base) else {
            let error = derive(&rules, &graph, &options).err();
            assert!(
                matches!(error, Some(Error::Rule { kind: RuleErrorKind::Unstratifiable(_), .. })),
                "{context}"
            );
            continue;
        };
        let mut expected = BTreeMap::new();
        for (index, rule) in rules[..rule_count].iter().enumerate().rev() {
            expected.extend(naive::apply_rule(rule, base).into_iter().map(|fact| (fact, index)));
        }
        let has_fault = expected.contains_key(&naive::create_fault());
        assert_eq!(is_fault(&actual), has_fault, "once: {once}\n{context}");
        if has_fault {
            continue;
        }
        let actual = actual.unwrap();
        assert_eq!(actual.len(), expected.len(), "once: {once}\n{context}");
        for fact in actual.iter() {
            let named = naive::to_fact(&fact.to_tuple().to_atom());
            assert_eq!(
                Some(&fact.get_rule_index()),
                expected.get(&named),
                "{named:?}, once: {once}\n{context}"
            );
            assert_eq!(fact.is_given(), given.contains(&named), "{context}");
            let triple = fact.to_tuple().to_triple();
            assert_eq!(
                fact.to_fact(),
                triple.and_then(|t| graph.find_fact(t.each_ref().map(|n| &**n)))
            );
        }
        let total: u64 =
            count(&rules, &graph, &options).unwrap().iter().map(|size| size.fact_count).sum();
        assert_eq!(
            total as usize,
            Facts::from_iter(expected.into_keys()).union(&given).count(),
            "{context}"
        );
    }
    rules.retain(|rule| !naive::has_aggregate(rule));
    let measures = measure(&rules, &graph, options);
    assert_eq!(
        is_fault(&measures),
        rules.iter().any(|rule| naive::has_fault(rule, &given)),
        "{context}"
    );
    assert!(measures.is_ok() || is_fault(&measures), "{context}");
    for (rule, actual) in rules.iter().zip(measures.unwrap_or_default()) {
        assert_eq!(actual, naive::compute_measures(rule, &given), "{rule}\n{context}");
    }
    closure.map_or(0, |closure| closure.len() - given.len())
}

#[test]
fn random_programs_equal_the_naive_evaluator() {
    let new_facts = (0..400).map(|seed| {
        let mut random = Generator::new(seed);
        let rules = (0..=random.sample_index(5)).map(|_| random.generate_rule()).collect();
        let facts = (0..random.sample_index(40)).map(|_| random.generate_fact()).collect();
        check_program(rules, facts, &build_options(1 + seed as usize % 3))
    });
    let productive_count = new_facts.filter(|&count| count > 0).count();
    assert!(
        productive_count > 100,
        "{productive_count} programs derive a fact; expected more than 100"
    );
}

#[test]
fn paths_and_cycles_through_hubs_equal_the_naive_evaluator() {
    for seed in 0..30 {
        let mut random = Generator::new(seed);
        let mut rules: Vec<Rule> = (0..12).map(|_| random.generate_path_rule()).collect();
        // Recursion through all rules would make the graph complete, and the oracle slow.
        rules.iter_mut().skip(1).for_each(|rule| rule.head.predicate.push('2'));
        rules.retain(|rule| {
            rule.head.predicate.len() > 1 || rule.iter_positive_atoms().count() == 1
        });
        let facts = (0..30).map(|_| random.generate_edge()).collect();
        assert!(check_program(rules, facts, &build_options(1 + seed as usize % 2)) > 0);
    }
}

#[test]
fn a_variable_may_bind_a_class() {
    let program = parse_program(
        "<rdf:type>(X, D) :- <rdf:type>(X, C), below(C, D). pet(X) :- animal(X), tame(X).
         below(dog, mammal). below(mammal, animal). dog(rex). dog(wolf). tame(rex).",
    );
    let (facts, program): (Vec<_>, _) = program.into_iter().partition(|rule| rule.body.is_empty());
    let graph: Graph =
        [["rex", "rdf:type", "dog"], ["rex", "rdf:type", "tame"], ["dog", "below", "animal"]]
            .into_iter()
            .collect();
    let derived = derive(&program, &graph, &build_options(1)).unwrap();
    let mut actual: Vec<_> = derived.iter().map(|fact| fact.to_tuple().to_string()).collect();
    actual.sort();
    assert_eq!(actual, ["animal(rex)", "pet(rex)"]);
    let all = [program, facts].concat();
    let sizes = count(&all, &Graph::default(), &build_options(2)).unwrap();
    let sizes: Vec<_> = sizes.iter().map(|size| (&*size.predicate, size.fact_count)).collect();
    assert_eq!(
        sizes,
        [("animal", 2), ("below", 2), ("dog", 2), ("mammal", 2), ("pet", 1), ("tame", 1)]
    );
}

#[test]
fn a_witness_is_a_match_of_the_body() {
    for seed in 0..40 {
        let mut random = Generator::new(seed);
        let given: Facts = (0..25).map(|_| naive::to_fact(&random.generate_edge())).collect();
        let graph: Graph = given.iter().map(|(p, names)| [&names[0], p, &names[1]]).collect();
        let rule = random.generate_path_rule();
        let inferences = naive::find_inferences(&rule, &given, &given);
        for goal in (0..20).map(|_| naive::to_fact(&random.generate_edge())) {
            let actual = witness(&rule, &graph, [&goal.1[0], &goal.0, &goal.1[1]]).unwrap();
            match actual.map(|facts| facts.into_iter().map(|[s, p, o]| (p, vec![s, o])).collect()) {
                Some(facts) => assert!(inferences.contains(&(goal, facts))),
                None => assert!(inferences.iter().all(|(head, _)| *head != goal)),
            }
        }
    }
}

#[test]
fn joins_larger_than_any_buffer_count_each_conclusion_once() {
    let spokes =
        (0..400).flat_map(|n| ["h1", "h2"].map(|hub| [format!("e{n}"), "p".into(), hub.into()]));
    let graph: Graph = spokes.collect();
    let program = parse_program(
        "q(X, Y) :- p(X, H), p(Y, H), X != Y. r(X, Y) :- p(X, h1), p(Y, H), p(e0, H).",
    );
    let sizes: Vec<_> =
        measure(&program, &graph, &build_options(2)).unwrap().iter().map(|m| m.body_size).collect();
    assert_eq!(sizes, [400 * 399, 400 * 400]);
    assert_eq!(derive(&program, &graph, &build_options(2)).unwrap().len(), 400 * 799);
}

#[test]
fn a_recursion_may_be_100_000_steps_deep() {
    let chain: Graph =
        (0..100_000).map(|n| [format!("n{n}"), "next".into(), format!("n{}", n + 1)]).collect();
    let program = parse_program("reached(n0). reached(Y) :- reached(X), next(X, Y).");
    assert_eq!(derive(&program, &chain, &build_options(1)).unwrap().len(), 100_000);
}

#[test]
fn non_terminating_programs_stop_at_a_limit() {
    let options = Options { max_facts: 5000, max_rounds: 100, ..build_options(2) };
    let error = |text| derive(&parse_program(text), &Graph::default(), &options).err();
    assert_eq!(error("n(0). n(X + 1) :- n(X)."), Some(Error::RoundLimit(100)));
    assert_eq!(error("n(1). n(X + Y) :- n(X), n(Y)."), Some(Error::FactLimit(5000)));
    assert_eq!(error("n(0). n(X + 1) :- n(X), X < 100."), None);
}

#[test]
fn invalid_rules_report_their_index_and_error_kind() {
    let get_error =
        |text: &str| match derive(&parse_program(text), &Graph::default(), &build_options(1)) {
            Err(Error::Rule { index, kind, .. }) => (index.unwrap(), kind),
            _ => panic!("{text} was accepted"),
        };
    for (text, variable) in [
        ("p(X, Y) :- q(X).", "Y"),
        ("p(X).", "X"),
        ("p(_) :- q(X).", "_"),
        ("p(X) :- q(X), not r(X, ?y).", "?y"),
        ("p(X) :- q(X), X < Y.", "Y"),
        ("p(X) :- q(X + 1).", "X"),
        ("p(X) :- X = Y, Y = X.", "X"),
    ] {
        assert_eq!(get_error(text), (0, RuleErrorKind::UnsafeVariable(variable.into())));
    }
    let cycle = RuleErrorKind::Unstratifiable(["a", "b", "c"].map(String::from).into());
    assert_eq!(get_error("c(X) :- a(X). b(X) :- c(X). a(X) :- d(X), not b(X)."), (2, cycle));
    assert_eq!(get_error("p(X) :- q(X, sum(X)).").1, RuleErrorKind::InvalidAggregate("sum"));
    assert!(matches!(
        get_error(&format!("p({}a).", "a, ".repeat(16))).1,
        RuleErrorKind::LimitExceeded { count: 17, limit: 16, .. }
    ));
}

#[test]
fn a_process_index_out_of_range_is_reported_with_the_process_count() {
    let addresses = vec!["127.0.0.1:0".into(); 2];
    let cluster = Some(Cluster { addresses, process_index: 3, timeout: Duration::ZERO });
    let error = count(&[], &Graph::default(), &Options { cluster, ..build_options(1) }).err();
    assert_eq!(error, Some(Error::Cluster(ClusterError::ProcessIndex(3, 2))));
}
