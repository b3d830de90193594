//! The plans of many clauses, with common prefixes shared.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::step::{EdgeGroup, Step};
use crate::program::{Clause, Head, Operand};
use crate::row::{ColumnSet, SCAN, decode_slot};
use crate::time::{Round, Time};
use crate::value::{Value, get_predicate_index};

pub type NodeId = u32;

/// The source of a plan's initial matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Root {
    /// A single match, whose values the caller provides.
    Unit,
    /// A match for each entity.
    Entities,
    /// A match for each changed fact that has `constant` (column and value) and the given status.
    Change { predicate: Value, constant: Option<(u8, Value)>, given: bool },
}

/// A sequence of steps, each with its slot, and the output terms over the last step's columns.
pub struct Route {
    pub root: Root,
    pub steps: Vec<(u32, Step)>,
    pub outputs: Vec<Operand>,
    /// The column of the last step that holds a match's fault, if the route can have one.
    pub fault_column: Option<u8>,
}

/// The last node of a route, and the id of its clause.
pub struct RouteEnd {
    pub node: NodeId,
    pub clause_id: u64,
}

/// The output of a route.
#[derive(Clone, Debug)]
pub struct Emit {
    /// The id of the clause. In batch evaluation, it is the rule's index.
    pub clause_id: u64,
    /// The head, over the columns of the last step.
    pub head: Head,
    /// See [`Route::fault_column`].
    pub fault_column: Option<u8>,
    /// -1 to retract the conclusions.
    pub sign: i64,
    /// The earliest round in which the clause derives a fact.
    pub floor: Round,
    /// Changes up to this time are skipped, because a full evaluation covers them.
    pub since: Option<Time>,
}

impl Emit {
    /// An output that inserts the clause's conclusions. [`Plan::insert`] sets the head's terms.
    pub fn new(id: u64, clause: &Clause, floor: Round, since: Option<Time>) -> Self {
        let head = Head { terms: Vec::new(), ..clause.head };
        Self { clause_id: id, head, fault_column: None, sign: 1, floor, since }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TrieEdge {
    pub group: EdgeGroup,
    pub slot: u32,
    pub child: NodeId,
}

/// The edge at `index` among the edges of `node`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EdgeId {
    pub node: NodeId,
    pub index: u32,
}

/// Identifies a node other than a root. Steps are interned, so the address identifies the step.
#[derive(Debug, PartialEq, Eq, Hash)]
struct NodeKey {
    parent: NodeId,
    slot: u32,
    step_address: usize,
}

/// The parent of a root.
const NO_PARENT: NodeId = NodeId::MAX;

/// The parent of a node on the free list.
const FREE: NodeId = NO_PARENT - 1;

/// A node with at most this many children, as most have, is searched linearly.
const MAX_LINEAR_SEARCH: usize = 4;

#[derive(Debug)]
pub struct TrieNode {
    pub step: Arc<Step>,
    parent: NodeId,
    slot: u32,
    /// The earliest `since` at or below this node.
    pub since: Option<Time>,
    /// Sorted by [`Plan::sort_edges`].
    pub edges: Vec<TrieEdge>,
    pub emits: Vec<Emit>,
}

impl TrieNode {
    fn new(parent: NodeId, slot: u32, step: Arc<Step>, since: Option<Time>) -> Self {
        Self { step, parent, slot, since, edges: Vec::new(), emits: Vec::new() }
    }

    fn get_key(&self) -> NodeKey {
        let step_address = Arc::as_ptr(&self.step).addr();
        NodeKey { parent: self.parent, slot: self.slot, step_address }
    }
}

#[derive(Debug, Default)]
pub struct Plan {
    nodes: Vec<TrieNode>,
    /// Each root, keyed by its kind and a tag that distinguishes roots of one kind.
    roots: HashMap<(Root, u64), NodeId>,
    root_keys: HashMap<NodeId, (Root, u64)>,
    /// Includes the children of each node that has more than [`MAX_LINEAR_SEARCH`].
    children: HashMap<NodeKey, NodeId>,
    steps: HashSet<Arc<Step>>,
    /// The placeholder step of roots and free nodes.
    empty_step: Arc<Step>,
    free: Vec<NodeId>,
    unsorted: HashSet<NodeId>,
    /// For each predicate, the columns in which any root, present or removed, has a constant.
    constants: HashMap<Value, ColumnSet>,
}

impl Plan {
    /// An empty plan with a node capacity estimated from `clauses`.
    pub fn with_capacity_for(clauses: &[&Clause]) -> Self {
        let steps = clauses.iter().map(|clause| clause.body.len().min(4).pow(2)).sum();
        Self { nodes: Vec::with_capacity(steps), ..Self::default() }
    }

    pub fn get_node(&self, id: NodeId) -> &TrieNode {
        &self.nodes[id as usize]
    }

    pub fn find_root(&self, root: Root, tag: u64) -> Option<NodeId> {
        self.roots.get(&(root, tag)).copied()
    }

    /// The predicates whose changes trigger a delta plan.
    pub fn iter_triggers(&self) -> impl Iterator<Item = Value> {
        self.roots.keys().filter_map(|(root, _)| match root {
            Root::Change { predicate, .. } => Some(*predicate),
            _ => None,
        })
    }

    /// Whether a root for `predicate` may have a constant in `column`.
    pub fn has_constant_root(&self, predicate: Value, column: u8) -> bool {
        self.constants.get(&predicate).is_some_and(|columns| columns >> column & 1 == 1)
    }

