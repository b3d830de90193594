//! `rgr predict` and `rgr infer`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rayon::prelude::*;
use rgr::graph::as_triple;
use rgr::{Prediction, Predictor, Query};

use super::facts::FactPrinter;
use super::inputs::{ConflictArgs, ModelInputs, note_inference_cost, separate_unknown_names};
use crate::input::{create_table_reader, to_triple};
use crate::names::NameArgs;
use crate::output::{FormatArgs, parse_fraction, print_note};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("task").required(true)))]
pub struct PredictArgs {
    #[command(flatten)]
    inputs: ModelInputs,
    /// Score the facts of this file, in order
    #[arg(long, value_name = "FILE", group = "task")]
    facts: Option<PathBuf>,
    /// Complete a fact in which one name is `?`
    #[arg(long, num_args = 3, value_names = ["S", "P", "O"], allow_hyphen_values = true, action = clap::ArgAction::Set, group = "task")]
    query: Vec<String>,
    /// Complete each row of this file
    #[arg(long, value_name = "FILE", group = "task")]
    queries: Option<PathBuf>,
    /// The number of answers to each query
    #[arg(long, value_name = "N", default_value_t = 10, conflicts_with = "facts")]
    top: usize,
    #[command(flatten)]
    conflicts: ConflictArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    names: NameArgs,
}

#[derive(clap::Args)]
pub struct InferArgs {
    #[command(flatten)]
    inputs: ModelInputs,
    /// The minimum score [default: the model's δ]
    #[arg(long, value_name = "X", value_parser = parse_fraction)]
    threshold: Option<f64>,
    /// Print only the best N facts
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Add the derived facts to the graph and repeat, until the fixpoint
    #[arg(long)]
    fixpoint: bool,
    #[command(flatten)]
    conflicts: ConflictArgs,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    names: NameArgs,
}

pub fn run_predict(args: PredictArgs) -> Result<()> {
    let PredictArgs { inputs, facts, query, queries, top, conflicts, format, names } = args;
    let model = inputs.load_model(facts.iter().chain(&queries).chain(&names.labels))?;
    let (predictor, names) = inputs.bind_graphs(&conflicts.configure_model(model)?, &names)?;
    let graph = predictor.get_graph();
    let printer = FactPrinter { output: &inputs.output, format: &format, names: &names, graph };
    if let Some(file) = facts {
        return print_scores(&predictor, &file, &printer);
    }
    let answer_query = |row: &[String; 3]| predictor.predict(as_triple(row).try_into()?, top);
    let Some(file) = queries else {
        let query = names.resolve_triple(to_triple(&query), graph)?;
        return printer.print_predictions(&answer_query(&query)?);
    };
    let mut rows = Vec::new();
    create_table_reader().visit_triples(&file, |triple| {
        Query::try_from(triple)?;
        rows.push(names.resolve_triple(triple, graph)?);
        Ok(())
    })?;
    let answers =
        separate_unknown_names(&file, &rows, rows.par_iter().map(answer_query).collect())?;
    printer.print_predictions(&Vec::from_iter(answers.into_iter().flatten().flatten()))
}

/// Prints each fact of `file` with its scores.
fn print_scores(predictor: &Predictor, file: &Path, printer: &FactPrinter) -> Result<()> {
    // Each row is kept with its resolved names, and with its own where the two differ.
    let (mut rows, keeps_input) = (Vec::new(), !printer.names.is_requested() && !printer.is_rdf());
    create_table_reader().visit_triples(file, |triple| {
        let resolved = printer.names.resolve_triple(triple, printer.graph)?;
        let input = (keeps_input && resolved != triple).then(|| triple.map(String::from));
        rows.push((resolved, input));
        Ok(())
    })?;
    let triples = Vec::from_iter(rows.iter().map(|(resolved, _)| as_triple(resolved)));
    let predictions = predictor.predict_triples(&triples);
    let unscored = triples.iter().zip(&predictions).filter(|(_, prediction)| prediction.is_none());
    if let Some(cause) = unscored.clone().next().and_then(|(&it, _)| predictor.score(it).err()) {
        print_note(format_args!(
            "{} facts have an unknown name, and score 0. For the first, {cause}",
            unscored.count()
        ));
    }
    let predictions = rows.iter().zip(predictions).map(|((resolved, input), prediction)| {
        let (score, evidence_score) =
            prediction.map_or((0.0, 0.0), |it| (it.score, it.evidence_score));
        Prediction { triple: as_triple(input.as_ref().unwrap_or(resolved)), score, evidence_score }
    });
    printer.print_predictions(&Vec::from_iter(predictions))
}

pub fn run_infer(args: InferArgs) -> Result<()> {
    let InferArgs { inputs, threshold, top, fixpoint, conflicts, format, names } = args;
    let model = conflicts.configure_model(inputs.load_model(&names.labels)?)?;
    let (predictor, names) = inputs.bind_graphs(&model, &names)?;
    note_inference_cost(&predictor);
    let threshold = threshold.unwrap_or(model.options().delta);
    let inferred = if fixpoint {
        predictor.infer_to_fixpoint(threshold, top)
    } else {
        predictor.infer(threshold, top)
    }?;
    if inferred.is_empty() && top != Some(0) {
        print_note(format_args!(
            "no new fact scores {threshold} or more; --threshold 0 --top 20 shows the best"
        ));
    }
    let (output, graph) = (&inputs.output, predictor.get_graph());
    FactPrinter { output, format: &format, names: &names, graph }.print_predictions(&inferred)
}
