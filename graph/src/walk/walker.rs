//! The walker's reusable buffers.

use super::visitor::MAX_PATH_COUNT;
use crate::fact::{DirectedRelation, EntityId};
use crate::path::MAX_PATH_LENGTH;

/// The entities after the source on one path instance, last first. Unused slots hold the source.
pub(super) type PathPrefix = [EntityId; MAX_PATH_LENGTH - 1];

/// The index of a prefix, and that of a group of its last entity's neighbours.
#[derive(Clone, Copy, Default)]
pub(super) struct Continuation {
    pub prefix: u32,
    pub group: u32,
}

/// The frontier at one depth of the walk.
#[derive(Default)]
pub(super) struct Level {
    pub prefixes: Vec<PathPrefix>,
    /// For each prefix that is the first to reach its entity, that entity's index in the targets.
    pub target_indices: Vec<Option<u32>>,
    /// Indexed by directed relation.
    pub continuations: Vec<Vec<Continuation>>,
    /// The directed relations that have continuations.
    pub relations: Vec<DirectedRelation>,
}

/// The two-step path instances to one entity.
#[derive(Clone, Copy)]
pub(super) struct TwoHopPaths {
    pub count: u32,
    /// The middle entities of the first instances. Unused slots hold the source.
    pub middles: [EntityId; MAX_PATH_COUNT],
}

/// Finds the targets of paths from a source, visiting no entity twice on a path. Only a path of
/// one step may end at its source. The buffers are reused across walks.
#[derive(Default)]
pub struct Walker {
    pub(super) levels: [Level; MAX_PATH_LENGTH + 1],
    /// For each entity, the `generation` in which it was last reached.
    pub(super) visited: Vec<u32>,
    generation: u32,
    /// For each entity of this generation: its index in `targets`, or its path count.
    pub(super) slots: Vec<u32>,
    /// One for each target of the second step.
    pub(super) two_hop_paths: Vec<TwoHopPaths>,
    pub(super) targets: Vec<EntityId>,
    /// Indexed by directed relation. The last element applies to all higher ids.
    pub(super) is_allowed: Vec<bool>,
    pub(super) allowed: Vec<Continuation>,
}

impl Walker {
    /// Returns a generation number that does not occur in `visited`.
    pub(super) fn start_generation(&mut self) -> u32 {
        self.generation = self.generation.checked_add(1).unwrap_or_else(|| {
            self.visited.fill(0);
            1
        });
        self.generation
    }
}
