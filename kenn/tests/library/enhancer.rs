//! Clause enhancers against the paper's equations, written out for one grounding at a time.

use ndarray::{Array2, array};
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rgr_graph::nodes::{
    FeatureValues, NodeFeatures, NodeGraph, NodeLabels, NodeNames, NodeRange, NodeSplit, Relation,
};
use rgr_kenn::Arguments::{X, XY, Y, YX};
use rgr_kenn::{Clause, ClauseLiteral, ClauseWeight, Enhancer, Knowledge, Preactivations};
use rgr_tensor::Device::{self, Cpu};
use rgr_tensor::{Cuda, SeededRng};

/// Unary preactivations, binary preactivations and clause weights.
type Inputs = [Array2<f64>; 3];

/// Predicates are named by their column indices. `pairs` must be closed under reversal.
fn evaluate_equations(
    knowledge: &Knowledge,
    pairs: &[[u32; 2]],
    [unary, binary, weights]: &Inputs,
) -> [Array2<f64>; 2] {
    let mut values = [unary.clone(), binary.clone()];
    for weights in weights.rows() {
        values[1] = binary.clone();
        for is_binary_pass in [false, true] {
            let before = values.clone();
            let nodes: Vec<_> = (0..unary.nrows() as u32).map(|node| [node; 2]).collect();
            let clauses = knowledge
                .clauses
                .iter()
                .zip(weights)
                .filter(|(clause, _)| clause.is_binary() == is_binary_pass);
            for (clause, weight) in clauses {
                for &[x, y] in if is_binary_pass { pairs } else { &nodes } {
                    let find_row = |pair| pairs.iter().position(|&other| other == pair).unwrap();
                    let atoms = clause.literals.iter().map(|literal| {
                        let (table, row) = match literal.arguments {
                            X => (0, x as usize),
                            Y => (0, y as usize),
                            XY => (1, find_row([x, y])),
                            YX => (1, find_row([y, x])),
                        };
                        let (index, sign) = (
                            [row, literal.predicate.parse().unwrap()],
                            if literal.negated { -1.0 } else { 1.0 },
                        );
                        (table, index, sign, f64::exp(sign * before[table][index]))
                    });
                    let total: f64 = atoms.clone().map(|atom| atom.3).sum();
                    atoms.for_each(|(table, index, sign, exponential)| {
                        values[table][index] += sign * weight * exponential / total
                    });
                }
            }
        }
    }
    values
}

fn create_names(count: usize) -> Vec<String> {
    (0..count).map(|column| column.to_string()).collect()
}

fn build_same_class_clause(class: &str) -> Clause {
    let literals = vec![
        !ClauseLiteral::new(class, X),
        !ClauseLiteral::new("0", XY),
        ClauseLiteral::new(class, Y),
    ];
    Clause { weight: ClauseWeight::Learned, literals }
}

fn generate_knowledge(classes: usize, random: &mut impl Rng) -> Knowledge {
    let mut clauses: Vec<_> =
        create_names(classes).iter().map(|class| build_same_class_clause(class)).collect();
    for _ in 0..8 {
        let choices: &[_] = if random.random_bool(0.3) { &[X] } else { &[X, Y, XY, YX] };
        let atoms = choices.iter().flat_map(|&arguments| {
            create_names(if arguments.is_binary() { 2 } else { 3 })
                .into_iter()
                .map(move |name| ClauseLiteral::new(name, arguments))
        });
        let mut literals: Vec<_> = atoms.collect();
        literals.shuffle(random);
        literals.truncate(random.random_range(1..=5));
        literals.iter_mut().for_each(|literal| literal.negated = random.random());
        clauses.push(Clause { weight: ClauseWeight::Learned, literals });
    }
    Knowledge { unary: create_names(classes), binary: create_names(2), clauses }
}

fn convert_to_f32([unary, binary]: [&Array2<f64>; 2]) -> Preactivations {
    Preactivations {
        unary: unary.mapv(|value| value as f32),
        binary: binary.mapv(|value| value as f32),
    }
}

#[test]
fn random_clauses_match_the_equations_and_their_derivatives() {
    check_random_clauses(Cpu);
}

#[test]
#[ignore = "needs a GPU or its emulator"]
fn random_clauses_match_the_equations_on_cuda() {
    check_random_clauses(Cuda::open().unwrap());
}

