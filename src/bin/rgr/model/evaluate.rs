//! `rgr evaluate`.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use rgr::{ClassificationReport, RankMetrics, RankingComparison, RelationThresholds, Thresholds};
use serde::Serialize;

use super::inputs::{ConflictArgs, ModelInputs};
use super::table::write_table;
use crate::names::{NameArgs, NameMapper};
use crate::output::{parse_fraction, print_note};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("task").required(true).multiple(true)))]
pub struct EvaluateArgs {
    #[command(flatten)]
    inputs: ModelInputs,
    /// Classify these facts, whose fourth column is 0 or 1. Metrics are the mean over the files
    #[arg(long, value_name = "FILE", group = "task")]
    labelled: Vec<PathBuf>,
    /// The minimum score that counts as true [default: the one chosen in training]
    #[arg(long, value_name = "X", value_parser = parse_fraction, requires = "labelled")]
    threshold: Option<f64>,
    /// Choose the thresholds on these labelled facts, one for each relation with enough of them
    #[arg(long, value_name = "FILE", requires = "labelled", conflicts_with = "threshold")]
    valid: Option<PathBuf>,
    /// Rank these facts against all other entities, in both directions
    #[arg(long, value_name = "FILE", group = "task")]
    rank: Vec<PathBuf>,
    /// More true facts to filter from the ranking
    #[arg(long, value_name = "FILE", requires = "rank")]
    filter: Vec<PathBuf>,
    #[command(flatten)]
    conflicts: ConflictArgs,
    #[command(flatten)]
    names: NameArgs,
}

/// The metrics of one relation, or of all.
#[derive(Default, Serialize)]
struct Metrics<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    relation: Option<std::borrow::Cow<'a, str>>,
    #[serde(flatten)]
    classification: Option<&'a ClassificationReport>,
    #[serde(skip_serializing_if = "Option::is_none")]
    threshold: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    type_threshold: Option<f64>,
    #[serde(flatten)]
    ranking: Option<RankingComparison>,
}

#[derive(Serialize)]
struct JsonResult<'a> {
    #[serde(flatten)]
    total: &'a Metrics<'a>,
    relations: Vec<&'a Metrics<'a>>,
}

pub fn run_evaluate(args: EvaluateArgs) -> Result<()> {
    let EvaluateArgs { inputs, labelled, threshold, valid, rank, filter, conflicts, names } = args;
    let files = labelled.iter().chain(&valid).chain(&rank).chain(&filter).chain(&names.labels);
    let model = conflicts.configure_model(inputs.load_model(files)?)?;
    let (predictor, names) = inputs.bind_graphs(&model, &names)?;
    let graph = predictor.get_graph();
    let thresholds = match valid {
        Some(file) => {
            predictor.choose_thresholds(&names.read_labelled(&file, None, graph)?.get_facts())?
        }
        None => threshold.map_or(predictor.get_thresholds(), Thresholds::from_value).into(),
    };
    let samples = labelled.iter().map(|file| {
        let facts = names.read_labelled(file, None, graph)?;
        predictor
            .classify(&facts.get_facts(), thresholds.clone())
            .with_context(|| file.display().to_string())
    });
    let samples = samples.collect::<Result<Vec<_>>>()?;
    let classification =
        (!samples.is_empty()).then(|| ClassificationReport::compute_mean(&samples));
    let ranking = (!rank.is_empty()).then(|| {
        let (test, filter) =
            (names.read_fact_set(&rank, graph)?, names.read_fact_set(&filter, graph)?);
        let [test, filter] = [&test, &filter].map(|facts| Vec::from_iter(facts.iter_triples()));
        anyhow::Ok(predictor.rank_by_relation(&test, &filter)?)
    });
    let ranking = ranking.transpose()?;
    if let Some(count @ 1..) = classification.as_ref().map(|metrics| metrics.unscored_count) {
        print_note(format_args!("{count} labelled facts have an unknown name, and score 0"));
    }
    if let Some(count @ 1..) = ranking.as_ref().map(|it| it.total.model.unranked_count) {
        print_note(format_args!("{count} facts to rank have an unknown name, and count as misses"));
    }

    let total = Metrics {
        relation: None,
        classification: classification.as_ref(),
        threshold: classification.is_some().then_some(thresholds.relations),
        type_threshold: classification.is_some().then_some(thresholds.types),
        ranking: ranking.as_ref().map(|ranking| ranking.total),
    };
    let mut relations = BTreeMap::<&str, Metrics>::new();
    for (name, report) in classification.iter().flat_map(|report| &report.relations) {
        let metrics = relations.entry(name).or_default();
        metrics.classification = Some(report);
        metrics.threshold = Some(thresholds.get_threshold(name));
    }
    for (name, &comparison) in ranking.iter().flat_map(|ranking| &ranking.relations) {
        relations.entry(name).or_default().ranking = Some(comparison);
    }
    for (name, metrics) in &mut relations {
        metrics.relation = Some(names.format_for_json(name));
    }
    let result = JsonResult { total: &total, relations: relations.values().collect() };
    inputs.output.print_result(
        || names.annotate_json(result, relations.keys().copied()),
        |out| {
            write_totals(out, &total, &thresholds)?;
            write_relations(out, &names, &relations)
        },
    )
}

