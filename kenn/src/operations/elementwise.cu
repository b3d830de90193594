KERNEL multiply_elements(Matrix output, Matrix factors) {
    const u64 index = get_thread_index();
    if (index < output.size()) output[index] *= factors[index];
}

KERNEL apply_activation(Matrix output, Matrix bias, u32 has_activation, Activation activation) {
    DECLARE_CELL(row, column, output.rows, output.columns);
    const float value = output(row, column) + (bias.rows ? bias[column] : 0);
    output(row, column) = has_activation ? activation.apply_forward(value, get_thread_index()) : value;
}

KERNEL backpropagate_activation(Matrix gradient, Activation activation, Matrix output) {
    const u64 index = get_thread_index();
    if (index < gradient.size()) gradient[index] = activation.apply_backward(gradient[index], output[index]);
}
