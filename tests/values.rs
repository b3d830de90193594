//! Values in rules: comparisons, arithmetic, aggregates, their errors, and literals.
#![cfg(feature = "cli")]

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use rgr::datalog::{Error, Options, RuleErrorKind, Session, derive};
use rgr::graph::{XSD, format_literal};
use rgr::{Graph, Transaction, parse_rules};

const PREFIXES: &str = "@prefix : <e:> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .\n";

/// Runs `rgr reason` on `rules` and one graph file. Returns the sorted lines, or the error message.
fn run_reason(
    rules: &str,
    [name, graph]: [&str; 2],
    options: &[&str],
) -> Result<Vec<String>, String> {
    let directory = tempfile::tempdir().unwrap();
    let prefixes = if name.ends_with(".ttl") { PREFIXES } else { "" };
    fs::write(directory.path().join("rules"), format!("{PREFIXES}{rules}")).unwrap();
    fs::write(directory.path().join(name), format!("{prefixes}{graph}")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rgr"));
    let output = command
        .args(["reason", "rules", name])
        .args(options)
        .current_dir(&directory)
        .output()
        .unwrap();
    if !output.status.success() {
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0));
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let text = String::from_utf8(output.stdout).unwrap().replace('\t', " ").replace(XSD, "xsd:");
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    lines.sort();
    Ok(lines)
}

fn create_session(rules: &str) -> Session {
    let mut session = Session::new(&Options { threads: 2, ..Options::default() }).unwrap();
    session.commit(Transaction::new().insert_rules(parse_rules(rules).unwrap())).unwrap();
    session
}

/// The sorted facts that batch evaluation derives from `program`. A session must agree.
fn derive_facts(program: &str) -> Result<Vec<String>, String> {
    let (rules, graph) = (parse_rules(program).unwrap(), Graph::default());
    let sort_facts = |facts: Vec<String>| {
        let mut facts = Vec::from_iter(facts.iter().map(|fact| fact.replace(XSD, "xsd:")));
        facts.sort();
        facts
    };
    let batch = derive(&rules, &graph, &Options::default()).map(|derived| {
        sort_facts(derived.iter_new_facts().map(|fact| fact.to_tuple().to_string()).collect())
    });
    let changes = create_session("").commit(Transaction::new().insert_rules(rules));
    let incremental =
        changes.map(|it| sort_facts(it.added().map(|fact| fact.to_string()).collect()));
    assert_eq!(batch, incremental);
    batch.map_err(|error| error.to_string())
}

#[test]
fn comparisons_go_by_value_within_a_kind_and_fail_across_kinds() {
    let ascending: [&[&str]; 7] = [
        &[
            "\"-INF\"^^xsd:double",
            "-1e3",
            "-.5",
            "\"1e-2\"^^xsd:float",
            "+1",
            "\"7\"^^xsd:int",
            "\"8.\"",
            "09.50",
            "1E1",
            "100000000000000000000001",
            "100000000000000000000002",
        ],
        &["\"0\"^^xsd:boolean", "\"True\""],
        &[
            "\"2000-01-01T10:00:00+05:00\"",
            "\"2000-01-01T06:00:00Z\"^^xsd:dateTime",
            "\"2000-01-03 09:30\"",
        ],
        &["\"-0044-03-15\"^^xsd:date", "\"1999-12-31\"", "\"2010-01-01\"^^xsd:date"],
        &["\"09:30\"", "\"10:00:00\"^^xsd:time"],
        &["\"PT36H\"^^xsd:duration", "\"P2D\"^^xsd:dayTimeDuration"],
        &["\"x\"^^xsd:int", "\"2000-13-01\"", "\"N/A\"", "ann"],
    ];
    let mut program = String::from(
        "less(I, J) :- v(I, X), v(J, Y), X < Y. before(I, J) :- v(I, X), v(J, Y), X @< Y.",
    );
    let kinds = ascending
        .iter()
        .enumerate()
        .flat_map(|(kind, names)| names.iter().map(move |name| (kind, name)));
    let (kinds, mut expected) = (Vec::from_iter(kinds), Vec::new());
    for (left, (kind, name)) in kinds.iter().enumerate() {
        program += &format!("v({left}, {name}).");
        for (right, (other_kind, _)) in kinds.iter().enumerate().skip(left + 1) {
            expected.push(format!("before({left}, {right})"));
            expected.extend((kind == other_kind).then(|| format!("less({left}, {right})")));
        }
    }
    expected.sort();
    assert_eq!(derive_facts(&program).unwrap(), expected);
}

