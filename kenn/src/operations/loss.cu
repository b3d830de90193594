WARP_KERNEL compute_multi_label_loss(Table<double> sums, Matrix gradient, Matrix values, Matrix targets) {
    sum_by_warps(sums, targets.size(), [&](u64 index) {
        const float z = values[index];
        gradient[index] = (compute_sigmoid(z) - targets[index]) / targets.rows;
        return fmaxf(z, 0) - z * targets[index] + log1pf(compute_exp(-fabsf(z)));
    });
}

WARP_KERNEL compute_single_label_loss(Table<double> sums, Matrix gradient, Matrix values, Matrix targets,
                                      float power) {
    sum_by_warps(sums, targets.rows, [&](u32 row) {
        float maximum = -3.4e38f, true_value = 0, sum = 0;
        for (u32 column = 0; column < targets.columns; column++) {
            maximum = fmaxf(maximum, values(row, column));
            true_value += values(row, column) * targets(row, column);
        }
        for (u32 column = 0; column < targets.columns; column++) sum += compute_exp(values(row, column) - maximum);
        const float log_probability = true_value - maximum - logf(sum);
        const float weight = power > 0 ? compute_exp(power * log_probability) : 1;
        for (u32 column = 0; column < targets.columns; column++) {
            const float probability = compute_exp(values(row, column) - maximum) / sum;
            gradient(row, column) = weight * (probability - targets(row, column)) / targets.rows;
        }
        return power > 0 ? (1 - weight) / power : -log_probability;
    });
}
