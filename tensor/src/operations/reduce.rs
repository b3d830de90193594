//! Fills and reductions, for the GPU code of other operations.

use super::kernels::KERNELS;
use crate::cuda::{Cuda, KernelArgument, KernelModule, MatrixView, WARP_SIZE, lock_mutex};
use crate::error::{Result, Shape};
use crate::matrix::Matrix;

/// The maximum thread count of a kernel that computes one sum.
const MAX_SUM_THREADS: usize = 1 << 15;
/// The number of rows that one thread adds in each pass of a column sum.
const ROWS_PER_THREAD: usize = 64;

impl Cuda {
    /// Makes `output` a matrix of this shape, filled with `value`.
    pub fn fill_matrix(&self, output: &mut Matrix, shape: Shape, value: f32) -> Result {
        let view = self.view_output(output, shape)?;
        // SAFETY: the kernel stays within the size of `output`.
        unsafe { self.launch_kernel(&KERNELS, "fill_matrix", output.len(), &[&view, &value]) }
    }

    /// Makes `output` one row with the sum of each column of `input`.
    pub fn sum_columns(&self, output: &mut Matrix, input: &Matrix) -> Result {
        self.reduce_rows(output, input, &mut *lock_mutex(&self.0.scratch))
    }

    /// Like [`with_scratch`](Self::with_scratch), then sums each column that `launch` has written.
    pub fn sum_partials(
        &self,
        output: &mut Matrix,
        shape: Shape,
        launch: impl FnOnce(MatrixView) -> Result,
    ) -> Result {
        let [partials, scratch @ ..] = &mut *lock_mutex(&self.0.scratch);
        launch(self.view_output(partials, shape)?)?;
        self.reduce_rows(output, partials, scratch)
    }

    fn reduce_rows(&self, output: &mut Matrix, input: &Matrix, scratch: &mut [Matrix]) -> Result {
        let run_pass = |output: &mut Matrix, row_count| {
            let (source, view) =
                (self.view_matrix(input)?, self.view_output(output, (row_count, input.shape.1))?);
            // SAFETY: both matrices have the same columns, and the kernel stays within their rows.
            unsafe { self.launch_kernel(&KERNELS, "reduce_rows", output.len(), &[&view, &source]) }
        };
        let row_count = input.shape.0.div_ceil(ROWS_PER_THREAD);
        let Some((partials, scratch)) = scratch.split_first_mut().filter(|_| row_count > 1) else {
            return run_pass(output, 1);
        };
        run_pass(partials, row_count)?;
        self.reduce_rows(output, partials, scratch)
    }

    /// Launches a kernel that calls `sum_by_warps` on `term_count` terms, and returns the total.
    ///
    /// # Safety
    /// As for [`launch_kernel`](Self::launch_kernel). The kernel's first parameter must be a
    /// `Table<double>` for the sum of each warp, which `arguments` omits.
    pub unsafe fn launch_sum(
        &self,
        module: &KernelModule,
        kernel: &'static str,
        term_count: usize,
        arguments: &[&dyn KernelArgument],
    ) -> Result<f64> {
        let warp_count = term_count.min(MAX_SUM_THREADS).div_ceil(WARP_SIZE);
        let mut sums = lock_mutex(&self.0.warp_sums);
        let view = self.view_output(&mut sums, (warp_count, 1))?;
        let arguments = [&[&view as &dyn KernelArgument], arguments].concat();
        // SAFETY: the caller guarantees the other arguments.
        unsafe { self.launch_kernel(module, kernel, warp_count * WARP_SIZE, &arguments) }?;
        Ok(self.download_values(&sums)?.iter().sum())
    }
}
