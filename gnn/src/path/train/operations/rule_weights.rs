//! The weight and the boost of every rule, from the learned parameters.
//!
//! `ln w` is the predicate's offset plus the rule's residual. Guidance adds [`BASE_LOG_WEIGHT`],
//! the logarithm of the confidence, and the output of an MLP with one softsign hidden layer.

use rayon::prelude::*;
use rgr_tensor::cuda::KernelArgument;
use rgr_tensor::{
    Cuda, Matrix, OperandCheck, Operation, Parameter, Result, Shape, Spmm, SpmmOperand, vectorised,
};

use super::cuda_tables::DeviceTrainingSet;
use super::kernels::{KERNELS, MAX_PARTIAL_SUMS};
use crate::path::head::MAX_RULE_WEIGHT;
use crate::path::train::parameters::Parameters;
use crate::path::train::statistics::{INPUT_COUNT, RuleStatistics};

const HIDDEN_WIDTH: usize = 32;
/// A row for each input, then the output layer.
pub const MLP_SHAPE: Shape = (INPUT_COUNT + 1, HIDDEN_WIDTH);
/// `ln w` of a rule with confidence 1, before training.
const BASE_LOG_WEIGHT: f32 = 5.0;
const _: () = assert!(INPUT_COUNT == 14 && HIDDEN_WIDTH == 32, "rule_weights.cu has these values");

type Mlp = [[f32; HIDDEN_WIDTH]];

/// Computes `ScoreWeights::rules`.
pub struct RuleWeights<'a> {
    pub output: &'a mut Matrix,
    pub data: &'a DeviceTrainingSet<'a>,
    pub parameters: &'a Parameters<Parameter>,
    /// A longer rule gets the weight and the boost 0.
    pub max_length: u8,
}

impl Operation for RuleWeights<'_> {
    const NAME: &'static str = "rule weights";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        let (set, Parameters { mlp, offsets, residuals, boosts, .. }) =
            (self.data.host, self.parameters);
        check.require_shape("mlp", &mlp.weights, MLP_SHAPE)?;
        check.require_shape("offsets", &offsets.weights, (set.predicates.len(), 1))?;
        check.require_shape("residuals", &residuals.weights, (set.count_rules(), 1))?;
        check.require_shape("boosts", &boosts.weights, (set.count_rules(), 1))
    }

    fn run_on_cpu(self) -> Result {
        let (set, Parameters { mlp, offsets, residuals, boosts, .. }) =
            (self.data.host, self.parameters);
        let mlp = set.is_guided.then_some(mlp.weights.as_slice().as_chunks().0);
        self.output.reshape(set.get_rule_shape());
        let outputs = set.split_rules(self.output.as_mut_slice(), 4).into_par_iter();
        outputs.enumerate().for_each(|(index, output)| {
            let (rules, offset) = (&set.predicates[index].rules, offsets.weights.as_slice()[index]);
            let residuals = &residuals.weights.as_slice()[set.get_rule_range(index)];
            let boosts = &boosts.weights.as_slice()[set.get_rule_range(index)];
            let output = output.as_chunks_mut().0;
            compute_weights(output, rules, mlp, offset, residuals, boosts);
            let rows = output.iter_mut().zip(rules.lengths.iter().cycle());
            rows.filter(|&(_, &length)| length > self.max_length)
                .for_each(|(row, _)| *row = [0.0; 2]);
        });
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (set, tables) = (self.data.host, self.data.get_tables()?);
        let arguments: [&dyn KernelArgument; _] = [
            &gpu.view_output(self.output, set.get_rule_shape())?,
            &gpu.view_matrix(&tables.rules)?,
            &gpu.view_matrix(&tables.rule_inputs)?,
            &gpu.view_matrix(&tables.log_confidences)?,
            &gpu.view_optional(set.is_guided.then_some(&self.parameters.mlp.weights))?,
            &gpu.view_matrix(&self.parameters.offsets.weights)?,
            &gpu.view_matrix(&self.parameters.residuals.weights)?,
            &gpu.view_matrix(&self.parameters.boosts.weights)?,
            &BASE_LOG_WEIGHT,
            &MAX_RULE_WEIGHT,
            &u32::from(self.max_length),
        ];
        // SAFETY: the parameters have the shapes of the set from which the tables were built.
        unsafe {
            gpu.launch_kernel(&KERNELS, "compute_rule_weights", 2 * set.count_rules(), &arguments)
        }
    }
}

