//! Elementwise operations: a product, and a bias with an activation.

use rayon::prelude::*;
use rgr_tensor::simd::add_scaled;
use rgr_tensor::{Activation, Cuda, LANES, Matrix, OperandCheck, Operation, Result, vectorised};

use super::chunks::{ROWS_PER_CHUNK, process_chunks, split_rows};
use super::kernels::launch;

/// Multiplies `output` by `factors`, element by element.
pub struct Multiply<'a> {
    pub output: &'a mut Matrix,
    pub factors: &'a Matrix,
}

impl Operation for Multiply<'_> {
    const NAME: &'static str = "elementwise product";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.require_shape("factors", self.factors, check.get_shape("output", self.output)?)
    }

    fn run_on_cpu(self) -> Result {
        self.output.as_array_mut().zip_mut_with(&self.factors.as_array(), |x, factor| *x *= factor);
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (output, factors) = (gpu.view_matrix(self.output)?, gpu.view_matrix(self.factors)?);
        // SAFETY: both matrices have the same shape.
        unsafe { launch!(gpu, "multiply_elements", self.output.len(), &output, &factors) }
    }
}

/// Adds `bias` to each row of `output`, then applies `activation`.
pub struct Activate<'a> {
    pub output: &'a mut Matrix,
    pub bias: Option<&'a Matrix>,
    pub activation: Option<Activation>,
}

impl Operation for Activate<'_> {
    const NAME: &'static str = "activation";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        let width = check.get_shape("output", self.output)?.1;
        self.bias.map_or(Ok(()), |bias| check.require_shape("bias", bias, (1, width)))
    }

    fn run_on_cpu(self) -> Result {
        let (width, bias) = (self.output.shape().1, self.bias.map(Matrix::as_slice));
        process_chunks(split_rows(self.output), |chunk, first_row| {
            activate_chunk(chunk, first_row * width, bias, self.activation);
        })
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (output, bias) = (gpu.view_matrix(self.output)?, gpu.view_optional(self.bias)?);
        let activation = self.activation.map(Activation::to_view).unwrap_or_default();
        let (length, is_active) = (self.output.len(), u32::from(self.activation.is_some()));
        // SAFETY: the bias has as many columns as the output.
        unsafe { launch!(gpu, "apply_activation", length, &output, &bias, &is_active, &activation) }
    }
}

vectorised! {
    fn activate_chunk(output: &mut [f32], offset: usize, bias: Option<&[f32]>, activation: Option<Activation>) {
        if let Some(bias) = bias {
            let biases = bias.repeat(LANES);
            for rows in output.chunks_mut(biases.len()) {
                add_scaled(rows, 1.0, &biases[..rows.len()]);
            }
        }
        if let Some(activation) = activation {
            activation.apply_forward(output, offset);
        }
    }
}

/// Backpropagates `gradient` through the `activation` that produced `output`.
pub struct ActivateBackward<'a> {
    pub gradient: &'a mut Matrix,
    pub activation: Activation,
    pub output: &'a Matrix,
}

impl Operation for ActivateBackward<'_> {
    const NAME: &'static str = "activation gradient";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.require_shape("output", self.output, check.get_shape("gradient", self.gradient)?)
    }

    fn run_on_cpu(self) -> Result {
        let outputs =
            self.output.as_slice().par_chunks(ROWS_PER_CHUNK * self.output.shape().1.max(1));
        process_chunks(split_rows(self.gradient).zip(outputs), |(gradient, output), _| {
            backpropagate_chunk(gradient, self.activation, output);
        })
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (gradient, output) = (gpu.view_matrix(self.gradient)?, gpu.view_matrix(self.output)?);
        let (length, activation) = (self.output.len(), self.activation.to_view());
        // SAFETY: both matrices have the same shape.
        unsafe { launch!(gpu, "backpropagate_activation", length, &gradient, &activation, &output) }
    }
}

vectorised! {
    fn backpropagate_chunk(gradient: &mut [f32], activation: Activation, output: &[f32]) {
        activation.apply_backward(gradient, output);
    }
}
