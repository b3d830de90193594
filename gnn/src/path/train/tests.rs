//! The gradient of the ranking loss, input validation, the sampler and the calibration.

use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::{Array2, arr2};
use rand::Rng;
use rgr_graph::{
    ClassId, DirectedRelation, EntityId, Fact, Facts, Feature, Index, Path, RelationId, TypeFact,
};
use rgr_tensor::{Device, DeviceError, create_rng, test_cuda_matches_cpu};

use super::context::TrainingContext;
use super::importance::sample_by_importance;
use super::layout::{Group, Terms, create_group_table};
use super::logistic::{Example, Regression, Vector};
use super::operations::{DeviceTrainingSet, Losses};
use super::predicate_data::PredicateData;
use super::ranking::{HostParameters, Ranker, create_initial_parameters};
use super::stages::train_model;
use super::task::{CandidateRule, PathTask};
use super::training_set::TrainingSet;
use crate::error::Error;
use crate::path::known_graph::KnownGraph;

mod masking;

const ALL_TERMS: Terms =
    Terms { max_length: 3, has_pair_denials: true, has_feature_denials: true, has_constants: true };
const FEWEST_TERMS: Terms = Terms {
    max_length: 1,
    has_pair_denials: false,
    has_feature_denials: false,
    has_constants: false,
};

fn create_candidates<B: Clone>(bodies: impl Iterator<Item = B>) -> Vec<Vec<CandidateRule<B>>> {
    let rules = bodies.zip(1..).map(|(body, number)| CandidateRule {
        body,
        support: (number % 4 + 1) as f32,
        body_size: 40.0,
        robust: number % 4 > 0,
        is_stated: false,
    });
    vec![rules.collect(); 2]
}

/// Random facts of two relations and two classes. Class 0 excludes being a subject of relation 1.
fn generate_facts(entity_count: u32, seed: u64) -> Vec<Fact> {
    let mut rng = create_rng(seed, 0);
    let mut sample_id = || rng.random_range(0..entity_count);
    Vec::from_iter((0..6 * entity_count).map(|index| {
        let [subject, object] = [sample_id(), sample_id()];
        let create_edge = |relation, subject| {
            let relation = RelationId(relation).to_forward();
            Fact::Edge(relation.to_edge(EntityId(subject), EntityId(object)))
        };
        let create_type =
            |class, id| Fact::Type(TypeFact { entity: EntityId(id), class: ClassId(class) });
        match index % 6 {
            0 => create_type(0, subject & !1),
            1 => create_type(1, subject),
            2 | 3 => create_edge(0, subject),
            _ => create_edge(1, subject | 1),
        }
    }))
}

fn create_known_graph(facts: &Facts) -> Arc<KnownGraph> {
    let names = (0..facts.get_entity_count()).map(|id| format!("{id:06}")).collect();
    Arc::new(KnownGraph::new(names, Vec::from_iter(facts.iter()).into_iter(), Vec::new()).unwrap())
}

/// The sorted paths of up to `max_length` steps over two relations.
fn list_paths(max_length: u32) -> Vec<Path> {
    let mut paths = Vec::from_iter((1..=max_length).flat_map(|length| {
        (0..1_u32 << (2 * length)).map(move |number| {
            let steps = (0..length).map(|index| DirectedRelation(number >> (2 * index) & 3));
            Path::try_from(Vec::from_iter(steps)).unwrap()
        })
    }));
    paths.sort_unstable();
    paths
}

/// Random parameters at which no linear weight is near a limit of its range.
fn generate_parameters(set: &TrainingSet) -> HostParameters {
    let (mut parameters, mut rng) = (create_initial_parameters(set), create_rng(2, 0));
    parameters.iter_mut().flatten().for_each(|weight| *weight += rng.random_range(0.02..0.05));
    let groups = create_group_table(ALL_TERMS);
    for (prior, residual) in set.iter_priors().zip(&mut parameters.linear_residuals) {
        let sign = if groups[(prior.group as usize, 1)] == 0.0 { -1.0 } else { 1.0 };
        *residual = sign * rng.random_range(0.1..0.2);
    }
    parameters
}

/// Calls `visit` with the data and the parameters of the relations of a random graph, then with
/// those of its classes.
fn visit_training_sets(
    device: &Device,
    entity_count: u32,
    is_guided: bool,
    mut visit: impl FnMut(&DeviceTrainingSet, HostParameters),
) {
    let facts = generate_facts(entity_count, 1);
    let (validation, training) = facts.split_at(facts.len() / 9);
    let training = Facts::new(entity_count as usize, training.iter().copied());
    let validation: Vec<_> =
        validation.iter().copied().filter(|&fact| !training.contains(fact)).collect();
    let features = (0..8).map(|id| Feature::Neighbour(DirectedRelation(id / 2), ClassId(id % 2)));
    let task = PathTask {
        index: &Index::new(&training),
        known_graph: Some(&create_known_graph(&training)),
        relation_rules: &create_candidates(list_paths(2).into_iter()),
        class_rules: &create_candidates(features),
        counted_subjects: &Vec::from_iter((0..entity_count).map(|entity| entity % 5 > 0)),
        validation: &validation,
        initial_model: None,
        seed: 0,
    };
    let context = TrainingContext::new(task);
    for build_data in [PredicateData::from_relation, PredicateData::from_class] {
        let set = TrainingSet::new(&context, 2, build_data, is_guided);
        visit(&DeviceTrainingSet::new(device, &set).unwrap(), generate_parameters(&set));
    }
}

