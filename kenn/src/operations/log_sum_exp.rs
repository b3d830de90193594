//! The log-sum-exp of a literal group. Its gradient is part of the backward passes in `boost`.

use rgr_tensor::{Cuda, DeviceCsr, Matrix, OperandCheck, Operation, Result, vectorised};

use super::chunks::{process_chunks, split_rows};
use super::kernels::launch;
use super::literals::{LiteralTable, pad_clause_count};
use super::math::compute_log_sum_exp;

/// The log-sum-exp of no literals.
const EMPTY_LOG_SUM: f32 = -1e30;

/// Computes, for each row and clause, the log-sum-exp of the clause's signed literals.
pub struct LogSumExp<'a> {
    /// Its width is the padded clause count.
    pub output: &'a mut Matrix,
    pub literals: &'a DeviceCsr,
    pub preactivations: &'a Matrix,
}

impl Operation for LogSumExp<'_> {
    const NAME: &'static str = "log-sum-exp";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.get_row_count("literals", self.literals)?;
        let predicate_count = check.get_shape("preactivations", self.preactivations)?.1;
        check.require_bound("the predicates", self.literals.column_bound().max(1), predicate_count)
    }

    fn run_on_cpu(self) -> Result {
        let (width, table) =
            (pad_clause_count(self.literals.row_count()), LiteralTable::new(self.literals));
        self.output.reshape((self.preactivations.shape().0, width));
        process_chunks(split_rows(self.output), |chunk, first_row| {
            compute_chunk(chunk, width, first_row, &table, self.preactivations);
        })
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let shape = (self.preactivations.shape().0, pad_clause_count(self.literals.row_count()));
        let (output, literals) =
            (gpu.view_output(self.output, shape)?, gpu.view_csr(self.literals)?);
        let values = gpu.view_matrix(self.preactivations)?;
        // SAFETY: each literal is a column of the preactivations, which have the output's rows.
        unsafe { launch!(gpu, "compute_log_sums", self.output.len(), &output, &literals, &values) }
    }
}

vectorised! {
    fn compute_chunk(output: &mut [f32], width: usize, first_row: usize, table: &LiteralTable, preactivations: &Matrix) {
        let predicate_count = preactivations.shape().1;
        let values = &preactivations.as_slice()[first_row * predicate_count..];
        output.fill(0.0);
        table.add_singles((output, width), (values, predicate_count), |literal| (literal.clause, literal.column));
        for &clause in &table.empty_clauses {
            output[clause..].iter_mut().step_by(width).for_each(|log_sum| *log_sum = EMPTY_LOG_SUM);
        }
        for literals in &table.multiples {
            for (row, values) in output.chunks_exact_mut(width).zip(values.chunks_exact(predicate_count)) {
                row[literals[0].clause] = compute_log_sum_exp(literals.iter().map(|l| l.sign * values[l.column]));
            }
        }
    }
}
