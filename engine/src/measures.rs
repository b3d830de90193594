//! The quality measures of a rule on the given facts.

use rgr_rules::mining::RuleCounts;

use crate::program::Operand;

/// The counts from which a rule's confidences are computed. Each counts distinct facts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Measures {
    /// The facts that one application of the rule derives.
    pub body_size: u64,
    /// The derived facts that are also given.
    pub support: u64,
    /// The derived facts whose functional argument has a given fact of the head's relation. As in
    /// AMIE, that is the variable if the other argument is a constant, and otherwise the subject
    /// unless the relation has more distinct objects than subjects. The relation of a class is
    /// `rdf:type`. For a head of another arity, it equals `body_size`.
    pub pca_body_size: u64,
    /// The given facts of the head's predicate.
    pub head_size: u64,
}

impl Measures {
    /// The numerator and denominator of the standard confidence.
    pub fn to_counts(&self) -> RuleCounts {
        RuleCounts { support: self.support, body_size: self.body_size }
    }

    /// `support / body_size`, or 0 without support.
    pub fn get_standard_confidence(&self) -> f64 {
        self.divide_support(self.body_size)
    }

    /// `support / pca_body_size`, or 0 without support.
    pub fn get_pca_confidence(&self) -> f64 {
        self.divide_support(self.pca_body_size)
    }

    /// `support / head_size`, or 0 without support.
    pub fn get_head_coverage(&self) -> f64 {
        self.divide_support(self.head_size)
    }

    fn divide_support(&self, denominator: u64) -> f64 {
        self.support as f64 / denominator.max(1) as f64
    }
}

/// The index of the only variable among the two `terms` of a head, if the other is a constant.
pub fn find_variable_column(terms: &[Operand]) -> Option<usize> {
    match terms {
        [Operand::Variable(_), Operand::Constant(_)] => Some(0),
        [Operand::Constant(_), Operand::Variable(_)] => Some(1),
        _ => None,
    }
}

/// The index of the argument on which the PCA confidence of a head of two variables is based.
pub fn get_functional_column(subject_count: u64, object_count: u64) -> usize {
    usize::from(object_count > subject_count)
}
