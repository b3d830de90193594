//! The weights of Equation 5.

use ndarray::{Array1, Array2, s};
use serde::{Deserialize, Serialize};

use super::options::check_architecture;
use crate::error::{Error, check_shape, check_weights};
use crate::fixed_point::quantize_up;
use crate::predicate_counts::PredicateCounts;

/// The two kinds of node in the inference graph.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeKind {
    /// A pair node, whose features are relations.
    Pair,
    /// A singleton node, whose features are classes.
    Entity,
}

impl NodeKind {
    /// Both kinds, in index order.
    pub const ALL: [Self; 2] = [Self::Pair, Self::Entity];

    /// Returns the number of features of a node of this kind.
    pub fn count_features(self, counts: PredicateCounts) -> usize {
        if self == Self::Pair { counts.relations } else { counts.classes }
    }
}

/// An unmasked block of a weight matrix, named by the receiver and the sender of its messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WeightBlock {
    /// A: a pair from itself.
    PairFromSelf,
    /// Bi: a pair from its inverse.
    PairFromInverse,
    /// Bs: a pair from its subject.
    PairFromSubject,
    /// Bo: a pair from its object.
    PairFromObject,
    /// A: an entity from itself.
    EntityFromSelf,
    /// Bc: an entity from each entity that it shares a pair node with.
    EntityFromNeighbours,
    /// Bs: an entity from the pairs whose subject it is.
    EntityAsSubject,
    /// Bo: an entity from the pairs whose object it is.
    EntityAsObject,
}

impl WeightBlock {
    /// All blocks, in index order.
    pub const ALL: [Self; 8] = [
        Self::PairFromSelf,
        Self::PairFromInverse,
        Self::PairFromSubject,
        Self::PairFromObject,
        Self::EntityFromSelf,
        Self::EntityFromNeighbours,
        Self::EntityAsSubject,
        Self::EntityAsObject,
    ];

    /// Returns the kind of node that receives the messages.
    pub fn get_target_kind(self) -> NodeKind {
        NodeKind::ALL[self as usize / 4]
    }

    /// Returns the kind of node that sends the messages.
    pub fn get_source_kind(self) -> NodeKind {
        match self {
            Self::PairFromSelf | Self::PairFromInverse => NodeKind::Pair,
            Self::EntityAsSubject | Self::EntityAsObject => NodeKind::Pair,
            _ => NodeKind::Entity,
        }
    }

    /// Whether this is a block of A, whose diagonal is 1 so that facts persist.
    pub fn is_self_loop(self) -> bool {
        matches!(self, Self::PairFromSelf | Self::EntityFromSelf)
    }

    /// Returns the numbers of body predicates (rows) and head predicates (columns).
    pub fn get_shape(self, counts: PredicateCounts) -> (usize, usize) {
        let (source, target) = (self.get_source_kind(), self.get_target_kind());
        (source.count_features(counts), target.count_features(counts))
    }
}

/// The weights of one layer, each from 0 to 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer<W = f32> {
    /// Indexed by [`WeightBlock`], then body predicate, then head predicate.
    pub blocks: [Array2<W>; 8],
    /// Indexed by [`NodeKind`].
    pub biases: [Array1<W>; 2],
}

impl Layer {
    /// The layer whose output equals its input.
    pub fn new_identity(counts: PredicateCounts) -> Self {
        let blocks = WeightBlock::ALL.map(|block| match block.get_shape(counts) {
            (width, _) if block.is_self_loop() => Array2::eye(width),
            shape => Array2::zeros(shape),
        });
        let biases = NodeKind::ALL.map(|kind| Array1::zeros(kind.count_features(counts)));
        Self { blocks, biases }
    }

    /// Copies the weights of `source`, which must have no more predicates than this layer.
    pub(super) fn copy_weights(&mut self, source: &Self) {
        for (block, source) in self.blocks.iter_mut().zip(&source.blocks) {
            block.slice_mut(s![..source.nrows(), ..source.ncols()]).assign(source);
        }
        for (bias, source) in self.biases.iter_mut().zip(&source.biases) {
            bias.slice_mut(s![..source.len()]).assign(source);
        }
    }

    fn check_layer(&self, index: usize, counts: PredicateCounts) -> Result<(), Error> {
        for (block, weights) in WeightBlock::ALL.into_iter().zip(&self.blocks) {
            let name = format_args!("block {block:?} of layer {index}");
            check_shape(name, weights.shape(), &<[_; 2]>::from(block.get_shape(counts)))?;
            check_weights(name, weights, 0.0..=1.0)?;
            if block.is_self_loop() {
                check_weights(format_args!("the diagonal of {name}"), weights.diag(), 1.0..=1.0)?;
            }
        }
        for (kind, bias) in NodeKind::ALL.into_iter().zip(&self.biases) {
            let name = format_args!("the {kind:?} bias of layer {index}");
            check_shape(name, bias.shape(), &[kind.count_features(counts)])?;
            check_weights(name, bias, 0.0..=1.0)?;
        }
        Ok(())
    }
}

impl<W: Copy> Layer<W> {
    /// The blocks of the result are row-major, whatever the layout of the input.
    fn map_weights<V>(&self, convert: impl Fn(W) -> V + Copy) -> Layer<V> {
        let map_block =
            |block: &Array2<W>| Array2::from_shape_fn(block.dim(), |index| convert(block[index]));
        let biases = self.biases.each_ref().map(|bias| bias.mapv(convert));
        Layer { blocks: self.blocks.each_ref().map(map_block), biases }
    }
}

/// The paper's network, with its weights quantised for inference.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "(Vec<Layer>, usize)", into = "(Vec<Layer>, usize)")]
pub struct PaperNetwork {
    layers: Vec<Layer<f64>>,
    hop_count: usize,
}

impl PaperNetwork {
    /// A network whose pair nodes are the entities at most `hop_count` apart. Weights are rounded
    /// up to a multiple of 2⁻²⁴.
    pub fn new(layers: &[Layer], hop_count: usize) -> Result<Self, Error> {
        check_architecture(hop_count, layers.len())?;
        let quantized = layers.iter().map(|layer| layer.map_weights(|w| quantize_up(w.into())));
        let network = Self { layers: quantized.collect(), hop_count };
        for (index, layer) in layers.iter().enumerate() {
            layer.check_layer(index, network.get_predicate_counts())?;
        }
        Ok(network)
    }

    /// Returns the layers, first to last.
    pub fn get_layers(&self) -> &[Layer<f64>] {
        &self.layers
    }

    /// Converts the layers to the form that [`Self::new`] takes.
    pub fn to_layers(&self) -> Vec<Layer> {
        self.layers.iter().map(|layer| layer.map_weights(|weight| weight as f32)).collect()
    }

    /// Returns the paper's k.
    pub fn get_hop_count(&self) -> usize {
        self.hop_count
    }

    /// Returns the size of the network's vocabulary.
    pub fn get_predicate_counts(&self) -> PredicateCounts {
        let [relations, classes] =
            NodeKind::ALL.map(|kind| self.layers[0].biases[kind as usize].len());
        PredicateCounts { relations, classes }
    }
}

impl TryFrom<(Vec<Layer>, usize)> for PaperNetwork {
    type Error = Error;

    fn try_from((layers, hop_count): (Vec<Layer>, usize)) -> Result<Self, Error> {
        Self::new(&layers, hop_count)
    }
}

impl From<PaperNetwork> for (Vec<Layer>, usize) {
    fn from(network: PaperNetwork) -> Self {
        (network.to_layers(), network.hop_count)
    }
}