/// The backward pass of [`RuleWeights`]. Writes the gradients of its four parameters.
pub struct RuleWeightsBackward<'a> {
    pub gradients: &'a mut Parameters<Matrix>,
    pub data: &'a DeviceTrainingSet<'a>,
    pub mlp: &'a Matrix,
    /// The output of the forward pass.
    pub weights: &'a Matrix,
    pub grad_weights: &'a Matrix,
}

impl Operation for RuleWeightsBackward<'_> {
    const NAME: &'static str = "rule weights, backward";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.require_shape("mlp", self.mlp, MLP_SHAPE)?;
        check.require_shape("weights", self.weights, self.data.host.get_rule_shape())?;
        check.require_shape("grad_weights", self.grad_weights, self.weights.shape())
    }

    fn run_on_cpu(self) -> Result {
        let (set, Parameters { mlp, offsets, residuals, boosts, .. }) =
            (self.data.host, self.gradients);
        offsets.reshape((set.predicates.len(), 1));
        let [residuals, boosts] = [residuals, boosts].map(|gradient| {
            gradient.reshape((set.count_rules(), 1));
            set.split_rules(gradient.as_mut_slice(), 1)
        });
        let outputs = (offsets.as_mut_slice(), residuals, boosts).into_par_iter().enumerate();
        let parts = outputs.map(|(index, (grad_offset, grad_residuals, grad_boosts))| {
            let (rules, range) = (&set.predicates[index].rules, set.get_rule_range(index));
            let [weights, grad_weights] = [self.weights, self.grad_weights]
                .map(|all| &all.as_slice().as_chunks::<2>().0[2 * range.start..2 * range.end]);
            let grad_logs: Vec<_> =
                weights.iter().zip(grad_weights).map(|(a, b)| a[0] * b[0]).collect();
            for rule in 0..range.len() {
                let rows = [rule, range.len() + rule];
                let mined = rows.into_iter().filter(|&row| rules.log_confidences[row].is_finite());
                grad_residuals[rule] = grad_logs[rows[0]] + grad_logs[rows[1]];
                grad_boosts[rule] = mined.map(|row| grad_weights[row][1]).sum();
            }
            *grad_offset = grad_residuals.iter().sum();
            set.is_guided
                .then(|| backpropagate_mlp(self.mlp.as_slice().as_chunks().0, rules, &grad_logs))
        });
        let parts: Vec<_> = parts.flatten().collect();
        mlp.reshape(MLP_SHAPE);
        for (index, sum) in mlp.as_mut_slice().iter_mut().enumerate() {
            *sum = parts.iter().map(|part| part.as_flattened()[index]).sum();
        }
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (set, tables) = (self.data.host, self.data.get_tables()?);
        let Parameters { mlp: grad_mlp, offsets, residuals, boosts, .. } = self.gradients;
        let arguments: [&dyn KernelArgument; _] = [
            &gpu.view_output(residuals, (set.count_rules(), 1))?,
            &gpu.view_output(boosts, (set.count_rules(), 1))?,
            &gpu.view_matrix(&tables.rules)?,
            &gpu.view_matrix(&tables.log_confidences)?,
            &gpu.view_matrix(self.weights)?,
            &gpu.view_matrix(self.grad_weights)?,
        ];
        // SAFETY: both inputs have a row for each rule row of the tables.
        unsafe {
            gpu.launch_kernel(&KERNELS, "backpropagate_to_rules", set.count_rules(), &arguments)
        }?;
        let operand = SpmmOperand { csr: &tables.predicate_rules, values: None, source: residuals };
        gpu.run_operation(Spmm::new(offsets, &[operand]))?;
        if !set.is_guided {
            return gpu.fill_matrix(grad_mlp, MLP_SHAPE, 0.0);
        }
        let part_count = self.weights.shape().0.clamp(1, MAX_PARTIAL_SUMS);
        gpu.sum_partials(grad_mlp, (part_count, self.mlp.len()), |partials| {
            let (inputs, mlp) = (gpu.view_matrix(&tables.rule_inputs)?, gpu.view_matrix(self.mlp)?);
            let (weights, gradient) =
                (gpu.view_matrix(self.weights)?, gpu.view_matrix(self.grad_weights)?);
            let arguments: [&dyn KernelArgument; _] =
                [&partials, &inputs, &mlp, &weights, &gradient];
            // SAFETY: as above, and a row of `partials` has the size of the MLP.
            unsafe {
                gpu.launch_kernel(
                    &KERNELS,
                    "backpropagate_to_mlp",
                    part_count * HIDDEN_WIDTH,
                    &arguments,
                )
            }
        })?;
        gpu.reshape_matrix(grad_mlp, MLP_SHAPE)
    }
}

