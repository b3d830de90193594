//! The stages of training: the base network alone, clause screening, then the enhanced network.

use ndarray::Array2;
use rand::SeedableRng;
use rgr_graph::nodes::{NodeGraph, NodeSplit};
use rgr_tensor::{Device, History, SeededRng};

use crate::context::GraphContext;
use crate::error::{Result, check_positive, require};
use crate::grounding::validate_knowledge;
use crate::inference::run_inference;
use crate::knowledge::{ClauseLiteral, ClauseWeight, Knowledge};
use crate::metrics::{NodeMetrics, compute_metrics};
use crate::model::Model;
use crate::options::KennOptions;
use crate::satisfaction::{ClassBitmap, Satisfaction, measure_satisfaction};
use crate::screening::screen_clauses;
use crate::trainer::{Trainer, TrainingProgress};

/// The model of the epoch with the best validation score, with its metrics.
#[derive(Clone, Debug)]
pub struct FittedModel {
    /// The model.
    pub model: Model,
    /// Its exact metrics on the validation nodes, if there are any.
    pub validation_metrics: Option<NodeMetrics>,
    /// Its exact metrics on the test nodes, if there are any.
    pub test_metrics: Option<NodeMetrics>,
    /// How often its predictions satisfy each clause of the enhanced model.
    pub satisfaction: Vec<Satisfaction>,
    /// The number of epochs in its training stage.
    pub epoch_count: usize,
    /// The mean duration of an epoch, including validation.
    pub epoch_seconds: f64,
}

impl FittedModel {
    pub(crate) fn get_validation_accuracy(&self) -> Option<f64> {
        self.validation_metrics.map(|metrics| metrics.accuracy)
    }
}

/// The result of [`train`].
#[derive(Clone, Debug)]
pub struct TrainedModels {
    /// The base network, trained without enhancers.
    pub base: FittedModel,
    /// A base network with enhancers.
    pub enhanced: FittedModel,
}

/// Trains a base network on the labels of `split.train`, without and with enhancers. The labels of
/// `split.valid` select the epoch. The result depends on the seed, but not on the thread count.
pub fn train(
    device: &Device,
    graph: &NodeGraph,
    split: &NodeSplit,
    knowledge: &Knowledge,
    options: &KennOptions,
    progress: &(dyn Fn(TrainingProgress) + Sync),
) -> Result<TrainedModels> {
    options.validate()?;
    validate_data(graph, split, knowledge)?;
    let options = &options.resolve_defaults(graph, knowledge);
    let mut random = SeededRng::seed_from_u64(options.seed);
    let initial = Model::new(graph, &split.train, knowledge, options, &mut random);
    // On a pool thread, each parallel operation starts without a switch between threads.
    rayon::scope(|_| {
        // One context for each part of the split, or one that all parts share.
        let masks = if options.inductive { build_hidden_masks(graph, split) } else { vec![vec![]] };
        let contexts =
            masks.into_iter().map(|mask| GraphContext::new(device, &initial, graph, &mask));
        let mut contexts = contexts.collect::<Result<Vec<_>>>()?;
        let mut fit_model = |contexts: &[GraphContext], model| {
            let [training, validation, test] =
                [0, 1, 2].map(|part| &contexts[part % contexts.len()]);
            let trainer = Trainer { training, validation, split, options, progress };
            evaluate_stage(trainer.train_stage(model, &mut random)?, &trainer, test)
        };

        let (base, mut outputs) = fit_model(&contexts, initial.clone_base_network())?;
        let mut screened = initial.clone();
        if options.screening && initial.clause_weights.nrows() > 0 {
            // An inductive run must learn nothing from the graph of the test nodes.
            if options.inductive {
                outputs = run_inference(&contexts[0], &base.model)?.enhanced;
            }
            let weights = &mut screened.clause_weights;
            screen_clauses(&contexts[0], &outputs, split, base.validation_metrics, weights);
            contexts.iter_mut().for_each(|context| context.disable_groups(weights));
        }
        drop(outputs);
        // If screening rejected some clauses, others may have passed by chance. The enhanced model
        // is then used only if its validation accuracy is at least that of the base network.
        let is_trusted = screened.clause_weights == initial.clause_weights
            || knowledge.clauses.iter().any(|clause| clause.weight != ClauseWeight::Learned);
        if screened.clause_weights.iter().any(|&weight| weight > 0.0) {
            let (enhanced, _) = fit_model(&contexts, screened)?;
            if is_trusted || enhanced.get_validation_accuracy() >= base.get_validation_accuracy() {
                return Ok(TrainedModels { base, enhanced });
            }
        }
        let mut model = Model { layers: base.model.layers.clone(), ..initial.clone() };
        model.clause_weights.fill(0.0);
        Ok(TrainedModels { enhanced: FittedModel { model, ..base.clone() }, base })
    })
}

/// Returns the model with its metrics, and its preactivations in the `test` context.
fn evaluate_stage(
    (model, History { epochs, .. }): (Model, History),
    Trainer { validation, split, options, .. }: &Trainer,
    test: &GraphContext,
) -> Result<(FittedModel, Array2<f32>)> {
    let evaluate_nodes = |outputs: &Array2<f32>, nodes: &[u32]| {
        let rows = nodes.iter().map(|&node| (node, outputs.row(node as usize)));
        compute_metrics(rows, &test.graph.labels)
    };
    let inductive = options.inductive.then(|| run_inference(validation, &model)).transpose()?;
    let inductive = inductive.map(|prediction| evaluate_nodes(&prediction.enhanced, &split.valid));
    let outputs = run_inference(test, &model)?.enhanced;
    let fitted = FittedModel {
        validation_metrics: inductive.unwrap_or_else(|| evaluate_nodes(&outputs, &split.valid)),
        test_metrics: evaluate_nodes(&outputs, &split.test),
        satisfaction: measure_satisfaction(test, &ClassBitmap::from_predictions(&model, &outputs)),
        model,
        epoch_count: epochs.len(),
        epoch_seconds: epochs.iter().map(|epoch| epoch.seconds).sum::<f64>() / epochs.len() as f64,
    };
    Ok((fitted, outputs))
}

fn validate_data(graph: &NodeGraph, split: &NodeSplit, knowledge: &Knowledge) -> Result {
    graph.validate()?;
    check_positive("the number of training nodes", split.train.len())?;
    split.validate(&graph.labels)?;
    let (classes, min_count) =
        (&graph.labels.classes, if graph.labels.multi_label { 1 } else { 2 });
    let expected = format_args!("at least {min_count}");
    require(classes.len() >= min_count, "the number of classes", classes.len(), expected)?;
    validate_knowledge(knowledge, |ClauseLiteral { predicate, arguments, .. }| {
        if arguments.is_binary() {
            return graph.relations.iter().any(|relation| relation.name == *predicate);
        }
        classes.find_id(predicate).is_some()
            || graph.types.iter().any(|kind| kind.name == *predicate)
    })
}

/// Marks, for each part of `split`, the nodes of the other two. Nodes of no part are never marked.
fn build_hidden_masks(graph: &NodeGraph, split: &NodeSplit) -> Vec<Vec<bool>> {
    let mut masks = vec![vec![false; graph.nodes.len()]; 3];
    for (part, mask) in masks.iter_mut().enumerate() {
        for (other, nodes) in split.get_parts().into_iter().enumerate() {
            nodes.iter().for_each(|&node| mask[node as usize] = other != part);
        }
    }
    masks
}
