//! The dense matrix product, through ndarray or cuBLAS. Its gradients are dense products too.

use cudarc::cublas::result::sgemm;
use cudarc::cublas::sys::cublasOperation_t::{self, CUBLAS_OP_N, CUBLAS_OP_T};
use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, Axis};
use rayon::prelude::*;

use crate::cuda::{Cuda, lock_mutex};
use crate::error::{Result, Shape, narrow_size};
use crate::matrix::Matrix;
use crate::operation::{OperandCheck, Operation, WriteMode};
use crate::simd::LANES;

/// A factor of a dense product.
#[derive(Clone, Copy)]
pub enum Factor<'a> {
    /// The matrix itself.
    Plain(&'a Matrix),
    /// Its transpose.
    Transposed(&'a Matrix),
}

impl<'a> Factor<'a> {
    fn as_matrix(self) -> &'a Matrix {
        let (Self::Plain(matrix) | Self::Transposed(matrix)) = self;
        matrix
    }

    /// Converts between the shape of the stored matrix and that of the factor.
    fn orient_shape(self, shape: Shape) -> Shape {
        if let Self::Plain(_) = self { shape } else { (shape.1, shape.0) }
    }

    fn get_shape(self) -> Shape {
        self.orient_shape(self.as_matrix().shape)
    }

    fn as_array(self) -> ArrayView2<'a, f32> {
        let array = self.as_matrix().as_array();
        if let Self::Plain(_) = self { array } else { array.reversed_axes() }
    }

    /// The transposition flag, the address and the leading dimension.
    fn to_blas_operand(self, gpu: &Cuda) -> Result<(cublasOperation_t, *const f32, i32)> {
        let flag = if let Self::Plain(_) = self { CUBLAS_OP_N } else { CUBLAS_OP_T };
        let address = gpu.view_matrix(self.as_matrix())?.address as *const f32;
        Ok((flag, address, narrow_size("a matrix dimension", self.as_matrix().shape.1)?))
    }
}

/// `left · right`.
pub struct MatMul<'a> {
    /// Receives the product.
    pub output: &'a mut Matrix,
    /// How the product is written.
    pub mode: WriteMode,
    /// The left factor.
    pub left: Factor<'a>,
    /// The right factor.
    pub right: Factor<'a>,
}

impl MatMul<'_> {
    fn get_output_shape(&self) -> Shape {
        (self.left.get_shape().0, self.right.get_shape().1)
    }
}

impl Operation for MatMul<'_> {
    const NAME: &'static str = "dense product";
    type Output = ();

    fn check_operands(&self, check: OperandCheck) -> Result {
        check.get_shape("left", self.left.as_matrix())?;
        let expected = self.right.orient_shape((self.left.get_shape().1, self.right.get_shape().1));
        check.require_shape("right", self.right.as_matrix(), expected)?;
        if self.mode == WriteMode::Add {
            check.require_shape("output", self.output, self.get_output_shape())?;
        }
        Ok(())
    }

    fn run_on_cpu(self) -> Result {
        self.output.reshape(self.get_output_shape());
        let (left, right) = (self.left.as_array(), self.right.as_array());
        let beta = f32::from(self.mode == WriteMode::Add);
        let chunk_rows = left.nrows().div_ceil(rayon::current_num_threads()).clamp(LANES, 2048);
        let mut output = self.output.as_array_mut();
        let chunks = output.axis_chunks_iter_mut(Axis(0), chunk_rows).into_par_iter();
        chunks.zip(left.axis_chunks_iter(Axis(0), chunk_rows)).for_each(|(mut output, left)| {
            general_mat_mul(1.0, &left, &right, beta, &mut output);
        });
        Ok(())
    }

    unsafe fn run_on_cuda(self, gpu: &Cuda) -> Result {
        let (shape, inner_size) = (self.get_output_shape(), self.left.get_shape().1);
        let c = gpu.view_output(self.output, shape)?.address as *mut f32;
        let accumulates = self.mode == WriteMode::Add;
        if self.output.is_empty() || inner_size == 0 {
            return if accumulates { Ok(()) } else { gpu.fill_matrix(self.output, shape, 0.0) };
        }
        // cuBLAS is column-major, so it reads every matrix transposed: (L · R)ᵀ = Rᵀ · Lᵀ.
        let (flag_a, a, lda) = self.right.to_blas_operand(gpu)?;
        let (flag_b, b, ldb) = self.left.to_blas_operand(gpu)?;
        let [m, n, k] =
            [shape.1, shape.0, inner_size].map(|n| narrow_size("a matrix dimension", n));
        let (m, n, k, beta) = (m?, n?, k?, f32::from(accumulates));
        gpu.begin_launch()?;
        let blas = lock_mutex(&gpu.0.blas);
        // SAFETY: the sizes are those of the three matrices. The default mode uses no TF32.
        Ok(unsafe {
            sgemm(*blas.handle(), flag_a, flag_b, m, n, k, &1.0, a, lda, b, ldb, &beta, c, m)
        }?)
    }
}
