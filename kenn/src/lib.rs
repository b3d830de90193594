//! Knowledge Enhanced Neural Networks (Daniele and Serafini; Werner, Layaïda and Genèves).
//!
//! A base network computes a preactivation for each node and class. Layers of clause enhancers then
//! adjust the preactivations toward satisfying the [`Knowledge`]. [`train`] fits both together, an
//! [`Experiment`] repeats that over splits and seeds, and an [`Enhancer`] applies the same layers
//! to the output of an external model.

mod base_layer;
mod clause_weights;
mod context;
mod encoder;
mod enhancer;
mod enhancer_layer;
mod error;
mod experiment;
mod explain;
mod grounding;
mod inference;
mod knowledge;
mod metrics;
mod model;
mod network;
mod operations;
mod options;
mod sampler;
mod satisfaction;
mod screening;
mod split;
#[cfg(test)]
mod tests;
mod train;
mod trainer;

pub use enhancer::{Enhancer, Gradients, Preactivations};
pub use error::KennError;
pub use experiment::{ClauseReport, Experiment, ExperimentReport, ExperimentRun, SplitSizes};
pub use explain::{ClauseContribution, NodeExplanation};
pub use knowledge::{
    Arguments, Clause, ClauseError, ClauseLiteral, ClauseWeight, Knowledge, KnowledgeError,
    KnowledgeSyntaxError, build_default_knowledge, parse_knowledge, read_knowledge,
};
pub use metrics::{MeanEstimate, NodeMetrics};
pub use model::{Model, Prediction};
/// The array library of this interface.
pub use ndarray;
pub use options::{BaseArchitecture, Batching, KennOptions};
pub use satisfaction::Satisfaction;
pub use split::{DEFAULT_TRAIN_FRACTION, SplitStrategy, create_random_split};
pub use train::{FittedModel, TrainedModels, train};
pub use trainer::TrainingProgress;
