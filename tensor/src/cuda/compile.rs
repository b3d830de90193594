//! Kernel source, and its compilation with NVRTC.

use std::ffi::{CStr, CString};

use cudarc::nvrtc::{Ptx, result, sys};

use crate::error::{DeviceError, Result};

/// The CUDA source of one crate's kernels.
#[derive(Debug)]
pub struct KernelModule {
    /// A unique name, by which the compiled module is cached.
    pub name: &'static str,
    /// The source files. They are concatenated in this order, after `common.cu`.
    pub sources: &'static [&'static str],
}

impl KernelModule {
    /// The names declared by lines that start with `KERNEL` or `WARP_KERNEL`.
    pub(super) fn list_kernels(&self) -> impl Iterator<Item = &'static str> {
        self.sources.iter().flat_map(|source| source.lines()).filter_map(|line| {
            let declaration = line.trim_start_matches("WARP_").strip_prefix("KERNEL ")?;
            Some(declaration.split_once('(')?.0)
        })
    }

    /// Compiles machine code for a compute capability, such as 90. Unlike PTX, it loads in a driver
    /// of an earlier minor version than NVRTC.
    pub(crate) fn compile_cubin(&self, capability: i32) -> Result<Ptx> {
        let create_error = |log| DeviceError::Compilation { module: self.name, capability, log };
        let source = CString::new([include_str!("common.cu"), &self.sources.concat()].concat())
            .map_err(|error| create_error(error.to_string()))?;
        let program = result::create_program(&source, Some(c"rgr.cu"))?;
        let options = [format!("--gpu-architecture=sm_{capability}"), "--std=c++17".into()];
        // SAFETY: `program` lives until the last call, and each buffer has the size NVRTC reports.
        unsafe {
            let cubin = result::compile_program(program, &options).and_then(|()| {
                let mut size = 0;
                sys::nvrtcGetCUBINSize(program, &mut size).result()?;
                let mut cubin = vec![0_u8; size];
                sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().map(|()| cubin)
            });
            let log = result::get_program_log(program)?;
            result::destroy_program(program)?;
            let log = CStr::from_ptr(log.as_ptr()).to_string_lossy();
            let cubin =
                cubin.map_err(|error| create_error(format!("{:?}: {}", error.0, log.trim())));
            cubin.map(Ptx::from_binary)
        }
    }
}
