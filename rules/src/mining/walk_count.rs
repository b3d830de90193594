//! Walk counts, which bound the cost of mining.

use rayon::prelude::*;
use rgr_graph::{EntityId, Index, MAX_PATH_LENGTH};

/// The maximum walk count for exact mining, which takes about ten minutes on two cores.
const MAX_WALKS: f64 = 1e12;

/// Counts the non-backtracking walks of each length from 1 to [`MAX_PATH_LENGTH`].
pub fn count_walks(index: &Index) -> impl Iterator<Item = f64> {
    let entity_count = index.get_entity_count();
    let (mut previous, mut current) = (vec![0.0; entity_count], vec![1.0; entity_count]);
    (0..MAX_PATH_LENGTH).map(move |length| {
        previous.par_iter_mut().enumerate().with_min_len(1 << 10).for_each(|(entity, count)| {
            let targets = index.get_targets(EntityId(entity as u32));
            let extended: f64 = targets.iter().map(|target| current[target.as_index()]).sum();
            *count = extended - (targets.len() as f64 - f64::from(length > 1)) * *count;
        });
        std::mem::swap(&mut previous, &mut current);
        current.iter().sum()
    })
}

/// The graph has too many walks of some length for exact mining.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[error(
    "the graph has {walk_count:.1e} walks of length {length}; the limit is {MAX_WALKS:.0e}, so lower the length"
)]
pub struct WalkLimitError {
    /// The shortest length that exceeds the limit.
    pub length: usize,
    /// The number of walks of that length.
    pub walk_count: f64,
}

/// Returns an error if the graph has more than 10¹² walks of any length up to `max_length`.
pub fn check_walk_limit(index: &Index, max_length: usize) -> Result<(), WalkLimitError> {
    let excess = (1..=max_length).zip(count_walks(index)).find(|&(_, count)| count > MAX_WALKS);
    excess.map_or(Ok(()), |(length, walk_count)| Err(WalkLimitError { length, walk_count }))
}
