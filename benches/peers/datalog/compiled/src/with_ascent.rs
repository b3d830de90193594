//! The workloads in ascent.

use std::path::Path;
use std::time::Instant;

use crate::run::{Digest, RunResult, read_facts};

#[allow(unused_variables, reason = "the rule files name variables that occur once")]
pub fn run_workload(workload: &str, directory: &Path) -> Option<RunResult> {
    Some(match workload {
        "closure" => include!(concat!(env!("OUT_DIR"), "/closure.rs")),
        "triangles" => include!(concat!(env!("OUT_DIR"), "/triangles.rs")),
        "generations" => include!(concat!(env!("OUT_DIR"), "/generations.rs")),
        "ontology" => include!(concat!(env!("OUT_DIR"), "/ontology.rs")),
        "mined" => run_mined_rules(directory),
        _ => return None,
    })
}

/// Mined rules are not known at compile time, so they are stored in a relation and joined.
fn run_mined_rules(directory: &Path) -> RunResult {
    ascent::ascent! {
        struct Program;
        relation rule(u32, u32, u32);
        relation step(u32, u32, u32);
        relation new(u32, u32, u32);
        new(head, x, y) <-- rule(head, first, second), step(first, x, z), if x != z,
            step(second, z, y), if x != y && y != z;
    }
    let mut program = Program::default();
    let text = std::fs::read_to_string(directory.join("program.rules"))
        .expect("program.rules must be readable");
    for line in text.lines() {
        let tokens: Vec<&str> =
            line.split(|c: char| !c.is_alphanumeric()).filter(|t| !t.is_empty()).collect();
        let parse_id = |token: &str| {
            let digits = token.trim_start_matches(char::is_alphabetic);
            digits.parse::<u32>().expect("a name must end in a u32")
        };
        let parse_step = |index: usize, start: &str| {
            2 * parse_id(tokens[index]) + u32::from(tokens[index + 1] != start)
        };
        program.rule.push((parse_id(tokens[0]), parse_step(3, "X"), parse_step(6, "Z")));
    }
    let steps: std::collections::BTreeSet<u32> =
        program.rule.iter().flat_map(|r| [r.1, r.2]).collect();
    for step in steps {
        let pairs = read_facts::<2, (u32, u32)>(directory, &format!("r{}", step / 2)).into_iter();
        program
            .step
            .extend(pairs.map(|(s, o)| if step % 2 == 0 { (step, s, o) } else { (step, o, s) }));
    }
    let loaded = Instant::now();
    program.run();
    let (finished, mut digest) = (Instant::now(), Digest::default());
    program.new.sort_unstable();
    for facts in program.new.chunk_by(|a, b| a.0 == b.0) {
        digest.add_facts(&format!("new{}", facts[0].0), facts.iter().map(|&(_, x, y)| [x, y]));
    }
    RunResult { loaded, finished, digest }
}
