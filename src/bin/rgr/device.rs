//! `--device`.

use anyhow::Result;
use rgr::Backend;
use serde_json::{Value, json};

#[derive(Clone, Copy, clap::ValueEnum)]
enum DeviceName {
    /// The CPU, until the CUDA code has been checked on a GPU
    Auto,
    /// All threads
    Cpu,
    /// The first NVIDIA GPU in CUDA_VISIBLE_DEVICES
    Cuda,
}

#[derive(clap::Args)]

pub struct DeviceArgs {
    /// Where to train
    #[arg(long, value_enum, default_value_t = DeviceName::Auto)]
    device: DeviceName,
}

impl DeviceArgs {
    pub fn open_backend(&self) -> Result<Backend> {
        Ok(match self.device {
            DeviceName::Auto | DeviceName::Cpu => Backend::Cpu,
            DeviceName::Cuda => Backend::cuda()?,
        })
    }
}

/// The backend as `--device` names it.
pub fn get_device_name(backend: &Backend) -> &'static str {
    match backend {
        Backend::Cpu => "cpu",
        Backend::Cuda(_) => "cuda",
    }
}

/// The GPU's name, kernel launches and transferred bytes, or null on the CPU.
pub fn describe_gpu(backend: &Backend) -> Value {
    let Backend::Cuda(gpu) = backend else { return Value::Null };
    let traffic = gpu.get_traffic();
    json!({ "name": gpu.get_name(), "launches": traffic.launches, "bytes": traffic.bytes })
}
