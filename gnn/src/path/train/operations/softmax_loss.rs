//! The softmax cross-entropy of each true answer against all negatives, fused with its gradient.
//!
//! The background estimates the partition function without rules, and the cells of the negatives
//! replace their part of it. The CPU processes one predicate at a time, so that its rules stay in
//! the cache. On a GPU every sum over rules, cells or features is an SpMM, without atomics.

use rayon::prelude::*;
use rgr_tensor::cuda::{KernelArgument, WARP_SIZE};
use rgr_tensor::{Cuda, DeviceCsr, Matrix, OperandCheck, Operation, Result, Spmm, SpmmOperand};

use super::cuda_tables::{CudaTables, DeviceTrainingSet};
use super::kernels::KERNELS;
use crate::path::train::batch::Query;
use crate::path::train::context::TrainingContext;
use crate::path::train::layout::{CONSTANT_INDICES, SCALE_INDEX};
use crate::path::train::parameters::ScoreWeights;
use crate::path::train::training_set::{PairTerm, PredicateWeights};

/// The number of variants of the kernels' `Total`.
const TOTAL_COUNT: usize = 6;
/// Limits on an entity term and on a pair term, which keep their odds finite and positive.
const MAX_ENTITY_TERM: f32 = 200.0;
const MAX_PAIR_TERM: f32 = 80.0;

/// A summed loss, and the summed weight of its examples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Loss {
    pub sum: f64,
    pub weight: f64,
}

