//! The syntax tree of rules, and their text in the native, AMIE and AnyBURL formats.

mod ast;
mod error;
mod file;
mod miner_formats;
mod parser;
mod print;
mod scanner;

pub use ast::{Aggregate, Atom, Comparison, Literal, Operator, Rule, Term};
pub use error::{RuleFileError, SourceError, SourceErrorKind};
pub use file::{RuleFile, parse_rules, parse_version1_rules, read_rules};
pub use miner_formats::restore_iri_brackets;
