//! A clipped ReLU fused with dropout. Its device code is in `cuda/common.cu`.

use crate::cuda::KernelArgument;

/// Clipping to `[0, ceiling]`, then dropout. With an infinite ceiling it is a ReLU.
///
/// A negative or dropped value becomes `-0.0`, which serves as the mask of the backward pass.
#[derive(Clone, Copy, Debug)]
pub struct Activation {
    /// The largest value before dropout rescales it.
    pub ceiling: f32,
    /// The probability that a value is dropped, below 1.
    pub dropout: f32,
    /// Determines, together with a value's index, whether it is dropped.
    pub seed: u32,
}

/// The kernels' `Activation`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ActivationView {
    ceiling: f32,
    /// The factor on the values that are not dropped.
    scale: f32,
    /// A value whose hash is below this is dropped.
    threshold: u32,
    seed: u32,
}

impl KernelArgument for ActivationView {}

impl Activation {
    /// Sets a seed that is distinct for each `run_seed` and layer.
    pub fn derive_seed(self, run_seed: u32, layer_index: usize) -> Self {
        Self { seed: run_seed.wrapping_add(layer_index as u32).wrapping_mul(0x2C1B_3C6D), ..self }
    }

    /// The activation as a kernel argument.
    #[inline(always)]
    pub fn to_view(self) -> ActivationView {
        let Self { ceiling, dropout, seed } = self;
        let threshold = (f64::from(dropout) * f64::from(u32::MAX)) as u32;
        ActivationView { ceiling, scale: 1.0 / (1.0 - dropout), threshold, seed }
    }

    /// Activates `values`, which start at the index `offset` of their matrix.
    #[inline(always)]
    pub fn apply_forward(self, values: &mut [f32], offset: usize) {
        let ActivationView { ceiling, scale, threshold, seed } = self.to_view();
        let first_key = (offset as u32).wrapping_add(seed);
        for (index, value) in values.iter_mut().enumerate() {
            let mut hash = first_key.wrapping_add(index as u32).wrapping_mul(0x9E37_79B1);
            hash = (hash ^ (hash >> 15) ^ seed).wrapping_mul(0x85EB_CA6B);
            let clipped = if *value < ceiling { *value } else { ceiling };
            *value = if (hash >= threshold) & (clipped >= 0.0) { clipped * scale } else { -0.0 };
        }
    }

    /// Backpropagates `gradient` through the activation that produced `output`. It ignores `seed`.
    #[inline(always)]
    pub fn apply_backward(self, gradient: &mut [f32], output: &[f32]) {
        let ActivationView { ceiling, scale, .. } = self.to_view();
        // As unsigned integers, the bits of `-0.0` exceed those of every positive number.
        let ceiling_bits = (ceiling * scale).to_bits();
        for (gradient, output) in gradient.iter_mut().zip(output) {
            *gradient = if output.to_bits() < ceiling_bits { *gradient * scale } else { 0.0 };
        }
    }
}
