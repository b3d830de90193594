//! Opening a GPU, and launching kernels on it.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::cublas::CudaBlas;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, result, sys};
use foldhash::HashMap;

use super::compile::KernelModule;
use crate::error::{DeviceError, Result, narrow_size};
use crate::matrix::Matrix;

/// Threads per block.
const BLOCK_SIZE: usize = 256;
/// Threads per warp.
pub const WARP_SIZE: usize = 32;

/// The stream of every [`Cuda`] in the process, so that a matrix is valid with any of them.
static STREAM: Mutex<Option<Arc<CudaStream>>> = Mutex::new(None);

type KernelTable = Arc<HashMap<&'static str, CudaFunction>>;

/// A handle to a GPU. Clones share its kernels and counters.
#[derive(Clone)]
pub struct Cuda(pub(crate) Arc<CudaState>);

pub(crate) struct CudaState {
    name: String,
    modules: Mutex<HashMap<&'static str, KernelTable>>,
    launch_count: AtomicU64,
    pub byte_count: AtomicU64,
    pub stream: Arc<CudaStream>,
    pub blas: Mutex<CudaBlas>,
    /// Memory that an operation needs only between its own kernels.
    pub scratch: Mutex<[Matrix; 8]>,
    pub warp_sums: Mutex<Matrix<f64>>,
}

/// Counters of the work submitted to a GPU.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    /// The number of kernel launches, device copies and cuBLAS calls.
    pub launches: u64,
    /// The total size of their arguments: the memory traffic if each byte were accessed once.
    pub bytes: u64,
}

/// A `#[repr(C)]` value that is passed to a kernel parameter of the same layout.
pub trait KernelArgument {}

impl KernelArgument for u32 {}
impl KernelArgument for f32 {}
impl<T: KernelArgument, const N: usize> KernelArgument for [T; N] {}

/// Ignores poisoning: the mutexes guard only scratch memory and handles, which remain valid.
pub(crate) fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns an error for a missing library, where cudarc would panic.
fn require_library(
    is_present: unsafe fn() -> bool,
    library: &'static str,
    remedy: &'static str,
) -> Result {
    // SAFETY: this loads NVIDIA's library, whose initialisers are sound.
    unsafe { is_present() }.then_some(()).ok_or(DeviceError::MissingLibrary { library, remedy })
}

impl Cuda {
    pub(crate) fn new() -> Result<Self> {
        const REMEDY: &str = "install it from CUDA 12 or 13, and put it on the library path";
        let driver = "the NVIDIA driver (libcuda)";
        require_library(sys::is_culib_present, driver, "install it, or train on the CPU")?;
        let context = CudaContext::new(0)?;
        require_library(cudarc::nvrtc::sys::is_culib_present, "NVRTC (libnvrtc)", REMEDY)?;
        require_library(cudarc::cublas::sys::is_culib_present, "cuBLAS (libcublas)", REMEDY)?;
        // SAFETY: with one stream, stream order is all the synchronisation that is needed.
        unsafe { context.disable_event_tracking() };
        let stream = match &mut *lock_mutex(&STREAM) {
            Some(stream) => Arc::clone(stream),
            vacant => Arc::clone(vacant.insert(context.new_stream()?)),
        };
        Ok(Self(Arc::new(CudaState {
            name: context.name()?,
            modules: Mutex::default(),
            launch_count: AtomicU64::new(0),
            byte_count: AtomicU64::new(0),
            blas: Mutex::new(CudaBlas::new(Arc::clone(&stream))?),
            stream,
            scratch: Mutex::default(),
            warp_sums: Mutex::default(),
        })))
    }

    /// The product name of the GPU.
    pub fn get_name(&self) -> &str {
        &self.0.name
    }

    /// The work submitted since the GPU was opened.
    pub fn get_traffic(&self) -> Traffic {
        let launches = self.0.launch_count.load(Ordering::Relaxed);
        Traffic { launches, bytes: self.0.byte_count.load(Ordering::Relaxed) }
    }

    /// Returns the kernels of `module`, which is compiled at the first call.
    pub(crate) fn load_module(&self, module: &KernelModule) -> Result<KernelTable> {
        let mut modules = lock_mutex(&self.0.modules);
        if !modules.contains_key(module.name) {
            let context = self.0.stream.context();
            let (major, minor) = context.compute_capability()?;
            let loaded = context.load_module(module.compile_cubin(10 * major + minor)?)?;
            let kernels = module.list_kernels().map(|name| Ok((name, loaded.load_function(name)?)));
            modules.insert(module.name, Arc::new(kernels.collect::<Result<_>>()?));
        }
        Ok(Arc::clone(&modules[module.name]))
    }

    /// Launches a kernel of `module` on at least `thread_count` threads.
    ///
    /// # Safety
    /// `arguments` must match the kernel's parameters in number and layout, the matrices that they
    /// view must still be allocated, and every index that the kernel computes must be in range.
    pub unsafe fn launch_kernel(
        &self,
        module: &KernelModule,
        kernel: &'static str,
        thread_count: usize,
        arguments: &[&dyn KernelArgument],
    ) -> Result {
        // SAFETY: the caller upholds the same contract.
        unsafe { self.launch_grid(module, kernel, (thread_count, 1), arguments) }
    }

    /// Like [`launch_kernel`](Self::launch_kernel), with `grid_height` values of `blockIdx.y`.
    pub(crate) unsafe fn launch_grid(
        &self,
        module: &KernelModule,
        kernel: &'static str,
        (thread_count, grid_height): (usize, usize),
        arguments: &[&dyn KernelArgument],
    ) -> Result {
        let kernels = self.load_module(module)?;
        let function = kernels
            .get(kernel)
            .ok_or(DeviceError::UnknownKernel { module: module.name, kernel })?;
        if thread_count == 0 {
            return Ok(());
        }
        let block_count = narrow_size("the block count", thread_count.div_ceil(BLOCK_SIZE))?;
        let pointers = arguments.iter().map(|&value| std::ptr::from_ref(value).cast_mut().cast());
        // The driver ignores the null terminator, by which the emulator counts the arguments.
        let mut pointers: Vec<*mut c_void> = pointers.chain([std::ptr::null_mut()]).collect();
        let (grid, block) = ((block_count, grid_height as u32, 1), (BLOCK_SIZE as u32, 1, 1));
        self.begin_launch()?;
        // SAFETY: the caller guarantees the arguments. The driver copies them before it returns,
        // and the memory that they point to is freed in stream order.
        Ok(unsafe {
            let (function, stream) = (function.cu_function(), self.0.stream.cu_stream());
            result::launch_kernel(function, grid, block, 0, stream, &mut pointers)
        }?)
    }

    /// Counts a launch, and binds the context to the calling thread, which may be any of a pool.
    pub(crate) fn begin_launch(&self) -> Result {
        self.0.launch_count.fetch_add(1, Ordering::Relaxed);
        Ok(self.0.stream.context().bind_to_thread()?)
    }
}

impl std::fmt::Debug for Cuda {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_tuple("Cuda").field(&self.0.name).finish()
    }
}
