//! The names of predicates, and facts as triples of names.

use serde::{Deserialize, Serialize};

use crate::fact::Predicate;
use crate::interner::Names;

/// The relation under which a type fact is written as a triple.
pub const TYPE: &str = "rdf:type";

/// Whether `relation` is a spelling of [`TYPE`].
#[inline]
pub fn is_type(relation: &str) -> bool {
    const IRI: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type";
    let strip_brackets = || relation.strip_prefix('<')?.strip_suffix('>');
    relation.eq_ignore_ascii_case(TYPE) || relation == IRI || strip_brackets() == Some(IRI)
}

/// A fact by name: subject, relation and object, or entity, [`TYPE`] and class.
pub type Triple<'a> = [&'a str; 3];

/// Borrows three owned names as a [`Triple`].
pub fn as_triple<S: AsRef<str>>(names: &[S; 3]) -> Triple<'_> {
    names.each_ref().map(S::as_ref)
}

/// The names of the predicates.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Vocabulary {
    /// The binary predicates.
    pub relations: Names,
    /// The unary predicates.
    pub classes: Names,
}

/// Maps the relation and class ids of one vocabulary to those of another.
pub(crate) struct PredicateMap {
    pub relations: Vec<u32>,
    pub classes: Vec<u32>,
}

impl Vocabulary {
    /// Returns the name of `predicate`, which must be in this vocabulary.
    pub fn get_name(&self, predicate: Predicate) -> &str {
        match predicate {
            Predicate::Relation(relation) => self.relations.get_name(relation.0),
            Predicate::Class(class) => self.classes.get_name(class.0),
        }
    }

    /// Whether the id of `predicate` is in this vocabulary.
    pub fn contains_predicate(&self, predicate: Predicate) -> bool {
        match predicate {
            Predicate::Relation(relation) => relation.as_index() < self.relations.len(),
            Predicate::Class(class) => class.as_index() < self.classes.len(),
        }
    }

    /// Interns the names of `other`, and returns the map from its ids to the ids here.
    pub(crate) fn merge_names(&mut self, other: &Self) -> PredicateMap {
        let relations = self.relations.merge_names(&other.relations);
        PredicateMap { relations, classes: self.classes.merge_names(&other.classes) }
    }
}
