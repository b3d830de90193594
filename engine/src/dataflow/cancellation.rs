//! Cancellation of an evaluation from any thread.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use timely::worker::Worker;

use crate::error::Error;
use crate::join::{Cancelled, Flow};

/// The interval at which an idle worker checks for cancellation.
const PARK_TIMEOUT: Duration = Duration::from_millis(20);

/// The first error of any thread. Once it is set, all workers stop stepping their dataflow.
#[derive(Clone, Default)]
pub struct CancellationToken(Arc<OnceLock<Error>>);

impl CancellationToken {
    pub fn cancel_with_error(&self, error: Error) {
        self.0.get_or_init(|| error);
    }

    pub fn check_active(&self) -> Flow {
        self.0.get().map_or(Ok(()), |_| Err(Cancelled))
    }

    pub fn to_result(&self) -> Result<(), Error> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }

    pub fn step_while(&self, worker: &mut Worker, mut is_busy: impl FnMut() -> bool) {
        worker.step_or_park_while(Some(PARK_TIMEOUT), || self.check_active().is_ok() && is_busy());
    }
}
