//! The receiver of a matcher's results.

use super::bindings::{Binding, Bindings};
use crate::plan::{EdgeId, Emit};
use crate::value::Value;

/// The evaluation was cancelled.
pub struct Cancelled;

pub type Flow<T = ()> = Result<T, Cancelled>;

pub trait Sink {
    /// Receives the matches that reached the end of a route.
    fn emit_matches(&mut self, emit: &Emit, matches: &Bindings) -> Flow;

    /// Receives, instead of the match, the `fault` of one that reached the end of a route.
    fn report_fault(&mut self, _emit: &Emit, _fault: Value, _weight: i64) -> Flow {
        Ok(())
    }

    /// Receives a match that another worker must resume at an edge. Never called with one worker.
    fn forward_match(&mut self, _worker_index: usize, _edge: EdgeId, _binding: Binding) {}
}
