//! Sparse-dense matrix products (SpMM). The backward pass is the product with the transpose.

use rayon::prelude::*;

use super::kernels::KERNELS;
use crate::activation::{Activation, ActivationView};
use crate::csr::Entry;
use crate::cuda::{Cuda, KernelArgument, MatrixView, lock_mutex};
use crate::device_csr::{CsrView, DeviceCsr};
use crate::error::{DeviceError, Result, Shape};
use crate::matrix::Matrix;
use crate::operation::{OperandCheck, Operation, WriteMode};
use crate::simd::{LANES, add_scaled, prefetch_row};

/// Rows are prefetched at least this many entries ahead.
const MIN_PREFETCH_DISTANCE: usize = 4;
/// A source with at most this many values is assumed to be cached, and is not prefetched.
const MAX_CACHED_LENGTH: usize = 1 << 17;
/// The maximum operand count of one launch, whose arguments must fit in 4 KiB.
const MAX_OPERANDS: usize = 8;

/// A sparse matrix times a dense one.
#[derive(Clone, Copy)]
pub struct SpmmOperand<'a> {
    /// The non-zeros of the sparse matrix.
    pub csr: &'a DeviceCsr,
    /// Its values, indexed by slot, or `None` if all are 1.
    pub values: Option<&'a Matrix>,
    /// The dense matrix.
    pub source: &'a Matrix,
}

/// The function that is applied to each row once its sum is complete.
#[derive(Clone, Copy)]
pub enum Epilogue<'a> {
    /// The row is unchanged.
    Identity,
    /// The activation is applied.
    Activate(Activation),
    /// The row is a gradient, and is backpropagated through the activation with this output.
    Backpropagate(Activation, &'a Matrix),
}

/// A sum of sparse-dense products. Row gathers and segment sums are special cases.
pub struct Spmm<'a> {
    /// Receives the sum.
    pub output: &'a mut Matrix,
    /// How the sum is written.
    pub mode: WriteMode,
    /// At least one product. All must have the same shape.
    pub operands: &'a [SpmmOperand<'a>],
    /// Applied to the output afterwards.
    pub epilogue: Epilogue<'a>,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct SpmmOperandView {
    csr: CsrView,
    values: MatrixView,
    source: MatrixView,
    partials: MatrixView,
}

#[derive(Default)]
#[repr(C)]
struct SpmmView {
    operands: [SpmmOperandView; MAX_OPERANDS],
    output: MatrixView,
    forward_output: MatrixView,
    activation: ActivationView,
    epilogue: u32,
    operand_count: u32,
    vector_width: u32,
    accumulates: u32,
}

impl KernelArgument for SpmmView {}

