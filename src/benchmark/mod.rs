//! Runs the public link-prediction benchmarks, each by its own protocol: train, evaluate, verify.

mod error;
mod layout;
mod run;

pub use error::BenchmarkError;
pub use layout::Layout;
pub use run::{BenchmarkResult, InferenceMetrics};
