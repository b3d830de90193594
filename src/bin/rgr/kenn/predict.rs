//! `rgr kenn predict`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rgr::graph::Names;
use rgr::kenn::{
    ClauseContribution, Cpu, Model, NodeExplanation, NodeGraph, Prediction, read_node_graph,
};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::dataset::list_tables;
use crate::output::Output;

#[derive(clap::Args)]
pub struct PredictArguments {
    /// A model from `rgr kenn train -o`
    model: PathBuf,
    /// A graph with the features that the model was trained on; it needs no labels
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Only this node (repeatable) [default: every node]
    #[arg(long = "node", value_name = "NAME")]
    nodes: Vec<String>,
    /// The N most probable classes of each node [default: its predicted classes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: Option<u32>,
    /// Show the contribution of each clause to each prediction
    #[arg(long)]
    explain: bool,
    /// Print the edges that have probabilities, after the enhancers, instead of classes
    #[arg(long, conflicts_with_all = ["nodes", "top", "explain"])]
    edges: bool,
    /// The directory under an OGB dataset's split/, if it has several
    #[arg(long, value_name = "SCHEME")]
    split: Option<String>,
    #[command(flatten)]
    output: Output,
}

/// A JSON array that is serialised lazily, because a graph can have millions of nodes.
struct LazyArray<I>(I);

impl<I: Iterator<Item = Value> + Clone> Serialize for LazyArray<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

fn wrap_in_object<I>(key: &str, items: I) -> std::collections::BTreeMap<&str, LazyArray<I>> {
    [(key, LazyArray(items))].into()
}

struct PredictionPrinter<'a> {
    model: &'a Model,
    graph: &'a NodeGraph,
    prediction: Prediction,
    top: Option<u32>,
}

pub fn run_predict(arguments: PredictArguments) -> Result<()> {
    let PredictArguments { model: file, directory, output, .. } = &arguments;
    output.check_destination(list_tables(directory).iter().chain([file]))?;
    let model = &Model::load(file).with_context(|| file.display().to_string())?;
    let mut graph = read_node_graph(directory, arguments.split.as_deref())?;
    if model.needs_inverse_edges() {
        graph.add_inverse_edges();
    }
    let nodes: Vec<u32> = if arguments.nodes.is_empty() {
        (0..graph.nodes.len() as u32).collect()
    } else {
        let format_error = |name| format!("{} has no node `{name}`", directory.display());
        let find_node = |name| graph.nodes.find_id(name).with_context(|| format_error(name));
        let names = Names::from_iter(&arguments.nodes);
        names.iter().map(find_node).collect::<Result<_>>()?
    };
    let prediction =
        model.predict(&Cpu, &graph).with_context(|| directory.display().to_string())?;
    let printer = PredictionPrinter { model, graph: &graph, prediction, top: arguments.top };
    if arguments.edges {
        return printer.print_edges(output);
    }
    let explanations =
        if arguments.explain { model.explain(&Cpu, &graph, &nodes)? } else { Vec::new() };
    let rows = nodes.iter().enumerate().map(|(row, &node)| (node, explanations.get(row)));
    let objects = rows.clone().map(|(node, explanation)| printer.to_json(node, explanation));
    output.print_result(
        || wrap_in_object("predictions", objects.clone()),
        |out| {
            rows.clone()
                .try_for_each(|(node, explanation)| printer.write_text(out, node, explanation))
        },
    )
}

impl PredictionPrinter<'_> {
    fn get_class_name(&self, class: usize) -> &str {
        self.model.get_classes().get_name(class as u32)
    }

    fn format_clause(&self, clause: usize) -> String {
        self.model.get_knowledge().clauses[clause].to_string()
    }

    /// Returns the classes to print for `node` with their probabilities, in descending order.
    fn rank_classes(&self, node: u32) -> impl Iterator<Item = (&str, f32)> {
        let row = self.prediction.enhanced.row(node as usize);
        let decisions = self.model.decide_classes(row).enumerate();
        let selected = decisions.filter(|&(_, is_predicted)| is_predicted || self.top.is_some());
        let mut classes: Vec<usize> = selected.map(|(class, _)| class).collect();
        classes.sort_by(|&a, &b| {
            row[b].total_cmp(&row[a]).then(self.get_class_name(a).cmp(self.get_class_name(b)))
        });
        classes.truncate(self.top.map_or(usize::MAX, |top| top as usize));
        let probabilities = self.model.compute_probabilities(row);
        classes.into_iter().map(move |class| (self.get_class_name(class), probabilities[class]))
    }

    fn to_json(&self, node: u32, explanation: Option<&NodeExplanation>) -> Value {
        let classes =
            self.rank_classes(node).map(|(class, score)| json!({ "class": class, "score": score }));
        let name = self.graph.nodes.get_name(node);
        let mut object = json!({ "node": name, "classes": Value::from_iter(classes) });
        if let Some(explanation) = explanation {
            let contributions = explanation.contributions.iter().map(|contribution| {
                let clause = self.format_clause(contribution.clause_index);
                json!({ "clause": clause, "change": contribution.change })
            });
            object["explanation"] = json!({
                "class": self.get_class_name(explanation.class),
                "rival": explanation.runner_up_class.map(|class| self.get_class_name(class)),
                "base_lead": explanation.base_margin,
                "lead": explanation.enhanced_margin,
                "clauses": Value::from_iter(contributions),
            });
        }
        object
    }

    fn write_text(
        &self,
        out: &mut dyn Write,
        node: u32,
        explanation: Option<&NodeExplanation>,
    ) -> io::Result<()> {
        let name = self.graph.nodes.get_name(node);
        for (class, score) in self.rank_classes(node) {
            writeln!(out, "{name}\t{}\t{class}\t{score:.6}", rgr::graph::TYPE)?;
        }
        let Some(explanation) = explanation else { return Ok(()) };
        write!(out, "  {} ", self.get_class_name(explanation.class))?;
        match explanation.runner_up_class {
            Some(class) => write!(out, "over {}", self.get_class_name(class))?,
            None => write!(out, "for {name}")?,
        }
        let (before, after) = (explanation.base_margin, explanation.enhanced_margin);
        writeln!(out, ": {before:+.3} from the base network, {after:+.3} with the clauses")?;
        for &ClauseContribution { clause_index, change } in &explanation.contributions {
            writeln!(out, "  {change:+8.3}  {}", self.format_clause(clause_index))?;
        }
        Ok(())
    }

    fn print_edges(&self, output: &Output) -> Result<()> {
        let relations = self.graph.relations.iter().zip(&self.prediction.edges);
        let uncertain =
            relations.filter_map(|(relation, values)| Some((relation, values.as_ref()?)));
        ensure!(
            uncertain.clone().count() > 0,
            "no edge has a probability below 1 in a fourth column of edges.tsv"
        );
        let edges = uncertain.flat_map(|(relation, values)| {
            relation.edges.iter().zip(values).map(|(pair, &value)| {
                let [subject, object] = pair.map(|node| self.graph.nodes.get_name(node));
                (subject, &relation.name, object, Prediction::probability(value))
            })
        });
        output.print_result(
            || wrap_in_object("edges", edges.clone().map(|edge| json!(edge))),
            |out| edges.clone().try_for_each(|(s, r, o, p)| writeln!(out, "{s}\t{r}\t{o}\t{p:.6}")),
        )
    }
}
