//! `rgr watch`.

mod request;

use std::io::{self, BufRead, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rgr::datalog::Tuple;
use rgr::{Model, Reasoner, ReasonerBuilder, ReasonerError, Transaction, read_rules};
use serde_json::{Value, json};

use self::request::parse_transaction;
use crate::datalog::reason::convert_fact_to_json;
use crate::input::{get_predicate_mapping, get_reader};

/// The maximum length of a line, which is one transaction.
const MAX_LINE_BYTES: u64 = 1 << 28;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("knowledge").required(true).multiple(true)))]
pub struct WatchArgs {
    /// The facts to start with. In a store, each file replaces its previous version
    #[arg(value_name = "GRAPH")]
    graphs: Vec<PathBuf>,
    /// Maintain the facts that these rules derive
    #[arg(long, value_name = "FILE", group = "knowledge")]
    rules: Option<PathBuf>,
    /// Maintain the facts that `rgr infer` would print for this model
    #[arg(long, value_name = "MODEL", group = "knowledge")]
    model: Option<PathBuf>,
    /// Keep the given facts, the rules, the model and these options in this directory, and start from its contents
    #[arg(long, value_name = "DIR", group = "knowledge")]
    store: Option<PathBuf>,
    /// Also read each given RDFS or OWL axiom as a rule
    #[arg(long, group = "knowledge")]
    axioms: bool,
    /// Use the evidence score, which no denial rule lowers, as the score
    #[arg(long, requires = "model")]
    ignore_conflicts: bool,
    /// Take an entity with a name from the training graph for that entity, even if the graphs share hardly any facts
    #[arg(long, requires = "model")]
    trust_names: bool,
    /// Remove the store's model
    #[arg(long, requires = "store", conflicts_with = "model")]
    no_model: bool,
    /// Stop reading the store's axioms as rules
    #[arg(long, requires = "store", conflicts_with = "axioms")]
    no_axioms: bool,
    /// Accepted for uniformity: the responses are always JSON
    #[arg(long, hide = true)]
    json: bool,
}

fn convert_sorted_facts<'a>(facts: impl Iterator<Item = Tuple<'a>>) -> Value {
    let mut facts: Vec<_> =
        facts.map(|fact| (fact.to_triple().ok_or_else(|| fact.to_atom()), fact)).collect();
    facts.sort_by(|a, b| a.0.cmp(&b.0));
    facts.into_iter().map(|(_, fact)| convert_fact_to_json(fact)).collect()
}

fn commit_transaction(
    reasoner: &mut Reasoner,
    transaction: &Transaction,
) -> Result<Value, ReasonerError> {
    let update = reasoner.commit(transaction)?;
    let mut response = json!({ "epoch": update.epoch, "added": convert_sorted_facts(update.changes.added()), "removed": convert_sorted_facts(update.changes.removed()) });
    if let Some(sound) = reasoner.is_sound() {
        let (facts, scores): (Vec<_>, Vec<_>) = update.predictions.predicted.into_iter().unzip();
        response["predicted"] = json!(facts);
        response["scores"] = json!(scores);
        response["retracted"] = json!(update.predictions.retracted);
        response["sound"] = json!(sound);
    }
    Ok(response)
}

fn load_model(path: &Path, args: &WatchArgs) -> Result<Model> {
    let model = Model::load(path)?;
    let model = if args.ignore_conflicts { model.without_conflicts()? } else { model };
    Ok(if args.trust_names { model.with_trusted_names() } else { model })
}

fn open_reasoner(args: &WatchArgs) -> Result<Reasoner> {
    if args.graphs.iter().chain(&args.rules).any(|file| file == Path::new("-")) {
        bail!("standard input carries the transactions, so `-` cannot name a file");
    }
    let model = args.model.as_ref().map(|path| load_model(path, args)).transpose()?;
    let rules = args.rules.as_ref().map(read_rules).transpose()?;
    let mut builder = ReasonerBuilder::default()
        .with_graph_files(get_reader(), &args.graphs)
        .with_predicate_mapping(get_predicate_mapping());
    if let Some(rules) = &rules {
        builder = builder.with_rules(rules);
    }
    if args.axioms || args.no_axioms {
        builder = builder.with_axioms(args.axioms);
    }
    if let Some(model) = &model {
        builder = builder.with_model(model);
    } else if args.no_model {
        builder = builder.without_model();
    }
    Ok(match &args.store {
        Some(directory) => builder.open(directory)?,
        None => builder.build()?,
    })
}

pub fn run_watch(args: WatchArgs) -> Result<()> {
    let is_broken_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    match serve_requests(open_reasoner(&args)?) {
        Err(error) if error.downcast_ref().is_some_and(is_broken_pipe) => Ok(()),
        result => result,
    }
}

fn serve_requests(mut reasoner: Reasoner) -> Result<()> {
    let send_response =
        |response: Value| io::stdout().write_all(format!("{response}\n").as_bytes());
    let send_error =
        |error: &dyn std::fmt::Display| send_response(json!({ "error": error.to_string() }));
    send_response(
        json!({ "epoch": reasoner.get_epoch(), "facts": reasoner.session().get_given_count() }),
    )?;
    let (mut input, mut line) = (io::stdin().lock(), Vec::new());
    while input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        if line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            send_error(&format_args!("the line is longer than {MAX_LINE_BYTES} bytes"))?;
        } else if !line.trim_ascii().is_empty() {
            let text = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
            match parse_transaction(text)
                .map(|transaction| commit_transaction(&mut reasoner, &transaction))
            {
                Ok(Ok(response)) => send_response(response)?,
                Err(error) => send_error(&format_args!("{error:#}"))?,
                Ok(Err(ReasonerError::Datalog(error))) => send_error(&error)?,
                Ok(Err(fatal)) => {
                    send_error(&fatal)?;
                    return Err(fatal.into());
                }
            }
        }
        line.clear();
    }
    Ok(())
}
