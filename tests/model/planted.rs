//! Models that are trained on a graph with planted regularities.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rgr::graph::{TYPE, as_triple};
use rgr::{Graph, Model, Options, Query, Training, Triple, VerificationOptions, parse_rules};
use rgr_tensor::create_rng;

use crate::explanations::{assert_reads_back, check_certificate, check_reasons};
use crate::live::LiveRun;
use crate::properties::{bind_facts, check_inferred_facts, check_monotonicity};
use crate::queries::{check_queries, check_rank};
use crate::random::use_current_thread_only;
use crate::training::{run_with_first_loss, serialize_model};

const PERSON_COUNT: usize = 300;
const COUNTRY_COUNT: usize = 10;

/// A graph of persons. Each is born in one country and speaks its language, those of country 0 are
/// skiers, and `knows` is symmetric and mostly within a country.
pub struct People {
    pub graph: Graph,
    /// A tenth of the facts, which `graph` lacks.
    pub missing: Vec<[String; 3]>,
}

/// `get_name` names an entity by its kind and its number within that kind.
fn generate_people(seed: u64, get_name: impl Fn(&str, usize) -> String) -> People {
    let (mut rng, mut facts) = (create_rng(seed, 0), BTreeSet::new());
    for id in 0..PERSON_COUNT {
        let (person, country) = (get_name("person", id), id % COUNTRY_COUNT);
        let mut add_fact = |subject: &str, relation: &str, object: &str| {
            facts.insert([subject, relation, object].map(String::from));
        };
        add_fact(&person, TYPE, "Person");
        add_fact(&person, "born_in", &get_name("country", country));
        add_fact(&person, "speaks", &get_name("language", country));
        add_fact(&person, "likes", &get_name("food", rng.random_range(0..20)));
        if country == 0 {
            add_fact(&person, TYPE, "Skier");
        }
        let stride = if rng.random_bool(0.7) { COUNTRY_COUNT } else { 1 };
        let friend = get_name("person", (id + stride * rng.random_range(1..30)) % PERSON_COUNT);
        add_fact(&person, "knows", &friend);
        add_fact(&friend, "knows", &person);
    }
    let (missing, given): (Vec<_>, Vec<_>) = facts.into_iter().partition(|_| rng.random_bool(0.1));
    People { graph: given.into_iter().collect(), missing }
}

pub static PEOPLE: LazyLock<People> =
    LazyLock::new(|| generate_people(0, |kind, number| format!("{kind}_{number}")));

/// No path of two steps leads from a person to the language of their country, so that needs constants.
pub fn build_options() -> Options {
    Options { max_length: Some(2), ..Options::default() }
}

fn train_model(graph: &Graph, options: Options) -> Model {
    Training::new(graph, options).run().unwrap().model
}

pub static MODEL: LazyLock<Model> = LazyLock::new(|| train_model(&PEOPLE.graph, build_options()));

/// The missing facts with this `relation` whose subject has a known country of birth.
fn list_missing(relation: &str) -> Vec<Triple<'static>> {
    let has_country = |name| PEOPLE.graph.iter_triples().any(|it| it[..2] == [name, "born_in"]);
    let missing = PEOPLE.missing.iter().map(as_triple);
    missing.filter(|it| it[1] == relation && has_country(it[0])).collect()
}

fn sample_triples(count: usize) -> Vec<Triple<'static>> {
    let (rng, given) = (&mut create_rng(1, 0), Vec::from_iter(PEOPLE.graph.iter_triples()));
    let mut triples = Vec::new();
    for &[subject, relation, object] in given.choose_multiple(rng, count / 3) {
        let other = given.choose(rng).unwrap()[0];
        triples.extend([[subject, relation, object], [other, relation, object]]);
    }
    triples.extend(PEOPLE.missing.choose_multiple(rng, count / 3).map(as_triple));
    triples
}

