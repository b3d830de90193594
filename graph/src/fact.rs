//! Facts over ids.

use rand::{RngCore, SeedableRng};
use rand_xoshiro::SplitMix64;
use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta] $name:ident),*) => {$(
        #[$doc]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            /// Returns the id as an array index.
            pub fn as_index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

id! {
    /// An entity of one graph.
    EntityId,
    /// A binary predicate.
    RelationId,
    /// A unary predicate: a type.
    ClassId,
    /// A relation with a direction: `2r` leads from subject to object, and `2r + 1` back.
    DirectedRelation
}

impl RelationId {
    /// Returns the direction from subject to object.
    pub fn to_forward(self) -> DirectedRelation {
        DirectedRelation(2 * self.0)
    }

    /// Returns the direction from object to subject.
    pub fn to_backward(self) -> DirectedRelation {
        DirectedRelation(2 * self.0 + 1)
    }
}

impl DirectedRelation {
    /// Returns the relation without its direction.
    pub fn get_relation(self) -> RelationId {
        RelationId(self.0 / 2)
    }

    /// Whether the direction is from subject to object.
    pub fn is_forward(self) -> bool {
        self.0.is_multiple_of(2)
    }

    /// Returns the same relation in the other direction.
    pub fn to_inverse(self) -> Self {
        Self(self.0 ^ 1)
    }

    /// Returns the edge along which this directed relation leads from `from` to `to`.
    pub fn to_edge(self, from: EntityId, to: EntityId) -> Edge {
        let (subject, object) = if self.is_forward() { (from, to) } else { (to, from) };
        Edge { subject, relation: self.get_relation(), object }
    }
}

/// A relation or a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Predicate {
    /// A binary predicate.
    Relation(RelationId),
    /// A unary predicate.
    Class(ClassId),
}

/// The fact `relation(subject, object)`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Edge {
    /// The first argument.
    pub subject: EntityId,
    /// The predicate.
    pub relation: RelationId,
    /// The second argument.
    pub object: EntityId,
}

/// The fact `class(entity)`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct TypeFact {
    /// The argument.
    pub entity: EntityId,
    /// The predicate.
    pub class: ClassId,
}

/// A fact of either kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fact {
    /// A fact about two entities.
    Edge(Edge),
    /// A fact about one entity.
    Type(TypeFact),
}

impl Fact {
    /// Returns the fact's relation or class.
    pub fn get_predicate(self) -> Predicate {
        match self {
            Self::Edge(edge) => Predicate::Relation(edge.relation),
            Self::Type(type_fact) => Predicate::Class(type_fact.class),
        }
    }

    /// Returns the first and the last argument, which for a type fact are the same.
    pub fn get_entities(self) -> [EntityId; 2] {
        match self {
            Self::Edge(edge) => [edge.subject, edge.object],
            Self::Type(type_fact) => [type_fact.entity; 2],
        }
    }

    /// Returns a pseudorandom number in `0..1` that depends only on the ids and `seed`, so that
    /// threads can sample facts in any order.
    pub fn hash_to_unit_interval(self, seed: u64) -> f64 {
        let [first, last] = self.get_entities().map(|entity| u64::from(entity.0));
        let predicate = match self.get_predicate() {
            Predicate::Relation(relation) => 2 * u64::from(relation.0),
            Predicate::Class(class) => 2 * u64::from(class.0) + 1,
        };
        let mix_word = |state: u64, word: u64| SplitMix64::seed_from_u64(state ^ word).next_u64();
        let bits = [seed, first << 32 | last, predicate].into_iter().fold(0, mix_word);
        (bits >> 11) as f64 / (1_u64 << 53) as f64
    }

    /// Applies `map` to each argument.
    pub fn map_entities(self, mut map: impl FnMut(EntityId) -> EntityId) -> Self {
        match self {
            Self::Edge(edge) => {
                Self::Edge(Edge { subject: map(edge.subject), object: map(edge.object), ..edge })
            }
            Self::Type(fact) => Self::Type(TypeFact { entity: map(fact.entity), ..fact }),
        }
    }
}
