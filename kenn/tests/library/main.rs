//! Knowledge-enhanced node classification, from files to predictions.

mod enhancer;
mod knowledge;
mod planted;
mod published;
mod training;

use rgr_graph::nodes::NodeGraph;

fn create_planted_graph(shift: u64) -> NodeGraph {
    rgr_formats::read_node_graph(planted::write_planted_dataset(shift).path(), None).unwrap()
}

/// Formats a rule for each class index `i`: citations from class `i` lead to class `i + shift`.
fn format_shifted_rules(classes: &[&str], shift: usize) -> String {
    let pairs = classes.iter().zip(classes.iter().cycle().skip(shift));
    pairs.map(|(from, to)| format!("{to}(Y) :- {from}(X), Cite(X, Y).\n")).collect()
}
