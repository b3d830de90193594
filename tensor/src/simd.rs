//! Inner loops, written over fixed-size chunks so that the compiler vectorises them for whichever
//! instruction set the calling function was compiled for.

/// The vector width, in values. Rows whose length is a multiple of it are the fastest.
pub const LANES: usize = 16;

/// Compiles a function for several instruction sets, and selects one at run time. The calling
/// crate must depend on `multiversion`.
#[macro_export]
macro_rules! vectorised {
    ($function:item) => {
        #[multiversion::multiversion(targets(
            "x86_64+avx512f+avx512bw+avx512dq+avx512vl+avx2+fma",
            "x86_64+avx2+fma",
        ))]
        $function
    };
}

/// Prefetches `row` into the cache. The hardware prefetcher cannot predict gathered rows.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch_row(row: &[f32]) {
    #[cfg(target_arch = "x86_64")]
    for line in row.chunks(LANES) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: SSE is part of x86-64, and a prefetch neither faults nor changes memory.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
    }
    let _ = row;
}

/// `sum += scale · row`.
#[inline(always)]
pub fn add_scaled(sum: &mut [f32], scale: f32, row: &[f32]) {
    let ((sums, sum_tail), (rows, row_tail)) =
        (sum.as_chunks_mut::<LANES>(), row.as_chunks::<LANES>());
    for (sum, row) in sums.iter_mut().zip(rows) {
        *sum = std::array::from_fn(|lane| sum[lane] + scale * row[lane]);
        // Without a barrier the compiler vectorises across chunks, with slow gathers.
        std::hint::black_box(());
    }
    sum_tail.iter_mut().zip(row_tail).for_each(|(sum, value)| *sum += scale * value);
}

/// Adds the products of two rows to `lanes`, whose total is then the dot product.
#[inline(always)]
pub fn add_products(lanes: &mut [f32; LANES], left: &[f32], right: &[f32]) {
    let ((lefts, left_tail), (rights, right_tail)) =
        (left.as_chunks::<LANES>(), right.as_chunks::<LANES>());
    let mut sum = *lanes;
    for (left, right) in lefts.iter().zip(rights) {
        sum = std::array::from_fn(|lane| sum[lane] + left[lane] * right[lane]);
    }
    *lanes = sum;
    lanes[0] += left_tail.iter().zip(right_tail).map(|(left, right)| left * right).sum::<f32>();
}
