//! A reasoner under updates against batch evaluation after each.

use std::collections::BTreeSet;
use std::sync::RwLock;

use rand::Rng;
use rand::seq::IndexedRandom;
use rgr::datalog::{Options, Status, derive, measure};
use rgr::{Graph, Model, PredictionChanges, Query, Reasoner, Transaction, Triple, parse_rules};
use rgr_bridge::LiveModel;

use crate::random::{enumerate_facts, generate_paper_model, use_current_thread_only};
use crate::random_cases::{generate_path_model, run_for_both_presets};
use crate::random_path::{Families, generate_path_variant};

type Facts = BTreeSet<[String; 3]>;

fn collect_facts<'a>(triples: impl Iterator<Item = [&'a str; 3]>) -> Facts {
    triples.map(|triple| triple.map(String::from)).collect()
}

fn apply_predictions(
    known: &mut Facts,
    PredictionChanges { predicted, retracted }: PredictionChanges,
) {
    assert!(retracted.iter().all(|fact| known.remove(fact)));
    assert!(predicted.into_iter().all(|(fact, _)| known.insert(fact)));
}

#[test]
fn every_update_equals_batch_evaluation() {
    let rules = parse_rules("r(X, Y) :- p(X, Z), q(Z, Y), C(Z).  r(X, Y) :- r(X, Z), r(Z, Y), D(Z).  other(X) :- q(X, X).").unwrap();
    let names: Vec<_> = (0..14).map(|index| format!("e{index}")).collect();
    let mut possible = enumerate_facts(&names.iter().map(String::as_str).collect::<Vec<_>>());
    possible.extend(names.iter().flat_map(|name| {
        [[name, "unknown", "e0"], [name, "rdf:type", "C"], [name, "rdf:type", "D"]]
    }));
    let (options, mut retraction_count) =
        (Options { threads: 1, measure: true, ..Options::default() }, 0);
    run_for_both_presets(20, |model, _, rng| {
        let mut model = model.clone();
        let mut reasoner = Reasoner::new(&Graph::default(), &rules, &options).unwrap();
        reasoner.set_model(&model).unwrap();
        let (mut given, mut predicted, size) = (Vec::new(), Facts::new(), rng.random_range(4..40));
        for step in 0..60 {
            let mut transaction = Transaction::new();
            // One step is large enough to recompute all predictions, and the next reverts it.
            for _ in 0..if step == 30 {
                600
            } else {
                rng.random_range(1..4).max(given.len().saturating_sub(size + 5))
            } {
                let removing = step != 30 && rng.random_range(0..2 * size) < given.len();
                let fact = *if removing { &given } else { &possible }.choose(rng).unwrap();
                given.retain(|&other| other != fact);
                given.extend((!removing).then_some(fact));
                if removing {
                    transaction.remove(fact)
                } else {
                    transaction.insert(fact)
                };
            }
            let update = reasoner.commit(&transaction).unwrap();
            retraction_count += usize::from(!update.predictions.retracted.is_empty());
            apply_predictions(&mut predicted, update.predictions);
            if step == 45 {
                model =
                    if rng.random() { generate_paper_model(rng) } else { generate_path_model(rng) };
                apply_predictions(&mut predicted, reasoner.set_model(&model).unwrap());
            }

            let graph: Graph = given.iter().copied().collect();
            let derived = derive(&rules, &graph, &options).unwrap();
            let derived =
                derived.iter().map(|fact| fact.to_tuple().to_triple().unwrap().map(String::from));
            let closure: Graph =
                collect_facts(graph.iter_triples()).into_iter().chain(derived).collect();
            assert_eq!(reasoner.graph(), closure);
            assert_eq!(
                reasoner.confidences().map(|rule| rule.1).collect::<Vec<_>>(),
                measure(&rules, &graph, &options).unwrap()
            );
            let (batch, live) = (model.on(&closure).unwrap(), reasoner.predictor().unwrap());
            assert_eq!(
                predicted,
                collect_facts(
                    batch.infer(model.options().delta, None).unwrap().iter().map(|new| new.triple)
                ),
                "step {step}"
            );
            assert_eq!(predicted, collect_facts(reasoner.iter_predicted_facts()));
            assert_eq!(reasoner.is_sound(), Some(true));
            assert_eq!(live.score_triples(&possible), batch.score_triples(&possible));
            for query in [Query::Object("e1", "p"), Query::Subject("rdf:type", "E")] {
                assert_eq!(live.predict(query, 20).ok(), batch.predict(query, 20).ok());
            }
        }
    });
    assert!(retraction_count > 500);
}

