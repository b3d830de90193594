//! Splits into training, validation and test nodes. Random ones follow KENN's published protocol.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rgr_graph::nodes::{NodeGraph, NodeLabels, NodeSplit};
use rgr_tensor::SeededRng;

use crate::error::{KennError, Result, require};

/// The training fraction of a graph without a split.
pub const DEFAULT_TRAIN_FRACTION: f64 = 0.75;
const VALIDATION_FRACTION: f64 = 0.2;

/// How the training, validation and test nodes are selected.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SplitStrategy {
    /// The graph's own split, or else a random one with [`DEFAULT_TRAIN_FRACTION`].
    #[default]
    Given,
    /// The graph's own validation and test nodes. All other labelled nodes are training nodes.
    TrainOnRest,
    /// A class-balanced [random split](create_random_split) with this fraction for each run.
    Fraction(f64),
}

impl SplitStrategy {
    pub(crate) fn create_split(self, graph: &NodeGraph, seed: u64) -> Result<NodeSplit> {
        let labels = &graph.labels;
        let split_randomly =
            |fraction| create_random_split(labels, &labels.labelled, fraction, true, seed);
        let given = match (self, &graph.split) {
            (Self::Fraction(fraction), _) => return split_randomly(fraction),
            (Self::Given, None) => return split_randomly(DEFAULT_TRAIN_FRACTION),
            (Self::Given, Some(split)) => split.clone(),
            (Self::TrainOnRest, Some(split)) => split.with_remaining_as_train(labels),
            (Self::TrainOnRest, None) => return Err(KennError::MissingSplit),
        };
        if !given.valid.is_empty() || given.train.is_empty() {
            return Ok(given);
        }
        let inner_split = create_random_split(labels, &given.train, 1.0, false, seed)?;
        Ok(NodeSplit { test: given.test, ..inner_split })
    }
}

/// Splits the labelled `nodes`: four fifths of `fraction` for training, one fifth for validation
/// and the remainder for testing. With `is_balanced` and single labels, each class contributes the
/// same number of training nodes, or all its nodes if it has fewer.
pub fn create_random_split(
    labels: &NodeLabels,
    nodes: &[u32],
    fraction: f64,
    is_balanced: bool,
    seed: u64,
) -> Result<NodeSplit> {
    let (name, node_count) = ("the training fraction", nodes.len());
    require(fraction > 0.0 && fraction <= 1.0, name, fraction, "above 0 and at most 1")?;
    for &node in nodes {
        let is_labelled =
            labels.is_labelled(node) && (node as usize) < labels.classes_by_node.len();
        require(is_labelled, "a node to split", node, "a labelled node")?;
        for &class in &labels.classes_by_node[node as usize] {
            let expected = format_args!("below {}", labels.classes.len());
            require((class as usize) < labels.classes.len(), "a class id", class, expected)?;
        }
    }
    let test_start = (fraction * node_count as f64).round() as usize;
    let train_count = test_start - (VALIDATION_FRACTION * test_start as f64).round() as usize;
    let expected = format_args!("enough to select one of the {node_count} labelled nodes");
    require(train_count > 0, name, fraction, expected)?;

    let mut random = SeededRng::seed_from_u64(seed);
    random.jump();
    let mut nodes = nodes.to_vec();
    nodes.shuffle(&mut random);
    if is_balanced && !labels.multi_label {
        let mut quotas = vec![train_count / labels.classes.len().max(1); labels.classes.len()];
        let (chosen, mut others): (Vec<_>, Vec<_>) = nodes.iter().partition(|&&node| {
            labels.classes_by_node[node as usize].iter().any(|&class| {
                let quota = &mut quotas[class as usize];
                quota.checked_sub(1).map(|remaining| *quota = remaining).is_some()
            })
        });
        // The large classes filled their quotas first, so their nodes come first in `others`.
        others.shuffle(&mut random);
        nodes = [chosen, others].concat();
    }
    let ranges = [0..train_count, train_count..test_start, test_start..node_count];
    let [train, valid, test] = ranges.map(|range| {
        let mut part = nodes[range].to_vec();
        part.sort_unstable();
        part
    });
    Ok(NodeSplit { train, valid, test })
}
