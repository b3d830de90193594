//! The boost function of a clause enhancer, and its backward passes.
//!
//! A clause adds `s_i · w · softmax(s ⊙ z)_i` to each of its literals. The join and the group-by
//! are one pass over a node's neighbours, with one clause in each of `N` vector lanes and no
//! matrix of joined rows.

use rayon::prelude::*;

use rgr_tensor::{Cuda, LANES, Matrix, OperandCheck, Operation, Result, vectorised};

use super::chunks::{process_chunks, split_rows};
use super::kernels::{KERNELS, launch};
use super::literal_group::{Groundings, LiteralGroup};
use super::literals::{HALF_LANES, LiteralTable, SignedLiteral};
use super::math::{add_lanes, get_lanes, multiply_lanes};

/// Selects the instance of a chunk function for a group's padded clause count.
macro_rules! select_width {
    ($function:ident, $group:ident) => {
        if $group.get_widths().1 == HALF_LANES {
            $function::<HALF_LANES>
        } else {
            $function::<LANES>
        }
    };
}

/// Adds the changes of one literal group to `output`, summed over each row's groundings.
pub struct Boost<'a> {
    pub output: &'a mut Matrix,
    /// Receives each row's sums of the group's softmax weights, and of their derivatives.
    pub sums: &'a mut Matrix,
    pub group: LiteralGroup<'a>,
    /// `None` for unary clauses.
    pub groundings: Option<Groundings<'a>>,
}

impl Operation for Boost<'_> {
    const NAME: &'static str = "clause boost";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        let (row_count, (predicate_count, width)) =
            (self.output.shape().0, self.group.get_widths());
        self.group.validate(check, row_count)?;
        check.require_shape("output", self.output, (row_count, predicate_count))?;
        self.groundings.map_or(Ok(()), |groundings| groundings.validate(check, row_count, width))
    }

    fn run_on_cpu(self) -> Result {
        let Self { output, sums, group, groundings } = self;
        let (table, process) =
            (LiteralTable::new(group.literals), select_width!(boost_chunk, group));
        sums.reshape((output.shape().0, 2 * group.get_widths().1));
        process_chunks(split_rows(output).zip(split_rows(sums)), |(output, sums), first_row| {
            process(output, sums, first_row, &table, &group, groundings.as_ref());
        })
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (row_count, width) = (self.output.shape().0, self.group.get_widths().1);
        let (output, group) = (&gpu.view_matrix(self.output)?, &self.group.to_view(gpu)?);
        let sums = &gpu.view_output(self.sums, (row_count, 2 * width))?;
        let groundings = self.groundings.map(|groundings| groundings.to_view(gpu)).transpose()?;
        let groundings = &groundings.unwrap_or_default();
        // SAFETY: the group and the groundings are validated for `row_count` rows.
        unsafe {
            launch!(gpu, "sum_softmax_weights", row_count * width, sums, group, groundings)?;
            launch!(gpu, "apply_boost", row_count, output, group, sums)
        }
    }
}

vectorised! {
    /// A row of `sums` has, for each vector of clauses, the softmax sums and then the derivative sums.
    fn boost_chunk<const N: usize>(
        output: &mut [f32], sums: &mut [f32], first_row: usize,
        table: &LiteralTable, group: &LiteralGroup<'_>, groundings: Option<&Groundings<'_>>,
    ) {
        let vector_count = group.get_widths().1 / N;
        let sums = sums.as_chunks_mut::<N>().0.as_chunks_mut::<2>().0;
        if let Some(groundings) = groundings {
            sums.fill([[0.0; N]; 2]);
            let rows = first_row..first_row + sums.len() / vector_count;
            groundings.visit_blocks::<N>(group, rows, #[inline(always)] |block| {
                for (&(row, _), vectors) in block.groundings.iter().zip(block.own.chunks_exact(vector_count)) {
                    for (&softmax, [sum, derivative]) in vectors.iter().zip(&mut sums[usize::from(row) * vector_count..]) {
                        add_lanes(sum, softmax);
                        add_lanes(derivative, std::array::from_fn(|lane| softmax[lane] * (1.0 - softmax[lane])));
                    }
                }
            });
        } else {
            sums.fill([[1.0; N], [0.0; N]]);
        }
        let mut amounts = vec![[0.0; N]; sums.len()];
        for (vector, weights) in group.weights.as_slice().as_chunks().0.iter().enumerate() {
            for (index, row) in (vector..sums.len()).step_by(vector_count).zip(first_row..) {
                amounts[index] = multiply_lanes(&multiply_lanes(&sums[index][0], weights), &[group.get_scale(row); N]);
            }
        }
        group.distribute_amounts(output, amounts.as_flattened(), table, group.first_row + first_row);
    }
}

