//! Dispatch by preset, and the typed errors.

use std::sync::Arc;

use rgr_bridge::{Error, Model, Network, Options, Preset, RuleRejection, Training};
use rgr_gnn::PredicateCounts;
use rgr_gnn::paper::{Layer, PaperNetwork};
use rgr_graph::Graph;
use rgr_rules::parse_rules;

fn create_graph() -> Graph {
    [["a", "p", "b"], ["b", "q", "c"], ["a", "r", "c"]].into_iter().collect()
}

/// Creates a three-layer paper model whose options name the path preset and two layers.
fn create_paper_model(relation_count: usize) -> Result<Model, Error> {
    let layer = Layer::new_identity(PredicateCounts { relations: relation_count, classes: 0 });
    let network = Network::Paper(Arc::new(PaperNetwork::new(&vec![layer; 3], 2)?));
    Model::new(create_graph().get_vocabulary().clone(), network, Options::default())
}

#[test]
fn resume_takes_the_preset_and_the_architecture_from_the_weights() {
    let model = create_paper_model(3).unwrap();
    assert_eq!(model.get_preset().get_name(), "paper");
    let resumed = Training::resume(&model, &create_graph(), Some(1)).run().unwrap().model;
    let options = resumed.options();
    assert_eq!([resumed.get_preset(), options.preset], [Preset::Paper; 2]);
    assert_eq!((options.paper.layers, options.paper.hops), (3, 2));
}

#[test]
fn each_preset_rejects_the_rule_shapes_that_it_cannot_represent() {
    let rules = parse_rules("r(X, Y) :- p(X, Y), q(X, Y). r(X, Y) :- p(X, Z), q(Z, Y).").unwrap();
    for (preset, expected_rule) in [Preset::Path, Preset::Paper].into_iter().zip(&rules) {
        let options = Options { preset, epochs: Some(1), ..Options::default() };
        let result = Training::new(&create_graph(), options).with_rules(&rules).run().unwrap();
        let [unsupported] = &result.unsupported_rules[..] else { panic!("{result:?}") };
        assert_eq!(&unsupported.rule, expected_rule);
        assert!(matches!(unsupported.cause, RuleRejection::UnsupportedShape { .. }));
        assert!(unsupported.cause.to_string().contains(preset.get_name()));
    }
}

#[test]
fn errors_name_the_parameter_and_its_value() {
    let default = Options::default();
    for (options, expected) in [
        (Options { delta: 1.5, ..default }, "delta (δ) must be above 0 and at most 1, but is 1.5"),
        (Options { xi1: Some(f64::NAN), ..default }, "xi1 = NaN"),
        (Options { xi2: Some(0.25), ..default }, "xi2 = 0.25 is below δ = 0.5"),
        (Options { max_length: Some(9), ..default }, "from 1 to 6, but is 9"),
    ] {
        let message = options.check_ranges().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(
        create_paper_model(2).unwrap_err().to_string(),
        "the weights have 2 relations and 0 classes, but the vocabulary has 3 and 0"
    );
}
