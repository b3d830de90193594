//! Sessions under updates.

use std::collections::BTreeMap;

use rgr_engine::{Error, Options, RuleErrorKind, Session, Status, Transaction};
use rgr_rules::{Atom, Rule, Term};

use crate::common::{build_options, is_fault, parse_program};
use crate::naive::{self, Fact, Facts};
use crate::proofs;
use crate::random::Generator;

/// The expected contents of a session.
#[derive(Clone, Default)]
struct ExpectedState {
    rules: Vec<Rule>,
    given: Vec<Atom>,
}

/// A key that is equal for rules that differ only in the names of their variables.
fn to_canonical_text(rule: &Rule) -> String {
    let variables = rule.collect_variables();
    let number = |c: char| variables.iter().position(|name| **name == c.to_string());
    rule.to_string().chars().map(|c| number(c).map_or(c.into(), |n| format!("V{n}"))).collect()
}

fn collect_constants(atom: &Atom) -> Vec<&str> {
    atom.terms.iter().filter_map(Term::as_constant).collect()
}

impl ExpectedState {
    fn add_random_edit(
        &mut self,
        random: &mut Generator,
        paths: bool,
        transaction: &mut Transaction,
    ) {
        let insert = random.sample_bool(if self.given.len() < 18 { 0.9 } else { 0.45 });
        if random.sample_bool(0.25) {
            if self.rules.len() > 5 || (!self.rules.is_empty() && random.sample_bool(0.15)) {
                let rule = self.rules.remove(random.sample_index(self.rules.len()));
                transaction.insert_rule(rule.clone()).remove_rule(rule);
                return;
            }
            let rule = if paths { random.generate_path_rule() } else { random.generate_rule() };
            let all = [&self.rules[..], std::slice::from_ref(&rule)].concat();
            // Unstratifiable rules are kept rare, since each one fails its whole transaction.
            let is_accepted =
                naive::compute_closure(&all, &Facts::new()).is_some() || random.sample_bool(0.05);
            if is_accepted
                && self
                    .rules
                    .iter()
                    .all(|other| to_canonical_text(other) != to_canonical_text(&rule))
            {
                self.rules = all;
                transaction.insert_rule(rule);
            }
            return;
        }
        let is_existing =
            !self.given.is_empty() && random.sample_bool(if insert { 0.1 } else { 0.7 });
        let fresh = if paths { random.generate_edge() } else { random.generate_fact() };
        let fact = if is_existing { random.choose_item(&self.given) } else { fresh };
        self.given.retain(|other| *other != fact);
        match insert {
            true => transaction.insert_fact(&fact.predicate, collect_constants(&fact)),
            false => transaction.remove_fact(&fact.predicate, collect_constants(&fact)),
        };
        self.given.extend(insert.then_some(fact));
    }
}

fn collect_facts(session: &Session) -> BTreeMap<Fact, Status> {
    let mut all = BTreeMap::new();
    session.for_each_fact(|fact, status| {
        assert!(all.insert(naive::to_fact(&fact.to_atom()), status).is_none())
    });
    all
}

