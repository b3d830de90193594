//! Reopening a store with other inputs reverts no transaction, and loses no rule or model.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rand::Rng;
use rand::seq::IndexedRandom;
use rgr::datalog::Options;
use rgr::graph::Reader;
use rgr::{Graph, Reasoner, ReasonerBuilder, Transaction};
use serde_json::json;

use crate::directory::TestDirectory;
use crate::support::PREFIXES;

#[test]
fn an_edited_file_replaces_its_facts_and_reverts_no_removal() {
    let directory = TestDirectory::new();
    directory.write_file("g.tsv", "a\tknows\tb\nb\tknows\tc\n");
    directory.send_request("g.tsv --store st", json!({ "remove": [["a", "knows", "b"]] }));
    directory.write_file("g.tsv", "a\tknows\tb\nx\tknows\ty\n");
    let request = json!({ "insert_rules": ["q(X, Y) :- knows(X, Y)."] });
    assert_eq!(
        directory.send_request("./g.tsv --store st", request)["added"],
        json!([["x", "q", "y"]])
    );
}

#[test]
fn a_moved_or_renamed_file_is_the_same_source() {
    let directory = TestDirectory::new();
    let rename = |old, new| fs::rename(directory.get_path(old), directory.get_path(new)).unwrap();
    fs::create_dir(directory.get_path("old")).unwrap();
    directory.write_file("old/g.tsv", "a\tp\tb\n");
    directory.run_watch("old/g.tsv --store old/st", &[]);
    rename("old", "new");
    directory.write_file("new/g.tsv", "c\tp\td\n");
    directory.run_watch("new/g.tsv --store new/st", &[]);
    rename("new/st", "st");
    rename("new/g.tsv", "h.tsv");
    directory.run_watch("h.tsv --store st", &[]);
    directory.write_file("h.tsv", "e\tp\tf\n");
    directory.run_watch("h.tsv --store st", &[]);
    assert_eq!(directory.export_facts(), ["e p f"]);
}

/// The oracle: the last committed edit of a fact decides, and otherwise the last loaded files do.
#[test]
fn random_file_edits_and_transactions_equal_the_oracle() {
    let (directory, mut rng) = (TestDirectory::new(), rgr_tensor::create_rng(0, 0));
    let names = Vec::from_iter((0..6).map(|index| format!("e{index}")));
    let pairs = names.iter().flat_map(|a| names.iter().map(move |b| [a.as_str(), "p", b]));
    let facts = Vec::from_iter(pairs.chain(names.iter().map(|name| [name, "rdf:type", "C"])));
    let (reader, options) = (Reader::default(), Options { threads: 1, ..Options::default() });
    let (mut loaded, mut committed) = (BTreeMap::new(), BTreeMap::new());
    for step in 0..60 {
        let mut paths = Vec::new();
        for name in ["a.tsv", "b.tsv", "c.tsv"] {
            if rng.random() {
                let content = BTreeSet::from_iter(facts.choose_multiple(&mut rng, 10).copied());
                directory.write_file(
                    name,
                    String::from_iter(content.iter().map(|it| it.join("\t") + "\n")),
                );
                loaded.insert(name, content);
                paths.push(directory.get_path(name));
            }
        }
        let builder =
            ReasonerBuilder::default().with_options(&options).with_graph_files(&reader, &paths);
        let mut reasoner = builder.open(directory.get_path("st")).unwrap();
        let is_loaded = |fact| loaded.values().any(|content| content.contains(&fact));
        let is_given = |&fact: &_| committed.get(&fact).copied().unwrap_or_else(|| is_loaded(fact));
        let expected: Graph = facts.iter().copied().filter(is_given).collect();
        assert_eq!(reasoner.graph(), expected, "step {step}");

        let (fact, mut transaction) = (*facts.choose(&mut rng).unwrap(), Transaction::new());
        let is_insert = !expected.contains(fact) || rng.random_bool(0.3);
        committed.insert(fact, is_insert);
        transaction.remove(fact);
        reasoner.commit(if is_insert { transaction.insert(fact) } else { &transaction }).unwrap();
    }
}

