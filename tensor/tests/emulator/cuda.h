// The subset of CUDA C++ that the kernels use, for a host compiler.
#pragma once

#include <math.h>

#include <bit>
#include <cstdio>
#include <cstdlib>

#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define CHECK(condition) ((condition) ? void() : abort_check(#condition))

struct Coordinates {
    unsigned x, y;
};

inline Coordinates blockIdx, blockDim, threadIdx;
inline const char* current_kernel = "the driver";

[[noreturn]] inline void abort_check(const char* condition) {
    fprintf(stderr, "emulator: check failed in %s: %s\n", current_kernel, condition);
    abort();
}

inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }

// Waits for the warp's other threads, and returns the value of the lane whose index differs by XOR `distance`.
double shuffle_value(double value, unsigned distance);

template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned distance) {
    CHECK(mask == 0xFFFFFFFF);
    return shuffle_value(value, distance);
}
