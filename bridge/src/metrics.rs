//! Metrics over labelled scores.

/// The minimum standard confidence of a high-quality rule.
pub const HIGH_QUALITY_CONFIDENCE: f64 = 0.4;

/// The numbers of true and false facts that score at least `threshold`.
struct OperatingPoint {
    threshold: f64,
    positive_count: f64,
    negative_count: f64,
}

/// One point for each distinct score, in descending order.
fn list_operating_points(mut labelled: Vec<(f64, bool)>) -> Vec<OperatingPoint> {
    labelled.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut positive_count, mut negative_count) = (0.0, 0.0);
    let points = labelled.chunk_by(|a, b| a.0 == b.0).map(|tied| {
        positive_count += tied.iter().filter(|&&(_, label)| label).count() as f64;
        negative_count += tied.iter().filter(|&&(_, label)| !label).count() as f64;
        OperatingPoint { threshold: tied[0].0, positive_count, negative_count }
    });
    points.collect()
}

/// Recall and precision at each distinct score, in descending order of score.
pub(crate) fn compute_precision_recall(labelled: Vec<(f64, bool)>) -> Vec<[f64; 2]> {
    let points = list_operating_points(labelled);
    let total_positives = points.last().map_or(1.0, |point| point.positive_count.max(1.0));
    let curve = points.iter().map(|&OperatingPoint { positive_count, negative_count, .. }| {
        [positive_count / total_positives, positive_count / (positive_count + negative_count)]
    });
    curve.collect()
}

/// The area under a precision-recall curve, without interpolation.
pub(crate) fn compute_average_precision(curve: &[[f64; 2]]) -> f64 {
    let previous_recalls = std::iter::once(0.0).chain(curve.iter().map(|&[recall, _]| recall));
    let steps = curve.iter().zip(previous_recalls);
    steps.fold(0.0, |area, ([recall, precision], previous)| area + (recall - previous) * precision)
}

/// The threshold with the best class-balanced F1; `None` if a class is empty.
pub(crate) fn find_best_threshold(positives: &[f64], negatives: &[f64]) -> Option<f64> {
    if positives.is_empty() || negatives.is_empty() {
        return None;
    }
    let mut labelled: Vec<_> = positives.iter().map(|&score| (score, true)).collect();
    labelled.extend(negatives.iter().map(|&score| (score, false)));
    let points = list_operating_points(labelled);
    let half_f1 = |index: usize| {
        let recall = points[index].positive_count / positives.len() as f64;
        recall / (1.0 + recall + points[index].negative_count / negatives.len() as f64)
    };
    let best = (0..points.len()).max_by(|&a, &b| half_f1(a).total_cmp(&half_f1(b)))?;
    Some(points[best].threshold.midpoint(points.get(best + 1).unwrap_or(&points[best]).threshold))
}
