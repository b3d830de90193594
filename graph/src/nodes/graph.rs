//! The dataset of a node classification task.

use std::ops::RangeInclusive;

use rayon::prelude::*;

use super::attributes::{FeatureValues, NodeFeatures, NodeLabels};
use super::names::NodeNames;
use super::split::NodeSplit;

/// The maximum number of nodes.
pub const MAX_NODES: usize = 1 << 28;

/// The maximum number of classes.
pub const MAX_CLASSES: usize = 4096;

/// A graph with features and labels. Node ids start at 0 and span all node types.
#[derive(Clone, Debug, Default)]
pub struct NodeGraph {
    /// The names of the nodes.
    pub nodes: NodeNames,
    /// The node types of a heterogeneous graph. A node may have any number of them.
    pub types: Vec<NodeType>,
    /// The edges, by relation.
    pub relations: Vec<Relation>,
    /// The input features.
    pub features: NodeFeatures,
    /// The prediction targets.
    pub labels: NodeLabels,
    /// The dataset's own split.
    pub split: Option<NodeSplit>,
    /// Whether [`add_inverse_edges`](Self::add_inverse_edges) was called.
    pub has_inverse_edges: bool,
}

/// A type of node, such as `author`.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeType {
    /// The name of the type.
    pub name: String,
    /// The nodes of this type.
    pub nodes: Vec<u32>,
}

/// The edges of one relation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Relation {
    /// The name of the relation.
    pub name: String,
    /// The subject and object of each edge.
    pub edges: Vec<[u32; 2]>,
    /// The probability of each edge, or `None` if all are 1.
    pub probabilities: Option<Vec<f32>>,
}

/// An inconsistency between the fields of a [`NodeGraph`].
#[derive(Debug, thiserror::Error)]
pub enum NodeGraphError {
    /// A field, its length, and the valid lengths.
    #[error("the graph is inconsistent: {0} has length {1}; expected {2:?}")]
    InvalidLength(&'static str, usize, RangeInclusive<usize>),
    /// A field, an id in it, and the exclusive upper bound.
    #[error("the graph is inconsistent: {0} has the id {1}, which is out of range 0..{2}")]
    IdOutOfRange(&'static str, u32, usize),
    /// An edge probability outside `0..=1`.
    #[error("the graph is inconsistent: the edge probability {0} is not from 0 to 1")]
    InvalidProbability(f32),
    /// `labels.labelled` is not in ascending order.
    #[error("the graph is inconsistent: labels.labelled is not sorted")]
    UnsortedLabels,
}

type Result = std::result::Result<(), NodeGraphError>;

fn check_length(field: &'static str, length: usize, valid: RangeInclusive<usize>) -> Result {
    valid.contains(&length).then_some(()).ok_or(NodeGraphError::InvalidLength(field, length, valid))
}

fn check_ids<'a>(
    field: &'static str,
    ids: impl IntoIterator<Item = &'a u32>,
    end: usize,
) -> Result {
    let invalid = ids.into_iter().find(|&&id| id as usize >= end);
    invalid.map_or(Ok(()), |&id| Err(NodeGraphError::IdOutOfRange(field, id, end)))
}

impl NodeGraph {
    /// Makes each relation symmetric.
    pub fn add_inverse_edges(&mut self) {
        self.has_inverse_edges = true;
        for relation in &mut self.relations {
            let count = relation.edges.len();
            relation.edges.reserve_exact(count);
            relation.edges.extend_from_within(..);
            relation.edges[count..].iter_mut().for_each(|edge| edge.reverse());
            relation.probabilities.iter_mut().for_each(|values| values.extend_from_within(..));
            relation.sort_edges();
        }
    }

    /// Checks that all ids and lengths agree. A graph that was read from files always passes.
    pub fn validate(&self) -> Result {
        let Self { nodes, types, relations, features, labels, split, .. } = self;
        let (count, width) = (nodes.len(), features.names.len());
        check_length("nodes", count, 0..=MAX_NODES)?;
        check_ids("types", types.iter().flat_map(|node_type| &node_type.nodes), count)?;
        check_ids("split", split.iter().flat_map(NodeSplit::get_parts).flatten(), count)?;
        for Relation { edges, probabilities, .. } in relations {
            check_ids("edges", edges.as_flattened(), count)?;
            let Some(probabilities) = probabilities else { continue };
            check_length("probabilities", probabilities.len(), edges.len()..=edges.len())?;
            if let Some(&value) = probabilities.iter().find(|value| !(0.0..=1.0).contains(*value)) {
                return Err(NodeGraphError::InvalidProbability(value));
            }
        }
        match &features.values {
            FeatureValues::Dense(values) => {
                check_length("features", values.len(), count * width..=count * width)?
            }
            FeatureValues::Sparse(rows) => {
                check_length("features", rows.len(), count..=count)?;
                check_ids("features", rows.get_items().iter().map(|(column, _)| column), width)?
            }
        }
        let NodeLabels { classes, multi_label, labelled, classes_by_node } = labels;
        check_length("labels.classes", classes.len(), 0..=MAX_CLASSES)?;
        check_length("labels.classes_by_node", classes_by_node.len(), count..=count)?;
        check_ids("labels.classes_by_node", classes_by_node.get_items(), classes.len())?;
        check_ids("labels.labelled", labelled, count)?;
        for &node in labelled.iter().filter(|_| !multi_label) {
            check_length("a row of labels", classes_by_node[node as usize].len(), 1..=1)?;
        }
        labelled.is_sorted().then_some(()).ok_or(NodeGraphError::UnsortedLabels)
    }
}

impl Relation {
    /// Sorts the edges and removes duplicates, keeping the highest probability of each.
    pub fn sort_edges(&mut self) {
        if let Some(probabilities) = &mut self.probabilities {
            let mut rows: Vec<_> = self.edges.drain(..).zip(probabilities.drain(..)).collect();
            rows.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
            rows.dedup_by_key(|&mut (edge, _)| edge);
            (self.edges, *probabilities) = rows.into_iter().unzip();
        } else {
            let get_key = |&[from, to]: &[u32; 2]| u64::from(from) << 32 | u64::from(to);
            self.edges.par_sort_unstable_by_key(get_key);
            self.edges.dedup();
        }
    }
}
