//! The linear weights of one predicate: all but those of its rules without constants.
//!
//! Each weight belongs to a [`Group`]. It is the group's shared weight times a factor, plus its own
//! penalised residual, clamped to the group's range. A range of `[0, 0]` switches a group off.

use std::ops::Range;

use foldhash::HashMap;
use ndarray::Array2;

use super::batch::DENSE_COUNT;
use super::context::{QueryKind, TrainingContext};
use crate::atom::EntityFeature;
use crate::decomposition::Denial;

/// A feature that holds for fewer answers than this share of what chance predicts, which must be
/// at least [`MIN_EXPECTED_COUNT`], is a candidate for a denial rule.
const MAX_DISJOINT_LIFT: f32 = 0.1;
const MIN_EXPECTED_COUNT: f32 = 3.0;
const MAX_DISJOINT_FEATURES: usize = 32;
/// An argument has weights for at most this many features, plus this many for each answer.
const BASE_FEATURE_COUNT: usize = 64;
const FEATURES_PER_ANSWER: usize = 16;

/// The families of terms that a set of weights has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Terms {
    pub max_length: u8,
    /// Irreflexive and disjoint relations.
    pub has_pair_denials: bool,
    /// Cardinality, and disjoint classes and domains.
    pub has_feature_denials: bool,
    /// Rules with constants, and entity biases.
    pub has_constants: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Group {
    Scale,
    ConstantNorm,
    ConstantMax,
    AnswerPresence,
    AnswerLogCount,
    LogAnswerDegree,
    SeveralAnswers,
    LogDegree,
    LogRelationCount,
    RelationFeature,
    ClassFeature,
    DisjointFeature,
    Irreflexive,
    DisjointRelation,
}

pub(super) const GROUP_COUNT: usize = 14;
const GROUPS: [Group; GROUP_COUNT] = {
    use Group::*;
    [
        Scale,
        ConstantNorm,
        ConstantMax,
        AnswerPresence,
        AnswerLogCount,
        LogAnswerDegree,
        SeveralAnswers,
        LogDegree,
        LogRelationCount,
        RelationFeature,
        ClassFeature,
        DisjointFeature,
        Irreflexive,
        DisjointRelation,
    ]
};

impl Group {
    fn get_range(self, terms: Terms) -> [f32; 2] {
        let select = |is_on: bool, limit: f32| if is_on { limit } else { 0.0 };
        match self {
            Self::Scale | Self::RelationFeature | Self::ClassFeature => [0.0, f32::MAX],
            Self::ConstantNorm | Self::ConstantMax => [0.0, select(terms.has_constants, f32::MAX)],
            Self::AnswerPresence | Self::AnswerLogCount => {
                [select(terms.has_feature_denials, f32::MIN), f32::MAX]
            }
            Self::LogAnswerDegree
            | Self::SeveralAnswers
            | Self::LogDegree
            | Self::LogRelationCount => {
                [f32::MIN, f32::MAX].map(|limit| select(terms.has_constants, limit))
            }
            Self::DisjointFeature => [select(terms.has_feature_denials, f32::MIN), 0.0],
            Self::Irreflexive | Self::DisjointRelation => {
                [0.0, select(terms.has_pair_denials, f32::MAX)]
            }
        }
    }

    /// The factors on the shared weight and on a residual, which scale their learning rates.
    pub fn get_step_sizes(self) -> (f32, f32) {
        match self {
            Self::Scale => (1.0, 0.55),
            Self::ConstantNorm | Self::ConstantMax => (0.4, 0.55),
            Self::Irreflexive | Self::DisjointRelation => (4.0, 1.0),
            _ => (1.0, 1.0),
        }
    }

    /// The weight before training.
    fn get_initial_weight(self) -> f32 {
        match self {
            Self::Scale => 1.0,
            Self::ConstantNorm | Self::ConstantMax => 0.5,
            Self::AnswerLogCount | Self::RelationFeature | Self::ClassFeature => 0.3,
            Self::LogDegree | Self::LogRelationCount => -0.5,
            _ => 0.0,
        }
    }
}

/// A row with the initial shared weight of each group.
pub(super) fn create_shared_weights() -> Array2<f32> {
    Array2::from_shape_fn((1, GROUP_COUNT), |(_, group)| {
        GROUPS[group].get_initial_weight() / GROUPS[group].get_step_sizes().0
    })
}

