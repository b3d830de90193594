//! Disabling the clauses that the data does not support.
//!
//! The training loss cannot do this. A base network memorises its labels and compensates for a
//! wrong clause, whose weight then grows because any clause sharpens the outputs. Each clause is
//! therefore tested first: against the training labels and, on all other nodes, against the
//! predictions of a base network that was trained without clauses.

use ndarray::Array2;
use rgr_graph::nodes::{NodeLabels, NodeSplit};

use crate::context::GraphContext;
use crate::knowledge::ClauseWeight;
use crate::metrics::NodeMetrics;
use crate::satisfaction::{ClassBitmap, ContingencyTable, GroundingFilter, count_groundings};

/// The minimum log odds ratio between a clause's premise and conclusion, on the true classes.
const MIN_LOG_ODDS_RATIO: f64 = 1.5;
/// The number of standard errors that are added to a clause's estimated log odds ratio.
const Z_SCORE: f64 = 1.0;
/// If clauses times edges exceeds this, nodes are subsampled with a fixed stride.
const MAX_TEST_COUNT: usize = 1 << 27;

/// Zeroes the `weights` of each learned clause whose premise does not predict its conclusion.
/// `base_outputs` and `validation_metrics` are those of a base network.
pub(crate) fn screen_clauses(
    context: &GraphContext,
    base_outputs: &Array2<f32>,
    split: &NodeSplit,
    validation_metrics: Option<NodeMetrics>,
    weights: &mut Array2<f32>,
) {
    let GraphContext { graph, model, .. } = *context;
    let mut bitmap = ClassBitmap::from_predictions(model, base_outputs);
    for node in split.train.iter().map(|&node| node as usize) {
        let classes = &graph.labels.classes_by_node[node];
        for class in 0..model.classes.len() {
            bitmap.set_bit(node, class, classes.contains(&(class as u32)));
        }
    }
    let max_edges = graph.relations.iter().map(|relation| relation.edges.len()).max().unwrap_or(0);
    let filter = GroundingFilter::Stride(1 + max_edges * weights.ncols() / MAX_TEST_COUNT);
    // Prediction errors in the premise and in the conclusion each attenuate the odds ratio.
    let normalized_accuracy = validation_metrics
        .map_or(0.0, |metrics| normalize_accuracy(metrics, &graph.labels, &split.valid));
    let threshold = MIN_LOG_ODDS_RATIO * normalized_accuracy * normalized_accuracy;
    for (clause, table) in count_groundings(context, &bitmap, filter).into_iter().enumerate() {
        let is_learned = model.knowledge.clauses[clause].weight == ClauseWeight::Learned;
        if is_learned && bound_log_odds_ratio(table).is_some_and(|bound| bound < threshold) {
            weights.column_mut(clause).fill(0.0);
        }
    }
}

/// Rescales the accuracy on `nodes` so that the majority-class baseline is 0 and the maximum is 1.
fn normalize_accuracy(metrics: NodeMetrics, labels: &NodeLabels, nodes: &[u32]) -> f64 {
    if labels.multi_label {
        return metrics.f1.unwrap_or(0.0);
    }
    let mut counts = vec![0; labels.classes.len()];
    nodes.iter().for_each(|&node| counts[labels.classes_by_node[node as usize][0] as usize] += 1);
    let baseline = f64::from(counts.into_iter().max().unwrap_or(0)) / nodes.len() as f64;
    ((metrics.accuracy - baseline) / (1.0 - baseline)).max(0.0)
}

/// Computes an upper confidence bound of the log odds ratio. Returns `None` if the premise or the
/// conclusion is constant, as on nodes without features.
fn bound_log_odds_ratio([[a, b], [c, d]]: ContingencyTable) -> Option<f64> {
    let is_defined = [a + b, c + d, a + c, b + d].iter().all(|&marginal| marginal > 0);
    let cells @ [a, b, c, d] = [a, b, c, d].map(|count| count as f64 + 0.5);
    let standard_error = cells.iter().map(|count| count.recip()).sum::<f64>().sqrt();
    is_defined.then(|| (a * d / (b * c)).ln() + Z_SCORE * standard_error)
}
