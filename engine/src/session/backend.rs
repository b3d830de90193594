//! The workers of a session, and the index as of their last successful transaction.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::changes::Transition;
use super::edits::Edits;
use super::worker::{CommitRequest, serve_requests};
use crate::dataflow::{CancellationToken, Context, SharedProgram, Workers};
use crate::dependency_internals::IndexBatch;
use crate::error::Error;
use crate::instances::{BackwardPlan, Instance};
use crate::join::{GivenIndex, Indexes};
use crate::mode::{ClauseFault, IncrementalMode, Multiplicity, Update};
use crate::options::Options;
use crate::plan::Schedule;
use crate::row::{Row, RowWidth, with_row_type};
use crate::symbols::Symbols;
use crate::time::{Round, Time};
use crate::value::{Value, is_predicate};

pub struct CommitResult {
    /// The change in the match count of each counting clause.
    pub counts: Vec<(Value, i64)>,
    /// The changed facts, each padded to `width` values.
    pub values: Vec<Value>,
    pub transitions: Vec<Transition>,
    pub width: usize,
}

impl CommitResult {
    /// The changed facts without their padding, each with its transition.
    pub fn iter_facts(&self, symbols: &Symbols) -> impl Iterator<Item = (&[Value], Transition)> {
        let facts = self.values.chunks(self.width).map(|row| &row[..=symbols.get_arity(row[0])]);
        facts.zip(self.transitions.iter().copied())
    }
}

/// A session's dataflow and facts, with the row type erased.
pub trait Backend: Send + Sync {
    /// The number of transactions so far, which is the epoch of the next.
    fn get_epoch(&self) -> u64;

    /// Runs a transaction. After an error, the previous state can still be read.
    fn commit_edits(
        &mut self,
        edits: &Edits,
        schedule: Schedule,
        describe_fault: &dyn Fn(ClauseFault) -> Error,
    ) -> Result<CommitResult, Error>;

    /// The round in which `fact` first holds.
    fn find_round(&self, fact: &[Value]) -> Option<Round>;

    /// Whether `name` is an argument of a given fact.
    fn is_given_name(&self, name: Value) -> bool;

    fn find_instances(
        &self,
        plan: &BackwardPlan,
        head: &[Value],
        symbols: &Symbols,
    ) -> Vec<Instance>;

    /// Calls `visit` with each fact, padded, and the round in which it first holds.
    fn visit_facts(&self, visit: &mut dyn FnMut(&[Value], Round));
}

pub fn start_backend(
    width: RowWidth,
    program: &SharedProgram,
    options: &Options,
) -> Result<Box<dyn Backend>, Error> {
    with_row_type!(width, R => Ok(Box::new(RowBackend::<R>::new(program.clone(), options)?)))
}

struct RowBackend<R: Row> {
    context: Arc<Context<R, IncrementalMode>>,
    senders: Vec<Sender<CommitRequest<R>>>,
    workers: Mutex<Option<Workers<()>>>,
    /// The batches of all workers' shards of the index.
    batches: Vec<IndexBatch<R>>,
    epoch: u64,
    /// The number of derived facts before this transaction, and its change so far.
    derived: i64,
    growth: Arc<AtomicI64>,
}

impl<R: Row> RowBackend<R> {
    fn new(program: SharedProgram, options: &Options) -> Result<Self, Error> {
        let options =
            Options { cluster: None, threads: options.get_thread_count(), ..options.clone() };
        let (senders, receivers): (_, Vec<_>) = (0..options.threads).map(|_| channel()).unzip();
        let receivers = Mutex::new(Vec::from_iter(receivers.into_iter().map(Some)));
        let (given, cancellation) = (GivenIndex::new(&[], &[], 0), CancellationToken::default());
        let context = Arc::new(Context {
            mode: IncrementalMode::default(),
            program,
            given,
            options,
            cancellation,
        });
        let growth = Arc::new(AtomicI64::new(0));
        let (shared, counter) = (context.clone(), growth.clone());
        let workers =
            Workers::spawn_threads(&context.options, &context.cancellation, 0, move |worker| {
                let receiver = receivers.lock().ok().and_then(|mut all| all[worker.index()].take());
                receiver.inspect(|receiver| serve_requests(worker, receiver, &shared, &counter));
            })?;
        let workers = Mutex::new(Some(workers));
        Ok(Self { context, senders, workers, batches: Vec::new(), epoch: 0, derived: 0, growth })
    }

    fn find_row_round(&self, fact: R) -> Option<Round> {
        // A fact holds from one round on, so its updates in all other rounds sum to zero.
        let (mut count, mut round): (i64, Round) = (0, 0);
        for batch in &self.batches {
            let Ok(index) = batch.get_entries().binary_search(&fact) else { continue };
            for (time, change) in batch.iter_updates(index) {
                count += change;
                round = round.wrapping_add(time.round.wrapping_mul(change as Round));
            }
        }
        (count > 0).then_some(round)
    }

