// Runs a kernel's threads one index a time. Those of a warp are coroutines that switch index each shuffle.
#pragma once

#include <setjmp.h>
#include <ucontext.h>

#include <functional>

#include "cuda.h"

struct Lane {
    jmp_buf resume;
    bool started, finished;
    unsigned shuffle_count;
    // The values of this shuffle and the previous one, since a lane can be one shuffle ahead.
    double sent[2];
    char stack[1 << 16];
};

inline Lane lanes[32];
inline jmp_buf scheduler;
inline const std::function<void()>* body;
inline bool in_warp;

inline void yield_lane() {
    if (!_setjmp(lanes[threadIdx.x % 32].resume)) _longjmp(scheduler, 1);
}

inline double shuffle_value(double value, unsigned distance) {
    CHECK(in_warp);
    const unsigned lane_index = threadIdx.x % 32, round = lanes[lane_index].shuffle_count++;
    lanes[lane_index].sent[round % 2] = value;
    yield_lane();
    CHECK(lanes[lane_index ^ distance].shuffle_count > round);
    return lanes[lane_index ^ distance].sent[round % 2];
}

inline void run_lane_loop() {
    for (;; yield_lane()) {
        (*body)();
        lanes[threadIdx.x % 32].finished = true;
    }
}

// `ucontext` only creates the stacks: its context switches are system calls, which are too slow.
inline void resume_lane(Lane& lane) {
    if (_setjmp(scheduler)) return;
    if (lane.started) _longjmp(lane.resume, 1);
    lane.started = true;
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {lane.stack, 0, sizeof lane.stack};
    makecontext(&context, run_lane_loop, 0);
    setcontext(&context);
}

inline void run_warp(unsigned first) {
    for (Lane& lane : lanes) lane.finished = false, lane.shuffle_count = 0;
    while (!lanes[0].finished) {
        for (unsigned lane = 0; lane < 32; lane++) threadIdx.x = first + lane, resume_lane(lanes[lane]);
        for (Lane& lane : lanes) CHECK(lane.finished == lanes[0].finished);
    }
}

// Every other launch reverses the thread order, so that a kernel which depends on it fails its test.
inline void run_grid(Coordinates grid, unsigned block, bool is_warp_kernel, const std::function<void()>& kernel) {
    static bool is_reversed;
    is_reversed = !is_reversed, body = &kernel, in_warp = is_warp_kernel, blockDim = {block, 1};
    const size_t step = is_warp_kernel ? 32 : 1, count = size_t(grid.x) * block / step;
    for (blockIdx.y = 0; blockIdx.y < grid.y; blockIdx.y++) {
        for (size_t index = 0; index < count; index++) {
            const size_t thread = (is_reversed ? count - 1 - index : index) * step;
            blockIdx.x = thread / block, threadIdx.x = thread % block;
            is_warp_kernel ? run_warp(threadIdx.x) : kernel();
        }
    }
}
