//! Datalog rules: syntax, parsers, printers and mining.

mod axioms;
pub mod mining;
mod syntax;

pub use axioms::{extract_axiom_rules, remove_axioms, translate_axiom};
pub use syntax::*;
