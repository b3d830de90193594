//! Which relations mean `rdf:type`, and which predicates are excluded.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::builder::GraphBuilder;
use crate::graph::Graph;
use crate::vocabulary::{TYPE, Triple, is_type};

/// How the predicates of the input are interpreted. The default changes no fact.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PredicateMapping {
    /// Relations that mean `rdf:type`, besides its own spellings.
    pub type_predicates: Vec<String>,
    /// Relations and classes whose facts are omitted.
    pub excluded: Vec<String>,
}

impl PredicateMapping {
    /// Whether the mapping changes no fact.
    pub fn is_empty(&self) -> bool {
        self.type_predicates.is_empty() && self.excluded.is_empty()
    }

    /// Returns the union of both mappings.
    pub fn merge(&self, other: &Self) -> Self {
        let merge_names = |first: &[String], second: &[String]| {
            let mut names = [first, second].concat();
            names.sort_unstable();
            names.dedup();
            names
        };
        Self {
            type_predicates: merge_names(&self.type_predicates, &other.type_predicates),
            excluded: merge_names(&self.excluded, &other.excluded),
        }
    }

    /// Returns [`TYPE`] if the relation `name` denotes a type fact, and otherwise `name`.
    pub fn normalize_relation<'a>(&self, name: &'a str) -> &'a str {
        if is_type(name) || self.type_predicates.iter().any(|it| it == name) { TYPE } else { name }
    }

    /// Returns `triple` with its relation normalised, or `None` if its predicate is excluded.
    pub fn map_triple<'a>(&self, [subject, relation, object]: Triple<'a>) -> Option<Triple<'a>> {
        let relation = self.normalize_relation(relation);
        let is_excluded = |name: &String| {
            self.normalize_relation(name) == relation || (relation == TYPE && name == object)
        };
        (!self.excluded.iter().any(is_excluded)).then_some([subject, relation, object])
    }

    /// Applies [`map_triple`](Self::map_triple) to `graph`, which is copied only if it changes.
    pub fn map_graph<'a>(&self, graph: &'a Graph) -> Cow<'a, Graph> {
        let vocabulary = graph.get_vocabulary();
        let relations = vocabulary.relations.iter().map(|name| ["", name, ""]);
        let mut samples = relations.chain(vocabulary.classes.iter().map(|name| ["", TYPE, name]));
        if self.is_empty() || samples.all(|triple| self.map_triple(triple) == Some(triple)) {
            return Cow::Borrowed(graph);
        }
        let mut builder = GraphBuilder::default();
        for fact in graph.get_facts().iter() {
            match self.map_triple(graph.get_triple(fact)) {
                Some(triple) if graph.has_literal_object(fact) => builder.add_literal(triple),
                Some(triple) => builder.add_triple(triple),
                None => {}
            }
        }
        Cow::Owned(builder.build())
    }
}
