//! The training tape against exact inference and against finite differences, and invalid weights.

use ndarray::{Array1, Array2, Axis};
use rand::Rng;
use rgr_graph::{ClassId, EntityId, Fact, Facts, Index, RelationId, TypeFact};
use rgr_tensor::testing::upload_array;
use rgr_tensor::{CrossEntropy, Device, Workspace, create_rng, test_cuda_matches_cpu};

use super::forward::build_tape;
use super::layout::ParameterLayout;
use super::network::{Layer, PaperNetwork, WeightBlock};
use super::options::PaperOptions;
use super::training_graph::TrainingGraph;
use crate::predicate_counts::PredicateCounts;
use crate::scorer::Scorer;

const COUNTS: PredicateCounts = PredicateCounts { relations: 3, classes: 2 };

struct TestCase {
    layers: Vec<Layer>,
    layout: ParameterLayout,
    hop_count: usize,
    facts: Facts,
    /// Every fact over the entities, sorted.
    labelled: Vec<Fact>,
}

fn create_case(layer_count: usize, hop_count: usize) -> TestCase {
    let mut rng = create_rng(layer_count as u64, hop_count as u64);
    let iter_entities = || (0..6).map(EntityId);
    let edges = iter_entities().flat_map(|a| {
        (0..3).flat_map(move |p| {
            iter_entities().map(move |b| Fact::Edge(RelationId(p).to_forward().to_edge(a, b)))
        })
    });
    let type_facts = iter_entities().flat_map(|entity| {
        (0..2).map(move |class| Fact::Type(TypeFact { entity, class: ClassId(class) }))
    });
    let labelled: Vec<_> = edges.chain(type_facts).collect();
    let get_density = |fact: &Fact| if matches!(fact, Fact::Edge(_)) { 0.06 } else { 0.3 };
    let sampled = labelled.iter().copied().filter(|fact| rng.random_bool(get_density(fact)));
    let facts = Facts::new(6, sampled.chain([labelled[0]]));
    let mut layers = vec![Layer::new_identity(COUNTS); layer_count];
    for Layer { blocks, biases } in &mut layers {
        for weight in blocks.iter_mut().flatten().chain(biases.iter_mut().flatten()) {
            *weight = weight.max(rng.random_range(0.002..0.03));
        }
    }
    TestCase {
        layers,
        layout: ParameterLayout { counts: COUNTS, layer_count },
        hop_count,
        facts,
        labelled,
    }
}

struct PassResult {
    scores: Vec<f32>,
    loss: f64,
    gradients: Vec<Array2<f32>>,
}

fn run_pass(
    device: &Device,
    case: &TestCase,
    parameters: &[Array2<f32>],
    dropout: f32,
) -> PassResult {
    let constants = case.layout.build_constants();
    let inputs: Vec<_> =
        parameters.iter().chain(&constants).map(|array| upload_array(device, array)).collect();
    let row_counts: Vec<_> = inputs.iter().map(|matrix| matrix.shape().0).collect();
    let graph =
        TrainingGraph::new(&case.facts, &case.labelled, case.hop_count, case.layout).unwrap();
    let (tape, outputs) = build_tape(device, &graph, case.layout, &row_counts, dropout).unwrap();
    let (inputs, mut workspace): (Vec<_>, _) = (inputs.iter().collect(), Workspace::default());
    tape.run_forward(device, &inputs, &mut workspace, 5).unwrap();
    let (mut all_scores, mut loss) = (Vec::new(), 0.0);
    for output in outputs {
        let (scores, gradient) = workspace.get_output(output);
        let get_weight = |(row, _)| if row % 3 == 0 { 0.02 } else { -0.01 };
        let signed_weights =
            &upload_array(device, &Array2::from_shape_fn(scores.shape(), get_weight));
        loss += device.run_operation(CrossEntropy { gradient, scores, signed_weights }).unwrap();
        all_scores.extend(device.download(scores).unwrap());
    }
    tape.run_backward(device, &inputs, &mut workspace).unwrap();
    let gradients =
        (0..parameters.len()).map(|index| device.download(workspace.get_gradient(index)).unwrap());
    PassResult { scores: all_scores, loss, gradients: gradients.collect() }
}

