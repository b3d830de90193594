//! The built-in operations. Each file has the CPU code, and launches the kernels of its `.cu` file.
#![allow(unsafe_code)]

pub mod adam;
pub mod cross_entropy;
pub mod kernels;
pub mod matmul;
mod reduce;
pub mod sddmm;
pub mod spmm;