impl std::ops::AddAssign for Loss {
    fn add_assign(&mut self, other: Self) {
        *self = Self { sum: self.sum + other.sum, weight: self.weight + other.weight };
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Losses {
    pub training: Loss,
    pub validation: Loss,
}

/// The intermediate matrices on a GPU, reused across epochs.
#[derive(Default)]
pub struct SoftmaxWorkspace {
    /// For each candidate, its term.
    terms: Matrix,
    grad_terms: Matrix,
    /// For each cell, `[Σ w, Σ β]`.
    rule_sums: Matrix,
    grad_rule_sums: Matrix,
    /// For each cell, the terms of its rules with constants and of its denial rules.
    pair_terms: Matrix,
    grad_pair_terms: Matrix,
    grad_cell_terms: Matrix,
    /// For each batch, the weighted odds of its background.
    background_sums: Matrix<f64>,
    query_totals: Matrix<f64>,
    batch_totals: Matrix<f64>,
    totals: Matrix<f64>,
}

/// Returns both losses, and writes the gradients of the training loss.
pub struct SoftmaxLoss<'a> {
    pub gradients: ScoreWeights<&'a mut Matrix>,
    pub workspace: &'a mut SoftmaxWorkspace,
    pub data: &'a DeviceTrainingSet<'a>,
    pub weights: ScoreWeights<&'a Matrix>,
}

impl Operation for SoftmaxLoss<'_> {
    const NAME: &'static str = "softmax loss";
    type Output = Losses;

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.require_shape("rules", self.weights.rules, self.data.host.get_rule_shape())?;
        check.require_shape("linear", self.weights.linear, self.data.host.get_linear_shape())
    }

    fn run_on_cpu(self) -> Result<Losses> {
        let (set, ScoreWeights { rules, linear }) = (self.data.host, self.gradients);
        rules.reshape(set.get_rule_shape());
        linear.reshape(set.get_linear_shape());
        let (grad_rules, grad_linear) =
            (set.split_rules(rules.as_mut_slice(), 4), set.split_linear(linear.as_mut_slice()));
        let weights = set.split_weights(&self.weights, |matrix| matrix.as_array());
        let predicates = (weights, grad_rules, grad_linear).into_par_iter().with_max_len(1);
        let parts = predicates.flat_map_iter(|(weights, grad_rules, grad_linear)| {
            let run_pass = |argument| BatchPass::new(set.context, &weights, argument).run_queries();
            let passes: Vec<_> = (0..set.get_arity()).into_par_iter().map(run_pass).collect();
            grad_rules.fill(0.0);
            grad_linear.fill(0.0);
            for pass in &passes {
                grad_rules
                    .iter_mut()
                    .zip(pass.grad_rules.as_flattened())
                    .for_each(|(sum, part)| *sum += part);
                grad_linear.iter_mut().zip(&pass.grad_linear).for_each(|(sum, part)| *sum += part);
            }
            passes.into_iter().map(|pass| pass.losses)
        });
        let mut total = Losses::default();
        for losses in parts.collect::<Vec<_>>() {
            total.training += losses.training;
            total.validation += losses.validation;
        }
        Ok(total)
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result<Losses> {
        let Self { gradients, workspace: work, weights, .. } = self;
        let tables @ CudaTables {
            candidate_features,
            cell_features,
            cell_rules,
            cell_candidates,
            ..
        } = self.data.get_tables()?;
        let multiply =
            |output: &mut Matrix, csr: &DeviceCsr, values: Option<&Matrix>, source: &Matrix| {
                gpu.run_operation(Spmm::new(output, &[SpmmOperand { csr, values, source }]))
            };
        // SAFETY: every matrix below is a table, or has been given its rows from a table.
        let launch = |kernel, thread_count, arguments: &[&dyn KernelArgument]| unsafe {
            gpu.launch_kernel(&KERNELS, kernel, thread_count, arguments)
        };
        let values = Some(&tables.feature_values);
        multiply(&mut work.terms, &candidate_features.matrix, values, weights.linear)?;
        multiply(&mut work.pair_terms, &cell_features.matrix, values, weights.linear)?;
        multiply(&mut work.rule_sums, &cell_rules.matrix, None, weights.rules)?;

        let (batch_count, query_count) =
            (tables.query_ranges.shape().0, tables.query_batches.len());
        let (terms, background) =
            (gpu.view_matrix(&work.terms)?, gpu.view_matrix(&tables.background)?);
        let sums = gpu.view_output(&mut work.background_sums, (batch_count, 1))?;
        let ranges = gpu.view_matrix(&tables.background_ranges)?;
        launch("sum_background", batch_count * WARP_SIZE, &[&sums, &ranges, &terms, &background])?;
        let by_query = gpu.view_output(&mut work.query_totals, (query_count, TOTAL_COUNT))?;
        let scale_indices = gpu.view_matrix(&tables.scale_indices)?;
        let arguments: [&dyn KernelArgument; _] = [
            &by_query,
            &gpu.view_output(&mut work.grad_rule_sums, work.rule_sums.shape())?,
            &gpu.view_output(&mut work.grad_pair_terms, tables.cell_weights.shape())?,
            &gpu.view_output(&mut work.grad_cell_terms, tables.cell_weights.shape())?,
            &gpu.view_matrix(&tables.query_batches)?,
            &gpu.view_matrix(&tables.query_bounds)?,
            &gpu.view_csr(&cell_candidates.matrix)?,
            &gpu.view_csr(&tables.excluded.matrix)?,
            &gpu.view_matrix(&tables.cell_weights)?,
            &gpu.view_matrix(&work.rule_sums)?,
            &gpu.view_matrix(&work.pair_terms)?,
            &gpu.view_matrix(&work.terms)?,
            &background,
            &sums,
            &scale_indices,
            &gpu.view_matrix(weights.linear)?,
        ];
        launch("compute_query_losses", query_count * WARP_SIZE, &arguments)?;
        let by_batch = gpu.view_output(&mut work.batch_totals, (batch_count, TOTAL_COUNT))?;
        let totals = gpu.view_output(&mut work.totals, (1, TOTAL_COUNT))?;
        let (ranges, row_threads) =
            (gpu.view_matrix(&tables.query_ranges)?, TOTAL_COUNT * WARP_SIZE);
        launch("sum_row_ranges", batch_count * row_threads, &[&by_batch, &ranges, &by_query])?;
        let range = gpu.view_matrix(&tables.batch_range)?;
        launch("sum_row_ranges", row_threads, &[&totals, &range, &by_batch])?;

        multiply(gradients.rules, &cell_rules.transposed, None, &work.grad_rule_sums)?;
        multiply(&mut work.grad_terms, &cell_candidates.transposed, None, &work.grad_cell_terms)?;
        let arguments: [&dyn KernelArgument; _] = [
            &gpu.view_matrix(&work.grad_terms)?,
            &gpu.view_matrix(&tables.candidate_batches)?,
            &gpu.view_csr(&tables.excluded.transposed)?,
            &gpu.view_matrix(&work.terms)?,
            &gpu.view_matrix(&tables.background)?,
            &by_query,
            &by_batch,
        ];
        launch("backpropagate_to_background", work.terms.len(), &arguments)?;
        let operands = [
            SpmmOperand { csr: &candidate_features.transposed, values, source: &work.grad_terms },
            SpmmOperand { csr: &cell_features.transposed, values, source: &work.grad_pair_terms },
        ];
        gpu.run_operation(Spmm::new(gradients.linear, &operands))?;
        launch(
            "backpropagate_to_scales",
            batch_count,
            &[&gpu.view_matrix(gradients.linear)?, &scale_indices, &by_batch],
        )?;
        let totals = gpu.download_values(&work.totals)?;
        let read_loss = |column: usize| Loss { sum: totals[column], weight: totals[column + 1] };
        Ok(Losses { training: read_loss(2), validation: read_loss(4) })
    }
}

