//! KENN's device operations. Their kernels are in the `.cu` files of the same names.
#![allow(unsafe_code)]

mod attention;
mod boost;
mod chunks;
mod elementwise;
mod kernels;
mod literal_group;
mod literals;
mod log_sum_exp;
mod loss;
mod math;
mod rows;
#[cfg(test)]
mod tests;

pub(crate) use attention::{Attention, AttentionBackward, AttentionInputs, BackwardOperands};
pub(crate) use boost::{Boost, BoostBackward, CrossGroupBackward};
pub(crate) use elementwise::{Activate, ActivateBackward, Multiply};
pub(crate) use kernels::KERNELS;
pub(crate) use literal_group::{Groundings, LiteralGroup, OtherGroup};
pub(crate) use literals::pad_clause_count;
pub(crate) use log_sum_exp::LogSumExp;
pub(crate) use loss::{Loss, LossKind};
pub(crate) use rows::{Project, SumColumns};
