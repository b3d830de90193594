//! Depth-first traversal of the plan trie.

use std::marker::PhantomData;
use std::ops::Range;

use super::bindings::{Binding, Bindings, Collector};
use super::lookup::{Hit, Indexes};
use super::search::{find_equal_range, gallop, prefetch_values};
use super::sink::{Flow, Sink};
use crate::dependency_internals::IndexBatch;
use crate::mode::Mode;
use crate::plan::{Action, EdgeId, Emit, NodeId, Plan, Registers, Step, TrieEdge};
use crate::row::{Row, get_owner};
use crate::symbols::Symbols;
use crate::time::{Round, Time};
use crate::value::{NO_FAULT, Value, encode_integer};

/// The maximum number of results that a step buffers for the next step. It bounds a join's memory.
const MAX_BUFFERED: usize = 1 << 16;

/// The scratch space of one depth of the traversal.
struct Frame {
    keys: Vec<(Value, u32)>,
    hits: Vec<Hit>,
    registers: Registers,
    /// The kept registers of one result.
    kept: Vec<Value>,
    results: Collector,
    capacity: usize,
}

impl Frame {
    #[inline]
    fn load_registers(&mut self, binding: Binding) {
        self.registers.iter_mut().zip(binding.values).for_each(|(to, from)| *to = *from);
    }
}

/// The arguments of one execution of the `step` that leads to `node`.
#[derive(Clone, Copy)]
struct StepInput<'a> {
    node: NodeId,
    step: &'a Step,
    matches: &'a Bindings,
    /// The key and row index of each match that this worker owns.
    keys: &'a [(Value, u32)],
    hits: &'a [Hit],
}

/// The entries `run[range]` of a hit that agree with the bound prefix of a step's pattern.
struct Candidates<'a, R: Row> {
    run: &'a [R],
    range: Range<usize>,
    /// The batch that stores `run`; `None` for given facts.
    batch: Option<&'a IndexBatch<R>>,
}

/// Passes the `matches` at the end of a route to `sink`, or their faults if they have any.
fn finish_route(emit: &Emit, matches: &Bindings, sink: &mut dyn Sink) -> Flow {
    let has_faults = |&column: &usize| matches.iter().any(|it| it.values[column] != NO_FAULT);
    let Some(column) = emit.fault_column.map(usize::from).filter(has_faults) else {
        return sink.emit_matches(emit, matches);
    };
    let mut valid = Bindings::new(matches.get_width());
    valid.partial = matches.partial;
    for Binding { values, round, weight } in matches.iter() {
        match values[column] {
            NO_FAULT => valid.push(values.iter().copied(), round, weight),
            fault => sink.report_fault(emit, fault, weight.wrapping_mul(emit.sign))?,
        }
    }
    sink.emit_matches(emit, &valid)
}

pub struct Matcher<'a, R: Row, M> {
    plan: &'a Plan,
    symbols: &'a Symbols,
    pub indexes: Indexes<'a, R>,
    /// The last time whose changes are visible.
    pub now: Time,
    pub worker_index: usize,
    pub worker_count: usize,
    #[expect(clippy::vec_box, reason = "a frame is large, and moves at every step")]
    frames: Vec<Box<Frame>>,
    mode: PhantomData<M>,
}

impl<'a, R: Row, M: Mode> Matcher<'a, R, M> {
    /// A single-worker matcher to which all updates in `indexes` are visible.
    pub fn new(plan: &'a Plan, symbols: &'a Symbols, indexes: Indexes<'a, R>) -> Self {
        let (now, frames, mode) = (Time::new(u64::MAX, 0), Vec::new(), PhantomData);
        Self { plan, symbols, indexes, now, worker_index: 0, worker_count: 1, frames, mode }
    }

    /// Runs all routes below the node `id` on `matches`.
    pub fn run_node(&mut self, id: NodeId, matches: &Bindings, sink: &mut dyn Sink) -> Flow {
        let node = self.plan.get_node(id);
        for emit in node.emits.iter().filter(|emit| emit.since < Some(self.now)) {
            finish_route(emit, matches, sink)?;
        }
        let mut index = 0;
        while index < node.edges.len() {
            index += self.run_group(EdgeId { node: id, index: index as u32 }, matches, sink)?;
        }
        Ok(())
    }

