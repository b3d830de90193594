//! `rgr report`.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use rgr::report::{DEFAULT_AUDIT_LIMIT, DEFAULT_PREDICTION_COUNT, Report};

use super::inputs::{ModelInputs, note_inference_cost};
use crate::names::NameArgs;

#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    inputs: ModelInputs,
    /// Measure on these held-out facts [default: a hidden tenth of the graph, without constants]
    #[arg(long, value_name = "FILE")]
    rank: Vec<PathBuf>,
    /// More true facts to filter from the ranking
    #[arg(long, value_name = "FILE", requires = "rank")]
    filter: Vec<PathBuf>,
    /// Draw the curves from these facts, whose fourth column is 0 or 1 [default: the ranked facts]
    #[arg(long, value_name = "FILE")]
    labelled: Option<PathBuf>,
    /// The number of predictions to show; half as many held-back and suspect facts are shown
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PREDICTION_COUNT)]
    top: usize,
    /// Skip the suspect facts if the graph has more than N facts
    #[arg(long, value_name = "N", default_value_t = DEFAULT_AUDIT_LIMIT)]
    audit_limit: usize,
    #[command(flatten)]
    names: NameArgs,
}

pub fn run_report(
    ReportArgs { inputs, rank, filter, labelled, top, audit_limit, names }: ReportArgs,
    seed: u64,
) -> Result<()> {
    ensure!(
        !inputs.output.json,
        "a report is HTML; for JSON, use `rgr rules`, `verify`, `infer` or `evaluate`"
    );
    let model =
        inputs.load_model(rank.iter().chain(&filter).chain(&labelled).chain(&names.labels))?;
    let (predictor, names) = inputs.bind_graphs(&model, &names)?;
    let graph = predictor.get_graph();
    let held_out = names.read_fact_set(&rank, graph)?;
    let filter = names.read_fact_set(&filter, graph)?;
    if let Some(file) = rank.first().filter(|_| held_out.get_facts().is_empty()) {
        bail!("{}: --rank needs at least one fact, but the file has none", file.display());
    }
    let labelled = labelled
        .map(|file| names.read_labelled(&file, None, graph))
        .transpose()?
        .unwrap_or_default();
    let get_file_name =
        |file: &PathBuf| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let graph_names: Vec<_> = inputs.graphs.iter().map(get_file_name).collect();
    let title = format!("{} on {}", get_file_name(&inputs.model), graph_names.join(", "));
    let vocabulary = graph.get_vocabulary();
    let predicates = vocabulary.relations.iter().chain(vocabulary.classes.iter());
    let report = Report {
        title: &title,
        labels: &names.collect_labels(graph.get_entities().iter().chain(predicates)),
        held_out: &Vec::from_iter(held_out.iter_triples()),
        filter: &Vec::from_iter(filter.iter_triples()),
        labelled: &labelled.get_facts(),
        prediction_count: top,
        audit_limit,
        seed,
    };
    note_inference_cost(&predictor);
    let page = report.render_html(&predictor)?;
    inputs.output.write_text(|out| out.write_all(page.as_bytes()))
}
