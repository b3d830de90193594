//! Files of many blocks, which are read_lines and written in parallel.

use std::collections::BTreeSet;

use rgr_formats::{Format, Record, Writer, read_graph};
use rgr_graph::{Graph, TYPE};

/// Generates rows with duplicates. The long names make a file of more than 32 MiB from few rows.
fn generate_rows(count: usize) -> Vec<[String; 3]> {
    let name = |number: usize| format!("{}é{number}", "x".repeat(number % 400));
    let row = |index: usize| match index % 7 {
        0 => [name(index * 31 % 5003), TYPE.into(), format!("C{}", index / 9000)],
        _ => [
            name(index * 17 % 20011),
            format!("r{}", 20 - index / 5000),
            name(index * index % 20011),
        ],
    };
    (0..count).map(row).collect()
}

fn read_lines(lines: impl Iterator<Item = String>, line_ending: &str) -> Result<Graph, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lines.map(|line| line + line_ending).collect::<String>()).unwrap();
    read_graph([file]).map_err(|error| error.to_string())
}

#[test]
fn a_large_table_yields_exactly_its_rows() {
    let rows = generate_rows(100_000);
    let graph = read_lines(rows.iter().map(|row| row.join("\t")), "\r\n").unwrap();
    let expected = BTreeSet::from_iter(rows.iter().map(rgr_graph::as_triple));
    assert_eq!(graph.get_facts().len(), expected.len());
    assert!(graph.iter_triples().collect::<BTreeSet<_>>() == expected);
    assert!(graph.get_entities().iter().is_sorted());
    assert!(graph == rows.iter().rev().map(rgr_graph::as_triple).collect());
}

#[test]
fn the_first_error_is_reported_with_its_line() {
    let rows = generate_rows(5000);
    for line_ending in ["\n", "\r\n"] {
        let lines = rows.iter().zip(1..).map(|(row, number)| match number {
            3333 | 4900 => row[..2].join("\t"),
            _ if number % 10 == 0 => String::new(),
            _ => row.join("\t"),
        });
        let error = read_lines(lines, line_ending).unwrap_err();
        assert!(error.contains(":3333: expected 3 columns"), "{error}");
    }
}

#[test]
fn threads_write_the_records_in_order() {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    let is_kept = |index: &usize| !index.is_multiple_of(5);
    let record = |index: usize| {
        is_kept(&index).then(|| Record::new(["a".into(), "p".into(), index.to_string()], None))
    };
    let (writer, mut text) = (Writer { format: Format::Tsv, base_iri: None }, Vec::new());
    pool.install(|| writer.write_indexed_records(&mut text, &Graph::default(), 150_000, record))
        .unwrap();
    let expected: String =
        (0..150_000).filter(is_kept).map(|index| format!("a\tp\t{index}\n")).collect();
    assert!(text == expected.as_bytes());
}