#[test]
fn a_pattern_with_constants_is_learned_and_extracted() {
    let (predictor, missing) = (MODEL.on(&PEOPLE.graph).unwrap(), list_missing("speaks"));
    let general = MODEL.without_constants().unwrap().on(&PEOPLE.graph).unwrap();
    assert!(
        missing.len() > 15 && MODEL.count_known_entities() == PEOPLE.graph.get_entities().len()
    );
    let inferred = predictor.infer(0.5, None).unwrap();
    for &fact in &missing {
        assert!(inferred.iter().any(|it| it.triple == fact), "{:?}", predictor.explain(fact));
    }
    let [known_mrr, general_mrr] =
        [&predictor, &general].map(|it| it.rank(&missing, &[]).unwrap().average.mrr);
    assert!(known_mrr > general_mrr + 0.1, "{known_mrr}, {general_mrr}");

    let country = format!("country_{}", &missing[0][2]["language_".len()..]);
    let text = format!("speaks(X, {}) :- born_in(X, {country}).", missing[0][2]);
    let planted = parse_rules(&text).unwrap().remove(0);
    let rules = MODEL.rules().unwrap();
    assert!(
        rules.iter().any(|it| (&it.head, &it.body) == (&planted.head, &planted.body)),
        "{text}"
    );
    assert_eq!(predictor.explain(missing[0]).unwrap().reasons[0].rule, planted);
    let skier = parse_rules("Skier(X) :- born_in(X, country_0).").unwrap().remove(0);
    let newcomer = [["newcomer", "born_in", &*country], ["other", "born_in", "country_0"]];
    let predictor = bind_facts(&MODEL, &newcomer);
    // The rule holds for an unknown person, in a graph that lacks the language.
    assert!(predictor.score(["newcomer", "speaks", missing[0][2]]).unwrap() >= 0.5);
    let is_sound = MODEL.guaranteed_score(&skier).unwrap() >= 0.5;
    assert_eq!(predictor.verify(&[skier], Default::default()).unwrap().is_sound, is_sound);
}

#[test]
fn a_second_value_of_a_functional_relation_is_a_conflict() {
    let predictor = MODEL.on(&PEOPLE.graph).unwrap();
    let given = PEOPLE.graph.iter_triples().find(|it| it[1..] == ["born_in", "country_3"]).unwrap();
    let explanation = predictor.explain([given[0], "born_in", "country_4"]).unwrap();
    let expected = parse_rules(":- born_in(X, Y), born_in(X, Z), Y != Z.").unwrap();
    let conflict = &explanation.conflicts[0];
    assert_eq!((&conflict.rule, &conflict.facts[..]), (&expected[0], &[given][..]));
    assert!(conflict.contribution < -2.0 && conflict.counts.support == conflict.counts.body_size);
    assert!(explanation.score < 0.2 * explanation.evidence_score, "{explanation:?}");
    let denials = MODEL.list_denial_rules();
    assert!(denials.iter().any(|it| it.body == expected[0].body && it.weight > Some(0.8)));
    denials.iter().for_each(assert_reads_back);
}

#[test]
fn an_audit_finds_planted_errors() {
    let errors = [3, 14, 25, 36, 47].map(|id| {
        [format!("person_{id}"), "born_in".into(), format!("country_{}", (id + 5) % COUNTRY_COUNT)]
    });
    let graph: Graph = PEOPLE.graph.iter_triples().chain(errors.iter().map(as_triple)).collect();
    let predictor = train_model(&graph, build_options()).on(&graph).unwrap();
    let suspects = predictor.audit(graph.get_facts().len() / 20).unwrap();
    let found =
        errors.iter().filter(|&error| suspects.iter().any(|it| it.triple == as_triple(error)));
    assert!(found.count() >= 4, "{suspects:?}");
}

#[test]
fn verification_holds_and_fails_on_a_planted_rule_with_a_constant() {
    let (predictor, mut rules) = (MODEL.on(&PEOPLE.graph).unwrap(), MODEL.rules().unwrap());
    for fixpoint in [false, true] {
        let options = VerificationOptions { fixpoint, explanations: !fixpoint };
        let report = predictor.verify(&rules, options).unwrap();
        assert!(report.is_sound && report.new_derived_count > 50, "{report:?}");
    }
    for text in ["speaks(X, language_1) :- born_in(X, country_2).", "likes(X, pizza) :- Skier(X)."]
    {
        rules.extend(parse_rules(text).unwrap());
        let report = predictor.verify(&rules, VerificationOptions::default()).unwrap();
        assert!(!report.is_sound && report.violation_count > 20, "{report:?}");
        assert!(report.examples.iter().all(|it| it.rule == text && it.facts.len() == 1));
        rules.pop();
    }
}

