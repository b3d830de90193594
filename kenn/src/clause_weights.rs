//! Clause weights: initialisation, validation and learning. They are few, so they stay on the host.

use ndarray::{Array2, ArrayView2};
use rgr_tensor::Device::Cpu;
use rgr_tensor::{Adam, Parameter};

use crate::error::{Result, check_range};
use crate::knowledge::{ClauseWeight, Knowledge, MAX_CLAUSE_WEIGHT};

const INITIAL_WEIGHT: f32 = 0.5;

/// Weights by layer and clause, with their optimiser state.
pub(crate) struct ClauseWeights {
    parameter: Parameter,
    /// The indices of the clauses that are fixed or disabled.
    frozen_clauses: Vec<usize>,
    /// The number of Adam steps so far.
    pub step_count: usize,
}

/// Creates the weights before training, by layer and clause.
pub(crate) fn create_initial_weights(knowledge: &Knowledge, layer_count: usize) -> Array2<f32> {
    Array2::from_shape_fn((layer_count, knowledge.clauses.len()), |(_, clause)| {
        match knowledge.clauses[clause].weight {
            ClauseWeight::Learned => INITIAL_WEIGHT,
            ClauseWeight::Fixed(weight) => weight,
        }
    })
}

pub(crate) fn validate_weights(weights: ArrayView2<f32>) -> Result {
    weights
        .iter()
        .try_for_each(|&value| check_range("a clause weight", value, 0.0, MAX_CLAUSE_WEIGHT))
}

/// Whether `clause` has weight 0 in every layer.
pub(crate) fn is_disabled(weights: ArrayView2<f32>, clause: usize) -> bool {
    weights.column(clause).sum() == 0.0
}

impl ClauseWeights {
    pub fn new(knowledge: &Knowledge, weights: ArrayView2<f32>) -> Result<Self> {
        let frozen = (0..weights.ncols()).filter(|&clause| {
            knowledge.clauses[clause].weight != ClauseWeight::Learned
                || is_disabled(weights, clause)
        });
        let parameter = Parameter::new(&Cpu, weights, [0.0, MAX_CLAUSE_WEIGHT])?;
        Ok(Self { parameter, frozen_clauses: frozen.collect(), step_count: 0 })
    }

    pub fn as_view(&self) -> ArrayView2<'_, f32> {
        self.parameter.weights.as_array()
    }

    /// Sets the gradients of the frozen clauses to 0.
    pub fn mask_gradients(&self, gradients: &mut Array2<f32>) {
        self.frozen_clauses.iter().for_each(|&clause| gradients.column_mut(clause).fill(0.0));
    }

    /// Takes one Adam step.
    pub fn apply_gradients(&mut self, gradients: ArrayView2<f32>, learning_rate: f32) -> Result {
        self.step_count += 1;
        let adam = Adam { learning_rate, weight_decay: 0.0, step: self.step_count };
        Ok(adam.update_parameter(&Cpu, &mut self.parameter, &Cpu.upload(gradients)?)?)
    }
}
