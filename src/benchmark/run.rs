//! Trains, evaluates and verifies a model on one benchmark.

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use rgr_bridge::{
    ClassificationReport, Options, Prediction, Predictor, RankingReport, Training,
    VerificationOptions,
};
use rgr_formats::{LabelledTriples, ReadError, Reader, read_graph};
use rgr_graph::Graph;
use rgr_tensor::{Device, Epoch};
use serde::Serialize;

use super::error::BenchmarkError;
use super::layout::Layout;

/// How the new facts of M(K) compare with the held-out ones.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct InferenceMetrics {
    /// The number of new facts.
    pub inferred: usize,
    /// The fraction of them that were held out.
    pub inferred_precision: f64,
    /// The fraction of the held-out facts that is among them.
    pub inferred_recall: f64,
}

/// The metrics of one benchmark.
#[derive(Clone, Debug, Serialize)]
pub struct BenchmarkResult {
    /// The directory's name.
    pub name: String,
    /// The mean over the labelled test samples, if there are any.
    #[serde(flatten)]
    pub classification: Option<ClassificationReport>,
    /// The threshold for relation facts that `classification` uses.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
    /// The ranks of the test facts, if the benchmark ranks.
    #[serde(flatten)]
    pub ranking: Option<RankingReport>,
    /// M(K) on the test graph, if the benchmark ranks.
    #[serde(flatten)]
    pub inferred: Option<InferenceMetrics>,
    /// The size of R_M.
    #[serde(rename = "rules")]
    pub rule_count: usize,
    /// Whether Proposition 1 holds on the training and the test graph.
    pub sound: bool,
    /// The time for mining and training.
    pub training_seconds: f64,
    /// The total time.
    pub seconds: f64,
}

fn read_labelled(path: &Path, default: Option<bool>) -> Result<LabelledTriples, ReadError> {
    Reader::default().read_labelled(path, default)
}

/// Reads the true facts of `positives` and the false facts of `negatives`.
fn read_labelled_pair(positives: &Path, negatives: &Path) -> Result<LabelledTriples, ReadError> {
    let mut labelled = read_labelled(positives, Some(true))?;
    labelled.0.extend(read_labelled(negatives, Some(false))?.0);
    Ok(labelled)
}

fn compute_inference_metrics(inferred: &[Prediction], held_out: &Graph) -> InferenceMetrics {
    let hit_count = inferred.iter().filter(|fact| held_out.contains(fact.triple)).count() as f64;
    InferenceMetrics {
        inferred: inferred.len(),
        inferred_precision: hit_count / inferred.len().max(1) as f64,
        inferred_recall: hit_count / held_out.get_facts().len().max(1) as f64,
    }
}

impl Layout {
    /// Trains on the benchmark, evaluates on its test facts, and verifies.
    pub fn run_benchmark(
        &self,
        options: Options,
        backend: &Device,
        observer: impl FnMut(&Epoch) -> ControlFlow<()>,
    ) -> Result<BenchmarkResult, BenchmarkError> {
        let start = Instant::now();
        let graph = read_graph([&self.train])?;
        let valid = match &self.valid {
            Some(file) => read_labelled(file, Some(true))?,
            None => LabelledTriples::default(),
        };
        // The typed benchmarks' validation negatives are not distributed like their test negatives.
        let valid: Vec<_> = valid.get_facts().into_iter().filter(|&(_, label)| label).collect();
        let training = Training::new(&graph, options).with_validation(valid.iter().copied());
        let model = training.backend(backend).run_with_observer(observer)?.model;
        let training_seconds = start.elapsed().as_secs_f64();

        let training_predictor = model.on(&graph)?;
        let test_predictor = match &self.test_graph {
            Some(file) => Some(model.on(&read_graph([file])?)?),
            None => None,
        };
        let predictor = test_predictor.as_ref().unwrap_or(&training_predictor);
        let (classification, threshold) = self.classify_test_facts(predictor)?.unzip();

        let (mut ranking, mut inferred, mut sound) = (None, None, true);
        let rules = model.rules()?;
        for predictor in [&training_predictor].into_iter().chain(&test_predictor) {
            sound &= predictor.verify(&rules, VerificationOptions::default())?.is_sound;
        }
        if !self.ranked.is_empty() {
            let test = read_graph(&self.ranked)?;
            let filter = valid.iter().filter(|_| test_predictor.is_none()).map(|&(fact, _)| fact);
            let filter = Vec::from_iter(filter);
            ranking = Some(predictor.rank(&Vec::from_iter(test.iter_triples()), &filter)?);
            let predictions = predictor.infer(options.delta, None)?;
            let held_out = test.iter_triples().chain(filter).collect();
            inferred = Some(compute_inference_metrics(&predictions, &held_out));
        }
        Ok(BenchmarkResult {
            name: self.name.clone(),
            classification,
            threshold,
            ranking,
            inferred,
            rule_count: rules.len(),
            sound,
            training_seconds,
            seconds: start.elapsed().as_secs_f64(),
        })
    }

    /// Returns the mean metrics over the labelled samples, if any, and the relation threshold.
    fn classify_test_facts(
        &self,
        predictor: &Predictor,
    ) -> Result<Option<(ClassificationReport, f64)>, BenchmarkError> {
        let mut thresholds = rgr_bridge::RelationThresholds::from(predictor.get_thresholds());
        let samples = self.labelled.iter().map(|file| read_labelled(file, None));
        let mut samples = samples.collect::<Result<Vec<_>, _>>()?;
        if let (Some(valid_negatives), Some(test_negatives), Some(valid), [test]) =
            (&self.valid_negatives, &self.test_negatives, &self.valid, &self.ranked[..])
        {
            let valid = read_labelled_pair(valid, valid_negatives)?;
            thresholds = predictor.choose_thresholds(&valid.get_facts())?;
            samples.push(read_labelled_pair(test, test_negatives)?);
        }
        let metrics = samples
            .iter()
            .map(|sample| predictor.classify(&sample.get_facts(), thresholds.clone()));
        let metrics = metrics.collect::<Result<Vec<_>, _>>()?;
        Ok((!metrics.is_empty())
            .then(|| (ClassificationReport::compute_mean(&metrics), thresholds.relations)))
    }
}
