//! A corrupted store is rejected, or serves exactly what was committed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use rand::Rng;
use rand::seq::IndexedRandom;
use rgr::datalog::Options;
use rgr::{
    Graph, Model, Reasoner, ReasonerError, StoreContents, StoreError, StoreErrorKind, Transaction,
    parse_rules, read_graph,
};
use serde_json::json;

use crate::directory::TestDirectory;
use crate::support::{StoreFiles, get_fixture_path, read_files, unpack_store, write_files};

const CORRUPTION_COUNT: usize = 1000;
/// The size of redb's header with its two commit slots.
const HEADER_BYTES: usize = 320;

fn open_store(directory: &Path) -> Result<Reasoner, ReasonerError> {
    Reasoner::open(directory, None, None, &Options { threads: 1, ..Options::default() })
}

/// The epoch, the given and derived facts, the rules and the predictions.
type Observation = (u64, Graph, Vec<String>, BTreeSet<[String; 3]>);

fn observe_reasoner(reasoner: &Reasoner) -> Observation {
    let rules = reasoner.session().iter_rules().map(ToString::to_string).collect();
    let predicted = reasoner.iter_predicted_facts().map(|it| it.map(String::from)).collect();
    (reasoner.get_epoch(), reasoner.graph(), rules, predicted)
}

struct Sample {
    files: StoreFiles,
    observation: Observation,
    contents: StoreContents,
}

/// Returns a store as a crash leaves it, the same store after closing, and one of format 1.
fn build_samples(directory: &Path) -> [Sample; 3] {
    unpack_store("store.redb.gz", directory);
    let (files, contents) =
        (read_files(directory), StoreContents::read_directory(directory).unwrap());
    let version1 =
        Sample { files, contents, observation: observe_reasoner(&open_store(directory).unwrap()) };

    write_files(directory, &Vec::new());
    let mut reasoner = open_store(directory).unwrap();
    let graph = read_graph([get_fixture_path("graph.tsv")]).unwrap();
    let rules = parse_rules("owns(Y, X) :- owner(X, Y).").unwrap();
    reasoner.commit(Transaction::new().insert_graph(&graph).insert_rules(rules)).unwrap();
    reasoner.set_model(&Model::load(get_fixture_path("path.rgr")).unwrap()).unwrap();
    for (index, triple) in graph.iter_triples().take(20).enumerate() {
        let account = format!("account{index}");
        let mut transaction = Transaction::new();
        transaction.remove(triple).insert([&account, "owner", "alice"]);
        reasoner.commit(transaction.insert_literal([&account, "balance", "12"])).unwrap();
    }
    let (observation, crashed_files) = (observe_reasoner(&reasoner), read_files(directory));
    assert!(!observation.3.is_empty());
    drop(reasoner);
    let (closed_files, contents) =
        (read_files(directory), StoreContents::read_directory(directory).unwrap());
    let [crashed, closed] = [crashed_files, closed_files].map(|files| Sample {
        files,
        observation: observation.clone(),
        contents: contents.clone(),
    });
    [crashed, closed, version1]
}

/// Corrupts `bytes`, mostly where they hold data, and returns the kind of corruption.
fn corrupt_bytes(bytes: &mut Vec<u8>, rng: &mut impl Rng) -> &'static str {
    let used_offsets = Vec::from_iter((0..bytes.len()).filter(|&offset| bytes[offset] != 0));
    let offset = match rng.random_range(0..4) {
        0 => rng.random_range(0..bytes.len().min(HEADER_BYTES)),
        _ => *used_offsets.choose(rng).unwrap(),
    };
    let length = (1 << rng.random_range(1..14)).min(bytes.len() - offset);
    match rng.random_range(0..8) {
        0..4 => {
            bytes[offset] ^= 1 << rng.random_range(0..8);
            return "bit flip";
        }
        4 => rng.fill(&mut bytes[offset..][..length]),
        5 => bytes[offset..][..length].fill(0),
        6 => {
            let source = rng.random_range(0..=bytes.len() - length);
            bytes.copy_within(source..source + length, offset);
        }
        _ => {
            bytes.truncate(if rng.random() { offset } else { offset / 4096 * 4096 });
            return "truncation";
        }
    }
    "overwritten range"
}

#[track_caller]
fn assert_corrupt(error: &StoreError) {
    let is_caught_panic = error.to_string().contains("invalid page");
    assert!(matches!(error.kind, StoreErrorKind::Corrupt(_)) && !is_caught_panic, "{error}");
}

