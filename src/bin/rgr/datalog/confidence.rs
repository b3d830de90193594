//! `rgr confidence`.

use std::path::PathBuf;

use anyhow::Result;
use rgr::datalog::{Options, measure};
use serde_json::json;

use super::inputs::{annotate_error, read_inputs};
use crate::output::Output;

#[derive(clap::Args)]
pub struct ConfidenceArgs {
    /// A rule file, or the output of AMIE or AnyBURL
    rules: PathBuf,
    /// Files of triples
    #[arg(required = true, value_name = "GRAPH")]
    graphs: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run_confidence(ConfidenceArgs { rules, graphs, output }: ConfidenceArgs) -> Result<()> {
    let (file, graph) = read_inputs(&rules, &graphs, &output)?;
    let measures = measure(file.get_rules(), &graph, &Options::default())
        .map_err(|error| annotate_error(error, &file))?;
    // The file's facts are data, like the graph's.
    let rows = || file.get_rules().iter().zip(&measures).filter(|(rule, _)| !rule.body.is_empty());
    let json = || {
        let rules = rows().map(|(rule, measures)| {
            json!({
                "rule": rule.to_string(),
                "support": measures.support,
                "body_size": measures.body_size,
                "confidence": measures.get_standard_confidence(),
                "pca_confidence": measures.get_pca_confidence(),
                "head_coverage": measures.get_head_coverage(),
            })
        });
        json!({ "rules": rules.collect::<Vec<_>>() })
    };
    output.print_result(json, |out| {
        writeln!(out, "support\tbody_size\tconfidence\tpca_confidence\thead_coverage\trule")?;
        rows().try_for_each(|(rule, measures)| {
            write!(out, "{}\t{}", measures.support, measures.body_size)?;
            write!(out, "\t{:.6}", measures.get_standard_confidence())?;
            writeln!(
                out,
                "\t{:.6}\t{:.6}\t{rule}",
                measures.get_pca_confidence(),
                measures.get_head_coverage()
            )
        })
    })
}
