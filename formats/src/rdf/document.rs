//! The names that belong to one document: its blank nodes and its relative IRIs.

use std::hash::Hasher;
use std::io;
use std::path::{Component, Path};

use foldhash::HashMap;
use twox_hash::XxHash64;

use super::term::escape_for_iri;
use crate::input::{Text, peek_bytes};
use crate::row::Row;

/// The number of bytes that identify a document that is read from a pipe.
const STREAM_IDENTITY_BYTES: u64 = 1 << 20;

/// The scope of blank nodes and relative IRIs.
pub(crate) struct Document {
    /// The IRI against which relative IRIs resolve.
    pub(super) base_iri: String,
    /// The start of the name of each blank node.
    pub(super) node_prefix: String,
    /// Whether anonymous nodes are numbered, as in stores of format version 1.
    has_numbered_nodes: bool,
}

fn get_escaped_name(path: &Path) -> String {
    escape_for_iri(&path.file_name().unwrap_or_default().to_string_lossy())
}

impl Document {
    /// Identifies a file by its canonical path, and a pipe by the start of its `text`.
    /// `directory_iri` replaces the IRI of the file's directory.
    pub fn new(path: &Path, text: &mut Text, directory_iri: Option<&str>) -> io::Result<Self> {
        let is_file = path != Path::new("-") && path.is_file() && !path.starts_with("/dev/stdin");
        let (location, identity) = if is_file {
            let location = path.canonicalize()?;
            let identity = location.as_os_str().as_encoded_bytes().to_vec();
            (location, identity)
        } else {
            (std::path::absolute("-")?, peek_bytes(text, STREAM_IDENTITY_BYTES)?)
        };
        let segments = location.components().filter(|it| *it != Component::RootDir);
        let segments = segments.map(|it| escape_for_iri(&it.as_os_str().to_string_lossy()));
        let base_iri = match directory_iri {
            Some(iri) if iri.ends_with('/') => format!("{iri}{}", get_escaped_name(path)),
            Some(iri) => iri.into(),
            None => format!("file:///{}", Vec::from_iter(segments).join("/")),
        };
        let node_prefix = format!("_:{:012x}", XxHash64::oneshot(0, &identity) >> 16);
        Ok(Self { base_iri, node_prefix, has_numbered_nodes: false })
    }

    /// Returns the scope that stores of format version 1 gave to the file at `position`, from 1.
    pub fn new_version1(path: &Path, position: usize) -> Self {
        let base_iri = format!("file:///{}", get_escaped_name(path));
        Self { base_iri, node_prefix: format!("_:f{position}"), has_numbered_nodes: true }
    }
}

/// A subject or an object.
pub(super) enum Node {
    Named(String),
    /// A blank node without a label, numbered in order of first occurrence.
    Anonymous(usize),
}

/// A triple with an anonymous node.
pub(super) struct AnonymousTriple {
    pub nodes: [Node; 2],
    pub predicate: String,
    pub is_literal: bool,
}

/// Maps each of `node_count` anonymous nodes to the lowest one that `triples` connect it to.
fn find_components(triples: &[AnonymousTriple], node_count: usize) -> Vec<usize> {
    fn find_root(parents: &mut [usize], mut node: usize) -> usize {
        while parents[node] != node {
            parents[node] = parents[parents[node]];
            node = parents[node];
        }
        node
    }
    let mut parents: Vec<_> = (0..node_count).collect();
    for triple in triples {
        if let [Node::Anonymous(subject), Node::Anonymous(object)] = triple.nodes {
            let [first, second] = [subject, object].map(|node| find_root(&mut parents, node));
            parents[first.max(second)] = first.min(second);
        }
    }
    (0..node_count).map(|node| find_root(&mut parents, node)).collect()
}

/// Hashes each anonymous node's connected component and its rank in it. An edit elsewhere in the
/// document therefore neither renames a node nor gives its name to another.
fn hash_nodes(triples: &[AnonymousTriple], node_count: usize, node_prefix: &str) -> Vec<u64> {
    let (roots, mut sizes) = (find_components(triples, node_count), vec![0_u64; node_count]);
    let increment = |count: &mut u64| std::mem::replace(count, *count + 1);
    let ranks: Vec<_> = roots.iter().map(|&root| increment(&mut sizes[root])).collect();
    let mut sums = vec![0_u64; node_count];
    for triple in triples {
        let (mut hasher, mut root) = (XxHash64::with_seed(0), 0);
        for node in &triple.nodes {
            match node {
                Node::Named(name) => hasher.write(name.trim_start_matches(node_prefix).as_bytes()),
                &Node::Anonymous(node) => {
                    root = roots[node];
                    hasher.write(&ranks[node].to_le_bytes());
                }
            }
            hasher.write(b"\xff");
        }
        hasher.write(triple.predicate.as_bytes());
        sums[root] = sums[root].wrapping_add(hasher.finish());
    }
    // Equal components are different nodes.
    let mut occurrences = HashMap::<(u64, u64), u64>::default();
    let hash_node = |(&root, &rank): (&usize, &u64)| {
        let occurrence = increment(occurrences.entry((sums[root], rank)).or_default());
        XxHash64::oneshot(0, [sums[root], rank, occurrence].map(u64::to_le_bytes).as_flattened())
    };
    roots.iter().zip(&ranks).map(hash_node).collect()
}

/// Names the `node_count` anonymous nodes of `document`, and passes all their `triples` to `visit`.
pub(super) fn visit_anonymous_triples<E>(
    document: &Document,
    triples: &[AnonymousTriple],
    node_count: usize,
    mut visit: impl FnMut(Row) -> Result<(), E>,
) -> Result<(), E> {
    let prefix = &document.node_prefix;
    let names: Vec<_> = if document.has_numbered_nodes {
        (0..node_count).map(|node| format!("{prefix}-{node}")).collect()
    } else {
        let hashes = hash_nodes(triples, node_count, prefix);
        hashes.iter().map(|hash| format!("{prefix}-{hash:016x}")).collect()
    };
    triples.iter().try_for_each(|AnonymousTriple { nodes, predicate, is_literal }| {
        let [subject, object] = nodes.each_ref().map(|node| match node {
            Node::Named(name) => name,
            &Node::Anonymous(node) => &names[node],
        });
        visit(Row::new([subject, predicate, object], *is_literal))
    })
}