    /// Adds `route` below the root with `tag`, and returns its last node.
    pub fn insert(&mut self, route: Route, tag: u64, mut emit: Emit) -> NodeId {
        let first = self.find_root(route.root, tag).unwrap_or_else(|| {
            let node = TrieNode::new(NO_PARENT, 0, self.empty_step.clone(), emit.since);
            let id = self.allocate_node(node);
            self.roots.insert((route.root, tag), id);
            self.root_keys.insert(id, (route.root, tag));
            if let Root::Change { predicate, constant: Some((column, _)), .. } = route.root {
                *self.constants.entry(predicate).or_default() |= 1 << column;
            }
            id
        });
        let (mut steps, mut last) = (route.steps.into_iter(), first);
        loop {
            let node = &mut self.nodes[last as usize];
            node.since = node.since.min(emit.since);
            let Some((slot, step)) = steps.next() else {
                (emit.head.terms, emit.fault_column) = (route.outputs, route.fault_column);
                push_compact(&mut node.emits, emit);
                return last;
            };
            last = self.add_child(last, slot, step, emit.since);
        }
    }

    /// Finds or adds a child.
    fn add_child(&mut self, parent: NodeId, slot: u32, step: Step, since: Option<Time>) -> NodeId {
        let step = self.steps.get(&step).cloned().unwrap_or_else(|| {
            let step = Arc::new(step);
            self.steps.insert(step.clone());
            step
        });
        let key = NodeKey { parent, slot, step_address: Arc::as_ptr(&step).addr() };
        let edges = &self.get_node(parent).edges;
        let is_match =
            |edge: &&TrieEdge| edge.slot == slot && self.get_node(edge.child).get_key() == key;
        let existing = match edges.len() {
            ..=MAX_LINEAR_SEARCH => edges.iter().find(is_match).map(|edge| edge.child),
            _ => self.children.get(&key).copied(),
        };
        existing.unwrap_or_else(|| {
            let group = step.get_group();
            let child = self.allocate_node(TrieNode::new(parent, slot, step, since));
            push_compact(&mut self.nodes[parent as usize].edges, TrieEdge { group, slot, child });
            let edges = &self.nodes[parent as usize].edges;
            let unindexed = match edges.len() {
                ..=MAX_LINEAR_SEARCH => &[],
                len if len == MAX_LINEAR_SEARCH + 1 => &edges[..],
                len => &edges[len - 1..],
            };
            for edge in unindexed {
                self.children.insert(self.nodes[edge.child as usize].get_key(), edge.child);
            }
            self.unsorted.extend((edges.len() > 1).then_some(parent));
            child
        })
    }

    fn allocate_node(&mut self, node: TrieNode) -> NodeId {
        let Some(id) = self.free.pop() else {
            self.nodes.push(node);
            return self.nodes.len() as NodeId - 1;
        };
        self.nodes[id as usize] = node;
        id
    }

    /// Sorts the edges of modified nodes. It must be called between insertion and evaluation.
    pub fn sort_edges(&mut self) {
        for id in std::mem::take(&mut self.unsorted) {
            self.nodes[id as usize].edges.sort();
        }
    }

    /// Removes the routes with these `ends`, and the nodes that no other route uses.
    pub fn remove(&mut self, ends: &[RouteEnd]) {
        let clauses: HashSet<u64> = ends.iter().map(|end| end.clause_id).collect();
        let mut layer: HashSet<NodeId> = ends.iter().map(|end| end.node).collect();
        // Layer by layer, so that a node's edges are scanned once for all removed children.
        while !layer.is_empty() {
            for id in std::mem::take(&mut layer) {
                let mut edges = std::mem::take(&mut self.nodes[id as usize].edges);
                edges.retain(|edge| self.get_node(edge.child).parent != FREE);
                let node = &mut self.nodes[id as usize];
                node.edges = edges;
                node.emits.retain(|emit| !clauses.contains(&emit.clause_id));
                if node.edges.is_empty() && node.emits.is_empty() && node.parent != FREE {
                    layer.extend(self.release_node(id));
                }
            }
        }
    }

    /// Frees a node, and returns its parent.
    fn release_node(&mut self, id: NodeId) -> Option<NodeId> {
        let node = &mut self.nodes[id as usize];
        self.children.remove(&node.get_key());
        self.free.push(id);
        let step = std::mem::replace(&mut node.step, self.empty_step.clone());
        (node.edges, node.emits) = Default::default();
        let parent = std::mem::replace(&mut node.parent, FREE);
        if let Some(key) = self.root_keys.remove(&id) {
            self.roots.remove(&key);
        } else if Arc::strong_count(&step) == 2 {
            self.steps.remove(&step);
        }
        (parent != NO_PARENT).then_some(parent)
    }

    /// For each predicate, the columns that steps look up; if `sharded`, only in the arrangement.
    pub fn collect_indexed_columns(&self, predicate_count: usize, sharded: bool) -> Vec<ColumnSet> {
        let mut columns = vec![0; predicate_count];
        let edges = self.nodes.iter().flat_map(|node| &node.edges);
        for edge in edges.filter(|edge| edge.group.sharded || !sharded) {
            match (edge.group.key, self.get_node(edge.child).step.scan) {
                (Some(Operand::Constant(predicate)), true) => {
                    columns[get_predicate_index(predicate)] |= SCAN;
                }
                (Some(_), _) => {
                    let (predicate, column) = decode_slot(edge.slot);
                    columns[predicate] |= 1 << column;
                }
                (None, _) => {}
            }
        }
        columns
    }
}

/// Reserves exactly one element at first, since most vectors of a plan never hold a second.
fn push_compact<T>(items: &mut Vec<T>, item: T) {
    items.reserve_exact(usize::from(items.is_empty()));
    items.push(item);
}
