//! Graphs whose nodes have features and labels, for node classification.

mod attributes;
mod graph;
mod names;
mod split;

pub use attributes::{FeatureValues, NodeFeatures, NodeLabels};
pub use graph::{MAX_CLASSES, MAX_NODES, NodeGraph, NodeGraphError, NodeType, Relation};
pub use names::{NodeNames, NodeRange};
pub use split::{NodeSplit, SplitError};
