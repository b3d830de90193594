//! Locating the tables of an OGB dataset: homogeneous or heterogeneous, CSV or `.npz`.

use std::path::{Path, PathBuf};

use super::matrix::{CSV, MAX_CSV_LINE_BYTES, Matrix, Number, check_count};
use super::npz::{list_arrays, read_array};
use crate::error::{ReadError, ReadErrorKind};
use crate::input::parse_file;
use crate::table::Table;

pub(super) type Result<T> = std::result::Result<T, ReadError>;

/// The name of the only relation of a homogeneous graph.
const DEFAULT_RELATION: &str = "edge";
/// Separates the head type, relation and tail type in the key of a heterogeneous graph's relation.
const KEY_SEPARATOR: &str = "___";

/// The location of a matrix: a CSV file, or an array in an archive.
pub(super) struct Source {
    path: PathBuf,
    array: Option<String>,
}

impl Source {
    /// Locates `stem.csv.gz`, or `stem.csv` if only that exists.
    pub fn from_csv(directory: &Path, stem: &str) -> Self {
        let [gzip, plain] =
            ["csv.gz", "csv"].map(|suffix| directory.join(format!("{stem}.{suffix}")));
        Self { path: if plain.exists() && !gzip.exists() { plain } else { gzip }, array: None }
    }

    fn from_array(directory: &Path, stem: &str, array: &str) -> Self {
        Self { path: directory.join(format!("{stem}.npz")), array: Some(array.into()) }
    }

    pub fn is_present(&self) -> Result<bool> {
        match &self.array {
            Some(array) if self.path.exists() => Ok(list_arrays(&self.path)?.contains(array)),
            _ => Ok(self.path.exists()),
        }
    }

    /// Reads a matrix of `row_count` rows. Archives store an edge list transposed.
    pub fn read_matrix<T: Number>(
        &self,
        row_count: usize,
        is_edge_list: bool,
    ) -> Result<Matrix<T>> {
        let matrix = match &self.array {
            Some(array) => {
                read_array(&self.path, array, is_edge_list).map_err(|it| self.to_error(it))?
            }
            None => Matrix::read_csv(&self.path, row_count)?,
        };
        check_count("rows", row_count, matrix.iter_rows().len()).map_err(|it| self.to_error(it))?;
        Ok(matrix)
    }

    /// Reads a table that has one number for each graph. There must be exactly one graph.
    pub fn read_count(&self) -> Result<u32> {
        let values = self.read_matrix(1, false)?.values;
        check_count("column", 1, values.len()).map_err(|kind| self.to_error(kind))?;
        Ok(values[0])
    }

    /// Reads the node indices of one part of a split, which is always a CSV file.
    pub fn read_indices(&self) -> Result<Vec<u32>> {
        Ok(if self.path.exists() { Matrix::read_csv(&self.path, 0)?.values } else { Vec::new() })
    }

    fn read_strings(&self) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        parse_file(&self.path, |text| {
            Table::new(text, MAX_CSV_LINE_BYTES)?.visit_rows(CSV, |_, fields| {
                rows.push(fields.iter().map(ToString::to_string).collect());
                Ok(())
            })
        })?;
        Ok(rows)
    }

    pub fn to_error(&self, mut kind: ReadErrorKind) -> ReadError {
        if let Some(array) = self.array.clone() {
            kind = ReadErrorKind::InArray { array, kind: kind.into() };
        }
        kind.with_path(&self.path)
    }
}

/// The tables of one node type. A homogeneous graph has one type, with an empty name.
pub(super) struct NodeTables {
    pub name: String,
    pub count: u32,
    pub features: Source,
    pub labels: Source,
}

/// The tables of one relation.
pub(super) struct EdgeTables {
    pub name: String,
    /// The indices of the node types of its subjects and objects.
    pub node_types: [usize; 2],
    pub count: Source,
    pub pairs: Source,
    pub features: Source,
}

type Tables = (Vec<NodeTables>, Vec<EdgeTables>);

