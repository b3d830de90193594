//! `rgr kenn`.

mod dataset;
pub mod predict;
mod report;
pub mod train;
