//! Starting and stopping the worker threads.

use timely::communication::{Config, WorkerGuards, initialize_from};
use timely::worker::Worker;

use super::cancellation::CancellationToken;
use super::cluster::connect_cluster;
use crate::error::Error;
use crate::options::Options;

/// Cancels the evaluation if its worker panics, so that the other workers do not deadlock.
struct PanicGuard {
    cancellation: CancellationToken,
    worker_index: usize,
}

impl Drop for PanicGuard {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.cancellation.cancel_with_error(Error::WorkerFailure(self.worker_index));
        }
    }
}

/// The worker threads of this process.
pub struct Workers<T: Send + 'static>(WorkerGuards<T>);

impl<T: Send + 'static> Workers<T> {
    /// Runs `work` on each thread. The processes of a cluster must have the same `fingerprint`.
    pub fn spawn_threads(
        options: &Options,
        cancellation: &CancellationToken,
        fingerprint: u64,
        work: impl Fn(&mut Worker) -> T + Send + Sync + 'static,
    ) -> Result<Self, Error> {
        let thread_count = options.get_thread_count();
        let to_error = |cause| Error::WorkerStart(thread_count, cause);
        let (builders, network) = match &options.cluster {
            Some(cluster) => connect_cluster(cluster, thread_count, fingerprint, cancellation)?,
            None if thread_count == 1 => Config::Thread.try_build().map_err(to_error)?,
            None => Config::Process(thread_count).try_build().map_err(to_error)?,
        };
        let cancellation = cancellation.clone();
        let guards = initialize_from(builders, network, move |allocator| {
            let _guard =
                PanicGuard { cancellation: cancellation.clone(), worker_index: allocator.index() };
            work(&mut Worker::new(Default::default(), allocator, None))
        });
        guards.map(Self).map_err(to_error)
    }

    pub fn join(self) -> Result<Vec<T>, Error> {
        let results = self.0.join().into_iter().enumerate();
        results.map(|(index, result)| result.map_err(|_| Error::WorkerFailure(index))).collect()
    }
}
