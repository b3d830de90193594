//! Parallel bucket sort of facts.

use rayon::prelude::*;

use crate::fact::{Edge, TypeFact};
use crate::rows::Rows;
use crate::slices::{MIN_PARALLEL_LENGTH, allocate_defaults, split_by_sizes};

const BUCKET_COUNT: usize = 256;

/// An item that is ordered by an entity id first.
pub(crate) trait SortKey: Copy + Default + Send + Sync {
    /// Returns the sort key, whose bits from 64 up are the entity id.
    fn get_key(&self) -> u128;
}

impl SortKey for Edge {
    fn get_key(&self) -> u128 {
        let Self { subject, relation, object } = self;
        u128::from(subject.0) << 64 | u128::from(relation.0) << 32 | u128::from(object.0)
    }
}

impl SortKey for TypeFact {
    fn get_key(&self) -> u128 {
        u128::from(self.entity.0) << 64 | u128::from(self.class.0)
    }
}

/// Returns the items of all `parts`, sorted. Each part is partitioned into ranges of entity ids
/// while it is in the cache, and then each range is sorted independently.
pub(crate) fn sort_parts<T: SortKey>(
    parts: impl ParallelIterator<Item = Vec<T>>,
    entity_count: usize,
) -> Vec<T> {
    let shift = (entity_count / BUCKET_COUNT + 1).next_power_of_two().ilog2();
    let get_bucket = |item: &T| (((item.get_key() >> 64) as usize) >> shift).min(BUCKET_COUNT - 1);
    let partitioned = parts.map(|part| {
        Rows::from_entries(BUCKET_COUNT, part.iter().map(|item| (get_bucket(item), *item)))
    });
    let parts: Vec<_> = partitioned.collect();
    let sizes = (0..BUCKET_COUNT).map(|bucket| parts.iter().map(|part| part[bucket].len()).sum());
    let sizes: Vec<usize> = sizes.collect();
    let mut sorted = allocate_defaults(sizes.iter().sum());
    split_by_sizes(&mut sorted, sizes).into_par_iter().enumerate().for_each(|(bucket, output)| {
        let items = parts.iter().flat_map(|part| &part[bucket]);
        output.iter_mut().zip(items).for_each(|(slot, item)| *slot = *item);
        output.sort_unstable_by_key(T::get_key);
    });
    sorted
}

/// Applies `map` to all `items`, and sorts the results.
pub(crate) fn map_and_sort<T: SortKey>(
    items: &[T],
    entity_count: usize,
    map: impl Fn(&T) -> T + Sync,
) -> Vec<T> {
    let map_chunk = |chunk: &[T]| chunk.iter().map(&map).collect::<Vec<_>>();
    if items.len() >= MIN_PARALLEL_LENGTH {
        return sort_parts(items.par_chunks(MIN_PARALLEL_LENGTH).map(map_chunk), entity_count);
    }
    let mut mapped = map_chunk(items);
    mapped.sort_unstable_by_key(T::get_key);
    mapped
}
