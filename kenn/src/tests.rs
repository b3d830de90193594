//! The base networks and the batches, against dense formulas and finite differences.

use ndarray::{Array2, s};
use rand::{Rng, SeedableRng};
use rgr_graph::nodes::{
    FeatureValues, NodeFeatures, NodeGraph, NodeLabels, NodeNames, NodeRange, NodeType, Relation,
};
use rgr_tensor::Device::{self, Cpu};
use rgr_tensor::{Adam, Matrix, SeededRng, test_cuda_matches_cpu};

use crate::base_layer::LayerWeights;
use crate::context::GraphContext;
use crate::encoder::EncodedFeatures;
use crate::network::{DeviceNetwork, DropoutConfig};
use crate::operations::{Loss, LossKind};
use crate::sampler::Sampler;
use crate::satisfaction::{ClassBitmap, measure_satisfaction};
use crate::{
    Arguments, BaseArchitecture, Clause, ClauseLiteral, ClauseWeight, KennOptions, Knowledge, Model,
};

const BASES: [BaseArchitecture; 3] =
    [BaseArchitecture::Mlp, BaseArchitecture::Gcn, BaseArchitecture::Gat];

/// Creates a random graph of three classes, and a random model with two layers of enhancers.
fn create_example(node_count: u32, base: BaseArchitecture, is_dense: bool) -> (NodeGraph, Model) {
    let mut random = SeededRng::seed_from_u64(7);
    let mut create_relation = |name: &str| {
        let edges =
            (0..2 * node_count).map(|_| [(); 2].map(|()| random.random_range(0..node_count)));
        Relation { name: name.into(), edges: edges.collect(), probabilities: None }
    };
    let relations = vec![create_relation("R"), create_relation("S")];
    let nonzero_count = if is_dense { 12 } else { 2 };
    let rows = (0..node_count).map(|node| {
        Vec::from_iter(
            (0..nonzero_count)
                .map(|index| ((node + 5 * index) % 12, random.random_range(-2.0..2.0))),
        )
    });
    let all: Vec<u32> = (0..node_count).collect();
    let graph = NodeGraph {
        nodes: NodeNames::Numbered(vec![NodeRange { prefix: String::new(), count: node_count }]),
        types: vec![NodeType { name: "Even".into(), nodes: (0..node_count).step_by(2).collect() }],
        features: NodeFeatures {
            names: (0..12).map(|name| name.to_string()).collect(),
            values: FeatureValues::Sparse(rows.collect()),
        },
        labels: NodeLabels {
            classes: ["A", "B", "C"].into_iter().collect(),
            multi_label: false,
            labelled: all.clone(),
            classes_by_node: (0..node_count).map(|node| [node % 3]).collect(),
        },
        relations,
        ..NodeGraph::default()
    };
    let [x, y, link] = [Arguments::X, Arguments::Y, Arguments::XY]
        .map(|arguments| move |name| ClauseLiteral::new(name, arguments));
    let clauses = [
        vec![!x("Even"), !x("A"), x("B")],
        vec![!x("A"), !link("R"), y("A")],
        vec![!x("B"), x("C"), !link("S"), !y("Even"), y("B")],
    ];
    let clauses = clauses.map(|literals| Clause { weight: ClauseWeight::Learned, literals }).into();
    let options = KennOptions {
        base,
        hidden_widths: vec![6],
        head_count: 2,
        layer_count: Some(2),
        hub_degree: Some(3),
        ..KennOptions::default()
    };
    let knowledge = Knowledge { clauses, ..Knowledge::default() };
    let mut model = Model::new(&graph, &all, &knowledge, &options, &mut random);
    model.layers[0].bias.slice_mut(s![.., ..6]).fill(0.1);
    (graph, model)
}