#[inline(always)]
fn compute_hidden_layer(mlp: &Mlp, inputs: &[f32; INPUT_COUNT]) -> [f32; HIDDEN_WIDTH] {
    let mut sums = [0.0; HIDDEN_WIDTH];
    for (input, weights) in inputs.iter().zip(&mlp[..INPUT_COUNT]) {
        sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += input * weight);
    }
    sums.iter_mut().for_each(|sum| *sum /= 1.0 + sum.abs());
    sums
}

#[inline(always)]
fn evaluate_mlp(mlp: &Mlp, inputs: &[f32; INPUT_COUNT]) -> f32 {
    let mut terms = compute_hidden_layer(mlp, inputs);
    terms.iter_mut().zip(&mlp[INPUT_COUNT]).for_each(|(term, weight)| *term *= weight);
    let sum_lane =
        |lane: usize| (terms[lane] + terms[lane + 16]) + (terms[lane + 8] + terms[lane + 24]);
    std::array::from_fn::<_, 8, _>(sum_lane).iter().sum()
}

vectorised! {
    fn compute_weights(output: &mut [[f32; 2]], rules: &RuleStatistics, mlp: Option<&Mlp>, offset: f32, residuals: &[f32], boosts: &[f32]) {
        let rows = rules.inputs.iter().zip(&rules.log_confidences).zip((0..rules.len()).cycle());
        for (output, ((inputs, log_confidence), rule)) in output.iter_mut().zip(rows) {
            *output = [0.0; 2];
            if log_confidence.is_finite() {
                let guidance = match mlp {
                    Some(mlp) => BASE_LOG_WEIGHT + log_confidence + evaluate_mlp(mlp, inputs),
                    None => 0.0,
                };
                *output = [(guidance + offset + residuals[rule]).exp().min(MAX_RULE_WEIGHT), boosts[rule]];
            }
        }
    }
}

vectorised! {
    /// The hidden layer is recomputed, which is faster than storing it for every rule.
    fn backpropagate_mlp(mlp: &Mlp, rules: &RuleStatistics, grad_outputs: &[f32]) -> [[f32; HIDDEN_WIDTH]; INPUT_COUNT + 1] {
        let mut gradient = [[0.0; HIDDEN_WIDTH]; INPUT_COUNT + 1];
        for (inputs, &grad_output) in rules.inputs.iter().zip(grad_outputs).filter(|row| *row.1 != 0.0) {
            let mut hidden = compute_hidden_layer(mlp, inputs);
            for unit in 0..HIDDEN_WIDTH {
                gradient[INPUT_COUNT][unit] += grad_output * hidden[unit];
                hidden[unit] = grad_output * mlp[INPUT_COUNT][unit] * (1.0 - hidden[unit].abs()).powi(2);
            }
            for (sums, input) in gradient.iter_mut().zip(inputs) {
                sums.iter_mut().zip(&hidden).for_each(|(sum, grad_sum)| *sum += input * grad_sum);
            }
        }
        gradient
    }
}
