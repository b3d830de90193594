// An emulator of the CUDA 12 driver and of cuBLAS, which runs the real kernels on the CPU.
//
// It checks arguments, indices and alignment, and fills new allocations with NaN. It cannot detect a
// race between concurrent threads, and does not model the speed or behaviour of NVIDIA's libraries.

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "threads.h"

namespace kernels {
#include "kernels.cu"
}

enum { SUCCESS, OUT_OF_MEMORY = 2, NO_DEVICE = 100, INVALID_IMAGE = 200, NOT_FOUND = 500 };

static std::mutex gpu;
static std::map<char*, size_t> allocations;
static size_t allocated_bytes;
static thread_local void* context;

static size_t get_capacity() {
    const char* bytes = getenv("RGR_EMULATED_BYTES");
    return bytes ? atoll(bytes) : size_t(16) << 30;
}

static void check_range(const void* address, size_t bytes) {
    auto after = allocations.upper_bound((char*)address);
    CHECK(after != allocations.begin());
    const auto [start, size] = *--after;
    CHECK((char*)address + bytes <= start + size);
}

struct Kernel {
    const char* name;
    bool is_warp_kernel;
    std::function<std::function<void()>(void**)> bind;
};

template <class... P> static Kernel wrap_kernel(const char* name, bool is_warp_kernel, void (*kernel)(P...)) {
    static_assert((sizeof(P) + ...) <= 4096 - 8 * sizeof...(P));
    return {name, is_warp_kernel, [kernel](void** arguments) -> std::function<void()> {
        const size_t count = std::find(arguments, arguments + 99, nullptr) - arguments;
        CHECK(count == sizeof...(P));
        const auto take_argument = [&] { return *arguments++; };
        const std::tuple<P...> values{*(P*)take_argument()...};
        return [kernel, values] { std::apply(kernel, values); };
    }};
}

#define ENTRY(module, name, is_warp_kernel) wrap_kernel(#name, is_warp_kernel, kernels::module::name),
static const Kernel all_kernels[] = {
#include "entries.inc"
};

static int copy_bytes(void* to, const void* from, size_t bytes, bool to_gpu, bool from_gpu) {
    std::lock_guard lock(gpu);
    CHECK(context);
    if (to_gpu) check_range(to, bytes);
    if (from_gpu) check_range(from, bytes);
    return memcpy(to, from, bytes), SUCCESS;
}

#define API extern "C" __attribute__((visibility("default"))) int

API cuInit(unsigned) {
    const char* visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible && !*visible ? NO_DEVICE : SUCCESS;
}
API cuGetErrorString(int, const char** text) { return *text = "the emulated driver returned an error", SUCCESS; }
// NVRTC calls this to locate its compilation cache.
API cuGetExportTable(const void** table, const void*) { return *table = nullptr, NOT_FOUND; }
API cuDeviceGet(int* device, int) { return *device = 0, SUCCESS; }
API cuDeviceGetName(char* name, int, int) { return strcpy(name, "emulated on the CPU"), SUCCESS; }
// Compute capability 9.0, with memory pools.
API cuDeviceGetAttribute(int* value, int attribute, int) { return *value = attribute == 75 ? 9 : attribute == 115, SUCCESS; }
API cuDevicePrimaryCtxRetain(void** primary, int) { return *primary = &gpu, SUCCESS; }
API cuDevicePrimaryCtxRelease_v2(int) { return SUCCESS; }
API cuCtxGetCurrent(void** current) { return *current = context, SUCCESS; }
API cuCtxSetCurrent(void* current) { return context = current, SUCCESS; }
API cuStreamCreate(void** stream, unsigned) { return *stream = &allocated_bytes, SUCCESS; }
API cuStreamDestroy_v2(void*) { return SUCCESS; }
API cuStreamSynchronize(void*) { return SUCCESS; }
API cuModuleUnload(void*) { return SUCCESS; }
API cuMemGetInfo_v2(size_t* free, size_t* total) { return *total = get_capacity(), *free = *total - allocated_bytes, SUCCESS; }
API cuMemcpyHtoDAsync_v2(void* to, void* from, size_t bytes, void*) { return copy_bytes(to, from, bytes, true, false); }
API cuMemcpyDtoHAsync_v2(void* to, void* from, size_t bytes, void*) { return copy_bytes(to, from, bytes, false, true); }
API cuMemcpyDtoDAsync_v2(void* to, void* from, size_t bytes, void*) { return copy_bytes(to, from, bytes, true, true); }

API cuModuleLoadData(void** module, const char* image) {
    return *module = &allocations, memcmp(image, "\177ELF", 4) ? INVALID_IMAGE : SUCCESS;
}

API cuModuleGetFunction(const Kernel** function, void*, const char* name) {
    for (const Kernel& kernel : all_kernels) {
        if (!strcmp(kernel.name, name)) return *function = &kernel, SUCCESS;
    }
    return NOT_FOUND;
}

API cuMemAllocAsync(char** address, size_t bytes, void*) {
    std::lock_guard lock(gpu);
    CHECK(context && bytes > 0);
    if (allocated_bytes + bytes > get_capacity()) return OUT_OF_MEMORY;
    *address = (char*)memset(malloc(bytes), 0xFF, bytes);
    return allocated_bytes += allocations[*address] = bytes, SUCCESS;
}

API cuMemFreeAsync(char* address, void*) {
    std::lock_guard lock(gpu);
    allocated_bytes -= allocations.at(address);
    memset(address, 0xFF, allocations.extract(address).mapped());
    return free(address), SUCCESS;
}

API cuLaunchKernel(const Kernel* kernel, unsigned x, unsigned y, unsigned z, unsigned block, unsigned,
                   unsigned, unsigned, void*, void** arguments, void**) {
    std::lock_guard lock(gpu);
    current_kernel = kernel->name;
    CHECK(context && x > 0 && x < 1u << 31 && y > 0 && y < 1 << 16 && z == 1 && block % 32 == 0);
    run_grid({x, y}, block, kernel->is_warp_kernel, kernel->bind(arguments));
    return current_kernel = "the driver", SUCCESS;
}

API cublasCreate_v2(void** handle) { return *handle = &gpu, SUCCESS; }
API cublasDestroy_v2(void*) { return SUCCESS; }
API cublasSetStream_v2(void*, void*) { return SUCCESS; }

// Column-major, as in the reference BLAS.
API cublasSgemm_v2(void*, int transpose_a, int transpose_b, int m, int n, int k, const float* alpha, const float* a,
                   int lda, const float* b, int ldb, const float* beta, float* c, int ldc) {
    std::lock_guard lock(gpu);
    CHECK(context && lda >= std::max(1, transpose_a ? k : m) && ldb >= std::max(1, transpose_b ? n : k) && ldc >= m);
    check_range(a, sizeof *a * lda * (transpose_a ? m : k));
    check_range(b, sizeof *b * ldb * (transpose_b ? k : n));
    check_range(c, sizeof *c * ldc * n);
    for (size_t j = 0; j < size_t(n); j++) {
        for (size_t i = 0; i < size_t(m); i++) {
            double sum = 0;
            for (size_t l = 0; l < size_t(k); l++) {
                sum += a[transpose_a ? l + i * lda : i + l * lda] * b[transpose_b ? j + l * ldb : l + j * ldb];
            }
            c[i + j * ldc] = *alpha * sum + (*beta == 0 ? 0 : *beta * c[i + j * ldc]);
        }
    }
    return SUCCESS;
}
