KERNEL fill_matrix(Matrix output, float value) {
    if (get_thread_index() < output.size()) output[get_thread_index()] = value;
}

// Row r of `output` is the sum of the rows of `input` that are congruent to r modulo `output.rows`.
KERNEL reduce_rows(Matrix output, Matrix input) {
    DECLARE_CELL(row, column, output.rows, output.columns);
    float sum = 0;
    for (u64 input_row = row; input_row < input.rows; input_row += output.rows) sum += input(input_row, column);
    output(row, column) = sum;
}
