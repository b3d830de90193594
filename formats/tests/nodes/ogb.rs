//! OGB's raw layout.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use rgr_formats::read_node_graph;
use tempfile::TempDir;

use crate::support::{Files, assert_rejected, create_dataset, describe_dataset};

const OGB: &Files = &[
    ("split/time/train.csv.gz", "0\n"),
    ("split/time/test.csv.gz", "2\n"),
    ("raw/num-node-list.csv.gz", "3\n"),
    ("raw/num-edge-list.csv.gz", "2\n"),
    ("raw/edge.csv.gz", "0,1\n2,1\n"),
    ("raw/node-label.csv.gz", "1\nnan\n0.0\n"),
    ("raw/node-feat.csv.gz", "1,2\n0,0\n-0.5,4\n"),
];
const OGB_GRAPH: &str = "0 0=1 1=2 [1] train; 1; 2 0=-0.5 1=4 [0] test; 0 edge 1; 2 edge 1";

const HETEROGENEOUS: &Files = &[
    ("split/time/paper/train.csv.gz", "1\n"),
    ("raw/num-node-dict.csv.gz", "author,paper\n1,2\n"),
    ("raw/triplet-type-list.csv.gz", "author,writes,paper\n"),
    ("raw/relations/author___writes___paper/num-edge-list.csv.gz", "1\n"),
    ("raw/relations/author___writes___paper/edge.csv.gz", "0,1\n"),
    ("raw/node-feat/paper/node-feat.csv.gz", "3\n4\n"),
    ("raw/node-label/paper/node-label.csv", "0\r\n1\r\n"),
];
const HETEROGENEOUS_GRAPH: &str = "author_0 :author; paper_0 :paper paper_0=3 [0]; \
    paper_1 :paper paper_0=4 [1] train; author_0 writes paper_1";

#[test]
fn ogb_files_are_read() {
    assert_eq!(describe_dataset(create_dataset(OGB).path()), OGB_GRAPH);
    assert_eq!(describe_dataset(create_dataset(HETEROGENEOUS).path()), HETEROGENEOUS_GRAPH);
    let proteins =
        [("raw/edge-feat.csv.gz", "1\n3\n"), ("raw/node-label.csv.gz", "1,1\n0,0\n0,1\n")];
    assert_eq!(
        describe_dataset(create_dataset(&[&OGB[..6], &proteins].concat()).path()),
        "0 edge_0=1 [0] [1] train; 1 edge_0=2; 2 edge_0=3 [1] test; 0 edge 1; 2 edge 1"
    );
}

#[test]
fn ogb_errors_name_the_cause() {
    assert_rejected(
        OGB,
        &[
            ("raw/edge.csv.gz", "0,1\n3,1\n", "there is no node 3"),
            ("raw/edge.csv.gz", "0,1\n", "expected 2 rows, found 1"),
            ("raw/edge.csv.gz", "0,1\n-1,1\n", "edge.csv.gz:2: expected an integer"),
            ("raw/node-feat.csv.gz", "1,2\n3\n4,5\n", "node-feat.csv.gz:2: expected 2 columns"),
            ("raw/node-feat.csv.gz", "1\ninf\n4\n", "row 2 is not finite"),
            ("raw/node-label.csv.gz", "1\n0\n99999\n", "row 3: expected a label"),
            ("raw/num-node-list.csv.gz", "4000000000\n", "more than the limit"),
            ("split/time/valid.csv.gz", "1\n", "has no label"),
            ("split/other/train.csv.gz", "0\n", "choose one of the split schemes"),
        ],
    );
}

