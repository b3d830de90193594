//! The depth-first traversal of a tree of paths.

use std::mem::{replace, take};

use super::visitor::{PathVisitor, RelationFilter};
use super::walker::{Continuation, Level, PathPrefix, Walker};
use crate::fact::{DirectedRelation, EntityId};
use crate::index::Index;
use crate::path::MAX_PATH_LENGTH;

/// Hides some of the edges of one directed relation from the source of a walk.
#[derive(Clone, Copy, Debug)]
pub struct EdgeMask<'a> {
    /// The relation of the hidden edges.
    pub relation: DirectedRelation,
    /// The sorted neighbours of the source in `relation` whose edges are not hidden.
    pub visible: &'a [EntityId],
}

impl Walker {
    /// Follows the paths of `visitor` below `root`, starting at `source`.
    pub fn walk_paths<V: PathVisitor>(
        &mut self,
        index: &Index,
        source: EntityId,
        root: V::Node,
        visitor: &mut V,
    ) {
        self.walk_masked_paths(index, source, None, root, visitor);
    }

    /// As [`Self::walk_paths`], on the graph without the edges that `mask` hides.
    pub fn walk_masked_paths<V: PathVisitor>(
        &mut self,
        index: &Index,
        source: EntityId,
        mask: Option<EdgeMask>,
        root: V::Node,
        visitor: &mut V,
    ) {
        let count = index.get_entity_count();
        if self.visited.len() < count {
            self.visited.resize(count, 0);
            self.slots.resize(count, 0);
            self.targets.resize(count + 1, EntityId::default());
        }
        self.levels[0].prefixes.clear();
        self.levels[0].prefixes.push([source; _]);
        // No path returns to its source, so only a first step can use a hidden edge.
        self.visit_children((index, source), mask, 0, root, visitor);
    }

    /// Follows all extensions of `node`, and returns the number of relations scanned at `depth`.
    fn visit_children<V: PathVisitor>(
        &mut self,
        context @ (index, source): (&Index, EntityId),
        mask: Option<EdgeMask>,
        depth: usize,
        node: V::Node,
        visitor: &mut V,
    ) -> usize {
        let mut level = take(&mut self.levels[depth]);
        let scanned_count = self.group_by_relation(index, &mut level, visitor.get_relations(node));
        for &relation in &level.relations {
            let child = visitor.extend_path(node, relation);
            let steps_left = visitor.get_remaining_steps(child).min(MAX_PATH_LENGTH - 1 - depth);
            let is_counted = V::COUNTS_PATHS && matches!(depth, 1 | 2);
            let continuations = level.continuations[relation.as_index()].iter();
            let visible = mask.filter(|mask| mask.relation == relation).map(|mask| mask.visible);
            let groups = continuations.map(|it| {
                (it.prefix as usize, visible.unwrap_or_else(|| index.get_group(it.group as usize)))
            });
            let mut cost = groups.clone().map(|(_, group)| group.len()).sum();
            let frontier = groups.clone().map(|(prefix, group)| (&level.prefixes[prefix], group));
            let mut count = match (steps_left, depth) {
                (1.., _) => self.take_inner_step(source, frontier.clone(), depth, steps_left),
                _ if is_counted => 0,
                (_, ..=2) => self.take_last_step::<2>(source, frontier.clone()),
                _ => self.take_last_step::<{ MAX_PATH_LENGTH - 1 }>(source, frontier.clone()),
            };
            match depth {
                0 if mask
                    .filter(|mask| mask.relation.get_relation() == relation.get_relation())
                    .map_or_else(|| index.get_neighbours(source, relation), |mask| mask.visible)
                    .binary_search(&source)
                    .is_ok() =>
                {
                    self.targets[count] = source;
                    count += 1;
                }
                1 if is_counted => count = self.count_second_steps(source, frontier),
                2 if is_counted => count = self.count_third_steps(source, &level, groups),
                _ => {}
            }
            if count > 0 {
                visitor.visit_targets(child, &self.targets[..count]);
                if is_counted {
                    self.visit_by_path_count(count, |targets| {
                        visitor.visit_targets(child, targets)
                    });
                }
                if steps_left > 0 {
                    cost += self.visit_children(context, None, depth + 1, child, visitor);
                }
            }
            visitor.record_cost(child, cost);
        }
        for relation in level.relations.drain(..) {
            level.continuations[relation.as_index()].clear();
        }
        self.levels[depth] = level;
        scanned_count
    }