#[test]
fn training_scores_match_inference() {
    for (layer_count, hop_count) in [(1, 1), (2, 1), (2, 2), (3, 1), (4, 2)] {
        let case = create_case(layer_count, hop_count);
        let scores =
            run_pass(&Device::Cpu, &case, &case.layout.pack_layers(&case.layers), 0.0).scores;
        let network = std::sync::Arc::new(PaperNetwork::new(&case.layers, hop_count).unwrap());
        let expected =
            network.bind_graph(Index::new(&case.facts)).unwrap().score_facts(&case.labelled);
        assert_eq!(scores.len(), expected.len());
        for (score, expected) in scores.into_iter().zip(expected.iter().map(|it| it.score)) {
            let is_close = (f64::from(score.min(1.0)) - expected).abs() < 1e-5;
            assert!(is_close, "L = {layer_count}: {score}, expected {expected}");
        }
    }
}

#[test]
fn gradients_match_finite_differences() {
    const STEP: f32 = 1e-3;
    for (layer_count, hop_count, dropout) in [(1, 1, 0.0), (2, 1, 0.0), (2, 2, 0.5), (3, 1, 0.3)] {
        let case = create_case(layer_count, hop_count);
        let parameters = case.layout.pack_layers(&case.layers);
        let gradients = run_pass(&Device::Cpu, &case, &parameters, dropout).gradients;
        let mut max_gradient = 0.0_f64;
        for (index, matrix) in parameters.iter().enumerate() {
            // Padding is fixed at 0, and the diagonal of A at 1.
            for (position, _) in matrix.indexed_iter().filter(|(_, w)| **w > 0.0 && **w < 1.0) {
                let [above, below] = [STEP, -STEP].map(|step| {
                    let mut perturbed = parameters.clone();
                    perturbed[index][position] += step;
                    run_pass(&Device::Cpu, &case, &perturbed, dropout).loss
                });
                let numeric = (above - below) / f64::from(2.0 * STEP);
                let analytic = f64::from(gradients[index][position]);
                let is_close = (numeric - analytic).abs() < 2e-3 + 0.01 * numeric.abs();
                assert!(
                    is_close,
                    "L = {layer_count}, matrix {index}: {analytic}, expected {numeric}"
                );
                max_gradient = max_gradient.max(numeric.abs());
            }
        }
        assert!(max_gradient > 0.1);
    }
}

#[test]
fn errors_name_the_parameter_and_its_value() {
    let get_error = |block: WeightBlock, weights| {
        let mut layers = vec![Layer::new_identity(COUNTS); 2];
        layers[1].blocks[block as usize] = weights;
        PaperNetwork::new(&layers, 1).unwrap_err().to_string()
    };
    assert_eq!(
        get_error(WeightBlock::PairFromSubject, Array2::zeros((3, 3))),
        "block PairFromSubject of layer 1 has shape [3, 3]; expected [2, 3]"
    );
    assert!(get_error(WeightBlock::PairFromInverse, -Array2::eye(3)).contains("the value -1;"));
    assert!(
        get_error(WeightBlock::PairFromSelf, Array2::zeros((3, 3))).starts_with("the diagonal")
    );
    let error = PaperOptions { dropout: 1.1, ..Default::default() }.check_ranges().unwrap_err();
    assert_eq!(error.to_string(), "dropout must be at least 0 and below 1, but is 1.1");
}

fn run_training_passes(device: &Device) -> Vec<Array2<f32>> {
    let passes =
        [(1, 1, 0.0), (2, 2, 0.5), (3, 1, 0.3)].map(|(layer_count, hop_count, dropout)| {
            let case = create_case(layer_count, hop_count);
            let pass = run_pass(device, &case, &case.layout.pack_layers(&case.layers), dropout);
            let rows = [pass.scores, vec![pass.loss as f32]]
                .map(|row| Array1::from(row).insert_axis(Axis(0)));
            [&rows[..], &pass.gradients].concat()
        });
    passes.concat()
}

test_cuda_matches_cpu!(run_training_passes);
