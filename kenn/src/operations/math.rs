//! Arithmetic that the compiler can vectorise.

use rgr_tensor::Matrix;

/// Computes `e^x` to a relative error of 2e-7. Beyond ±30 it is constant, which avoids subnormals.
#[inline(always)]
pub(super) fn compute_exp(x: f32) -> f32 {
    // Adding 1.5 · 2^23 leaves the nearest integer in the lowest bits.
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = compute_max(x, -30.0);
    let x = if x < 30.0 { x } else { 30.0 };
    let shifted = x * std::f32::consts::LOG2_E + ROUNDING_BIAS;
    let power = shifted - ROUNDING_BIAS;
    let remainder = x - power * LN_2_PARTS[0] - power * LN_2_PARTS[1];
    let series = 1.0 / 24.0 + remainder * (1.0 / 120.0 + remainder * (1.0 / 720.0));
    let series =
        1.0 + remainder * (1.0 + remainder * (0.5 + remainder * (1.0 / 6.0 + remainder * series)));
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// Unlike `f32::max`, this compiles to one instruction.
#[inline(always)]
pub(super) fn compute_max(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub(super) fn compute_sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + compute_exp(-x))
}

#[inline(always)]
pub(super) fn compute_log_sum_exp(values: impl Iterator<Item = f32> + Clone) -> f32 {
    let maximum = values.clone().fold(f32::MIN, compute_max);
    maximum + values.map(|value| compute_exp(value - maximum)).sum::<f32>().ln()
}

/// Returns the `vector`-th `N` values of a row.
#[inline(always)]
pub(super) fn get_lanes<const N: usize>(matrix: &Matrix, row: usize, vector: usize) -> &[f32; N] {
    &matrix.get_row(row).as_chunks().0[vector]
}

#[inline(always)]
pub(super) fn multiply_lanes<const N: usize>(a: &[f32; N], b: &[f32; N]) -> [f32; N] {
    let mut product = *a;
    for lane in 0..N {
        product[lane] *= b[lane];
    }
    product
}

#[inline(always)]
pub(super) fn add_lanes<const N: usize>(sum: &mut [f32; N], term: [f32; N]) {
    let previous = *sum;
    *sum = std::array::from_fn(|lane| previous[lane] + term[lane]);
}
