//! `rgr watch`: its protocol, and its store under kills and a full disk.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use rand::Rng;
use rand::seq::IteratorRandom;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::directory::TestDirectory;

struct WatchProcess {
    child: Child,
    responses: Lines<BufReader<ChildStdout>>,
}

impl WatchProcess {
    fn from_command(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { responses: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    fn send_line(&mut self, line: impl std::fmt::Display) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn read_response(&mut self) -> Option<Value> {
        Some(serde_json::from_str(&self.responses.next()?.unwrap()).unwrap())
    }

    fn send_request(&mut self, line: impl std::fmt::Display) -> Value {
        self.send_line(line);
        self.read_response().unwrap()
    }
}

impl Drop for WatchProcess {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

#[test]
fn each_request_gets_one_response() {
    let directory = TestDirectory::with_model("path");
    directory.write_file("r.rules", "near(X, Y) :- twin(X, Y).");
    let mut watch = WatchProcess::from_command(directory.build_command("watch --rules r.rules"));
    assert_eq!(watch.read_response(), Some(json!({ "epoch": 0, "facts": 0 })));
    let inserted = watch.send_request(r#"{"insert":[["a","twin","b"]],"remove":[]}"#);
    assert_eq!(inserted, json!({ "epoch": 1, "added": [["a", "near", "b"]], "removed": [] }));
    for invalid in [
        "{",
        "[]",
        r#"{"insert":[["a","twin"]]}"#,
        r#"{"inserts":[]}"#,
        r#"{"insert":[["c","twin","d"]],"insert_rules":["p(X) :- q(Y)."]}"#,
    ] {
        assert!(watch.send_request(invalid)["error"].is_string(), "{invalid}");
    }
    let removed = watch.send_request(r#"{"remove_rules":["near(A, B) :- twin(A, B)."]}"#);
    assert_eq!(removed, json!({ "epoch": 2, "added": [], "removed": [["a", "near", "b"]] }));

    let mut watch =
        WatchProcess::from_command(directory.build_command("watch g.tsv --model m.rgr"));
    assert_eq!(watch.read_response().unwrap()["facts"], 593);
    let (facts, expected) = (
        json!([["Lucca", "in_region", "Tuscany"], ["Lucca", "rdf:type", "City"]]),
        json!([["Lucca", "in_country", "Italy"]]),
    );
    let response = watch.send_request(json!({ "insert": facts }));
    assert_eq!((&response["predicted"], &response["sound"]), (&expected, &json!(true)));
    assert_eq!(watch.send_request(json!({ "remove": facts }))["retracted"], expected);
}

#[test]
fn predicted_and_retracted_follow_what_infer_prints() {
    let (directory, mut rng) = (TestDirectory::with_model("path"), rgr_tensor::create_rng(0, 0));
    let parse_triples = |text: &str| -> BTreeSet<Vec<String>> {
        text.lines().map(|line| line.split('\t').take(3).map(String::from).collect()).collect()
    };
    let original = parse_triples(&std::fs::read_to_string(directory.get_path("g.tsv")).unwrap());
    let infer_facts = |given: &BTreeSet<Vec<String>>, option: &str| {
        directory
            .write_file("k.tsv", String::from_iter(given.iter().map(|it| it.join("\t") + "\n")));
        parse_triples(&directory.run_ok(&format!("infer m.rgr k.tsv{option}")))
    };
    let mut final_predictions = Vec::new();
    // Each step gives a predicted subject another object, which conflicts with the prediction.
    let predictions = infer_facts(&original, "").into_iter().filter(|it| it[1] == "in_country");
    let subjects = predictions.map(|mut fact| fact.remove(0)).choose_multiple(&mut rng, 4);
    for option in ["", " --ignore-conflicts"] {
        let (mut given, mut predicted) = (original.clone(), infer_facts(&original, option));
        let command = directory.build_command(&format!("watch g.tsv --model m.rgr{option}"));
        let mut watch = WatchProcess::from_command(command);
        watch.read_response().unwrap();
        for subject in &subjects {
            let fact = [subject, "in_country", "Atlantis"].map(String::from).to_vec();
            let response = watch.send_request(json!({ "insert": [fact] }));
            let parse_list = |key: &str| Vec::<Vec<String>>::deserialize(&response[key]).unwrap();
            assert!(parse_list("retracted").iter().all(|fact| predicted.remove(fact)));
            assert!(parse_list("predicted").into_iter().all(|fact| predicted.insert(fact)));
            given.insert(fact);
            assert_eq!(predicted, infer_facts(&given, option), "{subject}{option}");
        }
        final_predictions.push(predicted);
    }
    assert!(final_predictions[0].is_subset(&final_predictions[1]));
    assert_ne!(final_predictions[0], final_predictions[1]);
}

/// Transaction n replaces the 20 facts of transaction n − 1 with 21 of its own, and keeps one.
fn build_request(epoch: u64) -> Value {
    let build_facts = |epoch: u64, first| {
        (first..21)
            .map(|index| [epoch.to_string(), "p".into(), index.to_string()])
            .collect::<Vec<_>>()
    };
    json!({ "insert": build_facts(epoch, 0), "remove": build_facts(epoch - 1, 1) })
}

/// Starts on the store, checks that it holds only complete transactions, and returns the epoch.
fn reopen_store(directory: &TestDirectory) -> (WatchProcess, u64) {
    let mut watch =
        WatchProcess::from_command(directory.build_command("watch --store store --threads 1"));
    let header = watch.read_response().unwrap();
    let epoch = header["epoch"].as_u64().unwrap();
    assert_eq!(header["facts"], epoch + 20 * epoch.min(1));
    (watch, epoch)
}

#[test]
fn two_hundred_kills_lose_no_acknowledged_transaction() {
    let (directory, mut rng) = (TestDirectory::new(), rgr_tensor::create_rng(0, 0));
    let mut acknowledged = 0;
    for round in 0..200 {
        if round % 4 == 0 {
            // Also while it starts, recovers or creates the store.
            let mut watch = WatchProcess::from_command(
                directory.build_command("watch --store store --threads 1"),
            );
            std::thread::sleep(Duration::from_micros(rng.random_range(0..8000)));
            watch.child.kill().unwrap();
        }
        let (mut watch, epoch) = reopen_store(&directory);
        assert!(epoch == acknowledged || epoch == acknowledged + 1, "{epoch} after {acknowledged}");
        acknowledged = watch.send_request(build_request(epoch + 1))["epoch"].as_u64().unwrap();
        (2..12).for_each(|offset| watch.send_line(build_request(epoch + offset)));
        std::thread::sleep(Duration::from_micros(rng.random_range(0..4000)));
        watch.child.kill().unwrap();
        while let Some(response) = watch.read_response() {
            acknowledged = response["epoch"].as_u64().unwrap();
        }
    }
    let _first = reopen_store(&directory);
    directory.assert_rejected("watch --store store", "another writer");
}

#[cfg(unix)]
#[test]
fn a_full_disk_is_an_error_and_loses_nothing() {
    let directory = TestDirectory::new();
    // Past this size a write fails, as on a full disk.
    let mut limited = Command::new("sh");
    limited
        .args([
            "-c",
            "trap '' XFSZ; ulimit -f 8000; exec \"$0\" watch --store store",
            env!("CARGO_BIN_EXE_rgr"),
        ])
        .current_dir(directory.get_path(""));
    let mut watch = WatchProcess::from_command(limited);
    watch.read_response().unwrap();
    let acknowledged = (0..1000)
        .take_while(|index| {
            watch.send_request(json!({ "insert": [[index.to_string(), "p", "x".repeat(100_000)]] }))
                ["error"]
                .is_null()
        })
        .count();
    assert!((1..1000).contains(&acknowledged));
    assert_eq!((watch.read_response(), watch.child.wait().unwrap().code()), (None, Some(2)));
    assert_eq!(
        WatchProcess::from_command(directory.build_command("watch --store store")).read_response(),
        Some(json!({ "epoch": acknowledged, "facts": acknowledged }))
    );
}
