//! Sampled dense-dense products (SDDMM). The backward pass is a sparse product for each factor.

use rayon::prelude::*;

use super::kernels::KERNELS;
use crate::cuda::{Cuda, KernelArgument, MatrixView, WARP_SIZE};
use crate::device_csr::{CsrView, DeviceCsr};
use crate::error::{DeviceError, Result};
use crate::matrix::Matrix;
use crate::operation::{OperandCheck, Operation};
use crate::simd::{LANES, add_products, prefetch_row};

const SAMPLES_PER_CHUNK: usize = 256;
const PREFETCH_DISTANCE: usize = 4;
/// The maximum operand count of one launch, whose arguments must fit in 4 KiB.
const MAX_OPERANDS: usize = 8;

/// One dot product for each sample: a row of `left` with a row of `right`.
#[derive(Clone, Copy)]
pub struct SddmmOperand<'a> {
    /// One entry for each sample. Its column is the row of `left`, and its slot that of `right`.
    pub samples: &'a DeviceCsr,
    /// The left matrix.
    pub left: &'a Matrix,
    /// The right matrix.
    pub right: &'a Matrix,
}

/// For each sample, the sum of its dot products in all operands.
pub struct Sddmm<'a> {
    /// Receives the sums, as one column.
    pub output: &'a mut Matrix,
    /// At least one operand. All must have the same sample count.
    pub operands: &'a [SddmmOperand<'a>],
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct SddmmOperandView {
    samples: CsrView,
    left: MatrixView,
    right: MatrixView,
}

impl KernelArgument for SddmmOperandView {}

impl Operation for Sddmm<'_> {
    const NAME: &'static str = "sampled dot products";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        let first = self.operands.first().map(|operand| operand.samples.entry_count());
        let sample_count = first.ok_or(DeviceError::NoOperands { operation: Self::NAME })?;
        self.operands.iter().try_for_each(|&SddmmOperand { samples, left, right }| {
            check.get_row_count("samples", samples)?;
            check.require_size("the sample count", samples.entry_count(), sample_count)?;
            check.require_rows("left", left, (samples.column_bound(), left.shape.1))?;
            check.require_rows("right", right, (samples.slot_bound(), left.shape.1))
        })
    }

    fn run_on_cpu(self) -> Result {
        self.output.reshape((self.operands[0].samples.entry_count(), 1));
        let chunks = self.output.as_mut_slice().par_chunks_mut(SAMPLES_PER_CHUNK).enumerate();
        chunks.for_each(|(index, chunk)| {
            compute_dots(chunk, index * SAMPLES_PER_CHUNK, self.operands)
        });
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let output = gpu.view_output(self.output, (self.operands[0].samples.entry_count(), 1))?;
        for (index, operands) in self.operands.chunks(MAX_OPERANDS).enumerate() {
            let mut views = [SddmmOperandView::default(); MAX_OPERANDS];
            for (view, operand) in views.iter_mut().zip(operands) {
                view.samples = gpu.view_csr(operand.samples)?;
                view.left = gpu.view_matrix(operand.left)?;
                view.right = gpu.view_matrix(operand.right)?;
            }
            let (count, accumulates) = (operands.len() as u32, u32::from(index > 0));
            let arguments: [&dyn KernelArgument; _] = [&output, &views, &count, &accumulates];
            let thread_count = self.output.len() * WARP_SIZE;
            // SAFETY: `check_operands` has compared the index bounds with all shapes.
            unsafe { gpu.launch_kernel(&KERNELS, "compute_dots", thread_count, &arguments) }?;
        }
        Ok(())
    }
}

crate::vectorised! {
    fn compute_dots(output: &mut [f32], first_sample: usize, operands: &[SddmmOperand<'_>]) {
        for (dot, sample) in output.iter_mut().zip(first_sample..) {
            let mut lanes = [0.0; LANES];
            for SddmmOperand { samples, left, right } in operands {
                let entries = samples.as_host().as_entries();
                if let Some(next) = entries.get(sample + PREFETCH_DISTANCE) {
                    prefetch_row(left.get_row(next.column as usize));
                }
                let entry = entries[sample];
                add_products(&mut lanes, left.get_row(entry.column as usize), right.get_row(entry.slot as usize));
            }
            *dot = lanes.iter().sum();
        }
    }
}
