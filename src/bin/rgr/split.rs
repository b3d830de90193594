//! `rgr split`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rgr::graph::{Record, Writer, split_inductive, split_transductive, write_atomically};
use serde_json::{Map, json};

use crate::input::read_graph;
use crate::output::{Output, check_output_path, parse_fraction, print_note};

#[derive(clap::Args)]
pub struct SplitArgs {
    /// Files of triples
    #[arg(required = true, value_name = "GRAPH")]
    graphs: Vec<PathBuf>,
    /// The directory for train.txt, valid.txt and test.txt, which `rgr benchmark` takes
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    directory: PathBuf,
    /// The fraction of the relation facts for validation
    #[arg(long, value_name = "X", default_value_t = 0.1, value_parser = parse_fraction)]
    valid: f64,
    /// The fraction of the relation facts for testing
    #[arg(long, value_name = "X", default_value_t = 0.1, value_parser = parse_fraction)]
    test: f64,
    /// Also hold out a graph of disjoint entities, in DIR_ind
    #[arg(long)]
    inductive: bool,
    /// The fraction of the entities in that graph
    #[arg(long, value_name = "X", default_value_t = 0.3, value_parser = parse_fraction, requires = "inductive")]
    unseen: f64,
    /// Print one JSON object instead of a table
    #[arg(long)]
    json: bool,
}

pub fn run_split(args: SplitArgs, seed: u64) -> Result<()> {
    let SplitArgs { valid, test, .. } = args;
    ensure!(valid + test < 1.0, "--valid {valid} and --test {test} must sum to less than 1");
    let full_graph = read_graph(&args.graphs)?;
    let graph = full_graph.without_literals();
    if full_graph.iter_literals().len() > 0 {
        print_note("facts with a literal are omitted: a table would make the literal an entity");
    }
    let fractions = [valid, test];
    let splits = match args.inductive {
        true => split_inductive(&graph, args.unseen, fractions, seed).into(),
        false => vec![split_transductive(&graph, fractions, seed)],
    };
    for split in &splits {
        let [train_count, valid_count, test_count] = [&split.train, &split.valid, &split.test]
            .map(|part| part.get_facts().get_edges().len());
        let held_out_count = valid_count + test_count;
        let expected_count = ((valid + test) * (train_count + held_out_count) as f64) as usize;
        let amount = match held_out_count {
            0 if valid + test > 0.0 => "no fact".into(),
            _ if 2 * held_out_count < expected_count => {
                format!("only {held_out_count} of {expected_count} facts")
            }
            _ => continue,
        };
        print_note(format_args!(
            "{amount} could be held out, because each entity and relation keeps a training fact"
        ));
    }
    let mut unseen = args.directory.components().as_path().as_os_str().to_owned();
    unseen.push("_ind");
    let mut files = Vec::new();
    for (directory, split) in [args.directory.clone(), unseen.into()].into_iter().zip(&splits) {
        std::fs::create_dir_all(&directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        files.push((directory.join("train.txt"), &split.train));
        files.push((directory.join("valid.txt"), &split.valid));
        files.push((directory.join("test.txt"), &split.test));
    }
    files.iter().try_for_each(|(file, _)| check_output_path(file, &args.graphs))?;
    for (file, part) in &files {
        let result = write_atomically(file, |out| {
            let record =
                |index| Some(Record::new(part.get_triple(part.get_facts().get(index)?), None));
            Writer::default().write_indexed_records(out, part, part.get_facts().len(), record)
        });
        result.with_context(|| format!("cannot write {}", file.display()))?;
    }
    let sizes =
        || files.iter().map(|(file, part)| (file.display().to_string(), part.get_facts().len()));
    let json =
        || json!({ "files": Map::from_iter(sizes().map(|(file, size)| (file, size.into()))) });
    Output { file: None, json: args.json }.print_result(json, |out| {
        sizes().try_for_each(|(file, size)| writeln!(out, "{size:>10}  {file}"))
    })
}