impl<'a> Spmm<'a> {
    /// The sum of `operands`, which replaces `output`, without an epilogue.
    pub fn new(output: &'a mut Matrix, operands: &'a [SpmmOperand<'a>]) -> Self {
        Self { output, mode: WriteMode::Replace, operands, epilogue: Epilogue::Identity }
    }

    fn get_output_shape(&self) -> Result<Shape> {
        let first =
            self.operands.first().ok_or(DeviceError::NoOperands { operation: Self::NAME })?;
        Ok((first.csr.row_count(), first.source.shape.1))
    }
}

impl Operation for Spmm<'_> {
    const NAME: &'static str = "sparse product";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        let shape = self.get_output_shape()?;
        for &SpmmOperand { csr, values, source } in self.operands {
            let row_count = check.get_row_count("csr", csr)?;
            check.require_size("the row count of csr", row_count, shape.0)?;
            check.require_rows("source", source, (csr.column_bound(), shape.1))?;
            if let Some(values) = values {
                check.get_shape("values", values)?;
                check.require_bound("values", csr.slot_bound(), values.len())?;
            }
        }
        if let Epilogue::Backpropagate(_, forward_output) = self.epilogue {
            check.require_shape("the epilogue's forward output", forward_output, shape)?;
        }
        if self.mode == WriteMode::Add {
            check.require_shape("output", self.output, shape)?;
        }
        Ok(())
    }

    fn run_on_cpu(self) -> Result {
        let (row_count, column_count) = self.get_output_shape()?;
        let Self { output, mode, operands, epilogue } = self;
        output.reshape((row_count, column_count));
        // Chunks have about equal work: a few long rows are split as finely as many short ones.
        let entry_count: usize = operands.iter().map(|operand| operand.csr.entry_count()).sum();
        let chunk_rows = (row_count * 1024 / (entry_count + row_count + 1)).max(1);
        let chunks = output.as_mut_slice().par_chunks_mut(chunk_rows * column_count.max(1));
        chunks.enumerate().for_each(|(index, chunk)| {
            sum_rows(chunk, index * chunk_rows, mode, operands, &epilogue);
        });
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (row_count, column_count) = self.get_output_shape()?;
        let output = gpu.view_output(self.output, (row_count, column_count))?;
        // A thread handles as many columns as one aligned load reads.
        let width = [4, 2].into_iter().find(|width| column_count % width == 0).unwrap_or(1);
        let mut scratch = lock_mutex(&gpu.0.scratch);
        for (index, operands) in self.operands.chunks(MAX_OPERANDS).enumerate() {
            let mut spmm = SpmmView {
                output,
                operand_count: operands.len() as u32,
                vector_width: width as u32,
                accumulates: u32::from(self.mode == WriteMode::Add || index > 0),
                ..SpmmView::default()
            };
            let mut segment_count = 0;
            for (index, &SpmmOperand { csr, values, source }) in operands.iter().enumerate() {
                segment_count = csr.segment_count().max(segment_count);
                spmm.operands[index] = SpmmOperandView {
                    csr: gpu.view_csr(csr)?,
                    values: gpu.view_optional(values)?,
                    source: gpu.view_matrix(source)?,
                    partials: gpu
                        .view_output(&mut scratch[index], (csr.segment_count(), column_count))?,
                };
            }
            let is_last = (index + 1) * MAX_OPERANDS >= self.operands.len();
            match self.epilogue {
                Epilogue::Activate(activation) if is_last => {
                    (spmm.epilogue, spmm.activation) = (1, activation.to_view());
                }
                Epilogue::Backpropagate(activation, forward_output) if is_last => {
                    (spmm.epilogue, spmm.activation) = (2, activation.to_view());
                    spmm.forward_output = gpu.view_matrix(forward_output)?;
                }
                _ => {}
            }
            let grid = (segment_count * column_count / width, operands.len());
            // SAFETY: `check_operands` has compared the index bounds with all shapes.
            unsafe {
                gpu.launch_grid(&KERNELS, "sum_segments", grid, &[&spmm])?;
                gpu.launch_kernel(&KERNELS, "sum_rows", self.output.len() / width, &[&spmm])?;
            }
        }
        Ok(())
    }
}

crate::vectorised! {
    fn sum_rows(output: &mut [f32], first_row: usize, mode: WriteMode, operands: &[SpmmOperand<'_>], epilogue: &Epilogue<'_>) {
        let column_count = operands[0].source.shape.1.max(1);
        // Narrow rows take less time each, so they need a longer distance to hide a cache miss.
        let distance = MIN_PREFETCH_DISTANCE.max(32 * LANES / column_count);
        for (sum, row) in output.chunks_exact_mut(column_count).zip(first_row..) {
            if mode == WriteMode::Replace {
                sum.fill(0.0);
            }
            for SpmmOperand { csr, values, source } in operands {
                let (entries, is_large) = (csr.as_host().as_entries(), source.len() > MAX_CACHED_LENGTH);
                let get_scale = |entry: &Entry| values.map_or(1.0, |values| values.host_buffer[entry.slot as usize]);
                for index in csr.as_host().get_row_range(row) {
                    if let Some(next) = entries.get(index + distance).filter(|next| is_large && get_scale(next) != 0.0) {
                        prefetch_row(source.get_row(next.column as usize));
                    }
                    if get_scale(&entries[index]) != 0.0 {
                        add_scaled(sum, get_scale(&entries[index]), source.get_row(entries[index].column as usize));
                    }
                }
            }
            match epilogue {
                Epilogue::Identity => {}
                Epilogue::Activate(activation) => activation.apply_forward(sum, row * column_count),
                Epilogue::Backpropagate(activation, output) => activation.apply_backward(sum, output.get_row(row)),
            }
        }
    }
}
