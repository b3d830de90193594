struct SddmmOperand {
    Csr samples;
    Matrix left, right;
};

struct SddmmOperands {
    SddmmOperand items[8];
};

// One warp computes one sample.
WARP_KERNEL compute_dots(Matrix output, const __grid_constant__ SddmmOperands operands, u32 count, u32 accumulates) {
    DECLARE_CELL(sample, lane, output.rows, WARP_SIZE);
    float sum = 0;
    for (u32 index = 0; index < count; index++) {
        const auto& [samples, left, right] = operands.items[index];
        const u32 left_row = samples.columns[sample], right_row = samples.get_slot(sample);
        for (u32 column = lane; column < left.columns; column += WARP_SIZE) {
            sum += left(left_row, column) * right(right_row, column);
        }
    }
    sum = sum_warp(sum);
    if (lane == 0) output[sample] = accumulates ? output[sample] + sum : sum;
}
