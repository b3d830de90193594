//! The interface between a model and the rest of this crate.

use rgr_gnn::path::KnownGraph;
use rgr_gnn::{PredicateCounts, Scorer};
use rgr_graph::{Facts, Index, Vocabulary};
use rgr_rules::Rule;
use rgr_rules::mining::Pattern;
use rgr_tensor::EpochObserver;

use crate::job::{TrainingJob, TrainingSummary, WeightedShape};
use crate::user_rules::UserRule;
use crate::{Error, Options, RuleRejection};

/// Terms that can be removed from a trained model.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TermFamily {
    Constants,
    Conflicts,
}

/// The weights of a model in which no evidence score decreases when the graph grows.
pub(crate) trait MonotoneModel: Sync {
    /// Fails if the model has no weights for `rule` under `options`.
    fn check_rule(rule: &UserRule, options: &Options) -> Result<(), RuleRejection>
    where
        Self: Sized;

    /// Injects the guiding rules and trains, from scratch or from `initial_model`.
    fn train(
        job: &TrainingJob,
        initial_model: Option<&Self>,
        observer: EpochObserver,
    ) -> Result<(Self, TrainingSummary), Error>
    where
        Self: Sized;

    /// Sets the options that the weights determine, so that resumed training is consistent.
    fn restore_options(&self, _options: &mut Options) {}

    /// The numbers of relations and classes that have weights.
    fn count_predicates(&self) -> PredicateCounts;

    /// Returns the sound rules whose weight reaches ξ, in any order.
    fn extract_rules(
        &self,
        vocabulary: &Vocabulary,
        options: &Options,
    ) -> Result<Vec<WeightedShape>, Error>;

    /// Returns the sound rules with constants whose weight reaches ξ, with that weight.
    fn extract_constant_rules(
        &self,
        _: &Vocabulary,
        _: &Options,
    ) -> Result<Vec<(Pattern, f64)>, Error> {
        Ok(Vec::new())
    }

    /// Returns the denial rules, each with the share by which a violation lowers the odds.
    fn extract_denial_rules(&self, _: &Vocabulary) -> Vec<Rule> {
        Vec::new()
    }

    /// The training graph, if the model knows its entities.
    fn get_known_graph(&self) -> Option<&KnownGraph> {
        None
    }

    /// Whether the head of a sound rule names this entity. It then exists in every graph.
    fn is_head_constant(&self, _name: &str) -> bool {
        false
    }

    /// The names for which [`Self::is_head_constant`] holds.
    fn list_head_constants(&self) -> Vec<&str> {
        Vec::new()
    }

    /// Returns the model without these terms.
    fn remove_terms(&self, family: TermFamily) -> Result<Self, Error>
    where
        Self: Sized;

    /// Binds the model to a graph over its own predicates.
    fn bind_index(&self, index: Index) -> Result<Box<dyn Scorer>, Error>;

    /// Binds the model to those of `facts` whose predicate is in its `vocabulary`.
    fn bind_facts(&self, facts: &Facts, vocabulary: &Vocabulary) -> Result<Box<dyn Scorer>, Error> {
        self.bind_index(Index::new(
            &facts.filter_facts(|fact| vocabulary.contains_predicate(fact.get_predicate())),
        ))
    }
}
