//! Assembling a node graph from OGB's tables.

use std::ops::Range;
use std::path::Path;

use rgr_graph::nodes::{
    FeatureValues, MAX_CLASSES, MAX_NODES, NodeFeatures, NodeGraph, NodeLabels, NodeNames,
    NodeRange, NodeSplit, NodeType, Relation,
};
use rgr_graph::{Names, Rows};

use super::layout::{EdgeTables, NodeTables, Result, Source, scan_directory};
use super::matrix::{Matrix, Number, check_count};
use crate::error::ReadErrorKind;

/// A node type, with the ids of its nodes in the whole graph.
struct TypeRange<'a> {
    tables: &'a NodeTables,
    ids: Range<u32>,
}

pub(crate) fn read_dataset(directory: &Path, split_scheme: Option<&str>) -> Result<NodeGraph> {
    let raw = directory.join("raw");
    let (nodes, edges) = scan_directory(&raw)?;
    let count: usize = nodes.iter().map(|tables| tables.count as usize).sum();
    if count > MAX_NODES {
        return Err(ReadErrorKind::TooManyNodes { count }.with_path(&raw));
    }
    let ranges = Vec::from_iter(nodes.iter().scan(0, |end, tables| {
        *end += tables.count;
        Some(TypeRange { tables, ids: *end - tables.count..*end })
    }));
    let labels = read_labels(&ranges, count)?;
    let split = read_split(&directory.join("split"), split_scheme, &ranges, &labels)?;
    let (relations, features) = rayon::join(
        || edges.iter().map(|tables| read_relation(tables, &ranges)).collect::<Result<Vec<_>>>(),
        || read_features(&ranges, count),
    );
    let (relations, mut features) = (relations?, features?);
    if features.names.is_empty() {
        features = average_edge_features(&edges, &relations, count)?;
    }
    let named = ranges.into_iter().filter(|range| !range.tables.name.is_empty());
    let types = named.map(|it| NodeType { name: it.tables.name.clone(), nodes: it.ids.collect() });
    let names = nodes.iter().map(|it| NodeRange { prefix: format_prefix(it), count: it.count });
    let (nodes, types) = (NodeNames::Numbered(names.collect()), types.collect());
    Ok(NodeGraph { nodes, types, relations, features, labels, split, has_inverse_edges: false })
}

fn format_prefix(tables: &NodeTables) -> String {
    if tables.name.is_empty() { String::new() } else { format!("{}_", tables.name) }
}

/// Reads a matrix of finite numbers. It has no columns if `source` is absent.
fn read_feature_matrix(source: &Source, row_count: usize) -> Result<Matrix<f32>> {
    let matrix: Matrix<f32> = if source.is_present()? {
        source.read_matrix(row_count, false)?
    } else {
        Matrix::default()
    };
    let Some(index) = matrix.values.iter().position(|it| !it.is_finite()) else {
        return Ok(matrix);
    };
    Err(source.to_error(ReadErrorKind::NonFiniteRow { row: index / matrix.column_count + 1 }))
}

/// Converts the `index` of a node within its type to its id in the whole graph.
fn to_global_id(source: &Source, index: u32, ids: &Range<u32>) -> Result<u32> {
    let id = ids.start.checked_add(index).filter(|id| ids.contains(id));
    id.ok_or_else(|| source.to_error(ReadErrorKind::NodeOutOfRange { index, count: ids.len() }))
}

fn read_relation(tables: &EdgeTables, ranges: &[TypeRange]) -> Result<Relation> {
    let (count, source) = (tables.count.read_count()? as usize, &tables.pairs);
    let matrix = source.read_matrix(count, true)?;
    let [subjects, objects] = tables.node_types.map(|index| &ranges[index].ids);
    let mut edges = Vec::with_capacity(count);
    for row in matrix.iter_rows() {
        check_count("columns", 2, row.len()).map_err(|kind| source.to_error(kind))?;
        edges.push([
            to_global_id(source, row[0], subjects)?,
            to_global_id(source, row[1], objects)?,
        ]);
    }
    Ok(Relation { name: tables.name.clone(), edges, probabilities: None })
}

/// Gives each node type its own columns.
fn read_features(ranges: &[TypeRange], node_count: usize) -> Result<NodeFeatures> {
    let (mut names, mut blocks) = (Names::default(), Vec::new());
    for TypeRange { tables, ids } in ranges {
        let matrix = read_feature_matrix(&tables.features, ids.len())?;
        let (first_column, prefix) = (names.len(), format_prefix(tables));
        (0..matrix.column_count).for_each(|column| _ = names.intern(&format!("{prefix}{column}")));
        blocks.push((matrix, first_column));
    }
    let values = if let [(only, _)] = &mut blocks[..] {
        std::mem::take(&mut only.values)
    } else {
        let mut values = vec![0.0; node_count * names.len()];
        for ((matrix, first_column), range) in blocks.into_iter().zip(ranges) {
            for (row, node) in matrix.iter_rows().zip(range.ids.start as usize..) {
                values[node * names.len() + first_column..][..row.len()].copy_from_slice(row);
            }
        }
        values
    };
    Ok(NodeFeatures { names, values: FeatureValues::Dense(values) })
}