/// The losses of one batch, and the gradients of its training loss.
#[derive(Default)]
struct BatchResult {
    losses: Losses,
    grad_rules: Vec<[f32; 2]>,
    grad_linear: Vec<f32>,
}

/// The forward and backward pass of one batch on the CPU.
struct BatchPass<'a> {
    context: &'a TrainingContext<'a>,
    weights: &'a PredicateWeights<'a>,
    argument: usize,
    /// For each candidate, the exponential of its term.
    odds: Vec<f64>,
    /// For each background candidate, its odds times its weight.
    background: Vec<f64>,
    grad_terms: Vec<f64>,
    /// For each cell of the current query, its pair term and the exponential of that.
    pair_terms: Vec<(PairTerm, f64)>,
    result: BatchResult,
}

impl<'a> BatchPass<'a> {
    fn new(context: &'a TrainingContext, weights: &'a PredicateWeights, argument: usize) -> Self {
        let batch = &weights.data.batches[argument];
        let terms =
            weights.compute_entity_terms(context, argument, batch.candidates.iter().copied());
        let odds: Vec<_> = terms
            .iter()
            .map(|term| f64::from(term.clamp(-MAX_ENTITY_TERM, MAX_ENTITY_TERM)).exp())
            .collect();
        let background = odds
            .iter()
            .zip(&batch.background)
            .map(|(odds, &weight)| odds * f64::from(weight))
            .collect();
        let (grad_rules, grad_linear) =
            (vec![[0.0; 2]; weights.rules.len()], vec![0.0; weights.linear.len()]);
        let result = BatchResult { losses: Losses::default(), grad_rules, grad_linear };
        Self {
            context,
            weights,
            argument,
            grad_terms: vec![0.0; odds.len()],
            odds,
            background,
            pair_terms: Vec::new(),
            result,
        }
    }

    fn run_queries(mut self) -> BatchResult {
        let (background_sum, mut grad_background) = (self.background.iter().sum(), 0.0);
        for query in &self.weights.data.batches[self.argument].queries {
            grad_background += self.add_query(query, background_sum);
        }
        for (grad_term, odds) in self.grad_terms.iter_mut().zip(self.background) {
            *grad_term += grad_background * odds;
        }
        self.weights.backpropagate_entity_terms(
            self.context,
            self.argument,
            &self.grad_terms,
            &mut self.result.grad_linear,
        );
        self.result
    }

