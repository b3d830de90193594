//! Stage 1: each fact must score higher than all its corruptions of the subject and of the object.

use ndarray::Array2;
use rand::Rng;
use rgr_tensor::{Adam, AdamStep, Device, Matrix, Parameter, Result, create_rng};

use super::layout::{Terms, create_group_table, create_shared_weights};
use super::operations::{
    DeviceTrainingSet, LinearWeights, LinearWeightsBackward, Losses, MLP_SHAPE, RuleWeights,
    RuleWeightsBackward, SoftmaxLoss, SoftmaxWorkspace,
};
use super::parameters::{Parameters, ScoreWeights};
use super::statistics::INPUT_COUNT;
use super::training_set::TrainingSet;

pub(super) type HostParameters = Parameters<Array2<f32>>;

/// Full-batch gradients have no noise to average, so both moments have a short memory.
const ADAM_BETAS: [f32; 2] = [0.7, 0.8];
/// The learning rates fall linearly by this share over a run.
const LEARNING_RATE_DECAY: f32 = 0.8;

/// The loss is a sum over facts, so a weight decay is a prior that more data outweighs.
fn get_optimisers(step: usize, rate_factor: f32, is_guided: bool) -> Parameters<Adam> {
    let new_adam =
        |rate: f32, weight_decay| Adam { learning_rate: rate * rate_factor, weight_decay, step };
    // Without guidance, the residuals must represent all of `ln w`.
    let factor = if is_guided { 1.0 } else { 3.0 };
    Parameters {
        mlp: new_adam(0.06, 0.0),
        offsets: new_adam(0.09, 2.0),
        residuals: new_adam(0.09 * factor, 5.0 / (factor * factor)),
        boosts: new_adam(0.03, 7.5),
        shared: new_adam(0.15, 0.0),
        linear_residuals: new_adam(0.12, 4.0),
    }
}

pub(super) fn create_initial_parameters(set: &TrainingSet) -> HostParameters {
    let mut rng = create_rng(set.context.task.seed, 0);
    let mlp = Array2::from_shape_fn(MLP_SHAPE, |(row, _)| {
        let bound = if row == INPUT_COUNT { 0.02 } else { 0.4 };
        rng.random_range(-bound..bound)
    });
    Parameters {
        mlp,
        offsets: Array2::zeros((set.predicates.len(), 1)),
        residuals: Array2::zeros((set.count_rules(), 1)),
        boosts: Array2::zeros((set.count_rules(), 1)),
        shared: create_shared_weights(),
        linear_residuals: Array2::zeros(set.get_linear_shape()),
    }
}

#[derive(Default)]
struct WithGradient {
    value: Matrix,
    gradient: Matrix,
}

/// One run that learns the weights of all relations, or of all classes.
pub(super) struct Ranker<'a> {
    device: &'a Device,
    data: &'a DeviceTrainingSet<'a>,
    max_length: u8,
    groups: Matrix,
    parameters: Parameters<Parameter>,
    pub gradients: Parameters<Matrix>,
    rules: WithGradient,
    linear: WithGradient,
    workspace: SoftmaxWorkspace,
}

impl<'a> Ranker<'a> {
    pub fn new(
        device: &'a Device,
        data: &'a DeviceTrainingSet<'a>,
        initial: &HostParameters,
        terms: Terms,
    ) -> Result<Self> {
        let mut parameters = initial
            .try_map(|values| Parameter::new(device, values.view(), [f32::MIN, f32::MAX]))?;
        parameters.boosts = Parameter::new(device, initial.boosts.view(), [0.0, f32::MAX])?;
        let groups = device.upload(create_group_table(terms).view())?;
        let (gradients, rules, linear, workspace) = Default::default();
        Ok(Self {
            device,
            data,
            max_length: terms.max_length,
            groups,
            parameters,
            gradients,
            rules,
            linear,
            workspace,
        })
    }

    pub fn download_parameters(&self) -> Result<HostParameters> {
        self.parameters.try_map(|parameter| self.device.download(&parameter.weights))
    }

    fn compute_score_weights(&mut self) -> Result {
        let Self { device, data, max_length, groups, parameters, rules, linear, .. } = self;
        device.run_operation(RuleWeights {
            output: &mut rules.value,
            data,
            parameters,
            max_length: *max_length,
        })?;
        let (shared, residuals) =
            (&parameters.shared.weights, &parameters.linear_residuals.weights);
        device.run_operation(LinearWeights {
            output: &mut linear.value,
            data,
            groups,
            shared,
            residuals,
        })
    }

    pub fn download_score_weights(&mut self) -> Result<ScoreWeights<Array2<f32>>> {
        self.compute_score_weights()?;
        Ok(ScoreWeights {
            rules: self.device.download(&self.rules.value)?,
            linear: self.device.download(&self.linear.value)?,
        })
    }

    /// Returns the summed losses, and stores the gradients of the training loss.
    pub fn compute_gradients(&mut self) -> Result<Losses> {
        self.compute_score_weights()?;
        let Self { device, data, groups, parameters, gradients, workspace, .. } = self;
        let WithGradient { value: rules, gradient: grad_rules } = &mut self.rules;
        let WithGradient { value: linear, gradient: grad_linear } = &mut self.linear;
        let losses = device.run_operation(SoftmaxLoss {
            gradients: ScoreWeights { rules: grad_rules, linear: grad_linear },
            weights: ScoreWeights { rules, linear },
            workspace,
            data,
        })?;
        let (mlp, weights, grad_weights) = (&parameters.mlp.weights, rules, grad_rules);
        device.run_operation(RuleWeightsBackward {
            gradients,
            data,
            mlp,
            weights,
            grad_weights,
        })?;
        device.run_operation(LinearWeightsBackward {
            grad_shared: &mut gradients.shared,
            grad_residuals: &mut gradients.linear_residuals,
            weights: linear,
            grad_weights: grad_linear,
            groups,
            data,
        })?;
        Ok(losses)
    }

    /// Takes full-batch step number `step` of `step_count`. Returns the losses before it.
    pub fn run_step(&mut self, step: usize, step_count: usize) -> Result<Losses> {
        let losses = self.compute_gradients()?;
        let rate_factor = 1.0 - LEARNING_RATE_DECAY * step as f32 / step_count as f32;
        let optimisers = get_optimisers(step, rate_factor, self.data.host.is_guided);
        let updates = optimisers.iter().zip(self.parameters.iter_mut()).zip(self.gradients.iter());
        let updates = updates.map(|((adam, parameter), gradient)| {
            adam.plan_update_with_betas(ADAM_BETAS, parameter, gradient)
        });
        self.device.run_operation(AdamStep(updates.collect()))?;
        Ok(losses)
    }
}
