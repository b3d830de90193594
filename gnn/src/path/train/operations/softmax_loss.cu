// The kernels of `softmax_loss.rs`. `CudaTables` describes their tables.

// Odds exceed the range of a float, and the partition function is a difference of them.
INLINE double compute_odds(Matrix terms, u32 candidate) {
    return exp(double(fmaxf(fminf(terms[candidate], 200), -200)));
}

WARP_KERNEL sum_background(Table<double> background_sums, Table<u32> ranges, Matrix terms, Matrix background) {
    DECLARE_CELL(batch, lane, background_sums.rows, WARP_SIZE);
    double sum = 0;
    for (u32 candidate = ranges(batch, 0) + lane; candidate < ranges(batch, 1); candidate += WARP_SIZE) {
        sum += compute_odds(terms, candidate) * background[candidate];
    }
    sum = sum_warp(sum);
    if (lane == 0) background_sums[batch] = sum;
}

enum Total : u32 {
    GRAD_BACKGROUND, GRAD_SCALE, TRAINING_LOSS, TRAINING_WEIGHT, VALIDATION_LOSS, VALIDATION_WEIGHT, TOTAL_COUNT
};

// One warp computes the softmax of one query.
WARP_KERNEL compute_query_losses(Table<double> query_totals, Matrix grad_sums, Matrix grad_pair_terms,
                                 Matrix grad_terms, Table<u32> query_batches, Table<u32> query_bounds,
                                 Csr candidates, Csr excluded, Matrix weights, Matrix sums, Matrix pair_terms,
                                 Matrix terms, Matrix background, Table<double> background_sums,
                                 Table<u32> scale_indices, Matrix linear) {
    DECLARE_CELL(query, lane, query_bounds.rows, WARP_SIZE);
    const u32 start = query_bounds(query, 0), validation_start = query_bounds(query, 1);
    const u32 negative_start = query_bounds(query, 2), end = query_bounds(query, 3);
    const float scale = linear[scale_indices[query_batches[query]]];
    const auto get_odds = [&](u32 cell) { return compute_odds(terms, candidates.columns[cell]); };
    const auto get_factor = [&](u32 cell) {
        const float logit = scale * logf(1 + sums(cell, 0)) + sums(cell, 1) + pair_terms[cell];
        return double(expf(fmaxf(fminf(logit, 80), -80)));
    };

    double replaced_sum = 0, matched_sum = 0;
    for (u32 entry = excluded.starts[query] + lane; entry < excluded.starts[query + 1]; entry += WARP_SIZE) {
        replaced_sum += compute_odds(terms, excluded.columns[entry]) * background[excluded.columns[entry]];
    }
    for (u32 cell = negative_start + lane; cell < end; cell += WARP_SIZE) {
        const double odds = weights[cell] * get_odds(cell);
        replaced_sum += odds;
        matched_sum += odds * get_factor(cell);
    }
    const double unmatched_sum = background_sums[query_batches[query]] - sum_warp(replaced_sum);
    const double partition = fmax(unmatched_sum, 0.0) + sum_warp(matched_sum), unmatched_slope = unmatched_sum > 0;

    double totals[TOTAL_COUNT] = {}, grad_partition = 0;
    const auto backpropagate_cell = [&](u32 cell, float grad_logit, float grad_term) {
        const float mass = 1 + sums(cell, 0);
        totals[GRAD_SCALE] += grad_logit * logf(mass);
        grad_sums(cell, 0) = grad_logit * scale / mass;
        grad_sums(cell, 1) = grad_pair_terms[cell] = grad_logit;
        grad_terms[cell] = grad_term;
    };
    for (u32 cell = start + lane; cell < negative_start; cell += WARP_SIZE) {
        const double answer_odds = get_odds(cell) * get_factor(cell), loss = log1p(partition / answer_odds);
        const double training = cell < validation_start ? weights[cell] : 0, validation = weights[cell] - training;
        totals[TRAINING_LOSS] += training * loss;
        totals[TRAINING_WEIGHT] += training;
        totals[VALIDATION_LOSS] += validation * loss;
        totals[VALIDATION_WEIGHT] += validation;
        grad_partition += training / (partition + answer_odds);
        const float grad_logit = -training * partition / (partition + answer_odds);
        backpropagate_cell(cell, grad_logit, grad_logit);
    }
    totals[GRAD_BACKGROUND] = grad_partition * unmatched_slope;
    grad_partition = sum_warp(grad_partition);
    for (u32 cell = negative_start + lane; cell < end; cell += WARP_SIZE) {
        const double grad_odds = grad_partition * weights[cell] * get_odds(cell), factor = get_factor(cell);
        backpropagate_cell(cell, grad_odds * factor, grad_odds * (factor - unmatched_slope));
    }
    for (u32 total = 0; total < TOTAL_COUNT; total++) {
        const double sum = sum_warp(totals[total]);
        if (lane == 0) query_totals(query, total) = sum;
    }
}

WARP_KERNEL sum_row_ranges(Table<double> output, Table<u32> ranges, Table<double> rows) {
    DECLARE_CELL(index, lane, output.size(), WARP_SIZE);
    const u32 range = index / output.columns, column = index % output.columns;
    double sum = 0;
    for (u32 row = ranges(range, 0) + lane; row < ranges(range, 1); row += WARP_SIZE) sum += rows(row, column);
    sum = sum_warp(sum);
    if (lane == 0) output[index] = sum;
}

// A background candidate is a negative of every query of its batch that does not exclude it.
KERNEL backpropagate_to_background(Matrix grad_terms, Table<u32> candidate_batches, Csr excluding, Matrix terms,
                                   Matrix background, Table<double> query_totals, Table<double> batch_totals) {
    const u64 candidate = get_thread_index();
    if (candidate >= terms.rows || background[candidate] == 0) return;
    double gradient = batch_totals(candidate_batches[candidate], GRAD_BACKGROUND);
    FOR_ENTRIES(entry, excluding, candidate) gradient -= query_totals(excluding.columns[entry], GRAD_BACKGROUND);
    grad_terms[candidate] += gradient * compute_odds(terms, candidate) * background[candidate];
}

// The batches of one predicate are adjacent, and the thread of the first sums them.
KERNEL backpropagate_to_scales(Matrix grad_linear, Table<u32> scale_indices, Table<double> batch_totals) {
    const u64 first = get_thread_index();
    if (first >= scale_indices.rows || (first > 0 && scale_indices[first - 1] == scale_indices[first])) return;
    double gradient = 0;
    for (u64 batch = first; batch < scale_indices.rows && scale_indices[batch] == scale_indices[first]; batch++) {
        gradient += batch_totals(batch, GRAD_SCALE);
    }
    grad_linear[scale_indices[first]] = gradient;
}
