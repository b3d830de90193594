//! The paper's model as a [`MonotoneModel`].

use std::sync::Arc;

use rgr_gnn::paper::{PaperNetwork, PaperOptions, PaperTask, train_model};
use rgr_gnn::{PredicateCounts, Scorer};
use rgr_graph::{Index, Vocabulary};
use rgr_tensor::EpochObserver;

use super::extract::RuleExtractor;
use super::inject::{compute_weight_bounds, mine_guiding_rules};
use super::weights::locate_weights;
use crate::job::{TrainingJob, TrainingSummary, WeightedShape};
use crate::monotone::{MonotoneModel, TermFamily};
use crate::user_rules::UserRule;
use crate::{Error, Guidance, Options, RuleRejection};

pub(crate) const PRESET_NAME: &str = "paper";

impl MonotoneModel for Arc<PaperNetwork> {
    fn check_rule(rule: &UserRule, _: &Options) -> Result<(), RuleRejection> {
        let shape = match rule {
            UserRule::Shape(shape) if !locate_weights(*shape).is_empty() => return Ok(()),
            UserRule::Shape(_) => "a path of several steps",
            UserRule::Constant(_) => "a rule with a constant",
            UserRule::Denial(_) => "a constraint",
        };
        Err(RuleRejection::UnsupportedShape { preset: PRESET_NAME, shape })
    }

    fn train(
        job: &TrainingJob,
        initial_model: Option<&Self>,
        observer: EpochObserver,
    ) -> Result<(Self, TrainingSummary), Error> {
        let (options, mut guiding_rules) = (&job.options, job.list_user_shapes());
        if options.guidance != Guidance::None {
            guiding_rules.extend(mine_guiding_rules(&Index::new(job.graph.get_facts())));
        }
        // The sort is stable, so a user rule takes precedence over the same mined rule.
        guiding_rules.sort_by_key(|&(shape, _)| shape);
        guiding_rules.dedup_by_key(|&mut (shape, _)| shape);
        let (facts, validation) = job.split_facts(options.epochs.is_none());
        let task = PaperTask {
            initial_model: initial_model.map(Arc::as_ref),
            facts: &facts,
            predicate_counts: PredicateCounts::from_vocabulary(job.graph.get_vocabulary()),
            validation: &validation,
            bounds: &compute_weight_bounds(&guiding_rules, options),
            seed: options.seed,
        };
        let schedule = options.override_schedule(options.paper.schedule);
        let options = PaperOptions { schedule, ..options.paper };
        let (network, history) = train_model(job.device, task, &options, observer)?;
        Ok((network.into(), TrainingSummary { history, guiding_rules, thresholds: Vec::new() }))
    }

    fn restore_options(&self, options: &mut Options) {
        options.paper.layers = self.get_layers().len();
        options.paper.hops = self.get_hop_count();
    }

    fn count_predicates(&self) -> PredicateCounts {
        self.get_predicate_counts()
    }

    fn extract_rules(
        &self,
        _: &Vocabulary,
        options: &Options,
    ) -> Result<Vec<WeightedShape>, Error> {
        let (xi1, xi2) = (options.get_xi(1), options.get_xi(2));
        Ok(RuleExtractor { network: self, xi1, xi2 }.extract_rules())
    }

    fn remove_terms(&self, _: TermFamily) -> Result<Self, Error> {
        Ok(Arc::clone(self))
    }

    fn bind_index(&self, index: Index) -> Result<Box<dyn Scorer>, Error> {
        Ok(Box::new(self.bind_graph(index)?))
    }
}