#[test]
fn a_trained_model_has_the_properties_of_a_random_one() {
    use_current_thread_only();
    let (rng, given) = (&mut create_rng(2, 0), Vec::from_iter(PEOPLE.graph.iter_triples()));
    let strangers = [["stranger", "born_in", "country_0"], ["stranger", "knows", "person_1"]];
    let many = [&given[..], &strangers, &[["person_2", "knows", "person_2"]]].concat();
    let few = Vec::from_iter(many.iter().copied().filter(|_| rng.random_bool(0.6)));
    let mut triples = sample_triples(60);
    triples.extend([["stranger", "speaks", "language_0"], ["person_1", "knows", "stranger"]]);
    triples.extend([["stranger", TYPE, "Skier"], ["person_2", "knows", "person_2"]]);
    let default_model = train_model(&PEOPLE.graph, Options::default());
    for model in [&*MODEL, &default_model] {
        assert!(check_monotonicity(model, &few, &many, &sample_triples(450)) > 0);
        check_inferred_facts(model, &many.iter().copied().collect());
        let predictor = bind_facts(model, &many);
        check_queries(&predictor, &triples);
        for &triple in &triples {
            check_reasons(&predictor, triple, 3);
            check_certificate(&predictor, &predictor.explain(triple).unwrap());
            if triple[1] != TYPE {
                check_rank(&predictor, triple);
            }
        }
    }
}

#[test]
fn updates_of_a_trained_model_equal_a_fresh_run() {
    use_current_thread_only();
    let (rng, triples) = (&mut create_rng(3, 0), sample_triples(60));
    let mut run = LiveRun::new(&MODEL, PEOPLE.graph.iter_triples().collect());
    for name in ["language_1", "person_7", "country_0"] {
        let facts = Vec::from_iter(run.given.iter().copied().filter(|it| it.contains(&name)));
        for is_insert in [false, true] {
            run.check_edits(&Vec::from_iter(facts.iter().map(|&it| (it, is_insert))), &triples);
            // An unknown entity takes the id that the known one has freed, and then frees it.
            run.check_edits(&[(["stranger", "born_in", "country_1"], !is_insert)], &triples);
        }
    }
    for &triple in triples.choose_multiple(rng, 20) {
        run.check_edits(&[(triple, !run.given.contains(&triple))], &triples);
    }
}

#[test]
fn line_order_and_threads_change_no_result() {
    let mut shuffled = Vec::from_iter(PEOPLE.graph.iter_triples());
    shuffled.shuffle(&mut create_rng(4, 0));
    let shuffled: Graph = shuffled.into_iter().collect();
    let expected = MODEL.on(&PEOPLE.graph).unwrap();
    for thread_count in [1, 5] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap();
        let model = pool.install(|| train_model(&shuffled, build_options()));
        assert!(serialize_model(&model) == serialize_model(&MODEL));
        let actual = model.on(&shuffled).unwrap();
        assert_eq!(pool.install(|| model.rules()).unwrap(), MODEL.rules().unwrap());
        assert_eq!(
            pool.install(|| actual.infer(0.1, None)).unwrap(),
            expected.infer(0.1, None).unwrap()
        );
        assert_eq!(pool.install(|| actual.audit(100)).unwrap(), expected.audit(100).unwrap());
        for triple in sample_triples(9) {
            assert_eq!(
                pool.install(|| actual.explain(triple)).unwrap(),
                expected.explain(triple).unwrap()
            );
        }
    }
}

#[test]
fn without_constants_a_model_names_no_entity() {
    let model = train_model(&PEOPLE.graph, Options { constants: false, ..Options::default() });
    let contains_name = |model: &Model| {
        let text = String::from_utf8_lossy(&serialize_model(model)).into_owned();
        ["person_", "country_", "language_", "food_"].iter().any(|prefix| text.contains(prefix))
    };
    assert!(contains_name(&MODEL) && !contains_name(&model));
    assert!(!contains_name(&MODEL.without_constants().unwrap()));
    // Reversing the names also changes the order of the ids.
    let rename = |[subject, relation, object]: Triple| {
        let reverse = |name: &str| String::from_iter(name.chars().rev());
        [
            reverse(subject),
            relation.into(),
            if relation == TYPE { object.into() } else { reverse(object) },
        ]
    };
    let renamed: Graph = PEOPLE.graph.iter_triples().map(rename).collect();
    let [original, renamed] = [&PEOPLE.graph, &renamed].map(|graph| model.on(graph).unwrap());
    let expected = original.infer(0.05, None).unwrap().into_iter();
    let expected = BTreeSet::from_iter(expected.map(|it| (rename(it.triple), it.score.to_bits())));
    let actual = renamed.infer(0.05, None).unwrap().into_iter();
    let actual = actual.map(|it| (it.triple.map(String::from), it.score.to_bits()));
    assert!(expected.len() > 50 && BTreeSet::from_iter(actual) == expected);
}

