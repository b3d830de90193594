//! Maps each preset and each stored variant to its [`MonotoneModel`]. No other file matches on
//! either, and every match here is exhaustive.

use std::sync::Arc;

use rgr_gnn::paper::PaperNetwork;
use rgr_gnn::path::PathModel;
use rgr_tensor::EpochObserver;
use serde::{Deserialize, Serialize};

use crate::job::{TrainingJob, TrainingSummary};
use crate::monotone::{MonotoneModel, TermFamily};
use crate::user_rules::UserRule;
use crate::{Error, Options, Preset, RuleRejection, paper, path};

/// The weights of a model. The variant order is part of the file format.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Network {
    /// The path model.
    Path(Arc<PathModel>),
    /// The paper's model.
    Paper(Arc<PaperNetwork>),
}

impl Preset {
    /// The name that `--preset` accepts.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Path => path::PRESET_NAME,
            Self::Paper => paper::PRESET_NAME,
        }
    }

    pub(crate) fn check_rule(
        self,
        rule: &UserRule,
        options: &Options,
    ) -> Result<(), RuleRejection> {
        match self {
            Self::Path => Arc::<PathModel>::check_rule(rule, options),
            Self::Paper => Arc::<PaperNetwork>::check_rule(rule, options),
        }
    }
}

impl Network {
    pub(crate) fn get_preset(&self) -> Preset {
        match self {
            Self::Path(_) => Preset::Path,
            Self::Paper(_) => Preset::Paper,
        }
    }

    pub(crate) fn remove_terms(&self, family: TermFamily) -> Result<Self, Error> {
        match self {
            Self::Path(model) => model.remove_terms(family).map(Self::Path),
            Self::Paper(model) => model.remove_terms(family).map(Self::Paper),
        }
    }

    pub(crate) fn as_model(&self) -> &dyn MonotoneModel {
        match self {
            Self::Path(model) => model,
            Self::Paper(model) => model,
        }
    }
}

/// Continues to train `initial`, or else trains the job's preset from scratch.
pub(crate) fn train_network(
    job: &TrainingJob,
    initial: Option<&Network>,
    observer: EpochObserver,
) -> Result<(Network, TrainingSummary), Error> {
    match (initial, job.options.preset) {
        (None, Preset::Path) => train_variant(Network::Path, job, None, observer),
        (None, Preset::Paper) => train_variant(Network::Paper, job, None, observer),
        (Some(Network::Path(model)), _) => train_variant(Network::Path, job, Some(model), observer),
        (Some(Network::Paper(model)), _) => {
            train_variant(Network::Paper, job, Some(model), observer)
        }
    }
}

fn train_variant<M: MonotoneModel>(
    variant: fn(M) -> Network,
    job: &TrainingJob,
    initial_model: Option<&M>,
    observer: EpochObserver,
) -> Result<(Network, TrainingSummary), Error> {
    M::train(job, initial_model, observer).map(|(model, summary)| (variant(model), summary))
}
