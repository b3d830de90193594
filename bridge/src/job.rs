//! The input and output of training that all models share.

use foldhash::HashSet;
use rgr_gnn::LabelledFact;
use rgr_graph::{Facts, Graph};
use rgr_rules::mining::RuleShape;
use rgr_tensor::{Device, History, create_rng};

use crate::Options;
use crate::thresholds::ThresholdTable;
use crate::user_rules::UserRule;

/// Without validation facts, one fact in this many is held out, up to [`MAX_HELD_OUT_COUNT`].
const HOLDOUT_DIVISOR: usize = 20;
const MAX_HELD_OUT_COUNT: usize = 5000;
/// The minimum validation set size for early stopping and for threshold selection.
pub(crate) const MIN_VALIDATION_COUNT: usize = 30;

/// A rule with its confidence, weight or guaranteed score.
pub(crate) type WeightedShape = (RuleShape, f64);

/// The validated input of one training run.
pub(crate) struct TrainingJob<'a> {
    pub graph: &'a Graph,
    pub options: Options,
    pub validation: &'a [LabelledFact],
    /// The user rules that the model can represent, with their confidences. A rule without one is
    /// certain.
    pub user_rules: Vec<(UserRule, Option<f64>)>,
    pub device: &'a Device,
}

/// What training produces besides the weights.
pub(crate) struct TrainingSummary {
    pub history: History,
    /// The injected rules, with their confidences.
    pub guiding_rules: Vec<WeightedShape>,
    pub thresholds: ThresholdTable,
}

impl TrainingJob<'_> {
    /// The user's positive rules without constants, with their confidences.
    pub fn list_user_shapes(&self) -> Vec<WeightedShape> {
        Vec::from_iter(self.user_rules.iter().filter_map(|(rule, confidence)| match rule {
            UserRule::Shape(shape) => Some((*shape, confidence.unwrap_or(1.0))),
            _ => None,
        }))
    }

    /// Returns the training and the validation facts. Nothing is held out of a small graph.
    pub fn split_facts(&self, needs_validation: bool) -> (Facts, Vec<LabelledFact>) {
        let facts = self.graph.get_facts();
        let count = (facts.len() / HOLDOUT_DIVISOR).min(MAX_HELD_OUT_COUNT);
        if !needs_validation || !self.validation.is_empty() || count < MIN_VALIDATION_COUNT {
            return (facts.clone(), self.validation.to_vec());
        }
        let mut rng = create_rng(self.options.seed, u64::MAX);
        let indices = rand::seq::index::sample(&mut rng, facts.len(), count);
        let sample: Vec<_> = indices.iter().filter_map(|it| Some((facts.get(it)?, true))).collect();
        let held_out: HashSet<_> = sample.iter().map(|&(fact, _)| fact).collect();
        (facts.filter_facts(|fact| !held_out.contains(&fact)), sample)
    }
}