/// Computes one layer by the formulas of Kipf and Welling and of Veličković et al.
fn compute_dense_layer(
    base: BaseArchitecture,
    adjacency: &Array2<f32>,
    input: &Array2<f32>,
    weights: &LayerWeights,
) -> Array2<f32> {
    let projected = input.dot(&weights.linear);
    let degrees = adjacency.sum_axis(ndarray::Axis(1));
    let mut output = projected.clone();
    if base == BaseArchitecture::Gcn {
        let scaled = |(v, u)| adjacency[[v, u]] / (degrees[v] * degrees[u]).sqrt();
        output = Array2::from_shape_fn(adjacency.dim(), scaled).dot(&projected);
    } else if let Some(attention) = &weights.attention {
        let (scores, head_count) = (projected.dot(attention), attention.ncols() / 2);
        for head in 0..head_count {
            let mut coefficients = Array2::from_shape_fn(adjacency.dim(), |(v, u)| {
                let score = scores[[v, head]] + scores[[u, head_count + head]];
                adjacency[[v, u]] * score.max(0.2 * score).exp()
            });
            coefficients.rows_mut().into_iter().for_each(|mut row| row /= row.sum());
            let head_columns = s![
                ..,
                head * output.ncols() / head_count..(head + 1) * output.ncols() / head_count
            ];
            output
                .slice_mut(head_columns)
                .assign(&coefficients.dot(&projected.slice(head_columns)));
        }
    }
    output + &weights.bias
}

fn assert_close(actual: &Array2<f32>, expected: &Array2<f32>, tolerance: f32) {
    let max_error =
        (actual - expected).fold(0.0, |max_error: f32, error| max_error.max(error.abs()));
    assert!(max_error < tolerance && actual.sum().is_finite(), "the maximum error is {max_error}");
}

#[test]
fn base_networks_follow_their_formulas() {
    for base in BASES {
        let (graph, model) = create_example(300, base, true);
        let encoder = model.encoder.bind_graph(&graph).unwrap();
        let EncodedFeatures::Dense(input) =
            encoder.encode_nodes(&Cpu, &graph.labels.labelled, false).unwrap()
        else {
            panic!("the features are dense");
        };
        let mut adjacency = Array2::eye(300);
        for [a, b] in graph
            .relations
            .iter()
            .flat_map(|relation| &relation.edges)
            .map(|pair| pair.map(|node| node as usize))
        {
            (adjacency[[a, b]], adjacency[[b, a]]) = (1.0, 1.0);
        }
        let hidden =
            compute_dense_layer(base, &adjacency, &input.as_array().to_owned(), &model.layers[0]);
        let expected = compute_dense_layer(
            base,
            &adjacency,
            &hidden.mapv(|value| value.max(0.0)),
            &model.layers[1],
        );
        assert_close(&model.predict(&Cpu, &graph).unwrap().base, &expected, 1e-4);
    }
}

#[test]
fn a_batch_matches_inference_in_blocks() {
    for base in BASES {
        let (graph, model) = create_example(9000, base, false);
        let (seeds, context) =
            ([8999, 5, 8192, 4000], GraphContext::for_inference(&Cpu, &model, &graph).unwrap());
        let batch =
            context.sample_batch(&mut Sampler::new(9000, 0, false), &seeds, &[], true).unwrap();
        let mut network = DeviceNetwork::new(&Cpu, &model).unwrap();
        let actual = network
            .run_forward(&context, &batch, DropoutConfig::default())
            .unwrap()
            .as_array()
            .to_owned();
        let all = model.predict(&Cpu, &graph).unwrap().enhanced;
        assert_close(
            &actual,
            &all.select(ndarray::Axis(0), &seeds.map(|node| node as usize)),
            1e-4,
        );
    }
}

#[test]
fn a_clause_without_weight_is_counted_and_not_applied() {
    for clause in 0..3 {
        let evaluate_weights = |weights: [f32; 2]| {
            let (graph, mut model) = create_example(300, BaseArchitecture::Mlp, true);
            model.clause_weights.column_mut(clause).assign(&ndarray::arr1(&weights));
            let context = GraphContext::for_inference(&Cpu, &model, &graph).unwrap();
            let all = model.predict(&Cpu, &graph).unwrap();
            let counts =
                measure_satisfaction(&context, &ClassBitmap::from_predictions(&model, &all.base));
            (context.disabled_groups.len(), counts, all.enhanced)
        };
        let (disabled, near_zero) = (evaluate_weights([0.0; 2]), evaluate_weights([0.0, 1e-20]));
        assert_eq!((disabled.0, near_zero.0), (1, 0));
        assert_eq!(disabled.1, near_zero.1);
        assert_close(&disabled.2, &near_zero.2, 1e-6);
    }
}

