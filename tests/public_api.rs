//! Uses every Rust item that the user docs and examples of 0.1.0 show, under the same path and with
//! the same arguments. A failure to compile is a breaking change.

use std::error::Error;

type TestResult = Result<(), Box<dyn Error>>;

const EUROPE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/europe.tsv");
const FAMILY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/family.rules");
const RULE: &str = "ancestor(X, Y) :- parent(X, Y).";
const FACT: rgr::Triple = ["ann", "parent", "bob"];

fn assert_send_and_sync<T: Send + Sync>() {}

#[test]
fn graphs_and_rules() -> TestResult {
    use rgr::rules::{Rule, RuleFile, parse_rules, read_rules};

    let graph: rgr::Graph = rgr::read_graph([EUROPE])?;
    assert_eq!(rgr::graph::Reader::default().read_graph([EUROPE])?, graph);
    let rule: Rule = RULE.parse()?;
    assert_eq!(parse_rules(RULE)?, [rule]);
    assert_eq!(rgr::parse_rules(RULE)?, parse_rules(RULE)?);
    let file = RuleFile::from_path(FAMILY)?;
    assert_eq!(read_rules(FAMILY)?, file.get_rules());
    assert!(file.error_at(0, None, "message".into()).to_string().contains("message"));
    Ok(())
}

#[test]
fn batch_evaluation() -> TestResult {
    use rgr::datalog::{Measures, Options, count, derive, measure, witness};

    let (rules, graph) = (rgr::parse_rules(RULE)?, rgr::Graph::from_iter([FACT]));
    let options = Options {
        threads: 1,
        once: true,
        max_facts: 9,
        max_rounds: 9,
        cluster: None,
        ..Options::default()
    };
    assert_eq!(derive(&rules, &graph, &options)?.len(), 1);
    assert_eq!(count(&rules, &graph, &options)?.len(), 2);
    let measures: Vec<Measures> = measure(&rules, &graph, &options)?;
    assert_eq!((measures[0].support, measures[0].body_size), (0, 1));
    assert!(witness(&rules[0], &graph, ["ann", "ancestor", "bob"])?.is_some());
    Ok(())
}

#[test]
fn sessions() -> TestResult {
    use rgr::datalog::{Changes, Options, Proof, Session, Status, Transaction};

    assert_send_and_sync::<Session>();
    let (rules, graph) = (rgr::parse_rules(RULE)?, rgr::Graph::from_iter([FACT]));
    let mut session = Session::new(&Options { measure: true, ..Options::default() })?;
    let changes: Changes =
        session.commit(Transaction::new().insert_rules(rules).insert_graph(&graph))?;
    assert_eq!((changes.added().count(), changes.removed().count()), (1, 0));
    assert!(changes.iter().all(|change| change.before == Status::Absent));
    assert_eq!(session.status("parent", &["ann", "bob"]), Status::Given);
    assert_eq!(session.status("ancestor", &["ann", "bob"]), Status::Derived);
    assert_eq!(session.query(&"ancestor(_, X)".parse()?).len(), 1);
    session.for_each_fact(|fact, _| assert!(fact.to_string().contains("ann")));
    let proof: Proof = session.why("ancestor", &["ann", "bob"]).ok_or("no proof")?;
    assert!(proof.to_string().contains("% given"));
    assert_eq!(session.measures().count(), 1);
    assert_eq!(session.commit(Transaction::new().remove(FACT))?.removed().count(), 1);
    Ok(())
}

#[test]
fn the_reasoner() -> TestResult {
    use rgr::{Graph, Reasoner, Transaction};

    assert_send_and_sync::<Reasoner>();
    let options = rgr::datalog::Options { measure: true, ..Default::default() };
    let mut reasoner = Reasoner::new(&Graph::default(), &rgr::parse_rules(RULE)?, &options)?;
    let update = reasoner.commit(Transaction::new().insert(FACT))?;
    assert_eq!((update.epoch, update.changes.added().count()), (1, 1));
    assert_eq!(reasoner.query(&"ancestor(X, Y)".parse()?).len(), 1);
    assert!(reasoner.session().why("ancestor", &["ann", "bob"]).is_some());
    assert_eq!(reasoner.confidences().count(), 1);
    assert!(reasoner.graph().contains(FACT));
    #[cfg(feature = "store")]
    drop(Reasoner::open(&tempfile::tempdir()?, Some(&reasoner.graph()), None, &options)?);
    Ok(())
}

