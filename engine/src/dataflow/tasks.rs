//! The pending work of one timestamp, executed in bounded increments.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::context::CompiledProgram;
use super::output::OutputBuffer;
use crate::join::{Bindings, Flow, Matcher};
use crate::mode::{FactUpdate, Mode};
use crate::plan::{EdgeId, NodeId, Root};
use crate::row::{Row, get_owner};
use crate::time::Time;
use crate::value::Value;

const ENTITIES_PER_CHUNK: usize = 64;
const FORWARDED_PER_CHUNK: usize = 1 << 14;
pub const CHANGES_PER_CHUNK: usize = 1024;

/// The operator yields after this many results, so that downstream operators can drain them.
const FUEL: usize = 1 << 13;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    /// Starts at this root with the empty match.
    Unit(NodeId),
    /// Starts at this root with each entity that the worker owns.
    Entities(NodeId),
    /// Resumes these matches at this edge.
    Resume(EdgeId, Bindings),
}

/// An insertion (`sign` is 1) or a retraction (-1) of a fact.
#[derive(Clone, Copy)]
pub struct Delta<R> {
    pub fact: R,
    pub sign: i8,
}

#[derive(Default)]
pub struct Tasks<R, M: Mode> {
    /// The roots to start at, and whether each is a [`Job::Entities`].
    roots: Vec<(NodeId, bool)>,
    /// One table for each edge, so that duplicates from different senders are merged.
    forwarded: BTreeMap<EdgeId, Bindings>,
    /// The number of matches in `forwarded`.
    pub backlog: usize,
    entities: Vec<(NodeId, Vec<Value>)>,
    /// Chunked, so that a long list is never reallocated, and is freed as it is processed.
    pub changes: Vec<Vec<Delta<R>>>,
    /// Conclusions for a later round. Downstream operators would sort them again in every round.
    pub conclusions: Vec<FactUpdate<R, M>>,
}

impl<R: Row, M: Mode> Tasks<R, M> {
    pub fn add_job(&mut self, job: Job) {
        match job {
            Job::Unit(root) => self.roots.push((root, false)),
            Job::Entities(root) => self.roots.push((root, true)),
            Job::Resume(edge, matches) => {
                self.backlog += matches.len();
                self.forwarded.entry(edge).or_default().append(matches);
            }
        }
    }

    pub fn add_changes(&mut self, changes: impl ExactSizeIterator<Item = Delta<R>>) {
        match self.changes.last_mut().filter(|last| last.len() + changes.len() <= CHANGES_PER_CHUNK)
        {
            Some(last) => last.extend(changes),
            None => self.changes.push(changes.collect()),
        }
    }

    /// Runs tasks until `output` holds [`FUEL`] results. Returns whether all tasks are finished.
    pub fn run_tasks(
        &mut self,
        matcher: &mut Matcher<R, M>,
        program: &CompiledProgram,
        output: &mut OutputBuffer<R, M>,
    ) -> Flow<bool> {
        output.results.conclusions.append(&mut self.conclusions);
        while output.len() < FUEL {
            if let Some((root, entities)) = self.entities.last_mut() {
                let rest = entities.len().saturating_sub(ENTITIES_PER_CHUNK);
                matcher.run_node(*root, &Bindings::from_column(&entities[rest..]), output)?;
                entities.truncate(rest);
                self.entities.pop_if(|_| rest == 0);
            } else if let Some((root, is_per_entity)) = self.roots.pop() {
                let is_owned = |key| get_owner(key, matcher.worker_count) == matcher.worker_index;
                match is_per_entity {
                    true => self.entities.push((root, matcher.indexes.collect_entities(is_owned))),
                    false => matcher.run_node(root, &Bindings::from_values(&[]), output)?,
                }
            } else if let Some((edge, mut pending)) = self.forwarded.pop_first() {
                let matches = pending.split_off(FORWARDED_PER_CHUNK);
                self.backlog -= matches.len();
                self.forwarded.extend((!pending.is_empty()).then_some((edge, pending)));
                matcher.run_group(edge, &matches, output)?;
            } else if let Some(mut changes) = self.changes.pop() {
                for (root, matches) in collect_triggered(&mut changes, program, matcher.now) {
                    matcher.run_node(root, &matches, output)?;
                }
            } else {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The roots that `changes` trigger, each with its initial matches.
fn collect_triggered<R: Row>(
    changes: &mut [Delta<R>],
    CompiledProgram { plan, symbols }: &CompiledProgram,
    now: Time,
) -> HashMap<NodeId, Bindings> {
    let mut tables = HashMap::default();
    changes.sort_by_key(|change| change.fact.get(0));
    for same in changes.chunk_by(|a, b| a.fact.get(0) == b.fact.get(0)) {
        let predicate = same[0].fact.get(0);
        let arity = symbols.get_arity(predicate);
        let mut trigger = |constant, changes: &[Delta<R>]| {
            for given in [false, true].into_iter().filter(|&given| !given || now.round == 0) {
                let root = plan.find_root(Root::Change { predicate, constant, given }, 0);
                if let Some(root) = root.filter(|&root| plan.get_node(root).since < Some(now)) {
                    let table = tables.entry(root).or_insert_with(|| Bindings::new(arity));
                    for &Delta { fact, sign } in changes {
                        table.push((1..=arity).map(|cell| fact.get(cell)), now.round, sign.into());
                    }
                }
            }
        };
        trigger(None, same);
        for column in (0..arity as u8).filter(|&column| plan.has_constant_root(predicate, column)) {
            for change in same {
                trigger(Some((column, change.fact.get(usize::from(column) + 1))), &[*change]);
            }
        }
    }
    tables
}
