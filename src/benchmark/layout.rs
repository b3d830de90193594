//! The directory layouts of the public benchmarks.

use std::path::{Path, PathBuf};

use super::error::BenchmarkError;

/// The paths of a benchmark's files.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    /// The directory's name.
    pub name: String,
    pub(super) train: PathBuf,
    pub(super) valid: Option<PathBuf>,
    /// The graph that test facts are scored on, if it is not the training graph.
    pub(super) test_graph: Option<PathBuf>,
    /// Samples of labelled test facts.
    pub(super) labelled: Vec<PathBuf>,
    /// Test facts to rank.
    pub(super) ranked: Vec<PathBuf>,
    /// False validation facts.
    pub(super) valid_negatives: Option<PathBuf>,
    /// False test facts.
    pub(super) test_negatives: Option<PathBuf>,
}

impl Layout {
    /// Iterates over the files that a run reads.
    pub fn iter_files(&self) -> impl Iterator<Item = &PathBuf> {
        let tests = self.labelled.iter().chain(&self.ranked).chain(&self.test_negatives);
        let valid = self.valid.iter().chain(&self.valid_negatives);
        tests.chain(valid).chain([&self.train]).chain(&self.test_graph)
    }

    /// Detects a typed, inductive or transductive benchmark. For an inductive one, `directory` is
    /// either `NAME` or `NAME_ind`.
    pub fn from_directory(directory: &Path) -> Result<Self, BenchmarkError> {
        let layout_error = || BenchmarkError::UnknownLayout(directory.into());
        let directory = directory.canonicalize().map_err(|_| layout_error())?;
        let name = directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let training_directory =
            name.strip_suffix("_ind").map(|name| directory.with_file_name(name));
        if let Some(training_directory) = training_directory.filter(|path| path.is_dir()) {
            return Self::from_directory(&training_directory);
        }
        let find_file = |path: &str| Some(directory.join(path)).filter(|path| path.is_file());
        let mut layout = Self {
            train: find_file("train/train_w_types.txt")
                .or_else(|| find_file("train.txt"))
                .ok_or_else(layout_error)?,
            valid: find_file("valid-labeled-typed.txt").or_else(|| find_file("valid.txt")),
            test_graph: find_file("test/test_graph_w_types.txt"),
            labelled: Vec::new(),
            ranked: Vec::new(),
            valid_negatives: find_file("valid_negatives.txt"),
            test_negatives: find_file("test_negatives.txt"),
            name,
        };
        let test_directory = directory.with_file_name(format!("{}_ind", layout.name));
        if layout.test_graph.is_some() {
            let entries = directory.join("test").read_dir().map_err(|_| layout_error())?.flatten();
            let samples = entries.filter(|entry| {
                entry.file_name().to_string_lossy().ends_with("_with_truth_values.txt")
            });
            layout.labelled = samples.map(|entry| entry.path()).collect();
            layout.labelled.sort();
        } else if test_directory.is_dir() {
            layout.test_graph = Some(test_directory.join("train.txt"));
            layout.ranked = vec![test_directory.join("valid.txt"), test_directory.join("test.txt")];
        } else {
            layout.ranked.extend(find_file("test.txt"));
        }
        let has_test_facts = !layout.labelled.is_empty() || !layout.ranked.is_empty();
        has_test_facts.then_some(layout).ok_or_else(layout_error)
    }
}