/// For each group: its least and greatest weight, and the factor on a residual.
pub(super) fn create_group_table(terms: Terms) -> Array2<f32> {
    let rows = GROUPS.map(|group| {
        [group.get_range(terms)[0], group.get_range(terms)[1], group.get_step_sizes().1]
    });
    ndarray::arr2(&rows)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct WeightPrior {
    pub group: Group,
    /// The factor on the group's shared weight.
    pub factor: f32,
}

/// The index of α.
pub(super) const SCALE_INDEX: usize = 0;
/// The weights of `Cell::constants`.
pub(super) const CONSTANT_INDICES: Range<usize> = 1..5;

/// Where the weights of one argument are.
pub(super) struct ArgumentLayout {
    /// The first of the weights of `Candidate::values`. Two for each feature follow.
    pub start: usize,
    /// The sorted indices of the features that have weights.
    pub features: Vec<u32>,
}

impl ArgumentLayout {
    pub fn get_dense_range(&self) -> Range<usize> {
        self.start..self.start + DENSE_COUNT
    }

    pub fn get_feature_range(&self) -> Range<usize> {
        self.start + DENSE_COUNT..self.start + DENSE_COUNT + 2 * self.features.len()
    }
}

/// α, the constants' weights, those of each argument, and then those of the denial rules over pairs.
pub(super) struct WeightLayout {
    pub priors: Vec<WeightPrior>,
    pub arguments: Vec<ArgumentLayout>,
    /// The denial rules over pairs that occur in the examples.
    pub denials: Vec<Denial>,
    denial_indices: HashMap<Denial, u16>,
}

/// The features that get a weight for the answers of `kind`, each with its group and its factor.
/// That is the share of the feature's entities that are answers.
fn select_features(context: &TrainingContext, kind: QueryKind) -> Vec<(u32, Group, f32)> {
    let (counts, answers) =
        (context.task.get_predicate_counts(), context.get_holders(kind.get_answer_feature()));
    let mut overlaps = HashMap::<u32, f32>::default();
    for &(feature, _) in
        answers.iter().flat_map(|answer| &context.entity_features[answer.as_index()])
    {
        *overlaps.entry(feature).or_default() += 1.0;
    }
    let get_size = |feature: u32| context.feature_entities[feature as usize].len() as f32;
    let get_expected =
        |feature| get_size(feature) * answers.len() as f32 / context.entity_features.len() as f32;
    let frequent = context
        .frequent_features
        .iter()
        .copied()
        .take_while(|&it| get_expected(it) >= MIN_EXPECTED_COUNT);
    let disjoint = frequent.filter(|it| {
        overlaps.get(it).copied().unwrap_or(0.0) <= MAX_DISJOINT_LIFT * get_expected(*it)
    });
    let mut selected: Vec<_> =
        disjoint.take(MAX_DISJOINT_FEATURES).map(|it| (it, Group::DisjointFeature, 0.0)).collect();

    overlaps.remove(&(kind.get_answer_feature().to_index(counts) as u32));
    selected.iter().for_each(|(feature, ..)| _ = overlaps.remove(feature));
    let mut overlaps = Vec::from_iter(overlaps);
    overlaps.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    overlaps.truncate(BASE_FEATURE_COUNT + FEATURES_PER_ANSWER * answers.len());
    selected.extend(overlaps.into_iter().map(|(feature, overlap)| {
        let group = match EntityFeature::from_index(feature as usize, counts) {
            EntityFeature::Relation(_) => Group::RelationFeature,
            EntityFeature::Class(_) => Group::ClassFeature,
        };
        (feature, group, overlap / (get_size(feature) + 3.0))
    }));
    selected.sort_unstable_by_key(|&(feature, ..)| feature);
    selected
}

impl WeightLayout {
    /// `kinds` has, for each argument, the query kind whose answer it is.
    pub fn new(context: &TrainingContext, kinds: &[QueryKind]) -> Self {
        let (priors, arguments, denials, denial_indices) = Default::default();
        let mut layout = Self { priors, arguments, denials, denial_indices };
        for group in [
            Group::Scale,
            Group::ConstantNorm,
            Group::ConstantMax,
            Group::ConstantNorm,
            Group::ConstantMax,
        ] {
            layout.add_weight(group, 1.0);
        }
        for &kind in kinds {
            let (start, selected) = (layout.priors.len(), select_features(context, kind));
            GROUPS[Group::AnswerPresence as usize..][..DENSE_COUNT]
                .iter()
                .for_each(|&group| layout.add_weight(group, 1.0));
            for &(_, group, factor) in &selected {
                layout.add_weight(group, factor);
                layout.add_weight(group, 0.0);
            }
            layout.arguments.push(ArgumentLayout {
                start,
                features: selected.iter().map(|&(feature, ..)| feature).collect(),
            });
        }
        layout.index_denial(Denial::Irreflexive);
        layout
    }

    fn add_weight(&mut self, group: Group, factor: f32) {
        self.priors.push(WeightPrior { group, factor: factor * group.get_step_sizes().0 });
    }

    /// The index of the first weight of a denial rule over pairs.
    pub fn get_denial_start(&self) -> usize {
        self.priors.len() - self.denials.len()
    }

    pub fn find_denial(&self, denial: Denial) -> Option<u16> {
        self.denial_indices.get(&denial).copied()
    }

    /// The index of `denial` among [`Self::denials`]. A new one is added, up to 2¹⁶ in all.
    pub fn index_denial(&mut self, denial: Denial) -> Option<u16> {
        self.find_denial(denial).or_else(|| {
            let index = u16::try_from(self.denials.len()).ok()?;
            self.denial_indices.insert(denial, index);
            self.denials.push(denial);
            self.add_weight(
                if denial == Denial::Irreflexive {
                    Group::Irreflexive
                } else {
                    Group::DisjointRelation
                },
                1.0,
            );
            Some(index)
        })
    }
}
