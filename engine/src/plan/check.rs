//! The evaluation of comparisons and assignments.
//!
//! An overflow does not stop a join, because a later atom may discard the match, or a transaction
//! may retract it. The result is a fault, which passes every test and travels with the match in a
//! column of its own. Only a fault in a match of the whole body is an error.

use std::borrow::Cow;
use std::cmp::Ordering;

use rgr_graph::{ArithmeticError, Operation, TermValue};
use rgr_rules::{Comparison, Operator};

use crate::error::RuleErrorKind;
use crate::program::{Condition, Expression, Purpose};
use crate::symbols::Symbols;
use crate::value::{FAULTS, NO_FAULT, Value, apply_operator, decode_integer};

/// The columns of one partial match, followed by those that a step binds.
pub type Registers = [Value; 256];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    Test(Condition),
    /// Binds the next register.
    Assign(Expression, Purpose),
    /// Binds the next register to the least fault among the preceding checks and this register.
    BindFault(Option<u8>),
}

enum Failure {
    /// The match is discarded.
    Undefined,
    Fault(Value),
}

/// The result of an expression. One that is only an operand is not interned.
enum Evaluated {
    Encoded(Value),
    Computed(Box<TermValue<'static>>),
}

/// Runs `checks`, binding registers from `next` on. Returns whether the match is kept.
pub fn run_checks(
    checks: &[Check],
    registers: &mut Registers,
    mut next: u8,
    symbols: &Symbols,
) -> bool {
    // The least fault does not depend on the order of the checks, so a retraction has the same one.
    let merge_faults = |a: Value, b: Value| if a.min(b) == NO_FAULT { a.max(b) } else { a.min(b) };
    let mut fault = NO_FAULT;
    for check in checks {
        let create_evaluator = |purpose| Evaluator { registers, symbols, purpose };
        let (result, purpose) = match check {
            Check::Test(condition) => {
                match create_evaluator(condition.purpose).test_condition(condition) {
                    Ok(true) => continue,
                    Ok(false) => return false,
                    Err(failure) => (Err(failure), condition.purpose),
                }
            }
            Check::Assign(source, purpose) => {
                (create_evaluator(*purpose).encode_result(source), *purpose)
            }
            Check::BindFault(previous) => {
                let previous = previous.map_or(NO_FAULT, |index| registers[usize::from(index)]);
                (Ok(merge_faults(previous, fault)), Purpose::Result)
            }
        };
        let value = match result {
            Ok(value) => value,
            Err(Failure::Fault(value)) if purpose != Purpose::Lookup => {
                fault = merge_faults(fault, value);
                value
            }
            Err(_) => return false,
        };
        if !matches!(check, Check::Test(_)) {
            registers[usize::from(next)] = value;
            next += 1;
        }
    }
    true
}

struct Evaluator<'a> {
    registers: &'a Registers,
    symbols: &'a Symbols,
    purpose: Purpose,
}

#[inline]
fn reject_fault(value: Value) -> Result<Value, Failure> {
    if FAULTS.contains(&value) { Err(Failure::Fault(value)) } else { Ok(value) }
}

