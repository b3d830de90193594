//! Facts, rules and explanations in HTML.

use maud::{Markup, html};
use rgr_bridge::{Explanation, PredictionStatus, Reason};
use rgr_formats::Labels;
use rgr_graph::Triple;
use rgr_rules::mining::RuleCounts;
use rgr_rules::{Literal, Rule, Term};

use super::drawing::draw_explanation;

/// The maximum number of conflicts of a fact, and of facts of a conflict, that are listed.
const MAX_CONFLICT_COUNT: usize = 3;
/// A sound rule with more literals is not printed. Its facts are.
const MAX_LITERAL_COUNT: usize = 500;

/// Renders a fact with labels. Its names are the tooltip.
pub(super) fn render_fact(triple: Triple, labels: &Labels) -> Markup {
    let labelled @ [subject, relation, object] = labels.get_triple(triple);
    let names = (labelled != triple).then(|| triple.join(" "));
    html! { span.fact title=[names] { (subject) " " em { (relation) } " " (object) } }
}

/// Replaces the predicates and constants of `rule` by their labels.
fn label_rule(rule: &Rule, labels: &Labels) -> Rule {
    let mut rule = rule.clone();
    let (mut atoms, mut terms) = (vec![&mut rule.head], Vec::new());
    for literal in &mut rule.body {
        match literal {
            Literal::Positive(atom) | Literal::Negative(atom) => atoms.push(atom),
            Literal::Compare(left, _, right) => terms.extend([left, right]),
        }
    }
    for atom in atoms {
        atom.predicate = labels.get(&atom.predicate).into();
        terms.extend(&mut atom.terms);
    }
    for term in terms {
        if let Term::Constant(name) = term {
            *name = labels.get(name).into();
        }
    }
    rule
}

/// Renders a rule with labels and without its weight. The rule with names is the tooltip.
pub(super) fn render_rule(rule: &Rule, labels: &Labels) -> Markup {
    let rule = rule.without_weight();
    let labelled = label_rule(&rule, labels);
    let atom_count = labelled.body.iter().take_while(|it| it.as_atom().is_some()).count();
    let (atoms, comparisons) = labelled.body.split_at(atom_count);
    html! {
        code title=[(labelled != rule).then_some(&rule)] {
            @if !rule.is_constraint() { (labelled.head) @if !rule.body.is_empty() { " " } }
            @for (index, atom) in atoms.iter().enumerate() { (if index == 0 { ":- " } else { ", " }) (atom) }
            @if !comparisons.is_empty() { small { @for comparison in comparisons { ", " (comparison) } } }
            "."
        }
    }
}

/// Renders a reason or a conflict as a list item.
pub(super) fn render_reason(reason: &Reason, labels: &Labels) -> Markup {
    let counts @ RuleCounts { support, body_size } = reason.counts;
    let is_conflict = reason.rule.is_constraint();
    let shown_count = if is_conflict { MAX_CONFLICT_COUNT } else { usize::MAX };
    html! {
        li class=(if is_conflict { "conflict" } else { "reason" }) {
            b { (format!("{:+.2}", reason.contribution)) }
            div {
                (render_rule(&reason.rule, labels))
                p {
                    @for (index, &fact) in reason.facts.iter().take(shown_count).enumerate() { @if index > 0 { "; " } (render_fact(fact, labels)) }
                    @if reason.facts.len() > shown_count { "; and more" }
                }
                p.muted {
                    (format!("Confidence {:.2}: {support} of {body_size} ", counts.get_confidence()))
                    @if is_conflict { "facts of this predicate satisfy it" } @else { "conclusions are given" }
                }
            }
        }
    }
}

/// Renders the part of the logit that the listed reasons and conflicts do not have.
fn render_remainder(explanation: &Explanation, omitted_conflicts: &[&Reason]) -> Markup {
    let (priors, reason_count) = (explanation.priors, explanation.other_reason_count);
    let conflict_sum: f64 = omitted_conflicts.iter().map(|conflict| conflict.contribution).sum();
    html! {
        @if let Some(logit) = explanation.logit {
            p.muted {
                @if explanation.reasons.is_empty() { "No rule matches. " }
                @if reason_count > 0 { (format!("Weaker reasons ({reason_count}) {:+.2}. ", explanation.other_contribution)) }
                @if !omitted_conflicts.is_empty() { (format!("Other conflicts ({}) {conflict_sum:+.2}. ", omitted_conflicts.len())) }
                (format!("Priors {:+.2}. Logit {logit:+.2}.", priors.predicate + priors.subject + priors.object))
            }
        }
    }
}

fn render_certificate(explanation: &Explanation, labels: &Labels) -> Markup {
    let is_sound = explanation.status == PredictionStatus::Derived;
    html! {
        details open[explanation.logit.is_none()] {
            summary { "The " @if is_sound { "sound " } "rule and its facts" }
            @if explanation.rule.body.len() <= MAX_LITERAL_COUNT { (render_rule(&explanation.rule, labels)) }
            ol { @for &fact in &explanation.facts { li { (render_fact(fact, labels)) } } }
        }
    }
}

/// Renders a fact with `summary`, its reasons and conflicts, and a drawing of their facts.
pub(super) fn render_card(explanation: &Explanation, summary: Markup, labels: &Labels) -> Markup {
    let (conflicts, omitted_conflicts) = explanation.split_conflicts(MAX_CONFLICT_COUNT);
    html! {
        article {
            div {
                h3 { (render_fact(explanation.triple, labels)) }
                div.summary { (summary) }
                ul.reasons { @for reason in explanation.reasons.iter().chain(conflicts) { (render_reason(reason, labels)) } }
                (render_remainder(explanation, &omitted_conflicts))
                @if explanation.status != PredictionStatus::Given { (render_certificate(explanation, labels)) }
            }
            (draw_explanation(explanation, MAX_CONFLICT_COUNT, labels))
        }
    }
}
