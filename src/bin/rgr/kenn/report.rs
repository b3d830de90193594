//! The output of `rgr kenn train`.

use std::io::{self, Write};

use rgr::kenn::{ExperimentReport, FittedModel, MeanEstimate, SplitSizes};
use serde_json::{Value, json};

type Metric = fn(&FittedModel) -> Option<f64>;

/// The JSON key and the heading of each metric.
const METRICS: [(&str, &str, Metric); 4] = [
    ("accuracy", "test accuracy", |fitted| Some(fitted.test_metrics?.accuracy)),
    ("f1", "test F1", |fitted| fitted.test_metrics?.f1),
    ("roc_auc", "test ROC-AUC", |fitted| fitted.test_metrics?.roc_auc),
    ("valid_accuracy", "validation accuracy", |fitted| Some(fitted.validation_metrics?.accuracy)),
];

pub struct TrainingSummary<'a> {
    pub report: &'a ExperimentReport,
    pub backend: &'a rgr::Backend,
    pub seconds: f64,
}

fn format_percent(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{:.1}", 100.0 * ratio))
}

fn format_estimate(estimate: Option<MeanEstimate>) -> String {
    let mean = format_percent(estimate.map(|estimate| estimate.mean));
    match estimate.and_then(|estimate| estimate.margin) {
        None => mean,
        margin => format!("{mean} ± {}", format_percent(margin)),
    }
}

impl TrainingSummary<'_> {
    /// Estimates `metric` for the base network, for the enhanced network, and their paired difference.
    fn compare_networks(&self, metric: Metric) -> [Option<MeanEstimate>; 3] {
        [
            self.report.estimate_mean(|run| metric(&run.base)),
            self.report.estimate_mean(|run| metric(&run.enhanced)),
            self.report.estimate_mean(|run| Some(metric(&run.enhanced)? - metric(&run.base)?)),
        ]
    }

    fn compute_mean(&self, metric: fn(&FittedModel) -> f64) -> f64 {
        self.report
            .estimate_mean(|run| Some(metric(&run.enhanced)))
            .map_or(0.0, |estimate| estimate.mean)
    }

    pub fn to_json(&self) -> Value {
        let runs = self.report.get_runs();
        let mut object = json!({});
        for (key, _, metric) in METRICS {
            let keys = [format!("base_{key}"), key.into(), format!("{key}_gain")];
            let estimates = self.compare_networks(metric);
            if key == "accuracy" || estimates[1].is_some() {
                for (key, estimate) in keys.into_iter().zip(estimates) {
                    object[&key] = json!(estimate.map(|estimate| estimate.mean));
                    object[key + "_margin"] = json!(estimate.and_then(|estimate| estimate.margin));
                }
            }
        }
        let clauses = self.report.summarise_clauses().into_iter().map(|report| {
            json!({
                "clause": report.clause.to_string(),
                "runs": report.run_count,
                "weight": report.weights.iter().sum::<f32>() / report.weights.len() as f32,
                "weights": report.weights,
                "groundings": report.enhanced_satisfaction.grounding_count / report.run_count as u64,
                "base_satisfaction": report.base_satisfaction.get_ratio(),
                "satisfaction": report.enhanced_satisfaction.get_ratio(),
            })
        });
        object["runs"] = runs.len().into();
        object["nodes"] = json!(runs[0].split_sizes);
        object["sampled"] = runs[0].is_sampled.into();
        object["epochs"] = self.compute_mean(|fitted| fitted.epoch_count as f64).into();
        object["epoch_seconds"] = self.compute_mean(|fitted| fitted.epoch_seconds).into();
        object["seconds"] = self.seconds.into();
        object["device"] = crate::device::get_device_name(self.backend).into();
        object["clauses"] = clauses.collect();
        object
    }

    pub fn write_text(&self, out: &mut dyn Write) -> io::Result<()> {
        let runs = self.report.get_runs();
        let SplitSizes { train, valid, test } = runs[0].split_sizes;
        let batches = if runs[0].is_sampled { "sampled batches" } else { "full batch" };
        let epochs = self.compute_mean(|fitted| fitted.epoch_count as f64);
        writeln!(out, "nodes: {train} train, {valid} validate, {test} test")?;
        write!(out, "runs: {}, of {epochs:.0} epochs, {batches}, ", runs.len())?;
        writeln!(out, "{:.1} s on {}\n", self.seconds, self.backend)?;
        writeln!(out, "{:20}{:>13}{:>13}{:>13}", "%", "base", "enhanced", "gain")?;
        for (_, heading, metric) in METRICS {
            let estimates = self.compare_networks(metric);
            if estimates[1].is_some() {
                let [base, enhanced, gain] = estimates.map(format_estimate);
                writeln!(out, "{heading:20}{base:>13}{enhanced:>13}{gain:>13}")?;
            }
        }
        let clauses = self.report.summarise_clauses();
        let width = (6 * runs[0].enhanced.model.get_clause_weights().nrows()).max(18);
        if !clauses.is_empty() {
            writeln!(out, "\n{:width$}{:>14}  runs  clause", "weight by layer", "% satisfied")?;
        }
        for report in clauses {
            let (clause, runs) = (report.clause, report.run_count);
            let weights: String =
                report.weights.iter().map(|weight| format!("{weight:<5.2} ")).collect();
            let before = format_percent(report.base_satisfaction.get_ratio());
            let after = format_percent(report.enhanced_satisfaction.get_ratio());
            writeln!(out, "{weights:width$}{before:>5} -> {after:>5}{runs:>6}  {clause}")?;
        }
        Ok(())
    }
}