    /// Fills the continuations of `level`, and returns the number of relations scanned.
    fn group_by_relation(
        &mut self,
        index: &Index,
        level: &mut Level,
        filter: RelationFilter,
    ) -> usize {
        let Self { is_allowed, allowed, .. } = self;
        let (RelationFilter::Only(listed) | RelationFilter::Except(listed)) = filter;
        let allows_unlisted = matches!(filter, RelationFilter::Except(_));
        let last = listed.last().map_or(0, |relation| relation.as_index() + 1);
        is_allowed.clear();
        is_allowed.resize(last + 1, allows_unlisted);
        listed.iter().for_each(|relation| is_allowed[relation.as_index()] = !allows_unlisted);
        index.prefetch_relations(level.prefixes.iter().map(|prefix| prefix[0]));
        let (mut count, mut scanned_count) = (0, 0);
        for (entities, prefix) in level.prefixes.iter().zip(0..) {
            let (relations, first_group) = index.get_groups(entities[0]);
            if allowed.len() < count + relations.len() {
                allowed.resize(2 * (count + relations.len()), Continuation::default());
            }
            // Branchless, because a branch would be mispredicted for most allowed relations.
            let (allowed, is_allowed) = (&mut allowed[..], &is_allowed[..=last]);
            for (relation, group) in relations.iter().zip(first_group as u32..) {
                allowed[count] = Continuation { prefix, group };
                count += usize::from(is_allowed[relation.as_index().min(last)]);
            }
            scanned_count += relations.len();
        }
        index.prefetch_groups(allowed[..count].iter().map(|it| it.group as usize));
        for &continuation in &allowed[..count] {
            let relation = index.get_group_relation(continuation.group as usize);
            if relation.as_index() >= level.continuations.len() {
                level.continuations.resize_with(relation.as_index() + 1, Vec::new);
            }
            let list = &mut level.continuations[relation.as_index()];
            if list.is_empty() {
                level.relations.push(relation);
            }
            list.push(continuation);
        }
        scanned_count
    }

    /// Takes a final step from prefixes of at most `N` entities. Fills and counts `targets`.
    fn take_last_step<'a, const N: usize>(
        &mut self,
        source: EntityId,
        frontier: impl Iterator<Item = (&'a PathPrefix, &'a [EntityId])>,
    ) -> usize {
        let generation = self.start_generation();
        let (visited, targets) = (&mut self.visited[..], &mut self.targets[..]);
        visited[source.as_index()] = generation;
        let mut count = 0;
        for (prefix, neighbours) in frontier {
            let prefix: [_; N] = std::array::from_fn(|index| prefix[index]);
            for &target in neighbours {
                if !prefix.iter().fold(false, |found, &entity| found | (entity == target)) {
                    targets[count] = target;
                    let previous = replace(&mut visited[target.as_index()], generation);
                    count += usize::from(previous != generation);
                }
            }
        }
        count
    }

    /// Takes a non-final step. Fills the next level's prefixes, and fills and counts `targets`.
    fn take_inner_step<'a>(
        &mut self,
        source: EntityId,
        frontier: impl Iterator<Item = (&'a PathPrefix, &'a [EntityId])>,
        depth: usize,
        steps_left: usize,
    ) -> usize {
        let generation = self.start_generation();
        let Self { visited, slots, targets, levels, .. } = self;
        let Level { prefixes, target_indices, .. } = &mut levels[depth + 1];
        prefixes.clear();
        target_indices.clear();
        let mut count = 0;
        for (prefix, neighbours) in frontier {
            for &target in neighbours.iter().filter(|&&it| it != source && !prefix.contains(&it)) {
                let is_new = visited[target.as_index()] != generation;
                let slot = &mut slots[target.as_index()];
                if is_new {
                    (visited[target.as_index()], targets[count]) = (generation, target);
                    *slot = if steps_left == 1 { count as u32 } else { 0 };
                    count += 1;
                }
                if steps_left == 1 && !is_new {
                    // The final step must avoid only the entities on every prefix to `target`.
                    for entity in &mut prefixes[*slot as usize][1..=depth] {
                        *entity = if prefix.contains(entity) { *entity } else { source };
                    }
                } else if depth != 1 || steps_left == 1 || *slot as usize <= steps_left {
                    // Two-step prefixes to one target differ in one entity, and each later step
                    // excludes at most one of them. So `steps_left + 1` suffice for any degree.
                    *slot += u32::from(steps_left > 1);
                    let mut extended = [target; _];
                    extended[1..].copy_from_slice(&prefix[..prefix.len() - 1]);
                    prefixes.push(extended);
                    target_indices.push(is_new.then(|| count as u32 - 1));
                }
            }
        }
        count
    }
}
