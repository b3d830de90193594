//! Numbers, with XPath's promotion from integer to decimal to float to double.

use std::borrow::Cow;
use std::cmp::Ordering;

use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, RoundingMode, Zero};
use oxsdatatypes::Double;

use super::decimal_text::DecimalText;
use super::error::{ArithmeticError, MAX_DIGITS, MAX_INTEGER};
use crate::literal::{XSD, format_literal};

/// The minimum number of significant digits, and of fractional digits, of an inexact quotient.
const QUOTIENT_DIGITS: i64 = 18;

/// A binary arithmetic operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The sum.
    Add,
    /// The difference.
    Subtract,
    /// The product.
    Multiply,
    /// The quotient. That of two integers is rounded toward zero.
    Divide,
    /// The remainder, which has the sign of the dividend.
    Remainder,
}

/// The numeric types, in the order of promotion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
enum NumberType {
    #[default]
    Integer,
    Decimal,
    Float,
    Double,
}

/// An integer, a decimal or a floating-point number.
#[derive(Clone, Debug)]
pub struct Number<'a> {
    number_type: NumberType,
    /// A valid lexical form of the type. For an exact type it has no exponent.
    text: Cow<'a, str>,
}

impl<'a> Number<'a> {
    /// Parses a number without a datatype. One with an exponent is a double, as in Turtle.
    pub(super) fn parse_untyped(text: &'a str) -> Option<Self> {
        let number_type = match DecimalText::parse_numeral(text) {
            Some(DecimalText { fraction: None, .. }) => NumberType::Integer,
            Some(_) => NumberType::Decimal,
            None => {
                let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
                let is_numeral = unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.');
                (is_numeral || matches!(unsigned, "inf" | "INF")).then_some(())?;
                text.parse::<Double>().ok().map(|_| NumberType::Double)?
            }
        };
        Some(Self { number_type, text: text.into() })
    }

    /// Parses `text` as the XSD type with the local name `datatype`.
    pub(super) fn parse_typed(text: &'a str, datatype: &str) -> Option<Self> {
        let number_type = match datatype {
            "integer" | "long" | "int" | "short" | "byte" | "unsignedLong" | "unsignedInt"
            | "unsignedShort" | "unsignedByte" | "positiveInteger" | "negativeInteger"
            | "nonNegativeInteger" | "nonPositiveInteger" => DecimalText::parse_numeral(text)?
                .fraction
                .is_none()
                .then_some(NumberType::Integer)?,
            "decimal" => DecimalText::parse_numeral(text).map(|_| NumberType::Decimal)?,
            "float" => text.parse::<Double>().ok().map(|_| NumberType::Float)?,
            "double" => text.parse::<Double>().ok().map(|_| NumberType::Double)?,
            _ => return None,
        };
        Some(Self { number_type, text: text.into() })
    }

    fn is_exact(&self) -> bool {
        self.number_type <= NumberType::Decimal
    }

    /// Returns the value after promotion to `target`, which must be a floating-point type.
    fn promote_to(&self, target: NumberType) -> f64 {
        match [self.number_type, target].contains(&NumberType::Float) {
            true => self.text.parse::<f32>().map_or(f64::NAN, f64::from),
            false => self.text.parse().unwrap_or(f64::NAN),
        }
    }

    fn to_decimal(&self) -> Result<BigDecimal, ArithmeticError> {
        // The margin is for the sign and the point.
        let is_short = self.text.len() as u64 <= MAX_DIGITS + 2;
        is_short.then(|| self.text.parse().ok()).flatten().ok_or(ArithmeticError::DecimalOverflow)
    }

