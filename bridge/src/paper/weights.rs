//! The correspondence between rules and weights: Tables 1 and 2.

use rgr_gnn::paper::WeightBlock::{self, *};
use rgr_graph::{ClassId, DirectedRelation, Feature};
use rgr_rules::mining::RuleShape;

/// Identifies a weight within a layer, by its block and the ids of its two predicates.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct WeightKey {
    pub block: WeightBlock,
    pub body: usize,
    pub head: usize,
}

/// The weight of each body atom. Empty if the model cannot represent the rule.
pub(super) fn locate_weights(shape: RuleShape) -> Vec<WeightKey> {
    let edge_atom = |directed: DirectedRelation, forward, backward| {
        (if directed.is_forward() { forward } else { backward }, directed.get_relation().as_index())
    };
    let incident_atom = |directed| edge_atom(directed, EntityAsSubject, EntityAsObject);
    let class_atom = |class: ClassId| (EntityFromSelf, class.as_index());
    let list_feature_atoms = |feature| match feature {
        Feature::Class(class) => vec![class_atom(class)],
        Feature::Relation(step) => vec![incident_atom(step)],
        Feature::Classes(a, b) => vec![class_atom(a), class_atom(b)],
        Feature::Neighbour(step, class) => {
            vec![incident_atom(step), (EntityFromNeighbours, class.as_index())]
        }
    };
    let (head, atoms) = match shape {
        RuleShape::Path(head, path) => match path.get_relations() {
            &[step] => (head.as_index(), vec![edge_atom(step, PairFromSelf, PairFromInverse)]),
            _ => return Vec::new(),
        },
        RuleShape::RelationPair(head, body) => {
            (head.as_index(), body.map(|relation| (PairFromSelf, relation.as_index())).into())
        }
        RuleShape::Type(head, body) => (head.as_index(), list_feature_atoms(body)),
    };
    atoms.into_iter().map(|(block, body)| WeightKey { block, body, head }).collect()
}

/// The zero-based index of the layer that encodes rules with `atom_count` body atoms.
pub(super) fn get_layer_index(atom_count: usize, layer_count: usize) -> usize {
    atom_count.min(layer_count) - 1
}
