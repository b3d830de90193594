//! Tests of the engine against a naive evaluator, and on cases with known results.

mod batch;
mod common;
mod naive;
mod naive_values;
mod proofs;
mod random;
mod session;
