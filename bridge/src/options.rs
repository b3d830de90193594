//! The training options.

use rgr_gnn::paper::PaperOptions;
use rgr_graph::MAX_PATH_LENGTH;
use rgr_tensor::Schedule;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Which model to train.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Preset {
    /// A log-linear model over rules and entity features, with calibrated scores.
    #[default]
    Path,
    /// The monotone graph neural network of the paper.
    Paper,
}

/// How mined rules guide training. User rules always do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Guidance {
    /// In the paper's model, rules of one atom guide layer 1 and rules of two atoms layer 2.
    #[default]
    Mined,
    /// The confidences of mined rules are ignored.
    None,
    /// In the paper's model, all rules guide every layer: the ablation of its Table 4.
    EveryLayer,
}

/// The training options. The defaults suit any graph.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The model to train.
    pub preset: Preset,
    /// How mined rules guide training.
    pub guidance: Guidance,
    /// A fixed epoch count. `None` selects early stopping on the validation loss.
    pub epochs: Option<usize>,
    /// δ: a fact that scores at least this is derived.
    pub delta: f64,
    /// ξ1: the minimum weight of an extracted rule of one atom. At least δ; `None` means δ.
    pub xi1: Option<f64>,
    /// ξ2: the same for longer rules.
    pub xi2: Option<f64>,
    /// The seed of all random number generators.
    pub seed: u64,
    /// The path model's maximum rule length. `None` chooses it by the validation loss.
    pub max_length: Option<usize>,
    /// The hyperparameters of the paper's model.
    pub paper: PaperOptions,
    /// Whether the path model may have rules with constants and entity biases. It then stores the
    /// training facts. Without them it names no entity.
    pub constants: bool,
    /// Whether the path model may have denial rules. Without them no score falls as a graph grows.
    pub conflicts: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            preset: Preset::default(),
            guidance: Guidance::default(),
            epochs: None,
            delta: 0.5,
            xi1: None,
            xi2: None,
            seed: 0,
            max_length: None,
            paper: PaperOptions::default(),
            constants: true,
            conflicts: true,
        }
    }
}

impl Options {
    /// Fails if an option is out of range.
    pub fn check_ranges(&self) -> Result<(), Error> {
        let delta = self.delta;
        if !(delta > 0.0 && delta <= 1.0) {
            return Err(Error::InvalidDelta { delta });
        }
        for (name, xi) in [("xi1", self.get_xi(1)), ("xi2", self.get_xi(2))] {
            if xi.is_nan() || xi < delta {
                return Err(Error::XiBelowDelta { name, xi, delta });
            }
        }
        match self.max_length.filter(|length| !(1..=MAX_PATH_LENGTH).contains(length)) {
            Some(max_length) => Err(Error::InvalidMaxLength { max_length }),
            None => Ok(self.paper.check_ranges()?),
        }
    }

    /// The minimum weight of an extracted rule with `atom_count` body atoms.
    pub(crate) fn get_xi(&self, atom_count: usize) -> f64 {
        if atom_count > 1 { self.xi2 } else { self.xi1 }.unwrap_or(self.delta)
    }

    /// Applies `epochs` to a model's default schedule.
    pub(crate) fn override_schedule(&self, default: Schedule) -> Schedule {
        self.epochs.map_or(default, |epochs| Schedule { epochs, patience: None, ..default })
    }
}
