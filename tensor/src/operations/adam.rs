//! The Adam optimiser of Kingma and Ba, and the parameters that it trains.

use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;

use super::kernels::KERNELS;
use crate::cuda::{Cuda, KernelArgument, MatrixView};
use crate::device::Device;
use crate::error::Result;
use crate::matrix::Matrix;
use crate::operation::{OperandCheck, Operation};

/// The maximum weight count of a model. Each weight takes about 50 bytes during training.
pub const MAX_WEIGHTS: usize = 1 << 28;
const WEIGHTS_PER_CHUNK: usize = 4096;
/// The maximum parameter count of one launch, whose arguments must fit in 4 KiB.
const MAX_UPDATES: usize = 24;

/// A loss on the weights that lie outside their own ranges.
pub struct SoftBounds {
    /// The lower bound of each weight.
    pub lower: Matrix,
    /// The upper bound of each weight.
    pub upper: Matrix,
    /// The loss is `penalty` times the sum of squared distances from the ranges.
    pub penalty: f32,
}

/// A matrix of weights with its optimiser state.
pub struct Parameter {
    /// The current weights.
    pub weights: Matrix,
    /// A hard lower limit for each weight.
    pub floor: Option<Matrix>,
    /// An additional loss.
    pub bounds: Option<SoftBounds>,
    /// The moving averages of the gradient and of its square.
    mean: Matrix,
    square: Matrix,
    range: [f32; 2],
}

impl Parameter {
    /// Weights that start at `initial`, and are clamped to `range` after each step.
    pub fn new(device: &Device, initial: ArrayView2<f32>, range: [f32; 2]) -> Result<Self> {
        let zeros = Array2::zeros(initial.dim());
        let (mean, square) = (device.upload(zeros.view())?, device.upload(zeros.view())?);
        Ok(Self {
            weights: device.upload(initial)?,
            floor: None,
            bounds: None,
            mean,
            square,
            range,
        })
    }
}

/// The hyperparameters of one step.
#[derive(Clone, Copy, Debug)]
pub struct Adam {
    /// The learning rate.
    pub learning_rate: f32,
    /// The L2 penalty, added to each gradient.
    pub weight_decay: f32,
    /// The step number, counted from 1.
    pub step: usize,
}

/// One parameter's part of an [`AdamStep`].
pub struct ParameterUpdate<'a> {
    parameter: &'a mut Parameter,
    gradient: &'a Matrix,
    coefficients: Coefficients,
}

/// One optimiser step on several parameters, which share a launch on a GPU.
pub struct AdamStep<'a>(pub Vec<ParameterUpdate<'a>>);

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Coefficients {
    /// The learning rate, divided by the first moment's bias correction.
    step_size: f32,
    /// The decay rates of the first and the second moment.
    betas: [f32; 2],
    /// The second moment's bias correction.
    correction: f32,
    epsilon: f32,
    weight_decay: f32,
    range: [f32; 2],
    penalty: f32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct ParameterUpdateView {
    /// In the order of [`ParameterUpdate::list_operands`].
    matrices: [MatrixView; 7],
    coefficients: Coefficients,
}

impl KernelArgument for ParameterUpdateView {}

impl Adam {
    /// Prepares the update of `parameter`. `gradient` excludes the soft bounds and weight decay.
    pub fn plan_update<'a>(
        self,
        parameter: &'a mut Parameter,
        gradient: &'a Matrix,
    ) -> ParameterUpdate<'a> {
        self.plan_update_with_betas([0.9, 0.999], parameter, gradient)
    }

    /// As [`Self::plan_update`], with these decay rates of the first and the second moment.
    pub fn plan_update_with_betas<'a>(
        self,
        betas: [f32; 2],
        parameter: &'a mut Parameter,
        gradient: &'a Matrix,
    ) -> ParameterUpdate<'a> {
        let [first, second] = betas.map(|beta: f32| 1.0 - beta.powf(self.step as f32));
        let coefficients = Coefficients {
            step_size: self.learning_rate / first,
            betas,
            correction: second,
            epsilon: 1e-8,
            weight_decay: self.weight_decay,
            range: parameter.range,
            penalty: parameter.bounds.as_ref().map_or(0.0, |bounds| bounds.penalty),
        };
        ParameterUpdate { parameter, gradient, coefficients }
    }

    /// Runs one step on a single parameter.
    pub fn update_parameter(
        self,
        device: &Device,
        parameter: &mut Parameter,
        gradient: &Matrix,
    ) -> Result {
        device.run_operation(AdamStep(vec![self.plan_update(parameter, gradient)]))
    }
}

