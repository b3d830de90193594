//! `rgr demo`.

use std::path::PathBuf;

use anyhow::Result;
use rgr::graph::TYPE;
use rgr::{Graph, Options, Training, VerificationOptions};

use super::inputs::note_inference_cost;
use super::options::update_progress;
use super::reasons::ExplanationWriter;
use super::verify::write_verification;
use crate::input::read_graph;
use crate::names::NameArgs;
use crate::output::{Output, create_progress_bar};

const EXAMPLE: &str = include_str!("../../../../examples/europe.tsv");
/// The number of rules and of predictions to show.
const MAX_ROWS: usize = 6;

#[derive(clap::Args)]
pub struct DemoArgs {
    /// Files of triples [default: a small graph of European geography with some facts missing]
    #[arg(value_name = "GRAPH")]
    graphs: Vec<PathBuf>,
    #[command(flatten)]
    names: NameArgs,
}

fn parse_example() -> Graph {
    let rows = EXAMPLE.lines().map(|line| Vec::from_iter(line.split('\t')));
    rows.filter_map(|row| <[&str; 3]>::try_from(row).ok()).collect()
}

/// Returns whether the model is sound.
pub fn run_demo(DemoArgs { graphs, names }: DemoArgs, seed: u64) -> Result<bool> {
    let graph = if graphs.is_empty() { parse_example() } else { read_graph(&graphs)? };
    let names = names.create_mapper(&graph)?;
    let options = Options { seed, ..Options::default() };
    let bar = create_progress_bar(0).with_message("training");
    let model = Training::new(&graph, options)
        .run_with_observer(|epoch| update_progress(&bar, epoch))?
        .model;
    bar.finish_and_clear();
    let (predictor, rules) = (model.on(&graph)?, model.rules()?);
    note_inference_cost(&predictor);
    let verification = predictor.verify(&rules, VerificationOptions::default())?;
    // Only the best rule of each predicate is shown.
    let mut shown = rules.clone();
    let mut heads = std::collections::HashSet::new();
    shown.retain(|rule| heads.insert(rule.head.predicate.clone()));
    shown.truncate(MAX_ROWS);
    let measures = model.measure_rule_quality(&shown, predictor.get_graph())?.measures;
    let threshold = if verification.predicted_count > 0 { options.delta } else { 0.0 };
    let best = predictor.infer(threshold, Some(MAX_ROWS))?;
    // A relation fact has a more instructive explanation than a type fact.
    let explained = best.iter().find(|fact| !matches!(fact.triple, [_, TYPE, _])).or(best.first());
    let explanation = explained.map(|fact| predictor.explain(fact.triple)).transpose()?;
    let counts = explanation
        .as_ref()
        .map_or(Ok(None), |explanation| predictor.count_rule_matches(explanation))?;

    Output::default().write_text(|out| {
        let (fact_count, epoch_count) =
            (predictor.get_graph().get_facts().len(), model.get_history().epochs.len());
        writeln!(out, "== train\nLearned from {fact_count} facts in {epoch_count} epochs.")?;
        writeln!(out, "\n== verify")?;
        write_verification(out, &names, &verification, options.delta)?;
        writeln!(out, "\n== rules")?;
        names.write_prefix_declarations(out)?;
        for (rule, measures) in shown.iter().zip(&measures) {
            names.write_rule(out, rule.clone(), Some(measures.to_counts()))?;
        }
        writeln!(out, "\n== infer")?;
        best.iter().try_for_each(|fact| {
            writeln!(out, "{:.3}  {}", fact.score, names.format_fact(fact.triple))
        })?;
        writeln!(out, "\n== explain")?;
        explanation.as_ref().map_or(Ok(()), |explanation| {
            ExplanationWriter { out, names: &names }.write_explanation(
                explanation,
                counts,
                options.delta,
            )
        })
    })?;
    Ok(verification.is_sound)
}
