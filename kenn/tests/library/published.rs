//! Comparisons with the reference implementation's outputs, and with the published accuracies.

use std::path::PathBuf;

use ndarray::Array2;
use rgr_kenn::{Enhancer, Experiment, KennOptions, Preactivations, SplitStrategy, parse_knowledge};
use rgr_tensor::Device::Cpu;
use serde_json::{Value, from_value};

use crate::format_shifted_rules;

fn get_data_path(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("RGR_DATA").expect("RGR_DATA is set")).join(path)
}

/// `null` represents the gradient of a fixed weight, which is 0 here.
fn parse_matrix(rows: &Value) -> Array2<f32> {
    let rows: Vec<Vec<Option<f32>>> = from_value(rows.clone()).unwrap();
    Array2::from_shape_fn((rows.len(), rows[0].len()), |(row, column)| {
        rows[row][column].unwrap_or(0.0)
    })
}

#[test]
#[ignore = "needs RGR_DATA"]
fn outputs_and_gradients_match_the_reference() {
    let vectors: Value =
        serde_json::from_slice(&std::fs::read(get_data_path("../vectors/kenn.json")).unwrap())
            .unwrap();
    let cases = vectors["cases"].as_array().unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let knowledge = parse_knowledge("case", case["knowledge"].as_str().unwrap()).unwrap();
        let input = Preactivations {
            unary: parse_matrix(&case["unary_in"]),
            binary: parse_matrix(&case["binary_in"]),
        };
        let (pairs, weights): (Vec<_>, _) =
            (from_value(case["edges"].clone()).unwrap(), parse_matrix(&case["clause_weights"]));
        let mut enhancer =
            Enhancer::new(Cpu, knowledge, input.unary.nrows(), &pairs, weights.nrows(), None)
                .unwrap();
        enhancer.set_weights(weights.view()).unwrap();
        let output = enhancer.forward(&input).unwrap();
        let binary_factor =
            if case["loss_is"].as_str().unwrap().contains("binary") { 2.0 } else { 0.0 };
        let output_gradient =
            Preactivations { unary: &output.unary * 2.0, binary: &output.binary * binary_factor };
        let gradients = enhancer.backward(&output_gradient).unwrap();
        for (key, actual) in [
            ("unary_out", output.unary),
            ("binary_out", output.binary),
            ("grad_unary_in", gradients.input.unary),
            ("grad_binary_in", gradients.input.binary),
            ("grad_clause_weights", gradients.weights),
        ] {
            let expected = parse_matrix(&case["expected"][key]);
            let is_close =
                actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= 1e-5 + 1e-5 * b.abs());
            assert!(
                is_close && actual.dim() == expected.dim(),
                "{} {key}: {actual} {expected}",
                case["name"]
            );
        }
    }
}

#[test]
#[ignore = "needs RGR_DATA"]
fn citeseer_reaches_the_published_accuracy_and_tolerates_wrong_knowledge() {
    let graph = rgr_formats::read_node_graph(&get_data_path("nodes/citeseer"), None).unwrap();
    let run_experiment = |fraction, inductive, knowledge| {
        let (options, split_strategy) = (
            KennOptions { inductive, ..KennOptions::default() },
            SplitStrategy::Fraction(fraction),
        );
        Experiment { options, knowledge, split_strategy, run_count: 4 }
            .run(&Cpu, &graph, &|_| {})
            .unwrap()
    };
    for (fraction, inductive, published) in
        [(0.1, false, 0.653), (0.5, false, 0.743), (0.1, true, 0.596)]
    {
        let accuracy = run_experiment(fraction, inductive, None)
            .estimate_mean(|run| Some(run.enhanced.test_metrics?.accuracy));
        assert!(accuracy.unwrap().mean > published - 0.01, "{fraction} {inductive}: {accuracy:?}");
    }
    let classes: Vec<_> = graph.labels.classes.iter().collect();
    let wrong = run_experiment(
        0.5,
        false,
        Some(parse_knowledge("wrong", &format_shifted_rules(&classes, 1)).unwrap()),
    );
    let gain = wrong.estimate_mean(|run| {
        Some(run.enhanced.test_metrics?.accuracy - run.base.test_metrics?.accuracy)
    });
    assert!(gain.unwrap().mean > -0.01, "{gain:?}");
    assert!(
        wrong
            .summarise_clauses()
            .iter()
            .flat_map(|clause| &clause.weights)
            .all(|&weight| weight < 0.2)
    );
}
