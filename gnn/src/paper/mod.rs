//! The monotone graph network of Wang, Ma, Wang and Zhuang, "Rule-Guided Graph Neural Networks for
//! Explainable Knowledge Graph Reasoning". Equations and tables are numbered as in that paper.

mod forward;
mod inference;
mod inference_graph;
mod layout;
mod negatives;
mod network;
mod options;
mod scorer;
#[cfg(test)]
mod tests;
mod train;
mod training_graph;

pub use inference_graph::MAX_PAIR_NODES;
pub use network::{Layer, NodeKind, PaperNetwork, WeightBlock};
pub use options::{MAX_LAYERS, PaperOptions};
pub use train::{PaperTask, WeightBound, train_model};
