//! A generated dataset with planted classes. The command-line tests use it too.

use std::fmt::Write;

use tempfile::TempDir;

const NODE_COUNT: u64 = 600;

/// Writes a dataset with three classes and weak features. Node `n` has class `C{n % 3}`, and most
/// of its edges lead to class `C{(n + shift) % 3}`.
pub fn write_planted_dataset(shift: u64) -> TempDir {
    let mut state = 1_u64;
    let mut draw_below = |bound: u64| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) % bound
    };
    let [mut edges, mut features, mut labels] = [const { String::new() }; 3];
    for node in 0..NODE_COUNT {
        writeln!(labels, "n{node}\tC{}", node % 3).unwrap();
        for _ in 0..3 {
            let class = if draw_below(10) < 9 { (node + shift) % 3 } else { draw_below(3) };
            writeln!(edges, "n{node}\tCite\tn{}", 3 * draw_below(NODE_COUNT / 3) + class).unwrap();
            let topic = if draw_below(10) < 5 { node % 3 } else { draw_below(3) };
            writeln!(features, "n{node}\tw{topic}_{}\t1", draw_below(10)).unwrap();
        }
    }
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [("edges.tsv", edges), ("features.tsv", features), ("labels.tsv", labels)] {
        std::fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}
