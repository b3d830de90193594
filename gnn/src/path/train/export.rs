//! Converting between the weights of training and those of a head.

use ndarray::Array2;

use super::layout::{CONSTANT_INDICES, SCALE_INDEX};
use super::parameters::ScoreWeights;
use super::ranking::HostParameters;
use super::task::CandidateRule;
use super::training_set::{PredicateWeights, TrainingSet};
use crate::atom::EntityFeature;
use crate::decomposition::Denial;
use crate::path::argument::{ArgumentWeights, FeatureWeight};
use crate::path::head::{Head, HeadWeights, MAX_RULE_WEIGHT, RuleWeight};
use crate::predicate_counts::PredicateCounts;

/// A denial rule or a feature with a smaller weight is dropped. It would only lengthen explanations.
const MIN_DENIAL_WEIGHT: f32 = 0.05;
const MIN_FEATURE_WEIGHT: f32 = 0.005;

/// The factors on the terms of one predicate, and its bias.
#[derive(Clone, Copy)]
pub(super) struct Calibration {
    pub pair_scale: f32,
    pub argument_scales: [f32; 2],
    pub bias: f32,
}

fn export_denial(weight: f32) -> f32 {
    if weight < MIN_DENIAL_WEIGHT { 0.0 } else { weight.min(MAX_RULE_WEIGHT) }
}

fn export_argument(
    weights: &PredicateWeights,
    argument: usize,
    calibration: Calibration,
    counts: PredicateCounts,
) -> ArgumentWeights {
    let (layout, scale) =
        (&weights.data.layout.arguments[argument], calibration.argument_scales[argument]);
    let dense = &weights.linear[layout.get_dense_range()];
    let own = match weights.data.query_kinds[argument].get_answer_feature() {
        feature @ EntityFeature::Relation(_) => Some((feature, [dense[0], dense[1]])),
        EntityFeature::Class(_) => None,
    };
    let others =
        layout.features.iter().map(|&index| EntityFeature::from_index(index as usize, counts));
    let others =
        others.zip(weights.linear[layout.get_feature_range()].as_chunks().0.iter().copied());
    let export_weight = |weight: f32| {
        if weight * scale >= MIN_FEATURE_WEIGHT {
            weight * scale
        } else {
            0.0 - export_denial(-weight * scale)
        }
    };
    let features = others
        .chain(own)
        .map(|(feature, weights)| FeatureWeight { feature, weights: weights.map(export_weight) });
    let mut features: Vec<_> = features.filter(|it| it.weights != [0.0; 2]).collect();
    features.sort_unstable_by_key(|it| it.feature);
    let constants = &weights.linear[CONSTANT_INDICES][2 * argument..];
    ArgumentWeights {
        features,
        degrees: std::array::from_fn(|index| dense[2 + index] * scale),
        constants: std::array::from_fn(|index| constants[index] * calibration.pair_scale),
    }
}

/// The calibrated weights of the rules up to `max_length`. `disjoint_default` is the shared weight
/// of the disjoint-relation rules.
pub(super) fn export_weights(
    weights: &PredicateWeights,
    calibration: Calibration,
    max_length: u8,
    disjoint_default: f32,
    counts: PredicateCounts,
) -> HeadWeights {
    let (PredicateWeights { data, linear, .. }, scale) = (weights, calibration.pair_scale);
    let rules = weights
        .get_full_rules()
        .iter()
        .zip(&data.rules.lengths)
        .filter(|&(_, &length)| length <= max_length);
    let mut head = HeadWeights {
        bias: calibration.bias,
        scale: linear[SCALE_INDEX] * scale,
        rules: rules
            .map(|(&[weight, boost], _)| RuleWeight { weight, boost: boost * scale })
            .collect(),
        arguments: (0..data.query_kinds.len())
            .map(|argument| export_argument(weights, argument, calibration, counts))
            .collect(),
        ..Default::default()
    };
    if head.arguments.len() == 2 {
        head.disjoint_default = export_denial(disjoint_default * scale);
        for (&denial, &weight) in
            data.layout.denials.iter().zip(&linear[data.layout.get_denial_start()..])
        {
            match (denial, export_denial(weight * scale)) {
                (Denial::Disjoint(other), weight) if weight != head.disjoint_default => {
                    head.disjoint.push((other, weight))
                }
                (Denial::Irreflexive, weight) => head.irreflexive = weight,
                _ => {}
            }
        }
        head.disjoint.sort_unstable_by_key(|&(other, _)| other);
    }
    head
}

/// The value in `saved` of each linear weight of `current`.
fn list_saved_weights(
    current: &PredicateWeights,
    saved: &HeadWeights,
    counts: PredicateCounts,
) -> Vec<f32> {
    let (layout, mut values) = (&current.data.layout, vec![0.0; current.linear.len()]);
    values[SCALE_INDEX] = saved.scale;
    for (argument, (layout, saved)) in layout.arguments.iter().zip(&saved.arguments).enumerate() {
        values[CONSTANT_INDICES][2 * argument..][..2].copy_from_slice(&saved.constants);
        let own = saved.find_weights(current.data.query_kinds[argument].get_answer_feature());
        let features = layout.features.iter().flat_map(|&index| {
            saved.find_weights(EntityFeature::from_index(index as usize, counts))
        });
        let all = own.into_iter().chain(saved.degrees).chain(features);
        values[layout.start..].iter_mut().zip(all).for_each(|(value, saved)| *value = saved);
    }
    for (value, &denial) in values[layout.get_denial_start()..].iter_mut().zip(&layout.denials) {
        *value = if let Denial::Disjoint(other) = denial {
            saved.get_disjoint_weight(other)
        } else {
            saved.irreflexive
        };
    }
    values
}

/// Changes `parameters`, which give `weights`, so that the first predicates get the weights of
/// `heads`: the known ones if `is_known`, and else the general ones.
pub(super) fn import_weights<B: Ord>(
    parameters: &mut HostParameters,
    set: &TrainingSet,
    weights: &ScoreWeights<Array2<f32>>,
    (heads, is_known): (&[Head<B>], bool),
    candidates: &[Vec<CandidateRule<B>>],
) {
    let predicates =
        heads.iter().zip(candidates).zip(set.split_weights(weights, |matrix| matrix.view()));
    for (predicate, ((head, candidates), current)) in predicates.enumerate() {
        let saved = head.get_weights(is_known);
        for ((candidate, [weight, _]), row) in
            candidates.iter().zip(current.rules).zip(set.get_rule_range(predicate))
        {
            if let Ok(index) = head.rules.binary_search_by(|rule| rule.body.cmp(&candidate.body)) {
                parameters.residuals[(row, 0)] +=
                    (saved.rules[index].weight.max(1e-6) / weight.max(1e-6)).ln();
                parameters.boosts[(row, 0)] = saved.rules[index].boost;
            }
        }
        let values = list_saved_weights(&current, saved, set.context.task.get_predicate_counts());
        for ((value, prior), row) in
            values.into_iter().zip(&current.data.layout.priors).zip(set.get_linear_range(predicate))
        {
            let shared = parameters.shared[(0, prior.group as usize)] * prior.factor;
            parameters.linear_residuals[(row, 0)] =
                (value - shared) / prior.group.get_step_sizes().1;
        }
    }
}
