//! The features and class labels of nodes.

use crate::interner::Names;
use crate::rows::Rows;

/// A feature vector for each node.
#[derive(Clone, Debug, Default)]
pub struct NodeFeatures {
    /// The names of the columns.
    pub names: Names,
    /// The matrix of nodes by columns.
    pub values: FeatureValues,
}

/// The storage of a feature matrix.
#[derive(Clone, Debug, PartialEq)]
pub enum FeatureValues {
    /// For each node, the non-zero columns and their values.
    Sparse(Rows<(u32, f32)>),
    /// All values, in row-major order.
    Dense(Vec<f32>),
}

impl Default for FeatureValues {
    fn default() -> Self {
        Self::Dense(Vec::new())
    }
}

impl NodeFeatures {
    /// Calls `visit` with the index and value of each stored column of `node`.
    #[inline]
    pub fn visit_values(&self, node: u32, mut visit: impl FnMut(usize, f32)) {
        let (node, width) = (node as usize, self.names.len());
        match &self.values {
            FeatureValues::Sparse(rows) => {
                rows[node].iter().for_each(|&(column, value)| visit(column as usize, value));
            }
            FeatureValues::Dense(values) => {
                let row = values[node * width..][..width].iter();
                row.enumerate().for_each(|(column, &value)| visit(column, value));
            }
        }
    }
}

/// The class labels of the nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeLabels {
    /// The names of the classes.
    pub classes: Names,
    /// Whether a node can have any number of classes, instead of exactly one.
    pub multi_label: bool,
    /// The sorted nodes whose classes are known.
    pub labelled: Vec<u32>,
    /// For each node, its class ids.
    pub classes_by_node: Rows<u32>,
}

impl NodeLabels {
    /// Whether the classes of `node` are known.
    pub fn is_labelled(&self, node: u32) -> bool {
        self.labelled.binary_search(&node).is_ok()
    }
}