/// Gives each node the mean features of its edges, for graphs like ogbn-proteins.
fn average_edge_features(
    edges: &[EdgeTables],
    relations: &[Relation],
    node_count: usize,
) -> Result<NodeFeatures> {
    let mut matrices = Vec::new();
    for (tables, relation) in edges.iter().zip(relations) {
        matrices.push((read_feature_matrix(&tables.features, relation.edges.len())?, relation));
    }
    let width: usize = matrices.iter().map(|(matrix, _)| matrix.column_count).sum();
    let (mut names, mut values) = (Names::default(), vec![0.0; node_count * width]);
    for (matrix, Relation { name, edges, .. }) in matrices.iter().filter(|it| it.0.column_count > 0)
    {
        let (first_column, mut degrees) = (names.len(), vec![0.0_f32; node_count]);
        (0..matrix.column_count).for_each(|column| _ = names.intern(&format!("{name}_{column}")));
        for (row, edge) in matrix.iter_rows().zip(edges) {
            for node in edge.map(|node| node as usize) {
                degrees[node] += 1.0;
                for (mean, value) in values[node * width + first_column..].iter_mut().zip(row) {
                    *mean += (value - *mean) / degrees[node];
                }
            }
        }
    }
    Ok(NodeFeatures { names, values: FeatureValues::Dense(values) })
}

/// A single column has class ids; several have 0 or 1 for each class. NaN means unlabelled.
fn read_labels(ranges: &[TypeRange], node_count: usize) -> Result<NodeLabels> {
    let mut matrices = Vec::new();
    for range @ TypeRange { tables, ids } in ranges {
        if tables.labels.is_present()? {
            matrices.push((tables.labels.read_matrix::<f32>(ids.len(), false)?, range));
        }
    }
    let (mut labels, mut entries) = (NodeLabels::default(), Vec::new());
    for (matrix, TypeRange { tables, ids }) in &matrices {
        let (first_class, is_multi_label) = (labels.classes.len() as u32, matrix.column_count > 1);
        let mut class_count = if is_multi_label { matrix.column_count as u32 } else { 0 };
        let max = if is_multi_label { 1 } else { MAX_CLASSES as u32 - 1 };
        for (row, node) in matrix.iter_rows().zip(ids.start..) {
            if row.iter().all(|&value| value.is_nan() || value < 0.0) {
                continue;
            }
            labels.labelled.push(node);
            for (&found, column) in row.iter().zip(0..) {
                let Some(label) = u32::from_f64(found.into()).filter(|&label| label <= max) else {
                    let kind =
                        ReadErrorKind::LabelOutOfRange { row: node - ids.start + 1, max, found };
                    return Err(tables.labels.to_error(kind));
                };
                if !is_multi_label || label == 1 {
                    let class = if is_multi_label { column } else { label };
                    class_count = class_count.max(class + 1);
                    entries.push((node as usize, first_class + class));
                }
            }
        }
        let count = (first_class + class_count) as usize;
        if count > MAX_CLASSES {
            return Err(tables.labels.to_error(ReadErrorKind::TooManyClasses { count }));
        }
        let prefix = if matrices.len() > 1 { format_prefix(tables) } else { String::new() };
        (0..class_count).for_each(|class| _ = labels.classes.intern(&format!("{prefix}{class}")));
        labels.multi_label |= is_multi_label;
    }
    labels.classes_by_node = Rows::from_entries(node_count, entries.iter().copied());
    Ok(labels)
}

fn read_split(
    directory: &Path,
    scheme: Option<&str>,
    ranges: &[TypeRange],
    labels: &NodeLabels,
) -> Result<Option<NodeSplit>> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let schemes = entries.filter(|entry| entry.path().is_dir());
    let mut available: Vec<_> =
        schemes.filter_map(|it| it.file_name().into_string().ok()).collect();
    available.sort();
    let directory = match (scheme, &available[..]) {
        (None, []) => return Ok(None),
        (None, [only]) => directory.join(only),
        (Some(scheme), _) if available.iter().any(|name| name == scheme) => directory.join(scheme),
        _ => return Err(ReadErrorKind::UnknownSplitScheme { available }.with_path(directory)),
    };
    let mut parts: [Vec<u32>; 3] = Default::default();
    for TypeRange { tables, ids } in ranges {
        for (part, stem) in parts.iter_mut().zip(["train", "valid", "test"]) {
            let source = Source::from_csv(&directory.join(&tables.name), stem);
            for index in source.read_indices()? {
                part.push(to_global_id(&source, index, ids)?);
            }
        }
    }
    let split = NodeSplit::from_parts(parts);
    if split.train.is_empty() {
        return Err(ReadErrorKind::NoTrainingNodes.with_path(&directory));
    }
    split
        .validate(labels)
        .map_err(|error| ReadErrorKind::InvalidSplit(error).with_path(&directory))?;
    Ok(Some(split))
}