/// Runs random transactions, and returns how many derived facts they added and removed.
fn run_transactions(seed: u64, paths: bool, options: &Options) -> usize {
    let (mut random, mut state) = (Generator::new(seed), ExpectedState::default());
    let mut session = Session::new(options).unwrap();
    let (mut replica, mut change_count) = (BTreeMap::new(), 0);
    for step in 0..12 {
        let (mut next, mut transaction) = (state.clone(), Transaction::new());
        (0..if step == 0 { 40 } else { random.choose_item(&[1, 1, 4, 15]) })
            .for_each(|_| next.add_random_edit(&mut random, paths, &mut transaction));
        let given: Facts = next.given.iter().map(naive::to_fact).collect();
        let closure = match options.once {
            true => Some(
                next.rules
                    .iter()
                    .flat_map(|r| naive::apply_rule(r, &given))
                    .chain(given.clone())
                    .collect(),
            ),
            false => naive::compute_closure(&next.rules, &given),
        };
        let context = format!(
            "seed {seed}\n{}\n{given:?}",
            Vec::from_iter(next.rules.iter().map(Rule::to_string)).join("\n")
        );
        let (result, Some(closure)) = (session.commit(&transaction), closure) else {
            let error = session.commit(&transaction).err();
            assert!(
                matches!(error, Some(Error::Rule { kind: RuleErrorKind::Unstratifiable(_), .. })),
                "{context}"
            );
            assert_eq!(collect_facts(&session), replica, "{context}");
            continue;
        };
        let mut measured =
            next.rules.iter().filter(|rule| options.measure && !naive::has_aggregate(rule));
        let has_fault = closure.contains(&naive::create_fault())
            || measured.any(|rule| naive::has_fault(rule, &given));
        assert_eq!(is_fault(&result), has_fault, "{context}");
        if has_fault {
            assert_eq!(collect_facts(&session), replica, "{context}");
            continue;
        }
        state = next;
        let changes = result.unwrap();
        change_count += changes.added().count() + changes.removed().count();
        for change in changes.iter() {
            let before = replica.insert(naive::to_fact(&change.fact.to_atom()), change.after);
            assert!(
                before.unwrap_or(Status::Absent) == change.before && change.before != change.after,
                "{context}"
            );
        }
        replica.retain(|_, status| *status != Status::Absent);
        let status = |fact| if given.contains(fact) { Status::Given } else { Status::Derived };
        assert_eq!(
            replica,
            closure.iter().map(|fact| (fact.clone(), status(fact))).collect(),
            "{context}"
        );
        assert_eq!(collect_facts(&session), replica, "{context}");
        assert_eq!(session.get_given_count() + session.get_derived_count(), closure.len() as u64);

        let measurable =
            state.rules.iter().filter(|rule| options.measure && !naive::has_aggregate(rule));
        let expected: Vec<_> =
            measurable.map(|rule| (rule, naive::compute_measures(rule, &given))).collect();
        assert_eq!(session.measures().collect::<Vec<_>>(), expected, "{context}");
        check_query(&session, &mut random, &closure);
        if !options.once && !paths {
            let heights = proofs::compute_min_heights(&state.rules, &given, &closure);
            for (fact, height) in heights {
                let proof = session
                    .why(&fact.0, &Vec::from_iter(fact.1.iter().map(|n| &**n)))
                    .expect(&context);
                assert_eq!(
                    (naive::to_fact(&proof.steps[0].fact), proof.steps[0].height),
                    (fact, height),
                    "{context}"
                );
                proofs::check_proof(&proof, &state.rules, &given, &closure);
            }
        }
    }
    change_count
}

fn check_query(session: &Session, random: &mut Generator, closure: &Facts) {
    let mut pattern = random.generate_fact();
    let holds = session.status(&pattern.predicate, &collect_constants(&pattern)) != Status::Absent;
    assert_eq!(holds, closure.contains(&naive::to_fact(&pattern)));
    assert_eq!(holds, session.why(&pattern.predicate, &collect_constants(&pattern)).is_some());
    if random.sample_bool(0.2) {
        pattern = Atom::new("rdf:type", [Term::new_constant("ann"), Term::new_constant("a")]);
    }
    for term in &mut pattern.terms {
        *term = random.choose_item(&[
            term.clone(),
            Term::Wildcard,
            Term::new_variable("X"),
            Term::new_variable("Y"),
        ]);
    }
    let actual: Facts = session.query(&pattern).iter().map(naive::to_fact).collect();
    let matches =
        naive::find_matches(&Rule::new(pattern.clone(), [pattern.clone()]), closure, closure);
    assert_eq!(actual, matches.into_iter().flat_map(|(_, used)| used).collect(), "{pattern}");
}

#[test]
fn random_updates_equal_the_naive_evaluator() {
    for workers in [1, 2] {
        let options = |seed| Options {
            once: seed % 5 == 0,
            measure: seed % 2 == 0,
            ..build_options(workers)
        };
        let change_count: usize =
            (0..100).map(|seed| run_transactions(seed, false, &options(seed))).sum();
        assert!(
            change_count > 1500,
            "{change_count} derived facts changed; expected more than 1500"
        );
    }
}

#[test]
fn random_updates_of_paths_and_cycles_equal_the_naive_evaluator() {
    let options =
        |seed| Options { once: true, measure: true, ..build_options(1 + seed as usize % 2) };
    assert!((0..20).map(|seed| run_transactions(seed, true, &options(seed))).sum::<usize>() > 200);
}

fn start_session(text: &str, options: &Options) -> Session {
    let mut session = Session::new(options).unwrap();
    session.commit(Transaction::new().insert_rules(parse_program(text))).unwrap();
    session
}

