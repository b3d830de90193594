//! `rgr verify`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use rgr::graph::as_triple;
use rgr::{Verification, VerificationOptions};
use serde_json::json;

use super::inputs::{ModelInputs, bind_model, note_inference_cost};
use crate::input::read_graph;
use crate::names::{NameArgs, NameMapper};

#[derive(clap::Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    inputs: ModelInputs,
    /// Check these rules instead of the model's own
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Compare the rules' closure with the model's fixpoint
    #[arg(long)]
    fixpoint: bool,
    /// Also check a rule for every new fact that the rules miss
    #[arg(long)]
    explanations: bool,
    /// Treat each file as a graph of its own
    #[arg(long)]
    each: bool,
    #[command(flatten)]
    names: NameArgs,
}

/// Returns whether there is no violation.
pub fn run_verify(
    VerifyArgs { inputs, rules, fixpoint, explanations, each, mut names }: VerifyArgs,
) -> Result<bool> {
    let model = inputs.load_model(rules.iter().chain(&names.labels))?;
    let mut rules = match rules {
        Some(file) => names.read_rules(&file)?,
        None => model.rules()?,
    };
    let datasets = inputs.graphs.chunks(if each { 1 } else { inputs.graphs.len() });
    let (mut reports, mut mapper) = (Vec::new(), None::<NameMapper>);
    for graphs in datasets {
        let graph = read_graph(graphs)?;
        rgr::rules::restore_iri_brackets(&mut rules, &graph);
        // The file of labels is read once, since it may be standard input.
        match &mut mapper {
            Some(mapper) => names.add_graph(mapper, &graph)?,
            None => mapper = Some(names.create_mapper(&graph)?),
        }
        let predictor = bind_model(&model, &graph)?;
        note_inference_cost(&predictor);
        reports.push(predictor.verify(&rules, VerificationOptions { fixpoint, explanations })?);
    }
    let names = mapper.unwrap_or_default();
    let total = Verification::sum_reports(&reports);
    let json = || {
        let mut json = convert_to_json(&names, &total);
        if each {
            let named = reports.iter().zip(&inputs.graphs).map(|(report, file)| {
                let mut json = convert_to_json(&names, report);
                json["name"] = json!(file.to_string_lossy());
                json
            });
            json["datasets"] = named.collect();
        }
        let violations = reports.iter().flat_map(|report| &report.examples);
        let facts =
            violations.flat_map(|violation| violation.facts.iter().chain([&violation.fact]));
        names.annotate_json(json, facts.flat_map(as_triple))
    };
    inputs.output.print_result(json, |out| {
        reports.iter().zip(&inputs.graphs).try_for_each(|(report, file)| {
            if each {
                write!(out, "{}: ", file.display())?;
            }
            write_verification(out, &names, report, model.options().delta)
        })
    })?;
    Ok(total.is_sound)
}

fn convert_to_json(names: &NameMapper, report: &Verification) -> serde_json::Value {
    let mut report = report.clone();
    for violation in &mut report.examples {
        for name in violation.facts.iter_mut().chain([&mut violation.fact]).flatten() {
            *name = names.format_for_json(name).into_owned();
        }
    }
    json!(report)
}

pub fn write_verification(
    out: &mut dyn Write,
    names: &NameMapper,
    report: &Verification,
    delta: f64,
) -> io::Result<()> {
    let Verification { rule_count, derived_count, inferred_count, violation_count, .. } = report;
    let new_count = report.new_derived_count;
    let facts =
        format!("{derived_count} facts ({new_count} new) that follow from the {rule_count} rules");
    match (report.is_sound, derived_count) {
        (true, 0) => writeln!(
            out,
            "Nothing to compare: R(K) is empty, because none of the {rule_count} rules matches this graph."
        ),
        (true, _) => writeln!(out, "Sound: the model derives all {facts}."),
        (false, _) => writeln!(out, "NOT SOUND: {violation_count} violations among the {facts}."),
    }?;
    if *inferred_count > 0 {
        let percentage = 100.0 * report.coverage;
        writeln!(
            out,
            "The rules cover {percentage:.1}% of the {inferred_count} new facts that the model infers."
        )?;
    }
    if let count @ 1.. = report.explained_count {
        writeln!(out, "For {count} others, the rule of the explanation was checked.")?;
    }
    let format_fact =
        |fact: &[String; 3]| as_triple(fact).map(|name| names.format_for_table(name)).join("\t");
    for violation in &report.examples {
        let rule = violation.rule.parse().map(|rule| names.describe_rule(&rule));
        let rule = rule.as_ref().unwrap_or(&violation.rule);
        writeln!(out, "\nviolation: {}\n  rule:    {rule}", format_fact(&violation.fact))?;
        for fact in &violation.facts {
            writeln!(out, "  matches: {}", format_fact(fact))?;
        }
        let detail = match violation.score {
            Some(score) if score < delta => format!("below δ = {delta}"),
            Some(_) => "but the rule's body does not make the fact part of M(K)".into(),
            None => "since the model or the graph lacks one of its names".into(),
        };
        let score = violation.score.map_or("none".into(), |score| (score as f32).to_string());
        writeln!(out, "  score:   {score}, {detail}")?;
    }
    match violation_count - report.examples.len() {
        0 => Ok(()),
        more => writeln!(out, "\nand {more} more"),
    }
}
