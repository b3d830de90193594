//! Clauses over one or two nodes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The upper bound of a clause weight. The lower bound is 0.
pub(crate) const MAX_CLAUSE_WEIGHT: f32 = 500.0;

/// The maximum number of clauses in a model.
pub(crate) const MAX_CLAUSES: usize = 1 << 16;

/// Why a clause is invalid. The message is the predicate of a sentence about the clause.
#[derive(Debug, thiserror::Error)]
pub enum ClauseError {
    /// It is empty.
    #[error("has no literal")]
    Empty,
    /// An atom of this predicate occurs twice.
    #[error("has the same atom of `{0}` twice")]
    DuplicateAtom(String),
    /// This fixed weight is out of range.
    #[error("has the weight {0}; expected a weight from 0 to {MAX_CLAUSE_WEIGHT}")]
    InvalidWeight(f32),
    /// The data has no class or node type of this name.
    #[error("names `{0}`, which is not a class or node type of the data")]
    UnknownUnaryPredicate(String),
    /// The data has no relation of this name.
    #[error("names `{0}`, which is not a relation of the data")]
    UnknownRelation(String),
    /// The rule contains a comparison.
    #[error("cannot have a comparison")]
    Comparison,
    /// In the rule, an atom of this predicate has a term other than `x` and `y`.
    #[error("can have only one variable, or two that a relation links, and no constants")]
    InvalidTerms(String),
}

/// Clauses, and the predicates that they may use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Knowledge {
    /// The classes and node types. For an [`Enhancer`](crate::Enhancer), the order of its columns.
    pub unary: Vec<String>,
    /// The relations. For an [`Enhancer`](crate::Enhancer), the order of its columns.
    pub binary: Vec<String>,
    /// The clauses.
    pub clauses: Vec<Clause>,
}

/// A disjunction that should hold for every node `x`, or for every linked pair `x`, `y`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Clause {
    /// The scale of its changes to the preactivations.
    pub weight: ClauseWeight,
    /// At least one of these should be true.
    pub literals: Vec<ClauseLiteral>,
}

/// The weight of a clause.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ClauseWeight {
    /// Starts at 0.5 and is learned, for each layer.
    Learned,
    /// A constant, equal in every layer.
    Fixed(f32),
}

/// An atom or its negation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClauseLiteral {
    /// Whether the atom should be false.
    pub negated: bool,
    /// A class, a node type or a relation.
    pub predicate: String,
    /// The variables of the atom.
    pub arguments: Arguments,
}

/// The variables of an atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Arguments {
    /// `(x)`
    X,
    /// `(y)`
    Y,
    /// `(x.y)`
    XY,
    /// `(y.x)`
    YX,
}

impl Arguments {
    /// Whether the atom has two variables.
    pub fn is_binary(self) -> bool {
        matches!(self, Self::XY | Self::YX)
    }

    /// Exchanges `x` and `y`.
    pub(crate) fn swap_variables(self) -> Self {
        match self {
            Self::X => Self::Y,
            Self::Y => Self::X,
            Self::XY => Self::YX,
            Self::YX => Self::XY,
        }
    }
}

impl ClauseLiteral {
    /// Creates a positive literal.
    pub fn new(predicate: impl Into<String>, arguments: Arguments) -> Self {
        Self { negated: false, predicate: predicate.into(), arguments }
    }
}

impl std::ops::Not for ClauseLiteral {
    type Output = Self;

    fn not(self) -> Self {
        Self { negated: !self.negated, ..self }
    }
}

impl Clause {
    /// Whether the clause is grounded on pairs of nodes.
    pub fn is_binary(&self) -> bool {
        self.literals.iter().any(|literal| literal.arguments != Arguments::X)
    }

    /// Checks the conditions that do not depend on the data.
    pub(crate) fn validate(&self) -> Result<(), ClauseError> {
        let mut atoms = Vec::from_iter(self.literals.iter().map(|l| (&l.predicate, l.arguments)));
        atoms.sort_unstable();
        match (self.weight, atoms.windows(2).find(|pair| pair[0] == pair[1])) {
            _ if atoms.is_empty() => Err(ClauseError::Empty),
            (_, Some(&[(predicate, _), _])) => Err(ClauseError::DuplicateAtom(predicate.clone())),
            (ClauseWeight::Fixed(weight), _) if !(0.0..=MAX_CLAUSE_WEIGHT).contains(&weight) => {
                Err(ClauseError::InvalidWeight(weight))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for ClauseLiteral {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let arguments = ["x", "y", "x.y", "y.x"][self.arguments as usize];
        write!(f, "{}{}({arguments})", if self.negated { "n" } else { "" }, self.predicate)
    }
}

impl fmt::Display for Clause {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let literals: Vec<_> = self.literals.iter().map(ClauseLiteral::to_string).collect();
        match self.weight {
            ClauseWeight::Learned => write!(f, "_:{}", literals.join(",")),
            ClauseWeight::Fixed(weight) => write!(f, "{weight}:{}", literals.join(",")),
        }
    }
}