fn download_gradients(device: &Device, ranker: &Ranker) -> HostParameters {
    ranker.gradients.try_map(|gradient| device.download(gradient)).unwrap()
}

#[test]
fn ranking_gradients_match_finite_differences() {
    const STEP: f32 = 0.004;
    let mut trained_groups = Vec::new();
    for terms in [ALL_TERMS, Terms { has_constants: false, ..ALL_TERMS }] {
        visit_training_sets(&Device::Cpu, 24, true, |data, parameters| {
            let run_pass = |parameters: &HostParameters| {
                let mut ranker = Ranker::new(&Device::Cpu, data, parameters, terms).unwrap();
                let loss = ranker.compute_gradients().unwrap().training.sum;
                (loss, download_gradients(&Device::Cpu, &ranker))
            };
            let gradients = run_pass(&parameters).1;
            let linear = data.host.iter_priors().zip(&gradients.linear_residuals);
            trained_groups.extend(linear.filter(|it| it.1.abs() > 0.05).map(|it| it.0.group));
            for (index, gradient) in gradients.iter().enumerate() {
                assert!(gradient.iter().any(|value| value.abs() > 0.05), "matrix {index}");
                for (position, &analytic) in gradient.indexed_iter() {
                    let [above, below] = [STEP, -STEP].map(|step| {
                        let mut perturbed = parameters.clone();
                        perturbed.iter_mut().nth(index).unwrap()[position] += step;
                        run_pass(&perturbed).0
                    });
                    let numeric = (above - below) as f32 / (2.0 * STEP);
                    let is_close = (numeric - analytic).abs() < 0.005 + 0.01 * numeric.abs();
                    assert!(is_close, "matrix {index}, {position:?}: {analytic} != {numeric}");
                }
            }
        });
    }
    for group in [
        Group::ConstantNorm,
        Group::ConstantMax,
        Group::AnswerPresence,
        Group::LogDegree,
        Group::DisjointFeature,
        Group::Irreflexive,
        Group::DisjointRelation,
    ] {
        assert!(trained_groups.contains(&group), "no gradient reaches {group:?}");
    }
}

/// The results of all five operations, over enough steps to clamp some weights.
fn run_training_steps(device: &Device) -> Vec<Array2<f32>> {
    let mut results = Vec::new();
    for (entity_count, is_guided, terms) in [
        (24, true, ALL_TERMS),
        (24, false, ALL_TERMS),
        (24, true, FEWEST_TERMS),
        (1500, true, ALL_TERMS),
    ] {
        visit_training_sets(device, entity_count, is_guided, |data, parameters| {
            let mut ranker = Ranker::new(device, data, &parameters, terms).unwrap();
            for step in 1..=3 {
                let Losses { training, validation } = ranker.compute_gradients().unwrap();
                let losses = [training, validation];
                results.extend(losses.map(|loss| arr2(&[[loss.sum as f32, loss.weight as f32]])));
                let weights = ranker.download_score_weights().unwrap();
                results.extend([weights.rules, weights.linear]);
                results.extend(download_gradients(device, &ranker).iter().cloned());
                ranker.run_step(step, 10).unwrap();
            }
        });
    }
    results
}

/// Gives each parameter a wrong shape in turn, then returns the valid parameters.
fn reject_wrong_shapes(device: &Device) -> Vec<Array2<f32>> {
    let mut results = Vec::new();
    visit_training_sets(device, 14, true, |data, parameters| {
        for index in 0..parameters.iter().count() {
            let mut invalid = parameters.clone();
            let matrix = invalid.iter_mut().nth(index).unwrap();
            *matrix = Array2::zeros((matrix.nrows() + 1, matrix.ncols()));
            let mut ranker = Ranker::new(device, data, &invalid, ALL_TERMS).unwrap();
            assert!(matches!(ranker.compute_gradients(), Err(DeviceError::ShapeMismatch { .. })));
        }
        let ranker = Ranker::new(device, data, &parameters, ALL_TERMS).unwrap();
        results.extend(ranker.download_parameters().unwrap().iter().cloned());
    });
    results
}

test_cuda_matches_cpu!(run_training_steps, reject_wrong_shapes);

#[test]
fn operations_reject_wrong_shapes() {
    reject_wrong_shapes(&Device::Cpu);
}

