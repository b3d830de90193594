//! Graphs with very many relations, and graphs that are too dense for a model.

use rand::Rng;
use rgr::{Error, Graph, Options, Training, parse_rules};
use rgr_bridge::LiveModel;
use rgr_tensor::create_rng;

use crate::training::serialize_model;

/// `edge_count` random edges. `get_relation` names the relation of each by its index.
fn generate_edges(
    entity_count: usize,
    edge_count: usize,
    get_relation: impl Fn(usize) -> String,
) -> Graph {
    let mut rng = create_rng(0, 0);
    let mut sample_name = || format!("e{}", rng.random_range(0..entity_count));
    (0..edge_count).map(|index| [sample_name(), get_relation(index), sample_name()]).collect()
}

#[test]
fn a_model_of_many_rare_relations_has_a_linear_size() {
    const RELATION_COUNT: usize = 2000;
    let graph = generate_edges(1500, RELATION_COUNT, |index| format!("r{index}"));
    let model = Training::new(&graph, Options::default()).run().unwrap().model;
    let byte_count = serialize_model(&model).len();
    assert!(byte_count < 1000 * RELATION_COUNT, "{byte_count}");
    let denial_count = model.list_denial_rules().len();
    assert!(denial_count < 20 * RELATION_COUNT, "{denial_count}");
    let report =
        model.on(&graph).unwrap().verify(&model.rules().unwrap(), Default::default()).unwrap();
    assert!(report.is_sound && report.predicted_count < RELATION_COUNT / 10, "{report:?}");
}

#[test]
fn a_graph_that_is_too_dense_for_the_paths_is_rejected() {
    let get_relation = |index: usize| if index.is_multiple_of(10) { "q" } else { "p" }.to_string();
    let (sparse, dense) =
        (generate_edges(300, 400, get_relation), generate_edges(1000, 150_000, get_relation));
    let rules =
        parse_rules("q(A, G) :- p(A, B), p(B, C), p(C, D), p(D, E), p(E, F), p(F, G).").unwrap();
    let model = Training::new(&sparse, Options::default()).with_rules(&rules).run().unwrap().model;
    assert!(model.on(&sparse).unwrap().estimate_inference_seconds() < 0.01);
    let predictor = model.on(&dense).unwrap();
    for error in [
        predictor.infer(0.5, Some(10)).err(),
        predictor.infer_to_fixpoint(0.5, None).err(),
        predictor.audit(10).err(),
        predictor.verify(&model.rules().unwrap(), Default::default()).err(),
        LiveModel::new(&model, Vec::new(), &dense, 1).err(),
    ] {
        assert!(
            matches!(error, Some(Error::InferenceTooSlow { seconds }) if seconds > 7200.0),
            "{error:?}"
        );
        assert!(error.unwrap().to_string().contains("--max-length"));
    }
}
