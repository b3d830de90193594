//! Fitting the paper's model to facts and rules: Equations 6 to 8.

use ndarray::Array2;
use rand::Rng;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use rgr_graph::{Fact, Facts};
use rgr_tensor::{
    Adam, AdamStep, CrossEntropy, Device, EpochObserver, History, MAX_WEIGHTS, Matrix, Node,
    Parameter, SeededRng, SoftBounds, Tape, Trainable, Workspace, create_rng,
};

use super::forward::build_tape;
use super::layout::ParameterLayout;
use super::negatives::Corrupter;
use super::network::{Layer, PaperNetwork, WeightBlock};
use super::options::PaperOptions;
use super::training_graph::TrainingGraph;
use crate::error::{Error, check_facts};
use crate::negative_sampler::{LabelledFact, NegativeSampler};
use crate::predicate_counts::PredicateCounts;

/// The facts are partitioned into this many folds. An epoch removes one fold from the input and
/// learns to predict it. Input facts score 1 whatever the weights, so they give no gradient.
const FOLD_COUNT: usize = 10;
/// The limit on folds × facts, since a fold takes about 500 bytes for each fact of the graph.
/// In a larger graph, fewer folds give enough examples.
const MAX_FOLD_FACTS: usize = 3_000_000;
/// An unguided weight starts at 0 with probability 0.5, and otherwise uniformly below this.
const MAX_INITIAL_WEIGHT: f32 = 0.01;
/// The rule loss is this times the summed squared bound violations. The fact loss is a mean.
const RULE_LOSS_SCALE: f32 = 0.01;
const LEARNING_RATE_DECAY: f32 = 0.99;
const WEIGHT_DECAY: f32 = 5e-8;

/// The range of one weight in which the rule loss is 0. The weight starts at `lower`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WeightBound {
    /// The layer, counted from 0.
    pub layer: usize,
    /// The block.
    pub block: WeightBlock,
    /// The body predicate and the head predicate.
    pub position: (usize, usize),
    /// The lower bound.
    pub lower: f32,
    /// The upper bound.
    pub upper: f32,
}

/// The training data of the paper's model.
#[derive(Clone, Copy)]
pub struct PaperTask<'a> {
    /// The training graph.
    pub facts: &'a Facts,
    /// The size of its vocabulary.
    pub predicate_counts: PredicateCounts,
    /// Facts that are not in the graph. If none is false, negative examples are sampled.
    pub validation: &'a [LabelledFact],
    /// The guidance.
    pub bounds: &'a [WeightBound],
    /// The network to resume from. Its vocabulary is a prefix of the graph's.
    pub initial_model: Option<&'a PaperNetwork>,
    /// The seed of all random choices.
    pub seed: u64,
}

/// Trains the paper's model.
pub fn train_model(
    device: &Device,
    task: PaperTask,
    options: &PaperOptions,
    observer: EpochObserver,
) -> Result<(PaperNetwork, History), Error> {
    options.check_ranges()?;
    let counts = task.predicate_counts;
    let predicate_count = counts.relations.saturating_add(counts.classes);
    let weight_count = predicate_count.saturating_pow(2).saturating_mul(2 * options.layers);
    Error::check_limit(weight_count, MAX_WEIGHTS, "weights", "use fewer predicates or layers")?;
    let facts = task.facts.iter().chain(task.validation.iter().map(|&(fact, _)| fact));
    check_facts(facts, task.facts.get_entity_count(), counts)?;
    let mut trainer = Trainer::new(device, task, options)?;
    let history = options.schedule.train_model(&mut trainer, observer)?;
    Ok((PaperNetwork::new(&trainer.checkpoint, options.hops)?, history))
}

/// An input graph with labelled facts, on the device.
struct TrainingBatch {
    tape: Tape,
    /// For each node kind, the scores and their signed weights in the loss.
    outputs: Vec<(Node, Matrix)>,
}

struct Trainer<'a> {
    device: &'a Device,
    options: &'a PaperOptions,
    layout: ParameterLayout,
    parameters: Vec<Parameter>,
    constants: Vec<Matrix>,
    folds: Vec<TrainingBatch>,
    validation: Option<TrainingBatch>,
    workspace: Workspace,
    rng: SeededRng,
    checkpoint: Vec<Layer>,
}

