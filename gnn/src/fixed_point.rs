//! The fixed-point format of inference.

/// Weights and activations are multiples of this step, so their sums are exact in any order. Sums
/// of their products are exact in `f64` far beyond the value at which they are clipped.
pub(crate) const FIXED_POINT_STEP: f64 = 1.0 / (1 << 24) as f64;

/// Rounds `weight` up to a multiple of [`FIXED_POINT_STEP`].
pub(crate) fn quantize_up(weight: f64) -> f64 {
    (weight / FIXED_POINT_STEP).ceil() * FIXED_POINT_STEP
}
