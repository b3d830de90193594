//! The store of `rgr watch`: corruption, reopening, migration and export.
#![cfg(feature = "cli")]

mod corruption;
#[allow(dead_code, reason = "shared with the `model` target")]
#[path = "../model/directory.rs"]
mod directory;
mod export;
mod migration;
mod options;
mod reopening;
mod support;
