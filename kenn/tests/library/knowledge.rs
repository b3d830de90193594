//! Knowledge files, rules as clauses, and mining.

use rgr_kenn::{Knowledge, build_default_knowledge, parse_knowledge};

use crate::create_planted_graph;

fn format_clauses(knowledge: &Knowledge) -> Vec<String> {
    knowledge.clauses.iter().map(ToString::to_string).collect()
}

fn parse_text(text: &str) -> Knowledge {
    parse_knowledge("k", text).unwrap()
}

#[test]
fn files_and_rules_give_the_same_clauses() {
    let clean = parse_text("A,news\nR\n\n1.5:nA(x),news(x)\n>\n_:nR(x.y),nnews(x),A(y),R(y.x)");
    let negated: Vec<_> = clean.clauses[1]
        .literals
        .iter()
        .map(|literal| (literal.negated, &*literal.predicate))
        .collect();
    assert_eq!(negated, [(true, "R"), (true, "news"), (false, "A"), (false, "R")]);
    assert_eq!(format_clauses(&clean), ["1.5:nA(x),news(x)", "_:nR(x.y),nnews(x),A(y),R(y.x)"]);
    let untidy = "\u{feff}# mine\r\nA, news,\r\nR\r\n,,\r\n1.5 : nA(X), news(X)\r\n\r\n> \r\n\
        _:nR(x, y), nnews(x), A(y), R(y.x)\r\n";
    assert_eq!(parse_text(untidy), clean);
    let rules = "1.5 :: news(P) :- A(P).\nR(Q, P) :- R(P, Q), news(P), not A(Q).";
    assert_eq!(parse_text(rules), clean);
    assert_eq!(parse_text("A,news\n\n1.5:nA,news\n").clauses, clean.clauses[..1]);
}

#[test]
fn syntax_errors_name_their_line() {
    for (text, cause) in [
        ("A,B\n\n_:nA,C\n", "k:3: `C` is not among the unary predicates"),
        ("A;B\n\n_:nA;B\n", "k:1: predicates must be separated by commas"),
        ("Title\nA,B\nR\n\n_:nA,B\n", "k:3: expected a clause"),
        ("A\nR\n>\n_:nR(x.z),A(x)\n", "k:4: in `nR(x.z)`"),
        ("A,B\nR\n>\n_:nA(x),B(x)\n", "belongs above"),
        ("A,B\n501:nA,B\n", "a weight from 0 to 500"),
        ("A\n_:nA,A\n", "twice"),
        ("ice,nice\n_:nice,ice\n", "both a predicate and `ice` negated"),
        ("A(X) :- A(Y), R(X, Y).\nA(X) :- R(X, Y), R(Y, Z).", "k:2:"),
        ("A(X) :- R(X, bob).", "no constants"),
        ("A(X) :- R(X, Y), X != Y.", "comparison"),
        ("% nothing\n", "there is no clause"),
    ] {
        let error = parse_knowledge("k", text).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn mining_finds_the_planted_clauses_and_reads_only_training_labels() {
    let train: Vec<u32> = (0..300).collect();
    let format_clause = |from, to| format!("_:nC{from}(x),nCite(x.y),C{to}(y)");
    let same_class = [format_clause(0, 0), format_clause(1, 1), format_clause(2, 2)];
    assert_eq!(
        format_clauses(&build_default_knowledge(&create_planted_graph(0), &train).unwrap()),
        same_class
    );

    let mut graph = create_planted_graph(1);
    let mined = build_default_knowledge(&graph, &train).unwrap();
    assert_eq!(
        format_clauses(&mined),
        [same_class, [format_clause(0, 1), format_clause(1, 2), format_clause(2, 0)]].concat()
    );
    let train_labels = graph.labels.classes_by_node.iter().take(300).map(<[u32]>::to_vec);
    graph.labels.classes_by_node = train_labels.chain(vec![vec![0]; 300]).collect();
    assert_eq!(build_default_knowledge(&graph, &train).unwrap(), mined);
}

#[test]
fn mining_rejects_out_of_range_ids() {
    let mut graph = create_planted_graph(0);
    let error = build_default_knowledge(&graph, &[600]).unwrap_err();
    assert_eq!(error.to_string(), "a node of `train_nodes` is 600; expected below 600");
    graph.labels.classes_by_node = (0..600).map(|_| [3]).collect();
    let error = build_default_knowledge(&graph, &graph.labels.labelled).unwrap_err();
    assert!(error.to_string().contains("labels.classes_by_node has the id 3"), "{error}");
}
