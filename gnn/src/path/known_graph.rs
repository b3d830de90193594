//! The training graph of a model with constants. The confidences of its rules with constants and
//! the biases of its entities are functions of that graph, and far larger than it.

use std::sync::OnceLock;

use rgr_graph::{Edge, EntityId, Fact, Facts, Index, Names, TypeFact};
use serde::{Deserialize, Serialize, Serializer};

use super::constant_rules::ConstantRules;
use crate::atom::ConstantRule;
use crate::error::{Error, check_facts, check_keys, check_weights};
use crate::predicate_counts::PredicateCounts;

type StatedRules = Vec<(ConstantRule, f32)>;

/// The entities that a model knows, with their facts.
#[derive(Debug, Deserialize)]
#[serde(try_from = "(Names, Vec<Edge>, Vec<TypeFact>, StatedRules)")]
pub struct KnownGraph {
    names: Names,
    facts: Facts,
    stated_rules: StatedRules,
    index: OnceLock<Index>,
    rules: OnceLock<ConstantRules>,
}

impl KnownGraph {
    /// `stated_rules` are the user's rules with constants and their confidences, sorted by rule.
    pub fn new(
        names: Names,
        facts: impl Iterator<Item = Fact> + Clone,
        stated_rules: StatedRules,
    ) -> Result<Self, Error> {
        let any_predicate = PredicateCounts { relations: usize::MAX, classes: usize::MAX };
        check_facts(facts.clone(), names.len(), any_predicate)?;
        let facts = Facts::new(names.len(), facts);
        Ok(Self { names, facts, stated_rules, index: OnceLock::new(), rules: OnceLock::new() })
    }

    /// Returns the names of the entities, by id.
    pub fn get_names(&self) -> &Names {
        &self.names
    }

    /// Returns the id of the entity with this `name`.
    pub fn find_entity(&self, name: &str) -> Option<EntityId> {
        self.names.find_id(name).map(EntityId)
    }

    /// Returns the training facts.
    pub fn get_facts(&self) -> &Facts {
        &self.facts
    }

    /// Returns the index of the training facts.
    pub fn get_index(&self) -> &Index {
        initialise_once(&self.index, || Index::new(&self.facts))
    }

    /// Returns the rules with constants.
    pub fn get_rules(&self) -> &ConstantRules {
        initialise_once(&self.rules, || ConstantRules::new(self.get_index(), &self.stated_rules))
    }

    pub(super) fn check_ids(&self, counts: PredicateCounts) -> Result<(), Error> {
        check_facts(self.facts.iter(), self.names.len(), counts)?;
        self.check_rules(format_args!("stated_rules"), &self.stated_rules, counts)
    }

    /// Checks that `rules` are sorted, name only known entities, and have weights from 0 to 1.
    pub(super) fn check_rules(
        &self,
        parameter: std::fmt::Arguments,
        rules: &[(ConstantRule, f32)],
        counts: PredicateCounts,
    ) -> Result<(), Error> {
        check_keys(parameter, rules.iter().map(|&(rule, _)| rule), |rule| {
            rule.is_valid(counts, self.names.len())
        })?;
        check_weights(parameter, rules.iter().map(|(_, weight)| weight), 0.0..=1.0)
    }
}

/// As [`OnceLock::get_or_init`], for a `compute` that uses the thread pool. It runs outside the
/// lock, where a waiting thread cannot steal a job that needs the same lock.
pub(super) fn initialise_once<T>(cell: &OnceLock<T>, compute: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = compute();
        cell.get_or_init(|| value)
    })
}

impl Serialize for KnownGraph {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.names, self.facts.get_edges(), self.facts.get_type_facts(), &self.stated_rules)
            .serialize(serializer)
    }
}

impl TryFrom<(Names, Vec<Edge>, Vec<TypeFact>, StatedRules)> for KnownGraph {
    type Error = Error;

    fn try_from(
        (names, edges, type_facts, stated_rules): (Names, Vec<Edge>, Vec<TypeFact>, StatedRules),
    ) -> Result<Self, Error> {
        let facts =
            edges.iter().copied().map(Fact::Edge).chain(type_facts.iter().copied().map(Fact::Type));
        Self::new(names, facts, stated_rules)
    }
}
