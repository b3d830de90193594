//! The errors of training and inference.

use std::fmt::{Debug, Display};

use crate::knowledge::clause::ClauseError;

/// Why a model could not be trained or applied.
#[derive(Debug, thiserror::Error)]
pub enum KennError {
    /// An option, an argument or a property of the data has an invalid value.
    #[error("{parameter} is {value}; expected {expected}")]
    InvalidParameter {
        /// The name of the parameter.
        parameter: &'static str,
        /// Its value.
        value: String,
        /// The valid values.
        expected: String,
    },
    /// A clause is malformed, or names an unknown predicate.
    #[error("the clause `{clause}` {cause}")]
    Clause {
        /// The clause, in KENN's format.
        clause: String,
        /// The defect.
        cause: ClauseError,
    },
    /// [`SplitStrategy::TrainOnRest`](crate::SplitStrategy) was used on a graph without a split.
    #[error("training on the remaining nodes needs a graph with a split")]
    MissingSplit,
    /// The model needs inverse edges, and the graph has none.
    #[error("the model was trained with inverse edges; add them to the graph")]
    MissingInverseEdges,
    /// The graph has no feature in common with the model, which has this many.
    #[error("the graph has none of the {0} features that the model was trained on")]
    MissingFeatures(usize),
    /// [`Enhancer::backward`](crate::Enhancer::backward) was called before `forward`.
    #[error("`backward` needs a preceding call of `forward`")]
    MissingForwardPass,
    /// The training loss is not finite.
    #[error(
        "training diverged in epoch {epoch}: the loss is {loss}; lower learning_rate ({learning_rate})"
    )]
    Diverged {
        /// The epoch, counted from 1.
        epoch: usize,
        /// Its mean loss.
        loss: f64,
        /// The base network's learning rate.
        learning_rate: f32,
    },
    /// The graph is inconsistent.
    #[error(transparent)]
    Graph(#[from] rgr_graph::nodes::NodeGraphError),
    /// The split overlaps, or contains an unlabelled node.
    #[error(transparent)]
    NodeSplit(#[from] rgr_graph::nodes::SplitError),
    /// A device operation failed.
    #[error(transparent)]
    Device(#[from] rgr_tensor::DeviceError),
}

pub(crate) type Result<T = ()> = std::result::Result<T, KennError>;

/// Returns [`KennError::InvalidParameter`] unless `is_valid`.
pub(crate) fn require(
    is_valid: bool,
    parameter: &'static str,
    value: impl Debug,
    expected: impl Display,
) -> Result {
    if is_valid {
        return Ok(());
    }
    let (value, expected) = (format!("{value:?}"), expected.to_string());
    Err(KennError::InvalidParameter { parameter, value, expected })
}

/// Checks that `value` is from `min` to `max`, inclusive.
pub(crate) fn check_range<T>(parameter: &'static str, value: T, min: T, max: T) -> Result
where
    T: PartialOrd + Debug + Display,
{
    require(min <= value && value <= max, parameter, value, format_args!("{min} to {max}"))
}

/// Checks that `count` is not 0.
pub(crate) fn check_positive(parameter: &'static str, count: usize) -> Result {
    require(count > 0, parameter, count, "at least 1")
}

/// Checks that `value` equals `expected`.
pub(crate) fn check_equal<T>(parameter: &'static str, value: T, expected: T) -> Result
where
    T: PartialEq + Debug,
{
    require(value == expected, parameter, value, format_args!("{expected:?}"))
}