#[test]
fn without_conflicts_no_score_falls() {
    let given = Vec::from_iter(PEOPLE.graph.iter_triples());
    let few = Vec::from_iter(given.iter().copied().step_by(2));
    for constants in [false, true] {
        let options = Options { constants, conflicts: false, ..build_options() };
        let model = train_model(&PEOPLE.graph, options);
        assert_eq!(model.list_denial_rules(), []);
        assert_eq!(check_monotonicity(&model, &few, &given, &sample_triples(450)), 0);
    }
}

#[test]
fn an_unrelated_graph_with_the_same_names_runs_without_constants() {
    let [training, unrelated] = [1, 2].map(|seed| {
        let mut numbers = Vec::from_iter(0..PERSON_COUNT + 40);
        numbers.shuffle(&mut create_rng(seed, 1));
        let offsets = [("country", 0), ("language", 10), ("food", 20), ("person", 40)];
        generate_people(seed, |kind, number| {
            numbers[offsets.iter().find(|it| it.0 == kind).unwrap().1 + number].to_string()
        })
    });
    let model = train_model(&training.graph, build_options());
    let actual = model.on(&unrelated.graph).unwrap();
    let expected = model.without_constants().unwrap().on(&unrelated.graph).unwrap();
    assert!(model.count_known_entities() > 0 && actual.is_graph_unrelated());
    assert_eq!(actual.infer(0.05, None).unwrap(), expected.infer(0.05, None).unwrap());
    let report = actual.verify(&model.rules().unwrap(), Default::default()).unwrap();
    assert!(report.is_sound && report.new_derived_count > 0, "{report:?}");
    assert!(!model.clone().with_trusted_names().on(&unrelated.graph).unwrap().is_graph_unrelated());

    let given = Vec::from_iter(training.graph.iter_triples());
    let grown = [given.clone(), training.missing.iter().map(as_triple).collect()].concat();
    for related in [&grown[..], &Vec::from_iter(grown.iter().copied().step_by(20))] {
        assert!(!bind_facts(&model, related).is_graph_unrelated());
    }
}

#[test]
fn resumed_training_keeps_the_constants_and_learns_new_entities() {
    let newcomers = Vec::from_iter((0..30).flat_map(|id| {
        let facts = [("born_in", "atlantis"), ("speaks", "atlantean")].into_iter();
        let facts = facts.take(if id < 27 { 2 } else { 1 });
        facts.map(move |(relation, object)| [format!("a_{id}"), relation.into(), object.into()])
    }));
    let grown: Graph = PEOPLE.graph.iter_triples().chain(newcomers.iter().map(as_triple)).collect();
    let (resumed, resumed_loss) = run_with_first_loss(Training::resume(&MODEL, &grown, Some(5)));
    assert_eq!(resumed.count_known_entities(), grown.get_entities().len());
    let (fresh, fresh_loss) =
        run_with_first_loss(Training::new(&grown, Options { epochs: Some(5), ..build_options() }));
    // The history is that of the known weights, which are trained after the general ones.
    let [known_loss, fresh_known_loss] =
        [&resumed, &fresh].map(|it| it.get_history().epochs[0].loss);
    assert!(resumed_loss < fresh_loss, "{resumed_loss} >= {fresh_loss}");
    assert!(known_loss < fresh_known_loss, "{known_loss} >= {fresh_known_loss}");
    let predictor = resumed.on(&grown).unwrap();
    for fact in list_missing("speaks").into_iter().chain([["a_29", "speaks", "atlantean"]]) {
        let best = predictor.predict(Query::Object(fact[0], "speaks"), 1).unwrap()[0];
        assert!(best.triple == fact && best.score >= 0.5, "{best:?} is not {fact:?}");
    }
}
