//! The nodes of a training graph, and the senders of each node's messages.

use rayon::prelude::*;
use rgr_graph::{EntityId, Fact, Facts, Index, Rows};

use super::inference_graph::InferenceGraph;
use super::layout::ParameterLayout;
use super::network::{NodeKind, WeightBlock};
use crate::error::Error;

/// The maximum number of features over all pair nodes. Each takes 8 bytes in every hidden layer.
const MAX_PAIR_FEATURES: usize = 1 << 31;

/// The node and the predicate of each labelled fact of one [`NodeKind`].
#[derive(Default)]
pub(super) struct Examples {
    pub nodes: Vec<u32>,
    pub predicates: Vec<u32>,
}

/// One training graph. The pair of a labelled fact is read-only unless it is also a pair node.
pub(super) struct TrainingGraph {
    /// Indexed by [`NodeKind`]: the predicates that hold at each node.
    pub inputs: [Rows<u32>; 2],
    /// Indexed by [`WeightBlock`]: the nodes that each node receives messages from.
    pub senders: [Rows<u32>; 8],
    /// Indexed by [`NodeKind`].
    pub examples: [Examples; 2],
}

impl TrainingGraph {
    pub fn new(
        input: &Facts,
        labelled: &[Fact],
        hop_count: usize,
        layout: ParameterLayout,
    ) -> Result<Self, Error> {
        let index = Index::new(input);
        let graph = InferenceGraph::new(&index, hop_count)?;
        let pair_nodes = graph.pair_objects.iter_entries();
        let mut pairs: Vec<_> = pair_nodes.map(|(a, &b)| (EntityId(a as u32), b)).collect();
        for fact in labelled {
            if let Fact::Edge(edge) = fact {
                pairs.extend([(edge.subject, edge.object), (edge.object, edge.subject)]);
            }
        }
        pairs.par_sort_unstable();
        pairs.dedup();
        let feature_count = pairs.len() * layout.get_padded_width(NodeKind::Pair);
        let advice = "lower k, or use the path preset";
        Error::check_limit(feature_count, MAX_PAIR_FEATURES, "features of pair nodes", advice)?;
        let entity_count = index.get_entity_count();
        let objects =
            Rows::from_entries(entity_count, pairs.iter().map(|&(a, b)| (a.as_index(), b)));
        let find_row = |subject: EntityId, object| {
            let offset = objects[subject.as_index()].partition_point(|&other| other < object);
            (objects.get_span(subject.as_index()).start + offset) as u32
        };
        let map_pairs = |get_sender: &(dyn Fn(usize) -> u32 + Sync)| {
            Rows::from_fn(pairs.len(), |pair, out| out.push(get_sender(pair)))
        };
        let map_pair_nodes = |get_sender: &(dyn Fn(EntityId, EntityId) -> u32 + Sync)| {
            Rows::from_fn(entity_count, |a, out| {
                let subject = EntityId(a as u32);
                out.extend(graph.pair_objects[a].iter().map(|&b| get_sender(subject, b)));
            })
        };
        let senders = WeightBlock::ALL.map(|block| match block {
            WeightBlock::PairFromSelf => map_pairs(&|row| row as u32),
            WeightBlock::PairFromInverse => map_pairs(&|row| find_row(pairs[row].1, pairs[row].0)),
            WeightBlock::PairFromSubject => map_pairs(&|row| pairs[row].0.0),
            WeightBlock::PairFromObject => map_pairs(&|row| pairs[row].1.0),
            WeightBlock::EntityFromSelf => index.get_entities().map(|entity| [entity.0]).collect(),
            WeightBlock::EntityFromNeighbours => map_pair_nodes(&|_, b| b.0),
            WeightBlock::EntityAsSubject => map_pair_nodes(&|a, b| find_row(a, b)),
            WeightBlock::EntityAsObject => map_pair_nodes(&|a, b| find_row(b, a)),
        });
        let relations = Rows::from_fn(pairs.len(), |row, out| {
            let steps = graph.find_relations(pairs[row].0, pairs[row].1);
            out.extend(steps.filter(|step| step.is_forward()).map(|step| step.get_relation().0));
        });
        let iter_classes = |entity| index.get_classes(entity).iter().map(|class| class.0);
        let inputs = [relations, index.get_entities().map(iter_classes).collect()];
        let mut examples = <[Examples; 2]>::default();
        for fact in labelled {
            let (kind, node, predicate) = match fact {
                Fact::Edge(edge) => {
                    (NodeKind::Pair, find_row(edge.subject, edge.object), edge.relation.0)
                }
                Fact::Type(fact) => (NodeKind::Entity, fact.entity.0, fact.class.0),
            };
            examples[kind as usize].nodes.push(node);
            examples[kind as usize].predicates.push(predicate);
        }
        Ok(Self { inputs, senders, examples })
    }
}
