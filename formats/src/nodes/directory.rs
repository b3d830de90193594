//! Detecting the layout of a dataset's directory.

use std::path::Path;

use rgr_graph::nodes::NodeGraph;

use crate::error::{ReadError, ReadErrorKind};

/// Reads a `directory` of tab-separated files, or in OGB's raw layout. `split_scheme` names a
/// subdirectory of OGB's `split/`, and is required only if there are several.
pub fn read_node_graph(
    directory: &Path,
    split_scheme: Option<&str>,
) -> Result<NodeGraph, ReadError> {
    let kind = match (std::fs::read_dir(directory), directory.join("raw").is_dir(), split_scheme) {
        (Err(cause), ..) => cause.into(),
        #[cfg(feature = "ogb")]
        (_, true, _) => return super::ogb::read_dataset(directory, split_scheme),
        #[cfg(not(feature = "ogb"))]
        (_, true, _) => ReadErrorKind::FeatureDisabled { feature: "ogb" },
        (.., Some(scheme)) => ReadErrorKind::UnsupportedSplitScheme { scheme: scheme.into() },
        _ if directory.join("edges.tsv").exists() => return super::tsv::read_dataset(directory),
        _ => ReadErrorKind::UnknownLayout,
    };
    Err(kind.with_path(directory))
}
