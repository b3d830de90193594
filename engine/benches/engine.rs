//! Timings that are not available through the command line. See `docs/benchmarks-datalog.md`.
//!
//! - `run DIRECTORY`: the seconds that a workload of `benches/peers/datalog` takes once it is loaded.
//! - `updates DIRECTORY`: removes and restores single facts of such a workload.
//! - `rules`: plans 100,000 path rules on a graph where their joins are empty.
//! - `depth`: runs a recursion 100,000 steps deep.

use std::error::Error;
use std::time::{Duration, Instant};

use rand::seq::IteratorRandom;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rgr_engine::{Options, Session, Transaction, count, measure};
use rgr_formats::read_graph;
use rgr_graph::Graph;
use rgr_rules::{Atom, Rule, parse_rules, read_rules};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type BenchResult = Result<(), Box<dyn Error>>;

fn main() -> BenchResult {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|a| a != "--bench").collect();
    let options = Options { threads: 1, ..Options::default() };
    match &Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["updates", directory] => benchmark_updates(directory, &options),
        ["run", directory] => benchmark_batch(directory, &options),
        ["rules"] => benchmark_many_rules(&options),
        ["depth"] => benchmark_depth(&options),
        _ => {
            eprintln!(
                "usage: cargo bench -p rgr-engine -- run DIRECTORY | updates DIRECTORY | rules | depth"
            );
            Ok(())
        }
    }
}

fn measure_time<T>(label: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    println!("{label}: {:.3?}", start.elapsed());
    result
}

fn load_session(
    rules: &[Rule],
    graph: &Graph,
    options: &Options,
) -> Result<Session, rgr_engine::Error> {
    let mut session = Session::new(options)?;
    session.commit(Transaction::new().insert_graph(graph).insert_rules(rules.to_vec()))?;
    Ok(session)
}

fn read_workload(directory: &str) -> Result<(Vec<Rule>, Graph), Box<dyn Error>> {
    Ok((
        read_rules(format!("{directory}/program.rules"))?,
        read_graph([format!("{directory}/graph.tsv")])?,
    ))
}

fn benchmark_batch(directory: &str, options: &Options) -> BenchResult {
    let (rules, graph) = read_workload(directory)?;
    let start = Instant::now();
    count(&rules, &graph, options)?;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}

fn benchmark_updates(directory: &str, options: &Options) -> BenchResult {
    let (rules, graph) = read_workload(directory)?;
    let mut session = measure_time("first transaction", || load_session(&rules, &graph, options))?;
    println!(
        "{} given and {} derived facts",
        session.get_given_count(),
        session.get_derived_count()
    );
    let (mut times, mut changed) = (Vec::new(), 0);
    for fact in
        graph.get_facts().iter().choose_multiple(&mut Xoshiro256PlusPlus::seed_from_u64(0), 1000)
    {
        for edit in [Transaction::remove, Transaction::insert] {
            let start = Instant::now();
            changed +=
                session.commit(edit(&mut Transaction::new(), graph.get_triple(fact)))?.iter().len();
            times.push(start.elapsed());
        }
    }
    times.sort();
    let [median, percentile_99]: [Duration; 2] =
        [50, 99].map(|percentile| times[times.len() * percentile / 100]);
    let changed = changed as f64 / times.len() as f64;
    println!(
        "update: median {median:.1?}, 99th percentile {percentile_99:.1?}, {changed:.1} facts changed"
    );
    Ok(())
}

fn benchmark_many_rules(options: &Options) -> BenchResult {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut atom = |from, to| {
        let variables = if rng.random() { [from, to] } else { [to, from] };
        Atom::from_variables(format!("r{}", rng.random_range(0..237)), variables)
    };
    let rule = |_| Rule::new(atom("X", "Y"), [atom("X", "A"), atom("A", "B"), atom("B", "Y")]);
    let text: String =
        (0..100_000).map(rule).map(|r| format!("{}\n", r.with_distinct_variables())).collect();
    let graph: Graph =
        (0..237).map(|r| [format!("s{r}"), format!("r{r}"), format!("o{r}")]).collect();
    let rules = measure_time("parse", || parse_rules(&text))?;
    let mut all = Transaction::new();
    all.insert_graph(&graph).insert_rules(rules.clone());
    measure_time("one step", || count(&rules, &graph, &Options { once: true, ..options.clone() }))?;
    measure_time("confidences", || measure(&rules, &graph, options))?;
    measure_time("closure", || count(&rules, &graph, options))?;
    let mut session = Session::new(options)?;
    measure_time("session", || session.commit(&all))?;
    let last = || rules[rules.len() - 1].clone();
    measure_time("remove one rule", || session.commit(Transaction::new().remove_rule(last())))?;
    measure_time("insert one rule", || session.commit(Transaction::new().insert_rule(last())))?;
    session = Session::new(&Options { measure: true, ..options.clone() })?;
    measure_time("session with measures", || session.commit(&all))?;
    Ok(())
}

fn benchmark_depth(options: &Options) -> BenchResult {
    let rules = parse_rules("reached(n0). reached(Y) :- reached(X), next(X, Y).")?;
    let chain: Graph =
        (0..100_000).map(|n| [format!("n{n}"), "next".into(), format!("n{}", n + 1)]).collect();
    measure_time("batch evaluation", || count(&rules, &chain, options))?;
    let session = measure_time("session", || load_session(&rules, &chain, options))?;
    measure_time("proof", || session.why("reached", &["n100000"]))
        .ok_or("reached(n100000) has no proof")?;
    Ok(())
}
