//! `rgr benchmark`.

use std::path::PathBuf;

use anyhow::Result;
use rgr::benchmark::{BenchmarkResult, Layout};
use serde_json::json;

use super::options::{TrainingArgs, update_progress};
use super::table::write_table;
use crate::device;
use crate::output::{Output, create_progress_bar};

#[derive(clap::Args)]
pub struct BenchmarkArgs {
    /// Directories in the layout of a typed, inductive or transductive benchmark
    #[arg(required = true, value_name = "DIR")]
    directories: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    training: TrainingArgs,
}

/// Returns whether every model was sound.
pub fn run_benchmark(
    BenchmarkArgs { directories, output, training }: BenchmarkArgs,
    seed: u64,
) -> Result<bool> {
    let options = training.build_options(seed)?;
    let backend = training.device.open_backend()?;
    let mut layouts: Vec<Layout> = Vec::new();
    for directory in &directories {
        let layout = Layout::from_directory(directory)?;
        layouts.extend(Some(layout).filter(|layout| !layouts.contains(layout)));
    }
    output.check_destination(layouts.iter().flat_map(Layout::iter_files))?;
    let results = layouts.iter().map(|layout| {
        let bar = create_progress_bar(0).with_message(layout.name.clone());
        let result = layout.run_benchmark(options, &backend, |epoch| update_progress(&bar, epoch));
        bar.finish_and_clear();
        result
    });
    let results = results.collect::<Result<Vec<_>, _>>()?;
    output.print_result(
        || json!({ "results": results, "device": device::get_device_name(&backend) }),
        |out| write_table(out, &format_rows(&results)),
    )?;
    Ok(results.iter().all(|result| result.sound))
}

type Column = (&'static str, fn(&BenchmarkResult) -> Option<String>);

fn format_ratio(value: f64) -> Option<String> {
    Some(format!("{value:.4}"))
}

const COLUMNS: [Column; 16] = [
    ("name", |result| Some(result.name.clone())),
    ("precision", |result| format_ratio(result.classification.as_ref()?.precision)),
    ("recall", |result| format_ratio(result.classification.as_ref()?.recall)),
    ("accuracy", |result| format_ratio(result.classification.as_ref()?.accuracy)),
    ("f1", |result| format_ratio(result.classification.as_ref()?.f1)),
    ("auc_pr", |result| format_ratio(result.classification.as_ref()?.auc_pr)),
    ("threshold", |result| Some(format!("{:.1e}", result.threshold?))),
    ("mrr", |result| format_ratio(result.ranking?.average.mrr)),
    ("hits1", |result| format_ratio(result.ranking?.average.hits1)),
    ("hits10", |result| format_ratio(result.ranking?.average.hits10)),
    ("inferred", |result| Some(result.inferred?.inferred.to_string())),
    ("held_out", |result| format_ratio(result.inferred?.inferred_precision)),
    ("covered", |result| format_ratio(result.inferred?.inferred_recall)),
    ("rules", |result| Some(result.rule_count.to_string())),
    ("sound", |result| Some(if result.sound { "yes" } else { "NO" }.into())),
    ("seconds", |result| Some(format!("{:.1}", result.seconds))),
];

/// The header and a row for each result, in the columns that some result has.
fn format_rows(results: &[BenchmarkResult]) -> Vec<Vec<String>> {
    let is_used = |(_, format_cell): &&Column| results.iter().any(|it| format_cell(it).is_some());
    let columns = Vec::from_iter(COLUMNS.iter().filter(is_used));
    let format_row = |result| {
        columns.iter().map(|(_, format_cell)| format_cell(result).unwrap_or("-".into())).collect()
    };
    let header = columns.iter().map(|(title, _)| title.to_string()).collect();
    std::iter::once(header).chain(results.iter().map(format_row)).collect()
}
