//! The inputs of the multilayer perceptron (MLP) that predicts a rule's weight.

use super::task::CandidateRule;

/// The width of the one-hot encoding of a rule's form.
const FORM_COUNT: usize = rgr_graph::MAX_PATH_LENGTH;
pub(super) const INPUT_COUNT: usize = FORM_COUNT + 8;

/// The counts of a rule's PCA confidence: its matches on the queries that have an answer.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PcaCounts {
    correct: f32,
    predictions: f32,
    queries: f32,
}

impl PcaCounts {
    /// Adds an example that has this `share` of the answers of its query.
    pub fn add_example(&mut self, correct: f32, predictions: f32, share: f32) {
        self.correct += correct;
        self.predictions += predictions;
        self.queries += share;
    }
}

/// A row for each rule of one predicate, then a leave-one-out row for each.
pub(super) struct RuleStatistics {
    pub inputs: Vec<[f32; INPUT_COUNT]>,
    /// The logarithm of the smoothed confidence; −∞ for a rule that would not have been mined.
    pub log_confidences: Vec<f32>,
    /// For each rule, the least limit on the path length under which it stays.
    pub lengths: Vec<u8>,
}

fn compute_log_ratio(numerator: f32, denominator: f32) -> f32 {
    ((numerator.max(0.0) + 0.05) / (denominator.max(0.0) + 5.0)).ln()
}

impl RuleStatistics {
    /// `pca_counts` is indexed by argument, then rule. `fact_count` is that of the head predicate.
    pub fn new<B>(
        rules: &[CandidateRule<B>],
        pca_counts: &[Vec<PcaCounts>],
        fact_count: usize,
        get_form: impl Fn(&B) -> usize,
        lengths: Vec<u8>,
    ) -> Self {
        let mut inputs = vec![[0.0; INPUT_COUNT]; 2 * rules.len()];
        let mut log_confidences = vec![f32::NEG_INFINITY; 2 * rules.len()];
        for (row, inputs) in inputs.iter_mut().enumerate() {
            let (index, left_out) = (row % rules.len(), (row / rules.len()) as f32);
            let rule = &rules[index];
            let support = (rule.support - left_out).max(0.0);
            let log_confidence = compute_log_ratio(support, rule.body_size - left_out);
            let counts = [pca_counts[0][index], pca_counts[pca_counts.len() - 1][index]];
            let pca =
                counts.map(|c| compute_log_ratio(c.correct - left_out, c.predictions - left_out));
            let fan_out = counts.map(|c| ((c.predictions + 1.0) / (c.queries + 1.0)).ln());
            // Taking the minimum and the maximum makes the inputs invariant to the argument order.
            let logarithms = [
                log_confidence,
                pca[0].min(pca[1]),
                pca[0].max(pca[1]),
                support.ln_1p(),
                compute_log_ratio(support, fact_count as f32),
                fan_out[0].min(fan_out[1]),
                fan_out[0].max(fan_out[1]),
            ];
            inputs[..logarithms.len()].copy_from_slice(&logarithms.map(|value| value / 3.0));
            inputs[logarithms.len()] = 1.0;
            inputs[INPUT_COUNT - FORM_COUNT + get_form(&rule.body)] = 1.0;
            if left_out == 0.0 || rule.robust {
                log_confidences[row] = log_confidence;
            }
        }
        Self { inputs, log_confidences, lengths }
    }

    /// The number of rules.
    pub fn len(&self) -> usize {
        self.log_confidences.len() / 2
    }
}
