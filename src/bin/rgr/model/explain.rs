//! `rgr explain`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use rgr::graph::as_triple;
use rgr::rules::mining::RuleCounts;
use rgr::{DEFAULT_REASON_COUNT, Explanation, Predictor};
use serde_json::{Value, json};

use super::inputs::{ModelInputs, separate_unknown_names};
use super::reasons::{
    ExplanationWriter, add_logit_terms, convert_match_to_json, convert_triple_to_json, iter_names,
};
use crate::input::to_triple;
use crate::names::{NameArgs, NameMapper};
use crate::output::Output;

/// Under `--facts`, the maximum number of search steps for the counts of one sound rule.
const MAX_BATCH_STEP_COUNT: usize = 1_000_000;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("task").required(true)))]
pub struct ExplainArgs {
    #[command(flatten)]
    inputs: ModelInputs,
    /// The fact to explain
    #[arg(long, num_args = 3, value_names = ["S", "P", "O"], allow_hyphen_values = true, action = clap::ArgAction::Set, group = "task")]
    fact: Vec<String>,
    /// Explain each fact of this file, in order
    #[arg(long, value_name = "FILE", group = "task")]
    facts: Option<PathBuf>,
    /// The number of reasons to show
    #[arg(long, value_name = "N", default_value_t = DEFAULT_REASON_COUNT)]
    top: usize,
    /// Write the explanation as a graph in Graphviz's DOT language [default: if -o ends in .dot]
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    #[command(flatten)]
    names: NameArgs,
}

fn convert_to_json(
    names: &NameMapper,
    explanation: &Explanation,
    counts: Option<RuleCounts>,
) -> Value {
    let mut object = json!({
        "fact": convert_triple_to_json(names, explanation.triple),
        "score": explanation.score,
        "evidence_score": explanation.evidence_score,
        "standing": explanation.status,
    });
    add_logit_terms(&mut object, names, explanation);
    let certificate = convert_match_to_json(names, &explanation.rule, counts, &explanation.facts);
    for (key, value) in certificate.as_object().into_iter().flatten() {
        object[key] = value.clone();
    }
    object["guaranteed_score"] = json!(explanation.rule.weight);
    object
}

pub fn run_explain(
    ExplainArgs { inputs, fact, facts, top, dot, names }: ExplainArgs,
) -> Result<()> {
    let output = &inputs.output;
    let extension = output.file.as_ref().and_then(|file| file.extension());
    let is_dot = dot || !output.json && extension.is_some_and(|extension| extension == "dot");
    ensure!(
        !is_dot || facts.is_none(),
        "a DOT graph shows one explanation; use --fact, not --facts"
    );
    let model = inputs.load_model(facts.iter().chain(&names.labels))?;
    let (predictor, names) = inputs.bind_graphs(&model, &names)?;
    if let Some(file) = facts {
        return explain_file(&predictor, &names, &file, top, output);
    }
    let fact = names.resolve_triple(to_triple(&fact), predictor.get_graph())?;
    let explanation = predictor.explain_top(as_triple(&fact), top)?;
    if is_dot {
        let labels = names.collect_labels(iter_names(&explanation));
        let text = rgr::report::render_dot(&explanation, &labels);
        return output.write_text(|out| out.write_all(text.as_bytes()));
    }
    let (counts, delta) = (predictor.count_rule_matches(&explanation)?, model.options().delta);
    output.print_result(
        || {
            names.annotate_json(
                convert_to_json(&names, &explanation, counts),
                iter_names(&explanation),
            )
        },
        |out| {
            ExplanationWriter { out, names: &names }.write_explanation(&explanation, counts, delta)
        },
    )
}

/// Counts the matches of each distinct sound rule once.
fn count_sound_rules(
    predictor: &Predictor,
    explanations: &[&Explanation],
) -> Result<HashMap<String, Option<RuleCounts>>> {
    let distinct = HashMap::<_, _>::from_iter(
        explanations.iter().map(|it| (it.rule.without_weight().to_string(), it)),
    );
    let counts = distinct.into_par_iter().map(|(text, explanation)| {
        Ok((text, predictor.count_rule_matches_within(explanation, MAX_BATCH_STEP_COUNT)?))
    });
    counts.collect()
}

fn explain_file(
    predictor: &Predictor,
    names: &NameMapper,
    file: &Path,
    top: usize,
    output: &Output,
) -> Result<()> {
    let rows = names.read_triples(file, predictor.get_graph())?;
    let results = rows.par_iter().map(|row| predictor.explain_top(as_triple(row), top));
    let results = separate_unknown_names(file, &rows, results.collect())?;
    let explanations = Vec::from_iter(results.iter().flatten());
    let counts = count_sound_rules(predictor, &explanations)?;
    let get_counts =
        |explanation: &Explanation| counts[&explanation.rule.without_weight().to_string()];
    let json = || {
        let objects = rows.par_iter().zip(&results).map(|(row, result)| match result {
            Ok(explanation) => convert_to_json(names, explanation, get_counts(explanation)),
            Err(cause) => json!({
                "fact": convert_triple_to_json(names, as_triple(row)),
                "score": 0.0,
                "evidence_score": 0.0,
                "reasons": [],
                "conflicts": [],
                "error": cause.to_string(),
            }),
        });
        let object = HashMap::from([("explanations", objects.collect::<Vec<_>>())]);
        names.annotate_json(object, explanations.iter().flat_map(|it| iter_names(it)))
    };
    let delta = predictor.get_model().options().delta;
    output.print_result(json, |out| {
        for (index, (row, result)) in rows.iter().zip(&results).enumerate() {
            write!(out, "{}== ", if index > 0 { "\n" } else { "" })?;
            match result {
                Ok(it) => {
                    ExplanationWriter { out, names }.write_explanation(it, get_counts(it), delta)
                }
                Err(cause) => {
                    writeln!(out, "{} has no score: {cause}", names.format_fact(as_triple(row)))
                }
            }?;
        }
        Ok(())
    })
}
