//! Times every command, its library call and its peer, and prints a table in Markdown.
//!
//! ```text
//! RGR_DATA=DATA cargo bench --bench suite -- [--graphs example,1m] [--jobs stats,mine]
//! ```

mod dataset;
mod generate;
mod jobs;

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use wait4::Wait4;

use self::dataset::Dataset;
use self::jobs::JOBS;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The jobs that `peers/duck.py` implements.
const PEER_JOBS: [&str; 3] = ["stats", "mine", "reason"];

#[derive(Parser)]
struct Args {
    /// The graphs [default: all]
    #[arg(long, value_delimiter = ',')]
    graphs: Vec<Dataset>,
    /// The jobs [default: all]
    #[arg(long, value_delimiter = ',', value_parser = JOBS.map(|(name, _)| name))]
    jobs: Vec<String>,
    /// Time only the commands, and not the library calls
    #[arg(long)]
    commands_only: bool,
    /// A Python interpreter with DuckDB, to time DuckDB too
    #[arg(long)]
    peers: Option<PathBuf>,
    /// Print the time of this job's library call, in the working directory
    #[arg(long, hide = true)]
    call: Option<String>,
    /// Only write this graph's files
    #[arg(long, hide = true)]
    prepare: Option<Dataset>,
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

/// Repeats `run` 9 times, or at least 3 times and for 2 s, or for 20 s, and returns the fastest.
fn measure_fastest(mut run: impl FnMut() -> Result<Cost>) -> Result<Cost> {
    let (start, mut costs) = (Instant::now(), vec![run()?]);
    while !matches!((costs.len(), start.elapsed().as_secs()), (9.., _) | (3.., 2..) | (_, 20..)) {
        costs.push(run()?);
    }
    costs.into_iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).context("no run finished")
}

fn run_command(directory: &Path, arguments: &[String], threads: usize) -> Result<Cost> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rgr"));
    command.args(arguments).args(["--threads", &threads.to_string()]).current_dir(directory);
    command.stdin(File::open(directory.join("updates.jsonl"))?).stdout(Stdio::null());
    command.stderr(File::create(directory.join("errors"))?);
    let start = Instant::now();
    let exit = command.spawn()?.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    let errors = std::fs::read_to_string(directory.join("errors"))?;
    ensure!(exit.status.success(), "{}", errors.lines().last().unwrap_or("killed"));
    Ok(Cost { seconds, megabytes: exit.rusage.maxrss as f64 / 1e6 })
}

/// Runs `command` on two threads, and formats the seconds that it prints.
fn read_reported_time(command: &mut Command, directory: &Path) -> Result<String> {
    let output = command.env("RAYON_NUM_THREADS", "2").current_dir(directory).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?.trim().parse().map(format_time).unwrap_or_default())
}

fn format_time(seconds: f64) -> String {
    match seconds {
        ..0.01 => format!("{:.1} ms", seconds * 1e3),
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        _ => format!("{seconds:.1} s"),
    }
}

/// Formats the ratios of time and of memory between `cost` and `baseline`.
fn format_growth(cost: Cost, baseline: Cost) -> String {
    format!("{:.1}, {:.1}", cost.seconds / baseline.seconds, cost.megabytes / baseline.megabytes)
}

impl Args {
    /// Returns the table cells of `job`, and its cost on two threads.
    fn measure_job(&self, directory: &Path, job: &str, arguments: &str) -> Result<(String, Cost)> {
        let fact = dataset::read_first_test_fact(directory)?;
        let arguments = arguments.split(' ').map(|argument| {
            let index = ["S", "P", "O"].iter().position(|&placeholder| placeholder == argument);
            index.map_or(argument, |index| &fact[index]).into()
        });
        let arguments: Vec<String> = arguments.collect();
        let serial = measure_fastest(|| run_command(directory, &arguments, 1))?;
        let parallel = measure_fastest(|| run_command(directory, &arguments, 2))?;
        let (mut library, mut peer) = <(String, String)>::default();
        if !self.commands_only {
            let mut command = Command::new(std::env::current_exe()?);
            library = read_reported_time(command.args(["--call", job]), directory)?;
        }
        if let Some(python) = self.peers.as_ref().filter(|_| PEER_JOBS.contains(&job)) {
            let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers/duck.py");
            let result = read_reported_time(Command::new(python).args([script, job]), directory);
            peer = result.inspect_err(|error| eprintln!("{error}")).unwrap_or("fails".into());
        }
        let times = [serial.seconds, parallel.seconds].map(format_time).join(" | ");
        let (speedup, megabytes) = (serial.seconds / parallel.seconds, parallel.megabytes);
        Ok((format!("{times} | {speedup:.2} | {megabytes:.0} | {library} | {peer}"), parallel))
    }
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(job) = &args.call {
        rayon::scope(|_| jobs::time_library_job(job))?.inspect(|seconds| println!("{seconds}"));
        return Ok(());
    }
    if let Some(graph) = args.prepare {
        return graph.write_files();
    }
    let mut baseline_costs = HashMap::<&str, Cost>::new();
    println!("| Graph | Job | 1 thread | 2 threads | Gain | MB | Library | DuckDB | Growth |");
    println!("|---|---|---|---|---|---|---|---|---|");
    for &graph in if args.graphs.is_empty() { Dataset::value_variants() } else { &args.graphs } {
        // A child's peak memory starts from its parent's, so this process must stay small.
        let directory = graph.get_directory();
        let name = graph.get_name();
        let status = Command::new(std::env::current_exe()?).args(["--prepare", &name]).status()?;
        ensure!(status.success(), "preparing graph {name} failed with {status}");
        for (job, arguments) in JOBS {
            let is_selected = args.jobs.is_empty() || args.jobs.iter().any(|other| other == job);
            let has_input = !job.starts_with("kenn") || directory.join("nodes").exists();
            let is_redundant = jobs::COMPOSITE_JOBS.contains(&job) && graph > Dataset::Small;
            if !is_selected || !has_input || is_redundant {
                continue;
            }
            let cells = args.measure_job(&directory, job, arguments).map(|(cells, cost)| {
                if graph == Dataset::Million {
                    baseline_costs.insert(job, cost);
                }
                let baseline = baseline_costs.get(job).filter(|_| graph == Dataset::TenMillion);
                let growth = baseline.map(|&baseline| format_growth(cost, baseline));
                format!("{cells} | {}", growth.unwrap_or_default())
            });
            println!("| {name} | {job} | {} |", cells.unwrap_or_else(|error| error.to_string()));
        }
    }
    Ok(())
}
