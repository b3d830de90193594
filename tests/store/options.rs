//! Models, transactions and stores obey `--type-predicate` and `--exclude-predicate`.

use std::fs;

use rgr::{Model, Reasoner, ReasonerError, Training, read_graph};
use serde_json::json;

use crate::directory::{EUROPE, TestDirectory};

/// Also writes `p.tsv`, which is `g.tsv` with P31 for types and with facts of `noise`, and `p.rgr`.
fn train_both_models() -> TestDirectory {
    let directory = TestDirectory::with_model("path");
    let text = fs::read_to_string(EUROPE).unwrap().replace("rdf:type", "P31");
    directory.write_file("p.tsv", text + "Porto\tnoise\tItaly\nPorto\tnoise\tElsewhere\n");
    directory.run_ok("train p.tsv -o p.rgr --type-predicate P31 --exclude-predicate noise");
    directory
}

#[test]
fn every_command_reads_its_input_as_the_model_was_trained() {
    let directory = train_both_models();
    for (name, relation) in [("g", "rdf:type"), ("p", "P31")] {
        directory.write_file(
            &format!("{name}.facts"),
            format!("Porto\t{relation}\tCity\t1\nItaly\t{relation}\tCity\t0\n"),
        );
    }
    for command in [
        "infer MODEL NAME.tsv",
        "predict MODEL NAME.tsv --facts NAME.facts",
        "predict MODEL NAME.tsv --query Porto TYPE ?",
        "explain MODEL NAME.tsv --fact Porto TYPE City",
        "evaluate MODEL NAME.tsv --labelled NAME.facts",
        "rules MODEL --graph NAME.tsv",
        "verify MODEL NAME.tsv",
    ] {
        let [expected, actual] =
            [("m.rgr", "g", "rdf:type"), ("p.rgr", "p", "P31")].map(|(model, name, relation)| {
                let arguments =
                    command.replace("MODEL", model).replace("NAME", name).replace("TYPE", relation);
                directory.run_command(&arguments, 0)
            });
        assert_eq!(actual, expected, "{command}");
    }

    let build_requests = |relation| {
        let facts = json!([["Lucca", "in_region", "Tuscany"], ["Lucca", relation, "City"]]);
        [json!({ "insert": facts }), json!({ "remove": facts })]
    };
    let expected = directory.run_watch("g.tsv --model m.rgr", &build_requests("rdf:type"));
    directory.run_watch("p.tsv --store st", &[]);
    for arguments in ["p.tsv --model p.rgr", "--model p.rgr --store st", "p.tsv --store st"] {
        let mut actual = directory.run_watch(arguments, &build_requests("P31"));
        actual.iter_mut().zip(0..).for_each(|(response, epoch)| response["epoch"] = json!(epoch));
        assert_eq!(actual, expected, "{arguments}");
    }
}

#[test]
fn the_library_applies_the_mapping_of_a_model() {
    let directory = train_both_models();
    let model = Model::load(directory.get_path("p.rgr")).unwrap();
    let [plain, unmapped] =
        ["g.tsv", "p.tsv"].map(|name| read_graph([directory.get_path(name)]).unwrap());
    assert_eq!(model.on(&unmapped).unwrap().get_graph(), model.on(&plain).unwrap().get_graph());
    let resumed = Training::resume(&model, &unmapped, Some(1)).run().unwrap().model;
    assert_eq!(resumed.get_predicate_mapping(), model.get_predicate_mapping());
    assert_eq!(resumed.get_vocabulary(), model.get_vocabulary());
    let result = Reasoner::new(&unmapped, &[], &Default::default()).unwrap().set_model(&model);
    assert!(matches!(result, Err(ReasonerError::TypePredicateMismatch { .. })));
}

#[test]
fn transactions_obey_the_options_with_and_without_a_store() {
    let directory = TestDirectory::new();
    directory
        .write_file("r.rules", "q(X, Y) :- knows(X, Y). r(X) :- Secret(X). s(X) :- Public(X).");
    let options =
        "--rules r.rules --type-predicate isa --exclude-predicate knows --exclude-predicate Secret";
    directory.run_watch(&format!("{options} --store st"), &[]);
    let request = json!({
        "insert": [["a", "knows", "b"], ["a", "isa", "Secret"], ["a", "isa", "Public"]],
        "insert_rules": ["knows(c, d). Secret(c)."],
    });
    for arguments in [options, "--store st"] {
        assert_eq!(
            directory.send_request(arguments, request.clone())["added"],
            json!([["a", "rdf:type", "s"]])
        );
    }
    assert_eq!(directory.export_facts(), ["a rdf:type Public"]);
}

#[test]
fn new_options_delete_no_committed_fact_and_revert_no_removal() {
    let directory = TestDirectory::new();
    directory.write_file("g.tsv", "a\tisa\tC\nb\tisa\tC\n");
    directory.send_request(
        "g.tsv --store st",
        json!({ "remove": [["a", "isa", "C"]], "insert": [["a", "knows", "b"]] }),
    );
    let count_facts = |arguments| directory.run_watch(arguments, &[]).remove(0)["facts"].take();
    assert_eq!(count_facts("g.tsv --store st --type-predicate isa --exclude-predicate knows"), 1);
    assert_eq!(directory.export_facts(), ["a knows b", "b rdf:type C"]);
    assert_eq!(count_facts("g.tsv --store st --exclude-predicate other"), 2);
}