#[test]
fn sampling_a_layer_is_unbiased() {
    let (graph, mut enhanced) = create_example(12, BaseArchitecture::Mlp, true);
    enhanced.clause_weights = enhanced.clause_weights.slice(s![..1, ..]).to_owned();
    let mut convolution = create_example(12, BaseArchitecture::Gcn, true).1.clone_base_network();
    convolution.layers = vec![LayerWeights::new((12, 3), None, &mut SeededRng::seed_from_u64(0))];
    for model in [enhanced, convolution] {
        let (context, mut sampler) = (
            GraphContext::for_inference(&Cpu, &model, &graph).unwrap(),
            Sampler::new(12, 0, false),
        );
        let (mut network, mut mean) =
            (DeviceNetwork::new(&Cpu, &model).unwrap(), Array2::zeros((12, 3)));
        for _ in 0..4000 {
            let batch =
                context.sample_batch(&mut sampler, &graph.labels.labelled, &[2], true).unwrap();
            mean.scaled_add(
                1.0 / 4000.0,
                &network
                    .run_forward(&context, &batch, DropoutConfig::default())
                    .unwrap()
                    .as_array(),
            );
        }
        assert_close(&mean, &model.predict(&Cpu, &graph).unwrap().enhanced, 0.05);
    }
}

/// Lists each matrix that training changes.
fn list_parameters(model: &mut Model) -> Vec<&mut Array2<f32>> {
    let layers = model.layers.iter_mut();
    let base = layers.flat_map(|layer| {
        [&mut layer.linear, &mut layer.bias].into_iter().chain(&mut layer.attention)
    });
    base.chain([&mut model.clause_weights]).collect()
}

#[test]
fn gradients_match_finite_differences() {
    let losses = [LossKind::SingleLabel(0.0), LossKind::SingleLabel(1.0), LossKind::MultiLabel];
    for (base, (loss, is_dense)) in BASES
        .into_iter()
        .flat_map(|base| losses.into_iter().zip([false, true, false]).map(move |case| (base, case)))
    {
        let (graph, mut model) = create_example(20, base, is_dense);
        let architecture = model.clone();
        let context = GraphContext::for_inference(&Cpu, &architecture, &graph).unwrap();
        let batch =
            context.sample_batch(&mut Sampler::new(20, 0, true), &[3, 17, 8], &[2], true).unwrap();
        let (targets, dropout) = (
            Cpu.upload(Array2::eye(3).view()).unwrap(),
            DropoutConfig { input: 0.2, hidden: 0.2, seed: 5 },
        );
        let run_model = |model: &Model| {
            let (mut network, mut gradient) =
                (DeviceNetwork::new(&Cpu, model).unwrap(), Matrix::default());
            let output = network.run_forward(&context, &batch, dropout).unwrap();
            (
                Cpu.run_operation(Loss {
                    gradient: &mut gradient,
                    kind: loss,
                    preactivations: output,
                    targets: &targets,
                })
                .unwrap(),
                gradient,
                network,
            )
        };
        // Far below Adam's epsilon of 1e-8, its step is the gradient times rate / epsilon.
        let (_, mut gradient, mut network) = run_model(&model);
        gradient.as_mut_slice().iter_mut().for_each(|value| *value *= 1e-13);
        network.update_enhancers(&context, &batch, &mut gradient, 1e4).unwrap();
        network
            .update_base(
                &Cpu,
                &batch,
                &mut gradient,
                dropout,
                Adam { learning_rate: 1e4, weight_decay: 0.0, step: 1 },
            )
            .unwrap();
        let mut updated = model.clone();
        network.download_weights(&Cpu, &mut updated).unwrap();

        for (matrix, after) in list_parameters(&mut updated).into_iter().enumerate() {
            let before = list_parameters(&mut model)[matrix].clone();
            // Zeros are padding, or lie outside an attention head.
            for (index, &value) in before.indexed_iter().filter(|(_, value)| **value != 0.0) {
                let [low, high, centre] = [-1e-3, 1e-3, 0.0].map(|shift| {
                    list_parameters(&mut model)[matrix][index] = value + shift;
                    run_model(&model).0
                });
                // A ReLU may be non-differentiable on one side.
                let slopes = [(high - low) / 2e-3, (high - centre) / 1e-3, (centre - low) / 1e-3];
                let actual = 10.0 * f64::from(value - after[index]);
                let is_close = slopes.iter().any(|slope| (actual - slope).abs() < 1e-3);
                assert!(is_close, "{base:?} {loss:?} {matrix} {index:?}: {actual} {slopes:?}");
            }
        }
    }
}

