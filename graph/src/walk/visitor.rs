//! The interface between a walker and its caller.

use crate::fact::{DirectedRelation, EntityId};

/// The instances of a two- or three-step path between two entities are counted up to this limit.
pub const MAX_PATH_COUNT: usize = 8;

/// The directed relations that may extend a path. The lists are sorted.
#[derive(Clone, Copy, Debug)]
pub enum RelationFilter<'a> {
    /// Only these.
    Only(&'a [DirectedRelation]),
    /// All but these.
    Except(&'a [DirectedRelation]),
}

/// Defines a tree of paths for a [`Walker`](crate::Walker), and receives each path's targets.
pub trait PathVisitor {
    /// A path in the visitor's tree.
    type Node: Copy;

    /// Whether [`visit_targets`](Self::visit_targets) is called again for a two- or three-step
    /// path with the targets that have at least 2 instances, then 4, then [`MAX_PATH_COUNT`].
    const COUNTS_PATHS: bool = false;

    /// Returns the directed relations that may follow `node`.
    fn get_relations(&self, node: Self::Node) -> RelationFilter<'_>;

    /// Returns the path `node` followed by `relation`.
    fn extend_path(&mut self, node: Self::Node, relation: DirectedRelation) -> Self::Node;

    /// Returns the maximum number of steps after `node`.
    fn get_remaining_steps(&self, node: Self::Node) -> usize;

    /// Receives the distinct targets of the path `node`. It is not called if there are none.
    fn visit_targets(&mut self, node: Self::Node, targets: &[EntityId]);

    /// Receives the number of neighbours scanned in the path's last step, and relations after it.
    fn record_cost(&mut self, _node: Self::Node, _cost: usize) {}
}