/// A live model, with the facts that it was given and the predictions that it has reported.
pub struct LiveRun<'a> {
    model: &'a Model,
    pub live: LiveModel,
    pub given: BTreeSet<Triple<'a>>,
    predicted: Facts,
}

impl<'a> LiveRun<'a> {
    pub fn new(model: &'a Model, given: BTreeSet<Triple<'a>>) -> Self {
        let graph = given.iter().copied().collect();
        let live = LiveModel::new(model, model.rules().unwrap(), &graph, 1).unwrap();
        Self { model, predicted: collect_facts(live.iter_predicted()), live, given }
    }

    /// Applies `edits`, and compares the predictions and all about `queried` with a fresh run.
    pub fn check_edits(&mut self, edits: &[(Triple<'a>, bool)], queried: &[Triple]) {
        for &(fact, is_insert) in edits {
            if is_insert {
                self.given.insert(fact)
            } else {
                self.given.remove(&fact)
            };
        }
        apply_predictions(&mut self.predicted, self.live.apply_edits(edits).unwrap());
        let batch = self.model.on(&self.given.iter().copied().collect()).unwrap();
        let (live, delta) = (self.live.get_predictor(), self.model.options().delta);
        let inferred = batch.infer(delta, None).unwrap();
        assert_eq!(live.is_graph_unrelated(), batch.is_graph_unrelated());
        assert_eq!(self.predicted, collect_facts(inferred.iter().map(|it| it.triple)), "{edits:?}");
        assert_eq!(self.predicted, collect_facts(self.live.iter_predicted()));
        assert_eq!(self.live.iter_violations().next(), None);
        assert_eq!(live.infer(delta, None).unwrap(), inferred);
        assert_eq!(live.predict_triples(queried), batch.predict_triples(queried));
        for &triple @ [subject, relation, object] in queried.iter().take(3) {
            for query in [Query::Object(subject, relation), Query::Subject(relation, object)] {
                assert_eq!(live.predict(query, 20).ok(), batch.predict(query, 20).ok());
            }
            assert_eq!(live.rank(&[triple], &[]).unwrap(), batch.rank(&[triple], &[]).unwrap());
            let [actual, expected] = [live, &batch].map(|predictor| {
                let explanation = predictor.explain_top(triple, usize::MAX).ok()?;
                let reasons = explanation.reasons.iter().chain(&explanation.conflicts);
                let counts =
                    reasons.map(|it| (it.rule.to_string(), it.counts.support, it.counts.body_size));
                Some((explanation.logit, BTreeSet::from_iter(counts)))
            });
            assert_eq!(actual, expected);
        }
    }
}

#[test]
fn updates_equal_a_fresh_run_with_constants_and_conflicts() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];
    let mut possible = enumerate_facts(&names);
    possible.extend(
        names.iter().flat_map(|&name| [[name, "unknown", "g"], [name, "rdf:type", "Unknown"]]),
    );
    use_current_thread_only();
    let mut flip_counts = [0; 2];
    for seed in 0..24 {
        println!("seed {seed}");
        let rng = &mut rgr_tensor::create_rng(seed, 7);
        let families = Families { has_constants: seed % 4 > 0, has_conflicts: seed % 8 != 1 };
        let (model, inputs) = generate_path_variant(rng, families);
        let model = if seed % 4 == 1 { model.with_trusted_names() } else { model };
        let mut run = LiveRun::new(&model, BTreeSet::new());
        for step in 0..100 {
            // The graph grows by arbitrary facts, grows by training facts, and shrinks, in turn.
            let phase = step / 11 % 3;
            let source =
                if phase == 1 && families.has_constants { &inputs.facts } else { &possible };
            let (given, was_unrelated) =
                (Vec::from_iter(run.given.clone()), run.live.get_predictor().is_graph_unrelated());
            let edits = Vec::from_iter(
                (0..rng.random_range(1..if phase == 2 { 12 } else { 5 })).map(|_| {
                    let is_insert =
                        given.is_empty() || rng.random_bool(if phase == 2 { 0.1 } else { 0.9 });
                    (*if is_insert { source } else { &given }.choose(rng).unwrap(), is_insert)
                }),
            );
            run.check_edits(&edits, &Vec::from_iter(possible.choose_multiple(rng, 100).copied()));
            let is_unrelated = run.live.get_predictor().is_graph_unrelated();
            flip_counts[usize::from(is_unrelated)] += usize::from(is_unrelated != was_unrelated);
        }
    }
    assert!(flip_counts.iter().all(|&count| count > 5), "{flip_counts:?}");
}

