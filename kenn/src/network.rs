//! The forward and backward passes of the base network and the enhancers on one batch.

use ndarray::Array2;
use rgr_tensor::{Activation, Adam, Device, Matrix};

use crate::base_layer::{BaseLayer, LayerInput};
use crate::clause_weights::ClauseWeights;
use crate::context::{GraphContext, NodeBatch};
use crate::encoder::EncodedFeatures;
use crate::enhancer_layer::{EnhancerLayer, create_sum_sink};
use crate::error::Result;
use crate::model::Model;
use crate::operations::{Activate, ActivateBackward, Multiply};

/// A model on a device, with the activations of its last pass.
pub(crate) struct DeviceNetwork {
    pub base: Vec<BaseLayer>,
    enhancers: Vec<EnhancerLayer>,
    pub clause_weights: ClauseWeights,
    /// The values of sparse features after dropout.
    dropped_values: Matrix,
}

/// The dropout probabilities and the seed of one training step. The default disables dropout.
#[derive(Clone, Copy, Default)]
pub(crate) struct DropoutConfig {
    pub input: f32,
    pub hidden: f32,
    pub seed: u32,
}

impl DropoutConfig {
    /// Returns the activation that produces the input of the base layer with this index.
    pub fn get_activation(self, layer: usize) -> Activation {
        let dropout = if layer == 0 { self.input } else { self.hidden };
        Activation { ceiling: f32::INFINITY, dropout, seed: 0 }.derive_seed(self.seed, layer)
    }
}

impl DeviceNetwork {
    pub fn new(device: &Device, model: &Model) -> Result<Self> {
        let base = model.layers.iter().map(|weights| BaseLayer::new(device, weights));
        Ok(Self {
            base: base.collect::<Result<_>>()?,
            enhancers: model.clause_weights.outer_iter().map(|_| Default::default()).collect(),
            clause_weights: ClauseWeights::new(&model.knowledge, model.clause_weights.view())?,
            dropped_values: Matrix::default(),
        })
    }

    /// Copies the current weights into a `model` of the same architecture.
    pub fn download_weights(&self, device: &Device, model: &mut Model) -> Result {
        let layers = self.base.iter().map(|layer| layer.download_weights(device));
        model.layers = layers.collect::<Result<_>>()?;
        model.clause_weights = self.clause_weights.as_view().to_owned();
        Ok(())
    }

    /// Returns the base layer with this index, and its input in the current pass.
    fn get_base_layer<'a>(
        &'a mut self,
        index: usize,
        batch: &'a NodeBatch,
        dropout: DropoutConfig,
    ) -> (&'a mut BaseLayer, LayerInput<'a>) {
        let (earlier, later) = self.base.split_at_mut(index);
        let dropped_values = (dropout.input > 0.0).then_some(&self.dropped_values);
        let features = LayerInput::from_features(&batch.features, dropped_values);
        (&mut later[0], earlier.last().map_or(features, |layer| LayerInput::Dense(&layer.output)))
    }

    /// Returns the enhancer layer with this index, and its input in the current pass.
    pub fn get_enhancer(&mut self, index: usize) -> (&mut EnhancerLayer, &Matrix) {
        let (earlier, later) = self.enhancers.split_at_mut(index);
        let base_output = &self.base[self.base.len() - 1].output;
        (&mut later[0], earlier.last().map_or(base_output, |layer| &layer.output))
    }

    /// Computes the preactivations of the seed nodes of `batch`.
    pub fn run_forward(
        &mut self,
        context: &GraphContext,
        batch: &NodeBatch,
        dropout: DropoutConfig,
    ) -> Result<&Matrix> {
        let (device, depth) = (context.device, self.base.len());
        if let (EncodedFeatures::Sparse(features), true) = (&batch.features, dropout.input > 0.0) {
            let (output, activation) = (&mut self.dropped_values, Some(dropout.get_activation(0)));
            device.fill_matrix(output, features.values.shape(), 1.0)?;
            device.run_operation(Activate { output, bias: None, activation })?;
            device.run_operation(Multiply { output, factors: &features.values })?;
        }
        for index in 0..depth {
            let (layer, input) = self.get_base_layer(index, batch, dropout);
            layer.project_input(device, &input)?;
            layer.compute_scores(device)?;
            let activation = (index + 1 < depth).then(|| dropout.get_activation(index + 1));
            layer.compute_output(device, batch.convolution_hops.get(index), activation)?;
        }
        let (clauses, weights) = (context.get_clauses(&batch.masks), self.clause_weights.as_view());
        let mut values = &self.base[depth - 1].output;
        for (index, (layer, hop)) in self.enhancers.iter_mut().zip(&batch.enhancer_hops).enumerate()
        {
            layer.apply_unary(&clauses, weights.row(index), values, hop.source_count)?;
            layer.apply_binary(&clauses, hop)?;
            values = &layer.output;
        }
        Ok(values)
    }

    /// Backpropagates `gradient` through the enhancers, and updates the clause weights.
    pub fn update_enhancers(
        &mut self,
        context: &GraphContext,
        batch: &NodeBatch,
        gradient: &mut Matrix,
        learning_rate: f32,
    ) -> Result {
        let clauses = context.get_clauses(&batch.masks);
        let mut weight_gradients = Array2::zeros(self.clause_weights.as_view().dim());
        for (index, hop) in batch.enhancer_hops.iter().enumerate().rev() {
            let (layer, input) = self.get_enhancer(index);
            let sink = &mut create_sum_sink(context.device, weight_gradients.row_mut(index));
            layer.backpropagate_binary(&clauses, hop, gradient, sink)?;
            layer.backpropagate_unary(&clauses, input, gradient, sink)?;
        }
        self.clause_weights.mask_gradients(&mut weight_gradients);
        self.clause_weights.apply_gradients(weight_gradients.view(), learning_rate)
    }

    /// Takes one Adam step for the base network, from the `gradient` of its output.
    pub fn update_base(
        &mut self,
        device: &Device,
        batch: &NodeBatch,
        gradient: &mut Matrix,
        dropout: DropoutConfig,
        adam: Adam,
    ) -> Result {
        for index in (0..self.base.len()).rev() {
            let (layer, input) = self.get_base_layer(index, batch, dropout);
            let hop = batch.convolution_hops.get(index);
            layer.update_weights(device, &input, index == 0, hop, gradient, adam)?;
            if index > 0 {
                let (activation, output) =
                    (dropout.get_activation(index), &self.base[index - 1].output);
                device.run_operation(ActivateBackward { gradient, activation, output })?;
            }
        }
        Ok(())
    }
}
