//! The commands that train or use a model.

pub mod audit;
pub mod benchmark;
pub mod demo;
pub mod evaluate;
pub mod explain;
mod facts;
mod inputs;
mod options;
pub mod predict;
mod reasons;
pub mod report;
pub mod rules;
mod table;
pub mod train;
pub mod verify;
