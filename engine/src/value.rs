//! Names, predicates and numbers as machine words.

use std::ops::Range;

use rgr_graph::MAX_INTEGER;
use rgr_rules::Operator;

/// The id of a name, of a predicate or of a fault, or a number itself.
///
/// Computed integers and short decimals need no id, so workers and processes agree on them without
/// communication.
pub type Value = u64;

/// The maximum number of arguments of a predicate.
pub const MAX_ARITY: usize = 16;

pub const FIRST_PREDICATE: Value = 1 << 30;
const FIRST_INTEGER: Value = 1 << 31;

/// The words between the positive and the negative integers, which hold the ranges below.
const NON_INTEGERS: Range<Value> = FIRST_INTEGER + MAX_INTEGER + 1..MAX_INTEGER.wrapping_neg();

/// The bits of an inline decimal's digits. Its sign and 5 bits of scale are above them.
const DIGIT_BITS: u32 = 52;
const DECIMALS: Range<Value> = NON_INTEGERS.start..NON_INTEGERS.start + (1 << (DIGIT_BITS + 6));

/// The ids of the computed names that have no other encoding.
pub const COMPUTED_NAMES: Range<Value> = DECIMALS.end..DECIMALS.end + (1 << 32);

/// The ids of faults. A fault replaces the result of an operation that overflowed.
pub const FAULTS: Range<Value> = COMPUTED_NAMES.end..NON_INTEGERS.end;

/// The value of a match's fault column while none of its operations has failed.
pub const NO_FAULT: Value = 0;

pub fn encode_integer(integer: i64) -> Option<Value> {
    let value = integer as u64 + if integer < 0 { 0 } else { FIRST_INTEGER };
    (integer.unsigned_abs() <= MAX_INTEGER).then_some(value)
}

#[inline]
pub fn decode_integer(value: Value) -> Option<i64> {
    let offset = if (value as i64) < 0 { 0 } else { FIRST_INTEGER };
    value.checked_sub(offset).filter(|_| !NON_INTEGERS.contains(&value)).map(|it| it as i64)
}

/// The inline value of a computed decimal such as `-2.50`, if it is short enough.
pub fn encode_decimal(name: &str) -> Option<Value> {
    let (whole, fraction) = name.trim_start_matches('-').split_once('.')?;
    let mut digits = whole.chars().chain(fraction.chars());
    let digits = digits.try_fold(0, |all: u64, digit| {
        Some(all * 10 + u64::from(digit.to_digit(10)?)).filter(|all| all >> DIGIT_BITS == 0)
    })?;
    let header = (fraction.len() as u64) << 1 | u64::from(name.starts_with('-'));
    (fraction.len() < 32).then(|| DECIMALS.start + (header << DIGIT_BITS | digits))
}

pub fn decode_decimal(value: Value) -> Option<String> {
    let bits = DECIMALS.contains(&value).then(|| value - DECIMALS.start)?;
    let (header, digits) = (bits >> DIGIT_BITS, bits % (1 << DIGIT_BITS));
    let (sign, scale) = (if header % 2 == 1 { "-" } else { "" }, header as usize / 2);
    let mut name = format!("{sign}{digits:0width$}", width = scale + 1);
    name.insert(name.len() - scale, '.');
    Some(name)
}

/// The value of `name` if it is the canonical decimal form of an integer: `7`, but not `007`.
pub fn encode_numeral(name: &str) -> Option<Value> {
    match name.as_bytes() {
        [b'0'] | [b'1'..=b'9', ..] | [b'-', b'1'..=b'9', ..] => encode_integer(name.parse().ok()?),
        _ => None,
    }
}

pub fn is_predicate(value: Value) -> bool {
    (FIRST_PREDICATE..FIRST_INTEGER).contains(&value)
}

/// The index of `predicate` in a per-predicate table.
pub fn get_predicate_index(predicate: Value) -> usize {
    (predicate - FIRST_PREDICATE) as usize
}

/// The encoded result, or `None` on overflow or division by zero.
#[inline]
pub fn apply_operator(left: i64, operator: Operator, right: i64) -> Option<Value> {
    encode_integer(match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Divide => left.checked_div(right),
        Operator::Remainder => left.checked_rem(right),
    }?)
}
