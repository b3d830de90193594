//! Rule injection: converts guiding rules to bounds on the weights.

use foldhash::HashMap;
use rgr_gnn::paper::{WeightBlock, WeightBound};
use rgr_graph::Index;
use rgr_rules::mining::{MinedRule, MiningLimits, RuleCounts, mine_rules};

use super::weights::{WeightKey, get_layer_index, locate_weights};
use crate::job::WeightedShape;
use crate::{Guidance, HIGH_QUALITY_CONFIDENCE, Options};

/// A rule of two atoms guides if its confidence is in this range, while that of each atom alone is
/// at most [`MAX_ATOM_CONFIDENCE`]. Two weights below ξ1 cannot sum to a higher confidence.
const CONJUNCTION_CONFIDENCE: std::ops::RangeInclusive<f64> = 0.5..=0.8;
const MAX_ATOM_CONFIDENCE: f64 = 0.1;
/// Rules of two atoms are so numerous that most with a lower support are spurious.
const MIN_CONJUNCTION_SUPPORT: u64 = 3;
/// The upper bound of each weight of such a rule, as a fraction of ξ1.
const MAX_ADDEND_FRACTION: f64 = 0.8;

/// Mines the rules that guide training, with their confidences.
pub(super) fn mine_guiding_rules(index: &Index) -> Vec<WeightedShape> {
    let limits =
        MiningLimits { max_length: 2, max_path_length: 1, min_support: 1, min_confidence: 0.0 };
    let mined = mine_rules(index, limits);
    // The counts of each atom alone. Those of a neighbour's class are summed over all relations.
    let mut atom_counts = HashMap::<_, RuleCounts>::default();
    for &MinedRule { shape, counts } in &mined {
        if let [key] | [_, key @ WeightKey { block: WeightBlock::EntityFromNeighbours, .. }] =
            locate_weights(shape)[..]
        {
            let sum = atom_counts.entry(key).or_default();
            *sum = *sum + counts;
        }
    }
    let is_weak =
        |key| atom_counts.get(&key).is_none_or(|it| it.get_confidence() <= MAX_ATOM_CONFIDENCE);
    let is_guiding = |&MinedRule { shape, counts }: &_| match shape.get_body_length() {
        1 => counts.get_confidence() >= HIGH_QUALITY_CONFIDENCE,
        _ => {
            counts.support >= MIN_CONJUNCTION_SUPPORT
                && CONJUNCTION_CONFIDENCE.contains(&counts.get_confidence())
                && locate_weights(shape).into_iter().all(is_weak)
        }
    };
    let guiding = mined.into_iter().filter(is_guiding);
    guiding.map(|rule| (rule.shape, rule.counts.get_confidence())).collect()
}

/// Intersects the bounds that `rules` set. In a conflict, the lower bound takes precedence.
pub(super) fn compute_weight_bounds(
    rules: &[WeightedShape],
    options: &Options,
) -> Vec<WeightBound> {
    let max_addend = (MAX_ADDEND_FRACTION * options.get_xi(1)).min(1.0) as f32;
    let mut bounds = HashMap::default();
    for &(shape, confidence) in rules {
        let keys = locate_weights(shape);
        let (lower, upper) = match keys.len() {
            1 => (confidence as f32, 1.0),
            _ => ((confidence as f32 / 2.0).min(max_addend), max_addend),
        };
        let rule_layer = get_layer_index(shape.get_body_length(), options.paper.layers);
        let is_guided =
            |&layer: &_| layer == rule_layer || options.guidance == Guidance::EveryLayer;
        for layer in (0..options.paper.layers).filter(is_guided) {
            for key @ &WeightKey { block, body, head } in &keys {
                let new_bound = WeightBound { layer, block, position: (body, head), lower, upper };
                let bound = bounds.entry((layer, *key)).or_insert(new_bound);
                bound.lower = bound.lower.max(lower);
                bound.upper = bound.upper.min(upper).max(bound.lower);
            }
        }
    }
    bounds.into_values().collect()
}
