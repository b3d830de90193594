//! A trained model, its file and its predictions.

use std::path::Path;

use ndarray::{Array2, ArrayView1, ArrayView2};
use rand::Rng;
use rgr_graph::Names;
use rgr_graph::nodes::NodeGraph;
use rgr_tensor::LANES;
use rgr_tensor::container::{ContainerError, ModelKind, read_model, write_model};
use serde::{Deserialize, Serialize};

use crate::base_layer::LayerWeights;
use crate::clause_weights::{create_initial_weights, validate_weights};
use crate::encoder::Encoder;
use crate::error::{Result, check_equal, check_positive, check_range, require};
use crate::grounding::validate_knowledge;
use crate::knowledge::Knowledge;
use crate::metrics::find_top_class;
use crate::options::{BaseArchitecture, KennOptions, MAX_LAYERS};

/// A base network with its enhancers. It applies to any graph with the same features.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub(crate) classes: Names,
    pub(crate) multi_label: bool,
    pub(crate) inverse_edges: bool,
    pub(crate) encoder: Encoder,
    pub(crate) base: BaseArchitecture,
    pub(crate) layers: Vec<LayerWeights>,
    pub(crate) knowledge: Knowledge,
    pub(crate) clause_weights: Array2<f32>,
    pub(crate) hub_degree: usize,
}

/// A model's preactivations for a whole graph.
#[derive(Clone, Debug)]
pub struct Prediction {
    /// By node and class, before the enhancers.
    pub base: Array2<f32>,
    /// By node and class, after them.
    pub enhanced: Array2<f32>,
    /// For each relation whose edges have probabilities, their preactivations after the enhancers.
    pub edges: Vec<Option<Vec<f32>>>,
}

impl Model {
    /// Creates a model with random weights. The defaults of `options` must be resolved.
    pub(crate) fn new(
        graph: &NodeGraph,
        train_nodes: &[u32],
        knowledge: &Knowledge,
        options: &KennOptions,
        random: &mut impl Rng,
    ) -> Self {
        let (encoder, classes) =
            (Encoder::from_train_nodes(graph, train_nodes), graph.labels.classes.clone());
        let (hidden_widths, is_gat) =
            (&options.hidden_widths[..], options.base == BaseArchitecture::Gat);
        let widths = [&[encoder.get_width()], hidden_widths, &[classes.len()]].concat();
        let mut layers = Vec::from_iter(widths.windows(2).enumerate().map(|(index, widths)| {
            let head_count = if index < hidden_widths.len() { options.head_count } else { 1 };
            LayerWeights::new((widths[0], widths[1]), is_gat.then_some(head_count), random)
        }));
        if !is_gat {
            // Rows of whole vectors are much faster.
            let mut input_width = encoder.get_width();
            let padded = hidden_widths.iter().map(|width| width.next_multiple_of(LANES));
            for (layer, width) in layers.iter_mut().zip(padded.chain([classes.len()])) {
                layer.pad_widths(std::mem::replace(&mut input_width, width), width);
            }
        }
        let layer_count = options.layer_count.unwrap_or(0);
        let knowledge = if layer_count == 0 { Knowledge::default() } else { knowledge.clone() };
        Self {
            multi_label: graph.labels.multi_label,
            inverse_edges: graph.has_inverse_edges,
            base: options.base,
            clause_weights: create_initial_weights(&knowledge, layer_count),
            hub_degree: options.hub_degree.unwrap_or(usize::MAX),
            layers,
            knowledge,
            classes,
            encoder,
        }
    }

    pub(crate) fn clone_base_network(&self) -> Self {
        let (knowledge, clause_weights) = Default::default();
        Self { knowledge, clause_weights, ..self.clone() }
    }

    pub(crate) fn is_enhanced(&self) -> bool {
        !self.clause_weights.is_empty()
    }

    /// Reads a model file.
    pub fn load(path: &Path) -> std::result::Result<Self, ContainerError> {
        let model: Self = read_model(path, ModelKind::Kenn)?;
        model.validate().map_err(|cause| ContainerError::InvalidPayload(cause.into()))?;
        Ok(model)
    }

    /// Writes a model file atomically.
    pub fn save(&self, path: &Path) -> std::result::Result<(), ContainerError> {
        rgr_formats::write_atomically(path, |output| write_model(output, ModelKind::Kenn, self))
    }

    pub(crate) fn validate(&self) -> Result {
        let mut width = self.encoder.get_width();
        let expected = "a finite scaling for each column";
        require(self.encoder.is_valid(), "the encoder's width", width, expected)?;
        check_positive("the number of base layers", self.layers.len())?;
        for (index, layer) in self.layers.iter().enumerate() {
            let expected =
                format_args!("finite {:?} weights for {width} inputs in layer {index}", self.base);
            let is_valid = layer.is_valid(width, self.base == BaseArchitecture::Gat);
            require(is_valid, "the shape of a base layer", layer.linear.dim(), expected)?;
            width = layer.linear.ncols();
        }
        check_equal("the output width", width, self.classes.len())?;
        let (layer_count, clause_count) = self.clause_weights.dim();
        check_range("the number of enhancer layers", layer_count, 0, MAX_LAYERS)?;
        check_equal("the number of weighted clauses", clause_count, self.knowledge.clauses.len())?;
        validate_weights(self.clause_weights.view())?;
        validate_knowledge(&self.knowledge, |_| true)
    }

    /// Returns the classes, in the order of a prediction's columns.
    pub fn get_classes(&self) -> &Names {
        &self.classes
    }

    /// Whether a graph needs [`NodeGraph::add_inverse_edges`] first, as in training.
    pub fn needs_inverse_edges(&self) -> bool {
        self.inverse_edges
    }

    /// Returns the clauses.
    pub fn get_knowledge(&self) -> &Knowledge {
        &self.knowledge
    }

    /// Returns the clause weights, by layer and clause.
    pub fn get_clause_weights(&self) -> ArrayView2<'_, f32> {
        self.clause_weights.view()
    }

    /// Returns, for each class, whether a node with the preactivations `row` has it: the top class,
    /// or with multiple labels each class above 0.
    pub fn decide_classes<'a>(
        &self,
        row: ArrayView1<'a, f32>,
    ) -> impl Iterator<Item = bool> + use<'a> {
        let top = find_top_class(row, None).filter(|_| !self.multi_label);
        (0..row.len()).map(move |class| top.map_or(row[class] > 0.0, |top| top == class))
    }

    /// Computes the class probabilities of a node from its preactivations `row`.
    pub fn compute_probabilities(&self, row: ArrayView1<f32>) -> Vec<f32> {
        if self.multi_label {
            return row.iter().map(|&value| Prediction::probability(value)).collect();
        }
        let maximum = row.fold(f32::MIN, |maximum, &value| maximum.max(value));
        let exponentials = row.mapv(|value| (value - maximum).exp());
        (&exponentials / exponentials.sum()).to_vec()
    }
}

impl Prediction {
    /// The sigmoid: the probability of an independent atom, such as an edge.
    pub fn probability(preactivation: f32) -> f32 {
        1.0 / (1.0 + (-preactivation).exp())
    }
}
