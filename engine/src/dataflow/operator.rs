//! The operator that runs the plans on each round's changes.
//!
//! It is a delta join. Changes are ordered by time, epoch first. Each is joined with the earlier
//! ones, and the result has the latest of their rounds.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::operators::arrange::Arranged;
use differential_dataflow::trace::TraceReader;
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::{CapabilitySet, InputCapability};
use timely::progress::Antichain;
use timely::progress::frontier::AntichainRef;

use super::context::Context;
use super::output::{Grouped, OutputBuffer, Results};
use super::tasks::{CHANGES_PER_CHUNK, Delta, Job, Tasks};
use crate::dependency_internals::{Trace, collect_batches, into_description};
use crate::error::Error;
use crate::join::{Flow, Indexes, Matcher};
use crate::mode::{FactUpdate, Mode, Multiplicity, Update};
use crate::row::Row;
use crate::time::{ITERATION, Time};
use crate::value::Value;

/// The number of forwarded matches at one hop above which that hop takes priority.
const MAX_BACKLOG: usize = 1 << 20;

const CONCLUSION_PORT: usize = 0;
const GROUP_PORT: usize = 1;
const WORK_PORT: usize = 2;

pub type Updates<'scope, D, A = Multiplicity> = Stream<'scope, Time, Vec<Update<D, A>>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub worker_index: usize,
    pub time: Time,
    pub job: Job,
}

/// The state that the operator reports to its worker.
#[derive(Default)]
pub struct Progress {
    /// The first epoch that some worker has not finished.
    pub epoch: Cell<u64>,
    /// The change in the match count of each counting clause, by its head's predicate.
    pub counts: RefCell<HashMap<Value, i64>>,
}

pub struct Outputs<'scope, R, M: Mode> {
    pub conclusions: Updates<'scope, R, M::Annotation>,
    pub groups: Updates<'scope, Grouped<R>>,
    pub work: Stream<'scope, Time, Vec<Work>>,
}

pub fn build_rules_operator<'scope, R: Row, M: Mode>(
    index: Arranged<'scope, Trace<R>>,
    changes: Updates<'scope, R, M::Annotation>,
    work: Stream<'scope, Time, Vec<Work>>,
    context: &Arc<Context<R, M>>,
    progress: &Rc<Progress>,
) -> Outputs<'scope, R, M> {
    let scope = changes.scope();
    let mut builder = OperatorBuilder::new("Rules".into(), scope);
    let activator = scope.activator_for(builder.operator_info().address);
    let (mut conclusions_out, conclusions) = builder.new_output();
    let (mut groups_out, groups) = builder.new_output();
    let (mut work_out, forwarded) = builder.new_output();
    let mut index_in = builder.new_input(index.stream, Pipeline);
    let mut changes_in = builder.new_input(changes, Pipeline);
    let mut work_in =
        builder.new_input(work, Exchange::new(|work: &Work| work.worker_index as u64));
    let mut state = OperatorState {
        context: context.clone(),
        progress: progress.clone(),
        trace: index.trace,
        worker_index: scope.index(),
        worker_count: scope.peers(),
        pending_tasks: BTreeMap::new(),
    };
    state.trace.set_physical_compaction(Antichain::new().borrow());
    let mut ports: [CapabilitySet<Time>; 3] = Default::default();
    builder.build(move |_| {
        move |frontiers| {
            let mut retain = |capability: InputCapability<Time>| {
                for (port, retained) in ports.iter_mut().enumerate() {
                    capability.retain_stamp(port).iter().for_each(|c| retained.insert(c.clone()));
                }
            };
            // A span's upper bound shows that a round is complete one step before the frontier.
            let mut indexed = None;
            index_in.for_each(|_, spans| indexed = spans.pop().map(into_description));
            let is_complete = |time: &Time| {
                !frontiers[0].less_equal(time)
                    || indexed.as_ref().is_some_and(|span| !span.upper().less_equal(time))
            };
            let unfinished = frontiers[0].frontier().iter().map(|time| time.epoch).min();
            state.progress.epoch.set(unfinished.unwrap_or(u64::MAX));
            changes_in.for_each(|capability, updates| {
                retain(capability);
                state.enqueue_changes(updates);
            });
            work_in.for_each(|capability, work: &mut Vec<Work>| {
                retain(capability);
                work.drain(..).for_each(|work| state.get_tasks(work.time).add_job(work.job));
            });
            if let Some(time) = state.select_time().filter(|time| is_complete(&time.strip_hops())) {
                let Ok(mut results) = state.run_tasks(time) else { return };
                let next_hop = Time::new(time.epoch, time.round + 1);
                let work = results.forwarded.into_iter().map(|((worker_index, edge), matches)| {
                    Work { worker_index, time: next_hop, job: Job::Resume(edge, matches) }
                });
                let delay = |port: usize| ports[port].delayed(&time);
                conclusions_out.activate().give(&delay(CONCLUSION_PORT), &mut results.conclusions);
                groups_out.activate().give(&delay(GROUP_PORT), &mut results.groups);
                work_out.activate().give(&delay(WORK_PORT), &mut work.collect::<Vec<_>>());
                if !state.pending_tasks.is_empty() {
                    activator.activate();
                }
            }
            ports.iter_mut().for_each(|port| port.downgrade(state.pending_tasks.keys().next()));
        }
    });
    Outputs { conclusions, groups, work: forwarded }
}

