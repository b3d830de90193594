//! The input files of a node dataset.

use std::path::{Path, PathBuf};

/// Lists the tables in `directory`, which an output file must not overwrite.
pub fn list_tables(directory: &Path) -> [PathBuf; 4] {
    ["edges.tsv", "features.tsv", "labels.tsv", "split.tsv"].map(|name| directory.join(name))
}
