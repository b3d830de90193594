//! Reading a store without reasoning.

use std::path::Path;

use rgr_graph::{TYPE, Triple};
use rgr_rules::{Atom, Rule, translate_axiom};

use super::database::read_snapshot;
use super::error::{StoreError, StoreErrorKind};
use super::state::{State, resolve_rules};
use super::version1::read_any_version;

/// A given fact of any arity.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredFact {
    /// The predicate. That of a type fact is the class.
    pub predicate: String,
    /// The arguments.
    pub arguments: Vec<String>,
    /// Whether the object of its triple is a literal.
    pub has_literal_object: bool,
}

impl StoredFact {
    /// The fact as a triple, if it has one or two arguments.
    pub fn to_triple(&self) -> Option<Triple<'_>> {
        match &self.arguments[..] {
            [member] => Some([member, TYPE, &self.predicate]),
            [subject, object] => Some([subject, &self.predicate, object]),
            _ => None,
        }
    }

    /// The fact as an atom of constants.
    pub fn to_atom(&self) -> Atom {
        Atom::from_constants(&self.predicate, &self.arguments)
    }
}

/// The last committed state of a store.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StoreContents {
    /// The number of committed transactions.
    pub epoch: u64,
    /// The given facts, including those that were stored before their predicate was excluded. Those
    /// that are not triples come first, and the triples are sorted.
    pub facts: Vec<StoredFact>,
    /// The rules, including those of axioms.
    pub rules: Vec<Rule>,
}

impl StoreContents {
    /// Reads and verifies the store in `directory`. It derives nothing and migrates nothing, and
    /// a reasoner may have the store open meanwhile.
    pub fn read_directory(directory: impl AsRef<Path>) -> Result<Self, StoreError> {
        let state = read_snapshot(directory.as_ref(), read_any_version);
        state.and_then(Self::from_state).map_err(|kind| kind.locate(directory.as_ref()))
    }

    fn from_state(state: State) -> Result<Self, StoreErrorKind> {
        let mut facts = Vec::new();
        state.visit_given_facts(|edit| {
            facts.push(StoredFact {
                predicate: edit.predicate.into(),
                arguments: edit.arguments.iter().map(|&name| name.into()).collect(),
                has_literal_object: edit.has_literal_object,
            });
        })?;
        facts.sort_by(|a, b| a.to_triple().cmp(&b.to_triple()));
        let mut transaction = state.build_rule_transaction()?;
        if state.settings.reads_axioms {
            let mapping = state.settings.get_effective_mapping();
            let triples = facts.iter().filter_map(|fact| mapping.map_triple(fact.to_triple()?));
            transaction.insert_rules(triples.filter_map(translate_axiom).flatten());
        }
        Ok(Self { epoch: state.epoch, facts, rules: resolve_rules(&transaction)? })
    }
}