#[test]
fn arithmetic_is_exact_and_promotes_its_operands() {
    for (expression, expected) in [
        ("0.1 + 0.2", "0.3"),
        ("2.50 + 2.5", "5.00"),
        ("9.99 * 1.2", "11.988"),
        ("0.5 - 0.5", "0.0"),
        (
            "0.00000000000000000001 * -0.00000000000000000001",
            "-0.0000000000000000000000000000000000000001",
        ),
        ("-7 / \"2\"^^xsd:short", "-3"),
        ("7 / 2.0", "3.5"),
        ("2 / 3.0", "0.666666666666666667"),
        ("1.0 / 1099511627776", "0.0000000000009094947017729282379150390625"),
        ("-7.5 mod 2", "-1.5"),
        ("007 + +1", "8"),
        ("1e0 / 2", "0.5"),
        ("1e3 + 1", "1001.0"),
        ("1e200 * 2", "\"2e200\"^^<xsd:double>"),
        ("\"2020-02-28\" + \"P2D\"^^xsd:duration", "\"2020-03-01\"^^<xsd:date>"),
        ("\"2020-03-01\"^^xsd:date - \"2020-02-28\"", "\"P2D\"^^<xsd:dayTimeDuration>"),
        ("\"23:30\" + \"PT1H\"^^xsd:duration", "\"00:30:00\"^^<xsd:time>"),
    ] {
        assert_eq!(derive_facts(&format!("r({expression}).")).unwrap(), [format!("r({expected})")]);
    }
    for undefined in
        ["1 / 0", "1.5 mod 0.0", "1e0 / 0", "\"N/A\" * 2", "true + 1", "\"2020-01-01\" + 1"]
    {
        assert_eq!(derive_facts(&format!("r({undefined}).")), Ok(Vec::new()));
    }
    assert_eq!(derive_facts("n(2.5). r(X) :- n(X), X * 2 = 5, X * 2 != 6.").unwrap(), ["r(2.5)"]);
}

#[test]
fn typed_literals_compare_and_aggregate_by_value() {
    let graph = r#":kid :age "7"^^xsd:int . :baby :age 1e0 . :adult :age 40 .
        :new :born "2010-01-01"^^xsd:date . :old :born "1990-01-01"^^xsd:date ; :name "chat"@fr, "chat"@en ."#;
    let rules = r#"Adult(X) :- :age(X, A), A >= 18. oldest(all, max(A)) :- :age(_, A).
        total(all, sum(A)) :- :age(_, A). Early(X) :- :born(X, D), D < "2000-01-01".
        French(X) :- :name(X, "chat"@FR). Seven(X) :- :age(X, "7"^^xsd:int)."#;
    let expected = [
        "all oldest 40",
        "all total 48.0",
        "e:adult rdf:type Adult",
        "e:kid rdf:type Seven",
        "e:old rdf:type Early",
        "e:old rdf:type French",
    ];
    assert_eq!(run_reason(rules, ["g.ttl", graph], &[]).unwrap(), expected);
}

#[test]
fn a_sum_of_a_non_number_is_an_error_unless_a_condition_skips_it() {
    let graph = ["g.tsv", "o1\tprice\t9.99\no1\tprice\t5\no2\tprice\t2.50\no3\tprice\tN/A\n"];
    let error = run_reason("total(O, sum(P)) :- price(O, P).", graph, &[]).unwrap_err();
    assert!(error.contains("rules:2:10: `sum` needs numbers, but found `N/A`"), "{error}");
    for rule in ["t(sum(P * 2)) :- price(_, P).", "t(sum(T)) :- price(_, P), T = P * 2."] {
        let error = run_reason(rule, graph, &[]).unwrap_err();
        assert!(error.contains("cannot compute `N/A * 2`") && error.contains(rule), "{error}");
    }
    let rules = "total(O, sum(P)) :- price(O, P), P + 0 >= P. gross(O, P * 1.2) :- price(O, P).
        Expensive(O) :- price(O, P), P > 5000.";
    let expected =
        ["o1 gross 11.988", "o1 gross 6.0", "o1 total 14.99", "o2 gross 3.00", "o2 total 2.50"];
    assert_eq!(run_reason(rules, graph, &[]).unwrap(), expected);
}

