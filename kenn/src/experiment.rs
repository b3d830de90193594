//! Repeated training with and without knowledge, and its report.

use rayon::prelude::*;
use rgr_graph::Names;
use rgr_graph::nodes::NodeGraph;
use rgr_tensor::Device;

use crate::error::{Result, check_positive};
use crate::knowledge::{Clause, Knowledge, build_default_knowledge, build_same_class_knowledge};
use crate::metrics::MeanEstimate;
use crate::model::Model;
use crate::options::{Batching, KennOptions};
use crate::satisfaction::Satisfaction;
use crate::split::SplitStrategy;
use crate::train::{FittedModel, TrainedModels};
use crate::trainer::TrainingProgress;

/// Runs that need less memory than this execute concurrently, one per thread.
const SMALL_RUN_BYTES: usize = 1 << 28;

/// Repeated training, with and without knowledge.
#[derive(Clone, Debug)]
pub struct Experiment {
    /// The training options. Run `n`, counted from 0, adds `n` to the seed.
    pub options: KennOptions,
    /// The clauses, or `None` to call [`build_default_knowledge`] in each run.
    pub knowledge: Option<Knowledge>,
    /// How the training, validation and test nodes are selected.
    pub split_strategy: SplitStrategy,
    /// The number of runs.
    pub run_count: usize,
}

impl Default for Experiment {
    fn default() -> Self {
        let (options, split_strategy) = Default::default();
        Self { options, knowledge: None, split_strategy, run_count: 1 }
    }
}

/// The node count of each part of a split.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct SplitSizes {
    /// The number of training nodes.
    pub train: usize,
    /// The number of validation nodes.
    pub valid: usize,
    /// The number of test nodes.
    pub test: usize,
}

/// The result of one split and seed of an [`Experiment`].
#[derive(Clone, Debug)]
pub struct ExperimentRun {
    /// The size of its split.
    pub split_sizes: SplitSizes,
    /// Whether the batches were sampled.
    pub is_sampled: bool,
    /// The network with enhancers.
    pub enhanced: FittedModel,
    /// The base network, trained without enhancers.
    pub base: FittedModel,
}

/// The result of an [`Experiment`].
#[derive(Clone, Debug)]
pub struct ExperimentReport {
    runs: Vec<ExperimentRun>,
}

/// The statistics of a clause over the runs that contain it.
#[derive(Clone, Debug)]
pub struct ClauseReport {
    /// The clause.
    pub clause: Clause,
    /// The number of those runs.
    pub run_count: usize,
    /// Its mean weight in each layer.
    pub weights: Vec<f32>,
    /// Its satisfaction by the base network, summed over the runs.
    pub base_satisfaction: Satisfaction,
    /// Its satisfaction by the enhanced network, summed over the runs.
    pub enhanced_satisfaction: Satisfaction,
}

impl Experiment {
    /// Trains every run. `progress` is called after each epoch, possibly from several threads.
    pub fn run(
        &self,
        device: &Device,
        graph: &NodeGraph,
        progress: &(dyn Fn(TrainingProgress) + Sync),
    ) -> Result<ExperimentReport> {
        graph.validate()?;
        check_positive("run_count", self.run_count)?;
        check_positive("the number of labelled nodes", graph.labels.labelled.len())?;
        let knowledge = self.knowledge.clone().unwrap_or_else(|| build_same_class_knowledge(graph));
        let is_small = self.options.estimate_full_batch_bytes(graph, &knowledge) < SMALL_RUN_BYTES;
        let concurrency = if is_small { rayon::current_num_threads() } else { 1 };
        let mut runs = Vec::new();
        for start in (0..self.run_count).step_by(concurrency) {
            let indices = (start..self.run_count.min(start + concurrency)).into_par_iter();
            let seeds = indices.map(|index| self.options.seed.wrapping_add(index as u64));
            let results = seeds.map(|seed| self.train_run(device, graph, seed, progress));
            runs.extend(results.collect::<Result<Vec<_>>>()?);
        }
        Ok(ExperimentReport { runs })
    }

    fn train_run(
        &self,
        device: &Device,
        graph: &NodeGraph,
        seed: u64,
        progress: &(dyn Fn(TrainingProgress) + Sync),
    ) -> Result<ExperimentRun> {
        let split = self.split_strategy.create_split(graph, seed)?;
        let knowledge = match &self.knowledge {
            Some(knowledge) => knowledge,
            None => &build_default_knowledge(graph, &split.train)?,
        };
        let options = KennOptions { seed, ..self.options.resolve_defaults(graph, knowledge) };
        let TrainedModels { base, enhanced } =
            crate::train::train(device, graph, &split, knowledge, &options, progress)?;
        let [train, valid, test] = split.get_parts().map(<[u32]>::len);
        let split_sizes = SplitSizes { train, valid, test };
        let is_sampled = options.batching != Batching::Full;
        Ok(ExperimentRun { split_sizes, is_sampled, enhanced, base })
    }
}

impl ExperimentReport {
    /// Returns the runs, of which there is at least one.
    pub fn get_runs(&self) -> &[ExperimentRun] {
        &self.runs
    }

    /// Estimates the mean of `metric` over the runs for which it is defined.
    pub fn estimate_mean(
        &self,
        metric: impl Fn(&ExperimentRun) -> Option<f64>,
    ) -> Option<MeanEstimate> {
        MeanEstimate::from_samples(self.runs.iter().filter_map(metric))
    }

    /// Returns the enhanced model with the highest validation accuracy.
    pub fn best_model(&self) -> &Model {
        let get_accuracy = |run: &ExperimentRun| run.enhanced.get_validation_accuracy();
        let select_better =
            |best, next| if get_accuracy(next) > get_accuracy(best) { next } else { best };
        &self.runs.iter().fold(&self.runs[0], select_better).enhanced.model
    }

    /// Aggregates the statistics of each distinct clause over the runs.
    pub fn summarise_clauses(&self) -> Vec<ClauseReport> {
        let (mut clause_keys, mut reports) = (Names::default(), Vec::new());
        for ExperimentRun { base, enhanced, .. } in &self.runs {
            let weights = &enhanced.model.clause_weights;
            for (index, clause) in enhanced.model.knowledge.clauses.iter().enumerate() {
                let report_index = clause_keys.intern(&format!("{clause:?}")) as usize;
                reports.resize_with(clause_keys.len(), || ClauseReport {
                    clause: clause.clone(),
                    run_count: 0,
                    weights: vec![0.0; weights.nrows()],
                    base_satisfaction: Satisfaction::default(),
                    enhanced_satisfaction: Satisfaction::default(),
                });
                let report = &mut reports[report_index];
                report.run_count += 1;
                for (mean, weight) in report.weights.iter_mut().zip(weights.column(index)) {
                    *mean += (weight - *mean) / report.run_count as f32;
                }
                report.base_satisfaction.add_counts(base.satisfaction[index]);
                report.enhanced_satisfaction.add_counts(enhanced.satisfaction[index]);
            }
        }
        reports
    }
}
