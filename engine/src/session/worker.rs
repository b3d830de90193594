//! The main loop of a session's worker thread.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{Receiver, Sender};

use differential_dataflow::AsCollection;
use foldhash::HashMap;
use timely::dataflow::operators::Inspect;
use timely::worker::Worker;

use super::changes::{Status, Transition};
use crate::dataflow::{Context, Dataflow};
use crate::dependency_internals::{IndexBatch, collect_batches};
use crate::error::Error;
use crate::mode::{IncrementalMode, Multiplicity, Update};
use crate::plan::Schedule;
use crate::row::Row;
use crate::value::Value;

/// One worker's part of a transaction.
pub struct CommitRequest<R: Row> {
    pub facts: Vec<Update<R>>,
    pub schedule: Arc<Schedule>,
    pub sender: Sender<CommitResponse<R>>,
}

pub struct CommitResponse<R: Row> {
    pub worker_index: usize,
    pub changes: Vec<(R, Transition)>,
    pub counts: HashMap<Value, i64>,
    pub batches: Vec<IndexBatch<R>>,
}

/// An insertion (`sign` is 1) or a retraction (-1) of a fact, as a given or as a derived fact.
struct LogEntry<R> {
    fact: R,
    is_given: bool,
    sign: i8,
}

/// Runs one epoch for each request, until `receiver` closes or the session is cancelled. Adds the
/// change in the number of derived facts to `growth`.
pub fn serve_requests<R: Row>(
    worker: &mut Worker,
    receiver: &Receiver<CommitRequest<R>>,
    context: &Arc<Context<R, IncrementalMode>>,
    growth: &Arc<AtomicI64>,
) {
    let log = Rc::new(RefCell::new(Vec::new()));
    let (writer, shared, growth) = (log.clone(), context.clone(), growth.clone());
    let mut dataflow = Dataflow::new(worker, context, |facts| {
        let distinct = facts.as_collection().threshold_named("Distinct", |_, _| Multiplicity(1));
        distinct.inner.inspect_core(move |event| {
            let Ok((_, updates)) = event else { return };
            writer.borrow_mut().extend(updates.iter().map(|&(fact, time, change)| LogEntry {
                fact,
                is_given: time.round == 0,
                sign: change.0 as i8,
            }));
            let derived = updates.iter().filter(|(_, time, _)| time.round > 0);
            let (change, limit) =
                (derived.map(|(.., change)| change.0).sum(), shared.options.max_facts);
            if (growth.fetch_add(change, Ordering::Relaxed) + change).max(0) as u64 > limit {
                shared.cancellation.cancel_with_error(Error::FactLimit(limit));
            }
        })
    });
    while context.cancellation.check_active().is_ok()
        && let Ok(CommitRequest { facts, schedule, sender }) = receiver.recv()
    {
        dataflow.run_epoch(worker, facts, &schedule);
        let _ = sender.send(CommitResponse {
            worker_index: worker.index(),
            changes: consolidate_log(log.take()),
            counts: dataflow.progress.counts.take(),
            batches: collect_batches(&dataflow.trace),
        });
    }
}

/// The transition of each fact whose entries in `log` do not sum to zero.
fn consolidate_log<R: Row>(mut log: Vec<LogEntry<R>>) -> Vec<(R, Transition)> {
    log.sort_unstable_by_key(|entry| entry.fact);
    let transitions = log.chunk_by(|a, b| a.fact == b.fact).filter_map(|entries| {
        let (mut given, mut derived) = (0, 0);
        for entry in entries {
            *(if entry.is_given { &mut given } else { &mut derived }) += i64::from(entry.sign);
        }
        let get_status = |sign| match (given == sign, derived == sign) {
            (true, _) => Status::Given,
            (false, true) => Status::Derived,
            (false, false) => Status::Absent,
        };
        let (before, after) = (get_status(-1), get_status(1));
        (before != after).then_some((entries[0].fact, Transition { before, after }))
    });
    transitions.collect()
}
