// One launch handles up to 8 operands of a sum of sparse products.

struct SpmmOperand {
    Csr csr;
    // `partials` has the sum of each segment of a long row.
    Matrix values, source, partials;
};

enum Epilogue : u32 { IDENTITY, ACTIVATE, BACKPROPAGATE };

struct Spmm {
    SpmmOperand operands[8];
    Matrix output, forward_output;
    Activation activation;
    Epilogue epilogue;
    u32 operand_count, vector_width, accumulates;
};

template <u32 N> INLINE void add_scaled(Vector<N>& sum, float scale, Vector<N> row) {
    for (u32 lane = 0; lane < N; lane++) sum.lanes[lane] += scale * row.lanes[lane];
}

template <u32 N>
INLINE void add_entries(Vector<N>& sum, const SpmmOperand& operand, u32 start, u32 end, u32 column) {
#pragma unroll 4
    for (u32 entry = start; entry < end; entry++) {
        const float scale = operand.values.rows ? operand.values[operand.csr.get_slot(entry)] : 1;
        add_scaled(sum, scale, operand.source.get_vector<N>(operand.csr.columns[entry], column));
    }
}

template <u32 N> INLINE void sum_segment(const SpmmOperand& operand) {
    DECLARE_CELL(segment, group, operand.partials.rows, operand.partials.columns / N);
    Vector<N> sum = {};
    add_entries(sum, operand, operand.csr.segments(segment, 0), operand.csr.segments(segment, 1), group * N);
    operand.partials.get_vector<N>(segment, group * N) = sum;
}

KERNEL sum_segments(const __grid_constant__ Spmm spmm) {
    const SpmmOperand& operand = spmm.operands[blockIdx.y];
    const u32 width = spmm.vector_width;
    width == 4 ? sum_segment<4>(operand) : width == 2 ? sum_segment<2>(operand) : sum_segment<1>(operand);
}

template <u32 N> INLINE void sum_row(const Spmm& spmm) {
    DECLARE_CELL(row, group, spmm.output.rows, spmm.output.columns / N);
    const u32 column = group * N;
    Vector<N> sum = spmm.accumulates ? spmm.output.get_vector<N>(row, column) : Vector<N>{};
    for (u32 index = 0; index < spmm.operand_count; index++) {
        const SpmmOperand& operand = spmm.operands[index];
        const Table<u32>& starts = operand.csr.segment_starts;
        const u32 start = starts.rows ? starts[row] : 0, end = starts.rows ? starts[row + 1] : 0;
        if (start == end) add_entries(sum, operand, operand.csr.starts[row], operand.csr.starts[row + 1], column);
        for (u32 segment = start; segment < end; segment++) {
            add_scaled(sum, 1, operand.partials.get_vector<N>(segment, column));
        }
    }
    const bool is_backward = spmm.epilogue == BACKPROPAGATE;
    const Vector<N> forward = is_backward ? spmm.forward_output.get_vector<N>(row, column) : Vector<N>{};
    for (u32 lane = 0; lane < N; lane++) {
        float& value = sum.lanes[lane];
        if (spmm.epilogue == ACTIVATE) value = spmm.activation.apply_forward(value, get_thread_index() * N + lane);
        if (is_backward) value = spmm.activation.apply_backward(value, forward.lanes[lane]);
    }
    spmm.output.get_vector<N>(row, column) = sum;
}

// Fuses the gather, the sum, the clipping and the dropout.
KERNEL sum_rows(const __grid_constant__ Spmm spmm) {
    const u32 width = spmm.vector_width;
    width == 4 ? sum_row<4>(spmm) : width == 2 ? sum_row<2>(spmm) : sum_row<1>(spmm);
}
