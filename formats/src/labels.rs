//! Display names for entities and predicates.

use foldhash::HashMap;
use rgr_graph::{Graph, Triple};

use crate::rdf::parse_literal;

const LABEL_RELATIONS: [&str; 3] = [
    "rdfs:label",
    "http://www.w3.org/2000/01/rdf-schema#label",
    "<http://www.w3.org/2000/01/rdf-schema#label>",
];

/// Maps names to their display labels.
#[derive(Clone, Debug, Default)]
pub struct Labels(HashMap<String, String>);

impl Labels {
    /// Collects the `rdfs:label`s of `graph`, preferring one without a language tag, then English.
    /// Without the feature `rdf`, a quoted literal keeps its quotes and tag.
    pub fn from_graph(graph: &Graph) -> Self {
        let relations = LABEL_RELATIONS.map(|name| graph.get_vocabulary().relations.find_id(name));
        let (names, mut labels) = (graph.get_entities(), Vec::new());
        let edges = graph.get_facts().get_edges().iter();
        for edge in edges.filter(|edge| relations.contains(&Some(edge.relation.0))) {
            let object = names.get_name(edge.object.0);
            let (text, language) = parse_literal(object).unwrap_or_else(|| (object.into(), None));
            let priority = language.map_or(2, |language| u8::from(language.starts_with("en")));
            labels.push((priority, (names.get_name(edge.subject.0).into(), text)));
        }
        labels.sort_by_key(|&(priority, _)| priority);
        Self(labels.into_iter().map(|(_, entry)| entry).collect())
    }

    /// Adds pairs of a name and its label, replacing existing labels.
    pub fn extend(&mut self, labels: impl IntoIterator<Item = [String; 2]>) {
        self.0.extend(labels.into_iter().map(<(_, _)>::from));
    }

    /// Iterates over the names and their labels, in no particular order.
    pub fn iter_pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, label)| (name.as_str(), label.as_str()))
    }

    /// Returns the label of `name`, if it has one.
    pub fn find_label(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Returns the label of `name`, or `name` if it has none.
    pub fn get<'a>(&'a self, name: &'a str) -> &'a str {
        self.find_label(name).unwrap_or(name)
    }

    /// Returns the labels of the names in `triple`.
    pub fn get_triple<'a>(&'a self, triple: Triple<'a>) -> Triple<'a> {
        triple.map(|name| self.get(name))
    }
}