    /// The last edit of each fact, unless it leaves the given facts unchanged.
    fn collect_updates(&self, edits: &Edits) -> Vec<Update<R>> {
        let mut values = edits.values.iter().copied();
        let rows = edits.facts.iter().map(|&(insert, len)| {
            (R::new(values.next().unwrap_or(0), values.by_ref().take(usize::from(len) - 1)), insert)
        });
        let (mut rows, time) = (Vec::from_iter(rows), Time::new(self.epoch, 0));
        rows.par_sort_by_key(|&(fact, _)| fact);
        let last = rows.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last);
        last.filter(|&&(fact, insert)| insert != (self.find_row_round(fact) == Some(0)))
            .map(|&(fact, insert)| (fact, time, Multiplicity(if insert { 1 } else { -1 })))
            .collect()
    }
}

impl<R: Row> Backend for RowBackend<R> {
    fn get_epoch(&self) -> u64 {
        self.epoch
    }

    fn commit_edits(
        &mut self,
        edits: &Edits,
        schedule: Schedule,
        describe_fault: &dyn Fn(ClauseFault) -> Error,
    ) -> Result<CommitResult, Error> {
        let (facts, schedule) = (self.collect_updates(edits), Arc::new(schedule));
        let (worker_count, (sender, receiver)) = (self.senders.len(), channel());
        let mut shards = facts.chunks(facts.len().div_ceil(worker_count).max(1));
        for worker in &self.senders {
            let facts = shards.next().unwrap_or_default().to_vec();
            let request =
                CommitRequest { facts, schedule: schedule.clone(), sender: sender.clone() };
            // A worker that has exited is detected below, by its missing response.
            let _ = worker.send(request);
        }
        drop((sender, facts));
        let responses = Vec::from_iter(receiver.iter().take(worker_count));
        let Context { options, cancellation, .. } = &*self.context;
        let is_missing = |&index: &usize| responses.iter().all(|r| r.worker_index != index);
        if let Some(worker_index) = (0..worker_count).find(is_missing) {
            cancellation.cancel_with_error(Error::WorkerFailure(worker_index));
        }
        self.derived += self.growth.swap(0, Ordering::Relaxed);
        if self.derived.max(0) as u64 > options.max_facts {
            cancellation.cancel_with_error(Error::FactLimit(options.max_facts));
        }
        if let Some(fault) = self.context.mode.take_fault() {
            cancellation.cancel_with_error(describe_fault(fault));
        }
        cancellation.to_result()?;
        self.epoch += 1;
        self.batches.clear();
        let (mut changes, mut counts) = (Vec::new(), Vec::new());
        for response in responses {
            self.batches.extend(response.batches);
            changes.extend(response.changes);
            counts.extend(response.counts);
        }
        changes.sort_by_key(|&(fact, _)| fact);
        let values = changes.iter().flat_map(|(fact, _)| fact.iter_values()).collect();
        let transitions = changes.iter().map(|&(_, transition)| transition).collect();
        Ok(CommitResult { counts, values, transitions, width: R::WIDTH })
    }

    fn find_round(&self, fact: &[Value]) -> Option<Round> {
        self.find_row_round(R::new(fact[0], fact[1..].iter().copied()))
    }

    fn is_given_name(&self, name: Value) -> bool {
        self.batches.iter().any(|batch| {
            let entries = batch.get_entries();
            let start = entries.partition_point(|entry| entry.get(0) < name);
            let indices = (start..entries.len()).take_while(|&index| entries[index].get(0) == name);
            let mut given = indices.filter(|&it| batch.iter_updates(it).any(|(t, _)| t.round == 0));
            given.any(|index| self.find_row_round(entries[index]) == Some(0))
        })
    }

    fn find_instances(
        &self,
        plan: &BackwardPlan,
        head: &[Value],
        symbols: &Symbols,
    ) -> Vec<Instance> {
        let indexes = Indexes { given: &self.context.given, batches: &self.batches };
        plan.find_instances(head, symbols, indexes)
    }

    fn visit_facts(&self, visit: &mut dyn FnMut(&[Value], Round)) {
        let entries = self.batches.iter().flat_map(IndexBatch::get_entries).copied();
        let mut facts: Vec<R> = entries.filter(|entry| is_predicate(entry.get(0))).collect();
        facts.par_sort();
        facts.dedup();
        for fact in facts {
            let Some(round) = self.find_row_round(fact) else { continue };
            visit(&Vec::from_iter(fact.iter_values()), round);
        }
    }
}

impl<R: Row> Drop for RowBackend<R> {
    fn drop(&mut self) {
        self.senders.clear();
        let workers = self.workers.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        // The transaction during which a worker failed has already returned that error.
        let _ = workers.map(Workers::join);
    }
}
