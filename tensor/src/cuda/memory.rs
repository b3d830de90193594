//! Allocating, copying and viewing matrices in GPU memory.

use std::ops::Range;
use std::sync::atomic::Ordering;

use cudarc::driver::{CudaSlice, DevicePtr, DeviceRepr, result, sys};

use super::context::{Cuda, KernelArgument, lock_mutex};
use crate::error::{DeviceError, Result, Shape, narrow_size};
use crate::matrix::Matrix;

/// The kernels' `Table` and `Matrix`. The default value stands for an absent argument.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct MatrixView {
    pub(crate) address: sys::CUdeviceptr,
    rows: u32,
    columns: u32,
}

impl KernelArgument for MatrixView {}

fn require_gpu_storage<T>(matrix: &Matrix<T>) -> Result {
    let error = DeviceError::WrongDevice { operation: "CUDA", operand: "a matrix" };
    matrix.is_stored_on(true).then_some(()).ok_or(error)
}

impl Cuda {
    /// Makes `matrix` a GPU matrix of this shape. It keeps its values unless their number grows.
    pub fn reshape_matrix<T: DeviceRepr>(&self, matrix: &mut Matrix<T>, shape: Shape) -> Result {
        narrow_size::<u32>("a matrix dimension", shape.0.max(shape.1))?;
        let length = shape.0 * shape.1;
        if length > matrix.gpu_buffer.as_ref().map_or(0, CudaSlice::len) {
            self.0.stream.context().bind_to_thread()?;
            *matrix = Matrix { host_buffer: Vec::new(), gpu_buffer: None, shape: (0, 0) };
            let byte_count = length.saturating_mul(size_of::<T>());
            if byte_count > isize::MAX as usize {
                return Err(self.create_memory_error(byte_count));
            }
            // SAFETY: the values are numbers, which are valid for any bit pattern.
            matrix.gpu_buffer = Some(match unsafe { self.0.stream.alloc(length) } {
                Err(error) if error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                    return Err(self.create_memory_error(byte_count));
                }
                allocated => allocated?,
            });
        }
        matrix.shape = shape;
        Ok(())
    }

    fn create_memory_error(&self, requested: usize) -> DeviceError {
        let (free, total) = self.0.stream.context().mem_get_info().unwrap_or_default();
        let [requested_mb, free_mb, total_mb] = [requested, free, total].map(|n| n as f64 / 1e6);
        let gpu_name = self.get_name().into();
        DeviceError::OutOfMemory { gpu_name, requested_mb, free_mb, total_mb }
    }

    /// `values` must have the length that `shape` implies.
    pub(crate) fn upload_values<T: DeviceRepr>(
        &self,
        values: &[T],
        shape: Shape,
    ) -> Result<Matrix<T>> {
        let mut matrix = Matrix { host_buffer: Vec::new(), gpu_buffer: None, shape: (0, 0) };
        self.reshape_matrix(&mut matrix, shape)?;
        if let Some(buffer) = &mut matrix.gpu_buffer {
            self.0.stream.memcpy_htod(values, buffer)?;
        }
        Ok(matrix)
    }

    /// Copies `values` to the GPU, as a matrix with one column.
    pub fn upload_column<T: DeviceRepr>(&self, values: &[T]) -> Result<Matrix<T>> {
        self.upload_values(values, (values.len(), 1))
    }

    /// Copies `rows` to the GPU, as a matrix with `N` columns.
    pub fn upload_rows<T: DeviceRepr, const N: usize>(&self, rows: &[[T; N]]) -> Result<Matrix<T>> {
        self.upload_values(rows.as_flattened(), (rows.len(), N))
    }

    /// Waits for all submitted work, and returns the values of `matrix` in row-major order.
    pub fn download_values<T: DeviceRepr + Clone + Default>(
        &self,
        matrix: &Matrix<T>,
    ) -> Result<Vec<T>> {
        require_gpu_storage(matrix)?;
        let mut values = vec![T::default(); matrix.len()];
        if let Some(buffer) = matrix.gpu_buffer.as_ref().filter(|_| !values.is_empty()) {
            self.0.stream.memcpy_dtoh(&buffer.slice(..values.len()), &mut values)?;
            self.0.stream.synchronize()?;
        }
        Ok(values)
    }

    /// Copies the values `range` of `source` to `output`, starting at the value index `offset`.
    pub fn copy_values(
        &self,
        output: &mut Matrix,
        offset: usize,
        source: &Matrix,
        range: Range<usize>,
    ) -> Result {
        let output_end = offset.saturating_add(range.len());
        for (operand, matrix, end) in
            [("output", &*output, output_end), ("source", source, range.end)]
        {
            require_gpu_storage(matrix)?;
            if end > matrix.len() {
                let (operation, index, length) = ("copy", end - 1, matrix.len());
                return Err(DeviceError::IndexOutOfRange { operation, operand, index, length });
            }
        }
        if range.is_empty() {
            return Ok(());
        }
        let to_bytes = |count: usize| (count * size_of::<f32>()) as u64;
        let to = self.get_address(output) + to_bytes(offset);
        let (from, byte_count) =
            (self.get_address(source) + to_bytes(range.start), to_bytes(range.len()));
        self.0.byte_count.fetch_add(2 * byte_count, Ordering::Relaxed);
        self.begin_launch()?;
        let stream = self.0.stream.cu_stream();
        // SAFETY: both ranges were checked, and the borrows keep them disjoint.
        Ok(unsafe { result::memcpy_dtod_async(to, from, byte_count as usize, stream) }?)
    }

    fn get_address<T>(&self, matrix: &Matrix<T>) -> sys::CUdeviceptr {
        matrix.gpu_buffer.as_ref().map_or(0, |buffer| buffer.device_ptr(&self.0.stream).0)
    }

    /// `matrix` must be on the GPU.
    pub(crate) fn create_view<T>(&self, matrix: &Matrix<T>) -> MatrixView {
        self.0.byte_count.fetch_add((matrix.len() * size_of::<T>()) as u64, Ordering::Relaxed);
        let (rows, columns) = (matrix.shape.0 as u32, matrix.shape.1 as u32);
        MatrixView { address: self.get_address(matrix), rows, columns }
    }

    /// Returns `matrix` as a kernel argument. Fails unless it is on the GPU.
    pub fn view_matrix<T>(&self, matrix: &Matrix<T>) -> Result<MatrixView> {
        require_gpu_storage(matrix).map(|()| self.create_view(matrix))
    }

    /// Like [`view_matrix`](Self::view_matrix). `None` gives a view with 0 rows.
    pub fn view_optional(&self, matrix: Option<&Matrix>) -> Result<MatrixView> {
        matrix.map_or(Ok(MatrixView::default()), |matrix| self.view_matrix(matrix))
    }

    /// Reshapes `output`, and returns it as a kernel argument.
    pub fn view_output<T: DeviceRepr>(
        &self,
        output: &mut Matrix<T>,
        shape: Shape,
    ) -> Result<MatrixView> {
        self.reshape_matrix(output, shape).map(|()| self.create_view(output))
    }

    /// Calls `launch` with a scratch matrix of this shape. It must not run other operations,
    /// because the scratch memory is locked.
    pub fn with_scratch(&self, shape: Shape, launch: impl FnOnce(MatrixView) -> Result) -> Result {
        let mut scratch = lock_mutex(&self.0.scratch);
        launch(self.view_output(&mut scratch[0], shape)?)
    }
}
