//! Searches in sorted slices.

use std::ops::Range;

use crate::row::Row;
use crate::value::Value;

/// Loads `values` into the cache. The loads are independent, so their cache misses overlap.
#[inline]
pub fn prefetch_values(values: impl Iterator<Item = Value>) {
    std::hint::black_box(values.fold(0, |all, value| all ^ value));
}

/// The number of leading `items` that satisfy `before`, by exponential search.
#[inline]
pub fn gallop<T>(items: &[T], before: impl Fn(&T) -> bool) -> usize {
    let (mut passed, mut stride) = (0, 1);
    while items.get(passed + stride - 1).is_some_and(&before) {
        passed += stride;
        stride *= 2;
    }
    passed + items[passed..items.len().min(passed + stride - 1)].partition_point(before)
}

/// The subrange of `within`, which is sorted by `cell`, in which that cell equals `value`.
#[inline(always)]
pub fn find_equal_range<R: Row>(
    run: &[R],
    within: Range<usize>,
    cell: usize,
    value: Value,
) -> Range<usize> {
    let part = &run[within.clone()];
    let before = |entry: &R| entry.get(cell) < value;
    let equal = |entry: &R| entry.get(cell) == value;
    // Often `value` is the first, the last or the only one.
    let start = if part.first().is_some_and(equal) { 0 } else { part.partition_point(before) };
    let end = if part.last().is_some_and(equal) {
        part.len()
    } else {
        start + gallop(&part[start..], equal)
    };
    within.start + start..within.start + end
}

/// For each key, an index at or just before its entries. The binary searches are interleaved, so
/// that their cache misses overlap.
pub fn search_interleaved<R: Row>(run: &[R], keys: impl Iterator<Item = Value>) -> Vec<usize> {
    let (mut searches, mut size) = (Vec::from_iter(keys.map(|key| (key, 0))), run.len());
    while size > 1 {
        let half = size / 2;
        for (key, start) in &mut searches {
            *start += half * usize::from(run[*start + half].get(0) < *key);
        }
        size -= half;
    }
    searches.into_iter().map(|search| search.1).collect()
}