impl ParameterUpdate<'_> {
    /// The name and the value of each matrix, in the order of the kernel's fields.
    fn list_operands(&self) -> [(&'static str, Option<&Matrix>); 7] {
        let Parameter { weights, floor, bounds, mean, square, .. } = &*self.parameter;
        [
            ("weights", Some(weights)),
            ("the first moment", Some(mean)),
            ("the second moment", Some(square)),
            ("gradient", Some(self.gradient)),
            ("floor", floor.as_ref()),
            ("bounds.lower", bounds.as_ref().map(|bounds| &bounds.lower)),
            ("bounds.upper", bounds.as_ref().map(|bounds| &bounds.upper)),
        ]
    }

    fn apply_on_cpu(self) {
        let Parameter { weights, floor, bounds, mean, square, .. } = self.parameter;
        let penalised = bounds.as_ref().map(|bounds| bounds.add_gradient(self.gradient, weights));
        let gradient = penalised.as_deref().unwrap_or(self.gradient.as_slice());
        let [weight_chunks, means, squares] = [&mut *weights, mean, square]
            .map(|matrix| matrix.as_mut_slice().par_chunks_mut(WEIGHTS_PER_CHUNK));
        let chunks = (weight_chunks, means, squares, gradient.par_chunks(WEIGHTS_PER_CHUNK));
        chunks.into_par_iter().for_each(|(weights, means, squares, gradients)| {
            update_weights(weights, means, squares, gradients, self.coefficients);
        });
        if let Some(floor) = floor {
            let pairs = weights.as_mut_slice().iter_mut().zip(floor.as_slice());
            pairs.for_each(|(weight, floor)| *weight = weight.max(*floor));
        }
    }
}

impl SoftBounds {
    /// Returns `gradient` plus the gradient of this loss.
    fn add_gradient(&self, gradient: &Matrix, weights: &Matrix) -> Vec<f32> {
        let ranges = self.lower.as_slice().iter().zip(self.upper.as_slice());
        let inputs = gradient.as_slice().iter().zip(weights.as_slice()).zip(ranges);
        let sums = inputs.map(|((gradient, weight), (lower, upper))| {
            gradient + 2.0 * self.penalty * ((weight - upper).max(0.0) - (lower - weight).max(0.0))
        });
        sums.collect()
    }
}

impl Operation for AdamStep<'_> {
    const NAME: &'static str = "Adam";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        for update in &self.0 {
            let shape = update.parameter.weights.shape;
            for (operand, matrix) in update.list_operands() {
                matrix.map_or(Ok(()), |matrix| check.require_shape(operand, matrix, shape))?;
            }
        }
        Ok(())
    }

    fn run_on_cpu(self) -> Result {
        self.0.into_par_iter().for_each(ParameterUpdate::apply_on_cpu);
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        for updates in self.0.chunks(MAX_UPDATES) {
            let (mut views, mut max_length) = ([ParameterUpdateView::default(); MAX_UPDATES], 0);
            for (view, update) in views.iter_mut().zip(updates) {
                for (view, (_, matrix)) in view.matrices.iter_mut().zip(update.list_operands()) {
                    *view = gpu.view_optional(matrix)?;
                }
                view.coefficients = update.coefficients;
                max_length = update.gradient.len().max(max_length);
            }
            let grid = (max_length, updates.len());
            // SAFETY: all matrices of one update have the same shape.
            unsafe { gpu.launch_grid(&KERNELS, "update_parameters", grid, &[&views]) }?;
        }
        Ok(())
    }
}

crate::vectorised! {
    fn update_weights(weights: &mut [f32], means: &mut [f32], squares: &mut [f32], gradients: &[f32], coefficients: Coefficients) {
        let Coefficients { step_size, betas: [beta1, beta2], correction, epsilon, weight_decay, range, .. } = coefficients;
        // Decaying moments would become subnormal, which makes arithmetic slow.
        let flush_to_zero = |moment: f32| if moment.abs() < 1e-30 { 0.0 } else { moment };
        let moments = means.iter_mut().zip(squares);
        for ((weight, gradient), (mean, square)) in weights.iter_mut().zip(gradients).zip(moments) {
            let gradient = gradient + weight_decay * *weight;
            *mean = flush_to_zero(beta1 * *mean + (1.0 - beta1) * gradient);
            *square = flush_to_zero(beta2 * *square + (1.0 - beta2) * gradient * gradient);
            let change = step_size * *mean / ((*square / correction).sqrt() + epsilon);
            *weight = (*weight - change).max(range[0]).min(range[1]);
        }
    }
}
