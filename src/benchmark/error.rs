//! The errors of a benchmark run.

use std::path::PathBuf;

use rgr_formats::ReadError;

/// An error in running a benchmark.
#[derive(Debug, thiserror::Error)]
pub enum BenchmarkError {
    /// The directory has no known layout.
    #[error(
        "{} is not a benchmark directory: it needs train.txt and test.txt, or \
         train/train_w_types.txt, test/test_graph_w_types.txt and test/*_with_truth_values.txt",
        .0.display()
    )]
    UnknownLayout(PathBuf),
    /// A file could not be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// Training or evaluating failed.
    #[error(transparent)]
    Model(#[from] rgr_bridge::Error),
}
