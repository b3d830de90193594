// The kernels of `linear_weights.rs`. `CudaTables` describes `priors`.

constexpr u32 GROUP_COUNT = 14;
// The columns of `groups`.
enum GroupColumn : u32 { MIN_WEIGHT, MAX_WEIGHT, RESIDUAL_FACTOR };

KERNEL compute_linear_weights(Matrix output, Table<u32> priors, Matrix groups, Matrix shared, Matrix residuals) {
    const u64 index = get_thread_index();
    if (index >= output.size()) return;
    const u32 group = priors(index, 0);
    const float weight = residuals[index] * groups(group, RESIDUAL_FACTOR) + shared[group] * __uint_as_float(priors(index, 1));
    output[index] = fminf(fmaxf(weight, groups(group, MIN_WEIGHT)), groups(group, MAX_WEIGHT));
}

KERNEL backpropagate_to_groups(Matrix partials, Matrix grad_residuals, Table<u32> priors, Matrix groups,
                               Matrix weights, Matrix grad_weights) {
    const u64 part = get_thread_index();
    if (part >= partials.rows) return;
    float sums[GROUP_COUNT] = {};
    for (u64 index = part; index < weights.size(); index += partials.rows) {
        const u32 own = priors(index, 0);
        const bool can_move = grad_weights[index] > 0 ? weights[index] > groups(own, MIN_WEIGHT)
                                                      : weights[index] < groups(own, MAX_WEIGHT);
        const float gradient = can_move ? grad_weights[index] : 0;
        grad_residuals[index] = gradient * groups(own, RESIDUAL_FACTOR);
        for (u32 group = 0; group < GROUP_COUNT; group++) {
            sums[group] += group == own ? gradient * __uint_as_float(priors(index, 1)) : 0;
        }
    }
    for (u32 group = 0; group < GROUP_COUNT; group++) partials(part, group) = sums[group];
}
