//! Conditions on one entity, and the rules with constants that join two of them.

use rgr_graph::{ClassId, DirectedRelation, EntityId, Fact, Index, TypeFact};
use serde::{Deserialize, Serialize};

use crate::predicate_counts::PredicateCounts;

/// A condition on an entity `X` that names no other entity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum EntityFeature {
    /// `X` has a neighbour in this directed relation.
    Relation(DirectedRelation),
    /// `X` has this class.
    Class(ClassId),
}

impl EntityFeature {
    /// The index in a table that has all directed relations, then all classes.
    pub(crate) fn to_index(self, counts: PredicateCounts) -> usize {
        match self {
            Self::Relation(relation) => relation.as_index(),
            Self::Class(class) => 2 * counts.relations + class.as_index(),
        }
    }

    pub(crate) fn from_index(index: usize, counts: PredicateCounts) -> Self {
        match index.checked_sub(2 * counts.relations) {
            None => Self::Relation(DirectedRelation(index as u32)),
            Some(class) => Self::Class(ClassId(class as u32)),
        }
    }

    pub(crate) fn is_valid(self, counts: PredicateCounts) -> bool {
        match self {
            Self::Relation(relation) => counts.has_relation(relation),
            Self::Class(class) => class.as_index() < counts.classes,
        }
    }

    /// The number of facts of `index` that give `entity` this feature.
    pub fn count_facts(self, index: &Index, entity: EntityId) -> usize {
        match self {
            Self::Relation(relation) => index.get_neighbours(entity, relation).len(),
            Self::Class(class) => index.get_classes(entity).contains(&class).into(),
        }
    }

    /// The facts of `index` that give `entity` this feature.
    pub(crate) fn list_facts(self, index: &Index, entity: EntityId) -> impl Iterator<Item = Fact> {
        (0..self.count_facts(index, entity)).map(move |rank| match self {
            Self::Relation(relation) => {
                Fact::Edge(relation.to_edge(entity, index.get_neighbours(entity, relation)[rank]))
            }
            Self::Class(class) => Fact::Type(TypeFact { entity, class }),
        })
    }

    /// The feature that `fact` gives its `argument`: 0 for the subject, 1 for the object.
    pub fn from_fact(fact: Fact, argument: usize) -> Self {
        match fact {
            Fact::Edge(edge) if argument == 0 => Self::Relation(edge.relation.to_forward()),
            Fact::Edge(edge) => Self::Relation(edge.relation.to_backward()),
            Fact::Type(fact) => Self::Class(fact.class),
        }
    }
}

/// The features of `entity` in order, each with its number of facts.
pub(crate) fn iter_entity_features(
    index: &Index,
    entity: EntityId,
) -> impl Iterator<Item = (EntityFeature, usize)> {
    let relations = index
        .get_relations(entity)
        .map(|(relation, targets)| (EntityFeature::Relation(relation), targets.len()));
    relations.chain(index.get_classes(entity).iter().map(|&class| (EntityFeature::Class(class), 1)))
}

/// An atom whose only variable in the head of its rule is `X`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Atom {
    /// `q(X, d)` or `q(d, X)`, for a constant `d`.
    Neighbour(DirectedRelation, EntityId),
    /// `c(X)`, `q(X, _)` or `q(_, X)`.
    Feature(EntityFeature),
}

impl Atom {
    /// The atom that `fact` is for its `argument`: 0 for the subject, 1 for the object.
    pub fn from_fact(fact: Fact, argument: usize) -> Self {
        match EntityFeature::from_fact(fact, argument) {
            EntityFeature::Relation(relation) => {
                Self::Neighbour(relation, fact.get_entities()[1 - argument])
            }
            class => Self::Feature(class),
        }
    }

    /// The atom's constant, if it has one.
    pub fn get_constant(self) -> Option<EntityId> {
        match self {
            Self::Neighbour(_, constant) => Some(constant),
            Self::Feature(_) => None,
        }
    }

    /// The same atom with another id for its constant, unless `map` has none.
    pub fn map_constant(self, map: impl FnOnce(EntityId) -> Option<EntityId>) -> Option<Self> {
        match self {
            Self::Neighbour(relation, constant) => Some(Self::Neighbour(relation, map(constant)?)),
            Self::Feature(_) => Some(self),
        }
    }

    /// The fact in which `X` is `entity`, and the other variable, if there is one, is `other`.
    pub fn to_fact(self, entity: EntityId, other: EntityId) -> Fact {
        match self {
            Self::Neighbour(relation, constant) => Fact::Edge(relation.to_edge(entity, constant)),
            Self::Feature(EntityFeature::Relation(relation)) => {
                Fact::Edge(relation.to_edge(entity, other))
            }
            Self::Feature(EntityFeature::Class(class)) => Fact::Type(TypeFact { entity, class }),
        }
    }

    /// A fact of `index` other than `excluded` by which the atom holds for `entity`.
    pub fn find_witness(self, index: &Index, entity: EntityId, excluded: Fact) -> Option<Fact> {
        match self {
            Self::Neighbour(..) => Some(self.to_fact(entity, entity))
                .filter(|&fact| fact != excluded && index.contains(fact)),
            Self::Feature(feature) => feature.list_facts(index, entity).find(|&it| it != excluded),
        }
    }

    fn is_valid(self, counts: PredicateCounts, entity_count: usize) -> bool {
        match self {
            Self::Neighbour(relation, constant) => {
                counts.has_relation(relation) && constant.as_index() < entity_count
            }
            Self::Feature(feature) => feature.is_valid(counts),
        }
    }

    /// Whether a rule can conclude this atom.
    pub(crate) fn is_head(self) -> bool {
        !matches!(self, Self::Feature(EntityFeature::Relation(_)))
    }
}

/// The atoms that hold for `entity`, in order.
pub(crate) fn iter_entity_atoms(index: &Index, entity: EntityId) -> impl Iterator<Item = Atom> {
    let neighbours =
        index.iter_links(entity).map(|(relation, target)| Atom::Neighbour(relation, target));
    neighbours.chain(iter_entity_features(index, entity).map(|(feature, _)| Atom::Feature(feature)))
}

/// A rule of one body atom that names an entity, such as `p(X, c) :- q(X, d)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ConstantRule {
    /// The conclusion. It has no variable but `X`.
    pub head: Atom,
    /// The condition.
    pub body: Atom,
}

impl ConstantRule {
    /// Whether the two atoms form a rule: they differ, and at least one has a constant.
    pub fn is_well_formed(self) -> bool {
        let Self { head, body } = self;
        head != body && head.is_head() && head.get_constant().or(body.get_constant()).is_some()
    }

    pub(crate) fn is_valid(self, counts: PredicateCounts, entity_count: usize) -> bool {
        self.is_well_formed()
            && [self.head, self.body].iter().all(|atom| atom.is_valid(counts, entity_count))
    }
}
