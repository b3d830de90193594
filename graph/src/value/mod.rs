//! The values that names denote. A name is parsed only where a rule compares or computes with it.

mod decimal_text;
mod error;
mod number;
mod temporal;
mod term_value;

pub use error::{ArithmeticError, MAX_DIGITS, MAX_INTEGER};
pub use number::{Number, Operation, Sum};
pub use temporal::Temporal;
pub use term_value::TermValue;
