//! Conversion between layers and the parameter matrices of training.

use ndarray::{Array2, ArrayView2, Axis, s};
use rgr_tensor::LANES;

use super::network::{Layer, NodeKind, WeightBlock};
use crate::predicate_counts::PredicateCounts;

/// The matrices of a layer are its blocks, then its biases.
pub(super) const MATRICES_PER_LAYER: usize = WeightBlock::ALL.len() + NodeKind::ALL.len();

/// Returns the index of a bias among the matrices of its layer.
pub(super) fn get_bias_index(kind: NodeKind) -> usize {
    WeightBlock::ALL.len() + kind as usize
}

pub(super) fn pad_width(width: usize) -> usize {
    width.max(1).next_multiple_of(LANES)
}

/// Parameters are padded to whole SIMD vectors, and the last layer is transposed because it is
/// read by head predicate. Padding starts at 0 and receives no gradient.
#[derive(Clone, Copy)]
pub(super) struct ParameterLayout {
    pub counts: PredicateCounts,
    pub layer_count: usize,
}

impl ParameterLayout {
    pub fn get_padded_width(self, kind: NodeKind) -> usize {
        pad_width(kind.count_features(self.counts))
    }

    pub fn pack_layers(self, layers: &[Layer]) -> Vec<Array2<f32>> {
        let mut packed = Vec::new();
        for (index, Layer { blocks, biases }) in layers.iter().enumerate() {
            let mut push_padded = |matrix: ArrayView2<f32>, row_count| {
                let mut padded = Array2::zeros((row_count, pad_width(matrix.ncols())));
                padded.slice_mut(s![..matrix.nrows(), ..matrix.ncols()]).assign(&matrix);
                packed.push(self.transpose_if_last(index, padded));
            };
            blocks.iter().for_each(|block| push_padded(block.view(), pad_width(block.nrows())));
            biases.iter().for_each(|bias| push_padded(bias.view().insert_axis(Axis(0)), 1));
        }
        packed
    }

    pub fn unpack_layers(self, parameters: Vec<Array2<f32>>) -> Vec<Layer> {
        let layers = parameters.chunks(MATRICES_PER_LAYER).enumerate().map(|(layer, matrices)| {
            let get_matrix = |index: usize| self.transpose_if_last(layer, matrices[index].clone());
            let blocks = WeightBlock::ALL.map(|block| {
                let (row_count, column_count) = block.get_shape(self.counts);
                get_matrix(block as usize).slice_move(s![..row_count, ..column_count])
            });
            let biases = NodeKind::ALL.map(|kind| {
                get_matrix(get_bias_index(kind))
                    .slice_move(s![0, ..kind.count_features(self.counts)])
            });
            Layer { blocks, biases }
        });
        layers.collect()
    }

    fn transpose_if_last(self, layer: usize, matrix: Array2<f32>) -> Array2<f32> {
        if layer + 1 == self.layer_count { matrix.reversed_axes() } else { matrix }
    }

    /// The constants that follow the parameters. A one-layer network needs identity matrices to
    /// convert its sparse input to dense rows.
    pub fn build_constants(self) -> Vec<Array2<f32>> {
        let kinds = NodeKind::ALL.into_iter().filter(|_| self.layer_count == 1);
        kinds.map(|kind| Array2::eye(self.get_padded_width(kind))).collect()
    }
}