/// Exports and opens `files`, and returns whether opening rejects them.
fn check_corrupted_files(directory: &Path, files: &StoreFiles, sample: &Sample) -> bool {
    write_files(directory, files);
    match StoreContents::read_directory(directory) {
        Ok(contents) => assert_eq!(contents, sample.contents),
        Err(error) => assert_corrupt(&error),
    }
    write_files(directory, files);
    match open_store(directory) {
        Ok(reasoner) => {
            assert!(observe_reasoner(&reasoner) == sample.observation);
            drop(reasoner);
            assert_eq!(StoreContents::read_directory(directory).unwrap(), sample.contents);
            false
        }
        Err(ReasonerError::Store(error)) => {
            assert_corrupt(&error);
            assert!(open_store(directory).is_err(), "opens at the second attempt: {error}");
            true
        }
        Err(error) => panic!("{error}"),
    }
}

/// `--nocapture` shows the outcome counts.
#[test]
fn random_corruptions_give_no_wrong_fact_and_no_panic() {
    let (parent, mut rng) = (tempfile::tempdir().unwrap(), rgr_tensor::create_rng(0, 0));
    let directory = parent.path().join("st");
    let (samples, mut counts) = (build_samples(&directory), BTreeMap::<_, usize>::new());
    for sample in samples.iter().cycle().take(CORRUPTION_COUNT) {
        let mut files = sample.files.clone();
        // The database is the last file by name.
        let index = rng.random_range(0..4 * files.len()).min(files.len() - 1);
        let kind = corrupt_bytes(&mut files[index].1, &mut rng);
        let is_rejected = check_corrupted_files(&directory, &files, sample);
        *counts.entry((if is_rejected { "rejected" } else { "intact" }, kind)).or_default() += 1;
    }
    println!("{counts:?}");
    assert_eq!(counts.keys().filter(|(outcome, _)| *outcome == "rejected").count(), 3);
}

/// The flags select the commit slot, and no checksum covers them.
#[test]
fn corrupted_header_flags_serve_no_earlier_commit() {
    const FLAGS_OFFSET: usize = 9;
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("st");
    for sample in build_samples(&directory) {
        for mask in 1..16 {
            let mut files = sample.files.clone();
            files.last_mut().unwrap().1[FLAGS_OFFSET] ^= mask;
            check_corrupted_files(&directory, &files, &sample);
        }
    }
}

fn replace_name(path: &Path, old_name: &[u8], new_name: &[u8]) {
    let mut bytes = fs::read(path).unwrap();
    for offset in 0..bytes.len() {
        if bytes[offset..].starts_with(old_name) {
            bytes[offset..][..new_name.len()].copy_from_slice(new_name);
        }
    }
    fs::write(path, bytes).unwrap();
}

#[test]
fn an_altered_a_stale_and_a_missing_database_give_exit_code_2() {
    let directory = TestDirectory::new();
    let path = directory.get_path("st/rgr.redb");
    let assert_rejected = |cause| {
        directory.assert_rejected("watch --store st", cause);
        directory.assert_rejected("export --store st", cause);
    };
    directory.send_request("--store st", json!({ "insert": [["account7", "owner", "alice"]] }));
    let stale_bytes = fs::read(&path).unwrap();
    directory.send_request("--store st", json!({ "insert": [["account8", "owner", "bob"]] }));
    replace_name(&path, b"alice", b"alicd");
    assert_rejected("corrupt");
    fs::write(&path, stale_bytes).unwrap();
    assert_rejected("corrupt: rgr.redb ends at commit 2, but rgr.commit records commit 4");
    fs::remove_file(&path).unwrap();
    assert_rejected("corrupt: rgr.redb is missing");
}

#[test]
fn a_page_that_is_corrupted_while_the_store_is_open_is_not_served() {
    let directory = tempfile::tempdir().unwrap();
    let mut reasoner = open_store(directory.path()).unwrap();
    // The large facts evict the page of the first one from the cache.
    reasoner.commit(Transaction::new().insert(["account7", "owner", "alice"])).unwrap();
    for index in 0..40 {
        let name = index.to_string() + &"x".repeat(1 << 20);
        reasoner.commit(Transaction::new().insert([&name, "padding", "y"])).unwrap();
    }
    replace_name(&directory.path().join("rgr.redb"), b"alice", b"alicd");
    let _ = reasoner.commit(Transaction::new().insert(["account8", "owner", "bob"]));
    drop(reasoner);
    match StoreContents::read_directory(directory.path()) {
        Ok(contents) => assert!(contents.facts.iter().any(|fact| fact.arguments[1] == "alice")),
        Err(error) => assert_corrupt(&error),
    }
}
