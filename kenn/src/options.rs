//! The options of training.

use rgr_graph::nodes::{FeatureValues, NodeGraph};
use rgr_tensor::LANES;
use serde::{Deserialize, Serialize};

use crate::error::{Result, check_positive, check_range, require};
use crate::knowledge::Knowledge;

/// The maximum number of enhancer layers, and of hidden base layers.
pub(crate) const MAX_LAYERS: usize = 64;
const MIN_DEFAULT_WIDTH: usize = 32;
const MAX_WIDTH: usize = 8192;
/// [`Batching::Auto`] samples if the estimated memory of a full batch exceeds this.
const MAX_FULL_BATCH_BYTES: usize = 4 << 30;

/// The architecture of the base network, whose output is the input of the enhancers.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum BaseArchitecture {
    /// A multilayer perceptron, which ignores edges.
    Mlp,
    /// A graph convolutional network (Kipf and Welling).
    Gcn,
    /// A graph attention network (Veličković et al.).
    Gat,
}

/// The number of training nodes in a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Batching {
    /// A full batch if it needs at most about 4 GB, and otherwise sampled batches of 1024.
    Auto,
    /// All training nodes, with all their neighbours.
    Full,
    /// This many nodes, with sampled neighbours.
    Sampled(usize),
}

/// The options of [`train`](crate::train).
#[derive(Clone, Debug, PartialEq)]
pub struct KennOptions {
    /// The architecture of the base network.
    pub base: BaseArchitecture,
    /// The widths of its hidden layers. If empty, there is one layer with four units per class,
    /// rounded up to 32, 64 or 128.
    pub hidden_widths: Vec<usize>,
    /// The number of attention heads in a GAT's hidden layers.
    pub head_count: usize,
    /// The number of enhancer layers; 0 trains only the base network. The default is 3 for a full
    /// batch, or 1 on dense features. For sampled batches it is 2 with an MLP and 1 otherwise,
    /// because each layer multiplies the batch size.
    pub layer_count: Option<usize>,
    /// The summed changes of a node with a higher degree are scaled by `hub_degree / degree`.
    /// `None` leaves them unscaled, as in the paper.
    pub hub_degree: Option<usize>,
    /// Whether the edges between training, validation and test nodes are removed.
    pub inductive: bool,
    /// Whether learned clauses that the training data does not support get the weight 0. The
    /// training loss alone does not achieve that, because the base network compensates for them.
    pub screening: bool,
    /// The exact number of epochs in each training stage. `None` selects early stopping.
    pub epoch_count: Option<usize>,
    /// The base network's learning rate.
    pub learning_rate: f32,
    /// The base network's L2 penalty.
    pub weight_decay: f32,
    /// The clause weights' learning rate.
    pub clause_learning_rate: f32,
    /// The dropout probability of hidden layers.
    pub dropout: f32,
    /// The dropout probability of sparse features.
    pub input_dropout: f32,
    /// The `q` of the single-label loss `(1 − p^q) / q`, which is cross-entropy at 0.
    pub loss_power: f32,
    /// The number of training nodes in a step.
    pub batching: Batching,
    /// When sampling, the maximum neighbour count per relation and direction in each hop, starting
    /// at the output. The last number repeats.
    pub fanouts: Vec<usize>,
    /// The seed of the weights, the dropout and the samples.
    pub seed: u64,
}

impl Default for KennOptions {
    fn default() -> Self {
        Self {
            base: BaseArchitecture::Mlp,
            hidden_widths: Vec::new(),
            head_count: 4,
            layer_count: None,
            hub_degree: Some(8),
            inductive: false,
            screening: true,
            epoch_count: None,
            learning_rate: 0.01,
            weight_decay: 1e-3,
            clause_learning_rate: 0.01,
            dropout: 0.3,
            input_dropout: 0.5,
            loss_power: 0.0,
            batching: Batching::Auto,
            fanouts: vec![5],
            seed: 0,
        }
    }
}

