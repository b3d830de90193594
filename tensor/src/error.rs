//! The errors of devices and operations.

use cudarc::cublas::result::CublasError;
use cudarc::driver::DriverError;
use cudarc::nvrtc::result::NvrtcError;

/// The row count and the column count of a matrix.
pub type Shape = (usize, usize);

/// The result of a device operation.
pub type Result<T = ()> = std::result::Result<T, DeviceError>;

/// An operation rejected its operands, or the device failed.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message describes its fields")]
pub enum DeviceError {
    /// A matrix does not have the shape that the other operands determine.
    #[error("{operation}: {operand} has shape {actual:?}, expected {expected:?}")]
    ShapeMismatch { operation: &'static str, operand: &'static str, actual: Shape, expected: Shape },
    /// A matrix lacks rows that the operation would access.
    #[error("{operation}: {operand} has shape {actual:?}, expected at least {minimum:?}")]
    TooFewRows { operation: &'static str, operand: &'static str, actual: Shape, minimum: Shape },
    /// A count differs from the one that the other operands determine.
    #[error("{operation}: {quantity} is {actual}, expected {expected}")]
    SizeMismatch { operation: &'static str, quantity: &'static str, actual: usize, expected: usize },
    /// An index is out of range.
    #[error("{operation}: index {index} is out of range for {operand}, of length {length}")]
    IndexOutOfRange { operation: &'static str, operand: &'static str, index: usize, length: usize },
    /// A sum has no terms, so its shape is undefined.
    #[error("{operation}: operands is empty, expected at least 1")]
    NoOperands { operation: &'static str },
    /// An operand is stored on another device than the one that runs the operation.
    #[error("{operation}: {operand} is stored on another device")]
    WrongDevice { operation: &'static str, operand: &'static str },
    /// A shared library could not be loaded.
    #[error("CUDA: {library} was not found; {remedy}")]
    MissingLibrary { library: &'static str, remedy: &'static str },
    /// A size exceeds the 32-bit integers of the kernels or of cuBLAS.
    #[error("CUDA: {quantity} is {size}, which overflows a 32-bit integer; train on the CPU")]
    SizeOverflow { quantity: &'static str, size: usize },
    /// An allocation on the GPU failed.
    #[error(
        "CUDA: the GPU ({gpu_name}) has too little memory: {requested_mb:.1} MB were requested, \
         and {free_mb:.1} of {total_mb:.1} MB are free; free some, or train on the CPU"
    )]
    OutOfMemory { gpu_name: String, requested_mb: f64, free_mb: f64, total_mb: f64 },
    /// NVRTC rejected the kernel source or the architecture.
    #[error("CUDA: NVRTC cannot compile {module} for compute capability {}.{}: {log}",
        capability / 10, capability % 10)]
    Compilation { module: &'static str, capability: i32, log: String },
    /// A kernel module does not define the requested kernel.
    #[error("CUDA: module {module} has no kernel named {kernel}")]
    UnknownKernel { module: &'static str, kernel: &'static str },
    /// A driver call failed.
    #[error("CUDA: {} ({:?})", .0.error_string().unwrap_or_default().to_string_lossy(), .0.0)]
    Driver(#[from] DriverError),
    /// An NVRTC call failed.
    #[error("CUDA: NVRTC failed ({:?})", .0.0)]
    Nvrtc(#[from] NvrtcError),
    /// A cuBLAS call failed.
    #[error("CUDA: cuBLAS failed ({:?})", .0.0)]
    Cublas(#[from] CublasError),
}

/// Converts `size` to the 32-bit integer type that CUDA takes.
pub(crate) fn narrow_size<T: TryFrom<usize>>(quantity: &'static str, size: usize) -> Result<T> {
    T::try_from(size).map_err(|_| DeviceError::SizeOverflow { quantity, size })
}
