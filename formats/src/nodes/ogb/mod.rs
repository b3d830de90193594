//! The raw layout of the Open Graph Benchmark's node datasets (Hu et al., 2020).

mod layout;
mod matrix;
mod npz;
mod read;

pub(super) use read::read_dataset;
