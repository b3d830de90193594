//! The inputs of training.

use std::sync::Arc;

use rgr_graph::{ClassId, Fact, Feature, Index, Path, Predicate, RelationId};
use rgr_tensor::Schedule;

use crate::error::{Error, check_facts, check_shape};
use crate::path::head::check_bodies;
use crate::path::known_graph::KnownGraph;
use crate::path::model::PathModel;
use crate::predicate_counts::PredicateCounts;

/// How to train the path model.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PathOptions {
    /// When to validate and when to stop.
    pub schedule: Schedule,
    /// Whether a rule's weight is predicted from its statistics, or else learned independently.
    pub guided: bool,
    /// Whether the model may have denial rules.
    pub has_denials: bool,
    /// Whether the longest paths are dropped where the validation loss does not need them.
    pub selects_length: bool,
    /// Whether the constants stay even if they do not lower the validation loss.
    pub requires_constants: bool,
}

impl Default for PathOptions {
    fn default() -> Self {
        let schedule = Schedule { epochs: 32, patience: Some(15), validate_every: 1 };
        Self {
            schedule,
            guided: true,
            has_denials: true,
            selects_length: true,
            requires_constants: false,
        }
    }
}

/// A rule that may get a weight, with the counts of its standard confidence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CandidateRule<B> {
    /// The rule's body.
    pub body: B,
    /// The number of matches of the body for which the head holds.
    pub support: f32,
    /// The number of matches of the body.
    pub body_size: f32,
    /// Whether it would still be a candidate with one supporting fact fewer.
    pub robust: bool,
    /// Whether the user stated it, so that it stays whatever its length.
    pub is_stated: bool,
}

/// The training data of the path model.
#[derive(Clone, Copy)]
pub struct PathTask<'a> {
    /// The training graph.
    pub index: &'a Index,
    /// The same graph with its names, if the model may have constants.
    pub known_graph: Option<&'a Arc<KnownGraph>>,
    /// For each relation, its rules, sorted by body.
    pub relation_rules: &'a [Vec<CandidateRule<Path>>],
    /// For each class, its rules, sorted by body.
    pub class_rules: &'a [Vec<CandidateRule<Feature>>],
    /// For each entity, whether the counts of `relation_rules` include it as a subject.
    pub counted_subjects: &'a [bool],
    /// True facts that are not in the graph. Without any, some facts of the graph serve instead.
    pub validation: &'a [Fact],
    /// The model to resume from. Its vocabulary is a prefix of the graph's.
    pub initial_model: Option<&'a PathModel>,
    /// The seed of all random choices.
    pub seed: u64,
}

impl PathTask<'_> {
    pub(super) fn get_predicate_counts(&self) -> PredicateCounts {
        PredicateCounts { relations: self.relation_rules.len(), classes: self.class_rules.len() }
    }

    /// Checks that every id is in range.
    pub(super) fn check_inputs(&self) -> Result<(), Error> {
        let (counts, entity_count) = (self.get_predicate_counts(), self.index.get_entity_count());
        for (rules, id) in self.relation_rules.iter().zip((0..).map(RelationId)) {
            check_bodies(Predicate::Relation(id), rules.iter().map(|rule| rule.body), counts)?;
        }
        for (rules, id) in self.class_rules.iter().zip((0..).map(ClassId)) {
            check_bodies(Predicate::Class(id), rules.iter().map(|rule| rule.body), counts)?;
        }
        check_shape(
            format_args!("counted_subjects"),
            &[self.counted_subjects.len()],
            &[entity_count],
        )?;
        if let Some(graph) = self.known_graph {
            graph.check_ids(counts)?;
            check_shape(format_args!("known_graph"), &[graph.get_names().len()], &[entity_count])?;
        }
        let facts =
            self.index.get_entities().flat_map(|entity| self.index.iter_incident_facts(entity));
        check_facts(facts.chain(self.validation.iter().copied()), entity_count, counts)
    }
}