/// Locates the tables in a dataset's `raw` directory.
pub(super) fn scan_directory(raw: &Path) -> Result<Tables> {
    if raw.join("num_nodes_dict.npz").exists() {
        return scan_heterogeneous_archives(raw);
    } else if Source::from_csv(raw, "num-node-dict").is_present()? {
        return scan_heterogeneous_csv(raw);
    }
    let is_binary = raw.join("data.npz").exists();
    let locate_table = |stem: &str, array| match (is_binary, stem) {
        (false, _) => Source::from_csv(raw, stem),
        (true, "node-label") => Source::from_array(raw, stem, array),
        (true, _) => Source::from_array(raw, "data", array),
    };
    let nodes = NodeTables {
        name: String::new(),
        count: locate_table("num-node-list", "num_nodes_list").read_count()?,
        features: locate_table("node-feat", "node_feat"),
        labels: locate_table("node-label", "node_label"),
    };
    let edges = EdgeTables {
        name: DEFAULT_RELATION.into(),
        node_types: [0, 0],
        count: locate_table("num-edge-list", "num_edges_list"),
        pairs: locate_table("edge", "edge_index"),
        features: locate_table("edge-feat", "edge_feat"),
    };
    Ok((vec![nodes], vec![edges]))
}

fn scan_heterogeneous_csv(raw: &Path) -> Result<Tables> {
    // The first row names the node types, and the second has their counts.
    let counts = Source::from_csv(raw, "num-node-dict");
    let (rows, mut nodes) = (counts.read_strings()?, Vec::new());
    check_count("rows", 2, rows.len()).map_err(|kind| counts.to_error(kind))?;
    for (column, name) in rows[0].iter().enumerate() {
        let field = rows[1].get(column).map_or("", String::as_str);
        let count = field.parse().map_err(|_| counts.to_error(u32::reject_value(field)))?;
        let [features, labels] = ["node-feat", "node-label"]
            .map(|stem| Source::from_csv(&raw.join(stem).join(name), stem));
        nodes.push(NodeTables { name: name.clone(), count, features, labels });
    }
    let triplets = Source::from_csv(raw, "triplet-type-list");
    let keys: Vec<_> = triplets.read_strings()?.iter().map(|row| row.join(KEY_SEPARATOR)).collect();
    locate_relations(nodes, &keys, &triplets.path, |key| {
        let directory = raw.join("relations").join(key);
        ["num-edge-list", "edge", "edge-feat"].map(|stem| Source::from_csv(&directory, stem))
    })
}

fn scan_heterogeneous_archives(raw: &Path) -> Result<Tables> {
    let mut nodes = Vec::new();
    for name in list_arrays(&raw.join("num_nodes_dict.npz"))? {
        let [count, features, labels] = ["num_nodes_dict", "node_feat", "node-label"]
            .map(|it| Source::from_array(raw, it, &name));
        nodes.push(NodeTables { name, count: count.read_count()?, features, labels });
    }
    let key_file = raw.join("edge_index_dict.npz");
    locate_relations(nodes, &list_arrays(&key_file)?, &key_file, |key| {
        ["num_edges_dict", "edge_index_dict", "edge_feat"]
            .map(|it| Source::from_array(raw, it, key))
    })
}

/// Adds the relations of `keys` to `nodes`. One whose name is not unique is named by its whole key.
fn locate_relations(
    nodes: Vec<NodeTables>,
    keys: &[String],
    key_file: &Path,
    locate_tables: impl Fn(&str) -> [Source; 3],
) -> Result<Tables> {
    let find_type = |name| nodes.iter().position(|tables| tables.name == name);
    let mut edges = Vec::new();
    for key in keys {
        if let [head, name, tail] = key.split(KEY_SEPARATOR).collect::<Vec<_>>()[..]
            && let (Some(head), Some(tail)) = (find_type(head), find_type(tail))
        {
            let same_name = keys.iter().filter(|it| it.split(KEY_SEPARATOR).nth(1) == Some(name));
            let name = if same_name.count() > 1 { key } else { name }.into();
            let [count, pairs, features] = locate_tables(key);
            edges.push(EdgeTables { name, node_types: [head, tail], count, pairs, features });
        } else {
            let expected = "a node type, a relation and a node type";
            let found = key.replace(KEY_SEPARATOR, ",");
            return Err(ReadErrorKind::InvalidValue { expected, found }.with_path(key_file));
        }
    }
    Ok((nodes, edges))
}
