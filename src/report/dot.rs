//! An explanation in Graphviz's DOT language.

use std::collections::HashSet;

use rgr_bridge::Explanation;
use rgr_formats::Labels;

use super::evidence::{RuleMatch, get_nodes};

/// Quotes `text` so that Graphviz interprets neither escape sequences nor HTML entities in it.
fn quote_label(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace(['\n', '\r'], "\\n"))
}

/// Renders an explanation's facts as a graph.
///
/// The explained fact is dashed. The facts of the sound rule are black, other facts of the reasons
/// blue, and other facts of the conflicts red. A class is a box, and a constant of one of these
/// rules has a double border.
pub fn render_dot(explanation: &Explanation, labels: &Labels) -> String {
    let format_colour = |colour| format!(", color=\"{colour}\", fontcolor=\"{colour}\"");
    let mut matches = vec![(RuleMatch::from_certificate(explanation), String::new())];
    let (conflicts, _) = explanation.split_conflicts(usize::MAX);
    for (reasons, colour) in
        [(explanation.reasons.iter().collect(), "#2563b0"), (conflicts, "#b42332")]
    {
        matches
            .extend(reasons.iter().map(|it| (RuleMatch::from_reason(it), format_colour(colour))));
    }
    let head_style = format!(
        ", style=dashed{}, tooltip=\"{}\"",
        format_colour("#c2570c"),
        explanation.score as f32
    );
    let body =
        matches.iter().flat_map(|(it, style)| it.facts.iter().map(move |fact| (fact, style)));
    let (mut nodes, mut drawn, mut edges) = (Vec::new(), HashSet::new(), String::new());
    for (&fact, style) in [(&explanation.triple, &head_style)].into_iter().chain(body) {
        let [source, target] = get_nodes(fact).map(|node| {
            nodes.extend((!nodes.contains(&node)).then_some(node));
            nodes.iter().position(|&other| other == node).unwrap_or_default()
        });
        if drawn.insert(fact) {
            let label = quote_label(labels.get(fact[1]));
            edges += &format!("  n{source} -> n{target} [label={label}{style}];\n");
        }
    }
    let nodes = nodes.iter().enumerate().map(|(index, &node)| {
        let shape = match node.is_class {
            true => ", shape=box",
            false if matches.iter().any(|(it, _)| it.is_constant(node)) => ", peripheries=2",
            false => "",
        };
        format!("  n{index} [label={}{shape}];\n", quote_label(labels.get(node.name)))
    });
    format!("digraph explanation {{\n  rankdir=LR;\n{}{edges}}}\n", nodes.collect::<String>())
}
