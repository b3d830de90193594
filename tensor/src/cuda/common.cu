// Definitions for all kernels. Each struct has the same layout as a `*View` struct in Rust.

// The threads of a KERNEL are independent. In a WARP_KERNEL, the 32 threads of a warp cooperate.
#define KERNEL extern "C" __global__ void
#define WARP_KERNEL KERNEL
#define INLINE __device__ __forceinline__

// The emulator defines CHECK as an assertion.
#ifndef CHECK
#define CHECK(condition)
#endif

using u32 = unsigned int;
using u64 = unsigned long long;

constexpr u32 WARP_SIZE = 32;

// N adjacent columns, which one instruction loads.
template <u32 N> struct alignas(4 * N) Vector {
    float lanes[N];
};

template <class T> struct Table {
    T* values;
    u32 rows, columns;

    INLINE u64 size() const { return u64(rows) * columns; }

    INLINE T& operator[](u64 index) const {
        CHECK(index < size());
        return values[index];
    }

    INLINE T& operator()(u32 row, u32 column) const {
        CHECK(row < rows && column < columns);
        return values[u64(row) * columns + column];
    }

    template <u32 N> INLINE Vector<N>& get_vector(u32 row, u32 column) const {
        CHECK(column % N == 0 && columns % N == 0);
        return reinterpret_cast<Vector<N>&>((*this)(row, column));
    }
};

using Matrix = Table<float>;

struct Csr {
    Table<u32> starts, columns, slots, segments, segment_starts;

    INLINE u32 get_slot(u32 entry) const { return slots.rows ? slots[entry] : 0; }
};

#define FOR_ENTRIES(entry, csr, row) \
    for (u32 entry = (csr).starts[row], end_ = (csr).starts[(row) + 1]; entry < end_; entry++)

INLINE u64 get_thread_index() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }

// Declares this thread's `row` and `column`, and returns from threads beyond the last row.
#define DECLARE_CELL(row, column, rows, columns)             \
    if (get_thread_index() >= u64(rows) * (columns)) return; \
    const u32 row = get_thread_index() / (columns), column = get_thread_index() % (columns)

// Returns the sum of `value` over the warp, in every thread.
template <class T> INLINE T sum_warp(T value) {
    for (u32 distance = WARP_SIZE / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(0xFFFFFFFF, value, distance);
    }
    return value;
}

// Sums `get_term(0)` to `get_term(count - 1)` into one partial sum per warp.
template <class F> INLINE void sum_by_warps(Table<double> sums, u64 count, F get_term) {
    DECLARE_CELL(warp, lane, sums.rows, WARP_SIZE);
    double sum = 0;
    for (u64 index = get_thread_index(); index < count; index += u64(sums.rows) * WARP_SIZE) sum += get_term(index);
    sum = sum_warp(sum);
    if (lane == 0) sums[warp] = sum;
}

// Uses the hash of `activation.rs`, so that both devices drop the same values.
struct Activation {
    float ceiling, scale;
    u32 threshold, seed;

    INLINE float apply_forward(float value, u64 index) const {
        u32 hash = (u32(index) + seed) * 0x9E3779B1u;
        hash = (hash ^ (hash >> 15) ^ seed) * 0x85EBCA6Bu;
        const float clipped = value < ceiling ? value : ceiling;
        return hash >= threshold && clipped >= 0 ? clipped * scale : -0.0f;
    }

    INLINE float apply_backward(float gradient, float output) const {
        return __float_as_uint(output) < __float_as_uint(ceiling * scale) ? gradient * scale : 0;
    }
};
