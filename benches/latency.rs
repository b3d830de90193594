//! The latency of queries, explanations and live updates through the library, and the resident
//! memory over many updates.
//!
//! ```text
//! cargo bench --bench latency -- queries MODEL GRAPH TEST
//! cargo bench --bench latency -- updates MODEL GRAPH
//! cargo bench --bench latency -- churn MODEL GRAPH
//! ```

use std::time::Instant;

use anyhow::{Context, Result, bail};
use rand::seq::IteratorRandom;
use rgr::{
    Graph, Model, PredictionStatus, Query, Reasoner, Transaction, Triple, VerificationOptions,
    read_graph,
};
use rgr_tensor::create_rng;

const SAMPLE_COUNT: usize = 200;
const CHURN_UPDATE_COUNT: usize = 1_000_000;

fn record_time<T>(times: &mut Vec<f64>, job: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = job();
    times.push(1e3 * start.elapsed().as_secs_f64());
    result
}

fn print_percentiles(name: &str, mut times: Vec<f64>) {
    times.sort_by(f64::total_cmp);
    if let Some(median) = times.get(times.len() / 2) {
        println!(
            "{name}: median {median:.2} ms, 99th percentile {:.2} ms, of {}",
            times[times.len() * 99 / 100],
            times.len()
        );
    }
}

fn sample_triples(graph: &Graph) -> Vec<Triple<'_>> {
    graph.iter_triples().choose_multiple(&mut create_rng(0, 0), SAMPLE_COUNT)
}

fn measure_queries(model: &Model, graph: &Graph, test: &Graph) -> Result<()> {
    let (mut binding, mut queries) = (Vec::new(), Vec::new());
    let (mut derived, mut underived) = (Vec::new(), Vec::new());
    let predictor = record_time(&mut binding, || model.on(graph))?;
    for (index, [subject, relation, object]) in sample_triples(test).into_iter().enumerate() {
        let query = if index % 2 == 0 {
            Query::Object(subject, relation)
        } else {
            Query::Subject(relation, object)
        };
        let Ok(answers) = record_time(&mut queries, || predictor.predict(query, 10)) else {
            continue;
        };
        let mut time = Vec::new();
        let explanation = record_time(&mut time, || predictor.explain(answers[0].triple))?;
        let is_derived = explanation.status == PredictionStatus::Derived;
        if is_derived { &mut derived } else { &mut underived }.extend(time);
    }
    print_percentiles("binding the model", binding);
    print_percentiles("a top-10 query", queries);
    print_percentiles("explaining the best answer", [&derived[..], &underived[..]].concat());
    print_percentiles("  if it is in M(K)", derived);
    print_percentiles("  if it is not", underived);
    Ok(())
}

fn measure_updates(model: &Model, graph: &Graph) -> Result<()> {
    let (mut batch_times, mut updates) = (Vec::new(), Vec::new());
    let rules = model.rules()?;
    record_time(&mut batch_times, || {
        model.on(graph)?.verify(&rules, VerificationOptions::default())
    })?;
    print_percentiles("M(K) and its soundness, afresh", batch_times);
    let mut reasoner = Reasoner::new(graph, &[], &Default::default())?;
    reasoner.set_model(model)?;
    for fact in sample_triples(graph).into_iter().step_by(2) {
        record_time(&mut updates, || reasoner.commit(Transaction::new().remove(fact)))?;
        record_time(&mut updates, || reasoner.commit(Transaction::new().insert(fact)))?;
    }
    print_percentiles("one fact's update of both", updates);
    Ok(())
}

/// Each update replaces a fact about a new entity with one about the next new entity.
fn measure_churn(model: &Model, graph: &Graph) -> Result<()> {
    let rules = model.rules()?;
    let options = rgr::datalog::Options { threads: 1, measure: true, ..Default::default() };
    let mut reasoner = Reasoner::new(graph, &rules[..rules.len().min(5)], &options)?;
    reasoner.set_model(model)?;
    let (facts, start) = (sample_triples(graph), Instant::now());
    for update in 1..=CHURN_UPDATE_COUNT {
        let (old, new) = (format!("entity {}", update - 1), format!("entity {update}"));
        let [_, relation, object] = facts[(update - 1) % facts.len()];
        let mut transaction = Transaction::new();
        transaction.remove([&old, relation, object]);
        let [_, relation, object] = facts[update % facts.len()];
        reasoner.commit(transaction.insert([&new, relation, object]))?;
        if update % (CHURN_UPDATE_COUNT / 10) == 0 {
            let status = std::fs::read_to_string("/proc/self/status")?;
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
            let resident = resident.context("/proc/self/status has no VmRSS line")?;
            println!("{update} updates in {:.0?}: {} resident", start.elapsed(), resident.trim());
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => Ok(()),
        ["queries", model, graph, test] => {
            measure_queries(&Model::load(model)?, &read_graph([graph])?, &read_graph([test])?)
        }
        ["updates", model, graph] => measure_updates(&Model::load(model)?, &read_graph([graph])?),
        ["churn", model, graph] => measure_churn(&Model::load(model)?, &read_graph([graph])?),
        _ => bail!(
            "expected `queries MODEL GRAPH TEST`, `updates MODEL GRAPH` or `churn MODEL GRAPH`"
        ),
    }
}
