//! The planner's representation of a rule.

use rgr_rules::{Comparison, Operator};

use super::aggregate::Folds;
use crate::value::Value;

/// A bit set of variables.
pub type VariableSet = u128;

pub fn to_mask(variable: u8) -> VariableSet {
    1 << variable
}

/// `Variable` holds a variable number in a clause, and a column index in a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operand {
    Variable(u8),
    Constant(Value),
}

impl Operand {
    pub fn get_variables(self) -> VariableSet {
        match self {
            Self::Variable(variable) => to_mask(variable),
            Self::Constant(_) => 0,
        }
    }

    pub fn as_constant(self) -> Option<Value> {
        match self {
            Self::Variable(_) => None,
            Self::Constant(value) => Some(value),
        }
    }

    #[inline]
    pub fn get_value(self, columns: &[Value]) -> Value {
        match self {
            Self::Variable(column) => columns[usize::from(column)],
            Self::Constant(value) => value,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expression {
    Operand(Operand),
    Binary(Box<Expression>, Operator, Box<Expression>),
}

impl Expression {
    fn visit_operands(&self, visit: &mut impl FnMut(Operand)) {
        match self {
            Self::Operand(operand) => visit(*operand),
            Self::Binary(left, _, right) => {
                [left, right].iter().for_each(|side| side.visit_operands(visit))
            }
        }
    }

    pub fn get_variables(&self) -> VariableSet {
        let mut variables = 0;
        self.visit_operands(&mut |operand| variables |= operand.get_variables());
        variables
    }

    pub fn as_variable(&self) -> Option<u8> {
        match self {
            Self::Operand(Operand::Variable(variable)) => Some(*variable),
            _ => None,
        }
    }

    pub fn map_operands(&self, map: &impl Fn(Operand) -> Operand) -> Self {
        match self {
            Self::Operand(operand) => Self::Operand(map(*operand)),
            Self::Binary(left, operator, right) => {
                let (left, right) = (left.map_operands(map), right.map_operands(map));
                Self::Binary(left.into(), *operator, right.into())
            }
        }
    }
}

/// What the arithmetic of a condition is for, which determines the effect of its failure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// An undefined operation discards the match, and an overflow is a fault.
    #[default]
    Result,
    /// The result is only compared with a positive atom's argument, before or after their join.
    /// Integers are unbounded, so that both orders give the same matches, and there is no fault.
    Lookup,
    /// The result is a term of a `sum`. Every failure is a fault.
    SumTerm,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Condition {
    pub left: Expression,
    pub comparison: Comparison,
    pub right: Expression,
    pub purpose: Purpose,
}

impl Condition {
    pub fn new(left: Expression, comparison: Comparison, right: Expression) -> Self {
        Self { left, comparison, right, purpose: Purpose::default() }
    }

    pub fn can_fault(&self) -> bool {
        self.purpose != Purpose::Lookup && self.has_arithmetic()
    }

    fn has_arithmetic(&self) -> bool {
        [&self.left, &self.right].iter().any(|side| matches!(side, Expression::Binary(..)))
    }

    /// Whether `=` and `!=` go by value, as in `X * 2 = 5`. An equation with a variable as one
    /// side may become a join, so it goes by name.
    #[inline]
    pub fn equates_values(&self) -> bool {
        self.has_arithmetic() && self.left.as_variable().or(self.right.as_variable()).is_none()
    }

    pub fn get_variables(&self) -> VariableSet {
        self.left.get_variables() | self.right.get_variables()
    }

    /// The variable outside `bound` that this condition can assign, and the assigned expression.
    pub fn find_assignment(&self, bound: VariableSet) -> Option<(u8, &Expression)> {
        let sides = [(&self.left, &self.right), (&self.right, &self.left)];
        sides.into_iter().find_map(|(target, source)| {
            let variable = target.as_variable().filter(|&v| bound & to_mask(v) == 0)?;
            let is_bound = source.get_variables() & !bound == 0;
            (self.comparison == Comparison::Equal && is_bound).then_some((variable, source))
        })
    }

    /// Whether the condition can be tested or assigned once the variables in `bound` have values.
    pub fn is_ready(&self, bound: VariableSet) -> bool {
        self.get_variables() & !bound == 0 || self.find_assignment(bound).is_some()
    }

    /// The two variables of `X != Y`.
    pub fn as_inequality(&self) -> Option<[u8; 2]> {
        let pair = [self.left.as_variable()?, self.right.as_variable()?];
        (self.comparison == Comparison::NotEqual).then_some(pair)
    }
}

/// An atom of a body.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BodyAtom {
    pub predicate: Value,
    pub terms: Vec<Operand>,
    pub negated: bool,
    /// Whether it matches given facts only.
    pub given: bool,
}

impl BodyAtom {
    /// The predicate and the arguments, with each variable replaced by its entry in `values`.
    pub fn to_fact(&self, values: &[Value]) -> Vec<Value> {
        let arguments = self.terms.iter().map(|term| term.get_value(values));
        [self.predicate].into_iter().chain(arguments).collect()
    }

    pub fn get_variables(&self) -> VariableSet {
        self.terms.iter().fold(0, |all, term| all | term.get_variables())
    }
}

/// How a head consumes the matches of its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HeadKind {
    /// Each match derives a fact.
    Derive,
    /// Each group of matches derives a fact.
    Aggregate(Folds),
    /// The matches are counted under the head's predicate.
    Count,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Head {
    pub predicate: Value,
    pub terms: Vec<Operand>,
    pub kind: HeadKind,
}

/// A safe rule. Variables are numbered in order of appearance, so renaming them changes nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Clause {
    pub head: Head,
    pub body: Vec<BodyAtom>,
    pub conditions: Vec<Condition>,
    pub variable_count: u8,
    /// The variables that were written as `_`.
    pub wildcards: VariableSet,
}

impl Clause {
    /// The same clause over given facts only.
    pub fn restrict_to_given(mut self) -> Self {
        self.body.iter_mut().for_each(|atom| atom.given = true);
        self
    }

    pub fn iter_positive(&self) -> impl Iterator<Item = &BodyAtom> + Clone {
        self.body.iter().filter(|atom| !atom.negated)
    }

    pub fn get_positive_variables(&self) -> VariableSet {
        self.iter_positive().fold(0, |all, atom| all | atom.get_variables())
    }

    /// Whether its arithmetic or one of its aggregates can fail.
    pub fn can_fault(&self) -> bool {
        self.is_aggregate() || self.conditions.iter().any(Condition::can_fault)
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self.head.kind, HeadKind::Aggregate(_))
    }

    /// Whether inserting a fact that matches `atom` can retract a conclusion.
    pub fn is_nonmonotone_in(&self, atom: &BodyAtom) -> bool {
        !atom.given && (atom.negated || self.is_aggregate())
    }

    pub fn is_nonmonotone(&self) -> bool {
        self.body.iter().any(|atom| self.is_nonmonotone_in(atom))
    }

    /// Calls `visit` with every predicate and constant.
    pub fn visit_symbols(&self, mut visit: impl FnMut(Value)) {
        let body = self.body.iter().map(|atom| (atom.predicate, &atom.terms));
        for (predicate, terms) in body.chain([(self.head.predicate, &self.head.terms)]) {
            visit(predicate);
            terms.iter().filter_map(|term| term.as_constant()).for_each(&mut visit);
        }
        let mut visit = |operand: Operand| operand.as_constant().into_iter().for_each(&mut visit);
        for Condition { left, right, .. } in &self.conditions {
            left.visit_operands(&mut visit);
            right.visit_operands(&mut visit);
        }
    }
}
