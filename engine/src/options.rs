//! The settings of rule evaluation.

use std::time::Duration;

/// The settings of a batch evaluation or a session.
#[derive(Clone, Debug)]
pub struct Options {
    /// Worker threads in this process. The default, 0, uses the size of the current rayon pool.
    pub threads: usize,
    /// Whether to apply the rules once, to the given facts only, instead of to a fixpoint.
    pub once: bool,
    /// The maximum number of derived facts in this process. The default is 50 million.
    pub max_facts: u64,
    /// The maximum recursion depth in one stratum. The default is one million.
    pub max_rounds: u32,
    /// Whether a session maintains the [`Measures`](crate::Measures) of its rules.
    pub measure: bool,
    /// The processes that share the work of [`derive`](crate::derive()) or [`count`](crate::count).
    pub cluster: Option<Cluster>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            threads: 0,
            once: false,
            max_facts: 50_000_000,
            max_rounds: 1_000_000,
            measure: false,
            cluster: None,
        }
    }
}

impl Options {
    pub(crate) fn get_thread_count(&self) -> usize {
        if self.threads == 0 { rayon::current_num_threads() } else { self.threads }
    }
}

/// One process's view of a cluster. All processes need the same rules, graph and options.
#[derive(Clone, Debug)]
pub struct Cluster {
    /// The `host:port` at which each process listens.
    pub addresses: Vec<String>,
    /// The index of this process in `addresses`.
    pub process_index: usize,
    /// The timeout for a peer to connect, and for an established connection to respond.
    pub timeout: Duration,
}
