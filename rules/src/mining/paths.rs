//! Mining of path rules.
//!
//! All paths from a source are traversed together, one frontier at a time, so memory is
//! proportional to the number of distinct paths, not of walks. Each first step is a parallel job.

use std::cmp::Reverse;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use rayon::prelude::*;
use rgr_graph::{DirectedRelation, EntityId, Index, Path, RelationId, Rows};

use super::counter::{PathCounter, PathSelection, ScratchBuffers};
use super::counts::{MinedRule, MiningLimits, RuleCounts};

/// The result of [`mine_path_rules`].
pub struct PathRules {
    /// The rules, sorted by shape.
    pub rules: Vec<MinedRule>,
    /// The number of neighbours visited.
    pub step_count: u64,
}

/// Mines the path rules within `limits`, over the pairs whose subject satisfies `is_source`.
///
/// A path is pruned once its cost clearly exceeds `max_steps_per_support` steps for each fact that
/// supports it or one of its extensions. The counts of the remaining rules are exact.
pub fn mine_path_rules(
    index: &Index,
    is_source: impl Fn(EntityId) -> bool,
    limits: MiningLimits,
    max_steps_per_support: Option<u64>,
) -> PathRules {
    let sources = index.get_entities().filter(|&id| limits.max_path_length > 0 && is_source(id));
    let sources: Vec<_> = sources.collect();
    let get_entries = |&id| index.get_relations(id).map(move |(step, _)| (step.as_index(), id));
    let entries = sources.iter().flat_map(get_entries);
    let row_count = entries.clone().map(|(row, _)| row + 1).max().unwrap_or(0);
    let sources_by_step = Rows::from_entries(row_count, entries);
    // Scheduling the largest job first balances the load of the threads.
    let mut rows: Vec<_> = (0..row_count).filter(|&row| !sources_by_step[row].is_empty()).collect();
    rows.sort_by_key(|&row| Reverse(sources_by_step[row].len()));
    let jobs = rows.into_iter().par_bridge().map_init(ScratchBuffers::default, |scratch, row| {
        let mut sources = sources_by_step[row].to_vec();
        if max_steps_per_support.is_some() {
            // Ids are in name order, so a prefix of the unshuffled sources is a biased sample.
            sources.sort_by_cached_key(|source| FixedState::default().hash_one(source));
        }
        let first_step = DirectedRelation(row as u32);
        let selection = PathSelection::Subtree { first_step, limits, max_steps_per_support };
        let counter = PathCounter::count_paths(index, &sources, selection, scratch);
        (counter.collect_rules(limits), counter.step_count)
    });
    let (rules, step_counts): (Vec<_>, Vec<_>) = jobs.unzip();
    let mut rules = rules.concat();
    rules.par_sort_unstable_by_key(|rule| rule.shape);
    PathRules { rules, step_count: step_counts.iter().sum() }
}

/// Counts each `(head, path)` of `rules`, over the pairs whose subject satisfies `is_source`.
pub fn count_path_rules(
    index: &Index,
    is_source: impl Fn(EntityId) -> bool,
    rules: &[(RelationId, Path)],
) -> Vec<RuleCounts> {
    let sources: Vec<_> = index.get_entities().filter(|&entity| is_source(entity)).collect();
    let counts = rules.par_iter().map_init(ScratchBuffers::default, |scratch, &(head, path)| {
        let first = path.get_relations().first();
        let can_start =
            |&source: &_| first.is_some_and(|&it| !index.get_neighbours(source, it).is_empty());
        let sources: Vec<_> = sources.iter().copied().filter(can_start).collect();
        PathCounter::count_paths(index, &sources, PathSelection::Single(path), scratch)
            .get_counts(path.get_relations().len() as u32, head)
    });
    counts.collect()
}