fn check_random_clauses(device: Device) {
    for seed in 0..40 {
        let random = &mut SeededRng::seed_from_u64(seed);
        // Some cases have several row chunks, and some several vectors of clauses.
        let (nodes, classes) =
            (if seed % 10 == 0 { 600 } else { 7 }, [3, 19][seed as usize / 2 % 2]);
        let links: Vec<_> =
            (0..12).map(|_| [(); 2].map(|()| random.random_range(0..nodes))).collect();
        let mut pairs: Vec<_> = links.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).collect();
        pairs.sort_unstable();
        pairs.dedup();
        pairs.shuffle(random);
        let (knowledge, layer_count) =
            (generate_knowledge(classes, random), random.random_range(1..=3));
        let shapes =
            [(nodes as usize, classes), (pairs.len(), 2), (layer_count, knowledge.clauses.len())];
        let mut generate_matrices = |low: [f64; 3]| -> Inputs {
            [0, 1, 2].map(|index| {
                Array2::from_shape_simple_fn(shapes[index], || random.random_range(low[index]..1.0))
            })
        };
        let (inputs, output_gradients) =
            (generate_matrices([-3.0, -3.0, 0.1]), generate_matrices([-1.0; 3]));

        let mut enhancer = Enhancer::new(
            device.clone(),
            knowledge.clone(),
            nodes as usize,
            &pairs,
            layer_count,
            None,
        )
        .unwrap();
        enhancer.set_weights(inputs[2].mapv(|value| value as f32).view()).unwrap();
        let actual = enhancer.forward(&convert_to_f32([&inputs[0], &inputs[1]])).unwrap();
        for (actual, expected) in [actual.unary, actual.binary]
            .iter()
            .zip(evaluate_equations(&knowledge, &pairs, &inputs))
        {
            let is_close =
                actual.iter().zip(&expected).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-4);
            assert!(is_close, "seed {seed}: {actual} {expected}");
        }

        let gradients = enhancer
            .backward(&convert_to_f32([&output_gradients[0], &output_gradients[1]]))
            .unwrap();
        let gradients = [gradients.input.unary, gradients.input.binary, gradients.weights];
        for (index, (gradient, direction)) in
            gradients.iter().zip(generate_matrices([-1.0; 3])).enumerate()
        {
            let [low, high] = [-1e-6, 1e-6].map(|step| {
                let mut perturbed = inputs.clone();
                perturbed[index].scaled_add(step, &direction);
                let outputs = evaluate_equations(&knowledge, &pairs, &perturbed);
                outputs
                    .iter()
                    .zip(&output_gradients)
                    .map(|(output, output_gradient)| (output * output_gradient).sum())
                    .sum::<f64>()
            });
            let (actual, expected) =
                ((gradient.mapv(f64::from) * direction).sum(), (high - low) / 2e-6);
            assert!(
                (actual - expected).abs() < 1e-3 * (1.0 + expected.abs()),
                "seed {seed}: {actual} {expected}"
            );
        }
    }
}

fn build_two_class_knowledge() -> Knowledge {
    Knowledge {
        unary: create_names(2),
        binary: create_names(1),
        clauses: vec![build_same_class_clause("0"), build_same_class_clause("1")],
    }
}

#[test]
fn hub_degree_bounds_the_changes_of_a_hub() {
    let pairs: Vec<_> = (1..=5000).map(|leaf| [leaf, 0]).collect();
    let mut unary = Array2::from_shape_fn((5001, 2), |(_, class)| [-4.0, 4.0][class]);
    unary.row_mut(0).assign(&array![3.0, -3.0]);
    let input = Preactivations { unary, binary: Array2::from_elem((5000, 1), 500.0) };
    let [summed, bounded] = [None, Some(8)].map(|hub_degree| {
        let mut enhancer =
            Enhancer::new(Cpu, build_two_class_knowledge(), 5001, &pairs, 1, hub_degree).unwrap();
        let output = enhancer.forward(&input).unwrap().unary;
        output[[0, 0]] - output[[0, 1]]
    });
    // Each leaf subtracts 0.5 · (σ(1) − σ(−1)) from the margin of 6.
    let change = 0.5 * 0.5_f32.tanh();
    assert!((summed - (6.0 - 5000.0 * change)).abs() < 0.5, "{summed}");
    assert!((bounded - (6.0 - 8.0 * change)).abs() < 1e-2, "{bounded}");
}

