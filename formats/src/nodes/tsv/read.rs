//! Assembling a node graph from its tables.

use std::path::Path;
use std::sync::OnceLock;

use rgr_graph::nodes::{
    FeatureValues, MAX_CLASSES, NodeFeatures, NodeGraph, NodeLabels, NodeNames, NodeSplit,
    NodeType, Relation, SplitError,
};
use rgr_graph::{Names, Rows, ShardedInterner, SortedNames, is_type};

use super::entries::Entries;
use super::schema::fold_columns;
use crate::error::{ReadError, ReadErrorKind};

#[derive(Clone, Copy, Default)]
struct EdgePayload {
    object: u32,
    probability: f32,
}

/// The rows of `edges.tsv`.
#[derive(Default)]
struct EdgeTable {
    edges: Entries<EdgePayload>,
    types: Entries<()>,
}

/// Parses the number in an optional column. The default is 1.
fn parse_number(field: Option<&str>) -> Result<f32, ReadErrorKind> {
    let Some(field) = field else { return Ok(1.0) };
    let value = fast_float2::parse(field).ok().filter(|value: &f32| value.is_finite());
    let expected = "a finite number such as 0.25";
    value.ok_or_else(|| ReadErrorKind::InvalidValue { expected, found: field.into() })
}

fn read_edges(path: &Path) -> Result<EdgeTable, ReadError> {
    let visit = |part: &mut EdgeTable, [subject, name, object]: [&str; 3], extra: Option<&str>| {
        let probability = parse_number(extra)?;
        if !(0.0..=1.0).contains(&probability) {
            let (expected, found) = ("an edge probability from 0 to 1", probability.to_string());
            return Err(ReadErrorKind::InvalidValue { expected, found });
        } else if is_type(name) {
            part.types.push(&[subject], object, ());
        } else {
            part.edges.push(&[subject, object], name, EdgePayload { object: 0, probability });
        }
        Ok(())
    };
    let mut table = EdgeTable::default();
    fold_columns(path, &["subject", "relation", "object"], true, visit, |part| {
        table.edges.append(part.edges);
        table.types.append(part.types);
    })?;
    Ok(table)
}

fn read_features(path: &Path) -> Result<Entries<f32>, ReadError> {
    let (mut table, has_values) = (Entries::default(), OnceLock::new());
    let visit = |part: &mut Entries<f32>, [node, feature]: [&str; 2], value: Option<&str>| {
        if *has_values.get_or_init(|| value.is_some()) != value.is_some() {
            return Err(ReadErrorKind::MixedFeatureValues);
        }
        parse_number(value).map(|value| part.push(&[node], feature, value))
    };
    fold_columns(path, &["node", "feature"], true, visit, |part| table.append(part))?;
    Ok(table)
}

fn read_labels(path: &Path) -> Result<Entries<()>, ReadError> {
    let mut table = Entries::default();
    let check_class_count = |labels: &Entries<()>| match labels.names.len() {
        ..=MAX_CLASSES => Ok(()),
        count => Err(ReadErrorKind::TooManyClasses { count }),
    };
    // Checking each part rejects a column of ids early, instead of at the end of the file.
    let visit = |part: &mut Entries<()>, [node, class]: [&str; 2], _: Option<&str>| {
        part.push(&[node], class, ());
        check_class_count(part)
    };
    fold_columns(path, &["node", "class"], false, visit, |part| table.append(part))?;
    check_class_count(&table).map_err(|kind| kind.with_path(path))?;
    Ok(table)
}

