struct ParameterUpdate {
    Matrix weights, mean, square, gradient, floor, lower, upper;
    float step_size, betas[2], correction, epsilon, weight_decay, range[2], penalty;
};

struct ParameterUpdates {
    ParameterUpdate items[24];
};

INLINE float flush_to_zero(float moment) { return fabsf(moment) < 1e-30f ? 0 : moment; }

// Fuses the soft bounds, the weight decay, Adam and the clamp, for up to 24 parameters.
KERNEL update_parameters(const __grid_constant__ ParameterUpdates updates) {
    const ParameterUpdate& update = updates.items[blockIdx.y];
    const u64 index = get_thread_index();
    if (index >= update.weights.size()) return;
    float weight = update.weights[index], gradient = update.gradient[index];
    if (update.lower.rows) {
        gradient += 2 * update.penalty * (fmaxf(weight - update.upper[index], 0) - fmaxf(update.lower[index] - weight, 0));
    }
    gradient += update.weight_decay * weight;
    const float beta1 = update.betas[0], beta2 = update.betas[1];
    const float mean = flush_to_zero(beta1 * update.mean[index] + (1 - beta1) * gradient);
    const float square = flush_to_zero(beta2 * update.square[index] + (1 - beta2) * gradient * gradient);
    weight -= update.step_size * mean / (sqrtf(square / update.correction) + update.epsilon);
    weight = fminf(fmaxf(weight, update.range[0]), update.range[1]);
    update.weights[index] = update.floor.rows ? fmaxf(weight, update.floor[index]) : weight;
    update.mean[index] = mean;
    update.square[index] = square;
}
