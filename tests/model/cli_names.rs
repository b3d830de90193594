//! Labels and prefixed names on the command line.

use serde_json::json;

use crate::cli_reasons::generate_people;
use crate::directory::TestDirectory;

const IRI: &str = "http://example.org/";

/// Trains `m.rgr` on `people.ttl`, which declares the prefix `ex:`.
fn train_on_turtle() -> TestDirectory {
    let directory = TestDirectory::new();
    let lines = generate_people().into_iter().map(|fact| format!("ex:{} .\n", fact.join(" ex:")));
    directory
        .write_file("people.ttl", format!("@prefix ex: <{IRI}> .\n{}", String::from_iter(lines)));
    directory.run_ok("train people.ttl -o m.rgr --max-length 1");
    directory
}

#[test]
fn prefixed_names_are_accepted_and_printed_on_request() {
    let directory = train_on_turtle();
    let query = "predict m.rgr people.ttl --top 1 --query ex:p232 ex:citizen ?";
    assert!(
        directory.run_ok(query).starts_with(&format!("{IRI}p232\t{IRI}citizen\t{IRI}country0\t"))
    );
    assert!(
        directory
            .run_ok(&format!("{query} --prefixed"))
            .starts_with("ex:p232\tex:citizen\tex:country0\t")
    );
    let result = directory.run_json(&format!("{query} --prefix c={IRI}country"));
    assert_eq!([&result["facts"][0]["object"], &result["prefixes"]["ex"]], ["c:0", IRI]);
    assert_eq!(
        directory.run_ok(&format!("{query} --prefixed --format nt")),
        format!("<{IRI}p232> <{IRI}citizen> <{IRI}country0> .\n")
    );

    directory.write_file("facts.tsv", "ex:p1\tex:citizen\tex:country1\n");
    assert_eq!(
        directory.run_ok("predict m.rgr people.ttl --facts facts.tsv"),
        "ex:p1\tex:citizen\tex:country1\t1\n"
    );
    assert_eq!(directory.run_json("evaluate m.rgr people.ttl --rank facts.tsv")["unranked"], 0);
    let explain = "explain m.rgr people.ttl --fact ex:p232 ex:citizen ex:country0";
    let text = directory.run_ok(explain);
    assert!(text.contains("ex:citizen(X, ex:country0) :- ") && !text.contains(IRI), "{text}");
    assert_eq!(directory.run_json(explain)["fact"][0], format!("{IRI}p232"));

    directory.write_file("other.ttl", "@prefix ex: <http://example.com/> .\nex:a ex:b ex:c .\n");
    let ambiguous = query.replace("people.ttl", "people.ttl other.ttl");
    directory.assert_rejected(&ambiguous, "choose one with --prefix ex=IRI");
    assert!(directory.run_ok(&format!("{ambiguous} --prefix ex={IRI}")).starts_with("ex:p232\t"));
    directory.assert_rejected(&format!("{query} --prefix ex"), "NAME=IRI");
}

#[test]
fn labels_replace_names_in_tables_and_text_and_accompany_them_in_json() {
    let directory = train_on_turtle();
    directory.write_file("labels.tsv", format!("{IRI}country0\tCosta Rica\nex:p232\tAna\nex:citizen\tcitizen of\nex:p1\tBo\nex:p2\tBo\n"));
    let query = "predict m.rgr people.ttl --labels labels.tsv --top 1 --query Ana ex:citizen ?";
    assert!(directory.run_ok(query).starts_with("Ana\tcitizen of\tCosta Rica\t"));
    let result = directory.run_json(query);
    assert_eq!(result["facts"][0]["subject"], format!("{IRI}p232"));
    assert_eq!(result["labels"][format!("{IRI}country0")], json!("Costa Rica"));
    directory.assert_rejected(&query.replace("Ana", "Bo"), "`Bo` is the label of both");
    let text = directory
        .run_ok("explain m.rgr people.ttl --labels labels.tsv --fact Ana ex:citizen ex:country0");
    assert!(text.starts_with("Ana · citizen of · Costa Rica scores"), "{text}");
    assert!(text.contains("citizen of(X, \"Costa Rica\") :- "), "{text}");
    directory
        .assert_rejected("infer m.rgr people.ttl --labels labels.tsv -o labels.tsv", "is an input");
}

#[test]
fn rule_files_with_labels_and_prefixes_read_back() {
    let directory = train_on_turtle();
    let label = r#""Costa\nRica. p(a).\t<= => \"""#;
    directory.write_file(
        "labels.ttl",
        format!("<{IRI}country0> <http://www.w3.org/2000/01/rdf-schema#label> {label} ."),
    );
    let names = format!(
        "--labels labels.ttl --prefix ex={IRI} --prefix ={IRI}club --prefix all={IRI}speaks --prefix odd=a>b\\"
    );
    for command in [
        "rules m.rgr",
        "rules m.rgr --denials",
        "mine people.ttl --constants",
        "mine people.ttl --denials",
    ] {
        let expected = rgr::parse_rules(&directory.run_ok(command)).unwrap();
        let text = directory.run_ok(&format!("{command} {names}"));
        assert_eq!(rgr::parse_rules(&text).unwrap(), expected, "{text}");
        assert!(text.contains("ex:citizen("), "{text}");
        assert_eq!(text.contains("Costa Rica. p(a)."), !command.contains("--denials"), "{text}");
    }
    let table = directory.run_ok("infer m.rgr people.ttl --labels labels.ttl");
    assert!(
        table.contains("Costa Rica") && table.lines().all(|line| line.split('\t').count() == 4)
    );
    directory.write_file(
        "own.rules",
        format!(
            "@prefix own: <{IRI}> .\nown:citizen(X, own:country1) :- own:member(X, own:club1)."
        ),
    );
    assert!(
        directory
            .run_ok("rules m.rgr --check own.rules --prefixed")
            .contains(":: own:citizen(X, own:country1)")
    );
}