pub(crate) fn read_dataset(directory: &Path) -> Result<NodeGraph, ReadError> {
    let (feature_path, label_path) = (directory.join("features.tsv"), directory.join("labels.tsv"));
    let (edges, (features, labels)) = rayon::join(
        || read_edges(&directory.join("edges.tsv")),
        || (read_features(&feature_path), read_labels(&label_path)),
    );
    let (EdgeTable { mut edges, mut types }, mut features, mut labels) =
        (edges?, features?, labels?);

    let mut interner = ShardedInterner::default();
    edges.intern_nodes(&mut interner);
    types.intern_nodes(&mut interner);
    features.intern_nodes(&mut interner);
    labels.intern_nodes(&mut interner);
    let SortedNames { names: nodes, final_ids, .. } = interner.into_sorted();
    // If the files spell their nodes differently, training would silently have no data.
    let mut is_linked = vec![false; final_ids.len()];
    let linked = edges.provisional_ids.iter().chain(&types.provisional_ids).flatten();
    linked.for_each(|&id| is_linked[id as usize] = true);
    for (path, ids) in
        [(&feature_path, &features.provisional_ids), (&label_path, &labels.provisional_ids)]
    {
        let mut ids = ids.iter().flatten().map(|&id| id as usize);
        let is_disjoint = is_linked.contains(&true) && !ids.clone().any(|id| is_linked[id]);
        if is_disjoint && let Some(id) = ids.next() {
            let example = nodes.get_name(final_ids[id]).into();
            return Err(ReadErrorKind::DisjointNodes { example }.with_path(path));
        }
    }

    edges.assign_ids(&final_ids, |edge, object| edge.object = object);
    types.assign_ids(&final_ids, |_, _| {});
    features.assign_ids(&final_ids, |_, _| {});
    labels.assign_ids(&final_ids, |_, _| {});
    let labels = build_labels(labels, nodes.len());
    let types = types.group_by_name().map(|(name, rows)| NodeType {
        name,
        nodes: rows.into_iter().map(|(node, ())| node).collect(),
    });
    Ok(NodeGraph {
        types: types.collect(),
        relations: edges.group_by_name().map(|(name, rows)| build_relation(name, &rows)).collect(),
        features: build_features(features, &nodes).map_err(|kind| kind.with_path(&feature_path))?,
        split: read_split(&directory.join("split.tsv"), &nodes, &labels)?,
        labels,
        nodes: NodeNames::Listed(nodes),
        has_inverse_edges: false,
    })
}

fn build_relation(name: String, rows: &[(u32, EdgePayload)]) -> Relation {
    let (edges, values): (_, Vec<f32>) =
        rows.iter().map(|&(subject, edge)| ([subject, edge.object], edge.probability)).unzip();
    let probabilities = values.iter().any(|&probability| probability < 1.0).then_some(values);
    let mut relation = Relation { name, edges, probabilities };
    relation.sort_edges();
    relation
}

fn build_features(table: Entries<f32>, nodes: &Names) -> Result<NodeFeatures, ReadErrorKind> {
    let Entries { names, mut rows, .. } = table;
    rows.dedup();
    let mut pairs = rows.iter().zip(rows.iter().skip(1));
    if let Some((first, second)) = pairs.find(|(a, b)| (a.node, a.name) == (b.node, b.name)) {
        let (node, feature) =
            (nodes.get_name(first.node).into(), names.get_name(first.name).into());
        let values = [first.payload, second.payload];
        return Err(ReadErrorKind::ConflictingFeatureValues { node, feature, values });
    }
    let non_zero = rows.iter().filter(|row| row.payload != 0.0);
    let entries = non_zero.map(|row| (row.node as usize, (row.name, row.payload)));
    Ok(NodeFeatures {
        names,
        values: FeatureValues::Sparse(Rows::from_entries(nodes.len(), entries)),
    })
}

fn build_labels(Entries { names, mut rows, .. }: Entries<()>, node_count: usize) -> NodeLabels {
    rows.dedup();
    let mut labelled: Vec<u32> = rows.iter().map(|row| row.node).collect();
    labelled.dedup();
    let entries = rows.iter().map(|row| (row.node as usize, row.name));
    let classes_by_node = Rows::from_entries(node_count, entries);
    NodeLabels {
        classes: names,
        multi_label: labelled.len() < rows.len(),
        labelled,
        classes_by_node,
    }
}

fn read_split(
    path: &Path,
    nodes: &Names,
    labels: &NodeLabels,
) -> Result<Option<NodeSplit>, ReadError> {
    let visit = |split: &mut NodeSplit, [name, part]: [&str; 2], _: Option<&str>| {
        let expected = "train, valid or test";
        let part = match part.to_ascii_lowercase().as_str() {
            "train" | "training" => &mut split.train,
            "valid" | "validation" | "val" | "dev" => &mut split.valid,
            "test" | "testing" => &mut split.test,
            _ => return Err(ReadErrorKind::InvalidValue { expected, found: part.into() }),
        };
        let node = nodes.find_id(name).filter(|&node| labels.is_labelled(node));
        part.push(node.ok_or_else(|| ReadErrorKind::UnlabelledNode { node: name.into() })?);
        Ok(())
    };
    let mut parts: [Vec<u32>; 3] = Default::default();
    fold_columns(path, &["node", "part"], false, visit, |split| {
        parts.iter_mut().zip(split.get_parts()).for_each(|(part, nodes)| part.extend(nodes));
    })?;
    let split = NodeSplit::from_parts(parts);
    // `visit` has already rejected unlabelled nodes.
    if let Err(SplitError::DuplicateNode(node)) = split.validate(labels) {
        let node = nodes.get_name(node).into();
        return Err(ReadErrorKind::DuplicateSplitNode { node }.with_path(path));
    }
    Ok((split != NodeSplit::default()).then_some(split))
}
