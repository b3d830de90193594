//! Graph attention (Veličković et al.). The backward pass recomputes the coefficients, so nothing
//! is stored per edge.

use rayon::prelude::*;
use rgr_tensor::cuda::{KernelArgument, MatrixView};
use rgr_tensor::simd::{add_products, add_scaled};
use rgr_tensor::{
    CsrView, Cuda, DeviceCsr, LANES, Matrix, OperandCheck, Operation, Result, vectorised,
};

use super::chunks::{process_chunks, split_rows};
use super::kernels::{KERNELS, launch};
use super::math::{compute_exp, compute_log_sum_exp};

/// The slope of the leaky ReLU below 0.
const NEGATIVE_SLOPE: f32 = 0.2;

#[derive(Clone, Copy)]
pub struct AttentionInputs<'a> {
    /// For each target, the sources that it attends to.
    pub csr: &'a DeviceCsr,
    /// The source row of the first target.
    pub first_row: usize,
    /// The values of each source, concatenated by head.
    pub values: &'a Matrix,
    /// For each source, its score as a target for every head, then as a source for every head.
    pub scores: &'a Matrix,
}

/// The kernels' `AttentionInputs`.
#[repr(C)]
struct InputsView {
    csr: CsrView,
    values: MatrixView,
    scores: MatrixView,
    first_row: u32,
}

impl KernelArgument for InputsView {}

impl AttentionInputs<'_> {
    fn validate(&self, check: OperandCheck) -> Result {
        let ((source_count, width), head_count) =
            (check.get_shape("values", self.values)?, self.count_heads());
        check.require_shape("scores", self.scores, (source_count, 2 * head_count.max(1)))?;
        let expected_width = width.max(1).next_multiple_of(head_count);
        check.require_size("the width of values", width, expected_width)?;
        let target_end = self.first_row.saturating_add(check.get_row_count("csr", self.csr)?);
        check.require_bound("values", target_end.max(self.csr.column_bound()), source_count)
    }

    fn to_view(self, gpu: &Cuda) -> Result<InputsView> {
        let (values, scores) = (gpu.view_matrix(self.values)?, gpu.view_matrix(self.scores)?);
        let (csr, first_row) = (gpu.view_csr(self.csr)?, self.first_row as u32);
        Ok(InputsView { csr, values, scores, first_row })
    }

    #[inline(always)]
    fn count_heads(&self) -> usize {
        self.scores.shape().1 / 2
    }

    /// Returns the number of heads, and the width of each.
    #[inline(always)]
    fn get_layout(&self) -> (usize, usize) {
        (self.count_heads(), self.values.shape().1 / self.count_heads())
    }

    /// Returns the score of an edge after the leaky ReLU, and the slope at that point.
    #[inline(always)]
    fn compute_score(&self, target: usize, source: usize, head: usize) -> (f32, f32) {
        let sum = self.scores.get_row(self.first_row + target)[head]
            + self.scores.get_row(source)[self.count_heads() + head];
        let slope = if sum > 0.0 { 1.0 } else { NEGATIVE_SLOPE };
        (slope * sum, slope)
    }
}

/// Computes each target's attention-weighted mean of its sources.
pub struct Attention<'a> {
    pub output: &'a mut Matrix,
    /// Receives the logarithm of each softmax denominator, by target and head.
    pub normalisers: &'a mut Matrix,
    pub inputs: AttentionInputs<'a>,
}

impl Operation for Attention<'_> {
    const NAME: &'static str = "attention";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        self.inputs.validate(check)
    }

    fn run_on_cpu(self) -> Result {
        let Self { output, normalisers, inputs } = self;
        output.reshape((inputs.csr.row_count(), inputs.values.shape().1));
        normalisers.reshape((inputs.csr.row_count(), inputs.count_heads()));
        let chunks = split_rows(output).zip(split_rows(normalisers));
        process_chunks(chunks, |(output, sums), row| attend_chunk(output, sums, row, &inputs))
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (target_count, inputs) = (self.inputs.csr.row_count(), &self.inputs.to_view(gpu)?);
        let output = &gpu.view_output(self.output, (target_count, self.inputs.values.shape().1))?;
        let sums = &gpu.view_output(self.normalisers, (target_count, self.inputs.count_heads()))?;
        // SAFETY: `validate` has checked the indices, and the outputs have a row for each target.
        unsafe {
            launch!(gpu, "normalise_attention", self.normalisers.len(), sums, inputs)?;
            launch!(gpu, "apply_attention", self.output.len(), output, inputs, sums)
        }
    }
}

