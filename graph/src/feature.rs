//! Conditions on one entity, of one or two atoms.

use serde::{Deserialize, Serialize};

use crate::fact::{ClassId, DirectedRelation, EntityId, Fact, TypeFact};
use crate::index::Index;

/// A condition on an entity `X`: the body of a rule that concludes a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Feature {
    /// `c(X)`, the body of R3.
    Class(ClassId),
    /// `p(X, Y)` or `p(Y, X)`, the body of R4 or R5.
    Relation(DirectedRelation),
    /// `c(X), d(X)` with `c < d`, the body of R7.
    Classes(ClassId, ClassId),
    /// `p(X, Y), c(Y)` or `p(Y, X), c(Y)`, the body of R8 or R9.
    Neighbour(DirectedRelation, ClassId),
}

impl Index {
    /// Returns the features that hold for `entity`, sorted.
    pub fn collect_features(&self, entity: EntityId) -> Vec<Feature> {
        let classes = self.get_classes(entity);
        let mut features: Vec<_> = classes.iter().copied().map(Feature::Class).collect();
        features.extend(self.get_relations(entity).map(|(it, _)| Feature::Relation(it)));
        for (index, &first) in classes.iter().enumerate() {
            features.extend(classes[index + 1..].iter().map(|&it| Feature::Classes(first, it)));
        }
        let mut seen: Vec<ClassId> = Vec::new();
        self.prefetch_classes(self.get_targets(entity));
        for (relation, neighbours) in self.get_relations(entity) {
            seen.extend(neighbours.iter().flat_map(|&neighbour| self.get_classes(neighbour)));
            seen.sort_unstable();
            seen.dedup();
            features.extend(seen.drain(..).map(|class| Feature::Neighbour(relation, class)));
        }
        features
    }

    /// Returns facts that make `feature` hold for `entity`, or `None` if it does not hold.
    pub fn find_witness(&self, entity: EntityId, feature: Feature) -> Option<Vec<Fact>> {
        let find_type = |entity, class| {
            Some(Fact::Type(TypeFact { entity, class })).filter(|&fact| self.contains(fact))
        };
        let iter_edges = |relation| {
            let targets = self.get_neighbours(entity, relation).iter();
            targets.map(move |&target| (Fact::Edge(relation.to_edge(entity, target)), target))
        };
        match feature {
            Feature::Class(class) => Some(vec![find_type(entity, class)?]),
            Feature::Relation(relation) => iter_edges(relation).next().map(|(edge, _)| vec![edge]),
            Feature::Classes(first, second) => {
                Some(vec![find_type(entity, first)?, find_type(entity, second)?])
            }
            Feature::Neighbour(relation, class) => iter_edges(relation)
                .find_map(|(edge, target)| Some(vec![edge, find_type(target, class)?])),
        }
    }
}
