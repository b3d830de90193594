//! Training on the example graph and on degenerate ones.

use std::ops::ControlFlow;

use rgr::{
    Graph, Model, Options, Preset, Rule, Training, VerificationOptions, parse_rules, read_graph,
};

use crate::directory::EUROPE;

const PRESETS: [Preset; 2] = [Preset::Path, Preset::Paper];

fn build_options(preset: Preset) -> Options {
    Options { preset, ..Options::default() }
}

pub fn serialize_model(model: &Model) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    model.save(file.path()).unwrap();
    std::fs::read(file.path()).unwrap()
}

/// Returns the model, and the loss of the first epoch that the observer gets.
pub fn run_with_first_loss(training: Training) -> (Model, f64) {
    let mut first_loss = None;
    let result = training.run_with_observer(|epoch| {
        first_loss.get_or_insert(epoch.loss);
        ControlFlow::Continue(())
    });
    (result.unwrap().model, first_loss.unwrap())
}

#[test]
fn the_default_model_predicts_the_missing_facts_of_the_example() {
    let graph = read_graph([EUROPE]).unwrap();
    let model = Training::new(&graph, Options::default()).run().unwrap().model;
    let predictor = model.on(&graph).unwrap();
    let best: Vec<_> = predictor
        .infer(0.5, Some(12))
        .unwrap()
        .iter()
        .map(|prediction| prediction.triple.join(" "))
        .collect();
    for missing in [
        "Porto in_country Portugal",
        "Hungary borders Austria",
        "Tyrol region_of Austria",
        "Arno rdf:type River",
    ] {
        assert!(best.iter().any(|fact| fact == missing), "{missing} is not in {best:?}");
    }
}

#[test]
fn the_model_depends_on_the_seed_and_not_on_threads_or_order() {
    let graph = read_graph([EUROPE]).unwrap();
    let mut reversed: Vec<_> = graph.iter_triples().collect();
    reversed.reverse();
    let reversed: Graph = reversed.into_iter().collect();
    for preset in PRESETS {
        let train = |graph, threads, seed| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            serialize_model(
                &pool
                    .install(|| {
                        Training::new(
                            graph,
                            Options { seed, epochs: Some(15), ..build_options(preset) },
                        )
                        .run()
                    })
                    .unwrap()
                    .model,
            )
        };
        assert!(train(&graph, 1, 1) == train(&reversed, 3, 1));
        assert!(train(&graph, 1, 1) != train(&graph, 1, 2));
    }
}

#[test]
fn training_stops_on_break_and_runs_exact_epochs() {
    let graph = read_graph([EUROPE]).unwrap();
    for preset in PRESETS {
        let exact = Training::new(&graph, Options { epochs: Some(7), ..build_options(preset) })
            .run()
            .unwrap()
            .model;
        let losses: Vec<_> = exact.get_history().epochs.iter().map(|epoch| epoch.loss).collect();
        assert_eq!((losses.len(), exact.get_history().best_epoch), (7, 7));
        assert!(losses[6] < losses[0]);
        let stop = |epoch: &rgr::Epoch| {
            if epoch.number == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        assert_eq!(
            Training::new(&graph, build_options(preset))
                .run_with_observer(stop)
                .unwrap()
                .model
                .get_history()
                .epochs
                .len(),
            3
        );
    }
}

#[test]
fn validation_that_only_worsens_stops_training_early() {
    let graph = read_graph([EUROPE]).unwrap();
    let wrong =
        [(["Porto", "in_country", "Portugal"], false), (["euro", "borders", "Porto"], true)];
    let model = Training::new(&graph, build_options(Preset::Paper))
        .with_validation(wrong)
        .run()
        .unwrap()
        .model;
    assert!(
        model.get_history().epochs.len() < 150
            && model.get_history().best_epoch < model.get_history().epochs.len()
    );
}

#[test]
fn a_user_rule_is_sound_or_reported_as_unsupported() {
    let graph = read_graph([EUROPE]).unwrap();
    let rules = parse_rules(
        "region_of(X, Y) :- capital_of(X, Y).
         language(X, Y) :- in_country(X, Z), language(Z, Y).
         Region(X) :- on_river(X, \"Rhine\").
         City(X) :- mayor(X, Y).
         City(X) :- in_country(X, Y), not Region(X).",
    )
    .unwrap();
    for (preset, supported_count) in [(Preset::Path, 3), (Preset::Paper, 1)] {
        let trained =
            Training::new(&graph, build_options(preset)).with_rules(&rules).run().unwrap();
        assert_eq!(
            trained
                .unsupported_rules
                .into_iter()
                .map(|unsupported| unsupported.rule)
                .collect::<Vec<_>>(),
            rules[supported_count..]
        );
        let unguided = Training::new(&graph, build_options(preset)).run().unwrap().model;
        for rule in rules[..supported_count].iter().cloned().map(Rule::with_distinct_variables) {
            assert!(trained.model.guaranteed_score(&rule).unwrap() >= 0.5, "{preset:?}: {rule}");
            assert!(
                preset == Preset::Paper || unguided.guaranteed_score(&rule).unwrap() < 0.5,
                "{rule}"
            );
        }
    }
}

#[test]
fn degenerate_graphs_train() {
    let graphs: [&[[&str; 3]]; 4] = [
        &[["a", "p", "b"]],
        &[["a", "p", "a"]],
        &[["a", "rdf:type", "C"]],
        &[["a", "rdf:type", "C"], ["a", "rdf:type", "D"], ["b", "rdf:type", "C"], ["b", "C", "a"]],
    ];
    for (facts, preset) in
        graphs.into_iter().flat_map(|facts| PRESETS.map(|preset| (facts, preset)))
    {
        let graph: Graph = facts.iter().copied().collect();
        let model = Training::new(&graph, build_options(preset)).run().unwrap().model;
        for graph in [graph, Graph::default()] {
            let checks = VerificationOptions { explanations: true, fixpoint: false };
            assert!(
                model.on(&graph).unwrap().verify(&model.rules().unwrap(), checks).unwrap().is_sound
            );
        }
    }
    assert!(Training::new(&Graph::default(), Options::default()).run().is_err());
}

#[test]
fn training_resumes_from_the_current_weights() {
    let graph = read_graph([EUROPE]).unwrap();
    let grown: Graph = graph
        .iter_triples()
        .chain([["Porto", "a_twin", "Bordeaux"], ["Porto", "rdf:type", "A"]])
        .collect();
    for preset in PRESETS {
        let (model, first_loss) = run_with_first_loss(Training::new(&graph, build_options(preset)));
        let (resumed, loss) = run_with_first_loss(Training::resume(&model, &grown, Some(2)));
        assert!(loss < 0.7 * first_loss, "{preset:?}: {loss} after {first_loss}");
        assert!(resumed.on(&grown).unwrap().iter_unknown_facts().next().is_none());
        assert!(
            resumed.on(&grown).unwrap().score(["Porto", "in_country", "Portugal"]).unwrap() > 0.5
        );
    }
}
