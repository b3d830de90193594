//! Inference: the new facts of M(K), after one application or at the fixpoint.

use rgr_gnn::{ScoredFact, Scorer};
use rgr_graph::{EntityId, Fact, Facts};

use crate::{Error, Prediction, Predictor};

/// The maximum number of new facts that a model, or its rules, may derive.
pub(crate) const MAX_DERIVED_FACTS: usize = 50_000_000;

/// The maximum number of subjects in a batch.
const MAX_BATCH_SIZE: usize = 1 << 12;

/// The rough number of steps of a walk that one core takes in a second.
const STEPS_PER_SECOND: f64 = 4e8;
/// Inference that would take longer than this on one core is rejected.
const MAX_INFERENCE_SECONDS: f64 = 2.0 * 3600.0;

/// Which of the derived facts to keep.
#[derive(Clone, Copy)]
pub(crate) struct Selection {
    pub threshold: f64,
    /// Whether the threshold applies to the score after conflicts, or else to the evidence score.
    pub applies_conflicts: bool,
    pub top: usize,
}

impl Selection {
    fn from_score(threshold: f64, top: Option<usize>) -> Self {
        Self { threshold, applies_conflicts: true, top: top.unwrap_or(usize::MAX) }
    }

    pub fn from_evidence(threshold: f64) -> Self {
        Self { threshold, applies_conflicts: false, top: usize::MAX }
    }
}

impl Predictor {
    /// The facts outside K that are on an entity or a pair node and score at least `threshold`
    /// after conflicts, by descending score. With δ as the threshold they are new facts of M(K).
    /// A model [without conflicts](crate::Model::without_conflicts) gives all of those.
    ///
    /// `top` limits the number of results, and memory use with it.
    pub fn infer(&self, threshold: f64, top: Option<usize>) -> Result<Vec<Prediction<'_>>, Error> {
        let selection = Selection::from_score(threshold, top);
        let derived = match self.derived.get().filter(|_| threshold >= self.model.options.delta) {
            Some(cache) => cache.iter().copied().filter(|(_, it)| it.score >= threshold).collect(),
            None => self.derive_facts(selection)?,
        };
        Ok(self.select_predictions(derived, selection.top))
    }

    /// As [`infer`](Self::infer), for the facts with these distinct `subjects` only.
    pub fn infer_about(
        &self,
        subjects: &[&str],
        threshold: f64,
    ) -> Result<Vec<Prediction<'_>>, Error> {
        let subjects: Vec<_> =
            subjects.iter().map(|name| self.resolve_entity(name)).collect::<Result<_, _>>()?;
        let derived = self.append_derived(
            vec![],
            &*self.scorer,
            &subjects,
            Selection::from_score(threshold, None),
        )?;
        Ok(self.select_predictions(derived, usize::MAX))
    }

    /// As [`infer`](Self::infer), but adds the inferred facts to K until a fixpoint is reached.
    /// A fact has the scores with which it was first inferred.
    pub fn infer_to_fixpoint(
        &self,
        threshold: f64,
        top: Option<usize>,
    ) -> Result<Vec<Prediction<'_>>, Error> {
        let derived = self.compute_fixpoint(Selection::from_score(threshold, None))?;
        Ok(self.select_predictions(derived, top.unwrap_or(usize::MAX)))
    }

    /// A rough estimate of the seconds that [`infer`](Self::infer) spends on one core in following
    /// paths. A model's paths keep their length, so a denser graph can cost far more than its size.
    pub fn estimate_inference_seconds(&self) -> f64 {
        self.scorer.estimate_step_count() / STEPS_PER_SECOND
    }

    pub(crate) fn check_inference_cost(&self) -> Result<(), Error> {
        let seconds = self.estimate_inference_seconds();
        if seconds > MAX_INFERENCE_SECONDS {
            Err(Error::InferenceTooSlow { seconds })
        } else {
            Ok(())
        }
    }

    pub(crate) fn derive_facts(&self, selection: Selection) -> Result<Vec<ScoredFact>, Error> {
        self.check_inference_cost()?;
        self.append_derived(Vec::new(), &*self.scorer, &self.list_entities(), selection)
    }

    /// The new facts of M(K). They are cached, since `infer` often follows `verify`.
    pub(crate) fn get_or_derive_facts(&self) -> Result<&[ScoredFact], Error> {
        if let Some(cache) = self.derived.get() {
            return Ok(cache);
        }
        let derived = self.derive_facts(Selection::from_evidence(self.model.options.delta))?;
        Ok(self.derived.get_or_init(|| derived))
    }

    pub(crate) fn compute_fixpoint(&self, selection: Selection) -> Result<Vec<ScoredFact>, Error> {
        let (mut derived, mut previous_count) = (self.derive_facts(selection)?, 0);
        let (subjects, names) = (self.list_entities(), self.graph.get_entities());
        while derived.len() > previous_count {
            previous_count = derived.len();
            let facts = self.graph.get_facts().iter().chain(derived.iter().map(|&(fact, _)| fact));
            let scorer = self.model.bind_facts(&Facts::new(names.len(), facts), names)?;
            derived = self.append_derived(derived, &*scorer, &subjects, selection)?;
        }
        Ok(derived)
    }

    /// Extends `derived` by the selected facts that `scorer` derives for `subjects`.
    fn append_derived(
        &self,
        mut derived: Vec<ScoredFact>,
        scorer: &dyn Scorer,
        mut subjects: &[EntityId],
        Selection { mut threshold, applies_conflicts, top }: Selection,
    ) -> Result<Vec<ScoredFact>, Error> {
        // An absent constant gets types only once it has a fact, which it can in a fixpoint.
        let has_facts = |fact: Fact| {
            scorer.get_index().iter_incident_facts(fact.get_entities()[0]).next().is_some()
        };
        // Batches start small, so that the limit or the rising threshold takes effect early.
        let mut batch_size = 16;
        while !subjects.is_empty() {
            let (batch, remaining) = subjects.split_at(batch_size.min(subjects.len()));
            derived.extend(scorer.derive_facts(batch, threshold).into_iter().filter(
                |&(fact, scores)| {
                    (scores.score >= threshold || !applies_conflicts)
                        && (self.is_derivable(fact) || has_facts(fact))
                },
            ));
            if derived.len() > top {
                self.keep_top_facts(&mut derived, top);
                threshold = derived.last().map_or(1.0, |(_, scores)| scores.score);
            }
            let (fact_count, limit) = (derived.len(), MAX_DERIVED_FACTS);
            if fact_count > limit {
                return Err(Error::TooManyDerivedFacts { fact_count, limit, threshold });
            }
            (subjects, batch_size) = (remaining, (2 * batch_size).min(MAX_BATCH_SIZE));
        }
        Ok(derived)
    }
}
