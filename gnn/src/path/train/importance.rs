//! Importance sampling with a fixed budget.

use rand::Rng;
use rgr_tensor::SeededRng;

/// Samples about `budget` indices in proportion to `importance`. Returns each with the inverse of
/// its inclusion probability.
pub(super) fn sample_by_importance(
    importance: &[f32],
    budget: usize,
    rng: &mut SeededRng,
) -> Vec<(usize, f32)> {
    let mut rate = f64::INFINITY;
    if importance.len() > budget {
        // Probabilities are capped at 1, so the rate is raised until the whole budget is used.
        rate = 0.0;
        for _ in 0..4 {
            let (mut capped_count, mut uncapped_sum) = (0, f64::MIN_POSITIVE);
            for &weight in importance {
                if f64::from(weight) * rate >= 1.0 {
                    capped_count += 1
                } else {
                    uncapped_sum += f64::from(weight)
                }
            }
            rate = rate.max(budget.saturating_sub(capped_count) as f64 / uncapped_sum);
        }
    }
    // Systematic sampling, with one random offset, keeps the sample size nearly constant.
    let (mut offset, mut sample) = (rng.random::<f64>(), Vec::new());
    for (index, &weight) in importance.iter().enumerate() {
        let probability = (f64::from(weight) * rate).min(1.0);
        offset -= probability;
        if offset < 0.0 {
            offset += 1.0;
            sample.push((index, (1.0 / probability) as f32));
        }
    }
    sample
}
