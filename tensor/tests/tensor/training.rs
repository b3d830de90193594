//! Early stopping and the choice of the best epoch.

use std::ops::ControlFlow;

use rgr_tensor::{Schedule, TieBreak, Trainable};

/// A model with predefined validation losses, whose checkpoint is an epoch number.
struct MockModel<'a, const PREFERS_LATEST: bool> {
    losses: &'a [f64],
    epoch: usize,
    checkpoint: usize,
}

impl<const PREFERS_LATEST: bool> Trainable for MockModel<'_, PREFERS_LATEST> {
    type Error = ();
    const TIE_BREAK: TieBreak = if PREFERS_LATEST { TieBreak::Latest } else { TieBreak::Earliest };

    fn run_epoch(&mut self, number: usize) -> Result<f64, ()> {
        self.epoch = number;
        Ok(0.0)
    }

    fn compute_validation_loss(&mut self) -> Result<Option<f64>, ()> {
        Ok(self.losses.get(self.epoch - 1).copied())
    }

    fn save_checkpoint(&mut self) -> Result<(), ()> {
        self.checkpoint = self.epoch;
        Ok(())
    }
}

const SCHEDULE: Schedule = Schedule { epochs: 8, patience: Some(2), validate_every: 1 };
const LOSSES: [f64; 8] = [3.0, 1.0, 1.0, 2.0, 2.0, 0.0, 5.0, 5.0];

/// Returns the best epoch and the epoch count. The observer stops after `stop_epoch`.
fn run_schedule<const PREFERS_LATEST: bool>(
    schedule: Schedule,
    losses: &[f64],
    stop_epoch: usize,
) -> (usize, usize) {
    let mut model = MockModel::<PREFERS_LATEST> { losses, epoch: 0, checkpoint: 0 };
    let history = schedule.train_model(&mut model, &mut |epoch| {
        if epoch.number == stop_epoch { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let history = history.unwrap();
    assert_eq!(model.checkpoint, history.best_epoch);
    (history.best_epoch, history.epochs.len())
}

#[test]
fn tie_break_selects_among_equal_losses() {
    assert_eq!(run_schedule::<false>(SCHEDULE, &LOSSES, 0), (2, 4));
    assert_eq!(run_schedule::<true>(SCHEDULE, &LOSSES, 0), (3, 5));
}

#[test]
fn nan_losses_do_not_replace_the_initial_checkpoint() {
    assert_eq!(run_schedule::<true>(SCHEDULE, &[f64::NAN; 8], 0), (0, 2));
}

#[test]
fn last_epoch_is_saved_without_patience_or_validation_data() {
    assert_eq!(run_schedule::<false>(Schedule { patience: None, ..SCHEDULE }, &LOSSES, 0), (8, 8));
    assert_eq!(run_schedule::<false>(SCHEDULE, &[], 0), (8, 8));
}

#[test]
fn only_validated_epochs_are_compared() {
    let schedule = Schedule { patience: Some(4), validate_every: 3, ..SCHEDULE };
    assert_eq!(run_schedule::<false>(schedule, &LOSSES, 0), (6, 8));
}

#[test]
fn observer_stops_training_at_the_best_epoch_so_far() {
    assert_eq!(run_schedule::<false>(SCHEDULE, &LOSSES, 3), (2, 3));
}
