WARP_KERNEL compute_cross_entropy(Table<double> sums, Matrix gradient, Matrix scores, Matrix weights, float threshold) {
    sum_by_warps(sums, scores.size(), [&](u64 index) {
        const float weight = weights[index], likelihood = weight > 0 ? scores[index] : 1 - scores[index];
        const float clamped = fminf(fmaxf(likelihood, threshold), 1);
        gradient[index] = likelihood < 1 ? -weight / clamped : 0;
        return fabsf(weight) * (fmaxf(clamped - likelihood, 0) / threshold - logf(clamped));
    });
}