#[test]
fn a_graph_without_a_file_only_adds_facts() {
    let directory = tempfile::tempdir().unwrap();
    let open_store = |facts: &[[&str; 3]]| {
        let graph = facts.iter().copied().collect();
        Reasoner::open(&directory, Some(&graph), None, &Options::default()).unwrap()
    };
    let [first, second, third] = ["a", "b", "c"].map(|name| [name, "p", "x"]);
    open_store(&[first, second]).commit(Transaction::new().remove(first)).unwrap();
    assert_eq!(open_store(&[first, third]).graph(), [second, third].into_iter().collect());
}

#[test]
fn an_edited_rule_file_reverts_no_transaction() {
    let directory = TestDirectory::new();
    directory.write_file("r.rules", "a(X) :- p(X). b(X) :- p(X). c(X) :- p(X). p(x). p(y). p(z).");
    let request =
        json!({ "remove_rules": ["a(Y) :- p(Y). p(x)."], "insert_rules": ["b(X) :- p(X). p(y)."] });
    directory.send_request("--rules r.rules --store st", request);
    directory.write_file("r.rules", "0.5 :: a(Z) :- p(Z). d(X) :- p(X). p(x).");
    directory.run_watch("--rules r.rules --store st", &[]);
    assert_eq!(directory.run_ok("export --store st --rules"), "d(X) :- p(X).\nb(X) :- p(X).\n");
    assert_eq!(directory.export_facts(), ["y rdf:type p"]);
}

#[test]
fn rejected_inputs_leave_the_store_unchanged() {
    let directory = TestDirectory::new();
    directory.send_request("--store st", json!({ "insert": [["a", "p", "b"]] }));
    directory.write_file("r.rules", "q(X) :- p(X, _), not q(X).");
    directory.run_command("watch g.tsv --rules r.rules --store st", 2);
    assert_eq!(directory.run_watch("--store st", &[]), [json!({ "epoch": 1, "facts": 1 })]);
}

#[test]
fn axioms_survive_reopening() {
    let directory = TestDirectory::new();
    directory.write_file("axioms.tsv", "A\trdfs:subClassOf\tB\n");
    directory.write_file("r.rules", "q(X, Y) :- p(X, Y).");
    let runs = [
        "axioms.tsv --axioms --store st",
        "--axioms --store st",
        "--store st",
        "--rules r.rules --store st",
    ];
    for (arguments, name) in runs.into_iter().zip(["w", "x", "y", "z"]) {
        let response =
            directory.send_request(arguments, json!({ "insert": [[name, "rdf:type", "A"]] }));
        assert_eq!(response["added"], json!([[name, "rdf:type", "B"]]), "{arguments}");
    }
    assert!(directory.run_ok("export --store st --rules").contains("B(X) :- A(X)."));
    let response = directory
        .send_request("--store st --no-axioms", json!({ "insert": [["v", "rdf:type", "A"]] }));
    assert_eq!(response["added"], json!([]));
}

#[test]
fn a_rule_holds_while_an_axiom_or_a_transaction_gives_it() {
    let directory = TestDirectory::new();
    directory.write_file("g.tsv", "A\trdfs:subClassOf\tB\nx\trdf:type\tA\n");
    let (subclass, equivalence) =
        (json!([["A", "rdfs:subClassOf", "B"]]), json!([["B", "owl:equivalentClass", "A"]]));
    let (rule, derived) = (json!(["B(Y) :- A(Y)."]), json!([["x", "rdf:type", "B"]]));
    let steps = [
        (json!({ "remove": subclass }), "removed"),
        (json!({ "insert": subclass, "insert_rules": ["q(X) :- p(Y)."] }), "error"),
        (json!({ "insert": equivalence }), "added"),
        (json!({ "insert": subclass }), ""),
        (json!({ "remove": equivalence }), ""),
        (json!({ "remove_rules": rule }), ""),
        (json!({ "insert_rules": rule }), ""),
        (json!({ "remove": subclass }), ""),
        (json!({ "remove_rules": rule }), "removed"),
        (json!({ "insert": subclass }), "added"),
    ];
    let requests = steps.clone().map(|(request, _)| request);
    let in_memory = directory.run_watch("g.tsv --axioms", &requests).split_off(1);
    for ((request, changed_key), response) in steps.into_iter().zip(in_memory) {
        assert_eq!(directory.send_request("g.tsv --axioms --store st", request.clone()), response);
        assert_eq!(response["error"].is_string(), changed_key == "error", "{request}");
        for key in ["added", "removed"].into_iter().filter(|_| changed_key != "error") {
            assert_eq!(
                response[key],
                if key == changed_key { derived.clone() } else { json!([]) },
                "{request}"
            );
        }
    }
}

