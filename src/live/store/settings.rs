//! The record of what a store was opened with.

use std::path::{Component, Path, PathBuf};

use rgr_graph::{Graph, PredicateMapping};
use serde::{Deserialize, Serialize};

pub(super) const MODEL_FILE_PREFIX: &str = "rgr-model-";

/// A graph file that a store was opened with.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct GraphFile {
    pub absolute_path: String,
    /// The path from the store's directory, which stays valid when both are moved together.
    pub relative_path: String,
    /// The result of [`compute_checksum`] for its last version.
    pub checksum: u64,
}

impl GraphFile {
    /// A symbolic link in the last component is not followed, so a new target is a new version.
    pub fn new(path: &Path, store_directory: &Path, checksum: u64) -> std::io::Result<Self> {
        let path = std::path::absolute(path)?;
        let directory = path.parent().and_then(|directory| directory.canonicalize().ok());
        let path = directory.zip(path.file_name()).map_or(path.clone(), |it| it.0.join(it.1));
        let base = store_directory.canonicalize()?;
        let shared_count =
            base.components().zip(path.components()).take_while(|(a, b)| a == b).count();
        let ascents = base.components().skip(shared_count).map(|_| Component::ParentDir);
        let relative: PathBuf = ascents.chain(path.components().skip(shared_count)).collect();
        let [absolute_path, relative_path] = [path, relative].map(|it| it.to_string_lossy().into());
        Ok(Self { absolute_path, relative_path, checksum })
    }
}

/// Returns the fact count in the upper half, and a CRC of the triples and `extra_names` below it.
pub(super) fn compute_checksum<'a>(
    graph: &'a Graph,
    extra_names: impl Iterator<Item = &'a str>,
) -> u64 {
    let mut hasher = crc32fast::Hasher::new();
    for name in graph.iter_triples().flatten().chain(extra_names) {
        hasher.update(name.as_bytes());
        hasher.update(&[0xff]);
    }
    (graph.get_facts().len() as u64) << 32 | u64::from(hasher.finalize())
}

/// A model file in the store's directory.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredModel {
    /// The commit that added it, which makes the file name unique.
    pub commit_number: u64,
    pub trusts_names: bool,
    pub excluded: Vec<String>,
}

impl StoredModel {
    pub fn get_file_name(&self) -> String {
        format!("{MODEL_FILE_PREFIX}{}.rgr", self.commit_number)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::live) struct Settings {
    pub reads_axioms: bool,
    /// The type predicates of all runs and models, and the exclusions that were given explicitly.
    pub mapping: PredicateMapping,
    /// The text of the rules that the store was last opened with, without their facts.
    pub(super) startup_rules: String,
    /// Indexed by source id, from `FIRST_FILE_SOURCE`.
    pub(super) graph_files: Vec<GraphFile>,
    pub(super) model: Option<StoredModel>,
    /// The checksum of the last graph under format 1, until the store is opened with it again.
    pub(super) version1_checksum: Option<u64>,
}

impl Settings {
    /// Whether the facts of the last graph under format 1 are not yet attributed to their files.
    pub fn expects_version1_graph(&self) -> bool {
        self.version1_checksum.is_some()
    }

    /// The mapping of all facts and transactions, including the exclusions of the model.
    pub fn get_effective_mapping(&self) -> PredicateMapping {
        let excluded = self.model.iter().flat_map(|model| model.excluded.clone()).collect();
        self.mapping.merge(&PredicateMapping { excluded, ..Default::default() })
    }
}
