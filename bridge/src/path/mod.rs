//! The path model: a log-linear model over path rules and entity features.

mod candidates;
mod denials;
mod floors;
mod model;
mod thresholds;

pub(crate) use model::PRESET_NAME;
