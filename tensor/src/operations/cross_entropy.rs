//! Weighted binary cross-entropy, fused with its gradient.

use super::kernels::KERNELS;
use crate::cuda::{Cuda, KernelArgument};
use crate::error::Result;
use crate::matrix::Matrix;
use crate::operation::{OperandCheck, Operation};

/// Below this likelihood, the loss is extrapolated linearly. A clipped score can have likelihood 0,
/// which would otherwise give an infinite loss and no gradient.
const LINEAR_THRESHOLD: f32 = 0.05;

/// The weighted binary cross-entropy of scores that are clipped to `[0, 1]`. Returns the loss.
pub struct CrossEntropy<'a> {
    /// Receives the gradient of the loss with respect to `scores`.
    pub gradient: &'a mut Matrix,
    /// The score of each sample.
    pub scores: &'a Matrix,
    /// The weight of each sample: positive for a true sample, and negative for a false one.
    pub signed_weights: &'a Matrix,
}

impl Operation for CrossEntropy<'_> {
    const NAME: &'static str = "cross-entropy";
    type Output = f64;

    fn check_operands(&self, check: OperandCheck) -> Result {
        let shape = check.get_shape("scores", self.scores)?;
        check.require_shape("signed_weights", self.signed_weights, shape)
    }

    fn run_on_cpu(self) -> Result<f64> {
        self.gradient.reshape(self.scores.shape);
        let samples = self.scores.as_slice().iter().zip(self.signed_weights.as_slice());
        let mut loss = 0.0;
        for (gradient, (&score, &weight)) in self.gradient.as_mut_slice().iter_mut().zip(samples) {
            let likelihood = if weight > 0.0 { score } else { 1.0 - score };
            let clamped = likelihood.clamp(LINEAR_THRESHOLD, 1.0);
            let linear_loss = (clamped - likelihood).max(0.0) / LINEAR_THRESHOLD;
            loss += f64::from(weight.abs() * (linear_loss - clamped.ln()));
            *gradient = if likelihood < 1.0 { -weight / clamped } else { 0.0 };
        }
        Ok(loss)
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result<f64> {
        let gradient = gpu.view_output(self.gradient, self.scores.shape)?;
        let (scores, weights) =
            (gpu.view_matrix(self.scores)?, gpu.view_matrix(self.signed_weights)?);
        let arguments: [&dyn KernelArgument; _] = [&gradient, &scores, &weights, &LINEAR_THRESHOLD];
        // SAFETY: the three matrices have the same shape.
        unsafe { gpu.launch_sum(&KERNELS, "compute_cross_entropy", self.scores.len(), &arguments) }
    }
}