/// Writes an `.npz` archive. Each array is a name, a shape, `fortran_order` and the values.
fn write_archive(directory: &TempDir, stem: &str, arrays: &[(&str, &str, bool, &[f32])]) {
    fs::create_dir_all(directory.path().join("raw")).unwrap();
    let mut zip = zip::ZipWriter::new(
        File::create(directory.path().join(format!("raw/{stem}.npz"))).unwrap(),
    );
    for &(name, shape, is_column_major, values) in arrays {
        let is_integer = values.iter().all(|value| value.fract() == 0.0);
        let (dtype, order) = (
            if is_integer { "<i8" } else { "<f4" },
            if is_column_major { "True" } else { "False" },
        );
        let header =
            format!("{{'descr': '{dtype}', 'fortran_order': {order}, 'shape': ({shape})}}\n");
        let mut bytes =
            [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
        for &value in values {
            if is_integer {
                bytes.extend((value as i64).to_le_bytes())
            } else {
                bytes.extend(value.to_le_bytes())
            }
        }
        zip.start_file(format!("{name}.npy"), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    zip.finish().unwrap();
}

#[test]
fn ogb_archives_are_read() {
    for (is_column_major, edges, features) in [
        (false, [0.0, 2.0, 1.0, 1.0], [1.0, 2.0, 0.0, 0.0, -0.5, 4.0]),
        (true, [0.0, 1.0, 2.0, 1.0], [1.0, 0.0, -0.5, 2.0, 0.0, 4.0]),
    ] {
        let plain = create_dataset(&OGB[..2]);
        let counts =
            [("num_nodes_list", "1,", false, &[3.0][..]), ("num_edges_list", "1,", false, &[2.0])];
        let tables = [
            ("edge_index", "2, 2", is_column_major, &edges[..]),
            ("node_feat", "3, 2", is_column_major, &features),
        ];
        write_archive(&plain, "data", &[counts, tables].concat());
        write_archive(
            &plain,
            "node-label",
            &[("node_label", "3, 1", false, &[1.0, f32::NAN, 0.0])],
        );
        assert_eq!(describe_dataset(plain.path()), OGB_GRAPH);
    }
    let (heterogeneous, key) = (create_dataset(&HETEROGENEOUS[..1]), "author___writes___paper");
    write_archive(
        &heterogeneous,
        "num_nodes_dict",
        &[("paper", "1,", false, &[2.0]), ("author", "1,", false, &[1.0])],
    );
    write_archive(&heterogeneous, "num_edges_dict", &[(key, "1,", false, &[1.0])]);
    write_archive(&heterogeneous, "edge_index_dict", &[(key, "2, 1", false, &[0.0, 1.0])]);
    write_archive(&heterogeneous, "node_feat", &[("paper", "2, 1", false, &[3.0, 4.0])]);
    write_archive(&heterogeneous, "node-label", &[("paper", "2, 1", false, &[0.0, 1.0])]);
    assert_eq!(describe_dataset(heterogeneous.path()), HETEROGENEOUS_GRAPH);
}

#[test]
#[ignore = "needs RGR_DATA"]
fn real_datasets_have_their_published_sizes() {
    let data = Path::new(&std::env::var_os("RGR_DATA").expect("RGR_DATA is set")).join("nodes");
    for (name, expected) in [
        ("citeseer", [3312, 4715, 3703, 6]),
        ("cora-planetoid", [2708, 10556, 1432, 7]),
        ("acm", [11246, 17426, 1902, 3]),
        ("ogb-layout/homo", [4, 3, 2, 2]),
        ("ogb-layout/hetero", [6, 6, 2, 2]),
    ] {
        let graph = read_node_graph(&data.join(name), None).unwrap();
        let edges = graph.relations.iter().map(|relation| relation.edges.len()).sum();
        assert_eq!(
            [graph.nodes.len(), edges, graph.features.names.len(), graph.labels.classes.len()],
            expected
        );
    }
}

#[test]
fn a_csv_file_of_many_blocks_keeps_its_row_order() {
    let edges: Vec<_> = (0..200_000).map(|index| [index % 3, index / 7 % 3]).collect();
    let text: String =
        edges.iter().map(|[subject, object]| format!("{subject},{object}\n")).collect();
    let files =
        [OGB, &[("raw/num-edge-list.csv.gz", "200000\n"), ("raw/edge.csv.gz", &text)]].concat();
    assert!(
        read_node_graph(create_dataset(&files).path(), None).unwrap().relations[0].edges == edges
    );
    assert_rejected(
        &files,
        &[("raw/edge.csv.gz", &(text.clone() + "1\n"), ":200001: expected 2 columns")],
    );
}
