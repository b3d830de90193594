//! The `rgr` command line.

mod datalog;
mod device;
mod export;
mod input;
mod kenn;
mod mine;
mod model;
mod names;
mod output;
mod split;
mod stats;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use self::datalog::{confidence, reason};
use self::model::{
    audit, benchmark, demo, evaluate, explain, predict, report, rules, train, verify,
};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const EXAMPLES: &str = "Examples:
  rgr demo
  rgr train graph.tsv -o model.rgr
  rgr infer model.rgr graph.tsv --top 20
  rgr explain model.rgr graph.tsv --fact Porto in_country Portugal
  rgr verify model.rgr graph.tsv

Exit codes: 0 done, 1 a check found a violation, 2 bad usage or input.";

/// Learn from a knowledge graph, predict its missing facts, and back each with a sound rule
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalArgs,
    #[command(flatten)]
    input: input::ReaderArgs,
}

/// The options that every command takes.
#[derive(clap::Args)]
#[command(next_help_heading = "General")]
struct GlobalArgs {
    /// Worker threads [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Seed of every random choice
    #[arg(long, global = true, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Subcommand)]
enum Command {
    /// Train, verify, and show rules, predictions and an explanation
    Demo(demo::DemoArgs),
    /// Learn a model from a graph
    #[command(
        after_help = "Example:\n  rgr train graph.tsv -o model.rgr\n  rgr train graph.tsv --preset paper --rules own.rules -o model.rgr"
    )]
    Train(train::TrainArgs),
    /// Score given facts, or answer queries such as `Porto in_country ?`
    #[command(
        after_help = "Example:\n  rgr predict model.rgr graph.tsv --query Porto in_country '?'"
    )]
    Predict(predict::PredictArgs),
    /// Print the new facts that a model derives, best first
    #[command(after_help = "Example:\n  rgr infer model.rgr graph.tsv --threshold 0.8 -o new.csv")]
    Infer(predict::InferArgs),
    /// Show the reasons for a prediction, its conflicts, and a sound rule
    #[command(
        after_help = "Example:\n  rgr explain model.rgr graph.tsv --fact Porto in_country Portugal"
    )]
    Explain(explain::ExplainArgs),
    /// Print the given facts that are most likely wrong
    #[command(after_help = "Example:\n  rgr audit model.rgr graph.tsv --top 10 --explain")]
    Audit(audit::AuditArgs),
    /// Print the sound rules of a model
    #[command(after_help = "Example:\n  rgr rules model.rgr --graph graph.tsv --top 20")]
    Rules(rules::RulesArgs),
    /// Check that the model derives everything that its rules do
    #[command(after_help = "Example:\n  rgr verify model.rgr graph.tsv --explanations")]
    Verify(verify::VerifyArgs),
    /// Measure a model on labelled or held-out facts
    #[command(
        after_help = "Example:\n  rgr evaluate model.rgr train.txt --rank test.txt --filter valid.txt"
    )]
    Evaluate(evaluate::EvaluateArgs),
    /// Write one self-contained HTML page about a model
    #[command(after_help = "Example:\n  rgr report model.rgr graph.tsv -o report.html")]
    Report(report::ReportArgs),
    /// Train, evaluate and verify on public benchmarks
    #[command(after_help = "Example:\n  rgr benchmark data/fb237_v1 data/WN18RR")]
    Benchmark(benchmark::BenchmarkArgs),
    /// Find rules in a graph, with their exact support and confidence
    #[command(
        after_help = "Example:\n  rgr mine graph.tsv --max-length 3 --min-confidence 0.5 -o mined.rules"
    )]
    Mine(mine::MineArgs),
    /// Print the facts that follow from Datalog rules
    #[command(after_help = "Example:\n  rgr reason family.rules graph.tsv --why 'ancestor(a, b)'")]
    Reason(reason::ReasonArgs),
    /// Measure the support and confidence of rules on a graph
    #[command(after_help = "Example:\n  rgr confidence mined.rules graph.tsv")]
    Confidence(confidence::ConfidenceArgs),
    /// Maintain derived facts and predictions while updates arrive as JSON lines
    #[command(
        after_help = "Example:\n  echo '{\"insert\":[[\"Porto\",\"in_region\",\"Norte\"]]}' | rgr watch graph.tsv --model model.rgr"
    )]
    Watch(watch::WatchArgs),
    /// Print the given facts or the rules of a store
    #[command(
        after_help = "Example:\n  rgr export --store state -o facts.csv\n  rgr export --store state --rules"
    )]
    Export(export::ExportArgs),
    /// Count a graph's facts, entities and predicates
    #[command(after_help = "Example:\n  rgr stats export.ttl.gz")]
    Stats(stats::StatsArgs),
    /// Split a graph into training, validation and test facts
    #[command(
        after_help = "Example:\n  rgr split graph.tsv -o parts --inductive && rgr benchmark parts"
    )]
    Split(split::SplitArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Classify nodes with a knowledge-enhanced neural network
    #[command(subcommand)]
    Kenn(KennCommand),
}

#[derive(Subcommand)]
enum KennCommand {
    /// Train a node classifier with and without knowledge, and compare the two
    Train(Box<kenn::train::TrainArguments>),
    /// Classify the nodes of a graph with a trained model
    Predict(kenn::predict::PredictArguments),
}

/// Returns false if a check found a violation.
fn run_command(command: Command, seed: u64) -> anyhow::Result<bool> {
    match command {
        Command::Demo(args) => return demo::run_demo(args, seed),
        Command::Verify(args) => return verify::run_verify(args),
        Command::Benchmark(args) => return benchmark::run_benchmark(args, seed),
        Command::Train(args) => train::run_train(args, seed)?,
        Command::Predict(args) => predict::run_predict(args)?,
        Command::Infer(args) => predict::run_infer(args)?,
        Command::Explain(args) => explain::run_explain(args)?,
        Command::Audit(args) => audit::run_audit(args)?,
        Command::Rules(args) => rules::run_rules(args)?,
        Command::Evaluate(args) => evaluate::run_evaluate(args)?,
        Command::Report(args) => report::run_report(args, seed)?,
        Command::Mine(args) => mine::run_mine(args)?,
        Command::Reason(args) => reason::run_reason(args)?,
        Command::Confidence(args) => confidence::run_confidence(args)?,
        Command::Watch(args) => watch::run_watch(args)?,
        Command::Export(args) => export::run_export(args)?,
        Command::Stats(args) => stats::run_stats(args)?,
        Command::Split(args) => split::run_split(args, seed)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rgr", &mut script);
            output::Output::default().write_text(|out| out.write_all(&script))?;
        }
        Command::Kenn(KennCommand::Train(args)) => kenn::train::run_train(*args, seed)?,
        Command::Kenn(KennCommand::Predict(args)) => kenn::predict::run_predict(args)?,
    }
    Ok(true)
}

fn run_cli(Cli { command, global, input }: Cli, matches: &ArgMatches) -> anyhow::Result<ExitCode> {
    input.install_reader(matches)?;
    let threads = global.threads.unwrap_or(0).into();
    rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
    // Inside the pool, starting a parallel loop wakes no thread and waits for none.
    let is_sound = rayon::scope(|_| run_command(command, global.seed))?;
    Ok(if is_sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn main() -> ExitCode {
    let matches = Cli::command().get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    run_cli(cli, &matches).unwrap_or_else(|error| {
        // With standard error closed, only the exit code reports the error.
        let _ = writeln!(std::io::stderr(), "error: {error:#}");
        ExitCode::from(2)
    })
}
