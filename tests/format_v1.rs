//! Model files and stores of format version 1 open, and give the outputs that rgr 0.1.0 gave.
#![cfg(feature = "cli")]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use flate2::read::GzDecoder;
use rgr::{Reasoner, parse_rules, read_graph};
use tempfile::TempDir;

const PRESETS: [&str; 2] = ["path", "paper"];
/// The offset of the format version in a model file.
const VERSION_OFFSET: usize = 8;
const KENN_MODELS: [&str; 3] = ["kenn-mlp", "kenn-gcn", "kenn-gat"];

fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/v1").join(name)
}

fn read_fixture(name: &str) -> String {
    fs::read_to_string(get_fixture_path(name)).unwrap()
}

fn build_command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rgr"));
    command.args(arguments.split(' ')).current_dir(get_fixture_path(""));
    command
}

fn capture_stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn unpack_store() -> TempDir {
    let directory = TempDir::new().unwrap();
    let mut decoder = GzDecoder::new(File::open(get_fixture_path("store.redb.gz")).unwrap());
    let mut file = File::create(directory.path().join("rgr.redb")).unwrap();
    std::io::copy(&mut decoder, &mut file).unwrap();
    directory
}

#[test]
fn monotone_models_give_the_same_scores_rules_and_thresholds() {
    for preset in PRESETS {
        for (arguments, suffix) in [
            (format!("infer {preset}.rgr graph.tsv --threshold 0 --top 50"), "infer.tsv"),
            (format!("rules {preset}.rgr --graph graph.tsv --top 20"), "rules.txt"),
            (format!("evaluate {preset}.rgr graph.tsv --labelled labelled.tsv"), "evaluate.txt"),
        ] {
            let expected = read_fixture(&format!("{preset}.{suffix}"));
            let actual = capture_stdout(&mut build_command(&arguments));
            // Version 0.1.0 did not print the table by relation.
            assert_eq!(actual.split("\nrelation ").next(), Some(&*expected), "{arguments}");
        }
    }
}

/// KENN sums in floating point, so the last digit of a probability depends on the instruction set.
#[test]
fn kenn_models_give_the_same_predictions() {
    for name in KENN_MODELS {
        let actual = capture_stdout(&mut build_command(&format!("kenn predict {name}.rgr nodes")));
        let expected = read_fixture(&format!("{name}.predict.tsv"));
        assert_eq!(actual.lines().count(), expected.lines().count(), "{name}");
        for (actual, expected) in actual.lines().zip(expected.lines()) {
            let (actual_fact, actual_score) = actual.rsplit_once('\t').unwrap();
            let (expected_fact, expected_score) = expected.rsplit_once('\t').unwrap();
            let error =
                actual_score.parse::<f64>().unwrap() - expected_score.parse::<f64>().unwrap();
            assert!(
                actual_fact == expected_fact && error.abs() < 5e-6,
                "{name}: {actual} != {expected}"
            );
        }
    }
}

#[test]
fn a_migrated_model_is_saved_in_format_2_with_the_same_scores() {
    let directory = TempDir::new().unwrap();
    let [copy, second_copy] = ["copy.rgr", "second.rgr"].map(|name| directory.path().join(name));
    let graph = read_graph([get_fixture_path("graph.tsv")]).unwrap();
    for preset in PRESETS {
        let migrated = rgr::Model::load(get_fixture_path(&format!("{preset}.rgr"))).unwrap();
        assert!(!migrated.options().constants && !migrated.options().conflicts);
        migrated.save(&copy).unwrap();
        let reloaded = rgr::Model::load(&copy).unwrap();
        reloaded.save(&second_copy).unwrap();
        let bytes = fs::read(&copy).unwrap();
        assert!(bytes[VERSION_OFFSET] == 2 && bytes == fs::read(&second_copy).unwrap(), "{preset}");
        let [expected, actual] = [&migrated, &reloaded].map(|model| model.on(&graph).unwrap());
        let inferred = actual.infer(0.0, None).unwrap();
        assert_eq!(inferred, expected.infer(0.0, None).unwrap());
        assert!(inferred.len() >= 50 && inferred.iter().all(|it| it.score == it.evidence_score));
        assert_eq!(reloaded.rules().unwrap(), migrated.rules().unwrap());
    }
}

#[test]
fn saving_a_kenn_model_changes_only_the_format_version() {
    let directory = TempDir::new().unwrap();
    let copy = directory.path().join("copy.rgr");
    for name in KENN_MODELS {
        let original = get_fixture_path(&format!("{name}.rgr"));
        rgr::kenn::Model::load(&original).unwrap().save(&copy).unwrap();
        let mut expected = fs::read(&original).unwrap();
        expected[VERSION_OFFSET] = 2;
        assert!(fs::read(&copy).unwrap() == expected, "{name}");
    }
}

#[test]
fn the_store_gives_the_same_responses() {
    let directory = unpack_store();
    let requests = File::open(get_fixture_path("store.requests.jsonl")).unwrap();
    let responses =
        capture_stdout(build_command("watch --store").arg(directory.path()).stdin(requests));
    assert_eq!(responses, read_fixture("store.responses.jsonl"));
}

#[test]
fn the_store_keeps_its_literals() {
    let directory = unpack_store();
    let graph = Reasoner::open(&directory, None, None, &Default::default()).unwrap().graph();
    // 1, 2 and 3 are the counts that the stored rule `part_count` computes.
    assert_eq!(Vec::from_iter(graph.iter_literals()), ["\"Écrou\"@fr", "1", "12", "2", "3", "900"]);
}

#[test]
fn reopening_the_store_with_its_original_inputs_reverts_no_removal() {
    let directory = unpack_store();
    let graph = read_graph([get_fixture_path("store.ttl")]).unwrap();
    let rules = parse_rules(&read_fixture("store.rules")).unwrap();
    let reasoner =
        Reasoner::open(&directory, Some(&graph), Some(&rules), &Default::default()).unwrap();
    let count_matches = |atom: &str| reasoner.query(&atom.parse().unwrap()).len();
    assert_eq!(count_matches("within(<http://example.org/bell>, _)"), 0);
    assert_eq!(count_matches("heavy(_)"), 0);
    assert_eq!(count_matches("part_count(_, _)"), 3);
}