fn format_row(first_cells: &[&str], ratios: &[f64]) -> Vec<String> {
    let ratios = ratios.iter().map(|ratio| format!("{ratio:.4}"));
    first_cells.iter().map(|cell| cell.to_string()).chain(ratios).collect()
}

fn write_totals(
    out: &mut dyn Write,
    total: &Metrics,
    thresholds: &RelationThresholds,
) -> io::Result<()> {
    if let Some(ClassificationReport { precision, recall, accuracy, f1, auc_pr, .. }) =
        total.classification
    {
        writeln!(out, "precision  recall  accuracy      f1  auc_pr")?;
        writeln!(out, "{precision:9.4}  {recall:6.4}  {accuracy:8.4}  {f1:6.4}  {auc_pr:6.4}")?;
        let (relations, types) = (thresholds.relations as f32, thresholds.types as f32);
        write!(out, "at a threshold of {relations} for relations and {types} for types")?;
        match thresholds.by_relation.len() {
            0 => writeln!(out),
            count => writeln!(out, "; {count} relations have their own"),
        }?;
    }
    let Some(RankingComparison { model, baseline, .. }) = total.ranking else { return Ok(()) };
    let mut rows = vec![format_row(&["ties", "mrr", "hits1", "hits3", "hits10"], &[])];
    for (name, RankMetrics { mrr, hits1, hits3, hits10 }) in [
        ("average", model.average),
        ("optimistic", model.optimistic),
        ("pessimistic", model.pessimistic),
        ("frequency baseline", baseline.average),
    ] {
        rows.push(format_row(&[name], &[mrr, hits1, hits3, hits10]));
    }
    write_table(out, &rows)
}

/// Writes a table for classification and one for ranking, the largest relations first.
fn write_relations(
    out: &mut dyn Write,
    names: &NameMapper,
    relations: &BTreeMap<&str, Metrics>,
) -> io::Result<()> {
    let (mut classified, mut ranked) = (Vec::new(), Vec::new());
    for (name, metrics) in relations {
        let name = names.format_for_text(name);
        let create_row = |fact_count: usize, ratios: &[f64]| {
            (fact_count, format_row(&[&name, &fact_count.to_string()], ratios))
        };
        if let Some((it, threshold)) = metrics.classification.zip(metrics.threshold) {
            let ratios = [it.precision, it.recall, it.accuracy, it.f1, it.auc_pr];
            let (fact_count, mut row) = create_row(it.fact_count, &ratios);
            row.push(format!("{threshold:.1e}"));
            classified.push((fact_count, row));
        }
        if let Some(RankingComparison { fact_count, model, baseline }) = metrics.ranking {
            let (RankMetrics { mrr, hits1, hits3, hits10 }, baseline) =
                (model.average, baseline.average);
            ranked.push(create_row(
                fact_count,
                &[mrr, hits1, hits3, hits10, baseline.mrr, baseline.hits10],
            ));
        }
    }
    for (titles, mut rows) in [
        (["precision", "recall", "accuracy", "f1", "auc_pr", "threshold"], classified),
        (["mrr", "hits1", "hits3", "hits10", "baseline_mrr", "baseline_hits10"], ranked),
    ] {
        if !rows.is_empty() {
            rows.sort_by_key(|&(fact_count, _)| std::cmp::Reverse(fact_count));
            let header = format_row(&[&["relation", "facts"], &titles[..]].concat(), &[]);
            let rows = std::iter::once(header).chain(rows.into_iter().map(|(_, row)| row));
            writeln!(out)?;
            write_table(out, &Vec::from_iter(rows))?;
        }
    }
    Ok(())
}