impl<'a> Trainer<'a> {
    fn new(device: &'a Device, task: PaperTask, options: &'a PaperOptions) -> Result<Self, Error> {
        let layout = ParameterLayout { counts: task.predicate_counts, layer_count: options.layers };
        let upload = |matrix: &Array2<f32>| device.upload(matrix.view());
        let mut trainer = Self {
            device,
            options,
            layout,
            parameters: Vec::new(),
            constants: layout.build_constants().iter().map(upload).collect::<Result<_, _>>()?,
            folds: Vec::new(),
            validation: None,
            workspace: Workspace::default(),
            rng: create_rng(task.seed, 0),
            checkpoint: Vec::new(),
        };
        trainer.initialise_parameters(task)?;
        trainer.initialise_batches(task)?;
        Ok(trainer)
    }

    fn initialise_parameters(&mut self, task: PaperTask) -> Result<(), Error> {
        let (device, graph) = (self.device, task.predicate_counts);
        let floor = vec![Layer::new_identity(graph); self.options.layers];
        let (mut initial, mut lower, mut upper) = (floor.clone(), floor.clone(), floor.clone());
        for weight in initial.iter_mut().flat_map(|layer| layer.blocks.iter_mut().flatten()) {
            *weight = weight.max(self.rng.random_range(-MAX_INITIAL_WEIGHT..MAX_INITIAL_WEIGHT));
        }
        upper.iter_mut().flat_map(|layer| &mut layer.blocks).for_each(|block| block.fill(1.0));
        upper.iter_mut().flat_map(|layer| &mut layer.biases).for_each(|bias| bias.fill(1.0));
        for (bound_index, bound) in task.bounds.iter().enumerate() {
            let WeightBound { layer, block, position, lower: min, upper: max } = *bound;
            for (layers, value) in [(&mut initial, min), (&mut lower, min), (&mut upper, max)] {
                let block = layers.get_mut(layer).map(|layer| &mut layer.blocks[block as usize]);
                let weight = block.and_then(|block| block.get_mut(position));
                *weight.ok_or(Error::BoundOutOfRange { bound_index, layer, position })? = value;
            }
        }
        if let Some(model) = task.initial_model {
            let counts = model.get_predicate_counts();
            if counts.relations > graph.relations || counts.classes > graph.classes {
                return Err(Error::InitialModelTooLarge { initial: counts, graph });
            }
            initial.iter_mut().zip(model.to_layers()).for_each(|(to, from)| to.copy_weights(&from));
        }
        let [initial, floor, lower, upper] =
            [initial, floor, lower, upper].map(|layers| self.layout.pack_layers(&layers));
        let penalty = self.options.rule_loss_weight * RULE_LOSS_SCALE;
        for (index, (initial, floor)) in initial.iter().zip(&floor).enumerate() {
            let mut parameter = Parameter::new(device, initial.view(), [0.0, 1.0])?;
            parameter.floor =
                (floor.sum() > 0.0).then(|| device.upload(floor.view())).transpose()?;
            if lower[index] != floor {
                let [lower, upper] = [&lower, &upper].map(|all| device.upload(all[index].view()));
                parameter.bounds = Some(SoftBounds { lower: lower?, upper: upper?, penalty });
            }
            self.parameters.push(parameter);
        }
        Ok(())
    }

    fn initialise_batches(&mut self, task: PaperTask) -> Result<(), Error> {
        let PaperTask { facts, predicate_counts, validation, seed, .. } = task;
        let positives = validation.iter().filter_map(|&(fact, is_true)| is_true.then_some(fact));
        let known = &Facts::new(facts.get_entity_count(), facts.iter().chain(positives.clone()));
        let corrupter = Corrupter::new(NegativeSampler { known, predicate_counts });
        let mut shuffled: Vec<_> = facts.iter().collect();
        shuffled.shuffle(&mut self.rng);
        let fold_count = shuffled.len().clamp(1, FOLD_COUNT);
        let build_fold = |fold: usize| {
            let [start, end] = [fold, fold + 1].map(|index| index * shuffled.len() / fold_count);
            let chunks = shuffled[start..end].par_chunks(1 << 14).enumerate();
            let labelled = chunks.flat_map_iter(|(index, chunk)| {
                let mut rng = create_rng(seed, (1 + fold + FOLD_COUNT * index) as u64);
                corrupter.label_facts(chunk.iter().copied(), &mut rng)
            });
            let input = shuffled[..start].iter().chain(&shuffled[end..]).copied();
            let input = Facts::new(facts.get_entity_count(), input);
            self.build_batch(&input, labelled.collect(), self.options.dropout)
        };
        let used_count = (MAX_FOLD_FACTS / facts.len().max(1)).clamp(1, fold_count);
        self.folds = (0..used_count).into_par_iter().map(build_fold).collect::<Result<_, _>>()?;
        let labelled = if validation.iter().all(|&(_, is_true)| is_true) {
            corrupter.label_facts(positives, &mut self.rng)
        } else {
            validation.to_vec()
        };
        if !labelled.is_empty() {
            self.validation = Some(self.build_batch(facts, labelled, 0.0)?);
        }
        Ok(())
    }

