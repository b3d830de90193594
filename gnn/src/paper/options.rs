//! The hyperparameters of the paper's model.

use rgr_tensor::Schedule;
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// The maximum number of layers.
pub const MAX_LAYERS: usize = 16;

/// How to build and train the paper's model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct PaperOptions {
    /// k: the maximum distance between the two entities of a pair node.
    pub hops: usize,
    /// L: the number of layers.
    pub layers: usize,
    /// λ: the weight of the rule loss.
    pub rule_loss_weight: f32,
    /// Adam's learning rate in the first epoch.
    pub learning_rate: f32,
    /// The dropout probability of a hidden feature.
    pub dropout: f32,
    /// The loss weight of a positive example. That of a negative example is 1.
    pub positive_weight: f32,
    /// When to validate and when to stop.
    pub schedule: Schedule,
}

impl Default for PaperOptions {
    fn default() -> Self {
        Self {
            hops: 1,
            layers: 2,
            rule_loss_weight: 1.0,
            learning_rate: 0.005,
            dropout: 0.5,
            positive_weight: 10.0,
            schedule: Schedule { epochs: 300, patience: Some(60), validate_every: 10 },
        }
    }
}

impl PaperOptions {
    /// Returns [`Error::OptionOutOfRange`] for the first option that is out of range.
    pub fn check_ranges(&self) -> Result<(), Error> {
        const POSITIVE: &str = "above 0 and at most 1e6";
        let is_positive = |value| value > 0.0 && value <= 1e6;
        check_architecture(self.hops, self.layers)?;
        check_option("λ", self.rule_loss_weight, "from 0 to 1e6", |x| (0.0..=1e6).contains(&x))?;
        check_option("the learning rate", self.learning_rate, POSITIVE, is_positive)?;
        check_option("dropout", self.dropout, "at least 0 and below 1", |x| {
            (0.0..1.0).contains(&x)
        })?;
        check_option("the positive weight", self.positive_weight, POSITIVE, is_positive)
    }
}

pub(super) fn check_architecture(hop_count: usize, layer_count: usize) -> Result<(), Error> {
    check_option("k", hop_count, "at least 1", |count| count >= 1)?;
    check_option("L", layer_count, "from 1 to 16", |count| (1..=MAX_LAYERS).contains(&count))
}

fn check_option<T: Copy + ToString>(
    name: &'static str,
    value: T,
    expected: &'static str,
    is_valid: impl Fn(T) -> bool,
) -> Result<(), Error> {
    is_valid(value).then_some(()).ok_or_else(|| {
        // Widening through decimal text keeps an `f32` such as 1.1 from printing as 1.10000002.
        let value = value.to_string().parse().unwrap_or(f64::NAN);
        Error::OptionOutOfRange { name, value, expected }
    })
}
