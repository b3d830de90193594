//! The searchable tables of sound rules and of denial rules.

use maud::{Markup, html};
use rayon::prelude::*;
use rgr_bridge::{Error, HIGH_QUALITY_CONFIDENCE, Predictor, TOP_RULE_COUNT};
use rgr_formats::Labels;
use rgr_rules::Rule;

use super::card::render_rule;

/// The maximum number of rows in the table of sound rules, which bounds the page size.
const MAX_RULE_COUNT: usize = 5000;
/// The same for the table of denial rules.
const MAX_DENIAL_RULE_COUNT: usize = 1000;

/// Renders a row for each of the first `rules` that has `cells`.
fn render_table(rules: &[Rule], headings: &[&str], cells: &[Markup], labels: &Labels) -> Markup {
    html! {
        @if cells.len() < rules.len() { p { "The table has the " (cells.len()) " rules of highest weight, of " (rules.len()) "." } }
        input type="search" placeholder="Search by label or name" aria-label="Search the rules";
        div.scrollable {
            table {
                thead { tr { th { "Rule" } @for heading in headings { th { (heading) } } } }
                tbody { @for (rule, cells) in rules.iter().zip(cells) { tr { td { (render_rule(rule, labels)) } (cells) } } }
            }
        }
    }
}

pub(super) fn render_sound_rules(
    predictor: &Predictor,
    rules: &[Rule],
    labels: &Labels,
) -> Result<Markup, Error> {
    let model = predictor.get_model();
    let quality = model.measure_rule_quality(rules, predictor.get_graph())?;
    let shown = rules.par_iter().zip(&quality.measures).take(MAX_RULE_COUNT);
    let cells = shown.map(|(rule, measures)| {
        let (score, confidence) = (model.guaranteed_score(rule)?, measures.get_standard_confidence());
        Ok(html! { td { (format!("{score:.3}")) } td { (format!("{confidence:.3}")) } td { (measures.support) } })
    });
    let cells = cells.collect::<Result<Vec<_>, Error>>()?;
    let parts = [
        ("injected only", quality.injected_count - quality.overlap_count),
        ("injected and extracted", quality.overlap_count),
        ("extracted only", quality.extracted_count - quality.overlap_count),
    ];
    Ok(html! {
        div.overlap { @for (index, (_, count)) in parts.iter().enumerate() { span class={ "series" (index) } style={ "flex:" (count) } {} } }
        p.legend { @for (index, (name, count)) in parts.iter().enumerate() { span { i class={ "series" (index) } {} (count) " " (name) } } }
        p {
            (quality.high_quality_count) " of the " (quality.extracted_count) " extracted rules have a confidence of " (HIGH_QUALITY_CONFIDENCE) " or more, as do "
            (format!("{:.0}%", 100.0 * quality.top_high_quality)) " of the " (quality.extracted_count.min(TOP_RULE_COUNT)) " most confident."
        }
        (render_table(rules, &["Guaranteed score", "Confidence", "Support"], &cells, labels))
    })
}

/// Renders the table of denial rules, or returns `None` if `rules` is empty.
pub(super) fn render_denial_rules(rules: &[Rule], labels: &Labels) -> Option<Markup> {
    let weights = rules.iter().take(MAX_DENIAL_RULE_COUNT).map(|rule| rule.weight.unwrap_or(1.0));
    let cells = Vec::from_iter(weights.map(|weight| html! { td { (format!("{weight:.3}")) } }));
    (!rules.is_empty()).then(|| html! {
        p { "A denial rule counts against a fact that matches its first atom. Its weight is the fraction by which one violation lowers the odds of that fact." }
        (render_table(rules, &["Weight"], &cells, labels))
    })
}