    /// The absolute values of the batch's loss weights sum to 1.
    fn build_batch(
        &self,
        input: &Facts,
        mut labelled: Vec<LabelledFact>,
        dropout: f32,
    ) -> Result<TrainingBatch, Error> {
        // Sorting puts edges before type facts, and improves the locality of row accesses.
        labelled.par_sort_unstable();
        let to_weight = |is_true| if is_true { self.options.positive_weight } else { -1.0 };
        let (facts, mut weights): (Vec<_>, Vec<_>) =
            labelled.into_iter().map(|(fact, is_true)| (fact, to_weight(is_true))).unzip();
        let total: f64 = weights.iter().map(|weight| f64::from(weight.abs())).sum();
        weights.iter_mut().for_each(|weight| *weight /= total as f32);
        let (edges, types) =
            weights.split_at(facts.partition_point(|fact| matches!(fact, Fact::Edge(_))));
        let graph = TrainingGraph::new(input, &facts, self.options.hops, self.layout)?;
        let matrices =
            self.parameters.iter().map(|parameter| &parameter.weights).chain(&self.constants);
        let row_counts: Vec<_> = matrices.map(|matrix| matrix.shape().0).collect();
        let (tape, scores) = build_tape(self.device, &graph, self.layout, &row_counts, dropout)?;
        let weights = [self.device.upload_column(edges)?, self.device.upload_column(types)?];
        Ok(TrainingBatch { tape, outputs: scores.into_iter().zip(weights).collect() })
    }

    /// The fact loss of a `fold`, whose gradients are stored too, or else of the validation facts.
    fn compute_fact_loss(&mut self, fold: Option<usize>, seed: u32) -> Result<Option<f64>, Error> {
        let Self { device, parameters, workspace, .. } = self;
        let Some(batch) = fold.map_or(self.validation.as_ref(), |fold| self.folds.get(fold)) else {
            return Ok(None);
        };
        let weights = parameters.iter().map(|parameter| &parameter.weights);
        let inputs: Vec<_> = weights.chain(&self.constants).collect();
        batch.tape.run_forward(device, &inputs, workspace, seed)?;
        let mut loss = 0.0;
        for (node, signed_weights) in &batch.outputs {
            let (scores, gradient) = workspace.get_output(*node);
            loss += device.run_operation(CrossEntropy { gradient, scores, signed_weights })?;
        }
        if fold.is_some() {
            batch.tape.run_backward(device, &inputs, workspace)?;
        }
        Ok(Some(loss))
    }
}

impl Trainable for Trainer<'_> {
    type Error = Error;

    fn run_epoch(&mut self, number: usize) -> Result<f64, Error> {
        let seed = self.rng.random();
        let loss = self.compute_fact_loss(Some(number % self.folds.len()), seed)?;
        let learning_rate =
            self.options.learning_rate * LEARNING_RATE_DECAY.powf(number as f32 - 1.0);
        let adam = Adam { learning_rate, weight_decay: WEIGHT_DECAY, step: number };
        let updates = self.parameters.iter_mut().enumerate().map(|(index, parameter)| {
            adam.plan_update(parameter, self.workspace.get_gradient(index))
        });
        self.device.run_operation(AdamStep(updates.collect()))?;
        Ok(loss.unwrap_or_default())
    }

    fn compute_validation_loss(&mut self) -> Result<Option<f64>, Error> {
        self.compute_fact_loss(None, 0)
    }

    fn save_checkpoint(&mut self) -> Result<(), Error> {
        let matrices =
            self.parameters.iter().map(|parameter| self.device.download(&parameter.weights));
        self.checkpoint = self.layout.unpack_layers(matrices.collect::<Result<_, _>>()?);
        Ok(())
    }
}