/// The backward pass of a [`Boost`] whose `first_row` was 0, for the boosted group itself.
pub struct BoostBackward<'a> {
    /// The gradient of the group's preactivations is added to this.
    pub input_gradient: &'a mut Matrix,
    /// Receives the gradient of each row's summed softmax weights.
    pub sum_gradient: &'a mut Matrix,
    /// Receives each row's term of the gradient of the clause weights.
    pub weight_gradient: &'a mut Matrix,
    pub group: LiteralGroup<'a>,
    pub sums: &'a Matrix,
    pub output_gradient: &'a Matrix,
}

/// One chunk of rows of the outputs of [`BoostBackward`].
struct GradientChunks<'a> {
    inputs: &'a mut [f32],
    sums: &'a mut [f32],
    weights: &'a mut [f32],
}

impl Operation for BoostBackward<'_> {
    const NAME: &'static str = "clause boost gradient";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        let (row_count, (predicate_count, width)) = (self.sums.shape().0, self.group.get_widths());
        self.group.validate(check, row_count)?;
        check.require_size("first_row", self.group.first_row, 0)?;
        check.require_shape("sums", self.sums, (row_count, 2 * width))?;
        check.require_rows("input_gradient", self.input_gradient, (row_count, predicate_count))?;
        check.require_rows("output_gradient", self.output_gradient, (row_count, predicate_count))
    }

    fn run_on_cpu(self) -> Result {
        let Self { input_gradient, sum_gradient, weight_gradient, group, .. } = self;
        let (table, process) =
            (LiteralTable::new(group.literals), select_width!(backpropagate_chunk, group));
        sum_gradient.reshape((self.sums.shape().0, group.get_widths().1));
        weight_gradient.reshape(sum_gradient.shape());
        let chunks =
            (split_rows(input_gradient), split_rows(sum_gradient), split_rows(weight_gradient));
        process_chunks(chunks.into_par_iter(), |(inputs, sums, weights), first_row| {
            let gradients = GradientChunks { inputs, sums, weights };
            process(gradients, first_row, &table, &group, self.sums, self.output_gradient);
        })
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let shape = (self.sums.shape().0, self.group.get_widths().1);
        let arguments: &[&dyn rgr_tensor::cuda::KernelArgument] = &[
            &gpu.view_matrix(self.input_gradient)?,
            &gpu.view_output(self.sum_gradient, shape)?,
            &gpu.view_output(self.weight_gradient, shape)?,
            &self.group.to_view(gpu)?,
            &gpu.view_matrix(self.sums)?,
            &gpu.view_matrix(self.output_gradient)?,
        ];
        // SAFETY: every operand is validated or reshaped for the rows of `sums`.
        unsafe { gpu.launch_kernel(&KERNELS, "backpropagate_boost", shape.0, arguments) }
    }
}

vectorised! {
    fn backpropagate_chunk<const N: usize>(
        gradients: GradientChunks<'_>, first_row: usize,
        table: &LiteralTable, group: &LiteralGroup<'_>, sums: &Matrix, output_gradient: &Matrix,
    ) {
        let (predicate_count, width) = group.get_widths();
        let (rows, weights) = (first_row..first_row + gradients.sums.len() / width, group.weights.as_slice());
        let output_gradient = &output_gradient.as_slice()[first_row * predicate_count..];
        // Holds the gradient of each clause's amount, and finally that of its log-sum-exp.
        let mut clause_gradient = vec![0.0; rows.len() * width];
        table.add_singles((&mut clause_gradient, width), (output_gradient, predicate_count), |l| (l.clause, l.column));
        group.visit_multiples(table, rows.clone(), |row, SignedLiteral { clause, column, sign }, softmax| {
            clause_gradient[row * width + clause] += sign * softmax * output_gradient[row * predicate_count + column];
        });
        group.visit_multiples(table, rows.clone(), |row, SignedLiteral { clause, column, sign }, softmax| {
            let sum = get_lanes::<N>(sums, first_row + row, clause / N * 2)[clause % N];
            let (amount, index) = (group.get_scale(first_row + row) * weights[clause] * sum, row * predicate_count + column);
            gradients.inputs[index] += amount * softmax * (output_gradient[index] - sign * clause_gradient[row * width + clause]);
        });
        let [clause_vectors, sum_vectors, weight_vectors] =
            [&mut clause_gradient[..], gradients.sums, gradients.weights].map(|values| values.as_chunks_mut::<N>().0);
        for (offset, row) in rows.enumerate() {
            for (vector, weights) in weights.as_chunks().0.iter().enumerate() {
                let index = offset * (width / N) + vector;
                let amount_gradient = multiply_lanes(&clause_vectors[index], &[group.get_scale(row); N]);
                let sum_gradient = multiply_lanes(&amount_gradient, weights);
                weight_vectors[index] = multiply_lanes(&amount_gradient, get_lanes(sums, row, 2 * vector));
                clause_vectors[index] = multiply_lanes(&sum_gradient, get_lanes(sums, row, 2 * vector + 1));
                sum_vectors[index] = sum_gradient;
            }
        }
        group.distribute_amounts(gradients.inputs, &clause_gradient, table, first_row);
    }
}

