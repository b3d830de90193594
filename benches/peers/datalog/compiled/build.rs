//! Translates the rule files into ascent's syntax, so that each program is written once.

use std::collections::BTreeMap;
use std::fmt::Write;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../programs");
    for name in ["closure", "triangles", "generations", "ontology"] {
        let text = std::fs::read_to_string(format!("../programs/{name}.rules"))?.to_lowercase();
        let rules: Vec<&str> = text.lines().filter(|line| line.contains(":-")).collect();
        let mut arities = BTreeMap::new();
        for atom in rules.iter().flat_map(|rule| rule.split(')')) {
            if let Some((predicate, terms)) = atom.split_once('(') {
                arities.insert(
                    predicate.trim_start_matches([' ', ',', ':', '-']),
                    terms.split(',').count(),
                );
            }
        }
        let (mut program, mut load, mut digest) = (String::new(), String::new(), String::new());
        for (predicate, arity) in arities {
            write!(program, "relation {predicate}({});", vec!["u32"; arity].join(", "))?;
            if rules.iter().any(|rule| rule.starts_with(&format!("{predicate}("))) {
                write!(
                    digest,
                    "digest.add_facts::<{arity}>({predicate:?}, program.{predicate}.iter().map(|&fact| fact.into()));"
                )?;
            } else {
                write!(
                    load,
                    "program.{predicate} = read_facts::<{arity}, _>(directory, {predicate:?});"
                )?;
            }
        }
        program +=
            &rules.concat().replace(":-", "<--").replace('.', ";").replace("x != y", "if x != y");
        let code = format!(
            "{{ ascent::ascent! {{ struct Program; {program} }}
                let mut program = Program::default(); {load}
                let loaded = Instant::now(); program.run(); let finished = Instant::now();
                let mut digest = Digest::default(); {digest}
                RunResult {{ loaded, finished, digest }} }}"
        );
        std::fs::write(format!("{}/{name}.rs", std::env::var("OUT_DIR")?), code)?;
    }
    Ok(())
}
