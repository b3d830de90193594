//! The training loop, with validation and early stopping.

use std::ops::ControlFlow;
use std::time::Instant;

use serde::{Deserialize, Serialize};

/// The results of one epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// The epoch number, counted from 1.
    pub number: usize,
    /// The number of the last epoch, unless training stops early.
    pub limit: usize,
    /// The mean training loss.
    pub loss: f64,
    /// The validation loss, if it was measured.
    pub validation_loss: Option<f64>,
    /// The duration of the epoch. A model file omits it, so that the file is reproducible.
    #[serde(skip)]
    pub seconds: f64,
}

/// The record of a training run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Every epoch that ran.
    pub epochs: Vec<Epoch>,
    /// The number of the epoch whose weights were saved last.
    pub best_epoch: usize,
}

/// Is called after each epoch. `Break` stops the training, which keeps the best weights so far.
pub type EpochObserver<'a> = &'a mut dyn FnMut(&Epoch) -> ControlFlow<()>;

/// When to validate and when to stop.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// The maximum epoch count.
    pub epochs: usize,
    /// Stop after this many epochs without a better validation loss, and keep the best weights.
    /// With `None`, every epoch runs and the last weights are kept.
    pub patience: Option<usize>,
    /// The number of epochs between two validation passes.
    pub validate_every: usize,
}

/// Which of several epochs with the lowest validation loss is the best.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TieBreak {
    /// The first one.
    Earliest,
    /// The last one. The model must start with a checkpoint, which counts as an infinite loss.
    Latest,
}

/// A model that [`Schedule::train_model`] can train.
pub trait Trainable {
    /// The error of a failed step.
    type Error;
    /// How epochs with equal validation losses are ranked.
    const TIE_BREAK: TieBreak = TieBreak::Earliest;

    /// Runs the epoch with this number, counted from 1, and returns its loss.
    fn run_epoch(&mut self, number: usize) -> Result<f64, Self::Error>;

    /// Returns the validation loss, or `None` if there is no validation data.
    fn compute_validation_loss(&mut self) -> Result<Option<f64>, Self::Error>;

    /// Stores a copy of the current weights. The last copy is the result of training.
    fn save_checkpoint(&mut self) -> Result<(), Self::Error>;
}

impl Schedule {
    /// Trains `model`. On success, its checkpoint holds the weights of [`History::best_epoch`].
    pub fn train_model<T: Trainable>(
        self,
        model: &mut T,
        observer: EpochObserver,
    ) -> Result<History, T::Error> {
        let mut history = History::default();
        let prefers_latest = T::TIE_BREAK == TieBreak::Latest;
        let mut best_loss = self.patience.filter(|_| prefers_latest).map(|_| f64::INFINITY);
        for number in 1..=self.epochs {
            let start = Instant::now();
            let loss = model.run_epoch(number)?;
            let is_due = number.is_multiple_of(self.validate_every) || number == self.epochs;
            let validation_loss = if is_due { model.compute_validation_loss()? } else { None };
            let is_best = validation_loss.filter(|_| self.patience.is_some()).is_some_and(|loss| {
                best_loss.is_none_or(|best| loss < best || (prefers_latest && loss == best))
            });
            if is_best {
                model.save_checkpoint()?;
                best_loss = validation_loss;
            }
            if is_best || best_loss.is_none() {
                history.best_epoch = number;
            }
            let seconds = start.elapsed().as_secs_f64();
            let epoch = Epoch { number, limit: self.epochs, loss, validation_loss, seconds };
            history.epochs.push(epoch);
            let stale_epochs = number - history.best_epoch;
            if observer(&epoch).is_break() || self.patience.is_some_and(|max| stale_epochs >= max) {
                break;
            }
        }
        if best_loss.is_none() {
            model.save_checkpoint()?;
        }
        Ok(history)
    }
}
