//! Relation paths, and their instances between two entities.

use serde::{Deserialize, Serialize};

use crate::fact::{DirectedRelation, EntityId, Fact};
use crate::index::Index;

/// The maximum number of steps in a [`Path`].
pub const MAX_PATH_LENGTH: usize = 6;

/// A sequence of directed relations.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(try_from = "Vec<DirectedRelation>", into = "Vec<DirectedRelation>")]
pub struct Path {
    steps: [DirectedRelation; MAX_PATH_LENGTH],
    length: u8,
}

/// The number of steps of a list that is too long for a [`Path`].
#[derive(Debug, thiserror::Error)]
#[error("the path has {0} steps; MAX_PATH_LENGTH is {MAX_PATH_LENGTH}")]
pub struct PathTooLong(pub usize);

impl Path {
    /// Returns the path with `step` appended, unless that exceeds [`MAX_PATH_LENGTH`].
    pub fn with_step(mut self, step: DirectedRelation) -> Option<Self> {
        *self.steps.get_mut(usize::from(self.length))? = step;
        self.length += 1;
        Some(self)
    }

    /// Returns the directed relation of each step.
    pub fn get_relations(&self) -> &[DirectedRelation] {
        &self.steps[..usize::from(self.length)]
    }

    /// Returns the same path from its target to its source.
    pub fn to_inverse(mut self) -> Self {
        let steps = &mut self.steps[..usize::from(self.length)];
        steps.reverse();
        steps.iter_mut().for_each(|step| *step = step.to_inverse());
        self
    }
}

impl TryFrom<Vec<DirectedRelation>> for Path {
    type Error = PathTooLong;

    fn try_from(steps: Vec<DirectedRelation>) -> Result<Self, PathTooLong> {
        let path = steps.iter().copied().try_fold(Self::default(), Self::with_step);
        path.ok_or(PathTooLong(steps.len()))
    }
}

impl From<Path> for Vec<DirectedRelation> {
    fn from(path: Path) -> Self {
        path.get_relations().to_vec()
    }
}

impl Index {
    /// Returns the facts of up to `limit` instances of `path` from `source` to `target`. As for a
    /// [`Walker`](crate::Walker), an instance visits no entity twice.
    pub fn find_path_instances(
        &self,
        [source, target]: [EntityId; 2],
        path: Path,
        limit: usize,
    ) -> Vec<Vec<Fact>> {
        let (steps, mut instances) = (path.get_relations(), Vec::new());
        let mut entities = vec![source; steps.len() + 1];
        entities[steps.len()] = target;
        if limit > 0 && (steps.len() == 1 || (source != target && !steps.is_empty())) {
            self.search_entities(&mut entities, steps, (0, steps.len()), &mut |entities| {
                let edges = steps.iter().zip(entities.windows(2));
                let edges = edges.map(|(step, pair)| Fact::Edge(step.to_edge(pair[0], pair[1])));
                instances.push(edges.collect());
                instances.len() == limit
            });
        }
        instances
    }

    /// Assigns the `entities` between the indices `low` and `high`, from the side with fewer
    /// candidates. Passes each complete assignment to `visit`, until that returns `true`.
    fn search_entities(
        &self,
        entities: &mut [EntityId],
        steps: &[DirectedRelation],
        (low, high): (usize, usize),
        visit: &mut impl FnMut(&[EntityId]) -> bool,
    ) -> bool {
        let successors = self.get_neighbours(entities[low], steps[low]);
        if high == low + 1 {
            return successors.binary_search(&entities[high]).is_ok() && visit(entities);
        }
        let predecessors = self.get_neighbours(entities[high], steps[high - 1].to_inverse());
        let (candidates, index, rest) = match successors.len() <= predecessors.len() {
            true => (successors, low + 1, (low + 1, high)),
            false => (predecessors, high - 1, (low, high - 1)),
        };
        candidates.iter().any(|entity| {
            let is_visited = entities[..=low].contains(entity) || entities[high..].contains(entity);
            entities[index] = *entity;
            !is_visited && self.search_entities(entities, steps, rest, visit)
        })
    }
}