vectorised! {
    fn attend_chunk(output: &mut [f32], normalisers: &mut [f32], first_row: usize, inputs: &AttentionInputs<'_>) {
        let (head_count, width) = inputs.get_layout();
        output.fill(0.0);
        let rows = output.chunks_exact_mut(head_count * width).zip(normalisers.chunks_exact_mut(head_count));
        for ((output, normalisers), target) in rows.zip(first_row..) {
            let sources = inputs.csr.as_host()[target].iter().map(|entry| entry.column as usize);
            for (head, (output, normaliser)) in output.chunks_exact_mut(width).zip(normalisers).enumerate() {
                *normaliser = compute_log_sum_exp(sources.clone().map(|source| inputs.compute_score(target, source, head).0));
                for source in sources.clone() {
                    let coefficient = compute_exp(inputs.compute_score(target, source, head).0 - *normaliser);
                    add_scaled(output, coefficient, &inputs.values.get_row(source)[head * width..][..width]);
                }
            }
        }
    }
}

/// The backward pass of an [`Attention`] whose `first_row` was 0.
pub struct AttentionBackward<'a> {
    pub value_gradient: &'a mut Matrix,
    pub score_gradient: &'a mut Matrix,
    pub operands: BackwardOperands<'a>,
}

/// The operands that [`AttentionBackward`] reads.
pub struct BackwardOperands<'a> {
    pub inputs: AttentionInputs<'a>,
    /// The transpose of `inputs.csr`.
    pub transposed: &'a DeviceCsr,
    pub normalisers: &'a Matrix,
    pub output_gradient: &'a Matrix,
}

impl Operation for AttentionBackward<'_> {
    const NAME: &'static str = "attention gradient";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        let BackwardOperands { inputs, transposed, normalisers, output_gradient } = self.operands;
        let (target_count, (source_count, width)) = (inputs.csr.row_count(), inputs.values.shape());
        inputs.validate(check)?;
        check.require_size("first_row", inputs.first_row, 0)?;
        let row_count = check.get_row_count("transposed", transposed)?;
        check.require_bound("transposed", source_count, row_count)?;
        check.require_bound("the targets", transposed.column_bound(), target_count)?;
        check.require_shape("normalisers", normalisers, (target_count, inputs.count_heads()))?;
        check.require_rows("output_gradient", output_gradient, (target_count, width))
    }

    fn run_on_cpu(self) -> Result {
        let (backward, inputs) = (&self.operands, self.operands.inputs);
        let mut targets = Matrix::default();
        targets.reshape((inputs.csr.row_count(), inputs.scores.shape().1));
        process_chunks(split_rows(&mut targets), |chunk, row| {
            backpropagate_targets(chunk, row, backward)
        })?;
        self.value_gradient.reshape(inputs.values.shape());
        self.score_gradient.reshape(inputs.scores.shape());
        let chunks = split_rows(self.value_gradient).zip(split_rows(self.score_gradient));
        process_chunks(chunks, |(values, scores), first_row| {
            backpropagate_sources(values, scores, first_row, backward, &targets);
        })
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let BackwardOperands { inputs, transposed, normalisers, output_gradient } = self.operands;
        let values = &gpu.view_output(self.value_gradient, inputs.values.shape())?;
        let scores = &gpu.view_output(self.score_gradient, inputs.scores.shape())?;
        let target_shape = (inputs.csr.row_count(), inputs.scores.shape().1);
        let (inputs, csr) = (&inputs.to_view(gpu)?, &gpu.view_csr(transposed)?);
        let (sums, gradient) = (&gpu.view_matrix(normalisers)?, &gpu.view_matrix(output_gradient)?);
        // SAFETY: `check_operands` has checked the indices of both sparse structures.
        gpu.with_scratch(target_shape, |ref targets| unsafe {
            let count = normalisers.len();
            launch!(gpu, "backpropagate_targets", count, targets, inputs, sums, gradient)?;
            let count = self.score_gradient.len() / 2;
            let arguments: [&dyn KernelArgument; _] =
                [scores, inputs, sums, gradient, csr, targets];
            gpu.launch_kernel(&KERNELS, "backpropagate_scores", count, &arguments)?;
            let count = self.value_gradient.len();
            launch!(gpu, "backpropagate_values", count, values, inputs, sums, gradient, csr)
        })
    }
}

