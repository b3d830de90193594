// Constant beyond ±30, as on the CPU.
INLINE float compute_exp(float x) { return expf(fminf(fmaxf(x, -30), 30)); }

INLINE float compute_sigmoid(float x) { return 1 / (1 + compute_exp(-x)); }

template <class F> INLINE float compute_log_sum_exp(u32 start, u32 end, F get_value) {
    float maximum = -3.4e38f, sum = 0;
    for (u32 index = start; index < end; index++) maximum = fmaxf(maximum, get_value(index));
    for (u32 index = start; index < end; index++) sum += compute_exp(get_value(index) - maximum);
    return maximum + logf(sum);
}