impl Evaluator<'_> {
    #[inline]
    fn encode_result(&self, expression: &Expression) -> Result<Value, Failure> {
        match self.evaluate_expression(expression)? {
            Evaluated::Encoded(value) => Ok(value),
            Evaluated::Computed(value) => {
                reject_fault(self.symbols.intern_computed(&value.to_name()))
            }
        }
    }

    #[inline]
    fn evaluate_expression(&self, expression: &Expression) -> Result<Evaluated, Failure> {
        match expression {
            Expression::Operand(operand) => {
                reject_fault(operand.get_value(self.registers)).map(Evaluated::Encoded)
            }
            Expression::Binary(left, operator, right) => {
                self.evaluate_binary(left, *operator, right)
            }
        }
    }

    fn evaluate_binary(
        &self,
        left: &Expression,
        operator: Operator,
        right: &Expression,
    ) -> Result<Evaluated, Failure> {
        let (left, right) = (self.evaluate_expression(left)?, self.evaluate_expression(right)?);
        if let (&Evaluated::Encoded(left), &Evaluated::Encoded(right)) = (&left, &right)
            && let (Some(left), Some(right)) = (decode_integer(left), decode_integer(right))
            && let Some(result) = apply_operator(left, operator, right)
        {
            return Ok(Evaluated::Encoded(result));
        }
        self.compute_result(&left, operator, &right)
    }

    /// Applies `operator` to operands that are not both small integers.
    #[inline(never)]
    fn compute_result(
        &self,
        left: &Evaluated,
        operator: Operator,
        right: &Evaluated,
    ) -> Result<Evaluated, Failure> {
        let operation = match operator {
            Operator::Add => Operation::Add,
            Operator::Subtract => Operation::Subtract,
            Operator::Multiply => Operation::Multiply,
            Operator::Divide => Operation::Divide,
            Operator::Remainder => Operation::Remainder,
        };
        let result = self.map_values(left, right, |a, b| a.apply_operation(operation, b));
        let result = result.and_then(|result| match &result {
            TermValue::Number(number) if self.purpose != Purpose::Lookup => {
                number.check_range().map(|()| result)
            }
            _ => Ok(result),
        });
        let to_failure = |cause: ArithmeticError| {
            if !cause.is_overflow() && self.purpose != Purpose::SumTerm {
                return Failure::Undefined;
            }
            let (left, right) = (self.get_name(left), self.get_name(right));
            let expression = format!("`{left} {} {right}`", operator.as_str());
            let cause = RuleErrorKind::Arithmetic { expression, cause };
            Failure::Fault(self.symbols.computed.intern_fault(cause))
        };
        result.map(|value| Evaluated::Computed(value.into())).map_err(to_failure)
    }

    fn get_name(&self, evaluated: &Evaluated) -> Cow<'_, str> {
        match evaluated {
            Evaluated::Encoded(value) => self.symbols.get_name(*value),
            Evaluated::Computed(value) => value.to_name().into(),
        }
    }

    /// Calls `map` with the values of `left` and `right`.
    fn map_values<T>(
        &self,
        left: &Evaluated,
        right: &Evaluated,
        map: impl FnOnce(&TermValue, &TermValue) -> T,
    ) -> T {
        let get_encoded_name = |evaluated: &Evaluated| match evaluated {
            Evaluated::Encoded(value) => self.symbols.get_name(*value),
            Evaluated::Computed(_) => Cow::default(),
        };
        let names = [left, right].map(get_encoded_name);
        let [left, right] =
            [(left, &names[0]), (right, &names[1])].map(|(side, name)| match side {
                Evaluated::Encoded(_) => Cow::Owned(TermValue::from_name(name)),
                Evaluated::Computed(value) => Cow::Borrowed(&**value),
            });
        map(&left, &right)
    }

    #[inline]
    fn test_condition(&self, condition: &Condition) -> Result<bool, Failure> {
        use Comparison::*;
        let left = self.evaluate_expression(&condition.left)?;
        let right = self.evaluate_expression(&condition.right)?;
        let encoded = match (&left, &right) {
            (&Evaluated::Encoded(left), &Evaluated::Encoded(right)) => Some((left, right)),
            _ => None,
        };
        let compare_values = || match encoded {
            Some((left, right)) => self.symbols.compare_values(left, right),
            None => self.map_values(&left, &right, |left, right| left.compare_to(right)),
        };
        let compare_totally = || match encoded {
            Some((left, right)) => self.symbols.compare_totally(left, right),
            None => TermValue::compare_names_totally(&self.get_name(&left), &self.get_name(&right)),
        };
        let is_equal = || match encoded {
            _ if condition.equates_values() => compare_values().is_some_and(Ordering::is_eq),
            Some((left, right)) => left == right,
            None => self.get_name(&left) == self.get_name(&right),
        };
        Ok(match condition.comparison {
            Equal => is_equal(),
            NotEqual => !is_equal(),
            Less => compare_values().is_some_and(Ordering::is_lt),
            LessOrEqual => compare_values().is_some_and(Ordering::is_le),
            Greater => compare_values().is_some_and(Ordering::is_gt),
            GreaterOrEqual => compare_values().is_some_and(Ordering::is_ge),
            Precedes => compare_totally().is_lt(),
            PrecedesOrEqual => compare_totally().is_le(),
            Follows => compare_totally().is_gt(),
            FollowsOrEqual => compare_totally().is_ge(),
        })
    }
}
