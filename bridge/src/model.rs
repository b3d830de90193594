//! A trained model, and its file.

use std::path::Path;

use rgr_formats::write_atomically;
use rgr_gnn::{PredicateCounts, Scorer};
use rgr_graph::{EntityId, Facts, Names, PredicateMapping, Vocabulary};
use rgr_rules::mining::RuleShape;
use rgr_tensor::History;
use rgr_tensor::container::{self, ContainerError, ModelKind};
use serde::{Deserialize, Serialize};

use crate::monotone::TermFamily;
use crate::soundness::SoundnessChecker;
use crate::thresholds::ThresholdTable;
use crate::version1::ModelV1;
use crate::{Error, Network, Options, Preset};

/// A monotone model with its vocabulary and options. It runs on any graph.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub(crate) vocabulary: Vocabulary,
    pub(crate) network: Network,
    pub(crate) options: Options,
    pub(crate) thresholds: ThresholdTable,
    /// The guiding rules whose confidence reaches δ, with that confidence.
    pub(crate) injected: Vec<(RuleShape, f32)>,
    pub(crate) history: History,
    pub(crate) mapping: PredicateMapping,
    #[serde(skip)]
    pub(crate) trusts_names: bool,
}

impl Model {
    /// Creates a model from given weights for the predicates of `vocabulary`.
    #[doc(hidden)]
    pub fn new(vocabulary: Vocabulary, network: Network, options: Options) -> Result<Self, Error> {
        let (thresholds, injected, history, mapping, trusts_names) = Default::default();
        Self { vocabulary, network, options, thresholds, injected, history, mapping, trusts_names }
            .check_consistency()
    }

    /// Whether all predicates of a rule are in the vocabulary.
    pub(crate) fn has_predicates(&self, shape: RuleShape) -> bool {
        let pattern = shape.to_pattern();
        let mut atoms = pattern.body.iter().chain([&pattern.head]);
        atoms.all(|atom| self.vocabulary.contains_predicate(atom.get_predicate()))
    }

    pub(crate) fn check_consistency(self) -> Result<Self, Error> {
        let expected = PredicateCounts::from_vocabulary(&self.vocabulary);
        let actual = self.network.as_model().count_predicates();
        if actual != expected {
            return Err(Error::VocabularyMismatch { expected, actual });
        }
        match self.injected.iter().position(|&(shape, _)| !self.has_predicates(shape)) {
            Some(rule_index) => Err(Error::InvalidInjectedRule { rule_index }),
            None => self.options.check_ranges().map(|()| self),
        }
    }

    /// Reads a model file. Rejects one that is truncated, corrupt, of another format or newer.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let model = container::read_payload(path.as_ref(), ModelKind::Facts).and_then(|payload| {
            let model = match payload.version {
                1 => Self::from_version1(payload.decode_model()?),
                _ => Ok(payload.decode_model()?),
            };
            model
                .and_then(Self::check_consistency)
                .map_err(|cause| ContainerError::InvalidPayload(cause.into()))
        });
        model.map_err(|cause| Error::File { path: path.as_ref().into(), cause })
    }

    fn from_version1(
        ModelV1 { vocabulary, network, options, thresholds, injected, history }: ModelV1,
    ) -> Result<Self, Error> {
        let (network, options) = (network.try_into()?, options.into());
        Ok(Self {
            vocabulary,
            network,
            options,
            thresholds,
            injected,
            history,
            mapping: PredicateMapping::default(),
            trusts_names: false,
        })
    }

    /// The same model without its denial rules, in which every score is the evidence score.
    pub fn without_conflicts(&self) -> Result<Self, Error> {
        let network = self.network.remove_terms(TermFamily::Conflicts)?;
        Ok(Self { network, options: Options { conflicts: false, ..self.options }, ..self.clone() })
    }

    /// The same model without its rules with constants, its entity biases and its training facts.
    /// It scores every entity as this model scores unknown ones.
    pub fn without_constants(&self) -> Result<Self, Error> {
        let network = self.network.remove_terms(TermFamily::Constants)?;
        Ok(Self { network, options: Options { constants: false, ..self.options }, ..self.clone() })
    }

    /// The same model, which takes an entity with a known name for the known entity even in a graph
    /// that shares hardly any facts with the training graph. This setting is not saved.
    pub fn with_trusted_names(self) -> Self {
        Self { trusts_names: true, ..self }
    }

    /// Whether the model is a result of [`with_trusted_names`](Self::with_trusted_names).
    pub fn has_trusted_names(&self) -> bool {
        self.trusts_names
    }

    /// The same model, which records the `mapping` that its training graph was read with, and
    /// applies it to every graph that it is bound to.
    pub fn with_predicate_mapping(self, mapping: PredicateMapping) -> Self {
        Self { mapping, ..self }
    }

    /// The type predicates and the excluded predicates that the model was trained with.
    pub fn get_predicate_mapping(&self) -> &PredicateMapping {
        &self.mapping
    }

    /// The number of entities that the model knows by name.
    pub fn count_known_entities(&self) -> usize {
        self.network.as_model().get_known_graph().map_or(0, |graph| graph.get_names().len())
    }

    /// Writes a model file atomically.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        write_atomically(path.as_ref(), |file| container::write_model(file, ModelKind::Facts, self))
            .map_err(|cause| Error::File { path: path.as_ref().into(), cause })
    }

    /// The predicates that the model has weights for.
    pub fn get_vocabulary(&self) -> &Vocabulary {
        &self.vocabulary
    }

    /// The weights.
    #[doc(hidden)]
    pub fn get_network(&self) -> &Network {
        &self.network
    }

    /// The preset that the weights belong to.
    pub fn get_preset(&self) -> Preset {
        self.network.get_preset()
    }

    /// The options that the model was trained with.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// The losses of each training epoch.
    pub fn get_history(&self) -> &History {
        &self.history
    }

    /// Binds the model to `facts`, whose entities have these `names`.
    pub(crate) fn bind_facts(
        &self,
        facts: &Facts,
        names: &Names,
    ) -> Result<Box<dyn Scorer>, Error> {
        let mut scorer = self.network.as_model().bind_facts(facts, &self.vocabulary)?;
        for (name, id) in names
            .iter()
            .zip(0..)
            .filter(|&(_, id)| self.count_known_entities() > 0 && !names.is_vacant(id))
        {
            scorer.name_entity(EntityId(id), Some(name));
        }
        Ok(scorer)
    }

    pub(crate) fn as_checker(&self) -> SoundnessChecker<'_> {
        SoundnessChecker { model: self.network.as_model(), vocabulary: &self.vocabulary }
    }
}
