//! The device operations of the ranking stage. Each has its CPU code and its backward pass in one
//! file, and its kernels in the `.cu` file of the same name.
#![allow(unsafe_code)]

mod cuda_tables;
mod kernels;
mod linear_weights;
mod rule_weights;
mod softmax_loss;

pub(super) use cuda_tables::DeviceTrainingSet;
pub(super) use linear_weights::{LinearWeights, LinearWeightsBackward};
pub(super) use rule_weights::{MLP_SHAPE, RuleWeights, RuleWeightsBackward};
pub(super) use softmax_loss::{Losses, SoftmaxLoss, SoftmaxWorkspace};