    /// Returns `decimal` with no trailing zeros beyond `min_scale` fractional digits.
    fn from_decimal(
        decimal: &BigDecimal,
        number_type: NumberType,
        min_scale: i64,
    ) -> Result<Number<'static>, ArithmeticError> {
        let min_scale = if number_type == NumberType::Integer { 0 } else { min_scale.max(1) };
        let scale = match decimal.fractional_digit_count() <= min_scale {
            true => min_scale,
            false => decimal.normalized().fractional_digit_count().max(min_scale),
        };
        let text = decimal.with_scale(scale).to_plain_string();
        if text.bytes().filter(u8::is_ascii_digit).count() as u64 > MAX_DIGITS {
            return Err(ArithmeticError::DecimalOverflow);
        }
        Ok(Number { number_type, text: text.into() })
    }

    /// Rounds `value` to the floating-point `number_type`. It is an overflow if the result is
    /// infinite and `has_finite_operands`.
    fn from_float(
        value: f64,
        number_type: NumberType,
        has_finite_operands: bool,
    ) -> Result<Number<'static>, ArithmeticError> {
        // Adding zero removes the sign of a negative zero.
        let (text, is_finite) = match number_type {
            NumberType::Float => (format!("{:?}", value as f32 + 0.0), (value as f32).is_finite()),
            _ => (format!("{:?}", value + 0.0), value.is_finite()),
        };
        match is_finite || !has_finite_operands {
            true => Ok(Number { number_type, text: text.replace("inf", "INF").into() }),
            false => Err(ArithmeticError::RangeOverflow),
        }
    }

    /// Compares by value after promotion. Returns `None` if an operand is NaN.
    pub(super) fn compare_to(&self, other: &Self) -> Option<Ordering> {
        if self.is_exact() && other.is_exact() {
            let [left, right] = [self, other].map(|it| DecimalText::parse_numeral(&it.text));
            return Some(left?.compare_to(right?));
        }
        let target = self.number_type.max(other.number_type);
        self.promote_to(target).partial_cmp(&other.promote_to(target))
    }

    /// A transitive order, which promotion to float is not. NaN is first.
    pub(super) fn compare_totally(&self, other: &Self) -> Ordering {
        if self.is_exact() && other.is_exact() {
            return self.compare_to(other).unwrap_or(Ordering::Equal);
        }
        let get_key = |number: &Self| {
            let double = number.promote_to(NumberType::Double);
            ((!double.is_nan()).then_some(double), number.is_exact())
        };
        get_key(self).partial_cmp(&get_key(other)).unwrap_or(Ordering::Equal)
    }

    pub(super) fn apply_operation(
        &self,
        operation: Operation,
        other: &Self,
    ) -> Result<Number<'static>, ArithmeticError> {
        let number_type = self.number_type.max(other.number_type);
        let is_division = matches!(operation, Operation::Divide | Operation::Remainder);
        if number_type >= NumberType::Float {
            let (left, right) = (self.promote_to(number_type), other.promote_to(number_type));
            let result = match operation {
                _ if is_division && right == 0.0 => return Err(ArithmeticError::DivisionByZero),
                Operation::Add => left + right,
                Operation::Subtract => left - right,
                Operation::Multiply => left * right,
                Operation::Divide => left / right,
                Operation::Remainder => left % right,
            };
            return Self::from_float(result, number_type, self.is_finite() && other.is_finite());
        }
        let (left, right) = (self.to_decimal()?, other.to_decimal()?);
        let scale = left.fractional_digit_count().max(right.fractional_digit_count());
        let result = match operation {
            _ if is_division && right.is_zero() => return Err(ArithmeticError::DivisionByZero),
            Operation::Add => left + right,
            Operation::Subtract => left - right,
            Operation::Multiply => left * right,
            Operation::Remainder => left % right,
            Operation::Divide if number_type == NumberType::Integer => {
                divide_to_scale(&left, &right, 0)
            }
            Operation::Divide => divide_decimals(&left, &right, scale),
        };
        Self::from_decimal(&result, number_type, scale)
    }

    fn is_finite(&self) -> bool {
        self.is_exact() || self.promote_to(NumberType::Double).is_finite()
    }

    /// Returns an error if this is an integer whose magnitude exceeds [`MAX_INTEGER`].
    pub fn check_range(&self) -> Result<(), ArithmeticError> {
        let fits = || self.text.parse::<i64>().is_ok_and(|it| it.unsigned_abs() <= MAX_INTEGER);
        let is_in_range = self.number_type != NumberType::Integer || fits();
        is_in_range.then_some(()).ok_or(ArithmeticError::IntegerOverflow)
    }

    /// Returns the name of the RDF literal that has this number's spelling and type.
    pub(super) fn to_literal(&self) -> String {
        let datatype = match self.number_type {
            NumberType::Integer => "integer",
            NumberType::Decimal => "decimal",
            NumberType::Float => "float",
            NumberType::Double => "double",
        };
        format_literal(&self.text.replace("inf", "INF"), &[XSD, datatype].concat())
    }

    /// Returns the name of a result: its numeral, or an `xsd:double` if that needs an exponent.
    pub fn to_name(&self) -> String {
        match DecimalText::parse_numeral(&self.text) {
            Some(_) => self.text.to_string(),
            None => format_literal(&self.text, &[XSD, "double"].concat()),
        }
    }
}