    /// Runs the routes below the group of edges that starts at `id`. Returns the group's size.
    pub fn run_group(
        &mut self,
        id: EdgeId,
        matches: &Bindings,
        sink: &mut dyn Sink,
    ) -> Flow<usize> {
        let plan = self.plan;
        let edges = &plan.get_node(id.node).edges[id.index as usize..];
        let group = edges[0].group;
        let edges = &edges[..edges.partition_point(|edge| edge.group == group)];
        let mut frame = self.frames.pop().unwrap_or_else(|| {
            let (keys, hits, kept, results) = Default::default();
            Box::new(Frame { keys, hits, registers: [0; _], kept, results, capacity: 0 })
        });
        let mut keys = std::mem::take(&mut frame.keys);
        let mut hits = std::mem::take(&mut frame.hits);
        keys.clear();
        hits.clear();
        let Self { worker_index, worker_count, .. } = *self;
        for (row, binding) in matches.iter_indexed() {
            let key = group.key.map_or(0, |key| key.get_value(binding.values));
            let target = if group.sharded { get_owner(key, worker_count) } else { worker_index };
            match target == worker_index {
                true => keys.push((key, row)),
                false => sink.forward_match(target, id, binding),
            }
        }
        if group.key.is_some() {
            self.indexes.find_hits(
                edges,
                &plan.get_node(edges[0].child).step,
                &mut keys,
                &mut hits,
            );
        }
        let (mut rest, mut next) = (&hits[..], 0);
        // Most edges of a node with many children have no hits, and are skipped.
        let visits_all = group.is_antijoin || group.key.is_none();
        while let Some(edge) =
            if visits_all { Some(next) } else { rest.first().map(|hit| hit.edge) }
            && let Some(&TrieEdge { child: node, .. }) = edges.get(edge as usize)
        {
            let hits;
            (hits, rest) = rest.split_at(gallop(rest, |hit| hit.edge == edge));
            if plan.get_node(node).since < Some(self.now) {
                let input =
                    StepInput { node, step: &plan.get_node(node).step, matches, keys: &keys, hits };
                self.run_step(input, &mut frame, sink)?;
            }
            next += 1;
        }
        (frame.keys, frame.hits) = (keys, hits);
        self.frames.push(frame);
        Ok(edges.len())
    }

    /// Runs one step, and then all routes below its node on the results.
    fn run_step(&mut self, input: StepInput, frame: &mut Frame, sink: &mut dyn Sink) -> Flow {
        let StepInput { node, step, matches, keys, hits } = input;
        let entry_count: usize = hits.iter().map(|hit| hit.entries.len()).sum();
        let row_count = if step.action == Action::Join { 0 } else { keys.len() };
        // One extra row, so that a table that holds all results is not flushed as partial.
        frame.capacity = (entry_count + row_count + 1).min(MAX_BUFFERED);
        frame.results.reset_table(step.keep.len(), step.merge, frame.capacity);
        frame.results.table.partial = matches.partial || step.action == Action::Count;
        match step.action {
            Action::Join => self.run_join(input, frame, sink)?,
            Action::Count => self.run_count(input, frame, sink)?,
            Action::AntiJoin | Action::Filter => self.run_antijoin(input, frame, sink)?,
        }
        let results = &frame.results.table;
        if results.is_empty() { Ok(()) } else { self.run_node(node, results, sink) }
    }

