//! Matrix operations on the CPU and on CUDA, automatic differentiation, and training.
//!
//! A [`Device`] runs [`Operation`]s on [`Matrix`] and [`DeviceCsr`] operands. Other crates define
//! their own operations with the same trait. No result depends on the number of threads.

mod activation;
pub mod container;
mod csr;
pub mod cuda;
mod device;
mod device_csr;
mod error;
mod matrix;
mod operation;
mod operations;
mod random;
pub mod simd;
mod tape;
#[cfg(feature = "testing")]
pub mod testing;
mod training;

pub use activation::{Activation, ActivationView};
pub use csr::{CsrStructure, Entry};
pub use cuda::Cuda;
pub use device::Device;
pub use device_csr::{CsrView, CudaCsrBuilder, DeviceCsr};
pub use error::{DeviceError, Result, Shape};
pub use matrix::Matrix;
// Links the system's OpenBLAS, which ndarray then calls for dense products.
#[cfg(feature = "blas")]
use ndarray_linalg as _;
pub use operation::{OperandCheck, Operation, WriteMode};
pub use operations::adam::{Adam, AdamStep, MAX_WEIGHTS, Parameter, ParameterUpdate, SoftBounds};
pub use operations::cross_entropy::CrossEntropy;
pub use operations::matmul::{Factor, MatMul};
pub use operations::sddmm::{Sddmm, SddmmOperand};
pub use operations::spmm::{Epilogue, Spmm, SpmmOperand};
pub use random::{SeededRng, create_rng};
pub use simd::LANES;
pub use tape::{GatheredRows, Node, SparseConstant, Tape, Workspace};
pub use training::{Epoch, EpochObserver, History, Schedule, TieBreak, Trainable};
