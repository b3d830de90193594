//! The classification losses and their gradients.

use rayon::prelude::*;
use rgr_tensor::cuda::KernelArgument;
use rgr_tensor::{Cuda, Matrix, OperandCheck, Operation, Result, vectorised};

use super::chunks::{ROWS_PER_CHUNK, split_rows};
use super::kernels::KERNELS;
use super::math::{compute_exp, compute_max, compute_sigmoid};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LossKind {
    /// `(1 − p^q) / q`, where `p` is the softmax of the true class: cross-entropy at `q = 0`, and
    /// the published `1 − p` at `q = 1`.
    SingleLabel(f32),
    /// The binary cross-entropy of each class.
    MultiLabel,
}

/// Returns the mean loss of the rows against `targets` of 0 and 1, and writes its `gradient`.
pub struct Loss<'a> {
    pub gradient: &'a mut Matrix,
    pub kind: LossKind,
    pub preactivations: &'a Matrix,
    pub targets: &'a Matrix,
}

impl Operation for Loss<'_> {
    const NAME: &'static str = "classification loss";
    type Output = f64;

    fn check_operands(&self, check: OperandCheck) -> Result {
        let shape = check.get_shape("targets", self.targets)?;
        check.require_rows("preactivations", self.preactivations, shape)
    }

    fn run_on_cpu(self) -> Result<f64> {
        let Self { gradient, kind, preactivations, targets } = self;
        gradient.reshape(targets.shape());
        let losses = split_rows(gradient).enumerate().map(|(index, chunk)| {
            compute_chunk_loss(chunk, index * ROWS_PER_CHUNK, kind, preactivations, targets)
        });
        Ok(losses.collect::<Vec<_>>().iter().sum())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result<f64> {
        let (shape, length) = (self.targets.shape(), self.targets.len());
        let gradient = &gpu.view_output(self.gradient, shape)?;
        let (values, targets) =
            (&gpu.view_matrix(self.preactivations)?, &gpu.view_matrix(self.targets)?);
        let mut arguments: Vec<&dyn KernelArgument> = vec![gradient, values, targets];
        let (kernel, term_count) = if let LossKind::SingleLabel(power) = &self.kind {
            arguments.push(power);
            ("compute_single_label_loss", shape.0)
        } else {
            ("compute_multi_label_loss", length)
        };
        // SAFETY: each matrix has the columns of `targets`, and at least its rows.
        let sum = unsafe { gpu.launch_sum(&KERNELS, kernel, term_count, &arguments) }?;
        Ok(sum / shape.0.max(1) as f64)
    }
}

vectorised! {
    fn compute_chunk_loss(gradient: &mut [f32], first_row: usize, kind: LossKind, values: &Matrix, targets: &Matrix) -> f64 {
        let (row_count, width) = targets.shape();
        let [values, targets] = [values, targets].map(|all| &all.as_slice()[first_row * width..][..gradient.len()]);
        let (mut total, scale) = (0.0, 1.0 / row_count as f32);
        let LossKind::SingleLabel(power) = kind else {
            for (gradient, (z, target)) in gradient.iter_mut().zip(values.iter().zip(targets)) {
                total += f64::from(z.max(0.0) - z * target + compute_exp(-z.abs()).ln_1p());
                *gradient = scale * (compute_sigmoid(*z) - target);
            }
            return total / row_count as f64;
        };
        let mut true_values = Vec::with_capacity(ROWS_PER_CHUNK);
        let inputs = values.chunks_exact(width).zip(targets.chunks_exact(width));
        for (row, (values, targets)) in gradient.chunks_exact_mut(width).zip(inputs) {
            let maximum = values.iter().copied().fold(f32::MIN, compute_max);
            row.iter_mut().zip(values).for_each(|(shifted, value)| *shifted = value - maximum);
            true_values.push(values.iter().zip(targets).map(|(z, target)| z * target).sum::<f32>() - maximum);
        }
        // One loop over the whole chunk fills the vectors for any class count.
        for value in &mut *gradient {
            *value = compute_exp(*value);
        }
        for ((row, targets), true_value) in gradient.chunks_exact_mut(width).zip(targets.chunks_exact(width)).zip(true_values) {
            let sum: f32 = row.iter().sum();
            let log_probability = true_value - sum.ln();
            let weight = if power > 0.0 { compute_exp(power * log_probability) } else { 1.0 };
            total += f64::from(if power > 0.0 { (1.0 - weight) / power } else { -log_probability });
            row.iter_mut().zip(targets).for_each(|(value, target)| *value = scale * weight * (*value / sum - target));
        }
        total / row_count as f64
    }
}
