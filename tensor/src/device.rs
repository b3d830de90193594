//! The choice of a processor at run time.

use std::fmt;
use std::ops::Range;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use crate::csr::{CsrStructure, Entry};
use crate::cuda::{Cuda, KernelModule};
use crate::device_csr::{CudaCsrBuilder, DeviceCsr};
use crate::error::{Result, Shape};
use crate::matrix::Matrix;
use crate::operation::{OperandCheck, Operation};
use crate::operations::kernels::KERNELS;

/// A processor that stores matrices and runs operations on them. Clones share the GPU.
#[derive(Clone, Debug, Default)]
pub enum Device {
    /// The threads of the current rayon pool.
    #[default]
    Cpu,
    /// An NVIDIA GPU.
    Cuda(Cuda),
}

impl Cuda {
    /// Opens the first GPU that `CUDA_VISIBLE_DEVICES` exposes, and compiles the built-in kernels.
    pub fn open() -> Result<Device> {
        let device = Device::Cuda(Self::new()?);
        device.load_kernels(&KERNELS).map(|()| device)
    }
}

impl Device {
    /// The same as [`Cuda::open`].
    pub fn cuda() -> Result<Self> {
        Cuda::open()
    }

    /// On a GPU, compiles `module` now instead of at its first launch.
    pub fn load_kernels(&self, module: &KernelModule) -> Result {
        let Self::Cuda(gpu) = self else { return Ok(()) };
        gpu.load_module(module).map(drop)
    }

    /// Validates the operands of `operation`, and runs it.
    pub fn run_operation<O: Operation>(&self, operation: O) -> Result<O::Output> {
        if let Self::Cuda(gpu) = self {
            return gpu.run_operation(operation);
        }
        operation.check_operands(self.create_check(O::NAME))?;
        operation.run_on_cpu()
    }

    fn create_check(&self, operation: &'static str) -> OperandCheck {
        OperandCheck { operation, is_gpu: matches!(self, Self::Cuda(_)) }
    }

    /// Makes `output` a matrix of this shape, filled with `value`.
    pub fn fill_matrix(&self, output: &mut Matrix, shape: Shape, value: f32) -> Result {
        if let Self::Cuda(gpu) = self {
            return gpu.fill_matrix(output, shape, value);
        }
        output.reshape(shape);
        output.as_mut_slice().fill(value);
        Ok(())
    }

    /// Makes `output` a copy of `rows` of `source`.
    pub fn copy_rows(&self, output: &mut Matrix, source: &Matrix, rows: Range<usize>) -> Result {
        let (shape, end) = ((rows.len(), source.shape.1), rows.end.max(rows.start));
        self.create_check("row copy").require_rows("source", source, (end, shape.1))?;
        let range = rows.start * shape.1..end * shape.1;
        if let Self::Cuda(gpu) = self {
            gpu.reshape_matrix(output, shape)?;
            return gpu.copy_values(output, 0, source, range);
        }
        output.reshape(shape);
        output.as_mut_slice().copy_from_slice(&source.as_slice()[range]);
        Ok(())
    }

    /// Overwrites the rows of `output` from `first_row` on with all rows of `source`.
    pub fn overwrite_rows(&self, output: &mut Matrix, first_row: usize, source: &Matrix) -> Result {
        let check = self.create_check("row copy");
        let (row_count, width) = check.get_shape("source", source)?;
        check.require_rows("output", output, (first_row.saturating_add(row_count), width))?;
        let (offset, length) = (first_row * width, source.len());
        if let Self::Cuda(gpu) = self {
            return gpu.copy_values(output, offset, source, 0..length);
        }
        output.as_mut_slice()[offset..][..length].copy_from_slice(source.as_slice());
        Ok(())
    }

    /// Copies a matrix to the device.
    pub fn upload(&self, array: ArrayView2<f32>) -> Result<Matrix> {
        let shape = array.dim();
        let Self::Cuda(gpu) = self else {
            let host_buffer = array.iter().copied().collect();
            return Ok(Matrix { host_buffer, gpu_buffer: None, shape });
        };
        gpu.upload_values(array.as_standard_layout().as_slice().unwrap_or_default(), shape)
    }

    /// Copies `values` to the device, as a matrix with one column.
    pub fn upload_column(&self, values: &[f32]) -> Result<Matrix> {
        self.upload(ArrayView1::from(values).insert_axis(Axis(1)))
    }

    /// Moves a sparse structure to the device, and records the bounds of its indices.
    pub fn upload_csr(&self, structure: CsrStructure) -> Result<DeviceCsr> {
        let Self::Cuda(gpu) = self else { return Ok(DeviceCsr::from_host(structure)) };
        let mut builder = CudaCsrBuilder::default();
        builder.append_rows(&structure, Entry::default());
        builder.upload_csr(gpu)
    }

    /// Copies a matrix from the device.
    pub fn download(&self, matrix: &Matrix) -> Result<Array2<f32>> {
        let Self::Cuda(gpu) = self else {
            self.create_check("download").get_shape("matrix", matrix)?;
            return Ok(matrix.as_array().to_owned());
        };
        let array = Array2::from_shape_vec(matrix.shape, gpu.download_values(matrix)?);
        Ok(array.expect("the value count matches the shape"))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cpu => write!(formatter, "the CPU"),
            Self::Cuda(gpu) => write!(formatter, "the GPU ({})", gpu.get_name()),
        }
    }
}
