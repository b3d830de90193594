//! `rgr stats`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use rgr::graph::{Index, Predicate};
use serde_json::Value;

use crate::input::read_graph;
use crate::output::Output;

/// The number of predicates and hubs in the table. JSON has all predicates.
const MAX_ROWS: usize = 10;

#[derive(clap::Args)]
pub struct StatsArgs {
    /// Files of triples
    #[arg(required = true, value_name = "GRAPH")]
    graphs: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

fn sort_by_count<T>(counts: impl Iterator<Item = (T, usize)>) -> Vec<(T, usize)> {
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts
}

fn convert_counts_to_json(counts: &[(&str, usize)]) -> Value {
    counts.iter().copied().collect()
}

pub fn run_stats(StatsArgs { graphs, output }: StatsArgs) -> Result<()> {
    output.check_destination(&graphs)?;
    let graph = read_graph(&graphs)?;
    let entity_graph = graph.without_literals();
    let (index, edges) =
        (Index::new(entity_graph.get_facts()), entity_graph.get_facts().get_edges());
    let mut sizes = BTreeMap::<Predicate, usize>::new();
    graph.get_facts().iter().for_each(|fact| *sizes.entry(fact.get_predicate()).or_default() += 1);
    let [relations, classes] = [true, false].map(|is_relation| {
        let sizes =
            sizes.iter().filter(|(key, _)| matches!(key, Predicate::Relation(_)) == is_relation);
        sort_by_count(
            sizes.map(|(&predicate, &size)| (graph.get_vocabulary().get_name(predicate), size)),
        )
    });
    let degrees =
        sort_by_count(index.get_entities().map(|entity| (entity, index.get_degree(entity))));
    let hubs = degrees.iter().take(MAX_ROWS);
    let hubs =
        hubs.map(|&(entity, degree)| (entity_graph.get_entities().get_name(entity.0), degree));
    let totals = [
        ("facts", graph.get_facts().len()),
        ("relation_facts", edges.len()),
        ("type_facts", graph.get_facts().get_type_facts().len()),
        ("literal_facts", graph.get_facts().len() - entity_graph.get_facts().len()),
        ("self_loops", edges.iter().filter(|edge| edge.subject == edge.object).count()),
        ("entities", graph.get_entities().len() - graph.iter_literals().len()),
        ("relations", relations.len()),
        ("classes", classes.len()),
        ("median_degree", degrees.get(degrees.len() / 2).map_or(0, |&(_, degree)| degree)),
        ("max_degree", degrees.first().map_or(0, |&(_, degree)| degree)),
    ];
    let lists = [
        ("relation_sizes", "largest relations", relations),
        ("class_sizes", "largest classes", classes),
        ("hubs", "hubs", hubs.collect()),
    ];
    let json = || {
        let mut json = convert_counts_to_json(&totals);
        lists.iter().for_each(|(key, _, counts)| json[key] = convert_counts_to_json(counts));
        json
    };
    output.print_result(json, |out| {
        for (name, total) in totals {
            writeln!(out, "{:15}{total:>10}", name.replace('_', " "))?;
        }
        for (_, title, counts) in lists.iter().filter(|(_, _, counts)| !counts.is_empty()) {
            writeln!(out, "\n{title}")?;
            for (name, count) in counts.iter().take(MAX_ROWS) {
                writeln!(out, "{count:>10}  {name}")?;
            }
        }
        Ok(())
    })
}