#[test]
fn training_rejects_ids_that_are_out_of_range() {
    let create_edge =
        |id, object| Fact::Edge(RelationId(id).to_forward().to_edge(EntityId(0), EntityId(object)));
    let task = PathTask {
        index: &Index::new(&Facts::new(2, [create_edge(1, 1)])),
        known_graph: None,
        relation_rules: &[vec![], vec![]],
        class_rules: &[],
        counted_subjects: &[true; 2],
        validation: &[],
        initial_model: None,
        seed: 0,
    };
    let get_error = |task| {
        train_model(&Device::Cpu, task, &Default::default(), &mut |_| ControlFlow::Continue(()))
            .err()
    };
    let (validation, too_few_relations) = (&[create_edge(0, 2)], &[vec![]]);
    let relation_rules =
        &create_candidates([Path::try_from(vec![DirectedRelation(4)]).unwrap()].into_iter());
    assert!(get_error(task).is_none());
    for task in
        [PathTask { validation, ..task }, PathTask { relation_rules: too_few_relations, ..task }]
    {
        assert!(matches!(get_error(task), Some(Error::FactOutOfRange { .. })));
    }
    let error = get_error(PathTask { relation_rules, ..task });
    assert!(matches!(error, Some(Error::InvalidRuleBody { rule_index: 0, .. })));
    let error = get_error(PathTask { counted_subjects: &[], ..task }).unwrap();
    assert_eq!(error.to_string(), "counted_subjects has shape [0]; expected [2]");
}

#[test]
fn importance_sample_is_unbiased_and_within_budget() {
    let importance: Vec<_> = (1..=500).map(|rank| 1.0 / (rank * rank) as f32 + 1e-4).collect();
    let estimates = (0..200).map(|seed| {
        let sample = sample_by_importance(&importance, 50, &mut create_rng(seed, 0));
        assert!((45..=51).contains(&sample.len()) && sample[0] == (0, 1.0));
        sample.iter().map(|(_, weight)| weight).sum::<f32>()
    });
    assert!((estimates.sum::<f32>() / 200.0 - 500.0).abs() < 5.0);
}

fn fit_groups(groups: &[Vec<Example>], precision: Vector) -> Vec<Vector> {
    Regression { groups, initial: [1.0, 0.5, 0.5, -10.0], precision }.fit_coefficients()
}

#[track_caller]
fn assert_close(actual: Vector, expected: Vector, tolerance: f64) {
    let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < tolerance);
    assert!(is_close, "{actual:?}, expected {expected:?}");
}

#[test]
fn calibration_recovers_the_coefficients_and_keeps_scales_non_negative() {
    let create_group = |object_scale: f32, bias: f32| {
        let points = (0..64).map(|id| [id % 4, id / 4 % 4, id / 16].map(|value| value as f32));
        let examples = points.flat_map(|terms| {
            let logit = 1.5 * terms[0] + 0.5 * terms[1] + object_scale * terms[2] + bias;
            let probability = 1.0 / (1.0 + (-logit).exp());
            [probability, probability - 1.0]
                .map(|weight| Example { terms, signed_weight: 1e4 * weight })
        });
        examples.collect()
    };
    let fitted = fit_groups(&[create_group(0.25, -6.0), create_group(-0.5, -3.0)], [1.0; 4]);
    assert_close(fitted[0], [1.5, 0.5, 0.25, -6.0], 0.02);
    assert_eq!(fitted[1][2], 0.0);
}

#[test]
fn calibration_converges_from_a_saturated_rule_term() {
    for entity_count in [1e4_f64, 1e5, 1e6, 1e7, 1e8] {
        let expected = [(entity_count.ln() + 6.0) / 30.0, 0.8, 0.6, -entity_count.ln() - 5.0];
        let create_group = |rule_terms: &[f32]| {
            let feature_terms = [[0.0, 0.0], [1.0, 0.0], [0.0, 2.0], [3.0, 1.0]];
            let points =
                rule_terms.iter().flat_map(|&rule| feature_terms.map(|[a, b]| [rule, a, b]));
            let examples = points.flat_map(|terms| {
                let pair_count =
                    if terms[0] == 0.0 { entity_count * entity_count } else { entity_count / 10.0 };
                let logit =
                    (0..3).map(|index| expected[index] * f64::from(terms[index])).sum::<f64>();
                let odds = (logit + expected[3]).exp();
                let weights =
                    [odds, -1.0].map(|factor| (pair_count * factor / (1.0 + odds)) as f32);
                weights.map(|signed_weight| Example { terms, signed_weight })
            });
            examples.collect()
        };
        let groups = [create_group(&[0.0, 30.0]), create_group(&[0.0]), create_group(&[0.0, 28.0])];
        for fitted in fit_groups(&groups, [1e3, 1e3, 1e3, 0.6]) {
            assert_close(fitted, expected, 0.05);
        }
    }
}