impl From<i64> for Number<'_> {
    fn from(integer: i64) -> Self {
        Self { number_type: NumberType::Integer, text: integer.to_string().into() }
    }
}

/// Returns the quotient with `scale` fractional digits, rounded toward zero.
fn divide_to_scale(left: &BigDecimal, right: &BigDecimal, scale: i64) -> BigDecimal {
    let common_scale = left.fractional_digit_count().max(right.fractional_digit_count());
    let get_digits =
        |number: &BigDecimal, scale| number.with_scale(scale).into_bigint_and_scale().0;
    let digits: BigInt = get_digits(left, common_scale + scale) / get_digits(right, common_scale);
    BigDecimal::new(digits, scale)
}

/// Returns the exact quotient if it terminates, and otherwise rounds it to at least `min_scale`
/// fractional digits and [`QUOTIENT_DIGITS`].
fn divide_decimals(left: &BigDecimal, right: &BigDecimal, min_scale: i64) -> BigDecimal {
    let count_whole_digits = |it: &BigDecimal| it.digits() as i64 - it.fractional_digit_count();
    let zero_count = (count_whole_digits(right) - count_whole_digits(left)).max(0);
    let scale = min_scale.max(QUOTIENT_DIGITS + zero_count);
    // A divisor of n digits has fewer than 4n factors of 2 or 5.
    let quotient = divide_to_scale(left, right, scale + 4 * right.digits() as i64);
    match &quotient * right == *left {
        true => quotient,
        false => quotient.with_scale_round(scale, RoundingMode::HalfUp),
    }
}

/// A sum whose result does not depend on the order of its terms. Floating-point terms are added
/// exactly, and the total is rounded once.
#[derive(Debug, Default)]
pub struct Sum {
    number_type: NumberType,
    finite_total: BigDecimal,
    scale: i64,
    /// The sum of the infinite and NaN terms, or 0.
    non_finite_total: f64,
}

impl Sum {
    /// Adds `term`, `count` times.
    pub fn add_term(&mut self, term: &Number, count: i64) -> Result<(), ArithmeticError> {
        self.number_type = self.number_type.max(term.number_type);
        if !term.is_finite() {
            self.non_finite_total += term.promote_to(NumberType::Double);
            return Ok(());
        }
        let decimal = match term.is_exact() {
            true => term.to_decimal()?,
            // Rounding to the term's own type bounds the exponent.
            false => Number::from_float(term.promote_to(term.number_type), term.number_type, true)?
                .to_decimal()?,
        };
        self.scale = self.scale.max(decimal.fractional_digit_count());
        self.finite_total += decimal * BigDecimal::from(count);
        Ok(())
    }

    /// Adds an integer that is itself a sum of terms.
    pub fn add_integer(&mut self, integer: i128) {
        self.finite_total += BigDecimal::from(integer);
    }

    /// Returns the total, whose type is the widest among the terms. Its range is not checked.
    pub fn compute_total(&self) -> Result<Number<'static>, ArithmeticError> {
        if self.number_type <= NumberType::Decimal {
            return Number::from_decimal(&self.finite_total, self.number_type, self.scale);
        } else if self.non_finite_total != 0.0 {
            return Number::from_float(self.non_finite_total, self.number_type, false);
        }
        let total = self.finite_total.to_scientific_notation().parse().unwrap_or(f64::NAN);
        Number::from_float(total, self.number_type, true)
    }
}
