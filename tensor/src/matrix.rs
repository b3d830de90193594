//! Dense matrices.

use cudarc::driver::CudaSlice;
use ndarray::{ArrayView2, ArrayViewMut2};

use crate::error::Shape;

/// A row-major matrix, in host memory or on a GPU. A matrix without values is valid on both.
///
/// The methods that access values are for the CPU code of an [`Operation`](crate::Operation), and
/// panic for a matrix on a GPU. Other code uses [`Device::download`](crate::Device::download).
#[derive(Debug, Default)]
pub struct Matrix<T = f32> {
    // At most one buffer is allocated. It never shrinks, so that reshaping rarely allocates.
    pub(crate) host_buffer: Vec<T>,
    pub(crate) gpu_buffer: Option<CudaSlice<T>>,
    pub(crate) shape: Shape,
}

impl<T> Matrix<T> {
    /// The row count and the column count.
    #[inline(always)]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The number of values.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.shape.0 * self.shape.1
    }

    /// Whether the matrix has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn is_stored_on(&self, is_gpu: bool) -> bool {
        self.is_empty() || self.gpu_buffer.is_some() == is_gpu
    }
}

impl Matrix {
    /// Makes this a host matrix of the given shape. It keeps its values unless their number grows.
    pub fn reshape(&mut self, shape: Shape) {
        let length = shape.0.saturating_mul(shape.1);
        if self.host_buffer.len() < length {
            // Free first, and reserve little: growing in place would copy and double the memory.
            *self = Self::default();
            self.host_buffer = vec![0.0; length.saturating_add(length / 32)];
        }
        self.shape = shape;
    }

    /// All values, in row-major order.
    #[inline(always)]
    pub fn as_slice(&self) -> &[f32] {
        &self.host_buffer[..self.len()]
    }

    /// All values, in row-major order.
    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [f32] {
        &mut self.host_buffer[..self.shape.0 * self.shape.1]
    }

    /// The values of one row.
    #[inline(always)]
    pub fn get_row(&self, row: usize) -> &[f32] {
        &self.host_buffer[row * self.shape.1..][..self.shape.1]
    }

    /// The matrix as an array view.
    pub fn as_array(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape(self.shape, self.as_slice()).expect("the slice matches the shape")
    }

    /// The matrix as a mutable array view.
    pub fn as_array_mut(&mut self) -> ArrayViewMut2<'_, f32> {
        ArrayViewMut2::from_shape(self.shape, self.as_mut_slice())
            .expect("the slice matches the shape")
    }
}
