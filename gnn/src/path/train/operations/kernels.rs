//! The CUDA module of the path model.

use rgr_tensor::cuda::KernelModule;

pub(super) static KERNELS: KernelModule = KernelModule {
    name: "rgr-gnn",
    sources: &[
        include_str!("rule_weights.cu"),
        include_str!("linear_weights.cu"),
        include_str!("softmax_loss.cu"),
    ],
};

/// The maximum number of partial sums of the gradient of a shared parameter.
pub(super) const MAX_PARTIAL_SUMS: usize = 1 << 13;

#[test]
#[ignore = "needs NVRTC"]
fn cuda_module_compiles() {
    rgr_tensor::testing::assert_module_compiles(&KERNELS);
}
