// The join and the group-by. A row of `sums` has each clause's summed softmax weight and derivative.
KERNEL sum_softmax_weights(Matrix sums, LiteralGroup group, Groundings groundings) {
    DECLARE_CELL(row, clause, sums.rows, group.log_sums.columns);
    const bool is_unary = !groundings.csr.starts.rows;
    float sum = is_unary ? 1 : 0, derivative = 0;
    if (!is_unary) {
        const float own = group.log_sums(group.first_row + row, clause);
        FOR_ENTRIES(entry, groundings.csr, row) {
            const float softmax = groundings.compute_softmax(own, entry, clause).own;
            sum += softmax;
            derivative += softmax * (1 - softmax);
        }
    }
    sums(row, 2 * clause) = sum;
    sums(row, 2 * clause + 1) = derivative;
}

// A thread processes a whole row, since several clauses can change one predicate.
KERNEL apply_boost(Matrix output, LiteralGroup group, Matrix sums) {
    if (get_thread_index() >= output.rows) return;
    const u32 row = get_thread_index();
    for (u32 clause = 0; clause < count_clauses(group.literals); clause++) {
        group.distribute_amount(output, row, clause, sums(row, 2 * clause) * group.weights[clause] * group.get_scale(row));
    }
}

KERNEL backpropagate_boost(Matrix input_gradient, Matrix sum_gradient, Matrix weight_gradient,
                           LiteralGroup group, Matrix sums, Matrix output_gradient) {
    if (get_thread_index() >= sums.rows) return;
    const u32 row = get_thread_index();
    for (u32 clause = 0; clause < sum_gradient.columns; clause++) {
        float amount_gradient = 0;
        const float factor = group.get_scale(row) * group.weights[clause];
        const float sum = sums(row, 2 * clause), derivative = sums(row, 2 * clause + 1);
        if (clause < count_clauses(group.literals)) {
            group.visit_literals(row, clause, [&](u32 column, float sign, float softmax) {
                amount_gradient += sign * softmax * output_gradient(row, column);
            });
            group.visit_literals(row, clause, [&](u32 column, float sign, float softmax) {
                const float within_group = sum * (output_gradient(row, column) - sign * amount_gradient);
                input_gradient(row, column) += factor * softmax * (within_group + sign * amount_gradient * derivative);
            });
        }
        sum_gradient(row, clause) = amount_gradient * factor;
        weight_gradient(row, clause) = amount_gradient * group.get_scale(row) * sum;
    }
}

// The gradient of a group's log-sum-exp through the softmax weights of the other groups.
KERNEL sum_cross_gradients(Matrix output, LiteralGroup group, Groundings groundings) {
    DECLARE_CELL(row, clause, output.rows, output.columns);
    const Matrix by_column = groundings.by_column.gradient, by_slot = groundings.by_slot.gradient;
    const float own = group.log_sums(group.first_row + row, clause);
    float sum = 0;
    FOR_ENTRIES(entry, groundings.csr, row) {
        const GroupSoftmax softmax = groundings.compute_softmax(own, entry, clause);
        if (by_column.rows) sum -= softmax.own * softmax.by_column * by_column(groundings.csr.columns[entry], clause);
        if (by_slot.rows) sum -= softmax.own * softmax.by_slot * by_slot(groundings.csr.get_slot(entry), clause);
    }
    output(row, clause) = sum;
}

KERNEL distribute_amounts(Matrix output, LiteralGroup group, Matrix amounts) {
    if (get_thread_index() >= output.rows) return;
    const u32 row = get_thread_index();
    for (u32 clause = 0; clause < count_clauses(group.literals); clause++) {
        group.distribute_amount(output, row, clause, amounts(row, clause));
    }
}