#[test]
fn the_model_survives_reopening() {
    let directory = TestDirectory::with_model("path");
    let facts = json!([["Lucca", "in_region", "Tuscany"], ["Lucca", "rdf:type", "City"]]);
    let requests = [json!({ "insert": facts }), json!({ "remove": facts })];
    let expected = directory.run_watch("g.tsv --model m.rgr", &requests);
    assert_ne!(expected[1]["predicted"], json!([]));
    (0..2).for_each(|_| drop(directory.run_watch("g.tsv --model m.rgr --store st", &[])));
    fs::remove_file(directory.get_path("m.rgr")).unwrap();
    assert_eq!(directory.run_watch("--store st", &requests), expected);
    let count_files = || directory.get_path("st").read_dir().unwrap().count();
    assert_eq!(count_files(), 3);

    fs::remove_file(directory.get_path("st/rgr-model-2.rgr")).unwrap();
    directory.assert_rejected("watch --store st", "corrupt: cannot decode its model");
    directory.run_watch("--store st --no-model", &[]);
    assert!(directory.run_watch("--store st", &requests)[1]["predicted"].is_null());
}

#[test]
fn blank_nodes_and_relative_iris_belong_to_their_document() {
    let directory = TestDirectory::new();
    for (name, city) in [("ann", "Paris"), ("bob", "Rome")] {
        fs::create_dir(directory.get_path(name)).unwrap();
        let nodes =
            ["[ :city :CITY ]", "_:home . _:home :city :CITY", "<#home> . <#home> :city :CITY"];
        let statements =
            nodes.map(|node| format!(":{name} :address {} .", node.replace("CITY", city)));
        directory
            .write_file(&format!("{name}/card.ttl"), PREFIXES.to_owned() + &statements.join("\n"));
        directory.run_watch(&format!("{name}/card.ttl --store st"), &[]);
    }
    let rule = "lives(P, C) :- <http://e/address>(P, A), <http://e/city>(A, C).";
    let responses = directory
        .run_watch("bob/card.ttl ann/card.ttl --store st", &[json!({ "insert_rules": [rule] })]);
    assert_eq!(responses[0]["facts"], 12);
    let expected = json!([
        ["http://e/ann", "lives", "http://e/Paris"],
        ["http://e/bob", "lives", "http://e/Rome"]
    ]);
    assert_eq!(responses[1]["added"], expected);
}

#[test]
fn an_edit_that_renames_a_blank_node_of_a_transaction_is_rejected() {
    let directory = TestDirectory::new();
    let write_graph = |text: &str| directory.write_file("g.ttl", format!("{PREFIXES} {text}"));
    write_graph(":ann :address [ :city :Paris ] .");
    directory.run_watch("g.ttl --store st", &[]);
    let fact = directory.run_json("export --store st")["facts"][0].take();
    assert_eq!(fact[2], "http://e/Paris");
    directory.send_request("--store st", json!({ "remove": [fact] }));

    write_graph(":bob :address [ :city :Rome ] . :ann :address [ :city :Paris ] .");
    assert_eq!(directory.run_watch("g.ttl --store st", &[])[0]["facts"], 3);
    write_graph(":ann :address [ :city :Paris ; :floor 3 ] .");
    directory.assert_rejected("watch g.ttl --store st", "cannot be identified");
    assert!(!directory.export_facts().concat().contains("Paris"));
}