struct OperatorState<R: Row, M: Mode> {
    context: Arc<Context<R, M>>,
    progress: Rc<Progress>,
    trace: Trace<R>,
    worker_index: usize,
    worker_count: usize,
    pending_tasks: BTreeMap<Time, Tasks<R, M>>,
}

impl<R: Row, M: Mode> OperatorState<R, M> {
    fn get_tasks(&mut self, time: Time) -> &mut Tasks<R, M> {
        self.pending_tasks.entry(time).or_default()
    }

    fn enqueue_changes(&mut self, updates: &[FactUpdate<R, M>]) {
        let to_delta =
            |&(fact, _, change): &_| Delta { fact, sign: M::get_multiplicity(change) as i8 };
        let by_time = updates.chunk_by(|a, b| a.1 == b.1);
        for chunk in by_time.flat_map(|updates| updates.chunks(CHANGES_PER_CHUNK)) {
            self.get_tasks(chunk[0].1).add_changes(chunk.iter().map(to_delta));
        }
    }

    /// The next time to process, in the earliest round. The lowest hop count goes first, so that
    /// later hops accumulate and merge, unless the backlog of one exceeds [`MAX_BACKLOG`].
    fn select_time(&self) -> Option<Time> {
        let (&first, pending) = (self.pending_tasks.keys().next()?, self.pending_tasks.iter());
        let round = pending.take_while(|(time, _)| time.strip_hops() == first.strip_hops());
        let overfull = round.filter(|(_, tasks)| tasks.backlog > MAX_BACKLOG).last();
        Some(overfull.map_or(first, |(&time, _)| time))
    }

    /// Runs a bounded part of the tasks at `time`, and returns the results to send.
    fn run_tasks(&mut self, time: Time) -> Flow<Results<R, M>> {
        let (context, now) = (&*self.context, time.strip_hops());
        self.trace.set_logical_compaction(AntichainRef::new(&[M::get_compaction_time(now)]));
        let (program, batches) = (context.program.read(), collect_batches(&self.trace));
        let indexes = Indexes { given: &context.given, batches: &batches };
        let mut matcher = Matcher::new(&program.plan, &program.symbols, indexes);
        matcher.now = now;
        (matcher.worker_index, matcher.worker_count) = (self.worker_index, self.worker_count);
        let mut output = OutputBuffer::new(context, &program.symbols, &self.progress.counts, now);
        let tasks = self.pending_tasks.entry(time).or_default();
        let (max_rounds, mut changes) =
            (context.options.max_rounds, tasks.changes.iter().flatten());
        if now.get_iteration() > max_rounds.into() && changes.any(|change| change.sign > 0) {
            context.cancellation.cancel_with_error(Error::RoundLimit(max_rounds));
        }
        if tasks.run_tasks(&mut matcher, &program, &mut output)? {
            self.pending_tasks.remove(&time);
        }
        if M::HAS_RETRACTIONS {
            // Conclusions for rounds after the next one are deferred until the round before theirs.
            let (conclusions, next_round) =
                (&mut output.results.conclusions, now.round + ITERATION);
            M::consolidate_conclusions(conclusions);
            for deferred in conclusions.extract_if(.., |(_, time, _)| time.round > next_round) {
                let time = Time::new(now.epoch, deferred.1.round - ITERATION);
                self.pending_tasks.entry(time).or_default().conclusions.push(deferred);
            }
        }
        Ok(output.results)
    }
}
