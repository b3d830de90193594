//! `rgr export`, and literals in a store.

use rgr::{Reasoner, Transaction, read_graph};
use serde_json::{Value, json};

use crate::directory::TestDirectory;
use crate::support::{PREFIXES, read_files};

#[test]
fn literals_survive_storing_and_export() {
    let directory = TestDirectory::new();
    let loaded =
        r#":a :age 41 ; :name "Ann"@en, "Annie" ; :shoe "7"^^xsd:int ; :knows :b ; a :Person ."#;
    directory.write_file("g.ttl", format!("{PREFIXES} {loaded}"));
    let objects = [
        ("30", "30"),
        ("true", "true"),
        (r#"{"value":"Bob"}"#, r#""Bob""#),
        (r#"{"value":"http://e/a"}"#, r#""http://e/a""#),
        (r#"{"value":""}"#, r#""""#),
        (r#"{"value":"Zwei\nZeilen","language":"de"}"#, r#""Zwei\nZeilen"@de"#),
        (r#"{"value":"2020-01-02","datatype":"xsd:date"}"#, r#""2020-01-02"^^xsd:date"#),
        (r#""http://e/a""#, ":a"),
    ];
    let build_fact = |(index, (object, _)): (usize, &(&str, &str))| {
        json!(["http://e/b", format!("http://e/p{index}"), object.parse::<Value>().unwrap()])
    };
    let facts = Value::from_iter(objects.iter().enumerate().map(build_fact));
    directory.send_request("g.ttl --store st", json!({ "insert": facts }));
    directory.run_watch("--store st", &[]);

    let inserted =
        objects.iter().enumerate().map(|(index, it)| format!(":b :p{index} {} .\n", it.1));
    directory
        .write_file("expected.ttl", format!("{PREFIXES} {loaded} {}", String::from_iter(inserted)));
    let expected = read_graph([directory.get_path("expected.ttl")]).unwrap();
    for name in ["out.nt", "out.ttl"] {
        directory.run_ok(&format!("export --store st -o {name}"));
        assert_eq!(read_graph([directory.get_path(name)]).unwrap(), expected, "{name}");
    }
    directory.send_request("--store st", json!({ "remove": facts }));
    assert_eq!(directory.export_facts().len(), 6);
}

#[test]
fn a_number_keeps_its_digits_and_an_invalid_literal_is_an_error() {
    let directory = TestDirectory::new();
    let objects = [
        "9.990",
        "123456789012345678901234567890",
        "1e3",
        "null",
        "[1]",
        r#"{"text":"a"}"#,
        r#"{"value":"a","language":"e n"}"#,
        r#"{"value":"a","datatype":"date"}"#,
    ];
    directory.write_file(
        "lines",
        objects.map(|object| format!("{{\"insert\":[[\"a\",\"p\",{object}]]}}\n")).concat(),
    );
    let input = std::fs::File::open(directory.get_path("lines")).unwrap();
    let output = directory.build_command("watch --store st").stdin(input).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap().matches("{\"error\"").count(), 5);
    let double = "a p \"1e3\"^^<http://www.w3.org/2001/XMLSchema#double>";
    assert_eq!(
        directory.export_facts(),
        [double, "a p 123456789012345678901234567890", "a p 9.990"]
    );
}

#[test]
fn the_exported_facts_and_rules_rebuild_the_store() {
    let directory = TestDirectory::new();
    directory.write_file("r.rules", "0.9 :: near(X, Y) :- in_region(X, Y). pays(ann, bob, 30).");
    directory.send_request(
        "g.tsv --rules r.rules --store st",
        json!({ "insert": [["a,\"b\"", "p", "c"]] }),
    );
    let files = read_files(&directory.get_path("st"));
    directory.run_ok("export --store st --rules -o out.rules");
    let expected = directory.run_json("export --store st")["facts"].take();
    assert_eq!(expected.as_array().unwrap().len(), 595);
    for format in ["tsv", "csv", "jsonl"] {
        assert!(
            directory
                .run_command(&format!("export --store st -o out.{format}"), 0)
                .1
                .contains("pays")
        );
        directory.run_watch(&format!("out.{format} --rules out.rules --store {format}"), &[]);
        assert_eq!(directory.run_json(&format!("export --store {format}"))["facts"], expected);
    }
    let rules = directory.run_json("export --store csv --rules")["rules"].take();
    assert_eq!(rules[0], json!({ "rule": "near(X, Y) :- in_region(X, Y).", "weight": 0.9 }));
    directory.assert_rejected("export --store st -o st/rgr.redb", "is an input");
    assert!(read_files(&directory.get_path("st")) == files);
}

#[test]
fn export_runs_beside_a_writer_and_creates_no_store() {
    let directory = TestDirectory::new();
    directory.assert_rejected("export --store st", "does not exist");
    assert!(!directory.get_path("st").exists());
    let mut reasoner =
        Reasoner::open(directory.get_path("st"), None, None, &Default::default()).unwrap();
    for (count, name) in [(1, "a"), (2, "b")] {
        reasoner.commit(Transaction::new().insert([name, "p", "x"])).unwrap();
        assert_eq!(directory.export_facts().len(), count);
    }
}
