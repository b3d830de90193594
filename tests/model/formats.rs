//! Users' own files through the commands: RDF, axioms, labels, splits.

use std::io::Read;
use std::process::Stdio;

use crate::directory::TestDirectory;

fn train_on_modified_example(replace: impl Fn(String) -> String) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file(
        "g.tsv",
        replace(std::fs::read_to_string(directory.get_path("g.tsv")).unwrap()),
    );
    directory.run_ok("train g.tsv -o m.rgr");
    directory
}

#[test]
fn markup_in_a_name_stays_text() {
    let directory = train_on_modified_example(|text| {
        text.replace("Porto", "=1+1")
            .replace("Norte", "<script>\"\\N&amp;")
            .replace("region_of", "</td><b>")
    });
    assert!(
        directory
            .run_ok("infer m.rgr g.tsv --format csv")
            .contains("\n'=1+1,in_country,Portugal,0.")
    );
    directory.run_ok("rules m.rgr -o m.rules");
    assert_eq!(
        directory.run_json("verify m.rgr g.tsv --rules m.rules"),
        directory.run_json("verify m.rgr g.tsv")
    );
}

const ONTOLOGY: &str = r#"@prefix : <http://e.org/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
    @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
    :City rdfs:subClassOf :Place . :in a owl:TransitiveProperty ; owl:inverseOf :has .
    :capital rdfs:subPropertyOf :in ; rdfs:domain :City ; rdfs:range :State . :near a owl:SymmetricProperty .
    :a :capital :b ; :near :d ; :size 12 ; rdfs:label "Ay" . :b :in :c . :d :size 9 ."#;

#[test]
fn axioms_are_rules_and_literals_are_values() {
    let directory = TestDirectory::new();
    directory.write_file("o.ttl", ONTOLOGY);
    let mut derived: Vec<_> = directory
        .run_ok("reason o.ttl --axioms")
        .replace("http://e.org/", "")
        .replace('\t', " ")
        .lines()
        .map(String::from)
        .collect();
    derived.sort();
    let expected = [
        "a in b",
        "a in c",
        "a rdf:type City",
        "a rdf:type Place",
        "b has a",
        "b rdf:type State",
        "c has a",
        "c has b",
        "d near a",
    ];
    assert_eq!(derived, expected);

    directory.write_file(
        "r.rules",
        "@prefix e: <http://e.org/> .\ne:big(X, N) :- e:size(X, N), N > 10.",
    );
    let triple = "<http://e.org/a> <http://e.org/big> \"12\"^^<http://www.w3.org/2001/XMLSchema#integer> .\n";
    assert_eq!(directory.run_ok("reason r.rules o.ttl --format nt"), triple);
    assert_eq!(directory.run_json("stats o.ttl")["literal_facts"], 3);
    directory.run_ok("train o.ttl --axioms -o m.rgr");
    let inferred = directory.run_ok("infer m.rgr o.ttl --threshold 0");
    assert!(
        inferred.contains("http://e.org/d\thttp://e.org/near\thttp://e.org/a")
            && !inferred.contains("size"),
        "{inferred}"
    );
    assert!(
        directory
            .run_ok("explain m.rgr o.ttl --fact http://e.org/d http://e.org/near http://e.org/a")
            .contains("Ay :near :d")
    );
}

#[test]
fn options_of_reading_and_writing() {
    let directory = TestDirectory::with_model("path");
    let text = std::fs::read_to_string(directory.get_path("g.tsv")).unwrap();
    directory.write_file(
        "w.csv",
        format!(
            "who;does;what\r\n{}Porto;note;x\r\n",
            text.replace('\t', ";").replace("rdf:type", "P31").replace('\n', "\r\n")
        ),
    );
    directory.assert_rejected("stats w.csv", "--header");
    let options = "--header --type-predicate P31 --exclude-predicate note";
    assert_eq!(
        directory.run_command(&format!("infer m.rgr w.csv {options}"), 0),
        directory.run_command("infer m.rgr g.tsv", 0)
    );
    assert!(
        directory
            .run_ok(&format!("predict m.rgr w.csv {options} --query Arno P31 ? --top 1"))
            .contains("River")
    );
    directory.assert_rejected("infer m.rgr g.tsv -o new.ttl", "base IRI");
    assert!(!directory.get_path("new.ttl").exists());
    directory.run_ok("infer m.rgr g.tsv -o new.ttl --base-iri http://e.org/");
    assert_eq!(
        directory.run_json("stats new.ttl")["facts"],
        directory.run_ok("infer m.rgr g.tsv").lines().count()
    );
    directory.write_file("labels.csv", "id,label\nNorte,\"The north, roughly\"\n");
    assert!(
        directory
            .run_ok("explain m.rgr g.tsv --fact Porto in_country Portugal --labels labels.csv")
            .contains("Porto · in_region · The north, roughly")
    );
}

#[test]
fn a_split_is_a_benchmark() {
    let directory = TestDirectory::new();
    for (name, option) in [("plain", "--test=0.2"), ("unseen", "--inductive")] {
        directory.run_ok(&format!("split g.tsv -o {name} {option}"));
        let result = &directory.run_json(&format!("benchmark {name}"))["results"][0];
        assert!(
            result["name"] == name && result["sound"] == true && result["mrr"].as_f64() > Some(0.3),
            "{result}"
        );
    }
    directory.assert_rejected("split plain/train.txt -o plain", "is an input");
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let directory = TestDirectory::with_model("path");
    for format in ["tsv", "csv", "jsonl", "nt --base-iri x:"] {
        let mut command =
            directory.build_command(&format!("infer m.rgr g.tsv --threshold 0 --format {format}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}