    #[inline]
    fn run_join(&mut self, input: StepInput, frame: &mut Frame, sink: &mut dyn Sink) -> Flow {
        let StepInput { node, step, matches, hits, .. } = input;
        let (symbols, width) = (self.symbols, matches.get_width() as u8);
        let kernels = [
            Collector::add_entries::<1, R>,
            Collector::add_entries::<2, R>,
            Collector::add_entries::<3, R>,
            Collector::add_entries::<4, R>,
        ];
        let kernel = step.is_simple(width).then(|| kernels.get(step.keep.len() - 1)).flatten();
        let given = hits.iter().filter(|hit| hit.run as usize == self.indexes.batches.len());
        prefetch_values(
            given.map(|hit| self.indexes.given.get_entries()[hit.entries.start].get(0)),
        );
        for hit in hits {
            let binding = matches.get(hit.row as usize);
            let Candidates { run, range, batch } = self.narrow_hit(step, hit, binding);
            if let (Some(add_entries), None) = (kernel, batch) {
                let mut entries = run[range].iter();
                while entries.len() > 0 {
                    add_entries(&mut frame.results, step, binding, &mut entries);
                    if frame.results.is_full() {
                        self.flush_results(node, frame, sink)?;
                    }
                }
                continue;
            } else if !range.is_empty() {
                frame.load_registers(binding);
            }
            for (index, entry) in range.clone().zip(&run[range]) {
                let next = step.bind_entry(entry, &mut frame.registers, width);
                if !next.is_some_and(|next| step.passes_checks(&mut frame.registers, next, symbols))
                {
                    continue;
                }
                if let Some(batch) = batch {
                    for (round, weight) in self.join_updates(step, binding, batch, index) {
                        self.add_result(input, round, weight, frame, sink)?;
                    }
                } else {
                    self.add_result(input, binding.round, binding.weight, frame, sink)?;
                    if step.stops_at_first {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn run_count(&mut self, input: StepInput, frame: &mut Frame, sink: &mut dyn Sink) -> Flow {
        let (step, width) = (input.step, input.matches.get_width());
        for hits in input.hits.chunk_by(|a, b| a.row == b.row) {
            let binding = input.matches.get(hits[0].row as usize);
            frame.load_registers(binding);
            let counts = hits.iter().map(|hit| self.narrow_hit(step, hit, binding).range.len());
            frame.registers[width] = encode_integer(counts.sum::<usize>() as i64).unwrap_or(0);
            if step.passes_checks(&mut frame.registers, width as u8 + 1, self.symbols) {
                self.add_result(input, binding.round, binding.weight, frame, sink)?;
            }
        }
        Ok(())
    }

    /// A negated atom has weight 1 minus the weights of its facts. A filter has no hits.
    #[inline]
    fn run_antijoin(&mut self, input: StepInput, frame: &mut Frame, sink: &mut dyn Sink) -> Flow {
        let StepInput { step, matches, keys, hits, .. } = input;
        let (symbols, width) = (self.symbols, matches.get_width() as u8);
        'rows: for &(_, row) in keys {
            let binding = matches.get(row as usize);
            frame.load_registers(binding);
            if !step.passes_checks(&mut frame.registers, width, symbols) {
                continue;
            }
            let start = hits.partition_point(|hit| hit.row < row);
            for hit in hits[start..].iter().take_while(|hit| hit.row == row) {
                let Candidates { run, range, batch } = self.narrow_hit(step, hit, binding);
                for (index, entry) in range.clone().zip(&run[range]) {
                    if step.bind_entry(entry, &mut frame.registers, width).is_none() {
                        continue;
                    }
                    let Some(batch) = batch.filter(|_| M::HAS_RETRACTIONS) else { continue 'rows };
                    for (round, weight) in self.join_updates(step, binding, batch, index) {
                        self.add_result(input, round, weight.wrapping_neg(), frame, sink)?;
                    }
                }
            }
            self.add_result(input, binding.round, binding.weight, frame, sink)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn narrow_hit(&self, step: &Step, hit: &Hit, binding: Binding) -> Candidates<'a, R> {
        let batch = self.indexes.batches.get(hit.run as usize);
        let run = batch.map_or(self.indexes.given.get_entries(), IndexBatch::get_entries);
        if step.bound_count == 0 {
            return Candidates { run, range: hit.entries.clone(), batch };
        }
        let bound = step.pattern[..step.bound_count].iter().flatten().zip(step.get_offset()..);
        let range = bound.fold(hit.entries.clone(), |range, (term, cell)| {
            find_equal_range(run, range, cell, term.get_value(binding.values))
        });
        Candidates { run, range, batch }
    }

    /// The round and weight of `binding` joined with each visible update of the entry at `index`.
    #[inline]
    fn join_updates(
        &self,
        step: &Step,
        binding: Binding,
        batch: &'a IndexBatch<R>,
        index: usize,
    ) -> impl Iterator<Item = (Round, i64)> + use<'a, R, M> {
        let (view, now, Binding { round, weight, .. }) = (step.view, self.now, binding);
        let visible = batch.iter_updates(index).filter(move |&(time, _)| {
            (time < now || (time == now && !view.earlier)) && (time.round == 0 || !view.given)
        });
        visible.map(move |(time, multiplicity)| {
            let round = if M::HAS_RETRACTIONS { round.max(time.round) } else { round };
            (round, weight.wrapping_mul(multiplicity))
        })
    }

    /// Adds the kept registers of `frame` to its results, and flushes them if the table is full.
    #[inline(always)]
    fn add_result(
        &mut self,
        input: StepInput,
        round: Round,
        weight: i64,
        frame: &mut Frame,
        sink: &mut dyn Sink,
    ) -> Flow {
        frame.kept.clear();
        frame.kept.extend(input.step.keep.iter().map(|&kept| frame.registers[usize::from(kept)]));
        frame.results.add_match(&frame.kept, round, weight);
        if frame.results.is_full() { self.flush_results(input.node, frame, sink) } else { Ok(()) }
    }

    /// Runs the routes below `node` on a full table, and clears the table.
    #[cold]
    fn flush_results(&mut self, node: NodeId, frame: &mut Frame, sink: &mut dyn Sink) -> Flow {
        frame.results.table.partial = true;
        self.run_node(node, &frame.results.table, sink)?;
        let step = &self.plan.get_node(node).step;
        frame.results.reset_table(step.keep.len(), step.merge, frame.capacity);
        Ok(())
    }
}
