// The kernels of `rule_weights.rs`. `CudaTables` describes their tables.

constexpr u32 INPUT_COUNT = 14, HIDDEN_WIDTH = 32;

INLINE bool is_mined(float log_confidence) { return log_confidence > -3e38f; }

INLINE float compute_hidden_unit(Matrix inputs, Matrix mlp, u32 row, u32 unit) {
    float sum = 0;
    for (u32 input = 0; input < INPUT_COUNT; input++) sum += inputs(row, input) * mlp(input, unit);
    return sum / (1 + fabsf(sum));
}

// Without guidance, `mlp` has no rows.
KERNEL compute_rule_weights(Matrix output, Table<u32> rules, Matrix inputs, Matrix log_confidences, Matrix mlp,
                            Matrix offsets, Matrix residuals, Matrix boosts, float base, float max_weight,
                            u32 max_length) {
    DECLARE_CELL(rule, left_out, rules.rows, 2);
    const u32 row = rules(rule, 1 + left_out);
    const bool mined = is_mined(log_confidences[row]) && rules(rule, 3) <= max_length;
    float logarithm = offsets[rules(rule, 0)] + residuals[rule];
    if (mined && mlp.rows) {
        logarithm += base + log_confidences[row];
        for (u32 unit = 0; unit < HIDDEN_WIDTH; unit++) {
            logarithm += compute_hidden_unit(inputs, mlp, row, unit) * mlp(INPUT_COUNT, unit);
        }
    }
    output(row, 0) = mined ? fminf(expf(logarithm), max_weight) : 0;
    output(row, 1) = mined ? boosts[rule] : 0;
}

KERNEL backpropagate_to_rules(Matrix grad_residuals, Matrix grad_boosts, Table<u32> rules,
                              Matrix log_confidences, Matrix weights, Matrix grad_weights) {
    const u64 rule = get_thread_index();
    if (rule >= rules.rows) return;
    float grad_residual = 0, grad_boost = 0;
    for (u32 left_out = 0; left_out < 2; left_out++) {
        const u32 row = rules(rule, 1 + left_out);
        grad_residual += weights(row, 0) * grad_weights(row, 0);
        grad_boost += is_mined(log_confidences[row]) ? grad_weights(row, 1) : 0;
    }
    grad_residuals[rule] = grad_residual;
    grad_boosts[rule] = grad_boost;
}

// A thread accumulates the gradient of one hidden unit in registers, over a strided set of rows.
KERNEL backpropagate_to_mlp(Matrix partials, Matrix inputs, Matrix mlp, Matrix weights, Matrix grad_weights) {
    DECLARE_CELL(part, unit, partials.rows, HIDDEN_WIDTH);
    float sums[INPUT_COUNT + 1] = {};
    for (u64 row = part; row < weights.rows; row += partials.rows) {
        const float grad_output = weights(row, 0) * grad_weights(row, 0);
        const float hidden = compute_hidden_unit(inputs, mlp, row, unit), complement = 1 - fabsf(hidden);
        const float grad_sum = grad_output * mlp(INPUT_COUNT, unit) * complement * complement;
        for (u32 input = 0; input < INPUT_COUNT; input++) sums[input] += inputs(row, input) * grad_sum;
        sums[INPUT_COUNT] += grad_output * hidden;
    }
    for (u32 input = 0; input <= INPUT_COUNT; input++) partials(part, input * HIDDEN_WIDTH + unit) = sums[input];
}
