//! Directories of tab-separated tables.

use std::collections::BTreeSet;

use rgr_formats::read_node_graph;
use rgr_graph::nodes::Relation;

use crate::support::{Files, assert_rejected, create_dataset, describe_dataset};

const TABLES: &Files = &[
    ("edges.tsv", "007\tcites\t\"b\"\n007\trdf:type\tPaper\n"),
    ("features.tsv", "007\tw\t0.5\n\"b\"\tv\t1\n"),
    ("labels.tsv", "007\tAI\n\"b\"\tNA\n"),
    ("split.tsv", "007\ttrain\n\"b\"\ttest\n"),
];

#[test]
fn headers_order_and_line_endings_do_not_change_the_graph() {
    let expected = r#""b" v=1 [NA] test; 007 :Paper w=0.5 [AI] train; 007 cites "b""#;
    assert_eq!(describe_dataset(create_dataset(TABLES).path()), expected);
    let saved = create_dataset(&[
        (
            "edges.tsv",
            "\u{feff}Source\tRelation\tTarget\r\n007\trdf:type\tPaper\r\n\r\n007 \tcites\t\"b\"\t\r\n",
        ),
        ("features.tsv", "\"b\"\tv\t1.0\n\t\t\n007\tw\t5e-1\n007\tw\t0.5"),
        ("labels.tsv", "node_id\tlabel\r\"b\"\tNA\r007\tAI\r007\tAI\r"),
        ("split.tsv", "\u{feff}007\tTRAIN\r\n\"b\"\tTest"),
    ]);
    assert_eq!(describe_dataset(saved.path()), expected);
}

#[test]
fn table_errors_name_the_file_and_line() {
    let classes =
        |width| (0..5000).map(|index| format!("007\t{index:0width$}\n")).collect::<String>();
    assert_rejected(
        TABLES,
        &[
            (
                "edges.tsv",
                "\r\n\n007,cites,b\r\n",
                "edges.tsv:3: expected 3 columns separated by '\\t'",
            ),
            ("edges.tsv", "007\tcites\tb\t2", "edges.tsv:1: expected an edge probability"),
            ("features.tsv", "007\tv\t1\n007\tw\t0,5", "features.tsv:2: expected a finite number"),
            ("features.tsv", "007\tw\t1\n007\tw\t2", "two values of `w`"),
            ("features.tsv", "007\tv\t\n007\tw\t2", "features.tsv:2: some rows have a value"),
            ("labels.tsv", "My labels\n007\tAI\n", "labels.tsv:1: expected 2 columns"),
            ("labels.tsv", "Label\n007\tAI\n", "labels.tsv:1: expected 2 columns"),
            ("labels.tsv", &classes(1), "labels.tsv:4097: there are more than 4096 classes"),
            ("labels.tsv", &classes(200), "there are more than 4096 classes"),
            ("labels.tsv", "7\tAI\n", "none of its nodes, such as `7`"),
            ("split.tsv", "007\ttrain\n007\ttest\n", "`007` is in two parts"),
            ("split.tsv", "007\tlearn\n", "split.tsv:1: expected train, valid or test"),
            ("split.tsv", "c\ttest\n", "`c` has no label"),
        ],
    );
}

#[test]
fn a_table_of_many_blocks_yields_exactly_its_rows() {
    let row = |index: usize| {
        format!("n{}\tr{}\tn{}", index % 9973, 9 - index / 7000, index * index % 9973)
    };
    let rows: Vec<_> = (0..60_000).map(row).collect();
    let text = format!("{}from\trelation\tto\n{}", "\n".repeat(300_000), rows.join("\n"));
    let graph = read_node_graph(create_dataset(&[("edges.tsv", &text)]).path(), None).unwrap();
    let name = |node| graph.nodes.get_name(node);
    let found = graph.relations.iter().flat_map(|Relation { name: relation, edges, .. }| {
        edges.iter().map(move |&[a, b]| format!("{}\t{relation}\t{}", name(a), name(b)))
    });
    assert!(found.collect::<BTreeSet<_>>() == rows.into_iter().collect());
    assert_rejected(&[], &[("edges.tsv", &(text + "\na\tb"), "edges.tsv:360002: expected 3")]);
}

#[test]
fn inverse_edges_keep_the_higher_probability() {
    let files = create_dataset(&[("edges.tsv", "a\tr\tb\t0.2\nb\tr\ta\t0.7\nb\tr\tc\n")]);
    let mut graph = read_node_graph(files.path(), None).unwrap();
    graph.add_inverse_edges();
    assert_eq!(graph.relations[0].edges, [[0, 1], [1, 0], [1, 2], [2, 1]]);
    assert_eq!(graph.relations[0].probabilities, Some(vec![0.7, 0.7, 1.0, 1.0]));
}

#[test]
#[cfg(not(feature = "ogb"))]
fn ogb_without_its_feature_is_an_error_that_names_it() {
    let directory = create_dataset(&[("raw/edge.csv", "0,1\n")]);
    let kind = read_node_graph(directory.path(), None).unwrap_err().kind;
    assert!(matches!(kind, rgr_formats::ReadErrorKind::FeatureDisabled { feature: "ogb" }));
}
