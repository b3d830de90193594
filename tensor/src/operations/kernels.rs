//! The kernel module of the built-in operations.

use crate::cuda::KernelModule;

pub static KERNELS: KernelModule = KernelModule {
    name: "rgr-tensor",
    sources: &[
        include_str!("adam.cu"),
        include_str!("cross_entropy.cu"),
        include_str!("reduce.cu"),
        include_str!("sddmm.cu"),
        include_str!("spmm.cu"),
    ],
};
