//! Finding the facts of K that are most likely wrong.

use rayon::prelude::*;
use rgr_gnn::Comparison;
use rgr_graph::{Fact, Triple};

use crate::{Error, Prediction, Predictor};

/// The term of the alternatives in the suspicion of a fact that has none.
const NO_ALTERNATIVE_TERM: f64 = -10.0;

/// A fact of K that the model doubts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SuspectFact<'a> {
    /// The fact.
    pub triple: Triple<'a>,
    /// From 0 to 1. It is high if the fact scores low and one alternative stands out. It orders the
    /// facts, and is not a calibrated probability.
    pub suspicion: f64,
    /// Its score if it were absent.
    pub score: f64,
    /// The best fact outside K that differs from it in one argument, if that would score higher. Its
    /// scores are those on K, where the suspect fact may conflict with it.
    pub alternative: Option<Prediction<'a>>,
}

fn convert_to_probability(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}

impl Predictor {
    /// The `top` facts of K that are most likely wrong, the most suspect first. Each fact is scored
    /// as if it were absent, and compared with the alternatives for its subject and its object.
    /// [`explain`](Self::explain) gives its reasons and conflicts.
    pub fn audit(&self, top: usize) -> Result<Vec<SuspectFact<'_>>, Error> {
        self.check_inference_cost()?;
        let preset = self.model.get_preset().get_name();
        let comparisons =
            self.scorer.compare_given_facts().ok_or(Error::AuditUnsupported { preset })?;
        let mut ranked: Vec<_> = comparisons.iter().map(|it| (compute_suspicion(it), it)).collect();
        ranked.par_sort_unstable_by(|(a_suspicion, a), (b_suspicion, b)| {
            let compare_names =
                || self.graph.get_triple(a.fact).cmp(&self.graph.get_triple(b.fact));
            b_suspicion.total_cmp(a_suspicion).then_with(compare_names)
        });
        Ok(Vec::from_iter(ranked.into_iter().take(top).map(|(suspicion, comparison)| {
            let best = iter_alternatives(comparison)
                .filter(|it| it.logit > comparison.logit)
                .max_by(|a, b| a.prominence.total_cmp(&b.prominence));
            SuspectFact {
                triple: self.graph.get_triple(comparison.fact),
                suspicion: convert_to_probability(suspicion),
                score: convert_to_probability(comparison.logit),
                alternative: best.map(|Alternative { fact, .. }| {
                    self.convert_to_prediction((fact, self.scorer.score_facts(&[fact])[0]))
                }),
            }
        })))
    }
}

/// The best alternative for one argument of a fact.
struct Alternative {
    fact: Fact,
    logit: f64,
    /// Half of `logit`, plus the logarithm of its share of the odds of that argument's alternatives.
    prominence: f64,
}

fn iter_alternatives(comparison: &Comparison) -> impl Iterator<Item = Alternative> {
    let sides = comparison.best_alternatives.into_iter().zip(comparison.alternative_log_odds);
    sides.filter_map(|(best, log_odds)| {
        let (fact, logit) = best?;
        Some(Alternative { fact, logit, prominence: logit / 2.0 + (logit - log_odds) })
    })
}

/// The logit of a fact's suspicion: the mean prominence of its alternatives, minus its own logit.
fn compute_suspicion(comparison: &Comparison) -> f64 {
    let sides = iter_alternatives(comparison).map(|it| it.prominence);
    let (sum, count) = sides.fold((0.0, 0.0), |(sum, count), side| (sum + side, count + 1.0));
    // Where every alternative is given, nothing fits better.
    let alternatives = if count > 0.0 { sum / count } else { NO_ALTERNATIVE_TERM };
    alternatives - comparison.logit
}
