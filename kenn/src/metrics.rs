//! Classification metrics, and their means over runs.

use ndarray::ArrayView1;
use rayon::prelude::*;
use rgr_graph::nodes::NodeLabels;

/// Classification metrics from 0 to 1 for a set of labelled nodes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NodeMetrics {
    /// The fraction of nodes whose top class is correct. With multiple labels, the fraction of
    /// node-class pairs that are classified correctly.
    pub accuracy: f64,
    /// With multiple labels, the micro-averaged F1 score.
    pub f1: Option<f64>,
    /// With multiple labels, the mean ROC-AUC of the classes for which it is defined.
    pub roc_auc: Option<f64>,
}

/// Finds the first class with the highest preactivation, other than `excluded`.
pub(crate) fn find_top_class(row: ArrayView1<f32>, excluded: Option<usize>) -> Option<usize> {
    let classes = (0..row.len()).filter(|&class| Some(class) != excluded);
    classes.reduce(|best, class| if row[class] > row[best] { class } else { best })
}

/// Computes the probability that a positive sample outscores a negative one. Ties count half.
fn compute_roc_auc(mut samples: Vec<(f32, bool)>) -> Option<f64> {
    samples.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut positives, mut negatives, mut concordant) = (0.0, 0.0, 0.0);
    for tied in samples.chunk_by(|a, b| a.0 == b.0) {
        let tied_positives = tied.iter().filter(|(_, label)| *label).count() as f64;
        let tied_negatives = tied.len() as f64 - tied_positives;
        concordant += tied_positives * (negatives + tied_negatives / 2.0);
        (positives, negatives) = (positives + tied_positives, negatives + tied_negatives);
    }
    (positives * negatives > 0.0).then(|| concordant / (positives * negatives))
}

/// Computes the metrics of nodes from their preactivations. Returns `None` if `rows` is empty.
pub(crate) fn compute_metrics<'a>(
    rows: impl Iterator<Item = (u32, ArrayView1<'a, f32>)>,
    labels: &NodeLabels,
) -> Option<NodeMetrics> {
    let rows: Vec<_> = rows.collect();
    let has_class =
        |node: u32, class| labels.classes_by_node[node as usize].contains(&(class as u32));
    let divide = |count: usize, total: usize| (total > 0).then(|| count as f64 / total as f64);
    if !labels.multi_label {
        let correct = rows.iter().filter(|&&(node, row)| {
            find_top_class(row, None).is_some_and(|class| has_class(node, class))
        });
        let accuracy = divide(correct.count(), rows.len())?;
        return Some(NodeMetrics { accuracy, f1: None, roc_auc: None });
    }
    let classes = (0..labels.classes.len()).into_par_iter().map(|class| {
        let samples =
            Vec::from_iter(rows.iter().map(|&(node, row)| (row[class], has_class(node, class))));
        let errors = samples.iter().filter(|(value, label)| (*value > 0.0) != *label).count();
        let true_positives = samples.iter().filter(|(value, label)| *value > 0.0 && *label).count();
        (errors, (true_positives, compute_roc_auc(samples)))
    });
    let (errors, (true_positives, areas)): (Vec<_>, (Vec<_>, Vec<_>)) = classes.unzip();
    let [errors, true_positives] = [errors, true_positives].map(|counts| counts.iter().sum());
    Some(NodeMetrics {
        accuracy: 1.0 - divide(errors, rows.len() * labels.classes.len())?,
        f1: divide(2 * true_positives, 2 * true_positives + errors),
        roc_auc: MeanEstimate::from_samples(areas.into_iter().flatten()).map(|area| area.mean),
    })
}

/// A sample mean with its confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeanEstimate {
    /// The mean.
    pub mean: f64,
    /// The half-width of its 95% confidence interval by Student's t, given at least two samples.
    pub margin: Option<f64>,
}

impl MeanEstimate {
    /// Returns `None` if `samples` is empty.
    pub fn from_samples(samples: impl IntoIterator<Item = f64>) -> Option<Self> {
        let samples: Vec<f64> = samples.into_iter().collect();
        let count = samples.len() as f64;
        let mean = samples.iter().sum::<f64>() / count;
        let margin = (count > 1.0).then(|| {
            let squares: f64 = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
            distrs::StudentsT::ppf(0.975, count - 1.0) * (squares / (count - 1.0) / count).sqrt()
        });
        (count > 0.0).then_some(Self { mean, margin })
    }
}
