//! Batched lookup of many keys for many steps.

use std::cmp::Ordering;
use std::ops::Range;

use super::given::GivenIndex;
use super::search::{gallop, prefetch_values, search_interleaved};
use crate::dependency_internals::IndexBatch;
use crate::plan::{Action, Step, TrieEdge};
use crate::row::Row;
use crate::value::{Value, is_predicate};

/// Above this ratio of entries to keys, each key is binary-searched instead of galloped to.
const SPARSE_RATIO: usize = 16;

/// The candidate entries of one edge's step for one match.
#[derive(Clone)]
pub struct Hit {
    pub edge: u32,
    pub row: u32,
    /// The index of a batch, or the batch count for the given facts.
    pub run: u32,
    pub entries: Range<usize>,
}

/// The indexes that a matcher reads.
#[derive(Clone, Copy)]
pub struct Indexes<'a, R: Row> {
    pub given: &'a GivenIndex<R>,
    pub batches: &'a [IndexBatch<R>],
}

impl<R: Row> Indexes<'_, R> {
    /// The sorted distinct keys that are not predicates and satisfy `keep`.
    pub fn collect_entities(&self, keep: impl Fn(Value) -> bool) -> Vec<Value> {
        let runs = self.batches.iter().map(IndexBatch::get_entries);
        let groups = runs.flat_map(|entries| entries.chunk_by(|a, b| a.get(0) == b.get(0)));
        let keys = self.given.iter_keys().chain(groups.map(|same| same[0].get(0)));
        let mut keys: Vec<Value> = keys.filter(|&key| !is_predicate(key) && keep(key)).collect();
        keys.sort();
        keys.dedup();
        keys
    }

    /// Appends the hits of one group of `edges`, whose first has `step`, for pairs of a key and a
    /// row index. The hits are sorted by edge and, unless the step is a join, by row.
    pub(super) fn find_hits(
        &self,
        edges: &[TrieEdge],
        step: &Step,
        keys: &mut [(Value, u32)],
        hits: &mut Vec<Hit>,
    ) {
        let Self { given, batches } = *self;
        let slots = keys.iter().filter_map(|&(key, _)| given.get_slots(key));
        prefetch_values(slots.map(|slots| (slots[0].slot ^ slots[slots.len() / 2].slot).into()));
        for same in keys.chunk_by(|a, b| a.0 == b.0) {
            let mut add = |edges, entries| add_hits(hits, batches.len(), same, edges, entries);
            match given.get_slots(same[0].0) {
                Some(slots) => {
                    let add_slots = |edges, found: Range<usize>| {
                        add(edges, slots[found.start].offset..slots[found.end].offset)
                    };
                    intersect_slots(&slots[..slots.len() - 1], |item| item.slot, edges, add_slots);
                }
                None => {
                    let range = given.find_unnamed(same[0].0);
                    partition_entries(given.get_entries(), range, edges, step, add);
                }
            }
        }
        let sharded = step.view.sharded && !batches.is_empty();
        if sharded && !keys.is_empty() {
            keys.sort_unstable();
            for (run, entries) in batches.iter().map(IndexBatch::get_entries).enumerate() {
                let groups = keys.chunk_by(|a, b| a.0 == b.0);
                let count = if entries.len() > SPARSE_RATIO * keys.len() { keys.len() } else { 1 };
                let targets = groups.clone().take(count).map(|same| same[0].0);
                let (mut hints, mut start) = (search_interleaved(entries, targets).into_iter(), 0);
                for same in groups {
                    start = hints.next().unwrap_or(start);
                    start += gallop(&entries[start..], |entry| entry.get(0) < same[0].0);
                    let end = start + gallop(&entries[start..], |entry| entry.get(0) == same[0].0);
                    partition_entries(entries, start..end, edges, step, |edges, found| {
                        add_hits(hits, run, same, edges, found)
                    });
                    start = end;
                }
            }
        }
        if edges.len() > 1 || (sharded && step.action != Action::Join) {
            hits.sort_unstable_by_key(|hit| u64::from(hit.edge) << 32 | u64::from(hit.row));
        }
    }
}

/// Appends a hit on `entries` of `run` for each of `edges` and each row of `keys`.
#[inline]
fn add_hits(
    hits: &mut Vec<Hit>,
    run: usize,
    keys: &[(Value, u32)],
    edges: Range<usize>,
    entries: Range<usize>,
) {
    for edge in edges {
        let (edge, run) = (edge as u32, run as u32);
        hits.extend(keys.iter().map(|&(_, row)| Hit { edge, row, run, entries: entries.clone() }));
    }
}

/// Partitions the entries of one key, which are `run[within]`, among `edges`.
#[inline]
fn partition_entries<R: Row>(
    run: &[R],
    within: Range<usize>,
    edges: &[TrieEdge],
    step: &Step,
    mut hit: impl FnMut(Range<usize>, Range<usize>),
) {
    let start = within.start;
    match step.scan {
        _ if within.is_empty() => {}
        true => hit(0..edges.len(), within),
        false => {
            let shift =
                |edges, found: Range<usize>| hit(edges, start + found.start..start + found.end);
            intersect_slots(&run[within], |entry| entry.get(1) as u32, edges, shift);
        }
    }
}

/// For each slot in both lists, calls `hit` with its range in `edges` and its range in `items`.
#[inline]
fn intersect_slots<T>(
    items: &[T],
    slot: impl Fn(&T) -> u32,
    edges: &[TrieEdge],
    mut hit: impl FnMut(Range<usize>, Range<usize>),
) {
    let (mut edge, mut item) = (0, items.partition_point(|item| slot(item) < edges[0].slot));
    while let (Some(&TrieEdge { slot: edge_slot, .. }), Some(found)) =
        (edges.get(edge), items.get(item).map(&slot))
    {
        match edge_slot.cmp(&found) {
            Ordering::Less => edge += gallop(&edges[edge..], |edge| edge.slot < found),
            Ordering::Greater => item += gallop(&items[item..], |item| slot(item) < edge_slot),
            Ordering::Equal => {
                let starts = (edge, item);
                edge += gallop(&edges[edge..], |edge| edge.slot == found);
                item += gallop(&items[item..], |item| slot(item) == found);
                hit(starts.0..edge, starts.1..item);
            }
        }
    }
}
