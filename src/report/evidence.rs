//! The nodes and edges of an explanation, which the SVG and the DOT drawing share.

use rgr_bridge::{Explanation, Reason};
use rgr_graph::{Triple, is_type};
use rgr_rules::{Rule, Term};

/// An entity or a class. They can have the same name.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Node<'a> {
    pub name: &'a str,
    pub is_class: bool,
}

/// Returns the subject and the object of a fact.
pub(super) fn get_nodes([subject, relation, object]: Triple<'_>) -> [Node<'_>; 2] {
    [Node { name: subject, is_class: false }, Node { name: object, is_class: is_type(relation) }]
}

/// A rule, and the facts that match it or violate it.
#[derive(Clone, Copy)]
pub(super) struct RuleMatch<'a> {
    pub rule: &'a Rule,
    pub facts: &'a [Triple<'a>],
}

impl<'a> RuleMatch<'a> {
    pub fn from_reason(reason: &'a Reason) -> Self {
        Self { rule: &reason.rule, facts: &reason.facts }
    }

    pub fn from_certificate(explanation: &'a Explanation) -> Self {
        Self { rule: &explanation.rule, facts: &explanation.facts }
    }

    /// Whether an atom of the rule has `node` as a constant.
    pub fn is_constant(&self, node: Node) -> bool {
        let atoms = self.rule.iter_positive_atoms().chain([&self.rule.head]);
        let mut constants = atoms.flat_map(|atom| &atom.terms).filter_map(Term::as_constant);
        !node.is_class && constants.any(|name| name == node.name)
    }
}
