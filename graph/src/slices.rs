//! Allocating and dividing slices that threads fill in parallel.

use rayon::prelude::*;

/// Shorter lists are processed on one thread.
pub(crate) const MIN_PARALLEL_LENGTH: usize = 1 << 14;

/// Allocates `length` default values. Page faults dominate the cost, so all threads write.
pub(crate) fn allocate_defaults<T: Copy + Default + Send>(length: usize) -> Vec<T> {
    rayon::iter::repeat_n(T::default(), length).with_min_len(MIN_PARALLEL_LENGTH).collect()
}

/// Splits `items` into consecutive slices of the given `sizes`.
pub(crate) fn split_by_sizes<T>(mut items: &mut [T], sizes: Vec<usize>) -> Vec<&mut [T]> {
    sizes.into_iter().filter_map(|size| items.split_off_mut(..size)).collect()
}
