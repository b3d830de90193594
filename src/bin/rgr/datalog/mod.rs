//! The commands that need no model.

mod cluster;
pub mod confidence;
mod inputs;
pub mod reason;
