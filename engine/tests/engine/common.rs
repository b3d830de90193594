//! Constructors that the test modules share.

use rgr_engine::{Error, Options, RuleErrorKind};
use rgr_rules::{Rule, parse_rules};

pub fn parse_program(text: &str) -> Vec<Rule> {
    parse_rules(text).unwrap()
}

pub fn build_options(thread_count: usize) -> Options {
    Options { threads: thread_count, ..Options::default() }
}

/// Whether `result` is an overflow, or a `sum` of something that is not a number.
pub fn is_fault<T>(result: &Result<T, Error>) -> bool {
    use RuleErrorKind::{Arithmetic, InvalidSumTerm};
    matches!(result, Err(Error::Rule { kind: Arithmetic { .. } | InvalidSumTerm(_), .. }))
}
