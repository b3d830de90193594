KERNEL compute_log_sums(Matrix output, Csr literals, Matrix values) {
    DECLARE_CELL(row, clause, output.rows, output.columns);
    output(row, clause) = 0;
    if (clause >= count_clauses(literals)) return;
    const u32 start = literals.starts[clause], end = literals.starts[clause + 1];
    output(row, clause) = start == end ? -1e30f : compute_log_sum_exp(start, end, [&](u32 literal) {
        return get_sign(literals, literal) * values(row, literals.columns[literal]);
    });
}
