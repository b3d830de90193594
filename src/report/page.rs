//! One self-contained HTML page about a model on a graph. All names are escaped.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use rgr_bridge::{Error, Predictor, Verification};
use rgr_formats::Labels;
use rgr_graph::Graph;

use super::accuracy::render_accuracy;
use super::audit::render_audit;
use super::card::render_fact;
use super::predictions::Inference;
use super::rules::{render_denial_rules, render_sound_rules};
use super::settings::Report;

impl Report<'_> {
    /// Renders the page, which loads no external resource.
    pub fn render_html(&self, predictor: &Predictor) -> Result<String, Error> {
        let model = predictor.get_model();
        let (rules, denial_rules) = (model.rules()?, model.list_denial_rules());
        let inference = Inference::new(predictor, &rules)?;
        let sections = [
            ("predictions", "Predictions", Some(inference.render_predictions(self)?)),
            ("held-back", "Held back by conflicts", inference.render_held_back(self)?),
            ("suspects", "Suspect facts", render_audit(self, predictor)?),
            ("accuracy", "Accuracy", Some(render_accuracy(self, predictor)?)),
            ("rules", "Rules", Some(render_sound_rules(predictor, &rules, self.labels)?)),
            ("denial-rules", "Denial rules", render_denial_rules(&denial_rules, self.labels)),
        ];
        let sections = Vec::from_iter(
            sections.into_iter().filter_map(|(id, heading, content)| Some((id, heading, content?))),
        );
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    h1 { (self.title) }
                    (render_summary(predictor))
                    nav { @for (id, heading, _) in &sections { a href={ "#" (id) } { (heading) } } }
                    (render_soundness(&inference.verification, self.labels))
                    @for (id, heading, content) in &sections { section id=(id) { h2 { (heading) } (content) } }
                    script { (PreEscaped(include_str!("search.js"))) }
                }
            }
        };
        Ok(page.into_string())
    }
}

/// Counts the entities that have a fact. A predictor's graph also has the constants of rule heads.
fn count_entities(graph: &Graph) -> usize {
    let mut has_fact = vec![false; graph.get_entities().len()];
    for entity in graph.get_facts().iter().flat_map(|fact| fact.get_entities()) {
        has_fact[entity.as_index()] = true;
    }
    has_fact.into_iter().filter(|&has_fact| has_fact).count()
}

fn render_summary(predictor: &Predictor) -> Markup {
    let (model, graph) = (predictor.get_model(), predictor.get_graph());
    html! {
        p.muted {
            "The " (model.get_preset().get_name()) " preset with δ = " (model.options().delta) ", on "
            (graph.get_facts().len()) " facts about " (count_entities(graph)) " entities."
            @if predictor.is_graph_unrelated() {
                " This graph shares names with the training graph but hardly any facts, so the model runs without its constants."
            }
        }
    }
}

fn render_soundness(verification: &Verification, labels: &Labels) -> Markup {
    html! {
        div #verdict .sound[verification.is_sound] {
            @if !verification.is_sound {
                strong { "Not sound. " } (verification.violation_count) " facts follow from the rules and not from the model."
                ul { @for violation in &verification.examples { li { (render_fact(rgr_graph::as_triple(&violation.fact), labels)) ", by " code { (violation.rule) } } } }
            } @else if verification.derived_count == 0 {
                strong { "Nothing to compare. " } "None of the " (verification.rule_count) " extracted rules matches this graph."
            } @else {
                strong { "Sound. " } "The model derives all " (verification.derived_count) " facts that follow from its " (verification.rule_count) " rules."
            }
            " The rules alone cover " (format!("{:.0}%", 100.0 * verification.coverage)) " of the " (verification.inferred_count) " new facts that the model infers."
        }
    }
}
