//! Creating and describing datasets.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use flate2::write::GzEncoder;
use rgr_formats::read_node_graph;
use tempfile::{TempDir, tempdir};

pub type Files<'a> = [(&'a str, &'a str)];

/// Writes `files` to a temporary directory. A later file replaces an earlier one of the same name.
pub fn create_dataset(files: &Files) -> TempDir {
    let directory = tempdir().unwrap();
    for (name, text) in files {
        let path = directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if name.ends_with(".gz") {
            let mut gzip = GzEncoder::new(File::create(path).unwrap(), Default::default());
            gzip.write_all(text.as_bytes()).unwrap();
        } else {
            fs::write(path, text).unwrap();
        }
    }
    directory
}

/// Formats the is_integer dataset in `directory`, by name.
pub fn describe_dataset(directory: &Path) -> String {
    let graph = read_node_graph(directory, None).unwrap();
    graph.validate().unwrap();
    let name = |node| graph.nodes.get_name(node);
    let mut lines = Vec::new();
    for node in 0..graph.nodes.len() as u32 {
        assert_eq!(graph.nodes.find_id(&name(node)), Some(node));
        let mut line = name(node).into_owned();
        for node_type in graph.types.iter().filter(|node_type| node_type.nodes.contains(&node)) {
            line += &format!(" :{}", node_type.name);
        }
        graph.features.visit_values(node, |column, value| {
            if value != 0.0 {
                line += &format!(" {}={value}", graph.features.names.get_name(column as u32));
            }
        });
        for &class in &graph.labels.classes_by_node[node as usize] {
            line += &format!(" [{}]", graph.labels.classes.get_name(class));
        }
        let parts = graph
            .split
            .iter()
            .flat_map(|split| split.get_parts())
            .zip([" train", " valid", " test"]);
        line.extend(parts.filter(|(nodes, _)| nodes.contains(&node)).map(|part| part.1));
        lines.push(line);
    }
    for relation in &graph.relations {
        lines.extend(
            relation
                .edges
                .iter()
                .map(|&[a, b]| format!("{} {} {}", name(a), relation.name, name(b))),
        );
    }
    lines.join("; ")
}

pub fn assert_rejected(base: &Files, changes: &[(&str, &str, &str)]) {
    for &(file, text, cause) in changes {
        let error = read_node_graph(create_dataset(&[base, &[(file, text)]].concat()).path(), None)
            .unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
