//! The terms of a logit that depend on one entity of the fact.

use std::sync::LazyLock;

use rgr_graph::{DirectedRelation, EntityId, Index};
use serde::{Deserialize, Serialize};

use crate::atom::{EntityFeature, iter_entity_features};

/// The cap on the fact count of a feature. It keeps explanations small.
pub(super) const MAX_FEATURE_COUNT: usize = 16;
/// The number of degree statistics that an entity bias depends on.
pub(super) const DEGREE_COUNT: usize = 4;

/// The weights of one entity feature. A positive weight is evidence, and a negative one is the
/// weight of a denial rule.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FeatureWeight {
    /// The feature.
    pub feature: EntityFeature,
    /// The weights of `count ≥ 1` and of `ln(1 + count)`.
    pub weights: [f32; 2],
}

/// The weights that belong to one argument of a predicate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ArgumentWeights {
    /// Sorted by feature. The others have weight 0.
    pub features: Vec<FeatureWeight>,
    /// The weights, of either sign, of a known entity's degrees in the training graph.
    pub degrees: [f32; DEGREE_COUNT],
    /// The weights of the two pooled confidences of the rules with constants whose variable `X`
    /// is this argument.
    pub constants: [f32; 2],
}

/// `count ≥ 1` and `ln(1 + count)`, with the count capped.
pub(super) fn encode_count(count: usize) -> [f32; 2] {
    // Computing in f64 and rounding hides the last bit of the platform's logarithm.
    static LOGARITHMS: LazyLock<[f32; MAX_FEATURE_COUNT + 1]> =
        LazyLock::new(|| std::array::from_fn(|count| (count as f64).ln_1p() as f32));
    [f32::from(count > 0), LOGARITHMS[count.min(MAX_FEATURE_COUNT)]]
}

/// An entity in a graph, optionally without one of its facts.
#[derive(Clone, Copy)]
pub(super) struct EntityView<'a> {
    pub index: &'a Index,
    pub entity: EntityId,
    /// The feature that the scored fact gives the entity.
    pub own_feature: EntityFeature,
    /// Whether the scored fact is in `index`, and is to be left out.
    pub is_left_out: bool,
    /// Whether the scored fact is an edge from the entity to itself, which gives it two features.
    pub is_loop: bool,
}

impl EntityView<'_> {
    fn count_left_out(self, feature: EntityFeature) -> usize {
        let is_inverse =
            |it: DirectedRelation| self.own_feature == EntityFeature::Relation(it.to_inverse());
        let is_own = feature == self.own_feature
            || (self.is_loop && matches!(feature, EntityFeature::Relation(it) if is_inverse(it)));
        usize::from(self.is_left_out && is_own)
    }

    pub fn count_facts(self, feature: EntityFeature) -> usize {
        feature.count_facts(self.index, self.entity).saturating_sub(self.count_left_out(feature))
    }

    pub fn iter_features(self) -> impl Iterator<Item = (EntityFeature, usize)> {
        let features = iter_entity_features(self.index, self.entity);
        features.map(move |(feature, count)| (feature, count - self.count_left_out(feature)))
    }

    /// The logarithm of the count of the own feature, whether that count is above 1, and the
    /// logarithms of the degree and of the number of directed relations.
    pub fn compute_degrees(self) -> [f32; DEGREE_COUNT] {
        let is_edge = matches!(self.own_feature, EntityFeature::Relation(_));
        let own_count = if is_edge { self.count_facts(self.own_feature) } else { 0 };
        let left_out = usize::from(is_edge && self.is_left_out);
        let degree = self.index.get_degree(self.entity).saturating_sub(left_out);
        let relation_count = self.index.get_relations(self.entity).len();
        let relation_count =
            relation_count.saturating_sub(if own_count == 0 { left_out } else { 0 });
        let to_logarithm = |count: usize| (count as f64).ln_1p() as f32;
        [
            to_logarithm(own_count),
            f32::from(own_count > 1),
            to_logarithm(degree),
            to_logarithm(relation_count),
        ]
    }
}

/// What one entity adds to a logit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct EntityTerm {
    pub evidence: f64,
    /// The evidence minus the conflict.
    pub net: f64,
}

impl ArgumentWeights {
    pub(super) fn find_weights(&self, feature: EntityFeature) -> [f32; 2] {
        let index = self.features.binary_search_by_key(&feature, |it| it.feature);
        index.map_or([0.0; 2], |index| self.features[index].weights)
    }

    /// The term of the entity in `current`. `trained` is a known entity in the training graph: its
    /// features there are its bias, and those in `current` are evidence only where they go beyond.
    /// `get_weights` must be equivalent to [`Self::find_weights`].
    pub(super) fn compute_term(
        &self,
        get_weights: impl Fn(EntityFeature) -> [f32; 2],
        current: EntityView,
        trained: Option<EntityView>,
    ) -> EntityTerm {
        let (mut evidence, mut conflict) = (0.0, 0.0);
        let multiply = |weight: f32, value: f32| f64::from(weight.max(0.0)) * f64::from(value);
        if let Some(trained) = trained {
            let degrees = self.degrees.iter().zip(trained.compute_degrees());
            evidence = degrees.map(|(&weight, value)| f64::from(weight) * f64::from(value)).sum();
            for (feature, count) in trained.iter_features() {
                let (weights, values) = (get_weights(feature), encode_count(count));
                evidence += multiply(weights[0], values[0]) + multiply(weights[1], values[1]);
            }
        }
        let mut trained_features =
            trained.into_iter().flat_map(EntityView::iter_features).peekable();
        for (feature, count) in current.iter_features() {
            while trained_features.next_if(|&(other, _)| other < feature).is_some() {}
            let trained_count =
                trained_features.next_if(|&(other, _)| other == feature).map_or(0, |it| it.1);
            let (weights, values, base) =
                (get_weights(feature), encode_count(count), encode_count(trained_count));
            for lane in 0..2 {
                evidence += multiply(weights[lane], (values[lane] - base[lane]).max(0.0));
                conflict += multiply(-weights[lane], values[lane]);
            }
        }
        EntityTerm { evidence, net: evidence - conflict }
    }
}
