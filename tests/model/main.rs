//! Tests of both models, through the library and the command line.
#![cfg(feature = "cli")]

mod cli;
mod cli_names;
mod cli_reasons;
mod device;
mod directory;
mod docs;
mod explanations;
mod formats;
mod guidance;
mod limits;
mod live;
mod metrics;
mod mining;
mod oracles;
mod path_formula;
mod planted;
mod properties;
mod queries;
mod random;
mod random_cases;
mod random_path;
mod real_data;
mod training;
mod watch;
