//! Splitting matrices into chunks of rows for threads.

use rayon::prelude::*;
use rgr_tensor::Matrix;

/// It is constant, so that sums do not depend on the thread count.
pub(super) const ROWS_PER_CHUNK: usize = 256;

pub(super) fn split_rows(matrix: &mut Matrix) -> rayon::slice::ChunksMut<'_, f32> {
    let width = matrix.shape().1.max(1);
    matrix.as_mut_slice().par_chunks_mut(ROWS_PER_CHUNK * width)
}

/// Calls `process` in parallel with each chunk and the index of its first row.
pub(super) fn process_chunks<C>(
    chunks: impl IndexedParallelIterator<Item = C>,
    process: impl Fn(C, usize) + Send + Sync,
) -> rgr_tensor::Result {
    chunks.enumerate().for_each(|(index, chunk)| process(chunk, index * ROWS_PER_CHUNK));
    Ok(())
}