#[test]
fn the_incremental_soundness_check_can_fail_and_recover() {
    let model = crate::metrics::build_typed_model();
    let rules = parse_rules("p(X, Y) :- q(X, Y).").unwrap();
    let mut live = LiveModel::new(&model, rules, &Graph::default(), 1).unwrap();
    let (link, class) = (["a", "q", "b"], ["b", "rdf:type", "C"]);
    for (edit, violations) in
        [((link, true), 1), ((class, true), 0), ((class, false), 1), ((link, false), 0)]
    {
        live.apply_edits(&[edit]).unwrap();
        assert_eq!(live.iter_violations().len(), violations);
    }
}

#[test]
fn readers_see_atomic_transactions() {
    let rules = parse_rules("both(X) :- left(X, Y), right(X, Y).").unwrap();
    let shared =
        RwLock::new(Reasoner::new(&Graph::default(), &rules, &Options::default()).unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for name in (0..200).map(|index| index.to_string()) {
                shared
                    .write()
                    .unwrap()
                    .commit(
                        Transaction::new()
                            .insert([&name, "left", "y"])
                            .insert([&name, "right", "y"]),
                    )
                    .unwrap();
            }
        });
        for _ in 0..200 {
            let reasoner = shared.read().unwrap();
            for pattern in ["left(X, Y)", "right(X, Y)", "both(X)"] {
                assert_eq!(
                    reasoner.query(&pattern.parse().unwrap()).len() as u64,
                    reasoner.get_epoch()
                );
            }
        }
    });
}

#[test]
fn reopening_a_store_reverts_no_transaction() {
    let directory = tempfile::tempdir().unwrap();
    let graph: Graph = [["a", "p", "b \"\t\n"], ["c", "p", "d"]].into_iter().collect();
    let [first, second, added] =
        ["q(X, Y) :- p(X, Y). big(1, 2, 3).", "r(X, Y) :- p(X, Y).", "s(X) :- p(X, _)."]
            .map(|text| parse_rules(text).unwrap());
    let open_store = |graph, rules| Reasoner::open(&directory, graph, rules, &Options::default());
    let mut reasoner = open_store(Some(&graph), Some(&first)).unwrap();
    reasoner.commit(Transaction::new().remove(["c", "p", "d"]).insert_rules(added)).unwrap();
    assert!(open_store(None, None).err().unwrap().to_string().contains("another writer"));
    let expected = reasoner.graph();
    drop(reasoner);
    for (graph, rules) in [(Some(&graph), Some(&first[..])), (None, None)] {
        let reasoner = open_store(graph, rules).unwrap();
        assert_eq!((reasoner.get_epoch(), reasoner.graph()), (1, expected.clone()));
        assert_eq!(reasoner.session().status("big", &["1", "2", "3"]), Status::Given);
    }
    let reasoner = open_store(None, Some(&second)).unwrap();
    assert_eq!(
        reasoner.session().iter_rules().map(|rule| &*rule.head.predicate).collect::<Vec<_>>(),
        ["r", "s"]
    );
}
