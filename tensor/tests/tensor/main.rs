//! Tests of the operations, their operand checks, the training loop and the model container.

/// For each `fn(&Device)`, defines one test on the CPU and one on the GPU.
macro_rules! test_on_every_device {
    ($($function:ident),*) => {
        mod cpu {$(
            #[test]
            fn $function() {
                super::$function(&rgr_tensor::Device::Cpu);
            }
        )*}
        mod cuda {$(
            #[test]
            #[ignore = "needs a GPU or its emulator"]
            fn $function() {
                super::$function(&rgr_tensor::testing::GPU);
            }
        )*}
    };
}

mod container;
mod operand_checks;
mod operations;
mod tape;
mod training;
