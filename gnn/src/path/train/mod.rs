//! Training of the path model, in two stages: ranking, then calibration.

mod batch;
mod calibration;
mod context;
mod examples;
mod export;
mod importance;
mod layout;
mod logistic;
mod matching;
mod operations;
mod parameters;
mod predicate_data;
mod query_sampler;
mod ranking;
mod selection;
mod stages;
mod statistics;
mod task;
#[cfg(test)]
mod tests;
mod training_set;

pub use stages::train_model;
pub use task::{CandidateRule, PathOptions, PathTask};