/// Returns the loss of a sampled batch, the weights after its step, and the resulting outputs.
fn run_training_step(device: &Device) -> Vec<Array2<f32>> {
    let mut results = Vec::new();
    for (base, is_dense) in BASES.into_iter().flat_map(|base| [(base, false), (base, true)]) {
        let (mut graph, mut model) = create_example(200, base, is_dense);
        graph.relations[1].probabilities =
            Some((0..400).map(|index| index as f32 / 400.0).collect());
        let architecture = model.clone();
        let (context, seeds) =
            (GraphContext::for_inference(device, &architecture, &graph).unwrap(), [3, 17, 8]);
        let batch =
            context.sample_batch(&mut Sampler::new(200, 0, true), &seeds, &[3], true).unwrap();
        let (mut network, mut gradient) =
            (DeviceNetwork::new(device, &model).unwrap(), Default::default());
        let dropout = DropoutConfig { input: 0.2, hidden: 0.2, seed: 5 };
        let targets = device.upload(Array2::eye(3).view()).unwrap();
        let output = network.run_forward(&context, &batch, dropout).unwrap();
        let loss = device
            .run_operation(Loss {
                gradient: &mut gradient,
                kind: LossKind::SingleLabel(0.5),
                preactivations: output,
                targets: &targets,
            })
            .unwrap();
        network.update_enhancers(&context, &batch, &mut gradient, 0.01).unwrap();
        results
            .extend([Array2::from_elem((1, 1), loss as f32), device.download(&gradient).unwrap()]);
        let adam = Adam { learning_rate: 0.01, weight_decay: 0.01, step: 1 };
        network.update_base(device, &batch, &mut gradient, dropout, adam).unwrap();
        network.download_weights(device, &mut model).unwrap();
        results.push(model.predict(device, &graph).unwrap().enhanced);
        results.extend(list_parameters(&mut model).into_iter().map(|matrix| matrix.clone()));
    }
    results
}

test_cuda_matches_cpu!(run_training_step);

#[test]
fn contributions_sum_to_the_margin_change_and_name_the_correct_clause() {
    let (graph, mut model) = create_example(40, BaseArchitecture::Gcn, false);
    let nodes = &graph.labels.labelled;
    for explanation in model.explain(&Cpu, &graph, nodes).unwrap() {
        let total: f32 =
            explanation.contributions.iter().map(|contribution| contribution.change).sum();
        assert!(
            (explanation.base_margin + total - explanation.enhanced_margin).abs() < 1e-4,
            "{explanation:?}"
        );
    }
    // The unary clause is for even nodes only.
    model.clause_weights.slice_mut(s![.., 1..]).fill(0.0);
    for (node, explanation) in model.explain(&Cpu, &graph, nodes).unwrap().into_iter().enumerate() {
        let clauses: Vec<_> = explanation
            .contributions
            .iter()
            .map(|contribution| contribution.clause_index)
            .collect();
        assert_eq!(clauses, if node % 2 == 0 { vec![0] } else { vec![] });
    }
}

#[test]
fn an_inconsistent_model_is_rejected() {
    let (directory, model) =
        (tempfile::tempdir().unwrap(), create_example(10, BaseArchitecture::Gat, true).1);
    let file = directory.path().join("model");
    model.save(&file).unwrap();
    assert_eq!(Model::load(&file).unwrap(), model);
    let corruptions: [fn(&mut Model); 7] = [
        |model| model.layers.clear(),
        |model| model.layers.swap(0, 1),
        |model| model.layers[0].attention = Some(Array2::zeros((6, 0))),
        |model| model.layers[1].bias.fill(f32::NAN),
        |model| model.base = BaseArchitecture::Gcn,
        |model| model.clause_weights.fill(-1.0),
        |model| model.knowledge.clauses.truncate(1),
    ];
    for corrupt in corruptions {
        let mut corrupted = model.clone();
        corrupt(&mut corrupted);
        corrupted.save(&file).unwrap();
        assert!(Model::load(&file).unwrap_err().to_string().contains("damaged"));
    }
}