/// The backward pass of the other groups' [`Boost`] for the preactivations of `group`, which are in
/// the denominators of their softmax weights. It adds to `gradient`.
pub struct CrossGroupBackward<'a> {
    pub gradient: &'a mut Matrix,
    pub group: LiteralGroup<'a>,
    pub groundings: Groundings<'a>,
}

impl Operation for CrossGroupBackward<'_> {
    const NAME: &'static str = "cross-group boost gradient";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        let (row_count, (predicate_count, width)) =
            (self.gradient.shape().0, self.group.get_widths());
        self.group.validate(check, row_count)?;
        check.require_size("first_row", self.group.first_row, 0)?;
        check.require_shape("gradient", self.gradient, (row_count, predicate_count))?;
        self.groundings.validate(check, row_count, width)
    }

    fn run_on_cpu(self) -> Result {
        let Self { gradient, group, groundings } = self;
        let (table, process) =
            (LiteralTable::new(group.literals), select_width!(add_cross_gradients, group));
        process_chunks(split_rows(gradient), |chunk, row| {
            process(chunk, row, &table, &group, &groundings)
        })
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (row_count, width) = (self.gradient.shape().0, self.group.get_widths().1);
        let (gradient, group) = (&gpu.view_matrix(self.gradient)?, &self.group.to_view(gpu)?);
        let groundings = &self.groundings.to_view(gpu)?;
        // SAFETY: the group and the groundings are validated for `row_count` rows.
        gpu.with_scratch((row_count, width), |ref amounts| unsafe {
            launch!(gpu, "sum_cross_gradients", row_count * width, amounts, group, groundings)?;
            launch!(gpu, "distribute_amounts", row_count, gradient, group, amounts)
        })
    }
}

vectorised! {
    fn add_cross_gradients<const N: usize>(
        output: &mut [f32], first_row: usize, table: &LiteralTable, group: &LiteralGroup<'_>, groundings: &Groundings<'_>,
    ) {
        let (predicate_count, width) = group.get_widths();
        let (row_count, vector_count) = (output.len() / predicate_count, width / N);
        let gradients = [groundings.by_column.gradient, groundings.by_slot.and_then(|other| other.gradient)];
        let mut log_sum_gradient = vec![[0.0; N]; row_count * vector_count];
        groundings.visit_blocks::<N>(group, first_row..first_row + row_count, #[inline(always)] |block| {
            for (index, (gradient, others)) in gradients.iter().zip([block.by_column, block.by_slot]).enumerate() {
                let Some(gradient) = gradient else { continue };
                let softmax = block.own.chunks_exact(vector_count).zip(others.chunks_exact(vector_count));
                for (&(row, entry), (own, other)) in block.groundings.iter().zip(softmax) {
                    let other_row = if index == 0 { entry.column } else { entry.slot } as usize;
                    for vector in 0..vector_count {
                        let product = multiply_lanes(&own[vector], &other[vector]);
                        let term = multiply_lanes(&product, get_lanes(gradient, other_row, vector));
                        add_lanes(&mut log_sum_gradient[usize::from(row) * vector_count + vector], multiply_lanes(&term, &[-1.0; N]));
                    }
                }
            }
        });
        group.distribute_amounts(output, log_sum_gradient.as_flattened(), table, first_row);
    }
}
