//! A layer of the base network: a linear map, an optional aggregation of neighbours, and a bias.

use std::mem::swap;

use ndarray::Array2;
use rand::Rng;
use rgr_tensor::Factor::{Plain, Transposed};
use rgr_tensor::{Activation, Adam, Device, MatMul, Matrix, Parameter, WriteMode};
use serde::{Deserialize, Serialize};

use crate::encoder::EncodedFeatures;
use crate::error::Result;
use crate::operations::{Activate, Attention, AttentionBackward, AttentionInputs};
use crate::operations::{BackwardOperands, Multiply, Project, SumColumns};
use crate::sampler::{Hop, SparseMatrix};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LayerWeights {
    pub linear: Array2<f32>,
    pub bias: Array2<f32>,
    /// In a GAT, the map to [`AttentionInputs::scores`]. A column reads only its head's values.
    pub attention: Option<Array2<f32>>,
}

/// Builds a matrix that is 1 where an attention weight belongs to its column's head, else 0.
fn build_head_mask((width, score_count): (usize, usize)) -> Array2<f32> {
    let head_count = score_count / 2;
    Array2::from_shape_fn((width, score_count), |(row, column)| {
        (row * head_count / width == column % head_count).into()
    })
}

impl LayerWeights {
    /// Creates weights with Glorot's uniform initialisation.
    pub fn new(shape: (usize, usize), head_count: Option<usize>, random: &mut impl Rng) -> Self {
        let mut sample_matrix = |shape: (usize, usize)| {
            let limit = (6.0 / (shape.0 + shape.1) as f32).sqrt();
            Array2::from_shape_simple_fn(shape, || random.random_range(-limit..limit))
        };
        let attention_shape = head_count.map(|count| (shape.1, 2 * count));
        Self {
            linear: sample_matrix(shape),
            bias: Array2::zeros((1, shape.1)),
            attention: attention_shape.map(|shape| sample_matrix(shape) * build_head_mask(shape)),
        }
    }

    /// Pads the weights with zeros. Their gradients are 0 too, so they remain 0.
    pub fn pad_widths(&mut self, input_width: usize, output_width: usize) {
        for (matrix, row_count) in [(&mut self.linear, input_width), (&mut self.bias, 1)] {
            let get_value = |index| matrix.get(index).copied().unwrap_or(0.0);
            *matrix = Array2::from_shape_fn((row_count, output_width), get_value);
        }
    }

    /// Whether all values are finite, and the shapes match each other and `input_width`.
    pub fn is_valid(&self, input_width: usize, has_attention: bool) -> bool {
        let (width, attention) = (self.linear.ncols(), self.attention.as_ref());
        let has_whole_heads = |(row_count, score_count): (usize, usize)| {
            row_count == width
                && score_count.is_multiple_of(2)
                && width.is_multiple_of(score_count / 2)
        };
        let mut values =
            self.linear.iter().chain(&self.bias).chain(attention.into_iter().flatten());
        width > 0
            && (self.linear.nrows(), self.bias.dim()) == (input_width, (1, width))
            && attention.map_or(!has_attention, |map| has_attention && has_whole_heads(map.dim()))
            && values.all(|value| value.is_finite())
    }
}

/// The left factor of a product in a layer.
pub(crate) enum LayerInput<'a> {
    /// A sparse matrix, and the values to use in place of its own.
    Sparse(&'a SparseMatrix, &'a Matrix),
    Dense(&'a Matrix),
}

impl<'a> LayerInput<'a> {
    /// `dropped_values` replaces the values of sparse `features`.
    pub fn from_features(
        features: &'a EncodedFeatures,
        dropped_values: Option<&'a Matrix>,
    ) -> Self {
        match features {
            EncodedFeatures::Sparse(matrix) => {
                Self::Sparse(matrix, dropped_values.unwrap_or(&matrix.values))
            }
            EncodedFeatures::Dense(values) => Self::Dense(values),
        }
    }

    /// Writes the product of this matrix, or of its transpose, and `source` to `output`.
    fn multiply_into(
        &self,
        device: &Device,
        output: &mut Matrix,
        is_transposed: bool,
        source: &Matrix,
    ) -> Result {
        Ok(match *self {
            Self::Sparse(matrix, values) => {
                let csr = if is_transposed { &matrix.transposed } else { &matrix.csr };
                device.run_operation(Project { output, csr, values, source })
            }
            Self::Dense(left) => {
                let (left, right) =
                    (if is_transposed { Transposed(left) } else { Plain(left) }, Plain(source));
                device.run_operation(MatMul { output, mode: WriteMode::Replace, left, right })
            }
        }?)
    }
}

struct AttentionState {
    parameter: Parameter,
    mask: Matrix,
    scores: Matrix,
    normalisers: Matrix,
    score_gradient: Matrix,
}

/// A layer on a device.
pub(crate) struct BaseLayer {
    linear: Parameter,
    bias: Parameter,
    attention: Option<AttentionState>,
    /// The source rows after the linear map.
    pub projected: Matrix,
    pub output: Matrix,
    projected_gradient: Matrix,
    /// The gradient of one parameter at a time.
    parameter_gradient: Matrix,
}

