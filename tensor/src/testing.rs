//! Support for the tests of operations. Every function panics on failure.

use std::sync::LazyLock;

use ndarray::Array2;
use rand::Rng;

use crate::cuda::{Cuda, KernelModule};
use crate::device::Device;
use crate::matrix::Matrix;
use crate::random::create_rng;

/// The GPU, or its emulator, that all tests of a process share.
pub static GPU: LazyLock<Device> = LazyLock::new(|| Cuda::open().unwrap());

/// For each `fn(&Device) -> Vec<Array2<f32>>`, defines a test that the GPU matches the CPU.
#[macro_export]
macro_rules! test_cuda_matches_cpu {
    ($($function:ident),*) => {
        mod cuda {$(
            #[test]
            #[ignore = "needs a GPU or its emulator"]
            fn $function() {
                let actual = super::$function(&$crate::testing::GPU);
                $crate::testing::assert_all_close(&actual, &super::$function(&$crate::Device::Cpu));
            }
        )*}
    };
}

/// Asserts that each matrix is within 1e-4 of the expected one, relative to its largest magnitude.
#[track_caller]
pub fn assert_all_close(actual: &[Array2<f32>], expected: &[Array2<f32>]) {
    assert!(actual.len() == expected.len() && expected.iter().flatten().any(|&value| value != 0.0));
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert_eq!(actual.dim(), expected.dim(), "matrix {index}");
        let magnitude = expected.fold(0.0, |max: f32, value| max.max(value.abs()));
        for ((cell, actual), expected) in actual.indexed_iter().zip(expected) {
            let is_close = (actual - expected).abs() <= 1e-4 * magnitude;
            assert!(is_close, "matrix {index}, cell {cell:?}: {actual}, expected {expected}");
        }
    }
}

/// Asserts that NVRTC compiles `module` for the architectures from Turing to Blackwell.
pub fn assert_module_compiles(module: &KernelModule) {
    for capability in [75, 80, 90, 120] {
        module.compile_cubin(capability).unwrap();
    }
}

/// Creates an array of uniform values in `[-1, 1)`, seeded by its shape.
pub fn create_random_array(row_count: usize, column_count: usize) -> Array2<f32> {
    let mut rng = create_rng(row_count as u64, column_count as u64);
    Array2::from_shape_fn((row_count, column_count), |_| rng.random_range(-1.0..1.0))
}

/// Copies `array` to `device`.
pub fn upload_array(device: &Device, array: &Array2<f32>) -> Matrix {
    device.upload(array.view()).unwrap()
}

#[test]
#[ignore = "needs NVRTC"]
fn cuda_module_compiles() {
    use crate::operations::kernels::KERNELS;
    assert_module_compiles(&KERNELS);
    let error = KERNELS.compile_cubin(1).unwrap_err();
    assert!(error.to_string().contains("compute capability 0.1"));
}
