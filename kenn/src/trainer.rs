//! One stage of training: its batches, its steps and its validation.

use std::ops::ControlFlow;

use ndarray::Array2;
use rand::Rng;
use rand::seq::SliceRandom;
use rgr_graph::nodes::NodeSplit;
use rgr_tensor::{Adam, History, Matrix, Schedule, SeededRng, TieBreak, Trainable};

use crate::context::{GraphContext, NodeBatch};
use crate::error::{KennError, Result};
use crate::metrics::compute_metrics;
use crate::model::Model;
use crate::network::{DeviceNetwork, DropoutConfig};
use crate::operations::{Loss, LossKind};
use crate::options::{Batching, KennOptions};
use crate::sampler::Sampler;

/// The validation score is the accuracy minus the loss times this, since accuracy alone is noisy.
const LOSS_WEIGHT: f64 = 0.5;
/// The maximum number of validation nodes with sampled batches.
const MAX_VALIDATION_NODES: usize = 8192;

/// The state of training after an epoch.
#[derive(Clone, Copy, Debug)]
pub struct TrainingProgress {
    /// The name of the network that is being trained.
    pub stage: &'static str,
    /// The epoch number in this stage, counted from 1.
    pub epoch: usize,
    /// The maximum number of epochs in this stage.
    pub max_epoch_count: usize,
    /// The mean training loss.
    pub loss: f64,
}

/// The inputs that all stages share.
pub(crate) struct Trainer<'a> {
    pub training: &'a GraphContext<'a>,
    pub validation: &'a GraphContext<'a>,
    pub split: &'a NodeSplit,
    pub options: &'a KennOptions,
    pub progress: &'a (dyn Fn(TrainingProgress) + Sync),
}

struct LabelledBatch {
    batch: NodeBatch,
    nodes: Vec<u32>,
    targets: Matrix,
}

/// A stage in progress.
struct Stage<'a> {
    trainer: &'a Trainer<'a>,
    network: DeviceNetwork,
    /// The gradient of the loss, and then of each layer's input.
    gradient: Matrix,
    checkpoint: Model,
    random: &'a mut SeededRng,
    sampler: Sampler,
    train_nodes: Vec<u32>,
    /// `None` if batches are sampled.
    full_batch: Option<LabelledBatch>,
    validation_batches: Vec<LabelledBatch>,
}

impl Trainer<'_> {
    fn get_loss_kind(&self) -> LossKind {
        let single_label = LossKind::SingleLabel(self.options.loss_power);
        if self.training.model.multi_label { LossKind::MultiLabel } else { single_label }
    }

    /// Returns the number of seed nodes in a batch, and the fanouts.
    fn get_batching(&self) -> (usize, &[usize]) {
        match self.options.batching {
            Batching::Sampled(size) => (size, &self.options.fanouts),
            _ => (usize::MAX, &[]),
        }
    }

    fn build_batch(
        &self,
        context: &GraphContext,
        sampler: &mut Sampler,
        nodes: &[u32],
        model: &Model,
    ) -> Result<LabelledBatch> {
        let labels = &context.graph.labels;
        let mut targets = Array2::zeros((nodes.len(), labels.classes.len()));
        for (mut row, &node) in targets.outer_iter_mut().zip(nodes) {
            let classes = &labels.classes_by_node[node as usize];
            classes.iter().for_each(|&class| row[class as usize] = 1.0);
        }
        let batch =
            context.sample_batch(sampler, nodes, self.get_batching().1, model.is_enhanced())?;
        let targets = context.device.upload(targets.view())?;
        Ok(LabelledBatch { batch, nodes: nodes.into(), targets })
    }

    fn build_validation_batches(&self, model: &Model) -> Result<Vec<LabelledBatch>> {
        let ((size, fanouts), nodes) = (self.get_batching(), &self.split.valid);
        let stride =
            if fanouts.is_empty() { 1 } else { nodes.len().div_ceil(MAX_VALIDATION_NODES) };
        let nodes: Vec<u32> = nodes.iter().copied().step_by(stride.max(1)).collect();
        let sampler =
            &mut Sampler::new(self.validation.graph.nodes.len(), self.options.seed, false);
        let chunks = nodes.chunks(size);
        chunks.map(|nodes| self.build_batch(self.validation, sampler, nodes, model)).collect()
    }

    /// By default, at most 300 epochs with a patience of 40. Both are divided by the number of
    /// steps per epoch, down to 20 and 3.
    fn build_schedule(&self) -> Schedule {
        let step_count = self.split.train.len().div_ceil(self.get_batching().0);
        let resolve = |steps: usize, min| {
            self.options.epoch_count.unwrap_or(steps.div_ceil(step_count).max(min))
        };
        Schedule { epochs: resolve(300, 20), patience: Some(resolve(40, 3)), validate_every: 1 }
    }

    /// Trains `model` on the training nodes, and returns it with the weights of the best epoch.
    pub fn train_stage(&self, model: Model, random: &mut SeededRng) -> Result<(Model, History)> {
        let (context, train_nodes) = (self.training, self.split.train.clone());
        let stage_name = if model.is_enhanced() { "enhanced network" } else { "base network" };
        let mut sampler = Sampler::new(context.graph.nodes.len(), random.random(), true);
        let is_full = self.get_batching().1.is_empty();
        let full_batch =
            is_full.then(|| self.build_batch(context, &mut sampler, &train_nodes, &model));
        let mut stage = Stage {
            trainer: self,
            network: DeviceNetwork::new(context.device, &model)?,
            gradient: Matrix::default(),
            full_batch: full_batch.transpose()?,
            validation_batches: self.build_validation_batches(&model)?,
            checkpoint: model,
            random,
            sampler,
            train_nodes,
        };
        let history = self.build_schedule().train_model(&mut stage, &mut |epoch| {
            let (max_epoch_count, loss, epoch) = (epoch.limit, epoch.loss, epoch.number);
            (self.progress)(TrainingProgress { stage: stage_name, epoch, max_epoch_count, loss });
            ControlFlow::Continue(())
        })?;
        Ok((stage.checkpoint, history))
    }

    /// Takes one optimiser step, and returns the loss before it.
    fn run_step(
        &self,
        network: &mut DeviceNetwork,
        gradient: &mut Matrix,
        LabelledBatch { batch, targets, .. }: &LabelledBatch,
        seed: u32,
    ) -> Result<f64> {
        let (context, options, kind) = (self.training, self.options, self.get_loss_kind());
        let dropout = DropoutConfig { input: options.input_dropout, hidden: options.dropout, seed };
        let preactivations = network.run_forward(context, batch, dropout)?;
        let loss =
            context.device.run_operation(Loss { gradient, kind, preactivations, targets })?;
        network.update_enhancers(context, batch, gradient, options.clause_learning_rate)?;
        let KennOptions { learning_rate, weight_decay, .. } = *options;
        let adam = Adam { learning_rate, weight_decay, step: network.clause_weights.step_count };
        network.update_base(context.device, batch, gradient, dropout, adam).map(|()| loss)
    }
}

