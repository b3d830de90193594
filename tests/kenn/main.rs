//! `rgr kenn`.

#[path = "../../kenn/tests/library/planted.rs"]
mod planted;

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

use planted::write_planted_dataset;

fn run_kenn(directory: &Path, arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rgr"));
    command.current_dir(directory).arg("kenn").args(arguments.split(' ')).output().unwrap()
}

fn capture_stdout(directory: &Path, arguments: &str) -> String {
    let output = run_kenn(directory, arguments);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn capture_json(directory: &Path, arguments: &str) -> Value {
    serde_json::from_str(&capture_stdout(directory, &format!("{arguments} --json"))).unwrap()
}

#[test]
fn a_saved_model_classifies_and_explains_a_graph_without_labels() {
    let dataset = write_planted_dataset(0);
    let directory = dataset.path();
    let report =
        capture_json(directory, "train . --train-fraction 0.5 --runs 2 --inverse-edges -o model");
    let get_metric = |key: &str| report[key].as_f64().unwrap();
    assert!(
        get_metric("accuracy") > get_metric("base_accuracy") + 0.1
            && get_metric("accuracy_margin") >= 0.0
    );
    assert_eq!(report["clauses"][0]["clause"], "_:nC0(x),nCite(x.y),C0(y)");

    fs::remove_file(directory.join("labels.tsv")).unwrap();
    let rows = capture_stdout(directory, "predict model .");
    let correct =
        (0..600).filter(|node| rows.contains(&format!("n{node}\trdf:type\tC{}\t", node % 3)));
    assert!(rows.lines().count() == 600 && correct.count() > 550);

    let prediction =
        &capture_json(directory, "predict model . --node n4 --top 3 --explain")["predictions"][0];
    let scores = prediction["classes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|class| class["score"].as_f64().unwrap());
    assert!((scores.sum::<f64>() - 1.0).abs() < 1e-5);
    assert_eq!(prediction["explanation"]["class"], prediction["classes"][0]["class"]);
    assert!(
        capture_stdout(directory, "predict model . --node n4 --explain")
            .contains("  _:nC1(x),nCite(x.y),C1(y)\n")
    );
}

#[test]
fn clauses_increase_edge_probabilities() {
    let dataset = write_planted_dataset(0);
    let directory = dataset.path();
    fs::write(
        directory.join("edges.tsv"),
        "n0\tCite\tn3\nn0\tKnows\tn3\t0.5\nn1\tKnows\tn2\t0.25\n",
    )
    .unwrap();
    fs::write(directory.join("rules"), "2 :: Knows(X, Y) :- Cite(X, Y).").unwrap();
    capture_stdout(directory, "train . --knowledge rules --epochs 1 -o model");
    // The first edge is the only variable atom of its grounding, so its preactivation goes from 0 to 2.
    assert_eq!(
        capture_stdout(directory, "predict model . --edges"),
        "n0\tKnows\tn3\t0.880797\nn1\tKnows\tn2\t0.250000\n"
    );
}

#[test]
fn bad_input_exits_with_2_and_the_cause() {
    let dataset = write_planted_dataset(0);
    let directory = dataset.path();
    capture_stdout(directory, "train . --epochs 1 -o model");
    fs::write(directory.join("typo"), "C9(Y) :- C0(X), Cite(X, Y).").unwrap();
    for (arguments, cause) in [
        ("train missing", "missing"),
        ("train . --knowledge typo", "typo: the clause `_:nC0(x),nCite(x.y),C9(y)` names `C9`"),
        ("train . --train-fraction 1.5", "training fraction"),
        ("train . --train-on-rest", "needs a graph with a split"),
        ("train . --base gat --heads 0", "heads"),
        ("train . --dropout NaN", "dropout"),
        ("train . --fanout 0", "fanout"),
        ("train . -o labels.tsv", "is an input"),
        ("predict typo .", "not an rgr model"),
        ("predict model . --node unknown", "no node `unknown`"),
        ("predict model . --edges", "no edge has a probability"),
    ] {
        let output = run_kenn(directory, arguments);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && message.contains(cause),
            "{arguments}: {message}"
        );
    }
}

#[test]
#[ignore = "needs a GPU or its emulator"]
fn cuda_trains_as_the_cpu_does() {
    let dataset = write_planted_dataset(0);
    for options in ["--runs 2", "--base gat --batch-size 100"] {
        let [cpu, gpu] = ["cpu", "cuda"].map(|device| {
            capture_json(dataset.path(), &format!("train . --epochs 5 {options} --device {device}"))
        });
        let difference = gpu["accuracy"].as_f64().unwrap() - cpu["accuracy"].as_f64().unwrap();
        assert!(gpu["device"] == "cuda" && difference.abs() < 0.02, "{gpu}\n{cpu}");
    }
}
