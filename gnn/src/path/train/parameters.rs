//! The matrices of the ranking stage. `M` is their storage, their gradient or their settings.

use rgr_tensor::Result;

/// The learned matrices.
#[derive(Clone, Default)]
pub struct Parameters<M> {
    /// The MLP that predicts `ln w` from the statistics of a rule.
    pub mlp: M,
    /// For each predicate, a term of `ln w`.
    pub offsets: M,
    /// For each rule, a term of `ln w`.
    pub residuals: M,
    /// For each rule, β.
    pub boosts: M,
    /// For each group of linear weights, their shared weight.
    pub shared: M,
    /// For each linear weight, its difference from its prior.
    pub linear_residuals: M,
}

impl<M> Parameters<M> {
    pub fn iter(&self) -> impl Iterator<Item = &M> {
        let Self { mlp, offsets, residuals, boosts, shared, linear_residuals } = self;
        [mlp, offsets, residuals, boosts, shared, linear_residuals].into_iter()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut M> {
        let Self { mlp, offsets, residuals, boosts, shared, linear_residuals } = self;
        [mlp, offsets, residuals, boosts, shared, linear_residuals].into_iter()
    }

    pub fn try_map<N>(&self, convert: impl Fn(&M) -> Result<N>) -> Result<Parameters<N>> {
        Ok(Parameters {
            mlp: convert(&self.mlp)?,
            offsets: convert(&self.offsets)?,
            residuals: convert(&self.residuals)?,
            boosts: convert(&self.boosts)?,
            shared: convert(&self.shared)?,
            linear_residuals: convert(&self.linear_residuals)?,
        })
    }
}

/// The matrices that a score is computed from. They are functions of the [`Parameters`].
pub struct ScoreWeights<M> {
    /// For each predicate, a row `[w, β]` for each rule, then a leave-one-out row for each.
    pub rules: M,
    /// A column with the linear weights of one predicate after another.
    pub linear: M,
}