impl BaseLayer {
    pub fn new(device: &Device, weights: &LayerWeights) -> Result<Self> {
        let upload =
            |values: &Array2<f32>| Parameter::new(device, values.view(), [f32::MIN, f32::MAX]);
        let attention = weights.attention.as_ref().map(|map| -> Result<_> {
            let (parameter, mask) =
                (upload(map)?, device.upload(build_head_mask(map.dim()).view())?);
            let (scores, normalisers, score_gradient) = Default::default();
            Ok(AttentionState { parameter, mask, scores, normalisers, score_gradient })
        });
        let (linear, bias, attention) =
            (upload(&weights.linear)?, upload(&weights.bias)?, attention.transpose()?);
        let (projected, output, projected_gradient, parameter_gradient) = Default::default();
        Ok(Self {
            linear,
            bias,
            attention,
            projected,
            output,
            projected_gradient,
            parameter_gradient,
        })
    }

    pub fn download_weights(&self, device: &Device) -> Result<LayerWeights> {
        let attention =
            self.attention.as_ref().map(|state| device.download(&state.parameter.weights));
        Ok(LayerWeights {
            linear: device.download(&self.linear.weights)?,
            bias: device.download(&self.bias.weights)?,
            attention: attention.transpose()?,
        })
    }

    /// Applies the linear map.
    pub fn project_input(&mut self, device: &Device, input: &LayerInput) -> Result {
        input.multiply_into(device, &mut self.projected, false, &self.linear.weights)
    }

    /// In a GAT, computes the attention scores of the projected rows.
    pub fn compute_scores(&mut self, device: &Device) -> Result {
        let Some(AttentionState { parameter, scores, .. }) = &mut self.attention else {
            return Ok(());
        };
        LayerInput::Dense(&self.projected).multiply_into(device, scores, false, &parameter.weights)
    }

    /// Computes the output for the targets of `hop`. Without a hop, no neighbours are aggregated.
    pub fn compute_output(
        &mut self,
        device: &Device,
        hop: Option<&Hop>,
        activation: Option<Activation>,
    ) -> Result {
        let Self { projected, output, .. } = self;
        match (hop.map(|hop| (hop.targets.start, &hop.adjacency[0])), &mut self.attention) {
            (None, _) => swap(projected, output),
            (Some((_, SparseMatrix { csr, values, .. })), None) => {
                device.run_operation(Project { output, csr, values, source: projected })?;
            }
            (Some((first_row, matrix)), Some(AttentionState { scores, normalisers, .. })) => {
                let inputs =
                    AttentionInputs { csr: &matrix.csr, first_row, values: projected, scores };
                device.run_operation(Attention { output, normalisers, inputs })?;
            }
        }
        Ok(device.run_operation(Activate { output, bias: Some(&self.bias.weights), activation })?)
    }

    /// Updates the weights from the `gradient` before the activation. Unless `is_first_layer`,
    /// replaces `gradient` by that of `input`.
    pub fn update_weights(
        &mut self,
        device: &Device,
        input: &LayerInput,
        is_first_layer: bool,
        hop: Option<&Hop>,
        gradient: &mut Matrix,
        adam: Adam,
    ) -> Result {
        let Self { projected, projected_gradient, parameter_gradient, .. } = self;
        device.run_operation(SumColumns { output: parameter_gradient, input: gradient })?;
        let bias_adam = Adam { weight_decay: 0.0, ..adam };
        bias_adam.update_parameter(device, &mut self.bias, parameter_gradient)?;
        match (hop.map(|hop| &hop.adjacency[0]), &mut self.attention) {
            (None, _) => swap(gradient, projected_gradient),
            (Some(SparseMatrix { transposed: csr, values, .. }), None) => {
                let output = &mut *projected_gradient;
                device.run_operation(Project { output, csr, values, source: gradient })?;
            }
            (Some(SparseMatrix { csr, transposed, .. }), Some(state)) => {
                let AttentionState { parameter, mask, scores, normalisers, score_gradient } = state;
                let inputs = AttentionInputs { csr, first_row: 0, values: projected, scores };
                let (value_gradient, output_gradient) = (&mut *projected_gradient, &*gradient);
                let operands =
                    BackwardOperands { inputs, transposed, normalisers, output_gradient };
                device.run_operation(AttentionBackward {
                    value_gradient,
                    score_gradient,
                    operands,
                })?;
                let (mode, left, right) =
                    (WriteMode::Add, Plain(score_gradient), Transposed(&parameter.weights));
                device.run_operation(MatMul { output: projected_gradient, mode, left, right })?;
                let projected = LayerInput::Dense(projected);
                projected.multiply_into(device, parameter_gradient, true, score_gradient)?;
                device.run_operation(Multiply { output: parameter_gradient, factors: mask })?;
                adam.update_parameter(device, parameter, parameter_gradient)?;
            }
        }
        if !is_first_layer {
            let (left, right) = (Plain(projected_gradient), Transposed(&self.linear.weights));
            let product = MatMul { output: gradient, mode: WriteMode::Replace, left, right };
            device.run_operation(product)?;
        }
        input.multiply_into(device, parameter_gradient, true, projected_gradient)?;
        Ok(adam.update_parameter(device, &mut self.linear, parameter_gradient)?)
    }
}