#[cfg(not(feature = "rdf"))]
#[test]
fn reading_rdf_without_the_feature_names_the_feature() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1/store.ttl");
    assert!(rgr::read_graph([path]).unwrap_err().to_string().contains("`rdf`"));
}

#[cfg(feature = "neural")]
#[test]
fn models() -> TestResult {
    use rgr::{Backend, Model, Options, Predictor, Query, Reasoner, Training, Transaction};
    #[expect(unused_imports, reason = "the crate's front page names these modules")]
    use rgr::{benchmark, report};

    let _: fn() -> Result<Backend, _> = Backend::cuda;
    let graph = rgr::read_graph([EUROPE])?;
    let model: Model =
        Training::new(&graph, Options::default()).backend(&Backend::Cpu).run()?.model;
    let file = tempfile::NamedTempFile::new()?;
    model.save(file.path())?;
    let model = Model::load(file.path())?;
    let (rules, delta) = (model.rules()?, model.options().delta);
    assert!(model.guaranteed_score(&rules[0])? >= delta);

    let predictor: Predictor = model.on(&graph)?;
    let fact = ["Porto", "in_country", "Portugal"];
    let best = predictor.predict(Query::Object("Porto", "in_country"), 1)?;
    assert_eq!((best[0].triple, best[0].score), (fact, predictor.score(fact)?));
    assert_eq!(predictor.infer(delta, Some(3))?.len(), 3);
    assert_eq!(predictor.infer_about(&["Porto"], delta)?[0].triple, fact);
    let explanation = predictor.explain(fact)?;
    assert!(!explanation.facts.is_empty() && !explanation.rule.body.is_empty());
    predictor.verify(&rules, Default::default())?;
    predictor.classify(&[(fact, true)], predictor.get_thresholds())?;
    predictor.rank(&[fact], &[])?;

    let mut reasoner = Reasoner::new(&graph, &[], &Default::default())?;
    reasoner.set_model(&model)?;
    let update = reasoner.commit(Transaction::new().insert(fact))?;
    assert!(update.predictions.retracted.contains(&fact.map(String::from)));
    assert!(update.predictions.predicted.iter().all(|(_, score)| *score >= delta));
    assert!(reasoner.predictor().is_some() && reasoner.is_sound() == Some(true));
    Training::resume(&model, &reasoner.graph(), Some(1)).run()?;
    Ok(())
}

#[cfg(feature = "neural")]
#[test]
fn kenn() -> TestResult {
    use rgr::kenn::ndarray::array;
    use rgr::kenn::{
        Cpu, Cuda, Enhancer, Experiment, Model, Preactivations, Prediction, parse_knowledge, train,
    };

    let _ = (Cuda::open, train, Experiment::run, Model::predict, Model::explain);
    let knowledge =
        parse_knowledge("smokers", "Smoker\nFriends\n\n>\n_:nFriends(x.y),nSmoker(x),Smoker(y)\n")?;
    let mut enhancer = Enhancer::new(Cpu, knowledge, 2, &[[0, 1]], 1, None)?;
    let input = Preactivations { unary: array![[6.0], [0.0]], binary: array![[6.0]] };
    let enhanced = enhancer.forward(&input)?;
    assert!(Prediction::probability(enhanced.unary[(1, 0)]) > 0.5);
    let gradients = enhancer.backward(&enhanced)?;
    assert_eq!(gradients.input.unary.dim(), (2, 1));
    enhancer.step(&gradients, 0.05)?;
    assert_eq!(enhancer.weights().len(), 1);
    Ok(())
}
