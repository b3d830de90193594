//! The CUDA module of this crate.

use rgr_tensor::cuda::KernelModule;

pub static KERNELS: KernelModule = KernelModule {
    name: "rgr-kenn",
    sources: &[
        include_str!("math.cu"),
        include_str!("elementwise.cu"),
        include_str!("loss.cu"),
        include_str!("attention.cu"),
        include_str!("literal_group.cu"),
        include_str!("log_sum_exp.cu"),
        include_str!("boost.cu"),
    ],
};

/// Calls the unsafe `Cuda::launch_kernel` with a kernel of [`KERNELS`].
macro_rules! launch {
    ($gpu:ident, $kernel:literal, $thread_count:expr, $($argument:expr),+) => {
        $gpu.launch_kernel(&super::kernels::KERNELS, $kernel, $thread_count, &[$($argument),+])
    };
}
pub(super) use launch;
