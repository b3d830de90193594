//! `rgr export`.

use std::path::PathBuf;

use anyhow::Result;
use rgr::graph::Record;
use rgr::{Graph, Rule, StoreContents, StoredFact};
use serde_json::{Value, json};

use crate::input::get_predicate_mapping;
use crate::output::{FormatArgs, Output, print_note};

#[derive(clap::Args)]
pub struct ExportArgs {
    /// The directory of a store from `rgr watch --store`
    #[arg(long, value_name = "DIR")]
    store: PathBuf,
    /// Print a rule file instead: the rules, and the given facts that are not triples
    #[arg(long, conflicts_with = "FormatArgs")]
    rules: bool,
    #[command(flatten)]
    format: FormatArgs,
    #[command(flatten)]
    output: Output,
}

pub fn run_export(ExportArgs { store, rules, format, output }: ExportArgs) -> Result<()> {
    let contents = StoreContents::read_directory(&store)?;
    let store_files: Vec<_> = store.read_dir()?.flatten().map(|entry| entry.path()).collect();
    let is_rgr_file = |path: &&PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("rgr.") || name.starts_with("rgr-")
    };
    output.check_destination(store_files.iter().filter(is_rgr_file))?;
    let tuples: Vec<_> = contents.facts.iter().filter(|fact| fact.to_triple().is_none()).collect();
    if rules {
        let facts =
            tuples.iter().map(|fact| Rule { weight: None, head: fact.to_atom(), body: Vec::new() });
        return print_rules(&Vec::from_iter(contents.rules.into_iter().chain(facts)), &output);
    }
    let mapping = get_predicate_mapping();
    let map_fact = |fact| mapping.map_triple(StoredFact::to_triple(fact)?).map(|it| (it, fact));
    let triples = || contents.facts.iter().filter_map(map_fact);
    let json = || {
        let tuples =
            tuples.iter().map(|it| json!({ "predicate": it.predicate, "arguments": it.arguments }));
        let facts: Value = triples().map(|(triple, _)| json!(triple)).chain(tuples).collect();
        json!({ "epoch": contents.epoch, "facts": facts })
    };
    output.print_result(json, |out| {
        let records = triples().map(|(triple, fact)| {
            Record::new(triple, None).with_literal_object(fact.has_literal_object)
        });
        format.create_writer(&output).write_records(out, &Graph::default(), records)
    })?;
    if let Some(first) = tuples.first().filter(|_| !output.json) {
        let (count, fact) = (tuples.len(), first.to_atom());
        print_note(format_args!(
            "--rules or --json prints the given facts that are not triples, such as `{fact}` ({count} in all)"
        ));
    }
    Ok(())
}

fn print_rules(rules: &[Rule], output: &Output) -> Result<()> {
    let convert_rule =
        |rule: &Rule| json!({ "rule": rule.without_weight().to_string(), "weight": rule.weight });
    output.print_result(
        || json!({ "rules": Value::from_iter(rules.iter().map(convert_rule)) }),
        |out| rules.iter().try_for_each(|rule| writeln!(out, "{rule}")),
    )
}
