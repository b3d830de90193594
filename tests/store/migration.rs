//! The migration of a store of format 1.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rand::Rng;
use rgr::StoreContents;
use serde_json::json;

use crate::directory::TestDirectory;
use crate::support::{get_fixture_path, read_files, unpack_store};

/// Returns a directory with the store `st` of format 1, and the files that it was opened with.
fn unpack_ontology_store() -> TestDirectory {
    let directory = TestDirectory::new();
    unpack_store("ontology.redb.gz", &directory.get_path("st"));
    for name in ["ontology.ttl", "ontology.rules"] {
        fs::copy(get_fixture_path(name), directory.get_path(name)).unwrap();
    }
    directory
}

#[test]
fn export_gives_the_same_before_and_after_the_migration() {
    let directory = unpack_ontology_store();
    let files = read_files(&directory.get_path("st"));
    let export_all = || {
        ["--format nt --base-iri http://e/", "--rules"]
            .map(|it| directory.run_ok(&format!("export --store st {it}")))
    };
    let expected = export_all();
    assert!(read_files(&directory.get_path("st")) == files);
    assert_eq!(expected[0].lines().count(), 8);
    assert!(expected[0].contains("\"41\"^^<http://www.w3.org/2001/XMLSchema#integer>"));
    assert!(expected[1].contains("\"_Draft\"") && !expected[1].contains("old("));
    for arguments in [
        "--store st",
        "ontology.ttl --rules ontology.rules --axioms --store st",
        "ontology.ttl --store st",
    ] {
        assert_eq!(directory.run_watch(arguments, &[]), [json!({ "epoch": 1, "facts": 8 })]);
        assert_eq!(export_all(), expected, "{arguments}");
    }
}

#[test]
fn migrated_axioms_survive_new_rules_and_follow_transactions() {
    let directory = unpack_ontology_store();
    let axiom = ["http://e/A", "http://www.w3.org/2000/01/rdf-schema#subClassOf", "http://e/B"];
    let requests =
        [json!({ "insert": [["x", "rdf:type", "http://e/A"]] }), json!({ "remove": [axiom] })];
    let responses = directory.run_watch("--rules ontology.rules --store st", &requests);
    let derived = json!([["x", "rdf:type", "http://e/B"]]);
    assert_eq!((&responses[1]["added"], &responses[2]["removed"]), (&derived, &derived));
}

#[test]
fn an_edited_graph_is_rejected_until_the_store_has_seen_the_original() {
    let directory = unpack_ontology_store();
    let original = fs::read_to_string(directory.get_path("ontology.ttl")).unwrap();
    let edited = original.replace(":age 41", ":age 42");
    directory.write_file("ontology.ttl", &edited);
    directory.assert_rejected("watch ontology.ttl --store st", "format 1 did not record");
    for text in [&original, &edited] {
        directory.write_file("ontology.ttl", text);
        assert_eq!(directory.run_watch("ontology.ttl --store st", &[])[0]["facts"], 8);
    }
    let facts = directory.export_facts();
    assert!(facts.contains(&"http://e/ann http://e/age 42".into()));
    assert!(!facts.iter().any(|fact| fact.ends_with("knows http://e/bob")));
}

#[test]
fn a_kill_during_the_migration_loses_nothing() {
    let (directory, mut rng) = (unpack_ontology_store(), rgr_tensor::create_rng(0, 0));
    let store = directory.get_path("st");
    let expected = StoreContents::read_directory(&store).unwrap();
    let start = Instant::now();
    directory.run_ok("watch --store st");
    // This only spreads the kills over the whole run.
    let run_micros = start.elapsed().as_micros() as u64;
    for _ in 0..50 {
        unpack_store("ontology.redb.gz", &store);
        let mut child = directory
            .build_command("watch --store st")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(Duration::from_micros(rng.random_range(0..run_micros)));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(StoreContents::read_directory(&store).unwrap(), expected);
    }
}
