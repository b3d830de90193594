//! The pair nodes of a graph, and the edges on each.

use foldhash::HashSet;
use rgr_graph::{DirectedRelation, Edge, EntityId, Index, Rows};

use crate::error::Error;

/// The maximum number of pair nodes when k > 1.
pub const MAX_PAIR_NODES: usize = 50_000_000;

/// A subject and an object.
pub(super) type Pair = (EntityId, EntityId);

/// The paper's G_K, without its features.
pub(super) struct InferenceGraph {
    /// For each entity `a`, the sorted entities `b` for which `(a, b)` is a pair node.
    pub pair_objects: Rows<EntityId>,
    /// For each entity, its edges, sorted by target.
    edges: Rows<(EntityId, DirectedRelation)>,
    hop_count: usize,
}

fn sort_edges(index: &Index, source: EntityId) -> Vec<(EntityId, DirectedRelation)> {
    let mut edges: Vec<_> =
        index.iter_links(source).map(|(relation, target)| (target, relation)).collect();
    edges.sort_unstable();
    edges
}

impl InferenceGraph {
    pub fn new(index: &Index, hop_count: usize) -> Result<Self, Error> {
        let edges = Rows::from_fn(index.get_entity_count(), |entity, row| {
            *row = sort_edges(index, EntityId(entity as u32))
        });
        let mut graph = Self { pair_objects: Rows::default(), edges, hop_count };
        // With one hop, the number of pair nodes is bounded by the number of edges.
        let limit = if hop_count > 1 { MAX_PAIR_NODES } else { usize::MAX };
        let check_count = |count| Error::check_limit(count, limit, "pair nodes", "lower k");
        if hop_count > 1 {
            // Any two neighbours of an entity form a pair node, which gives a cheap lower bound.
            let degrees =
                index.get_entities().map(|entity| graph.find_neighbourhood(entity, 1).len());
            check_count(degrees.max().unwrap_or(0).saturating_pow(2))?;
        }
        for entity in index.get_entities() {
            graph.pair_objects.push(graph.find_neighbourhood(entity, hop_count));
            check_count(graph.pair_objects.get_items().len())?;
        }
        Ok(graph)
    }

    /// The sorted entities within `hop_count` of `source`, which is included only by a self-loop.
    fn find_neighbourhood(&self, source: EntityId, hop_count: usize) -> Vec<EntityId> {
        let iter_targets =
            |entity: EntityId| self.edges[entity.as_index()].iter().map(|edge| edge.0);
        let mut found: Vec<_> = iter_targets(source).filter(|_| hop_count > 0).collect();
        found.dedup();
        if hop_count > 1 {
            let mut seen: HashSet<_> = found.iter().copied().chain([source]).collect();
            let mut frontier = 0..found.len();
            for _ in 1..hop_count {
                for index in frontier.clone() {
                    found.extend(iter_targets(found[index]).filter(|&target| seen.insert(target)));
                }
                frontier = frontier.end..found.len();
                if frontier.is_empty() {
                    break;
                }
            }
            found.sort_unstable();
        }
        found
    }

    pub fn grow_entities(&mut self, entity_count: usize) {
        self.pair_objects.grow_to(entity_count);
        self.edges.grow_to(entity_count);
    }

    /// Updates the graph after `edge` was inserted into `index` or removed from it. Returns the
    /// pair nodes that were added or removed, in both directions.
    pub fn update_edge(&mut self, index: &Index, edge: Edge) -> Vec<Pair> {
        let endpoints = [edge.subject, edge.object];
        for entity in endpoints {
            self.edges.replace_row(entity.as_index(), sort_edges(index, entity));
        }
        let nearby = endpoints.map(|entity| self.find_neighbourhood(entity, self.hop_count - 1));
        let mut changed = Vec::new();
        for entity in endpoints.into_iter().chain(nearby.concat()) {
            let old = &self.pair_objects[entity.as_index()];
            let new = self.find_neighbourhood(entity, self.hop_count);
            let (subset, superset) =
                if old.len() < new.len() { (old, &*new) } else { (&*new, old) };
            if subset.len() < superset.len() {
                let difference =
                    superset.iter().filter(|other| subset.binary_search(other).is_err());
                changed.extend(difference.map(|&other| (entity, other)));
                self.pair_objects.replace_row(entity.as_index(), new);
            }
        }
        changed
    }

    pub fn is_pair_node(&self, subject: EntityId, object: EntityId) -> bool {
        self.pair_objects[subject.as_index()].binary_search(&object).is_ok()
    }

    /// The directed relations that hold from `source` to `target`.
    pub fn find_relations(
        &self,
        source: EntityId,
        target: EntityId,
    ) -> impl Iterator<Item = DirectedRelation> {
        let edges = &self.edges[source.as_index()];
        let start = edges.partition_point(|edge| edge.0 < target);
        edges[start..].iter().take_while(move |edge| edge.0 == target).map(|edge| edge.1)
    }
}
