//! An NVIDIA GPU. The driver, NVRTC and cuBLAS are loaded at run time, so building needs none.
//!
//! All work goes through one stream, and only a download waits for it. No kernel uses atomics, so
//! results are bit-for-bit reproducible on the same GPU.
#![allow(unsafe_code)]

mod compile;
mod context;
mod memory;

pub use compile::KernelModule;
pub(crate) use context::lock_mutex;
pub use context::{Cuda, KernelArgument, Traffic, WARP_SIZE};
pub use memory::MatrixView;
