//! Construction of the dataflow, and one worker's handles on it.

use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::AsCollection;
use differential_dataflow::operators::arrange::arrangement::arrange_core;
use differential_dataflow::trace::TraceReader;
use differential_dataflow::trace::implementations::ord_neu::OrdKeyBatcher;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::core::unordered_input::{UnorderedHandle, UnorderedInput};
use timely::dataflow::operators::vec::Map;
use timely::dataflow::operators::{
    ActivateCapability, Concat, Concatenate, ConnectLoop, Feedback, Operator,
};
use timely::progress::frontier::AntichainRef;
use timely::worker::Worker;

use super::cancellation::CancellationToken;
use super::context::Context;
use super::operator::{Progress, Updates, Work, build_rules_operator};
use super::output::{GroupKey, Grouped};
use super::tasks::Job;
use crate::dependency_internals::Trace;
use crate::mode::{ClauseFault, FactUpdate, Mode, Multiplicity, Update};
use crate::plan::{Root, Schedule, ScheduledRoot};
use crate::row::{Narrow, Row, get_owner};
use crate::time::{Advance, Time};
use crate::value::FAULTS;

type InputHandle<D> =
    (UnorderedHandle<Time, CapacityContainerBuilder<Vec<D>>>, ActivateCapability<Time>);

pub struct Dataflow<R: Row, M: Mode> {
    facts: InputHandle<FactUpdate<R, M>>,
    work: InputHandle<Work>,
    pub progress: Rc<Progress>,
    /// This worker's shard of the index.
    pub trace: Trace<R>,
    cancellation: CancellationToken,
}

impl<R: Row, M: Mode> Dataflow<R, M> {
    /// `distinct` turns given facts and conclusions into the changes of the set of facts.
    ///
    /// The latency of a small transaction is dominated by progress tracking for each operator and
    /// round, so operators that cannot receive data are omitted.
    pub fn new(
        worker: &mut Worker,
        context: &Arc<Context<R, M>>,
        distinct: impl for<'scope> FnOnce(
            Updates<'scope, R, M::Annotation>,
        ) -> Updates<'scope, R, M::Annotation>,
    ) -> Self {
        worker.dataflow::<Time, _, _>(|scope| {
            let (facts, given) = scope.new_unordered_input();
            let (work, mut jobs) = scope.new_unordered_input();
            let (conclusions_loop, conclusions) = scope.feedback(Advance::ITERATION);
            let mut sources = vec![given, conclusions];
            let (mut groups_loop, mut work_loop) = (None, None);
            // Aggregates need rows that can hold any integer.
            if const { R::WIDTH > Narrow::WIDTH } {
                let (handle, groups) = scope.feedback(Advance::ITERATION);
                sources.push(aggregate_groups(groups, context.clone()));
                groups_loop = Some(handle);
            }
            let worker_count = scope.peers();
            if worker_count > 1 {
                let (handle, forwarded) = scope.feedback(Advance::HOP);
                (jobs, work_loop) = (jobs.concat(forwarded), Some(handle));
            }
            let changes = distinct(scope.concatenate(sources));
            let by_key = Exchange::new(move |((entry, ()), ..): &Update<(R, ())>| {
                get_owner(entry.get(0), worker_count) as u64
            });
            let entries = expand_entries(changes.clone(), context.clone());
            let index = arrange_core(entries, by_key, "Index", OrdKeyBatcher::new);
            // The `rules` operator's handle alone controls the compaction of the trace.
            let mut trace: Trace<R> = index.trace.clone();
            trace.set_logical_compaction(AntichainRef::new(&[]));
            trace.set_physical_compaction(AntichainRef::new(&[]));
            let progress = Rc::new(Progress::default());
            let outputs = build_rules_operator(index, changes, jobs, context, &progress);
            outputs.conclusions.connect_loop(conclusions_loop);
            if let Some(handle) = groups_loop {
                outputs.groups.connect_loop(handle);
            }
            if let Some(handle) = work_loop {
                outputs.work.connect_loop(handle);
            }
            Self { facts, work, progress, trace, cancellation: context.cancellation.clone() }
        })
    }

    /// Sends this worker's input for an epoch, and steps until the epoch completes or is cancelled.
    pub fn run_epoch(
        &mut self,
        worker: &mut Worker,
        facts: Vec<FactUpdate<R, M>>,
        schedule: &Schedule,
    ) {
        let (worker_index, mut work) = (worker.index(), Vec::new());
        for (index, (&node, &ScheduledRoot { root, time })) in schedule.0.iter().enumerate() {
            if root == Root::Entities {
                work.push(Work { worker_index, time, job: Job::Entities(node) });
            } else if index % worker.peers() == worker_index {
                work.push(Work { worker_index, time, job: Job::Unit(node) });
            }
        }
        let epoch = self.facts.1.time().epoch;
        close_epoch(&mut self.work, work);
        close_epoch(&mut self.facts, facts);
        self.cancellation.step_while(worker, || self.progress.epoch.get() <= epoch);
    }
}

/// Sends `items` and closes the current epoch of the input.
fn close_epoch<D: 'static>((handle, capability): &mut InputHandle<D>, mut items: Vec<D>) {
    handle.activate().session(&*capability).give_container(&mut items);
    capability.downgrade(&Time::new(capability.time().epoch + 1, 0));
}

/// Maps each fact update to the updates of its index entries.
fn expand_entries<R: Row, M: Mode>(
    changes: Updates<R, M::Annotation>,
    context: Arc<Context<R, M>>,
) -> Updates<(R, ())> {
    changes.unary(Pipeline, "Entries", |_, _| {
        move |input, output| {
            input.for_each(|capability, updates| {
                let (program, mut session) = (context.program.read(), output.session(&capability));
                for &(fact, time, annotation) in &*updates {
                    let columns = context.mode.get_indexed_columns(fact.get(0), &program.symbols);
                    let change = Multiplicity(M::get_multiplicity(annotation));
                    let entries = fact.iter_entries(columns);
                    session.give_iterator(entries.map(|entry| ((entry, ()), time, change)));
                }
            });
        }
    })
}

/// Reduces each group of an aggregating clause to its conclusion.
fn aggregate_groups<R: Row, M: Mode>(
    groups: Updates<Grouped<R>>,
    context: Arc<Context<R, M>>,
) -> Updates<R, M::Annotation> {
    let shared = context.clone();
    let folded = groups.as_collection().reduce(move |key, matches, output| {
        let (GroupKey { folds, mut fact, .. }, symbols) = (*key, &context.program.read().symbols);
        for (cell, fold) in (1..).zip(folds) {
            let values = matches.iter().map(|(head, count)| (head.get(cell), count.0));
            match fold.map(|fold| fold.aggregate_values(values, symbols)) {
                Some(Some(value)) => fact.set(cell, value),
                Some(None) => return,
                None => {}
            }
        }
        output.push((fact, Multiplicity(1)));
    });
    folded.inner.flat_map(move |((GroupKey { clause_id, .. }, fact), time, change)| {
        let Some(fault) = fact.iter_values().find(|value| FAULTS.contains(value)) else {
            return Some((fact, time, M::annotate_conclusion(clause_id, change.0)));
        };
        let symbols = &shared.program.read().symbols;
        shared.report_fault(ClauseFault { clause_id, fault }, change.0, symbols);
        None
    })
}
