//! The models of file format 1, and their migration.

use std::sync::Arc;

use rgr_gnn::paper::{PaperNetwork, PaperOptions};
use rgr_gnn::path::PathModelV1;
use rgr_graph::Vocabulary;
use rgr_rules::mining::RuleShape;
use rgr_tensor::History;
use serde::Deserialize;

use crate::thresholds::ThresholdTable;
use crate::{Error, Guidance, Network, Options, Preset};

#[derive(Deserialize)]
pub(crate) enum NetworkV1 {
    Path(PathModelV1),
    Paper(Arc<PaperNetwork>),
}

impl TryFrom<NetworkV1> for Network {
    type Error = Error;

    fn try_from(network: NetworkV1) -> Result<Self, Error> {
        Ok(match network {
            NetworkV1::Path(model) => Self::Path(Arc::new(model.try_into()?)),
            NetworkV1::Paper(network) => Self::Paper(network),
        })
    }
}

#[derive(Deserialize)]
pub(crate) struct OptionsV1 {
    preset: Preset,
    guidance: Guidance,
    epochs: Option<usize>,
    delta: f64,
    xi1: Option<f64>,
    xi2: Option<f64>,
    seed: u64,
    max_length: Option<usize>,
    paper: PaperOptions,
}

impl From<OptionsV1> for Options {
    /// Training that resumes from such a model adds neither constants nor denial rules.
    fn from(options: OptionsV1) -> Self {
        let OptionsV1 { preset, guidance, epochs, delta, xi1, xi2, seed, max_length, paper } =
            options;
        Self {
            preset,
            guidance,
            epochs,
            delta,
            xi1,
            xi2,
            seed,
            max_length,
            paper,
            constants: false,
            conflicts: false,
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct ModelV1 {
    pub vocabulary: Vocabulary,
    pub network: NetworkV1,
    pub options: OptionsV1,
    pub thresholds: ThresholdTable,
    pub injected: Vec<(RuleShape, f32)>,
    pub history: History,
}
