//! Ranking runs, and the choice of the families of terms by their validation loss.

use std::ops::ControlFlow;

use rgr_tensor::{Device, Epoch, EpochObserver, History, Result, Schedule, Trainable};

use super::layout::Terms;
use super::operations::DeviceTrainingSet;
use super::ranking::{HostParameters, Ranker};

/// The epochs in which a model without a family must catch up with the one that has it.
const TRIAL_EPOCHS: usize = 10;
/// A shorter path length wins unless its validation loss is higher by this factor.
const LENGTH_TOLERANCE: f64 = 1.001;
/// A family of denial rules is dropped if that lowers the validation loss by this factor.
const DENIAL_MARGIN: f64 = 0.99;

/// The data of the relations, and of the classes.
pub(super) type DataSets<'a> = [DeviceTrainingSet<'a>; 2];

/// The result of a run.
#[derive(Clone)]
pub(super) struct Fit {
    pub terms: Terms,
    /// For the relations, and for the classes.
    pub parameters: [HostParameters; 2],
    pub history: History,
}

impl Fit {
    pub fn get_validation_loss(&self) -> Option<f64> {
        self.history.epochs.get(self.history.best_epoch.checked_sub(1)?)?.validation_loss
    }
}

/// The two rankers, which share one schedule.
struct Rankers<'a> {
    rankers: [Ranker<'a>; 2],
    epoch_count: usize,
    validation_loss: Option<f64>,
    checkpoint: [HostParameters; 2],
}

impl Trainable for Rankers<'_> {
    type Error = rgr_tensor::DeviceError;

    fn run_epoch(&mut self, number: usize) -> Result<f64> {
        let [relations, classes] = &mut self.rankers;
        let losses = [
            relations.run_step(number, self.epoch_count)?,
            classes.run_step(number, self.epoch_count)?,
        ];
        let validation = losses
            .iter()
            .filter(|it| it.validation.weight > 0.0)
            .map(|it| it.validation.sum / it.validation.weight);
        self.validation_loss = validation.reduce(|a, b| a + b);
        Ok(losses.iter().map(|it| it.training.sum / it.training.weight.max(1.0)).sum())
    }

    fn compute_validation_loss(&mut self) -> Result<Option<f64>> {
        Ok(self.validation_loss)
    }

    fn save_checkpoint(&mut self) -> Result {
        self.checkpoint =
            [self.rankers[0].download_parameters()?, self.rankers[1].download_parameters()?];
        Ok(())
    }
}

pub(super) struct Trainer<'a> {
    pub device: &'a Device,
    pub data: &'a DataSets<'a>,
}

impl<'a> Trainer<'a> {
    pub fn create_rankers(
        &self,
        parameters: &[HostParameters; 2],
        terms: Terms,
    ) -> Result<[Ranker<'a>; 2]> {
        let create_ranker =
            |set: usize| Ranker::new(self.device, &self.data[set], &parameters[set], terms);
        Ok([create_ranker(0)?, create_ranker(1)?])
    }

    pub fn fit_weights(
        &self,
        initial: &[HostParameters; 2],
        terms: Terms,
        schedule: Schedule,
        observer: EpochObserver,
    ) -> Result<Fit> {
        let (rankers, checkpoint) = (self.create_rankers(initial, terms)?, Default::default());
        let mut rankers =
            Rankers { rankers, epoch_count: schedule.epochs, validation_loss: None, checkpoint };
        let history = schedule.train_model(&mut rankers, observer)?;
        Ok(Fit { terms, parameters: rankers.checkpoint, history })
    }

    /// Continues from `fit` with `terms`, and replaces it if the loss falls below `factor` times its own.
    fn try_terms(&self, fit: &mut Fit, terms: Terms, factor: f64) -> Result<bool> {
        let Some(target) =
            fit.get_validation_loss().map(|loss| loss * factor).filter(|_| terms != fit.terms)
        else {
            return Ok(false);
        };
        let (mut previous, mut best) = ([f64::INFINITY; 2], f64::INFINITY);
        // The trial ends early if the progress of its last two epochs would not reach the target.
        let mut check_progress = |epoch: &Epoch| {
            best = best.min(epoch.validation_loss.unwrap_or(f64::INFINITY));
            let projected = best - (previous[0] - best) * (epoch.limit - epoch.number) as f64 / 2.0;
            previous = [previous[1], best];
            if projected > target { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let schedule =
            Schedule { epochs: TRIAL_EPOCHS, patience: Some(TRIAL_EPOCHS), validate_every: 1 };
        let trial = self.fit_weights(&fit.parameters, terms, schedule, &mut check_progress)?;
        let is_better = trial.get_validation_loss().is_some_and(|loss| loss <= target);
        if is_better {
            *fit = trial;
        }
        Ok(is_better)
    }

    /// Drops the longest paths while the validation loss does not need them.
    pub fn select_length(&self, fit: &mut Fit) -> Result {
        while fit.terms.max_length > 1
            && self.try_terms(
                fit,
                Terms { max_length: fit.terms.max_length - 1, ..fit.terms },
                LENGTH_TOLERANCE,
            )?
        {}
        Ok(())
    }

    /// Drops each family of denial rules that raises the validation loss.
    pub fn select_denials(&self, fit: &mut Fit) -> Result {
        self.try_terms(fit, Terms { has_pair_denials: false, ..fit.terms }, DENIAL_MARGIN)?;
        self.try_terms(fit, Terms { has_feature_denials: false, ..fit.terms }, DENIAL_MARGIN)
            .map(drop)
    }
}
