//! Operations on whole rows. On a GPU, they use the kernels of `rgr_tensor`.

use rayon::prelude::*;
use rgr_tensor::simd::add_scaled;
use rgr_tensor::{Cuda, DeviceCsr, Entry, LANES, Matrix, OperandCheck, Operation, Result};
use rgr_tensor::{Spmm, SpmmOperand, vectorised};

use super::chunks::{ROWS_PER_CHUNK, process_chunks, split_rows};

/// Makes `output` one row with the sum of each column of `input`.
pub struct SumColumns<'a> {
    pub output: &'a mut Matrix,
    pub input: &'a Matrix,
}

impl Operation for SumColumns<'_> {
    const NAME: &'static str = "column sums";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.require_bound("the columns of input", 1, check.get_shape("input", self.input)?.1)
    }

    fn run_on_cpu(self) -> Result {
        let width = self.input.shape().1;
        let chunks = self.input.as_slice().par_chunks(4 * ROWS_PER_CHUNK * width);
        let sums: Vec<_> = chunks.map(|chunk| sum_columns(chunk, width)).collect();
        self.output.reshape((1, width));
        self.output.as_mut_slice().copy_from_slice(&sum_columns(&sums.concat(), width));
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        gpu.sum_columns(self.output, self.input)
    }
}

vectorised! {
    fn sum_columns(values: &[f32], width: usize) -> Vec<f32> {
        // Groups of `LANES` rows consist of whole vectors for any width.
        let mut sums = vec![0.0; LANES * width];
        for rows in values.chunks(LANES * width) {
            add_scaled(&mut sums[..rows.len()], 1.0, rows);
        }
        (0..width).map(|column| sums[column..].iter().step_by(width).sum()).collect()
    }
}

/// One sparse-dense product. On the CPU it is faster than [`Spmm`] for narrow rows: the sums stay
/// in registers, and a value that dropout has zeroed causes no branch misprediction.
pub struct Project<'a> {
    pub output: &'a mut Matrix,
    pub csr: &'a DeviceCsr,
    pub values: &'a Matrix,
    pub source: &'a Matrix,
}

impl Operation for Project<'_> {
    const NAME: &'static str = "sparse projection";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.get_row_count("csr", self.csr)?;
        check.get_shape("values", self.values)?;
        check.require_bound("values", self.csr.slot_bound(), self.values.len())?;
        check.require_rows("source", self.source, (self.csr.column_bound(), self.source.shape().1))
    }

    fn run_on_cpu(self) -> Result {
        self.output.reshape((self.csr.row_count(), self.source.shape().1));
        process_chunks(split_rows(self.output), |chunk, first_row| {
            project_chunk(chunk, first_row, self.csr, self.values.as_slice(), self.source);
        })
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let operand = SpmmOperand { csr: self.csr, values: Some(self.values), source: self.source };
        gpu.run_operation(Spmm::new(self.output, &[operand]))
    }
}

/// Computes all whole blocks of `N` columns of `output` from `start` on, and returns their end.
#[inline(always)]
fn project_blocks<const N: usize>(
    output: &mut [f32],
    start: usize,
    entries: &[Entry],
    values: &[f32],
    source: &Matrix,
) -> usize {
    let blocks = output[start..].as_chunks_mut::<N>().0;
    for (index, block) in blocks.iter_mut().enumerate() {
        let mut sum = [0.0; N];
        for &Entry { column, slot } in entries {
            let scale = values[slot as usize];
            let row = &source.get_row(column as usize)[start + index * N..][..N];
            sum.iter_mut().zip(row).for_each(|(sum, value)| *sum += scale * value);
        }
        *block = sum;
    }
    start + N * blocks.len()
}

vectorised! {
    fn project_chunk(output: &mut [f32], first_row: usize, csr: &DeviceCsr, values: &[f32], source: &Matrix) {
        for (output, row) in output.chunks_exact_mut(source.shape().1).zip(first_row..) {
            let entries = &csr.as_host()[row];
            let end = project_blocks::<64>(output, 0, entries, values, source);
            let end = project_blocks::<32>(output, end, entries, values, source);
            let end = project_blocks::<16>(output, end, entries, values, source);
            let end = project_blocks::<4>(output, end, entries, values, source);
            let end = project_blocks::<2>(output, end, entries, values, source);
            project_blocks::<1>(output, end, entries, values, source);
        }
    }
}
