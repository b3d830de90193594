//! The benchmarked commands, and the library call that corresponds to each.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use rgr::graph::{Index, Labels, split_transductive};
use rgr::kenn::{self, Cpu, Experiment, read_node_graph};
use rgr::report::Report;
use rgr::rules::mining::{MiningLimits, mine_rules};
use rgr::{
    Graph, Model, Options, Preset, Query, Reasoner, Training, Transaction, VerificationOptions,
    datalog, read_graph, read_rules,
};

/// Each job's name and arguments, in which S, P and O are the first test fact. Later jobs read the
/// output files of earlier ones.
pub const JOBS: [(&str, &str); 22] = [
    ("stats", "stats train.txt"),
    ("stats-rdf", "stats train.nt"),
    ("split", "split train.txt -o parts"),
    ("mine", "mine train.txt -o mined.rules"),
    ("confidence", "confidence mined.rules train.txt"),
    ("reason", "reason closure.rules train.txt"),
    ("watch-rules", "watch train.txt --rules closure.rules"),
    ("train", "train train.txt -o model.rgr"),
    ("train-paper", "train train.txt -o paper.rgr --preset paper --epochs 10"),
    ("rules", "rules model.rgr"),
    ("predict", "predict model.rgr train.txt --query S P ?"),
    ("score", "predict model.rgr train.txt --facts test.txt"),
    ("explain", "explain model.rgr train.txt --fact S P O"),
    ("infer", "infer model.rgr train.txt"),
    ("verify", "verify model.rgr train.txt"),
    ("evaluate", "evaluate model.rgr train.txt --rank test.txt"),
    ("report", "report model.rgr train.txt -o report.html"),
    ("watch-model", "watch train.txt --model model.rgr"),
    ("demo", "demo train.txt"),
    ("benchmark", "benchmark ."),
    ("kenn-train", "kenn train nodes --full-batch --epochs 5 -o kenn.rgr"),
    ("kenn-predict", "kenn predict kenn.rgr nodes"),
];

/// The jobs that only combine other jobs. They run only on the small graphs.
pub const COMPOSITE_JOBS: [&str; 2] = ["demo", "benchmark"];

fn time_call<T, E>(call: impl FnOnce() -> Result<T, E>) -> Result<Option<f64>>
where
    anyhow::Error: From<E>,
{
    let start = Instant::now();
    let _result = std::hint::black_box(call()?);
    Ok(Some(start.elapsed().as_secs_f64()))
}

fn apply_updates(mut reasoner: Reasoner, test: &Graph) -> Result<()> {
    for fact in test.iter_triples().take(crate::dataset::UPDATE_COUNT) {
        reasoner.commit(Transaction::new().insert(fact))?;
        reasoner.commit(Transaction::new().remove(fact))?;
    }
    Ok(())
}

/// Times the library call of `job`, with its inputs preloaded from the working directory.
pub fn time_library_job(job: &str) -> Result<Option<f64>> {
    let read_nodes = || read_node_graph(Path::new("nodes"), None);
    match job {
        "stats" => return time_call(|| read_graph(["train.txt"])),
        "stats-rdf" => return time_call(|| read_graph(["train.nt"])),
        _ if COMPOSITE_JOBS.contains(&job) => return Ok(None),
        "kenn-train" => {
            let options = kenn::KennOptions {
                epoch_count: Some(5),
                batching: kenn::Batching::Full,
                ..Default::default()
            };
            let (experiment, graph) = (Experiment { options, ..Default::default() }, read_nodes()?);
            return time_call(|| experiment.run(&Cpu, &graph, &|_| {}));
        }
        "kenn-predict" => {
            let (model, graph) = (kenn::Model::load(Path::new("kenn.rgr"))?, read_nodes()?);
            return time_call(|| model.predict(&Cpu, &graph));
        }
        _ => {}
    }
    let (graph, test) = (&read_graph(["train.txt"])?, &read_graph(["test.txt"])?);
    let (engine, closure) = (&datalog::Options::default(), &read_rules("closure.rules")?);
    let paper = Options { preset: Preset::Paper, epochs: Some(10), ..Options::default() };
    match job {
        "split" => time_call(|| anyhow::Ok(split_transductive(graph, [0.1; 2], 0))),
        "mine" => time_call(|| {
            anyhow::Ok(mine_rules(&Index::new(graph.get_facts()), MiningLimits::default()))
        }),
        "confidence" => {
            let rules = read_rules("mined.rules")?;
            time_call(|| datalog::measure(&rules, graph, engine))
        }
        "reason" => time_call(|| datalog::derive(closure, graph, engine)),
        "watch-rules" => time_call(|| apply_updates(Reasoner::new(graph, closure, engine)?, test)),
        "train" => time_call(|| Training::new(graph, Options::default()).run()),
        "train-paper" => time_call(|| Training::new(graph, paper).run()),
        _ => time_model_job(job, &Model::load("model.rgr")?, graph, test),
    }
}

fn time_model_job(job: &str, model: &Model, graph: &Graph, test: &Graph) -> Result<Option<f64>> {
    let (predictor, facts) = (model.on(graph)?, &test.iter_triples().collect::<Vec<_>>());
    let fact = crate::dataset::read_first_test_fact(Path::new("."))?;
    let fact = fact.first_chunk().context("test.txt is empty")?.each_ref().map(String::as_str);
    let [subject, relation, _] = fact;
    let labels = Labels::default();
    let report = Report::new("", &labels);
    match job {
        "rules" => time_call(|| model.rules()),
        "predict" => time_call(|| predictor.predict(Query::Object(subject, relation), 10)),
        "score" => time_call(|| anyhow::Ok(predictor.score_triples(facts))),
        "explain" => time_call(|| predictor.explain(fact)),
        "infer" => time_call(|| predictor.infer(model.options().delta, None)),
        "verify" => time_call(|| predictor.verify(&model.rules()?, VerificationOptions::default())),
        "evaluate" => time_call(|| predictor.rank(facts, &[])),
        "report" => time_call(|| report.render_html(&predictor)),
        "watch-model" => time_call(|| {
            let mut reasoner = Reasoner::new(graph, &[], &Default::default())?;
            reasoner.set_model(model)?;
            apply_updates(reasoner, test)
        }),
        _ => bail!("unknown job `{job}`"),
    }
}
