INLINE u32 count_clauses(const Csr& literals) { return literals.starts.rows - 1; }

INLINE float get_sign(const Csr& literals, u32 literal) { return literals.get_slot(literal) ? -1 : 1; }

struct LiteralGroup {
    Csr literals;
    Matrix values, log_sums, scales, weights;
    u32 first_row;

    INLINE float get_scale(u32 row) const { return scales.rows ? scales[row] : 1; }

    // Visits each literal of a clause with its column, its sign and its softmax within the group.
    template <class F> INLINE void visit_literals(u32 row, u32 clause, F visit) const {
        FOR_ENTRIES(literal, literals, clause) {
            const u32 column = literals.columns[literal], source = first_row + row;
            const float sign = get_sign(literals, literal);
            visit(column, sign, compute_exp(sign * values(source, column) - log_sums(source, clause)));
        }
    }

    INLINE void distribute_amount(Matrix output, u32 row, u32 clause, float amount) const {
        visit_literals(row, clause, [&](u32 column, float sign, float softmax) {
            output(row, column) += sign * softmax * amount;
        });
    }
};

struct GroupSoftmax {
    float own, by_column, by_slot;
};

struct OtherGroup {
    Matrix log_sums, gradient;
};

// `by_slot` may be absent.
struct Groundings {
    Csr csr;
    OtherGroup by_column, by_slot;

    INLINE GroupSoftmax compute_softmax(float own, u32 entry, u32 clause) const {
        const float second = by_column.log_sums(csr.columns[entry], clause);
        if (!by_slot.log_sums.rows) return {compute_sigmoid(own - second), 1 - compute_sigmoid(own - second), 0};
        const float third = by_slot.log_sums(csr.get_slot(entry), clause);
        const float maximum = fmaxf(own, fmaxf(second, third));
        const float a = compute_exp(own - maximum), b = compute_exp(second - maximum), c = compute_exp(third - maximum);
        return {a / (a + b + c), b / (a + b + c), c / (a + b + c)};
    }
};
