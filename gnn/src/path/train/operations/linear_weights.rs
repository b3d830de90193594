//! The linear weights: a shared prior plus a residual, clamped to the range of their group.

use rgr_tensor::cuda::KernelArgument;
use rgr_tensor::{Cuda, Matrix, OperandCheck, Operation, Result};

use super::cuda_tables::DeviceTrainingSet;
use super::kernels::{KERNELS, MAX_PARTIAL_SUMS};
use crate::path::train::layout::GROUP_COUNT;

const _: () = assert!(GROUP_COUNT == 14, "linear_weights.cu has this value");

/// Computes `ScoreWeights::linear`.
pub struct LinearWeights<'a> {
    pub output: &'a mut Matrix,
    pub data: &'a DeviceTrainingSet<'a>,
    /// For each group: its least and greatest weight, and the factor on a residual.
    pub groups: &'a Matrix,
    pub shared: &'a Matrix,
    pub residuals: &'a Matrix,
}

impl Operation for LinearWeights<'_> {
    const NAME: &'static str = "linear weights";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.require_shape("groups", self.groups, (GROUP_COUNT, 3))?;
        check.require_shape("shared", self.shared, (1, GROUP_COUNT))?;
        check.require_shape("residuals", self.residuals, self.data.host.get_linear_shape())
    }

    fn run_on_cpu(self) -> Result {
        self.output.reshape(self.residuals.shape());
        let (groups, shared) = (self.groups.as_slice().as_chunks().0, self.shared.as_slice());
        let weights = self.output.as_mut_slice().iter_mut().zip(self.residuals.as_slice());
        for (prior, (weight, residual)) in self.data.host.iter_priors().zip(weights) {
            let [min, max, residual_factor] = groups[prior.group as usize];
            *weight = (residual * residual_factor + shared[prior.group as usize] * prior.factor)
                .max(min)
                .min(max);
        }
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let arguments: [&dyn KernelArgument; _] = [
            &gpu.view_output(self.output, self.residuals.shape())?,
            &gpu.view_matrix(&self.data.get_tables()?.priors)?,
            &gpu.view_matrix(self.groups)?,
            &gpu.view_matrix(self.shared)?,
            &gpu.view_matrix(self.residuals)?,
        ];
        // SAFETY: `priors` has a row for each residual, whose group is below `GROUP_COUNT`.
        unsafe {
            gpu.launch_kernel(&KERNELS, "compute_linear_weights", self.residuals.len(), &arguments)
        }
    }
}

/// The backward pass of [`LinearWeights`]. At a limit of its range, a weight may only move inwards.
pub struct LinearWeightsBackward<'a> {
    pub grad_shared: &'a mut Matrix,
    pub grad_residuals: &'a mut Matrix,
    pub data: &'a DeviceTrainingSet<'a>,
    pub groups: &'a Matrix,
    /// The output of the forward pass.
    pub weights: &'a Matrix,
    pub grad_weights: &'a Matrix,
}

impl Operation for LinearWeightsBackward<'_> {
    const NAME: &'static str = "linear weights, backward";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.require_shape("groups", self.groups, (GROUP_COUNT, 3))?;
        check.require_shape("weights", self.weights, self.data.host.get_linear_shape())?;
        check.require_shape("grad_weights", self.grad_weights, self.weights.shape())
    }

    fn run_on_cpu(self) -> Result {
        self.grad_residuals.reshape(self.weights.shape());
        let (groups, mut sums) = (self.groups.as_slice().as_chunks().0, [0.0; GROUP_COUNT]);
        let inputs = self.weights.as_slice().iter().zip(self.grad_weights.as_slice());
        let outputs = self.data.host.iter_priors().zip(self.grad_residuals.as_mut_slice());
        for ((prior, grad_residual), (&weight, &gradient)) in outputs.zip(inputs) {
            let [min, max, residual_factor] = groups[prior.group as usize];
            let can_move = if gradient > 0.0 { weight > min } else { weight < max };
            let gradient = if can_move { gradient } else { 0.0 };
            sums[prior.group as usize] += f64::from(gradient * prior.factor);
            *grad_residual = gradient * residual_factor;
        }
        self.grad_shared.reshape((1, GROUP_COUNT));
        self.grad_shared.as_mut_slice().copy_from_slice(&sums.map(|sum| sum as f32));
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let output = gpu.view_output(self.grad_residuals, self.weights.shape())?;
        let (priors, groups) =
            (gpu.view_matrix(&self.data.get_tables()?.priors)?, gpu.view_matrix(self.groups)?);
        let (weights, gradient) =
            (gpu.view_matrix(self.weights)?, gpu.view_matrix(self.grad_weights)?);
        let part_count = self.weights.len().clamp(1, MAX_PARTIAL_SUMS);
        gpu.sum_partials(self.grad_shared, (part_count, GROUP_COUNT), |partials| {
            let arguments: [&dyn KernelArgument; _] =
                [&partials, &output, &priors, &groups, &weights, &gradient];
            // SAFETY: `priors` has a row for each element of the three matrices, as above.
            unsafe {
                gpu.launch_kernel(&KERNELS, "backpropagate_to_groups", part_count, &arguments)
            }
        })
    }
}
