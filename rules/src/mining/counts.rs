//! The support and confidence of a rule, and the thresholds on them.

use super::shape::RuleShape;

/// The two counts of Equation 2, over distinct bindings of the head's variables.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct RuleCounts {
    /// The number of bindings that satisfy the body and the head.
    pub support: u64,
    /// The number of bindings that satisfy the body.
    pub body_size: u64,
}

impl RuleCounts {
    /// Returns the standard confidence, `support / body_size`, or 0 if `body_size` is 0.
    pub fn get_confidence(self) -> f64 {
        self.support as f64 / self.body_size.max(1) as f64
    }
}

impl std::ops::Add for RuleCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { support: self.support + other.support, body_size: self.body_size + other.body_size }
    }
}

/// A result of mining.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MinedRule {
    /// The rule.
    pub shape: RuleShape,
    /// Its counts in the mined graph.
    pub counts: RuleCounts,
}

/// The thresholds that a mined rule must meet.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MiningLimits {
    /// The maximum number of body atoms of a rule that is not a path rule.
    pub max_length: usize,
    /// The maximum length of a path, capped at [`rgr_graph::MAX_PATH_LENGTH`].
    pub max_path_length: usize,
    /// The minimum support. Rules with a support of 0 are never returned.
    pub min_support: u64,
    /// The minimum standard confidence.
    pub min_confidence: f64,
}

impl Default for MiningLimits {
    fn default() -> Self {
        Self { max_length: 2, max_path_length: 2, min_support: 2, min_confidence: 0.1 }
    }
}

impl MiningLimits {
    pub(super) fn accepts_counts(&self, counts: RuleCounts) -> bool {
        counts.support >= self.min_support && counts.get_confidence() >= self.min_confidence
    }
}
