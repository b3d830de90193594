//! The facts of the graph that are most likely wrong.

use maud::{Markup, html};
use rayon::prelude::*;
use rgr_bridge::{Error, Predictor, SuspectFact};
use rgr_formats::Labels;
use rgr_graph::Graph;

use super::card::{render_card, render_fact, render_reason};
use super::settings::Report;

/// Renders the suspect facts, or returns `None` if the model's preset has no audit.
pub(super) fn render_audit(
    report: &Report,
    predictor: &Predictor,
) -> Result<Option<Markup>, Error> {
    let fact_count = predictor.get_graph().get_facts().len();
    let is_skipped = fact_count > report.audit_limit;
    let suspects = match is_skipped {
        // An audit of the empty graph tells whether the preset supports `rgr audit`.
        true => predictor.get_model().on(&Graph::default())?.audit(0).map(|_| Vec::new()),
        false => predictor.audit(report.get_example_count()),
    };
    let suspects = match suspects {
        Err(Error::AuditUnsupported { .. }) => return Ok(None),
        suspects => suspects?,
    };
    let cards = suspects.par_iter().map(|it| render_suspect(it, predictor, report.labels));
    let cards = cards.collect::<Result<Vec<_>, _>>()?;
    Ok(Some(html! {
        p {
            @if is_skipped {
                "The audit was skipped: the graph has " (fact_count) " facts, and " code { "--audit-limit" } " is " (report.audit_limit) ". "
                code { "rgr audit MODEL GRAPH --explain" } " audits a graph of any size."
            } @else {
                "The given facts that fit the rest of the graph least. Each is scored as if it were absent, and compared with its alternatives. "
                "An unusual fact can still be true. " code { "rgr audit" } " lists more."
            }
        }
        @for card in cards { (card) }
    }))
}

fn render_suspect(
    suspect: &SuspectFact,
    predictor: &Predictor,
    labels: &Labels,
) -> Result<Markup, Error> {
    let alternative = suspect.alternative.map(|it| predictor.explain_top(it.triple, 1));
    let alternative = alternative.transpose()?;
    let summary = html! {
        (format!("Suspicion {:.3}. Score {:.3} if it were absent.", suspect.suspicion, suspect.score))
        @if let Some(alternative) = &alternative {
            div.alternative {
                "Better alternative: " strong { (render_fact(alternative.triple, labels)) }
                // The alternative is scored with the suspect fact in the graph.
                @if alternative.score > suspect.score { (format!(", score {:.3}", alternative.score)) }
                @else { ", which this fact conflicts with" }
                ul.reasons { @for reason in &alternative.reasons { (render_reason(reason, labels)) } }
            }
            "For and against the given fact:"
        } @else {
            " No alternative scores higher."
        }
    };
    Ok(render_card(&predictor.explain(suspect.triple)?, summary, labels))
}
