//! Hierarchical logistic regression: many small groups with a Gaussian prior around shared
//! coefficients.

use rayon::prelude::*;

/// The coefficients are three non-negative scales, then a bias.
const DIMENSION: usize = 4;
const BIAS: usize = DIMENSION - 1;
pub(super) type Vector = [f64; DIMENSION];
type Matrix = [Vector; DIMENSION];

/// Where scores saturate, the loss has no curvature and a Newton step is unbounded. Damping in
/// proportion to the gradient limits a step to about this, and vanishes at the optimum.
const MAX_STEP: Vector = [0.25, 1.0, 1.0, 4.0];
/// The precision of the weak prior of the shared coefficients around their initial values.
const SHARED_PRECISION: Vector = [1.0, 1.0, 1.0, 0.01];

/// An example: its three terms, and its weight, which is negative for a false fact.
#[derive(Clone, Copy)]
pub(super) struct Example {
    pub terms: [f32; BIAS],
    pub signed_weight: f32,
}

fn compute_dot(left: &Vector, right: &Vector) -> f64 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

fn build_vector(get_element: impl Fn(usize) -> f64) -> Vector {
    std::array::from_fn(get_element)
}

fn build_diagonal_row(diagonal: &Vector, row: usize) -> Vector {
    build_vector(|column| if row == column { diagonal[row] } else { 0.0 })
}

/// Solves a positive definite system by Gauss-Jordan elimination.
fn solve_system(mut matrix: Matrix, mut right: Vector) -> Vector {
    for pivot in 0..DIMENSION {
        for row in (0..DIMENSION).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / matrix[pivot][pivot];
            matrix[row] = build_vector(|i| matrix[row][i] - factor * matrix[pivot][i]);
            right[row] -= factor * right[pivot];
        }
    }
    build_vector(|row| right[row] / matrix[row][row])
}

/// The second-order Taylor expansion of a group's loss.
#[derive(Default)]
struct Expansion {
    loss: f64,
    gradient: Vector,
    hessian: Matrix,
}

fn expand_loss(examples: &[Example], coefficients: &Vector) -> Expansion {
    let mut sum = Expansion::default();
    for example in examples {
        let inputs = build_vector(|i| example.terms.get(i).map_or(1.0, |&term| term.into()));
        let weight = f64::from(example.signed_weight);
        let margin = compute_dot(&inputs, coefficients) * weight.signum();
        let tail = (-margin.abs()).exp();
        let error = if margin > 0.0 { tail } else { 1.0 } / (1.0 + tail);
        sum.loss += weight.abs() * (tail.ln_1p() - margin.min(0.0));
        for row in 0..DIMENSION {
            sum.gradient[row] -= weight * error * inputs[row];
            let curvature = weight.abs() * error * (1.0 - error) * inputs[row];
            sum.hessian[row] = build_vector(|i| sum.hessian[row][i] + curvature * inputs[i]);
        }
    }
    sum
}

/// A point in the space of all coefficients, or a step in it.
struct Coefficients {
    shared: Vector,
    groups: Vec<Vector>,
}

impl Coefficients {
    /// Subtracts `step / divisor`, and clamps the scales to 0.
    fn apply_step(&self, step: &Self, divisor: f64) -> Self {
        let subtract = |(point, step): (&Vector, &Vector)| {
            build_vector(|i| {
                (point[i] - step[i] / divisor).max(if i < BIAS { 0.0 } else { f64::MIN })
            })
        };
        let groups = self.groups.iter().zip(&step.groups).map(subtract).collect();
        Self { shared: subtract((&self.shared, &step.shared)), groups }
    }
}

/// The regression problem.
pub(super) struct Regression<'a> {
    pub groups: &'a [Vec<Example>],
    /// The starting point, and the mean of the prior of the shared coefficients.
    pub initial: Vector,
    /// The precision of the prior of each group's coefficients around the shared ones.
    pub precision: Vector,
}

impl Regression<'_> {
    /// The penalised loss at `point`, and the expansion of each group's loss.
    fn evaluate_loss(&self, point: &Coefficients) -> (f64, Vec<Expansion>) {
        let compute_penalty = |value: &Vector, mean: &Vector, precision: &Vector| {
            compute_dot(&build_vector(|i| (value[i] - mean[i]).powi(2)), precision) / 2.0
        };
        let groups = self.groups.par_iter().zip(&point.groups);
        let expansions: Vec<_> =
            groups.map(|(examples, group)| expand_loss(examples, group)).collect();
        let losses = expansions.iter().zip(&point.groups).map(|(expansion, group)| {
            expansion.loss + compute_penalty(group, &point.shared, &self.precision)
        });
        let penalty = compute_penalty(&point.shared, &self.initial, &SHARED_PRECISION);
        (losses.sum::<f64>() + penalty, expansions)
    }

    /// Solves for the shared coefficients first, by the Schur complement of the groups' blocks.
    fn compute_newton_step(&self, point: &Coefficients, expansions: &[Expansion]) -> Coefficients {
        let (Self { initial, precision, .. }, mut systems) = (self, Vec::new());
        let mut hessian = std::array::from_fn(|row| build_diagonal_row(&SHARED_PRECISION, row));
        let mut gradient = build_vector(|i| SHARED_PRECISION[i] * (point.shared[i] - initial[i]));
        for (expansion, group) in expansions.iter().zip(&point.groups) {
            let prior_gradient = build_vector(|i| precision[i] * (group[i] - point.shared[i]));
            let right = build_vector(|i| expansion.gradient[i] + prior_gradient[i]);
            let mut matrix = expansion.hessian;
            for i in 0..DIMENSION {
                let is_clamped = i < BIAS && group[i] == 0.0 && right[i] > 0.0;
                let damping = if is_clamped { 1e12 } else { 0.0 } + right[i].abs() / MAX_STEP[i];
                matrix[i][i] += precision[i] + damping;
            }
            let group_step = solve_system(matrix, right);
            for row in 0..DIMENSION {
                let response = solve_system(matrix, build_diagonal_row(precision, row));
                let complement =
                    build_vector(|i| precision[i] * (f64::from(i == row) - response[i]));
                hessian[row] = build_vector(|i| hessian[row][i] + complement[i]);
                gradient[row] += precision[row] * group_step[row] - prior_gradient[row];
            }
            systems.push((matrix, right));
        }
        let shared = solve_system(hessian, gradient);
        let groups = systems.into_iter().map(|(matrix, right)| {
            solve_system(matrix, build_vector(|i| right[i] + precision[i] * shared[i]))
        });
        Coefficients { shared, groups: groups.collect() }
    }

    /// Returns each group's coefficients, by Newton's method with a backtracking line search.
    pub fn fit_coefficients(&self) -> Vec<Vector> {
        let groups = vec![self.initial; self.groups.len()];
        let mut point = Coefficients { shared: self.initial, groups };
        let (mut loss, mut expansions) = self.evaluate_loss(&point);
        for _ in 0..100 {
            let (step, previous_loss) = (self.compute_newton_step(&point, &expansions), loss);
            let trials = (0..12).map(|halvings| point.apply_step(&step, f64::from(1 << halvings)));
            let mut trials = trials.map(|trial| (self.evaluate_loss(&trial), trial));
            let Some(better) = trials.find(|((trial_loss, _), _)| *trial_loss < loss) else {
                break;
            };
            ((loss, expansions), point) = better;
            if previous_loss - loss < 1e-7 * loss {
                break;
            }
        }
        point.groups
    }
}
