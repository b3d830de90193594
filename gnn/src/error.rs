//! The errors of the monotone models.

use std::ops::RangeInclusive;

use rgr_graph::{Fact, Predicate};

use crate::predicate_counts::PredicateCounts;

/// Why a model could not be built, trained or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message describes the fields of its variant")]
pub enum Error {
    /// A hyperparameter is out of range.
    #[error("{name} must be {expected}, but is {value}")]
    OptionOutOfRange { name: &'static str, value: f64, expected: &'static str },
    /// The job exceeds a documented size limit.
    #[error("there would be more than {limit} {resource} (at least {count}); {advice}")]
    LimitExceeded { resource: &'static str, count: usize, limit: usize, advice: &'static str },
    /// An array has the wrong shape.
    #[error("{parameter} has shape {actual:?}; expected {expected:?}")]
    ShapeMismatch { parameter: String, actual: Vec<usize>, expected: Vec<usize> },
    /// A weight is outside the range in which the model is monotone and its sums are exact.
    #[error("{parameter} has the value {value}; expected {expected:?}")]
    WeightOutOfRange { parameter: String, value: f32, expected: RangeInclusive<f32> },
    /// A predicate of the path model has too many rules.
    #[error("{predicate:?} has {rule_count} rules; MAX_RULES_PER_HEAD is {limit}")]
    TooManyRules { predicate: Predicate, rule_count: usize, limit: usize },
    /// A rule body of the path model is invalid.
    #[error("rule {rule_index} of {predicate:?} has an empty, unsorted or out-of-range body")]
    InvalidRuleBody { predicate: Predicate, rule_index: usize },
    /// A part of the path model refers to an id that does not exist, or is not sorted.
    #[error("{parameter} has an unsorted or out-of-range entry at index {index}")]
    InvalidEntry { parameter: String, index: usize },
    /// A fact of a training task has an id that is out of range.
    #[error("{fact:?} is out of range for {entity_count} entities and {predicate_counts:?}")]
    FactOutOfRange { fact: Fact, entity_count: usize, predicate_counts: PredicateCounts },
    /// A bound refers to a weight that does not exist.
    #[error("bounds[{bound_index}] refers to no weight: layer {layer}, position {position:?}")]
    BoundOutOfRange { bound_index: usize, layer: usize, position: (usize, usize) },
    /// The initial model has more predicates than the training graph.
    #[error("initial_model has {initial:?}, but the training graph has only {graph:?}")]
    InitialModelTooLarge { initial: PredicateCounts, graph: PredicateCounts },
    /// A device operation failed.
    #[error(transparent)]
    Device(#[from] rgr_tensor::DeviceError),
}

impl Error {
    /// Returns [`Error::LimitExceeded`] if `count` exceeds `limit`.
    pub fn check_limit(
        count: usize,
        limit: usize,
        resource: &'static str,
        advice: &'static str,
    ) -> Result<(), Self> {
        (count <= limit).then_some(()).ok_or(Self::LimitExceeded { resource, count, limit, advice })
    }
}

pub(crate) fn check_shape(
    parameter: std::fmt::Arguments,
    actual: &[usize],
    expected: &[usize],
) -> Result<(), Error> {
    (actual == expected).then_some(()).ok_or_else(|| Error::ShapeMismatch {
        parameter: parameter.to_string(),
        actual: actual.into(),
        expected: expected.into(),
    })
}

pub(crate) fn check_weights<'a>(
    parameter: std::fmt::Arguments,
    weights: impl IntoIterator<Item = &'a f32>,
    expected: RangeInclusive<f32>,
) -> Result<(), Error> {
    let Some(&value) = weights.into_iter().find(|weight| !expected.contains(weight)) else {
        return Ok(());
    };
    Err(Error::WeightOutOfRange { parameter: parameter.to_string(), value, expected })
}

/// Checks that `keys` are valid, sorted and distinct.
pub(crate) fn check_keys<K: Copy + Ord>(
    parameter: std::fmt::Arguments,
    mut keys: impl Iterator<Item = K>,
    is_valid: impl Fn(K) -> bool,
) -> Result<(), Error> {
    let mut previous = None;
    let invalid = keys.position(|key| !is_valid(key) || previous.replace(key) >= Some(key));
    invalid.map_or(Ok(()), |index| {
        Err(Error::InvalidEntry { parameter: parameter.to_string(), index })
    })
}

/// Checks that every id in `facts` is in range.
pub(crate) fn check_facts(
    mut facts: impl Iterator<Item = Fact>,
    entity_count: usize,
    predicate_counts: PredicateCounts,
) -> Result<(), Error> {
    let invalid = facts.find(|&fact| {
        !predicate_counts.has_predicate(fact)
            || fact.get_entities().iter().any(|entity| entity.as_index() >= entity_count)
    });
    invalid
        .map_or(Ok(()), |fact| Err(Error::FactOutOfRange { fact, entity_count, predicate_counts }))
}
