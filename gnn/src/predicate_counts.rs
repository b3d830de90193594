//! The size of a model's vocabulary.

use rgr_graph::{DirectedRelation, Fact, Vocabulary};

/// The numbers of relations and classes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PredicateCounts {
    /// The number of relations.
    pub relations: usize,
    /// The number of classes.
    pub classes: usize,
}

impl PredicateCounts {
    /// Counts the predicates of `vocabulary`.
    pub fn from_vocabulary(vocabulary: &Vocabulary) -> Self {
        Self { relations: vocabulary.relations.len(), classes: vocabulary.classes.len() }
    }

    pub(crate) fn has_relation(self, relation: DirectedRelation) -> bool {
        relation.get_relation().as_index() < self.relations
    }

    pub(crate) fn has_predicate(self, fact: Fact) -> bool {
        match fact {
            Fact::Edge(edge) => edge.relation.as_index() < self.relations,
            Fact::Type(type_fact) => type_fact.class.as_index() < self.classes,
        }
    }
}
