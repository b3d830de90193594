//! The settings of a report.

use rgr_formats::Labels;
use rgr_graph::Triple;

/// The default of [`Report::prediction_count`].
pub const DEFAULT_PREDICTION_COUNT: usize = 12;
/// The default of [`Report::audit_limit`].
pub const DEFAULT_AUDIT_LIMIT: usize = 100_000;

/// The settings of a report.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// The page's heading.
    pub title: &'a str,
    /// Readable names for entities and predicates, in facts and in rules.
    pub labels: &'a Labels,
    /// Held-out true facts to rank. Without any, a tenth of the graph is hidden, and the model
    /// predicts it [without its constants](crate::Model::without_constants), because those include
    /// its training facts.
    pub held_out: &'a [Triple<'a>],
    /// More true facts to filter from the ranking of `held_out`.
    pub filter: &'a [Triple<'a>],
    /// Facts to measure precision, recall and calibration on. Without any, the ranked facts are
    /// compared with random false facts.
    pub labelled: &'a [(Triple<'a>, bool)],
    /// The number of predictions to explain. Half as many held-back and suspect facts are shown.
    pub prediction_count: usize,
    /// The maximum number of facts of a graph that is audited.
    pub audit_limit: usize,
    /// The seed that selects hidden facts and false facts.
    pub seed: u64,
}

impl<'a> Report<'a> {
    /// Creates the default settings.
    pub fn new(title: &'a str, labels: &'a Labels) -> Self {
        Self {
            title,
            labels,
            held_out: &[],
            filter: &[],
            labelled: &[],
            prediction_count: DEFAULT_PREDICTION_COUNT,
            audit_limit: DEFAULT_AUDIT_LIMIT,
            seed: 0,
        }
    }

    /// The number of held-back facts to show, and of suspect facts.
    pub(super) fn get_example_count(&self) -> usize {
        self.prediction_count.div_ceil(2)
    }
}