/// An edge's attention coefficient, the slope of its leaky ReLU and the coefficient's gradient.
struct EdgeTerms {
    coefficient: f32,
    slope: f32,
    gradient: f32,
}

impl BackwardOperands<'_> {
    #[inline(always)]
    fn compute_edge(&self, target: usize, source: usize, head: usize, width: usize) -> EdgeTerms {
        let (score, slope) = self.inputs.compute_score(target, source, head);
        let mut products = [0.0; LANES];
        let output_gradient = &self.output_gradient.get_row(target)[head * width..][..width];
        let values = &self.inputs.values.get_row(source)[head * width..][..width];
        add_products(&mut products, output_gradient, values);
        // A tree reduction takes four steps, where a sequential sum takes sixteen.
        let half: [f32; 8] = std::array::from_fn(|lane| products[lane] + products[lane + 8]);
        let quarter: [f32; 4] = std::array::from_fn(|lane| half[lane] + half[lane + 4]);
        let gradient = (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
        let coefficient = compute_exp(score - self.normalisers.get_row(target)[head]);
        EdgeTerms { coefficient, slope, gradient }
    }
}

vectorised! {
    /// For each target and head: the gradient of its score, then the mean gradient of its coefficients.
    fn backpropagate_targets(output: &mut [f32], first_row: usize, backward: &BackwardOperands<'_>) {
        let (head_count, width) = backward.inputs.get_layout();
        for (output, target) in output.chunks_exact_mut(2 * head_count).zip(first_row..) {
            for head in 0..head_count {
                let (mut mean_gradient, mut mean_product, mut mean_slope) = (0.0, 0.0, 0.0);
                for entry in &backward.inputs.csr.as_host()[target] {
                    let edge = backward.compute_edge(target, entry.column as usize, head, width);
                    mean_gradient += edge.coefficient * edge.gradient;
                    mean_product += edge.coefficient * edge.slope * edge.gradient;
                    mean_slope += edge.coefficient * edge.slope;
                }
                (output[head], output[head_count + head]) = (mean_product - mean_gradient * mean_slope, mean_gradient);
            }
        }
    }
}

vectorised! {
    /// Writes the gradients of the values and of the scores. `targets` is from `backpropagate_targets`.
    fn backpropagate_sources(values: &mut [f32], scores: &mut [f32], first_row: usize, backward: &BackwardOperands<'_>, targets: &Matrix) {
        let (head_count, width) = backward.inputs.get_layout();
        values.fill(0.0);
        scores.fill(0.0);
        let rows = values.chunks_exact_mut(head_count * width).zip(scores.chunks_exact_mut(2 * head_count));
        for ((values, scores), source) in rows.zip(first_row..) {
            if source < targets.shape().0 {
                scores[..head_count].copy_from_slice(&targets.get_row(source)[..head_count]);
            }
            for target in backward.transposed.as_host()[source].iter().map(|entry| entry.column as usize) {
                let output_gradient = backward.output_gradient.get_row(target).chunks_exact(width);
                for (head, (values, output_gradient)) in values.chunks_exact_mut(width).zip(output_gradient).enumerate() {
                    let (edge, column) = (backward.compute_edge(target, source, head, width), head_count + head);
                    scores[column] += edge.coefficient * edge.slope * (edge.gradient - targets.get_row(target)[column]);
                    add_scaled(values, edge.coefficient, output_gradient);
                }
            }
        }
    }
}