#[test]
fn overflow_is_an_error_only_in_a_match_of_the_whole_body() {
    let facts = "n(a, 9000000000000000000). n(b, 4). k(b). m(18000000000000000000).";
    for (rule, expected) in [
        ("r(K, X * 2) :- n(K, X).", "`9000000000000000000 * 2`: integer overflow"),
        ("r(K) :- n(K, X), 0 - X - 1 < 0.", "`-9000000000000000000 - 1`"),
        ("r(K) :- n(K, X), not k(X + 1).", "`9000000000000000000 + 1`"),
        ("r(sum(X)) :- n(_, X).", "a `sum` of `9000000000000000004`"),
        ("r(X * 1e300) :- n(_, X).", "exceeds the range"),
        ("r(X * X) :- r(X). r(1.5).", "more than 1000 digits"),
    ] {
        let error = derive_facts(&format!("{facts} {rule}")).unwrap_err();
        assert!(error.contains(expected) && error.contains("\n  | r("), "{error}");
    }
    for (rule, expected) in [
        ("r(X * 2) :- n(K, X), k(K).", "r(8)"),
        ("r(Y) :- n(_, X), Y = X * 2, X < 100.", "r(8)"),
        ("r(K) :- n(K, X), m(X * 2).", "r(a)"),
    ] {
        assert_eq!(derive_facts(&format!("{facts} {rule}")).unwrap(), [expected]);
    }
}

#[test]
fn a_failed_transaction_changes_nothing_and_a_transient_fault_is_no_error() {
    let mut session = create_session(
        "total(sum(P)) :- price(X, P), not void(X). double(P * 2) :- price(X, P), not void(X).",
    );
    session.commit(Transaction::new().insert(["a", "price", "1.25"])).unwrap();
    for price in ["N/A", "5000000000000000000"] {
        let result = session
            .commit(Transaction::new().insert(["b", "price", price]).insert(["c", "price", "1"]));
        let Err(Error::Rule { index: None, rule, kind }) = result else { panic!("{result:?}") };
        assert!(kind.to_string().contains(price), "{kind}");
        let is_sum = matches!(kind, RuleErrorKind::InvalidSumTerm(_));
        assert_eq!(rule.head.predicate, if is_sum { "total" } else { "double" });
        assert_eq!((session.get_epoch(), session.get_given_count()), (2, 1));
    }
    let mut guarded = Transaction::new();
    guarded.insert(["b", "price", "5000000000000000000"]).insert(["b", "price", "N/A"]);
    session.commit(guarded.insert_fact("void", ["b"]).insert(["c", "price", "1"])).unwrap();
    assert_eq!(session.query(&"total(X)".parse().unwrap())[0].to_string(), "total(2.25)");
    assert!(
        session.why("total", &["2.25"]).is_some() && session.why("double", &["2.50"]).is_some()
    );
    assert!(session.commit(Transaction::new().remove_fact("void", ["b"])).is_err());
}

