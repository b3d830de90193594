//! The interface of an operation, and the validation of its operands.
#![allow(unsafe_code)]

use crate::cuda::Cuda;
use crate::device_csr::DeviceCsr;
use crate::error::{DeviceError, Result, Shape};
use crate::matrix::Matrix;

/// An operation with its arguments, which [`Device::run_operation`](crate::Device::run_operation)
/// validates and runs. Its backward pass is another `Operation` in the same file, and its kernels
/// are in the `.cu` file of the same name.
pub trait Operation {
    /// The name in error messages.
    const NAME: &'static str;
    /// The return value. Matrix results are written to `&mut Matrix` arguments instead.
    type Output;

    /// Validates the device, the shape and the index bounds of every operand that is read.
    fn check_operands(&self, check: OperandCheck) -> Result;

    /// Runs on the current rayon pool. It may panic if the operands are invalid.
    fn run_on_cpu(self) -> Result<Self::Output>;

    /// Runs on a GPU.
    ///
    /// # Safety
    /// [`check_operands`](Self::check_operands) must have accepted the operands.
    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result<Self::Output>;
}

impl Cuda {
    /// Validates the operands of `operation`, and runs it on this GPU.
    pub fn run_operation<O: Operation>(&self, operation: O) -> Result<O::Output> {
        operation.check_operands(OperandCheck { operation: O::NAME, is_gpu: true })?;
        // SAFETY: the operands have been accepted.
        unsafe { operation.run_on_cuda(self) }
    }
}

/// Whether an operation overwrites its output or accumulates into it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WriteMode {
    /// The output takes the shape and the values of the result.
    Replace,
    /// The result is added to the output, which must have the same shape.
    Add,
}

/// Validates the operands of one operation. Each method that takes a matrix or a sparse structure
/// also checks that it is on the operation's device. `operand` is its name in the error.
#[derive(Clone, Copy, Debug)]
pub struct OperandCheck {
    pub(crate) operation: &'static str,
    pub(crate) is_gpu: bool,
}

impl OperandCheck {
    /// Returns the shape of `matrix`.
    pub fn get_shape<T>(self, operand: &'static str, matrix: &Matrix<T>) -> Result<Shape> {
        let error = || DeviceError::WrongDevice { operation: self.operation, operand };
        matrix.is_stored_on(self.is_gpu).then_some(matrix.shape).ok_or_else(error)
    }

    /// Returns the row count of `csr`.
    pub fn get_row_count(self, operand: &'static str, csr: &DeviceCsr) -> Result<usize> {
        let error = || DeviceError::WrongDevice { operation: self.operation, operand };
        csr.is_stored_on(self.is_gpu).then_some(csr.row_count()).ok_or_else(error)
    }

    /// Requires `matrix` to have the `expected` shape.
    pub fn require_shape<T>(
        self,
        operand: &'static str,
        matrix: &Matrix<T>,
        expected: Shape,
    ) -> Result {
        let (operation, actual) = (self.operation, self.get_shape(operand, matrix)?);
        let error = || DeviceError::ShapeMismatch { operation, operand, actual, expected };
        (actual == expected).then_some(()).ok_or_else(error)
    }

    /// Requires `matrix` to have at least the rows of `minimum`, and exactly its columns.
    pub fn require_rows<T>(
        self,
        operand: &'static str,
        matrix: &Matrix<T>,
        minimum: Shape,
    ) -> Result {
        let (operation, actual) = (self.operation, matrix.shape);
        self.require_shape(operand, matrix, (actual.0, minimum.1))?;
        let error = || DeviceError::TooFewRows { operation, operand, actual, minimum };
        (actual.0 >= minimum.0).then_some(()).ok_or_else(error)
    }

    /// Requires a count to have the `expected` value.
    pub fn require_size(self, quantity: &'static str, actual: usize, expected: usize) -> Result {
        let operation = self.operation;
        let error = || DeviceError::SizeMismatch { operation, quantity, actual, expected };
        (actual == expected).then_some(()).ok_or_else(error)
    }

    /// Requires all indices below `bound` to be valid for an operand of this `length`.
    pub fn require_bound(self, operand: &'static str, bound: usize, length: usize) -> Result {
        let operation = self.operation;
        let error =
            || DeviceError::IndexOutOfRange { operation, operand, index: bound - 1, length };
        (bound <= length).then_some(()).ok_or_else(error)
    }
}