#[test]
fn certain_edges_act_like_a_preactivation_of_500() {
    let pairs = vec![[0, 1], [1, 2], [2, 2], [3, 1]];
    let graph = NodeGraph {
        nodes: NodeNames::Numbered(vec![NodeRange { prefix: String::new(), count: 4 }]),
        relations: vec![
            Relation { name: "0".into(), edges: pairs.clone(), probabilities: None },
            Relation {
                name: "1".into(),
                edges: vec![[1, 2], [3, 1]],
                probabilities: Some(vec![0.2, 0.5]),
            },
        ],
        features: NodeFeatures {
            names: create_names(1).iter().collect(),
            values: FeatureValues::Dense(vec![1.0, 0.0, 2.0, -1.0]),
        },
        labels: NodeLabels {
            classes: create_names(2).iter().collect(),
            multi_label: false,
            labelled: vec![0, 1],
            classes_by_node: [vec![0], vec![1], vec![], vec![]].into_iter().collect(),
        },
        ..NodeGraph::default()
    };
    let mut knowledge = Knowledge { binary: create_names(2), ..build_two_class_knowledge() };
    knowledge.clauses[1].literals.push(ClauseLiteral::new("1", XY));
    knowledge.clauses.push(Clause {
        weight: ClauseWeight::Fixed(1.5),
        literals: vec![!ClauseLiteral::new("0", YX), ClauseLiteral::new("0", X)],
    });
    let split = NodeSplit { train: vec![0, 1], ..NodeSplit::default() };
    let options = rgr_kenn::KennOptions {
        epoch_count: Some(5),
        layer_count: Some(3),
        screening: false,
        ..Default::default()
    };
    let model = rgr_kenn::train(&Cpu, &graph, &split, &knowledge, &options, &|_| {})
        .unwrap()
        .enhanced
        .model;
    assert_eq!(model.get_clause_weights().column(2), array![1.5, 1.5, 1.5]);

    let prediction = model.predict(&Cpu, &graph).unwrap();
    let mut enhancer = Enhancer::new(Cpu, knowledge, 4, &pairs, 3, None).unwrap();
    enhancer.set_weights(model.get_clause_weights()).unwrap();
    let binary = array![[500.0, -500.0], [500.0, 0.25_f32.ln()], [500.0, -500.0], [500.0, 0.0]];
    let expected = enhancer.forward(&Preactivations { unary: prediction.base, binary }).unwrap();
    let edges = prediction.edges[1]
        .as_ref()
        .unwrap()
        .iter()
        .zip([1, 3].map(|row| expected.binary[[row, 1]]));
    for (actual, expected) in prediction.enhanced.iter().zip(expected.unary).chain(edges) {
        assert!((actual - expected).abs() < 1e-4, "{actual} {expected}");
    }
    assert!(expected.binary[[3, 1]] > 0.01, "{}", expected.binary);
}

#[test]
fn invalid_inputs_are_errors() {
    let create_enhancer = |pairs: &[[u32; 2]], layer_count| {
        Enhancer::new(Cpu, build_two_class_knowledge(), 2, pairs, layer_count, None)
    };
    let get_message = |result: Result<Enhancer, _>| {
        result.err().map(|error: rgr_kenn::KennError| error.to_string()).unwrap()
    };
    assert!(get_message(create_enhancer(&[[0, 2]], 1)).contains("a node of `pairs` is 2"));
    assert!(get_message(create_enhancer(&[[0, 1], [0, 1]], 1)).contains("no duplicates"));
    assert!(get_message(create_enhancer(&[], 0)).contains("layer_count is 0"));
    let mut enhancer = create_enhancer(&[], 1).unwrap();
    let input = Preactivations { unary: Array2::ones((2, 2)), binary: Array2::zeros((0, 1)) };
    assert!(enhancer.backward(&input).is_err());
    assert_eq!(enhancer.forward(&input).unwrap(), input);
    assert_eq!(enhancer.backward(&input).unwrap().input, input);
    assert!(enhancer.forward(&Preactivations { unary: Array2::ones((3, 2)), ..input }).is_err());
}