#[test]
fn a_computed_name_joins_with_a_given_one_in_either_order() {
    let mut session = create_session("double(P * 2) :- price(P). hit(D) :- double(D), target(D).");
    let mut apply_edit = |insert, predicate, name| {
        let mut transaction = Transaction::new();
        match insert {
            true => transaction.insert_fact(predicate, [name]),
            false => transaction.remove_fact(predicate, [name]),
        };
        let changes = session.commit(&transaction).unwrap();
        changes.added().chain(changes.removed()).map(|fact| fact.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(apply_edit(true, "price", "1.5"), ["double(3.0)"]);
    assert_eq!(apply_edit(true, "target", "3.0"), ["hit(3.0)"]);
    assert!(apply_edit(true, "target", "5.0").is_empty());
    assert_eq!(apply_edit(true, "price", "2.5"), ["double(5.0)", "hit(5.0)"]);
    assert_eq!(apply_edit(false, "target", "5.0"), ["hit(5.0)"]);
    assert!(apply_edit(true, "target", "other").is_empty());
    assert_eq!(apply_edit(false, "price", "2.5"), ["double(5.0)"]);
}

#[test]
fn underscore_names_are_variables_and_predicates_are_not() {
    let program = "e(a, b). e(b, _x). n(a). n(c). parent(X) :- e(X, _Y), e(_Y, _x). leaf(X) :- n(X), not e(X, _Child).";
    assert_eq!(derive_facts(program).unwrap(), ["leaf(c)", "parent(a)"]);
    assert!(
        derive_facts("r(X) :- n(X), not e(X, _Y), not f(_Y).")
            .unwrap_err()
            .contains("`_Y` is unsafe")
    );
    for rule in ["r(X) :- ?p(X, _), s(?p).", "?p(X) :- s(X, ?p).", "r(X) :- s(X), not ?p(X)."] {
        let error = parse_rules(rule).unwrap_err().to_string();
        assert!(error.contains("a variable cannot be a predicate"), "{error}");
    }
}

#[test]
fn computed_values_and_constants_are_literals_in_rdf_output() {
    let rules = r#":next(X, A + 1) :- :age(X, A). :half(X, A / 2.0) :- :next(X, A). :copy(X, N) :- :count(X, N).
        :count(X, count(Y)) :- :child(X, Y). :status(X, "parent") :- :child(X, _). :label(X, "mère"@fr) :- :child(X, _).
        :valid(X, true) :- :age(X, _). :weight(X, 1e3) :- :age(X, _)."#;
    let expected = [
        r#"<e:ann> <e:copy> "2"^^<xsd:integer> ."#,
        r#"<e:ann> <e:count> "2"^^<xsd:integer> ."#,
        r#"<e:ann> <e:half> "20.5"^^<xsd:decimal> ."#,
        r#"<e:ann> <e:label> "mère"@fr ."#,
        r#"<e:ann> <e:next> "41"^^<xsd:integer> ."#,
        r#"<e:ann> <e:status> "parent" ."#,
        r#"<e:ann> <e:valid> "true"^^<xsd:boolean> ."#,
        r#"<e:ann> <e:weight> "1e3"^^<xsd:double> ."#,
    ];
    for options in [&["--format", "nt"][..], &["--format", "nt", "--base-iri", "b:"]] {
        let graph = ["g.ttl", ":ann :child :b, :c ; :age 40 ."];
        assert_eq!(run_reason(rules, graph, options).unwrap(), expected);
    }
    // The entity `1` and the count `1` are one name.
    let rules =
        "degree(X, count(Y)) :- link(X, Y). back(Y, X) :- link(X, Y). hub(X, 2) :- link(X, _).";
    let output =
        run_reason(rules, ["g.tsv", "1\tlink\t2\n"], &["--format", "nt", "--base-iri", "b:"]);
    let expected = [
        r#"<b:1> <b:degree> "1"^^<xsd:integer> ."#,
        "<b:1> <b:hub> <b:2> .",
        "<b:2> <b:back> <b:1> .",
    ];
    assert_eq!(output.unwrap(), expected);
}

#[test]
fn a_literal_class_and_iris_that_resemble_rdf_type_are_kept() {
    let graph = r#":a a "Person" . :b <rdf:type> :C . :c <RDF:TYPE> :C . :d a :D ."#;
    let rules = r":t(X, C) :- rdf:type(X, C). :u(X, C) :- <\<rdf:type\>>(X, C).";
    let expected = [r#"<e:a> <e:t> "Person" ."#, "<e:b> <e:u> <e:C> .", "<e:d> <e:t> <e:D> ."];
    assert_eq!(run_reason(rules, ["g.ttl", graph], &["--format", "nt"]).unwrap(), expected);
}

#[test]
fn a_session_keeps_literal_status_through_rules_rebuilds_and_removals() {
    let mut session = create_session("years(X, A) :- age(X, A). back(Y, X) :- knows(X, Y).");
    let date = format_literal("2020-01-01", &format!("{XSD}date"));
    let mut transaction = Transaction::new();
    transaction
        .insert_literal(["a", "age", "5"])
        .insert(["5", "knows", "5"])
        .insert(["a", "born", &date]);
    session.commit(transaction.insert_literal(["a", "rdf:type", "Person"])).unwrap();
    // Arithmetic and a variable as a class both rebuild the session.
    let rules =
        parse_rules("next(X, A + 1) :- years(X, A). kind(X, C) :- rdf:type(X, C).").unwrap();
    session.commit(Transaction::new().insert_rules(rules).insert(["b", "age", "7"])).unwrap();
    let mut statuses = BTreeMap::new();
    session
        .for_each_fact(|fact, _| _ = statuses.insert(fact.to_string(), fact.has_literal_object()));
    let entities = statuses.iter().filter(|(_, is_literal)| !**is_literal).map(|(fact, _)| fact);
    assert_eq!(Vec::from_iter(entities), ["back(5, 5)", "knows(5, 5)"]);
    assert_eq!(statuses.len(), 11);
    let changes = session.commit(Transaction::new().remove(["a", "age", "5"])).unwrap();
    assert_eq!(changes.iter().filter(|change| change.fact.has_literal_object()).count(), 3);
}