impl KennOptions {
    /// Checks that each option is in range.
    pub fn validate(&self) -> Result {
        check_range("layer_count", self.layer_count.unwrap_or(0), 0, MAX_LAYERS)?;
        check_range("the length of hidden_widths", self.hidden_widths.len(), 0, MAX_LAYERS)?;
        let default_width = self.hidden_widths.is_empty().then_some(&MIN_DEFAULT_WIDTH);
        for &width in self.hidden_widths.iter().chain(default_width) {
            check_range("a hidden width", width, 1, MAX_WIDTH)?;
            let is_valid =
                self.base != BaseArchitecture::Gat || width.is_multiple_of(self.head_count);
            let expected = format_args!("a number of heads that divides the hidden width {width}");
            require(is_valid, "head_count", self.head_count, expected)?;
        }
        check_positive("hub_degree", self.hub_degree.unwrap_or(1))?;
        check_positive("epoch_count", self.epoch_count.unwrap_or(1))?;
        require(self.batching != Batching::Sampled(0), "the batch size", 0, "at least 1")?;
        check_positive("the smallest fanout", self.fanouts.iter().copied().min().unwrap_or(0))?;
        check_range("learning_rate", self.learning_rate, 0.0, 1.0)?;
        check_range("weight_decay", self.weight_decay, 0.0, 1.0)?;
        check_range("clause_learning_rate", self.clause_learning_rate, 0.0, 1.0)?;
        check_range("dropout", self.dropout, 0.0, 0.99)?;
        check_range("input_dropout", self.input_dropout, 0.0, 0.99)?;
        check_range("loss_power", self.loss_power, 0.0, 1.0)
    }

    /// On dense features, full-batch training has too few steps to benefit from deeper enhancers.
    fn get_full_batch_layer_count(&self, graph: &NodeGraph) -> usize {
        let is_dense = matches!(graph.features.values, FeatureValues::Dense(_));
        self.layer_count.unwrap_or(if is_dense { 1 } else { 3 })
    }

    fn get_hidden_widths(&self, graph: &NodeGraph) -> Vec<usize> {
        let width =
            (4 * graph.labels.classes.len()).next_power_of_two().clamp(MIN_DEFAULT_WIDTH, 128);
        if self.hidden_widths.is_empty() { vec![width] } else { self.hidden_widths.clone() }
    }

    /// Estimates the memory of a full batch, in bytes.
    pub(crate) fn estimate_full_batch_bytes(
        &self,
        graph: &NodeGraph,
        knowledge: &Knowledge,
    ) -> usize {
        let (depth, widths) =
            (self.get_full_batch_layer_count(graph), self.get_hidden_widths(graph));
        let edge_count: usize = graph.relations.iter().map(|relation| relation.edges.len()).sum();
        let lane_count = knowledge.clauses.len() + LANES * graph.relations.len();
        let enhancer_size = 9 * lane_count + 3 * graph.labels.classes.len();
        let input_size = match &graph.features.values {
            FeatureValues::Dense(values) => 3 * values.len(),
            FeatureValues::Sparse(rows) => 9 * rows.get_items().len(),
        };
        let node_size = depth * enhancer_size + 4 * widths.iter().sum::<usize>();
        let hop_count =
            depth + if self.base == BaseArchitecture::Mlp { 0 } else { widths.len() + 1 };
        4 * (input_size + graph.nodes.len() * node_size + 12 * edge_count * hop_count)
    }

    /// Resolves the defaults of `batching`, `layer_count` and `hidden_widths` for `graph`.
    pub(crate) fn resolve_defaults(&self, graph: &NodeGraph, knowledge: &Knowledge) -> Self {
        let fits_memory =
            || self.estimate_full_batch_bytes(graph, knowledge) <= MAX_FULL_BATCH_BYTES;
        let batching = match self.batching {
            Batching::Auto if fits_memory() => Batching::Full,
            Batching::Auto => Batching::Sampled(1024),
            explicit => explicit,
        };
        let layer_count = Some(match (batching, self.base) {
            _ if knowledge.clauses.is_empty() => 0,
            (Batching::Sampled(_), BaseArchitecture::Mlp) => self.layer_count.unwrap_or(2),
            (Batching::Sampled(_), _) => self.layer_count.unwrap_or(1),
            _ => self.get_full_batch_layer_count(graph),
        });
        Self { batching, layer_count, hidden_widths: self.get_hidden_widths(graph), ..self.clone() }
    }
}
