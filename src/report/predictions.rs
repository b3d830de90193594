//! The new facts of M(K): those that the model predicts, and those that conflicts hold below δ.

use std::collections::HashSet;

use maud::{Markup, html};
use rand::seq::IteratorRandom;
use rgr_bridge::{
    Error, Explanation, Prediction, PredictionStatus, Predictor, Verification, VerificationOptions,
};
use rgr_rules::Rule;
use rgr_tensor::create_rng;

use super::card::render_card;
use super::selection::explain_varied;
use super::settings::Report;

/// The maximum number of subjects whose held-back facts are searched for examples.
const MAX_SUBJECT_COUNT: usize = 256;

/// The results of deriving M(K) once.
pub(super) struct Inference<'a> {
    pub verification: Verification,
    predictor: &'a Predictor,
    /// The new facts that score at least δ, by descending score.
    predicted: Vec<Prediction<'a>>,
}

fn get_strongest_reason<'e>(explanation: &'e Explanation) -> &'e Rule {
    explanation.reasons.first().map_or(&explanation.rule, |reason| &reason.rule)
}

fn get_strongest_conflict<'e>(explanation: &'e Explanation) -> &'e Rule {
    explanation.split_conflicts(1).0.pop().map_or(&explanation.rule, |conflict| &conflict.rule)
}

impl<'a> Inference<'a> {
    pub fn new(predictor: &'a Predictor, rules: &[Rule]) -> Result<Self, Error> {
        // `verify` caches M(K), and `infer` reads the cache.
        let verification = predictor.verify(rules, VerificationOptions::default())?;
        let predicted = predictor.infer(predictor.get_model().options().delta, None)?;
        Ok(Self { verification, predictor, predicted })
    }

    pub fn render_predictions(&self, report: &Report) -> Result<Markup, Error> {
        let (count, is_empty) = (report.prediction_count, self.verification.predicted_count == 0);
        let below_threshold =
            if is_empty { self.predictor.infer(0.0, Some(count))? } else { Vec::new() };
        let predictions = if is_empty { &below_threshold } else { &self.predicted };
        let explanations =
            explain_varied(self.predictor, predictions, count, get_strongest_reason)?;
        Ok(html! {
            p {
                @if predictions.is_empty() { "The model predicts no fact for this graph." }
                @else if is_empty { "No new fact reaches δ. These facts have the highest scores." }
                @else { "New facts with a high score, selected to differ in their relation and their kind of rule. " code { "rgr infer" } " lists all predictions." }
                @if explanations.iter().any(|explanation| !explanation.reasons.is_empty()) {
                    " The number before a rule is its contribution to the logit of the score. A square marks a constant of the rule."
                }
            }
            @for explanation in &explanations { (render_card(explanation, render_scores(explanation), report.labels)) }
        })
    }

    /// Renders examples of the facts that conflicts hold below δ, or returns `None` if there is none.
    pub fn render_held_back(&self, report: &Report) -> Result<Option<Markup>, Error> {
        let derived_count = self.verification.predicted_count;
        let held_back_count = derived_count - self.predicted.len();
        if held_back_count == 0 {
            return Ok(None);
        }
        let (model, graph) = (self.predictor.get_model(), self.predictor.get_graph());
        let mut rng = create_rng(report.seed, 2);
        let subjects = graph.get_entities().iter().choose_multiple(&mut rng, MAX_SUBJECT_COUNT);
        let evidence_predictor = model.without_conflicts()?.on(graph)?;
        let mut held_back = evidence_predictor.infer_about(&subjects, model.options().delta)?;
        let predicted: HashSet<_> = self.predicted.iter().map(|it| it.triple).collect();
        held_back.retain(|fact| !predicted.contains(&fact.triple));
        let count = report.get_example_count();
        let mut explanations =
            explain_varied(self.predictor, &held_back, count, get_strongest_conflict)?;
        explanations.retain(|explanation| !explanation.split_conflicts(1).0.is_empty());
        Ok(Some(html! {
            p {
                "Denial rules lower the score of " (held_back_count) " of the " (derived_count) " new facts to below δ. "
                "Such a fact is in M(K), but " code { "rgr infer" } " prints it only with " code { "--ignore-conflicts" } "."
                @if held_back.len() < held_back_count { " A random sample of " (subjects.len()) " subjects has " (held_back.len()) " of them, from which the examples are selected." }
            }
            @for explanation in &explanations { (render_card(explanation, render_scores(explanation), report.labels)) }
        }))
    }
}

fn render_scores(explanation: &Explanation) -> Markup {
    let [score, evidence_score] =
        [explanation.score, explanation.evidence_score].map(|score| format!("{score:.3}"));
    html! {
        "Score " (score)
        @if score != evidence_score { ", and " (evidence_score) " before conflicts" }
        @if explanation.status != PredictionStatus::Derived { ", below δ" }
    }
}