    /// The backward pass of `PredicateWeights::compute_pair_term`.
    #[inline]
    fn backpropagate_pair_term(&mut self, cell: usize, term: PairTerm, grad_logit: f32) {
        let (weights, BatchResult { grad_rules, grad_linear, .. }) =
            (self.weights, &mut self.result);
        let batch = &weights.data.batches[self.argument];
        grad_linear[SCALE_INDEX] += grad_logit * term.log_mass;
        let constants = grad_linear[CONSTANT_INDICES].iter_mut().zip(batch.cells[cell].constants);
        constants.for_each(|(sum, value)| *sum += grad_logit * value);
        for &denial in &batch.denials[cell] {
            grad_linear[weights.data.layout.get_denial_start() + usize::from(denial)] -= grad_logit;
        }
        let grad_mass = grad_logit * weights.linear[SCALE_INDEX] / term.mass;
        for &row in &batch.rules[cell] {
            let sum = &mut grad_rules[usize::from(row)];
            *sum = [sum[0] + grad_mass, sum[1] + grad_logit];
        }
    }

    /// Adds one query to the result, and returns the gradient of the sum of the background.
    fn add_query(&mut self, query: &Query, background_sum: f64) -> f64 {
        let (weights, batch) = (self.weights, &self.weights.data.batches[self.argument]);
        let cells = &batch.cells[query.cells.clone()];
        self.pair_terms.clear();
        self.pair_terms.extend(query.cells.clone().map(|cell| {
            let term = weights.compute_pair_term(batch, cell);
            (term, f64::from(term.logit.clamp(-MAX_PAIR_TERM, MAX_PAIR_TERM).exp()))
        }));
        let excluded_sum: f64 =
            query.excluded.iter().map(|&index| self.background[index as usize]).sum();
        let (mut unmatched_sum, mut matched_sum) = (background_sum - excluded_sum, 0.0);
        for (cell, (_, factor)) in cells.iter().zip(&self.pair_terms).skip(query.answer_count) {
            let odds = f64::from(cell.weight) * self.odds[cell.candidate as usize];
            (unmatched_sum, matched_sum) = (unmatched_sum - odds, matched_sum + odds * factor);
        }
        // Both samples are noisy, so the estimate for the negatives without rules can be negative.
        let (partition, unmatched_slope) =
            (unmatched_sum.max(0.0) + matched_sum, f64::from(unmatched_sum > 0.0));

        // The answers come first, so this sum is complete before the negatives read it.
        let mut grad_partition = 0.0;
        for (index, cell) in cells.iter().enumerate() {
            let (candidate, (term, factor)) = (cell.candidate as usize, self.pair_terms[index]);
            let (grad_logit, grad_term) = if index < query.answer_count {
                let (answer_odds, weight) =
                    (self.odds[candidate] * factor, f64::from(cell.weight * query.weight));
                let loss = Loss { sum: weight * (partition / answer_odds).ln_1p(), weight };
                if query.is_validation {
                    self.result.losses.validation += loss;
                    continue;
                }
                self.result.losses.training += loss;
                grad_partition += weight / (partition + answer_odds);
                let grad_logit = -weight * partition / (partition + answer_odds);
                (grad_logit, grad_logit)
            } else if query.is_validation {
                break;
            } else {
                let grad_odds = grad_partition * f64::from(cell.weight) * self.odds[candidate];
                (grad_odds * factor, grad_odds * (factor - unmatched_slope))
            };
            self.grad_terms[candidate] += grad_term;
            self.backpropagate_pair_term(query.cells.start + index, term, grad_logit as f32);
        }
        for &index in &query.excluded {
            self.grad_terms[index as usize] -=
                grad_partition * unmatched_slope * self.background[index as usize];
        }
        grad_partition * unmatched_slope
    }
}