impl Stage<'_> {
    /// Samples each batch while the previous one trains, and returns the mean loss.
    fn run_sampled_epoch(&mut self) -> Result<f64> {
        let Self { trainer, network, gradient, checkpoint, random, sampler, train_nodes, .. } =
            self;
        train_nodes.shuffle(random);
        let (mut chunks, mut loss) = (train_nodes.chunks(trainer.get_batching().0), 0.0);
        let step_count = chunks.len() as f64;
        let mut build = |nodes| trainer.build_batch(trainer.training, sampler, nodes, checkpoint);
        let mut sample_next = || chunks.next().map(&mut build);
        let mut next = sample_next();
        while let Some(batch) = next.transpose()? {
            let seed = random.random();
            let (sampled, step_loss) =
                rayon::join(&mut sample_next, || trainer.run_step(network, gradient, &batch, seed));
            (next, loss) = (sampled, loss + step_loss? / step_count);
        }
        Ok(loss)
    }
}

impl Trainable for Stage<'_> {
    type Error = KennError;
    const TIE_BREAK: TieBreak = TieBreak::Latest;

    fn run_epoch(&mut self, epoch: usize) -> Result<f64> {
        let Self { trainer, network, gradient, random, .. } = self;
        let loss = match &self.full_batch {
            Some(batch) => trainer.run_step(network, gradient, batch, random.random())?,
            None => self.run_sampled_epoch()?,
        };
        let learning_rate = self.trainer.options.learning_rate;
        loss.is_finite().then_some(loss).ok_or(KennError::Diverged { epoch, loss, learning_rate })
    }

    /// Returns the negated validation score. Without validation nodes, it is 0 in every epoch.
    fn compute_validation_loss(&mut self) -> Result<Option<f64>> {
        let Self { trainer, network, gradient, .. } = self;
        let (context, kind, mut score) = (trainer.validation, trainer.get_loss_kind(), 0.0);
        for LabelledBatch { batch, nodes, targets } in &self.validation_batches {
            let preactivations = network.run_forward(context, batch, DropoutConfig::default())?;
            let loss =
                context.device.run_operation(Loss { gradient, kind, preactivations, targets })?;
            let mut accuracy = 0.0;
            if !context.model.multi_label {
                let outputs = context.device.download(preactivations)?;
                let rows = nodes.iter().copied().zip(outputs.outer_iter());
                accuracy = compute_metrics(rows, &context.graph.labels).map_or(0.0, |m| m.accuracy);
            }
            score += (accuracy - LOSS_WEIGHT * loss) * nodes.len() as f64;
        }
        Ok(Some(-score))
    }

    fn save_checkpoint(&mut self) -> Result {
        self.network.download_weights(self.trainer.training.device, &mut self.checkpoint)
    }
}
