//! `rgr train`.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Result, bail};
use rgr::rules::{extract_axiom_rules, remove_axioms};
use rgr::{Training, TrainingResult, UnsupportedRule};
use serde_json::json;

use super::options::{TrainingArgs, update_progress};
use crate::device;
use crate::input::{check_single_stdin, get_predicate_mapping, read_graph};
use crate::names::NameArgs;
use crate::output::{Output, check_output_path, create_progress_bar, print_note};

/// Set while Ctrl-C should end the training and not the process.
static IS_INTERRUPTIBLE: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct TrainArgs {
    /// Files of triples, read as their union; `-` is standard input
    #[arg(required = true, value_name = "GRAPH")]
    graphs: Vec<PathBuf>,
    /// Where to write the model
    #[arg(short = 'o', long = "output", value_name = "MODEL")]
    model: PathBuf,
    /// Facts outside the graph to stop early on, optionally labelled 0 or 1 [default: some of the graph's]
    #[arg(long, value_name = "FILE")]
    valid: Option<PathBuf>,
    /// Your own guiding rules, or the output of AMIE or AnyBURL
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Read the graph's RDFS and OWL axioms as guiding rules, and not as facts
    #[arg(long)]
    axioms: bool,
    /// Print one JSON object instead of a sentence
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    training: TrainingArgs,
    #[command(flatten)]
    names: NameArgs,
}

pub fn run_train(mut args: TrainArgs, seed: u64) -> Result<()> {
    let start = Instant::now();
    let options = args.training.build_options(seed)?;
    let inputs: Vec<_> = args
        .graphs
        .iter()
        .chain(&args.valid)
        .chain(&args.rules)
        .chain(&args.names.labels)
        .collect();
    check_single_stdin(&inputs)?;
    check_output_path(&args.model, inputs)?;
    if args.model.as_os_str() == "-" || args.model.is_dir() {
        bail!("cannot write the model to `{}`: -o needs the name of a file", args.model.display());
    }
    let backend = args.training.device.open_backend()?;
    let mut graph = read_graph(&args.graphs)?;
    let mut rules =
        args.rules.map(|file| args.names.read_rules(&file)).transpose()?.unwrap_or_default();
    rgr::rules::restore_iri_brackets(&mut rules, &graph);
    let names = args.names.create_mapper(&graph)?;
    let valid = args.valid.map(|file| names.read_labelled(&file, Some(true), &graph));
    let valid = valid.transpose()?.unwrap_or_default();
    if args.axioms {
        rules.extend(extract_axiom_rules(&graph));
        graph = remove_axioms(&graph);
    }
    if graph.iter_literals().len() > 0 {
        graph = graph.without_literals().into_owned();
        print_note(
            "facts with a literal are omitted: a shared value is not a link between entities",
        );
    }

    // Before the first epoch there is nothing to save, and a second Ctrl-C exits at once.
    ctrlc::set_handler(|| {
        if !IS_INTERRUPTIBLE.swap(false, Ordering::Relaxed) {
            std::process::exit(130);
        }
    })?;
    let (bar, mut interrupted) = (create_progress_bar(0).with_message("training"), false);
    let trained = Training::new(&graph, options)
        .with_validation(valid.get_facts())
        .with_rules(&rules)
        .backend(&backend)
        .run_with_observer(|epoch| {
            IS_INTERRUPTIBLE.fetch_or(epoch.number == 1, Ordering::Relaxed);
            interrupted = !IS_INTERRUPTIBLE.load(Ordering::Relaxed);
            if interrupted { ControlFlow::Break(()) } else { update_progress(&bar, epoch) }
        });
    bar.finish_and_clear();
    let TrainingResult { model, unsupported_rules, skipped_validation_count } = trained?;
    let model = model.with_predicate_mapping(get_predicate_mapping());
    model.save(&args.model)?;

    if interrupted {
        print_note("interrupted; the best model so far was saved");
    }
    if skipped_validation_count > 0 {
        print_note(format_args!(
            "{skipped_validation_count} of {} validation facts were ignored: the graph contains them, or lacks one of their names",
            valid.0.len()
        ));
    }
    for UnsupportedRule { rule, cause } in &unsupported_rules {
        print_note(format_args!(
            "the model cannot represent `{}`: {cause}",
            names.describe_rule(rule)
        ));
    }
    if let entity_count @ 1.. = model.count_known_entities() {
        print_note(format_args!(
            "{} holds the training facts and the names of {entity_count} entities; --no-constants avoids that",
            args.model.display()
        ));
    }
    let (history, seconds) = (model.get_history(), start.elapsed().as_secs_f64());
    let json = || {
        let unsupported = unsupported_rules.iter().map(|UnsupportedRule { rule, cause }| {
            json!({ "rule": rule.to_string(), "cause": cause.to_string() })
        });
        json!({
            "epochs": history.epochs.len(),
            "seconds": seconds,
            "device": device::get_device_name(&backend),
            "gpu": device::describe_gpu(&backend),
            "kept_epoch": history.best_epoch,
            "epoch_seconds": history.epochs.iter().map(|epoch| epoch.seconds).sum::<f64>(),
            "facts": graph.get_facts().len(),
            "known_entities": model.count_known_entities(),
            "unheld_rules": unsupported.collect::<Vec<_>>(),
        })
    };
    Output { file: None, json: args.json }.print_result(json, |out| {
        let (facts, epochs, file) = (graph.get_facts().len(), history.epochs.len(), args.model.display());
        writeln!(out, "Trained on {facts} facts for {epochs} epochs in {seconds:.2} s on {backend}, and wrote {file}.")
    })
}
