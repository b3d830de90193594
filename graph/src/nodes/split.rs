//! The training, validation and test nodes.

use super::attributes::NodeLabels;

/// Three disjoint sets of labelled nodes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeSplit {
    /// The training nodes.
    pub train: Vec<u32>,
    /// The validation nodes, for early stopping.
    pub valid: Vec<u32>,
    /// The test nodes.
    pub test: Vec<u32>,
}

/// A node that makes a [`NodeSplit`] invalid.
#[derive(Debug, thiserror::Error)]
pub enum SplitError {
    /// The node occurs more than once.
    #[error("node {0} is in two parts of the split")]
    DuplicateNode(u32),
    /// The node has no label.
    #[error("node {0} is in the split but has no label")]
    UnlabelledNode(u32),
}

impl NodeSplit {
    /// Sorts and deduplicates the training, validation and test nodes.
    pub fn from_parts(parts: [Vec<u32>; 3]) -> Self {
        let [train, valid, test] = parts.map(|mut part| {
            part.sort_unstable();
            part.dedup();
            part
        });
        Self { train, valid, test }
    }

    /// Returns the training, validation and test nodes.
    pub fn get_parts(&self) -> [&[u32]; 3] {
        [&self.train, &self.valid, &self.test]
    }

    /// Returns the same validation and test nodes, with all other labelled nodes for training.
    pub fn with_remaining_as_train(&self, labels: &NodeLabels) -> Self {
        let held_out: foldhash::HashSet<_> = self.valid.iter().chain(&self.test).collect();
        let train = labels.labelled.iter().filter(|node| !held_out.contains(node));
        Self { train: train.copied().collect(), ..self.clone() }
    }

    /// Checks that the parts are disjoint and that `labels` covers them.
    pub fn validate(&self, labels: &NodeLabels) -> Result<(), SplitError> {
        let mut nodes = self.get_parts().concat();
        nodes.sort_unstable();
        if let Some(pair) = nodes.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(SplitError::DuplicateNode(pair[0]));
        }
        let unlabelled = nodes.into_iter().find(|&node| !labels.is_labelled(node));
        unlabelled.map_or(Ok(()), |node| Err(SplitError::UnlabelledNode(node)))
    }
}
