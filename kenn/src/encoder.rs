//! Encoding a graph's features as the input of the base network.

use ndarray::Array2;
use rayon::prelude::*;
use rgr_graph::Names;
use rgr_graph::nodes::{FeatureValues, NodeGraph};
use rgr_tensor::{CsrStructure, Device, Entry, Matrix};
use serde::{Deserialize, Serialize};

use crate::error::{KennError, Result};
use crate::sampler::SparseMatrix;

/// Features with a higher fraction of non-zeros are encoded as measurements, not as a bag of words.
const MAX_SPARSE_DENSITY: f64 = 0.25;

/// The features that a model reads, and their scaling.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Encoder {
    names: Names,
    /// The mean and inverse standard deviation of each dense feature on the training nodes. `None`
    /// for sparse features: a value `v` becomes `ln(1 + v)`, and each row is scaled to length 1.
    standardisation: Option<Vec<[f32; 2]>>,
}

/// The features of a batch's rows.
#[expect(clippy::large_enum_variant, reason = "a batch has only one")]
pub(crate) enum EncodedFeatures {
    Sparse(SparseMatrix),
    Dense(Matrix),
}

/// An encoder that is bound to one graph.
pub(crate) struct BoundEncoder<'a> {
    encoder: &'a Encoder,
    graph: &'a NodeGraph,
    /// Maps a feature of the graph to its input column.
    columns: Vec<Option<u32>>,
}

impl Encoder {
    pub fn from_train_nodes(graph: &NodeGraph, nodes: &[u32]) -> Self {
        let features = &graph.features;
        // Implicit zeros add nothing to these sums.
        let (mut sums, mut nonzero_count) = (vec![[0.0; 2]; features.names.len()], 0.0);
        for &node in nodes {
            features.visit_values(node, |column, value| {
                let (value, [sum, squares]) = (f64::from(value), &mut sums[column]);
                (*sum, *squares) = (*sum + value, *squares + value * value);
                nonzero_count += f64::from(value != 0.0);
            });
        }
        // Unused sparse columns count toward the density, or a few nodes would always appear dense.
        // Unused dense columns do not, since they belong to other node types.
        let column_count = match features.values {
            FeatureValues::Dense(_) => sums.iter().filter(|[_, squares]| *squares > 0.0).count(),
            FeatureValues::Sparse(_) => sums.len(),
        };
        let node_count = nodes.len() as f64;
        let standardisation = sums.iter().map(|[sum, squares]| {
            let (mean, square) = (sum / node_count, squares / node_count);
            let variance = square - mean * mean;
            let deviation =
                if variance > 1e-10 * square { variance.sqrt() } else { mean.abs().max(1.0) };
            [mean as f32, deviation.max(1e-30).recip() as f32]
        });
        let is_dense = nonzero_count > MAX_SPARSE_DENSITY * node_count * column_count as f64;
        let standardisation = is_dense.then(|| standardisation.collect());
        Self { names: features.names.clone(), standardisation }
    }

    /// Returns the number of input columns. Without any feature there is one, which is always 0.
    pub fn get_width(&self) -> usize {
        self.names.len().max(1)
    }

    pub fn is_valid(&self) -> bool {
        self.standardisation.as_ref().is_none_or(|columns| {
            columns.len() == self.get_width() && columns.iter().flatten().all(|x| x.is_finite())
        })
    }

    /// Matches the features of `graph` by name. Those that the encoder does not know are ignored.
    pub fn bind_graph<'a>(&'a self, graph: &'a NodeGraph) -> Result<BoundEncoder<'a>> {
        let columns: Vec<_> =
            graph.features.names.iter().map(|name| self.names.find_id(name)).collect();
        if !self.names.is_empty() && columns.iter().all(Option::is_none) {
            return Err(KennError::MissingFeatures(self.names.len()));
        }
        Ok(BoundEncoder { encoder: self, graph, columns })
    }
}

impl BoundEncoder<'_> {
    fn visit_features(&self, node: u32, mut visit: impl FnMut(u32, f32)) {
        self.graph.features.visit_values(node, |feature, value| {
            self.columns[feature].iter().for_each(|&column| visit(column, value));
        });
    }

    pub fn encode_nodes(
        &self,
        device: &Device,
        nodes: &[u32],
        is_training: bool,
    ) -> Result<EncodedFeatures> {
        let width = self.encoder.get_width();
        if let Some(standardisation) = &self.encoder.standardisation {
            let mut rows = Array2::zeros((nodes.len(), width));
            rows.outer_iter_mut().into_par_iter().zip(nodes).for_each(|(row, &node)| {
                let row = row.into_slice().unwrap_or_default();
                self.visit_features(node, |column, value| row[column as usize] = value);
                for (value, [mean, scale]) in row.iter_mut().zip(standardisation) {
                    *value = (*value - mean) * scale;
                }
            });
            return Ok(EncodedFeatures::Dense(device.upload(rows.view())?));
        }
        let (mut rows, mut values, mut row) = (CsrStructure::default(), Vec::new(), Vec::new());
        for &node in nodes {
            let start = values.len();
            self.visit_features(node, |column, value| {
                if value != 0.0 {
                    row.push(Entry { column, slot: values.len() as u32 });
                    values.push(value.abs().ln_1p().copysign(value));
                }
            });
            let norm = values[start..].iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt();
            values[start..].iter_mut().for_each(|x| *x = (f64::from(*x) / norm) as f32);
            rows.push_row(row.drain(..));
        }
        SparseMatrix::upload(device, rows, &values, is_training.then_some(width))
            .map(EncodedFeatures::Sparse)
    }
}
