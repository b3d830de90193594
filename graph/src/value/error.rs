//! The limits of arithmetic.

/// The maximum magnitude of an integer result.
pub const MAX_INTEGER: u64 = 9_000_000_000_000_000_000;

/// The maximum number of digits of an exact operand or result.
pub const MAX_DIGITS: u64 = 1000;

/// The reason why an operation has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArithmeticError {
    /// The operation is not defined for operands of these kinds.
    #[error("an operand is not a number")]
    InvalidOperand,
    /// The divisor is zero.
    #[error("the divisor is zero")]
    DivisionByZero,
    /// An integer result exceeds [`MAX_INTEGER`].
    #[error("integer overflow: the magnitude exceeds {MAX_INTEGER}")]
    IntegerOverflow,
    /// An exact number exceeds [`MAX_DIGITS`].
    #[error("decimal overflow: a number has more than {MAX_DIGITS} digits")]
    DecimalOverflow,
    /// A floating-point number, a date or a duration exceeds the range of its datatype.
    #[error("overflow: the result exceeds the range of its datatype")]
    RangeOverflow,
}

impl ArithmeticError {
    /// Whether the result is defined, but cannot be represented.
    pub fn is_overflow(self) -> bool {
        !matches!(self, Self::InvalidOperand | Self::DivisionByZero)
    }
}
