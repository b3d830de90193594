//! `rgr audit`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use rgr::graph::Format;
use rgr::{Explanation, SuspectFact};
use serde::Serialize;
use serde_json::{Value, json};

use super::facts::{FactList, FactPrinter, JsonFact};
use super::inputs::{ModelInputs, note_inference_cost};
use super::reasons::{ExplanationWriter, add_logit_terms, format_score, iter_names};
use crate::names::{NameArgs, NameMapper};
use crate::output::FormatArgs;

#[derive(clap::Args)]
pub struct AuditArgs {
    #[command(flatten)]
    inputs: ModelInputs,
    /// The number of facts to print
    #[arg(long, value_name = "N", default_value_t = 20)]
    top: usize,
    /// Show each fact's reasons and conflicts, and the fact that fits better
    #[arg(long, conflicts_with = "format")]
    explain: bool,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    names: NameArgs,
}

#[derive(Serialize)]
struct JsonSuspect<'a> {
    /// Its `score` is the suspicion, as in the fourth column of a table.
    #[serde(flatten)]
    fact: JsonFact<'a>,
    held_out_score: f32,
    alternative: Option<JsonFact<'a>>,
    #[serde(flatten)]
    logit_terms: Value,
}

fn write_suspect(
    out: &mut dyn Write,
    names: &NameMapper,
    suspect: &SuspectFact,
    explanation: &Explanation,
) -> io::Result<()> {
    let [suspicion, score] = [suspect.suspicion, suspect.score].map(format_score);
    writeln!(out, "== {} has a suspicion of {suspicion}.", names.format_fact(suspect.triple))?;
    writeln!(out, "If it were absent, it would score {score}.")?;
    match suspect.alternative {
        // The alternative is scored with the suspect fact in the graph.
        Some(it) if it.score <= suspect.score => {
            let fact = names.format_fact(it.triple);
            writeln!(out, "What fits better: {fact}, which this fact conflicts with.")
        }
        Some(it) => {
            let (fact, score) = (names.format_fact(it.triple), format_score(it.score));
            writeln!(out, "What fits better: {fact}, which scores {score}.")
        }
        None => writeln!(out, "No new fact with another subject or object fits better."),
    }?;
    ExplanationWriter { out, names }.write_logit_terms(explanation)
}

pub fn run_audit(AuditArgs { inputs, top, explain, format, names }: AuditArgs) -> Result<()> {
    let output = &inputs.output;
    ensure!(
        !explain || output.json || format.create_writer(output).format == Format::Tsv,
        "--explain writes text or, with --json, JSON; the extension of -o names another format"
    );
    let model = inputs.load_model(&names.labels)?;
    let (predictor, names) = inputs.bind_graphs(&model, &names)?;
    note_inference_cost(&predictor);
    let suspects = predictor.audit(top)?;
    let explained = if explain { &suspects[..] } else { &[] };
    let explanations = explained.par_iter().map(|suspect| predictor.explain(suspect.triple));
    let explanations = explanations.collect::<Result<Vec<_>, _>>()?;
    if explain && !output.json {
        return output.write_text(|out| {
            for (index, (suspect, explanation)) in suspects.iter().zip(&explanations).enumerate() {
                write!(out, "{}", if index > 0 { "\n" } else { "" })?;
                write_suspect(out, &names, suspect, explanation)?;
            }
            Ok(())
        });
    }
    let json = || {
        let facts = suspects.iter().enumerate().map(|(index, suspect)| {
            let mut logit_terms = json!({});
            if let Some(explanation) = explanations.get(index) {
                add_logit_terms(&mut logit_terms, &names, explanation);
            }
            JsonSuspect {
                fact: JsonFact::new(&names, suspect.triple, suspect.suspicion),
                held_out_score: suspect.score as f32,
                alternative: suspect.alternative.map(|it| JsonFact::from_prediction(&names, &it)),
                logit_terms,
            }
        });
        let alternatives = suspects.iter().filter_map(|it| Some(it.alternative?.triple));
        let triples = suspects.iter().map(|suspect| suspect.triple).chain(alternatives);
        let used_names = triples.flatten().chain(explanations.iter().flat_map(iter_names));
        names.annotate_json(FactList { facts: facts.collect() }, used_names)
    };
    let printer =
        FactPrinter { output, format: &format, names: &names, graph: predictor.get_graph() };
    printer.print_rows(&suspects, |suspect| (suspect.triple, suspect.suspicion), json)
}
