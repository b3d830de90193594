//! The builder of a training run.

use std::borrow::Cow;
use std::ops::ControlFlow;

use rgr_gnn::LabelledFact;
use rgr_graph::{Graph, PredicateMapping, Triple};
use rgr_rules::Rule;
use rgr_tensor::{Device, Epoch};

use crate::job::{TrainingJob, TrainingSummary};
use crate::registry::train_network;
use crate::user_rules::UserRule;
use crate::{Error, Model, Network, Options, RuleRejection};

/// Configures and starts a training run.
pub struct Training<'a> {
    graph: Cow<'a, Graph>,
    initial_network: Option<&'a Network>,
    mapping: PredicateMapping,
    options: Options,
    validation: Vec<LabelledFact>,
    skipped_validation_count: usize,
    rules: &'a [Rule],
    device: &'a Device,
}

/// The result of a training run.
#[derive(Debug)]
pub struct TrainingResult {
    /// The trained model.
    pub model: Model,
    /// The user rules that the model cannot represent. They did not guide the training.
    pub unsupported_rules: Vec<UnsupportedRule>,
    /// The number of validation facts that are in the graph or have an unknown name.
    pub skipped_validation_count: usize,
}

/// A user rule that the model cannot represent.
#[derive(Clone, Debug, PartialEq)]
pub struct UnsupportedRule {
    /// The rule.
    pub rule: Rule,
    /// Why it was rejected.
    pub cause: RuleRejection,
}

impl<'a> Training<'a> {
    /// Trains from scratch on `graph`, by default without validation facts or user rules.
    pub fn new(graph: &'a Graph, options: Options) -> Self {
        // A model stores the names of the entities, so the ids that updates have freed must go.
        let (graph, names) = (graph.without_literals(), graph.get_entities());
        let has_vacant_ids = (0..names.len() as u32).any(|id| names.is_vacant(id));
        Self {
            graph: if has_vacant_ids { Cow::Owned(graph.filter_facts(|_| true)) } else { graph },
            initial_network: None,
            mapping: PredicateMapping::default(),
            options,
            validation: Vec::new(),
            skipped_validation_count: 0,
            rules: &[],
            device: &Device::Cpu,
        }
    }

    /// Continues from the weights and options of `model`. `graph` may have new predicates.
    /// `epochs` replaces [`Options::epochs`].
    pub fn resume(model: &'a Model, graph: &'a Graph, epochs: Option<usize>) -> Self {
        let mut options = Options { epochs, preset: model.get_preset(), ..model.options };
        model.network.as_model().restore_options(&mut options);
        let training = Self { mapping: model.mapping.clone(), ..Self::new(graph, options) };
        let mapped = model.mapping.map_graph(&training.graph);
        let graph = Cow::Owned(mapped.align_vocabulary(&model.vocabulary));
        Self { graph, initial_network: Some(&model.network), ..training }
    }

    /// Adds labelled facts outside the graph for early stopping. Without any, facts of the graph
    /// serve instead.
    pub fn with_validation<'t>(
        mut self,
        labelled: impl IntoIterator<Item = (Triple<'t>, bool)>,
    ) -> Self {
        for (triple, label) in labelled {
            match self
                .graph
                .find_fact(triple)
                .filter(|&fact| !self.graph.get_facts().contains(fact))
            {
                Some(fact) => self.validation.push((fact, label)),
                None => self.skipped_validation_count += 1,
            }
        }
        self.validation.sort_unstable();
        self.validation.dedup();
        self
    }

    /// Sets the user's guiding rules. A rule's weight is its confidence; one without is a hard rule.
    pub fn with_rules(self, rules: &'a [Rule]) -> Self {
        Self { rules, ..self }
    }

    /// Sets the training device. The default is the CPU. Inference always runs on the CPU.
    pub fn backend(self, device: &'a Device) -> Self {
        Self { device, ..self }
    }

    /// Trains the model.
    pub fn run(self) -> Result<TrainingResult, Error> {
        self.run_with_observer(|_| ControlFlow::Continue(()))
    }

    /// Trains, and calls `observer` after each epoch. `Break` stops with the best weights so far.
    pub fn run_with_observer(
        self,
        mut observer: impl FnMut(&Epoch) -> ControlFlow<()>,
    ) -> Result<TrainingResult, Error> {
        let Self { ref graph, options, ref validation, skipped_validation_count, device, .. } =
            self;
        options.check_ranges()?;
        if graph.get_facts().is_empty() {
            return Err(Error::EmptyGraph);
        }
        let (mut user_rules, mut unsupported_rules) = (Vec::new(), Vec::new());
        let mut rule_vocabulary = graph.get_vocabulary().clone();
        for rule in self.rules {
            let converted = UserRule::from_rule(rule, graph, &mut rule_vocabulary);
            match converted.and_then(|it| options.preset.check_rule(&it, &options).map(|()| it)) {
                Ok(converted) => {
                    user_rules.push((converted, rule.weight.map(|it| it.clamp(0.0, 1.0))))
                }
                Err(cause) => unsupported_rules.push(UnsupportedRule { rule: rule.clone(), cause }),
            }
        }
        let job = TrainingJob { graph, options, validation, user_rules, device };
        let (network, TrainingSummary { history, mut guiding_rules, thresholds }) =
            train_network(&job, self.initial_network, &mut observer)?;
        guiding_rules.retain(|&(_, confidence)| confidence >= options.delta);
        let injected =
            guiding_rules.iter().map(|&(shape, weight)| (shape, weight as f32)).collect();
        let vocabulary = graph.get_vocabulary().clone();
        let model = Model {
            vocabulary,
            network,
            options,
            thresholds,
            injected,
            history,
            mapping: self.mapping,
            trusts_names: false,
        };
        let model = model.check_consistency()?;
        Ok(TrainingResult { model, unsupported_rules, skipped_validation_count })
    }
}
