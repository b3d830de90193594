struct AttentionInputs {
    Csr csr;
    Matrix values, scores;
    u32 first_row;

    INLINE u32 count_heads() const { return scores.columns / 2; }

    INLINE u32 get_head_width() const { return values.columns / count_heads(); }

    INLINE float add_scores(u32 target, u32 source, u32 head) const {
        return scores(first_row + target, head) + scores(source, count_heads() + head);
    }

    // The slope of the leaky ReLU.
    INLINE float get_slope(u32 target, u32 source, u32 head) const {
        return add_scores(target, source, head) > 0 ? 1 : 0.2f;
    }

    INLINE float compute_score(u32 target, u32 source, u32 head) const {
        return get_slope(target, source, head) * add_scores(target, source, head);
    }

    INLINE float compute_coefficient(Matrix normalisers, u32 target, u32 source, u32 head) const {
        return compute_exp(compute_score(target, source, head) - normalisers(target, head));
    }

    INLINE float compute_coefficient_gradient(Matrix output_gradient, u32 target, u32 source, u32 head) const {
        float dot = 0;
        for (u32 column = head * get_head_width(); column < (head + 1) * get_head_width(); column++) {
            dot += output_gradient(target, column) * values(source, column);
        }
        return dot;
    }
};

KERNEL normalise_attention(Matrix normalisers, AttentionInputs inputs) {
    DECLARE_CELL(target, head, normalisers.rows, normalisers.columns);
    const Csr& csr = inputs.csr;
    normalisers(target, head) = compute_log_sum_exp(csr.starts[target], csr.starts[target + 1], [&](u32 entry) {
        return inputs.compute_score(target, csr.columns[entry], head);
    });
}

KERNEL apply_attention(Matrix output, AttentionInputs inputs, Matrix normalisers) {
    DECLARE_CELL(target, column, output.rows, output.columns);
    const u32 head = column / inputs.get_head_width();
    float sum = 0;
    FOR_ENTRIES(entry, inputs.csr, target) {
        const u32 source = inputs.csr.columns[entry];
        sum += inputs.compute_coefficient(normalisers, target, source, head) * inputs.values(source, column);
    }
    output(target, column) = sum;
}

// For each target and head: the gradient of its score, then the mean gradient of its coefficients.
KERNEL backpropagate_targets(Matrix output, AttentionInputs inputs, Matrix normalisers, Matrix output_gradient) {
    DECLARE_CELL(target, head, output.rows, inputs.count_heads());
    float mean_gradient = 0, mean_product = 0, mean_slope = 0;
    FOR_ENTRIES(entry, inputs.csr, target) {
        const u32 source = inputs.csr.columns[entry];
        const float coefficient = inputs.compute_coefficient(normalisers, target, source, head);
        const float slope = inputs.get_slope(target, source, head);
        const float gradient = inputs.compute_coefficient_gradient(output_gradient, target, source, head);
        mean_gradient += coefficient * gradient;
        mean_product += coefficient * slope * gradient;
        mean_slope += coefficient * slope;
    }
    output(target, head) = mean_product - mean_gradient * mean_slope;
    output(target, inputs.count_heads() + head) = mean_gradient;
}

KERNEL backpropagate_scores(Matrix output, AttentionInputs inputs, Matrix normalisers, Matrix output_gradient,
                            Csr transposed, Matrix targets) {
    DECLARE_CELL(source, head, output.rows, inputs.count_heads());
    float sum = 0;
    FOR_ENTRIES(entry, transposed, source) {
        const u32 target = transposed.columns[entry];
        const float gradient = inputs.compute_coefficient_gradient(output_gradient, target, source, head);
        sum += inputs.compute_coefficient(normalisers, target, source, head) * inputs.get_slope(target, source, head) *
               (gradient - targets(target, inputs.count_heads() + head));
    }
    output(source, head) = source < targets.rows ? targets(source, head) : 0;
    output(source, inputs.count_heads() + head) = sum;
}

KERNEL backpropagate_values(Matrix output, AttentionInputs inputs, Matrix normalisers, Matrix output_gradient,
                            Csr transposed) {
    DECLARE_CELL(source, column, output.rows, output.columns);
    const u32 head = column / inputs.get_head_width();
    float sum = 0;
    FOR_ENTRIES(entry, transposed, source) {
        const u32 target = transposed.columns[entry];
        sum += inputs.compute_coefficient(normalisers, target, source, head) * output_gradient(target, column);
    }
    output(source, column) = sum;
}