#[test]
fn a_failed_transaction_changes_nothing() {
    let options = Options { max_facts: 1000, max_rounds: 50, ..build_options(2) };
    let mut session = start_session("n(0). m(X + 1) :- n(X).", &options);
    let before = collect_facts(&session);
    let non_terminating = [
        "n(X) :- m(X).",
        "n(X + Y + 1) :- n(X), n(Y).",
        "<rdf:type>(X + 1, C) :- <rdf:type>(X, C).",
    ];
    for text in non_terminating.into_iter().chain(["p(X, Y) :- n(X).", "n(X) :- m(X), not n(X)."]) {
        assert!(
            session
                .commit(
                    Transaction::new().insert(["a", "p", "b"]).insert_rules(parse_program(text))
                )
                .is_err()
        );
        assert_eq!(
            (collect_facts(&session), session.get_epoch(), session.iter_rules().len()),
            (before.clone(), 1, 1)
        );
    }
    let error = session.commit(Transaction::new().insert_fact("wide", ["a"; 17])).err();
    assert_eq!(error, Some(Error::Arity("wide".into(), 17)));
    let changes = session.commit(Transaction::new().insert_fact("n", ["041"])).unwrap();
    assert_eq!(Vec::from_iter(changes.added().map(|fact| fact.to_string())), ["m(42)"]);
}

#[test]
fn a_graph_is_inserted_in_edit_order() {
    let graph = [["a", "p", "b"], ["b", "p", "c"]].into_iter().collect();
    let mut session = start_session("q(X, Y) :- p(X, Y).", &build_options(2));
    let mut transaction = Transaction::new();
    transaction.remove(["a", "p", "b"]).insert_graph(&graph).remove(["b", "p", "c"]);
    let changes = session.commit(&transaction).unwrap();
    assert_eq!(Vec::from_iter(changes.added().map(|fact| fact.to_string())), ["q(a, b)"]);
}

#[test]
fn a_deep_recursion_is_proved_and_retracted() {
    let mut session =
        start_session("reached(n0). reached(Y) :- reached(X), next(X, Y).", &build_options(1));
    let mut chain = Transaction::new();
    for n in 0..100_000 {
        chain.insert([&format!("n{n}"), "next", &format!("n{}", n + 1)]);
    }
    assert_eq!(session.commit(&chain).unwrap().added().count(), 100_000);
    let proof = session.why("reached", &["n100000"]).unwrap();
    assert_eq!((proof.steps[0].height, proof.to_string().lines().count()), (100_000, 200_001));
    let changes = session.commit(Transaction::new().remove(["n99000", "next", "n99001"])).unwrap();
    assert_eq!(changes.removed().count(), 1000);
}

#[test]
fn a_derivation_count_overflow_fails_a_session_but_not_batch_evaluation() {
    let body = Vec::from_iter((0..34).map(|n| format!("e(X{n}, X{})", n + 1))).join(", ");
    let program = parse_program(&format!("p(X0, X34) :- {body}. e(X, Y) :- f(X, Y)."));
    let graph = (0..16).map(|n| [(n / 4).to_string(), "f".into(), (n % 4).to_string()]).collect();
    assert_eq!(rgr_engine::derive(&program, &graph, &build_options(2)).unwrap().len(), 32);
    // Each conclusion has 4^33 matches, which a wrapping count would reduce to 0.
    let mut session = Session::new(&build_options(1)).unwrap();
    let error = session.commit(Transaction::new().insert_rules(program).insert_graph(&graph)).err();
    assert_eq!(error, Some(Error::TooManyDerivations("p".into())));
}

#[test]
fn rules_over_classes_and_large_integers_can_be_inserted_after_facts() {
    let mut session =
        start_session("dog(rex). below(dog, animal). pet(X) :- animal(X).", &build_options(2));
    let mut added = |text| {
        let changes = session.commit(Transaction::new().insert_rules(parse_program(text))).unwrap();
        let mut added = Vec::from_iter(changes.iter().map(|change| change.fact.to_string()));
        added.sort();
        added
    };
    assert_eq!(
        added("rdf:type(X, D) :- rdf:type(X, C), below(C, D)."),
        ["animal(rex)", "pet(rex)"]
    );
    assert_eq!(
        added("dog(4294967296)."),
        ["animal(4294967296)", "dog(4294967296)", "pet(4294967296)"]
    );
}

#[test]
fn a_session_can_be_shared_between_threads() {
    let session = std::sync::RwLock::new(start_session("q(X, Y) :- p(Y, X).", &build_options(2)));
    let pair = |n: u32| [["a".into(), n.to_string()], [n.to_string(), "a".into()]];
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for [forward, backward] in (0..50).map(pair) {
                let mut both = Transaction::new();
                session
                    .write()
                    .unwrap()
                    .commit(both.insert_fact("p", forward).insert_fact("p", backward))
                    .unwrap();
            }
        });
        let pattern = "q(X, Y)".parse().unwrap();
        (0..200).for_each(|_| assert_eq!(session.read().unwrap().query(&pattern).len() % 2, 0));
    });
    assert_eq!(session.into_inner().unwrap().get_derived_count(), 100);
}
